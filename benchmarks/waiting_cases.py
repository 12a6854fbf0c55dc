"""The cases that waiting.py times inside Python: python benchmarks/waiting_cases.py CASE prints one number.

They run under older versions of dgetlab too, so they use only its public names and none of the other benchmarks.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import networkx as nx

import dgetlab as dl

REPEAT_COUNT = 3


def time_call(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_seconds(*functions: Callable[[], object]) -> list[float]:
    """Return each function's minimum duration in REPEAT_COUNT interleaved calls after one warm-up call."""
    repeats = [list(map(time_call, functions)) for _ in range(1 + REPEAT_COUNT)]
    return list(map(min, zip(*repeats[1:], strict=True)))


def simulate(method: dl.Method, problem: object, network: dl.Network, iterations: int, seeds: int) -> None:
    dl.simulate(method, problem, network, iterations, seeds, record=[iterations], threads=1)


def make_small_problem(node_count: int) -> dl.Problem:
    return dl.Problem(dl.partition(dl.synthetic(2 * node_count, 20), node_count), dl.Logistic())


def compare_seeded_splits() -> float:
    dataset = dl.read_dataset("resources/a9a")

    def make_problem(seed: int) -> dl.Problem:
        return dl.Problem(dl.partition(dataset, 10, "dirichlet", seed=seed, equal=True), dl.Logistic())

    run = partial(simulate, dl.DGET(0.01), network=dl.Network(nx.path_graph(10)), iterations=5000, seeds=10)
    seeded_seconds, shared_seconds = measure_seconds(
        partial(run, make_problem), partial(run, make_problem(0))
    )
    return seeded_seconds / shared_seconds


def time_d2_setup(node_count: int) -> float:
    """Return the seconds from the graph to the first iterate. It is timed once, because old versions take minutes."""

    def run(problem: dl.Problem) -> None:
        simulate(dl.D2(0.01, batch=1), problem, dl.Network(nx.path_graph(problem.nodes)), 1, 1)

    run(make_small_problem(100))
    return time_call(partial(run, make_small_problem(node_count)))


def compare_gossip_sizes() -> float:
    runs = [
        partial(
            simulate,
            dl.PSGD(0.01, batch=1),
            make_small_problem(size),
            dl.Network(dl.Gossip(nx.complete_graph(size))),
            300,
            3,
        )
        for size in (1000, 100)
    ]
    large_seconds, small_seconds = measure_seconds(*runs)
    return large_seconds / small_seconds


def time_single_row_batches() -> float:
    iteration_count = 20_000
    problem = dl.Problem(dl.partition(dl.read_dataset("resources/a9a"), 10), dl.Logistic())
    network = dl.Network(nx.path_graph(10))
    (seconds,) = measure_seconds(
        partial(simulate, dl.PSGD(0.01, batch=1), problem, network, iteration_count, 3)
    )
    return seconds / iteration_count * 1e6


def time_study_after_edit() -> float:
    def edit_and_run() -> None:
        method_file = Path("my_method.py")
        method_file.write_text(method_file.read_text("utf-8").replace("= 0.9", "= 0.91"), "utf-8")
        dl.run_study("study.yaml")

    return measure_seconds(edit_and_run)[0] if hasattr(dl, "run_study") else float("nan")


class Case(NamedTuple):
    title: str
    measure: Callable[[], float]
    process_count: int = 3  # the versions take turns, because a machine's speed drifts


CASES = {
    "splits": Case("A split for each seed ÷ a shared split: D-GET on a9a", compare_seeded_splits),
    "setup5000": Case("Set-up of D² on a path of 5,000 nodes, s", partial(time_d2_setup, 5000), 1),
    "setup20000": Case("Set-up of D² on a path of 20,000 nodes, s", partial(time_d2_setup, 20_000), 1),
    "gossip": Case("Gossip on a complete graph, 1,000 nodes ÷ 100", compare_gossip_sizes),
    "batch1": Case("PSGD on a9a at batch 1 with three seeds, µs per iteration", time_single_row_batches),
    "run_study": Case("`dl.run_study` after an edit, s", time_study_after_edit),
}

if __name__ == "__main__":
    print(CASES[sys.argv[1]].measure())
