"""Parse delimited text with Arrow, and reject text whose quotes or dots are ambiguous."""

import codecs
import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING, Final, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dgetlab.core.arrow import copy_to_arrow
from dgetlab.core.errors import InputError
from dgetlab.data.readers.files import convert_parser_errors, make_binary_file_error, open_input

if TYPE_CHECKING:
    from dgetlab.data.readers.formats import ReaderOptions

SEPARATORS = ",;\t|"
WHITESPACE = r"\s+"  # the separator that stands for any run of spaces and tabs
MAX_ROW_BYTES = 2**24
WHITESPACE_LINE = re.compile(rb"([\r\n])[ \t]+(?=[\r\n]|\Z)")
QUOTED_TEXT = re.compile(r'"[^"]*"')
# A blank line, or a comment of C4.5's format, such as the first line of UCI Adult's test file.
SKIPPED_LINE = re.compile(r"\s*|\|[^|]*")
DOTTED_FIELD = re.compile(rb'[;|\t\r\n][ "]*([-+]?\d*\.\d+(?:[eE][-+]?\d+)?)[ "]*(?=[;|\t\r\n]|\Z)')
THOUSANDS_GROUPED = re.compile(rb"[-+]?[1-9]\d{0,2}\.\d{3}")


class FirstLine(NamedTuple):
    """The first line that is neither blank nor a comment."""

    line_index: int
    separator: str
    fields: list[str]
    precedes_row_names: bool  # the next line has one more field, as when R writes a table


class DelimitedTable(NamedTuple):
    """The cells, with a row of nulls for each blank line, and the spreadsheet row number of the first row."""

    table: pa.Table
    first_row_number: int
    last_row_name: str | None = None  # set if the file has row names, which are not a column of `table`


def read_first_line(path: str | Path, options: ReaderOptions) -> FirstLine:
    """Split the first line at `options.separator`, or else at the separator that gives the most fields."""
    with open_input(path, "rt") as file:
        lines = ((index, line) for index, line in enumerate(file) if not SKIPPED_LINE.fullmatch(line))
        line_index, line = next(lines, (0, ""))
        _, next_line = next(lines, (0, ""))
    if "\0" in line:
        raise make_binary_file_error(path, line_index + 1)
    if not line:
        raise InputError(f"{path}: the file is empty")
    separator = options.separator or _infer_separator(line, options)
    with convert_parser_errors(path, "CSV"):
        fields = _split_line(line, separator, options)
        next_fields = _split_line(next_line, separator, options)
    has_extra_field = len(next_fields) == len(fields) + 1
    if has_extra_field and fields[-1].strip() and not next_fields[-1].strip():
        has_extra_field = False  # only the rows end in a separator
    return FirstLine(line_index, separator, fields, has_extra_field and options.header is not False)


def clean_column_name(name: str) -> str:
    """Return a field of the header as a column name."""
    return name.removeprefix("# ").strip()  # numpy.savetxt writes its header as a comment


def _infer_separator(line: str, options: ReaderOptions) -> str:
    unquoted_text = line if options.quoted is False else QUOTED_TEXT.sub("_", line)
    separator = max(SEPARATORS, key=unquoted_text.count)
    return WHITESPACE if separator not in unquoted_text and " " in unquoted_text.strip() else separator


def _split_line(line: str, separator: str, options: ReaderOptions) -> list[str]:
    if separator == WHITESPACE:
        line = _convert_whitespace_to_tabs(line.encode(), options).decode()
        separator = "\t"
    quoting: Final = csv.QUOTE_NONE if options.quoted is False else csv.QUOTE_MINIMAL
    return next(csv.reader([line], delimiter=separator, quoting=quoting))


def _convert_whitespace_to_tabs(content: bytes, options: ReaderOptions) -> bytes:
    """Replace each run of spaces and tabs outside quotes by one tab, and remove it at either end of a line."""
    parts = [content] if options.quoted is False else content.split(b'"')
    parts[::2] = [re.sub(rb"[ \t]+", b"\t", part) for part in parts[::2]]
    return re.sub(rb"(?<![^\r\n])\t|\t(?![^\r\n])", b"", b'"'.join(parts).removeprefix(codecs.BOM_UTF8))


