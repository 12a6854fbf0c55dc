"""The part of an objective that no gradient includes: the l1 term, and a constraint or another proximal term."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.core.errors import InputError, RunWarning
from dgetlab.problem.constraints import Box, ConstraintSet
from dgetlab.problem.projections import write_soft_threshold
from dgetlab.problem.regularizers import Regularized
from dgetlab.problem.user_prox import UserProx


@dataclass(frozen=True)
class NonsmoothTerm:
    """r(x) = l1 · ‖x‖₁ + the term of `constraint`. It is falsy if it has neither.

    Its methods apply to each vector along the last axis of an array.
    """

    l1: float = 0.0
    constraint: ConstraintSet | UserProx | None = None

    @classmethod
    def from_objective(cls, objective: Regularized, parameter_count: int) -> Self:
        """Return the term of `objective`, validated for vectors of `parameter_count` elements."""
        constraint = objective.constraint
        if isinstance(constraint, ConstraintSet):
            constraint.prox(np.zeros(parameter_count))  # validates the length of a Box's bounds
        elif constraint is not None:
            constraint = UserProx(constraint, parameter_count)
        term = cls(objective.l1, constraint)
        if missing_value := term._describe_missing_value():
            warnings.warn(f"the loss omits a term, because {missing_value}", RunWarning, stacklevel=3)
        return term

    def __bool__(self) -> bool:
        return bool(self.l1) or self.constraint is not None

    @property
    def _user_penalty(self) -> UserProx | None:
        """The user's term, unless it is the indicator of a set."""
        constraint = self.constraint
        return constraint if isinstance(constraint, UserProx) and not constraint.is_projection else None

    def prox(self, x: Floats, step: float | Floats) -> Floats:
        """Return the u that minimizes step · r(u) + ‖u − x‖²/2, as a new array. `step` is broadcast to `x`."""
        constraint = self.constraint
        if constraint is None:
            return soft_threshold(x, step * self.l1)
        if _varies_by_feature(step) and not isinstance(constraint, Box):
            raise InputError(
                f"the step has the shape {np.shape(step)}, but a step per feature is supported only with an l1 term "
                "or a Box, whose proximal maps are separable"
            )
        # For a box and a ball, the map of the sum is the composition of the two maps.
        return constraint.prox(soft_threshold(x, step * self.l1) if self.l1 else x, step)

    def project(self, x: Floats) -> Floats:
        """Return the nearest point of the constraint set, or `x` if there is no such set."""
        return x if self.constraint is None or self._user_penalty else self.constraint.prox(x, 1.0)

    def compute_residual(self, x: Floats, gradient: Floats) -> Floats:
        """Return x − prox(x − gradient) at step 1, which is 0 exactly at stationary points."""
        if self.constraint is not None:
            return x - self.prox(x - gradient, 1.0)
        return gradient + np.clip(x - gradient, -self.l1, self.l1) if self.l1 else gradient

    def compute_value(self, x: Floats) -> Floats | float:
        """Return r(x). A constraint set adds 0, also at an infeasible x."""
        if (penalty := self._user_penalty) and penalty.has_value:
            return penalty.compute_value(x)
        return self.l1 * abs(x).sum(axis=-1) if self.l1 else 0.0

    def check_value(self) -> None:
        """Raise an `InputError` if `compute_value` omits a term."""
        if missing_value := self._describe_missing_value():
            raise InputError(f"the optimal loss is unknown, because {missing_value}")

    def check_convexity(self) -> None:
        """Raise an `InputError` if the probes of a user's map show that its term is not convex."""
        if isinstance(self.constraint, UserProx) and not self.constraint.is_convex:
            raise InputError(
                f"the optimum is known only for a convex problem. {self.constraint.name}.prox is not firmly "
                "non-expansive, so its term is not convex."
            )

    def _describe_missing_value(self) -> str | None:
        if (penalty := self._user_penalty) and not penalty.has_value:
            return f"{penalty.name} is not a projection and has no method value(x)"
        return None


def soft_threshold(x: Floats, threshold: float | Floats) -> Floats:
    """Return sign(x) · max(|x| − threshold, 0), the proximal map of threshold · ‖x‖₁."""
    if _varies_by_feature(threshold):
        return x - np.clip(x, -threshold, threshold)
    points = np.ascontiguousarray(x, np.float64).reshape(-1, x.shape[-1])
    thresholds = np.empty((*x.shape[:-1], 1))
    thresholds[:] = threshold
    out = np.empty(x.shape)
    write_soft_threshold(points, thresholds.ravel(), out.reshape(points.shape))
    return out


def _varies_by_feature(step: float | Floats) -> bool:
    return isinstance(step, np.ndarray) and step.shape[-1:] not in ((), (1,))
