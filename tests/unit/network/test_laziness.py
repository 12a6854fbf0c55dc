"""Lazy mixing weights, against dense matrices."""

import networkx as nx
import numpy as np
import pytest

import dgetlab as dl

LAZINESS = 0.3
IDENTITY = np.eye(4)
RING = nx.cycle_graph(4)
DIGRAPH = nx.DiGraph([(0, 1), (1, 2), (2, 3), (3, 0), (0, 2)])
SEQUENCE = [nx.Graph([(0, 1), (2, 3)]), nx.Graph([(1, 2), (3, 0)])]
ROW_STOCHASTIC = np.array([[2, 1, 0, 1], [1, 1, 2, 0], [0, 1, 2, 1], [1, 0, 1, 2]]) / 4
CASES = {
    "undirected": {"graph": RING},
    "sequence": {"graph": SEQUENCE},
    "directed": {"graph": DIGRAPH},
    "directed_drop": {"graph": DIGRAPH, "drop": 0.4},
    "row_stochastic": {"graph": RING, "weights": ROW_STOCHASTIC},
    "column_stochastic": {"graph": RING, "weights": ROW_STOCHASTIC.T},
    "gossip": {"graph": dl.Gossip(RING)},
    "failures": {"graph": RING, "drop": 0.3, "dropout": 0.2},
}


def make_lazy(matrix):
    return LAZINESS * IDENTITY + (1 - LAZINESS) * matrix


def observe_rounds(network):
    """Return the dense matrices of eight rounds, and their bits."""
    channel = dl.Channel(network, [0])
    matrices = [channel.mix(IDENTITY[None], using=kind)[0] for kind in ["row"] * 4 + ["column"] * 4]
    return np.array(matrices), channel.costs.bits


@pytest.mark.parametrize("arguments", CASES.values(), ids=CASES)
def test_every_round_applies_lazy_weights(arguments):
    base_network = dl.Network(**arguments)
    lazy_network = dl.Network(**arguments, laziness=LAZINESS)
    base_matrices, base_bits = observe_rounds(base_network)
    matrices, bits = observe_rounds(lazy_network)
    np.testing.assert_allclose(matrices, make_lazy(base_matrices), atol=1e-15)
    np.testing.assert_allclose(lazy_network.weights.toarray(), make_lazy(base_network.weights.toarray()))
    assert bits == base_bits
    for name in "balanced", "symmetric", "fixed":
        assert getattr(lazy_network, name) == getattr(base_network, name)
    np.testing.assert_array_equal(observe_rounds(base_network.with_laziness(LAZINESS))[0], matrices)
    np.testing.assert_array_equal(observe_rounds(lazy_network.with_laziness(0))[0], base_matrices)


def test_spectrum_matches_lazy_weights():
    base_network = dl.Network(RING)
    assert (base_network.eta, base_network.lowest_eigenvalue) == pytest.approx((1 / 3, -1 / 3))
    lazy_network = base_network.with_laziness(0.5)
    assert (lazy_network.eta, lazy_network.lowest_eigenvalue) == pytest.approx((2 / 3, 1 / 3))
    assert (base_network.laziness, base_network.eta) == pytest.approx((0, 1 / 3))


def test_eta_of_sequence_and_digraph_matches_dense_formula():
    first, second = map(make_lazy, observe_rounds(dl.Network(SEQUENCE))[0][:2])
    expected = np.linalg.norm(second @ first - 1 / 4, 2)
    assert dl.Network(SEQUENCE, laziness=LAZINESS).eta == pytest.approx(expected)
    moduli = np.sort(abs(np.linalg.eigvals(make_lazy(dl.Network(DIGRAPH).weights.toarray()))))
    assert dl.Network(DIGRAPH, laziness=LAZINESS).eta == pytest.approx(moduli[-2])


def test_with_laziness_ignores_later_mutation_of_arguments():
    graph = RING.copy()
    weights = ROW_STOCHASTIC.copy()
    network = dl.Network(iter([graph]), weights)
    graph.clear_edges()
    weights.fill(0)
    np.testing.assert_allclose(network.with_laziness(LAZINESS).weights.toarray(), make_lazy(ROW_STOCHASTIC))


def test_periodic_weights_mix_only_with_laziness():
    network = dl.Network(RING, "max_degree", laziness=0.5)
    assert network.eta == pytest.approx(0.5)
    with pytest.raises(dl.InputError, match="do not mix"):
        network.with_laziness(0)


@pytest.mark.parametrize("laziness", [-0.1, 1, float("nan"), "0.5", True])
def test_invalid_laziness_is_rejected(laziness):
    with pytest.raises(dl.InputError, match="laziness must be at least 0 and below 1"):
        dl.Network(RING).with_laziness(laziness)
