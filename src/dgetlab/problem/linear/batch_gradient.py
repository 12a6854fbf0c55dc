"""The kernels for a linear objective's gradient over a batch. `workspace` states the rules for their arguments.

Both write Σ_p weights[p] · (the mean gradient at points[p] over the batch) to `out`, for one or two points.
`batch_indices` holds indices within each node's rows, of shape (lanes, nodes, batch).
"""

from typing import NamedTuple

import numpy as np

from dgetlab.compiled.elementwise import call_loop
from dgetlab.compiled.jit import inline_kernel, kernel
from dgetlab.compiled.simd import WIDTH_1, Width, fma, load_scalar, prefetch, splat, store
from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.problem.linear import direct, tiled
from dgetlab.problem.linear.formats import (
    BLOCK_ROWS,
    CHUNK_ENTRIES,
    ChunkedEllMatrix,
    CsrMatrix,
    DenseMatrix,
    PackedData,
)
from dgetlab.problem.linear.workspace import (
    CHUNK_LIST,
    LABELS,
    NEXT_OFFSETS,
    NEXT_ROWS,
    POINT_OFFSETS,
    POINTS,
    ROW_INDICES,
    SCORES,
    SUMS,
    TOTALS,
    VALUES,
    CompiledObjective,
    Workspace,
    fill_zeros,
    is_active,
    scale_rows,
)
from dgetlab.problem.regularizers import write_smooth_gradient


class TableBuffers(NamedTuple):
    """The arrays of a SAGA table's update. Each has the shape (nodes, lanes, batch), or is empty and ignored.

    A call with a table must select all nodes.
    """

    slopes: Floats = np.empty((0, 0, 0))  # receives each row's slope
    corrections: Floats = np.empty((0, 0, 0))  # is added to each row's weighted slope


@inline_kernel
def _compute_coefficients(
    workspace: Workspace,
    data: PackedData,
    objective: CompiledObjective,
    weights: tuple[float, ...],
    row_indices: Integers,
    batch_size: int,
    table: TableBuffers,
    table_offset: int,
) -> None:
    """Convert a block's SCORES to each row's coefficient in the gradient, which is written to TOTALS.

    `table_offset` is the flat index of the block's first row in the arrays of `table`.
    """
    scores = workspace.blocks[SCORES]
    labels = workspace.blocks[LABELS]
    slopes = workspace.blocks[VALUES]
    coefficients = workspace.blocks[TOTALS]
    point_count = len(weights)
    row_count = len(row_indices)
    row_weight = 1 / batch_size
    scale_rows(scores, data.row_scales, row_indices, point_count)
    for index in range(row_count):
        label = load_scalar(data.labels, load_scalar(row_indices, index))
        store(labels, index * point_count, splat(label, weights))
    call_loop(objective.slope_address, scores, labels, slopes, row_count * point_count)
    for index in range(row_count):
        slope = weights[0] * load_scalar(slopes, index * point_count)
        if point_count == 2:
            slope += weights[-1] * load_scalar(slopes, index * point_count + 1)
        store(coefficients, index, slope * row_weight)
    if table.slopes.size:
        for index in range(row_count):
            store(table.slopes, table_offset + index, load_scalar(slopes, index * point_count))
    if table.corrections.size:
        for index in range(row_count):
            correction = load_scalar(table.corrections, table_offset + index)
            store(coefficients, index, fma(correction, row_weight, load_scalar(coefficients, index)))
    scale_rows(coefficients, data.row_scales, row_indices, 1)


@inline_kernel
def _initialize_output(
    start_node: int,
    stop_node: int,
    objective: CompiledObjective,
    weights: tuple[float, ...],
    points: tuple[Floats, ...],
    active: Mask,
    out: Floats,
) -> None:
    """Write the smooth regularizers' gradient for the active nodes, and zeros for the others."""
    lane_count, node_count, feature_count = out.shape
    for lane in range(lane_count):
        start = (lane * node_count + start_node) * feature_count
        stop = start + (stop_node - start_node) * feature_count
        write_smooth_gradient(objective.penalty, objective.l2, weights, points, start, stop, out)
        for node in range(start_node, stop_node):
            if not is_active(active, lane, node):
                fill_zeros(out[lane, node], feature_count)


