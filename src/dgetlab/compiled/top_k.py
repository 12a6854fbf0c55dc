"""Top-k sparsification of each row. Magnitudes are compared by their bit patterns, as integers."""

import numpy as np

from dgetlab.compiled.jit import inline_kernel, kernel
from dgetlab.compiled.simd import bitcast, count_above, load, load_scalar, make_width, store
from dgetlab.core.arrays import Floats, Integers

VECTOR_LENGTH = 32  # magnitudes per SIMD comparison
_SIMD_WIDTH = make_width(VECTOR_LENGTH)
# After this many steps, the bisection halves the range of bit patterns, which takes at most 64 steps on any input.
MAX_ARITHMETIC_BISECTIONS = 16


def keep_top_k(u: Floats, priority: Floats, count: int) -> Floats:
    """Return a copy of `u` that is zero outside each row's `count` entries of largest |priority|.

    Args:
        u: A contiguous array. Its last axis holds the rows' entries.
        priority: A contiguous array with the shape of `u`. Ties are resolved in favour of the lower index.
        count: The number of entries to keep per row.
    """
    out = np.empty(u.shape)
    padded_length = -(-u.shape[-1] // VECTOR_LENGTH) * VECTOR_LENGTH
    _write_top_k(u, priority, count, np.zeros(padded_length, np.int64), out)
    return out


@inline_kernel
def _count_magnitudes_above(magnitudes: Integers, threshold: int) -> int:
    count = 0
    start = 0
    while start < len(magnitudes):
        count += count_above(load(magnitudes, start, _SIMD_WIDTH), threshold)
        start += VECTOR_LENGTH
    return count


@inline_kernel
def _find_threshold(magnitudes: Integers, count: int) -> tuple[int, int]:
    """Return a threshold that at most `count` magnitudes exceed, and the number that do.

    If that number is below `count`, the threshold equals the next largest magnitude. The bisection only counts,
    which vectorizes.
    """
    # Invariant: more than `count` magnitudes exceed `low`, and `above_high` exceed `high`.
    low = -1
    high = 0
    above_high = 0
    step_count = 0
    for k in range(len(magnitudes)):
        high = max(high, load_scalar(magnitudes, k))
    while high > low + 1 and above_high < count:
        middle = bitcast(0.5 * (bitcast(max(low, 0)) + bitcast(high)))
        if step_count > MAX_ARITHMETIC_BISECTIONS or not low < middle < high:
            middle = high - (high >> 1) + (low >> 1)
        above_middle = _count_magnitudes_above(magnitudes, middle)
        step_count += 1
        if above_middle > count:
            low = middle
        else:
            high = middle
            above_high = above_middle
    return high, above_high


@kernel
def _write_top_k(u: Floats, priority: Floats, count: int, magnitudes: Integers, out: Floats) -> None:
    feature_count = u.shape[-1]
    for offset in range(0, u.size, feature_count):
        for k in range(feature_count):  # the padding stays 0
            store(magnitudes, k, bitcast(abs(load_scalar(priority, offset + k))))
        threshold, kept_count = _find_threshold(magnitudes, count)
        for k in range(feature_count):
            store(
                out, offset + k, load_scalar(u, offset + k) if load_scalar(magnitudes, k) > threshold else 0.0
            )
        if kept_count < count:
            for k in range(feature_count):
                if kept_count < count and load_scalar(magnitudes, k) == threshold:
                    store(out, offset + k, load_scalar(u, offset + k))
                    kept_count += 1
