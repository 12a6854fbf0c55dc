"""Isolate the state of a user's metric for each lane.

Each lane calls its own deep copy of the metric. A deep copy still shares closures, global variables and class
attributes, so a metric that changes one of those is rejected.
"""

import copy
import operator
import pickle
import random
import zlib
from collections.abc import Hashable, Iterator
from contextlib import suppress
from io import IOBase
from numbers import Number
from types import GeneratorType, ModuleType
from typing import Self

import numpy as np

from dgetlab.core.errors import InputError, get_source_location
from dgetlab.simulation.metrics import Metric, MetricResult, State
from dgetlab.simulation.references import find_references, get_package_name

MAX_COPIED_ARRAY_BYTES = 2**24  # a larger array, such as a test set, is shared by all lanes


class IsolatedMetric:
    """The per-lane copies of a user's metric in one group of lanes."""

    def __init__(self, name: str, metric: Metric) -> None:
        self._name = name
        self._metric = metric
        self._lane_copies: dict[int, Metric] = {}
        references = list(find_references(metric))
        self._shared_objects = {id(value): value for _, value in references if _is_shared(value)}
        self._initial_state = self._summarize_shared_state()

    def evaluate_lane(self, lane: int, state: State) -> MetricResult:
        """Call the copy of the metric that belongs to `lane` on `state`, which holds only that lane."""
        if lane not in self._lane_copies:
            self._lane_copies[lane] = self._copy_metric(self._metric)
        return self._lane_copies[lane](state)

    def fork(self) -> Self:
        """Return a metric that continues from the current state of each lane, without changing that state."""
        metric = copy.copy(self)
        metric._lane_copies = {
            lane: self._copy_metric(original) for lane, original in self._lane_copies.items()
        }
        return metric

    def check_shared_state(self) -> None:
        """Raise an `InputError` if a value that the original metric refers to has changed."""
        current_state = self._summarize_shared_state()
        for variable in current_state | self._initial_state:
            if current_state.get(variable) != self._initial_state.get(variable):
                raise InputError(
                    f"{get_source_location(self._metric)}: metric {self._name!r} uses `{variable}`, "
                    "which changed during the run and is shared by all seeds and runs. Make the metric an object "
                    "with a __call__ method, and keep that state in an attribute of self: each seed gets its own "
                    "copy of the object. For a cache, use functools.cache."
                )

    def _copy_metric(self, metric: Metric) -> Metric:
        with suppress(TypeError, RuntimeError, pickle.PicklingError):
            return copy.deepcopy(metric, dict(self._shared_objects))
        return metric  # it cannot be copied, so `check_shared_state` covers its attributes too

    def _summarize_shared_state(self) -> dict[str, list[Hashable]]:
        summaries: dict[str, list[Hashable]] = {}
        for variable, value in find_references(self._metric):
            summaries.setdefault(variable, []).append(_summarize_value(value))
        return summaries


def _is_shared(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.nbytes > MAX_COPIED_ARRAY_BYTES
    return isinstance(value, ModuleType | IOBase) or get_package_name(type(value)) == "dgetlab"


def _summarize_value(value: object) -> Hashable:
    """Return a key that changes when `value` is replaced or modified. Its referents have their own keys."""
    if isinstance(value, Number | str | bytes | np.generic | None):
        return repr(value)
    if isinstance(value, np.ndarray):
        return value.shape, zlib.crc32(value.tobytes())
    if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
        return pickle.dumps(value)
    if isinstance(value, GeneratorType):
        return id(value), value.gi_suspended
    if isinstance(value, Iterator) and not isinstance(value, IOBase):
        return repr(value), operator.length_hint(value)
    return id(value)
