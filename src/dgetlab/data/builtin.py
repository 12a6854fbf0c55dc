"""The built-in data sets that need no download."""

import numpy as np
lazy from sklearn import datasets, preprocessing

from dgetlab.core import limits
from dgetlab.data.dataset import Dataset
from dgetlab.data.labels import encode_signed_labels

DEFAULT_ROW_COUNT = 2000
DEFAULT_FEATURE_COUNT = 20


def load_breast_cancer() -> Dataset:
    """Return scikit-learn's breast cancer data, standardised and labelled ±1."""
    features, labels = datasets.load_breast_cancer(return_X_y=True)
    return Dataset(preprocessing.scale(features), encode_signed_labels(labels))


def load_digits() -> Dataset:
    """Return scikit-learn's digits with pixels in [0, 1], labelled +1 if odd and −1 if even."""
    pixels, digits = datasets.load_digits(return_X_y=True)
    return Dataset(pixels / 16, encode_signed_labels(digits % 2))


def synthetic(rows: int = DEFAULT_ROW_COUNT, features: int = DEFAULT_FEATURE_COUNT, seed: int = 0) -> Dataset:
    """Generate Gaussian rows with a norm of about 1, labelled ±1 by a random logistic model.

    Args:
        rows: The number of rows.
        features: The number of features.
        seed: The seed of the rows, the model and the label noise.
    """
    limits.check_limit(limits.MAX_GENERATED_VALUES, rows * features, "generated values")
    rng = np.random.default_rng(seed)
    matrix = rng.standard_normal((rows, features)) / np.sqrt(features)
    scores = matrix @ (3 * rng.standard_normal(features))
    return Dataset(matrix, np.where(scores > rng.logistic(size=rows), 1.0, -1.0))
