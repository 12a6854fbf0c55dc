"""Convert a data frame to a `ParsedFile`. An error names the row and the column."""

import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dgetlab.core.arrays import Floats, Mask
from dgetlab.core.errors import InputError
from dgetlab.data.readers.array_values import ParsedLabels, parse_label_array
from dgetlab.data.readers.base import ColumnSelection, ParsedFile, describe_columns, select_columns
from dgetlab.data.readers.cells import (
    coerce_to_numbers,
    convert_to_names,
    find_missing_cells,
    parse_labels,
    parse_numbers,
)
from dgetlab.data.readers.files import LOADER_HINT
from dgetlab.data.readers.nodes import group_rows_by_node

if TYPE_CHECKING:
    from dgetlab.data.readers.formats import ReaderOptions

# Names that usually, but not always, denote row numbers.
INDEX_LIKE_NAME = re.compile(r"index|level_\d+|id|row([._ ]?(names?|id|number))?|unnamed: \d+", re.IGNORECASE)
R_INDEX_NAME = re.compile(r"X(\.\d+)?")  # from read.csv, for an unnamed column
TOTAL_CAPTION = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)
MIN_INDEX_ROWS = 3  # fewer distinct integers are no evidence of an index


def parse_frame(path: str | Path, frame: pd.DataFrame, options: ReaderOptions) -> ParsedFile:
    """Select the label and feature columns of `frame`, validate their cells, and convert them to arrays.

    Args:
        path: The file that `frame` was read from.
        frame: The whole table. Its index is ignored; error messages number the rows from 1.
        options: The column options.
    """
    frame = frame.rename(columns=str)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return parse_numbered_frame(path, frame, options, decimal=".")


def parse_numbered_frame(
    path: str | Path, frame: pd.DataFrame, options: ReaderOptions, decimal: str, last_row_name: str = ""
) -> ParsedFile:
    """The index of `frame` holds the row numbers for error messages."""
    names = list(frame.columns)
    if frame.empty:
        raise InputError(f"{path}: the table has no rows")
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"{path}: {count} columns are named {name!r}. The first line must hold unique names, "
                "with no title above it. If that line is a row, set `header` to false."
            )
    selection = select_columns(path, names, options)
    cells = _expand_list_columns(path, frame[selection.feature_names])
    notes: tuple[str, ...] = ()
    if options.missing:
        is_complete, notes = _find_complete_rows(path, frame, cells, selection)
        frame = frame[is_complete]
        cells = cells[is_complete]
    parsed = ParsedFile(
        path, None, np.zeros(len(frame)), label_name=selection.label_name, header=tuple(names)
    )
    if any(TOTAL_CAPTION.fullmatch(str(cell)) for cell in (last_row_name, *frame.iloc[-1])):
        _check_totals_row(path, cells, decimal)
    if not options.feature_columns:
        _check_row_indices(path, cells, decimal)
    if options.encodes_categories:
        parsed = parsed._replace(cells=cells, nominal_names=frozenset(selection.categorical_names))
    else:
        matrix = np.empty(cells.shape)
        for index, (_, column) in enumerate(cells.items()):
            matrix[:, index] = parse_numbers(path, column, decimal)
        parsed = parsed._replace(matrix=matrix)
    if selection.label_name is not None:
        labels = _parse_label_column(path, frame[selection.label_name], decimal)
        parsed = parsed._replace(labels=labels.values, one_hot_width=labels.one_hot_width)
    parsed = parsed._replace(feature_names=list(cells.columns), notes=notes)
    if selection.node_name is None:
        return parsed
    return group_rows_by_node(parsed, convert_to_names(path, frame[selection.node_name], decimal))


