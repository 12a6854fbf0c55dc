"""Time the asynchronous methods against a plain event loop in NumPy, for docs/speed.md."""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")

import heapq
from collections.abc import Callable
from functools import partial

import networkx as nx
import numpy as np
from reference import STEP
from scipy.special import expit
from timing import BenchmarkCase, format_speedup, load_dataset, measure_seconds, print_table, run_sections

import dgetlab as dl
from dgetlab.core.sampling import DEFAULT_SAMPLING, Sampling

ARRIVAL_COUNT = 2000
SEED_COUNT = 10
CLOCK = dl.Clock(gradient=1 / 64, distribution="exponential")
METHODS = {
    "AsyncSGD": dl.AsyncSGD(STEP),
    "FedBuff": dl.FedBuff(STEP),
    "ADPSGD": dl.ADPSGD(STEP),
}


def run_event_loop(name: str, case: BenchmarkCase, features: np.ndarray) -> None:
    """Run one seed of the method `name`, with its default settings, on the dense `features` of `case`."""
    rng = np.random.default_rng(0)
    shards = case.shards
    offsets = shards.offsets
    node_count = case.problem.nodes

    def compute_gradient(x: np.ndarray, node: int) -> np.ndarray:
        indices = offsets[node] + (rng.random(case.batch_size) * shards.sizes[node]).astype(int)
        rows = features[indices]
        labels = shards.labels[indices]
        slopes = -labels * expit(-labels * (rows @ x)) / case.batch_size
        return slopes @ rows + 0.02 * x / (1 + x * x) ** 2

    x = case.make_start(1)[0]
    server = x[0]
    buffer = np.zeros_like(server)
    queue = sorted((rng.exponential(), node, 0, server.copy()) for node in range(node_count))
    for iteration in range(ARRIVAL_COUNT):
        seconds, node, read_iteration, start = heapq.heappop(queue)
        if name == "ADPSGD":
            neighbors = [other for other in (node - 1, node + 1) if 0 <= other < node_count]
            neighbor = neighbors[int(rng.random() * len(neighbors))]
            x[neighbor] = (x[node] + x[neighbor]) / 2
            x[node] = server = x[neighbor] - STEP * compute_gradient(start, node)
        elif name == "FedBuff":
            u = start
            for _ in range(5):
                u = u - STEP * compute_gradient(u, node)
            buffer += (u - start) / (1 + iteration // 5 - read_iteration // 5) ** 0.5
            if iteration % 5 == 4:
                server = server + buffer / 5
                buffer[:] = 0
        else:
            server = server - STEP * compute_gradient(start, node)
        heapq.heappush(queue, (seconds + rng.exponential(), node, iteration + 1, server))


def benchmark_arrivals() -> None:
    node_counts = (10, 100, 1000)
    cells: dict[str, list[object]] = {name: [name] for name in METHODS}
    for node_count in node_counts:
        case = BenchmarkCase(load_dataset("a9a"), node_count=node_count, seed_count=SEED_COUNT)
        features = case.shards.features.toarray()
        options = {"clock": CLOCK, "record": [ARRIVAL_COUNT], "threads": 1}
        for name, method in METHODS.items():
            seconds, reference_seconds = measure_seconds(
                partial(
                    dl.simulate, method, case.problem, case.network, ARRIVAL_COUNT, case.seed_count, **options
                ),
                partial(run_event_loop, name, case, features),
            )
            scale = 1e6 / ARRIVAL_COUNT
            cells[name].append(format_speedup(seconds / case.seed_count * scale, reference_seconds * scale))
    print_table("arrivals", ["Method", *(f"{count:,} nodes" for count in node_counts)], cells.values())


def benchmark_idle_nodes() -> None:
    """Subtract a short run from a long one, which removes the set-up and the final measurement."""
    node_counts = (10, 100, 1000)
    a9a = load_dataset("a9a")

    def make_row_problem(objective: dl.Objective | dl.Softmax, node_count: int) -> dl.Problem:
        return dl.Problem(dl.partition(a9a, node_count), objective)

    def make_fixed_size_problem(node_count: int) -> dl.Problem:
        row_count = 30 * node_count
        dataset = dl.Dataset(a9a.features[:row_count], a9a.labels[:row_count])
        return dl.Problem(dl.partition(dataset, node_count), dl.Logistic())

    make_logistic_problem = partial(make_row_problem, dl.Logistic())
    cases: dict[str, tuple[dl.Method, Callable[[int], dl.Problem], Sampling]] = {
        "AsyncSGD": (METHODS["AsyncSGD"], make_logistic_problem, DEFAULT_SAMPLING),
        "ADPSGD": (METHODS["ADPSGD"], make_logistic_problem, DEFAULT_SAMPLING),
        "AsyncSGD with reshuffling": (METHODS["AsyncSGD"], make_logistic_problem, "reshuffle"),
        "AsyncSGD on all 30 rows of a node": (
            dl.AsyncSGD(STEP, None),
            make_fixed_size_problem,
            DEFAULT_SAMPLING,
        ),
        "AsyncSGD with softmax": (
            METHODS["AsyncSGD"],
            partial(make_row_problem, dl.Softmax()),
            DEFAULT_SAMPLING,
        ),
        "AsyncSGD on noisy quadratics": (
            dl.AsyncSGD(1e-6, 1),
            partial(dl.make_quadratics, noise=1.0),
            DEFAULT_SAMPLING,
        ),
    }
    rows = []
    for title, (method, make_problem, sampling) in cases.items():
        runs = []
        for node_count in node_counts:
            network = dl.Network(nx.path_graph(node_count))
            options = {"seeds": SEED_COUNT, "clock": CLOCK, "sampling": sampling, "threads": 1}
            run = partial(dl.simulate, method, make_problem(node_count), network, **options)
            runs += [partial(run, count, record=[count]) for count in (1, 1 + ARRIVAL_COUNT)]
        short_seconds, long_seconds = measure_seconds(*runs).reshape(-1, 2).T
        microseconds = (long_seconds - short_seconds) / ARRIVAL_COUNT / SEED_COUNT * 1e6
        rows.append([title, *(f"{value:.1f}" for value in microseconds)])
    print_table("idle nodes", ["Case", *(f"{count:,} nodes" for count in node_counts)], rows)


if __name__ == "__main__":
    run_sections({"arrivals": benchmark_arrivals, "idle": benchmark_idle_nodes}, __doc__)
