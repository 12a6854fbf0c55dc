"""A `Run` that is advanced in several calls equals a simulation that never stopped."""

from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dgetlab as dl
from dgetlab.methods import METHODS
from dgetlab.simulation import scheduler
from helpers.reference import make_path_network, make_random_dataset, make_small_problem
from helpers.user_methods import assert_traces_equal, make_method

pytestmark = pytest.mark.filterwarnings("ignore::dgetlab.RunWarning")
PROBLEM = make_small_problem()
NETWORK = make_path_network()


class CallCounter:
    def __init__(self):
        self.call_count = 0

    def __call__(self, state):
        self.call_count += 1
        return [self.call_count]


@dataclass(frozen=True)
class Growth:
    """Multiplies x by 1e9 with the probability ½, so that the seeds overflow at different iterations."""

    def iterate(self, x, oracle, network):
        while True:
            x = x * np.where(oracle.coin(0.5), 1e9, 1)[:, None, None]
            yield x


def assert_matches_simulate(method, budgets, problem=PROBLEM, network=NETWORK, **options):
    options = {"seeds": 3, "record_every": 4} | options
    run = dl.Run(method, problem, network, **options)
    for budget in budgets:
        expected_trace, expected_iterates = dl.simulate(
            method, problem, network, return_final=True, **budget, **options
        )
        assert_traces_equal(run.advance_to(**budget), expected_trace)
        np.testing.assert_array_equal(run.iterates, expected_iterates)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_keeps_its_state(name):
    method = METHODS[name](step=dl.Decaying(0.05, 5))
    assert_matches_simulate(method, [{"iterations": 3}, {"iterations": 7}], clock=dl.Clock(gradient=1e-3))


@given(
    st.lists(st.integers(0, 14), min_size=2, max_size=4).map(sorted),
    st.sampled_from(["iterations", "rounds"]),
)
def test_any_sequence_of_budgets_matches(limits, name):
    """ProxSkip's seeds reach a budget of rounds at different iterations."""
    metrics = {
        "calls": CallCounter(),
        "exact": dl.running_mean_gap,
        "interpolated": partial(dl.running_mean_gap, spacing=0.5),
    }
    method = dl.ProxSkip(0.1, probability=0.4, batch=2)
    assert_matches_simulate(
        method, [{name: limit} for limit in limits], metrics=metrics, sampling="reshuffle"
    )


def test_the_kind_of_budget_may_change():
    budgets = [{"iterations": 5}, {"epochs": 2}, {"rounds": 3}, {"bits": 60_000, "iterations": 40}]
    assert_matches_simulate(dl.GNSD(0.1, batch=2), budgets, network=make_path_network(dropout=0.3))


def test_diverged_seeds_stay_ended():
    budgets = [{"iterations": limit} for limit in (21, 23, 25, 60, 70)]
    assert_matches_simulate(Growth(), budgets, seeds=6)


def test_each_seed_may_have_its_own_problem():
    def make_problem(seed):
        return dl.Problem(dl.partition(make_random_dataset(), 4, "dirichlet", seed), dl.Logistic())

    assert_matches_simulate(dl.GNSD(0.1), [{"iterations": 5}, {"iterations": 9}], problem=make_problem)


def test_threads_and_restarts_with_smaller_groups_change_nothing(monkeypatch):
    monkeypatch.setattr(scheduler, "MIN_ELEMENTS_PER_WORKER", 1)
    monkeypatch.setattr(scheduler, "MEMORY_BUDGET", 1000)
    method = make_method(lambda x, g, t, oracle, network: x - 0.1 * oracle.sampled(x, 4 * t))
    assert_matches_simulate(method, [{"iterations": limit} for limit in (2, 5, 30)], seeds=8, threads=2)


def test_default_records_do_not_depend_on_the_calls():
    run = dl.Run(dl.DGET(0.1), PROBLEM, NETWORK)
    run.advance_to(iterations=117)
    assert_traces_equal(
        run.advance_to(iterations=200), dl.simulate(dl.DGET(0.1), PROBLEM, NETWORK, rounds=200)
    )


def test_continuing_computes_only_the_new_iterations(monkeypatch):
    problem = make_small_problem()
    call_counter = count()
    compute_gradient = problem.backend.compute_batch_gradient

    def count_call(*args):
        next(call_counter)
        return compute_gradient(*args)

    monkeypatch.setattr(problem.backend, "compute_batch_gradient", count_call)
    run = dl.Run(dl.PSGD(0.1), problem, NETWORK, 3, threads=1)
    for rounds in (10, 10, 25, 40):
        run.advance_to(rounds=rounds)
    assert next(call_counter) == 40


def test_run_recovers_from_an_interrupt(monkeypatch):
    problem = make_small_problem()
    run = dl.Run(dl.GNSD(0.1), problem, NETWORK, 2, record_every=3)
    run.advance_to(5)

    def interrupt(*args):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(problem.backend, "compute_batch_gradient", interrupt)
        run.advance_to(20)
    assert_traces_equal(
        run.advance_to(10), dl.simulate(dl.GNSD(0.1), problem, NETWORK, 10, 2, record_every=3)
    )


def test_invalid_calls_are_rejected():
    run = dl.Run(dl.PSGD(0.1), PROBLEM, NETWORK)
    with pytest.raises(dl.InputError, match="call advance_to first"):
        _ = run.iterates
    run.advance_to(iterations=10)
    with pytest.raises(dl.InputError, match="iterations is 5, but the run was already advanced to 10"):
        run.advance_to(iterations=5)
    with pytest.raises(TypeError, match=r"advance_to\(\) got .* 'round'. Did you mean 'rounds'"):
        run.advance_to(round=5)
