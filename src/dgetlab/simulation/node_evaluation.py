"""Give each node its own test rows."""

from typing import Literal, get_args

import numpy as np

from dgetlab.core import limits
from dgetlab.core.arrays import Integers
from dgetlab.core.errors import InputError, get_choice
from dgetlab.data.dataset import Dataset, Shards
from dgetlab.data.labels import format_distinct_labels

# Whether a node's test rows are classified by its own iterate, or by the mean of all iterates.
EvaluationPoint = Literal["local", "mean"]
SPLIT_SEED = 0


def check_evaluation_point(at: object) -> None:
    """Raise an `InputError` unless `at` is a valid setting of `node_accuracy`."""
    get_choice("`at` of node_accuracy", str(at), dict.fromkeys(get_args(EvaluationPoint)))


def split_test_set(test: Dataset, shards: Shards) -> list[Dataset]:
    """Return each node's test set.

    A `test` of the type `Shards` is already split. If `shards` are replicated, every node gets all of `test`.
    Otherwise each class is split in the proportions in which the nodes hold its training rows.
    """
    node_count = len(shards.sizes)
    if isinstance(test, Shards):
        if len(test.sizes) != node_count:
            raise InputError(
                f"the test set has {len(test.sizes)} shards, but the problem has {node_count} nodes"
            )
        starts = test.offsets
        return [
            _select_rows(test, np.arange(start, start + size))
            for start, size in zip(starts, test.sizes, strict=True)
        ]
    if shards.is_replicated:
        return [test] * node_count
    return [_select_rows(test, row_indices) for row_indices in _assign_by_class(test, shards)]


def _assign_by_class(test: Dataset, shards: Shards) -> list[Integers]:
    """Return the test row indices of each node. A class without training rows is split like the shards' sizes."""
    node_count = len(shards.sizes)
    node_by_row = np.repeat(np.arange(node_count), shards.sizes)
    training_labels = shards.written_labels
    test_labels = test.written_labels
    classes = np.unique(test_labels)
    limits.check_limit(limits.MAX_CLASSES, len(classes), "classes in the test set of node_accuracy")
    rng = np.random.default_rng(SPLIT_SEED)
    test_nodes = np.empty(len(test_labels), np.int64)
    # A node whose part would be empty gets one row of its most frequent class, which another node has too.
    fallback_rows = np.full(node_count, -1)
    max_counts = np.zeros(node_count, np.int64)
    for label in classes:
        rows = rng.permutation(np.flatnonzero(test_labels == label))
        counts = np.bincount(node_by_row[training_labels == label], minlength=node_count)
        (frequent_nodes,) = np.nonzero(counts > max_counts)
        fallback_rows[frequent_nodes] = rows[frequent_nodes % len(rows)]
        max_counts = np.maximum(counts, max_counts)
        proportions = counts if counts.any() else shards.sizes
        bounds = proportions.cumsum() * len(rows) // proportions.sum()
        test_nodes[rows] = np.searchsorted(bounds, np.arange(len(rows)), side="right")
    row_counts = np.bincount(test_nodes, minlength=node_count)
    row_indices = np.split(np.argsort(test_nodes, stable=True), row_counts.cumsum()[:-1])
    for node in np.flatnonzero(row_counts == 0):
        if fallback_rows[node] < 0:
            raise InputError(
                f"node {node} has the labels {format_distinct_labels(training_labels[node_by_row == node])}, "
                "which no test row has; pass a test set of the type Shards, with one shard per node"
            )
        row_indices[node] = fallback_rows[[node]]
    return row_indices


def _select_rows(data: Dataset, row_indices: Integers) -> Dataset:
    return Dataset(
        data.features[row_indices],
        data.labels[row_indices],
        class_names=data.class_names,
        column_names=data.column_names,
    )
