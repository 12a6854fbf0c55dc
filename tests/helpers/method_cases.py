"""The problems, constants and assertions that the tests of methods and networks share."""

import networkx as nx
import numpy as np

import dgetlab as dl
from dgetlab.core.clock import is_asynchronous
from dgetlab.methods import METHODS
from helpers.reference import (
    compute_reference_gradient,
    get_node_rows,
    make_node_starts,
    make_path_network,
    make_random_dataset,
    make_small_problem,
    simulate_final_iterates,
)

SYNCHRONOUS_METHODS = [name for name, cls in METHODS.items() if not is_asynchronous(cls)]
STEP = 0.2
T = 12  # the iteration count
SEED = 3
MESSAGE_BITS = 7 * 64  # one node's x in PROBLEM
PROBLEM = make_small_problem()
START = make_node_starts(PROBLEM)(SEED)
PATH_NETWORK = make_path_network()
W = PATH_NETWORK.weights.toarray()
J = np.full((4, 4), 0.25)
COMPLETE_NETWORK = dl.Network(nx.complete_graph(4), J)

# A quadratic problem whose nodes have different minimizers. Node i's gradient is HESSIANS[i] x − LINEAR_TERMS[i].
HETEROGENEOUS_PROBLEM = dl.Problem(
    dl.partition(make_random_dataset(rows=80, features=3), 4, "sorted"), dl.LeastSquares(l2=0.1)
)
_SHARDS = [get_node_rows(HETEROGENEOUS_PROBLEM, node) for node in range(4)]
HESSIANS = np.array([rows.T @ rows / 20 + 0.1 * np.eye(3) for rows, _ in _SHARDS])
LINEAR_TERMS = np.array([rows.T @ labels / 20 for rows, labels in _SHARDS])
OPTIMUM = np.linalg.solve(HESSIANS.sum(axis=0), LINEAR_TERMS.sum(axis=0))


def run_method(method, network=None, problem=PROBLEM, start=START):
    """Return the final iterate of one seed, of shape (nodes, features)."""
    return simulate_final_iterates(method, problem, network or PATH_NETWORK, T, [SEED], start=start)[0]


def assert_close(actual, expected, tolerance=1e-10):
    np.testing.assert_allclose(actual, expected, atol=tolerance)


def compute_full_gradient(x):
    return compute_reference_gradient(PROBLEM, x)


def make_batch_gradient(batch_size, problem=PROBLEM):
    """Return a function that computes reference gradients on the same batches as a run with SEED."""
    oracle = dl.Oracle(problem, [SEED])
    return lambda x: compute_reference_gradient(problem, x, oracle.draw(batch_size)[0])
