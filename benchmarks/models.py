"""Time the models on MNIST, for the tables of docs/speed.md.

The section `wrappers` needs the extras jax and torch.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # JAX has no setting for its threads

import runpy
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import count, pairwise
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from scipy.special import expit, softmax
from timing import OPTIONS, get_nth_iterate, load_dataset, print_table, run_sections

import dgetlab as dl

NODE_COUNT = 10
SHARD_SIZE = 6000
BATCH_SIZE = 64
STEP = 0.1
REPEAT_COUNT = 6
NETWORK = dl.Network(nx.path_graph(NODE_COUNT))

# Computes all nodes' gradients from their batches of rows and labels.
type BatchedGradient = Callable[[np.ndarray, np.ndarray], object]


class Workload(NamedTuple):
    run: Callable[[int], object]  # takes the iteration count
    iteration_count: int


@cache
def load_mnist_shards() -> dl.Shards:
    return dl.partition(load_dataset("mnist"), NODE_COUNT)


def measure_microseconds(*workloads: Workload) -> np.ndarray:
    """Return each workload's median µs per iteration. The calls are interleaved, because a machine's speed drifts."""
    durations = np.empty((REPEAT_COUNT, len(workloads)))
    for repeat, workload_index in np.ndindex(durations.shape):
        run, iteration_count = workloads[workload_index]
        start_time = time.perf_counter()
        run(iteration_count)
        durations[repeat, workload_index] = (time.perf_counter() - start_time) / iteration_count * 1e6
    return np.median(durations[1:], axis=0)  # the first repeat compiles


def make_loop_workload(make_iterates: Callable[[], Iterable[object]]) -> Workload:
    return Workload(lambda iteration_count: get_nth_iterate(make_iterates(), iteration_count), 300)


def simulate_psgd(problem: dl.Problem, iteration_count: int, **options: Any) -> None:
    dl.simulate(dl.PSGD(STEP, BATCH_SIZE), problem, NETWORK, iteration_count, threads=1, **options)


def simulate_with_one_record(problem: dl.Problem, iteration_count: int) -> None:
    simulate_psgd(problem, iteration_count, record=[iteration_count])


def generate_batches(pixels: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    labels = load_mnist_shards().labels.astype(int)
    while True:
        local_indices = rng.integers(SHARD_SIZE, size=(NODE_COUNT, BATCH_SIZE))
        row_indices = local_indices + SHARD_SIZE * np.arange(NODE_COUNT)[:, None]
        yield pixels[row_indices], labels[row_indices]


def iterate_reference_psgd(pixels: np.ndarray, hidden_width: int) -> Iterator[list[np.ndarray]]:
    """PSGD in batched NumPy. Each layer is a separate array, with its bias as the last row."""
    rng = np.random.default_rng(0)
    weights = NETWORK.weights.toarray()
    widths = [784, hidden_width, 10] if hidden_width else [784, 10]
    layers = [
        np.tile(rng.normal(0, 0.05, (input_width + 1, output_width)), (NODE_COUNT, 1, 1))
        for input_width, output_width in pairwise(widths)
    ]
    for rows, labels in generate_batches(pixels):
        inputs = [rows, *(expit(rows @ layer[:, :-1] + layer[:, -1:]) for layer in layers[:-1])]
        scores = inputs[-1] @ layers[-1][:, :-1] + layers[-1][:, -1:]
        errors = (softmax(scores, axis=2) - np.eye(10)[labels]) / BATCH_SIZE
        for index in reversed(range(len(layers))):
            mixed = np.tensordot(weights, layers[index], 1)
            mixed[:, :-1] -= inputs[index].mT @ (STEP * errors)
            mixed[:, -1] -= STEP * errors.sum(axis=1)
            if index:
                errors = errors @ layers[index][:, :-1].mT * inputs[index] * (1 - inputs[index])
            layers[index] = mixed
        yield layers


def benchmark_builtin_models() -> None:
    shards = load_mnist_shards()
    pixels = shards.features.toarray()
    labels = shards.labels.astype(int)
    rows = []
    for name, model, hidden_width in ("Softmax", dl.Softmax(), 0), ("784–64–10 network", dl.MLP(), 64):
        problem = dl.Problem(shards, model)
        workloads = [
            Workload(partial(simulate_with_one_record, problem), 4000),
            Workload(partial(simulate_psgd, problem), 4000),
            make_loop_workload(partial(iterate_reference_psgd, pixels, hidden_width)),
        ]
        if OPTIONS.against:
            iterate_external = runpy.run_path(OPTIONS.against)["psgd"]
            arguments = pixels, labels, NODE_COUNT, hidden_width, STEP, BATCH_SIZE
            workloads.append(make_loop_workload(partial(iterate_external, *arguments)))
        duration, recording_duration, reference_duration, *external_durations = measure_microseconds(
            *workloads
        )
        if external_durations:
            print(f"{name}: {external_durations[0] / duration:.1f} times {OPTIONS.against}")
        speedup = f"**{reference_duration / duration:.1f}×**"
        recording_overhead = f"{recording_duration / duration - 1:.0%}"
        rows.append([name, f"{duration:,.0f}", f"{reference_duration:,.0f}", speedup, recording_overhead])
    print_table("models", ["Model", "dgetlab, µs", "NumPy, µs", "Ratio", "Default recording adds"], rows)


def build_jax_model() -> tuple[dl.JaxModel, BatchedGradient]:
    """Return the model, and its batched gradient without the wrapper."""
    import jax

    def compute_loss(layers: list[jax.Array], rows: jax.Array, labels: jax.Array) -> jax.Array:
        scores = jax.nn.sigmoid(rows @ layers[0] + layers[1]) @ layers[2] + layers[3]
        return -jax.numpy.take_along_axis(jax.nn.log_softmax(scores), labels[:, None], 1).mean()

    def draw_start(key: jax.Array) -> list[jax.Array]:
        return [0.05 * jax.random.normal(key, shape) for shape in [(784, 64), (64,), (64, 10), (10,)]]

    node_parameters = jax.vmap(draw_start)(jax.random.split(jax.random.key(0), NODE_COUNT))
    compute_gradient = jax.jit(jax.vmap(jax.grad(compute_loss)))
    model = dl.JaxModel(compute_loss, draw_start, scores=lambda layers, rows: rows[:, :10])
    return model, lambda rows, labels: jax.block_until_ready(compute_gradient(node_parameters, rows, labels))


def build_torch_model(is_convolutional: bool) -> tuple[dl.TorchModel, BatchedGradient]:
    """Return the model, and its batched gradient without the wrapper."""
    import torch
    from torch import nn

    if is_convolutional:
        layers = nn.Unflatten(1, (1, 28, 28)), nn.Conv2d(1, 8, 5, stride=2), nn.ReLU(), nn.Flatten()
        module = nn.Sequential(*layers, nn.Linear(8 * 12 * 12, 10))
    else:
        module = nn.Sequential(nn.Linear(784, 64), nn.Sigmoid(), nn.Linear(64, 10))

    def compute_loss(
        parameters: dict[str, torch.Tensor], rows: torch.Tensor, labels: torch.Tensor
    ) -> torch.Tensor:
        return nn.functional.cross_entropy(torch.func.functional_call(module, parameters, rows), labels)

    node_parameters = {
        name: torch.stack([parameter.detach()] * NODE_COUNT) for name, parameter in module.named_parameters()
    }
    compute_gradient = torch.func.vmap(torch.func.grad(compute_loss))
    return dl.TorchModel(module), lambda *batch: compute_gradient(
        node_parameters, *map(torch.from_numpy, batch)
    )


def measure_wrapper(
    pixels: np.ndarray, model: dl.JaxModel | dl.TorchModel, compute_gradient: BatchedGradient
) -> list[str]:
    """Return the cells of one model's row."""
    problem = dl.Problem(load_mnist_shards(), model)
    channel = dl.Channel(NETWORK, [0])
    x = np.tile(problem.start(0), (1, NODE_COUNT, 1))
    batches = generate_batches(pixels)
    long_iteration_count = 600
    direct_duration, array_duration, long_run_duration, evaluation_duration = measure_microseconds(
        make_loop_workload(lambda: (compute_gradient(*batch) for batch in batches)),
        make_loop_workload(lambda: (channel.mix(x) - STEP * x for _ in count())),
        Workload(partial(simulate_with_one_record, problem), long_iteration_count),
        Workload(partial(simulate_with_one_record, problem), 1),
    )
    duration = long_run_duration - evaluation_duration / long_iteration_count
    wrapper_cost = (duration - array_duration) / direct_duration
    return [f"{duration:,.0f}", f"{direct_duration:,.0f}", f"{array_duration:,.0f}", f"{wrapper_cost:.2f}"]


def benchmark_wrappers() -> None:
    pixels = load_mnist_shards().features.astype(np.float32).toarray()
    builders = {
        "JAX, 784–64–10": build_jax_model,
        "PyTorch, 784–64–10": partial(build_torch_model, is_convolutional=False),
        "PyTorch, convolutional": partial(build_torch_model, is_convolutional=True),
    }
    header = ["Model", "dgetlab, µs", "Called directly, µs", "PSGD's array work, µs", "The wrapper's cost"]
    rows = [[name, *measure_wrapper(pixels, *build_model())] for name, build_model in builders.items()]
    print_table("wrappers", header, rows)


if __name__ == "__main__":
    run_sections({"built_in": benchmark_builtin_models, "wrappers": benchmark_wrappers}, __doc__)
