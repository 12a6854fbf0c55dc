"""Run a method for many seeds and return its trace."""

import operator
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from dgetlab.core import limits
from dgetlab.core.arrays import Floats
from dgetlab.core.clock import Clock
from dgetlab.core.columns import SERVER_ROUNDS
from dgetlab.core.costs import COSTS
from dgetlab.core.errors import InputError
from dgetlab.core.inspection import get_signature
from dgetlab.core.sampling import DEFAULT_SAMPLING, Sampling, check_sampling
from dgetlab.methods.base import Method
from dgetlab.network.topology import Network
from dgetlab.problem.problem import Problem
from dgetlab.simulation.budget import Budget, OvershootWarning, describe_overshoot
from dgetlab.simulation.contract.checks import MethodChecker
from dgetlab.simulation.driver import Driver, StartPoint
from dgetlab.simulation.metrics import Metric
from dgetlab.simulation.progress import report_within
from dgetlab.simulation.record_schedule import parse_record_options
from dgetlab.simulation.scheduler import LaneScheduler
from dgetlab.simulation.stacked import ProblemSource, group_seeds_by_problem


def simulate(
    method: Method,
    problem: ProblemSource,
    network: Network,
    iterations: int | None = None,
    seeds: Iterable[int] | int = 1,
    *,
    clock: Clock | None = None,
    start: StartPoint = None,
    sampling: Sampling = DEFAULT_SAMPLING,
    record: Iterable[int] | None = None,
    record_every: int | None = None,
    record_epochs: bool = False,
    metrics: Mapping[str, Metric] | None = None,
    return_final: bool = False,
    threads: int | None = None,
    **budget: float | None,
) -> Any:
    """Run a method and return its trace.

    Args:
        method: The method, with its settings.
        problem: A problem, or a function that makes one from each seed, for example with that seed's partition.
        network: The graph with its weights.
        iterations: A limit on the number of iterations.
        seeds: The seeds, or their number. A seed determines the start and every random draw.
        clock: A time model, which adds the column `seconds`.
        start: A vector, one row per node, or a function of the seed that returns either.
            By default all nodes start from one vector: N(0, I), or a model's initial parameters.
        sampling: The order in which each node draws its rows: "with_replacement", or in epochs that visit each row
            once, in a new random order ("reshuffle"), one random order ("shuffle_once") or the shard's ("cyclic").
        record: The iterations to record; by default the first, the last and about 150 between, or fewer
            for a model that is expensive to evaluate.
            A seed that overflows always ends with a row whose status is "diverged".
        record_every: Record at this spacing instead, and at the end.
        record_epochs: Add the column `epochs`, even if neither `sampling` nor the budget uses epochs.
        metrics: Additional columns, each a function of a `State`.
        return_final: Also return the last iterates.
        threads: By default NUMBA_NUM_THREADS, or else every core. The results do not depend on it.
        budget: Limits on costs, by name, such as `samples`, `gradients`, `epochs`, `rounds`, `bits` or `seconds`.
            A seed ends at the first iterate that reaches any of these or `iterations`.

    Returns:
        A frame with one row per seed and recorded iteration. With `return_final`, a tuple of that frame and the
        last iterates, of shape (seeds, nodes, features).
    """
    run_budget = parse_budget(simulate, iterations, budget, clock)
    make_record_schedule = parse_record_options(record, record_every, run_budget)
    seeds = parse_seeds(seeds)
    checker = MethodChecker()

    def create_scheduler(problems: Mapping[int, Problem]) -> LaneScheduler:
        driver = Driver(
            method=method,
            problems=problems,
            network=network,
            start=start,
            make_record_schedule=make_record_schedule,
            record_last=record is None,
            allows_sparse_records=record is None and record_every is None,
            metrics=metrics or {},
            checker=checker,
            clock=clock,
            sampling=sampling,
        )
        return LaneScheduler(driver, [None], threads)

    schedulers = map(create_scheduler, group_seeds_by_problem(problem, seeds))
    trace, final_iterates = run_schedulers(schedulers, run_budget, len(seeds), record_epochs, return_final)
    return (trace, final_iterates) if return_final else trace


def run_schedulers(
    schedulers: Iterable[LaneScheduler],
    budget: Budget,
    seed_count: int,
    record_epochs: bool,
    return_final: bool,
) -> tuple[pd.DataFrame, Floats | None]:
    """Run the seeds of one method, which `schedulers` partition, and return their trace and last iterates."""
    traces = []
    final_iterates = []
    completed_count = 0
    for scheduler in schedulers:
        driver = scheduler.driver
        check_sampling(driver.sampling, driver.problem.has_rows, uses_epochs=record_epochs)
        with report_within(completed_count / seed_count, len(scheduler.seeds) / seed_count):
            batch_trace, batch_iterates = scheduler.run(budget, return_final)
        completed_count += len(scheduler.seeds)
        traces.append(batch_trace.drop(columns="candidate"))
        if batch_iterates is not None:
            final_iterates.append(batch_iterates)
    trace = pd.concat(traces, ignore_index=True)
    if not trace[SERVER_ROUNDS].any():
        del trace[SERVER_ROUNDS]
    if not (record_epochs or "epochs" in budget.limits or driver.sampling != DEFAULT_SAMPLING):
        del trace["epochs"]
    if overshoot := describe_overshoot(budget.cost_limits, trace):
        warnings.warn(f"{type(driver.method).__name__} {overshoot}.", OvershootWarning, stacklevel=3)
    return trace, np.concatenate(final_iterates) if return_final else None


def parse_budget(
    function: Callable[..., object],
    iterations: int | None,
    limits: Mapping[str, float | None],
    clock: Clock | None,
) -> Budget:
    """Return the budget that `function` was called with.

    Raises:
        TypeError: A key of `limits` is not a cost. Python would raise it if each cost were a parameter of `function`.
    """
    for keyword in limits:
        if keyword not in COSTS:
            valid_keywords = (get_signature(function).parameters.keys() - {"budget"}) | COSTS.keys()
            matches = get_close_matches(keyword, valid_keywords, n=1)
            hint = f"Did you mean {matches[0]!r}?" if matches else f"The costs are {', '.join(COSTS)}."
            raise TypeError(f"{function.__name__}() got an unexpected keyword argument {keyword!r}. {hint}")
    return Budget({"iterations": iterations} | {name: limits.get(name) for name in COSTS}, clock)


def parse_seeds(seeds: Iterable[int] | int) -> list[int]:
    """Return `seeds` as a list of distinct non-negative integers. An integer n means `range(n)`."""
    iterable = seeds if isinstance(seeds, Iterable) else range(seeds)
    limits.check_limit(limits.MAX_SEEDS, operator.length_hint(iterable), "seeds")
    seed_list = [operator.index(seed) for seed in iterable]
    requirement = "seeds must be one or more different non-negative integers"
    if not seed_list:
        raise InputError(f"{requirement}, not {seeds!r}")
    if min(seed_list) < 0:
        raise InputError(f"{requirement}, but contains {min(seed_list)}")
    seed, occurrence_count = Counter(seed_list).most_common(1)[0]
    if occurrence_count > 1:
        raise InputError(f"{requirement}, but contains {seed} more than once")
    return seed_list
