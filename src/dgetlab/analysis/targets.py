"""Infer the direction of a user-defined metric, and the default targets of a case."""

import decimal
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from dgetlab.analysis.arrival import MIN_TAIL_RECORDS, compute_excess, find_arrival
from dgetlab.analysis.metrics import DIRECTIONS, Direction, orient_for_minimization
from dgetlab.analysis.status import get_seed_statuses, group_row_indices_by_seed
from dgetlab.core.arrays import Floats, Integers
from dgetlab.core.errors import InputError, get_choice

# A positive, decreasing metric gets no target below this fraction of its initial value, where rounding dominates.
MIN_TARGET_FRACTION = 1e-12


class DefaultTargets(NamedTuple):
    early: float  # halfway from the initial value to `typical`
    typical: float  # the level that the median method sustains in the second half of its run
    best: float  # the level that the best method sustains in the last tenth of its run


class _Seed(NamedTuple):
    iterations: Integers
    values: Floats  # oriented for minimization

    @property
    def endpoints(self) -> tuple[float, float]:
        """The first and the last value that is not NaN."""
        values = self.values[~np.isnan(self.values)]
        return (values[0], values[-1]) if values.size else (np.nan, np.nan)


def infer_direction(
    metric: str, traces: Sequence[pd.DataFrame], targets: Sequence[float], requested: Direction | None
) -> Direction:
    """Return `requested`, or else the direction of a built-in `metric`, or else the one that the runs imply.

    Args:
        metric: A column of the traces.
        traces: One trace per method of a case.
        targets: Values of the metric. They and its final value must lie on the same side of its initial value.
        requested: The user's choice, if any.
    """
    if requested:
        get_choice("direction", requested, dict.fromkeys(["down", "up"]))
        return requested
    if metric in DIRECTIONS:
        return DIRECTIONS[metric]
    endpoints = [
        pd.DataFrame([seed.endpoints for seed in seeds]).median()
        for seeds in _extract_ok_seeds(traces, metric, "down")
    ]
    initial_value, final_value = pd.DataFrame(endpoints).median()
    signs = set(np.sign(np.array([final_value, *targets]) - initial_value))
    if signs not in ({1}, {-1}):
        raise InputError(
            f"it is unclear whether {metric} should rise or fall: the runs take it from {initial_value:.4g} "
            f"to {final_value:.4g}. Give direction='up' or direction='down'."
        )
    return "up" if signs == {1} else "down"


def compute_default_targets(
    traces: Sequence[pd.DataFrame], metric: str, direction: Direction
) -> DefaultTargets:
    """Derive targets from the median seeds of `traces`, one per method of a case.

    Each target is rounded towards the initial value, so that it is reached.
    """
    seeds_by_method = _extract_ok_seeds(traces, metric, direction)
    initial = pd.Series([seed.endpoints[0] for seeds in seeds_by_method for seed in seeds]).median()
    second_half_levels = _compute_method_levels(seeds_by_method, fraction=0.5)
    typical = second_half_levels[(len(second_half_levels) - 1) // 2]
    best = _compute_method_levels(seeds_by_method, fraction=0.1)[0]
    if initial > 0 and best >= 0:
        typical = max(typical, initial * MIN_TARGET_FRACTION)
        best = max(best, initial * MIN_TARGET_FRACTION)
        early = np.sqrt(initial * typical)
    else:
        early = (initial + typical) / 2
    # A metric that spans decades needs two significant digits. One that plateaus, such as a loss, needs more.
    spans_decades = metric.endswith(("gap", "stationarity", "consensus")) or 0 < best < initial / 1000
    context = decimal.Context(2 if spans_decades else 4, decimal.ROUND_CEILING)
    rounded_levels = [float(context.create_decimal(float(level))) for level in (early, typical, best)]
    return DefaultTargets(*(orient_for_minimization(level, direction) for level in rounded_levels))


def _compute_method_levels(seeds_by_method: Sequence[Sequence[_Seed]], fraction: float) -> list[float]:
    """Return the finite tail level of each method's median seed, sorted."""
    levels = []
    for seeds in seeds_by_method:
        seed_levels = [_compute_tail_level(*seed, fraction) for seed in seeds]
        levels.append(pd.Series(seed_levels).quantile(0.5, "higher"))
    return sorted(level for level in levels if np.isfinite(level)) or [np.nan]


def _compute_tail_level(iterations: Integers, values: Floats, fraction: float) -> float:
    """Return a target that one seed reaches: the largest of its `values` in the last `fraction` of its iterations."""
    level = np.fmax.reduce(values[iterations >= (1 - fraction) * iterations[-1]])
    if find_arrival(iterations, compute_excess(values, level, "down")) is None:
        # That fraction has fewer records than the drift check of `find_arrival` reads.
        return np.fmax.reduce(values[-MIN_TAIL_RECORDS:], initial=level)
    return level


def _extract_ok_seeds(traces: Sequence[pd.DataFrame], metric: str, direction: Direction) -> list[list[_Seed]]:
    """Return each method's seeds, without diverged and runaway ones unless all seeds of all methods failed."""
    all_seeds = []
    ok_seeds = []
    for trace in traces:
        iterations = trace.iteration.to_numpy()
        values = orient_for_minimization(trace[metric].to_numpy(float), direction)
        seeds = [
            _Seed(iterations[indices], values[indices])
            for indices in group_row_indices_by_seed(trace).values()
        ]
        all_seeds.append(seeds)
        ok_seeds.append(list(compress(seeds, get_seed_statuses(trace, metric) == "ok")))
    return list(filter(None, ok_seeds)) or all_seeds
