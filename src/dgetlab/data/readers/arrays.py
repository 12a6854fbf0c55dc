"""Read named arrays, which are selected like the columns of a table, and pairs of .npy files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from dgetlab.core.errors import InputError
from dgetlab.data.readers.array_values import ParsedLabels, flatten_rows, is_vector, parse_label_array
from dgetlab.data.readers.base import ColumnSelection, ParsedFile, select_columns
from dgetlab.data.readers.cells import convert_to_names
from dgetlab.data.readers.files import LOADER_HINT, convert_parser_errors, read_bytes
from dgetlab.data.readers.nodes import group_rows_by_node
from dgetlab.data.readers.tables import parse_frame

if TYPE_CHECKING:
    from dgetlab.data.readers.formats import ReaderOptions

type Arrays = dict[str, Any]  # dense or sparse, by name
SPARSE_ARCHIVE_NAMES = {"format", "shape", "data"}  # among those that scipy.sparse.save_npz writes


def read_npz(path: str | Path, options: ReaderOptions) -> ParsedFile:
    """Read an archive whose first axis is the row, unless `options.transpose` is set."""
    description = "an archive of plain NumPy arrays, in which strings are saved with .astype(str)"
    with convert_parser_errors(path, description), np.lib.npyio.NpzFile(read_bytes(path)) as archive:
        arrays = {name: np.asarray(array) for name, array in archive.items()}
    if SPARSE_ARCHIVE_NAMES.issubset(arrays):
        raise InputError(
            f"{path}: this is a sparse matrix without labels. Call scipy.sparse.load_npz {LOADER_HINT}"
        )
    if is_single_table(arrays, options):
        return parse_single_table(path, arrays, options)
    return parse_arrays(path, arrays, select_arrays(path, arrays, options), bool(options.transpose))


def read_npy(path: str | Path, options: ReaderOptions) -> ParsedFile:
    """Read a matrix, whose columns are named by their indices, or a structured array."""
    return _parse_table(path, _load_npy(path), options)


def read_npy_pair(features_path: str | Path, labels_path: str | Path) -> ParsedFile:
    """Read the features and the labels from one file each."""
    arrays = {"features": _load_npy(features_path), "labels": _load_npy(labels_path)}
    return parse_arrays(
        features_path, arrays, ColumnSelection("labels", ["features"], None, []), transpose=False
    )


def _load_npy(path: str | Path) -> Any:
    with convert_parser_errors(path, "a plain NumPy array"):
        return np.lib.format.read_array(read_bytes(path))


def is_single_table(arrays: Arrays, options: ReaderOptions) -> bool:
    """Return whether `arrays` are one dense matrix, of which a column must be the label."""
    is_dense = [isinstance(array, np.ndarray) and array.dtype != object for array in arrays.values()]
    return options.labelled and is_dense == [True]


def parse_single_table(path: str | Path, arrays: Arrays, options: ReaderOptions) -> ParsedFile:
    """Apply the column options to the columns of the only array."""
    (array,) = arrays.values()
    return _parse_table(path, array.T if options.transpose else array, options)


def _parse_table(path: str | Path, array: Any, options: ReaderOptions) -> ParsedFile:
    if array.ndim != (1 if array.dtype.names else 2) or array.dtype.kind not in "biufUV":
        raise InputError(
            f"{path}: expected a table of real numbers or text, not {array.dtype} of shape {array.shape}. If the "
            "labels are in a second .npy file, pass (features, labels) in Python, or set `labels` in a config."
        )
    return parse_frame(path, pd.DataFrame(array.astype(array.dtype.newbyteorder("="))), options)


def select_arrays(path: str | Path, arrays: Arrays, options: ReaderOptions) -> ColumnSelection:
    """Apply the column options. One matrix and one vector need none."""
    vector_names = [name for name, array in arrays.items() if is_vector(array)]
    if options.labelled and options.label_column is None and len(arrays) == 2 and len(vector_names) == 1:
        options = options.model_copy(update={"label_column": vector_names[0]})
    selection = select_columns(path, list(arrays), options)
    if len(selection.feature_names) > 1 and not options.feature_columns:
        raise InputError(
            f"{path}: set `feature_columns` to those of {', '.join(selection.feature_names)} that are features"
        )
    return selection


def parse_arrays(path: str | Path, arrays: Arrays, selection: ColumnSelection, transpose: bool) -> ParsedFile:
    """Convert the selected arrays, whose rows lie along the last axis if `transpose`, and else along the first."""
    oriented = _orient_arrays({name: arrays[name] for name in selection.used_names}, transpose)
    blocks = [flatten_rows(oriented[name], f"{path}, array {name!r}") for name in selection.feature_names]
    labels: ParsedLabels | None = ParsedLabels(np.zeros(blocks[0].shape[0]))
    if selection.label_name is not None:
        labels = parse_label_array(oriented[selection.label_name], f"{path}, array {selection.label_name!r}")
    if labels is None or len({array.shape[:1] for array in oriented.values()}) > 1:
        shapes = ", ".join(f"{name} has the shape {arrays[name].shape}" for name in oriented)
        raise InputError(
            f"{path}: each row needs its features and one label, which may be one-hot, but {shapes}"
        )
    matrix = sp.hstack(blocks, format="csr") if any(map(sp.issparse, blocks)) else np.hstack(blocks)
    parsed = ParsedFile(path, matrix, labels.values, one_hot_width=labels.one_hot_width)
    if selection.node_name is None:
        return parsed
    if not is_vector(oriented[selection.node_name]):
        raise InputError(f"{path}: the `node_column` {selection.node_name!r} must hold one value per row")
    nodes = pd.Series(oriented[selection.node_name].astype(str).ravel(), name=selection.node_name)
    return group_rows_by_node(parsed, convert_to_names(path, nodes, "."))


def _orient_arrays(arrays: Arrays, transpose: bool) -> Arrays:
    """Move the rows to the first axis. The first array sets their number, and a vector may be a row or a column."""
    if transpose:
        arrays = {
            name: array.T if array.ndim <= 2 else np.moveaxis(array, -1, 0) for name, array in arrays.items()
        }
    row_shape = next(iter(arrays.values())).shape[:1]
    return {
        name: array.reshape(-1, 1) if is_vector(array) and (max(array.shape),) == row_shape else array
        for name, array in arrays.items()
    }
