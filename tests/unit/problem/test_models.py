"""Softmax, MLP and users' NumPy models, against finite differences, scikit-learn and reference loops."""

from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import dgetlab as dl
from dgetlab.methods import METHODS
from dgetlab.problem.models import base
from helpers.models import RING, decode_class_indices, get_dense_features, make_class_dataset

ACTIVATIONS = {"sigmoid": lambda z: 1 / (1 + np.exp(-z)), "tanh": np.tanh, "relu": lambda z: np.maximum(z, 0)}


def compute_reference_loss(x, rows, labels, layer_sizes, activation, bias):
    """Return an MLP's loss, with the layout of x that docs/models.md states."""
    values = rows
    for layer, (input_count, output_count) in enumerate(pairwise(layer_sizes)):
        weights, x = np.split(x, [input_count * output_count])
        inputs = ACTIVATIONS[activation](values) if layer else values
        values = inputs @ weights.reshape(input_count, output_count)
        if bias:
            biases, x = np.split(x, [output_count])
            values = values + biases
    assert not len(x)
    return -log_softmax(values, axis=1)[np.arange(len(rows)), labels].mean()


@dataclass(frozen=True)
class Classifier(dl.Model):
    """The softmax without a bias."""

    def start(self, rng, features, classes):
        return 0.1 * rng.standard_normal((features, classes))

    def scores(self, x, rows):
        return rows @ x

    def loss(self, x, rows, labels):
        return -log_softmax(rows @ x, axis=1)[np.arange(len(rows)), labels].mean()

    def gradient(self, x, rows, labels):
        return rows.T @ (softmax(rows @ x, axis=1) - np.eye(x.shape[1])[labels]) / len(rows)


@pytest.mark.parametrize(
    ("kind", "hidden", "activation", "bias"),
    [
        ("dense", (), "tanh", True),
        ("dense", (5, 3), "relu", False),
        ("dense", (5,), "sigmoid", True),
        pytest.param("pixels", (), "tanh", True, marks=pytest.mark.slow),
        pytest.param("sparse", (35, 3), "tanh", False, marks=pytest.mark.slow),
    ],
)
def test_mlp_matches_reference_loss_and_finite_differences(kind, hidden, activation, bias):
    shards = dl.partition(make_class_dataset(kind), 3, "dirichlet")
    problem = dl.Problem(shards, dl.MLP(hidden, activation, "float64", bias, l2=0.1, penalty=0.2))
    rows_by_node = np.split(np.arange(61), shards.sizes.cumsum()[:-1])
    features = get_dense_features(shards)
    labels = decode_class_indices(shards)

    def compute_loss(x, rows):
        loss = compute_reference_loss(x, features[rows], labels[rows], [23, *hidden, 4], activation, bias)
        return loss + 0.05 * x @ x + 0.2 * (x**2 / (1 + x**2)).sum()

    @settings(max_examples=8)
    @given(lane_count=st.integers(1, 3), batch=st.integers(1, 9), seed=st.integers(0, 99))
    def check_gradients(lane_count, batch, seed):
        x, directions = np.random.default_rng(seed).standard_normal((2, lane_count, 3, problem.features))
        oracle = dl.Oracle(problem, range(lane_count))
        oracle.sampled(x * np.nan, 2)  # must not affect later calls
        row_indices = oracle.draw(batch)
        losses, full_gradient = problem.evaluate(x)
        batch_gradient = oracle.sampled(x, rows=row_indices)
        for lane, node in np.ndindex(lane_count, 3):
            point = x[lane, node]
            direction = directions[lane, node]
            node_rows = rows_by_node[node]
            assert losses[lane, node] == pytest.approx(compute_loss(point, node_rows), rel=1e-12)
            for gradient, rows in (
                (full_gradient, node_rows),
                (batch_gradient, node_rows[row_indices[lane, node]]),
            ):
                upper_loss = compute_loss(point + 1e-6 * direction, rows)
                lower_loss = compute_loss(point - 1e-6 * direction, rows)
                expected = (upper_loss - lower_loss) / 2e-6
                assert gradient[lane, node] @ direction == pytest.approx(expected, rel=1e-5, abs=1e-6)

    check_gradients()


def test_gradients_are_independent_of_block_size(monkeypatch):
    shards = dl.partition(make_class_dataset(), 3, "dirichlet")
    x = np.random.default_rng(0).random((2, 3, 96))

    def compute_results():
        problem = dl.Problem(shards, dl.Softmax())
        return *problem.evaluate(x), dl.Oracle(problem, [0, 1]).difference(x, x / 2, 11, weight=0.5)

    single_block_results = compute_results()
    monkeypatch.setattr(base, "MAX_BLOCK_ROWS", 4)
    for expected, actual in zip(single_block_results, compute_results(), strict=True):
        np.testing.assert_allclose(expected, actual, atol=1e-13)


