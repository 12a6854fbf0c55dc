"""Parse the lines, numbers and node names of graph and matrix files in text formats."""

import re
import unicodedata
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from dgetlab.core.errors import InputError
from dgetlab.data.readers.files import open_input, strip_comment

type NodeName = int | str
EXTRA_COMMENT_PREFIXES = ("%", "//")  # KONECT and MATLAB use the first, and C the second
# A word with an attached #, such as C# or host#2, in one of a line's first two fields.
NAME_WITH_HASH = re.compile(r'\s*(?:[^\s,;#%/]+[\s,;]+)?"?([^\W\d][^\s,;#"]*#[^\s,;"]*)')
TOKEN = re.compile(r'\([^)]*\)|"[^"]*"|[^\s,;"]+')  # a node name may be a tuple or a quoted string


class Line(NamedTuple):
    """A line that has been split into fields."""

    number: int
    fields: list[str]

    @property
    def nonempty_fields(self) -> list[str]:
        return [field for field in self.fields if field]


def read_text_lines(path: str | Path) -> list[tuple[int, str]]:
    """Return (line number, text) for each line that holds more than comments and separators."""
    lines = []
    with open_input(path, "rt") as file:
        for line_number, line in enumerate(file, start=1):
            text = strip_comment(path, line_number, line)
            if "#" in line and (match := NAME_WITH_HASH.match(line)):
                raise InputError(
                    f"{path}, line {line_number}: the # in {match[1][:40]!r} may start a comment or belong to a name. "
                    "Put a space before a comment, or rename the node."
                )
            if not text.lstrip().startswith(EXTRA_COMMENT_PREFIXES) and re.search(r'[^\s,;"]', text):
                lines.append((line_number, unicodedata.normalize("NFKC", text)))
    if not lines:
        raise InputError(f"{path}: the file is empty")
    if lines[0][1].lstrip().startswith("<"):
        raise InputError(f"{path}: this is HTML or XML. If it is GraphML, end its name in .graphml.")
    return lines


def split_tokens(text: str) -> list[str]:
    """Split `text` at whitespace, commas and semicolons outside parentheses and quotes, and remove the quotes."""
    return [token.strip('"') for token in TOKEN.findall(text)]


def parse_number(text: str) -> float | None:
    """Return the value of a decimal number or of a fraction such as 1/3, and None for any other `text`."""
    try:
        return float(Fraction(text) if re.fullmatch(r"[-+]?\d+/\d+", text) else text)
    except ValueError, ZeroDivisionError, OverflowError:
        return None


def parse_integer(text: str) -> int | None:
    """Return the value of `text` if it is an integer in any notation, such as 1.0e+01, and otherwise None."""
    if text.isdecimal():  # long identifiers have more digits than a float
        return int(text)
    number = None if "_" in text else parse_number(text)
    return int(number) if number is not None and number.is_integer() else None


def parse_node_name(field: str) -> NodeName:
    """Return `field` as an integer if it is one, and otherwise unchanged."""
    number = parse_integer(field)
    return field if number is None else number
