"""Minimize a smooth convex function plus a term that is known only by its proximal map.

The method is FISTA (Beck and Teboulle, 2009) with backtracking and adaptive restarts. Both use only gradients, because
near the minimizer the loss no longer changes in its last digit.
"""

import math
from collections.abc import Callable

import numpy as np

from dgetlab.core.arrays import Floats

MAX_ITERATIONS = 100_000
# Once the residual is acceptable, the solve ends after this many iterations without a smaller one.
STALL_TIMEOUT_ITERATIONS = 200
STEP_GROWTH = 1.1
MAX_BACKTRACKS = 200


def minimize_composite(
    compute_gradient: Callable[[Floats], Floats],
    prox: Callable[[Floats, float], Floats],
    x: Floats,
    target_residual: float,
    max_residual: float,
) -> tuple[Floats, float]:
    """Return the best point from the start `x`, and the norm of a subgradient there.

    Args:
        compute_gradient: The gradient of the smooth function.
        prox: Maps a point and a step to the term's proximal point.
        target_residual: A residual at which to stop at once.
        max_residual: A residual that is acceptable if rounding errors prevent a smaller one.
    """
    best_x = extrapolated = x
    best_residual = math.inf
    best_iteration = 0
    iterations_since_restart = 0
    step = 1.0
    for iteration in range(MAX_ITERATIONS):
        gradient = compute_gradient(extrapolated)
        for _ in range(MAX_BACKTRACKS):
            next_x = prox(extrapolated - step * gradient, step)
            change = next_x - extrapolated
            gradient_change = compute_gradient(next_x) - gradient
            if step * (gradient_change @ change) <= change @ change:
                break
            step /= 2
        else:
            break
        # The second term bounds what a step that is lost to rounding could hide.
        rounding_error = np.finfo(float).eps * np.linalg.norm(next_x) / step
        residual = float(np.linalg.norm(gradient_change - change / step) + rounding_error)
        if residual < best_residual:
            best_x = next_x
            best_residual = residual
            best_iteration = iteration
        has_stalled = iteration - best_iteration >= STALL_TIMEOUT_ITERATIONS
        if best_residual <= (max_residual if has_stalled else target_residual):
            break
        iterations_since_restart = 0 if change @ (next_x - x) <= 0 else iterations_since_restart + 1
        momentum = iterations_since_restart / (iterations_since_restart + 3)
        extrapolated = next_x + momentum * (next_x - x)
        x = next_x
        if step * np.linalg.norm(gradient_change) <= np.linalg.norm(change) / STEP_GROWTH:
            step *= STEP_GROWTH
    return best_x, best_residual
