"""The two matrix products of a gradient, on a tile.

For up to BLOCK_ROWS selected rows v_j, `matvec` sets scores[j] = v_jᵀ tile, and `rmatvec` adds v_j · slopes[j] to
the sums. A tile holds len(simd_width) points as one SIMD vector per feature, in the layout of `load_planar`, and so
do the sums. Consecutive rows' scores and slopes are `stride` apart, which is the number of points in use. Thus no
loss is evaluated for padding, and a row's vector may overlap the next row's. Only the chunked format accepts rows
that are not consecutive.
"""

import numpy as np

from dgetlab.compiled.jit import inline_kernel
from dgetlab.compiled.simd import WIDTH_8, Vector, Width, add, load, load_scalar, prefetch, splat, store
from dgetlab.compiled.simd_layouts import load_planar, store_planar
from dgetlab.core.arrays import Floats, Integers
from dgetlab.problem.linear import dense
from dgetlab.problem.linear.formats import (
    BLOCK_INDEX_BITS,
    BLOCK_ROWS,
    CHUNK_ENTRIES,
    SLICE_ROWS,
    ChunkedEllMatrix,
    DenseMatrix,
    EllMatrix,
    SlicedEllMatrix,
    add_entry_product,
    load_four,
    overload_by_format,
    store_four,
)

_CHUNK_INCREMENTS = np.arange(len(WIDTH_8)) << BLOCK_INDEX_BITS


