"""Build the step schedule that a method's setting `schedule` describes."""

import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from dgetlab.core.credentials import restore_urls
from dgetlab.core.errors import InputError, error_context, get_source_location
from dgetlab.core.inspection import get_signature
from dgetlab.plugins.instantiation import instantiate_component
from dgetlab.plugins.loader import find_component
from dgetlab.simulation.schedules import SCHEDULES


class ScheduleDescription(NamedTuple):
    """A schedule's class or a user-defined function of (initial_step, iteration), with its keyword settings."""

    definition: Any
    options: dict[str, Any]

    @property
    def lacks_horizon(self) -> bool:
        """Whether `iterations` is a required setting that `options` does not hold."""
        parameters = list(get_signature(self.definition).parameters.values())
        keywords = parameters if isinstance(self.definition, type) else parameters[2:]
        required_names = {parameter.name for parameter in keywords if parameter.default is parameter.empty}
        return "iterations" in required_names - self.options.keys()


@dataclass(frozen=True)
class UserSchedule:
    """A user-defined function, bound to its initial step and its keyword settings."""

    function: Callable[..., Any]
    initial: float
    options: dict[str, Any]

    def __call__(self, iteration: int) -> float:
        step = self.function(self.initial, iteration, **self.options)
        if not (isinstance(step, Real) and 0 <= float(step) < math.inf):
            raise InputError(
                f"{get_source_location(self.function)}: a schedule must return one finite number of at least 0, "
                f"but returns {step!r} in iteration {iteration}"
            )
        return float(step)


def parse_schedule(value: object) -> ScheduleDescription:
    """Parse a name, a `file.py:function`, a callable, or a mapping that holds one of those under `name`."""
    options = convert_to_mapping(value)
    name = options.pop("name", None)
    if not (isinstance(name, str) or callable(name)):
        raise InputError(
            f"`schedule` must be one of {', '.join(SCHEDULES)}, a file.py:function, "
            f"or a mapping with one of those as its `name`, not {value!r}"
        )
    if "initial" in options:
        raise InputError("`schedule` takes no `initial`, because it starts from the method's `step`")
    definition = find_component("schedule", name, SCHEDULES) if isinstance(name, str) else name
    if not callable(definition):
        raise InputError(f"the schedule {name} must be a function of (initial_step, iteration)")
    return ScheduleDescription(definition, options)


def build_schedule(value: object, initial: float) -> Callable[[int], float]:
    """Return the step as a function of the iteration. One that lacks its horizon is validated, but cannot run.

    Args:
        value: The setting `schedule`, in any form that `parse_schedule` accepts.
        initial: The step of iteration 0.
    """
    description = parse_schedule(value)
    if not description.lacks_horizon:
        return _bind_schedule(description.definition, description.options, initial)
    _bind_schedule(description.definition, description.options | {"iterations": sys.maxsize}, initial)
    return _reject_missing_horizon


def convert_to_mapping(value: object) -> dict[str, Any]:
    """Return the setting `schedule` as a new mapping."""
    return dict(value) if isinstance(value, Mapping) else {"name": value}


def _bind_schedule(definition: Any, options: dict[str, Any], initial: float) -> Callable[[int], float]:
    if isinstance(definition, type):
        with error_context("schedule"):
            for name, value in options.items():
                if isinstance(value, bool) and definition in SCHEDULES.values():
                    raise InputError(f"{name} must be a number, not {value}")
            return instantiate_component(definition, options | {"initial": initial})
    try:
        get_signature(definition).bind(initial, 0, **options)
    except TypeError as error:
        raise InputError(
            f"{get_source_location(definition)}: cannot be called as a schedule, with (initial_step, iteration) and "
            f"the settings {options}: {error}. A function of the iteration alone belongs in `step`."
        ) from None
    return UserSchedule(definition, initial, restore_urls(options))


def _reject_missing_horizon(iteration: int) -> float:
    raise InputError("`schedule` needs its horizon: add `iterations` to it")
