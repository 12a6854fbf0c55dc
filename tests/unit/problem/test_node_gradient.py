"""The gradient of one node equals that of all nodes, is charged, and does no work for the others."""

import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest

import dgetlab as dl
from helpers.method_cases import (
    HETEROGENEOUS_PROBLEM,
    PATH_NETWORK,
    assert_close,
)


@pytest.mark.parametrize(
    ("objective", "tolerance"), [(dl.Logistic(), 1e-12), (dl.MLP(hidden=[2]), 1e-6)]
)  # MLP uses float32
@pytest.mark.parametrize("node_weights", ["equal", "size"])
def test_node_gradient_over_one_epoch_is_the_full_gradient(objective, tolerance, node_weights):
    data = dl.synthetic(rows=21, features=4)
    problem = dl.Problem(
        dl.Shards(data.features, data.labels, [3, 6, 12]), objective, node_weights
    ).scale_gradients()
    oracle = dl.Oracle(problem, range(3), sampling="cyclic")
    x = np.random.default_rng(0).standard_normal((3, 1, problem.features))
    node = np.array([2, 0, 1])
    expected = problem.gradient(x.repeat(3, axis=1))[np.arange(3), node]
    assert_close(oracle.node_gradient(x, node, 12)[:, 0], expected, tolerance)


class Quartic(dl.NodeFunction):
    def start(self, rng):
        return np.zeros(20)

    def loss(self, x, node, node_count):
        return ((x - node / node_count) ** 4).sum() / 4

    def gradient(self, x, node, node_count):
        return (x - node / node_count) ** 3


def make_problem(kind, node_count):
    data = dl.synthetic(rows=3 * node_count + 2, features=20)
    match kind:
        case "linear":
            return dl.Problem(dl.partition(data, node_count), dl.Logistic())
        case "replicated":
            return dl.Problem(dl.partition(dl.synthetic(30, 20), node_count, "replicated"), dl.Logistic())
        case "softmax":
            return dl.Problem(dl.partition(data, node_count), dl.Softmax(l2=0.1))
        case "quadratics":
            return dl.make_quadratics(node_count, 20, noise=0.3, l2=0.1)
    return dl.Problem(node_count, Quartic(noise=0.3))


PROBLEM_KINDS = ["linear", "replicated", "softmax", "quadratics", "function"]


@pytest.mark.parametrize("kind", PROBLEM_KINDS)
def test_node_gradient_equals_that_node_of_the_gradient_of_all_nodes(kind):
    problem = make_problem(kind, 5)
    rng = np.random.default_rng(0)
    node = np.array([4, 0, 4, 1])
    x = rng.standard_normal((4, 1, problem.features))
    all_points = x.repeat(5, axis=1)
    row_indices = rng.integers(3, size=(4, 1, 6))
    backend = problem.backend
    batch_gradients = backend.compute_batch_gradient((all_points,), (1.0,), row_indices.repeat(5, axis=1))
    assert_close(
        backend.compute_node_gradient(x, node, row_indices)[:, 0], batch_gradients[np.arange(4), node]
    )
    assert_close(
        backend.compute_node_gradient(x, node, None)[:, 0], problem.gradient(all_points)[np.arange(4), node]
    )


@pytest.mark.filterwarnings("ignore:oracle.full is exact")
@pytest.mark.parametrize("batch", [2, None])
@pytest.mark.parametrize("kind", PROBLEM_KINDS)
def test_node_gradient_allocates_nothing_for_idle_nodes(kind, batch):
    node_count = 20_000
    problem = make_problem(kind, node_count)
    oracle = dl.Oracle(problem, range(3), sampling="reshuffle" if problem.has_rows else "with_replacement")
    arguments = (np.zeros((3, 1, problem.features)), np.array([7, 0, 19_999]), batch)
    oracle.node_gradient(*arguments)
    tracemalloc.start()
    oracle.node_gradient(*arguments)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 3 * node_count  # one byte for each lane and node


@pytest.mark.parametrize(("batch", "row_count"), [(3, 3), (None, 20)])
def test_node_gradient_of_a_synchronous_method_takes_time(batch, row_count):
    @dataclass
    class FirstNodeDescent:
        step: float

        def iterate(self, x, oracle, network):
            while True:
                x = x.copy()
                x[:, :1] -= self.step * oracle.node_gradient(x[:, :1], np.zeros(len(x), int), batch)
                yield x

    trace = dl.simulate(
        FirstNodeDescent(0.01), HETEROGENEOUS_PROBLEM, PATH_NETWORK, 4, clock=dl.Clock(gradient=0.5)
    )
    assert trace.seconds.tolist() == [0.5 * row_count * t for t in range(5)]


@pytest.mark.parametrize("node", [[-1], [4], [0.0], [True]])
def test_node_gradient_rejects_an_invalid_node(node):
    with pytest.raises(ValueError, match="node must hold integers from 0 to 3"):
        dl.Oracle(HETEROGENEOUS_PROBLEM, [0]).node_gradient(np.zeros((1, 1, 3)), node, 1)
