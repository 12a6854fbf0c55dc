"""The fused update and the check for overflow agree with NumPy."""

import numpy as np
import pytest

from dgetlab.compiled.overflow import detect_overflow, find_overflowed_lanes
from dgetlab.compiled.updates import subtract_scaled
from dgetlab.core.arrays import make_read_only_view


@pytest.mark.parametrize("step_shape", [None, (3, 1, 1), (4, 1), (1, 37)])
@pytest.mark.parametrize("layout", ["contiguous", "transposed", "broadcast"])
def test_subtract_scaled_matches_numpy(step_shape, layout):
    rng = np.random.default_rng(0)
    x, direction = rng.standard_normal((2, 3, 4, 37))
    direction = {"contiguous": direction, "transposed": direction.copy("F"), "broadcast": direction[:, :1]}[
        layout
    ]
    step = 0.1 if step_shape is None else make_read_only_view(rng.random(step_shape))
    expected = x - step * direction
    assert subtract_scaled(x, step, direction) is x
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_subtract_scaled_accepts_strided_arrays_and_any_dtype(dtype):
    x = np.arange(48.0).reshape(3, 4, 4)[:, ::2]
    direction = np.arange(24, dtype=dtype).reshape(3, 2, 4)
    for target in x, x.copy():
        for step in 0.5, np.arange(6.0)[::2, None, None], np.arange(3)[:, None, None]:
            expected = target - step * direction
            np.testing.assert_array_equal(subtract_scaled(target, step, direction), expected)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1.1e100, 1e100, -1e100])
def test_overflow_is_detected_only_in_the_selected_lanes(value):
    is_overflow = abs(value) != 1e100
    for index in np.ndindex(2, 19):
        x = np.zeros((3, 2, 19))
        x[1][index] = value
        assert list(find_overflowed_lanes(x)) == [False, is_overflow, False]
        assert detect_overflow(x, np.array([False, True, True])) == is_overflow
        assert not detect_overflow(x, np.array([True, False, True]))
