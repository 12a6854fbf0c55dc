"""The exponent p in cost ∝ (1/ε)^p, from each seed's cost to several targets ε."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dgetlab.analysis.aggregate import CONFIDENCE, check_distinct_runs, iter_groups, split_by_method
from dgetlab.analysis.cost_to_target import CostBounds, compute_median_cost, extract_curves_by_cost
from dgetlab.analysis.metrics import DIRECTIONS, get_metric_column, get_metric_name
from dgetlab.core.arrays import Floats
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.core.errors import InputError, get_choice

BOOTSTRAP_COUNT = 2000
MIN_SEEDS = 6  # as for the interval of a ratio
# One method's costs by target, from the largest target to the smallest, and then by seed.
CostsByTarget = dict[float, dict[int, CostBounds]]


class Rate(NamedTuple):
    """A fitted exponent with its interval. The field names are columns of the table that `fit_rate` returns."""

    exponent: float  # NaN if the median seed missed a target
    low: float
    high: float
    seeds: int
    targets: int  # the number of targets in the fit
    reached_targets: int  # the number of those whose median cost is known
    reached_exponent: float  # the fit to those alone
    censored: int  # the number of pairs of a seed and a target that missed


def fit_rate(
    traces: pd.DataFrame | Mapping[float, pd.DataFrame],
    targets: Sequence[float] | None = None,
    cost: str = "samples",
    metric: str = "gap",
) -> pd.DataFrame:
    """For each case and method, fit the exponent p in cost ∝ (1/ε)^p, with its 95% interval from `low` to `high`.

    The exponent is the least-squares slope of the logarithm of the median cost against that of 1/ε. Its interval is a
    bootstrap over the seeds, of which it needs six. It takes the worst case of each missed target and of the iterates
    between records. If the median seed misses a target, `exponent` is NaN and an end of the interval is infinite.
    `reached_exponent` is the slope over the `reached_targets` alone. A target that has the cost 0 is excluded.

    Args:
        traces: What `simulate` returns, or several such frames with a column `method`. For methods that were tuned
            for each target, give a mapping from each target to its traces.
        targets: At least two positive values ε of the metric. By default they are the keys of that mapping.
        cost: The column that is counted, such as "samples" or "rounds".
        metric: The column that must fall to the targets, as for `cost_to_target`.
    """
    if targets is None:
        targets = [] if isinstance(traces, pd.DataFrame) else list(traces)
    distinct_targets = np.unique(np.asarray(targets, float)).tolist()
    if len(distinct_targets) < 2 or not all(0 < target < np.inf for target in distinct_targets):
        raise InputError(f"targets must hold at least two different positive numbers, not {targets!r}")
    if DIRECTIONS.get(metric) == "up":
        raise InputError(f"metric must fall towards 0 to have a rate in 1/ε, but {metric} rises")
    traces_by_case: dict[tuple[Any, ...], dict[float, pd.DataFrame]] = {}
    for target in distinct_targets:
        if not isinstance(traces, pd.DataFrame) and target not in traces:
            raise InputError(f"traces has no entry for the target {target:g}")
        frame = traces if isinstance(traces, pd.DataFrame) else traces[target]
        column = get_metric_column(metric, frame)
        get_choice("metric", column, dict.fromkeys(frame))
        get_choice("cost", cost, dict.fromkeys(frame))
        check_distinct_runs(frame)
        for case, rows in iter_groups(frame, CASE_COLUMNS):
            traces_by_case.setdefault(tuple(case.items()), {})[target] = rows
    labels = {"metric": get_metric_name(column), "cost": cost}
    return pd.DataFrame(
        dict(case_items) | labels | {"method": method} | estimate_rate(costs)._asdict()
        for case_items, traces_by_target in traces_by_case.items()
        for method, costs in collect_costs(traces_by_target, column, cost).items()
    )


def collect_costs(traces: Mapping[float, pd.DataFrame], metric: str, cost: str) -> dict[str, CostsByTarget]:
    """Return each method's costs, from one case's `traces` for each target of a falling `metric`."""
    return collect_several_costs(traces, metric, [cost])[cost]


def collect_several_costs(
    traces: Mapping[float, pd.DataFrame], metric: str, costs: Sequence[str]
) -> dict[str, dict[str, CostsByTarget]]:
    """Return the result of `collect_costs` for each of `costs`, in little more time than one takes."""
    collected: dict[str, dict[str, CostsByTarget]] = {cost: {} for cost in costs}
    for target in sorted(traces, reverse=True):
        for method, trace in split_by_method(traces[target]).items():
            for cost, curves in extract_curves_by_cost(trace, metric, costs).items():
                costs_by_seed = {seed: curve.compute_cost(target) for seed, curve in curves.items()}
                collected[cost].setdefault(method, {})[target] = costs_by_seed
    return collected


def estimate_rate(costs: CostsByTarget) -> Rate:
    """Fit the exponent to one method's `costs`, as `fit_rate` describes."""
    medians = {
        target: compute_median_cost(list(costs_by_seed.values())) for target, costs_by_seed in costs.items()
    }
    targets = [target for target, median in medians.items() if median != 0]
    reached_medians = {target: median for target, median in medians.items() if median > 0}
    reached_exponent = np.nan
    if len(reached_medians) > 1:
        log_medians = np.log(list(reached_medians.values()))
        reached_exponent = float(_compute_slope_weights(list(reached_medians)) @ log_medians)
    seeds = sorted({seed for costs_by_seed in costs.values() for seed in costs_by_seed})
    low = -np.inf
    high = np.inf
    if len(targets) > 1 and len(seeds) >= MIN_SEEDS:
        unknown_cost = CostBounds(0, np.inf, 0)
        table = np.array([[costs[target].get(seed, unknown_cost) for seed in seeds] for target in targets])
        low, high = _bootstrap_slope(_compute_slope_weights(targets), table)
    return Rate(
        exponent=reached_exponent if len(reached_medians) == len(targets) else np.nan,
        low=low,
        high=high,
        seeds=len(seeds),
        targets=len(targets),
        reached_targets=len(reached_medians),
        reached_exponent=reached_exponent,
        censored=sum(
            cost.upper == np.inf for costs_by_seed in costs.values() for cost in costs_by_seed.values()
        ),
    )


