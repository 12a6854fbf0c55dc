"""Select the iterations at which a run evaluates its metrics."""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from numbers import Integral
from typing import Protocol

import numpy as np

from dgetlab.core.arrays import Mask
from dgetlab.core.errors import InputError
from dgetlab.simulation.budget import Budget, UsedFraction

# Under a budget of iterations alone, the default spacing grows up to iterations / UNIFORM_RECORD_COUNT.
UNIFORM_RECORD_COUNT = 90
# The default spacing as a fraction of the iteration, with and without that upper bound.
BOUNDED_SPACING_RATE = 0.085
UNBOUNDED_SPACING_RATE = 0.03
# Each default spacing varies by up to this fraction, so that the records do not alias with a method's period.
RECORD_JITTER = 0.4


class RecordSchedule(Protocol):
    """Selects the records of one group of lanes. Call `select_lanes` when the run reaches `next_iteration`."""

    @property
    def next_iteration(self) -> float: ...

    def select_lanes(self, iteration: int, used_fraction: UsedFraction) -> Mask | None:
        """Return the mask of the lanes to record, of shape (lanes,) or (1,), or None if there are none."""


def generate_record_iterations(
    rate: float, max_spacing: float = math.inf, jitter: float = 0
) -> Iterator[int]:
    """Yield 0, 1, 2, … with a spacing of `rate` times the iteration, up to `max_spacing`.

    Each spacing is multiplied by a pseudorandom factor in 1 ± `jitter`. The factors are the same in every call.
    """
    rng = random.Random(0)
    iteration = 0
    while True:
        yield iteration
        spacing = min(max_spacing, rate * iteration) * rng.uniform(1 - jitter, 1 + jitter)
        iteration += max(1, round(spacing))


def generate_default_iterations(budget: Budget | None) -> Iterator[int]:
    """Yield iterations with a geometric spacing, which becomes uniform if `budget` fixes the last iteration."""
    if budget is None or budget.iterations is None or budget.cost_limits:
        return generate_record_iterations(UNBOUNDED_SPACING_RATE, jitter=RECORD_JITTER)
    max_spacing = math.ceil(budget.iterations / UNIFORM_RECORD_COUNT)
    return generate_record_iterations(BOUNDED_SPACING_RATE, max_spacing, RECORD_JITTER)


def parse_record_options(
    record: Iterable[int] | None, record_every: int | None, budget: Budget | None
) -> Callable[[], RecordSchedule]:
    """Validate these arguments of `simulate`, and return a factory of schedules. An open-ended run has no `budget`."""
    if record_every is not None:
        if record is not None:
            raise InputError("`record` and `record_every` are both set; pass only one of them")
        if not isinstance(record_every, Integral) or record_every < 1:
            raise InputError(f"record_every must be an integer of at least 1, not {record_every!r}")
        return lambda: IterationSchedule(count(0, record_every))
    if record is None:
        return lambda: IterationSchedule(generate_default_iterations(budget))
    iterations = sorted(set(record))
    last_iteration = math.inf if budget is None or budget.iterations is None else budget.iterations
    for iteration in iterations:
        if iteration != int(iteration) or not 0 <= iteration <= last_iteration:
            raise InputError(
                f"record must hold integers from 0 to the last iteration, {last_iteration}, not {iteration}"
            )
    return lambda: IterationSchedule(iter(iterations))


class IterationSchedule:
    """Records all lanes at `iterations`, which must be increasing."""

    def __init__(self, iterations: Iterator[int]) -> None:
        self._iterations = iterations
        self.next_iteration = next(iterations, math.inf)

    def select_lanes(self, iteration: int, used_fraction: UsedFraction) -> Mask | None:
        if iteration != self.next_iteration:
            return None
        self.next_iteration = next(self._iterations, math.inf)
        return np.ones(1, bool)


class ThrottledSchedule:
    """`schedule` without the records that follow their lane's previous one by less than `min_spacing`."""

    def __init__(self, schedule: RecordSchedule, min_spacing: int, lane_count: int) -> None:
        self._schedule = schedule
        self._min_spacing = min_spacing
        self._last_iterations = np.full(lane_count, -min_spacing)

    @property
    def next_iteration(self) -> float:
        return self._schedule.next_iteration

    def select_lanes(self, iteration: int, used_fraction: UsedFraction) -> Mask | None:
        is_due = self._schedule.select_lanes(iteration, used_fraction)
        if is_due is None:
            return None
        is_due = is_due & (iteration - self._last_iterations >= self._min_spacing)
        self._last_iterations[is_due] = iteration
        return is_due
