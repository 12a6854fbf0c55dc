"""The targets at which the median paired ratio of two methods' costs crosses 1."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dgetlab.analysis.cost_to_target import bound_median_ratio, compute_paired_ratio
from dgetlab.analysis.rates import CostsByTarget
from dgetlab.core.arrays import Floats


class Crossover(NamedTuple):
    """One crossover of two methods. If they have none, `target`, `low` and `high` are all NaN."""

    reference: str
    method: str
    target: float  # NaN if a missed target leaves it undetermined
    low: float  # 0 if the interval is open towards small targets
    high: float  # infinite if it is open towards large targets
    # The method with the lower median cost at larger and at smaller targets, or "" if that is undetermined.
    cheaper_above: str
    cheaper_below: str
    unranked_targets: int  # the number of targets at which the median ratio is 1, or may lie on either side


def find_crossovers(costs: Mapping[str, CostsByTarget]) -> Iterator[Crossover]:
    """Yield the crossovers of the first method with each of the others, and at least one row for each."""
    reference, *methods = costs
    for method in methods:
        yield from _compare_methods(costs, reference, method)


def _compare_methods(costs: Mapping[str, CostsByTarget], reference: str, method: str) -> Iterator[Crossover]:
    targets = np.array([target for target in costs[reference] if target in costs[method]])
    rows = []
    for target in targets:
        seeds = sorted(costs[reference][target].keys() & costs[method][target].keys())
        pair = [[costs[name][target][seed] for seed in seeds] for name in (reference, method)]
        rows.append([*compute_paired_ratio(*pair), *bound_median_ratio(*pair)])
    with np.errstate(divide="ignore"):
        median, low, high, lower_bound, upper_bound = np.log(np.reshape(rows, (-1, 5))).T
    signs = (lower_bound > 0).astype(int) - (upper_bound < 0)
    ranked_indices = np.flatnonzero(signs).tolist()
    cheaper_by_sign = {1: method, -1: reference, 0: ""}
    unranked_count = len(targets) - len(ranked_indices)
    sign_changes = [
        (before, after) for before, after in pairwise(ranked_indices) if signs[before] != signs[after]
    ]
    if not sign_changes:
        cheaper_method = cheaper_by_sign[signs[ranked_indices[0]] if ranked_indices else 0]
        yield Crossover(
            reference, method, np.nan, np.nan, np.nan, cheaper_method, cheaper_method, unranked_count
        )
    for before, after in sign_changes:
        sign = signs[before]
        # Each margin is positive where the ratio's whole interval lies on that side of the crossover.
        margin_above = low if sign > 0 else -high
        margin_below = -high if sign > 0 else low
        is_known = np.isfinite(median[before : after + 1]).all()
        yield Crossover(
            reference=reference,
            method=method,
            target=_interpolate_root(targets, sign * median, before, before + 1) if is_known else np.nan,
            low=_find_interval_end(targets, margin_below, margin_above, after, 1) or 0.0,
            high=_find_interval_end(targets, margin_above, margin_below, before, -1) or np.inf,
            cheaper_above=cheaper_by_sign[sign],
            cheaper_below=cheaper_by_sign[-sign],
            unranked_targets=unranked_count,
        )


def _find_interval_end(
    targets: Floats, margin: Floats, opposite_margin: Floats, start: int, step: int
) -> float | None:
    """Return the target at which `margin` turns positive, searching from index `start`, or None for an open end."""
    for index in range(start, len(targets) if step > 0 else -1, step):
        if margin[index] > 0:
            return _interpolate_root(targets, margin, index, index - step)
        if opposite_margin[index] > 0:
            break
    return None


def _interpolate_root(targets: Floats, values: Floats, index: int, other_index: int) -> float:
    """Return the root of `values` between two indices, on a log axis. An infinite value puts it at `index`."""
    fraction = values[index] / (values[index] - values[other_index]) if np.isfinite(values[index]) else 0
    return float(targets[index] * (targets[other_index] / targets[index]) ** fraction)