@inline_kernel
def locate_point(point: int, tile: Floats, simd_width: Width) -> tuple[int, int]:
    """Return the offset of a point's first feature in `tile`, and the stride between its features."""
    segment_start = point - point % len(WIDTH_8) if len(simd_width) > len(WIDTH_8) else 0
    plane_offset = segment_start * (tile.size // len(simd_width))
    return plane_offset + point - segment_start, min(len(WIDTH_8), len(simd_width) - segment_start)


@inline_kernel
def expand_pairs(tile: Floats, pairs: Integers, feature_count: int, simd_width: Width) -> None:
    """Set column feature_count + k of `tile` to the sum of the two columns in pairs[k]."""
    for k in range(len(pairs)):
        first = load_planar(tile, load_scalar(pairs, 2 * k), simd_width)
        second = load_planar(tile, load_scalar(pairs, 2 * k + 1), simd_width)
        store_planar(tile, feature_count + k, add(first, second))


@inline_kernel
def reduce_pairs(sums: Floats, pairs: Integers, feature_count: int, simd_width: Width) -> None:
    """Apply the transpose of `expand_pairs`: add each pair's sum to those of its two columns."""
    for k in range(len(pairs) - 1, -1, -1):
        pair_sum = load_planar(sums, feature_count + k, simd_width)
        for member in range(2):
            column = load_scalar(pairs, 2 * k + member)
            store_planar(sums, column, add(load_planar(sums, column, simd_width), pair_sum))


@inline_kernel
def _gather_entry(total: Vector, matrix: EllMatrix, entry: int, tile: Floats, simd_width: Width) -> Vector:
    weights = load_planar(tile, load_scalar(matrix.columns, entry), simd_width)
    return add_entry_product(total, matrix.values, entry, weights, simd_width)


@inline_kernel
def _scatter_entry(slope: Vector, matrix: EllMatrix, entry: int, sums: Floats, simd_width: Width) -> None:
    column = load_scalar(matrix.columns, entry)
    total = load_planar(sums, column, simd_width)
    store_planar(sums, column, add_entry_product(total, matrix.values, entry, slope, simd_width))


def _matvec_sliced(
    matrix: SlicedEllMatrix,
    row_indices: Integers,
    tile: Floats,
    scores: Floats,
    chunk_list: Integers,
    simd_width: Width,
    stride: int,
) -> None:
    for index in range(0, len(row_indices), SLICE_ROWS):
        slice_index = load_scalar(row_indices, index) // SLICE_ROWS
        entry = load_scalar(matrix.indptr, slice_index)
        stop = load_scalar(matrix.indptr, slice_index + 1)
        sum0 = sum1 = sum2 = sum3 = splat(0.0, simd_width)
        while entry < stop:
            sum0 = _gather_entry(sum0, matrix, entry, tile, simd_width)
            sum1 = _gather_entry(sum1, matrix, entry + 1, tile, simd_width)
            sum2 = _gather_entry(sum2, matrix, entry + 2, tile, simd_width)
            sum3 = _gather_entry(sum3, matrix, entry + 3, tile, simd_width)
            entry += SLICE_ROWS
        store_four(scores, index, stride, sum0, sum1, sum2, sum3)


def _rmatvec_sliced(
    matrix: SlicedEllMatrix,
    row_indices: Integers,
    slopes: Floats,
    sums: Floats,
    chunk_list: Integers,
    simd_width: Width,
    stride: int,
) -> None:
    for index in range(0, len(row_indices), SLICE_ROWS):
        slice_index = load_scalar(row_indices, index) // SLICE_ROWS
        entry = load_scalar(matrix.indptr, slice_index)
        stop = load_scalar(matrix.indptr, slice_index + 1)
        slope0, slope1, slope2, slope3 = load_four(slopes, index, simd_width, stride)
        while entry < stop:
            _scatter_entry(slope0, matrix, entry, sums, simd_width)
            _scatter_entry(slope1, matrix, entry + 1, sums, simd_width)
            _scatter_entry(slope2, matrix, entry + 2, sums, simd_width)
            _scatter_entry(slope3, matrix, entry + 3, sums, simd_width)
            entry += SLICE_ROWS


@inline_kernel
def _gather_chunk(matrix: ChunkedEllMatrix, chunk: int, tile: Floats, simd_width: Width) -> Vector:
    even_sum = odd_sum = splat(-0.0, simd_width)  # two accumulators halve the dependency chain
    for offset in range(0, CHUNK_ENTRIES, 2):
        even_sum = _gather_entry(even_sum, matrix, chunk * CHUNK_ENTRIES + offset, tile, simd_width)
        odd_sum = _gather_entry(odd_sum, matrix, chunk * CHUNK_ENTRIES + offset + 1, tile, simd_width)
    return add(even_sum, odd_sum)


@inline_kernel
def _scatter_chunk(
    slope: Vector, matrix: ChunkedEllMatrix, chunk: int, sums: Floats, simd_width: Width
) -> None:
    for offset in range(CHUNK_ENTRIES):
        _scatter_entry(slope, matrix, chunk * CHUNK_ENTRIES + offset, sums, simd_width)


@inline_kernel
def _list_overflow_chunks(matrix: ChunkedEllMatrix, row_indices: Integers, chunk_list: Integers) -> None:
    """Write the selected rows' overflow chunks to chunk_list[1:end], and `end` to chunk_list[0].

    An item is chunk << BLOCK_INDEX_BITS | index, where `index` is the row's index in `row_indices`. No branch
    depends on the length of a random row, because a misprediction takes as long as the row's product.
    """
    long_row_indices = chunk_list[-BLOCK_ROWS:]
    long_row_count = 0
    for index in range(len(row_indices)):
        store(long_row_indices, long_row_count, index)
        long_row_count += load_scalar(matrix.has_overflow, load_scalar(row_indices, index))
    end = 1
    for k in range(long_row_count):
        index = load_scalar(long_row_indices, k)
        row = load_scalar(row_indices, index)
        start = int(np.int64(load_scalar(matrix.indptr, row)))
        stop = int(np.int64(load_scalar(matrix.indptr, row + 1)))
        prefetch(matrix.columns, start * CHUNK_ENTRIES)
        written_count = 0
        while True:  # writes eight items at a time; the next row overwrites any excess
            first_item = splat((start + written_count) << BLOCK_INDEX_BITS | index, WIDTH_8)
            store(chunk_list, end + written_count, add(first_item, load(_CHUNK_INCREMENTS, 0, WIDTH_8)))
            written_count += len(WIDTH_8)
            if written_count >= stop - start:
                break
        end += stop - start
    chunk_list[0] = end


def _matvec_chunked(
    matrix: ChunkedEllMatrix,
    row_indices: Integers,
    tile: Floats,
    scores: Floats,
    chunk_list: Integers,
    simd_width: Width,
    stride: int,
) -> None:
    _list_overflow_chunks(matrix, row_indices, chunk_list)  # `rmatvec` reuses the list
    for index in range(len(row_indices)):
        store(
            scores, index * stride, _gather_chunk(matrix, load_scalar(row_indices, index), tile, simd_width)
        )
    for k in range(1, chunk_list[0]):
        item = load_scalar(chunk_list, k)
        chunk = item >> BLOCK_INDEX_BITS
        offset = (item & (BLOCK_ROWS - 1)) * stride
        store(
            scores,
            offset,
            add(load(scores, offset, simd_width), _gather_chunk(matrix, chunk, tile, simd_width)),
        )


def _rmatvec_chunked(
    matrix: ChunkedEllMatrix,
    row_indices: Integers,
    slopes: Floats,
    sums: Floats,
    chunk_list: Integers,
    simd_width: Width,
    stride: int,
) -> None:
    for index in range(len(row_indices)):
        slope = load(slopes, index * stride, simd_width)
        _scatter_chunk(slope, matrix, load_scalar(row_indices, index), sums, simd_width)
    for k in range(1, chunk_list[0]):
        item = load_scalar(chunk_list, k)
        chunk = item >> BLOCK_INDEX_BITS
        offset = (item & (BLOCK_ROWS - 1)) * stride
        _scatter_chunk(load(slopes, offset, simd_width), matrix, chunk, sums, simd_width)


matvec = overload_by_format(
    {DenseMatrix: dense.matvec, SlicedEllMatrix: _matvec_sliced, ChunkedEllMatrix: _matvec_chunked}
)
rmatvec = overload_by_format(
    {DenseMatrix: dense.rmatvec, SlicedEllMatrix: _rmatvec_sliced, ChunkedEllMatrix: _rmatvec_chunked}
)
