"""The cost of reaching a target, and its ratio between two methods, paired by seed.

A cost is that of the record at which the typical level reaches the target (see `arrival`). A seed that misses its
target is censored, not dropped: its total cost is a lower bound. Every cost and ratio is therefore a range, and
medians and their intervals are computed for both bounds.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.special import bdtr

from dgetlab.analysis.aggregate import (
    CONFIDENCE,
    check_distinct_runs,
    iter_groups,
    split_by_method,
    uses_server,
)
from dgetlab.analysis.arrival import compute_excess, find_arrival
from dgetlab.analysis.metrics import Direction, get_metric_column, get_metric_name
from dgetlab.analysis.status import get_seed_statuses, group_row_indices_by_seed
from dgetlab.analysis.targets import compute_default_targets, infer_direction
from dgetlab.core.arrays import Floats, Integers
from dgetlab.core.columns import CASE_COLUMNS, SERVER_ROUNDS
from dgetlab.core.costs import find_cost_columns
from dgetlab.core.errors import InputError, get_choice

type Arrivals = dict[
    tuple[float, Direction], int | None
]  # the result of `find_arrival` by target and direction


class CostBounds[T = float](NamedTuple):
    """The cost at which one seed reaches a target. With arrays as fields, it describes several seeds."""

    lower: T  # the cost of the recorded iterate, or the total cost of a censored seed
    upper: T  # equal to `lower`, or infinite for a censored seed
    earliest: T  # a lower bound that also covers the unrecorded iterates before that record


class Ratio(NamedTuple):
    """A median ratio, which is NaN if censoring leaves it undetermined, and its confidence interval."""

    ratio: float
    low: float
    high: float


class SeedCurve(NamedTuple):
    """One seed's metric against a cost. Each array has the shape (records,)."""

    iterations: Integers
    costs: Floats
    values: Floats
    status: str = "ok"
    arrivals: Arrivals | None = (
        None  # a cache, since the record that reaches a target is the same for every cost
    )

    def compute_cost(self, target: float, direction: Direction = "down") -> CostBounds:
        """Return the cost of the first record whose typical level meets `target`. It is infinite for a failed seed."""
        if self.status != "ok":
            return CostBounds(np.inf, np.inf, np.inf)
        arrivals = {} if self.arrivals is None else self.arrivals
        if (target, direction) not in arrivals:
            excess = compute_excess(self.values, target, direction)
            arrivals[target, direction] = find_arrival(self.iterations, excess)
        index = arrivals[target, direction]
        if index is None:
            return CostBounds(self.costs[-1], np.inf, self.costs[-1])
        follows_unrecorded = index > 0 and self.iterations[index] - self.iterations[index - 1] > 1
        cost = self.costs[index]
        return CostBounds(cost, cost, self.costs[index - 1] if follows_unrecorded else cost)


class CostRow(NamedTuple):
    """A row of the table that `cost_to_target` returns. The field names are its columns."""

    metric: str
    target: float
    cost: str
    method: str
    seeds: int
    reached: int
    median: float
    diverged: int
    reference: str
    ratio: float
    low: float
    high: float
    runaway: int
    reference_ratio: float  # the median of reference / method, which the report pages show


def extract_seed_curves(trace: pd.DataFrame, metric: str, cost: str) -> dict[int, SeedCurve]:
    """Return the curve of each seed in one run's `trace`, from its columns `metric` and `cost`."""
    return extract_curves_by_cost(trace, metric, [cost])[cost]


def extract_curves_by_cost(
    trace: pd.DataFrame, metric: str, costs: Sequence[str]
) -> dict[str, dict[int, SeedCurve]]:
    """Return the result of `extract_seed_curves` for each of `costs`. A seed's curves share their `arrivals`."""
    iterations = trace["iteration"].to_numpy()
    values = trace[metric].to_numpy()
    cost_columns = {cost: trace[cost].to_numpy(float) for cost in costs}
    statuses = get_seed_statuses(trace, metric)
    curves: dict[str, dict[int, SeedCurve]] = {cost: {} for cost in costs}
    for (seed, indices), status in zip(group_row_indices_by_seed(trace).items(), statuses, strict=True):
        arrivals: Arrivals = {}
        for cost, column in cost_columns.items():
            curves[cost][seed] = SeedCurve(
                iterations[indices], column[indices], values[indices], status, arrivals
            )
    return curves


def compute_median_cost(costs: Sequence[CostBounds]) -> float:
    """Return the high median of `costs`, or NaN if censoring leaves it undetermined."""
    index = len(costs) // 2
    lower = sorted(cost.lower for cost in costs)[index]
    upper = sorted(cost.upper for cost in costs)[index]
    return lower if lower == upper < np.inf else np.nan


def compute_paired_ratio(costs: Sequence[CostBounds], reference: Sequence[CostBounds]) -> Ratio:
    """Return the median over seeds of cost / reference, with its sign-test interval.

    The interval covers at least 95% for any distribution, and accounts for the spacing of the records. With fewer
    than six seeds it is (0, ∞). A seed on which both costs are 0 carries no information, and is excluded.

    Args:
        costs: One method's cost for each seed.
        reference: The other method's costs, for the same seeds in the same order.
    """
    numerators, denominators = _stack_pairs(costs, reference)
    lower, upper = bound_median_ratio(costs, reference)
    ratio = lower if lower == upper < np.inf else np.nan
    pair_count = len(numerators.lower)
    rank = int((bdtr(np.arange(pair_count), pair_count, 0.5) <= (1 - CONFIDENCE) / 2).sum())
    if not rank:
        return Ratio(ratio, 0.0, np.inf)
    lower_ratios = _sort_ratios(numerators.earliest, denominators.upper, 0)
    upper_ratios = _sort_ratios(numerators.upper, denominators.earliest, np.inf)
    return Ratio(ratio, lower_ratios[rank - 1], upper_ratios[-rank])


