"""The compiled exponentials and logarithms match NumPy and SciPy."""

import numpy as np
import pytest
from scipy.special import expit

import dgetlab as dl
from dgetlab.compiled.elementwise import ElementwiseLoop


@pytest.mark.parametrize(
    ("function", "reference", "points"),
    [
        (lambda x, _: dl.exp(x), np.exp, np.linspace(-699, 699, 20_001)),
        (lambda x, _: dl.sigmoid(x), expit, np.linspace(-50, 50, 20_001)),
        (lambda x, _: dl.softplus(x), lambda x: np.logaddexp(0, x), np.linspace(-50, 50, 20_001)),
        (
            lambda x, _: dl.log1p(x),
            np.log1p,
            np.append(np.geomspace(1e-300, 1e300, 9999), np.linspace(-0.9, 3)),
        ),
    ],
)
def test_results_are_accurate_and_independent_of_array_length(function, reference, points):
    loop = ElementwiseLoop(function)
    actual = loop(points, points)
    np.testing.assert_allclose(actual, reference(points), rtol=1e-15)
    assert [loop([point], [point])[0] for point in points[::97]] == list(actual[::97])
