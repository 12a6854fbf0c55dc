"""The recipe for a new aggregator in CONTRIBUTING.md: one class serves every method's graph and server rounds."""

import networkx as nx
import numpy as np
import pytest

import dgetlab as dl
from dgetlab.methods import METHODS
from helpers.method_cases import SYNCHRONOUS_METHODS
from helpers.reference import compute_reference_gradient, make_small_problem, simulate_final_iterates

NODE_COUNT = 6
STEP = 0.1
PROBLEM = make_small_problem(nodes=NODE_COUNT)
X = np.random.default_rng(0).standard_normal((3, NODE_COUNT, 7))
GRAPH = nx.wheel_graph(NODE_COUNT)
NETWORK_OPTIONS = {
    "static": {"graph": GRAPH},
    "failures": {"graph": GRAPH, "drop": 0.3, "dropout": 0.2},
    "directed": {
        "graph": nx.DiGraph([*nx.cycle_graph(NODE_COUNT).edges, (5, 0), (1, 0), (3, 0)]),
        "drop": 0.2,
    },
    "sequence": {"graph": [GRAPH, nx.star_graph(NODE_COUNT - 1)]},
    "gossip": {"graph": dl.Gossip(GRAPH)},
}


class CoordinateMedian:
    """Replaces the neighbours' weighted mean, and the server's mean, by the coordinate-wise median."""

    def aggregate_neighbors(self, messages, operator, link_mask):
        inbox = operator.gather(messages, link_mask)
        medians = compute_masked_median(inbox.messages, inbox.is_received, axis=2)
        neighbor_weights = inbox.weights.sum(axis=2)
        return inbox.self_weights[..., None] * messages + neighbor_weights[..., None] * medians

    def aggregate_participants(self, messages, node_mask):
        medians = compute_masked_median(messages, node_mask, axis=1)
        return np.repeat(medians[:, None], messages.shape[1], axis=1)


def compute_masked_median(values, mask, axis):
    is_missing = np.broadcast_to(~mask[..., None], values.shape)
    return np.ma.median(np.ma.array(values, mask=is_missing), axis=axis).filled(0.0)


def make_median_network(graph, **options):
    network = dl.Network(graph, **options)
    network.aggregator = CoordinateMedian()
    return network


def aggregate_per_node(matrix, x):
    results = []
    for node, row in enumerate(matrix):
        senders = [sender for sender in np.flatnonzero(row) if sender != node]
        median = np.median(x[senders], axis=0) if senders else 0
        results.append(row[node] * x[node] + row[senders].sum() * median)
    return np.array(results)


@pytest.mark.parametrize("using", [None, "row"])
@pytest.mark.parametrize("options", NETWORK_OPTIONS.values(), ids=NETWORK_OPTIONS)
def test_graph_rounds_match_per_node_loop(options, using):
    channel = dl.Channel(make_median_network(**options), range(3))
    default_channel = dl.Channel(dl.Network(**options), range(3))
    identity = np.tile(np.eye(NODE_COUNT), (3, 1, 1))
    for where in None, np.array([True, False, True]), None, np.zeros(3, bool), None:
        matrices = default_channel.mix(identity, using=using, where=where)
        expected = [aggregate_per_node(matrix, x) for matrix, x in zip(matrices, X, strict=True)]
        np.testing.assert_allclose(channel.mix(X, using=using, where=where), expected, atol=1e-14)


def test_compressed_graph_round_matches_per_node_loop():
    network = make_median_network(GRAPH)
    messages, results = dl.Channel(network, range(3)).send(X, dl.TopK(4))
    expected = [aggregate_per_node(network.weights.toarray(), lane_messages) for lane_messages in messages]
    np.testing.assert_allclose(results, expected, atol=1e-14)


def test_server_rounds_match_per_node_loop():
    channel = dl.Channel(make_median_network(GRAPH), range(3))
    among = np.array([[1, 1, 0, 1, 0, 0], [0, 0, 0, 0, 0, 0], [1, 1, 1, 1, 0, 0]], bool)
    averages = channel.average(X, among)
    messages, upload_results = channel.upload(X, dl.TopK(4), among)
    for lane in 0, 2:
        for node in range(NODE_COUNT):
            np.testing.assert_allclose(averages[lane, node], np.median(X[lane, among[lane]], axis=0))
            np.testing.assert_allclose(
                upload_results[lane, node], np.median(messages[lane, among[lane]], axis=0)
            )
    np.testing.assert_array_equal(averages[1], X[1])


def test_simulated_methods_match_per_node_loops():
    network = make_median_network(GRAPH)
    start = np.tile(X[0, 0], (NODE_COUNT, 1))
    graph_x = start
    server_x = start
    for _ in range(8):
        mixed = aggregate_per_node(network.weights.toarray(), graph_x)
        graph_x = mixed - STEP * compute_reference_gradient(PROBLEM, graph_x)
        server_x = server_x - STEP * np.median(compute_reference_gradient(PROBLEM, server_x), axis=0)
    for method, expected in (dl.DGD(STEP), graph_x), (dl.CentralizedSGD(STEP, None), server_x):
        actual = simulate_final_iterates(method, PROBLEM, network, 8, start=start)[0]
        np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("name", SYNCHRONOUS_METHODS)
def test_aggregator_changes_every_method_but_not_its_costs(name):
    method = METHODS[name](STEP)
    default_trace, default_x = dl.simulate(method, PROBLEM, dl.Network(GRAPH), 20, return_final=True)
    trace, x = dl.simulate(method, PROBLEM, make_median_network(GRAPH), 20, return_final=True)
    assert abs(x - default_x).max() > 1e-6
    cost_columns = ["samples", "rounds", "bits"]
    assert trace[cost_columns].equals(default_trace[cost_columns])


@pytest.mark.parametrize("name", SYNCHRONOUS_METHODS)
def test_median_of_two_nodes_equals_default_for_every_method(name):
    method = METHODS[name](STEP)
    problem = make_small_problem(nodes=2)
    graph = nx.path_graph(2)
    actual = simulate_final_iterates(method, problem, make_median_network(graph))
    np.testing.assert_allclose(
        actual, simulate_final_iterates(method, problem, dl.Network(graph)), atol=1e-10
    )


def test_with_laziness_preserves_aggregator():
    network = make_median_network(GRAPH)
    assert network.with_laziness(0.5).aggregator is network.aggregator
