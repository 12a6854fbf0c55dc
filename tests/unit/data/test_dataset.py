"""Transformations and label coding of data sets in memory."""

import pytest
from sklearn.preprocessing import normalize

import dgetlab as dl
from helpers.reference import STORAGES, make_random_dataset

MATRIX = [[0.5, 0, 2], [0, 1, 0], [0, 0, 0], [-0.01, 4, 1]]


@pytest.mark.parametrize("objective", [dl.Logistic(), dl.Robust()])
def test_binary_labels_in_memory_become_signed_targets(objective):
    shards = dl.partition(dl.Dataset(MATRIX, [0, 1, 0, 1]), 1, "contiguous")
    assert dl.Problem(shards, objective).targets.tolist() == [-1, 1, -1, 1]


@pytest.mark.parametrize("storage", STORAGES)
def test_normalized_rows_match_sklearn_and_intercept_is_appended(storage):
    data = make_random_dataset(storage)
    actual = data.normalized().with_intercept().features
    expected = normalize(data.features)
    assert abs(actual[:, :-1] - expected).max() < 1e-15
    assert actual[:, [7]].sum() == 61


def test_invalid_sizes_error_names_the_sizes():
    with pytest.raises(dl.InputError, match=r"sum to the 4 rows, not \[1, 2\]"):
        dl.Shards(MATRIX, [0, 1, 0, 1], [1, 2])
