"""A user's model or objective receives its labels in the coding that its loss and scores are written for."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax

import dgetlab as dl
from helpers.frameworks import import_framework

FEATURES = np.array([[1.0, 0], [0, 1], [2, 0], [0, 2], [0, 3], [1, 0]])
IS_POSITIVE = FEATURES[:, 0] > 0
WEIGHTS = np.array([0.3, -0.2])  # these separate the classes with logits on both sides of 0.5
EXPECTED_CROSS_ENTROPY = np.logaddexp(0, np.where(IS_POSITIVE, -1, 1) * (FEATURES @ WEIGHTS)).mean()
# Output 2 scores the positive rows, and output 1 the others.
TRAINED_WEIGHTS = np.array([[0.0, 0, 5], [0, 5, 0]])
LABEL_PAIRS = [(0, 1), (-1, 1), (1, 2), ("no", "yes")]


def make_dataset(negative_label, positive_label):
    return dl.Dataset(FEATURES, np.where(IS_POSITIVE, positive_label, negative_label))


def evaluate_model(model, dataset, x=None):
    """Return the training loss and the accuracy at x, by default the model's start."""
    problem = dl.Problem(dl.partition(dataset, 2), model)
    x = problem.start(0) if x is None else x
    loss = problem.evaluate(np.tile(x, (1, 2, 1)))[0].mean()
    test_losses = np.empty((1, 1))
    test_backend = problem.on_test(dataset)
    test_backend.compute_full_gradient(np.tile(x, (1, 1, 1)), test_losses)
    assert test_losses.item() == pytest.approx(loss, rel=1e-4)
    return loss, test_backend.compute_accuracy(x) if getattr(model, "is_classifier", True) else None


class CrossEntropy(dl.Model):
    def start(self, rng, features, classes):
        return rng.standard_normal(features)

    def loss(self, x, rows, labels):
        return np.mean(np.logaddexp(0, rows @ x) - labels * (rows @ x))

    def gradient(self, x, rows, labels):
        return (expit(rows @ x) - labels) @ rows / len(rows)


@dataclass(frozen=True)
class BinaryClassifier(CrossEntropy):
    link: Callable = np.positive

    def scores(self, x, rows):
        return self.link(rows @ x)


class SignedLogistic(CrossEntropy):
    def loss(self, x, rows, labels):
        return np.logaddexp(0, -labels * (rows @ x)).mean()

    def gradient(self, x, rows, labels):
        return (-labels * expit(-labels * (rows @ x))) @ rows / len(rows)


class SignedClassifier(SignedLogistic):
    def scores(self, x, rows):
        return rows @ x


class TrainedSoftmax(dl.Model):
    def start(self, rng, features, classes):
        return TRAINED_WEIGHTS

    def scores(self, x, rows):
        return rows @ x

    def loss(self, x, rows, labels):
        return -log_softmax(rows @ x, axis=1)[np.arange(len(rows)), labels].mean()

    def gradient(self, x, rows, labels):
        return rows.T @ (softmax(rows @ x, axis=1) - np.eye(3)[labels]) / len(rows)


@pytest.mark.parametrize("labels", LABEL_PAIRS)
@pytest.mark.parametrize("link", [np.positive, expit])
def test_numpy_model_with_one_score(link, labels):
    actual = evaluate_model(BinaryClassifier(link), make_dataset(*labels), WEIGHTS)
    assert actual == pytest.approx((EXPECTED_CROSS_ENTROPY, 1))


@pytest.mark.parametrize(
    ("model", "labels"), [(CrossEntropy(), (0, 1)), (CrossEntropy(), (-1, 1)), (SignedLogistic(), (-1, 1))]
)
def test_numpy_model_without_scores(model, labels):
    assert evaluate_model(model, make_dataset(*labels), WEIGHTS)[0] == pytest.approx(EXPECTED_CROSS_ENTROPY)


@pytest.mark.parametrize(
    ("model", "labels", "message"),
    [
        (CrossEntropy(), (1, 2), "labels 0 and 1"),
        (SignedLogistic(), (0, 1), r"labels -1 and \+1"),
        (SignedClassifier(), (-1, 1), r"2 \* labels - 1"),
        (TrainedSoftmax(), (-1, 1), "output indices from 0 to 2"),
        (TrainedSoftmax(), ("no", "yes"), "output indices from 0 to 2"),
    ],
)
def test_mismatched_labels_are_rejected(model, labels, message):
    with pytest.raises(dl.InputError, match=message):
        evaluate_model(model, make_dataset(*labels))


def test_numpy_model_keeps_labels_that_are_output_indices():
    assert evaluate_model(TrainedSoftmax(), make_dataset(1, 2))[1] == 1


def test_indexing_with_float_rows_raises_conversion_hint():
    class Lookup(CrossEntropy):
        def loss(self, x, rows, labels):
            return x[rows].mean()

    with pytest.raises(dl.InputError, match="rows are passed as floats"):
        evaluate_model(Lookup(), make_dataset(0, 1))


class CrossEntropyObjective(dl.Objective):
    def loss(self, score, label):
        return math.log1p(math.exp(score)) - label * score

    def slope(self, score, label):
        return 1 / (1 + math.exp(-score)) - label


class SquaredObjective(dl.Objective):
    def loss(self, score, label):
        return (score - label) ** 2

    def slope(self, score, label):
        return 2 * (score - label)


