"""Weighted and drawn sequences, bursty failures, and the weighted mean at a server."""

from functools import reduce

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dgetlab as dl
from dgetlab.core.costs import CostCounter
from dgetlab.network.sequences import GraphSequence
from dgetlab.network.timeline import Timeline

FIRST = np.array([[0.7, 0.3, 0], [0.3, 0.7, 0], [0, 0, 1]])
SECOND = np.array([[0.9, 0, 0.1], [0, 0.6, 0.4], [0.1, 0.4, 0.5]])
SHIFT = (np.eye(3) + 3 * np.roll(np.eye(3), 1, axis=1)) / 4


def observe_rounds(network, round_count, seeds=(0,), using=None):
    """Return the applied matrices, of shape (rounds, lanes, nodes, nodes), and the costs."""
    channel = dl.Channel(network, seeds)
    identity = np.tile(np.eye(network.nodes), (len(seeds), 1, 1))
    return np.array([channel.mix(identity, using=using) for _ in range(round_count)]), channel.costs


def count_messages(matrices):
    return (matrices * (1 - np.eye(matrices.shape[-1])) != 0).sum(axis=(0, 2, 3))


def test_list_of_matrices_repeats_and_charges_its_links():
    matrices, costs = observe_rounds(dl.Network([FIRST, SECOND]), 5)
    assert_allclose(matrices[:, 0], [FIRST, SECOND, FIRST, SECOND, FIRST], atol=1e-15)
    assert costs.bits == (3 * 2 + 2 * 4) * 3 * 64


def test_random_order_draws_uniformly_from_each_seed():
    network = dl.Network(GraphSequence([FIRST, SECOND, SHIFT], "random"))
    matrices, costs = observe_rounds(network, 600, [3, 8])
    for matrix in FIRST, SECOND, SHIFT:
        assert_allclose(np.isclose(matrices, matrix).all(axis=(2, 3)).mean(axis=0), 1 / 3, atol=0.07)
    assert_array_equal(costs.bits, count_messages(matrices) * 3 * 64)
    assert_array_equal(matrices[:30, 1], observe_rounds(network, 30, [8])[0][:, 0])
    assert_allclose(network.weights.toarray(), (FIRST + SECOND + SHIFT) / 3)


@pytest.mark.parametrize("degree", [1, 2, 4])
@pytest.mark.parametrize("node_count", [2, 5, 6, 11, 14, 23, 25])
def test_base_graph_averages_exactly_with_bounded_degree(node_count, degree):
    matrices = [matrix.toarray() for matrix in dl.named_graph("base", node_count, degree=degree).graphs]
    assert_allclose(reduce(np.matmul, matrices[::-1]), 1 / node_count, atol=1e-14)
    assert max((matrix != 0).sum(axis=1).max() for matrix in matrices) <= degree + 1
    assert len(matrices) <= 2 * np.log(node_count) / np.log(degree + 1) + 2


def test_hyper_cuboid_averages_in_one_round_per_prime_factor():
    matrices, _ = observe_rounds(dl.Network(dl.named_graph("hyper_cuboid", 30)), 3)
    assert_allclose(reduce(np.matmul, matrices[:, 0]), 1 / 30)
    assert [(matrix != 0).sum() for matrix in matrices] == [30 * 2, 30 * 3, 30 * 5]


def test_equistatic_graphs_are_means_of_basis_matrices():
    directed = dl.Network(dl.named_graph("d_equistatic", 11, degree=4, seed=2)).weights.toarray()
    offset_counts = directed[0, 1:] * 4 * 11 / 10
    assert_allclose(offset_counts, offset_counts.round(), atol=1e-12)
    assert_allclose(directed.diagonal(), 1 / 11)
    assert_allclose(directed, np.roll(directed, 1, (0, 1)))
    undirected = dl.Network(dl.named_graph("u_equistatic", 11, degree=4, seed=2))
    assert_allclose(undirected.weights.toarray(), (directed + directed.T) / 2)
    assert undirected.fixed
    assert not undirected.directed


def build_reference_matching(node_count, offset, start):
    permutation = np.arange(node_count)
    used = set()
    for node in np.roll(np.arange(node_count), -start):
        if not used & (pair := {node, (node + offset) % node_count}):
            permutation[list(pair)] = list(pair)[::-1]
            used |= pair
    return np.eye(node_count)[permutation]


@pytest.mark.parametrize("name", ["od_equidyn", "ou_equidyn"])
def test_equidyn_draws_the_matrices_of_its_definition(name):
    pairs = [(offset, start) for offset in range(1, 5) for start in range(5)]
    permutations = [
        np.roll(np.eye(5), offset, axis=1)
        if name == "od_equidyn"
        else build_reference_matching(5, offset, start)
        for offset, start in pairs
    ]
    expected = np.array([0.6 * np.eye(5) + 0.4 * permutation for permutation in permutations])
    network = dl.Network(dl.named_graph(name, 5))
    matrices, costs = observe_rounds(network, 100, range(20))
    matches = np.isclose(matrices.reshape(-1, 1, 5, 5), expected).all(axis=(2, 3))
    assert matches.any(axis=1).all()
    multiplicities = np.isclose(expected[:, None], expected).all(axis=(2, 3)).mean(axis=0)
    assert_allclose(matches.mean(axis=0), multiplicities, atol=0.035)
    assert_array_equal(costs.bits, count_messages(matrices) * 5 * 64)
    squared_rate = np.linalg.eigvalsh((expected.mT @ expected).mean(axis=0) - 1 / 5)[-1]
    assert network.spectral_gap == pytest.approx(1 - squared_rate**0.5)


