"""Array types, and the shape check that guards the kernels, which do no bounds checking."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from dgetlab.core.errors import InputError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
FLOAT64 = np.dtype(np.float64)  # as an argument it is faster than the scalar type
CACHE_LINE_BYTES = 64


def check_iterate_array(x: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """Return `x` as a contiguous float64 array.

    Raises:
        InputError: `x` does not have `shape`, which is (lanes, nodes, features).
    """
    array = np.ascontiguousarray(x, FLOAT64)
    if array.shape != shape:
        raise InputError(f"expected an array of shape (lanes, nodes, features) = {shape}, not {array.shape}")
    return array


def make_read_only_view[T: np.generic](array: NDArray[T]) -> NDArray[T]:
    """Return a view of `array` that rejects writes. Use it for arrays that outlive a run."""
    view = array.view()
    view.flags.writeable = False
    return view


def allocate_aligned(size: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return `size` zeros of `dtype` whose address is a multiple of `CACHE_LINE_BYTES`."""
    byte_count = size * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + CACHE_LINE_BYTES, np.uint8)
    offset = -buffer.ctypes.data % CACHE_LINE_BYTES
    return buffer[offset : offset + byte_count].view(dtype)
