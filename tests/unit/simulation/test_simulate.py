"""The trace, budgets, arguments and resource use of `simulate`."""

import io
import sys
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest

import dgetlab as dl
from dgetlab.compiled import threads
from dgetlab.methods import METHODS
from dgetlab.simulation import progress, scheduler
from helpers.reference import (
    STORAGES,
    make_path_network,
    make_random_dataset,
    make_small_problem,
    simulate_final_iterates,
)
from helpers.user_methods import assert_traces_equal

NETWORK = make_path_network()


@dataclass(frozen=True)
class ConstantDrift:
    step: float

    def iterate(self, x, oracle, network):
        while True:
            x = x + self.step
            yield x, {"doubled": 2 * x}


class FiniteMethod:
    def iterate(self, x, oracle, network):
        yield x


def test_trace_has_documented_columns_and_record_count():
    trace = dl.simulate(dl.PSGD(0.1, 2), make_small_problem(), NETWORK, 5000, seeds=[4, 2])
    expected_columns = "seed iteration samples gradients rounds bits loss gap stationarity consensus status"
    assert list(trace) == expected_columns.split()
    assert list(trace.seed.unique()) == [4, 2]
    recorded_iterations = list(trace[trace.seed == 2].iteration)
    assert recorded_iterations[:3] == [0, 1, 2]
    assert recorded_iterations[-1] == 5000
    assert 130 <= len(recorded_iterations) <= 170


@pytest.mark.parametrize("storage", STORAGES)
def test_trace_is_independent_of_other_seeds_and_threads(storage, monkeypatch):
    problem = make_small_problem(storage, rows=300, features=19)
    method = dl.DGET(2.0, 5, 7)
    expected = dl.simulate(method, problem, NETWORK, 60, [3], record=[60], threads=1)
    monkeypatch.setattr(scheduler, "MIN_ELEMENTS_PER_WORKER", 1)
    monkeypatch.setattr(scheduler, "MIN_PARALLEL_WORK", 1)
    monkeypatch.setattr(threads, "MIN_WORK_PER_THREAD", 1)
    problem = make_small_problem(storage, rows=300, features=19)  # the first problem is fixed to one thread
    cases = [([3], 3), ([9, 3], 1), (range(7), 1), (range(10), 1), (range(29), 1), (range(7), 2)]
    for seeds, thread_count in cases:
        trace = dl.simulate(method, problem, NETWORK, 60, seeds, threads=thread_count)
        assert_traces_equal(trace[(trace.seed == 3) & (trace.iteration == 60)], expected)


@pytest.mark.parametrize("name", METHODS)
def test_builtin_method_has_independent_lanes_and_default_start(name):
    problem = make_small_problem("ones")
    method = METHODS[name](step=dl.Decaying(0.05, 10))
    trace = dl.simulate(method, problem, NETWORK, 25, range(5))
    seed_trace = trace[trace.seed == 2]
    assert_traces_equal(seed_trace, dl.simulate(method, problem, NETWORK, 25, [2]))
    start = np.random.default_rng(2).standard_normal(7)
    first_row = seed_trace.drop(columns=["server_rounds", "staleness"], errors="ignore")[:1]
    assert_traces_equal(first_row, dl.simulate(dl.NEXT(1), problem, NETWORK, 0, [2], start=start))


def test_overflow_ends_only_its_own_lane():
    problem = make_small_problem(objective=dl.LeastSquares())

    def simulate_seeds(seeds, **options):
        return dl.simulate(
            dl.NEXT(3), problem, NETWORK, 60, seeds, start=lambda seed: np.full(7, 1e90**seed), **options
        )

    trace = simulate_seeds([0, 1])
    last_row = trace[trace.seed == 1].iloc[-1]
    assert last_row.status == "diverged"
    assert 0 < last_row.iteration < 60
    assert np.isnan(last_row.gap)
    assert np.isfinite(trace[trace.status == "ok"].gap).all()
    assert_traces_equal(trace[trace.seed == 0], simulate_seeds([0]))
    assert_traces_equal(simulate_seeds([1], record=[60]), trace.tail(1))


@pytest.mark.filterwarnings("ignore::dgetlab.RunWarning")
@pytest.mark.parametrize(("cost", "limit"), [("samples", 1000), ("rounds", 31), ("bits", 10**5)])
def test_seed_ends_at_first_iterate_reaching_budget(cost, limit):
    problem = make_small_problem()
    method = dl.DEAREST(0.1, 2, probability=0.3)
    full_trace = dl.simulate(method, problem, NETWORK, 200, 4, record=range(201))
    limited_trace = dl.simulate(method, problem, NETWORK, seeds=4, **{cost: limit})
    expected = full_trace[full_trace[cost] >= limit].groupby("seed").head(1)
    assert_traces_equal(limited_trace.groupby("seed").tail(1), expected)