@kernel
def compute_tiled_batch(
    start_node: int,
    stop_node: int,
    workspace: Workspace,
    data: PackedData[ChunkedEllMatrix],
    objective: CompiledObjective,
    simd_width: Width,
    weights: tuple[float, ...],
    points: tuple[Floats, ...],
    batch_indices: Integers,
    active: Mask,
    table: TableBuffers,
    out: Floats,
) -> None:
    """Copy each node's points to a tile, and multiply there. len(simd_width) equals len(points)."""
    tile = workspace.tiles[POINTS]
    sums = workspace.tiles[SUMS]
    chunk_list = workspace.indices[CHUNK_LIST]
    lane_count, node_count, feature_count = out.shape
    point_count = len(points)
    batch_size = batch_indices.shape[2]
    _initialize_output(start_node, stop_node, objective, weights, points, active, out)
    for node in range(start_node, stop_node):
        first_row = data.node_bounds[node]
        for lane in range(lane_count):
            if not is_active(active, lane, node):
                continue
            first_point = points[0][lane, node]
            second_point = points[-1][lane, node]
            gradient = out[lane, node]
            for k in range(feature_count):
                store(tile, k * point_count, load_scalar(first_point, k))
                if point_count == 2:
                    store(tile, k * point_count + 1, load_scalar(second_point, k))
            tiled.expand_pairs(tile, data.pairs, feature_count, simd_width)
            fill_zeros(sums, data.tile_size)
            for start in range(0, batch_size, BLOCK_ROWS):
                row_indices = workspace.indices[ROW_INDICES][: min(BLOCK_ROWS, batch_size - start)]
                batch_offset = (lane * node_count + node) * batch_size + start
                for index in range(len(row_indices)):
                    row = first_row + load_scalar(batch_indices, batch_offset + index)
                    store(row_indices, index, row)
                    prefetch(data.matrix.columns, row * CHUNK_ENTRIES)
                    prefetch(data.labels, row)
                tiled.matvec(
                    data.matrix,
                    row_indices,
                    tile,
                    workspace.blocks[SCORES],
                    chunk_list,
                    simd_width,
                    point_count,
                )
                table_offset = (node * lane_count + lane) * batch_size + start
                _compute_coefficients(
                    workspace, data, objective, weights, row_indices, batch_size, table, table_offset
                )
                tiled.rmatvec(
                    data.matrix, row_indices, workspace.blocks[TOTALS], sums, chunk_list, WIDTH_1, 1
                )
            tiled.reduce_pairs(sums, data.pairs, feature_count, WIDTH_1)
            for k in range(feature_count):
                store(gradient, k, load_scalar(gradient, k) + load_scalar(sums, k))


class _Cursor(NamedTuple):
    """The next row that `_list_block` selects: the one at `start` in the batch of `node` in `lane`."""

    node: int
    lane: int
    start: int


@inline_kernel
def _list_block(
    cursor: _Cursor,
    stop_node: int,
    data: PackedData[DenseMatrix | CsrMatrix],
    batch_indices: Integers,
    active: Mask,
    feature_count: int,
    row_indices: Integers,
    point_offsets: Integers,
) -> tuple[int, _Cursor]:
    """List and prefetch one part of a large batch, or several complete batches. Return the row count and the cursor.

    All lanes of a node are adjacent, so a row that several of them draw is loaded from the cache.
    """
    lane_count, node_count, batch_size = batch_indices.shape
    node, lane, start = cursor
    row_count = 0
    while node < stop_node:
        part_size = min(data.block_rows, batch_size - start)
        if row_count + part_size > data.block_rows:
            break
        if is_active(active, lane, node):
            point_index = lane * node_count + node
            first_row = load_scalar(data.node_bounds, node)
            for k in range(part_size):
                row = first_row + load_scalar(batch_indices, point_index * batch_size + start + k)
                store(row_indices, row_count + k, row)
                store(point_offsets, row_count + k, point_index * feature_count)
                prefetch(data.labels, row)
                direct.prefetch_row_start(data.matrix, row)
            row_count += part_size
        start += part_size
        if start == batch_size:
            start = 0
            lane += 1
        if lane == lane_count:
            lane = 0
            node += 1
    return row_count, _Cursor(node, lane, start)


@kernel
def compute_direct_batch(
    start_node: int,
    stop_node: int,
    workspace: Workspace,
    data: PackedData[DenseMatrix | CsrMatrix],
    objective: CompiledObjective,
    simd_width: Width,
    weights: tuple[float, ...],
    points: tuple[Floats, ...],
    batch_indices: Integers,
    active: Mask,
    table: TableBuffers,
    out: Floats,
) -> None:
    """Multiply without a tile, so that one block can hold the small batches of many nodes and lanes.

    `simd_width` spans consecutive features.
    """
    lane_count, _, feature_count = out.shape
    if not lane_count:
        return
    batch_size = batch_indices.shape[2]
    scores = workspace.blocks[SCORES]
    coefficients = workspace.blocks[TOTALS]
    rows = workspace.indices[ROW_INDICES]
    point_offsets = workspace.indices[POINT_OFFSETS]
    next_rows = workspace.indices[NEXT_ROWS]
    next_offsets = workspace.indices[NEXT_OFFSETS]
    table_offset = start_node * lane_count * batch_size
    # Each block is listed one step ahead, so that its rows arrive during other work.
    row_count, cursor = _list_block(
        _Cursor(start_node, 0, 0), stop_node, data, batch_indices, active, feature_count, rows, point_offsets
    )
    _initialize_output(start_node, stop_node, objective, weights, points, active, out)
    while row_count:
        next_count, cursor = _list_block(
            cursor, stop_node, data, batch_indices, active, feature_count, next_rows, next_offsets
        )
        row_indices = rows[:row_count]
        direct.matvec(data.matrix, row_indices, next_rows, point_offsets, points, scores, simd_width)
        _compute_coefficients(
            workspace, data, objective, weights, row_indices, batch_size, table, table_offset
        )
        direct.rmatvec(data.matrix, row_indices, next_rows, point_offsets, coefficients, out, simd_width)
        table_offset += row_count
        row_count = next_count
        rows, next_rows = next_rows, rows
        point_offsets, next_offsets = next_offsets, point_offsets
