"""The two matrix products of a gradient, directly on the iterates, for batches too small to amortize a tile.

For each selected row v_j, point_offsets[j] is the flat offset of its lane's and node's vector, both in the points
and in the output. `matvec` sets scores[j · len(points) + p] to row j's score at points[p], and `rmatvec` adds
v_j · slopes[j] to the output. A SIMD vector spans consecutive features, so its width must not exceed their number.

Random dense rows arrive more slowly than they are multiplied. So that the memory is never idle, `matvec` prefetches
the first half of each row in `next_rows`, and `rmatvec` the second.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgetlab.compiled.jit import inline_kernel
from dgetlab.compiled.simd import (
    WIDTH_1,
    WIDTH_8,
    Vector,
    Width,
    add,
    cast_like,
    fma,
    load,
    load_scalar,
    make_width,
    multiply,
    prefetch,
    splat,
    store,
    sum_subvectors,
)
from dgetlab.core.arrays import CACHE_LINE_BYTES, Floats, Integers
from dgetlab.problem.linear.formats import (
    BLOCK_ROWS,
    CsrMatrix,
    DenseMatrix,
    add_entry_product,
    overload_by_format,
)

CSR_PREFETCH_ROWS = 8  # the prefetch distance
DENSE_BLOCK_BYTES = 2**15  # a block then stays in the fastest caches between the two products
MAX_SIMD_WIDTH = 16
MIN_VECTORS_PER_ROW = 8  # MAX_SIMD_WIDTH is faster only if a row holds this many vectors
MAX_FUSED_ROWS = 8  # rows per pass of the dense `rmatvec`; the hardware prefetcher tracks no more streams
# A vector that is loaded from this array at a suitable offset masks all but the last elements of another.
_TAIL_MASKS = np.repeat([0.0, 1.0], MAX_SIMD_WIDTH)


def select_simd_width(matrix: DenseMatrix | CsrMatrix) -> Width:
    """Return the `simd_width` argument of the products for `matrix`."""
    feature_count = matrix.values.shape[1] if isinstance(matrix, DenseMatrix) else 1
    if feature_count >= MIN_VECTORS_PER_ROW * MAX_SIMD_WIDTH:
        return make_width(MAX_SIMD_WIDTH)
    return WIDTH_8 if feature_count >= len(WIDTH_8) else WIDTH_1


def select_block_rows(values: NDArray[Any]) -> int:
    """Return the rows of one block of the dense `values`. As a multiple of MAX_FUSED_ROWS, it changes no sum."""
    group_count = DENSE_BLOCK_BYTES // (MAX_FUSED_ROWS * values[0].nbytes)
    return min(BLOCK_ROWS, MAX_FUSED_ROWS * max(1, group_count))


@inline_kernel
def _prefetch_range(array: NDArray[Any], start: int, count: int) -> None:
    elements_per_line = CACHE_LINE_BYTES // array.itemsize
    for k in range(0, count + elements_per_line - 1, elements_per_line):
        prefetch(array, start + k)


@inline_kernel
def prefetch_csr_row(matrix: CsrMatrix, values: Floats | None, row: int) -> None:
    start = load_scalar(matrix.indptr, row)
    if values is None:
        prefetch(matrix.columns, start)
    else:
        entry_count = load_scalar(matrix.indptr, row + 1) - start
        _prefetch_range(matrix.columns, start, entry_count)
        _prefetch_range(values, start, entry_count)


def _matvec_csr(
    matrix: CsrMatrix,
    row_indices: Integers,
    next_rows: Integers,
    point_offsets: Integers,
    points: tuple[Floats, ...],
    scores: Floats,
    simd_width: Width,
) -> None:
    for index in range(-CSR_PREFETCH_ROWS, len(row_indices)):
        if index + CSR_PREFETCH_ROWS < len(row_indices):
            prefetch_csr_row(matrix, matrix.values, load_scalar(row_indices, index + CSR_PREFETCH_ROWS))
        if index < 0:
            continue
        row = load_scalar(row_indices, index)
        entry = load_scalar(matrix.indptr, row)
        stop = load_scalar(matrix.indptr, row + 1)
        first_score = second_score = splat(0.0, WIDTH_1)
        while entry < stop:
            offset = load_scalar(point_offsets, index) + np.int64(load_scalar(matrix.columns, entry))
            weight = load(points[0], offset, WIDTH_1)
            first_score = add_entry_product(first_score, matrix.values, entry, weight, WIDTH_1)
            if len(points) == 2:
                weight = load(points[-1], offset, WIDTH_1)
                second_score = add_entry_product(second_score, matrix.values, entry, weight, WIDTH_1)
            entry += 1
        # With one point, the second store overwrites the first.
        store(scores, (index + 1) * len(points) - 1, second_score)
        store(scores, index * len(points), first_score)


def _rmatvec_csr(
    matrix: CsrMatrix,
    row_indices: Integers,
    next_rows: Integers,
    point_offsets: Integers,
    slopes: Floats,
    out: Floats,
    simd_width: Width,
) -> None:
    for index in range(len(row_indices)):
        row = load_scalar(row_indices, index)
        entry = load_scalar(matrix.indptr, row)
        stop = load_scalar(matrix.indptr, row + 1)
        slope = load(slopes, index, WIDTH_1)
        point_offset = load_scalar(point_offsets, index)
        while entry < stop:
            offset = point_offset + np.int64(load_scalar(matrix.columns, entry))
            store(
                out,
                offset,
                add_entry_product(load(out, offset, WIDTH_1), matrix.values, entry, slope, WIDTH_1),
            )
            entry += 1


@inline_kernel
def _load_values(matrix: DenseMatrix, offset: int, reference: Floats, simd_width: Width) -> Vector:
    """Load a vector of `matrix.values` in the dtype of `reference`."""
    return cast_like(load(matrix.values, offset, simd_width), reference)


@inline_kernel
def _get_tail(feature_count: int, simd_width: Width) -> tuple[int, Vector]:
    """Return the start of a row's last vector, and a mask that is 0 where it overlaps the previous vector."""
    tail_length = (feature_count - 1) % len(simd_width) + 1
    mask = load(_TAIL_MASKS, len(_TAIL_MASKS) // 2 - len(simd_width) + tail_length, simd_width)
    return feature_count - len(simd_width), mask


def _matvec_dense(
    matrix: DenseMatrix,
    row_indices: Integers,
    next_rows: Integers,
    point_offsets: Integers,
    points: tuple[Floats, ...],
    scores: Floats,
    simd_width: Width,
) -> None:
    row_count = len(row_indices)
    feature_count = matrix.values.shape[1]
    tail_start, tail_mask = _get_tail(feature_count, simd_width)
    scale = splat(matrix.scale, WIDTH_1)
    for index in range(row_count):
        row_offset = load_scalar(row_indices, index) * feature_count
        point_offset = load_scalar(point_offsets, index)
        prefetch_offset = load_scalar(next_rows, index) * feature_count
        values = multiply(_load_values(matrix, row_offset + tail_start, scores, simd_width), tail_mask)
        first_sums = multiply(values, load(points[0], point_offset + tail_start, simd_width))
        second_sums = multiply(values, load(points[-1], point_offset + tail_start, simd_width))
        k = 0
        while k < tail_start:
            prefetch(matrix.values, prefetch_offset + k // 2)
            values = _load_values(matrix, row_offset + k, scores, simd_width)
            first_sums = fma(values, load(points[0], point_offset + k, simd_width), first_sums)
            if len(points) == 2:
                second_sums = fma(values, load(points[-1], point_offset + k, simd_width), second_sums)
            k += len(simd_width)
        if len(points) == 2:
            store(scores, 2 * index + 1, multiply(sum_subvectors(second_sums, WIDTH_1), scale))
        store(scores, index * len(points), multiply(sum_subvectors(first_sums, WIDTH_1), scale))


@inline_kernel
def _add_scaled_row(
    total: Vector,
    matrix: DenseMatrix,
    row_indices: Integers,
    slopes: Floats,
    index: int,
    column: int,
    simd_width: Width,
) -> Vector:
    slope = splat(load_scalar(slopes, index), simd_width)
    offset = load_scalar(row_indices, index) * matrix.values.shape[1] + column
    return fma(slope, _load_values(matrix, offset, slopes, simd_width), total)


@inline_kernel
def _sum_scaled_rows(
    matrix: DenseMatrix,
    row_indices: Integers,
    slopes: Floats,
    start: int,
    stop: int,
    column: int,
    simd_width: Width,
) -> Vector:
    """Return Σ slopes[j] · v_j over start ≤ j < stop, for the vector of features that starts at `column`."""
    even_sum = odd_sum = splat(0.0, simd_width)
    index = start
    while index + 1 < stop:
        even_sum = _add_scaled_row(even_sum, matrix, row_indices, slopes, index, column, simd_width)
        odd_sum = _add_scaled_row(odd_sum, matrix, row_indices, slopes, index + 1, column, simd_width)
        index += 2
    if index < stop:
        even_sum = _add_scaled_row(even_sum, matrix, row_indices, slopes, index, column, simd_width)
    return add(even_sum, odd_sum)


def _rmatvec_dense(
    matrix: DenseMatrix,
    row_indices: Integers,
    next_rows: Integers,
    point_offsets: Integers,
    slopes: Floats,
    out: Floats,
    simd_width: Width,
) -> None:
    feature_count = matrix.values.shape[1]
    tail_start, tail_mask = _get_tail(feature_count, simd_width)
    scale = splat(matrix.scale, simd_width)
    start = 0
    while start < len(row_indices):
        # Consecutive rows with the same output vector share each load and store of it.
        offset = load_scalar(point_offsets, start)
        stop = start + 1
        while (
            stop < min(len(row_indices), start + MAX_FUSED_ROWS)
            and load_scalar(point_offsets, stop) == offset
        ):
            stop += 1
        k = 0
        while k < tail_start:
            for index in range(start, stop):
                prefetch(
                    matrix.values, load_scalar(next_rows, index) * feature_count + (feature_count + k) // 2
                )
            total = _sum_scaled_rows(matrix, row_indices, slopes, start, stop, k, simd_width)
            store(out, offset + k, fma(total, scale, load(out, offset + k, simd_width)))
            k += len(simd_width)
        for index in range(start, stop):
            prefetch(matrix.values, (load_scalar(next_rows, index) + 1) * feature_count - 1)
        total = _sum_scaled_rows(matrix, row_indices, slopes, start, stop, tail_start, simd_width)
        tail_offset = offset + tail_start
        store(out, tail_offset, fma(total, multiply(scale, tail_mask), load(out, tail_offset, simd_width)))
        start = stop


def _prefetch_dense_row_start(matrix: DenseMatrix, row: int) -> None:
    prefetch(matrix.values, row * matrix.values.shape[1])


def _prefetch_csr_row_start(matrix: CsrMatrix, row: int) -> None:
    prefetch(matrix.indptr, row)


prefetch_row_start = overload_by_format(
    {DenseMatrix: _prefetch_dense_row_start, CsrMatrix: _prefetch_csr_row_start}
)
matvec = overload_by_format({DenseMatrix: _matvec_dense, CsrMatrix: _matvec_csr})
rmatvec = overload_by_format({DenseMatrix: _rmatvec_dense, CsrMatrix: _rmatvec_csr})
