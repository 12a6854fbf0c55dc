"""The channel's stages: each can be replaced alone, and the fast path equals the staged path."""

import networkx as nx
import numpy as np
import pytest

import dgetlab as dl
from dgetlab.network.aggregation import WeightedMean
from dgetlab.network.messages import MessageEncoder
from helpers.reference import make_path_network

SEEDS = range(3)
X = np.random.default_rng(0).standard_normal((3, 4, 7))
ROUNDS = {
    "mix": lambda channel: channel.mix(X, 2 * X),
    "send": lambda channel: channel.send(X, dl.RandomK(2)),
    "send_uncompressed": lambda channel: channel.send(X, None),
    "average": lambda channel: channel.average((X, 2 * X)),
    "upload": lambda channel: channel.upload(X, dl.RandomK(2)),
}


class DoublingTransform:
    """Doubles the messages and their size."""

    def __init__(self):
        self.encoder = MessageEncoder(SEEDS)
        self.call_count = 0

    def encode(self, arrays, compressor, participants):
        self.call_count += 1
        messages, message_bits = self.encoder.encode(arrays, compressor, participants)
        return [2 * message for message in messages], 2 * message_bits


class DelegatingAggregator(WeightedMean):
    """A subclass, which disables the fast path."""


@pytest.mark.parametrize("name", ROUNDS)
def test_transform_encodes_each_round_once(name):
    transform = DoublingTransform()
    channel = dl.Channel(make_path_network(), SEEDS, transform=transform)
    default_channel = dl.Channel(make_path_network(), SEEDS)
    np.testing.assert_array_equal(ROUNDS[name](channel), 2 * np.array(ROUNDS[name](default_channel)))
    assert transform.call_count == channel.costs.rounds == 1
    uncompressed_download_bits = 4 * 7 * 64 if name == "upload" else 0
    assert channel.costs.bits == 2 * default_channel.costs.bits - uncompressed_download_bits


def test_fast_path_is_bit_identical_to_staged_path():
    staged_channel = dl.Channel(make_path_network(), SEEDS, aggregator=DelegatingAggregator())
    fast_channel = dl.Channel(make_path_network(), SEEDS)
    np.testing.assert_array_equal(ROUNDS["mix"](fast_channel), ROUNDS["mix"](staged_channel))
    assert fast_channel.costs.rounds == staged_channel.costs.rounds
    assert fast_channel.costs.bits == staged_channel.costs.bits


@pytest.mark.parametrize("graph", [nx.star_graph(3), nx.cycle_graph(4, nx.DiGraph), nx.path_graph(1)])
@pytest.mark.parametrize("is_masked", [False, True])
def test_weighted_sum_of_inbox_equals_product(graph, is_masked):
    network = dl.Network(graph)
    operator = dl.Channel(network, SEEDS).operator(network.weights)
    x = np.ascontiguousarray(X[:, : network.nodes])
    link_mask = np.random.default_rng(1).random((3, operator.link_count)) < 0.5 if is_masked else None
    inbox = operator.gather(x, link_mask)
    actual = inbox.self_weights[..., None] * x + np.vecmat(inbox.weights, inbox.messages)
    np.testing.assert_allclose(actual, operator.apply(x, link_mask), atol=1e-14)
    assert not inbox.messages[~inbox.is_received].any()
    assert np.array_equal(inbox.weights != 0, inbox.is_received)
