"""`Tuned.depends_on_budget` is false only if a larger budget gives the same search."""

import pytest

import dgetlab as dl
from helpers.reference import make_path_network, make_small_problem
from helpers.user_methods import assert_traces_equal

pytestmark = pytest.mark.filterwarnings("ignore::dgetlab.RunWarning")
PROBLEM = make_small_problem(objective=dl.LeastSquares())


def tune_tracking(grid, **options):
    return dl.tune(dl.NEXT, grid, PROBLEM, make_path_network(), **{"target": 1e-3} | options)


@pytest.mark.parametrize("budget_name", ["rounds", "iterations"])
def test_search_that_ends_early_is_the_same_for_a_larger_budget(budget_name):
    grid = {"step": [0.05, 0.1, 30]}
    tuned = tune_tracking(grid, **{budget_name: 1000})
    assert not tuned.depends_on_budget
    assert_traces_equal(tune_tracking(grid, **{budget_name: 7777}).table, tuned.table)


@pytest.mark.parametrize(
    ("grid", "options"),
    [
        ({"step": [1e-4, 0.1]}, {}),
        ({"step": [0.05, 0.1]}, {"target": None}),
        ({"step": [0.05, 0.1], "schedule": "cosine"}, {}),
        ({"step": [0.05, 0.1]}, {"iterations": 5000}),
        ({"step": "auto", "decay": None}, {}),
    ],
    ids=["a candidate misses", "no target", "horizon", "two limits", "automatic step"],
)
def test_search_that_uses_its_budget_depends_on_it(grid, options):
    assert tune_tracking(grid, rounds=1000, **options).depends_on_budget
