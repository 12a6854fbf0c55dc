"""The kernel for a linear objective's gradient over all rows. `workspace` states the rules for its arguments."""

from dgetlab.compiled.elementwise import call_loop
from dgetlab.compiled.jit import inline_kernel, kernel
from dgetlab.compiled.simd import Width, fma, load, load_scalar, splat, store
from dgetlab.core.arrays import Floats, Mask
from dgetlab.problem.linear import tiled
from dgetlab.problem.linear.formats import BLOCK_ROWS, PackedData
from dgetlab.problem.linear.workspace import (
    CHUNK_LIST,
    LABELS,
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


@kernel
def compute_full_pass(
    start_node: int,
    stop_node: int,
    workspace: Workspace,
    data: PackedData,
    objective: CompiledObjective,
    simd_width: Width,
    x: Floats,
    out: Floats,
    losses: Floats,
    active: Mask,
) -> None:
    """Write the full gradients of up to len(simd_width) lanes, and their mean losses unless `losses` is empty."""
    tile = workspace.tiles[POINTS]
    sums = workspace.tiles[SUMS]
    loss_sums = workspace.blocks[TOTALS]
    lane_count, _, feature_count = x.shape
    for node in range(start_node, stop_node):
        active_count = 0
        for lane in range(lane_count):
            active_count += is_active(active, lane, node)
            offset, stride = tiled.locate_point(lane, tile, simd_width)
            for k in range(feature_count):
                store(tile, offset + k * stride, load_scalar(x[lane, node], k))
        fill_zeros(sums, sums.size)
        fill_zeros(loss_sums, len(simd_width))
        if active_count:
            tiled.expand_pairs(tile, data.pairs, feature_count, simd_width)
            for start_row in range(data.node_bounds[node], data.node_bounds[node + 1], BLOCK_ROWS):
                row_count = min(BLOCK_ROWS, data.node_bounds[node + 1] - start_row)
                _accumulate_block(
                    workspace, data, objective, simd_width, lane_count, start_row, row_count, losses.size > 0
                )
            tiled.reduce_pairs(sums, data.pairs, feature_count, simd_width)
        row_weight = 1 / data.sizes[node]
        for lane in range(lane_count):
            gradient = out[lane, node]
            offset, stride = tiled.locate_point(lane, sums, simd_width)
            write_smooth_gradient(
                objective.penalty, objective.l2, (1.0,), (x[lane, node],), 0, feature_count, gradient
            )
            for k in range(feature_count):
                total = load_scalar(sums, offset + k * stride)
                store(gradient, k, fma(total, row_weight, load_scalar(gradient, k)))
            if not is_active(active, lane, node):
                fill_zeros(gradient, feature_count)
            if losses.size:
                losses[lane, node] = loss_sums[lane] * row_weight


@inline_kernel
def _accumulate_block(
    workspace: Workspace,
    data: PackedData,
    objective: CompiledObjective,
    simd_width: Width,
    lane_count: int,
    start_row: int,
    row_count: int,
    with_loss: bool,
) -> None:
    """Add the gradients of `row_count` consecutive rows to the SUMS tile, and their losses to the TOTALS buffer."""
    scores = workspace.blocks[SCORES]
    labels = workspace.blocks[LABELS]
    values = workspace.blocks[VALUES]
    loss_sums = workspace.blocks[TOTALS]
    row_indices = workspace.indices[ROW_INDICES][:row_count]
    chunk_list = workspace.indices[CHUNK_LIST]
    for index in range(row_count):
        store(row_indices, index, start_row + index)
        store(labels, index * lane_count, splat(load_scalar(data.labels, start_row + index), simd_width))
    tiled.matvec(
        data.matrix, row_indices, workspace.tiles[POINTS], scores, chunk_list, simd_width, lane_count
    )
    scale_rows(scores, data.row_scales, row_indices, lane_count)
    # A node's rows whose multiplicity is not 1 come last, so the block's last row shows whether it has any.
    last_row = start_row + row_count - 1
    multiplicities = (
        data.multiplicities
        if data.multiplicities.size and load_scalar(data.multiplicities, last_row) != 1
        else data.multiplicities[:0]
    )
    if with_loss:
        call_loop(objective.loss_address, scores, labels, values, row_count * lane_count)
        scale_rows(values, multiplicities, row_indices, lane_count)
        total = load(loss_sums, 0, simd_width)
        for index in range(row_count):
            total = fma(splat(1.0, simd_width), load(values, index * lane_count, simd_width), total)
        store(loss_sums, 0, total)
    call_loop(objective.slope_address, scores, labels, values, row_count * lane_count)
    scale_rows(values, multiplicities, row_indices, lane_count)
    scale_rows(values, data.row_scales, row_indices, lane_count)
    tiled.rmatvec(data.matrix, row_indices, values, workspace.tiles[SUMS], chunk_list, simd_width, lane_count)