@pytest.mark.parametrize("name", METHODS)
def test_two_class_softmax_matches_logistic_objective(name):
    """With W = (−x/2, x/2), the softmax is the logistic loss, and its steps move x twice as far."""
    shards = dl.partition(make_class_dataset(feature_count=5, class_count=2), 3)
    logistic_start = np.linspace(-1, 1, 5)
    softmax_start = np.outer(logistic_start, [-0.5, 0.5]).ravel()
    # A proximal term scales like a gradient, and Adam's step like x.
    rescaled_settings = {
        "FedProx": {"mu": 0.2},
        "FedDyn": {"mu": 0.2},
        "FedAdam": {"outer_step": 0.005, "epsilon": 5e-4},
    }

    def simulate_method(method, objective, start):
        return dl.simulate(method, dl.Problem(shards, objective), RING, 15, 2, start=start, record=[15])

    logistic_trace = simulate_method(METHODS[name](0.1), dl.Logistic(penalty=0), logistic_start)
    softmax_method = METHODS[name](0.05, **rescaled_settings.get(name, {}))
    softmax_trace = simulate_method(softmax_method, dl.Softmax(bias=False), softmax_start)
    np.testing.assert_allclose(logistic_trace.loss, softmax_trace.loss, rtol=1e-9)
    costs = ["samples", "gradients", "rounds"]
    pd.testing.assert_frame_equal(logistic_trace[costs], softmax_trace[costs])


@pytest.mark.parametrize(
    "method", [dl.GTSAGA(0.1, 30), dl.DEAREST(0.1, 4), dl.BEER(0.1, compressor=dl.TopK(9))]
)
def test_user_model_matches_builtin_softmax_in_lane_group(method):
    shards = dl.partition(make_class_dataset(), 3)
    start = np.linspace(-1, 1, 92)
    builtin_trace = dl.simulate(
        method, dl.Problem(shards, dl.Softmax(bias=False, l2=0.1)), RING, 9, 3, start=start
    )
    user_trace = dl.simulate(method, dl.Problem(shards, Classifier(l2=0.1)), RING, 9, [1], start=start)
    pd.testing.assert_frame_equal(
        builtin_trace.query("seed == 1").reset_index(drop=True), user_trace, rtol=1e-9
    )


def test_softmax_optimum_and_test_metrics_match_scikit_learn():
    class_names = np.array(["ant", "bee", "cat", "dog"])
    train = make_class_dataset(row_count=120, feature_count=6)
    train = dl.Dataset(train.features, class_names[decode_class_indices(train)])
    test = make_class_dataset(feature_count=6, seed=1)
    test_classes = decode_class_indices(test)
    is_kept = test_classes > 0  # the test set lacks the first class
    test = dl.Dataset(test.features[is_kept], class_names[test_classes[is_kept]])
    problem = dl.Problem(dl.partition(train, 3), dl.Softmax(l2=0.05, bias=False))
    reference = LogisticRegression(alpha=0.05 * 120, fit_intercept=False, tol=1e-13, solver="newton-cg")
    reference.fit(train.features, train.written_labels)
    np.testing.assert_allclose(problem.optimum.x.reshape(6, 4), reference.coef_.T, atol=1e-8)
    metrics = {
        "accuracy": dl.accuracy(test),
        "test_loss": dl.test_loss(test),
        "distance": dl.distance_to_optimum,
    }
    last_record = dl.simulate(dl.NIDS(1.0), problem, RING, 800, metrics=metrics, record=[800]).iloc[-1]
    assert last_record.distance < 1e-20
    assert last_record.accuracy == reference.score(test.features, test.written_labels)
    expected_loss = log_loss(test.written_labels, reference.predict_proba(test.features), labels=class_names)
    assert last_record.test_loss == pytest.approx(expected_loss)


def test_single_class_test_set_uses_training_label_coding():
    problem = dl.Problem(dl.partition(dl.Dataset([[1.0], [2.0]], [1, 2]), 1), dl.Logistic())
    metrics = {"test_loss": dl.test_loss(dl.Dataset([[3.0]], [1]))}
    trace = dl.simulate(
        dl.DGD(0.1), problem, dl.Network(nx.path_graph(1)), 0, start=np.array([0.5]), metrics=metrics
    )
    assert trace.test_loss[0] == pytest.approx(np.log1p(np.exp(1.5)))


