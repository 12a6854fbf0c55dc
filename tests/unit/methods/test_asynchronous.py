"""The asynchronous methods agree with a plain event loop, with identities and with the theory of delays."""

import heapq
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

import dgetlab as dl
from dgetlab.network.timeline import Timeline
from dgetlab.problem.linear.backend import LinearBackend
from helpers.method_cases import (
    HESSIANS,
    HETEROGENEOUS_PROBLEM,
    LINEAR_TERMS,
    MESSAGE_BITS,
    PATH_NETWORK,
    PROBLEM,
    assert_close,
)
from helpers.reference import make_path_network, make_small_problem

RANDOM_CLOCK = dl.Clock(gradient=0.01, latency=0.1, distribution="exponential", stragglers=0.2)
ASYNCHRONOUS_METHODS = [dl.AsyncSGD(0.1, 3), dl.FedBuff(0.1, 2, 3), dl.ADPSGD(0.1, 3)]


@dataclass
class UserAsyncSGD:
    step: float
    batch: int = 3
    needs = dl.Needs(asynchronous=True)

    def iterate(self, x, oracle, network):
        copies = x.copy()
        for arrival in network.arrivals(x, gradients=self.batch):
            x = x - self.step * oracle.node_gradient(copies[arrival.index], arrival.node, self.batch)
            copies[arrival.index] = x[:, :1]
            yield x


def run_event_loop(method, durations, arrival_count):
    """Return the server's last iterate, and each arrival's time and staleness, for full gradients from 0."""
    x = np.zeros(3)
    update_count = 0
    buffer = []
    history = []
    queue = [(duration, node, 0, 0, x) for node, duration in enumerate(durations)]
    heapq.heapify(queue)
    for iteration in range(arrival_count):
        seconds, node, read_iteration, read_update_count, start = heapq.heappop(queue)
        staleness = iteration - read_iteration
        u = start
        for _ in range(getattr(method, "local_steps", 1)):
            u = u - method.step * (HESSIANS[node] @ u - LINEAR_TERMS[node])
        if isinstance(method, dl.FedBuff):
            buffer.append((u - start) / (1 + update_count - read_update_count) ** 0.5)
            if len(buffer) == method.buffer_size:
                x = x + method.server_step * np.mean(buffer, axis=0)
                update_count += 1
                buffer = []
        else:
            x = x + (u - start) * (4 / max(4, staleness) if method.delay_adaptive else 1)
        heapq.heappush(queue, (seconds + durations[node], node, iteration + 1, update_count, x))
        history.append((seconds, staleness))
    return x, np.array(history)


@pytest.mark.parametrize(
    "method",
    [
        dl.AsyncSGD(0.05, None),
        dl.AsyncSGD(0.05, None, delay_adaptive=True),
        dl.FedBuff(0.05, 3, None, local_steps=2, server_step=0.7),
    ],
)
@settings(max_examples=4, derandomize=True, deadline=None)
@given(slowness=st.lists(st.integers(1, 9), min_size=4, max_size=4))
def test_server_method_matches_event_loop(method, slowness):
    clock = dl.Clock(gradient=0.25, latency=1.5, slowness=slowness)
    options = {"clock": clock, "start": np.zeros(3), "record_every": 1, "return_final": True}
    trace, x = dl.simulate(method, HETEROGENEOUS_PROBLEM, PATH_NETWORK, 140, **options)
    gradient_count = 20 * getattr(method, "local_steps", 1)
    expected_x, history = run_event_loop(method, [gradient_count * 0.25 * s + 3 for s in slowness], 140)
    assert_close(x[0], np.tile(expected_x, (4, 1)))
    assert trace[["seconds", "staleness"]].to_numpy()[1:].tolist() == history.tolist()
    assert trace.gradients.tolist() == [gradient_count * t for t in range(141)]


