"""Convert a dense or sparse array to features or labels."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dgetlab.core.errors import InputError
from dgetlab.data.labels import Labels


class ParsedLabels(NamedTuple):
    values: Labels
    one_hot_width: int | None = None


def flatten_rows(array: Any, location: str) -> Any:
    """Return `array` with the shape (rows, -1). It must be real and finite; `location` prefixes an error."""
    if array.dtype.kind not in "biuf" or not array.ndim or 0 in array.shape:
        raise InputError(
            f"{location}: expected rows of real numbers, not {array.dtype} of shape {array.shape}"
        )
    matrix = sp.csr_array(array) if sp.issparse(array) else array.reshape(len(array), -1)
    if not np.isfinite(matrix.data if sp.issparse(matrix) else matrix).all():
        entries = sp.coo_array(matrix)
        index = np.isfinite(entries.data).argmin()
        raise InputError(
            f"{location}, row {entries.row[index]}, column {entries.col[index]}, counted from 0: the value is "
            "missing or infinite"
        )
    return matrix


def parse_label_array(array: Any, location: str) -> ParsedLabels | None:
    """Return one label per row of `array`: its only value, or the index of its 1 if it is one-hot. Else return None."""
    if array.dtype.kind in "SU":  # MATLAB pads strings with spaces
        return ParsedLabels(np.strings.strip(array.astype(str)).ravel()) if is_vector(array) else None
    matrix = flatten_rows(array.toarray() if sp.issparse(array) else array, location)
    if matrix.shape[1] == 1:
        return ParsedLabels(matrix.ravel())
    is_one_hot = np.isin(matrix, (0, 1)).all() and (matrix.sum(axis=1) == 1).all()
    return ParsedLabels(matrix.argmax(axis=1), matrix.shape[1]) if is_one_hot else None


def is_vector(array: Any) -> bool:
    return bool(array.ndim and np.prod(array.shape) == max(array.shape))
