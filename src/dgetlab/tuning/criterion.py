"""The criterion that tuning optimizes, and the score of a trial under it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dgetlab.analysis.arrival import compute_excess, find_arrival
from dgetlab.analysis.metrics import Direction, orient_for_minimization
from dgetlab.analysis.status import get_seed_statuses
from dgetlab.core.arrays import Floats

FINAL_WINDOW_FRACTION = 0.1  # the final value is the mean over this last fraction of a run
DIVERGENCE_FACTOR = 1e9  # a trial has diverged if its gap exceeds DIVERGENCE_FACTOR * max(initial gap, 1)


class Score(NamedTuple):
    """The result of one candidate on one seed.

    Attributes:
        failed: Whether the run diverged or ran away.
        cost: The cost to the target. It is infinite if there is no target, or if the run missed it.
        signed_value: The metric's final value, negated if the metric is maximized.
        gap: The final value of the gap.
        status: The entry of the table's column `status`.
        iterations: The iteration at which the run reached the target, or else its last one.
    """

    failed: bool
    cost: float
    signed_value: float
    gap: float = math.nan
    status: str = "ok"
    iterations: int = 0

    @property
    def reached_target(self) -> bool:
        return self.cost < math.inf

    def get_sort_key(self) -> tuple[bool, float, float]:
        """Return a key that is lower for the better score."""
        return self.failed, self.cost, self.signed_value


@dataclass(frozen=True)
class TuningCriterion:
    """Minimize the trace column `cost` at which `metric` reaches `target`, or else optimize its final value."""

    metric: str
    direction: Direction
    target: float | None
    cost: str

    def compute_excess(self, values: Floats) -> Floats:
        """Return how far each of `values` is from the target. Without a target, the excess is infinite."""
        if self.target is None:
            return np.full(len(values), np.inf)
        return compute_excess(values, self.target, self.direction)

    def score_trace(self, trace: pd.DataFrame) -> list[Score]:
        """Return a score for each seed of a candidate's `trace`, which must have the column `used_fraction`."""
        statuses = get_seed_statuses(trace, self.metric)
        return [self._score_seed(rows, statuses[seed]) for seed, rows in trace.groupby("seed", sort=False)]

    def _score_seed(self, rows: pd.DataFrame, status: str) -> Score:
        gaps = rows.gap.to_numpy()
        if status == "diverged" or gaps[-1] > compute_divergence_threshold(gaps[0]):
            return Score(failed=True, cost=math.inf, signed_value=math.inf, status="diverged")
        failed = status != "ok"
        values = rows[self.metric].to_numpy()
        iterations = rows.iteration.to_numpy()
        arrival_index = None if self.target is None else find_arrival(iterations, self.compute_excess(values))
        cost = math.inf if arrival_index is None or failed else float(rows[self.cost].iloc[arrival_index])

        used_fractions = rows.used_fraction.to_numpy()
        is_final = used_fractions >= (1 - FINAL_WINDOW_FRACTION) * min(1, used_fractions[-1])
        signed_value = orient_for_minimization(values[is_final].mean(), self.direction)
        was_pruned = not failed and cost == math.inf and used_fractions[-1] < 1
        return Score(
            failed=failed,
            cost=cost,
            signed_value=float(np.nan_to_num(signed_value, nan=math.inf, posinf=math.inf)),
            gap=gaps[is_final].mean(),
            status="stopped" if was_pruned else status,
            iterations=int(iterations[-1 if arrival_index is None else arrival_index]),
        )


def compute_divergence_threshold(initial_gap: float) -> float:
    """Return the gap above which a trial that started at `initial_gap` has diverged."""
    return DIVERGENCE_FACTOR * max(initial_gap, 1)
