"""Directed, time-varying, lossy and compressed networks."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dgetlab as dl
from dgetlab.network.channel import Channel
from helpers.method_cases import (
    HETEROGENEOUS_PROBLEM,
    OPTIMUM,
    PATH_NETWORK,
    PROBLEM,
    START,
    STEP,
    T,
    W,
    assert_close,
    compute_full_gradient,
    make_batch_gradient,
    run_method,
)
from helpers.reference import make_path_network, simulate_final_iterates

UNBALANCED_DIGRAPH = nx.DiGraph([(0, 1), (1, 2), (2, 3), (3, 0), (0, 2)])
GRAPH_SEQUENCE = [nx.Graph([(0, 1), (2, 3)]), nx.Graph([(1, 2)])]
NETWORKS = {
    "directed": dl.Network(UNBALANCED_DIGRAPH),
    "directed and lossy": dl.Network(UNBALANCED_DIGRAPH, drop=0.3),
    "lossy": make_path_network(drop=0.3),
    "sequence": dl.Network(GRAPH_SEQUENCE),
    "one peer": dl.Network(dl.named_graph("one_peer_exponential", 4)),
    "gossip": dl.Network(dl.Gossip(nx.cycle_graph(4))),
}


def observe_matrices(network, round_count, seeds=(0,), using=None):
    """Return the matrices that the rounds apply, of shape (rounds, lanes, nodes, nodes)."""
    channel = Channel(network, seeds)
    identity = np.tile(np.eye(network.nodes), (len(seeds), 1, 1))
    return np.array([channel.mix(identity, using=using) for _ in range(round_count)])


@pytest.mark.parametrize("name", NETWORKS)
def test_every_round_has_stochastic_rows_or_columns(name):
    network = NETWORKS[name]
    column, row = (observe_matrices(network, 40, using=using) for using in ("column", "row"))
    assert_close(column.sum(axis=2), 1)
    assert_close(row.sum(axis=3), 1)
    assert network.balanced == np.allclose(column.sum(axis=3), 1) == ("directed" not in name)
    assert min(column.min(), row.min()) >= 0


def test_directed_edge_delivers_from_source_to_target():
    assert list(observe_matrices(NETWORKS["directed"], 1)[0, 0, :, 0]) == [1 / 3, 1 / 3, 1 / 3, 0]


def test_one_peer_exponential_averages_exactly_in_log_m_rounds():
    matrices = observe_matrices(dl.Network(dl.named_graph("one_peer_exponential", 8)), 3)[:, 0]
    assert_close(np.linalg.multi_dot(matrices), 1 / 8)


def test_link_failures_are_symmetric_seeded_and_match_rate():
    matrices = observe_matrices(make_path_network(drop=0.2), 2000, seeds=[4, 9])
    np.testing.assert_array_equal(matrices, matrices.transpose(0, 1, 3, 2))
    is_dropped = matrices[:, :, [0, 1, 2], [1, 2, 3]] == 0
    np.testing.assert_allclose(is_dropped.mean(axis=0), 0.2, atol=0.03)
    assert np.mean(is_dropped[:, 0] & is_dropped[:, 1]) == pytest.approx(0.04, abs=0.01)
    expected = observe_matrices(make_path_network(drop=0.2), 50, seeds=[9])[:, 0]
    np.testing.assert_array_equal(matrices[:50, 1], expected)


def test_link_failures_are_independent_of_message_size():
    channel = Channel(make_path_network(drop=0.5), [0])
    identity = np.eye(4)[None]
    two_array_matrices = [channel.mix(identity, identity)[1] for _ in range(20)]
    np.testing.assert_array_equal(two_array_matrices, observe_matrices(make_path_network(drop=0.5), 20))


def test_gossip_averages_one_pair_per_round():
    matrices = observe_matrices(NETWORKS["gossip"], 200)[:, 0]
    assert all(sorted(matrix[matrix > 0]) == [0.5] * 4 + [1, 1] for matrix in matrices)
    assert len(np.unique(matrices, axis=0)) == 4


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("method", [dl.PushDIGing(0.02), dl.PushPull(0.02)])
def test_push_methods_converge_on_every_network(method, name):
    x = simulate_final_iterates(method, HETEROGENEOUS_PROBLEM, NETWORKS[name], 4000)
    assert abs(x - OPTIMUM).max() < 1e-7


@pytest.mark.parametrize("name", ["lossy", "sequence", "one peer", "gossip"])
def test_dget_converges_on_doubly_stochastic_networks(name):
    x = simulate_final_iterates(dl.DGET(0.02, 4), HETEROGENEOUS_PROBLEM, NETWORKS[name], 4000)
    assert abs(x - OPTIMUM).max() < 1e-7


def test_sgp_corrects_imbalance_of_directed_graph():
    x = simulate_final_iterates(dl.SGP(1e-13), PROBLEM, NETWORKS["directed"], 200, start=START)[0]
    assert_close(x, np.tile(START.mean(axis=0), (4, 1)))


def test_push_methods_equal_next_on_doubly_stochastic_weights():
    assert_close(run_method(dl.PushDIGing(STEP)), run_method(dl.NEXT(STEP)))
    assert_close(run_method(dl.PushPull(STEP)), run_method(dl.NEXT(STEP)))


@pytest.mark.parametrize("method", [dl.SGP(STEP, 3), dl.ChocoSGD(STEP, 3), dl.ChocoSGD(STEP, 3, dl.TopK(7))])
def test_sgp_and_uncompressed_choco_adapt_then_combine(method):
    x = START
    estimate_gradient = make_batch_gradient(3)
    for _ in range(T):
        x = W @ (x - STEP * estimate_gradient(x))
    assert_close(run_method(method), x)


def test_unbiased_quantizer_preserves_mean():
    u = np.tile(np.random.default_rng(0).standard_normal(9), (20_000, 1, 1))
    rng = np.random.default_rng(1)
    compressor = dl.BEER(STEP, compressor={"unbiased_quantize": 2}).compressor
    messages = compressor.compress(u, lambda: rng.random(u.shape))
    np.testing.assert_allclose(messages.mean(axis=0), u[0], atol=0.02)


@pytest.mark.parametrize("first_batch", [None, 3])
def test_uncompressed_beer_equals_gnsd_after_first_step(first_batch):
    estimate_gradient = make_batch_gradient(3)
    g = estimate_gradient(START) if first_batch else compute_full_gradient(START)
    x = START - STEP * g  # the public copies start at 0, so the first step does not mix
    y = g
    for r in range(T - 1):
        previous_g = g
        g = estimate_gradient(x)
        y = (W @ y if r else y) + g - previous_g
        x = W @ x - STEP * y
    assert_close(run_method(dl.BEER(STEP, 3, first_batch=first_batch)), x)


@pytest.mark.parametrize("method", [dl.ChocoSGD, dl.BEER])
@pytest.mark.parametrize("compressor", [dl.TopK(2), dl.RandomK(2), dl.Quantize(2)])
def test_compressed_gossip_converges_to_initial_mean(method, compressor):
    x = simulate_final_iterates(
        method(1e-14, 1, compressor), PROBLEM, PATH_NETWORK, 1200, [3, 4], start=START
    )
    assert_close(x, np.broadcast_to(START.mean(axis=0), x.shape))
    grouped_x = simulate_final_iterates(method(STEP, 1, compressor), PROBLEM, PATH_NETWORK, 9, [3, 4])
    expected = simulate_final_iterates(method(STEP, 1, compressor), PROBLEM, PATH_NETWORK, 9, [4])[0]
    np.testing.assert_array_equal(grouped_x[1], expected)


@given(feature_count=st.integers(1, 40), kept_fraction=st.floats(0, 1), seed=st.integers(0, 99))
def test_compressors_satisfy_error_bounds(feature_count, kept_fraction, seed):
    k = max(1, round(kept_fraction * feature_count))
    vector = np.random.default_rng(seed).standard_normal(feature_count)
    u = np.tile(vector, (1000, 4, 1))
    for compressor in (dl.TopK(k), dl.RandomK(k), dl.Quantize(k)):
        messages, mixed = Channel(PATH_NETWORK, range(1000)).send(u, compressor)
        assert_close(mixed, W @ messages)
        errors = np.sum((messages - u) ** 2, axis=2) / (vector @ vector)
        assert errors.mean() <= 1 - compressor.omega(feature_count) + 4 * errors.std() / np.sqrt(4000) + 1e-12
        if isinstance(compressor, dl.Quantize):
            assert abs(messages.mean(axis=(0, 1)) / compressor.omega(feature_count) - vector).max() < 0.3
        else:
            assert (np.count_nonzero(messages, axis=2) == k).all()


@pytest.mark.parametrize(
    ("method", "network", "bits"),
    [
        # Seven features need three bits per index, and the path has six messages per round.
        (dl.ChocoSGD(STEP, 1, dl.TopK(2)), PATH_NETWORK, 4 * 6 * 2 * (64 + 3)),
        (dl.ChocoSGD(STEP, 1, dl.RandomK(3)), PATH_NETWORK, 4 * 6 * 3 * (64 + 3)),
        (dl.ChocoSGD(STEP, 1, dl.Quantize(4)), PATH_NETWORK, 4 * 6 * (64 + 7 * (1 + 3))),
        (dl.BEER(STEP, 1, dl.TopK(2)), PATH_NETWORK, 3 * 6 * 2 * 2 * (64 + 3)),
        (dl.PSGD(STEP), make_path_network(drop=0.9), 4 * 6 * 7 * 64),
        (dl.PSGD(STEP), NETWORKS["sequence"], (4 + 2 + 4 + 2) * 7 * 64),
        (dl.PSGD(STEP), NETWORKS["gossip"], 4 * 2 * 7 * 64),
        (dl.SGP(STEP), NETWORKS["directed"], 4 * 5 * (7 + 1) * 64),
        (dl.PushDIGing(STEP), NETWORKS["directed"], 4 * 5 * (7 + 1 + 7) * 64),
        (dl.PushPull(STEP), NETWORKS["directed"], 4 * 5 * (7 + 7) * 64),
    ],
)
def test_bit_count_of_four_iterations_matches_formula(method, network, bits):
    assert dl.simulate(method, PROBLEM, network, 4).bits.iloc[-1] == bits


@pytest.mark.parametrize(
    ("method", "name", "message"),
    [
        (dl.DGET(STEP), "directed", "doubly stochastic.*network: SGP, PushDIGing, PushPull, Cent"),
        (dl.EXTRA(STEP), "lossy", "static network with reliable links.*DGET"),
        (dl.BEER(STEP), "sequence", "static network"),
        (dl.GTSAGA(STEP), "sequence", "only some of the graphs"),
    ],
)
def test_method_rejects_incompatible_network(method, name, message):
    with pytest.raises(dl.InputError, match=message):
        run_method(method, NETWORKS[name])
