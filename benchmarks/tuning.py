"""Time the automatic search, and compare its choices with the best known settings: python benchmarks/tuning.py."""

import time
import warnings
from collections.abc import Iterator
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from timing import load_dataset, print_table, run_sections

import dgetlab as dl
from dgetlab.data.builtin import load_digits
from dgetlab.study.resolution import SEEDS_PER_SEARCH
from dgetlab.tuning.candidates import FIRST_TUNING_SEED, Settings, build_method

NODE_COUNT = 10
SEED_COUNT = 20  # neither the search nor the choice of the best known settings saw these seeds
SEARCH_COUNT = 2
SAMPLE_BUDGET = {"samples": 1_000_000}
LABEL_SKEW = {"scheme": "dirichlet", "alpha": 0.3, "equal": True}


class Task(NamedTuple):
    name: str
    method: type
    best_known: Settings  # its keys are searched, apart from `decay` and `schedule`
    dataset: str
    budget: dict[str, int] = SAMPLE_BUDGET
    objective: type = dl.Logistic
    graph: str = "path"
    partition: Settings | None = None
    fixed_settings: Settings | None = None
    target: float = 1e-3

    @property
    def grid(self) -> Settings:
        searched = [name for name in self.best_known if name not in ("decay", "schedule")]
        return dict.fromkeys(searched, "auto") | (self.fixed_settings or {})

    def build_problem(self) -> tuple[dl.Problem, dl.Network]:
        dataset = load_digits() if self.dataset == "digits" else load_dataset(self.dataset)
        problem = dl.Problem(dl.partition(dataset, NODE_COUNT, **self.partition or {}), self.objective())
        return problem, dl.Network(dl.named_graph(self.graph, NODE_COUNT))


def make_schedule(iterations: int, power: float) -> Settings:
    return {"name": "polynomial", "iterations": iterations, "power": power}


# The best known settings come from an evolution strategy on twelve other seeds, started from a search's choice and
# from the best earlier settings. The last three tasks played no part in developing the search.
TASKS = [
    Task("D-GET, a9a, samples", dl.DGET, {"step": 0.147, "batch": 1, "epoch": 1103, "decay": 3890}, "a9a"),
    Task("D-GET, w8a, samples", dl.DGET, {"step": 0.423, "batch": 1, "epoch": 717}, "w8a"),
    Task(
        "PSGD, a9a, samples", dl.PSGD, {"step": 1.17, "batch": 1, "schedule": make_schedule(1155, 4.5)}, "a9a"
    ),
    Task(
        "GT-HSGD, a9a, samples",
        dl.GTHSGD,
        {"step": 0.9, "batch": 1, "beta": 0.028, "first_batch": 133, "schedule": make_schedule(584, 1.1)},
        "a9a",
    ),
    Task(
        "FedDyn, label-skewed a9a, rounds",
        dl.FedDyn,
        {"step": 2.0, "mu": 0.25, "decay": 10.9},
        "a9a",
        {"rounds": 2000},
        graph="ring",
        partition=LABEL_SKEW,
        fixed_settings={"local_steps": 1},
    ),
    Task(
        "Momentum tracking, label-skewed a9a, rounds",
        dl.MomentumTracking,
        {"step": 0.816, "beta": 0.9, "schedule": make_schedule(151, 3.8)},
        "a9a",
        {"rounds": 1000},
        graph="ring",
        partition=LABEL_SKEW,
    ),
    Task(
        "GNSD, w8a, robust, samples to 10⁻⁴",
        dl.GNSD,
        {"step": 0.161, "batch": 1, "schedule": make_schedule(15396, 3.6)},
        "w8a",
        objective=dl.Robust,
        target=1e-4,
    ),
    Task(
        "DESTRESS, a9a, robust, ring, samples",
        dl.DESTRESS,
        {"step": 0.0392, "batch": 1, "epoch": None},
        "a9a",
        objective=dl.Robust,
        graph="ring",
    ),
    Task(
        "K-GT, label-sorted digits, rounds",
        dl.KGT,
        {"step": 0.252, "outer_step": 12.4, "schedule": make_schedule(104, 4.1)},
        "digits",
        {"rounds": 2000},
        graph="ring",
        partition={"scheme": "sorted"},
    ),
    Task(
        "GT-HSGD, a9a, rounds",
        dl.GTHSGD,
        {"step": 9.11, "beta": 0.9999, "schedule": make_schedule(156, 4.2)},
        "a9a",
        {"rounds": 3000},
    ),
    Task(
        "D-SPIDER-SFO, a9a, robust, star, samples",
        dl.DSpiderSFO,
        {"step": 0.126, "batch": 1, "refresh_batch": 344, "decay": 2010},
        "a9a",
        objective=dl.Robust,
        graph="star",
    ),
    Task(
        "Quasi-global momentum, label-skewed w8a, robust, rounds",
        dl.QuasiGlobalMomentum,
        {"step": 11.31, "beta": 0.666667, "schedule": make_schedule(68, 4)},
        "w8a",
        {"rounds": 2000},
        objective=dl.Robust,
        graph="ring",
        partition=LABEL_SKEW,
    ),
    Task(
        "ADMM, w8a, rounds",
        dl.ADMM,
        {"step": 26.5, "coupling": None, "schedule": make_schedule(64, 8)},
        "w8a",
        {"rounds": 2000},
        fixed_settings={"local_steps": 4},
    ),
]


