"""Controls: D-GET with one injected fault each. A check of D-GET that its controls also pass is uninformative."""

from itertools import count
from typing import Literal

import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.methods.base import Count, Iterates, Step, method
from dgetlab.network.channel import Channel
from dgetlab.problem.oracle import Oracle

Fault = Literal["y⁰ = 0", "a difference of two separate batches", "no mixing", "weights that lose the mean"]


@method
class FaultyDGET:
    """Algorithm 1 with `fault`. It yields y and v as extras."""

    step: Step
    batch: Count
    epoch: Count
    fault: Fault

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        v = oracle.full(x)
        y = np.zeros(x.shape) if self.fault == "y⁰ = 0" else v
        for r in count(1):
            mixed_x, mixed_y = self._mix_iterates(x, y, network)
            previous_x = x
            x = mixed_x - self.step * y
            yield x, {"y": y, "v": v}
            previous_v = v
            if r % self.epoch == 0:
                v = oracle.full(x)
            else:
                v = v + self._sample_difference(x, previous_x, oracle)
            y = mixed_y + v - previous_v

    def _mix_iterates(self, x: Floats, y: Floats, network: Channel) -> tuple[Floats, Floats]:
        if self.fault == "no mixing":
            return x, y
        if self.fault == "weights that lose the mean":  # row stochastic, but not column stochastic
            neighborhoods = network.adjacency.toarray() + np.eye(network.nodes)
            return network.mix(x, y, using=neighborhoods / neighborhoods.sum(axis=1, keepdims=True))
        return network.mix(x, y)

    def _sample_difference(self, x: Floats, previous_x: Floats, oracle: Oracle) -> Floats:
        if self.fault == "a difference of two separate batches":
            return oracle.sampled(x, self.batch) - oracle.sampled(previous_x, self.batch)
        return oracle.difference(x, previous_x, self.batch)
