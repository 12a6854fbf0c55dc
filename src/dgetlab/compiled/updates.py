"""The update x ← x − α g, in one pass over its arrays where NumPy takes two."""

import numpy as np

from dgetlab.compiled.jit import inline_kernel, kernel, specialize_lazily
from dgetlab.compiled.simd import load_scalar, store
from dgetlab.core.arrays import FLOAT64, Floats

_EMPTY = np.empty((0, 1, 1))


def subtract_scaled(x: Floats, step: float | Floats, direction: Floats) -> Floats:
    """Compute `x -= step * direction` with the same rounding, and return `x`.

    Both arrays have three axes, and `x` has the shape (lanes, nodes, features).
    """
    is_updated = False
    if x.dtype is FLOAT64 and direction.dtype is FLOAT64:
        if isinstance(step, float):
            is_updated = _get_kernel()(x, step, _EMPTY, direction)
        elif isinstance(step, np.ndarray) and step.dtype is FLOAT64 and step.shape == (len(x), 1, 1):
            is_updated = _get_kernel()(x, 0.0, step, direction)
    if not is_updated:
        x -= step * direction
    return x


@inline_kernel
def _is_contiguous(array: Floats) -> bool:
    expected_stride = array.itemsize
    for axis in range(array.ndim - 1, -1, -1):
        if array.shape[axis] > 1 and array.strides[axis] != expected_stride:
            return False
        expected_stride *= array.shape[axis]
    return True


@kernel
def _subtract_scaled(x: Floats, shared_step: float, lane_steps: Floats, direction: Floats) -> bool:
    """Return False, and write nothing, for any other layout. In Python that check takes as long as the update."""
    if x.shape != direction.shape:
        return False
    if not (_is_contiguous(x) and _is_contiguous(direction) and _is_contiguous(lane_steps)):
        return False
    lane_size = x.shape[1] * x.shape[2]
    for lane in range(len(x)):
        step = load_scalar(lane_steps, lane) if lane_steps.size else shared_step
        for k in range(lane * lane_size, (lane + 1) * lane_size):
            store(x, k, load_scalar(x, k) - step * load_scalar(direction, k))
    return True


_get_kernel = specialize_lazily(_subtract_scaled, _EMPTY, 0.0, _EMPTY, _EMPTY)
