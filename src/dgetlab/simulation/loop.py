"""The loop that advances one group of lanes, records them and stops them."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dgetlab.compiled.overflow import find_overflowed_lanes, get_overflow_kernel
from dgetlab.core.arrays import Floats, Mask
from dgetlab.core.clock import is_asynchronous
from dgetlab.core.control import RunControl
from dgetlab.core.costs import CostCounter
from dgetlab.methods import METHODS
from dgetlab.simulation.budget import Budget, UsedFraction
from dgetlab.simulation.driver import Driver
from dgetlab.simulation.evaluator import MetricEvaluator
from dgetlab.simulation.extras import Extras, ExtrasLayout
from dgetlab.simulation.iterates import Lane, make_exhausted_error
from dgetlab.simulation.progress import ProgressCallback
from dgetlab.simulation.record_schedule import ThrottledSchedule
from dgetlab.simulation.records import Record, TraceBlock, get_cost_columns
from dgetlab.simulation.watchdog import Watchdog


class GroupResult(NamedTuple):
    blocks: list[TraceBlock]
    final_iterates: Floats  # of shape (lanes, nodes, features)


class Iterate(NamedTuple):
    """One iteration of a group. Its arrays are valid until the method is advanced."""

    iteration: int
    x: Floats
    extras: Extras
    is_due: Mask  # the running lanes that the schedule records


class GroupLoop:
    """The mutable state of one group of lanes. A lane that has ended is still advanced, but no longer recorded.

    Args:
        driver: The configuration of the run.
        lanes: The lanes that advance together.
        control: The group's limits and cancellation signal.
        extras_layout: Identifies the lane axis of the method's extras.
    """

    def __init__(
        self, driver: Driver, lanes: Sequence[Lane], control: RunControl, extras_layout: ExtrasLayout
    ) -> None:
        problem = driver.problem
        self._driver = driver
        self._control = control
        self._costs = CostCounter()
        self._lane_numbers = np.array([lane.number for lane in lanes])
        self._is_running = np.ones(len(lanes), bool)
        self._has_overflowed = np.zeros(len(lanes), bool)
        self._final_iterates = np.empty((len(lanes), problem.nodes, problem.features))
        self._schedule = driver.make_record_schedule()
        if driver.min_record_spacing > 1:
            self._schedule = ThrottledSchedule(self._schedule, driver.min_record_spacing, len(lanes))
        self._collector = driver.make_collector()
        lane_problems = [driver.get_problem(lane.seed) for lane in lanes]
        self._evaluator = MetricEvaluator(lane_problems, driver.network, driver.metrics, extras_layout)
        self._watchdog = Watchdog(driver.method, control, has_nonsmooth_term=bool(problem.nonsmooth))
        self._initial_extras: Extras = {}
        if self._evaluator.has_user_metrics and type(driver.method) not in METHODS.values():
            # A separate copy of the method finds them, so that iteration 0 costs nothing.
            pilot = driver.start_lanes(lanes, CostCounter(), replace(control), with_initial_extras=True)
            _, self._initial_extras = next(pilot)
        self._iterates = enumerate(driver.start_lanes(lanes, self._costs, control))

    def run(self, budget: Budget, report_progress: ProgressCallback) -> GroupResult:
        """Advance the method until every lane has overflowed, used `budget` or been stopped by the collector.

        An ordinary iteration only evaluates the first condition below, because with small batches the interpreter's
        overhead dominates the run time.
        """
        is_running = self._is_running
        cancelled = self._control.cancelled
        compute_used_fraction = budget.bind_costs(self._costs)
        select_checked_nodes = self._make_node_selector()
        detect_overflow = get_overflow_kernel()
        next_iteration = 0.0
        next_fraction = 0.0
        for iteration, (x, extras) in self._iterates:
            used_fraction = compute_used_fraction(iteration)
            max_fraction = used_fraction if type(used_fraction) is float else self._get_max(used_fraction)
            checked_x = select_checked_nodes(x) if select_checked_nodes else x
            any_overflowed = detect_overflow(checked_x, is_running)
            if not (
                any_overflowed
                or iteration >= next_iteration
                or max_fraction >= next_fraction
                or cancelled.is_set
            ):
                continue
            if any_overflowed:
                self._has_overflowed |= is_running & find_overflowed_lanes(checked_x)
            is_due = self._schedule.select_lanes(iteration, used_fraction)
            if any_overflowed or max_fraction >= 1 or is_due is not None:
                is_due = is_running & (False if is_due is None else is_due)
                extras = extras if iteration else self._initial_extras
                self._process_iterate(
                    Iterate(iteration, np.ascontiguousarray(x), extras, is_due), used_fraction
                )
            self._evaluator.accumulate(iteration, x)
            if not is_running.any():
                return self._finalize(iteration)
            if iteration >= self._watchdog.next_iteration:
                self._watchdog.check(iteration, used_fraction)
            if cancelled.is_set:
                raise CancelledError
            next_fraction = min(1.0, report_progress(max_fraction))
            next_iteration = min(
                self._schedule.next_iteration, self._evaluator.next_iteration, self._watchdog.next_iteration
            )
        raise make_exhausted_error(self._driver.method, iteration)

    def _make_node_selector(self) -> Callable[[Floats], Floats] | None:
        """Return a function that selects the nodes of an iterate that are checked for overflow, or None for all."""
        if is_asynchronous(self._driver.method):  # an arrival does not modify the idle nodes
            return lambda x: np.ascontiguousarray(x[self._costs.arrival_index])
        honest_nodes = self._driver.network.honest_nodes  # an attacker's own iterate may overflow
        return None if honest_nodes is None else lambda x: x.take(honest_nodes, axis=1)

    def _get_max(self, used_fraction: UsedFraction) -> float:
        """Return the largest used fraction of a running lane."""
        if isinstance(used_fraction, np.ndarray):
            return max(used_fraction[self._is_running].tolist())  # faster than NumPy on a few lanes
        return used_fraction

    def _process_iterate(self, iterate: Iterate, used_fraction: UsedFraction) -> None:
        """Record the lanes that are due or ending, and stop the ending ones and those that the collector selects."""
        is_ending = self._is_running & (self._has_overflowed | (used_fraction >= 1))
        is_recorded = iterate.is_due | (is_ending & (self._has_overflowed | self._driver.record_last))
        if is_recorded.any():
            is_ending = self._collector.add_record(
                self._make_record(iterate, used_fraction, is_recorded, is_ending)
            )
        self._stop_lanes(is_ending, iterate.x)

    def _make_record(
        self, iterate: Iterate, used_fraction: UsedFraction, is_recorded: Mask, is_ending: Mask
    ) -> Record:
        return Record(
            iteration=iterate.iteration,
            x=iterate.x,
            extras=iterate.extras,
            is_recorded=is_recorded,
            has_overflowed=self._has_overflowed,
            is_ending=is_ending,
            used_fraction=used_fraction,
            cost_columns=get_cost_columns(iterate.iteration, self._lane_numbers, self._costs, is_recorded),
            evaluator=self._evaluator,
        )

    def _stop_lanes(self, is_ending: Mask, x: Floats) -> None:
        self._final_iterates[is_ending] = x[is_ending]
        self._is_running &= ~is_ending

    def _finalize(self, iteration: int) -> GroupResult:
        self._watchdog.check_nonsmooth_accessed(iteration)
        self._evaluator.check_shared_state()
        return GroupResult(self._collector.collect_blocks(), self._final_iterates)


class ResumableLoop(GroupLoop):
    """A loop whose `run` can be called again with a larger budget, if `can_resume` allows it.

    A row that is recorded only because the budget ends is provisional. It is evaluated on copies of the stateful
    metrics, and is discarded when the run continues.
    """

    def __init__(
        self, driver: Driver, lanes: Sequence[Lane], control: RunControl, extras_layout: ExtrasLayout
    ) -> None:
        super().__init__(driver, lanes, control, extras_layout)
        self._latest: Iterate | None = None
        self._budget: Budget | None = None
        self._end_iterations = np.zeros(len(lanes), np.int64)
        self._provisional_blocks: list[TraceBlock] = []

    def can_resume(self, budget: Budget) -> bool:
        """Return whether no lane was advanced past its end, and none could have reached `budget` before it."""
        assert self._latest and self._budget
        iteration = self._latest.iteration
        if (self._end_iterations[~self._has_overflowed] < iteration).any():
            return False
        return budget.extends(self._budget) or bool(
            np.all(budget.compute_used_fraction(iteration, self._costs) < 1)
        )

    def run(self, budget: Budget, report_progress: ProgressCallback) -> GroupResult:
        self._budget = budget
        if self._latest:
            self._provisional_blocks = []
            self._is_running[:] = ~self._has_overflowed
            self._end_lanes(self._latest, budget.compute_used_fraction(self._latest.iteration, self._costs))
            if not self._is_running.any():
                return self._finalize(self._latest.iteration)
        return super().run(budget, report_progress)

    def _process_iterate(self, iterate: Iterate, used_fraction: UsedFraction) -> None:
        self._latest = iterate
        is_overflowing = self._is_running & self._has_overflowed
        if (is_recorded := iterate.is_due | is_overflowing).any():
            self._collector.add_record(self._make_record(iterate, used_fraction, is_recorded, is_overflowing))
        self._stop_lanes(is_overflowing, iterate.x)
        self._end_lanes(iterate, used_fraction)

    def _end_lanes(self, iterate: Iterate, used_fraction: UsedFraction) -> None:
        is_ending = self._is_running & (used_fraction >= 1)
        if self._driver.record_last and (is_recorded := is_ending & ~iterate.is_due).any():
            record = self._make_record(iterate, used_fraction, is_recorded, is_ending)
            self._provisional_blocks.append(
                replace(record, evaluator=self._evaluator.fork()).evaluate_metrics()
            )
        self._end_iterations[is_ending] = iterate.iteration
        self._stop_lanes(is_ending, iterate.x)

    def _finalize(self, iteration: int) -> GroupResult:
        blocks, final_iterates = super()._finalize(iteration)
        return GroupResult([*blocks, *self._provisional_blocks], final_iterates)
