"""Partitions of one sparse data set share their packing, and still give each seed the trace of its own problem."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import dgetlab as dl
from dgetlab.problem.linear.shared_rows import SharedRowsBackend
from helpers.reference import make_path_network

NETWORK = make_path_network(4)


def make_dataset(values="binary", seed=0):
    """Return 300 rows with frequent pairs of features, repeated rows and empty rows."""
    rng = np.random.default_rng(seed)
    features = 1.0 * (rng.random((300, 40)) < 0.8 / np.arange(1, 41))
    features[200:] = features[:100]
    features[::50] = 0
    if values != "binary":
        features *= rng.random((300, 1 if values == "scaled" else 40))
    return dl.Dataset(sp.csr_array(features), rng.choice([-1.0, 1.0], 300))


def make_source(dataset, equal=True, **options):
    def make_problem(seed):
        shards = dl.partition(dataset, 4, "dirichlet", seed=seed, equal=equal)
        return dl.Problem(shards, dl.Logistic(), **options)

    return make_problem


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 100),
    values=st.sampled_from(["binary", "scaled", "real"]),
    batch=st.sampled_from([2, 40]),
)
def test_gradients_match_numpy(seed, values, batch):
    rng = np.random.default_rng(seed)
    dataset = make_dataset(values, seed)
    first_problem = dl.Problem(dl.partition(dataset, 4), dl.Logistic(0.0)).share_rows()
    shards = dl.partition(dataset, 4, "dirichlet", seed=seed)
    backend = dl.Problem(shards, dl.Logistic(0.0)).share_rows().backend
    assert backend.batch_key == first_problem.backend.batch_key
    x = rng.standard_normal((2, 4, 40))
    row_indices = rng.integers(shards.sizes[:, None], size=(2, 4, batch))
    batch_gradients = backend.compute_batch_gradient((x,), (1.0,), row_indices)
    full_gradients = backend.compute_full_gradient(x, None)
    for lane, node in np.ndindex(2, 4):
        for actual, indices in (
            (batch_gradients, row_indices[lane, node]),
            (full_gradients, range(shards.sizes[node])),
        ):
            rows = shards.features[shards.offsets[node] + indices].toarray()
            labels = shards.labels[shards.offsets[node] + indices]
            expected = -labels * expit(-labels * (rows @ x[lane, node])) @ rows / len(labels)
            np.testing.assert_allclose(actual[lane, node], expected, atol=1e-14)


@pytest.mark.parametrize(
    "method",
    [
        dl.DGET(0.1, 40, 5),
        dl.PSGD(0.1, 1),
        dl.GTSAGA(0.1, 40),
        dl.FedAvg(0.1, batch=40),
        dl.AsyncSGD(0.1, 40),
    ],
)
@pytest.mark.parametrize("options", [{}, {"equal": False}, {"equal": False, "node_weights": "size"}])
def test_seed_has_the_trace_of_its_own_problem_in_any_group(method, options):
    make_problem = make_source(make_dataset(), **options)
    metrics = {"accuracy": dl.accuracy(make_dataset(seed=1))}
    trace = dl.simulate(method, make_problem, NETWORK, 12, 3, metrics=metrics)
    for seed, rows in trace.groupby("seed"):
        actual = rows.reset_index(drop=True)
        alone = dl.simulate(method, make_problem, NETWORK, 12, [seed], metrics=metrics)
        unshared = dl.simulate(method, make_problem(seed), NETWORK, 12, [seed], metrics=metrics)
        pd.testing.assert_frame_equal(actual, alone, check_exact=True)
        pd.testing.assert_frame_equal(actual, unshared, rtol=1e-11, atol=1e-20)


def test_lanes_that_skip_a_batch_keep_their_rows():
    class RandomDescent:
        step = 0.1

        def iterate(self, x, oracle, network):
            while True:
                x = network.mix(x) - self.step * oracle.sampled(x, 40, where=oracle.coin(0.5))
                yield x

    make_problem = make_source(make_dataset())
    actual = dl.simulate(RandomDescent(), make_problem, NETWORK, 20, 3)
    expected = pd.concat(
        dl.simulate(RandomDescent(), make_problem(seed), NETWORK, 20, [seed]) for seed in range(3)
    )
    np.testing.assert_allclose(actual.gap, expected.gap, rtol=1e-11)


@pytest.mark.parametrize(("penalties", "lane_counts"), [([0.1] * 3, [3]), ([0.1, 0.1, 0.2], [1, 1, 1])])
def test_one_call_serves_all_seeds_only_if_their_objectives_are_equal(monkeypatch, penalties, lane_counts):
    dataset = make_dataset()
    calls = []
    compute_gradient = SharedRowsBackend.compute_located_gradient

    def record_lane_count(backend, points, *args):
        calls.append(len(points[0]))
        return compute_gradient(backend, points, *args)

    def make_problem(seed):
        return dl.Problem(dl.partition(dataset, 4, seed=seed), dl.Logistic(penalties[seed]))

    monkeypatch.setattr(SharedRowsBackend, "compute_located_gradient", record_lane_count)
    dl.simulate(dl.PSGD(0.1), make_problem, NETWORK, 1, 3)
    assert calls == lane_counts


def test_rows_with_equal_fingerprints_are_not_merged():
    features = np.zeros((8, 10))
    features[:, 0] = 1e30  # absorbs the other entries in a fingerprint
    features[:, 1] = np.arange(8)
    problem = dl.Problem(dl.partition(dl.Dataset(features, np.ones(8)), 4), dl.Robust())
    assert problem.share_rows() is problem


def test_shared_problem_is_cached_and_can_be_pickled():
    problem = make_source(make_dataset())(0)
    shared_problem = problem.share_rows()
    assert shared_problem is problem.share_rows() is shared_problem.share_rows() is not problem
    x = np.ones((1, 4, 40))
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(shared_problem)).gradient(x), shared_problem.gradient(x)
    )
