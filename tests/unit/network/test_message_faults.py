"""Delays and noise against per-node loops, and all faults with every built-in method."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dgetlab as dl
from dgetlab.analysis.status import get_seed_statuses
from dgetlab.methods import METHODS
from helpers.method_cases import SYNCHRONOUS_METHODS
from helpers.reference import compute_reference_gradient, make_small_problem, simulate_final_iterates

GRAPH = nx.Graph([(0, 1), (1, 2), (2, 3), (0, 2)])
W = dl.Network(GRAPH).weights.toarray()
PROBLEM = make_small_problem()
START = np.random.default_rng(0).standard_normal((4, PROBLEM.features))
STEP = 0.1


def mix_stale(history, delay):
    stale = history[max(0, len(history) - 1 - delay)]
    return np.array(
        [sum(W[i, j] * (history[-1] if i == j else stale)[j] for j in range(4)) for i in range(4)]
    )


def run_iterations(channel, run_round, count):
    results = []
    for iteration in range(count):
        channel.control.iteration = iteration
        results.append(run_round(iteration))
    return np.array(results)


@pytest.mark.parametrize("delay", [0, 1, 3])
def test_delayed_tracking_matches_per_node_loop(delay):
    xs = [START]
    ys = [compute_reference_gradient(PROBLEM, START)]
    for _ in range(9):
        xs.append(mix_stale(xs, delay) - STEP * ys[-1])
        change = compute_reference_gradient(PROBLEM, xs[-1]) - compute_reference_gradient(PROBLEM, xs[-2])
        ys.append(mix_stale(ys, delay) + change)
    actual = simulate_final_iterates(dl.DIGing(STEP), PROBLEM, dl.Network(GRAPH, delay=delay), 9, start=START)
    assert_allclose(actual[0], xs[-1], atol=1e-12)


def test_repeated_first_message_biases_the_limit_of_tracking():
    # The limit has the mean gradient −k Σ ω_i g_i(x⁰)/m, where ω_i is the weight that other nodes give to node i.
    problem = dl.Problem(PROBLEM.shards, dl.LeastSquares())
    x = simulate_final_iterates(dl.DIGing(0.05), problem, dl.Network(GRAPH, delay=2), 4000, start=START)
    expected = -2 * (1 - W.diagonal()) @ problem.gradient(START[None])[0] / 4
    assert_allclose(problem.gradient(x[:1])[0].mean(axis=0), expected, atol=1e-6)


def test_delayed_server_gives_delayed_gradient_descent():
    # The nodes start apart, so the first iteration has a round that sends x and not a gradient.
    xs = [np.tile(START.mean(axis=0), (4, 1))]
    for iteration in range(9):
        xs.append(xs[-1] - STEP * compute_reference_gradient(PROBLEM, xs[max(0, iteration - 2)]).mean(axis=0))
    network = dl.Network(GRAPH, delay=2)
    actual = simulate_final_iterates(dl.CentralizedSGD(STEP, None), PROBLEM, network, 9, start=START)
    assert_allclose(actual[0], xs[-1], atol=1e-12)


def test_delay_counts_iterations_and_keeps_variables_apart():
    channel = dl.Channel(dl.Network(nx.path_graph(2), delay=2), [0])

    def send_three_variables(iteration):
        if iteration % 3 == 0:
            channel.mix(np.full((1, 2, 1), -1.0))
        return [
            channel.gather(np.full((1, 2, 1), iteration + offset)).messages[0, 0, 0, 0] for offset in (0, 50)
        ]

    expected = np.array([0, 0, 0, 1, 2, 3])[:, None] + [0, 50]
    assert_array_equal(run_iterations(channel, send_three_variables, 6), expected)


def test_node_that_skips_rounds_is_represented_by_its_latest_old_message():
    channel = dl.Channel(dl.Network(nx.path_graph(2), delay=2), [0, 1])
    upload_iterations = [[1, 2, 3, 8, 9, 10], [3, 5, 9]]

    def upload_iteration(iteration):
        among = np.array([[iteration in iterations, False] for iterations in upload_iterations])
        if not among.any():
            return [np.nan, np.nan]
        return channel.average(np.full((2, 2, 1), float(iteration)), among)[:, 0, 0]

    received = run_iterations(channel, upload_iteration, 11)
    assert received[upload_iterations[0], 0].tolist() == [1, 1, 1, 3, 3, 8]
    assert received[upload_iterations[1], 1].tolist() == [3, 3, 5]


def test_random_delays_are_uniform_independent_and_shared_within_a_round():
    channel = dl.Channel(dl.Network(nx.path_graph(2), delay=(1, 3)), range(40))

    def measure_ages(iteration):
        stamps = np.full((40, 2, 1), float(iteration))
        return 2 * (iteration - np.array(channel.mix(stamps, stamps))[..., 0])

    ages = run_iterations(channel, measure_ages, 60)[3:]
    assert_array_equal(ages[:, 0], ages[:, 1])
    assert_allclose([np.mean(ages == age) for age in (1, 2, 3)], 1 / 3, atol=0.03)
    assert np.mean(ages[..., 0] == ages[..., 1]) == pytest.approx(1 / 3, abs=0.04)


def test_history_past_the_memory_limit_is_rejected():
    with pytest.raises(dl.InputError, match="stored values of delayed messages"):
        dl.Channel(dl.Network(GRAPH, delay=10_000), [0]).mix(np.zeros((1, 4, 2500)))


@pytest.mark.parametrize("delay", [1, 3])
def test_accumulated_increments_equal_stale_sums(delay):
    increments = np.random.default_rng(0).standard_normal((9, 1, 4, 2))
    channel = dl.Channel(dl.Network(GRAPH, delay=delay), [0])
    received = run_iterations(channel, lambda t: channel.send(increments[t], None, increments=True)[1], 9)
    sums = increments.cumsum(axis=0)[:, 0]
    expected = [mix_stale(sums[: t + 1], delay) for t in range(9)]
    assert_allclose(received.cumsum(axis=0)[:, 0], expected, atol=1e-12)


@pytest.mark.parametrize("delay", [2, (0, 3)])
@pytest.mark.parametrize("uses_server", [False, True])
def test_each_increment_arrives_exactly_once(delay, uses_server):
    # The increment of iteration t is the unit vector t. The last 4 iterations send 0, from all nodes.
    channel = dl.Channel(dl.Network(GRAPH, delay=delay), range(3))
    is_sender = np.random.default_rng(0).random((24, 3, 4 if uses_server else 1)) < 0.5
    is_sender[20:] = True
    increments = np.eye(24, 20)[:, None, None] * np.broadcast_to(is_sender, (24, 3, 4))[..., None]

    def send_increment(t):
        if not uses_server:
            return channel.send(increments[t], None, is_sender[t, :, 0], increments=True)[1]
        mean = channel.upload(increments[t], None, is_sender[t], increments=True)[1]
        return mean * is_sender[t].mean(axis=1)[:, None, None]

    received = run_iterations(channel, send_increment, 24)
    matrix = np.full((4, 4), 0.25) if uses_server else W
    assert received.min() >= 0
    assert_allclose(received.sum(axis=0), matrix @ increments.sum(axis=0), atol=1e-12)


@pytest.mark.parametrize("delay", [1, (0, 3)])
@pytest.mark.parametrize("method_class", [dl.ChocoSGD, dl.BEER])
def test_delayed_increments_preserve_consensus(method_class, delay):
    network = dl.Network(GRAPH, delay=delay)
    x = simulate_final_iterates(method_class(1e-14), PROBLEM, network, 30, start=np.ones(START.shape))
    assert_allclose(x, 1, atol=1e-9)


@pytest.mark.parametrize("delay", [2, (0, 2)])
@pytest.mark.parametrize(
    "method",
    [
        dl.EF21(0.02, compressor=dl.TopK(1)),
        dl.EF21(0.02, participation=0.5),
        dl.SCAFFOLD(0.01, batch=None, local_steps=2),
        dl.FedDyn(0.02, batch=None, mu=10),
        dl.FedMiD(0.02, batch=None, local_steps=1),
    ],
)
def test_delay_does_not_bias_the_limit_of_server_methods(method, delay):
    network = dl.Network(nx.cycle_graph(6), delay=delay)
    trace = dl.simulate(method, dl.make_quadratics(6, dimension=3), network, 1500, record=[1500])
    assert trace.gap.iloc[-1] < 1e-16


def test_noise_affects_only_received_messages():
    channel = dl.Channel(dl.Network(GRAPH, noise=0.5), [0])
    zeros = np.zeros((1, 4, 20_000))
    link_weights = W - np.diag(W.diagonal())
    assert_allclose(np.cov(channel.mix(zeros)[0]), 0.25 * link_weights @ link_weights.T, atol=2e-3)
    means = channel.average(zeros)[0]
    assert means.std() == pytest.approx(0.5 / 2, rel=0.02)
    assert (means == means[0]).all()
    assert not zeros.any()


@pytest.mark.parametrize("name", SYNCHRONOUS_METHODS)
def test_faults_change_every_method_but_not_its_costs_or_other_seeds(name):
    byzantine = dl.Byzantine([1], "alie")
    network = dl.Network(GRAPH, delay=(0, 2), noise=0.01, byzantine=byzantine, aggregator="geometric_median")
    options = {"iterations": 12, "record": [12], "return_final": True}
    method = METHODS[name](STEP)
    trace, x = dl.simulate(method, PROBLEM, network, seeds=3, **options)
    plain_trace, plain_x = dl.simulate(method, PROBLEM, dl.Network(GRAPH), seeds=3, **options)
    assert abs(x - plain_x).max() > 1e-6
    assert trace[["samples", "rounds", "bits"]].equals(plain_trace[["samples", "rounds", "bits"]])
    assert_array_equal(dl.simulate(method, PROBLEM, network, seeds=[2], **options)[1][0], x[2])


@pytest.mark.parametrize("graph", ["gossip", "ou_equidyn", "od_equidyn", "base"])
def test_lanes_that_skip_rounds_do_not_affect_others(graph):
    network = dl.Network(
        dl.named_graph(graph, 5),
        drop=0.2,
        burst=3,
        dropout=0.1,
        delay=(0, 2),
        noise=0.1,
        byzantine=dl.Byzantine(1),
        aggregator="clipped_gossip",
    )
    x = np.random.default_rng(0).standard_normal((12, 3, 5, 2))
    where = np.random.default_rng(1).random((12, 3)) < 0.5
    assert not where.any(axis=1).all()

    def run_lanes(lanes):
        channel = dl.Channel(network, lanes)
        return run_iterations(channel, lambda t: channel.mix(x[t, lanes], where=where[t, lanes]), 12)

    assert_array_equal(run_lanes([0, 1, 2])[:, 1], run_lanes([1])[:, 0])


@pytest.mark.parametrize(("step_fraction", "is_stable"), [(0.9, True), (1.1, False), (6, False)])
def test_step_past_the_stability_limit_of_a_delay_is_not_reported_as_ok(step_fraction, is_stable):
    # With the delay D, gradient descent on a quadratic is stable only if step · L < 2 sin(π/(4D + 2)).
    problem = dl.Problem(PROBLEM.shards, dl.LeastSquares())
    points = np.repeat(np.eye(problem.features + 1, problem.features)[:, None], 4, axis=1)
    gradients = problem.gradient(points).mean(axis=1)
    smoothness = np.linalg.eigvalsh(gradients[:-1] - gradients[-1])[-1]
    method = dl.CentralizedSGD(step_fraction * 2 * np.sin(np.pi / 14) / smoothness, None)
    trace = dl.simulate(method, problem, dl.Network(GRAPH, delay=3), 1500)
    assert (get_seed_statuses(trace)[0] == "ok") == is_stable


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delay": -1}, "delay must be"),
        ({"delay": 1.5}, "delay must be"),
        ({"delay": (3, 1)}, "low <= high"),
        ({"delay": 10**9}, "iterations of delay are past the limit of 10,000"),
        ({"noise": -0.1}, "noise must be"),
        ({"byzantine": 2}, r"Byzantine\(nodes, attack\)"),
    ],
)
def test_invalid_fault_is_rejected(options, message):
    with pytest.raises(dl.InputError, match=message):
        dl.simulate(dl.DGD(STEP), PROBLEM, dl.Network(GRAPH, **options), 3)
