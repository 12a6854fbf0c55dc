"""Replicated shards behave as one copy of the rows per node would, without those copies."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import dgetlab as dl
from helpers.reference import make_path_network, make_random_dataset

DATA = make_random_dataset(rows=20, features=4)
NETWORK = make_path_network()


@pytest.mark.parametrize("objective", [dl.Logistic(l2=0.1), dl.Softmax(l2=0.1)], ids=["linear", "model"])
@pytest.mark.parametrize(
    "method",
    [
        dl.DGET(0.1, 3),
        dl.GTSAGA(0.1, 3),
        dl.DEAREST(0.1, 8),
        dl.FedAvg(0.1, 3, participation=0.5),
        dl.SCAFFOLD(0.1, None, participation=0.5),
    ],
    ids=lambda method: type(method).__name__,
)
def test_replicated_shards_match_explicit_copies(method, objective):
    metrics = {"accuracy": dl.accuracy(DATA)}
    actual, expected = (
        dl.simulate(method, dl.Problem(shards, objective), NETWORK, 8, 2, metrics=metrics)
        for shards in (dl.Shards.replicate(DATA, 4), dl.Shards.from_nodes([DATA] * 4))
    )
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-10, atol=1e-13)


def test_thousands_of_nodes_store_the_rows_once():
    data = make_random_dataset(rows=1000, features=4)
    single_node_problem = dl.Problem(dl.partition(data, 1), dl.Logistic())
    x = np.ones((1, 3000, 4))
    expected = single_node_problem.gradient(x[:, :1])
    dl.Oracle(single_node_problem, [0]).sampled(x[:, :1], 1)  # compiles outside the measurement
    tracemalloc.start()
    try:
        oracle = dl.Oracle(dl.Problem(dl.Shards.replicate(data, 3000), dl.Logistic()), [0])
        gradient = oracle.full(x)
        oracle.sampled(x, 1)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 3000 * data.features.nbytes / 20
    np.testing.assert_allclose(gradient, np.broadcast_to(expected, x.shape))
    assert oracle.costs.samples == 3000 * 1001
