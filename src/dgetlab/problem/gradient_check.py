"""The finite-difference check of a gradient that a user has written."""

from collections.abc import Callable

import numpy as np

from dgetlab.core.arrays import Floats

DIRECTION_COUNT = 4
GRADIENT_TOLERANCE = 1e-3
# One of these avoids both a non-smooth point and the loss's rounding error.
STEP_SIZES = (1e-6, 1e-8, 1e-4, 1e-2)
START_PERTURBATION = 0.01  # an incorrect gradient may be zero exactly at the start


def describe_gradient_mismatch(
    compute_loss: Callable[[Floats], float], x: Floats, gradient: Floats
) -> str | None:
    """Compare `gradient` with central differences at `x`, and return the predicate of an error message or None."""

    def compute_central_difference(direction: Floats, step_size: float) -> float:
        upper_loss = compute_loss(x + step_size * direction)
        lower_loss = compute_loss(x - step_size * direction)
        return (upper_loss - lower_loss) / (2 * step_size)

    tolerance = GRADIENT_TOLERANCE * np.linalg.norm(gradient) + 1e-12
    for direction in np.random.default_rng(1).standard_normal((DIRECTION_COUNT, len(x))):
        expected = np.array([compute_central_difference(direction, step_size) for step_size in STEP_SIZES])
        actual = gradient @ direction
        if not (abs(expected - actual) <= tolerance).any():
            return (
                "has a gradient that does not match its loss: it gives the directional derivative "
                f"{actual:.6g}, but finite differences give {expected[0]:.6g}"
            )
    return None
