"""The kernels of the models. No result depends on what an earlier call left in the tile.

A strip is len(strip_width) consecutive outputs of a layer, from `first_output` on. The tile holds one strip of one
point's weights or gradient, feature by feature. A run is len(run_width) consecutive features, which a kernel processes
in one step; len(run_weights_width) is the number of a run's elements in the tile.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgetlab.compiled.elementary import exp
from dgetlab.compiled.jit import inline_kernel, kernel
from dgetlab.compiled.simd import (
    Vector,
    Width,
    cast_like,
    fma,
    load,
    load_scalar,
    prefetch,
    repeat_elements,
    repeat_vector,
    splat,
    store,
    sum_subvectors,
)
from dgetlab.core.arrays import CACHE_LINE_BYTES, Floats, Integers
from dgetlab.problem.models.base import FloatArray

PREFETCH_ROWS = 6


class RunMatrix(NamedTuple):
    """A BSR matrix whose entries are runs. Its elements are `scale * values`."""

    indptr: Integers
    columns: NDArray[np.unsignedinteger]  # in units of runs
    values: NDArray[Any]
    scale: float
    feature_count: int
    run_width: Width
    entries_per_cache_line: int


@inline_kernel
def _prefetch_rows(matrix: RunMatrix, rows: Integers, index: int) -> None:
    """Prefetch the rows after rows.flat[index], because a batch's rows are at random addresses."""
    if index + 2 * PREFETCH_ROWS < rows.size:
        prefetch(matrix.indptr, load_scalar(rows, index + 2 * PREFETCH_ROWS))
    if index + PREFETCH_ROWS < rows.size:
        row = load_scalar(rows, index + PREFETCH_ROWS)
        entry = load_scalar(matrix.indptr, row)
        stop = load_scalar(matrix.indptr, row + 1)
        while entry < stop + matrix.entries_per_cache_line:
            prefetch(matrix.values, entry * len(matrix.run_width))
            prefetch(matrix.columns, entry)
            entry += matrix.entries_per_cache_line


@inline_kernel
def _load_run_values(matrix: RunMatrix, entry: int, tile: FloatArray, strip_width: Width) -> Vector:
    """Return an entry's values in the dtype of `tile`, each repeated for every output of the strip."""
    values = load(matrix.values, entry * len(matrix.run_width), matrix.run_width)
    return repeat_elements(cast_like(values, tile), strip_width)


@inline_kernel
def _clear_tile(tile: FloatArray, start_feature: int, matrix: RunMatrix, strip_width: Width) -> None:
    """Write zeros from `start_feature` to the end of the last run."""
    stop_feature = matrix.feature_count + len(matrix.run_width)
    for k in range(start_feature * len(strip_width), stop_feature * len(strip_width)):
        store(tile, k, 0.0)


@inline_kernel
def _get_strip_ranges(matrix: RunMatrix, output_count: int, strip_width: Width) -> tuple[int, int]:
    """Return the number and the length of the contiguous ranges that a strip's weights occupy in a point."""
    if len(strip_width) == output_count:
        return 1, matrix.feature_count * output_count
    return matrix.feature_count, len(strip_width)


@kernel
def write_strip_scores(
    matrix: RunMatrix,
    rows: Integers,
    x: Floats,
    first_output: int,
    strip_width: Width,
    run_weights_width: Width,
    tile: FloatArray,
    scores: FloatArray,
) -> None:
    """Write one strip of `scores`, of shape (points, rows, outputs), for `rows` of shape (points, rows)."""
    point_count, row_count = rows.shape
    output_count = scores.shape[2]
    range_count, range_length = _get_strip_ranges(matrix, output_count, strip_width)
    zero = cast_like(splat(0.0, strip_width), tile)
    scale = cast_like(splat(matrix.scale, strip_width), tile)
    _clear_tile(tile, matrix.feature_count, matrix, strip_width)
    for point in range(point_count):
        weights = x[point]
        for range_index in range(range_count):
            for k in range(range_length):
                weight = load_scalar(weights, range_index * output_count + first_output + k)
                store(tile, range_index * range_length + k, weight)
        for index in range(point * row_count, (point + 1) * row_count):
            _prefetch_rows(matrix, rows, index)
            total = repeat_vector(zero, matrix.run_width)
            row = load_scalar(rows, index)
            for entry in range(load_scalar(matrix.indptr, row), load_scalar(matrix.indptr, row + 1)):
                offset = load_scalar(matrix.columns, entry) * len(run_weights_width)
                values = _load_run_values(matrix, entry, tile, strip_width)
                total = fma(values, load(tile, offset, run_weights_width), total)
            store(
                scores,
                index * output_count + first_output,
                fma(sum_subvectors(total, strip_width), scale, zero),
            )


