"""Problems without rows: the quadratics, their noise, and users' functions."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dgetlab as dl
from dgetlab.methods import METHODS
from dgetlab.methods.needs import check_objective_support
from helpers.reference import make_path_network, make_random_dataset, simulate_final_iterates

NETWORK = make_path_network()


def extract_targets(problem):
    """Return the b_i, from ∇f_i(0) = −A_i b_i."""
    scales = np.arange(1, problem.nodes + 1)[:, None] / np.sqrt(problem.nodes)
    return -problem.gradient(np.zeros((1, problem.nodes, problem.features)))[0] / scales


def test_quadratics_match_the_published_construction():
    problem = dl.make_quadratics(5, 400, heterogeneity=3, seed=1)
    targets = extract_targets(problem)
    numbers = np.arange(1, 6)[:, None]
    assert stats.kstest((targets * numbers / 3).ravel(), "norm").pvalue > 0.01
    x = np.random.default_rng(0).standard_normal((2, 5, 400))
    scales = numbers / np.sqrt(5)
    losses, gradient = problem.evaluate(x)
    np.testing.assert_allclose(losses, np.square(scales * x - targets).sum(axis=2) / 2)
    np.testing.assert_allclose(gradient, scales * (scales * x - targets), atol=1e-13)
    closed_form = (scales * targets).sum(axis=0) / np.square(scales).sum()
    np.testing.assert_allclose(problem.optimum.x, closed_form, atol=1e-13)
    np.testing.assert_allclose(extract_targets(dl.make_quadratics(5, 400, 6, seed=1)), 2 * targets)
    assert not dl.make_quadratics(5, 3, heterogeneity=0).optimum.x.any()


@pytest.mark.parametrize("batch", [1, 4])
def test_noise_is_independent_gaussian_with_total_variance_over_batch(batch):
    problem = dl.make_quadratics(3, 5, heterogeneity=0, noise=2)
    oracle = dl.Oracle(problem, [0, 1])
    noise = np.array([oracle.sampled(np.zeros((2, 3, 5)), batch).ravel() for _ in range(2000)])
    standardized = noise * np.sqrt(5 * batch) / 2
    assert stats.kstest(standardized.ravel(), "norm").pvalue > 0.01
    np.testing.assert_allclose(np.cov(standardized.T), np.eye(30), atol=5 * np.sqrt(2 / 2000))
    assert oracle.costs.samples == 2000 * 3 * batch


def test_noise_is_a_function_of_the_sample():
    problem = dl.make_quadratics(4, 3, noise=1, l2=0.5)
    oracle = dl.Oracle(problem, [0, 1])
    x, previous = np.random.default_rng(0).standard_normal((2, 2, 4, 3))
    rows = oracle.draw(3)
    gradient = oracle.sampled(x, rows=rows)
    np.testing.assert_allclose(
        gradient, np.mean([oracle.sampled(x, rows=rows[:, :, [k]]) for k in range(3)], 0)
    )
    expected = gradient - 0.4 * oracle.sampled(previous, rows=rows)
    np.testing.assert_allclose(oracle.difference(x, previous, weight=0.4, rows=rows), expected)
    np.testing.assert_allclose(
        oracle.difference(x, previous, 3), problem.gradient(x) - problem.gradient(previous)
    )
    mask = np.array([[True, False, True, False], [False] * 4])
    np.testing.assert_array_equal(oracle.sampled(x, rows=rows, where=mask), gradient * mask[:, :, None])


def test_noisy_trace_depends_only_on_its_seed():
    problem = dl.make_quadratics(4, 3, noise=1)
    method = dl.FedAvg(0.05, 2, participation=0.5)
    group_trace = dl.simulate(method, problem, NETWORK, 10, [1, 2, 3])
    single_trace = dl.simulate(method, pickle.loads(pickle.dumps(problem)), NETWORK, 10, [2])
    actual = group_trace[group_trace.seed == 2].reset_index(drop=True)
    pd.testing.assert_frame_equal(actual, single_trace, check_exact=True)


def test_full_gradient_is_exact_and_warns_about_noise():
    with pytest.warns(dl.RunWarning, match="noise=1"):
        trace = dl.simulate(dl.DGD(0.1), dl.make_quadratics(4, 3, noise=1), NETWORK, 5)
    pd.testing.assert_frame_equal(trace, dl.simulate(dl.DGD(0.1), dl.make_quadratics(4, 3), NETWORK, 5))
    assert trace.samples.iloc[-1] == 5 * 4


SINGLE_ROWS = make_random_dataset(rows=4, features=3)


@dataclass(frozen=True)
class SingleRowFunction(dl.NodeFunction):
    """Least squares on one row per node."""

    convex = True

    def start(self, rng):
        return rng.standard_normal(3)

    def loss(self, x, node, node_count):
        return (SINGLE_ROWS.features[node] @ x - SINGLE_ROWS.labels[node]) ** 2 / 2

    def gradient(self, x, node, node_count):
        return (SINGLE_ROWS.features[node] @ x - SINGLE_ROWS.labels[node]) * SINGLE_ROWS.features[node]


@pytest.fixture(scope="module")
def equivalent_problems():
    shards = dl.partition(SINGLE_ROWS, 4, "contiguous")
    return dl.Problem(4, SingleRowFunction(l2=0.1)), dl.Problem(shards, dl.LeastSquares(l2=0.1))


@pytest.mark.parametrize("name", METHODS)
def test_user_function_matches_one_row_per_node(equivalent_problems, name):
    options = {"seeds": 2, "metrics": {"excess": dl.suboptimality}, "record": [0, 6], "clock": dl.Clock(1, 1)}
    actual, expected = (
        dl.simulate(METHODS[name](0.05), problem, NETWORK, 6, **options) for problem in equivalent_problems
    )
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-9, atol=1e-12)


def test_operations_that_need_rows_are_rejected():
    problem = dl.make_quadratics(4, 3, noise=1)
    with pytest.raises(dl.InputError, match="GTSAGA stores a gradient for each row"):
        check_objective_support(dl.GTSAGA(0.1), problem.objective)
    with pytest.raises(dl.InputError, match=r"oracle\.table needs finitely many rows"):
        dl.Oracle(problem, [0]).table(np.zeros((1, 4, 3)))
    with pytest.raises(dl.InputError, match="no rows"):
        simulate_final_iterates(dl.PSGD(0.1), problem, NETWORK, metrics={"a": dl.accuracy(SINGLE_ROWS)})


def make_variant(**attributes):
    return lambda: dl.Problem(4, type("Variant", (SingleRowFunction,), attributes)())


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: dl.make_quadratics(0), "nodes must be a positive integer"),
        (lambda: dl.make_quadratics(4, 2.5), "dimension must be an integer"),
        (lambda: dl.make_quadratics(4, heterogeneity=-1), "heterogeneity must be finite and not negative"),
        (lambda: dl.make_quadratics(4, noise=np.inf), "noise must be finite"),
        (lambda: dl.make_quadratics(100_000, 10_000), "past the limit"),
        (lambda: dl.Problem(4, dl.Quadratics(), "size"), "has no rows"),
        (lambda: dl.Problem(dl.partition(SINGLE_ROWS, 4), dl.Quadratics()), "the number of nodes"),
        (lambda: dl.Problem(4, dl.NodeFunction()), "needs a method `start`"),
        (make_variant(gradient=lambda self, x, *_: x), "does not match its loss"),
        (make_variant(gradient=lambda self, x, *_: x[:2]), r"the shape \(3,\) from `gradient`"),
        (make_variant(gradient=lambda self, x, *_: np.random.default_rng().random(3)), "setting `noise`"),
        (make_variant(loss=lambda self, x, *_: x), "one number from `loss`"),
        (make_variant(start=lambda self, rng: np.eye(3)), "a vector from `start`"),
        (make_variant(noise=1.0), "would be ignored"),
    ],
)
def test_invalid_function_is_rejected(build, message):
    with pytest.raises(dl.InputError, match=message):
        build()
