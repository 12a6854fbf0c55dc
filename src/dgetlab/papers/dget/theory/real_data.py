"""Corollary 1 on a data set, with the logistic objective."""

import math
from collections.abc import Iterator

import networkx as nx
import numpy as np

from dgetlab.data.dataset import Dataset, compute_squared_row_norms
from dgetlab.data.partition import partition
from dgetlab.methods.dget import DGET
from dgetlab.network.topology import Network
from dgetlab.papers.dget.theory.averages import ExperimentSetup, simulate_gap_sums
from dgetlab.papers.dget.theory.constants import find_best_constants
from dgetlab.papers.dget.theory.measurements import ADMISSIBLE_SETUP, PAPER_SETUP, Estimate, MeasurementRow
from dgetlab.problem.objectives import Logistic
from dgetlab.problem.problem import Problem
from dgetlab.simulation.metrics import compute_consensus_error

SEED_COUNT = 8
MAX_ITERATIONS = 100_000
GAP_STRIDE = 10
TARGET_FRACTION = 0.25  # of the initial gap
PAPER_NODE_COUNT = 10
PAPER_STEP = 0.01


def run_experiment(dataset: Dataset, label: str) -> Iterator[MeasurementRow]:
    """Yield the measurements of both setups, with the data set's `label` as their note."""
    yield from _measure_setup(dataset.normalized(), nx.cycle_graph(5), None, ADMISSIBLE_SETUP, label)
    yield from _measure_setup(dataset, nx.path_graph(PAPER_NODE_COUNT), PAPER_STEP, PAPER_SETUP, label)


def compute_smoothness(problem: Problem) -> float:
    """Return L of one row's logistic loss with its penalty: max ‖v‖²/4 + 2 · penalty."""
    assert problem.shards is not None
    return float(compute_squared_row_norms(problem.shards.features).max() / 4 + 2 * problem.objective.penalty)


def _measure_setup(
    dataset: Dataset, graph: nx.Graph, step: float | None, setup_name: str, label: str
) -> Iterator[MeasurementRow]:
    """If `step` is None, D-GET takes the best admissible step. The bound is always that of the admissible step."""
    problem = Problem(partition(dataset, len(graph)), Logistic())
    network = Network(graph)
    start = np.random.default_rng(0).standard_normal(problem.features)
    setup = ExperimentSetup(problem, network, start, range(SEED_COUNT))
    constants = find_best_constants(compute_smoothness(problem), network.eta, network.nodes)
    step = step or constants.alpha
    n = int(problem.sizes.max())
    batch = round(math.sqrt(n))

    # One lane would suffice, but would need its own variant of the kernel.
    x = np.tile(start, (SEED_COUNT, problem.nodes, 1))
    losses, gradients = problem.evaluate(x)
    # H(x⁰), above the lower bound 0
    potential = losses[0].mean() + constants.alpha * compute_consensus_error(gradients)[0]
    initial_gap = setup.compute_gap(x)[0]
    epsilon = TARGET_FRACTION * initial_gap

    sums = simulate_gap_sums(DGET(step, batch, batch), setup, MAX_ITERATIONS, epsilon, stride=GAP_STRIDE)
    samples = sums.estimate_samples(epsilon)
    # If the run ended before the target, its last count is the only known lower bound.
    samples = samples._replace(low=min(samples.low, sums.samples[-1]))
    sample_bound = constants.compute_sample_bound(n, potential / epsilon)
    horizon = constants.repaired_c0 * potential / initial_gap
    yield MeasurementRow("real samples", setup_name, samples, sample_bound, note=label)
    yield MeasurementRow("real step", setup_name, Estimate.from_exact(step), constants.alpha, note=label)
    yield MeasurementRow("real horizon", setup_name, Estimate.from_exact(horizon), note=label)