@kernel
def write_strip_gradient(
    matrix: RunMatrix,
    rows: Integers,
    output_gradients: FloatArray,
    first_output: int,
    strip_width: Width,
    run_weights_width: Width,
    tile: FloatArray,
    out: Floats,
) -> None:
    """Write one strip of each point's Σ_j v_j · output_gradients[j]ᵀ over its rows v_j."""
    point_count, row_count = rows.shape
    output_count = output_gradients.shape[2]
    range_count, range_length = _get_strip_ranges(matrix, output_count, strip_width)
    zero = cast_like(splat(0.0, strip_width), tile)
    scale = cast_like(splat(matrix.scale, strip_width), tile)
    _clear_tile(tile, 0, matrix, strip_width)
    for point in range(point_count):
        for index in range(point * row_count, (point + 1) * row_count):
            _prefetch_rows(matrix, rows, index)
            output_gradient = load(output_gradients, index * output_count + first_output, strip_width)
            coefficients = repeat_vector(fma(output_gradient, scale, zero), matrix.run_width)
            row = load_scalar(rows, index)
            for entry in range(load_scalar(matrix.indptr, row), load_scalar(matrix.indptr, row + 1)):
                offset = load_scalar(matrix.columns, entry) * len(run_weights_width)
                values = _load_run_values(matrix, entry, tile, strip_width)
                store(tile, offset, fma(values, coefficients, load(tile, offset, run_weights_width)))
        gradient = out[point]
        for range_index in range(range_count):
            for k in range(range_length):
                tile_offset = range_index * range_length + k
                store(gradient, range_index * output_count + first_output + k, load_scalar(tile, tile_offset))
                store(tile, tile_offset, 0.0)


@kernel
def differentiate_cross_entropy(scores: Floats, labels: Integers, losses: Floats) -> None:
    """Overwrite `scores` with the gradient of each point's mean cross-entropy with respect to them.

    Args:
        scores: The logits, of shape (points, rows, classes).
        labels: The class indices, of shape (points, rows).
        losses: An output array of shape (points,) for the mean losses, or an empty array to skip them.
    """
    point_count, row_count, class_count = scores.shape
    for point in range(point_count):
        point_offset = point * row_count * class_count
        loss = 0.0
        for row in range(row_count):
            offset = point_offset + row * class_count
            max_score = -math.inf
            for k in range(class_count):
                score = load_scalar(scores, offset + k)
                max_score = score if score > max_score else max_score
            for k in range(class_count):
                store(scores, offset + k, load_scalar(scores, offset + k) - max_score)
            loss -= load_scalar(scores, offset + labels[point, row])
        for k in range(row_count * class_count):
            store(scores, point_offset + k, exp(load_scalar(scores, point_offset + k)))
        for row in range(row_count):
            offset = point_offset + row * class_count
            total = 0.0
            for k in range(class_count):
                total += load_scalar(scores, offset + k)
            factor = 1 / (total * row_count)
            for k in range(class_count):
                store(scores, offset + k, load_scalar(scores, offset + k) * factor)
            scores[point, row, labels[point, row]] -= 1 / row_count
            if losses.size:
                loss += math.log(total)
        if losses.size:
            losses[point] = loss / row_count


@kernel
def gather_rows(matrix: NDArray[Any], divisor: np.floating, rows: Integers, out: FloatArray) -> None:
    """Compute out = matrix[rows] / divisor, for a dense matrix."""
    feature_count = matrix.shape[1]
    for index in range(len(rows)):
        if index + PREFETCH_ROWS < len(rows):
            for k in range(0, feature_count, CACHE_LINE_BYTES // matrix.itemsize):
                prefetch(matrix, load_scalar(rows, index + PREFETCH_ROWS) * feature_count + k)
        offset = load_scalar(rows, index) * feature_count
        for k in range(feature_count):
            store(out, index * feature_count + k, load_scalar(matrix, offset + k) / divisor)
