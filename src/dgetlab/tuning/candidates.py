"""A method's settings as a grid: a list is a set of values to try, and "auto" leaves them to the search."""

import itertools
import math
import pickle
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from dgetlab.core import limits
from dgetlab.core.errors import InputError
from dgetlab.core.inspection import get_attributes, get_signature
from dgetlab.methods.base import Method
from dgetlab.network.topology import Network
from dgetlab.plugins.compressors import build_compressors
from dgetlab.plugins.instantiation import instantiate_component
from dgetlab.plugins.schedules import build_schedule
from dgetlab.simulation.schedules import Decaying
from dgetlab.simulation.steps import copy_with_step

Settings = dict[str, Any]
AUTO = "auto"
# Every method takes these settings, unless its class has one of the same name.
GENERIC_SETTINGS = ("decay", "schedule", "laziness")
# Tuning uses the seeds from here on, which no study can report.
FIRST_TUNING_SEED = 1_000_000


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == AUTO


def get_value_lists(grid: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Return the settings of `grid` that have several values: a list, a tuple, a range or a NumPy array."""
    return {
        name: values.tolist() if isinstance(values, np.ndarray) else list(values)
        for name, values in grid.items()
        if type(values) in (list, tuple, range) or (isinstance(values, np.ndarray) and values.ndim)
    }


def get_searched_names(grid: Mapping[str, object]) -> list[str]:
    """Return the names of the settings of `grid` that are automatic or have several values."""
    value_lists = get_value_lists(grid)
    return [name for name, value in grid.items() if is_auto(value) or name in value_lists]


def expand_grid(grid: Mapping[str, object]) -> list[Settings]:
    """Return a candidate for each combination of the values that `grid` lists."""
    value_lists = get_value_lists(grid)
    for name, values in value_lists.items():
        if not values:
            raise InputError(f"the list of values for {name} is empty; expected at least one value")
    limits.check_limit(limits.MAX_CANDIDATES, math.prod(map(len, value_lists.values())), "candidates")
    combinations = itertools.product(*value_lists.values())
    return [{**grid, **dict(zip(value_lists, values, strict=True))} for values in combinations]


def get_generic_setting(method_class: type, settings: Settings, name: str) -> Any:
    """Return the setting `name`, or None if it is absent or `method_class` has a parameter of that name."""
    return None if name in get_signature(method_class).parameters else settings.get(name)


def build_method(method_class: type, settings: Settings) -> Method:
    """Instantiate a method. A generic `decay` or `schedule` makes its step a function of the iteration."""
    if not callable(getattr(method_class, "iterate", None)):
        raise InputError(
            f"{method_class.__name__} is not a method: it has no iterate(self, x, oracle, network)"
        )
    arguments = build_compressors(method_class, _get_constructor_settings(method_class, settings))
    method = instantiate_component(method_class, arguments)
    decay = get_generic_setting(method_class, settings, "decay")
    schedule = get_generic_setting(method_class, settings, "schedule")
    if decay is None and schedule is None:
        return method
    if decay is not None and schedule is not None:
        raise InputError(f"give `decay` or `schedule`, not both: they are {decay!r} and {schedule!r}")
    _check_schedulable(method_class, arguments, method, "decay" if schedule is None else "schedule")
    # The schedule starts from the step that the method holds, which it may have scaled.
    if schedule is None:
        return copy_with_step(
            method, instantiate_component(Decaying, {"initial": method.step, "decay": decay})
        )
    return copy_with_step(method, build_schedule(schedule, method.step))


def _check_schedulable(method_class: type, arguments: Settings, method: Any, setting_name: str) -> None:
    """Raise an `InputError` unless changing `method.step` is all that the setting `setting_name` has to do."""
    if "step" not in arguments:
        raise InputError(f"`{setting_name}` needs a `step`")
    if not hasattr(method, "step"):
        raise InputError(f"`{setting_name}` needs {method_class.__name__} to keep its step as self.step")
    if callable(method.step) or np.ndim(method.step):
        raise InputError(f"`{setting_name}` needs one number as `step`, not {method.step!r}")
    attributes = _serialize_attributes(method)
    half_step_attributes = _serialize_attributes(
        instantiate_component(method_class, arguments | {"step": arguments["step"] / 2})
    )
    repeated_attributes = _serialize_attributes(instantiate_component(method_class, arguments))
    for name, value in attributes.items():
        if value == repeated_attributes[name] != half_step_attributes.get(name):
            raise InputError(
                f"`{setting_name}` changes only self.step, but {method_class.__name__} derives self.{name} "
                "from its step when it is made. Compute that value from self.step inside the loop."
            )


def apply_laziness(network: Network, method_class: type, settings: Settings) -> Network:
    """Return the network that a method of `method_class` with these `settings` runs on."""
    laziness = get_generic_setting(method_class, settings, "laziness")
    return network if laziness is None else network.with_laziness(laziness)


def get_batching_key(method_class: type, settings: Settings, method: Method) -> Hashable:
    """Return a key that is equal for candidates that differ only in `self.step`, and so can run as lanes."""
    if "step" not in get_attributes(method):
        return object()
    return (
        repr(_get_constructor_settings(method_class, settings) | {"step": None}),
        settings.get("laziness"),
        tuple(_serialize_attributes(method).items()),
    )


def _get_constructor_settings(method_class: type, settings: Settings) -> Settings:
    parameters = get_signature(method_class).parameters
    return {
        name: value for name, value in settings.items() if name not in GENERIC_SETTINGS or name in parameters
    }


def _serialize_attributes(method: Method) -> dict[str, Hashable]:
    """Return the attributes of `method` but its step, in a form that can be compared."""

    def serialize_value(value: object) -> Hashable:
        try:
            return pickle.dumps(value)
        except pickle.PicklingError, TypeError, AttributeError:
            return object()  # a closure can capture any value, so it is unequal to all others

    return {name: serialize_value(value) for name, value in get_attributes(method).items() if name != "step"}
