"""The first layer's two products with the data: through BLAS for dense rows, and compiled for sparse rows.

The layer's weights are the first elements of each point x. Its bias is the weight of an appended feature that is
always 1.
"""

import threading
from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from dgetlab.compiled.simd import Width, make_width
from dgetlab.core.arrays import CACHE_LINE_BYTES, Floats, Integers, allocate_aligned
from dgetlab.problem.downcast import ScaledArray, downcast_to_bytes
from dgetlab.problem.models import kernels
from dgetlab.problem.models.base import FloatArray

MAX_STRIP_BYTES = 256  # the size of the outputs that one call of a sparse kernel holds in registers
# If non-zeros come in runs, as pixels do, a layer with few outputs processes RUN_LENGTH features at once.
RUN_LENGTH = 4
MAX_RUN_BYTES = 384  # the size of all weights of one run
MIN_RUN_DENSITY = 0.5  # runs are faster only if this fraction of their values is non-zero


class InputLayer[Selection](Protocol):
    def select_rows(self, rows: Integers) -> Selection:
        """Return the input of both products, for row indices of shape (points, rows)."""

    def compute_scores(self, selection: Selection, x: Floats) -> FloatArray:
        """Return the layer's outputs, of shape (points, rows, outputs), for `x` of shape (points, parameters)."""

    def write_gradient(self, selection: Selection, output_gradients: FloatArray, out: Floats) -> None:
        """Write the gradient of the layer's weights to the first elements of each row of `out`."""


def create_input_layer(
    features: Floats | sp.csr_array, output_count: int, has_bias: bool, dtype: np.dtype
) -> InputLayer:
    """Return a layer with `output_count` outputs on `features`, which computes in `dtype`."""
    bias_column = np.ones((features.shape[0], int(has_bias)))
    if sp.issparse(features):
        return SparseInputLayer(
            sp.hstack([features, sp.csr_array(bias_column)], format="csr"), output_count, dtype
        )
    return DenseInputLayer(np.hstack([features, bias_column], dtype=dtype), output_count)


class DenseInputLayer:
    def __init__(self, matrix: FloatArray, output_count: int) -> None:
        self._matrix = matrix
        self._weight_shape = (matrix.shape[1], output_count)
        self._weight_count = matrix.shape[1] * output_count

    def select_rows(self, rows: Integers) -> FloatArray:
        return self._matrix[rows]

    def compute_scores(self, selection: FloatArray, x: Floats) -> FloatArray:
        weights = x[:, : self._weight_count].reshape(-1, *self._weight_shape)
        return selection @ weights.astype(selection.dtype, copy=False)

    def write_gradient(self, selection: FloatArray, output_gradients: FloatArray, out: Floats) -> None:
        out[:, : self._weight_count] = (selection.mT @ output_gradients).reshape(len(out), -1)


class _Strip(NamedTuple):
    """The arguments that select a kernel's strip of outputs."""

    first_output: int
    strip_width: Width
    run_weights_width: Width


class SparseInputLayer:
    def __init__(self, matrix: sp.csr_array, output_count: int, dtype: np.dtype) -> None:
        self._output_count = output_count
        self._dtype = dtype
        run_length = RUN_LENGTH if RUN_LENGTH * output_count * dtype.itemsize <= MAX_RUN_BYTES else 1
        self._matrix = _pack_runs(matrix, run_length, dtype)
        max_strip_length = MAX_STRIP_BYTES // dtype.itemsize
        self._strips = []
        for first_output in range(0, output_count, max_strip_length):
            length = min(max_strip_length, output_count - first_output)
            run_weight_count = length * len(self._matrix.run_width)
            self._strips.append(_Strip(first_output, make_width(length), make_width(run_weight_count)))
        self._tile_size = (self._matrix.feature_count + RUN_LENGTH) * min(max_strip_length, output_count)
        self._thread_local = threading.local()

    def select_rows(self, rows: Integers) -> Integers:
        return np.ascontiguousarray(rows)

    def compute_scores(self, selection: Integers, x: Floats) -> FloatArray:
        scores = np.empty((*selection.shape, self._output_count), self._dtype)
        for strip in self._strips:
            kernels.write_strip_scores(self._matrix, selection, x, *strip, self._get_tile(), scores)
        return scores

    def write_gradient(self, selection: Integers, output_gradients: FloatArray, out: Floats) -> None:
        output_gradients = np.ascontiguousarray(output_gradients)
        for strip in self._strips:
            kernels.write_strip_gradient(
                self._matrix, selection, output_gradients, *strip, self._get_tile(), out
            )

    def _get_tile(self) -> FloatArray:
        if not hasattr(self._thread_local, "tile"):
            self._thread_local.tile = allocate_aligned(self._tile_size, self._dtype)
        return self._thread_local.tile


def _pack_runs(matrix: sp.csr_array, run_length: int, dtype: np.dtype) -> kernels.RunMatrix:
    """Return `matrix` in runs of `run_length` if their density is at least MIN_RUN_DENSITY, and else in runs of 1."""
    row_count, feature_count = matrix.shape
    values, divisor = downcast_to_bytes(matrix.data) or ScaledArray(matrix.data.astype(dtype))
    padded_shape = (row_count, feature_count + -feature_count % run_length)
    padded_matrix = sp.csr_array((values, matrix.indices, matrix.indptr), shape=padded_shape)
    packed_matrix = padded_matrix.tobsr((1, run_length))
    if matrix.nnz < MIN_RUN_DENSITY * packed_matrix.data.size:
        packed_matrix = padded_matrix
        run_length = 1
    columns = packed_matrix.indices.astype(np.uint16 if feature_count <= 2**16 else np.uint32)
    return kernels.RunMatrix(
        indptr=packed_matrix.indptr.astype(np.int64),
        columns=columns,
        values=packed_matrix.data.ravel(),
        scale=1 / divisor,
        feature_count=feature_count,
        run_width=make_width(run_length),
        entries_per_cache_line=CACHE_LINE_BYTES // max(run_length * values.itemsize, columns.itemsize),
    )
