"""Small classification data sets and a network for the tests of models."""

import networkx as nx
import numpy as np

import dgetlab as dl

RING = dl.Network(nx.cycle_graph(3))


def make_class_dataset(kind="dense", row_count=61, feature_count=23, class_count=4, seed=0):
    """Return a "dense", "sparse" or "pixels" data set. Its labels are 3, 5, 7, …, which are not class indices."""
    rng = np.random.default_rng(seed)
    matrix = rng.standard_normal((row_count, feature_count))
    if kind == "sparse":
        matrix *= rng.random(matrix.shape) < 0.12
    if kind == "pixels":  # one run of four bytes per row
        matrix = rng.integers(256, size=matrix.shape) / 255
        run_count = -(-feature_count // 4)
        matrix *= np.arange(feature_count) // 4 == rng.integers(run_count, size=(row_count, 1))
    return dl.Dataset(matrix, 3 + 2 * (np.arange(row_count) % class_count))


def decode_class_indices(dataset):
    """Return the class indices of a data set from `make_class_dataset`."""
    return (dataset.labels.astype(int) - 3) // 2


def get_dense_features(dataset):
    return dataset.features if isinstance(dataset.features, np.ndarray) else dataset.features.toarray()
