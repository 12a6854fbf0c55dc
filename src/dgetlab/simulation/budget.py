"""The limits on iterations and costs at which a run ends."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
lazy import pandas as pd

from dgetlab.core.arrays import Floats
from dgetlab.core.clock import Clock
from dgetlab.core.costs import COSTS, CostCounter
from dgetlab.core.errors import InputError, RunWarning, get_choice

BUDGET_NAMES = ("iterations", *COSTS)
# A run ends after a complete iteration, so it usually exceeds its budget. A larger relative excess gives a warning.
OVERSHOOT_TOLERANCE = 0.05

# The used fraction of a budget: a scalar while it is equal in all lanes, or else an array of shape (lanes,).
type UsedFraction = float | Floats


class OvershootWarning(RunWarning):
    """The cost of a run's last iterate exceeds its budget by more than `OVERSHOOT_TOLERANCE`."""


class Budget:
    """Limits on iterations and costs. A lane ends at the first iterate that reaches any of them.

    Args:
        limits: The limit for each of one or more `BUDGET_NAMES`. None means no limit.
        clock: The run's clock, which some costs require.
    """

    def __init__(self, limits: Mapping[str, float | None], clock: Clock | None = None) -> None:
        active_limits = {name: limit for name, limit in limits.items() if limit is not None}
        if not active_limits:
            raise InputError(f"give a budget: one of {', '.join(BUDGET_NAMES)}")
        for name, limit in active_limits.items():
            _validate_limit(name, limit, clock)
        self.limits = active_limits
        self._is_zero = 0 in active_limits.values()
        self.iterations = int(active_limits["iterations"]) if "iterations" in active_limits else None
        self.cost_limits = {name: limit for name, limit in active_limits.items() if name != "iterations"}

    def extends(self, other: Budget) -> bool:
        """Return whether each limit is at least the same limit of `other`, so that no run ends earlier."""
        return all(limit >= other.limits.get(name, math.inf) for name, limit in self.limits.items())

    def bind_costs(self, costs: CostCounter) -> Callable[[int], UsedFraction]:
        """Return `compute_used_fraction` as a function of the iteration. It is faster if there is one limit."""
        if self._is_zero or len(self.limits) > 1:
            return lambda iteration: self.compute_used_fraction(iteration, costs)
        ((name, limit),) = self.limits.items()
        if name == "iterations":
            return float(limit).__rtruediv__
        return lambda iteration: getattr(costs, name) / limit

    def compute_used_fraction(self, iteration: int | pd.Series, costs: CostCounter | pd.DataFrame) -> Any:
        """Return the largest used fraction of any limit.

        For an iteration and a counter, the result is a `UsedFraction`. For a trace's column `iteration` and
        that trace, it has one value per row.
        """
        if self._is_zero:
            return 1.0
        max_fraction = iteration / self.iterations if self.iterations else 0.0
        for name, limit in self.cost_limits.items():
            fraction = getattr(costs, name) / limit
            if type(max_fraction) is type(fraction) is float:  # `np.maximum` is slow on scalars
                if fraction > max_fraction:
                    max_fraction = fraction
            else:
                max_fraction = np.maximum(max_fraction, fraction)
        return max_fraction


def _validate_limit(name: str, limit: float, clock: Clock | None) -> None:
    get_choice("budget", name, dict.fromkeys(BUDGET_NAMES))
    check_cost_requirements(name, clock)
    is_integer = name == "iterations" or COSTS[name].is_counted
    if not isinstance(limit, Real) or not 0 <= limit < math.inf or (is_integer and limit != int(limit)):
        expected = "an integer" if is_integer else "a number"
        raise InputError(f"{name} must be {expected} of at least 0, not {limit!r}")


def check_cost_requirements(cost: str | None, clock: Clock | None) -> None:
    """Raise an `InputError` if `cost` names a cost that requires a clock and `clock` is None."""
    if cost is not None and cost in COSTS and COSTS[cost].requires == "clock" and clock is None:
        raise InputError(
            f"the cost {cost} needs a `clock`, which sets the duration of gradients and messages"
        )


def describe_overshoot(limits: Mapping[str, float], trace: pd.DataFrame) -> str:
    """Describe the first of `limits` that `trace` exceeds by more than the tolerance, or return ""."""
    for name, limit in limits.items():
        if name in COSTS and (max_cost := trace[name].max()) > (1 + OVERSHOOT_TOLERANCE) * limit:
            amount = f"{max_cost:,}" if COSTS[name].is_counted else f"{max_cost:.3g}"
            return f"overshot its budget of {limit:,.15g} {name}: its last iterate cost up to {amount}"
    return ""