@pytest.mark.parametrize("sampling", ["with_replacement", "reshuffle"])
@pytest.mark.parametrize("method", [dl.AsyncSGD(0.1, 3), dl.FedBuff(0.1, 1, 3, local_steps=1)])
def test_one_worker_is_centralized_sgd(method, sampling):
    arguments = (make_small_problem(nodes=1), make_path_network(1), 200, 2)
    options = {"clock": RANDOM_CLOCK, "sampling": sampling}
    expected = dl.simulate(dl.CentralizedSGD(0.1, 3), *arguments, **options).drop(columns="status")
    assert_close(dl.simulate(method, *arguments, **options)[expected.columns], expected)


def test_seeds_share_each_arrival_on_a_large_network(monkeypatch):
    lane_counts = set()
    compute_gradient = LinearBackend.compute_node_gradient

    def record_lane_count(backend, x, *args):
        lane_counts.add(len(x))
        return compute_gradient(backend, x, *args)

    monkeypatch.setattr(LinearBackend, "compute_node_gradient", record_lane_count)
    dl.simulate(
        dl.AsyncSGD(0.1, 2),
        dl.Problem(dl.partition(dl.synthetic(3002, 20), 1000), dl.Logistic()),
        make_path_network(1000),
        5,
        10,
    )
    assert max(lane_counts) == 10


@settings(max_examples=15, derandomize=True, deadline=None)
@given(slowness=st.lists(st.integers(1, 4), min_size=1, max_size=19))
def test_arrivals_follow_a_heap_with_ties_by_index(slowness):
    node_count = len(slowness)
    queue = sorted((duration, node, 0) for node, duration in enumerate(slowness))
    expected = []
    for iteration in range(150):
        seconds, node, read_iteration = heapq.heappop(queue)
        expected.append([seconds, iteration - read_iteration])
        heapq.heappush(queue, (seconds + slowness[node], node, iteration + 1))
    problem = dl.make_quadratics(node_count, 2)
    clock = dl.Clock(gradient=1.0, slowness=slowness)
    trace = dl.simulate(
        dl.AsyncSGD(0.001, 1), problem, make_path_network(node_count), 150, clock=clock, record_every=1
    )
    assert trace[["seconds", "staleness"]].to_numpy()[1:].tolist() == expected


def test_overflow_of_the_neighbor_ends_the_run():
    class NeighborOverflow:
        needs = dl.Needs(asynchronous=True)

        def iterate(self, x, oracle, network):
            for iteration, arrival in enumerate(network.arrivals(x, gradients=1, pairwise=True), start=1):
                x[arrival.index] -= 0.01 * oracle.node_gradient(x[arrival.index], arrival.node, 1)
                if iteration == 3:
                    x[arrival.neighbor_index] = np.nan
                yield x

    trace = dl.simulate(NeighborOverflow(), dl.make_quadratics(50, 3), dl.Network(nx.complete_graph(50)), 20)
    assert trace.iloc[-1][["iteration", "status"]].tolist() == [3, "diverged"]


def test_equal_times_give_cyclic_arrivals():
    trace = dl.simulate(dl.AsyncSGD(0.1, 3), PROBLEM, PATH_NETWORK, 7, record_every=1)
    assert trace.staleness.tolist() == [0, 0, 1, 2, 3, 3, 3, 3]
    assert trace.iloc[-1][["samples", "rounds", "bits"]].tolist() == [21, 7, 14 * MESSAGE_BITS]


def test_order_of_tied_arrivals_is_independent_of_the_unit_of_time():
    clocks = [dl.Clock(gradient=unit, slowness=(1, 3, 7, 100)) for unit in (1, 0.1, 1e-3)]
    arguments = (dl.AsyncSGD(0.01, 1), PROBLEM, PATH_NETWORK, 3000)
    traces = [
        dl.simulate(*arguments, clock=clock, record_every=100).drop(columns="seconds") for clock in clocks
    ]
    assert traces[0].equals(traces[1]) and traces[0].equals(traces[2])


