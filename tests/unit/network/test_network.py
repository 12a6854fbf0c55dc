"""Weight rules, named graphs, and the validation of networks."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dgetlab as dl
from dgetlab.network import weights
from dgetlab.network.channel import Channel
from dgetlab.network.graphs import GRAPHS
from helpers.reference import make_path_network


@given(
    node_count=st.integers(3, 12), seed=st.integers(0, 99), rule=st.sampled_from(list(weights.WEIGHT_RULES))
)
def test_weight_rules_match_equations_29_to_31(node_count, seed, rule):
    graph = dl.named_graph("erdos_renyi", node_count, p=0.5, seed=seed)
    graph.add_edges_from([(0, 1), (1, 2), (2, 0)])  # not bipartite, so that every rule mixes
    degree = graph.degree
    spectrum = nx.laplacian_spectrum(graph)
    expected = np.zeros((node_count, node_count))
    for i, j in graph.edges:
        expected[i, j] = expected[j, i] = {
            "metropolis": 1 / (1 + max(degree[i], degree[j])),
            "max_degree": 1 / max(d for _, d in degree),
            "laplacian": 2 / (spectrum[1] + spectrum[-1]),
        }[rule]
    expected += np.diag(1 - expected.sum(axis=1))
    network = dl.Network(graph, rule)
    np.testing.assert_allclose(network.weights.toarray(), expected, atol=1e-11)
    assert network.eta == pytest.approx(np.linalg.norm(expected - 1 / node_count, 2), abs=1e-10)
    x = np.random.default_rng(seed).standard_normal((2, node_count, 1 + seed % 40))
    np.testing.assert_allclose(Channel(network, [0, 1]).mix(x), expected @ x, atol=1e-10)


def test_sparse_eigensolver_matches_closed_form_eigenvalues(monkeypatch):
    monkeypatch.setattr(weights, "MAX_DENSE_NODES", 10)
    network = make_path_network(150)
    assert network.eta == pytest.approx((1 + 2 * np.cos(np.pi / 150)) / 3, abs=1e-9)
    assert network.lowest_eigenvalue == pytest.approx((1 - 2 * np.cos(np.pi / 150)) / 3, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "node_count", "degrees"),
    [
        ("ring", 2, [1, 1]),
        ("ring", 5, [2] * 5),
        ("star", 4, [3, 1, 1, 1]),
        ("grid", 6, [2, 3, 2, 2, 3, 2]),
        ("torus", 4, [2] * 4),
        ("torus", 6, [3] * 6),
        ("torus", 9, [4] * 9),
        ("complete", 4, [3] * 4),
        ("exponential", 8, [5] * 8),
        ("directed_exponential", 8, [3] * 8),
        ("directed_ring", 3, [1] * 3),
    ],
)
def test_small_named_graphs_have_expected_degrees(name, node_count, degrees):
    assert list(dl.Network(dl.named_graph(name, node_count)).degrees) == degrees


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("node_count", [1, 2, 7, 12])
def test_named_graph_reaches_consensus_reproducibly(name, node_count):
    final_iterates = []
    for _ in range(2):
        channel = Channel(dl.Network(dl.named_graph(name, node_count)), [0])
        x = np.arange(node_count * 1.0)[None, :, None]
        for _ in range(800):
            x = channel.mix(x)
        final_iterates.append(x)
    np.testing.assert_allclose(final_iterates[0], (node_count - 1) / 2, atol=1e-4)
    np.testing.assert_array_equal(*final_iterates)


def test_node_order_ignores_edge_order_loops_and_attributes():
    graph = nx.MultiGraph([(2, 3), (0, 1), (2, 1), (1, 2), (3, 3)])
    nx.set_edge_attributes(graph, 7.0, "weight")
    np.testing.assert_array_equal(dl.Network(graph).weights.toarray(), make_path_network().weights.toarray())


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (nx.Graph([(0, 1), (2, 3)]), {}, "disconnected"),
        (nx.DiGraph([(0, 1), (1, 2)]), {}, "strongly connected"),
        ([nx.Graph([(0, 1)]), nx.Graph([(2, 3)])], {}, "over its period"),
        (nx.cycle_graph(4), {"weights": "max_degree"}, "η = 1"),
        (nx.path_graph(2), {"weights": np.eye(2)}, "η = 1"),
        (nx.path_graph(2), {"weights": "metro"}, "metropolis, max_degree, laplacian"),
        (nx.path_graph(2), {"weights": [[0.5, 0.6], [0.4, 0.6]]}, r"row \d .*sums to"),
        (nx.path_graph(2), {"weights": [[np.nan, 1], [1, 0]]}, "NaN"),
        (nx.path_graph(3), {"weights": np.full((3, 3), 1 / 3)}, "no edge"),
        (nx.path_graph(3), {"weights": np.eye(2)}, "shape"),
        (nx.path_graph(3), {"drop": 1}, "below 1"),
        (nx.cycle_graph(3, nx.DiGraph), {"weights": "metropolis"}, "undirected"),
        (nx.Graph(), {}, "at least one node"),
    ],
)
def test_invalid_network_is_rejected(graph, options, message):
    with pytest.raises(dl.InputError, match=message):
        dl.Network(graph, **options)


def test_mixing_matrix_with_off_edge_entry_is_rejected():
    with pytest.raises(dl.InputError, match="no edge"):
        Channel(make_path_network(), [0]).mix(np.ones((1, 4, 2)), using=np.full((4, 4), 0.25))
