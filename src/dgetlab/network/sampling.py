"""Client sampling: the nodes that participate in a server round."""

import math
from collections.abc import Sequence

import numpy as np

from dgetlab.core.arrays import Mask
from dgetlab.core.errors import InputError
lazy from dgetlab.compiled.rng import RandomStreams


class NodeSampler:
    """Draws nodes uniformly without replacement, from one random stream for each of the `seeds`."""

    def __init__(self, node_count: int, seeds: Sequence[int]) -> None:
        self._node_count = node_count
        self._streams = RandomStreams(seeds, "clients")

    def draw_mask(self, fraction: float) -> Mask:
        """Return booleans of shape (lanes, nodes) that select `fraction` of the nodes in each lane."""
        if not 0 < fraction <= 1:
            raise InputError(f"the share of nodes to sample must be above 0 and at most 1, not {fraction}")
        sample_size = compute_sample_size(fraction, self._node_count)
        keys = self._streams.draw_uniform(self._node_count)
        thresholds = np.partition(keys, sample_size - 1)[:, sample_size - 1 : sample_size]
        return keys <= thresholds


def compute_sample_size(fraction: float, node_count: int) -> int:
    """Return `fraction * node_count` rounded to the nearest integer, with halves rounded up, and at least 1."""
    return max(1, math.floor(round(fraction * node_count, 9) + 0.5))
