"""Step schedules, the setting `schedule`, and the horizon of a budget."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest

import dgetlab as dl
from dgetlab.core.errors import InputError
from dgetlab.methods import METHODS
from dgetlab.simulation.budget import Budget
from dgetlab.simulation.horizon import count_iterations
from dgetlab.tuning.candidates import build_method
from dgetlab.tuning.schedules import complete_schedule, find_schedule_references

NODE_COUNT = 4
RNG = np.random.default_rng(0)
FEATURES = RNG.standard_normal((400, 3))
LABELS = RNG.standard_normal(400)
PROBLEM = dl.Problem(dl.partition(dl.Dataset(FEATURES, LABELS), NODE_COUNT, "contiguous"), dl.LeastSquares())
NETWORK = dl.Network(nx.path_graph(NODE_COUNT))
USER_SCHEDULES = """\
def halve(initial_step, iteration, period=2):
    return initial_step / 2 ** (iteration // period)

def ramp(initial_step, iteration, iterations):
    return initial_step * (1 - iteration / iterations)
"""


@pytest.fixture
def schedule_file(tmp_path):
    path = tmp_path / "schedules.py"
    path.write_text(USER_SCHEDULES)
    return path


def list_steps(schedule, count=6):
    step = build_method(dl.PSGD, {"step": 1.0, "schedule": schedule}).step
    return [step(iteration) for iteration in range(count)]


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ({"name": "polynomial", "iterations": 4}, [1, 9 / 16, 1 / 4, 1 / 16, 0, 0]),
        ({"name": "polynomial", "iterations": 4, "power": 1, "warmup": 2}, [0.5, 1, 1, 0.5, 0, 0]),
        ({"name": "cosine", "iterations": 3}, [1, 0.75, 0.25, 0, 0, 0]),
        ({"name": "cosine", "iterations": 4, "warmup": 2, "final": 0.2}, [0.5, 1, 1, 0.6, 0.2, 0.2]),
        ({"name": "step", "factor": 0.5, "milestones": [4, 2]}, [1, 1, 0.5, 0.5, 0.25, 0.25]),
        ({"name": "constant", "warmup": 4}, [0.25, 0.5, 0.75, 1, 1, 1]),
        ("constant", [1] * 6),
        (lambda initial_step, iteration: initial_step * iteration, range(6)),
    ],
)
def test_schedule_matches_closed_form(schedule, expected):
    assert list_steps(schedule) == pytest.approx(list(expected))


def test_user_function_takes_keyword_settings(schedule_file):
    assert list_steps(f"{schedule_file}:halve", 4) == [1, 1, 0.5, 0.5]
    assert list_steps({"name": f"{schedule_file}:halve", "period": 1}, 3) == [1, 0.5, 0.25]


def test_scheduled_run_matches_per_node_loop():
    steps = [0.05, 0.1, 0.1, 0.075, 0.025, 0, 0]
    method = build_method(dl.DGD, {"step": 0.1, "schedule": {"name": "cosine", "iterations": 5, "warmup": 2}})
    _, final_iterates = dl.simulate(method, PROBLEM, NETWORK, len(steps), start=np.ones(3), return_final=True)
    weights = np.array([[2, 1, 0, 0], [1, 1, 1, 0], [0, 1, 1, 1], [0, 0, 1, 2]]) / 3
    shards = list(zip(np.split(FEATURES, NODE_COUNT), np.split(LABELS, NODE_COUNT), strict=True))
    expected = np.ones((NODE_COUNT, 3))
    for step in steps:
        gradients = [
            features.T @ (features @ expected[node] - labels) / len(labels)
            for node, (features, labels) in enumerate(shards)
        ]
        expected = weights @ expected - step * np.array(gradients)
    np.testing.assert_allclose(final_iterates[0], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"schedule": "cosine", "decay": 10}, "`decay` or `schedule`, not both"),
        ({"schedule": "cosin"}, "unknown schedule: 'cosin'; choose from polynomial, cosine"),
        ({"schedule": {"name": "cosine", "power": 2}}, "unknown setting of CosineDecay: 'power'"),
        ({"schedule": {"name": "cosine", "initial": 2}}, "takes no `initial`"),
        ({"schedule": {"warmup": 2}}, "as its `name`"),
        ({"schedule": 3}, "must be one of"),
        ({"schedule": "step"}, "missing.*factor"),
        ({"schedule": {"name": "cosine", "warmup": True}}, "warmup must be a number"),
        ({"schedule": {"name": "cosine", "warmup": -1}}, "warmup must be greater"),
        ({"schedule": {"name": "cosine", "warmup": 5, "iterations": 5}}, "must be less than iterations"),
        ({"schedule": dl.CosineDecay(0.1, 5)}, "belongs in `step`"),
        ({"schedule": {"name": lambda step, iteration: step, "period": 2}}, "unexpected keyword.*period"),
        ({"schedule": "cosine", "step": dl.Decaying(1, 1)}, "needs one number as `step`"),
    ],
)
def test_invalid_schedule_is_rejected(settings, message):
    with pytest.raises(InputError, match=message):
        build_method(dl.PSGD, {"step": 0.1} | settings)


@pytest.mark.parametrize("value", [-1.0, float("nan"), None])
def test_invalid_step_of_user_function_is_rejected(value):
    with pytest.raises(InputError, match="finite number of at least 0"):
        list_steps(lambda initial_step, iteration: value)


class DerivedStep:
    def __init__(self, step):
        self.step = step
        self.half_step = step / 2

    def iterate(self, x, oracle, network):
        yield x


@pytest.mark.parametrize(("name", "value"), [("decay", 10), ("schedule", "cosine")])
def test_value_derived_from_step_is_rejected(name, value):
    with pytest.raises(InputError, match=f"`{name}` changes only self.step.*half_step"):
        build_method(DerivedStep, {"step": 0.1, name: value})


@dataclass
class MethodWithScheduleSetting:
    step: float
    schedule: str

    def iterate(self, x, oracle, network):
        yield x


def test_parameter_named_schedule_belongs_to_the_method():
    settings = {"step": 0.1, "schedule": "a.py:b"}
    assert build_method(MethodWithScheduleSetting, settings) == MethodWithScheduleSetting(0.1, "a.py:b")
    assert complete_schedule(MethodWithScheduleSetting, settings, pytest.fail) == settings
    assert not find_schedule_references(MethodWithScheduleSetting, settings)


def test_references_are_found_in_lists():
    schedules = [None, "auto", "cosine", "a.py:f", {"name": "b.py:g", "period": 2}, print]
    assert find_schedule_references(dl.PSGD, {"schedule": schedules}) == {"a.py:f", "b.py:g"}


def test_schedule_without_horizon_is_valid_but_cannot_run():
    method = build_method(dl.PSGD, {"step": 0.1, "schedule": {"name": "cosine", "warmup": 20}})
    with pytest.raises(InputError, match="add `iterations`"):
        dl.simulate(method, PROBLEM, NETWORK, 30)


def test_only_a_missing_horizon_is_completed(schedule_file):
    for name in "cosine", f"{schedule_file}:ramp":
        settings = {"step": 0.1, "batch": 8, "schedule": name}
        completed = complete_schedule(dl.PSGD, settings, lambda method: 10 * method.batch)
        assert completed == settings | {"schedule": {"name": name, "iterations": 80}}
    for schedule in None, "auto", "constant", f"{schedule_file}:halve", {"name": "cosine", "iterations": 3}:
        settings = {"step": 0.1, "schedule": schedule}
        assert complete_schedule(dl.PSGD, settings, pytest.fail) == settings


def assert_horizon_matches_run(method, network=NETWORK, clock=None, **limits):
    trace = dl.simulate(method, PROBLEM, network, clock=clock, record_every=10**9, **limits)
    assert count_iterations(method, PROBLEM, network, Budget(limits, clock), clock) == trace.iteration.max()


@pytest.mark.filterwarnings("ignore::dgetlab.RunWarning")
@pytest.mark.parametrize("name", METHODS)
def test_horizon_is_the_last_iteration_of_a_run(name):
    assert_horizon_matches_run(METHODS[name](step=0.01), samples=100_000)
    assert_horizon_matches_run(METHODS[name](step=0.01), rounds=150)


def test_horizon_of_irregular_and_combined_budgets():
    assert_horizon_matches_run(dl.DGET(0.01, batch=1, epoch=300), samples=6000)
    assert_horizon_matches_run(dl.PSGD(0.01), dl.Network(nx.path_graph(4), dropout=0.3), bits=100_000)
    assert_horizon_matches_run(dl.PSGD(0.01), iterations=100, rounds=300)
    assert_horizon_matches_run(dl.PSGD(0.01), iterations=300, rounds=100)
    assert_horizon_matches_run(dl.PSGD(0.01), clock=dl.Clock(gradient=1e-5, latency=1e-3), seconds=0.5)


def test_horizon_of_constant_costs_is_extrapolated():
    budget = Budget({"samples": 12 * 10**9 + 1})
    assert count_iterations(dl.PSGD(0.01, batch=3), PROBLEM, NETWORK, budget) == 10**9 + 1


def test_horizon_ignores_overflow():
    assert count_iterations(dl.DGD(1e30), PROBLEM, NETWORK, Budget({"rounds": 50})) == 50


def test_budget_that_is_never_spent_is_rejected():
    with pytest.raises(InputError, match="stopped spending"):
        count_iterations(dl.ProxSkip(0.01, probability=1e-12), PROBLEM, NETWORK, Budget({"rounds": 5}))
