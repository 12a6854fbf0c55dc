"""Read CSV and Parquet files as data frames."""

from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from dgetlab.core.arrow import read_parquet_table
from dgetlab.core.errors import InputError
from dgetlab.data.readers.base import ParsedFile, format_names, select_columns
from dgetlab.data.readers.cells import (
    MISSING_VALUE_MARKERS,
    coerce_to_numbers,
)
from dgetlab.data.readers.delimited import clean_column_name, read_delimited, read_first_line
from dgetlab.data.readers.tables import parse_frame, parse_numbered_frame

if TYPE_CHECKING:
    from dgetlab.data.readers.formats import ReaderOptions

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"  # a missing value in the name of a directory


def read_csv(path: str | Path, options: ReaderOptions) -> ParsedFile:
    """Read delimited text. Blank rows and unnamed blank columns are skipped."""
    table, first_row_number, last_row_name = read_delimited(path, options)
    unique_names = [str(index) for index in range(table.num_columns)]
    frame = table.rename_columns(unique_names).to_pandas(use_threads=False)
    frame.columns = list(map(clean_column_name, table.column_names))
    frame.index = pd.RangeIndex(first_row_number, first_row_number + len(frame))
    # Unlike isna, this distinguishes an empty cell from the text "nan".
    is_blank = np.column_stack([column.is_null().to_numpy() for column in table.columns])
    is_blank_row = is_blank.all(axis=1)
    is_blank_column = is_blank.all(axis=0) & (frame.columns == "")
    frame = frame.loc[~is_blank_row, ~is_blank_column]
    if options.header is None and not frame.empty:
        _check_header(path, frame, options)
    parsed = parse_numbered_frame(path, frame, options, options.decimal or ".", last_row_name or "")
    if last_row_name is None:
        return parsed
    note = f"The first column of {Path(path).name} has no name in the header, and was dropped as row names."
    return parsed._replace(notes=(note, *parsed.notes))


def read_csv_column_names(path: str | Path, options: ReaderOptions) -> list[str] | None:
    """Return the column names from the first line, or None if a quoted name continues on the next line."""
    fields = read_first_line(path, options).fields
    if options.header is False:
        return [str(index) for index in range(len(fields))]
    return None if any("\n" in field for field in fields) else list(map(clean_column_name, fields))


def read_parquet(path: str | Path, options: ReaderOptions) -> ParsedFile:
    """Read a Parquet file. A stored data frame's index is not a feature."""
    return parse_frame(path, _load_parquet_frame(path), options)


def read_partitioned_parquet(directory: Path, paths: list[Path], options: ReaderOptions) -> ParsedFile:
    """Read the files `paths` in the subdirectories `column=value` of `directory` as one table.

    By default, the only such column that the options do not select names each row's node.
    """
    frames = []
    for path in paths:
        pairs = [part.partition("=") for part in path.parent.relative_to(directory).parts]
        values = {unquote(name): unquote(value) for name, _, value in pairs}
        frames.append(
            _load_parquet_frame(path).assign(**values).replace({name: {HIVE_NULL: None} for name in values})
        )
    if options.node_column is None:
        selected_names = (options.label_column, *options.feature_columns, *options.drop_columns)
        candidates = [name for name in values if name not in selected_names]
        if len(candidates) != 1:
            raise InputError(
                f"{directory}: the data set is partitioned by {format_names(list(values))}; set `node_column` to "
                "the column that names each row's node"
            )
        options = options.model_copy(update={"node_column": candidates[0]})
    return parse_frame(directory, pd.concat(frames), options)


def _load_parquet_frame(path: str | Path) -> pd.DataFrame:
    try:
        return read_parquet_table(path).to_pandas(use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: cannot be read as Parquet: {error}") from None


def read_parquet_column_names(path: str | Path, options: ReaderOptions) -> list[str] | None:
    """Return the column names from the schema, or None for an invalid file, which `read_parquet` reports."""
    try:
        return pyarrow.parquet.read_schema(path).names
    except OSError, pa.ArrowException:
        return None


def _check_header(path: str | Path, frame: pd.DataFrame, options: ReaderOptions) -> None:
    """Reject a first line that may be a row, because it holds mostly numbers or repeats a cell of a later row."""
    names = list(frame.columns)
    fields = pd.Series(names)
    is_number = ~np.isnan(coerce_to_numbers(fields.str.replace(",", "."), "."))
    is_value = is_number | fields.isin(MISSING_VALUE_MARKERS).to_numpy()
    text_names = set(fields[~is_value])
    if text_names & {
        options.label_column,
        options.node_column,
        *options.feature_columns,
        *options.drop_columns,
    }:
        return  # an option refers to a column by its name
    is_mostly_values = 2 * is_value.sum() >= len(names)
    if is_mostly_values or (text_names - {""}).isdisjoint(select_columns(path, names, options).feature_names):
        raise InputError(
            f"{path}: the first line holds numbers. If it is a row, set `header` to false and `label_column` "
            "to an index, such as 0 or -1. If it names the columns, set `header` to true."
        )
    for name, column in frame.select_dtypes("str").items():
        if name and (column.str.strip() == name).any():
            raise InputError(
                f"{path}: {name!r} is in the first line, and also a value of that column. If the line is a row, set "
                "`header` to false. If it names the columns, set `header` to true."
            )
