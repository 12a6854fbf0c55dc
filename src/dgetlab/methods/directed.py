"""Methods for any strongly connected network. C is column stochastic and R row stochastic."""

import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.methods.base import Count, Iterates, Step, method
from dgetlab.methods.local_update import OptionalBatchMethod, compute_gradient
from dgetlab.methods.needs import ANY_NETWORK, COLUMN_STOCHASTIC
lazy from dgetlab.network.channel import Channel
lazy from dgetlab.problem.oracle import Oracle


@method(sort_key=190)
class SGP(OptionalBatchMethod):
    """u⁰ = x⁰, w⁰ = 1; u⁺ = C(u − α g(x)); w⁺ = C w; x⁺ = u⁺/w⁺ (Assran et al., 2019).

    A `batch` of None takes full gradients.
    """

    step: Step
    batch: Count | None = 64
    needs = COLUMN_STOCHASTIC

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        u = x
        w = np.ones((*x.shape[:2], 1))
        while True:
            u, w = network.mix(u - self.step * compute_gradient(oracle, x, self.batch), w, using="column")
            x = u / w
            yield x, {"u": u, "w": w}


@method(display_name="Push-DIGing", sort_key=200)
class PushDIGing:
    """u⁺ = C(u − α y); w⁺ = C w; x⁺ = u⁺/w⁺; y⁺ = C y + G⁺ − G (Nedić, Olshevsky and Shi, 2017)."""

    step: Step
    needs = COLUMN_STOCHASTIC

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        u = x
        w = np.ones((*x.shape[:2], 1))
        y = gradient = oracle.full(x)
        while True:
            u, w, mixed_y = network.mix(u - self.step * y, w, y, using="column")
            x = u / w
            yield x, {"u": u, "w": w}
            previous_gradient = gradient
            gradient = oracle.full(x)
            y = mixed_y + gradient - previous_gradient


@method(display_name="Push-Pull", sort_key=210)
class PushPull:
    """y⁰ = G⁰; x⁺ = R(x − α y); y⁺ = C y + G⁺ − G (Pu, Shi, Xu and Nedić, 2021). x and y share a round."""

    step: Step
    needs = ANY_NETWORK

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        y = gradient = oracle.full(x)
        while True:
            x, mixed_y = network.mix(x - self.step * y, y, using=("row", "column"))
            yield x
            previous_gradient = gradient
            gradient = oracle.full(x)
            y = mixed_y + gradient - previous_gradient
