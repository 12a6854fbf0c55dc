"""The check for overflow that follows every iteration."""

import numpy as np

from dgetlab.compiled.jit import kernel, specialize_lazily
from dgetlab.compiled.simd import bitcast, load_scalar
from dgetlab.core.arrays import Floats, Mask

# Below this magnitude the squares in the metrics are finite, so a lane's status never depends on what is recorded.
OVERFLOW_THRESHOLD = 1e100
_MAGNITUDE_BITS = 2**63 - 1


@kernel
def detect_overflow(x: Floats, lane_mask: Mask) -> bool:
    """Return whether a lane in `lane_mask` contains NaN or a value outside ±OVERFLOW_THRESHOLD."""
    lane_size = x.shape[1] * x.shape[2]
    for lane in range(len(x)):
        if lane_mask[lane]:
            # Magnitudes are ordered like their bits, with NaN last. Integers vectorize better than booleans.
            margins = 0
            for k in range(lane * lane_size, (lane + 1) * lane_size):
                margins |= bitcast(OVERFLOW_THRESHOLD) - (bitcast(load_scalar(x, k)) & _MAGNITUDE_BITS)
            if margins < 0:
                return True
    return False


get_overflow_kernel = specialize_lazily(detect_overflow, np.empty((0, 0, 0)), np.empty(0, bool))


def find_overflowed_lanes(x: Floats) -> Mask:
    """Return, for each lane, whether it contains NaN or a value outside ±OVERFLOW_THRESHOLD."""
    return ~(abs(x) <= OVERFLOW_THRESHOLD).all(axis=(1, 2))