def test_step_schedule_starts_at_iteration_zero():
    method = ConstantDrift(dl.Decaying(1, decay=2))
    final_iterates = simulate_final_iterates(method, make_small_problem(), NETWORK, 3, start=np.zeros(7))
    np.testing.assert_allclose(final_iterates, 1 + 2 / 3 + 1 / 2)


def test_metrics_add_columns_without_cost():
    test_set = make_random_dataset(seed=5)
    problem = make_small_problem()
    metrics = {
        "accuracy": dl.accuracy(test_set),
        "at_mean": dl.loss_at_mean,
        "gap_at_mean": dl.gap_at_mean,
        "extras": lambda state: {"doubled": state.extras["doubled"][:, 0, 0]} if state.extras else {},
    }
    start = np.random.default_rng(0).standard_normal((4, 7))
    last_row = dl.simulate(ConstantDrift(0.5), problem, NETWORK, 1, start=start, metrics=metrics).iloc[-1]
    mean = start.mean(axis=0) + 0.5
    row_at_mean = dl.simulate(ConstantDrift(0), problem, NETWORK, 0, start=mean).iloc[0]
    assert last_row.accuracy == np.mean(np.sign(test_set.features @ mean) == test_set.labels)
    assert last_row.at_mean == pytest.approx(row_at_mean.loss)
    assert last_row.gap_at_mean == pytest.approx(row_at_mean.gap + last_row.consensus)
    assert last_row.doubled == 2 * (start[0, 0] + 0.5)
    assert last_row.samples == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"iterations": None}, "give a budget"),
        ({"iterations": -1}, "iterations must be an integer of at least 0, not -1"),
        ({"rounds": 2.5}, "rounds must be an integer of at least 0, not 2.5"),
        ({"seconds": 1.5}, "needs a `clock`"),
        ({"seeds": [1, 1]}, "different.*1 more than once"),
        ({"seeds": [-2]}, "non-negative.*-2"),
        ({"seeds": 0}, "one or more.*not 0"),
        ({"seeds": range(10**9)}, "past the limit"),
        ({"start": np.zeros(6)}, "shape"),
        ({"start": np.full(7, np.nan)}, "NaN"),
        ({"record": [6]}, "last iteration, 5, not 6"),
        ({"record": [1], "record_every": 1}, "both set"),
        ({"record_every": 0}, "record_every must be an integer of at least 1, not 0"),
        ({"network": make_path_network(5)}, "5 nodes"),
        ({"metrics": {"gap": lambda state: state.gap}}, "replace the column"),
        ({"metrics": {"x": lambda state: state.x}}, r"test_simulate.py, line \d+.*one number per lane"),
        ({"method": ConstantDrift(1), "iterations": None, "rounds": 5}, "stopped spending"),
        ({"method": ConstantDrift(np.zeros((2, 1, 1, 1)))}, r"test_simulate.py, line \d+.*must yield"),
        ({"method": FiniteMethod()}, "stopped at iteration 1"),
    ],
)
def test_invalid_argument_is_rejected(options, message):
    arguments = {"method": dl.NEXT(0.1), "problem": make_small_problem(), "network": NETWORK, "iterations": 5}
    with pytest.raises(dl.InputError, match=message):
        dl.simulate(**arguments | options)


@pytest.mark.parametrize(
    ("keyword", "hint"), [("seed", "mean 'seeds'"), ("round", "mean 'rounds'"), ("xyz", "costs are samples")]
)
def test_unknown_keyword_raises_type_error_with_hint(keyword, hint):
    with pytest.raises(TypeError, match=f"unexpected keyword argument '{keyword}'.*{hint}"):
        dl.simulate(dl.NEXT(0.1), make_small_problem(), NETWORK, 5, **{keyword: 3})


@pytest.mark.parametrize(
    "settings", [{"step": 0}, {"step": np.nan}, {"batch": 0}, {"batch": 2.5}, {"epoch": 0}]
)
def test_invalid_method_setting_is_rejected(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        dl.DGET(**{"step": 0.1} | settings)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_bar_requires_a_terminal(is_terminal, monkeypatch):
    stderr = io.StringIO()
    stderr.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    dl.simulate(dl.NEXT(0.1), make_small_problem(), NETWORK, 5)
    assert ("NEXT" in stderr.getvalue()) == is_terminal


def test_peak_memory_is_independent_of_iterations_and_seeds():
    problem = make_small_problem("sparse", rows=40, features=20_000)

    def measure_peak_bytes(iterations, seeds):
        tracemalloc.start()
        dl.simulate(dl.DGET(0.01, 2), problem, make_path_network(), iterations, seeds, threads=1)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    measure_peak_bytes(3, 2)  # fills the caches
    assert max(measure_peak_bytes(100, 2), measure_peak_bytes(10, 20)) < 1.2 * measure_peak_bytes(10, 2)
