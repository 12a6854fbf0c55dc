"""Nodes weighted by their rows, and problems that are restricted to some nodes."""

import pickle
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import dgetlab as dl
from dgetlab.methods import METHODS
from helpers.reference import (
    compute_node_means,
    compute_reference_gradient,
    compute_row_loss,
    make_path_network,
    make_random_dataset,
    simulate_final_iterates,
)

DATA = make_random_dataset(rows=60, features=3)
SIZES = np.array([8, 12, 15, 25])
WEIGHTS = SIZES / 60
SHARDS = dl.Shards(DATA.features, DATA.labels, SIZES)
OBJECTIVE = dl.LeastSquares(l2=0.5)
PROBLEM = dl.Problem(SHARDS, OBJECTIVE, node_weights="size")
NETWORK = make_path_network()
START = np.array([1.0, -2.0, 0.5])


def solve_pooled_problem(row_count=60):
    rows = DATA.features[:row_count]
    hessian = rows.T @ rows / row_count + 0.5 * np.eye(3)
    return np.linalg.solve(hessian, rows.T @ DATA.labels[:row_count] / row_count)


def test_fedavg_takes_the_mean_weighted_by_rows():
    problem = dl.Problem(dl.Shards(np.ones((4, 1)), [0, 0, 0, 4], [3, 1]), dl.LeastSquares(), "size")
    method = dl.FedAvg(1.0, batch=None, local_steps=1)
    trace, x = dl.simulate(method, problem, dl.Network(nx.path_graph(2)), rounds=1, return_final=True)
    np.testing.assert_allclose(x, 1)
    assert trace.loss.iloc[-1] == pytest.approx((3 * 1**2 + 3**2) / 8)
    assert trace.gap.iloc[-1] < 1e-30


def test_metrics_and_optimum_use_the_weights():
    x = np.random.default_rng(0).standard_normal((4, 3))
    optimum = solve_pooled_problem()
    metrics = {"distance": dl.distance_to_optimum, "mean_loss": dl.loss_at_mean}
    record = dl.simulate(dl.DGD(0.1), PROBLEM, NETWORK, 1, start=x, metrics=metrics).iloc[0]
    mean = WEIGHTS @ x
    assert record.loss == pytest.approx(WEIGHTS @ compute_node_means(compute_row_loss, PROBLEM, x))
    assert record.stationarity == pytest.approx(
        np.square(WEIGHTS @ compute_reference_gradient(PROBLEM, x)).sum()
    )
    assert record.consensus == pytest.approx(WEIGHTS @ np.square(x - mean).sum(axis=1))
    assert record.distance == pytest.approx(WEIGHTS @ np.square(x - optimum).sum(axis=1))
    assert record.mean_loss == pytest.approx(
        np.mean((DATA.features @ mean - DATA.labels) ** 2) / 2 + mean @ mean / 4
    )


@pytest.mark.parametrize(
    "method",
    [
        dl.DIGing(0.08),
        dl.DGET(0.08, 4),
        dl.GTSAGA(0.08, 4),
        dl.NIDS(0.2),
        dl.LED(0.05, None),
        dl.PushPull(0.08),
        dl.CentralizedSGD(0.2, None),
        dl.Scaffnew(0.2, None),
        dl.SCAFFOLD(0.05, None, participation=0.5),
        dl.SCAFFOLD(0.05, None, participation=0.25),
        dl.FedDyn(0.1, None, participation=0.5, mu=1),
        dl.EF21(0.08, compressor=dl.TopK(2), participation=0.5),
    ],
    ids=lambda method: type(method).__name__,
)
def test_exact_method_reaches_the_pooled_optimum(method):
    x = simulate_final_iterates(method, PROBLEM, NETWORK, 500, [0, 1], record=[500])
    assert abs(x - solve_pooled_problem()).max() < 1e-8


@pytest.mark.parametrize("name", [name for name in METHODS if name != "DADAM"])
def test_weights_change_every_method_but_not_its_costs(name):
    options = {"seeds": 2, "record": [10], "return_final": True, "clock": dl.Clock(1, 1)}
    trace, x = dl.simulate(METHODS[name](0.05), PROBLEM, NETWORK, 10, **options)
    equal_trace, equal_x = dl.simulate(
        METHODS[name](0.05), dl.Problem(SHARDS, OBJECTIVE), NETWORK, 10, **options
    )
    costs = ["samples", "gradients", "rounds", "bits", "seconds"]
    pd.testing.assert_frame_equal(trace[costs], equal_trace[costs])
    assert abs(x - equal_x).max() > 1e-4


@dataclass(frozen=True)
class UserFedAvg:
    step: float

    def iterate(self, x, oracle, network):
        while True:
            clients = network.sample(0.5)
            for _ in range(3):
                x = x - self.step * oracle.full(x, where=clients)
            x = network.average(x, among=clients)
            yield x


@pytest.mark.parametrize("method", [dl.FedAvg(0.1, None, 3, 0.5), UserFedAvg(0.1)])
def test_partial_participation_matches_published_fedavg(method):
    channel = dl.Channel(NETWORK, [3])
    x = START
    for _ in range(12):
        client_sizes = SIZES * channel.sample(0.5)[0]
        u = np.tile(x, (4, 1))
        for _ in range(3):
            u = u - 0.1 * compute_reference_gradient(PROBLEM, u)
        x = client_sizes @ u / client_sizes.sum()
    actual = simulate_final_iterates(method, PROBLEM, NETWORK, seeds=[2, 3], start=START)
    np.testing.assert_allclose(actual[1, 0], x, atol=1e-12)


@dataclass(frozen=True)
class UserHybrid:
    """Gossip with an average through the server in the first and in every third iteration."""

    step: float

    def iterate(self, x, oracle, network):
        while True:
            for communicate in network.average, network.mix, network.mix:
                x = communicate(x - self.step * oracle.full(x))
                yield x


def test_user_method_that_also_mixes_gets_scaled_gradients():
    x = np.tile(START, (4, 1))
    for matrix in [np.full((4, 4), 0.25), *[NETWORK.weights.toarray()] * 2] * 4:
        x = matrix @ (x - 0.1 * 4 * WEIGHTS[:, None] * compute_reference_gradient(PROBLEM, x))
    actual = simulate_final_iterates(UserHybrid(0.1), PROBLEM, NETWORK, start=START)
    np.testing.assert_allclose(actual[0], x, atol=1e-12)


def test_restricted_problem_ignores_the_other_nodes():
    assert PROBLEM.optimum.x == pytest.approx(solve_pooled_problem())
    restricted = pickle.loads(pickle.dumps(PROBLEM.restrict(np.array([True, True, True, False]))))
    assert restricted.optimum.x == pytest.approx(solve_pooled_problem(35))
    assert restricted.average_nodes(np.array([[35.0, 0, 0, np.nan]])) == pytest.approx([8])
    with pytest.raises(dl.InputError, match="at least one node"):
        PROBLEM.restrict(np.zeros(4, bool))


def test_method_that_cancels_the_weights_is_rejected():
    with pytest.raises(dl.InputError, match="DADAM would ignore node_weights"):
        dl.simulate(dl.DADAM(0.1), PROBLEM, NETWORK, 1)


def test_unknown_node_weights_are_rejected():
    with pytest.raises(dl.InputError, match="unknown node_weights: 'rows'; choose from equal, size"):
        dl.Problem(SHARDS, OBJECTIVE, "rows")
