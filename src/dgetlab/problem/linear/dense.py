"""The products of `tiled` for consecutive dense rows.

A SIMD vector spans the points. If there are too few points to fill it, it also spans consecutive features. Each sum
has the same order in both cases, so the results are identical.
"""

from dgetlab.compiled.jit import inline_kernel
from dgetlab.compiled.simd import (
    WIDTH_8,
    Vector,
    Width,
    add,
    fma,
    load,
    load_scalar,
    make_width,
    prefetch,
    repeat_elements,
    repeat_vector,
    splat,
    store,
    sum_subvectors,
)
from dgetlab.compiled.simd_layouts import load_planar, store_planar
from dgetlab.core.arrays import Floats, Integers
from dgetlab.problem.linear.formats import BLOCK_ROWS, DenseMatrix, add_entry_product, load_four, store_four

# From MIN_SPLIT_FEATURES on, a score is (s0 + s2) + (s1 + s3), where s_j sums the products of the features k ≡ j mod 4.
MIN_SPLIT_FEATURES = 32
_WIDTH_4 = make_width(4)
LINE_ELEMENTS = len(WIDTH_8)  # the float64 values in a cache line

type FourOffsets = tuple[int, int, int, int]
type FourVectors = tuple[Vector, Vector, Vector, Vector]


@inline_kernel
def _get_four_row_offsets(matrix: DenseMatrix, row_indices: Integers, index: int) -> FourOffsets:
    """Return the flat offsets of the rows row_indices[index : index + 4], padded with the last row."""
    last_index = len(row_indices) - 1
    feature_count = matrix.values.shape[1]
    return (
        load_scalar(row_indices, index) * feature_count,
        load_scalar(row_indices, min(index + 1, last_index)) * feature_count,
        load_scalar(row_indices, min(index + 2, last_index)) * feature_count,
        load_scalar(row_indices, min(index + 3, last_index)) * feature_count,
    )


@inline_kernel
def _add_four(a: FourVectors, b: FourVectors) -> FourVectors:
    return add(a[0], b[0]), add(a[1], b[1]), add(a[2], b[2]), add(a[3], b[3])


@inline_kernel
def _add_feature_products(
    totals: FourVectors,
    matrix: DenseMatrix,
    offsets: FourOffsets,
    features: range,
    tile: Floats,
    simd_width: Width,
) -> FourVectors:
    """Add the products of `features` to the `totals` of four rows, which share each load from the tile."""
    sum0, sum1, sum2, sum3 = totals
    for k in features:
        weights = load_planar(tile, k, simd_width)
        sum0 = add_entry_product(sum0, matrix.values, offsets[0] + k, weights, simd_width)
        sum1 = add_entry_product(sum1, matrix.values, offsets[1] + k, weights, simd_width)
        sum2 = add_entry_product(sum2, matrix.values, offsets[2] + k, weights, simd_width)
        sum3 = add_entry_product(sum3, matrix.values, offsets[3] + k, weights, simd_width)
    return sum0, sum1, sum2, sum3


@inline_kernel
def _sum_split_many_points(
    matrix: DenseMatrix, offsets: FourOffsets, stop: int, tile: Floats, simd_width: Width
) -> FourVectors:
    """Return four rows' scores over the first `stop` features. The partial sums are computed one after another."""
    zero = splat(0.0, simd_width)
    totals = zeros = (zero, zero, zero, zero)
    for parity in range(2):
        pair_sums = zeros
        for start in range(parity, 4, 2):
            partial_sums = _add_feature_products(
                zeros, matrix, offsets, range(start, stop, 4), tile, simd_width
            )
            pair_sums = _add_four(pair_sums, partial_sums)
        totals = _add_four(totals, pair_sums)
    return totals


@inline_kernel
def _add_four_products(
    total: Vector, matrix: DenseMatrix, entry: int, weights: Vector, simd_width: Width
) -> Vector:
    return fma(repeat_elements(load(matrix.values, entry, _WIDTH_4), simd_width), weights, total)


