"""The paper's methods against its equations, its cost formulas and values from another simulator."""

import math

import numpy as np
import pytest

import dgetlab as dl
from helpers.reference import (
    STORAGES,
    compute_node_means,
    compute_reference_gradient,
    compute_row_loss,
    make_node_starts,
    make_path_network,
    make_small_problem,
)

PATH_NETWORK = make_path_network()
STEP = 0.3
BATCH_SIZE = 3
EPOCH = 4
REFRESH_BATCH_SIZE = 9
SEED = 3
PAPER_METHODS = {
    "DGET": dl.DGET(STEP, BATCH_SIZE, EPOCH),
    "OnlineDGET": dl.OnlineDGET(STEP, BATCH_SIZE, REFRESH_BATCH_SIZE, EPOCH),
    "GNSD": dl.GNSD(STEP, BATCH_SIZE),
    "NEXT": dl.NEXT(STEP),
    "PSGD": dl.PSGD(STEP, BATCH_SIZE),
}
W = np.array([[2, 1, 0, 0], [1, 1, 1, 0], [0, 1, 1, 1], [0, 0, 1, 2]]) / 3


def run_per_node_loop(name, problem, x, iterations):
    oracle = dl.Oracle(problem, [SEED])

    def mix(u):
        return np.array([sum(W[i, j] * u[j] for j in range(4)) for i in range(4)])

    def estimate_gradient(r, x, previous, v):
        if name in ("GNSD", "PSGD"):
            return compute_reference_gradient(problem, x, oracle.draw(BATCH_SIZE)[0])
        if name == "NEXT" or r % EPOCH == 0:
            rows = oracle.draw(REFRESH_BATCH_SIZE)[0] if name == "OnlineDGET" else None
            return compute_reference_gradient(problem, x, rows)
        rows = oracle.draw(BATCH_SIZE)[0]
        gradient = compute_reference_gradient(problem, x, rows)
        return v + gradient - compute_reference_gradient(problem, previous, rows)

    y = v = estimate_gradient(0, x, None, None)
    for r in range(1, iterations + 1):
        previous = x
        x = mix(x - STEP * y) if name == "NEXT" else mix(x) - STEP * y
        next_v = estimate_gradient(r, x, previous, v)
        y = next_v if name == "PSGD" else mix(y) + next_v - v
        v = next_v
    return x


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("name", PAPER_METHODS)
def test_method_and_metrics_match_per_node_loop(name, storage):
    problem = make_small_problem(storage)
    start = make_node_starts(problem)
    trace, final_x = dl.simulate(
        PAPER_METHODS[name], problem, PATH_NETWORK, 14, [8, SEED], start=start, return_final=True
    )
    x = run_per_node_loop(name, problem, start(SEED), 14)
    np.testing.assert_allclose(final_x[1], x, atol=1e-12)
    stationarity = np.sum(compute_reference_gradient(problem, x).mean(axis=0) ** 2)
    consensus = np.sum((x - x.mean(axis=0)) ** 2) / 4
    expected = [
        compute_node_means(compute_row_loss, problem, x).mean(),
        stationarity + consensus,
        stationarity,
        consensus,
    ]
    actual = trace.iloc[-1][["loss", "gap", "stationarity", "consensus"]].tolist()
    assert actual == pytest.approx(expected, 1e-10)


@pytest.mark.parametrize("name", PAPER_METHODS)
def test_recorded_costs_match_formulas_at_each_iteration(name):
    trace = dl.simulate(PAPER_METHODS[name], make_small_problem(), PATH_NETWORK, 13, record=range(14))
    assert list(trace.iteration) == list(range(14))
    for record in trace.itertuples():
        t = record.iteration
        refresh_count = math.ceil(record.iteration / EPOCH)
        single_point_samples, difference_samples = {
            "DGET": (61 * refresh_count, 4 * BATCH_SIZE * (t - refresh_count)),
            "OnlineDGET": (4 * REFRESH_BATCH_SIZE * refresh_count, 4 * BATCH_SIZE * (t - refresh_count)),
            "NEXT": (61 * t, 0),
        }.get(name, (4 * BATCH_SIZE * t, 0))
        vector_count = 1 if name == "PSGD" else 2
        assert record.samples == single_point_samples + difference_samples
        assert record.gradients == single_point_samples + 2 * difference_samples
        assert (record.rounds, record.bits) == (t, t * vector_count * 2 * 3 * 64 * 7)


@pytest.mark.parametrize(
    ("method", "epoch", "refresh_samples"), [(dl.DGET(0.1, 6), 3, 61), (dl.OnlineDGET(0.1, 2, 10), 5, 40)]
)
def test_default_epoch_balances_batches_and_refreshes(method, epoch, refresh_samples):
    trace = dl.simulate(method, make_small_problem(), PATH_NETWORK, 12, record=range(13))
    sample_increments = np.diff(trace.samples)
    assert list(np.flatnonzero(sample_increments == refresh_samples)) == list(range(0, 12, epoch))


EXPECTED_LOSSES_AND_GAPS = [
    (
        "a9a",
        dl.Logistic(),
        [1.0391380328, 0.0813534375, 0.9435196189, 0.0328170799, 0.9435196233, 0.0328170822],
    ),
    (
        "a9a",
        dl.Robust(),
        [0.8372908245, 0.2017484076, 0.6904149225, 0.0420568645, 0.6904149297, 0.0420568700],
    ),
    (
        "w8a",
        dl.Logistic(),
        [1.6451131260, 0.1649506639, 1.4228851419, 0.0748525509, 1.4228893900, 0.0748540132],
    ),
    (
        "w8a",
        dl.Robust(),
        [0.8479712612, 0.0212981541, 0.8102477736, 0.0170867906, 0.8102473233, 0.0170867874],
    ),
]


@pytest.mark.parametrize(("name", "objective", "expected"), EXPECTED_LOSSES_AND_GAPS)
def test_real_data_matches_independent_scipy_simulator(real_data, name, objective, expected):
    problem = dl.Problem(dl.partition(real_data(name), 10, "contiguous"), objective)
    start = np.sin(np.arange(1, problem.features + 1))
    network = make_path_network(10)
    next_trace = dl.simulate(dl.NEXT(0.01), problem, network, 200, start=start, record=[0, 200])
    dget_trace = dl.simulate(dl.DGET(0.01, epoch=1), problem, network, 200, start=start, record=[200])
    actual = np.concatenate([trace[["loss", "gap"]].to_numpy().ravel() for trace in (next_trace, dget_trace)])
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-10)
