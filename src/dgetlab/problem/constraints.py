"""The built-in constraint sets. The proximal map of each is the Euclidean projection onto it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from dgetlab.core.arrays import Floats
from dgetlab.core.errors import InputError
from dgetlab.problem.projections import write_ball_projection, write_box_projection, write_simplex_projection


class ConstraintSet(ABC):
    """A closed convex set whose projection is compiled."""

    def prox(self, x: ArrayLike, step: float | Floats = 1.0) -> Floats:
        """Project each vector along the last axis of `x` onto the set. The result does not depend on `step`."""
        x = np.ascontiguousarray(x, np.float64)
        out = np.empty(x.shape)
        self._write_projection(x.reshape(-1, x.shape[-1]), out.reshape(-1, x.shape[-1]))
        return out

    @abstractmethod
    def _write_projection(self, points: Floats, out: Floats) -> None:
        """Both arrays have the shape (points, features)."""


@dataclass(frozen=True)
class L2Ball(ConstraintSet):
    """The constraint ‖x‖₂ ≤ `radius`."""

    radius: float = 1.0

    def __post_init__(self) -> None:
        _check_positive("L2Ball: radius", self.radius)

    def _write_projection(self, points: Floats, out: Floats) -> None:
        write_ball_projection(points, float(self.radius), np.empty(1), out)


@dataclass(frozen=True)
class Simplex(ConstraintSet):
    """The constraint x ≥ 0 and Σ_k x_k = `total`."""

    total: float = 1.0

    def __post_init__(self) -> None:
        _check_positive("Simplex: total", self.total)

    def _write_projection(self, points: Floats, out: Floats) -> None:
        write_simplex_projection(points, float(self.total), np.empty(1), out)


@dataclass(frozen=True)
class Box(ConstraintSet):
    """The constraint `lower` ≤ x ≤ `upper`. Each bound is one number or one per parameter, and None for no bound."""

    lower: float | Sequence[float] | None = None
    upper: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.lower is None and self.upper is None:
            raise InputError("Box needs `lower`, `upper` or both")
        try:
            lower, upper = self._bounds
        except TypeError, ValueError:
            raise InputError(
                "Box: lower and upper must be numbers, or lists of numbers of the same length, "
                f"not {self.lower!r} and {self.upper!r}"
            ) from None
        is_empty = ~(lower <= upper) | (lower == np.inf) | (upper == -np.inf)
        if is_empty.any():
            index = is_empty.argmax()
            raise InputError(
                f"Box: no finite number lies between lower = {lower[index]:g} and upper = {upper[index]:g}"
            )
        for name in ("lower", "upper"):
            if np.ndim(bound := getattr(self, name)):  # a tuple can be compared and hashed
                vars(self)[name] = tuple(map(float, bound))

    @cached_property
    def _bounds(self) -> Floats:
        """The lower and the upper bounds, of shape (2, 1) or (2, features)."""
        lower = -np.inf if self.lower is None else self.lower
        upper = np.inf if self.upper is None else self.upper
        bounds = np.array(np.broadcast_arrays(lower, upper), np.float64)
        return bounds.reshape(2, bounds.shape[-1] if bounds.ndim > 1 else 1)

    def _write_projection(self, points: Floats, out: Floats) -> None:
        bounds = self._bounds
        feature_count = points.shape[1]
        if bounds.shape[1] == 1:
            bounds = bounds.repeat(feature_count, axis=1)
        elif bounds.shape[1] != feature_count:
            raise InputError(f"Box has bounds for {bounds.shape[1]} parameters, but x has {feature_count}")
        write_box_projection(points, bounds[0], bounds[1], out)


def _check_positive(name: str, value: float) -> None:
    if not (isinstance(value, Real) and 0 < value < np.inf):
        raise InputError(f"{name} must be a positive finite number, not {value!r}")


CONSTRAINTS = {"l2_ball": L2Ball, "box": Box, "simplex": Simplex}
