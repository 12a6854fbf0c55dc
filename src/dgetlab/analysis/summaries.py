"""Summaries of a network and of a split, small enough to be stored with results and drawn without the data."""

from typing import NamedTuple

import numpy as np

lazy from dgetlab.data.dataset import Shards
lazy from dgetlab.network.topology import Network

MAX_CLASS_COUNT = 12  # labels with more distinct values are binned by quantile
BIN_COUNT = 6
MAX_CLASS_NAME_LENGTH = 20


class Links(NamedTuple):
    """The links of a network."""

    nodes: int
    directed: bool
    pairs: list[list[int]]  # [sender, receiver]


class LabelCounts(NamedTuple):
    """The number of rows of each class on each node."""

    names: list[str]
    counts: list[list[int]]  # shape (classes, nodes)


def extract_links(network: Network) -> Links:
    """Return the links of `network`. An undirected edge gives one link in each direction."""
    pairs = np.transpose(network.adjacency.T.nonzero())
    return Links(network.nodes, network.directed, pairs.tolist())


def count_labels(shards: Shards) -> LabelCounts:
    """Count the rows of `shards` by class, or by quantile bin, and by node."""
    classes = np.unique(shards.labels)
    node_count = len(shards.sizes)
    is_binned = len(classes) > MAX_CLASS_COUNT
    if is_binned:
        classes = np.unique(np.quantile(shards.labels, np.linspace(0, 1, BIN_COUNT, endpoint=False)))
    class_indices = np.searchsorted(classes, shards.labels, "right") - 1
    if shards.is_replicated:  # the rows are stored once
        counts = np.bincount(class_indices, minlength=len(classes)).repeat(node_count)
    else:
        node_indices = np.arange(node_count).repeat(shards.sizes)
        counts = np.bincount(class_indices * node_count + node_indices, minlength=len(classes) * node_count)
    if shards.class_names:
        names = [shards.class_names[int(label)][:MAX_CLASS_NAME_LENGTH] for label in classes]
    else:
        names = [f"{label:.3g}" for label in classes]
    if is_binned:
        names = [f"≥ {name}" for name in names]
    return LabelCounts(names, counts.reshape(-1, node_count).tolist())
