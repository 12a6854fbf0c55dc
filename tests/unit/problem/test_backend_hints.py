"""Each back end's hints, and a back end that the simulator knows only through its interface."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dgetlab as dl
from dgetlab.problem.backend import ExecutionHints, GradientBackend
from dgetlab.problem.models import base
from helpers.models import RING, make_class_dataset

SHARDS = dl.partition(make_class_dataset(row_count=60, feature_count=5, class_count=2), 3)


class Quadratic(dl.Model):
    def start(self, rng, features, classes):
        return rng.standard_normal(features)

    def loss(self, x, rows, labels):
        return np.square(rows @ x - labels).mean() / 2

    def gradient(self, x, rows, labels):
        return (rows @ x - labels) @ rows / len(rows)


@pytest.mark.parametrize(
    ("objective", "expected"),
    [
        (dl.Logistic(), ExecutionHints(uses_library_threads=False, lanes_per_pass=12, is_loss_free=False)),
        (dl.Softmax(), ExecutionHints(overhead_row_count=40)),
        (dl.MLP(hidden=3), ExecutionHints(overhead_row_count=40)),
        (Quadratic(), ExecutionHints(is_thread_safe=False)),
    ],
)
def test_backend_reports_expected_hints(objective, expected):
    assert dl.Problem(SHARDS, objective).backend.hints == expected


@pytest.mark.parametrize(("threshold", "expected"), [(60 * 5, True), (60 * 5 + 1, False)])
def test_expensive_evaluation_hint_follows_model_size(monkeypatch, threshold, expected):
    monkeypatch.setattr(base, "EXPENSIVE_EVALUATION_SIZE", threshold)
    assert dl.Problem(SHARDS, Quadratic()).backend.hints.is_evaluation_expensive == expected
    assert not dl.Problem(SHARDS, dl.Logistic()).backend.hints.is_evaluation_expensive


class DelegatingBackend(GradientBackend):
    """Derives from neither built-in back end, and has the default hints."""

    def __init__(self, delegate):
        self._delegate = delegate
        self.parameter_count = delegate.parameter_count
        self.targets = delegate.targets

    def draw_start(self, rng):
        return self._delegate.draw_start(rng)

    def compute_full_gradient(self, x, losses, active=None):
        return self._delegate.compute_full_gradient(x, losses, active)

    def compute_batch_gradient(self, points, weights, row_indices, active=None):
        return self._delegate.compute_batch_gradient(points, weights, row_indices, active)

    def compute_node_gradient(self, x, node, row_indices):
        return self._delegate.compute_node_gradient(x, node, row_indices)

    def create_table(self, x):
        return self._delegate.create_table(x)

    def get_table_size(self):
        return self._delegate.get_table_size()

    def bind_test_set(self, test):
        return DelegatingBackend(self._delegate.bind_test_set(test))

    def compute_accuracy(self, x):
        return self._delegate.compute_accuracy(x)


@pytest.mark.parametrize("method", [dl.DGET(0.1, 4), dl.GTSAGA(0.1, 2), dl.AsyncSGD(0.1, 4)])
def test_simulator_needs_only_the_backend_interface(method):
    problem = dl.Problem(SHARDS, dl.Logistic())
    expected = dl.simulate(method, problem, RING, 10, 2)
    problem.backend = DelegatingBackend(problem.backend)
    pd.testing.assert_frame_equal(dl.simulate(method, problem, RING, 10, 2), expected, check_exact=True)


def test_other_packages_do_not_reference_concrete_backends():
    package = Path(dl.__file__).parent
    pattern = re.compile(r"problem\.linear|\b(Linear|Model|UserModel|MLP|Numpy|Jax|Torch)Backend\b")
    sources = [path for path in package.rglob("*.py") if not path.is_relative_to(package / "problem")]
    assert [path for path in sources if pattern.search(path.read_text("utf-8"))] == []