def _find_complete_rows(
    path: str | Path, frame: pd.DataFrame, cells: pd.DataFrame, selection: ColumnSelection
) -> tuple[Mask, tuple[str, ...]]:
    """Return whether each row has all its feature `cells`, its label and its node, and a note if any does not."""
    other_names = selection.used_names[len(selection.feature_names) :]
    is_missing = {
        name: find_missing_cells(column) for name, column in (*cells.items(), *frame[other_names].items())
    }
    is_complete = ~np.logical_or.reduce(list(is_missing.values()))
    if is_complete.all():
        return is_complete, ()
    columns = describe_columns([name for name, mask in is_missing.items() if mask.any()])
    hint = f"lacks a value in {columns}; fill them in, or list some under `drop_columns`"
    if not is_complete.any():
        raise InputError(f"{path}: every row {hint}")
    if (node_name := selection.node_name) is not None:
        lost_nodes = set(frame[node_name][~is_missing[node_name]]) - set(frame[node_name][is_complete])
        if lost_nodes:
            raise InputError(f"{path}: every row of the node {min(lost_nodes)!r} {hint}")
    dropped_count = (~is_complete).sum()
    note = f"Missing values in {columns} removed {dropped_count:,} of the {len(frame):,} rows of {Path(path).name}."
    return is_complete, (note,)


def _parse_label_column(path: str | Path, column: pd.Series, decimal: str) -> ParsedLabels:
    if not _holds_lists(path, column):
        return ParsedLabels(parse_labels(path, column, decimal))
    location = f"{path}, column {column.name!r}"
    labels = parse_label_array(_expand_list_column(path, column).to_numpy(), location)
    if labels is None:
        raise InputError(f"{location}: each list must hold one label, which may be one-hot")
    return labels


def _holds_lists(path: str | Path, column: pd.Series) -> bool:
    """Return whether the cells are lists. Raise an `InputError` if they are structs."""
    cell_types = set(map(type, column)) if column.dtype == object else set()
    if dict in cell_types:
        raise InputError(
            f"{path}, column {column.name!r}: the cells are structs, such as encoded images. Decode them {LOADER_HINT}"
        )
    return np.ndarray in cell_types


def _expand_list_columns(path: str | Path, cells: pd.DataFrame) -> pd.DataFrame:
    """Replace each column `name` whose cells are lists by the columns `name[0]`, `name[1]` and so on."""
    list_names = [
        name for name, dtype in cells.dtypes.items() if dtype.kind == "O" and _holds_lists(path, cells[name])
    ]
    if not list_names:
        return cells
    blocks = [_expand_list_column(path, cells[name]) if name in list_names else cells[name] for name in cells]
    return pd.concat(blocks, axis=1)


def _expand_list_column(path: str | Path, column: pd.Series) -> pd.DataFrame:
    """A missing list becomes a row of NaN."""
    lists = column.dropna()
    rows = []
    for row_number, values in lists.items():
        while len(values) and isinstance(values[0], np.ndarray):  # nested lists, such as an image
            values = np.hstack(list(values))
        rows.append(values)
        if len(values) != len(rows[0]) or not len(values):
            raise InputError(
                f"{path}, row {row_number}, column {column.name!r}: the list has {len(values):,} values, and the "
                f"first has {len(rows[0]):,}; all must have one positive length"
            )
    names = [f"{column.name}[{index}]" for index in range(len(rows[0]))]
    return pd.DataFrame(np.array(rows), index=lists.index, columns=names).reindex(column.index)


def _check_row_indices(path: str | Path, cells: pd.DataFrame, decimal: str) -> None:
    for name in cells:
        has_index_name = INDEX_LIKE_NAME.fullmatch(name) or R_INDEX_NAME.fullmatch(name)
        if has_index_name and _has_index_values(name, coerce_to_numbers(cells[name], decimal)):
            raise InputError(
                f"{path}, column {name!r}: these distinct integers may be row numbers. If they are, list the "
                "column under `drop_columns`. If they are a feature, list the features under `feature_columns`."
            )


def _check_totals_row(path: str | Path, cells: pd.DataFrame, decimal: str) -> None:
    matrix = np.column_stack([coerce_to_numbers(column, decimal) for _, column in cells.items()])
    if np.isclose(matrix[:-1].sum(axis=0), matrix[-1]).any(where=matrix[-1] != 0):
        raise InputError(f"{path}, row {cells.index[-1]}: this row holds the totals of the others; remove it")


def _has_index_values(name: str, values: Floats) -> bool:
    """Return whether a column that has the name of row numbers also has their values."""
    if len(values) < MIN_INDEX_ROWS:
        return False
    if R_INDEX_NAME.fullmatch(name):
        return np.array_equal(values, np.arange(1, len(values) + 1))
    return bool((values == values.round()).all()) and len(np.unique(values)) == len(values)
