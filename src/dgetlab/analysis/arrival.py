"""The record at which a run's typical level reaches a target. Tuning, tables and claims share this definition.

The typical level is the monotone least-squares fit to the logarithm of the metric, with each record weighted by
the iterations that it represents. That fit first meets the target at the record after the largest cumulative sum
of the weighted excesses, so it is never computed in full. For a monotone curve, that is its first record that
meets the target.
"""

import numpy as np

from dgetlab.analysis.metrics import Direction, orient_for_minimization
from dgetlab.core.arrays import Floats, Integers

# value / target is clipped to [1 / MAX_FACTOR, MAX_FACTOR], so that a single outlier cannot determine the fit.
MAX_FACTOR = 10
# A run must still meet the target over this last fraction of its iterations since the arrival.
TAIL_FRACTION = 0.1
MIN_TAIL_RECORDS = 5


def compute_excess(values: Floats, target: float, direction: Direction) -> Floats:
    """Return the signed log distance of each value from `target`. It is positive for a miss, and NaN is a miss."""
    with np.errstate(all="ignore"):
        if target:
            excess = np.sign(target) * np.log((values / target).clip(1 / MAX_FACTOR, MAX_FACTOR))
        else:
            excess = np.sign(values)
    return np.where(np.isnan(excess), np.log(MAX_FACTOR), orient_for_minimization(excess, direction))


def find_arrival(iterations: Integers, excess: Floats) -> int | None:
    """Return the index of the first record whose typical level meets the target, or None if the run misses it.

    Args:
        iterations: The recorded iterations of one seed, in increasing order.
        excess: The result of `compute_excess` for those records.
    """
    weights = np.gradient(iterations.astype(float)) if len(iterations) > 1 else np.ones(1)
    cumulative_excess = np.append(0, np.cumsum(weights * excess))
    arrival = int(cumulative_excess.argmax())
    if arrival == len(iterations):
        return None
    # A monotone fit cannot show that a run has drifted back across the target.
    tail_iteration = iterations[-1] - TAIL_FRACTION * (iterations[-1] - iterations[arrival])
    tail_start = min(int(np.searchsorted(iterations, tail_iteration)), len(iterations) - MIN_TAIL_RECORDS)
    has_drifted = cumulative_excess[-1] > cumulative_excess[max(arrival, tail_start)]
    return None if has_drifted else arrival
