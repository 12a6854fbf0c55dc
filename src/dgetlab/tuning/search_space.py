"""The values that an automatic setting may take, inferred from its annotation and its default."""

import inspect
import math
import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_type_hints

from annotated_types import Le, Lt
from pydantic.fields import FieldInfo

from dgetlab.core.errors import InputError, get_choice
from dgetlab.core.inspection import get_signature
from dgetlab.tuning.candidates import GENERIC_SETTINGS, Settings, is_auto

INITIAL_STEP = 0.125
MAX_MOMENTUM = 0.9999
# An unconstrained float with such a name and a default below 1 is a momentum too.
MOMENTUM_NAME = re.compile(r"\w*momentum|beta_?\d?")
# The minimum of a setting, as a fraction of its default. If 0 is best, the search would otherwise halve it forever.
MIN_DEFAULT_FRACTION = 1e-6


@dataclass(frozen=True)
class Scale:
    """The range of an automatic setting, which the search changes by factors."""

    initial: float | None  # None leaves the value to the method
    is_integer: bool = False
    maximum: float = math.inf
    is_momentum: bool = False
    minimum: float = 0.0
    is_generic: bool = False  # it is one of GENERIC_SETTINGS, which have their own phases of the search

    def multiply(self, value: float, factor: float) -> float:
        """Return `value` times `factor`, rounded and clipped. For a momentum p ≥ ½, multiply the odds p/(1 − p)."""
        product = value * factor
        if self.is_momentum and 0.5 <= value < 1:
            return min(round(product / (1 - value + product), 6), self.maximum)
        if self.is_integer:
            return int(min(max(1, round(product)), self.maximum))
        clipped = min(max(product, self.minimum), self.maximum)
        return float(f"{clipped:.4g}")

    def list_scan_values(self) -> list[float]:
        """Return values of every order of magnitude, or none if the default indicates the order."""
        values: list[float] = []
        if self.is_integer and not self.initial:
            values = [4**exponent for exponent in range(7)]
        elif not self.is_integer and 0 <= (self.initial or 0) < 1:
            values = [4.0**exponent for exponent in range(-5, 3)]
            if self.is_momentum:
                values += [0.5, 0.9, 0.99]
        return [value for value in values if value <= self.maximum]


def build_search_space(
    method_class: type, grid: Mapping[str, object], max_batch: float = math.inf
) -> dict[str, Scale]:
    """Return a scale for each automatic setting of `grid`.

    An automatic step also makes `decay` and `schedule` automatic, unless `grid` gives one of them. If the class
    sets `drifts_under_annealing`, it makes only `decay` automatic.
    `max_batch` is the row count of the largest shard.
    """
    parameters = get_signature(method_class).parameters
    generic_names = [name for name in GENERIC_SETTINGS if name not in parameters]
    names = [name for name, value in grid.items() if is_auto(value)]
    is_schedule_free = "step" in names and "decay" not in grid and "schedule" not in grid
    if "decay" in generic_names and "schedule" in generic_names:
        if is_schedule_free and getattr(method_class, "drifts_under_annealing", False):
            names.append("decay")
        elif is_schedule_free or "schedule" in names:
            names += [name for name in ("decay", "schedule") if name not in grid]
        elif "step" in names and "decay" not in grid and grid["schedule"] is None:
            names.append("decay")
    search_space = {}
    for name in names:
        if name in generic_names:
            search_space[name] = Scale(0.0 if name == "laziness" else None, is_generic=True)
        else:
            parameter = get_choice(f"setting of {method_class.__name__}", name, parameters)
            search_space[name] = _infer_scale(method_class, parameter, max_batch)
    return search_space


def get_initial_settings(settings: Settings, search_space: Mapping[str, Scale]) -> Settings:
    """Return `settings` with each automatic one replaced by its initial value."""
    return settings | {name: scale.initial for name, scale in search_space.items()}


def _infer_scale(method_class: type, parameter: inspect.Parameter, max_batch: float) -> Scale:
    name = parameter.name
    default = parameter.default
    if name == "step":
        return Scale(INITIAL_STEP)
    annotation = _get_annotation(method_class, parameter)
    type_names = set(re.findall(r"\w+", str(annotation)))
    has_numeric_default = isinstance(default, numbers.Real) and not isinstance(default, bool)
    has_no_default = default is None or default is parameter.empty
    accepts_numbers = bool(type_names & {"int", "float"}) or parameter.annotation is parameter.empty
    if not (has_numeric_default or (has_no_default and accepts_numbers)):
        raise InputError(
            f"{name} of {method_class.__name__} is not a number, so it cannot be auto; give a list of values"
        )
    is_batch = name.endswith("batch")
    is_integer = "float" not in type_names and ("int" in type_names or isinstance(default, int) or is_batch)
    maximum = max(max_batch, default if has_numeric_default else 1) if is_batch else math.inf
    if default is parameter.empty:
        default = 4 if is_integer else 0.25
    upper_bounds = _get_upper_bounds(annotation)
    has_momentum_name = bool(MOMENTUM_NAME.fullmatch(name)) and not is_integer and (default or 0) < 1
    # A fraction that may equal 1 is a momentum only if its default is nearer to 1 than to 0.
    is_momentum = Lt(1) in upper_bounds or (has_momentum_name and (not upper_bounds or (default or 0) >= 0.5))
    if is_momentum:
        maximum = MAX_MOMENTUM
    elif Le(1) in upper_bounds:
        maximum = 1.0
    return Scale(default, is_integer, maximum, is_momentum, minimum=MIN_DEFAULT_FRACTION * abs(default or 0))


def _get_upper_bounds(annotation: Any) -> list[Lt | Le]:
    return [bound for bound in FieldInfo.from_annotation(annotation).metadata if isinstance(bound, Lt | Le)]


def _get_annotation(method_class: type, parameter: inspect.Parameter) -> object:
    try:
        return get_type_hints(method_class, include_extras=True).get(parameter.name, parameter.annotation)
    except NameError:  # a deferred annotation names something that was never imported
        return parameter.annotation
