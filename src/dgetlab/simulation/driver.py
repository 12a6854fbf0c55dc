"""The configuration that all groups of lanes of one run share."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from dgetlab.core.arrays import Floats
from dgetlab.core.clock import Clock, is_asynchronous
from dgetlab.core.control import RunControl
from dgetlab.core.costs import CostCounter
from dgetlab.core.errors import InputError
from dgetlab.core.sampling import DEFAULT_SAMPLING, Sampling
from dgetlab.methods.base import Method
from dgetlab.network.topology import Network
from dgetlab.problem.problem import Problem
from dgetlab.simulation.contract.checks import MethodChecker
from dgetlab.simulation.iterates import IterateStream, Lane, start_lanes
from dgetlab.simulation.metrics import Metric
from dgetlab.simulation.record_schedule import RecordSchedule
from dgetlab.simulation.records import TraceCollector

# If the back end's evaluation is expensive, records are this many times the work of one evaluation apart.
WORK_PER_EVALUATION = 4
# A gradient over this many values of rows takes about as long as a method's passes over one element of x.
ROW_VALUES_PER_ELEMENT = 8

type StartPoint = ArrayLike | Callable[[int], ArrayLike] | None


@dataclass(frozen=True)
class Driver:
    """A method with its problems and options. A `LaneScheduler` executes it.

    Args:
        problems: The problem of each seed, as from `group_seeds_by_problem`.
        start: As for `simulate`.
        make_record_schedule: Creates the schedule of one group.
        record_last: Also record each lane at the iteration at which its budget ends.
        allows_sparse_records: Scheduled records may be skipped if their evaluation is expensive.
        metrics: The metrics in addition to the standard ones, by name.
        checker: Checks the method before the run, and caches its results.
        make_collector: Creates the collector of one group, which may stop lanes early.
    """

    method: Method
    problems: Mapping[int, Problem]
    network: Network
    start: StartPoint
    make_record_schedule: Callable[[], RecordSchedule]
    record_last: bool
    allows_sparse_records: bool
    metrics: Mapping[str, Metric]
    checker: MethodChecker
    clock: Clock | None = None
    sampling: Sampling = DEFAULT_SAMPLING
    make_collector: Callable[[], TraceCollector] = TraceCollector

    @cached_property
    def problem(self) -> Problem:
        """The first seed's problem. The others have the same shape of iterates and the same hints."""
        return next(iter(self.problems.values()))

    def get_problem(self, seed: int) -> Problem:
        """Return the problem of `seed`, or the first one for the seed of a pilot lane."""
        return self.problems.get(seed, self.problem)

    def get_start_point(self, seed: int) -> Floats:
        """Return the validated, read-only start of `seed`, of shape (nodes, features)."""
        problem = self.get_problem(seed)
        shape = (problem.nodes, problem.features)
        if self.start is None:
            return np.broadcast_to(problem.start(seed), shape)
        point = np.asarray(self.start(seed) if callable(self.start) else self.start, np.float64)
        if point.shape not in (shape, shape[1:]):
            raise InputError(f"start must have the shape {shape[1:]} or {shape}, not {point.shape}")
        if not np.isfinite(point).all():
            raise InputError("start holds NaN or infinity, but must be finite")
        return np.broadcast_to(point, shape)

    def start_lanes(
        self,
        lanes: Sequence[Lane],
        costs: CostCounter,
        control: RunControl,
        with_initial_extras: bool = False,
    ) -> IterateStream:
        """Return the iterates of `lanes`, from their start points on."""
        return start_lanes(
            self.method,
            [self.get_problem(lane.seed) for lane in lanes],
            self.network,
            lanes,
            np.array([self.get_start_point(lane.seed) for lane in lanes], np.float64, order="C"),
            costs,
            clock=self.clock,
            control=control,
            sampling=self.sampling,
            with_initial_extras=with_initial_extras,
        )

    def uses_full_gradients(self) -> bool:
        """Return whether the method's second iteration makes one or more complete passes over the rows."""
        pass_count, remainder = divmod(self._gradients_per_iteration, self.get_problem(0).rows)
        return pass_count > 0 and not remainder

    @cached_property
    def elements_per_iteration(self) -> int:
        """The elements of one lane's array that an iteration reads, or the equivalent of an arrival's work."""
        problem = self.problem
        if not is_asynchronous(self.method):
            return problem.nodes * problem.features
        row_values = self._gradients_per_iteration * problem.stored_value_count // problem.rows
        return problem.features + row_values // ROW_VALUES_PER_ELEMENT

    @cached_property
    def min_record_spacing(self) -> int:
        """The minimum number of iterations between two records. It depends on counted work, never on wall time."""
        hints = self.problem.backend.hints
        if not (self.allows_sparse_records and hints.is_evaluation_expensive):
            return 1
        overhead = self.problem.nodes * hints.overhead_row_count
        evaluation_work = self.problem.rows + overhead
        iteration_work = max(self.problem.nodes, self._gradients_per_iteration) + overhead
        return math.ceil(WORK_PER_EVALUATION * evaluation_work / iteration_work)

    @cached_property
    def _gradients_per_iteration(self) -> int:
        """The gradient count of the second iteration, with a fixed seed so that all seeds get the same records."""
        costs = CostCounter()
        with np.errstate(all="ignore"):
            iterates = self.start_lanes([Lane(0, 0)], costs, RunControl())
            totals = [np.max(costs.gradients) for _ in islice(iterates, 3)]
        return int(totals[2] - totals[1]) if len(totals) == 3 else 0