@inline_kernel
def _sum_split_few_points(
    matrix: DenseMatrix,
    offsets: FourOffsets,
    stop: int,
    prefetch_offset: int,
    tile: Floats,
    simd_width: Width,
) -> FourVectors:
    """Return what `_sum_split_many_points` returns, with all partial sums of a row in one vector.

    Two rows are prefetched, from `prefetch_offset` on.
    """
    sum0 = sum1 = sum2 = sum3 = repeat_vector(splat(0.0, simd_width), _WIDTH_4)
    for k in range(0, stop, 4):
        prefetch(matrix.values, prefetch_offset + 2 * k)
        weights = load(tile, k * len(simd_width), sum0)
        sum0 = _add_four_products(sum0, matrix, offsets[0] + k, weights, simd_width)
        sum1 = _add_four_products(sum1, matrix, offsets[1] + k, weights, simd_width)
        sum2 = _add_four_products(sum2, matrix, offsets[2] + k, weights, simd_width)
        sum3 = _add_four_products(sum3, matrix, offsets[3] + k, weights, simd_width)
    return (
        sum_subvectors(sum0, simd_width),
        sum_subvectors(sum1, simd_width),
        sum_subvectors(sum2, simd_width),
        sum_subvectors(sum3, simd_width),
    )


def matvec(
    matrix: DenseMatrix,
    row_indices: Integers,
    tile: Floats,
    scores: Floats,
    chunk_list: Integers,
    simd_width: Width,
    stride: int,
) -> None:
    feature_count = matrix.values.shape[1]
    split_count = feature_count - feature_count % 4 if feature_count >= MIN_SPLIT_FEATURES else 0
    zero = splat(0.0, simd_width)
    for index in range(0, len(row_indices), 4):
        offsets = _get_four_row_offsets(matrix, row_indices, index)
        totals = (zero, zero, zero, zero)
        if split_count and len(simd_width) < 4:
            prefetch_offset = (load_scalar(row_indices, 0) + BLOCK_ROWS + index // 2) * feature_count
            totals = _sum_split_few_points(matrix, offsets, split_count, prefetch_offset, tile, simd_width)
        elif split_count:
            totals = _sum_split_many_points(matrix, offsets, split_count, tile, simd_width)
        totals = _add_feature_products(
            totals, matrix, offsets, range(split_count, feature_count), tile, simd_width
        )
        store_four(scores, index, stride, totals[0], totals[1], totals[2], totals[3])


@inline_kernel
def _add_eight_products(
    total: Vector, matrix: DenseMatrix, entry: int, slope: Vector, simd_width: Width
) -> Vector:
    values = repeat_elements(load(matrix.values, entry, WIDTH_8), simd_width)
    return fma(values, repeat_vector(slope, WIDTH_8), total)


def rmatvec(
    matrix: DenseMatrix,
    row_indices: Integers,
    slopes: Floats,
    sums: Floats,
    chunk_list: Integers,
    simd_width: Width,
    stride: int,
) -> None:
    row_count = len(row_indices)
    feature_count = matrix.values.shape[1]
    vectorized_count = feature_count - feature_count % LINE_ELEMENTS if len(simd_width) < LINE_ELEMENTS else 0
    for padding_index in range(row_count, (row_count + 3) // 4 * 4):
        store(slopes, padding_index * stride, splat(0.0, simd_width))
    for index in range(0, row_count, 4):
        offsets = _get_four_row_offsets(matrix, row_indices, index)
        slope0, slope1, slope2, slope3 = load_four(slopes, index, simd_width, stride)
        # `matvec` prefetches the first half of the next block, and this prefetches the second.
        prefetch_row = load_scalar(row_indices, 0) + BLOCK_ROWS + BLOCK_ROWS // 2 + index // 2
        prefetch_offset = prefetch_row * feature_count
        for k in range(0, vectorized_count, LINE_ELEMENTS):
            prefetch(matrix.values, prefetch_offset + 2 * k)
            prefetch(matrix.values, prefetch_offset + 2 * k + LINE_ELEMENTS)
            totals = load(sums, k * len(simd_width), repeat_elements(slope0, WIDTH_8))
            totals = _add_eight_products(totals, matrix, offsets[0] + k, slope0, simd_width)
            totals = _add_eight_products(totals, matrix, offsets[1] + k, slope1, simd_width)
            totals = _add_eight_products(totals, matrix, offsets[2] + k, slope2, simd_width)
            totals = _add_eight_products(totals, matrix, offsets[3] + k, slope3, simd_width)
            store(sums, k * len(simd_width), totals)
        for k in range(vectorized_count, feature_count):
            total = load_planar(sums, k, simd_width)
            total = add_entry_product(total, matrix.values, offsets[0] + k, slope0, simd_width)
            total = add_entry_product(total, matrix.values, offsets[1] + k, slope1, simd_width)
            total = add_entry_product(total, matrix.values, offsets[2] + k, slope2, simd_width)
            total = add_entry_product(total, matrix.values, offsets[3] + k, slope3, simd_width)
            store_planar(sums, k, total)
