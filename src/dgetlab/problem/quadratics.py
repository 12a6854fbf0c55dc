"""The quadratics of Koloskova, Loizou, Boreiri, Jaggi and Stich (ICML 2020, section 8)."""

from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from dgetlab.core import limits
from dgetlab.core.arrays import Floats, Integers
from dgetlab.core.errors import InputError
from dgetlab.problem.functions import NodeFunction
from dgetlab.problem.problem import Problem
from dgetlab.problem.regularizers import check_non_negative


@dataclass(frozen=True, kw_only=True)
class Quadratics(NodeFunction):
    """f_i(x) = ‖A_i x − b_i‖²/2, with A_i = i/√m · I and b_i from N(0, ζ²/i² · I), for i = 1, …, m.

    This is the problem of Koloskova et al. (2020). It starts from the vector of ones.

    Args:
        dimension: d, the number of parameters.
        heterogeneity: ζ, not its square. With 0, every node's minimizer is the origin.
        noise: σ, not its square. A sample adds noise from N(0, σ²/d · I) to the gradient.
        seed: The seed of the b_i. Problems that differ only in ζ have the same b_i up to that factor.
    """

    dimension: int = 50
    heterogeneity: float = 1.0
    seed: int = 0
    convex = True
    is_vectorized = True
    description = (
        "Node i of m has the quadratic ‖Aᵢx − bᵢ‖²/2 of Koloskova et al. (2020), with Aᵢ = (i/√m) I and bᵢ drawn from "
        "N(0, (ζ²/i²) I), where ζ is the heterogeneity."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_non_negative(self, "heterogeneity")
        for name, minimum in ("dimension", 1), ("seed", 0):
            if not isinstance(value := getattr(self, name), Integral) or int(value) < minimum:
                raise InputError(
                    f"Quadratics: {name} must be an integer of at least {minimum}, not {value!r}"
                )
        limits.check_limit(limits.MAX_FEATURES, self.dimension, "dimensions")

    def start(self, rng: np.random.Generator) -> Floats:
        return np.ones(self.dimension)

    def loss(self, x: Floats, node: Integers, node_count: int) -> Floats:
        scales, targets = self._get_coefficients(node, node_count)
        return np.square(scales * x - targets).sum(axis=-1) / 2

    def gradient(self, x: Floats, node: Integers, node_count: int) -> Floats:
        scales, targets = self._get_coefficients(node, node_count)
        gradient = np.square(scales) * x
        gradient -= scales * targets
        return gradient

    def _get_coefficients(self, node: Integers, node_count: int) -> Floats:
        return _draw_coefficients(node_count, self.dimension, self.heterogeneity, self.seed).take(
            node, axis=1
        )


@lru_cache(maxsize=1)
def _draw_coefficients(node_count: int, dimension: int, heterogeneity: float, seed: int) -> Floats:
    """Return the diagonals of the A_i and the b_i, stacked in the shape (2, nodes, dimension)."""
    node_numbers = np.arange(1, node_count + 1)[:, None]
    # The spawn key separates this stream from that of a random start with the same seed.
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[0]))
    targets = heterogeneity / node_numbers * rng.standard_normal((node_count, dimension))
    return np.array(np.broadcast_arrays(node_numbers / np.sqrt(node_count), targets), order="C")


def make_quadratics(
    nodes: int,
    dimension: int = 50,
    heterogeneity: float = 1.0,
    noise: float = 0.0,
    seed: int = 0,
    **regularizers: Any,
) -> Problem:
    """Return the `Problem` of `Quadratics` on `nodes` nodes. It has no rows.

    Args:
        regularizers: Any of `penalty`, `l2`, `l1` and `constraint`. The other arguments are those of `Quadratics`.
    """
    function = Quadratics(
        dimension=dimension, heterogeneity=heterogeneity, noise=noise, seed=seed, **regularizers
    )
    return Problem(nodes, function)
