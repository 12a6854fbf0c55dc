"""No result depends on a kernel's earlier calls, on the other lanes of its group, or on the layout of its input."""

import dataclasses
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule
from scipy.special import expit

import dgetlab as dl
from dgetlab.methods import METHODS
from helpers.reference import (
    STORAGES,
    compute_reference_gradient,
    get_node_rows,
    make_path_network,
    make_small_problem,
)

MASKS = st.lists(st.booleans(), min_size=1, max_size=14).map(np.array)
SEEDS = st.integers(0, 999)


def draw_point_pair(lane_count, seed):
    return np.random.default_rng(seed).standard_normal((2, lane_count, 2, 6))


class KernelCallSequence(RuleBasedStateMachine):
    @initialize(storage=st.sampled_from(STORAGES), row_count=st.sampled_from([9, 150, 400]))
    def create_problem(self, storage, row_count):
        self.problem = make_small_problem(
            storage, dl.Logistic(penalty=0), nodes=2, rows=row_count, features=6
        )
        self.node_rows = [get_node_rows(self.problem, node) for node in range(2)]

    def evaluate_with_numpy(self, x, row_indices=None):
        losses = np.empty(x.shape[:2])
        gradients = np.empty(x.shape)
        for lane, node in np.ndindex(x.shape[:2]):
            selection = slice(None) if row_indices is None else row_indices[lane, node]
            v, y = (array[selection] for array in self.node_rows[node])
            margins = y * (v @ x[lane, node])
            losses[lane, node] = np.logaddexp(0, -margins).mean()
            gradients[lane, node] = (-y * expit(-margins)) @ v / len(y)
        return losses, gradients

    @rule(mask=MASKS, seed=SEEDS)
    def check_evaluation(self, mask, seed):
        x, _ = draw_point_pair(len(mask), seed)
        for actual, expected in zip(self.problem.evaluate(x), self.evaluate_with_numpy(x), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-13)

    @rule(mask=MASKS, seed=SEEDS)
    def check_full_gradient(self, mask, seed):
        x, _ = draw_point_pair(len(mask), seed)
        actual = dl.Oracle(self.problem, range(len(mask))).full(x, where=mask)
        np.testing.assert_allclose(actual, self.evaluate_with_numpy(x)[1] * mask[:, None, None], atol=1e-13)

    @rule(mask=MASKS, seed=SEEDS, batch=st.sampled_from([1, 3, 64, 70]), weight=st.sampled_from([None, 0.5]))
    def check_batch_gradient(self, mask, seed, batch, weight):
        x, previous = draw_point_pair(len(mask), seed)
        oracle = dl.Oracle(self.problem, range(seed, seed + len(mask)))
        row_indices = oracle.draw(batch)
        expected = self.evaluate_with_numpy(x, row_indices)[1]
        if weight:
            actual = oracle.difference(x, previous, rows=row_indices, weight=weight, where=mask)
            expected -= weight * self.evaluate_with_numpy(previous, row_indices)[1]
        else:
            actual = oracle.sampled(x, rows=row_indices, where=mask)
        np.testing.assert_allclose(actual, expected * mask[:, None, None], atol=1e-13)

    @rule(mask=MASKS)
    def fill_workspaces_with_nan(self, mask):
        x = np.full((len(mask), 2, 6), np.nan)
        oracle = dl.Oracle(self.problem, range(len(mask)))
        self.problem.evaluate(x)
        oracle.sampled(x, 70)
        oracle.difference(x, x, 70)


TestKernelCallSequence = KernelCallSequence.TestCase
TestKernelCallSequence.settings = settings(max_examples=40, stateful_step_count=20)


