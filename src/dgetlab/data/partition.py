"""Partition the rows of a data set among nodes."""

from collections.abc import Callable, Mapping, Sequence, Set
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dgetlab.core import limits
from dgetlab.core.arrays import Floats, Integers
from dgetlab.core.errors import InputError, get_choice, get_source_location
from dgetlab.data.dataset import Dataset, Shards

MAX_FRACTIONAL_CLASSES = 100  # more distinct labels that are not integers indicate a regression
DEFAULT_ALPHA = 0.5
REPLICATED = "replicated"
DETERMINISTIC_SCHEMES = ("contiguous", "sorted", REPLICATED)
type RowIndices = ArrayLike | Set[int]
# A user's scheme: (data, node_count, rng) -> the row indices of each node.
type PartitionFunction = Callable[
    [Dataset, int, np.random.Generator], Sequence[RowIndices] | Mapping[Any, RowIndices]
]


class RowAssignment(NamedTuple):
    row_indices: Integers  # ordered by node
    sizes: Integers  # the row count of each node


def partition(
    data: Dataset,
    nodes: int,
    scheme: str | PartitionFunction = "shuffled",
    seed: int = 0,
    alpha: float | None = None,
    equal: bool = False,
) -> Shards:
    """Assign the rows to nodes, leaving no node empty.

    Args:
        data: The data set.
        nodes: The number of nodes.
        scheme: "shuffled", "contiguous" (file order) and "sorted" (by label) give equal shards, with the remaining
            rows on the first nodes. "dirichlet" splits each class in fractions drawn from Dirichlet(alpha).
            "replicated" gives every node all rows, which are stored once. A scheme
            of your own is a function of the data, the number of nodes and a seeded NumPy generator, which returns
            the row indices of each node, in a list or a mapping.
        seed: The seed of a random scheme. A deterministic one rejects any other than 0.
        alpha: For "dirichlet" only, and 0.5 by default. The smaller it is, the more the nodes differ in labels
            and size.
        equal: For "dirichlet" only. If true, the shards are equal in size: each node in turn draws its class
            proportions from Dirichlet(alpha), and draws from the other classes when one is exhausted.

    Returns:
        `Shards` with the rows ordered by node.
    """
    if scheme != REPLICATED:
        check_node_count(nodes, len(data.labels))
    if scheme != "dirichlet" and (alpha is not None or equal):
        option = "equal=True" if alpha is None else f"alpha={alpha}"
        name = get_source_location(scheme) if callable(scheme) else repr(scheme)
        raise InputError(f"{option} applies only to scheme='dirichlet', but the scheme is {name}")
    if scheme in DETERMINISTIC_SCHEMES and seed != 0:
        raise InputError(
            f"seed={seed} has no effect, because the scheme {scheme!r} is deterministic; remove it"
        )
    if scheme == REPLICATED:
        return Shards.replicate(data, nodes)
    rng = np.random.default_rng(seed)
    if callable(scheme):
        row_indices, sizes = _assign_with_function(scheme, data, nodes, rng)
    else:
        assign_rows = (
            _assign_equal_dirichlet if equal else get_choice("partition", scheme, SCHEMES, REPLICATED)
        )
        row_indices, sizes = assign_rows(data.labels, nodes, rng, DEFAULT_ALPHA if alpha is None else alpha)
    return Shards(
        data.features[row_indices],
        data.labels[row_indices],
        sizes,
        class_names=data.class_names,
        column_names=data.column_names,
        notes=data.notes,
    )


def check_node_count(node_count: int, row_count: int) -> None:
    """Raise an `InputError` unless `row_count` rows can be partitioned among `node_count` nodes."""
    limits.check_limit(limits.MAX_NODES, node_count, "nodes")
    if not 1 <= node_count <= row_count or node_count != int(node_count):
        raise InputError(
            f"nodes must be an integer from 1 to the {row_count:,} rows of the data, not {node_count}"
        )


