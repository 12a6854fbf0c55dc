"""The budget of a run that is tuned for one of several targets, and need not continue long after reaching it."""

import math
from collections.abc import Callable, Mapping

from dgetlab.core.costs import COSTS
from dgetlab.results.specs import TuningChoice

TARGET_COST_FACTOR = 2.5
HORIZON_COST_FACTOR = 1.1
MIN_ITERATIONS = 50


def shorten_budget(
    budget: Mapping[str, int | float],
    cost: str | None,
    choice: TuningChoice,
    measure_cost: Callable[[str, int], float],
) -> dict[str, int | float]:
    """Return `budget` with a lower limit on the tuned cost, if the search reached its target.

    Args:
        budget: The study's limits, by the name of the cost.
        cost: The tuned cost. By default it is the unit of the budget, as in `tune`.
        choice: The result of the search.
        measure_cost: Returns a cost, by name, after a number of iterations with the chosen settings.
    """
    cost_to_target = choice.chosen_trial.cost_to_target
    if cost_to_target is None:
        return dict(budget)
    cost = cost or next((name for name in COSTS if name in budget), "iterations")
    limit = TARGET_COST_FACTOR * cost_to_target
    schedule = choice.chosen.get("schedule")
    if isinstance(schedule, dict) and schedule.get("name") == "polynomial":  # its step is 0 after the horizon
        limit = min(limit, HORIZON_COST_FACTOR * measure_cost(cost, schedule["iterations"]))
    limit = max(limit, measure_cost(cost, MIN_ITERATIONS))
    if cost not in COSTS or COSTS[cost].is_counted:
        limit = math.ceil(limit)
    # A method may never spend the tuned cost, and a limit of 0 would end its run at the start.
    return merge_limits(budget, {cost: limit} if limit else {})


def merge_limits(
    budget: Mapping[str, int | float], limits: Mapping[str, int | float]
) -> dict[str, int | float]:
    """Return the budget that ends a run at the first limit of either argument."""
    return {**budget, **{name: min(limit, budget.get(name, limit)) for name, limit in limits.items()}}
