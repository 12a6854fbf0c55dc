"""The released settings, tested against loops in that code's convention: sums of gradients scaled by 1/(nm)."""

import numpy as np
import pytest

import dgetlab as dl
from dgetlab import released
from helpers.reference import (
    compute_reference_gradient,
    make_node_starts,
    make_path_network,
    make_small_problem,
    simulate_final_iterates,
)

PATH_NETWORK = make_path_network()
NODE_COUNT = 4
SHARD_SIZE = 6
BATCH_SIZE = 2
STEP = 0.5
T = 10
PROBLEM = make_small_problem(rows=NODE_COUNT * SHARD_SIZE)
W = PATH_NETWORK.weights.toarray()
START = make_node_starts(PROBLEM)(3)


def compute_scaled_gradient(x, rows=range(SHARD_SIZE)):
    return compute_reference_gradient(PROBLEM, x, [rows] * NODE_COUNT) * len(rows) / (SHARD_SIZE * NODE_COUNT)


def run_reference_loop(name):
    oracle = dl.Oracle(PROBLEM, [3])
    x = START
    y = v = compute_scaled_gradient(x)
    previous = previous_g = None
    for r in range(T):
        if name == "DGET":
            previous = x
            x = W @ x - STEP * y
            rows = oracle.draw(BATCH_SIZE)[0, 0] if r % SHARD_SIZE else None
            previous_v = v
            if rows is None:
                v = compute_scaled_gradient(x)
            else:
                v = v + compute_scaled_gradient(x, rows) - compute_scaled_gradient(previous, rows)
            y = W @ y + v - previous_v
            continue
        g = compute_scaled_gradient(x, oracle.draw(BATCH_SIZE)[0, 0])
        if name == "PSGD":
            x = W @ x - STEP * g
        else:
            next_x = 2 * W @ x - W @ W @ previous - STEP * (g - previous_g) if r else x - STEP * g
            previous = x
            previous_g = g
            x = next_x
    return x


@pytest.mark.parametrize("name", ["DGET", "PSGD", "GNSD"])
def test_released_method_matches_reference_loop(name):
    actual = simulate_final_iterates(
        getattr(released, name)(STEP, BATCH_SIZE), PROBLEM, PATH_NETWORK, T, start=START
    )[0]
    np.testing.assert_allclose(actual, run_reference_loop(name), atol=1e-12)


@pytest.mark.parametrize(
    ("method", "samples_per_iteration"),
    [
        (released.DGET(STEP, BATCH_SIZE), NODE_COUNT * BATCH_SIZE),
        (released.NEXT(STEP), NODE_COUNT * SHARD_SIZE / 2),
    ],
)
def test_released_gap_and_sample_axis_match_formulas(method, samples_per_iteration):
    trace = dl.simulate(
        method, PROBLEM, PATH_NETWORK, T, start=START, metrics={"released": released.measures}
    )
    edge_disagreement = sum(np.sum((START[i] - START[i + 1]) ** 2) for i in range(NODE_COUNT - 1))
    assert trace.released_gap[0] == pytest.approx(
        np.sum(compute_scaled_gradient(START).mean(axis=0) ** 2) + edge_disagreement / NODE_COUNT
    )
    assert list(trace.released_samples) == [samples_per_iteration * t for t in range(T + 1)]


def test_released_robust_loss_maps_labels_to_zero_and_one():
    assert list(released.RobustOnZeroOne().targets(np.array([-1.0, 1.0]))) == [0, 1]
