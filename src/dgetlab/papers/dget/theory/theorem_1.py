"""Theorem 1: the summed gap is at most C0 Δ, for every n and T."""

import math
from collections.abc import Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

import networkx as nx
import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.methods.base import Method
from dgetlab.methods.descent import PSGD
from dgetlab.methods.dget import DGET
from dgetlab.methods.tracking import GNSD
from dgetlab.network.topology import Network
from dgetlab.papers.dget.theory import exact
from dgetlab.papers.dget.theory.averages import simulate_gap_sums
from dgetlab.papers.dget.theory.constants import L, TheoremConstants, find_best_constants, get_constants
from dgetlab.papers.dget.theory.instances import (
    make_complete_graph_setup,
    make_least_squares,
    make_signed_quadratic,
)
from dgetlab.papers.dget.theory.measurements import Estimate, MeasurementRow, estimate_mean
from dgetlab.problem.problem import Problem
from dgetlab.simulation.record_schedule import generate_record_iterations

SEED_COUNT = 32
SHARD_SIZE = 10_000
ITERATIONS = 10_000
COUNTEREXAMPLE_ITERATIONS = 99
CURVATURE = L / 100
RELATIVE_CURVATURES = np.geomspace(1e-7, 1, 29)  # the grid of μ/L on which the worst case is taken
TWO_NODE_MODES = exact.Modes.from_complete_graph(2)


class GapBounds(NamedTuple):
    """A measured sum of gaps, and three readings of the theorem's bound on it."""

    summed_gap: Estimate
    printed: float  # with the infimum of f over all nodes' iterates
    printed_with_consensus_minimum: float
    repaired: float


def run_experiment() -> Iterator[MeasurementRow]:
    yield from _measure_worst_cases()
    yield from _measure_gap_sums()
    yield from _measure_counterexamples()


def _measure_worst_cases() -> Iterator[MeasurementRow]:
    for n in np.geomspace(1e2, 1e8, 49).round().astype(int).tolist():
        sqrt_n = math.isqrt(n)
        for method_name, batch, epoch in ("D-GET", sqrt_n, sqrt_n), ("b = 1, q = n", 1, n):
            fraction = _compute_worst_fraction(TWO_NODE_MODES, get_constants(), batch, epoch)
            yield MeasurementRow("worst case", method_name, fraction, bound=1, x=n)
    ring = Network(nx.cycle_graph(5))
    modes = exact.Modes.from_weights(ring.weights.toarray())
    fraction = _compute_worst_fraction(modes, find_best_constants(1.0, ring.eta, 5), batch=100, epoch=100)
    yield MeasurementRow("ring", "D-GET", fraction, bound=1)


def _compute_worst_fraction(
    modes: exact.Modes, constants: TheoremConstants, batch: int, epoch: int
) -> Estimate:
    """Return the gap summed over all iterations as a fraction of C0′Δ, at the worst curvature."""
    curvatures = constants.L * RELATIVE_CURVATURES
    recursion = exact.MomentRecursion(modes, constants.L, curvatures, constants.alpha, batch)
    total_gaps = recursion.compute_total_gap(recursion.build_epoch_matrix(epoch))
    return Estimate.from_exact((total_gaps / (constants.repaired_c0 * curvatures / 2)).max())


def _measure_gap_sums() -> Iterator[MeasurementRow]:
    """Yield the simulated and the exact sum of gaps at geometrically spaced iterations."""
    constants = get_constants()
    step = constants.alpha
    batch = math.isqrt(SHARD_SIZE)
    setup = make_complete_graph_setup(make_signed_quadratic(2, SHARD_SIZE, CURVATURE), range(SEED_COUNT))
    bound = constants.repaired_c0 * CURVATURE / 2
    horizons = [*takewhile(lambda t: t < ITERATIONS, generate_record_iterations(0.5)), ITERATIONS][1:]
    methods: dict[Literal["D-GET", "PSGD", "GNSD"], Method] = {
        "D-GET": DGET(step, batch, batch),
        "PSGD": PSGD(step, batch),
        "GNSD": GNSD(step, batch),
    }
    for name, method in methods.items():
        sums = simulate_gap_sums(method, setup, ITERATIONS)
        for t in horizons:
            yield MeasurementRow("summed gap", name, estimate_mean(sums.gaps[t]), bound, t)
            if name == "D-GET":
                exact_sum = exact.compute_dget_gap_sum(TWO_NODE_MODES, L, CURVATURE, step, batch, batch, t)
            else:
                exact_sum = exact.compute_stochastic_gap_sum(
                    name, TWO_NODE_MODES, L, CURVATURE, step, batch, t
                )
            yield MeasurementRow("exact sum", name, Estimate.from_exact(exact_sum), bound, t)


def _measure_counterexamples() -> Iterator[MeasurementRow]:
    """Measure two deterministic runs on two nodes. In both, the infimum of every node's loss is 0."""
    # Identical flat losses, from opposite starts: the consensus error exceeds any multiple of f(x⁰) − inf f.
    separate_starts = _measure_bounds(make_signed_quadratic(2, 2, CURVATURE), np.array([[1.0], [-1.0]]))
    # Opposite gradients move the nodes apart from a common start near the optimum.
    common_start = _measure_bounds(make_least_squares(np.array([[1.0], [-1.0]])), np.full((2, 1), 0.1))
    for name, bounds in ("on the counterexample", separate_starts), ("from a common start", common_start):
        for reading, bound in ("as printed", bounds.printed), ("repaired", bounds.repaired):
            yield MeasurementRow(
                "counterexample", "D-GET", bounds.summed_gap, bound, note=f"{reading}, {name}"
            )
    yield MeasurementRow(
        "consensus lower bound", "D-GET", common_start.summed_gap, common_start.printed_with_consensus_minimum
    )


def _measure_bounds(problem: Problem, start: Floats) -> GapBounds:
    """Run D-GET with full gradients on a problem whose consensus minimizer is 0."""
    constants = get_constants()
    setup = make_complete_graph_setup(problem, [0], start)
    sums = simulate_gap_sums(DGET(constants.alpha, 1, 1), setup, COUNTEREXAMPLE_ITERATIONS)
    x = start[None]
    losses, gradients = problem.evaluate(x)
    consensus_minimum = problem.evaluate(np.zeros(x.shape))[0].mean()
    loss_at_mean = problem.evaluate(np.full(x.shape, x.mean()))[0].mean()
    potential = loss_at_mean + x.var() + constants.alpha * gradients.var()
    return GapBounds(
        summed_gap=Estimate.from_exact(sums.gaps[-1].item()),
        printed=constants.printed_c0 * losses.mean(),
        printed_with_consensus_minimum=constants.printed_c0 * (losses.mean() - consensus_minimum),
        repaired=constants.repaired_c0 * (potential - consensus_minimum),
    )
