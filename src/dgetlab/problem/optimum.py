"""Solve a convex problem centrally, to the precision of its gradient.

L-BFGS-B stalls when the loss no longer changes in its last digit. Newton steps, which need only gradients, then
refine its result. A problem with a constraint is solved in `constrained_optimum.py`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import Bounds, minimize
lazy from scipy.sparse.linalg import LinearOperator, cg

from dgetlab.core.arrays import Floats, make_read_only_view
from dgetlab.core.errors import InputError
from dgetlab.problem.constrained_optimum import minimize_composite
from dgetlab.problem.nonsmooth import NonsmoothTerm
from dgetlab.problem.regularizers import Regularized

# Maps x to f(x), which includes the non-smooth term, and to the gradient, which does not.
type ValueAndGradient = Callable[[Floats], tuple[float, Floats]]
# Bounds on the residual's norm, as a fraction of `_estimate_gradient_scale`.
TARGET_RESIDUAL = 1e-14
MAX_RESIDUAL = 1e-10
# The gradient scale is at least this fraction of a row's gradient, which puts MAX_RESIDUAL above the rounding error.
MIN_ROW_GRADIENT_FRACTION = 1e-3
CURVATURE_STEP = 1e-3
MAX_RESTARTS = 4
MAX_NEWTON_STEPS = 6
MAX_ITERATIONS = 10_000
UNIQUENESS_TOLERANCE = 1e-6  # two solutions within this relative distance are the same minimizer


class Optimum(NamedTuple):
    """A minimizer `x` of shape (parameters,), the minimum `value`, and whether there is no other minimizer."""

    x: Floats
    value: float
    is_unique: bool


def check_convexity(objective: Regularized) -> None:
    """Raise an `InputError` unless `objective` has a convex loss and no non-convex term."""
    if not getattr(objective.constraint, "convex", True):
        raise InputError(
            f"the optimum is known only for a convex problem, and {type(objective.constraint).__name__} declares "
            "`convex = False`"
        )
    if objective.penalty or not objective.convex:
        if objective.convex:
            hint = f"Set its penalty to 0, not {objective.penalty:g}."
        else:
            hint = "If its loss is convex, give it `convex = True`."
        raise InputError(
            f"the optimum is known only for a convex problem, and {type(objective).__name__} is not convex. {hint}"
        )


def find_optimum(
    function: ValueAndGradient, objective: Regularized, term: NonsmoothTerm, parameter_count: int
) -> Optimum:
    """Minimize `function`, which evaluates the convex `objective` with its `term` at `parameter_count` elements."""
    check_convexity(objective)
    term.check_convexity()
    origin = term.project(np.zeros(parameter_count))
    gradient_scale = _estimate_gradient_scale(function, origin)
    solve = _solve_unconstrained if term.constraint is None else _solve_constrained

    def find_minimizer(start: Floats) -> Floats:
        minimizer, residual = solve(function, term, start, gradient_scale)
        if not residual <= MAX_RESIDUAL:
            raise InputError(
                f"the centralized solve stalled at a relative gradient norm of {residual:.1e}, above "
                f"{MAX_RESIDUAL:g}, so the optimum is not known. If the problem has no minimizer or is badly scaled, "
                "add an l2 term or scale the features. A model needs float64: use module.double() in PyTorch, or the "
                "setting jax_enable_x64."
            )
        return minimizer

    x = find_minimizer(origin)
    is_unique = True
    if not objective.l2:  # only the l2 term guarantees a unique minimizer
        perturbed_start = x + 0.1 * np.random.default_rng(0).standard_normal(parameter_count)
        second_x = find_minimizer(term.project(perturbed_start))
        is_unique = bool(np.linalg.norm(second_x - x) <= UNIQUENESS_TOLERANCE * (1 + np.linalg.norm(x)))
    return Optimum(make_read_only_view(x), float(function(x)[0]), is_unique)


def _estimate_gradient_scale(function: ValueAndGradient, origin: Floats) -> float:
    """Return the gradient's norm at the origin, with a lower bound for the case that the rows' gradients cancel.

    The rounding error is then proportional to one row's gradient, whose norm is about √(loss · curvature).
    """
    loss, gradient = function(origin)
    step = CURVATURE_STEP * np.random.default_rng(0).standard_normal(len(origin))
    curvature = np.linalg.norm(function(step)[1] - gradient) / np.linalg.norm(step)
    row_gradient_norm = np.sqrt(abs(loss) * curvature) if np.isfinite([loss, curvature]).all() else 0.0
    return float(max(np.linalg.norm(gradient), MIN_ROW_GRADIENT_FRACTION * row_gradient_norm)) or 1.0


def _solve_constrained(
    function: ValueAndGradient, term: NonsmoothTerm, x: Floats, gradient_scale: float
) -> tuple[Floats, float]:
    """Return a point, and its residual as a fraction of `gradient_scale`."""
    x, residual = minimize_composite(
        lambda point: function(point)[1],
        term.prox,
        x,
        target_residual=TARGET_RESIDUAL * gradient_scale,
        max_residual=MAX_RESIDUAL * gradient_scale,
    )
    return x, residual / gradient_scale


def _solve_unconstrained(
    function: ValueAndGradient, term: NonsmoothTerm, x: Floats, gradient_scale: float
) -> tuple[Floats, float]:
    """Return a point, and its residual as a fraction of `gradient_scale`."""

    def compute_relative_residual(point: Floats) -> float:
        residual = term.compute_residual(point, function(point)[1])
        return float(np.linalg.norm(residual)) / gradient_scale

    for _ in range(MAX_RESTARTS):
        x = _run_lbfgs(function, term.l1, x)
        residual = compute_relative_residual(x)
        for _ in range(MAX_NEWTON_STEPS):
            if residual <= TARGET_RESIDUAL:
                break
            next_x = _take_newton_step(function, term, x)
            next_residual = compute_relative_residual(next_x)
            if not next_residual < residual:
                break
            x = next_x
            residual = next_residual
        if residual <= MAX_RESIDUAL:
            break
    return x, residual


def _run_lbfgs(function: ValueAndGradient, l1: float, x: Floats) -> Floats:
    options = {"ftol": 0, "gtol": 0, "maxiter": MAX_ITERATIONS, "maxcor": 30}
    if not l1:
        return minimize(function, x, jac=True, method="L-BFGS-B", options=options).x

    def evaluate_split(parts: Floats) -> tuple[float, Floats]:
        """`parts` concatenates x⁺ ≥ 0 and x⁻ ≥ 0 with x = x⁺ − x⁻, in which the l1 term is linear."""
        point = np.subtract(*np.split(parts, 2))
        value, gradient = function(point)
        return value + l1 * (parts.sum() - abs(point).sum()), np.append(l1 + gradient, l1 - gradient)

    start = np.maximum(np.append(x, -x), 0)
    parts = minimize(evaluate_split, start, jac=True, method="L-BFGS-B", bounds=Bounds(0), options=options).x
    return np.subtract(*np.split(parts, 2))


def _take_newton_step(function: ValueAndGradient, term: NonsmoothTerm, x: Floats) -> Floats:
    """Update the entries that the l1 term does not fix at 0, with finite-difference Hessian-vector products."""
    gradient = function(x)[1]
    is_free = (x != 0) | (abs(gradient) >= term.l1)

    def multiply_by_hessian(direction: Floats) -> Floats:
        step_size = 1e-7 * (1 + np.linalg.norm(x)) / (np.linalg.norm(direction) or 1)
        return is_free * (function(x + step_size * direction)[1] - gradient) / step_size

    hessian = LinearOperator((len(x), len(x)), multiply_by_hessian, dtype=np.float64)
    with np.errstate(all="ignore"):
        residual = is_free * term.compute_residual(x, gradient)
        step = cg(hessian, residual, rtol=1e-3, maxiter=MAX_ITERATIONS // 10)[0]
    return x - step