@pytest.mark.parametrize("method_class", [dl.AsyncSGD, dl.FedBuff, dl.ADPSGD])
def test_each_node_takes_its_own_step(method_class):
    problem = dl.Problem(dl.Shards([[1.0], [2.0]], [1, 2], [1, 1]), dl.LeastSquares())
    equal_problem = dl.Problem(dl.Shards([[1.0], [1.0]], [1, 1], [1, 1]), dl.LeastSquares())
    options = {"network": make_path_network(2), "iterations": 11, "seeds": 3, "return_final": True}
    _, actual = dl.simulate(method_class(np.array([[0.2], [0.05]])), problem, **options)
    assert_close(actual, dl.simulate(method_class(0.2), equal_problem, **options)[1])


def test_async_sgd_weights_each_node_by_its_speed():
    slowness = np.array([1, 2, 4, 8])
    clock = dl.Clock(gradient=1, slowness=tuple(slowness))
    options = {"clock": clock, "start": np.zeros(3), "return_final": True}
    step = dl.CosineDecay(0.01, 3000)
    _, x = dl.simulate(dl.AsyncSGD(step, None), HETEROGENEOUS_PROBLEM, PATH_NETWORK, 3000, **options)
    expected = np.linalg.solve(np.tensordot(1 / slowness, HESSIANS, 1), 1 / slowness @ LINEAR_TERMS)
    assert_close(x[0, 0], expected, tolerance=2e-3)


@pytest.mark.parametrize(("factor", "is_stable"), [(0.95, True), (1.05, False)])
def test_stability_limit_of_a_constant_delay(factor, is_stable):
    problem = dl.Problem(dl.partition(dl.Dataset([[1.0]], [0]), 4, "replicated"), dl.LeastSquares())
    limit = 2 * np.sin(np.pi / (4 * 3 + 2))
    trace = dl.simulate(dl.AsyncSGD(factor * limit, 1), problem, PATH_NETWORK, 1000, start=[1.0])
    assert (trace.loss.iloc[-1] < trace.loss.iloc[0]) == is_stable


def test_adpsgd_matches_event_loop_on_two_nodes():
    problem = dl.Problem(dl.Shards([[1.0], [2.0]], [1, -2], [1, 1]), dl.LeastSquares())
    clock = dl.Clock(gradient=1, latency=0.5, slowness=(1, 3))
    options = {"clock": clock, "start": [[0.0], [4.0]], "return_final": True}
    trace, actual = dl.simulate(dl.ADPSGD(0.1, 1), problem, make_path_network(2), 9, **options)
    events = sorted((k * duration, node) for node, duration in enumerate([1.5, 3.5]) for k in range(1, 10))[
        :9
    ]
    x = [0.0, 4.0]
    stale_x = list(x)
    for _, node in events:
        x = [sum(x) / 2] * 2
        x[node] -= 0.1 * [stale_x[0] - 1, 4 * stale_x[1] + 4][node]
        stale_x[node] = x[node]
    assert_close(actual.ravel(), x)
    assert trace.iloc[-1][["seconds", "rounds", "bits"]].tolist() == [events[-1][0], 9, 9 * 2 * 64]


def test_pairwise_arrivals_draw_neighbors_uniformly():
    channel = dl.Channel(dl.Network(nx.star_graph(3)), range(300))
    channel.costs.staleness = np.zeros(300, int)
    arrivals = channel.arrivals(np.zeros(1), 1, pairwise=True)
    assert np.bincount(next(arrivals).neighbor_index[1].ravel()) == pytest.approx(
        [0, 100, 100, 100], rel=0.25
    )
    channel.costs.gradients = 1
    assert not next(arrivals).neighbor_index[1].any()


