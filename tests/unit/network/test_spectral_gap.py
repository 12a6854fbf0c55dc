"""The expected spectral gap against an enumeration of all outcomes, and large eigenproblems against closed forms."""

from itertools import product

import networkx as nx
import numpy as np
import pytest

import dgetlab as dl
from dgetlab.network import weights
from dgetlab.network.sequences import GraphSequence
from dgetlab.study.networks import BuiltNetwork

GRAPH = nx.Graph([(0, 1), (1, 2), (2, 3), (0, 2)])
OTHER_GRAPH = nx.Graph([(0, 3), (1, 3), (2, 2)])


def enumerate_failures(matrix, drop, dropout):
    """Yield each probability with its matrix, over all states of the links and the nodes."""
    edges = np.argwhere(np.triu(matrix, 1))
    for link_states, node_states in product(product([0, 1], repeat=len(edges)), product([0, 1], repeat=4)):
        probability = np.where(link_states, 1 - drop, drop).prod()
        probability *= np.where(node_states, 1 - dropout, dropout).prod()
        realized = np.zeros((4, 4))
        for (i, j), is_up in zip(edges, link_states, strict=True):
            realized[i, j] = realized[j, i] = matrix[i, j] * is_up * node_states[i] * node_states[j]
        yield probability, realized + np.diag(1 - realized.sum(axis=1))


def compute_reference_gap(rounds, drop, dropout):
    """Each round is a list of equally likely matrices."""
    form = np.eye(4) - 1 / 4
    for matrices in reversed(rounds):
        outcomes = [outcome for matrix in matrices for outcome in enumerate_failures(matrix, drop, dropout)]
        form = sum(p * realized.T @ form @ realized for p, realized in outcomes) / len(matrices)
    return 1 - np.linalg.eigvalsh(form)[-1] ** (1 / (2 * len(rounds)))


@pytest.mark.parametrize(("drop", "dropout"), [(0, 0), (0.3, 0), (0, 0.2), (0.4, 0.25)])
@pytest.mark.parametrize("kind", ["fixed", "cyclic", "random", "rotated", "gossip"])
def test_expected_gap_matches_enumeration(kind, drop, dropout):
    first, second = (phase.row.toarray() for phase in dl.Network([GRAPH, OTHER_GRAPH], laziness=0.1).phases)
    differences = [np.eye(4)[i] - np.eye(4)[j] for i, j in GRAPH.edges]
    rotations = [np.roll(matrix, shift, (0, 1)) for matrix in (first, second) for shift in range(4)]
    topology, rounds = {
        "fixed": (GRAPH, [[first]]),
        "cyclic": ([GRAPH, OTHER_GRAPH, GRAPH], [[first], [second], [first]]),
        "random": (GraphSequence([GRAPH, OTHER_GRAPH], "random"), [[first, second]]),
        "rotated": (GraphSequence([GRAPH, OTHER_GRAPH], "random", rotate=True), [rotations]),
        "gossip": (dl.Gossip(GRAPH), [[np.eye(4) - 0.45 * np.outer(u, u) for u in differences]]),
    }[kind]
    network = dl.Network(topology, drop=drop, dropout=dropout, laziness=0.1)
    assert network.spectral_gap == pytest.approx(compute_reference_gap(rounds, drop, dropout), abs=1e-11)
    summary = BuiltNetwork(network, []).summarize()
    assert summary.spectral_gap == network.spectral_gap
    assert summary.is_gap_expected == bool(drop or dropout or kind not in ("fixed", "cyclic"))


def test_expected_gap_of_sparse_graph_matches_closed_form():
    # On a ring, E[W²] = E[W]² + 2 p (1 − p) L / 9 for the Laplacian L and the delivery probability p.
    eigenvalue = 2 - 2 * np.cos(2 * np.pi / 100)
    squared_rate = (1 - 0.7 * eigenvalue / 3) ** 2 + 2 * 0.7 * 0.3 * eigenvalue / 9
    assert dl.Network(nx.cycle_graph(100), drop=0.3).spectral_gap == pytest.approx(1 - squared_rate**0.5)


def test_gap_of_lossy_directed_ring_is_that_of_its_mean_matrix():
    expected = 1 - abs(0.6 + 0.4 * np.exp(2j * np.pi / 6))
    assert dl.Network(nx.cycle_graph(6, nx.DiGraph), drop=0.2).spectral_gap == pytest.approx(expected)


def test_long_period_is_not_mistaken_for_exact_consensus():
    graph = nx.cycle_graph(5)
    assert dl.Network([graph] * 100).spectral_gap == pytest.approx(1 - dl.Network(graph).eta)
    assert dl.Network(dl.named_graph("one_peer_exponential", 16)).spectral_gap == 1


def test_eigenvalues_of_long_path_match_closed_form():
    network = dl.Network(nx.path_graph(5000))
    assert network.lowest_eigenvalue == pytest.approx((1 - 2 * np.cos(np.pi / 5000)) / 3, abs=1e-12)
    assert network.eta == pytest.approx((1 + 2 * np.cos(np.pi / 5000)) / 3, abs=1e-12)


def test_eta_of_large_exact_sequence_is_zero():
    assert dl.Network(dl.named_graph("one_peer_exponential", 2048)).eta == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("rule", ["metropolis", "laplacian"])
@pytest.mark.parametrize(
    "graph",
    [nx.cycle_graph(121), nx.ladder_graph(60), nx.wheel_graph(120), nx.complete_graph(40), nx.star_graph(99)],
    ids=["ring", "ladder", "wheel", "complete", "star"],
)
def test_sparse_eigensolvers_match_dense_ones(graph, rule, monkeypatch):
    dense_network = dl.Network(graph, rule)
    expected = (dense_network.eta, dense_network.lowest_eigenvalue)
    monkeypatch.setattr(weights, "MAX_DENSE_NODES", 10)
    network = dl.Network(graph, rule)
    assert (network.eta, network.lowest_eigenvalue) == pytest.approx(expected, abs=1e-10)
