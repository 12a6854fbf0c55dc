"""The linear kernels agree with NumPy in every matrix format and SIMD width, and every variant is reached."""

import inspect
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import dgetlab as dl
from dgetlab.compiled import threads
from dgetlab.problem import downcast
from dgetlab.problem.linear import backend, dense, direct, formats

pytestmark = pytest.mark.slow
NODE_SIZES = [131, 270]  # neither is a multiple of a slice or a block
ROW_COUNT = sum(NODE_SIZES)
PENALTY = 0.05


class Variant(NamedTuple):
    kernel: str
    matrix_format: type
    value_dtype: type | None  # None if a sparse format stores no values
    simd_width: int
    has_pairs: bool
    has_row_scales: bool


@pytest.fixture
def reached_variants(monkeypatch):
    variants = set()

    class RecordingLauncher(backend.KernelLauncher):
        def __init__(self, kernel, data, objective, simd_width, point_count):
            super().__init__(kernel, data, objective, simd_width, point_count)
            dtype = None if data.matrix.values is None else data.matrix.values.dtype.type
            flags = (len(data.pairs) > 0, len(data.row_scales) > 0)
            variants.add(Variant(kernel.__name__, type(data.matrix), dtype, len(simd_width), *flags))

    monkeypatch.setattr(backend, "KernelLauncher", RecordingLauncher)
    return variants


def make_sparse_features(values):
    rng = np.random.default_rng(0)
    is_nonzero = rng.random((ROW_COUNT, 40)) < 0.3 * rng.random((ROW_COUNT, 1))  # empty rows and long rows
    is_nonzero[::2, :2] = True  # a frequent pair
    shape = {"ones": None, "scaled ones": (ROW_COUNT, 1), "general": is_nonzero.shape}[values]
    return is_nonzero * (rng.standard_normal(shape) if shape else 1.0)


def make_dense_features(feature_count):
    return np.random.default_rng(0).standard_normal((ROW_COUNT, feature_count))


def make_problem(features):
    labels = np.random.default_rng(1).choice([-1.0, 1.0], ROW_COUNT)
    return dl.Problem(dl.Shards(features, labels, NODE_SIZES), dl.Logistic(penalty=PENALTY))


def evaluate_with_numpy(features, labels, x, row_indices=None):
    losses = np.empty(x.shape[:2])
    gradients = np.empty(x.shape)
    for lane, node in np.ndindex(x.shape[:2]):
        offsets = np.arange(NODE_SIZES[node]) if row_indices is None else row_indices[lane, node]
        indices = sum(NODE_SIZES[:node]) + offsets
        signed_rows = labels[indices, None] * features[indices]
        margins = signed_rows @ x[lane, node]
        losses[lane, node] = np.logaddexp(0, -margins).mean()
        gradients[lane, node] = -expit(-margins) @ signed_rows / len(indices)
    losses += PENALTY * (x**2 / (1 + x**2)).sum(axis=2)
    return losses, gradients + 2 * PENALTY * x / (1 + x**2) ** 2


def check_full_gradients(features):
    problem = make_problem(features)
    for lane_count in range(1, backend.MAX_PASS_WIDTH + 2):
        x = np.random.default_rng(lane_count).standard_normal((lane_count, 2, features.shape[1]))
        expected_losses, expected_gradients = evaluate_with_numpy(features, problem.targets, x)
        losses, gradients = problem.evaluate(x)
        np.testing.assert_allclose(losses, expected_losses, rtol=1e-11)
        np.testing.assert_allclose(gradients, expected_gradients, atol=1e-12)
        assert np.array_equal(gradients[:1], problem.evaluate(x[:1])[1])


def check_batch_gradients(features, batch, with_difference=True):
    problem = make_problem(features)
    oracle = dl.Oracle(problem, range(3))
    x, previous = np.random.default_rng(2).standard_normal((2, 3, 2, features.shape[1]))
    row_indices = oracle.draw(batch)
    expected = evaluate_with_numpy(features, problem.targets, x, row_indices)[1]
    np.testing.assert_allclose(oracle.sampled(x, rows=row_indices), expected, atol=1e-12)
    if with_difference:
        expected -= 0.7 * evaluate_with_numpy(features, problem.targets, previous, row_indices)[1]
        actual = oracle.difference(x, previous, rows=row_indices, weight=0.7)
        np.testing.assert_allclose(actual, expected, atol=1e-12)


# For each kind of sparse values: the stored dtype, whether features are paired, and whether rows have scales.
SPARSE_CASES = [
    ("general", np.float64, False, False),
    ("ones", None, True, False),
    ("scaled ones", None, True, True),
]


@pytest.mark.parametrize("feature_count", [19, dense.MIN_SPLIT_FEATURES + 7])
def test_dense_full_gradients(reached_variants, feature_count):
    check_full_gradients(make_dense_features(feature_count))
    assert reached_variants == {
        Variant("compute_full_pass", formats.DenseMatrix, np.float64, width, False, False)
        for width in backend.PASS_WIDTHS
    }


