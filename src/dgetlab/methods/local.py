"""Methods that take several local steps between two rounds on the graph.

A local update with e starts from u = x and takes τ = `local_steps` steps u ← u − α(g(u) + e). A `batch` of None takes
full gradients. The recursions follow the code of decent-bench 0.3.0, and not the papers' texts.
"""

import numpy as np

from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.methods.accelerated import make_lazy_mix
from dgetlab.methods.base import (
    AnyNetwork,
    Count,
    Iterates,
    Positive,
    Proportion,
    ResolvedSettings,
    Step,
    get_divisor,
    method,
)
from dgetlab.methods.local_update import LocalUpdateMethod, OptionalBatchMethod, compute_gradient
from dgetlab.methods.needs import ANY_NETWORK, FIXED_GRAPH, FIXED_SYMMETRIC
lazy from dgetlab.network.channel import Channel
lazy from dgetlab.problem.oracle import Oracle


@method(display_name="Local SGD", sort_key=240)
class LocalSGD(LocalUpdateMethod):
    """Local SGD: u results from τ = `local_steps` steps u ← u − α g(u), and x⁺ = W u."""

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        while True:
            x = network.mix(self.run_local_steps(x, oracle))
            yield x


@method(display_name="K-GT", sort_key=250)
class KGT(LocalUpdateMethod):
    """K-GT: e⁰ = 0; u from local steps with e; x⁺ = W(x + r(u − x)); e⁺ = e + (W − I)(x − u)/(τα) (Liu et al., 2023).

    r is `outer_step`. Its two vectors share a round.
    """

    outer_step: Positive = 1.0

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        e = np.zeros(x.shape)
        while True:
            u = self.run_local_steps(x, oracle, e)
            z = self.compute_mean_direction(x, u)
            x, mixed_z = network.mix(x + self.outer_step * (u - x), z)
            e += mixed_z - z
            yield x


@method(sort_key=260)
class LED(LocalUpdateMethod):
    """Local exact diffusion: e⁰ = 0; u from local steps with e; x⁺ = V u; e⁺ = e + (u − x⁺)/(τα) (Alghunaim, 2024).

    V is (I + W)/2.
    """

    needs = FIXED_SYMMETRIC

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        e = np.zeros(x.shape)
        mix = make_lazy_mix(network)
        while True:
            u = self.run_local_steps(x, oracle, e)
            x = mix(u)
            e += self.compute_mean_direction(u, x)
            yield x


@method(sort_key=270)
class ProxSkip(OptionalBatchMethod):
    """ProxSkip: e⁰ = 0; u = x − α(g + e); x⁺ = V u or u; e⁺ = e + p(u − x⁺)/α (Mishchenko et al., 2022).

    One coin flip for all nodes selects the round x⁺ = V u, V = (I + W)/2, with the `probability` p. Each step is an
    iteration, and a skipped round is not charged.
    """

    step: Step
    batch: Count | None = 64
    probability: Proportion = 0.2
    needs = FIXED_SYMMETRIC

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        e = np.zeros(x.shape)
        while True:
            u = x - self.step * (compute_gradient(oracle, x, self.batch) + e)
            x = self.run_round(u, network, oracle.coin(self.probability))
            e += self.probability / get_divisor(self.step) * (u - x)
            yield x

    def run_round(self, u: Floats, network: Channel, where: Mask) -> Floats:
        return (u + network.mix(u, where=where)) * 0.5


@method(sort_key=380)
class Scaffnew(ProxSkip):
    """ProxSkip through a server: its round is x⁺ = J u, the mean over all nodes (Mishchenko et al., 2022)."""

    needs = ANY_NETWORK
    uses_server = True

    def run_round(self, u: Floats, network: Channel, where: Mask) -> Floats:
        return network.average(u, among=where)


@method(sort_key=280)
class ADMM(LocalUpdateMethod):
    """p⁰ = 0; x⁺ solves G(u) + 2β Deg u = β(Deg + Adj)x − p; p⁺ = p + β Lap x⁺ (Shi et al., 2014).

    This is decentralized ADMM. Each node solves its equation inexactly, and is charged for it: from u = x, it takes
    τ steps u ← (u − α(g(u) − the right side))/(1 + 2αβ Deg), which are stable for any β. β is `coupling`, by
    default 1/(2τα · mean degree). That default and the solver are ours. The method ignores W.
    """

    coupling: Positive | None = None
    needs = FIXED_GRAPH

    def resolve_settings(self, sizes: Integers, feature_count: int, network: AnyNetwork) -> ResolvedSettings:
        initial_step = self.step(0) if callable(self.step) else self.step
        coupling = float(self._compute_coupling(initial_step, max(1.0, network.degrees.mean())))
        return super().resolve_settings(sizes, feature_count, network) | {"coupling": coupling}

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        adjacency = network.operator(network.adjacency)
        degrees = network.degrees[:, None]
        mean_degree = max(1.0, degrees.mean())
        dual = np.zeros(x.shape)
        neighbor_sum = network.mix(x, using=adjacency)
        while True:
            beta = self._compute_coupling(self.step, mean_degree)
            right_side = beta * (degrees * x + neighbor_sum) - dual
            damping = 1 / (1 + 2 * self.step * beta * degrees)
            for _ in range(self.local_steps):
                x = (x - self.step * (compute_gradient(oracle, x, self.batch) - right_side)) * damping
            yield x
            neighbor_sum = network.mix(x, using=adjacency)
            dual += beta * (degrees * x - neighbor_sum)

    def _compute_coupling(self, step: float, mean_degree: float) -> float | Floats:
        return self.coupling or 1 / (2 * self.local_steps * get_divisor(step) * mean_degree)
