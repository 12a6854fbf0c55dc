"""Read a square matrix as NumPy, SciPy, pandas, MATLAB or a spreadsheet writes it."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
lazy import scipy.io

from dgetlab.core import limits
from dgetlab.core.arrays import Floats
from dgetlab.core.errors import InputError, error_context
from dgetlab.data.readers.files import convert_parser_errors, get_suffix, read_bytes
from dgetlab.network.node_names import LabelledMatrix
from dgetlab.network.readers.text import Line, parse_integer, parse_node_name, parse_number, read_text_lines

type SquareMatrix = Floats | sp.csr_array
# (content, variable_name) -> a dense or sparse array of any dtype, which the caller validates.
type MatrixParser = Callable[[io.BytesIO, str], Any]
# SciPy parses the longest valid prefix of an entry and ignores the rest of its line, so that 0,5 becomes 0.
MATRIX_MARKET_VALUE_PATTERNS = {
    "real": r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?",
    "integer": r"[-+]?\d+(\.0*)?",
    "pattern": "",
}


class _LabelledRows(NamedTuple):
    rows: list[Line]  # without the labels
    row_labels: list[str]
    column_labels: list[str]


def read_weights(path: str | Path) -> SquareMatrix:
    """Read a square matrix of mixing weights.

    Args:
        path: A `.npy`, `.npz`, `.mat` or `.mtx` file, or text with one row per line. The text may have a header and
            a column of row labels, blank cells for zeros, and fractions such as 1/3.

    Returns:
        A NumPy array, or a SciPy sparse array if the file is sparse. `Network` checks it against the graph.
    """
    return read_matrix(path, "W")


def read_matrix(path: str | Path, variable_name: str, suffix: str = "") -> SquareMatrix:
    """Read a square float64 matrix.

    Args:
        path: The file. It is read as delimited text unless its suffix is in `MATRIX_PARSERS`.
        variable_name: The matrix to select if the file holds several.
        suffix: Overrides the suffix of `path`.
    """
    parse = MATRIX_PARSERS.get(suffix or get_suffix(path))
    return _read_with_parser(path, parse, variable_name) if parse else _read_text_matrix(path)


def _read_with_parser(path: str | Path, parse: MatrixParser, variable_name: str) -> SquareMatrix:
    content = read_bytes(path)
    with convert_parser_errors(path, "a matrix"), error_context(str(path)):
        matrix = parse(content, variable_name)
        if not _is_real_square_matrix(matrix):
            raise InputError(
                f"expected a square matrix of real numbers, not {matrix.dtype} of shape {matrix.shape}"
            )
        limits.check_limit(limits.MAX_NODES, matrix.shape[0], "nodes")
        if not np.isfinite(matrix.tocoo().data if sp.issparse(matrix) else matrix).all():
            raise InputError("the matrix holds NaN or infinity; write 0 where there is no edge")
    return sp.csr_array(matrix, dtype=np.float64) if sp.issparse(matrix) else matrix.astype(np.float64)


def _is_real_square_matrix(value: Any) -> bool:
    return getattr(value, "ndim", 0) == 2 and value.shape[0] == value.shape[1] and value.dtype.kind in "biuf"


def _select_matrix(variables: Mapping[str, Any], variable_name: str) -> SquareMatrix:
    """Return the only square matrix, or else `variable_name`. MATLAB's scalars are 1×1 matrices, and are skipped."""
    matrices = {
        name: value
        for name, value in variables.items()
        if _is_real_square_matrix(value) and value.shape[0] > 1
    }
    if len(matrices) != 1 and variable_name not in matrices:
        description = f"the square matrices {', '.join(matrices)}" if matrices else "no square matrix"
        raise InputError(f"the file holds {description}; save one matrix alone, or name it {variable_name}")
    return matrices.get(variable_name, next(iter(matrices.values())))


def _parse_numpy(content: io.BytesIO, variable_name: str) -> SquareMatrix:
    array_or_archive = np.load(content)
    if isinstance(array_or_archive, np.ndarray):
        return array_or_archive
    if {"format", "shape", "data"} <= set(array_or_archive):
        content.seek(0)
        return sp.load_npz(content)
    return _select_matrix(dict(array_or_archive), variable_name)


def _parse_matlab(content: io.BytesIO, variable_name: str) -> SquareMatrix:
    try:
        return _select_matrix(scipy.io.loadmat(content, spmatrix=False), variable_name)
    except NotImplementedError:
        raise InputError("this is MATLAB's format 7.3; save it again with the option -v7") from None


def _parse_matrix_market(content: io.BytesIO, variable_name: str) -> SquareMatrix:
    # SciPy accepts neither a byte-order mark nor CR line endings.
    text = io.TextIOWrapper(content, "utf-8-sig", "replace").read()
    row_count, _, entry_count, storage, field, _ = scipy.io.mminfo(io.StringIO(text))
    limits.check_limit(limits.MAX_NODES, row_count, "nodes")
    if entry_count > 2 * len(text):  # SciPy would allocate all entries before it notices
        raise InputError(f"the file is too short for the {entry_count:,} entries that its header declares")
    if field in MATRIX_MARKET_VALUE_PATTERNS:
        _check_matrix_market_entries(text, storage, field)
    return scipy.io.mmread(io.StringIO(text), spmatrix=False)


