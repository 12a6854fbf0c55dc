"""The packer selects the documented format, and every packing represents its rows exactly."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import dgetlab as dl
from dgetlab.problem.downcast import downcast_values
from dgetlab.problem.linear.formats import ChunkedEllMatrix, CsrMatrix, DenseMatrix, SlicedEllMatrix
from dgetlab.problem.linear.packing import RowPacker
from dgetlab.problem.linear.pairs import pair_features
from helpers.reference import compute_node_means, compute_reference_gradient, compute_row_loss

RNG = np.random.default_rng(0)
NORMAL = RNG.standard_normal((90, 140))
# Most rows are short, some are empty, and a few span many chunks.
PATTERN = RNG.random(NORMAL.shape) < RNG.choice([0, 0.03, 0.1, 0.7], (90, 1), p=[0.1, 0.4, 0.4, 0.1])
# The formats for a small batch, a large batch and a full gradient.
SPARSE_FORMATS = [CsrMatrix, ChunkedEllMatrix, SlicedEllMatrix]
MIXED_FORMATS = [DenseMatrix, DenseMatrix, SlicedEllMatrix]
DENSE_FORMATS = [DenseMatrix, DenseMatrix, DenseMatrix]
MATRICES = {
    "ones": (PATTERN * 1.0, SPARSE_FORMATS),
    "scaled ones": (PATTERN * NORMAL[:, :1], SPARSE_FORMATS),
    "real": (PATTERN * NORMAL, SPARSE_FORMATS),
    "density 0.3": (NORMAL[:, :21] * (NORMAL[:, 21:42] > 0.5), MIXED_FORMATS),
    "decimals": (NORMAL[:, :19].round(3), DENSE_FORMATS),
    "pixels": (RNG.integers(256, size=(90, 16)) / 255, DENSE_FORMATS),
    "many features": (NORMAL.round(3), DENSE_FORMATS),
    "few features": (NORMAL[:, :3], DENSE_FORMATS),
}


def make_problem(matrix):
    dataset = dl.Dataset(matrix, np.sign(NORMAL[:, 0]))
    return dl.Problem(dl.Shards(dataset.features, dataset.labels, [1, 22, 67]), dl.Logistic(l2=0.1))


def get_formats(packer, large_batch):
    is_tiled = large_batch >= packer.min_tiled_batch
    large_batch_data = packer.tiled_batch_data if is_tiled else packer.direct_batch_data
    return [type(data.matrix) for data in (packer.direct_batch_data, large_batch_data, packer.full_pass_data)]


@pytest.mark.slow
@pytest.mark.parametrize("name", MATRICES)
def test_each_format_matches_reference_and_is_stateless(name):
    matrix, expected_formats = MATRICES[name]
    problem = make_problem(sp.csr_array(matrix))
    packer = problem.backend._packer
    assert get_formats(packer, large_batch=70) == expected_formats
    assert (packer.full_pass_data.row_scales.size > 0) == (name == "scaled ones")
    x, previous = np.random.default_rng(1).standard_normal((2, 3, 3, problem.features))
    nan_points = np.full(x.shape, np.nan)
    mixed_points = np.array([nan_points[0], x[1], nan_points[0]])
    for batch in (70, 1, 5, 30, 64):
        oracle = dl.Oracle(problem, range(3))
        row_indices = dl.Oracle(problem, range(3)).draw(batch)
        oracle.full(nan_points)
        oracle.difference(nan_points, nan_points, batch)
        oracle.sampled(nan_points, batch)
        actual = [
            oracle.full(mixed_points)[1],
            oracle.sampled(mixed_points, rows=row_indices)[1],
            oracle.difference(mixed_points, previous, rows=row_indices, weight=0.5)[1],
        ]
        batch_gradient = compute_reference_gradient(problem, x[1], row_indices[1])
        difference = batch_gradient - 0.5 * compute_reference_gradient(problem, previous[1], row_indices[1])
        expected = [compute_reference_gradient(problem, x[1]), batch_gradient, difference]
        np.testing.assert_allclose(actual, expected, atol=1e-12)
        # The results depend neither on the input's array type nor on earlier calls.
        new_oracle = dl.Oracle(make_problem(matrix), [0])
        assert np.array_equal(actual[0], new_oracle.full(x[[1]])[0])
        assert np.array_equal(actual[1], new_oracle.sampled(x[[1]], rows=row_indices[[1]])[0])
    expected_losses = compute_node_means(compute_row_loss, problem, x[2])
    np.testing.assert_allclose(problem.evaluate(x)[0][2], expected_losses, rtol=1e-12)


@pytest.mark.parametrize(
    ("feature_count", "row_length", "batch", "expected_formats"),
    [
        (100, 40, 16, DENSE_FORMATS),
        (100, 39, 16, MIXED_FORMATS),
        (100, 20, 16, MIXED_FORMATS),
        (100, 19, 16, SPARSE_FORMATS),
        (100, 19, 15, [CsrMatrix, CsrMatrix, SlicedEllMatrix]),
        (200, 24, 16, SPARSE_FORMATS),
        (200, 25, 16, [CsrMatrix, CsrMatrix, SlicedEllMatrix]),
        (200, 4, 50, SPARSE_FORMATS),
        (200, 4, 49, [CsrMatrix, CsrMatrix, SlicedEllMatrix]),
        (1, 1, 1000, [CsrMatrix, CsrMatrix, SlicedEllMatrix]),
    ],
)
def test_format_thresholds_match_package_docstring(feature_count, row_length, batch, expected_formats):
    matrix = np.zeros((10, feature_count))
    matrix[:, :row_length] = NORMAL[:10, :row_length]
    assert get_formats(RowPacker(matrix, np.ones(10), np.array([10])), batch) == expected_formats


def test_equal_dense_rows_are_merged_with_multiplicities():
    rng = np.random.default_rng(0)
    row_indices = rng.integers(5, size=300)
    dataset = dl.Dataset(rng.standard_normal((5, 3))[row_indices], np.sign(row_indices - 1.5))
    problem = dl.Problem(dl.partition(dataset, 2), dl.Logistic())
    x = rng.standard_normal((1, 2, 3))
    np.testing.assert_allclose(problem.gradient(x)[0], compute_reference_gradient(problem, x[0]), atol=1e-13)
    assert len(problem.backend._packer.full_pass_data.labels) < 20


@given(st.floats(0.05, 0.95), st.integers(0, 999))
def test_paired_rows_expand_to_original_rows(density, seed):
    rows = np.random.default_rng(seed).random((50, 12)) < density
    paired_matrix, pairs = pair_features(sp.csr_array(rows * 1.0), 2000)
    column_expansions = list(np.eye(12))
    for first, second in pairs:
        column_expansions.append(column_expansions[first] + column_expansions[second])
    assert np.array_equal(paired_matrix @ np.array(column_expansions), rows)
    assert (paired_matrix.nnz < rows.sum()) == (rows.sum(axis=1).max() > 1)


@pytest.mark.parametrize(
    ("values", "expected_itemsize"),
    [
        ([0, 255], 1),
        ([1 / 255, 1], 1),
        ([-1, 3.25], 2),
        ([np.float32(0.1), 2.0**100], 4),
        ([0.123456, -7], 4),
        ([np.pi, 1], 8),
    ],
)
def test_downcast_selects_smallest_lossless_dtype(values, expected_itemsize):
    values = np.array([*[0] * 40_000, *values], np.float64)
    encoded_values, divisor = downcast_values(values)
    assert encoded_values.itemsize == expected_itemsize
    assert np.array_equal(encoded_values.astype(np.float64) / divisor, values)
