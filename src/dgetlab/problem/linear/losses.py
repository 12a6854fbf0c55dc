"""Compile an objective's loss and slope with its settings, and validate the compiled code."""

import inspect
from collections import namedtuple
from collections.abc import Callable, Hashable
from itertools import pairwise

import numpy as np
from numba.core.errors import NumbaError
from numba.extending import register_jitable

from dgetlab.compiled.closures import compute_fingerprint, copy_with_helpers, get_referenced_names
from dgetlab.compiled.elementwise import ElementwiseLoop
from dgetlab.compiled.jit import INLINE_OPTIONS
from dgetlab.core.arrays import Floats
from dgetlab.core.errors import InputError, get_source_location
from dgetlab.core.inspection import get_signature
from dgetlab.data.labels import find_binary_classes
from dgetlab.problem.binary_labels import requires_signed_labels, requires_zero_one_labels
from dgetlab.problem.objectives import Objective

PROBE_COUNT = 100
_loop_cache: dict[Hashable, ElementwiseLoop] = {}


def compile_losses(objective: Objective, targets: Floats) -> tuple[ElementwiseLoop, ElementwiseLoop]:
    """Compile `objective.loss` and `objective.slope` with the current values of their settings and globals.

    Raises:
        InputError: If the slope is not the loss's derivative, or the loss expects other labels than `targets`.
    """
    loss = _compile_method(objective, "loss")
    slope = _compile_method(objective, "slope")
    rng = np.random.default_rng(0)
    scores = 3 * rng.standard_normal(PROBE_COUNT)
    labels = rng.choice(targets, PROBE_COUNT)
    _check_slope(objective, loss, slope, scores, labels)
    _check_binary_labels(objective, loss, scores, find_binary_classes(targets))
    return loss, slope


def _check_slope(
    objective: Objective, loss: ElementwiseLoop, slope: ElementwiseLoop, scores: Floats, labels: Floats
) -> None:
    """Raise an `InputError` unless `slope` matches central differences of `loss`."""
    step_sizes = 1e-6 * (1 + abs(labels))
    upper_losses = loss(scores + step_sizes, labels)
    lower_losses = loss(scores - step_sizes, labels)
    with np.errstate(all="ignore"):
        expected = (upper_losses - lower_losses) / (2 * step_sizes)
        actual = slope(scores, labels)
        rounding_error = 1e-14 * (1 + abs(upper_losses)) / step_sizes
        is_close = abs(actual - expected) <= 1e-4 * (abs(expected) + 1e-3) + rounding_error
    if not is_close.all():
        k = is_close.argmin()
        raise InputError(
            f"{get_source_location(objective.slope)}: slope({scores[k]:.4g}, {labels[k]:g}) is {actual[k]:.6g} when "
            f"compiled, but finite differences of loss give {expected[k]:.6g}"
        )


def _check_binary_labels(
    objective: Objective, loss: ElementwiseLoop, scores: Floats, classes: list[float]
) -> None:
    """Raise an `InputError` if there are two `classes` and `loss` is written for another pair of labels."""

    def probe_loss(label: float) -> Floats:
        return loss(scores, np.full(len(scores), label))

    if classes and requires_zero_one_labels(probe_loss, classes):
        expected_labels = "0 and 1"
        expression = "1.0 * (labels == labels.max())"
    elif 0 in classes and requires_signed_labels(probe_loss):
        expected_labels = "-1 and +1"
        expression = "2.0 * (labels == labels.max()) - 1"
    else:
        return
    raise InputError(
        f"{get_source_location(objective.loss)}: loss is written for the labels {expected_labels}, but the data set "
        f"has {classes[0]:g} and {classes[1]:g}. Add the method `def targets(self, labels): return {expression}`."
    )


def _compile_method(objective: Objective, name: str) -> ElementwiseLoop:
    method = getattr(objective, name)
    if method is getattr(Objective, name):
        raise InputError(f"{type(objective).__name__} needs a method {name}(score, label)")
    function = method.__func__ if inspect.ismethod(method) else method
    function = getattr(function, "py_func", function)
    leading_args = (_snapshot_settings(method.__self__, function),) if inspect.ismethod(method) else ()
    trailing_parameters = list(get_signature(function).parameters.values())[len(leading_args) + 2 :]
    trailing_args = tuple(
        getattr(objective, parameter.name, parameter.default) for parameter in trailing_parameters
    )
    # The cache directory's name hashes only the package's sources, so a user's function cannot be cached on disk.
    is_builtin = function.__module__ == Objective.__module__
    key = function if is_builtin else compute_fingerprint((function, leading_args, trailing_args))
    if key not in _loop_cache:
        try:
            scalar_function = (
                function if is_builtin else _bind_arguments(function, leading_args, trailing_args)
            )
            _loop_cache[key] = ElementwiseLoop(scalar_function, cache_on_disk=is_builtin)
        except NumbaError as error:
            raise InputError(
                f"{get_source_location(function)}: Numba cannot compile {name}. It may use numbers, the objective's "
                "settings, `math` and NumPy's scalar functions, but no other method. "
                f"Numba's error: {_extract_cause(error)}"
            ) from None
    return _loop_cache[key]


def _snapshot_settings(instance: object, function: Callable[..., float]) -> tuple[object, ...]:
    """Return the substitute for `self` in compiled code: a named tuple of the attributes that `function` reads."""
    names = get_referenced_names(function)
    attributes = {name: getattr(instance, name) for name in names if hasattr(instance, name)}
    settings = {name: value for name, value in attributes.items() if not callable(value)}
    return namedtuple("Settings", settings, rename=True)(*settings.values())


def _bind_arguments(
    function: Callable[..., float], leading_args: tuple[object, ...], trailing_args: tuple[object, ...]
) -> Callable[[float, float], float]:
    """Return a function of only the score and the label, which calls an uncompiled copy of `function`."""
    function_copy = register_jitable(**INLINE_OPTIONS)(copy_with_helpers(function))

    def call_with_settings(score: float, label: float) -> float:
        return function_copy(*leading_args, score, label, *trailing_args)

    return call_with_settings


def _extract_cause(error: NumbaError) -> str:
    """Return the line after the last "Failed in" heading. Numba repeats it for each function in the call chain."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    causes = [next_line for line, next_line in pairwise(lines) if "Failed in" in line]
    return causes[-1] if causes else lines[0]
