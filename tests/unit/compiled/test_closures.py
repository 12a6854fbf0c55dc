"""An objective's compiled helpers read the current value of a global variable."""

from types import ModuleType

import numba
import numpy as np
import pytest
from numba.extending import overload, register_jitable

import dgetlab as dl

WEIGHT = 1.0


@register_jitable
def get_jitable_weight():
    return WEIGHT


@numba.njit
def get_recursive_weight(depth):
    if depth == 0:
        return WEIGHT
    return get_recursive_weight(depth - 1)


@numba.vectorize
def scale_by_weight(value):
    return WEIGHT * value


def get_overloaded_weight():
    raise NotImplementedError


@overload(get_overloaded_weight)
def implement_overloaded_weight():
    return lambda: WEIGHT


helpers = ModuleType("helpers")
helpers.get_weight = numba.njit(lambda: WEIGHT)


@register_jitable
def combine_weights():
    """Each helper determines one decimal digit."""
    return (
        get_jitable_weight()
        + 10 * get_recursive_weight(1)
        + 100 * scale_by_weight(1.0)
        + 1000 * get_overloaded_weight()
        + 10_000 * helpers.get_weight()
    )


class WeightedSquares(dl.Objective):
    def loss(self, score, label):
        return combine_weights() * (score - label) ** 2 / 2

    def slope(self, score, label):
        return combine_weights() * (score - label)


@pytest.mark.slow
def test_problem_captures_globals_at_construction(monkeypatch):
    shards = dl.Shards(np.ones((4, 1)), np.zeros(4), np.array([4]))
    problems = []
    for weight in 1.0, 2.0:
        monkeypatch.setitem(globals(), "WEIGHT", weight)
        problems.append(dl.Problem(shards, WeightedSquares()))
    assert [problem.gradient(np.ones((1, 1, 1))).item() for problem in problems] == [11111, 22222]