@pytest.mark.parametrize(("values", "dtype", "has_pairs", "has_row_scales"), SPARSE_CASES)
def test_sliced_full_gradients(reached_variants, values, dtype, has_pairs, has_row_scales):
    check_full_gradients(make_sparse_features(values))
    assert reached_variants == {
        Variant("compute_full_pass", formats.SlicedEllMatrix, dtype, width, has_pairs, has_row_scales)
        for width in backend.PASS_WIDTHS
    }


@pytest.mark.parametrize(("values", "dtype", "has_pairs", "has_row_scales"), SPARSE_CASES)
def test_chunked_batch_gradients(reached_variants, values, dtype, has_pairs, has_row_scales):
    check_batch_gradients(make_sparse_features(values), batch=70)
    assert reached_variants == {
        Variant("compute_tiled_batch", formats.ChunkedEllMatrix, dtype, width, has_pairs, has_row_scales)
        for width in (1, 2)
    }


@pytest.mark.parametrize(("values", "dtype", "_has_pairs", "has_row_scales"), SPARSE_CASES)
def test_csr_batch_gradients(reached_variants, values, dtype, _has_pairs, has_row_scales):
    check_batch_gradients(make_sparse_features(values), batch=5)
    assert reached_variants == {
        Variant("compute_direct_batch", formats.CsrMatrix, dtype, 1, False, has_row_scales)
    }


@pytest.mark.parametrize(("feature_count", "width"), [(5, 1), (19, 8), (131, direct.MAX_SIMD_WIDTH)])
def test_dense_batch_gradients(reached_variants, feature_count, width):
    check_batch_gradients(make_dense_features(feature_count), batch=70)
    assert reached_variants == {
        Variant("compute_direct_batch", formats.DenseMatrix, np.float64, width, False, False)
    }


@given(
    features=st.sampled_from([make_sparse_features("general"), make_dense_features(131)]),
    batch=st.integers(1, 2 * formats.BLOCK_ROWS + 1),
    node_mask=st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=20).map(np.array),
)
def test_blocks_span_lanes_and_skip_inactive_nodes(features, batch, node_mask):
    problem = make_problem(features)
    oracle = dl.Oracle(problem, range(len(node_mask)))
    x, previous = np.random.default_rng(batch).standard_normal((2, *node_mask.shape, features.shape[1]))
    row_indices = oracle.draw(batch)
    expected = evaluate_with_numpy(features, problem.targets, x, row_indices)[1]
    actual = oracle.sampled(x, rows=row_indices, where=node_mask)
    np.testing.assert_allclose(actual, expected * node_mask[:, :, None], atol=1e-12)

    # Without the penalty, which a table does not store, SAGA's estimate is g(x) − g(previous) + ∇f(previous).
    def compute_loss_gradient(point, indices):
        penalty_gradient = 2 * PENALTY * point / (1 + point**2) ** 2
        return evaluate_with_numpy(features, problem.targets, point, indices)[1] - penalty_gradient

    expected += compute_loss_gradient(previous, None) - compute_loss_gradient(previous, row_indices)
    actual = problem.backend.create_table(previous).update(x, np.sort(row_indices))
    np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("batch", [5, 70])  # the direct kernel and the tiled one
def test_table_is_independent_of_thread_count(monkeypatch, batch):
    monkeypatch.setattr(threads, "MIN_WORK_PER_THREAD", 1)
    problem = make_problem(make_sparse_features("general"))
    points = np.random.default_rng(0).standard_normal((3, 4, 2, problem.features))

    def compute_estimates(thread_count):
        with threads.use_kernel_threads(thread_count):
            table = dl.Oracle(problem, range(4)).table(points[0])
            return [table.update(x, batch) for x in points[1:]]

    assert np.array_equal(compute_estimates(2), compute_estimates(1))


def test_downcast_batch_gradients(reached_variants):
    features = make_dense_features(19)
    pixels = np.random.default_rng(0).integers(256, size=features.shape) / 255
    for downcastable in (
        pixels,
        features.round(2),
        features.astype(np.float32).astype(float),
        features.round(6),
    ):
        check_batch_gradients(downcastable, batch=70, with_difference=False)
    assert reached_variants == {
        Variant("compute_direct_batch", formats.DenseMatrix, dtype, 8, False, False)
        for dtype, _ in downcast.BYTE_ENCODINGS + downcast.MULTIBYTE_ENCODINGS
    }


def test_every_matrix_format_is_covered():
    classes = {
        cls
        for _, cls in inspect.getmembers(formats, inspect.isclass)
        if "values" in getattr(cls, "_fields", ())
    }
    assert classes == {
        formats.DenseMatrix,
        formats.SlicedEllMatrix,
        formats.ChunkedEllMatrix,
        formats.CsrMatrix,
    }
