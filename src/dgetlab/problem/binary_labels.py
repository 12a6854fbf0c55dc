"""Detect which two labels a user's loss is written for, from its values at probe points."""

from collections.abc import Callable, Sequence

import numpy as np

from dgetlab.core.arrays import Floats

# Maps a label to the loss at each probe point. The points cover scores of both signs.
type LossProbe = Callable[[float], Floats]
RELATIVE_TOLERANCE = 1e-3  # large enough for float32


def requires_zero_one_labels(probe_loss: LossProbe, labels: Sequence[float]) -> bool:
    """Return whether the loss is a binary cross-entropy that one of `labels` would make negative.

    Such a loss is affine in the label and not negative from 0 to 1. It is extrapolated to `labels`, because
    some implementations raise an error outside that interval.
    """
    losses = np.array([probe_loss(label) for label in (0.0, 0.5, 1.0)])
    loss_at_zero, loss_at_half, loss_at_one = losses[:, np.isfinite(losses).all(axis=0)]
    tolerance = RELATIVE_TOLERANCE * (abs(loss_at_zero) + abs(loss_at_one))
    is_affine = (abs(loss_at_zero + loss_at_one - 2 * loss_at_half) <= tolerance).all()
    is_non_negative = (np.minimum(loss_at_zero, loss_at_one) >= -tolerance).all()
    extrapolated = loss_at_zero + np.outer(labels, loss_at_one - loss_at_zero)
    return bool(is_affine and is_non_negative and (extrapolated < -tolerance).any())


def requires_signed_labels(probe_loss: LossProbe) -> bool:
    """Return whether the loss depends on label * score, so that the label 0 makes it a constant."""
    losses = np.array([probe_loss(label) for label in (-1.0, 0.0, 1.0)])
    finite_losses = losses[:, np.isfinite(losses).all(axis=0)]
    is_constant = (finite_losses == finite_losses[:, :1]).all(axis=1)
    return is_constant.tolist() == [False, True, False]
