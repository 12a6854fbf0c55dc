"""The centralized solve converges where the gradient at the origin is at or near the rounding error."""

import numpy as np
import pytest

import dgetlab as dl


@pytest.mark.parametrize("l2", [0, 0.1])
@pytest.mark.parametrize("offset", [0, 1e-9])
@pytest.mark.parametrize(("feature_scale", "label_scale"), [(1, 1), (1, 1e6), (1e3, 1), (1e-3, 1e-3)])
def test_least_squares_minimizer_near_the_origin(feature_scale, label_scale, offset, l2):
    rng = np.random.default_rng(3)
    features = feature_scale * rng.standard_normal((24, 4))
    orthogonal_labels = np.linalg.svd(features)[0][:, -1]
    labels = label_scale * (orthogonal_labels + offset * features[:, 0] / feature_scale)
    problem = dl.Problem(dl.partition(dl.Dataset(features, labels), 3), dl.LeastSquares(l2=l2))
    expected = np.linalg.solve(features.T @ features / 24 + l2 * np.eye(4), features.T @ labels / 24)
    np.testing.assert_allclose(problem.optimum.x, expected, atol=1e-12 * label_scale / feature_scale)
    assert problem.optimum.is_unique


def test_logistic_minimizer_at_the_origin():
    features = np.random.default_rng(0).standard_normal((15, 3))
    dataset = dl.Dataset(np.vstack([features, features]), np.repeat([-1, 1], 15))
    optimum = dl.Problem(dl.partition(dataset, 3), dl.Logistic(penalty=0)).optimum
    np.testing.assert_allclose(optimum.x, 0, atol=1e-12)
    assert optimum.value == pytest.approx(np.log(2))
