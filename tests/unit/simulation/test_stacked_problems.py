"""Seeds with different problems run as one group, and each gets the trace that it has alone."""

from functools import cache
from unittest import mock

import networkx as nx
import pandas as pd
import pytest

import dgetlab as dl
from dgetlab.simulation import evaluator, scheduler, stacked
from helpers.reference import make_path_network, make_random_dataset
from helpers.user_methods import assert_traces_equal, make_method

pytestmark = pytest.mark.filterwarnings("ignore::dgetlab.RunWarning")
DATA = make_random_dataset()
NETWORK = make_path_network()
SEEDS = [0, 5, 2]


@cache
def make_equal_split(seed):
    return dl.Problem(dl.partition(DATA, 4, "shuffled", seed), dl.Logistic(penalty=0, l2=0.1))


@cache
def make_unequal_split(seed):
    return dl.Problem(dl.partition(DATA, 4, "dirichlet", seed), dl.Logistic(penalty=0, l2=0.1))


def make_weighted_split(seed):
    return dl.Problem(dl.partition(DATA, 4, "dirichlet", seed), dl.Logistic(), node_weights="size")


def make_varied_problem(seed):
    return dl.Problem(dl.partition(DATA, 4), dl.Logistic(l1=0.01 * seed))


def assert_matches_separate_runs(method, make_problem, **options):
    expected = [dl.simulate(method, make_problem(seed), NETWORK, seeds=[seed], **options) for seed in SEEDS]
    assert_traces_equal(
        dl.simulate(method, make_problem, NETWORK, seeds=SEEDS, **options), pd.concat(expected)
    )


def get_group_sizes(method, make_problem):
    with mock.patch.object(scheduler, "GroupLoop", wraps=scheduler.GroupLoop) as group_loop:
        dl.simulate(method, make_problem, NETWORK, 2, SEEDS)
    return [len(call.args[1]) for call in group_loop.call_args_list]


@pytest.mark.parametrize("make_problem", [make_equal_split, make_unequal_split])
@pytest.mark.parametrize(
    "method",
    [
        dl.DGET(0.1, batch=2),
        dl.DEAREST(0.1, batch=2, probability=0.5),
        dl.GTSAGA(0.1, batch=2),
        dl.FedAvg(0.1, batch=None, participation=0.5),
        make_method(lambda x, g, t, oracle, network: x - g - oracle.sampled(x, rows=oracle.draw(2)) / 9),
    ],
    ids=lambda method: type(method).__name__,
)
def test_each_seed_has_the_trace_of_its_own_problem(method, make_problem):
    metrics = {
        "excess": dl.suboptimality,
        "average": dl.running_mean_gap,
        "accuracy": dl.node_accuracy(DATA),
        "first_label": lambda state: state.problem.shards.labels[:1] * state.gap,
    }
    assert_matches_separate_runs(method, make_problem, iterations=5, metrics=metrics)
    assert_matches_separate_runs(
        method, make_problem, epochs=3, sampling="reshuffle", clock=dl.Clock(gradient=1)
    )


@pytest.mark.parametrize("make_problem", [make_weighted_split, make_varied_problem])
def test_problems_with_different_terms_or_weights_run_separately(make_problem):
    assert get_group_sizes(dl.NIDS(0.1), make_problem) == [1, 1, 1]
    assert_matches_separate_runs(dl.NIDS(0.1), make_problem, iterations=4)


def test_seeds_share_a_group_unless_the_method_reads_unequal_sizes():
    assert get_group_sizes(dl.DGET(0.1), make_equal_split) == [3]
    assert get_group_sizes(dl.PSGD(0.1), make_unequal_split) == [3]
    assert get_group_sizes(dl.DGET(0.1), make_unequal_split) == [3, 1, 1, 1]


@pytest.mark.parametrize("problem", [make_equal_split, make_equal_split(0)], ids=["stacked", "shared"])
@pytest.mark.parametrize("step", [0.1, 1e6])
def test_records_that_share_a_pass_have_the_same_values(problem, step, monkeypatch):
    """The seeds end at different iterations, through their rounds or an overflow."""
    monkeypatch.setattr(evaluator, "MIN_SHARED_PASS_VALUES", 0)
    method = dl.ProxSkip(step, probability=0.5, batch=2)
    metrics = {"excess": dl.suboptimality, "accuracy": dl.node_accuracy(DATA)}
    with mock.patch.object(evaluator, "State", wraps=evaluator.State) as state:
        actual = dl.simulate(method, problem, NETWORK, seeds=SEEDS, rounds=14, metrics=metrics)
    assert max(len(call.args[1]) for call in state.call_args_list) == 12
    monkeypatch.setattr(evaluator, "MAX_PENDING_ELEMENTS", 0)
    assert_traces_equal(
        actual, dl.simulate(method, problem, NETWORK, seeds=SEEDS, rounds=14, metrics=metrics)
    )


def test_problems_in_memory_are_limited(monkeypatch):
    monkeypatch.setattr(stacked, "MAX_STACKED_VALUES", 2 * DATA.features.size)
    assert get_group_sizes(dl.PSGD(0.1), make_equal_split) == [2, 1]


def test_tuning_does_not_depend_on_stacking(monkeypatch):
    def tune_step():
        grid = {"step": [0.03, 0.1, 0.3], "batch": 4}
        return dl.tune(
            dl.GNSD, grid, make_unequal_split, dl.Network(nx.cycle_graph(4)), rounds=60, target=0.05
        ).table

    expected = tune_step()
    monkeypatch.setattr(stacked, "MAX_STACKED_VALUES", 0)
    assert_traces_equal(tune_step(), expected)
