"""Small problems, and row-by-row reference formulas that use no code from the package."""

import networkx as nx
import numpy as np
import scipy.sparse as sp

import dgetlab as dl

STORAGES = ["ones", "sparse", "dense"]


def make_random_dataset(storage="dense", rows=61, features=7, seed=0):
    rng = np.random.default_rng(seed)
    matrix = rng.standard_normal((rows, features))
    if storage != "dense":
        matrix *= rng.random((rows, features)) < rng.random((rows, 1))
        matrix = sp.csr_array((matrix != 0) * 1.0 if storage == "ones" else matrix)
    return dl.Dataset(matrix, rng.choice([-1.0, 1.0], rows))


def make_small_problem(storage="dense", objective=None, nodes=4, **dataset_options):
    shards = dl.partition(make_random_dataset(storage, **dataset_options), nodes)
    return dl.Problem(shards, objective or dl.Logistic())


def make_path_network(nodes=4, **options):
    return dl.Network(nx.path_graph(nodes), **options)


def get_node_rows(problem, node):
    shards = problem.shards
    first_row = shards.sizes[:node].sum()
    rows = slice(first_row, first_row + shards.sizes[node])
    return sp.csr_array(shards.features[rows]).toarray(), shards.labels[rows]


def compute_row_loss(objective, v, y, x):
    data_loss = {
        dl.Logistic: lambda: np.logaddexp(0, -y * (v @ x)),
        dl.Robust: lambda: np.log(1 + (y - v @ x) ** 2 / 2),
        dl.LeastSquares: lambda: (y - v @ x) ** 2 / 2,
    }[type(objective)]()
    return data_loss + objective.penalty * np.sum(x**2 / (1 + x**2)) + objective.l2 * (x @ x) / 2


def compute_row_gradient(objective, v, y, x):
    slope = {
        dl.Logistic: lambda: -y / (1 + np.exp(y * (v @ x))),
        dl.Robust: lambda: -(y - v @ x) / (1 + (y - v @ x) ** 2 / 2),
        dl.LeastSquares: lambda: v @ x - y,
    }[type(objective)]()
    return slope * v + objective.penalty * 2 * x / (1 + x**2) ** 2 + objective.l2 * x


def compute_node_means(function, problem, x, row_indices=None):
    """Return each node's mean of function(objective, v, y, x_i) over all its rows, or over those at `row_indices`."""
    means = []
    for node in range(problem.nodes):
        rows, labels = get_node_rows(problem, node)
        indices = range(len(labels)) if row_indices is None else row_indices[node]
        values = [function(problem.objective, rows[j], labels[j], x[node]) for j in indices]
        means.append(np.mean(values, axis=0))
    return np.array(means)


def compute_reference_gradient(problem, x, row_indices=None):
    return compute_node_means(compute_row_gradient, problem, x, row_indices)


def simulate_final_iterates(method, problem, network, iterations=12, seeds=(3,), **options):
    return dl.simulate(method, problem, network, iterations, seeds, return_final=True, **options)[1]


def make_node_starts(problem):
    return lambda seed: np.random.default_rng(seed).standard_normal((problem.nodes, problem.features))