@pytest.mark.slow
def test_mlp_has_seeded_start_and_learns_xor():
    points = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    dataset = dl.Dataset(points, points.prod(axis=1) > 0)
    problem = dl.Problem(dl.partition(dataset, 3), dl.MLP(hidden=[16], activation="tanh"))
    assert np.array_equal(problem.start(1), problem.start(1))
    assert not np.array_equal(problem.start(1), problem.start(2))
    trace = dl.simulate(dl.PSGD(0.5), problem, RING, 600, metrics={"accuracy": dl.accuracy(dataset)})
    assert trace.loss.iloc[0] == pytest.approx(np.log(2), abs=0.1)
    assert trace.accuracy.iloc[-1] > 0.9


def test_expensive_model_has_few_seed_independent_records():
    problem = dl.Problem(dl.partition(make_class_dataset(row_count=3000, feature_count=40), 3), dl.MLP())
    trace = dl.simulate(dl.DEAREST(0.1, 16), problem, RING, 200, 3)
    (iterations,) = set(trace.groupby("seed").iteration.agg(tuple))
    assert iterations[0] == 0
    assert iterations[-1] == 200
    assert 3 <= len(iterations) <= 5
    periodic_trace = dl.simulate(dl.DEAREST(0.1, 16), problem, RING, 200, [2], record_every=60)
    assert list(periodic_trace.iteration) == [0, 60, 120, 180, 200]
    assert periodic_trace.loss.iloc[-1] == pytest.approx(trace.loss.iloc[-1], rel=1e-5)


def test_oversized_table_is_rejected_with_its_size():
    problem = dl.Problem(
        dl.partition(make_class_dataset(row_count=6000, feature_count=100), 3), dl.MLP(hidden=200)
    )
    with pytest.raises(dl.InputError, match=r"126,024,000 numbers \(1.0 GB\)"):
        dl.simulate(dl.GTSAGA(0.1), problem, RING, 1)


def test_float32_overflow_counts_as_failed_seed():
    problem = dl.Problem(dl.partition(make_class_dataset(), 3), dl.MLP(hidden=4, activation="relu"))
    trace = dl.simulate(dl.DGD(1e45), problem, RING, 1)
    assert dl.means(trace)[["diverged", "runaway"]].iloc[0].sum() == 1


def override_classifier(**attributes):
    return type("ModifiedClassifier", (Classifier,), attributes)()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (override_classifier(gradient=lambda *args: 1.01 * Classifier.gradient(*args)), "finite differences"),
        (
            override_classifier(gradient=lambda *args: Classifier.gradient(*args).T),
            r"shape \(23, 4\), not \(4, 23\)",
        ),
        (override_classifier(loss=lambda self, x, rows, y: rows @ x), "must return a scalar"),
        (
            override_classifier(loss=lambda *args: Classifier.loss(*args) + np.random.default_rng().random()),
            "called again",
        ),
        (
            override_classifier(start=lambda self, rng, *shape: np.random.default_rng().random(shape)),
            "only on the seed",
        ),
        (override_classifier(scores=lambda self, x, rows: rows @ x[:, 0]), "each of the 4 classes"),
        (
            override_classifier(
                loss=lambda self, x, rows, y: len(y) * Classifier.loss(self, x, rows, y),
                gradient=lambda self, x, rows, y: len(y) * Classifier.gradient(self, x, rows, y),
            ),
            "mean and not a sum",
        ),
        (dl.Model(), "needs a method `start`"),
        (dl.Logistic(), "use softmax"),
    ],
)
def test_invalid_model_is_rejected(model, message):
    with pytest.raises(dl.InputError, match=message):
        dl.Problem(dl.partition(make_class_dataset(), 3), model)


def test_regularizer_as_class_attribute_is_rejected():
    with pytest.raises(dl.InputError, match=r"Write `l2: float = 0\.5`"):
        override_classifier(l2=0.5)


def test_fractional_and_unknown_class_labels_are_rejected():
    with pytest.raises(dl.InputError, match="strings or integers"):
        dl.Problem(dl.partition(dl.Dataset(np.eye(3), [0.5, 1, 2]), 3), dl.Softmax())
    problem = dl.Problem(dl.partition(make_class_dataset(), 3), dl.Softmax())
    metrics = {"accuracy": dl.accuracy(make_class_dataset(class_count=5))}
    with pytest.raises(dl.InputError, match="training set lacks: 11"):
        dl.simulate(dl.DGD(0.1), problem, RING, 1, metrics=metrics)
