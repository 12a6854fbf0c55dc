"""Evaluate the metrics of one group of lanes, so that no lane's values depend on another lane."""

import copy
import math
from collections.abc import Container, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dgetlab.core.arrays import Floats, Integers
from dgetlab.core.columns import (
    NODE_ACCURACY_METRICS,
    STALENESS,
    STANDARD_METRICS,
    WORST_NODE_PREFIX,
    validate_metric_names,
)
from dgetlab.core.errors import InputError, get_source_location
from dgetlab.network.topology import Network
from dgetlab.problem.problem import Problem
from dgetlab.problem.stacked_backends import find_lane_ranges
from dgetlab.simulation.extras import Extras, ExtrasLayout
from dgetlab.simulation.metric_isolation import IsolatedMetric
from dgetlab.simulation.metric_settings import (
    depends_only_on_iterates,
    get_metric_settings,
    is_builtin_metric,
    unwrap_metric,
)
from dgetlab.simulation.metrics import Metric, MetricResult, State, running_mean_gap
from dgetlab.simulation.running_mean import GapAccumulator

# Records share a pass only over this many stored values or more, and hold at most this many elements until then.
MIN_SHARED_PASS_VALUES = 100_000
MAX_PENDING_ELEMENTS = 2**19
# Cached by the honest nodes, because each restricted problem solves for its own optimum.
_honest_problems: WeakKeyDictionary[Problem, dict[bytes, Problem]] = WeakKeyDictionary()


class LaneRange(NamedTuple):
    """Adjacent lanes that share a problem."""

    lanes: slice
    problem: Problem
    gap_accumulators: dict[float, GapAccumulator]  # by the setting `spacing`


