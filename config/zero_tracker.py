"""A variant of D-GET for config/robustness.yaml."""

from dataclasses import dataclass
from itertools import count

import numpy as np


@dataclass(frozen=True)
class ZeroTrackerDGET:
    """D-GET whose tracker starts at y = 0, so that its first message is 0 and repeating that message adds nothing."""

    step: float
    batch: int = 64

    def iterate(self, x, oracle, network):
        epoch = max(1, round(oracle.sizes.max() / self.batch))
        previous = x
        y = v = np.zeros(x.shape)
        for r in count():
            estimate = v + oracle.difference(x, previous, self.batch) if r % epoch else oracle.full(x)
            previous = x
            mixed_x, mixed_y = network.mix(x, y)
            y = mixed_y + estimate - v
            v = estimate
            x = mixed_x - self.step * y
            yield x
