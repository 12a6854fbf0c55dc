"""The call limit, the memory budget, cancellation, the watchdog and the back end's hints."""

import math
import signal
import threading
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from unittest import mock

import pytest

import dgetlab as dl
from dgetlab.core.control import RunControl
from dgetlab.simulation import scheduler
from dgetlab.simulation.watchdog import PROX_TIMEOUT_ITERATIONS, STALL_TIMEOUT_ITERATIONS, Watchdog
from helpers.reference import make_path_network, make_small_problem
from helpers.user_methods import assert_traces_equal, make_method

pytestmark = pytest.mark.filterwarnings("error")
PROBLEM = make_small_problem()
NETWORK = make_path_network()


@dataclass(frozen=True)
class DelayedYield:
    call_count: float

    def iterate(self, x, oracle, network):
        for index in count():
            x = network.mix(x)
            if index >= self.call_count:
                yield x


@pytest.fixture
def forced_threading(monkeypatch):
    monkeypatch.setattr(scheduler, "MIN_ELEMENTS_PER_WORKER", 1)
    monkeypatch.setattr(scheduler, "MIN_PARALLEL_WORK", 1)


def override_hints(monkeypatch, **hints):
    monkeypatch.setattr(type(PROBLEM.backend), "hints", replace(PROBLEM.backend.hints, **hints))


def test_call_limit_stops_only_a_method_exceeding_it(monkeypatch):
    monkeypatch.setattr(scheduler, "RunControl", partial(RunControl, max_call_count=9000))
    with pytest.raises(dl.InputError, match=r"9,000 calls .* without yielding"):
        dl.simulate(DelayedYield(math.inf), PROBLEM, NETWORK, rounds=10)
    with pytest.warns(dl.RunWarning, match="overshot its budget of 10 rounds.*8,001"):
        assert dl.simulate(DelayedYield(8000), PROBLEM, NETWORK, rounds=10).rounds.iloc[-1] == 8001


def test_exceeded_memory_budget_restarts_with_smaller_groups(monkeypatch):
    method = dl.PSGD(0.1, batch=50)
    expected = dl.simulate(method, PROBLEM, NETWORK, 5, 8)
    monkeypatch.setattr(scheduler, "MEMORY_BUDGET", 1000)
    with mock.patch.object(scheduler, "GroupLoop", wraps=scheduler.GroupLoop) as group_loop:
        assert_traces_equal(dl.simulate(method, PROBLEM, NETWORK, 5, 8), expected)
    assert [len(call.args[1]) for call in group_loop.call_args_list] == [8, 2, 2, 2, 2]


@pytest.mark.usefixtures("forced_threading")
@pytest.mark.parametrize("thread_count", [1, 2, 5])
def test_interrupt_cancels_all_threads_between_iterates(thread_count):
    call_counter = count(1)

    def update(x, g, t, oracle, network):
        while t > 200:
            network.mix(x)
            if next(call_counter) == 100:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return x - g

    initial_thread_count = threading.active_count()
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        dl.simulate(make_method(update), PROBLEM, NETWORK, 1000, 10, threads=thread_count)
    signal.signal(signal.SIGINT, previous_handler)
    assert threading.active_count() <= initial_thread_count + 1  # tqdm may start a thread
    assert next(call_counter) < 100_000


def test_watchdog_visits_each_timeout():
    watchdog = Watchdog(dl.NEXT(0.1), RunControl(), has_nonsmooth_term=False)
    iterations = []
    for used_fraction in (0.0, 0.1, 0.2, 0.3):
        iterations.append(watchdog.next_iteration)
        watchdog.check(watchdog.next_iteration, used_fraction)
    assert iterations == [0, PROX_TIMEOUT_ITERATIONS, STALL_TIMEOUT_ITERATIONS, 2 * STALL_TIMEOUT_ITERATIONS]
    with pytest.raises(dl.InputError, match="stopped spending"):
        watchdog.check(watchdog.next_iteration, 0.3)


@pytest.mark.usefixtures("forced_threading")
@pytest.mark.parametrize(("is_thread_safe", "expected_worker_count"), [(True, 2), (False, 1)])
def test_worker_count_follows_thread_safety_hint(is_thread_safe, expected_worker_count, monkeypatch):
    override_hints(monkeypatch, is_thread_safe=is_thread_safe)
    with mock.patch.object(scheduler, "ThreadPoolExecutor", wraps=scheduler.ThreadPoolExecutor) as executor:
        dl.simulate(dl.PSGD(0.1), PROBLEM, NETWORK, 5, 4, threads=2)
    executor.assert_called_once_with(expected_worker_count)


def test_record_spacing_follows_evaluation_cost_hint(monkeypatch):
    override_hints(monkeypatch, is_evaluation_expensive=True, overhead_row_count=0)
    trace = dl.simulate(dl.PSGD(0.1, batch=1), PROBLEM, NETWORK, 100)
    # An evaluation reads 61 rows and an iteration 4, so 4 times the work of an evaluation takes 61 iterations.
    assert len(trace) == 3
    assert trace.iteration.iloc[1] >= 61
    assert len(dl.simulate(dl.PSGD(0.1, batch=1), PROBLEM, NETWORK, 100, record_every=1)) == 101
