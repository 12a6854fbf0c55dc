"""An example method: gradient tracking on a moving average of batch gradients."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MyTracking:
    step: float
    batch: int = 64
    momentum: float = 0.9

    def iterate(self, x, oracle, network):
        # Arrays have the shape (lanes, nodes, features). The oracle and the network count the costs.
        v = oracle.sampled(x, self.batch)  # the moving average of the local gradients
        y = v  # tracks the mean of v over the nodes
        while True:
            mixed_x, mixed_y = network.mix(x, y)  # one round, two vectors
            x = mixed_x - self.step * y
            yield x
            previous_v = v
            v = self.momentum * previous_v + (1 - self.momentum) * oracle.sampled(x, self.batch)
            y = mixed_y + v - previous_v
