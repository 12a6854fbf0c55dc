"""The copy of a method that one group of lanes runs, with a step that may vary by iteration and by lane."""

import copy
import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np

from dgetlab.core.arrays import Floats, make_read_only_view
from dgetlab.core.errors import ContractError, InputError, get_source_location
from dgetlab.core.inspection import get_attributes
from dgetlab.methods.base import Method

type StepFunction = Callable[[int], float]
type Schedule = float | StepFunction


def copy_method(method: Method) -> Method:
    """Return a copy of `method` in which a run can keep state without modifying the original."""
    method_copy = copy.copy(method)
    memo: dict[int, Any] = {id(method): method_copy}
    for name, value in get_attributes(method).items():
        with suppress(TypeError, pickle.PicklingError):  # a module or an open file can only be shared
            object.__setattr__(method_copy, name, copy.deepcopy(value, memo))
    return method_copy


def copy_with_step(method: Method, step: Schedule | Floats) -> Method:
    """Return a copy of `method`, as from `copy_method`, whose attribute `step` is replaced."""
    if hasattr(method, "_replace"):  # a named tuple
        return method._replace(step=step)
    method_copy = copy_method(method)
    try:
        object.__setattr__(method_copy, "step", step)
    except AttributeError:
        raise InputError(f"{type(method).__name__} must keep its step in the attribute self.step") from None
    return method_copy


def get_step_function(method: Method) -> StepFunction | None:
    """Return `method.step` if it is a function of the iteration, and not a bound method of `method` itself."""
    step = getattr(method, "step", None)
    return step if callable(step) and getattr(step, "__self__", None) is not method else None


def check_step_shape(method: Method) -> None:
    """Raise an `InputError` for an array of steps whose first axis would be broadcast to lanes or features."""
    step = getattr(method, "step", None)
    if isinstance(step, np.ndarray) and step.ndim not in (0, 2) and len(step) > 1:
        raise InputError(
            f"the step of {type(method).__name__} has the shape {step.shape}. Use the shape (nodes, 1) for a step "
            "per node, or (1, features) for a step per feature. To compare several steps, use `tune`."
        )


class LaneSteps:
    """Holds the copy of a method for one group of lanes as `method`, and keeps its step up to date.

    If the steps differ or are functions, the copy's `step` is an array of shape (lanes, 1, 1), which
    `advance_to` updates in place.

    Args:
        method: The original method.
        steps: One per lane. None keeps the method's step.
    """

    def __init__(self, method: Method, steps: Sequence[Schedule | None]) -> None:
        steps = [get_step_function(method) if step is None else step for step in steps]
        self._step_functions = _group_step_functions(steps)
        self.is_scheduled = bool(self._step_functions)
        if not self._step_functions and len(set(steps)) == 1:
            self.method = copy_method(method) if steps[0] is None else copy_with_step(method, steps[0])
            return
        self._values = np.array([np.nan if callable(step) else step for step in steps], np.float64)
        self.advance_to(0)
        step_array = self._values[:, None, None]
        if self._step_functions:  # `advance_to` would overwrite the method's modifications
            step_array = make_read_only_view(step_array)
        self.method = copy_with_step(method, step_array)

    def advance_to(self, iteration: int) -> None:
        """Set each scheduled lane's step to the one that leads from x^iteration to the next iterate."""
        for lane_index, step_function in self._step_functions:
            step = step_function(iteration)
            if not isinstance(step, float) and np.size(step) != 1:  # an array would be broadcast to the lanes
                raise ContractError(
                    f"{get_source_location(step_function)}: a step schedule must return one number, "
                    f"not the shape {np.shape(step)}"
                )
            self._values[lane_index] = step


def _group_step_functions(steps: Sequence[Schedule | None]) -> list[tuple[int | slice, StepFunction]]:
    """Pair each step function with the adjacent lanes that share it, so that it is evaluated once for them."""
    step_functions: list[tuple[int | slice, StepFunction]] = []
    for _, group in groupby(range(len(steps)), key=lambda index: id(steps[index])):
        indices = list(group)
        if callable(step := steps[indices[0]]):
            lane_index = slice(indices[0], indices[-1] + 1) if len(indices) > 1 else indices[0]
            step_functions.append((lane_index, step))
    return step_functions
