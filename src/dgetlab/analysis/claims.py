"""Compare the costs of two methods, and decide the verdict on a claim about them."""

from collections.abc import Mapping, Sequence
from statistics import median_high
from typing import Literal, NamedTuple

import numpy as np

from dgetlab.analysis.cost_to_target import (
    CostBounds,
    Ratio,
    SeedCurve,
    compute_median_cost,
    compute_paired_ratio,
)
from dgetlab.analysis.metrics import Direction

Relation = Literal["fewer", "as_few", "same"]
# Costs within this factor of each other are a tie.
TIE_MARGIN = 1.25


class MethodCost(NamedTuple):
    """One method's cost of reaching a target. Each field of seeds holds their numbers, separated by spaces."""

    cost: float  # the median over the seeds; NaN if censoring leaves it undetermined
    cost_lower_bound: float  # of that median
    missed_seeds: str  # includes the next two
    diverged_seeds: str
    runaway_seeds: str


class CostComparison(NamedTuple):
    """The paired cost ratio of two methods, and their costs, on their common seeds."""

    ratio: Ratio  # of the subject's cost to the baseline's
    seeds: int
    censored: int
    baseline_censored: int
    diverged: int  # summed over both methods, as is `runaway`
    runaway: int
    subject: MethodCost
    baseline: MethodCost

    def to_columns(self) -> dict[str, float | str]:
        """Return the fields as columns of claims.csv, such as `low` and `subject_cost`."""
        columns = self._asdict() | self.ratio._asdict()
        for role in ("subject", "baseline"):
            method_cost = columns.pop(role)
            columns |= {f"{role}_{name}": value for name, value in method_cost._asdict().items()}
        return columns


def compare_curves(
    subject: Mapping[int, SeedCurve], baseline: Mapping[int, SeedCurve], target: float, direction: Direction
) -> CostComparison:
    """Compare the costs of reaching `target` on the seeds that are keys of both `subject` and `baseline`."""
    seeds = sorted(subject.keys() & baseline.keys())
    subject_costs = [subject[seed].compute_cost(target, direction) for seed in seeds]
    baseline_costs = [baseline[seed].compute_cost(target, direction) for seed in seeds]
    statuses = [curves[seed].status for curves in (subject, baseline) for seed in seeds]
    return CostComparison(
        ratio=compute_paired_ratio(subject_costs, baseline_costs),
        seeds=len(seeds),
        censored=sum(cost.upper == np.inf for cost in subject_costs),
        baseline_censored=sum(cost.upper == np.inf for cost in baseline_costs),
        diverged=statuses.count("diverged"),
        runaway=statuses.count("runaway"),
        subject=_summarize_costs(subject, seeds, subject_costs),
        baseline=_summarize_costs(baseline, seeds, baseline_costs),
    )


def _summarize_costs(
    curves: Mapping[int, SeedCurve], seeds: Sequence[int], costs: Sequence[CostBounds]
) -> MethodCost:
    """`costs` has one entry for each of `seeds`."""
    missed_seeds = [seed for seed, cost in zip(seeds, costs, strict=True) if cost.upper == np.inf]
    return MethodCost(
        cost=compute_median_cost(costs) if costs else np.nan,
        cost_lower_bound=median_high([cost.lower for cost in costs] or [0.0]),
        missed_seeds=" ".join(map(str, missed_seeds)),
        diverged_seeds=" ".join(str(seed) for seed in seeds if curves[seed].status == "diverged"),
        runaway_seeds=" ".join(str(seed) for seed in seeds if curves[seed].status == "runaway"),
    )


def decide_verdict(relation: Relation, low: float, high: float) -> str:
    """Decide a claim from the interval [`low`, `high`] of the ratio subject / baseline.

    Returns:
        "holds" if the whole interval satisfies `relation`. If none of it does, "tie" for an interval within
        TIE_MARGIN of 1 and "fails" for any other. Otherwise "undecided".
    """
    is_tie = low >= 1 / TIE_MARGIN and high <= TIE_MARGIN
    if relation == "fewer":
        holds = high < 1 / TIE_MARGIN
        fails = low >= 1 / TIE_MARGIN
    elif relation == "as_few":
        holds = high <= TIE_MARGIN
        fails = low > TIE_MARGIN
    else:
        holds = is_tie
        fails = high < 1 / TIE_MARGIN or low > TIE_MARGIN
    if holds:
        return "holds"
    if fails:
        return "tie" if is_tie else "fails"
    return "undecided"