class UnconvertedLogistic(dl.Logistic):
    def targets(self, labels):
        return labels


@pytest.mark.slow
def test_objective_labels_and_threshold_match_its_loss():
    actual = evaluate_model(CrossEntropyObjective(), make_dataset(0, 1), WEIGHTS)
    assert actual == pytest.approx((EXPECTED_CROSS_ENTROPY, 1))
    assert evaluate_model(SquaredObjective(), make_dataset(0, 1), np.array([0.8, 0.1]))[1] == 1
    with pytest.raises(dl.InputError, match=r"labels 0 and 1.*def targets"):
        evaluate_model(CrossEntropyObjective(), make_dataset(-1, 1))
    with pytest.raises(dl.InputError, match=r"labels -1 and \+1.*def targets"):
        evaluate_model(UnconvertedLogistic(), make_dataset(0, 1))


@pytest.mark.slow
def test_jax_label_codings():
    jnp = import_framework("jax").numpy

    def compute_scores(x, rows):
        return rows @ x

    def compute_binary_loss(x, rows, labels):
        return jnp.mean(jnp.logaddexp(0, rows @ x) - labels * (rows @ x))

    def compute_softmax_loss(x, rows, labels):
        return jnp.mean(jnp.log(jnp.exp(rows @ x).sum(axis=1)) - (rows @ x)[jnp.arange(len(rows)), labels])

    for scores, expected_accuracy in (compute_scores, 1), (None, None):
        model = dl.JaxModel(compute_binary_loss, lambda key: jnp.array(WEIGHTS), scores)
        loss, accuracy = evaluate_model(model, make_dataset(-1, 1))
        assert (loss, accuracy) == (pytest.approx(EXPECTED_CROSS_ENTROPY), expected_accuracy)
    trained_model = dl.JaxModel(compute_softmax_loss, lambda key: jnp.array(TRAINED_WEIGHTS), compute_scores)
    assert evaluate_model(trained_model, make_dataset(1, 2))[1] == 1
    lookup_model = dl.JaxModel(lambda x, rows, labels: x[rows].mean(), lambda key: jnp.ones(4))
    with pytest.raises(dl.InputError, match="rows are passed as floats"):
        evaluate_model(lookup_model, make_dataset(0, 1))


@pytest.fixture(scope="module")
def nn():
    return import_framework("torch").nn


def append_function(nn, module, function):
    class Wrapper(nn.Module):
        def __init__(self):
            super().__init__()
            self.module = module

        def forward(self, rows):
            return function(self.module(rows))

    return Wrapper()


@pytest.mark.slow
@pytest.mark.parametrize("labels", [(-1, 1), (0, 1)])
def test_torch_module_with_one_output(nn, labels):
    logit = nn.Linear(2, 1, bias=False)
    probability = nn.Sequential(logit, nn.Sigmoid())
    squeezed = append_function(nn, logit, lambda outputs: outputs.squeeze())
    dataset = make_dataset(*labels)
    for module, loss in [
        (logit, None),
        (logit, nn.BCEWithLogitsLoss()),
        (logit, lambda outputs, labels: nn.BCEWithLogitsLoss()(outputs.squeeze(), labels)),
        (probability, None),
        (probability, nn.BCELoss()),
        (squeezed, nn.BCEWithLogitsLoss()),
    ]:
        assert evaluate_model(dl.TorchModel(module, loss), dataset, WEIGHTS) == pytest.approx(
            (EXPECTED_CROSS_ENTROPY, 1)
        )
        if loss:
            regression = dl.TorchModel(module, loss, regression=True)
            assert evaluate_model(regression, dataset, WEIGHTS)[0] == pytest.approx(EXPECTED_CROSS_ENTROPY)
    assert evaluate_model(dl.TorchModel(logit, nn.MSELoss()), dataset, np.array([0.8, 0.1]))[1] == 1


@pytest.mark.slow
def test_trained_torch_module_keeps_labels_that_are_output_indices(nn):
    module = nn.Linear(2, 3, bias=False)
    module.weight.data = module.weight.new_tensor(TRAINED_WEIGHTS.T)
    squeezed = append_function(nn, module, lambda outputs: outputs.squeeze())
    for trained_module in module, squeezed:
        assert evaluate_model(dl.TorchModel(trained_module, keep_weights=True), make_dataset(1, 2))[1] == 1
    with pytest.raises(dl.InputError, match="output indices"):
        evaluate_model(dl.TorchModel(module, keep_weights=True), make_dataset(-1, 1))


@pytest.mark.slow
def test_torch_embedding_receives_integer_rows(nn):
    torch = import_framework("torch")
    module = nn.Sequential(nn.Embedding(4, 3), nn.Flatten(), nn.Linear(6, 2))
    model = dl.TorchModel(module, keep_weights=True)
    expected = nn.functional.cross_entropy(
        module(torch.tensor(FEATURES).long()), torch.tensor(IS_POSITIVE).long()
    )
    assert evaluate_model(model, make_dataset(0, 1))[0] == pytest.approx(expected.item(), rel=1e-5)
    with pytest.raises(dl.InputError, match="Rows are passed as floats"):
        evaluate_model(model, make_dataset(0, 1).scaled(0.5))
    with pytest.raises(dl.InputError, match="returns a tuple"):
        evaluate_model(dl.TorchModel(nn.LSTM(2, 2)), make_dataset(0, 1))
