"""Shared code of the benchmarks: the command line, data sets, timers and tables."""

import argparse
import runpy
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp
from reference import STEP, TOP_K, ReferenceSimulator

import dgetlab as dl
from dgetlab.methods import METHODS
from dgetlab.pipeline.config import Config
from dgetlab.problem.objectives import OBJECTIVES

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
import blocks

REPEAT_COUNT = 3
OPTIONS = argparse.Namespace(write=False, against=None)


def run_sections(sections: Mapping[str, Callable[[], None]], description: str | None) -> None:
    """Parse the command line into `OPTIONS`, and run the `sections` that it names, or else all."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", default=list(sections), help=", ".join(sections))
    parser.add_argument("--write", action="store_true", help="also write the tables into the manual")
    parser.add_argument("--against", help="a file with another simulator, whose ratios are printed too")
    for name in parser.parse_args(namespace=OPTIONS).sections:
        sections[name]()


@cache
def load_dataset(name: str) -> dl.Dataset:
    """Return the training set of a public data set, and download it if necessary."""
    return dl.fetch_datasets(name, mirrors=Config(studies=[]).mirrors)[0]


def measure_seconds(*functions: Callable[[], object], repeat_count: int = REPEAT_COUNT) -> np.ndarray:
    """Return each function's minimum duration in `repeat_count` calls after one warm-up call.

    The calls are interleaved, because a machine's speed drifts.
    """
    durations = np.empty((1 + repeat_count, len(functions)))
    for repeat, function_index in np.ndindex(durations.shape):
        start_time = time.perf_counter()
        functions[function_index]()
        durations[repeat, function_index] = time.perf_counter() - start_time
    return durations[1:].min(axis=0)


def print_table(name: str, header: list[str], rows: Iterable[list[object]]) -> None:
    """Print a Markdown table. With --write, also replace the manual's generated block `name`."""
    text = blocks.format_markdown_table(header, rows)
    print(f"\n### {name}\n\n{text}", flush=True)
    if OPTIONS.write:
        blocks.write_blocks({name: text})


def format_speedup(duration: float, reference_duration: float) -> str:
    decimals = int(duration < 20)
    return f"{duration:,.{decimals}f} / {reference_duration:,.0f} = **{reference_duration / duration:.1f}×**"


def get_nth_iterate[T](iterates: Iterable[T], count: int) -> T:
    """Consume `count` items of `iterates`, and return the last."""
    return next(islice(iterates, count - 1, None))


def build_method(name: str, **settings: object) -> dl.Method:
    """Build a built-in method with top-k compression and those `settings` that it accepts."""
    cls = METHODS[name]
    settings["compressor"] = dl.TopK(TOP_K)
    return cls(STEP, **{key: value for key, value in settings.items() if key in cls.__dataclass_fields__})


class BenchmarkCase:
    """A data set on a path graph. Times are in µs per iteration and seed."""

    def __init__(
        self,
        dataset: dl.Dataset,
        objective: str = "logistic",
        node_count: int = 10,
        batch_size: int = 64,
        seed_count: int = 10,
    ) -> None:
        self.shards = dl.partition(dataset, node_count)
        self.objective = objective
        self.batch_size = batch_size
        self.seed_count = seed_count
        self.problem = dl.Problem(self.shards, OBJECTIVES[objective]())
        self.network = dl.Network(nx.path_graph(node_count))
        self.weights = self.network.weights.toarray()

    @cached_property
    def reference(self) -> ReferenceSimulator:
        shards = self.shards
        return ReferenceSimulator(
            shards.features, shards.labels, shards.sizes, self.objective, self.batch_size
        )

    def simulate(self, name: str, iteration_count: int, **options: Any) -> pd.DataFrame:
        """Call `dl.simulate`, which includes its set-up and one evaluation of the loss and the gap."""
        method = build_method(name, batch=self.batch_size)
        defaults = {
            "problem": self.problem,
            "network": self.network,
            "record": [iteration_count],
            "threads": 1,
            "seeds": self.seed_count,
        }
        return dl.simulate(method, iterations=iteration_count, **defaults | options)

    def measure_microseconds(self, name: str, iteration_count: int, **options: Any) -> float:
        (seconds,) = measure_seconds(partial(self.simulate, name, iteration_count, **options))
        return seconds / iteration_count / self.seed_count * 1e6

    def compare_with_reference(
        self, name: str, iteration_count: int, reference_seed_counts: Iterable[int] = (1,), title: str = ""
    ) -> str:
        """Format the speedup over the reference loop, at the fastest of its `reference_seed_counts`.

        With a `title` and --against, also print the speedup over that simulator.
        """
        functions = [partial(self.simulate, name, iteration_count)]
        total_iteration_counts = [iteration_count * self.seed_count]
        for seed_count in reference_seed_counts:
            # D-GET must complete whole epochs on both sides.
            reference_count = (
                iteration_count if name == "DGET" else max(3, iteration_count // (2 * seed_count))
            )
            functions.append(partial(self.run_reference, name, reference_count, seed_count))
            total_iteration_counts.append(reference_count * seed_count)
        has_external_simulator = title and OPTIONS.against
        if has_external_simulator:
            functions.append(partial(self._run_external_simulator, name, total_iteration_counts[1]))
            total_iteration_counts.append(total_iteration_counts[1])
        duration, *other_durations = measure_seconds(*functions) / total_iteration_counts * 1e6
        if has_external_simulator:
            print(
                f"{title}, {name}: {other_durations.pop() / duration:.1f} times {OPTIONS.against}", flush=True
            )
        return format_speedup(duration, min(other_durations))

    def make_start(self, seed_count: int) -> np.ndarray:
        vector = np.random.default_rng(0).standard_normal(self.problem.features)
        return np.tile(vector, (seed_count, self.problem.nodes, 1))

    def run_reference(self, name: str, iteration_count: int, seed_count: int) -> None:
        get_nth_iterate(
            self.reference.iterate(name, self.weights, self.make_start(seed_count)), iteration_count
        )

    def _run_external_simulator(self, name: str, iteration_count: int) -> None:
        iterate, problem = self._external_simulator
        iterates = iterate(name, problem, self.weights, self.make_start(1)[0], STEP, self.batch_size, 0)
        get_nth_iterate(iterates, iteration_count)

    @cached_property
    def _external_simulator(self) -> tuple[Callable[..., Iterable[np.ndarray]], object]:
        """The function `iterate` of the file --against, and its `Problem` for this case."""
        module = runpy.run_path(OPTIONS.against)
        features = sp.csr_matrix(self.shards.features)
        problem = module["Problem"](features, self.shards.labels, self.problem.nodes, self.objective)
        return module["iterate"], problem
