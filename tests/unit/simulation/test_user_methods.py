"""A user's method gives correct results, or is rejected with the violated rule and a fix."""

import random
import warnings
from contextlib import nullcontext
from itertools import count

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dgetlab as dl
from dgetlab import released
from dgetlab.methods import METHODS
from dgetlab.simulation import scheduler
from helpers.reference import make_path_network, make_small_problem, simulate_final_iterates
from helpers.user_methods import assert_traces_equal, average_nodes, make_method, make_method_class

pytestmark = pytest.mark.filterwarnings("error", "ignore:Tuning .* at the edge of the grid")
PROBLEM = make_small_problem()
NETWORK = make_path_network()
CALL_COUNTER = count()


def test_instance_state_is_reset_per_group_and_run(monkeypatch):
    class StatefulMethod:
        def __init__(self):
            self.t = 0
            self.history = []
            self.library = np

        def iterate(self, x, oracle, network):
            while True:
                self.t += 1
                self.history.append(self.t)
                x = network.mix(x) - oracle.full(x) / self.library.sqrt(self.t * len(self.history))
                yield x

    monkeypatch.setattr(scheduler, "MEMORY_BUDGET", 600)
    method = StatefulMethod()
    expected = simulate_final_iterates(dl.DGD(lambda t: 1 / (t + 1)), PROBLEM, NETWORK, seeds=30)
    for _ in range(2):
        np.testing.assert_allclose(simulate_final_iterates(method, PROBLEM, NETWORK, seeds=30), expected)
    assert method.t == 0
    assert method.history == []


@pytest.mark.parametrize(
    "update",
    [
        lambda x, g, t, oracle, network: network.mix(x) - g / np.linalg.norm(g, axis=(0, 2))[:, None],
        lambda x, g, t, oracle, network: network.mix(x - g) if oracle.coin(0.001).any() else x - g,
        lambda x, g, t, oracle, network: network.mix(x - g) if oracle.coin(0.5) else x - g,
        lambda x, g, t, oracle, network: network.mix(x) - g.mean(axis=0),
        lambda x, g, t, oracle, network: network.mix(x) - g[0],
    ],
)
def test_coupled_lanes_run_sequentially_with_one_warning(update):
    method = make_method(update)
    with pytest.warns(dl.RunWarning, match="one seed at a time") as caught_warnings:
        trace = dl.simulate(method, PROBLEM, NETWORK, 20, 5)
    assert len(caught_warnings) == 1
    with warnings.catch_warnings(action="ignore"):
        expected = pd.concat(dl.simulate(method, PROBLEM, NETWORK, 20, [seed]) for seed in range(5))
    assert_traces_equal(trace, expected)


def test_search_warns_once_about_coupled_lanes():
    method_class = make_method_class(lambda x, g, t, oracle, network: network.mix(x) - g.mean(axis=0))
    with pytest.warns(dl.RunWarning) as caught_warnings:
        dl.tune(method_class, {"step": "auto"}, PROBLEM, NETWORK, iterations=5)
    assert len(caught_warnings) == 1


@pytest.mark.parametrize(
    "draw_noise",
    [
        lambda x: np.random.standard_normal(x.shape),  # noqa: NPY002
        lambda x: np.random.default_rng().standard_normal(x.shape),
        lambda x: random.random(),
        lambda x: 1 / (1 + next(CALL_COUNTER)),
    ],
)
def test_nondeterministic_method_is_rejected(draw_noise):
    method = make_method(lambda x, g, t, oracle, network: network.mix(x) - g + 1e-3 * draw_noise(x))
    with pytest.raises(
        dl.InputError, match=r"user_methods.py, line \d+: UserMethod .*same seed.*oracle.normal"
    ):
        dl.simulate(method, PROBLEM, NETWORK, 5)


def test_user_compressor_in_builtin_method_is_checked():
    class UnseededCompressor(dl.TopK):
        def compress(self, u, uniform):
            return u * (np.random.default_rng().random(u.shape) < 0.5)

    with pytest.raises(dl.InputError, match="same seed"):
        dl.simulate(dl.BEER(0.1, compressor=UnseededCompressor(3)), PROBLEM, NETWORK, 5)


@pytest.mark.parametrize("draws_in_loop", [True, False])
def test_private_rng_is_allowed_only_for_initialization(draws_in_loop):
    class FixedSeedMethod:
        def iterate(self, x, oracle, network):
            rng = np.random.default_rng(0)
            scales = rng.random(x.shape[2])
            while True:
                x = network.mix(x) - (rng.random() if draws_in_loop else scales) * oracle.full(x)
                yield x

    with pytest.raises(dl.InputError, match="generator of its own") if draws_in_loop else nullcontext():
        dl.check_method(FixedSeedMethod())


def test_oracle_noise_is_seeded_normal_and_per_lane():
    noise = dl.Oracle(PROBLEM, [4, 7]).normal((2, 5000))
    np.testing.assert_array_equal(noise[1], dl.Oracle(PROBLEM, [7]).normal((1, 5000))[0])
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.01
    assert abs(np.corrcoef(noise)[0, 1]) < 0.05
    assert dl.Oracle(PROBLEM, [4, 7]).uniform().shape == (2, 4, 7)
    with pytest.raises(dl.InputError, match="number of lanes"):
        dl.Oracle(PROBLEM, [4, 7]).normal((4, 7))


