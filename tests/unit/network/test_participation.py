"""Calls in which only some lanes or nodes participate, and nodes that drop out."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import dgetlab as dl
from helpers.reference import STORAGES, make_path_network, make_small_problem

PATH_NETWORK = make_path_network()
X = np.random.default_rng(0).standard_normal((3, 4, 7))
NODE_MASKS = arrays(bool, (3, 4))
PROBLEMS = [make_small_problem(storage) for storage in STORAGES] + [
    make_small_problem(objective=dl.Softmax(l2=0.1))
]
GRAPH_SEQUENCE = [nx.Graph([(0, 1), (2, 3)]), nx.Graph([(1, 2), (3, 0)])]
NETWORKS = [
    PATH_NETWORK,
    make_path_network(drop=0.3, dropout=0.2),
    dl.Network(GRAPH_SEQUENCE, drop=0.2),
    dl.Network(dl.Gossip(nx.cycle_graph(4))),
]


@given(NODE_MASKS, st.sampled_from(PROBLEMS))
def test_oracle_computes_and_charges_only_selected_nodes(where, problem):
    x = np.random.default_rng(0).standard_normal((3, 4, problem.features))
    masked_oracle = dl.Oracle(problem, range(3))
    unmasked_oracle = dl.Oracle(problem, range(3))
    rows = unmasked_oracle.draw(5)
    for call_oracle in (
        lambda oracle, **options: oracle.full(x, **options),
        lambda oracle, **options: oracle.sampled(x, rows=rows, **options),
        lambda oracle, **options: oracle.difference(x, 2 * x, rows=rows, **options),
    ):
        actual = call_oracle(masked_oracle, where=where)
        expected = call_oracle(unmasked_oracle) * where[:, :, None]
        np.testing.assert_allclose(actual, expected, atol=1e-14)
    assert list(masked_oracle.costs.samples) == list(where @ (problem.sizes + 10))
    assert list(masked_oracle.costs.gradients) == list(where @ (problem.sizes + 15))


@given(arrays(bool, (6, 3)), st.sampled_from(NETWORKS))
def test_lane_that_skips_rounds_matches_single_lane_run(lane_masks, network):
    group_channel = dl.Channel(network, range(3))
    x = X
    for lane_mask in lane_masks:
        x = group_channel.mix(x, where=lane_mask)
    for lane in range(3):
        lane_channel = dl.Channel(network, [lane])
        lane_x = X[[lane]]
        for _ in range(lane_masks[:, lane].sum()):
            lane_x = lane_channel.mix(lane_x)
        assert np.array_equal(x[lane], lane_x[0])
        for cost in ("rounds", "bits"):
            group_totals = np.broadcast_to(getattr(group_channel.costs, cost), 3)
            assert group_totals[lane] == getattr(lane_channel.costs, cost)


@given(NODE_MASKS)
def test_excluded_nodes_lose_links_and_mean_is_preserved(node_mask):
    channel = dl.Channel(PATH_NETWORK, range(3))
    mixed = channel.mix(X, where=node_mask)
    for lane, lane_node_mask in enumerate(node_mask):
        link_weights = (
            PATH_NETWORK.weights.toarray() * np.outer(lane_node_mask, lane_node_mask) * (1 - np.eye(4))
        )
        expected = (link_weights + np.diag(1 - link_weights.sum(axis=1))) @ X[lane]
        np.testing.assert_allclose(mixed[lane], expected, atol=1e-14)
        assert np.broadcast_to(channel.costs.bits, 3)[lane] == np.count_nonzero(link_weights) * 448
    np.testing.assert_allclose(mixed.mean(axis=1), X.mean(axis=1), atol=1e-14)


def test_dropout_matches_rate_and_charges_no_bits():
    graph = nx.gnm_random_graph(12, 30, seed=1)
    channel = dl.Channel(dl.Network(graph, dropout=0.3), range(50))
    x = np.tile(np.eye(12), (50, 1, 1))
    matrices = np.concatenate([channel.mix(x) for _ in range(20)])
    np.testing.assert_allclose(matrices.sum(axis=1), 1)
    np.testing.assert_allclose(matrices, matrices.mT)
    message_count = np.count_nonzero(matrices * (1 - np.eye(12)))
    assert channel.costs.bits.sum() == message_count * 12 * 64
    assert message_count / (1000 * 60) == pytest.approx(0.7**2, abs=0.02)


def test_dropout_keeps_tracking_exact_and_rejects_static_method():
    network = make_path_network(dropout=0.3)
    problem = make_small_problem(objective=dl.LeastSquares(l2=0.1))
    assert dl.simulate(dl.NEXT(0.05), problem, network, 1500).gap.iloc[-1] < 1e-16
    with pytest.raises(dl.InputError, match="without drop, dropout"):
        dl.simulate(dl.EXTRA(0.1), problem, network, 5)


@pytest.mark.parametrize(("fraction", "sample_size"), [(0.25, 3), (0.3, 3), (0.01, 1), (1, 10)])
def test_node_sample_has_fixed_size_and_is_uniform(fraction, sample_size):
    channel = dl.Channel(make_path_network(10), range(100))
    samples = np.concatenate([channel.sample(fraction) for _ in range(40)])
    assert set(samples.sum(axis=1)) == {sample_size}
    np.testing.assert_allclose(samples.mean(axis=0), sample_size / 10, atol=0.03)
    assert np.array_equal(samples[7], dl.Channel(make_path_network(10), [7]).sample(fraction)[0])


@given(NODE_MASKS)
def test_upload_compresses_only_uplink_of_participants(among):
    channel = dl.Channel(PATH_NETWORK, range(3))
    uploads, mean = channel.upload(X, dl.TopK(1), among)
    expected_uploads = X * (abs(X) == abs(X).max(axis=2, keepdims=True)) * among[:, :, None]
    assert np.array_equal(uploads, expected_uploads)
    expected = expected_uploads.sum(axis=1) / np.maximum(1, among.sum(axis=1))[:, None]
    np.testing.assert_allclose(mean[:, 2], expected)
    assert list(channel.costs.bits) == list(among.sum(axis=1) * (67 + 448))


def test_skipped_compressed_round_draws_no_random_numbers():
    channel = dl.Channel(PATH_NETWORK, range(3))
    lane_mask = np.array([True, False, True])
    assert not np.any(channel.send(X, dl.RandomK(2), where=lane_mask)[0][1])
    expected = dl.Channel(PATH_NETWORK, [1]).send(X[[1]], dl.RandomK(2))
    assert np.array_equal(channel.send(X, dl.RandomK(2))[1][1], expected[1][0])
    assert list(channel.costs.rounds) == [2, 1, 2]


class UserFedAvg:
    def __init__(self, select_clients=lambda network: network.sample(0.5)):
        self.select_clients = select_clients

    def iterate(self, x, oracle, network):
        while True:
            clients = self.select_clients(network)
            u = x
            for _ in range(3):
                u = u - 0.1 * oracle.sampled(u, 2, where=clients)
            x = network.average(u, among=clients)
            yield x


@pytest.mark.filterwarnings("error")
def test_user_fedavg_matches_builtin_costs_and_server_flag():
    user_trace, builtin_trace = (
        dl.simulate(method, PROBLEMS[0], PATH_NETWORK, 9, 3)
        for method in (UserFedAvg(), dl.FedAvg(0.1, 2, 3, 0.5))
    )
    pd.testing.assert_frame_equal(user_trace, builtin_trace)
    traces = pd.concat(
        [
            user_trace.assign(method="user"),
            dl.simulate(dl.PSGD(0.1), PROBLEMS[0], PATH_NETWORK, 9, 3).assign(method="PSGD"),
        ]
    )
    for table in dl.means(traces), dl.cost_to_target(traces):
        assert table.groupby("method").uses_server.all().to_dict() == {"user": True, "PSGD": False}


def test_one_dimensional_node_mask_is_rejected():
    with pytest.raises(dl.InputError, match=r"where must hold booleans of shape \(lanes,\)"):
        dl.simulate(UserFedAvg(lambda network: np.arange(4) < 2), PROBLEMS[0], PATH_NETWORK, 3, seeds=4)