def _check_matrix_market_entries(text: str, storage: str, field: str) -> None:
    index_patterns = [r"\d+", r"\d+"] if storage == "coordinate" else []
    entry = re.compile(r"\s+".join(filter(None, [*index_patterns, MATRIX_MARKET_VALUE_PATTERNS[field]])))
    lines = [
        (number, line.partition("%")[0].strip()) for number, line in enumerate(text.split("\n"), start=1)
    ]
    _size_line, *entry_lines = [(number, line) for number, line in lines if line]
    for number, line in entry_lines:
        if not entry.fullmatch(line):
            raise InputError(
                f"line {number}, {line[:60]!r}, is not an entry of the type '{storage} {field}' that the first line "
                "declares. Write one entry per line, and real numbers with a decimal point."
            )


MATRIX_PARSERS: dict[str, MatrixParser] = {
    ".npy": _parse_numpy,
    ".npz": _parse_numpy,
    ".mat": _parse_matlab,
    ".mtx": _parse_matrix_market,
}


def _read_text_matrix(path: str | Path) -> Floats:
    rows, row_labels, column_labels = _extract_labels(_split_cells(read_text_lines(path)))
    values = [_parse_row(path, row, is_first_row=row is rows[0]) for row in rows]
    for line_number, fields in rows:
        if len(fields) != len(rows):
            hint = " Are there decimal commas? Write decimal points." if len(fields) > 1.5 * len(rows) else ""
            raise InputError(
                f"{path}, line {line_number}: {len(fields)} entries in a matrix of {len(rows)} rows, "
                f"which must be square.{hint}"
            )
    matrix = np.array(values)
    labels = row_labels or column_labels
    if not labels:
        return matrix
    # Integer labels are sorted, like the nodes of a graph. Other labels keep the order of the rows.
    numeric_row_order = _argsort_integer_labels(labels)
    row_order = numeric_row_order or list(range(len(labels)))
    column_order = _argsort_integer_labels(column_labels or row_labels) or list(range(len(labels)))
    if not numeric_row_order and sorted(row_labels) == sorted(column_labels):
        column_order = [column_labels.index(label) for label in row_labels]
    labelled_matrix = matrix[row_order][:, column_order].view(LabelledMatrix)
    labelled_matrix.node_names = tuple(parse_node_name(labels[index]) for index in row_order)
    return labelled_matrix


def _split_cells(lines: list[tuple[int, str]]) -> list[Line]:
    """Split at the separator that gives all lines one length, keeping empty cells, or else at any separator."""
    for separator in ";\t,":
        raw_rows = [next(csv.reader([text], delimiter=separator, skipinitialspace=True)) for _, text in lines]
        rows = [[cell.strip(" \t[]") for cell in row] for row in raw_rows]
        is_square = len(rows[0]) == len(rows)
        column_indices = [
            index for index, column in enumerate(zip(*rows, strict=False)) if is_square or any(column)
        ]
        if len({len(row) for row in rows}) == 1 and len(column_indices) > 1:
            return [
                Line(number, [row[index] for index in column_indices])
                for (number, _), row in zip(lines, rows, strict=True)
            ]
    return [Line(number, re.findall(r'[^\s,;"\[\]]+', text)) for number, text in lines]


def _extract_labels(rows: list[Line]) -> _LabelledRows:
    """Separate any header and any column of row labels from the values."""
    first_row = rows[0].fields
    column_count = len(rows[-1].fields)
    first_column = [row.fields[0] for row in rows if row.fields]
    rows_without_first_column = [Line(number, fields[1:]) for number, fields in rows]
    has_corner_cell = len(first_row) == column_count and parse_number(first_row[0]) is None
    header = first_row[1:] if has_corner_cell else first_row
    if len(rows) == column_count == len(header) + 1 and _are_labels(header) and _are_labels(first_column[1:]):
        return _LabelledRows(rows_without_first_column[1:], first_column[1:], header)
    if len(rows) == column_count + 1 and _are_labels(first_row):
        return _LabelledRows(rows[1:], [], first_row)
    if len(rows) == column_count - 1 and _are_labels(first_column):
        return _LabelledRows(rows_without_first_column, first_column, [])
    return _LabelledRows(rows, [], [])


def _are_labels(cells: Sequence[str]) -> bool:
    """Return whether `cells` can be node names: distinct, and either all integers or all non-numeric."""
    if len(cells) < 2 or len(set(cells)) < len(cells) or not all(cells):
        return False
    return None not in map(parse_integer, cells) or all(parse_number(cell) is None for cell in cells)


def _parse_row(path: str | Path, row: Line, is_first_row: bool) -> list[float]:
    values = []
    for cell in row.fields:
        value = parse_number(cell or "0")
        if value is None:
            hint = ". Start any title with #" if is_first_row else ""
            if re.fullmatch(r"-?\d+,\d\S*", cell):
                hint = "; it has a decimal comma, so write a decimal point"
            raise InputError(f"{path}, line {row.number}: {cell[:40]!r} is not a number{hint}")
        if not np.isfinite(value):
            raise InputError(f"{path}, line {row.number}: a value is NaN or infinity")
        values.append(value)
    return values


def _argsort_integer_labels(labels: list[str]) -> list[int]:
    """Return the indices that sort `labels` numerically, or an empty list unless all are integers."""
    numbers = [number for label in labels if (number := parse_integer(label)) is not None]
    return np.argsort(numbers).tolist() if len(numbers) == len(labels) else []