def _compute_slope_weights(targets: Sequence[float]) -> Floats:
    """Return the weights whose dot product with the ordinates is the least-squares slope against log(1/ε)."""
    centred = np.log(targets).mean() - np.log(targets)
    # The middle one of evenly spaced targets must get exactly 0, since its cost may be infinite.
    return centred.round(12) / (centred @ centred)


def _bootstrap_slope(weights: Floats, table: Floats) -> tuple[float, float]:
    """Return the interval of the slope. `table` has the shape (targets, seeds, fields of `CostBounds`)."""
    seed_count = table.shape[1]
    resamples = np.random.default_rng(0).integers(seed_count, size=(BOOTSTRAP_COUNT, seed_count))
    resampled_table = table[weights != 0][:, resamples]  # (targets, resamples, seeds, fields)
    sorted_resamples = np.sort(resampled_table, axis=2)
    medians = CostBounds[Floats](*sorted_resamples[:, :, seed_count // 2].T)
    weights = weights[weights != 0]
    with np.errstate(all="ignore"):
        lower_slopes = np.log(np.where(weights > 0, medians.earliest, medians.upper)) @ weights
        upper_slopes = np.log(np.where(weights > 0, medians.upper, medians.earliest)) @ weights
    tail_probability = (1 - CONFIDENCE) / 2
    lower_slopes = np.where(np.isfinite(lower_slopes), lower_slopes, -np.inf)
    upper_slopes = np.where(np.isfinite(upper_slopes), upper_slopes, np.inf)
    low = np.quantile(lower_slopes, tail_probability, method="lower")
    high = np.quantile(upper_slopes, 1 - tail_probability, method="higher")
    return float(low), float(high)