@pytest.mark.parametrize(
    ("name", "law"),
    [
        ("exponential", scipy.stats.expon()),
        ("uniform", scipy.stats.uniform(0, 2)),
        ("half_normal", scipy.stats.halfnorm(scale=np.sqrt(np.pi / 2))),
    ],
)
def test_random_durations_follow_their_law(name, law):
    slowdowns = Timeline(dl.Clock(gradient=1, distribution=name), [0], 1, 1).draw_slowdowns(5000, None)
    assert law.mean() == pytest.approx(1)
    assert scipy.stats.kstest(slowdowns[0], law.cdf).pvalue > 0.01


def test_synchronous_round_waits_for_the_slowest_random_duration():
    clock = dl.Clock(gradient=1, distribution="exponential")
    trace = dl.simulate(
        dl.CentralizedSGD(0.01, 1), PROBLEM, PATH_NETWORK, 1000, 4, clock=clock, record=[1000]
    )
    assert trace.seconds.mean() / 1000 == pytest.approx(1 + 1 / 2 + 1 / 3 + 1 / 4, rel=0.03)


@pytest.mark.parametrize("method", ASYNCHRONOUS_METHODS)
@pytest.mark.parametrize("problem", [PROBLEM, lambda seed: make_small_problem()], ids=["shared", "per_seed"])
def test_trace_depends_only_on_its_seed(method, problem):
    options = {"seconds": 9, "clock": RANDOM_CLOCK}
    together = dl.simulate(method, problem, PATH_NETWORK, seeds=3, **options)
    alone = dl.simulate(method, PROBLEM, PATH_NETWORK, seeds=[1], **options)
    assert together[together.seed == 1].reset_index(drop=True).equals(alone)


@pytest.mark.filterwarnings("error")
def test_user_method_equals_the_builtin_one():
    arguments = (PROBLEM, PATH_NETWORK, 150, 3)
    expected = dl.simulate(dl.AsyncSGD(0.1, 3), *arguments, clock=RANDOM_CLOCK)
    assert dl.simulate(UserAsyncSGD(0.1), *arguments, clock=RANDOM_CLOCK).equals(expected)


@pytest.mark.parametrize(
    ("run_job", "is_declared", "expected"),
    [
        (lambda x, oracle, network: oracle.sampled(x, 3), True, "exactly the `gradients`"),
        (lambda x, oracle, network: network.mix(x), True, "cannot mix or average"),
        (lambda x, oracle, network: x, False, "must declare"),
    ],
)
def test_contract_violation_is_rejected(run_job, is_declared, expected):
    class Violating:
        needs = dl.Needs(asynchronous=is_declared)

        def iterate(self, x, oracle, network):
            for _ in network.arrivals(x, 3):
                yield run_job(x, oracle, network)

    with pytest.raises(dl.InputError, match=expected):
        dl.simulate(Violating(), PROBLEM, PATH_NETWORK, 5)


@pytest.mark.parametrize("method_class", [dl.AsyncSGD, dl.FedBuff, dl.ADPSGD])
def test_overflow_is_reported_at_the_same_arrival_whatever_is_recorded(method_class):
    arguments = (method_class(1e6), HETEROGENEOUS_PROBLEM, PATH_NETWORK, 500)
    last_rows = [dl.simulate(*arguments, record_every=spacing).iloc[-1] for spacing in (1, 500)]
    assert last_rows[0].status == "diverged" and last_rows[0].equals(last_rows[1])


def test_unsupported_options_are_rejected():
    with pytest.raises(dl.InputError, match="would replace the column 'staleness'"):
        dl.simulate(dl.PSGD(0.1), PROBLEM, PATH_NETWORK, 5, metrics={"staleness": dl.loss_at_mean})
    with pytest.raises(dl.InputError, match="without delay"):
        dl.simulate(dl.AsyncSGD(0.1), PROBLEM, dl.Network(nx.path_graph(4), delay=1), 5)
    with pytest.raises(dl.InputError, match="`ratios`"):
        dl.simulate(dl.AsyncSGD(0.1), PROBLEM, PATH_NETWORK, 5, clock=dl.Clock(1, 1, ratios=[10]))
