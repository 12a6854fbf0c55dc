"""Gradient descent with gossip and without tracking."""

from dgetlab.core.arrays import Floats
from dgetlab.methods.base import Count, Iterates, Step, method
from dgetlab.methods.proximal import bind_prox
lazy from dgetlab.compiled.updates import subtract_scaled
lazy from dgetlab.network.channel import Channel
lazy from dgetlab.problem.oracle import Oracle


@method(sort_key=50)
class PSGD:
    """x⁺ = prox(W x − α g), with g a batch gradient at x (Lian et al., 2017).

    With an l1 term or a constraint it is proximal SGD.
    """

    step: Step
    batch: Count = 64
    is_proximal = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        prox = bind_prox(oracle, self.step)
        while True:
            x = prox(subtract_scaled(network.mix(x), self.step, oracle.sampled(x, self.batch)))
            yield x


@method(sort_key=60)
class DGD:
    """x⁺ = prox(W x − α G) (Nedić and Ozdaglar, 2009).

    Without prox its limit solves (I − W)x + αG = 0, so it is biased.
    """

    step: Step
    is_proximal = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        prox = bind_prox(oracle, self.step)
        while True:
            x = prox(subtract_scaled(network.mix(x), self.step, oracle.full(x)))
            yield x
