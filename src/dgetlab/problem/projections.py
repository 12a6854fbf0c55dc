"""The kernels of the proximal maps. Each maps a row of `x`, of shape (points, features), to that row of `out`.

They preserve NaN, so that a run which has diverged is reported as such.
"""

import math

from dgetlab.compiled.jit import inline_kernel, kernel
from dgetlab.compiled.simd import WIDTH_1, WIDTH_8, add, fma, load, load_scalar, splat, store, sum_subvectors
from dgetlab.core.arrays import Floats

VECTOR_LENGTH = len(WIDTH_8)


@kernel
def write_soft_threshold(x: Floats, thresholds: Floats, out: Floats) -> None:
    """`thresholds` has the shape (points,)."""
    feature_count = x.shape[1]
    for point, threshold in enumerate(thresholds):
        for k in range(point * feature_count, (point + 1) * feature_count):
            value = load_scalar(x, k)
            store(out, k, value - _clip(value, -threshold, threshold))


@kernel
def write_box_projection(x: Floats, lower: Floats, upper: Floats, out: Floats) -> None:
    """`lower` and `upper` have the shape (features,)."""
    point_count, feature_count = x.shape
    for point in range(point_count):
        offset = point * feature_count
        for k in range(feature_count):
            value = load_scalar(x, offset + k)
            store(out, offset + k, _clip(value, load_scalar(lower, k), load_scalar(upper, k)))


@kernel
def write_ball_projection(x: Floats, radius: float, scratch: Floats, out: Floats) -> None:
    """`scratch` has one element."""
    for point in range(len(x)):
        row = x[point]
        result = out[point]
        norm = math.sqrt(_sum_elements(row, True, scratch))
        factor = radius / norm if norm > radius else 1.0
        for k in range(len(row)):
            store(result, k, factor * load_scalar(row, k))


@kernel
def write_simplex_projection(x: Floats, total: float, scratch: Floats, out: Floats) -> None:
    """Write max(x − t, 0), where t solves Σ max(x − t, 0) = `total`. `scratch` has one element.

    The left side is convex and piecewise linear in t. Newton's method therefore approaches t from below, and has
    reached it when the support stops shrinking.
    """
    for point in range(len(x)):
        row = x[point]
        result = out[point]
        previous_size = len(row)
        threshold = (_sum_elements(row, False, scratch) - total) / previous_size
        support_size = _write_excess(row, threshold, result)
        while support_size and support_size < previous_size:
            threshold += (_sum_elements(result, False, scratch) - total) / support_size
            previous_size = support_size
            support_size = _write_excess(row, threshold, result)


@inline_kernel
def _clip(value: float, lower: float, upper: float) -> float:
    value = lower if value < lower else value
    return upper if value > upper else value


@inline_kernel
def _write_excess(row: Floats, threshold: float, out: Floats) -> int:
    """Write max(row − threshold, 0), and return the number of its positive elements."""
    positive_count = 0
    for k in range(len(row)):
        excess = load_scalar(row, k) - threshold
        positive_count += excess > 0
        store(out, k, 0.0 if excess < 0 else excess)
    return positive_count


@inline_kernel
def _sum_elements(row: Floats, is_squared: bool, scratch: Floats) -> float:
    """Return the sum of the elements or of their squares, in an order that depends only on len(row)."""
    tail_start = len(row) - len(row) % VECTOR_LENGTH
    partial_sums = splat(0.0, WIDTH_8)
    for k in range(0, tail_start, VECTOR_LENGTH):
        values = load(row, k, WIDTH_8)
        partial_sums = fma(values, values, partial_sums) if is_squared else add(values, partial_sums)
    store(scratch, 0, sum_subvectors(partial_sums, WIDTH_1))
    total = load_scalar(scratch, 0)
    for k in range(tail_start, len(row)):
        value = load_scalar(row, k)
        total += value * value if is_squared else value
    return total
