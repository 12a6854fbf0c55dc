"""Gossip with momentum. The recursions follow the code of momentum tracking's authors, and not the papers' texts."""

import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.methods.base import Count, Iterates, Momentum, Step, get_divisor, method
from dgetlab.methods.local_update import OptionalBatchMethod, compute_gradient
lazy from dgetlab.network.channel import Channel
lazy from dgetlab.problem.oracle import Oracle


@method
class _MomentumMethod(OptionalBatchMethod):
    step: Step
    batch: Count | None = 64
    beta: Momentum = 0.9


@method(display_name="Momentum SGD", sort_key=290)
class MomentumSGD(_MomentumMethod):
    """Decentralized SGD with each node's own momentum: u⁰ = 0; u⁺ = βu + g; x⁺ = W(x − α u⁺)."""

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        u = np.zeros(x.shape)
        while True:
            u = self.beta * u + compute_gradient(oracle, x, self.batch)
            x = network.mix(x - self.step * u)
            yield x


@method(display_name="Quasi-global momentum", sort_key=300)
class QuasiGlobalMomentum(_MomentumMethod):
    """Quasi-global momentum: u⁰ = 0; x⁺ = W(x − α(g + βu)); u⁺ = βu + (1 − β)(x − x⁺)/α (Lin et al., 2021)."""

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        u = np.zeros(x.shape)
        while True:
            u *= self.beta
            previous = x
            x = network.mix(x - self.step * (compute_gradient(oracle, x, self.batch) + u))
            u += (1 - self.beta) / get_divisor(self.step) * (previous - x)
            yield x


@method(display_name="Momentum tracking", sort_key=310)
class MomentumTracking(_MomentumMethod):
    """Momentum tracking: u⁺ = βu + g; x⁺ = W x − α(u⁺ − e); e⁺ = W(e − u⁺) + u⁺ (Takezawa et al., 2023).

    Its two vectors share a round. It starts from u⁰ = e⁰ = 0, because the authors' initialization needs a mean over
    all nodes.
    """

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        u = np.zeros(x.shape)
        e = np.zeros(x.shape)
        while True:
            u = self.beta * u + compute_gradient(oracle, x, self.batch)
            direction = u - e
            mixed_x, mixed_direction = network.mix(x, direction)
            x = mixed_x - self.step * direction
            e = u - mixed_direction
            yield x
