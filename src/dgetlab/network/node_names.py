"""Map node names to node indices, which determine the shard of each node."""

import re
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgetlab.core.errors import InputError

NAME_ATTRIBUTE = "name_in_file"  # the node attribute in which `read_edges` keeps a node's original name
NUMERIC_NAME = re.compile(r"\s*[-+]?\d+(\.\d*)?\s*")


class LabelledMatrix(np.ndarray):
    """A square array from a file that names its nodes. Arrays that are derived from it have no names."""

    node_names: tuple[int | str, ...] = ()

    def __array_wrap__(self, array: NDArray[Any], context: object = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)


def sort_node_names[T](names: Iterable[T]) -> list[T]:
    """Sort `names` numerically if all are numbers or numeric strings. Otherwise keep their order."""
    names = list(names)
    if all(isinstance(name, Real) or NUMERIC_NAME.fullmatch(str(name)) for name in names):
        return sorted(names, key=lambda name: name if isinstance(name, Real) else Fraction(str(name)))
    return names


def align_matrix(matrix: Any, name_lists: Sequence[Sequence[Hashable]]) -> Any:
    """Reorder a data frame or a `LabelledMatrix` to the first of `name_lists` that its labels are a permutation of.

    Any other matrix is returned unchanged, and is matched to the nodes by position.
    """
    if isinstance(matrix, LabelledMatrix):
        row_labels = column_labels = matrix.node_names
    elif hasattr(matrix, "index") and hasattr(matrix, "columns"):
        row_labels = matrix.index
        column_labels = matrix.columns
    else:
        return matrix
    has_default_index = list(row_labels) == list(range(len(row_labels)))
    for names in name_lists:
        row_order = _find_permutation(row_labels, names)
        column_order = _find_permutation(column_labels, names)
        if has_default_index and row_order and column_order and row_order != column_order:
            raise InputError(
                "the weights' columns name the nodes in another order than the index 0, 1, 2, …, which may only "
                "number the rows. Give the index and the columns the same labels in the same order."
            )
        if row_order or column_order:
            # An axis without the nodes' names is in the same order as the other axis.
            return np.asarray(matrix)[row_order or column_order][:, column_order or row_order]
    return matrix


def _find_permutation(labels: Sequence[Hashable], names: Sequence[Hashable]) -> list[int]:
    """Return the index in `labels` of each name, or an empty list unless both hold the same names."""
    indices = {str(label): index for index, label in enumerate(labels)}
    if len(labels) != len(names) or set(indices) != set(map(str, names)):
        return []
    return [indices[str(name)] for name in names]
