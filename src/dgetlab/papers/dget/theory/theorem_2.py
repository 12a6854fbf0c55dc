"""Theorem 2 and Corollary 4: online D-GET, whose refresh is a batch of S₁ rows."""

import math
from collections.abc import Iterator

import numpy as np

from dgetlab.methods.dget import OnlineDGET
from dgetlab.papers.dget.theory.averages import simulate_gap_sums
from dgetlab.papers.dget.theory.constants import L, get_constants
from dgetlab.papers.dget.theory.instances import (
    make_complete_graph_setup,
    make_least_squares,
)
from dgetlab.papers.dget.theory.measurements import MeasurementRow, estimate_mean

SEED_COUNT = 16
DIFFICULTIES = (10, 30, 100, 300, 1000)  # Δ/ε
CONTROL_REFRESH_BATCH = 16
VARIANCE = L
DELTA = L / 2


def run_experiment() -> Iterator[MeasurementRow]:
    constants = get_constants()
    setup = make_complete_graph_setup(make_least_squares(np.tile([1.0, -1.0], (2, 1))), range(SEED_COUNT))
    for difficulty in DIFFICULTIES:
        epsilon = DELTA / difficulty
        iterations = 2 * math.floor(constants.repaired_c0 * difficulty) + 2
        prescribed_batch = math.ceil(4 * constants.noise_weight * VARIANCE / epsilon)
        refresh_variance = VARIANCE / prescribed_batch
        # The repair: a sampled y⁰ adds at most α σ²/S₁ to H(x⁰).
        initial_term = constants.repaired_c0 * (DELTA + constants.alpha * refresh_variance)
        noise_term = constants.noise_weight * refresh_variance * (iterations + 1)
        bound = (initial_term + noise_term) / iterations
        refresh_batches = {
            "Online D-GET": prescribed_batch,
            f"S₁ = {CONTROL_REFRESH_BATCH}": CONTROL_REFRESH_BATCH,
        }
        for name, refresh_batch in refresh_batches.items():
            batch = round(math.sqrt(refresh_batch))
            method = OnlineDGET(constants.alpha, batch, refresh_batch, batch)
            sums = simulate_gap_sums(method, setup, iterations, interval_count=len(DIFFICULTIES))
            average = estimate_mean(sums.gaps[-1], len(DIFFICULTIES)).divide(iterations * epsilon)
            yield MeasurementRow(
                "online average", name, average, bound / epsilon, difficulty, f"{refresh_batch:,}"
            )
            yield MeasurementRow("online rounds", name, sums.estimate_rounds(epsilon), iterations, difficulty)
            yield MeasurementRow("online samples", name, sums.estimate_samples(epsilon), x=difficulty)