@pytest.mark.parametrize(("first_lane_count", "lane_count"), [(12, 10), (8, 7), (6, 5), (4, 3)])
def test_gradient_is_correct_after_call_with_more_lanes(first_lane_count, lane_count):
    problem = dl.Problem(dl.partition(dl.synthetic(200), 2), dl.Logistic())
    x = np.random.default_rng(0).standard_normal((12, 2, 20))
    problem.gradient(x[:first_lane_count])
    expected = [compute_reference_gradient(problem, point) for point in x[:lane_count]]
    np.testing.assert_allclose(problem.gradient(x[:lane_count]), expected, atol=1e-13)


@pytest.mark.slow
@pytest.mark.parametrize("feature_count", [1, 7, 8, 19, 64])
def test_dense_pass_is_independent_of_lane_count(feature_count):
    dataset = dl.synthetic(248, feature_count)
    problem = dl.Problem(dl.Shards(dataset.features, dataset.labels, [15, 16, 17, 200]), dl.Logistic())
    x = np.random.default_rng(0).standard_normal((12, 4, feature_count))
    losses, gradients = problem.evaluate(x)
    np.testing.assert_allclose(
        gradients, [compute_reference_gradient(problem, point) for point in x], atol=1e-13
    )
    for lane_count in (1, 2, 3, 4, 7, 10):
        actual_losses, actual_gradients = problem.evaluate(x[-lane_count:])
        assert np.array_equal(actual_losses, losses[-lane_count:])
        assert np.array_equal(actual_gradients, gradients[-lane_count:])


@pytest.mark.parametrize("name", METHODS)
def test_trace_is_independent_of_lane_grouping(name):
    shards = dl.partition(dl.synthetic(600, 6), 4)
    method = METHODS[name](step=0.3)
    reused_problem = dl.Problem(shards, dl.Logistic())
    dl.simulate(method, reused_problem, make_path_network(), 3, 12)
    group_trace = dl.simulate(method, reused_problem, make_path_network(), 30, 10, record=[30])
    seed_traces = [
        dl.simulate(method, dl.Problem(shards, dl.Logistic()), make_path_network(), 30, [seed], record=[30])
        for seed in range(10)
    ]
    pd.testing.assert_frame_equal(group_trace, pd.concat(seed_traces, ignore_index=True), check_exact=True)


@pytest.mark.parametrize(
    "convert_layout",
    [
        np.asfortranarray,
        lambda matrix: matrix.astype(np.float32),
        lambda matrix: matrix.repeat(2, 1)[:, ::2],
        sp.csc_matrix,
        sp.coo_array,
    ],
)
def test_gradients_are_independent_of_input_layout(convert_layout):
    shards = dl.partition(dl.Dataset(np.arange(1, 61).reshape(12, 5) / 64, [1, -1] * 6), 2)
    converted_shards = dataclasses.replace(
        shards, features=convert_layout(shards.features), labels=shards.labels.astype(int)
    )
    x = np.random.default_rng(0).standard_normal((1, 2, 5))
    oracle = dl.Oracle(dl.Problem(converted_shards, dl.Logistic()), [0])
    expected = compute_reference_gradient(dl.Problem(shards, dl.Logistic()), x[0])
    for actual in (oracle.full(np.asfortranarray(x)), oracle.sampled(x, rows=np.arange(6))):
        np.testing.assert_allclose(actual[0], expected)
    with pytest.raises(dl.InputError, match="sum to the 12 rows"):
        dataclasses.replace(shards, sizes=[6, 7])


@pytest.mark.parametrize(
    "method", [dl.PSGD(0.1, 250_000), dl.OnlineDGET(0.1, 2, 250_000), dl.GTSAGA(0.1, 100_000)]
)
def test_large_batches_stay_within_memory_budget(method):
    problem = make_small_problem(features=2)
    last_seed_trace = dl.simulate(method, problem, make_path_network(), 2, [39])
    tracemalloc.start()
    trace = dl.simulate(method, problem, make_path_network(), 2, 40)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 100e6
    pd.testing.assert_frame_equal(trace.tail(3).reset_index(drop=True), last_seed_trace, check_exact=True)