class MetricEvaluator:
    """Calls a built-in metric on all lanes of a problem, and a user's metric on one recorded lane at a time.

    Args:
        problems: The problem of each lane.
        metrics: The metrics in addition to the standard ones, by name.
        extras_layout: Identifies the lane axis of the method's extras.

    Attributes:
        next_iteration: The next iteration at which `accumulate` must be called.
        records_per_pass: The number of records that `evaluate` should receive together.
    """

    def __init__(
        self,
        problems: Sequence[Problem],
        network: Network,
        metrics: Mapping[str, Metric],
        extras_layout: ExtrasLayout,
    ) -> None:
        self.metrics = metrics
        self._network = network
        self._lane_count = len(problems)
        self._extras_layout = extras_layout
        self._user_metrics = {
            name: IsolatedMetric(name, metric)
            for name, metric in metrics.items()
            if not is_builtin_metric(metric)
        }
        self.has_user_metrics = bool(self._user_metrics)
        self._ranges = [self._create_range(lanes, problem) for lanes, problem in find_lane_ranges(problems)]
        self.next_iteration = 0 if self._ranges[0].gap_accumulators else math.inf
        self.records_per_pass = self._count_records_per_pass()
        self._record_count = 0

    def evaluate(
        self,
        iteration: int,
        x: Floats,
        extras: Extras,
        lane_indices: Integers,
        reserved_names: Container[str],
        with_loss: bool,
    ) -> dict[str, Floats]:
        """Return the standard columns and those of `metrics`, with one value for each of `lane_indices`.

        `x` holds the group's lanes, or `records_per_pass` adjacent lanes for each of them.

        Raises:
            InputError: A metric returns a wrong shape, or a column that exists or is in `reserved_names`.
        """
        parts = []
        record_count = len(x) // self._lane_count
        for group_lanes, problem, accumulators in self._ranges:
            lanes = slice(group_lanes.start * record_count, group_lanes.stop * record_count)
            indices = lane_indices[(lane_indices >= lanes.start) & (lane_indices < lanes.stop)] - lanes.start
            if len(indices):
                state = State(iteration, x[lanes], extras, problem, self._network, with_loss, accumulators)
                parts.append(self._evaluate_state(state, indices, lanes.start, reserved_names))
        columns = concatenate_columns(parts)
        validate_metric_names(columns)
        self._record_count += 1
        if self._record_count.bit_count() == 1:  # the check hashes arrays, so it runs at powers of two
            self.check_shared_state()
        return columns

    def compute_loss_at_mean(self, x: Floats) -> Floats:
        """Return f(x̄) for every lane."""
        states = (State(0, x[lanes], {}, problem, self._network) for lanes, problem, _ in self._ranges)
        return np.concatenate([state.at_mean.loss for state in states])

    def accumulate(self, iteration: int, x: Floats) -> None:
        """Add the iterate to the running means that evaluate this iteration."""
        if iteration < self.next_iteration:
            return
        self.next_iteration = math.inf
        for lanes, _, accumulators in self._ranges:
            for accumulator in accumulators.values():
                if accumulator.next_iteration == iteration:
                    accumulator.add_iterate(np.ascontiguousarray(x[lanes]))
                self.next_iteration = min(self.next_iteration, accumulator.next_iteration)

    def fork(self) -> Self:
        """Return an evaluator whose calls leave the state of this one's metrics unchanged."""
        evaluator = copy.copy(self)
        evaluator._user_metrics = {name: metric.fork() for name, metric in self._user_metrics.items()}
        return evaluator

    def check_shared_state(self) -> None:
        """Raise an `InputError` if a user's metric has changed a value that all lanes share."""
        for metric in self._user_metrics.values():
            metric.check_shared_state()

    def _count_records_per_pass(self) -> int:
        problem = self._ranges[0].problem
        iterate_size = problem.nodes * problem.features
        if not all(map(depends_only_on_iterates, self.metrics.values())):
            return 1
        if problem.stored_value_count < max(MIN_SHARED_PASS_VALUES, 4 * iterate_size):
            return 1
        lane_count = max(lanes.stop - lanes.start for lanes, _, _ in self._ranges)
        record_count = max(1, problem.backend.hints.lanes_per_pass // lane_count)
        return record_count if record_count * self._lane_count * iterate_size <= MAX_PENDING_ELEMENTS else 1

    def _create_range(self, lanes: slice, problem: Problem) -> LaneRange:
        problem = _restrict_to_honest_nodes(problem, self._network)
        compute_gap = partial(_compute_gap, problem, self._network)
        accumulators = {}
        for metric in self.metrics.values():
            if unwrap_metric(metric) is running_mean_gap:
                spacing = get_metric_settings(metric).get("spacing", 0.0)
                accumulators[spacing] = GapAccumulator(
                    compute_gap, spacing, problem.backend.hints.lanes_per_pass
                )
        return LaneRange(lanes, problem, accumulators)

    def _evaluate_state(
        self, state: State, lane_indices: Integers, first_lane: int, reserved_names: Container[str]
    ) -> dict[str, Floats]:
        """Evaluate `lane_indices` of `state`, whose lane 0 is the group's lane `first_lane`."""
        columns = {name: getattr(state, name)[lane_indices] for name in STANDARD_METRICS}
        for name in self.metrics:
            if name in self._user_metrics:
                metric_columns = self._evaluate_user_metric(name, state, lane_indices, first_lane)
            else:
                metric_columns = self._evaluate_builtin_metric(name, state, lane_indices)
            for column, values in metric_columns.items():
                if column in columns or column in reserved_names or column == STALENESS:
                    raise InputError(
                        f"metric {name!r} would replace the column {column!r}; give it another name"
                    )
                columns[column] = values
        return columns

    def _evaluate_builtin_metric(self, name: str, state: State, lane_indices: Integers) -> dict[str, Floats]:
        columns = self._parse_result(name, self.metrics[name](state), len(state.x))
        if tuple(columns) == NODE_ACCURACY_METRICS:  # the name distinguishes several test sets or settings
            columns = dict(zip((name, WORST_NODE_PREFIX + name), columns.values(), strict=True))
        return {column: np.asarray(values, np.float64)[lane_indices] for column, values in columns.items()}

    def _evaluate_user_metric(
        self, name: str, state: State, lane_indices: Integers, first_lane: int
    ) -> dict[str, Floats]:
        columns: dict[str, Floats] = {}
        for index, lane in enumerate(lane_indices.tolist()):
            extras = self._extras_layout.select_lane(state.extras, first_lane + lane, self._lane_count)
            result = self._user_metrics[name].evaluate_lane(first_lane + lane, state.copy_lane(lane, extras))
            for column, values in self._parse_result(name, result, 1).items():
                lane_values = columns.setdefault(column, np.full(len(lane_indices), np.nan))
                lane_values[index : index + 1] = values
        return columns

    def _parse_result(self, name: str, result: MetricResult, lane_count: int) -> Mapping[str, ArrayLike]:
        columns = result if isinstance(result, Mapping) else {name: result}
        for values in columns.values():
            if np.shape(values) != (lane_count,):
                raise InputError(
                    f"{get_source_location(unwrap_metric(self.metrics[name]))}: metric {name!r} must return "
                    f"one number per lane, shape {(lane_count,)}, not {np.shape(values)}"
                )
        return columns


def _restrict_to_honest_nodes(problem: Problem, network: Network) -> Problem:
    if network.honest_nodes is None:
        return problem
    problems = _honest_problems.setdefault(problem, {})
    key = network.honest_nodes.tobytes()
    if key not in problems:
        problems[key] = problem.restrict(np.isin(np.arange(problem.nodes), network.honest_nodes))
    return problems[key]


def _compute_gap(problem: Problem, network: Network, x: Floats) -> Floats:
    return State(0, x, {}, problem, network, with_loss=False).gap


def concatenate_columns(blocks: Sequence[dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    """Concatenate `blocks`, with NaN for a missing column: a metric may have no value at some records."""
    blocks = [block for block in blocks if block]
    if len(blocks) == 1:
        return blocks[0]
    names = dict.fromkeys(name for block in blocks for name in block)
    return {
        name: np.concatenate(
            [block[name] if name in block else np.full(len(block["gap"]), np.nan) for block in blocks]
        )
        for name in names
    }
