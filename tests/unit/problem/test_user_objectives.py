"""A user's objective is compiled with the values that it has when its problem is created."""

import math
import pickle
import types
from dataclasses import dataclass

import numba
import numpy as np
import pytest
from scipy.special import pseudo_huber

import dgetlab as dl
from dgetlab.plugins.instantiation import instantiate_component
from helpers.reference import make_random_dataset

DATASET = make_random_dataset()
X = np.linspace(-1, 1, 7)
DELTA = 1.0
SETTINGS = types.ModuleType("settings")


def assert_is_pseudo_huber(objective, delta):
    losses, gradient = dl.Problem(dl.partition(DATASET, 1), objective).evaluate(X[None, None])
    residual = DATASET.features @ X - DATASET.labels
    assert losses.item() == pytest.approx(pseudo_huber(delta, residual).mean())
    np.testing.assert_allclose(
        gradient[0, 0], residual / np.hypot(1, residual / delta) @ DATASET.features / 61
    )


@numba.njit
def compute_huber_root(residual):
    return math.sqrt(1 + (residual / DELTA) ** 2)


class HuberFromGlobals(dl.Objective):
    @staticmethod
    def loss(score, label):
        return SETTINGS.delta**2 * (compute_huber_root(score - label) - 1)

    @staticmethod
    def slope(score, label):
        return (score - label) / math.sqrt(1 + ((score - label) / DELTA) ** 2)


@dataclass(frozen=True)
class HuberFromSettings(dl.Objective):
    delta: float = 1.0

    def loss(self, score, label):
        return self.delta**2 * (math.sqrt(1 + ((score - label) / self.delta) ** 2) - 1)

    @staticmethod
    def slope(score, label, delta=1.0):
        return (score - label) / math.sqrt(1 + ((score - label) / delta) ** 2)


def test_globals_in_modules_and_helpers_are_current(monkeypatch):
    for delta in (1.0, 0.1, 10.0):
        monkeypatch.setitem(globals(), "DELTA", delta)
        SETTINGS.delta = delta
        assert_is_pseudo_huber(HuberFromGlobals(), delta)


def test_objective_reads_its_instance_settings():
    assert_is_pseudo_huber(HuberFromSettings(0.1), 0.1)
    assert_is_pseudo_huber(instantiate_component(HuberFromSettings, {"delta": 3}), 3)
    assert_is_pseudo_huber(pickle.loads(pickle.dumps(HuberFromSettings(delta=0.1))), 0.1)


def test_slope_is_validated_in_compiled_form():
    class IntegerPowerSlope(dl.Objective):
        @staticmethod
        def loss(score, label):
            return (score - label) ** 2 / 4

        @staticmethod
        def slope(score, label):
            exponent = -1 if label < 9 else 0
            return (score - label) * 2**exponent  # in compiled code, a power of integers is an integer

    with pytest.raises(dl.InputError, match="when compiled, but finite differences"):
        dl.Problem(dl.partition(DATASET, 1), IntegerPowerSlope())


def test_uncompilable_loss_is_rejected_with_source_location():
    class ScipyHuber(HuberFromSettings):
        def loss(self, score, label):
            return pseudo_huber(self.delta, score - label)

    with pytest.raises(dl.InputError, match=r"test_user_objectives.py, line \d+: Numba cannot compile loss"):
        dl.Problem(dl.partition(DATASET, 1), ScipyHuber())
