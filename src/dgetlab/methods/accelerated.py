"""Accelerated mixing: polynomials in W, at the cost of one round per degree."""

import math
from collections.abc import Iterable, Iterator

from dgetlab.core.arrays import Floats
from dgetlab.methods.proximal import ArrayMap
lazy from dgetlab.network.channel import Channel


def apply_polynomial(
    apply: ArrayMap, u: Floats, momenta: Iterable[float], applied: Floats | None = None
) -> Floats:
    """Iterate u⁺ = (1 + e) apply(u) − e u⁻ for each momentum e, from u⁻ = u. `applied` is apply(u), if known."""
    previous = u
    for momentum in momenta:
        if applied is None:
            applied = apply(u)
        u, previous = applied + momentum * (applied - previous), u
        applied = None
    return u


def compute_chebyshev_momenta(radius: float, degree: int) -> Iterator[float]:
    """Yield the momenta that give T_K(W/radius) / T_K(1/radius) for K = `degree`."""
    yield 0.0
    weight = 2.0
    for _ in range(degree - 1):
        weight = 1 / (1 - radius**2 * weight / 4)
        yield weight - 1


def compute_heavy_ball_momenta(radius: float, degree: int) -> list[float]:
    """Return the constant momentum (1 − ρ)/(1 + ρ), ρ = √(1 − radius²), `degree` times."""
    rho = math.sqrt(1 - radius**2)
    return [(1 - rho) / (1 + rho)] * degree


def compute_default_rounds(eta: float) -> int:
    """Return ⌈1/√(1 − η)⌉. So many accelerated rounds reduce the consensus error by a constant factor on any graph."""
    return math.ceil(round(1 / math.sqrt(1 - eta), 6))


def make_lazy_mix(network: Channel) -> ArrayMap:
    """Return the function that mixes with (I + W)/2, whose eigenvalues are non-negative."""
    return lambda u: (u + network.mix(u)) / 2
