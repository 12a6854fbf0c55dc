"""Gossip with a step that adapts to each coordinate."""

from itertools import count

import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.methods.base import Count, Iterates, Momentum, Positive, Step, method
from dgetlab.methods.local_update import OptionalBatchMethod, compute_gradient
from dgetlab.methods.proximal import bind_prox
lazy from dgetlab.network.channel import Channel
lazy from dgetlab.problem.oracle import Oracle


@method(sort_key=315)
class DADAM(OptionalBatchMethod):
    """v̄⁺ = β₃v̄ + (1 − β₃) max(v̄, v̂); x⁺ = prox(W x − α m̂/(√v̄⁺ + ε)) (Nazari, Tarzanagh and Michailidis, 2019).

    m̂ and v̂ are Adam's bias-corrected moving averages of g and g², with the factors β₁ and β₂, and v̄⁰ = 0. As in the
    authors' code, prox is Euclidean. Each node scales its own gradient, so a fixed point need not be the optimum.
    """

    step: Step
    batch: Count | None = 64
    beta1: Momentum = 0.9
    beta2: Momentum = 0.999
    beta3: Momentum = 0.9
    epsilon: Positive = 1e-4
    is_proximal = True
    normalizes_gradients = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        prox = bind_prox(oracle, self.step)
        m = v = v_bar = np.zeros(x.shape)
        for t in count(1):
            g = compute_gradient(oracle, x, self.batch)
            m = self.beta1 * m + (1 - self.beta1) * g
            v = self.beta2 * v + (1 - self.beta2) * g * g
            m_hat = m * (1 / (1 - self.beta1**t))
            v_hat = v * (1 / (1 - self.beta2**t))
            v_bar = self.beta3 * v_bar + (1 - self.beta3) * np.maximum(v_bar, v_hat)
            x = prox(network.mix(x) - self.step * m_hat / (np.sqrt(v_bar) + self.epsilon))
            yield x