def measure_median_cost(task: Task, settings: Settings, budget: dict[str, int]) -> float:
    """Return the median cost of `task.target` on the seeds from 0. A miss is infinite."""
    method = build_method(task.method, settings | (task.fixed_settings or {}))
    trace = dl.simulate(method, *task.build_problem(), seeds=SEED_COUNT, threads=1, **budget)
    (cost,) = budget
    median_costs = dl.cost_to_target(trace, [task.target]).set_index("cost")["median"]
    return np.nan_to_num(median_costs[cost], nan=np.inf)


def time_search(task: Task, search_index: int) -> tuple[dl.Tuned, float]:
    """Return the result of a search and its CPU seconds."""
    problem, network = task.build_problem()
    first_seed = FIRST_TUNING_SEED + search_index * SEEDS_PER_SEARCH
    seeds = range(first_seed, first_seed + 3)
    start = time.process_time()
    tuned = dl.tune(
        task.method, task.grid, problem, network, target=task.target, seeds=seeds, threads=1, **task.budget
    )
    return tuned, time.process_time() - start


def measure_regret() -> Iterator[list[str]]:
    all_ratios = []
    total_seconds = 0.0
    for task in TASKS:
        results, seconds = zip(*(time_search(task, index) for index in range(SEARCH_COUNT)), strict=True)
        # Three times the searches' cost is enough to show whether a run stays at the target.
        ((cost, limit),) = task.budget.items()
        tuned_cost = max(
            tuned.table.cost_to_target[tuned.table.chosen].fillna(limit).item() for tuned in results
        )
        budget = {cost: min(limit, round(3 * tuned_cost))}
        costs = [measure_median_cost(task, tuned.settings, budget) for tuned in results]
        best_cost = min(measure_median_cost(task, task.best_known, budget), *costs)
        ratios = [cost / best_cost for cost in costs]
        all_ratios += ratios
        total_seconds += np.mean(seconds)
        yield [
            task.name,
            f"{best_cost:,.0f}",
            ", ".join(f"{ratio:.2f}" for ratio in ratios),
            f"{np.mean(seconds):.0f}",
        ]
    yield ["All: geometric mean and total", "", f"{geometric_mean(all_ratios):.2f}", f"{total_seconds:.0f}"]


def print_regret() -> None:
    warnings.simplefilter("ignore", dl.RunWarning)  # misses and overshot budgets show in the costs
    print_table(
        "tuning regret",
        ["Task", "Best known cost", "Two searches ÷ best", "CPU seconds per search"],
        measure_regret(),
    )


if __name__ == "__main__":
    run_sections({"regret": print_regret}, __doc__)
