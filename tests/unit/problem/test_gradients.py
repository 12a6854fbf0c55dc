"""The gradients of linear objectives match independent references, and the oracle samples correctly."""

import math
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import log_loss

import dgetlab as dl
from helpers.reference import (
    STORAGES,
    compute_node_means,
    compute_reference_gradient,
    compute_row_loss,
    make_random_dataset,
    make_small_problem,
)

OBJECTIVES = [dl.Logistic(), dl.Robust(), dl.LeastSquares(penalty=0.2, l2=0.3)]


@pytest.mark.parametrize("storage", STORAGES)
@given(
    objective=st.sampled_from(OBJECTIVES),
    row_count=st.integers(3, 220),
    feature_count=st.integers(1, 40),
    lane_count=st.sampled_from([1, 2, 13]),
    batch=st.sampled_from([1, 5, 70]),
    seed=st.integers(0, 99),
)
def test_kernels_match_reference_loop(storage, objective, row_count, feature_count, lane_count, batch, seed):
    problem = make_small_problem(
        storage, objective, nodes=3, rows=row_count, features=feature_count, seed=seed
    )
    x, previous = np.random.default_rng(seed).standard_normal((2, lane_count, 3, feature_count))
    oracle = dl.Oracle(problem, range(lane_count))
    row_indices = oracle.draw(batch)
    batch_gradient = compute_reference_gradient(problem, x[-1], row_indices[-1])
    previous_batch_gradient = compute_reference_gradient(problem, previous[-1], row_indices[-1])
    losses, full_gradient = problem.evaluate(x)
    difference = oracle.difference(x, previous, rows=row_indices, weight=0.7)
    for actual, expected in [
        (losses, compute_node_means(compute_row_loss, problem, x[-1])),
        (full_gradient, compute_reference_gradient(problem, x[-1])),
        (oracle.sampled(x, rows=row_indices), batch_gradient),
        (difference, batch_gradient - 0.7 * previous_batch_gradient),
    ]:
        np.testing.assert_allclose(actual[-1], expected, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_gradient_matches_finite_differences(objective):
    problem = make_small_problem("ones", objective)
    x, direction = np.random.default_rng(1).standard_normal((2, 1, 4, 7))
    upper_losses, _ = problem.evaluate(x + 1e-6 * direction)
    lower_losses, _ = problem.evaluate(x - 1e-6 * direction)
    actual = (problem.gradient(x) * direction).sum(axis=2)
    np.testing.assert_allclose(actual, (upper_losses - lower_losses) / 2e-6, atol=1e-8)


def test_logistic_loss_matches_scikit_learn():
    dataset = make_random_dataset()
    x = np.linspace(-1, 1, 7)
    problem = dl.Problem(dl.partition(dataset, 1), dl.Logistic(penalty=0))
    expected = log_loss(dataset.labels, expit(dataset.features @ x))
    assert problem.evaluate(x[None, None])[0].item() == pytest.approx(expected)


def test_column_indices_beyond_uint16():
    matrix = sp.csr_array(([2.0, 3.0, 1.0], ([0, 0, 1], [0, 69_999, 65_536])), shape=(2, 70_000))
    problem = dl.Problem(dl.partition(dl.Dataset(matrix, [1, -1]), 1), dl.Robust())
    x = np.random.default_rng(0).standard_normal((1, 1, 70_000))
    oracle = dl.Oracle(problem, [0])
    for actual in (oracle.full(x), oracle.sampled(x, rows=np.array([0, 1]))):
        np.testing.assert_allclose(actual[0], compute_reference_gradient(problem, x[0]))


@pytest.mark.parametrize(
    ("objective", "expected_magnitude"), [(dl.Logistic(penalty=0), 0.5), (dl.Robust(), 0.002)]
)
@pytest.mark.parametrize("score", [-1000.0, 1000.0])
def test_large_scores_give_finite_losses_and_gradients(objective, expected_magnitude, score):
    problem = dl.Problem(dl.partition(dl.Dataset([[1.0], [1.0]], [1, -1]), 1), objective)
    losses, gradient = problem.evaluate(np.full((1, 1, 1), score))
    expected_losses = compute_node_means(compute_row_loss, problem, np.array([[score]]))
    assert losses.item() == pytest.approx(expected_losses.item())
    assert gradient.item() == pytest.approx(np.sign(score) * expected_magnitude, 1e-3)


class Huber(dl.Objective):
    @staticmethod
    def loss(score, label):
        return math.sqrt(1 + (score - label) ** 2)

    @staticmethod
    def slope(score, label):
        return (score - label) / math.sqrt(1 + (score - label) ** 2)


def test_user_objective_is_recompiled_after_unpickling():
    dataset = make_random_dataset()
    problem = pickle.loads(pickle.dumps(dl.Problem(dl.partition(dataset, 1), Huber())))
    residual = dataset.features @ np.ones(7) - dataset.labels
    expected = residual / np.hypot(1, residual) @ dataset.features / len(residual)
    np.testing.assert_allclose(problem.gradient(np.ones((1, 1, 7)))[0, 0], expected)


def test_incorrect_slope_is_rejected_with_source_location():
    class IncorrectSlope(Huber):
        @staticmethod
        def slope(score, label):
            return score - label

    with pytest.raises(dl.InputError, match=r"test_gradients.py, line \d+: slope.*finite differences"):
        make_small_problem(objective=IncorrectSlope())


@pytest.mark.parametrize(("name", "value"), [("penalty", -1.0), ("l2", math.inf), ("l1", math.nan)])
def test_invalid_regularizer_is_rejected_with_its_value(name, value):
    with pytest.raises(dl.InputError, match=f"Robust: {name} must be finite and not negative, not {value}"):
        dl.Robust(**{name: value})


def test_masked_lanes_keep_their_costs_and_streams():
    problem = make_small_problem()
    x = np.ones((2, 4, 7))
    oracle = dl.Oracle(problem, [5, 6])
    assert not oracle.sampled(x, 3, where=np.array([True, False]))[1].any()
    assert not oracle.full(x, where=np.array([False, False])).any()
    assert list(oracle.costs.samples) == [12, 0]
    np.testing.assert_array_equal(oracle.draw(3)[1], dl.Oracle(problem, [6]).draw(3)[0])


def test_out_of_bounds_arguments_are_rejected():
    oracle = dl.Oracle(make_small_problem(), [0])
    x = np.ones((1, 4, 7))
    for call_oracle in (
        lambda: oracle.full(x[:, :, :6]),
        lambda: oracle.difference(x, x[0], 2),
        lambda: oracle.sampled(x, rows=np.array([15])),
        lambda: oracle.sampled(x, rows=np.array([-1])),
        lambda: oracle.sampled(x, 0),
    ):
        with pytest.raises(dl.InputError):
            call_oracle()


def test_row_draws_are_independent_of_nodes_and_coins():
    oracle = dl.Oracle(make_small_problem(), range(4000))
    coins = oracle.coin(0.3)
    row_indices = oracle.draw(1)[:, :, 0]
    assert list(row_indices.max(axis=0)) == [15, 14, 14, 14]
    assert np.mean(row_indices[:, 1] == row_indices[:, 2]) == pytest.approx(1 / 15, abs=0.015)
    assert coins.mean() == pytest.approx(0.3, abs=0.025)
    assert abs(np.corrcoef(coins, row_indices[:, 0])[0, 1]) < 0.06
