"""Format text and tables as LaTeX that any document can \\input without loading a package."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd
lazy from pylatexenc import latexencode

from dgetlab.core.files import write_text

LINES_PER_PAGE = 52
REPEATED_COLUMN_COUNT = 2  # the leading columns, which every part of a wide block repeats
NAME_WIDTH = 20  # characters; a longer name in the first column wraps
HEADER_WIDTH = 18  # characters; a longer header wraps
SYMBOLS = {
    "x̄": r"$\bar{x}$",
    "‖": r"$\|$",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "−": "$-$",
    "√": r"$\surd$",
    "∞": r"$\infty$",
    "ᵢ": "$_i$",
    "ⱼ": "$_j$",
    "ᵖ": "$^p$",
    "ᵀ": "$^T$",
}
SUPERSCRIPT_CHARACTERS = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
BASELINE_CHARACTERS = "-0123456789"
SUPERSCRIPT_PATTERN = re.compile(f"[{SUPERSCRIPT_CHARACTERS}]+")
# LaTeX's default font encoding, OT1, lacks these. It can switch to T1 without a package.
T1_CHARACTERS = 'ĄąĘęĮįŲųÐðÞþĐđŊŋ«»‹›„‚"'
# A character outside these ranges has no encoding, or one that needs a package.
SUPPORTED_CLASS = (
    r"\n -~\xa0-·¹-ňŊ-ž"  # Latin
    "Α-ΡΣ-Ωά-ώϑϕϖϱϵ"  # Greek
    r"\u2002-\u200a–—‘’‚“”„†‡•…‰′″‹›⁰⁴-ⁿ₀-₎ₐ-ₓₕ-ₜᵢⱼᵖᵀ€ℓ™"
    "←-↔↦⇐⇒⇔∀∂∃∆∇∈∉∏∑−∓∗∘∙∝∥∧∨∩∪∫∼≃≈≠≡≤≥≪≫⊂⊃⊆⊇⊕⊗⊙⊤⊥⋅⋆⌈-⌋⟨⟩‖√∞"
)
UNSUPPORTED_PATTERN = re.compile(f"((?:(?!(?<=x)\u0304)[^{SUPPORTED_CLASS}])+)")  # x̄ is in SYMBOLS
CONTROL_PATTERN = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
UNICODE_MACRO = r"\dgetlabtext"
# Its arguments are a font encoding that has the text, the text, and a substitute. A document may define it first.
UNICODE_DEFINITION = (
    rf"\ifdefined{UNICODE_MACRO}\else\protected\gdef{UNICODE_MACRO}#1#2#3{{\ifdefined\Umathchar#2"
    r"\else\ifcsname T@#1\endcsname{\fontencoding{#1}\selectfont#2}\else#3\fi\fi}\fi" + "\n"
)


def format_superscript(superscript: str) -> str:
    """Convert Unicode superscripts to TeX math, such as "⁻³" to "^{-3}"."""
    return "^{" + superscript.translate(str.maketrans(SUPERSCRIPT_CHARACTERS, BASELINE_CHARACTERS)) + "}"


def escape_latex(text: str) -> str:
    """Escape `text` for a file of `write_latex`. Characters that plain pdfLaTeX lacks go into `UNICODE_MACRO`."""
    return "".join(
        _create_encoder().unicode_to_latex(part) if is_supported else _format_unicode_text(part)
        for is_supported, part in _split_by_support(text)
    )


def escape_latex_label(text: str) -> str:
    """Escape `text` for Matplotlib's LaTeX, in which an unsupported character becomes its code point."""
    return "".join(
        _create_encoder().unicode_to_latex(part)
        if is_supported
        else "".join(f"[U+{ord(character):04X}]" for character in part)
        for is_supported, part in _split_by_support(text)
    )


def write_latex(path: Path, source: str) -> set[str]:
    """Write `source`, whose text `escape_latex` has escaped. Return the characters that plain pdfLaTeX lacks."""
    characters = {character for character in source if not character.isascii()}
    write_text(path, UNICODE_DEFINITION + source if characters else source)
    return characters


def describe_latex_characters(characters: set[str]) -> list[str]:
    """Return a list with one warning that names `characters`, or an empty list if there are none."""
    if not characters:
        return []
    return [
        f"Plain pdfLaTeX lacks the characters {' '.join(sorted(characters))}, so the .tex files print ? for them. "
        "Compile with LuaLaTeX or XeLaTeX and a font that has them, or load the T2A font encoding for Cyrillic."
    ]


def _split_by_support(text: str) -> Iterator[tuple[bool, str]]:
    """Yield the longest parts of `text` that plain pdfLaTeX can typeset, and those that it cannot."""
    text = CONTROL_PATTERN.sub(" ", unicodedata.normalize("NFC", text))
    for index, part in enumerate(UNSUPPORTED_PATTERN.split(text)):
        if part:
            yield index % 2 == 0, part


