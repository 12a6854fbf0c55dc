"""A method that uses another node's values without sending them is rejected."""

import networkx as nx
import numpy as np
import pytest

import dgetlab as dl
from helpers.reference import make_node_starts, make_path_network, make_small_problem
from helpers.user_methods import average_nodes, make_method

pytestmark = pytest.mark.filterwarnings("error")
PROBLEM = make_small_problem()
PATH_NETWORK = make_path_network()
COMPLETE_NETWORK = dl.Network(nx.complete_graph(4))
parametrize_start = pytest.mark.parametrize(
    "start", [None, make_node_starts(PROBLEM)], ids=["shared start", "separate starts"]
)


def make_full_gradient_method(update):
    class Descent:
        def iterate(self, x, oracle, network):
            while True:
                x = update(x, 0.1 * oracle.full(x), network)
                yield x

    return Descent()


@pytest.mark.parametrize("network", [PATH_NETWORK, dl.Network(nx.star_graph(3)), make_path_network(drop=0.3)])
@pytest.mark.parametrize(
    "update",
    [
        lambda x, g, t, oracle, network: average_nodes(x - g),
        lambda x, g, t, oracle, network: network.mix(x) - average_nodes(g),
        lambda x, g, t, oracle, network: average_nodes(x - g) if t % 100 == 0 else network.mix(x) - g,
        lambda x, g, t, oracle, network: network.mix(x) - g[:, 3:],
        lambda x, g, t, oracle, network: network.mix(x) - 0.1 * oracle.full(average_nodes(x)),
        lambda x, g, t, oracle, network: network.weights.toarray() @ x - g,
        lambda x, g, t, oracle, network: network.mix(x) - g / np.linalg.norm(g, axis=(1, 2), keepdims=True),
        lambda x, g, t, oracle, network: average_nodes(x - g) if oracle.coin(0.01).any() else x - g,
    ],
)
def test_use_of_undelivered_values_is_rejected(update, network):
    with pytest.raises(dl.InputError, match=r"no round has delivered.*network.average"):
        dl.simulate(make_method(update), PROBLEM, network, 200)


def test_uncounted_mean_is_rejected_on_complete_graph():
    method = make_method(lambda x, g, t, oracle, network: average_nodes(x - g))
    with pytest.raises(dl.InputError, match="no round has delivered"):
        dl.check_method(method, network=COMPLETE_NETWORK)


def test_uncounted_mean_of_start_requires_shared_start():
    method = make_method(
        lambda x, g, t, oracle, network: (average_nodes(x) if t == 1 else network.mix(x)) - g
    )
    assert dl.simulate(method, PROBLEM, PATH_NETWORK, 5).rounds.iloc[-1] == 4
    with pytest.raises(dl.InputError, match="no round has delivered"):
        dl.simulate(method, PROBLEM, PATH_NETWORK, 5, start=make_node_starts(PROBLEM))


@pytest.mark.parametrize("network", [PATH_NETWORK, COMPLETE_NETWORK], ids=["path", "complete"])
@parametrize_start
@pytest.mark.parametrize(
    "update",
    [
        lambda x, gradient, network: network.mix(x) - gradient / np.linalg.norm(gradient),
        lambda x, gradient, network: network.mix(x) - gradient / max(1, np.linalg.norm(gradient) / 50),
        lambda x, gradient, network: network.mix(x) - gradient / abs(gradient).max(),
        lambda x, gradient, network: network.mix(x - gradient / np.linalg.norm(gradient)),
        lambda x, gradient, network: network.average(x) - gradient.mean(axis=1, keepdims=True),
    ],
    ids=["norm", "clipped norm", "maximum", "norm before the round", "mean with a server round"],
)
def test_reduction_over_nodes_is_rejected(update, start, network):
    with pytest.raises(dl.InputError, match="no round has delivered"):
        dl.simulate(make_full_gradient_method(update), PROBLEM, network, 10, start=start)


def test_neighbor_median_after_a_round_is_rejected():
    def update(x, g, t, oracle, network):
        network.mix(x)
        neighbor_masks = network.adjacency.toarray() + np.eye(4) > 0
        return np.stack([np.median(x[:, mask], axis=1) for mask in neighbor_masks], axis=1) - g

    with pytest.raises(dl.InputError, match=r"no round has delivered.*network.gather"):
        dl.simulate(make_method(update), PROBLEM, PATH_NETWORK, 9, 3)


@parametrize_start
def test_median_of_sent_values_needs_gather(start):
    def update(x, gradient, network):
        network.mix(x - gradient)
        return np.median(x - gradient, axis=1, keepdims=True) + np.zeros_like(x)

    def update_with_gather(x, gradient, network):
        messages = network.gather(x - gradient).messages
        return np.median(np.concatenate([messages, (x - gradient)[:, :, None]], axis=2), axis=2)

    with pytest.raises(dl.InputError, match=r"no round has delivered.*network.gather"):
        dl.simulate(make_full_gradient_method(update), PROBLEM, COMPLETE_NETWORK, 10, start=start)
    trace = dl.simulate(
        make_full_gradient_method(update_with_gather), PROBLEM, COMPLETE_NETWORK, 10, start=start
    )
    assert trace.bits.iloc[-1] == 10 * 12 * 7 * 64  # rounds, directed links, features, bits per number


def test_global_norm_through_the_server_is_charged():
    def update(x, gradient, network):
        mean_square = network.average(np.square(gradient).sum(axis=2, keepdims=True))
        return network.mix(x) - gradient / np.sqrt(mean_square)

    assert dl.simulate(make_full_gradient_method(update), PROBLEM, PATH_NETWORK, 10, 2).rounds.iloc[-1] == 20
