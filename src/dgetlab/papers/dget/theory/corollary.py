"""Corollary 1: the samples until the time-averaged gap reaches ε, as m, n and Δ/ε vary."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from dgetlab.methods.dget import DGET
from dgetlab.methods.tracking import NEXT
from dgetlab.papers.dget.theory import exact
from dgetlab.papers.dget.theory.averages import simulate_gap_sums
from dgetlab.papers.dget.theory.constants import L, get_constants
from dgetlab.papers.dget.theory.instances import (
    make_complete_graph_setup,
    make_signed_quadratic,
)
from dgetlab.papers.dget.theory.measurements import Estimate, MeasurementRow

SEED_COUNT = 32
DETERMINISTIC_SEED_COUNT = 2  # the fewest that give an interval
STOCHASTIC_STEPS = np.geomspace(1e-4, 1 / L, 61)
STOCHASTIC_BATCHES = np.array([1, 4, 16])


class SweepPoint(NamedTuple):
    m: int = 2
    n: int = 1600
    difficulty: int = 1000  # Δ/ε

    @property
    def mu(self) -> float:
        """The curvature. It falls with ε, because the bound is about the worst case at each ε."""
        return 3 / self.difficulty

    @property
    def epsilon(self) -> float:
        return self.mu / 2 / self.difficulty

    @property
    def sample_bound(self) -> float:
        return get_constants(self.m).compute_sample_bound(self.n, self.difficulty)


class CostEstimates(NamedTuple):
    samples: Estimate
    rounds: Estimate


SWEEPS = {
    "m": {m: SweepPoint(m=m) for m in (2, 4, 8, 16, 32)},
    "n": {n: SweepPoint(n=n) for n in (100, 400, 1600, 6400, 25_600)},
    "Δ/ε": {difficulty: SweepPoint(difficulty=difficulty) for difficulty in (300, 1000, 3000, 10_000)},
}
POINT_COUNT = len({point for sweep in SWEEPS.values() for point in sweep.values()})


def run_experiment() -> Iterator[MeasurementRow]:
    for axis, sweep in SWEEPS.items():
        simulated_methods = ["D-GET", "NEXT", "q = 1"] if axis == "n" else ["D-GET", "NEXT"]
        for x, point in sweep.items():
            for method_name in simulated_methods:
                costs = _simulate_costs(method_name, point)
                yield MeasurementRow(
                    f"samples against {axis}", method_name, costs.samples, point.sample_bound, x
                )
                yield MeasurementRow(f"rounds against {axis}", method_name, costs.rounds, x=x)
            for update in ("PSGD", "GNSD"):
                costs = _compute_costs_at_best_step(update, point._replace(n=0))
                yield MeasurementRow(f"samples against {axis}", update, costs.samples, x=x)
                yield MeasurementRow(f"rounds against {axis}", update, costs.rounds, x=x)


@cache
def _simulate_costs(method_name: str, point: SweepPoint) -> CostEstimates:
    constants = get_constants(point.m)
    batch = math.isqrt(point.n)
    epoch = batch if method_name == "D-GET" else 1
    method = NEXT(constants.alpha) if method_name == "NEXT" else DGET(constants.alpha, batch, epoch)
    seeds = range(SEED_COUNT if method_name == "D-GET" else DETERMINISTIC_SEED_COUNT)
    setup = make_complete_graph_setup(make_signed_quadratic(point.m, point.n, point.mu), seeds)
    max_iterations = math.ceil(constants.repaired_c0 * point.difficulty)
    sums = simulate_gap_sums(method, setup, max_iterations, point.epsilon, interval_count=POINT_COUNT)
    return CostEstimates(sums.estimate_samples(point.epsilon), sums.estimate_rounds(point.epsilon))


@cache
def _compute_costs_at_best_step(update: exact.EstimateUpdate, point: SweepPoint) -> CostEstimates:
    """Use the exact recursion, because these runs take millions of iterations. The costs do not depend on n."""
    modes = exact.Modes.from_complete_graph(point.m)
    batches = STOCHASTIC_BATCHES[:, None]
    recursion = exact.MomentRecursion(modes, L, point.mu, STOCHASTIC_STEPS, batches, state_size=4)
    iterations = exact.find_iterations_to_target(update, recursion, point.epsilon)
    samples = iterations * point.m * batches
    best_index = samples.argmin()
    return CostEstimates(
        samples=Estimate.from_exact(samples.flat[best_index]),
        rounds=Estimate.from_exact(iterations.flat[best_index]),
    )