def test_average_costs_one_round_and_two_messages_per_participant():
    x = np.random.default_rng(0).standard_normal((3, 4, 7))
    channel = dl.Channel(NETWORK, range(3))
    message_bits = 64 * 7
    among = np.array([[1, 1, 1, 1], [0, 1, 0, 1], [0, 0, 0, 0]], bool)
    expected = [average_nodes(x)[0], np.tile((x[1, 1] + x[1, 3]) / 2, (4, 1)), x[2]]
    np.testing.assert_allclose(channel.average(x, among), expected)
    assert list(channel.costs.rounds) == [1, 1, 0]
    assert list(channel.costs.bits / message_bits) == [8, 4, 0]
    np.testing.assert_allclose(channel.average((x, 2 * x))[1], 2 * average_nodes(x))
    assert list(channel.costs.rounds) == [2, 2, 1]
    assert list(channel.costs.bits / message_bits) == [24, 20, 16]
    with pytest.raises(dl.InputError, match="among must hold booleans"):
        channel.average(x, np.ones(4, bool))


def test_server_averaging_equals_sgd_on_complete_graph():
    method = make_method(lambda x, g, t, oracle, network: network.average(x) - g)
    expected = simulate_final_iterates(dl.PSGD(0.1, 2), PROBLEM, dl.Network(nx.complete_graph(4)))
    np.testing.assert_allclose(simulate_final_iterates(method, PROBLEM, NETWORK), expected)
    assert dl.simulate(method, PROBLEM, NETWORK, rounds=9, seeds=2).bits.iloc[-1] == 9 * 8 * 64 * 7


@pytest.mark.parametrize(
    "get_shared_array",
    [
        lambda oracle, network: network.weights.data,
        lambda oracle, network: network.adjacency.data,
        lambda oracle, network: network.degrees,
        lambda oracle, network: oracle.sizes,
    ],
)
def test_write_to_shared_array_is_rejected_without_effect(get_shared_array):
    def update(x, g, t, oracle, network):
        get_shared_array(oracle, network)[0] = 7
        return x - g

    network = make_path_network()
    problem = make_small_problem()
    with pytest.raises(dl.InputError, match=r"read-only array.*\.copy\(\)"):
        dl.simulate(make_method(update), problem, network, 5)
    for method in (dl.ProxGPDA(0.1), dl.DGET(0.1, 2)):
        expected = dl.simulate(method, make_small_problem(), make_path_network(), 9)
        assert_traces_equal(dl.simulate(method, problem, network, 9), expected)


@pytest.mark.parametrize("step", [0.1, 1000, dl.Decaying(0.1, 50)])
@pytest.mark.parametrize(
    "method_class", [*METHODS.values(), released.DGET, released.NEXT, released.PSGD, released.GNSD]
)
def test_builtin_method_passes_the_checks(method_class, step):
    dl.check_method(method_class(step))
    dl.check_method(method_class(step), PROBLEM, dl.Network(nx.star_graph(3)))


@pytest.mark.parametrize(
    ("method", "network"),
    [
        (dl.BEER(0.1, compressor=dl.Quantize(4)), NETWORK),
        (dl.ChocoSGD(0.1, compressor=dl.RandomK(30)), NETWORK),  # it cannot run with 20 features
        (dl.SGP(0.1), dl.Network(dl.named_graph("one_peer_exponential", 6), drop=0.2)),
        (dl.PushPull(0.1), dl.Network(nx.DiGraph([(0, 1), (1, 2), (2, 0), (0, 2)]))),
        (dl.DGET(0.1), dl.Network(dl.Gossip(nx.cycle_graph(4)))),
        (dl.NEXT(0.1), make_path_network(1)),
    ],
)
def test_builtin_method_passes_on_other_networks(method, network):
    dl.check_method(method, network=network)


@pytest.mark.parametrize(
    "update",
    [
        lambda x, g, t, oracle, network: network.mix(x) - g / np.linalg.norm(g, axis=2, keepdims=True),
        lambda x, g, t, oracle, network: network.mix(x) - g + 0.01 * oracle.normal(x.shape),
        lambda x, g, t, oracle, network: network.mix(x - g) if t % 7 == 0 else x - g,
        lambda x, g, t, oracle, network: network.average(x - g, oracle.uniform(x.shape[:2]) < 0.5),
        lambda x, g, t, oracle, network: network.mix(x) - g @ np.eye(7)[::-1] / network.degrees[:, None],
        lambda x, g, t, oracle, network: network.mix(x) - 0.1 * oracle.full(x, where=oracle.coin(0.2)),
        lambda x, g, t, oracle, network: network.mix(x) - 0.1 * oracle.sampled(x, 2, where=oracle.coin(0.2)),
        lambda x, g, t, oracle, network: x - 0.1 * oracle.difference(x, x - g, 2, where=oracle.coin(0.2)),
        lambda x, g, t, oracle, network: network.mix(x) - 0.1 * oracle.table(x).update(x - g, 2),
        lambda x, g, t, oracle, network: network.mix(x, using=network.weights * 0.5) + x / 2 - g,
    ],
)
def test_valid_method_runs_seeds_in_one_group(update):
    method = make_method(update)
    dl.check_method(method, network=NETWORK)
    actual = simulate_final_iterates(method, PROBLEM, NETWORK, seeds=[1, 3])[1]
    expected = simulate_final_iterates(method, PROBLEM, NETWORK, seeds=[3])[0]
    np.testing.assert_allclose(actual, expected, rtol=1e-12)
