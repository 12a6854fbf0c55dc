"""The cost of the typical level, against SciPy's isotonic regression and at several record densities."""

from itertools import takewhile

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression

import dgetlab as dl
from dgetlab.analysis.cost_to_target import SeedCurve
from dgetlab.analysis.targets import compute_default_targets
from dgetlab.simulation.budget import Budget
from dgetlab.simulation.record_schedule import (
    RECORD_JITTER,
    generate_default_iterations,
    generate_record_iterations,
)

PROBLEM = dl.Problem(dl.partition(dl.synthetic(500, 10, 0), 10), dl.Logistic())
NETWORK = dl.Network(nx.complete_graph(10))


def list_records(records, last_iteration):
    return np.array([*takewhile(lambda iteration: iteration < last_iteration, records), last_iteration])


def compute_cost(values, target, direction="down", iterations=None):
    """Return the cost in iterations, which is infinite for a miss."""
    iterations = np.arange(len(values)) if iterations is None else iterations
    curve = SeedCurve(iterations, iterations.astype(float), np.array(values, float))
    return curve.compute_cost(target, direction).upper


@given(st.lists(st.tuples(st.integers(1, 50), st.floats(-6, 6)), min_size=2, max_size=40))
def test_arrival_matches_scipy_isotonic_regression(records):
    spacings, logarithms = map(np.array, zip(*records, strict=True))
    iterations = np.cumsum(spacings)
    clipped = np.clip(logarithms, -np.log(10), np.log(10))
    weights = np.gradient(iterations.astype(float))
    fit = isotonic_regression(clipped, weights=weights, increasing=False).x
    assume(abs(fit).min() > 1e-9)
    cost = compute_cost(1e-3 * np.exp(logarithms), 1e-3, iterations=iterations)
    expected = min(iterations[fit <= 0], default=np.inf)
    # Only a miss among the last records can fail the drift check.
    has_late_miss = (logarithms[-5:] > 0).any() or (logarithms[iterations >= 0.9 * iterations[-1]] > 0).any()
    assert cost == expected or (has_late_miss and cost == np.inf)


@given(st.lists(st.integers(-1000, 1000), min_size=1, max_size=30), st.integers(-1000, 1000))
def test_monotone_curve_arrives_at_first_record_meeting_target(values, target):
    decreasing = np.sort(values)[::-1]
    expected = min(np.flatnonzero(decreasing <= target), default=np.inf)
    assert compute_cost(decreasing, target) == compute_cost(-decreasing, -target, "up") == expected


@pytest.mark.parametrize("rate", [0.1, 0.03, 0.003])
@pytest.mark.parametrize("disturbance", ["noise", "period"])
def test_synthetic_cost_is_independent_of_record_density(disturbance, rate):
    iterations = list_records(generate_record_iterations(rate, jitter=RECORD_JITTER), 20_000)
    costs = []
    for seed in range(21):
        noise = np.random.default_rng(seed).lognormal(0, 0.5, 20_001)[iterations]
        spikes = np.where((iterations + seed) % 24 == 0, 60, 1)
        values = (2000 / (iterations + 1)) ** 2 * (noise if disturbance == "noise" else spikes)
        costs.append(compute_cost(values, 1, iterations=iterations))
    assert np.median(costs) == pytest.approx(2000, rel=0.05 + (1 + RECORD_JITTER) * rate)


def test_drift_back_above_the_target_is_a_miss():
    dip = np.concatenate([np.geomspace(1, 1e-12, 20), np.full(60, 1e-12)])
    assert compute_cost(np.append(dip, np.geomspace(2e-3, 4e-3, 20)), 1e-3) == np.inf
    assert compute_cost(np.append(dip, np.geomspace(2e-4, 4e-4, 20)), 1e-3) == 5


@pytest.mark.parametrize("iteration_count", [180, 1000, 1080, 9000])
def test_default_records_are_deterministic_and_cover_every_phase(iteration_count):
    budget = Budget({"iterations": iteration_count})
    records = list_records(generate_default_iterations(budget), iteration_count)
    assert list(records) == list(list_records(generate_default_iterations(budget), iteration_count))
    regular = list_records(generate_record_iterations(0.085, np.ceil(iteration_count / 90)), iteration_count)
    assert len(records) == pytest.approx(len(regular), rel=0.1)
    for period in 2, 3, 4, 5:
        assert len(set(records[-40:] % period)) == period


@pytest.mark.parametrize("seed", range(20))
def test_noisy_run_reaches_its_default_targets(seed):
    iterations = list_records(generate_default_iterations(Budget({"samples": 1})), 3000)
    gaps = (1e-3 + 0.9**iterations) * np.random.default_rng(seed).lognormal(0, 1, len(iterations))
    trace = pd.DataFrame({"seed": 0, "iteration": iterations, "gap": gaps, "status": "ok"})
    for target in compute_default_targets([trace], "gap", "down"):
        assert compute_cost(gaps, target, iterations=iterations) < np.inf


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "target"),
    [(dl.OnlineDGET(0.5, batch=8, refresh_batch=160), 2e-4), (dl.PSGD(dl.Decaying(1, 20), batch=4), 1e-3)],
)
def test_simulated_cost_is_independent_of_record_density(method, target):
    def compute_median(traces):
        return dl.cost_to_target(traces, target).set_index("cost").loc["samples", "median"]

    dense = dl.simulate(method, PROBLEM, NETWORK, 1000, 10, record_every=1)
    for records in (
        generate_default_iterations(Budget({"iterations": 1000})),
        generate_record_iterations(0.03, jitter=RECORD_JITTER),
    ):
        sparse = dense[dense.iteration.isin(list_records(records, 1000))]
        assert compute_median(sparse) == pytest.approx(compute_median(dense), rel=0.25)
