"""Stand-ins for the problem and the oracle, on which a probe runs a method."""

import copy
import math
from dataclasses import dataclass

import numpy as np

from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.problem.backend import GradientTable
from dgetlab.problem.nonsmooth import NonsmoothTerm
from dgetlab.problem.oracle import Oracle
from dgetlab.problem.sources import LaneDependentSource

# `ProbeOracle.coin` clips each probability between 0 and 1 to this range, so that a short run takes both branches.
MIN_COIN_PROBABILITY = 0.3
MAX_COIN_PROBABILITY = 0.7


class StubBackend(LaneDependentSource):
    """A `GradientSource` with bounded gradients that depend on the node, its iterate and the row indices.

    It needs no data and no compilation.

    Args:
        sizes: The row count of each node.
        feature_count: The length of a node's iterate.
        scales: The factor on each lane's and node's problem, of shape (lanes, nodes, 1).
    """

    def __init__(self, sizes: Integers, feature_count: int, scales: Floats) -> None:
        self.drawn_row_counts: list[int] = []  # per lane, for each call
        self._sizes = sizes
        self._scales = scales
        self._optima = np.random.default_rng(0).uniform(-2, 2, (len(sizes), feature_count))

    def select_lanes(self, lane_indices: Integers) -> StubBackend:
        backend = copy.copy(self)  # it shares `drawn_row_counts`
        backend._scales = self._scales[lane_indices]
        return backend

    def compute_full_gradient(self, x: Floats, losses: None, node_mask: Mask | None) -> Floats:
        return self._compute_gradient((x,), (1.0,), node_mask)

    def compute_batch_gradient(
        self,
        points: tuple[Floats, ...],
        weights: tuple[float, ...],
        row_indices: Integers,
        node_mask: Mask | None,
    ) -> Floats:
        return self._draw_noise(row_indices) * self._compute_gradient(points, weights, node_mask)

    def compute_node_gradient(self, x: Floats, node: Integers, row_indices: Integers | None) -> Floats:
        scales = self._scales[np.arange(len(x)), node, None]
        gradient = _sum_bounded_gradients((x,), (1.0,), scales, self._optima[node, None])
        return gradient if row_indices is None else self._draw_noise(row_indices) * gradient

    def create_table(self, x: Floats) -> StubTable:
        return StubTable(self, x)

    def get_table_size(self) -> int:
        return int(self._sizes.sum())

    def _compute_gradient(
        self, points: tuple[Floats, ...], weights: tuple[float, ...], node_mask: Mask | None
    ) -> Floats:
        gradient = _sum_bounded_gradients(points, weights, self._scales, self._optima)
        return gradient if node_mask is None else np.where(node_mask[:, :, None], gradient, 0.0)

    def _draw_noise(self, row_indices: Integers) -> Floats:
        """Return a factor for each lane and node that depends on its rows, and count those."""
        self.drawn_row_counts.append(math.prod(row_indices.shape[1:]))
        return 1 + np.sin(row_indices[:, :, :1] + row_indices[:, :, -1:]) / 2


def _sum_bounded_gradients(
    points: tuple[Floats, ...], weights: tuple[float, ...], scales: Floats, optima: Floats
) -> Floats:
    residuals = np.array(points) / scales - optima
    terms = np.reshape(weights, (-1, 1, 1, 1)) * residuals / (1 + abs(residuals))
    return scales * terms.sum(axis=0)


class StubTable(GradientTable):
    """A table that stores nothing, so that each update returns a batch gradient."""

    def __init__(self, backend: StubBackend, x: Floats) -> None:
        self.gradient = backend.compute_full_gradient(x, None, None)
        self._backend = backend

    def update(self, x: Floats, row_indices: Integers) -> Floats:
        return self._backend.compute_batch_gradient((x,), (1.0,), row_indices, None)


@dataclass(frozen=True)
class StubProblem:
    """An `OracleProblem` with no data."""

    backend: StubBackend
    sizes: Integers
    features: int
    nonsmooth: NonsmoothTerm
    has_rows: bool = True
    noise: float = 0.0

    @property
    def sample_bounds(self) -> Integers:
        return self.sizes


class ProbeOracle(Oracle):
    """An oracle that makes rare coin outcomes frequent."""

    def coin(self, probability: float | Floats) -> Mask:
        is_random = (probability > 0) & (probability < 1)
        clipped_probability = np.clip(probability, MIN_COIN_PROBABILITY, MAX_COIN_PROBABILITY)
        return super().coin(np.where(is_random, clipped_probability, probability))
