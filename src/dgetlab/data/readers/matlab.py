"""Read MATLAB files. The rows lie along the first or the last axis, and cell arrays have one cell per node."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
lazy import scipy.io

from dgetlab.core.errors import InputError
from dgetlab.data.readers.array_values import is_vector
from dgetlab.data.readers.arrays import (
    Arrays,
    is_single_table,
    parse_arrays,
    parse_single_table,
    select_arrays,
)
from dgetlab.data.readers.base import ColumnSelection, ParsedFile
from dgetlab.data.readers.files import convert_parser_errors, read_bytes
from dgetlab.data.readers.nodes import merge_nodes

if TYPE_CHECKING:
    from dgetlab.data.readers.formats import ReaderOptions


def read_mat(path: str | Path, options: ReaderOptions) -> ParsedFile:
    """Read the variables of a file. The field f of a struct s is named s.f."""
    with convert_parser_errors(path, "a MATLAB file"):
        variables = list(_list_variables(scipy.io.loadmat(read_bytes(path), spmatrix=False)))
    # Scalars and single strings describe the data, unless an option selects them.
    arrays = {
        name: array
        for name, array in variables
        if math.prod(array.shape) != 1
        or array.dtype == object
        or name in (options.label_column, options.node_column)
    }
    if is_single_table(arrays, options):
        return parse_single_table(path, arrays, options)
    largest_cells = {
        name: max(_list_cells(array), key=lambda cell: math.prod(cell.shape))
        for name, array in arrays.items()
    }
    selection = select_arrays(path, largest_cells, options)
    cells = {name: _list_cells(arrays[name]) for name in selection.used_names}
    if len({len(values) for values in cells.values()}) > 1:
        counts = ", ".join(f"{name} has {len(values)}" for name, values in cells.items())
        raise InputError(f"{path}: each variable needs one cell per node, but {counts}")
    node_arrays = [dict(zip(cells, values, strict=True)) for values in zip(*cells.values(), strict=True)]
    transpose = (
        _infer_transpose(path, node_arrays, selection) if options.transpose is None else options.transpose
    )
    if all(arrays[name].dtype != object for name in cells):
        return parse_arrays(path, node_arrays[0], selection, transpose)
    nodes = [
        parse_arrays(f"{path}, cell {number}", values, selection, transpose)
        for number, values in enumerate(node_arrays, start=1)
    ]
    return merge_nodes(path, nodes)


def has_containers(path: str | Path) -> bool:
    """Return whether a file has a cell array or a struct, which may hold the rows of each node."""
    with convert_parser_errors(path, "a MATLAB file"):
        return any(kind in ("cell", "struct") for _, _, kind in scipy.io.whosmat(read_bytes(path)))


def _list_variables(variables: Arrays) -> Iterator[tuple[str, Any]]:
    """Yield the arrays by name. A field of a struct array becomes a cell array."""
    for name, array in variables.items():
        if name.startswith("__"):
            continue
        if field_names := array.dtype.names:
            fields = {f"{name}.{field}": array[field] for field in field_names}
            yield from _list_variables(
                {key: cells.item() if cells.size == 1 else cells for key, cells in fields.items()}
            )
        else:
            yield name, _convert_text_cells(array)


def _convert_text_cells(array: Any) -> Any:
    """Return a cell array of strings as an array of strings, and any other array unchanged."""
    if array.dtype == object and all(cell.dtype.kind == "U" and cell.size == 1 for cell in array.flat):
        return np.array([cell.item() for cell in array.flat], str).reshape(array.shape)
    return array


def _list_cells(array: Any) -> list[Any]:
    """Return the cells in the order of MATLAB's linear index, or else the array itself."""
    return list(map(_convert_text_cells, array.ravel(order="F"))) if array.dtype == object else [array]


def _infer_transpose(path: str | Path, node_arrays: list[Arrays], selection: ColumnSelection) -> bool:
    """Return whether only the last axis of the features matches the number of labels, for every node."""
    if selection.label_name is None:
        return False
    matching_axes = {0, -1}
    for arrays in node_arrays:
        labels = arrays[selection.label_name]
        features = arrays[selection.feature_names[0]]
        label_shape = (max(labels.shape),) if is_vector(labels) else labels.shape
        matching_axes &= {axis for axis in (0, -1) if features.shape[axis] == label_shape[axis]}
    if len(matching_axes) == 2 and features.shape[0] > 1:
        raise InputError(
            f"{path}: {selection.feature_names[0]} has the shape {features.shape}, so the samples may be its rows or "
            "its columns. Set `transpose` to false for rows, or to true for columns."
        )
    return matching_axes == {-1}