def bound_median_ratio(costs: Sequence[CostBounds], reference: Sequence[CostBounds]) -> tuple[float, float]:
    """Return the lower and the upper bound on the median of cost / reference, given the censored seeds."""
    numerators, denominators = _stack_pairs(costs, reference)
    lower_ratios = _sort_ratios(numerators.lower, denominators.upper, 0)
    upper_ratios = _sort_ratios(numerators.upper, denominators.lower, np.inf)
    if not lower_ratios.size:
        return 0.0, np.inf
    return float(np.median(lower_ratios)), float(np.median(upper_ratios))


def _stack_pairs(costs: Sequence[CostBounds], reference: Sequence[CostBounds]) -> list[CostBounds[Floats]]:
    """Return both arguments with arrays as fields, without the seeds on which both costs are 0."""
    pairs = [pair for pair in zip(costs, reference, strict=True) if pair[0].upper or pair[1].upper]
    return [CostBounds(*np.reshape([pair[side] for pair in pairs], (-1, 3)).T) for side in (0, 1)]


def _sort_ratios(numerators: Floats, denominators: Floats, nan_replacement: float) -> Floats:
    with np.errstate(all="ignore"):
        ratios = numerators / denominators
    return np.sort(np.where(np.isnan(ratios), nan_replacement, ratios))


def cost_to_target(
    traces: pd.DataFrame,
    targets: Sequence[float] | float | None = None,
    metric: str = "gap",
    reference: str | None = None,
    direction: Direction | None = None,
) -> pd.DataFrame:
    """Compute each method's median cost of reaching a target, and its paired ratio to the reference's.

    A cost is that at which the metric's typical level reaches the target. Single iterates may still spike above it.

    Args:
        traces: What `simulate` returns, or several such frames with a column `method`.
        targets: Values of the metric. By default they come from what the median and the best method reach.
        metric: The column that must reach the targets. "loss" is f(x̄), from the column `loss_at_mean`, and
            "local_loss" is the column `loss`. Traces without f(x̄) have only the latter, and the table says so.
        reference: The method that the ratios divide by. By default it is the first.
        direction: "down" if lower values are better, or "up". It is known for the built-in metrics, and
            is otherwise inferred from the runs, unless that is ambiguous.

    Returns:
        One row for each case, target, cost and method.
    """
    metric = get_metric_column(metric, traces)
    get_choice("metric", metric, dict.fromkeys(traces))
    check_distinct_runs(traces)
    requested_targets = [] if targets is None else np.ravel(targets).tolist()
    rows = []
    for case, case_traces in iter_groups(traces, CASE_COLUMNS):
        if case_traces[metric].isna().all() and (case_traces.status == "ok").all():
            raise InputError(f"the metric {metric} is NaN in every row, so no cost can be compared")
        traces_by_method = split_by_method(case_traces)
        method_traces = list(traces_by_method.values())
        case_reference = next(iter(traces_by_method)) if reference is None else reference
        get_choice("reference method", case_reference, traces_by_method)
        case_direction = infer_direction(metric, method_traces, requested_targets, direction)
        case_targets = requested_targets or list(
            dict.fromkeys(compute_default_targets(method_traces, metric, case_direction))
        )
        server_usage = {method: uses_server(trace) for method, trace in traces_by_method.items()}
        costs = find_cost_columns(case_traces.dropna(axis=1))
        all_curves = {
            method: extract_curves_by_cost(trace, metric, costs) for method, trace in traces_by_method.items()
        }
        for cost in costs:
            curves = {method: curves_by_cost[cost] for method, curves_by_cost in all_curves.items()}
            for target in case_targets:
                for row in _iter_cost_rows(curves, case_reference, metric, target, cost, case_direction):
                    rows.append(case | row._asdict() | {"uses_server": server_usage[row.method]})
    table = pd.DataFrame(rows)
    return table if SERVER_ROUNDS in traces else table.drop(columns="uses_server")


def _iter_cost_rows(
    curves_by_method: Mapping[str, Mapping[int, SeedCurve]],
    reference: str,
    metric: str,
    target: float,
    cost: str,
    direction: Direction,
) -> Iterator[CostRow]:
    costs_by_method = {
        method: {seed: curve.compute_cost(target, direction) for seed, curve in curves.items()}
        for method, curves in curves_by_method.items()
    }
    for method, costs_by_seed in costs_by_method.items():
        common_seeds = sorted(costs_by_seed.keys() & costs_by_method[reference].keys())
        method_costs = [costs_by_seed[seed] for seed in common_seeds]
        reference_costs = [costs_by_method[reference][seed] for seed in common_seeds]
        if method == reference:
            ratio = inverse_ratio = Ratio(1.0, 1.0, 1.0)
        else:
            ratio = compute_paired_ratio(method_costs, reference_costs)
            inverse_ratio = compute_paired_ratio(reference_costs, method_costs)
        statuses = [curve.status for curve in curves_by_method[method].values()]
        yield CostRow(
            metric=get_metric_name(metric),
            target=target,
            cost=cost,
            method=method,
            seeds=len(costs_by_seed),
            reached=sum(bounds.upper < np.inf for bounds in costs_by_seed.values()),
            median=compute_median_cost(list(costs_by_seed.values())),
            diverged=statuses.count("diverged"),
            runaway=statuses.count("runaway"),
            reference=reference,
            reference_ratio=inverse_ratio.ratio,
            **ratio._asdict(),
        )
