"""The row order and the start of the published runs. Both come from MATLAB's default random stream."""

from typing import NamedTuple

import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.data.dataset import Dataset, Shards
from dgetlab.papers.dget.published.matlab_random import MatlabStream

NODE_COUNT = 10


class DatasetParameters(NamedTuple):
    is_shuffled: bool
    iterations: int  # enough to reach the end of both x axes


# The released main.m shuffles a9a too, but the published start gap on a9a results only from the file's order.
DATASET_PARAMETERS = {
    "a9a": DatasetParameters(is_shuffled=False, iterations=508),
    "w8a": DatasetParameters(is_shuffled=True, iterations=899),
}


class PublishedInstance(NamedTuple):
    shards: Shards
    start: Floats  # of shape (nodes, features): each node has its own point
    iterations: int


def build_instance(dataset_name: str, dataset: Dataset) -> PublishedInstance:
    """Partition `dataset`, whose rows are in file order, into equal shards and drop the remainder."""
    parameters = DATASET_PARAMETERS[dataset_name]
    stream = MatlabStream()
    row_count, feature_count = dataset.features.shape
    shard_size = row_count // NODE_COUNT
    row_order = stream.draw_permutation(row_count) if parameters.is_shuffled else np.arange(row_count)
    row_indices = row_order[: NODE_COUNT * shard_size]
    shards = Shards(
        dataset.features[row_indices], dataset.labels[row_indices], np.full(NODE_COUNT, shard_size)
    )
    start = stream.draw_normals(NODE_COUNT * feature_count).reshape(NODE_COUNT, feature_count)
    return PublishedInstance(shards, start, parameters.iterations)
