"""The regularizers that every objective and model accepts."""

from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np

from dgetlab.compiled.jit import inline_kernel, kernel
from dgetlab.compiled.simd import fma, load_scalar, store
from dgetlab.core.arrays import Floats
from dgetlab.core.errors import InputError
from dgetlab.problem.constraints import Box, L2Ball, Simplex

COEFFICIENT_NAMES = ("penalty", "l2", "l1")


@dataclass(frozen=True, kw_only=True)
class Regularized:
    """A loss, to which each node adds penalty · Σ_k x_k²/(1 + x_k²) + l2/2 · ‖x‖² + l1 · ‖x‖₁.

    A class whose loss is convex in x declares `convex = True`.

    Args:
        constraint: `L2Ball`, `Box`, `Simplex`, or any object whose `prox(x, step)` is the proximal map of a term.
    """

    penalty: float = 0.0
    l2: float = 0.0
    l1: float = 0.0
    constraint: Any = None
    convex = False

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if "loss" in vars(cls) and "convex" not in vars(cls):
            cls.convex = False  # the inherited value describes the parent's loss

    def __post_init__(self) -> None:
        for name in (*COEFFICIENT_NAMES, "constraint"):
            self._check_class_attribute(name)
        for name in COEFFICIENT_NAMES:
            check_non_negative(self, name)
        if self.constraint is not None:
            _check_constraint(self)

    def _check_class_attribute(self, name: str) -> None:
        """Raise an `InputError` if a subclass assigns the field `name` without redeclaring it."""
        default = next(field.default for field in fields(self) if field.name == name)
        class_value = getattr(type(self), name, default)
        if (isinstance(class_value, Real) or hasattr(class_value, "prox")) and class_value != default:
            annotation = "float" if isinstance(class_value, Real) else "object"
            raise InputError(
                f"{type(self).__name__} sets {name} as a class attribute, which would be ignored. Write "
                f"`{name}: {annotation} = {class_value}` under @dataclass(frozen=True), or pass it as a keyword."
            )


def check_non_negative(objective: Regularized, name: str) -> None:
    """Raise an `InputError` unless the setting `name` of `objective` is finite and at least 0."""
    if not 0 <= (value := getattr(objective, name)) < np.inf:
        raise InputError(f"{type(objective).__name__}: {name} must be finite and not negative, not {value}")


def _check_constraint(objective: Regularized) -> None:
    name = type(objective).__name__
    constraint = objective.constraint
    if isinstance(constraint, type) or not callable(getattr(constraint, "prox", None)):
        raise InputError(
            f"{name}: constraint must be an instance with a method prox(x, step), such as L2Ball(1.0), "
            f"not {constraint!r}"
        )
    if objective.l1 and not isinstance(constraint, Box | L2Ball):
        if isinstance(constraint, Simplex):
            reason = "‖x‖₁ is constant there"
        else:
            reason = "the proximal map of their sum is unknown; include the l1 term in its prox and value"
        raise InputError(
            f"{name}: l1={objective.l1:g} cannot be combined with {type(constraint).__name__}, because {reason}"
        )


def compute_smooth_penalty(objective: Regularized, x: Floats) -> Floats | float:
    """Return the two smooth regularizers of `objective`, summed over the last axis of `x`."""
    if not (objective.penalty or objective.l2):
        return 0.0
    squares = x * x
    return (squares * (objective.penalty / (1 + squares) + objective.l2 / 2)).sum(axis=-1)


@inline_kernel
def _compute_smooth_derivative(penalty: float, l2: float, x: float) -> float:
    one_plus_square = fma(x, x, 1.0)
    return (2 * penalty / (one_plus_square * one_plus_square) + l2) * x


@inline_kernel
def write_smooth_gradient(
    penalty: float,
    l2: float,
    weights: tuple[float, ...],
    points: tuple[Floats, ...],
    start: int,
    stop: int,
    out: Floats,
    accumulate: bool = False,
) -> None:
    """Write Σ_p weights[p] · (the smooth regularizers' gradient at points[p]) to out.flat[start:stop].

    `points` holds one or two arrays with the shape of `out`. If `accumulate` is true, the result is added to `out`.
    """
    first_point = points[0]
    second_point = points[-1]
    second_weight = weights[-1] if len(points) == 2 else 0.0
    if penalty:  # a separate loop, so that the l2 term alone needs no division
        for k in range(start, stop):
            total = weights[0] * _compute_smooth_derivative(penalty, l2, load_scalar(first_point, k))
            if len(points) == 2:
                derivative = _compute_smooth_derivative(penalty, l2, load_scalar(second_point, k))
                total = fma(second_weight, derivative, total)
            store(out, k, total + load_scalar(out, k) if accumulate else total)
    elif not (l2 or accumulate):
        for k in range(start, stop):
            store(out, k, 0.0)
    else:
        for k in range(start, stop):
            total = l2 * fma(
                weights[0], load_scalar(first_point, k), second_weight * load_scalar(second_point, k)
            )
            store(out, k, total + load_scalar(out, k) if accumulate else total)


def add_smooth_gradient(objective: Regularized, x: Floats, gradient: Floats) -> Floats:
    """Add the smooth regularizers' gradient at `x` to `gradient` in place, and return `gradient`."""
    if objective.penalty or objective.l2:
        _add_smooth_gradient(float(objective.penalty), float(objective.l2), x, gradient)
    return gradient


@kernel
def _add_smooth_gradient(penalty: float, l2: float, x: Floats, gradient: Floats) -> None:
    write_smooth_gradient(penalty, l2, (1.0,), (x,), 0, x.size, gradient, True)
