"""Test the choice b = q = √n: a grid search for the batch, epoch and step with the fewest samples at the worst μ."""

import math
from collections.abc import Iterator

import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.papers.dget.theory import exact
from dgetlab.papers.dget.theory.constants import L
from dgetlab.papers.dget.theory.measurements import Estimate, MeasurementRow

BATCHES = 2 ** np.arange(11)
EPOCHS = 2 ** np.arange(23)
STEPS = 2 ** (-np.arange(25) / 2) / L
CURVATURES = L * np.geomspace(1e-7, 1, 8)
SHARD_SIZES = [4**k for k in range(3, 11)]
NODE_COUNTS = [2, 8, 32, 128]
FIXED_SHARD_SIZE = 4**8  # n in the sweep over m


def run_experiment() -> Iterator[MeasurementRow]:
    for m in NODE_COUNTS:
        rounds = _compute_rounds_per_difficulty(m)
        yield from _measure_minimum_costs(rounds, m, FIXED_SHARD_SIZE, axis="m", x=m)
        if m == NODE_COUNTS[0]:
            for n in SHARD_SIZES:
                yield from _measure_minimum_costs(rounds, m, n, axis="n", x=n)


def _compute_rounds_per_difficulty(m: int) -> Floats:
    """Return the total gap over Δ at the worst μ, of shape (epochs, batches, steps). It does not depend on n."""
    modes = exact.Modes.from_complete_graph(m)
    recursion = exact.MomentRecursion(modes, L, CURVATURES, STEPS[:, None], BATCHES[:, None, None])
    epoch_matrix = recursion.build_iteration_matrix("refresh")
    difference_power = recursion.build_iteration_matrix("difference")
    worst_rounds = []
    with np.errstate(all="ignore"):
        for _ in EPOCHS:  # each doubles the previous length
            rounds = recursion.compute_total_gap(epoch_matrix) / (CURVATURES / 2)
            worst_rounds.append(rounds.max(axis=-1))
            epoch_matrix = epoch_matrix @ difference_power
            difference_power = difference_power @ difference_power
    return np.array(worst_rounds)


def _measure_minimum_costs(rounds: Floats, m: int, n: int, axis: str, x: int) -> Iterator[MeasurementRow]:
    """Yield the costs of the setting with the fewest samples, under each of three constraints."""
    epochs = EPOCHS[:, None, None]
    batches = BATCHES[:, None]
    samples = rounds * m * (n + (epochs - 1) * batches) / epochs
    sqrt_n = math.isqrt(n)
    constraints = {
        "the best choice": True,
        "b = q = √n": (epochs == sqrt_n) & (batches == sqrt_n),
        "q = 1": epochs == 1,
    }
    for name, is_allowed in constraints.items():
        best_index = np.unravel_index(np.where(is_allowed, samples, np.inf).argmin(), samples.shape)
        epoch_index, batch_index, step_index = best_index
        settings = f"b = {BATCHES[batch_index]}, q = {EPOCHS[epoch_index]:,}, α = {STEPS[step_index]:.2g}"
        best_samples = Estimate.from_exact(samples[best_index])
        yield MeasurementRow(f"searched samples against {axis}", name, best_samples, x=x, note=settings)
        yield MeasurementRow(
            f"searched rounds against {axis}", name, Estimate.from_exact(rounds[best_index]), x=x
        )