def _format_unicode_text(text: str) -> str:
    is_cyrillic = re.fullmatch(r"[\u0400-\u045fҐґ]+", text)
    return rf"{UNICODE_MACRO}{{{'T2A' if is_cyrillic else ''}}}{{{text}}}{{{'?' * len(text)}}}"


@cache
def _create_encoder() -> latexencode.UnicodeToLatexEncoder:
    def encode_superscript(match: re.Match[str]) -> str:
        return f"${format_superscript(match[0])}$"

    def encode_in_t1(match: re.Match[str]) -> str:
        return rf"{{\fontencoding{{T1}}\selectfont{latexencode.unicode_to_latex(match[0])}}}"

    symbol_rules = [
        (re.compile(re.escape(symbol)), lambda _, code=code: code) for symbol, code in SYMBOLS.items()
    ]
    t1_rule = (re.compile(f"[{T1_CHARACTERS}]"), encode_in_t1)
    rule = latexencode.UnicodeToLatexConversionRule(
        latexencode.RULE_REGEX, [*symbol_rules, t1_rule, (SUPERSCRIPT_PATTERN, encode_superscript)]
    )
    return latexencode.UnicodeToLatexEncoder(
        conversion_rules=[rule, "defaults"],
        replacement_latex_protection="braces-after-macro",
    )


def format_table(blocks: Mapping[str, pd.DataFrame], caption: str, columns_per_part: int = 4) -> str:
    """Format one table, which continues on further pages if it is too long for one.

    Args:
        blocks: The sections of the table by title. Every cell is a string.
        caption: The caption of the first page.
        columns_per_part: The number of columns, after the repeated ones, that fit the width of a page.
    """
    pages = _paginate(blocks, columns_per_part)
    lines = []
    for page_index, rows in enumerate(pages):
        if page_index == 0:
            caption_line = rf"\caption{{{escape_latex(caption)}}}"
        else:
            caption_line = r"\addtocounter{table}{-1}\caption{Continued.}"
        lines += [
            r"\begin{table}[!htp]\centering\scriptsize\setlength{\tabcolsep}{3pt}",
            caption_line,
            rf"\begin{{tabular}}{{p{{.22\linewidth}}{'r' * (REPEATED_COLUMN_COUNT + columns_per_part - 1)}}}",
            *rows,
            r"\hline\end{tabular}\end{table}" + (r"\clearpage" if len(pages) > 1 else ""),
        ]
    return "\n".join(lines) + "\n"


def _paginate(blocks: Mapping[str, pd.DataFrame], columns_per_part: int) -> list[list[str]]:
    """Return the LaTeX rows of each page. A block that continues on a new page repeats its heading."""
    max_lines_per_row = max(
        len(textwrap.wrap(name, NAME_WIDTH)) for block in blocks.values() for name in block.iloc[:, 0]
    )
    rows_per_page = max(1, LINES_PER_PAGE // max(1, max_lines_per_row))
    column_count = REPEATED_COLUMN_COUNT + columns_per_part
    pages: list[list[str]] = [[]]
    for title, block in blocks.items():
        heading = rf"\hline\multicolumn{{{column_count}}}{{p{{.95\linewidth}}}}{{\emph{{{escape_latex(title)}}}}} \\"
        for part_index, rows in enumerate(_split_block(block, rows_per_page, columns_per_part)):
            starts_page = pages[-1] and _count_rows([*pages[-1], *rows]) > rows_per_page
            if starts_page:
                pages.append([])
            separator = heading if starts_page or part_index == 0 else r"\noalign{\smallskip}"
            pages[-1] += [separator, *rows]
    return pages


def _count_rows(rows: list[str]) -> int:
    """Count a row with wrapped headers twice."""
    return len(rows) + sum(r"\shortstack" in row for row in rows)


def _split_block(block: pd.DataFrame, rows_per_page: int, columns_per_part: int) -> Iterator[list[str]]:
    """Yield the LaTeX rows of parts that fit the width and the height of a page, each with a header row."""
    cells = np.vstack([list(map(_format_header, block.columns)), block.map(escape_latex).to_numpy(object)])
    repeated_cells, other_cells = np.hsplit(cells, [REPEATED_COLUMN_COUNT])
    for column_offset in range(0, max(1, other_cells.shape[1]), columns_per_part):
        part = np.hstack([repeated_cells, other_cells[:, column_offset : column_offset + columns_per_part]])
        header, *rows = map(_format_row, part)
        for page_rows in batched(rows, rows_per_page, strict=False):
            yield [header, *page_rows]


def _format_header(text: str) -> str:
    lines = list(map(escape_latex, textwrap.wrap(text, HEADER_WIDTH)))
    return r"\shortstack[r]{" + r"\\{}".join(lines) + "}" if len(lines) > 1 else escape_latex(text)


def _format_row(cells: Iterable[str]) -> str:
    return r"\raggedright " + " & ".join("{" + cell + "}" for cell in cells) + r" \tabularnewline"