def _assign_with_function(
    function: PartitionFunction, data: Dataset, node_count: int, rng: np.random.Generator
) -> RowAssignment:
    result = function(data, node_count, rng)
    if isinstance(result, Mapping):
        is_numbered = all(isinstance(key, Integral) for key in result)
        result = [result[key] for key in (sorted(result) if is_numbered else result)]
    indices_by_node = [np.asarray(sorted(rows) if isinstance(rows, Set) else rows) for rows in result]
    if len(indices_by_node) != node_count:
        raise InputError(
            f"{get_source_location(function)}: a partition must return {node_count} lists of row numbers, "
            f"one per node, not {len(indices_by_node)}"
        )
    for node, indices in enumerate(indices_by_node):
        is_integer_vector = indices.ndim == 1 and indices.size and indices.dtype.kind in "iu"
        if not (is_integer_vector and indices.min() >= 0 and indices.max() < len(data.labels)):
            raise InputError(
                f"{get_source_location(function)}: node {node} must get one or more row numbers from 0 to "
                f"{len(data.labels) - 1}. Convert a boolean mask with numpy.flatnonzero."
            )
    sizes = np.array([len(indices) for indices in indices_by_node])
    return RowAssignment(np.concatenate(indices_by_node, dtype=np.int64), sizes)


def _compute_equal_sizes(row_count: int, node_count: int) -> Integers:
    return row_count // node_count + (np.arange(node_count) < row_count % node_count)


def _assign_equally(row_indices: Integers, node_count: int) -> RowAssignment:
    return RowAssignment(row_indices, _compute_equal_sizes(len(row_indices), node_count))


def _find_dirichlet_classes(labels: Floats, alpha: float) -> Floats:
    """Validate the input of a Dirichlet scheme, and return the distinct labels."""
    if not 0 < alpha < np.inf:
        raise InputError(f"alpha must be positive, not {alpha}")
    classes = np.unique(labels)
    max_class_count = limits.MAX_CLASSES if (classes == classes.round()).all() else MAX_FRACTIONAL_CLASSES
    if len(classes) > max_class_count:
        raise InputError(
            f"scheme='dirichlet' needs at most {max_class_count:,} classes, but the labels take "
            f"{len(classes):,} values; use 'sorted'"
        )
    return classes


def _assign_equal_dirichlet(
    labels: Floats, node_count: int, rng: np.random.Generator, alpha: float
) -> RowAssignment:
    classes = _find_dirichlet_classes(labels, alpha)
    indices_by_class = [rng.permutation(np.flatnonzero(labels == label)) for label in classes]
    remaining_counts = np.array([len(indices) for indices in indices_by_class])
    sizes = _compute_equal_sizes(len(labels), node_count)
    index_blocks = []
    for size in sizes:
        proportions = rng.dirichlet(np.full(len(classes), alpha))
        counts = np.zeros_like(remaining_counts)
        while missing_count := size - counts.sum():
            # The offset keeps every class available, because a small alpha gives exact zeros.
            weights = (proportions + 1e-12) * (counts < remaining_counts)
            drawn_counts = rng.multinomial(missing_count, weights / weights.sum())
            counts = np.minimum(remaining_counts, counts + drawn_counts)
        for indices, stop, count in zip(indices_by_class, remaining_counts, counts, strict=True):
            index_blocks.append(indices[stop - count : stop])
        remaining_counts = remaining_counts - counts
    return RowAssignment(np.concatenate(index_blocks), sizes)


def _assign_dirichlet(
    labels: Floats, node_count: int, rng: np.random.Generator, alpha: float
) -> RowAssignment:
    node_by_row = np.empty(len(labels), np.int64)
    for label in _find_dirichlet_classes(labels, alpha):
        row_indices = rng.permutation(np.flatnonzero(labels == label))
        proportions = rng.dirichlet(np.full(node_count, alpha))
        boundaries = (proportions.cumsum() * len(row_indices)).round()[:-1]
        node_by_row[row_indices] = np.searchsorted(boundaries, np.arange(len(row_indices)), side="right")
    # Move one random row to each empty node, from a node that keeps at least one.
    shuffled_rows = rng.permutation(len(labels))
    _, first_occurrences = np.unique(node_by_row[shuffled_rows], return_index=True)
    movable_rows = np.delete(shuffled_rows, first_occurrences)
    empty_nodes = np.setdiff1d(np.arange(node_count), node_by_row)
    node_by_row[movable_rows[: len(empty_nodes)]] = empty_nodes
    return RowAssignment(np.argsort(node_by_row, kind="stable"), np.bincount(node_by_row))


# Each function takes (labels, node_count, rng, alpha).
SCHEMES: dict[str, Callable[[Floats, int, np.random.Generator, float], RowAssignment]] = {
    "shuffled": lambda labels, node_count, rng, _: _assign_equally(rng.permutation(len(labels)), node_count),
    "contiguous": lambda labels, node_count, *_: _assign_equally(np.arange(len(labels)), node_count),
    "sorted": lambda labels, node_count, *_: _assign_equally(np.argsort(labels, kind="stable"), node_count),
    "dirichlet": _assign_dirichlet,
}
