"""Tuned steps and step schedules reach a user's method, however it stores its step."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import dgetlab as dl
from dgetlab.tuning.candidates import build_method
from helpers.reference import make_path_network, make_small_problem, simulate_final_iterates

pytestmark = pytest.mark.filterwarnings("error", "ignore:Tuning .* at the edge of the grid")
PROBLEM = make_small_problem()
NETWORK = make_path_network()


@dataclass(frozen=True)
class StepReadOnce:
    step: float

    def iterate(self, x, oracle, network):
        return dl.DGD(self.step / 2).iterate(x, oracle, network)


class StepScaledInConstructor:
    def __init__(self, step, divisor=2):
        self.step = step / divisor

    def iterate(self, x, oracle, network):
        return dl.DGD(self.step).iterate(x, oracle, network)


@dataclass(slots=True)
class StepDerivedInSlot:
    step: float
    half_step: float = 0.0

    def __post_init__(self):
        self.half_step = self.step / 2

    def iterate(self, x, oracle, network):
        return dl.DGD(self.half_step).iterate(x, oracle, network)


class StepDerivedInClosure:
    def __init__(self, step):
        self.step = step
        self.get_half_step = lambda: step / 2

    def iterate(self, x, oracle, network):
        return dl.DGD(self.get_half_step()).iterate(x, oracle, network)


class StepInNamedTuple(NamedTuple):
    step: float

    def iterate(self, x, oracle, network):
        return dl.DGD(self.step / 2).iterate(x, oracle, network)


def compute_candidate_gaps(method_class, **grid):
    return list(dl.tune(method_class, grid, PROBLEM, NETWORK, iterations=30).table.gap)


@pytest.mark.parametrize(
    "method_class",
    [StepReadOnce, StepScaledInConstructor, StepDerivedInSlot, StepDerivedInClosure, StepInNamedTuple],
)
def test_each_candidate_runs_with_its_own_step(method_class):
    expected = compute_candidate_gaps(dl.DGD, step=[0.1, 0.4])
    assert compute_candidate_gaps(method_class, step=[0.2, 0.8]) == expected


def test_method_requiring_scalar_step_is_tuned_sequentially():
    @dataclass(frozen=True)
    class SquareRootStep:
        step: float

        def iterate(self, x, oracle, network):
            return dl.DGD(math.sqrt(self.step)).iterate(x, oracle, network)

    with pytest.warns(dl.RunWarning, match="one seed at a time"):
        actual = compute_candidate_gaps(SquareRootStep, step=[0.25, 1])
    assert actual == compute_candidate_gaps(dl.DGD, step=[0.5, 1])


def test_decay_of_stored_step_reaches_wrapped_method():
    actual = compute_candidate_gaps(StepScaledInConstructor, step=[0.2, 0.8], decay=[None, 5])
    assert actual == compute_candidate_gaps(dl.DGD, step=[0.1, 0.4], decay=[None, 5])
    assert len(set(actual)) == 4


def test_clipped_step_schedule_is_accepted():
    @dataclass(frozen=True)
    class ClippedStep:
        step: float

        def iterate(self, x, oracle, network):
            while True:
                x = network.mix(x) - np.minimum(self.step, 1e-3) * oracle.full(x)
                yield x

    actual = simulate_final_iterates(ClippedStep(dl.Decaying(100, 5)), PROBLEM, NETWORK)
    np.testing.assert_array_equal(actual, simulate_final_iterates(dl.DGD(1e-3), PROBLEM, NETWORK))


def test_ignored_step_schedule_is_rejected():
    with pytest.raises(dl.InputError, match=r"ignores the schedule.*inside the loop"):
        dl.simulate(StepReadOnce(dl.Decaying(0.1, 1e5)), PROBLEM, NETWORK, 10)
    with pytest.raises(dl.InputError, match="ignores the schedule"):
        compute_candidate_gaps(StepReadOnce, step=0.1, decay=[None, 5])
    with pytest.raises(dl.InputError, match=r"derives self.half_step from its step"):
        build_method(StepDerivedInSlot, {"step": 0.1, "decay": 5})
