"""One recorded iteration of a group of lanes, and the collector that turns records into trace rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.core.columns import SERVER_ROUNDS, STALENESS
from dgetlab.core.costs import COSTS, CostCounter
from dgetlab.simulation.budget import UsedFraction
from dgetlab.simulation.evaluator import MetricEvaluator
from dgetlab.simulation.extras import Extras

type TraceBlock = dict[str, NDArray[Any]]  # rows of a trace, by column


@dataclass(frozen=True)
class Record:
    """The state of a group at one iteration. `x` and the masks cover all its lanes."""

    iteration: int
    x: Floats
    extras: Extras
    is_recorded: Mask
    has_overflowed: Mask
    is_ending: Mask  # the lanes that have overflowed or used their budget
    used_fraction: UsedFraction
    cost_columns: TraceBlock  # the lane number, iteration and costs, with one row per recorded lane
    evaluator: MetricEvaluator

    def evaluate_metrics(self, with_loss: bool = True) -> TraceBlock:
        """Return one trace row per recorded lane. If `with_loss` is false, the column `loss` is NaN."""
        lane_indices = np.flatnonzero(self.is_recorded)
        columns = self.evaluator.evaluate(
            self.iteration, self.x, self.extras, lane_indices, self.cost_columns, with_loss
        )
        has_overflowed = self.has_overflowed[self.is_recorded]
        metric_columns = {name: np.where(has_overflowed, np.nan, values) for name, values in columns.items()}
        return self.cost_columns | metric_columns | {"status": has_overflowed}

    def make_snapshot(self) -> Record:
        """Return a copy that later iterations cannot modify. It has no extras, so it suits the standard metrics."""
        return replace(self, x=self.x.copy(), extras={}, has_overflowed=self.has_overflowed.copy())


class TraceCollector:
    """Collects the trace rows of one group of lanes. A subclass may also stop lanes early.

    If few lanes share a problem, consecutive records are evaluated together, in one pass over the rows.
    """

    def __init__(self) -> None:
        self._blocks: list[TraceBlock] = []
        self._pending_records: list[Record] = []

    def add_record(self, record: Record) -> Mask:
        """Add the rows of `record`, and return the mask of the lanes that end with it."""
        records_per_pass = record.evaluator.records_per_pass
        if records_per_pass == 1:
            self._blocks.append(record.evaluate_metrics())
            return record.is_ending
        self._pending_records.append(record.make_snapshot())
        if len(self._pending_records) == records_per_pass:
            self._blocks.append(_interleave_records(self._pending_records).evaluate_metrics())
            self._pending_records = []
        return record.is_ending

    def collect_blocks(self) -> list[TraceBlock]:
        """Return the rows of all records so far."""
        # The rest are evaluated singly, because each new number of lanes may compile a kernel.
        self._blocks += [record.evaluate_metrics() for record in self._pending_records]
        self._pending_records = []
        return self._blocks


def _interleave_records(records: Sequence[Record]) -> Record:
    """Return a record for `evaluate_metrics` whose lane l · len(records) + r is lane l of records[r]."""

    def interleave_lanes[T: np.generic](arrays: list[NDArray[T]]) -> NDArray[T]:
        return np.stack(arrays, axis=1).reshape(-1, *arrays[0].shape[1:])

    order = np.concatenate([np.flatnonzero(record.is_recorded) for record in records]).argsort(stable=True)
    cost_columns = {
        name: np.concatenate([record.cost_columns[name] for record in records])[order]
        for name in records[0].cost_columns
    }
    return replace(
        records[-1],
        x=interleave_lanes([record.x for record in records]),
        is_recorded=interleave_lanes([record.is_recorded for record in records]),
        has_overflowed=interleave_lanes([record.has_overflowed for record in records]),
        cost_columns=cost_columns,
    )


def get_cost_columns(
    iteration: int, lane_numbers: Integers, costs: CostCounter, is_recorded: Mask
) -> TraceBlock:
    """Return the columns that need no metric evaluation, with one row for each lane in `is_recorded`."""
    lane_count = len(lane_numbers)

    def read_costs(requirement: str | None) -> TraceBlock:
        return {
            name: np.full(lane_count, getattr(costs, name), spec.dtype)
            for name, spec in COSTS.items()
            if spec.requires == requirement
        }

    columns: TraceBlock = {
        "lane": lane_numbers,
        "iteration": np.full(lane_count, iteration, np.int64),
        **read_costs(None),
        **read_costs("rows"),
        SERVER_ROUNDS: np.full(lane_count, costs.server_rounds, np.int64),
    }
    if costs.staleness is not None:
        columns[STALENESS] = costs.staleness.ravel()
    if costs.timeline:
        columns |= read_costs("clock") | costs.timeline.get_seconds_at_ratios()
    return {name: values[is_recorded] for name, values in columns.items()}
