"""Standardize the features of a data set's files by the statistics of its training set."""

import numpy as np
import scipy.sparse as sp
lazy from sklearn.preprocessing import StandardScaler

from dgetlab.core.arrays import Floats, Integers
from dgetlab.data.dataset import FeatureMatrix

NOTE = (
    "Each feature with values other than 0 and 1 was shifted and scaled to the mean 0 and the variance 1 on the "
    "training set."
)


def standardize_features(matrices: list[FeatureMatrix]) -> list[FeatureMatrix]:
    """Transform all `matrices` by the first. Its binary columns are kept, so that one-hot features stay sparse."""
    entries = sp.coo_array(matrices[0])
    columns = np.unique(entries.col[entries.data != 1])
    if not len(columns):
        return matrices
    scaler = StandardScaler().fit(_get_dense_columns(matrices[0], columns))
    results = []
    for matrix in matrices:
        result = matrix.astype(np.float64)
        if not isinstance(result, np.ndarray):
            result = result.tolil()
        result[:, columns] = scaler.transform(_get_dense_columns(matrix, columns))
        results.append(result)
    return results


def _get_dense_columns(matrix: FeatureMatrix, columns: Integers) -> Floats:
    selected = matrix[:, columns].astype(np.float64)
    return selected if isinstance(selected, np.ndarray) else selected.toarray()
