"""Generated blocks of the manual. Each is delimited by `<!-- generated: name -->` and `<!-- end -->`."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK_PATTERN = re.compile(
    r"(?P<start><!-- generated: (?P<name>.+?) -->\n).*?(?P<end><!-- end -->)", re.DOTALL
)


def format_markdown_table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    headings = list(header)
    all_rows: list[Iterable[object]] = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in all_rows)


def fill_blocks(page: Path, blocks: Mapping[str, str]) -> str:
    """Return the text of `page`, with the content of each block that `blocks` names replaced."""

    def replace_block(match: re.Match[str]) -> str:
        if match["name"] not in blocks:
            return match[0]
        return f"{match['start']}\n{blocks[match['name']]}\n\n{match['end']}"

    return BLOCK_PATTERN.sub(replace_block, page.read_text("utf-8"))


def write_blocks(blocks: Mapping[str, str]) -> None:
    """Replace the content of these blocks, by name, in all PAGES."""
    for page in PAGES:
        page.write_text(fill_blocks(page, blocks), "utf-8")
