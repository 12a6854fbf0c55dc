"""Select one lane's part of the extras that a method yields for a group of lanes.

An array's length does not identify its axis: ten values may belong to ten lanes or to ten nodes. The layout of
each extra therefore comes from two probes with different lane counts.
"""

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

type Extras = Mapping[str, Any]
RELATIVE_TOLERANCE = 1e-9
_INCOMPARABLE = object()


class UnknownLaneAxisError(Exception):
    """An extra of a group cannot be split by lane. The `LaneScheduler` then restarts with one lane per group."""


@dataclass(frozen=True)
class ExtrasLayout:
    """The names of the extras whose lane axis is known."""

    per_lane_names: frozenset[str] = frozenset()  # arrays whose first axis is the lane
    shared_names: frozenset[str] = frozenset()  # values that are the same for every lane

    def select_lane(self, extras: Extras, lane: int, lane_count: int) -> Extras:
        """Return a copy of what the method would yield if `lane` ran alone."""
        selected = {}
        for name, value in extras.items():
            if lane_count == 1 or name in self.shared_names:
                selected[name] = _copy_extra(value)
            elif name in self.per_lane_names and _has_length(value, lane_count):
                selected[name] = value[[lane]]
            else:
                raise UnknownLaneAxisError(name)
        return selected


# The built-in methods run without probes.
BUILTIN_LAYOUT = ExtrasLayout(frozenset({"previous", "u", "v", "w", "y"}), frozenset({"charged"}))


def copy_comparable_extras(extras: Extras) -> Extras:
    """Copy the arrays, numbers and strings, and replace every other value by a sentinel that equals nothing."""
    comparable_types = np.ndarray | np.generic | Number | str | None
    return {
        name: copy.copy(value) if isinstance(value, comparable_types) else _INCOMPARABLE
        for name, value in extras.items()
    }


def infer_extras_layout(
    lane_history: Sequence[Extras], group_history: Sequence[Extras], lane_count: int
) -> ExtrasLayout:
    """Classify each extra by comparing two probes.

    Args:
        lane_history: Each iteration's extras of a probe with a single lane.
        group_history: Those of a probe with `lane_count` lanes, in which that lane is the middle one.
    """
    is_per_lane: dict[str, bool] = {}
    is_shared: dict[str, bool] = {}
    for lane_extras, group_extras in zip(lane_history, group_history, strict=False):
        for name in lane_extras.keys() | group_extras.keys():
            expected = lane_extras.get(name, _INCOMPARABLE)
            actual = group_extras.get(name, _INCOMPARABLE)
            middle_row = actual[[lane_count // 2]] if _has_length(actual, lane_count) else _INCOMPARABLE
            is_per_lane[name] = is_per_lane.get(name, True) and _are_equal(middle_row, expected)
            is_shared[name] = is_shared.get(name, True) and _are_equal(actual, expected)
    return ExtrasLayout(
        per_lane_names=frozenset(name for name, is_true in is_per_lane.items() if is_true),
        shared_names=frozenset(name for name, is_true in is_shared.items() if is_true),
    )


def _has_length(value: object, length: int) -> bool:
    return isinstance(value, np.ndarray) and value.shape[:1] == (length,)


def _are_equal(actual: Any, expected: Any) -> bool:
    if actual is _INCOMPARABLE or expected is _INCOMPARABLE or np.shape(actual) != np.shape(expected):
        return False
    if np.asarray(actual).dtype.kind == np.asarray(expected).dtype.kind == "f":
        return np.allclose(actual, expected, rtol=RELATIVE_TOLERANCE, atol=0, equal_nan=True)
    return np.array_equal(actual, expected)


def _copy_extra[T](value: T) -> T:
    with suppress(TypeError):  # a module, a generator or an open file can only be shared
        return copy.deepcopy(value)
    return value
