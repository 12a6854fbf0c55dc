"""Stop trials early, and skip the measurement of records that cannot change a score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dgetlab.analysis.arrival import find_arrival
from dgetlab.analysis.metrics import DIRECTIONS
from dgetlab.analysis.runaways import has_loss_risen
from dgetlab.core.arrays import Floats, Mask
from dgetlab.core.columns import LOSS_AT_MEAN
from dgetlab.simulation.records import Record, TraceBlock, TraceCollector
from dgetlab.tuning.criterion import FINAL_WINDOW_FRACTION, TuningCriterion, compute_divergence_threshold

# Iterations fall into stages, each of which ends at this multiple of its start. It is also the least sustain factor.
STAGE_FACTOR = 1.5
# A lane whose loss has risen runs on while its stationarity falls by this factor in each stage.
STAGE_CONTRACTION = 0.5
# Iterates with more elements are measured at once, because about twenty copies can be pending.
MAX_COPY_ELEMENTS = 2**16
# A lane is far from the target if its excess exceeds this.
FAR_EXCESS = math.log(1.5)


class Measurement:
    """A record that is measured on first use. `is_kept` marks the lanes whose traces include it."""

    def __init__(self, record: Record, criterion: TuningCriterion, with_loss: bool) -> None:
        self.record = record
        self.is_kept = np.zeros(len(record.cost_columns["lane"]), bool)
        self._criterion = criterion
        self._with_loss = with_loss

    @cached_property
    def block(self) -> TraceBlock:
        return self.record.evaluate_metrics(self._with_loss)

    @cached_property
    def excess(self) -> Floats:
        return self._criterion.compute_excess(self.block[self._criterion.metric])

    def add_loss(self) -> None:
        if not self._with_loss:
            self._with_loss = True
            self.block = self.record.evaluate_metrics()


@dataclass
class LaneState:
    divergence_threshold: float
    initial_loss: float
    stage: int | None = None  # of its latest kept record
    iterations: list[int] = field(default_factory=list)  # of its kept records
    excesses: list[float] = field(default_factory=list)
    deferred: list[tuple[Measurement, int]] = field(default_factory=list)  # each with the lane's row
    checkpoint_iteration: int | None = None  # at which it reached the target, or was last allowed to continue
    checkpoint_stationarity: float = math.nan

    def keep_record(self, measurement: Measurement, row: int) -> None:
        measurement.is_kept[row] = True
        self.iterations.append(measurement.record.iteration)
        self.excesses.append(measurement.excess[row])

    def find_arrival_iteration(self) -> int | None:
        if min(self.excesses) > 0:
            return None
        index = find_arrival(np.array(self.iterations), np.array(self.excesses))
        return None if index is None else self.iterations[index]


class Pruner(TraceCollector):
    """Stop a lane that has diverged, exceeded the cutoff, reached its horizon, or stayed at the target.

    Each lane is evaluated independently, so the result does not depend on how lanes are grouped. While a lane is far
    from the target, the rest of its stage is deferred, and is dropped if the next stage starts far from it too.
    A record is measured only if some lane keeps it.

    Args:
        criterion: The metric, its target and the cost.
        cost_cutoff: The cost at which a lane stops if it has not reached the target.
        sustain_factor: A lane stops at this multiple of the iterations that it took to reach the target.
        needs_loss: If false, the loss is measured only at a lane's start and end.
        horizons: For each lane, the first iteration at which its step is 0, or infinity.
    """

    def __init__(
        self,
        criterion: TuningCriterion,
        cost_cutoff: float,
        sustain_factor: float,
        needs_loss: bool,
        horizons: Sequence[float],
    ) -> None:
        super().__init__()
        self._criterion = criterion
        self._cost_cutoff = cost_cutoff
        self._sustain_factor = sustain_factor
        self._needs_loss = needs_loss
        self._horizons = [math.inf] * len(horizons) if criterion.target is None else horizons
        self._lanes: dict[int, LaneState] = {}
        self._measurements: list[Measurement] = []  # those that a lane may still keep

    def add_record(self, record: Record) -> Mask:
        with_loss = self._needs_loss or record.iteration == 0 or bool(record.is_ending.any())
        measurement = Measurement(record, self._criterion, with_loss)
        if record.iteration == 0:
            self._register_lanes(measurement)
        is_ending = record.is_ending.copy()
        for row, group_index in enumerate(np.flatnonzero(record.is_recorded).tolist()):
            if not is_ending[group_index] and self._can_defer(record, row, group_index):
                self._lanes[record.cost_columns["lane"][row]].deferred.append((measurement, row))
            else:
                is_ending[group_index] |= self._should_stop_lane(measurement, row)
        if not measurement.is_kept.any():
            self._preserve_record(measurement)
        self._measurements.append(measurement)
        if not any(lane.deferred for lane in self._lanes.values()):
            self._flush_measurements()
        return is_ending

    def _register_lanes(self, measurement: Measurement) -> None:
        """Create the lanes' states from their first record, and add f(x̄) to it for the runaway rule."""
        block = measurement.block
        if LOSS_AT_MEAN not in block:
            block[LOSS_AT_MEAN] = _compute_loss_at_mean(measurement.record, block["loss"])
        initial_losses = np.fmax(block["loss"], block[LOSS_AT_MEAN])
        for lane_index, gap, loss in zip(block["lane"], block["gap"], initial_losses, strict=True):
            self._lanes[lane_index] = LaneState(compute_divergence_threshold(gap), loss)

    def _can_defer(self, record: Record, row: int, group_index: int) -> bool:
        lane_index = record.cost_columns["lane"][row]
        lane = self._lanes[lane_index]
        if lane.stage != _get_stage(record.iteration) or lane.excesses[-1] <= FAR_EXCESS:
            return False
        used_fraction = record.used_fraction
        if isinstance(used_fraction, np.ndarray):
            used_fraction = float(used_fraction[group_index])
        progress = max(used_fraction, record.cost_columns[self._criterion.cost][row] / self._cost_cutoff)
        if self._horizons[lane_index] < math.inf:  # an annealed lane is scored by its value at the horizon
            return progress < 1 and record.iteration < self._horizons[lane_index]
        return progress < 1 - FINAL_WINDOW_FRACTION  # the last records give the final value

    def _preserve_record(self, measurement: Measurement) -> None:
        """Copy the record's iterates, which the run will overwrite, or else measure them at once."""
        record = measurement.record
        # A user's metric may read the extras, or be stateful.
        if record.evaluator.metrics or record.x.size > MAX_COPY_ELEMENTS:
            measurement.block = record.evaluate_metrics(self._needs_loss)
        else:
            measurement.record = record.make_snapshot()

    def _flush_measurements(self) -> None:
        for measurement in self._measurements:
            if measurement.is_kept.any():
                self._blocks.append(
                    {name: values[measurement.is_kept] for name, values in measurement.block.items()}
                )
        self._measurements = []

    def _should_stop_lane(self, measurement: Measurement, row: int) -> bool:
        """Keep the record for the lane in `row`, and return whether that lane stops with it."""
        lane_index = measurement.block["lane"][row]
        lane = self._lanes[lane_index]
        if measurement.excess[row] <= FAR_EXCESS:
            for deferred in lane.deferred:
                lane.keep_record(*deferred)
        lane.deferred = []
        lane.keep_record(measurement, row)
        starts_stage = lane.stage != _get_stage(measurement.record.iteration)
        lane.stage = _get_stage(measurement.record.iteration)
        should_stop = (
            (starts_stage and measurement.block["gap"][row] > lane.divergence_threshold)
            or measurement.record.iteration >= self._horizons[lane_index]
            or self._is_score_final(lane, measurement, row)
        )
        if should_stop:
            measurement.add_loss()
        return should_stop

    def _is_score_final(self, lane: LaneState, measurement: Measurement, row: int) -> bool:
        iteration = measurement.record.iteration
        stationarity = measurement.block["stationarity"][row]
        arrival_iteration = lane.find_arrival_iteration()
        if arrival_iteration is None:
            lane.checkpoint_iteration = None
            return measurement.block[self._criterion.cost][row] > self._cost_cutoff
        if lane.checkpoint_iteration is None:
            lane.checkpoint_iteration = arrival_iteration
            lane.checkpoint_stationarity = stationarity
        if (
            not iteration > self._sustain_factor * arrival_iteration > 0
            or iteration <= STAGE_FACTOR * lane.checkpoint_iteration
        ):
            return False
        # Stopped here, a lane that converges to a higher loss, as towards a saddle point, would count as a runaway.
        measurement.add_loss()
        is_user_metric = self._criterion.metric not in DIRECTIONS
        if stationarity < STAGE_CONTRACTION * lane.checkpoint_stationarity and has_loss_risen(
            lane.initial_loss, measurement.block["loss"][row], is_user_metric
        ):
            lane.checkpoint_iteration = iteration
            lane.checkpoint_stationarity = stationarity
            return False
        return True


def _compute_loss_at_mean(record: Record, local_losses: Floats) -> Floats:
    x = record.x[record.is_recorded]
    if (x == x[:, :1]).all():
        return local_losses
    return record.evaluator.compute_loss_at_mean(record.x)[record.is_recorded]


def _get_stage(iteration: int) -> int:
    return math.floor(math.log(iteration, STAGE_FACTOR)) if iteration else -1
