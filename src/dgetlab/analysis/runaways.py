"""Distinguish a rise of the loss that indicates a runaway from one that convergence explains.

The gap alone cannot identify a runaway, because the gradient is also small on a plateau far from the minimum.
"""

from typing import NamedTuple

import numpy as np

from dgetlab.core.arrays import Floats

# The loss has risen if it ends this fraction above its initial value.
LOSS_RISE = 0.01
# A run has converged if its stationarity, once below SMALL_STATIONARITY times its initial value, falls by the
# further factor TAIL_CONTRACTION. After a jump onto a flat region, the stationarity stalls instead.
SMALL_STATIONARITY = 1e-3
TAIL_CONTRACTION = 1e-6
# A run is still converging if its stationarity is below SMALL_STATIONARITY times its initial value, and has
# fallen at every record of the second half of its iterations, in total by this factor.
STEADY_CONTRACTION = 0.1
MIN_STEADY_RECORDS = 4
# The stationarity falls by at least this factor between the first two records of a jump onto a flat region.
JUMP_CONTRACTION = 0.1
# Consensus is instant if the consensus error falls by this factor between the first two records.
INSTANT_CONSENSUS = 1e-3


class SeedHistory(NamedTuple):
    """The columns of one seed's trace, in order of iteration. A column that the trace lacks is NaN."""

    iteration: Floats
    loss: Floats
    loss_at_mean: Floats
    gap: Floats
    stationarity: Floats
    consensus: Floats


def has_loss_risen(initial_loss: float, final_loss: float, must_double: bool) -> bool:
    """Return whether the loss rose by the fraction LOSS_RISE or, if `must_double`, doubled from a positive value."""
    if must_double:
        return bool(0 < 2 * initial_loss < final_loss)
    return bool(final_loss > initial_loss + LOSS_RISE * abs(initial_loss))


def has_unexplained_rise(history: SeedHistory, must_double: bool) -> bool:
    """Return whether the loss rose, other than by convergence to consensus or to a stationary point."""
    # Nodes that start at their own minimizers have a lower mean local loss than any common point.
    initial_loss = np.fmax(history.loss[0], history.loss_at_mean[0])
    if not has_loss_risen(initial_loss, history.loss[-1], must_double):
        return False
    if np.isnan(history.loss_at_mean[0]) and _is_reaching_consensus(history):
        return False
    return not (_has_converged(history.stationarity) or _is_converging(history))


def _is_reaching_consensus(history: SeedHistory) -> bool:
    """Without f(x̄) at the start, infer from the gap's two terms that the loss rose as the nodes reached consensus."""
    gap = history.gap
    starts_without_consensus = history.consensus[0] > history.stationarity[0]
    has_gap_fallen = (gap[1:] < gap[0]).all() and gap[-1] < STEADY_CONTRACTION * gap[0]
    has_jumped = history.stationarity[1] < JUMP_CONTRACTION * history.stationarity[0]
    # A server removes the consensus error in one round whatever the step, so the later records must give the evidence.
    is_gradual = history.consensus[1] > INSTANT_CONSENSUS * history.consensus[0]
    is_exact = gap[-1] < TAIL_CONTRACTION * gap[0]
    has_progressed = history.stationarity[-1] < STEADY_CONTRACTION * history.stationarity[1]
    return bool(
        starts_without_consensus
        and has_gap_fallen
        and not has_jumped
        and (is_gradual or is_exact or has_progressed)
    )


def _has_converged(stationarity: Floats) -> bool:
    tail = stationarity[stationarity < SMALL_STATIONARITY * stationarity[0]]
    return bool(tail.size and stationarity[-1] < TAIL_CONTRACTION * tail[0])


def _is_converging(history: SeedHistory) -> bool:
    first_index = np.searchsorted(history.iteration, history.iteration[-1] / 2, "right") - 1
    tail = history.stationarity[max(first_index, 0) :]
    return bool(
        len(tail) >= MIN_STEADY_RECORDS
        and (np.diff(tail) < 0).all()
        and tail[-1] < min(STEADY_CONTRACTION * tail[0], SMALL_STATIONARITY * history.stationarity[0])
    )
