"""Small problems on which the theory can fail: their gradient variance is the largest that the assumptions allow."""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.data.dataset import Shards
from dgetlab.network.topology import Network
from dgetlab.papers.dget.theory.averages import ExperimentSetup
from dgetlab.papers.dget.theory.constants import L
from dgetlab.papers.dget.theory.models import ScalarLeastSquares, SignedQuadratic
from dgetlab.problem.problem import Problem

START = np.ones(1)


def make_signed_quadratic(m: int, n: int, mu: float) -> Problem:
    """Return f = μx²/2, from L-smooth rows whose gradient differences have the largest variance that L allows."""
    labels = np.tile([L - mu, mu - L], (m, n // 2))
    return Problem(_make_constant_feature_shards(1.0, labels), SignedQuadratic(l2=mu))


def make_least_squares(labels: Floats) -> Problem:
    """Return the rows (√L x − label)²/2, for `labels` of shape (m, n). Labels ±1 give the variance σ² = L."""
    return Problem(_make_constant_feature_shards(np.sqrt(L), labels), ScalarLeastSquares())


def make_complete_graph_setup(
    problem: Problem, seeds: Sequence[int], start: Floats = START
) -> ExperimentSetup:
    return ExperimentSetup(problem, Network(nx.complete_graph(problem.nodes)), start, seeds)


def _make_constant_feature_shards(feature_value: float, labels: Floats) -> Shards:
    node_count, shard_size = labels.shape
    return Shards(np.full((labels.size, 1), feature_value), labels.ravel(), np.full(node_count, shard_size))