@pytest.mark.parametrize("options", [{"drop": 0.3}, {"dropout": 0.3}, {"drop": 0.3, "burst": 4}])
def test_failures_keep_drawn_rounds_stochastic(options):
    matrices, _ = observe_rounds(dl.Network(dl.named_graph("ou_equidyn", 6), **options), 50, range(20))
    reliable, _ = observe_rounds(dl.Network(dl.named_graph("ou_equidyn", 6)), 50, range(20))
    assert_allclose(matrices, matrices.mT)
    assert_allclose(matrices.sum(axis=3), 1)
    delivered = count_messages(matrices).sum() / count_messages(reliable).sum()
    assert delivered == pytest.approx(0.49 if "dropout" in options else 0.7, abs=0.04)
    directed = dl.Network(dl.named_graph("od_equidyn", 6), **options)
    assert_allclose(observe_rounds(directed, 9, using="row")[0].sum(axis=3), 1)
    assert_allclose(observe_rounds(directed, 9, using="column")[0].sum(axis=2), 1)


def test_clock_of_drawn_rounds_matches_per_node_loop():
    clock = dl.Clock(gradient=1.0, latency=0.25, slowness=[1, 2, 3, 4, 9])
    costs = CostCounter(Timeline(clock, [0], 5, 5))
    channel = dl.Channel(dl.Network(dl.named_graph("ou_equidyn", 5), drop=0.3), [0], costs)
    times = np.zeros(5)
    for gradient_counts in np.random.default_rng(0).integers(0, 3, (20, 5)):
        costs.timeline.add_computation(gradient_counts)
        times = times + gradient_counts * np.array(clock.slowness)
        matrix = channel.mix(np.eye(5)[None])[0]
        times = np.array([max(times[j] + 0.25 * (j != i) for j in matrix[i].nonzero()[0]) for i in range(5)])
        assert costs.seconds == times.max()


@pytest.mark.parametrize("period", [1, 2])
def test_bursts_have_the_stated_rate_and_mean_length(period):
    graphs = [nx.path_graph(3), nx.Graph([(1, 2)])][:period]
    matrices, _ = observe_rounds(dl.Network(graphs, drop=0.2, burst=5), 200, range(200))
    is_down = matrices[:, :, 1, 2] == 0
    assert is_down.mean() == pytest.approx(0.2, abs=0.02)
    assert is_down[0].mean() == pytest.approx(0.2, abs=0.08)
    assert 1 / (1 - is_down[1:][is_down[:-1]].mean()) == pytest.approx(5, rel=0.08)


def test_memoryless_bursts_equal_independent_failures():
    bursty, _ = observe_rounds(dl.Network(nx.cycle_graph(4), drop=0.5, burst=2), 30, range(3))
    assert_array_equal(bursty, observe_rounds(dl.Network(nx.cycle_graph(4), drop=0.5), 30, range(3))[0])


def test_server_takes_weighted_mean_of_participants():
    x = np.random.default_rng(0).standard_normal((2, 3, 4))
    node_weights = np.array([0.5, 0.2, 0.3])
    among = np.array([[True, False, True], [True, True, True]])
    channel = dl.Channel(dl.Network(nx.path_graph(3)), range(2), node_weights=node_weights)
    expected = [[np.average(rows, 0, node_weights * mask)] * 3 for rows, mask in zip(x, among, strict=True)]
    assert_allclose(channel.average(x, among), expected)
    assert_allclose(channel.upload(x, None, among)[1], expected)
    with pytest.raises(dl.InputError, match="uses_server"):
        channel.mix(x)
    with pytest.raises(dl.InputError, match="would ignore node_weights"):
        dl.Channel(dl.Network(nx.path_graph(3), aggregator="median"), [0], node_weights=node_weights)


def test_graph_is_unaffected_by_later_changes_to_the_argument():
    graph = nx.Graph([(2, 1, {"length": 3}), (0, 1)])
    graph.nodes[0]["city"] = "Bern"
    expected = graph.copy()
    network = dl.Network(graph)
    graph.add_edge(0, 2)
    assert nx.utils.graphs_equal(network.graph, expected)
    assert list(network.graph.edges) == list(expected.edges)


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        ([FIRST, np.eye(2)], {}, r"matrix 1 .*shape \(3, 3\)"),
        ([FIRST, 2 * SECOND], {}, "matrix 1 .*not stochastic"),
        ([FIRST, FIRST], {}, "disconnected"),
        ([FIRST, nx.path_graph(3)], {}, "list of such graphs or of mixing matrices"),
        (SECOND, {}, "NetworkX graph"),
        ([SECOND], {"weights": "laplacian"}, "its own mixing weights"),
        (GraphSequence([np.eye(3)[[1, 2, 0]], np.eye(3)], "random"), {}, "do not mix"),
        (nx.path_graph(3), {"burst": 3}, "needs drop"),
        (nx.path_graph(3), {"drop": 0.8, "burst": 2}, "at least 4"),
    ],
)
def test_invalid_sequence_is_rejected(graph, options, message):
    with pytest.raises(dl.InputError, match=message):
        dl.Network(graph, **options)