def read_delimited(path: str | Path, options: ReaderOptions) -> DelimitedTable:
    """Parse a CSV or TSV file. Without a header, the columns are named by their indices."""
    first_line = read_first_line(path, options)
    has_header = options.header is not False
    with open_input(path, "rb") as file:
        content = WHITESPACE_LINE.sub(rb"\1", file.read())
    separator = first_line.separator
    if separator == WHITESPACE:
        content = _convert_whitespace_to_tabs(content, options)
        separator = "\t"
    column_names = ["", *first_line.fields] if first_line.precedes_row_names else None
    read_options = pyarrow.csv.ReadOptions(
        use_threads=False,
        block_size=MAX_ROW_BYTES,
        skip_rows=first_line.line_index + first_line.precedes_row_names,
        column_names=column_names,
        autogenerate_column_names=not has_header,
    )
    # Blank lines are kept, so that a row's number is the one that a spreadsheet shows.
    parse_options = pyarrow.csv.ParseOptions(
        delimiter=separator,
        quote_char=False if options.quoted is False else '"',
        ignore_empty_lines=False,
        newlines_in_values=True,
    )
    convert_options = pyarrow.csv.ConvertOptions(
        null_values=[""],
        strings_can_be_null=True,
        decimal_point=options.decimal or ".",
        true_values=[],
        false_values=[],
        column_types=dict.fromkeys(_list_text_columns(first_line, options), pa.string()),
    )
    try:
        table = pyarrow.csv.read_csv(copy_to_arrow(content), read_options, parse_options, convert_options)
        names = table.column_names if has_header else [str(index) for index in range(table.num_columns)]
    except UnicodeDecodeError:
        raise InputError(f"{path}: the header is not UTF-8; save the file as UTF-8 text") from None
    except pa.ArrowInvalid as error:
        hint = " If quotes are ordinary characters, set `quoted` to false." if '"' in str(error) else ""
        raise InputError(
            f"{path}: {str(error)[:200]}. The first line must name every column, with no title above it, "
            f"and all rows must have as many fields, separated by the `separator`.{hint}"
        ) from None
    parsed = DelimitedTable(table.rename_columns(names), 1 + first_line.line_index + has_header)
    if options.quoted is None and b'"' in content:
        _check_quotes(path, parsed, separator)
    if options.decimal is None and separator != "," and b"." in content:
        _check_decimal_points(path, content)
    if first_line.precedes_row_names:
        row_names = table.column(0).drop_null()
        _check_row_names(path, row_names, table.num_columns)
        last_row_name = str(row_names[-1]) if len(row_names) else ""
        return parsed._replace(table=table.remove_column(0), last_row_name=last_row_name)
    return parsed


def _list_text_columns(first_line: FirstLine, options: ReaderOptions) -> list[str]:
    """Return Arrow's names of the columns of nodes and categories, in which 01 and 1 must stay different."""
    selected = {options.node_column, *options.categorical_columns}
    field_count = len(first_line.fields)
    arrow_names = []
    for index, field in enumerate(first_line.fields):
        name, arrow_name = (
            (str(index), f"f{index}") if options.header is False else (clean_column_name(field), field)
        )
        if not selected.isdisjoint((name, index, index - field_count)):
            arrow_names.append(arrow_name)
    return arrow_names


def _check_row_names(path: str | Path, row_names: pa.ChunkedArray, field_count: int) -> None:
    """Reject a table under a short header unless its first column can be row names: distinct text or integers."""
    if pa.types.is_floating(row_names.type) or len(row_names.unique()) < len(row_names):
        raise InputError(
            f"{path}: the rows have {field_count} fields, but the first line has {field_count - 1}. The "
            "first line must name every column, with no title above it. Only a first column of distinct row names "
            "may be unnamed."
        )


def _check_quotes(path: str | Path, parsed: DelimitedTable, separator: str) -> None:
    """Reject a multi-line cell whose lines are complete rows if its opening quote is an ordinary character."""
    table = parsed.table
    for column_index, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        cells = {parsed.first_row_number - 1: name.encode()}
        if pa.types.is_string(column.type) or pa.types.is_binary(column.type):
            values = column.cast(pa.binary())
            row_indices = pc.indices_nonzero(pc.match_substring_regex(values, r"[\r\n]")).to_pylist()
            cells |= {parsed.first_row_number + index: values[index].as_py() for index in row_indices}
        for row_number, cell in cells.items():
            separator_counts = [line.count(separator.encode()) for line in cell.splitlines()]
            if _spans_rows(separator_counts, column_index, table.num_columns):
                raise InputError(
                    f"{path}, row {row_number}, column {name[:40]!r}: a quote opens a cell of "
                    f"{len(separator_counts)} lines, which could also be rows. If quotes are ordinary characters, "
                    "set `quoted` to false. If this is one cell, set `quoted` to true."
                )


def _spans_rows(separator_counts: list[int], column_index: int, column_count: int) -> bool:
    """Return whether a cell's first line completes its row, and a later line is a row or starts one."""
    if len(separator_counts) < 2 or separator_counts[0] != column_count - 1 - column_index:
        return False
    return separator_counts[-1] == column_index or column_count - 1 in separator_counts[1:]


def _check_decimal_points(path: str | Path, content: bytes) -> None:
    """Reject a file in which every dot could separate thousands, as in locales with a decimal comma."""
    first_match = DOTTED_FIELD.search(content)
    if first_match and all(THOUSANDS_GROUPED.fullmatch(match[1]) for match in DOTTED_FIELD.finditer(content)):
        line_number = len(content[: first_match.end()].splitlines())
        raise InputError(
            f"{path}, line {line_number}: the dot in {first_match[1].decode()!r} may be a decimal point or a "
            'thousands separator. If it is a decimal point, set `decimal` to ".". Otherwise save the file '
            "without thousands separators."
        )
