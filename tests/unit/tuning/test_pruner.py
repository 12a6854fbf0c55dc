"""Trials measure only some of their records, and their scores do not depend on how lanes are grouped."""

import math
from dataclasses import dataclass
from itertools import count
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dgetlab as dl
from dgetlab.analysis.cost_to_target import extract_seed_curves
from dgetlab.simulation import evaluator
from dgetlab.simulation.budget import Budget
from dgetlab.tuning import pruner
from dgetlab.tuning.candidates import build_method
from dgetlab.tuning.confirmation import CONFIRMATION_SUSTAIN_FACTOR
from dgetlab.tuning.criterion import TuningCriterion
from dgetlab.tuning.history import SUSTAIN_FACTOR
from dgetlab.tuning.runner import TrialRunner
from helpers.reference import make_path_network

DATA = dl.synthetic(600, 5)
PROBLEM = dl.Problem(dl.partition(DATA, 4), dl.Logistic())


@dataclass(frozen=True)
class RandomlyActive:
    """Its lanes use samples at different rates, after an expensive initialization."""

    step: float

    def iterate(self, x, oracle, network):
        x = x - self.step * sum(oracle.full(x) for _ in range(20)) / 20
        while True:
            x = network.mix(x) - self.step * oracle.sampled(x, 2, where=oracle.coin(0.5))
            yield x


@pytest.mark.slow
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    method=st.sampled_from([dl.PSGD, dl.DGET, RandomlyActive]),
    objective=st.sampled_from([dl.Logistic(), dl.LeastSquares()]),
    budget=st.sampled_from([{"rounds": 300}, {"samples": 15_000}]),
    criterion=st.builds(
        TuningCriterion,
        st.just("gap"),
        st.just("down"),
        st.sampled_from([None, 0.3, 0.03, 1e-3]),
        st.sampled_from(["rounds", "samples"]),
    ),
    cost_cutoff=st.sampled_from([math.inf, 100, 13_000]),
    sustain_factor=st.sampled_from([SUSTAIN_FACTOR, CONFIRMATION_SUSTAIN_FACTOR, math.inf]),
)
def test_skipped_measurements_do_not_change_scores(
    method, objective, budget, criterion, cost_cutoff, sustain_factor
):
    runner = TrialRunner(
        method, dl.Problem(PROBLEM.shards, objective), make_path_network(), Budget(budget), None, {}, 1, None
    )
    schedules = [{}, {"decay": 10}, {"schedule": {"name": "polynomial", "iterations": 60}}]
    candidates = [{"step": step} | schedule for step in (0.01, 0.2, 8) for schedule in schedules]
    with mock.patch.object(pruner, "MAX_COPY_ELEMENTS", 0):
        all_measured = runner.score_candidates(criterion, candidates, [0, 1], cost_cutoff, sustain_factor)
    ungrouped = [
        runner.score_candidates(criterion, [candidate], [0, 1], cost_cutoff, sustain_factor)[0]
        for candidate in candidates
    ]
    np.testing.assert_equal(
        runner.score_candidates(criterion, candidates, [0, 1], cost_cutoff, sustain_factor), all_measured
    )
    np.testing.assert_equal(ungrouped, all_measured)


def test_trial_far_from_target_is_measured_once_per_stage():
    runner = TrialRunner(dl.PSGD, PROBLEM, make_path_network(), Budget({"rounds": 3000}), None, {}, 1, None)

    def count_measurements():
        with mock.patch.object(evaluator, "State", wraps=evaluator.State) as state:
            runner.score_candidates(TuningCriterion("gap", "down", 1e-12, "rounds"), [{"step": 0.1}], [0])
        return state.call_count

    deferred_count = count_measurements()
    with mock.patch.object(pruner, "MAX_COPY_ELEMENTS", 0):
        assert 5 * deferred_count < count_measurements()


@dataclass(frozen=True)
class BrieflyDivergent:
    """Its iterates are offset by 1e8 for three iterations in the middle of a stage."""

    step: float

    def iterate(self, x, oracle, network):
        for t in count(1):
            x = network.mix(x) - self.step * oracle.full(x)
            yield x + 1e8 * (30 <= t <= 32)


def test_pruner_result_is_independent_of_lane_grouping():
    problem = dl.Problem(PROBLEM.shards, dl.LeastSquares())
    runner = TrialRunner(
        BrieflyDivergent, problem, make_path_network(), Budget({"rounds": 100}), None, {}, 1, None
    )
    criterion = TuningCriterion("gap", "down", 0.05, "rounds")
    candidates = [{"step": 1e-4}, {"step": 0.3}]
    slow, fast = runner.score_candidates(criterion, candidates, [0])
    assert slow[0].cost == math.inf
    assert fast[0].cost < 30  # three records above the target do not move the typical level
    assert runner.score_candidates(criterion, candidates[:1], [0]) == [slow]
    assert runner.score_candidates(criterion, candidates[1:], [0])[0][0].cost == fast[0].cost


@pytest.mark.parametrize(
    "settings", [{"step": 0.05}, {"step": 0.5, "schedule": {"name": "polynomial", "iterations": 400}}]
)
def test_trial_cost_equals_that_of_a_densely_recorded_run(settings):
    settings = settings | {"batch": 4}
    seeds = list(range(8))
    runner = TrialRunner(dl.PSGD, PROBLEM, make_path_network(), Budget({"rounds": 2000}), None, {}, 1, None)
    (scores,) = runner.score_candidates(
        TuningCriterion("gap", "down", 5e-3, "rounds"),
        [settings],
        seeds,
        sustain_factor=CONFIRMATION_SUSTAIN_FACTOR,
    )
    trace = dl.simulate(
        build_method(dl.PSGD, settings),
        PROBLEM,
        make_path_network(),
        rounds=2000,
        seeds=seeds,
        record_every=1,
    )
    expected = [
        curve.compute_cost(5e-3).upper for curve in extract_seed_curves(trace, "gap", "rounds").values()
    ]
    assert np.isfinite(expected).all()
    assert np.median([score.cost for score in scores]) == pytest.approx(np.median(expected), rel=0.1)
