"""Primal-dual methods. They use the graph's adjacency, degrees and Laplacian, and ignore W."""

import math
from typing import NamedTuple

import numpy as np
lazy import scipy.sparse as sp

from dgetlab.core.arrays import Floats, Integers
from dgetlab.methods.accelerated import apply_polynomial, compute_chebyshev_momenta
from dgetlab.methods.base import (
    AnyNetwork,
    Count,
    Iterates,
    Positive,
    ResolvedSettings,
    Step,
    get_divisor,
    method,
)
from dgetlab.methods.needs import FIXED_GRAPH
lazy from dgetlab.network.channel import Channel
lazy from dgetlab.network.weights import build_laplacian, compute_laplacian_range
lazy from dgetlab.problem.oracle import Oracle


@method(display_name="Prox-GPDA", sort_key=110)
class ProxGPDA:
    """p⁰ = 0; x⁺ = (2β Deg)⁻¹[β(Deg + Adj)x − G − p]; p⁺ = p + β Lap x⁺ (Hong, Hajinezhad and Zhao, 2017).

    β = 1/(2α · mean degree), so that α is the step of the degree-weighted mean.
    """

    step: Step
    needs = FIXED_GRAPH

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        self_loops = (network.degrees == 0) * 1.0  # the only node of a network is its own neighbour
        adjacency = network.operator(network.adjacency + sp.diags_array(self_loops))
        degrees = (network.degrees + self_loops)[:, None]
        dual = np.zeros(x.shape)
        mean_degree = degrees.mean()
        neighbor_sum = network.mix(x, using=adjacency)
        while True:
            beta = 1 / (2 * self.step * mean_degree)
            dual_step = 1 / (2 * get_divisor(self.step) * mean_degree)  # β, or 0 where β is infinite
            x = (degrees * x + neighbor_sum - (oracle.full(x) + dual) / beta) / (2 * degrees)
            yield x
            neighbor_sum = network.mix(x, using=adjacency)
            dual += dual_step * (degrees * x - neighbor_sum)


class _ChebyshevFilter(NamedTuple):
    coupling: float
    condition_number: float
    round_count: int


@method(display_name="xFILTER", sort_key=120)
class XFilter:
    """xFILTER: p⁰ = 0; x⁺ ≈ R⁻¹(x − (G + p)/β), R = I + (σ/β)Lap; p⁺ = p + σ Lap x⁺ (Sun and Hong, 2019).

    β = 1/α. σ/β is `coupling`, by default 1/λ₂(Lap). The solve is Q = `rounds` Chebyshev steps from x,
    by default ½ √κ ln(8κ) with κ the condition number of R. Too few make it diverge. Both defaults are
    ours: the authors take σ/β = 48/λ₂ or a degree-weighted form, and another Q.
    """

    step: Step
    coupling: Positive | None = None
    rounds: Count | None = None
    needs = FIXED_GRAPH

    def resolve_settings(self, sizes: Integers, feature_count: int, network: AnyNetwork) -> ResolvedSettings:
        chebyshev_filter = self._design_filter(network)
        return {"coupling": chebyshev_filter.coupling, "rounds": chebyshev_filter.round_count}

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        coupling, condition_number, round_count = self._design_filter(network)
        spectral_radius = (condition_number - 1) / (condition_number + 1)
        momenta = list(compute_chebyshev_momenta(spectral_radius, round_count))
        scaled_laplacian = network.operator(coupling * build_laplacian(network.adjacency))

        def apply_richardson_step(u: Floats, disagreement: Floats | None = None) -> Floats:
            disagreement = network.mix(u, using=scaled_laplacian) if disagreement is None else disagreement
            return u - 2 / (condition_number + 1) * (u + disagreement - right_side)

        dual = np.zeros(x.shape)
        disagreement = network.mix(x, using=scaled_laplacian)
        while True:
            right_side = x - self.step * (oracle.full(x) + dual)
            # The round that updated p also provides the product for the first Chebyshev step.
            first_step = apply_richardson_step(x, disagreement)
            x = apply_polynomial(apply_richardson_step, x, momenta, applied=first_step)
            yield x
            disagreement = network.mix(x, using=scaled_laplacian)
            dual += disagreement / get_divisor(self.step)

    def _design_filter(self, network: AnyNetwork) -> _ChebyshevFilter:
        second_eigenvalue, largest_eigenvalue = compute_laplacian_range(network.adjacency)
        coupling = self.coupling or 1 / (second_eigenvalue or 1)
        condition_number = 1 + coupling * largest_eigenvalue
        default_round_count = math.ceil(math.sqrt(condition_number) * math.log(8 * condition_number) / 2)
        return _ChebyshevFilter(coupling, condition_number, self.rounds or default_round_count)
