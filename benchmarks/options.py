"""Time the options of a study: against the same run without them, and faulty messages against NumPy."""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from timing import (
    BenchmarkCase,
    format_speedup,
    get_nth_iterate,
    load_dataset,
    measure_seconds,
    print_table,
    run_sections,
)

import dgetlab as dl
from dgetlab.pipeline.config import Config

NODE_COUNT = 10
ATTACKER_COUNT = 2
ITERATION_COUNT = 600
METHOD_NAMES = ("PSGD", "DGET")

type Mixer = Callable[[np.ndarray], np.ndarray]  # on arrays of shape (nodes, features)


def list_options(case: BenchmarkCase) -> dict[str, dict[str, Any]]:
    """Return the keywords of `dl.simulate` that set each option, by its title."""
    shards = case.shards
    _, test_set = dl.fetch_datasets("a9a", "a9a.t", mirrors=Config(studies=[]).mirrors)

    def constrain(constraint: object) -> dict[str, Any]:
        return {"problem": dl.Problem(shards, dl.Logistic(constraint=constraint))}

    def connect(graph_name: str, **options: Any) -> dict[str, Any]:
        return {"network": dl.Network(dl.named_graph(graph_name, NODE_COUNT), **options)}

    return {
        "Reshuffling": {"sampling": "reshuffle"},
        "Shuffle-once": {"sampling": "shuffle_once"},
        "Cyclic order": {"sampling": "cyclic"},
        "Replicated rows": {
            "problem": dl.Problem(dl.partition(shards, NODE_COUNT, "replicated"), dl.Logistic())
        },
        "Node weights": {"problem": dl.Problem(shards, dl.Logistic(), node_weights="size")},
        "A ball": constrain(dl.L2Ball(1)),
        "A box": constrain(dl.Box(-0.1, 0.1)),
        "The simplex": constrain(dl.Simplex()),
        "A fixed sequence of graphs, `base`": connect("base"),
        "A graph drawn in each round, `ou_equidyn`": connect("ou_equidyn"),
        "Bursty link failures": connect("path", drop=0.2, burst=5),
        "`node_accuracy`": {"metrics": {"node_accuracy": dl.node_accuracy(test_set)}},
        "`running_mean_gap`": {"metrics": {"mean": dl.running_mean_gap}},
        "`running_mean_gap` with `spacing: 0.03`": {
            "metrics": {"mean": partial(dl.running_mean_gap, spacing=0.03)}
        },
    }


def benchmark_options() -> None:
    case = BenchmarkCase(load_dataset("a9a"))
    rows = []
    for title, options in list_options(case).items():
        row = [title]
        for name in METHOD_NAMES:
            # A metric costs time only at records, so its run has the default ones.
            records = {"record": None} if "metrics" in options else {}
            simulate = partial(case.simulate, name, ITERATION_COUNT * (5 if records else 1), **records)
            plain_seconds, seconds = measure_seconds(simulate, partial(simulate, **options))
            row.append(f"{plain_seconds / seconds:.0%}")
        rows.append(row)
    print_table("options", ["Option", "PSGD", "D-GET"], rows)


class ReferenceWeights:
    """Stands for W in the reference's PSGD, and applies `mix` to its only seed."""

    def __init__(self, mix: Mixer) -> None:
        self._mix = mix

    def __len__(self) -> int:
        return NODE_COUNT

    def __matmul__(self, x: np.ndarray) -> np.ndarray:
        return self._mix(x[0])[None]


def make_faulty_mixer(weights: np.ndarray, delay: int = 0, noise: float = 0.0) -> Mixer:
    rng = np.random.default_rng(0)
    self_weights = weights.diagonal()[:, None]
    neighbor_weights = weights - np.diag(weights.diagonal())
    history: deque[np.ndarray] = deque(maxlen=delay + 1)

    def mix(x: np.ndarray) -> np.ndarray:
        history.append(x + noise * rng.standard_normal(x.shape) if noise else x)
        return self_weights * x + neighbor_weights @ history[0]

    return mix


def aggregate_under_attack(aggregator: str, x: np.ndarray) -> np.ndarray:
    """Apply ALIE and then `aggregator` on the complete graph, vectorised over the nodes."""
    honest = x[:-ATTACKER_COUNT]
    messages = np.tile(x, (NODE_COUNT, 1, 1))
    messages[:, -ATTACKER_COUNT:] = honest.mean(axis=0) + 1.5 * honest.std(axis=0, ddof=1)
    messages[np.diag_indices(NODE_COUNT)] = x
    if aggregator == "median":
        return np.median(messages, axis=1)
    if aggregator == "trimmed_mean":
        return np.sort(messages, axis=1)[:, ATTACKER_COUNT:-ATTACKER_COUNT].mean(axis=1)
    if aggregator == "geometric_median":
        center = np.zeros_like(x)
        for _ in range(8):
            factors = 1 / np.maximum(np.linalg.norm(messages - center[:, None], axis=2), 1e-6)
            center = (factors[:, None] @ messages)[:, 0] / factors.sum(axis=1, keepdims=True)
        return center
    differences = messages - x[:, None]
    distances = np.linalg.norm(differences, axis=2)
    radii = np.sort(distances, axis=1)[:, NODE_COUNT // 2, None]
    factors = np.minimum(1, radii / np.maximum(distances, 1e-300))
    return x + (factors[:, None] @ differences)[:, 0] / NODE_COUNT


def benchmark_faults() -> None:
    case = BenchmarkCase(load_dataset("a9a"))
    path = case.network.graph
    complete_graph = dl.named_graph("complete", NODE_COUNT)
    faults = {
        "`delay: 2`": (dl.Network(path, delay=2), make_faulty_mixer(case.weights, delay=2)),
        "`noise: 0.01`": (dl.Network(path, noise=0.01), make_faulty_mixer(case.weights, noise=0.01)),
    }
    for aggregator in "median", "trimmed_mean", "geometric_median", "clipped_gossip":
        network = dl.Network(
            complete_graph, byzantine=dl.Byzantine(ATTACKER_COUNT, "alie"), aggregator=aggregator
        )
        faults[f"ALIE against `{aggregator}`"] = (network, partial(aggregate_under_attack, aggregator))

    def run_reference(mix: Mixer) -> None:
        get_nth_iterate(
            case.reference.iterate("PSGD", ReferenceWeights(mix), case.make_start(1)), ITERATION_COUNT
        )

    rows = []
    for title, (network, mix) in faults.items():
        simulate = partial(case.simulate, "PSGD", ITERATION_COUNT, network=network)
        duration, reference_duration = (
            measure_seconds(simulate, partial(run_reference, mix)) / ITERATION_COUNT * 1e6
        )
        rows.append([title, format_speedup(duration / case.seed_count, reference_duration)])
    print_table("faults", ["Option", "PSGD"], rows)


if __name__ == "__main__":
    run_sections({"options": benchmark_options, "faults": benchmark_faults}, __doc__)
