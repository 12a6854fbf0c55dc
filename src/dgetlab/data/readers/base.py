"""`ParsedFile`, which every reader returns, and the selection of its label and feature columns."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from dgetlab.core.errors import InputError
from dgetlab.data.labels import Labels

if TYPE_CHECKING:
    from dgetlab.data.readers.formats import ReaderOptions

# The names that pandas, Arrow, Dask and readr generate for an unnamed index column.
GENERATED_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|__null_dask_index__|\.\.\.1")


class ParsedFile(NamedTuple):
    """The content of a file, before it is aligned with the other files of its data set."""

    path: str | Path
    matrix: Any  # a dense array of shape (rows, features); for LIBSVM, CSR with the index k in column k
    labels: Labels
    feature_names: list[str] | None = None
    label_name: str | None = None
    header: tuple[str, ...] = ()  # the names of all columns of a table
    one_hot_width: int | None = None  # the number of classes, if the file has one-hot labels
    # Under the option `categorical`, a table's feature cells replace `matrix` until `encode_categories` has run.
    cells: pd.DataFrame | None = None
    nominal_names: frozenset[str] = frozenset()  # the columns that the file declares as categorical
    sizes: list[int] | None = (
        None  # the row count of each node, if the rows are partitioned and ordered by node
    )
    node_names: list[str] | None = None  # set if the file names its nodes
    notes: tuple[str, ...] = ()  # sentences that state what the reader changed
    format: str = ""  # set by `read_datasets`

    @property
    def has_string_labels(self) -> bool:
        return self.labels.dtype.kind in "OU"


class ColumnSelection(NamedTuple):
    label_name: str | None
    feature_names: list[str]
    node_name: str | None
    categorical_names: list[str]

    @property
    def used_names(self) -> list[str]:
        return [name for name in (*self.feature_names, self.label_name, self.node_name) if name is not None]


def format_names(names: list[str]) -> str:
    """Return `names` in quotes for a message, without the middle of a long list."""
    return ", ".join(map(repr, names if len(names) <= 12 else [*names[:6], "…", *names[-5:]]))


def describe_columns(names: list[str]) -> str:
    """Return a phrase for a note, such as "the columns 'a', 'b'"."""
    noun = "column" if len(names) == 1 else "columns"
    if all(name.isdecimal() for name in names):
        return f"the {noun} {format_names(names).replace("'", '')} (counted from 0)"
    return f"the {noun} {format_names(names)}"


def get_natural_sort_key(name: str) -> list[int | str]:
    """Return a sort key by which node2 precedes node10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def select_columns(path: str | Path, names: list[str], options: ReaderOptions) -> ColumnSelection:
    """Apply the column options to the column `names` of a file. `path` is used only in error messages."""
    listed_names = format_names(names)

    def resolve_name(column: str | int) -> str:
        if isinstance(column, int) and -len(names) <= column < len(names):
            return names[column]
        if column not in names:
            raise InputError(f"{path}: there is no column {column!r}; the columns are {listed_names}")
        return str(column)

    if options.labelled == (options.label_column is None):
        raise InputError(
            f"{path}: either set `label_column` to one of {listed_names}, or set `labelled` to false if there are "
            "no labels"
        )
    label_name = None if options.label_column is None else resolve_name(options.label_column)
    node_name = None if options.node_column is None else resolve_name(options.node_column)
    if node_name is not None and node_name == label_name:
        raise InputError(
            f"{path}: {node_name!r} names each row's node, so it cannot be the `label_column` too; set that to a "
            f"name among {listed_names}"
        )
    excluded_names = {label_name, node_name, *map(resolve_name, options.drop_columns)}
    requested_names = list(map(resolve_name, options.feature_columns))
    for option, name in ("label_column", label_name), ("node_column", node_name):
        if name in requested_names:
            raise InputError(f"{path}: {name!r} is the `{option}`, so it cannot be in `feature_columns`")
    candidates = requested_names or [
        name
        for index, name in enumerate(names)
        if (name or index) and not GENERATED_INDEX_NAME.fullmatch(name)
    ]
    feature_names = [name for name in candidates if name not in excluded_names]
    if not feature_names:
        raise InputError(
            f"{path}: no column is left for the features; the columns are {listed_names}. "
            "For text in aligned columns, set `separator` to '\\s+'."
        )
    categorical_names = list(map(resolve_name, options.categorical_columns))
    for name in categorical_names:
        if name not in feature_names:
            raise InputError(f"{path}: {name!r} is in `categorical_columns`, but is not a feature")
    return ColumnSelection(label_name, feature_names, node_name, categorical_names)
