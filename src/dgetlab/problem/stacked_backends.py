"""Combine one back end per lane into the gradient source of a group of lanes."""

from collections.abc import Sequence
from itertools import groupby
from typing import TypeGuard

import numpy as np

from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.problem.backend import GradientBackend, GradientTable
from dgetlab.problem.linear.shared_rows import RowLookup, SharedRowsBackend
from dgetlab.problem.sources import GradientSource, LaneDependentSource


def stack_backends(backends: Sequence[GradientBackend]) -> GradientSource:
    """Return the source in which lane i has `backends[i]`."""
    if have_shared_rows(backends):
        return SharedStackedBackend(backends, _stack_lookups(backends))
    return StackedBackend(backends)


def have_shared_rows(backends: Sequence[GradientBackend]) -> TypeGuard[Sequence[SharedRowsBackend]]:
    """Return whether one kernel call can compute the batch gradients of all `backends`."""
    keys = {backend.batch_key if isinstance(backend, SharedRowsBackend) else None for backend in backends}
    return len(keys) == 1 and None not in keys


def find_lane_ranges[T](values: Sequence[T]) -> list[tuple[slice, T]]:
    """Return each run of adjacent lanes that have the identical value, with that value."""
    ranges = []
    start = 0
    for _, group in groupby(values, key=id):
        stop = start + len(list(group))
        ranges.append((slice(start, stop), values[start]))
        start = stop
    return ranges


class StackedBackend(LaneDependentSource):
    """Passes each lane to its own back end."""

    def __init__(self, backends: Sequence[GradientBackend]) -> None:
        self._backends = backends
        self._ranges = find_lane_ranges(backends)

    def select_lanes(self, lane_indices: Integers) -> GradientSource:
        if not len(lane_indices):
            return self._backends[0]
        return StackedBackend([self._backends[lane] for lane in lane_indices.tolist()])

    def compute_full_gradient(self, x: Floats, losses: None, node_mask: Mask | None) -> Floats:
        return np.concatenate(
            [
                backend.compute_full_gradient(x[lanes], None, None if node_mask is None else node_mask[lanes])
                for lanes, backend in self._ranges
            ]
        )

    def compute_batch_gradient(
        self,
        points: tuple[Floats, ...],
        weights: tuple[float, ...],
        row_indices: Integers,
        node_mask: Mask | None,
    ) -> Floats:
        first_point = points[0]
        second_point = points[1] if len(points) == 2 else None
        return np.concatenate(
            [
                backend.compute_batch_gradient(
                    (first_point[lanes],)
                    if second_point is None
                    else (first_point[lanes], second_point[lanes]),
                    weights,
                    row_indices[lanes],
                    None if node_mask is None else node_mask[lanes],
                )
                for lanes, backend in self._ranges
            ]
        )

    def compute_node_gradient(self, x: Floats, node: Integers, row_indices: Integers | None) -> Floats:
        return np.concatenate(
            [
                backend.compute_node_gradient(
                    x[lanes], node[lanes], None if row_indices is None else row_indices[lanes]
                )
                for lanes, backend in self._ranges
            ]
        )

    def create_table(self, x: Floats) -> GradientTable:
        return StackedTable([(lanes, backend.create_table(x[lanes])) for lanes, backend in self._ranges])

    def get_table_size(self) -> int:
        return max(backend.get_table_size() for backend in self._backends)


class SharedStackedBackend(StackedBackend):
    """Computes the batch gradients of all lanes in one call. `lookup` has the offsets of each lane."""

    _backends: Sequence[SharedRowsBackend]

    def __init__(self, backends: Sequence[SharedRowsBackend], lookup: RowLookup) -> None:
        super().__init__(backends)
        self._lookup = lookup

    def select_lanes(self, lane_indices: Integers) -> GradientSource:
        if not len(lane_indices):
            return self._backends[0]
        lookup = self._lookup._replace(offsets=self._lookup.offsets[lane_indices])
        return SharedStackedBackend([self._backends[lane] for lane in lane_indices.tolist()], lookup)

    def compute_batch_gradient(
        self,
        points: tuple[Floats, ...],
        weights: tuple[float, ...],
        row_indices: Integers,
        node_mask: Mask | None,
    ) -> Floats:
        row_ids = self._lookup.locate_rows(row_indices)
        return self._backends[0].compute_located_gradient(points, weights, row_ids, node_mask)


def _stack_lookups(backends: Sequence[SharedRowsBackend]) -> RowLookup:
    row_ids = []
    offsets = []
    row_count = 0
    for lanes, backend in find_lane_ranges(backends):
        row_ids.append(backend.lookup.row_ids)
        offsets += [backend.lookup.offsets + row_count] * len(backends[lanes])
        row_count += len(backend.lookup.row_ids)
    return RowLookup(np.concatenate(row_ids), np.concatenate(offsets))


class StackedTable(GradientTable):
    """Passes each range of lanes to its own table."""

    def __init__(self, tables: list[tuple[slice, GradientTable]]) -> None:
        self.gradient = np.concatenate([table.gradient for _, table in tables])
        self._tables = tables

    def update(self, x: Floats, row_indices: Integers) -> Floats:
        return np.concatenate([table.update(x[lanes], row_indices[lanes]) for lanes, table in self._tables])
