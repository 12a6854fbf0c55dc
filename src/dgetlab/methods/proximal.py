"""The proximal map in the form in which the recursions apply it. Without a non-smooth term it is the identity."""

from collections.abc import Callable
from functools import partial

from dgetlab.core.arrays import Floats
lazy from dgetlab.problem.oracle import Oracle

ArrayMap = Callable[[Floats], Floats]


def identity(x: Floats) -> Floats:
    return x


def bind_prox(oracle: Oracle, step: float) -> ArrayMap:
    """Return x ↦ prox(x) at `step`. It follows a scheduled step, which the driver updates in place."""
    return partial(oracle.prox, step=step) if oracle.has_prox else identity


def make_corrected_prox(oracle: Oracle, step: float) -> ArrayMap:
    """Return the map from a smooth method's next iterate u to its proximal form's: z⁺ = z − x + u; x⁺ = prox(z⁺)."""
    residual: float | Floats = 0.0  # z − x

    def apply_prox(u: Floats) -> Floats:
        nonlocal residual
        z = residual + u
        x = oracle.prox(z, step)
        z -= x
        residual = z
        return x

    return apply_prox if oracle.has_prox else identity
