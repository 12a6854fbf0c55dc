"""The l1 term, the proximal methods, and the metrics that need the optimum."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest
from sklearn.linear_model import Lasso

import dgetlab as dl
from dgetlab.analysis.metrics import DIRECTIONS
from dgetlab.core.columns import STANDARD_METRICS
from dgetlab.simulation.metrics import NAMED_METRICS, TEST_SET_METRICS

RNG = np.random.default_rng(0)
ROWS = RNG.standard_normal((40, 8))
L1_WEIGHT = 0.2
LABELS = ROWS @ [2, -1, 0.5, 0, 0, 0, 0, 0] + 0.3 * RNG.standard_normal(40)
SHARDS = dl.partition(dl.Dataset(ROWS, LABELS), 4, "sorted")
PATH_NETWORK = dl.Network(nx.path_graph(4))
METRICS = {"excess": dl.suboptimality, "distance": dl.distance_to_optimum}


@pytest.fixture(scope="module")
def lasso_problem():
    return dl.Problem(SHARDS, dl.LeastSquares(l1=L1_WEIGHT))


def soft_threshold(z, threshold):
    return np.sign(z) * np.maximum(abs(z) - threshold, 0)


def run_reference_recursion(name, x, step, iterations):
    rows = SHARDS.features.reshape(4, 10, 8)
    labels = SHARDS.labels.reshape(4, 10)
    w = PATH_NETWORK.weights.toarray()

    def compute_gradient(x):
        return np.array([a.T @ (a @ node_x - b) / 10 for a, b, node_x in zip(rows, labels, x, strict=True)])

    lazy_weights = (np.eye(4) + w) / 2
    z = (w @ x if name == "EXTRA" else x) - step * compute_gradient(x)
    for _ in range(iterations - 1):
        previous = x
        x = soft_threshold(z, step * L1_WEIGHT)
        gradient_change = step * (compute_gradient(x) - compute_gradient(previous))
        if name == "NIDS":
            gradient_change = lazy_weights @ gradient_change
        z = z - x + lazy_weights @ (2 * x - previous) - gradient_change
    return soft_threshold(z, step * L1_WEIGHT)


@pytest.mark.parametrize("name", ["EXTRA", "NIDS"])
def test_proximal_methods_match_equations_and_scikit_learn_lasso(lasso_problem, name):
    start = np.random.default_rng(1).standard_normal((4, 8))
    method = getattr(dl, name)(0.05)
    early_x = dl.simulate(method, lasso_problem, PATH_NETWORK, 7, start=start, return_final=True)[1]
    np.testing.assert_allclose(early_x[0], run_reference_recursion(name, start, 0.05, 7), atol=1e-12)
    trace, final_x = dl.simulate(
        method, lasso_problem, PATH_NETWORK, 3000, metrics=METRICS, return_final=True
    )
    expected_x = Lasso(L1_WEIGHT, fit_intercept=False, tol=1e-15, max_iter=10**5).fit(ROWS, LABELS).coef_
    assert 0 < np.count_nonzero(expected_x) < 8
    np.testing.assert_allclose([*final_x[0], lasso_problem.optimum.x], [expected_x] * 5, atol=1e-10)
    last_record = trace.iloc[-1]
    expected_loss = np.mean((ROWS @ expected_x - LABELS) ** 2) / 2 + L1_WEIGHT * abs(expected_x).sum()
    assert last_record.loss == pytest.approx(expected_loss)
    assert last_record.gap < 1e-20 and last_record.distance < 1e-20 and 0 <= last_record.excess < 1e-14


def test_composite_metrics_match_their_definitions(lasso_problem):
    x = np.linspace(-1, 1, 8)
    first_record = dl.simulate(dl.NIDS(0.1), lasso_problem, PATH_NETWORK, 1, start=x, metrics=METRICS).iloc[0]
    gradient = ROWS.T @ (ROWS @ x - LABELS) / 40
    assert first_record.gap == pytest.approx(np.square(x - soft_threshold(x - gradient, L1_WEIGHT)).sum())
    assert first_record.distance == pytest.approx(np.square(x - lasso_problem.optimum.x).sum())
    assert first_record.excess == pytest.approx(first_record.loss - lasso_problem.optimum.value)


@dataclass(frozen=True)
class UserProximalMethod:
    step: float
    applies_prox: bool = True

    def iterate(self, x, oracle, network):
        while True:
            x = network.average(x - self.step * oracle.full(x))
            x = oracle.prox(x, self.step) if self.applies_prox else x
            yield x


def test_method_that_ignores_l1_term_is_rejected(lasso_problem):
    for method, iterations in (
        (dl.FedAvg(0.1), 5),
        (UserProximalMethod(0.1, False), 5),
        (UserProximalMethod(0.1, False), 10**9),
    ):
        with pytest.raises(dl.InputError, match="would ignore the objective's l1 term"):
            dl.simulate(method, lasso_problem, PATH_NETWORK, iterations)


def test_user_proximal_method_is_tuned_for_distance(lasso_problem):
    tuned = dl.tune(
        UserProximalMethod,
        {"step": [0.01, 0.5, 5]},
        lasso_problem,
        PATH_NETWORK,
        iterations=200,
        metric="distance_to_optimum",
        target=1e-12,
    )
    assert tuned.settings == {"step": 0.5}


class NonconvexSubclass(dl.LeastSquares):
    loss = staticmethod(dl.Robust.loss)
    slope = staticmethod(dl.Robust.slope)


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        (dl.LeastSquares(penalty=0.1), "penalty to 0"),
        (dl.Robust(), "convex = True"),
        (NonconvexSubclass(), "convex = True"),
    ],
)
def test_optimum_metrics_reject_nonconvex_objective(objective, message):
    with pytest.raises(dl.InputError, match=message):
        dl.simulate(dl.DGD(0.1), dl.Problem(SHARDS, objective), PATH_NETWORK, 1, metrics=METRICS)


def test_nonunique_minimizer_has_optimal_value_but_no_distance():
    problem = dl.Problem(dl.partition(dl.Dataset(np.hstack([ROWS, ROWS]), LABELS), 4), dl.LeastSquares())
    assert problem.optimum.value == pytest.approx(np.linalg.lstsq(ROWS, LABELS)[1][0] / 80, rel=1e-13)
    with pytest.raises(dl.InputError, match="no single minimizer"):
        dl.simulate(dl.DGD(0.1), problem, PATH_NETWORK, 1, metrics=METRICS)


@pytest.mark.slow
@pytest.mark.parametrize("l1", [0, 1e-3])
def test_a9a_optimum_satisfies_optimality_conditions(real_data, l1):
    dataset = real_data("a9a")
    x = dl.Problem(dl.partition(dataset, 1), dl.Logistic(penalty=0, l2=1e-4, l1=l1)).optimum.x
    slopes = -dataset.labels / (1 + np.exp(dataset.labels * (dataset.features @ x)))
    gradient = dataset.features.T @ slopes / len(slopes) + 1e-4 * x
    assert abs(x - soft_threshold(x - gradient, l1)).max() < 1e-12


def test_every_builtin_metric_has_direction():
    validation_columns = {"validation_accuracy", "validation_loss", "validation_node_accuracy"}
    worst_node_columns = {"worst_node_accuracy", "worst_validation_node_accuracy"}
    metric_names = {*STANDARD_METRICS, *NAMED_METRICS, *TEST_SET_METRICS}
    assert DIRECTIONS.keys() == metric_names | validation_columns | worst_node_columns
