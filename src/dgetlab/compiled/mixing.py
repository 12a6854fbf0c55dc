"""Kernels over stacked iterates, of shape (lanes, nodes, features): mixing, averaging and timing."""

import numpy as np
from numba.core.codegen import get_host_cpu_features

from dgetlab.compiled.jit import inline_kernel, kernel, specialize_lazily
from dgetlab.compiled.simd import WIDTH_1, WIDTH_8, Width, fma, load, load_scalar, make_width, splat, store
from dgetlab.core.arrays import Floats, Integers, Mask

MIX_BLOCK_ROWS = 4  # consecutive rows of the mixing matrix that share each load of x
# At this width, their accumulators fill most of the processor's registers. The results do not depend on it.
_MAX_WIDTH = make_width(32 if "+avx512f" in get_host_cpu_features() else 12)


@inline_kernel
def _mix_block_row(weights: Floats, senders: Integers, x: Floats, out: Floats, simd_width: Width) -> None:
    """Write the first min(MIX_BLOCK_ROWS, len(out)) rows of `out`."""
    row_count, feature_count = out.shape
    start = 0
    while start < feature_count:
        # The last vector overlaps the previous one, which is faster than a scalar remainder loop.
        offset = min(start, feature_count - len(simd_width))
        start += len(simd_width)
        sum0 = sum1 = sum2 = sum3 = splat(0.0, simd_width)
        k = 0
        while k < len(senders):
            values = load(x, load_scalar(senders, k) * feature_count + offset, simd_width)
            sum0 = fma(splat(load_scalar(weights, MIX_BLOCK_ROWS * k), simd_width), values, sum0)
            sum1 = fma(splat(load_scalar(weights, MIX_BLOCK_ROWS * k + 1), simd_width), values, sum1)
            sum2 = fma(splat(load_scalar(weights, MIX_BLOCK_ROWS * k + 2), simd_width), values, sum2)
            sum3 = fma(splat(load_scalar(weights, MIX_BLOCK_ROWS * k + 3), simd_width), values, sum3)
            k += 1
        store(out, offset, sum0)
        if row_count > 1:
            store(out, feature_count + offset, sum1)
        if row_count > 2:
            store(out, 2 * feature_count + offset, sum2)
        if row_count > 3:
            store(out, 3 * feature_count + offset, sum3)


@kernel
def mix(indptr: Integers, senders: Integers, weights: Floats, x: Floats, out: Floats) -> None:
    """Compute out = W x in each lane, for a BSR matrix W with blocks of MIX_BLOCK_ROWS × 1.

    Args:
        indptr: The index of each block row's first block, followed by the number of blocks.
        senders: Each block's column.
        weights: The blocks' values, of shape (1 or lanes, blocks · MIX_BLOCK_ROWS).
        x: The input, of shape (lanes, nodes, features).
        out: The output, with the shape of `x`.
    """
    feature_count = x.shape[2]
    for lane in range(len(x)):
        lane_x = x[lane]
        lane_weights = weights[lane if len(weights) > 1 else 0]
        for block_row in range(len(indptr) - 1):
            row_weights = lane_weights[MIX_BLOCK_ROWS * indptr[block_row] :]
            row_senders = senders[indptr[block_row] : indptr[block_row + 1]]
            row_out = out[lane, MIX_BLOCK_ROWS * block_row :]
            if feature_count >= len(_MAX_WIDTH):
                _mix_block_row(row_weights, row_senders, lane_x, row_out, _MAX_WIDTH)
            elif feature_count >= len(WIDTH_8):
                _mix_block_row(row_weights, row_senders, lane_x, row_out, WIDTH_8)
            else:
                _mix_block_row(row_weights, row_senders, lane_x, row_out, WIDTH_1)


get_mix_kernel = specialize_lazily(
    mix,
    np.empty(0, np.int64),
    np.empty(0, np.int64),
    np.empty((0, 0)),
    np.empty((0, 0, 0)),
    np.empty((0, 0, 0)),
)


@kernel
def mask_link_weights(
    weights: Floats,
    entry_offsets: Integers,
    link_indices: Integers,
    diagonal_offsets: Integers,
    link_mask: Mask,
    out: Floats,
) -> None:
    """Where `link_mask` is false, add the entry's weight to the diagonal and set the entry to 0.

    Args:
        weights: The stored values of the mixing matrix, as a vector.
        entry_offsets: Each entry's index in `weights`.
        link_indices: Each entry's link, or −1 for a diagonal entry.
        diagonal_offsets: For each entry, the index in `weights` of the diagonal entry that takes its weight.
        link_mask: The links that deliver, of shape (lanes, links).
        out: Each lane's weights, of shape (lanes, len(weights)).
    """
    for lane in range(len(out)):
        for offset in range(len(weights)):
            out[lane, offset] = weights[offset]
        for entry, offset in enumerate(entry_offsets):
            if link_indices[entry] >= 0 and not link_mask[lane, link_indices[entry]]:
                out[lane, diagonal_offsets[entry]] += weights[offset]
                out[lane, offset] = 0.0


@kernel
def average_participants(x: Floats, participants: Mask, weights: Floats, out: Floats) -> None:
    """Write the weighted mean of each lane's participating nodes to all nodes of that lane.

    Args:
        x: The input, of shape (lanes, nodes, features).
        participants: A mask of shape (lanes, nodes), with at least one true value per lane.
        weights: Each node's weight. If it is empty, the weights are equal.
        out: The output, with the shape of `x`.
    """
    lane_count, node_count, feature_count = x.shape
    for lane in range(lane_count):
        total = out[lane, 0]
        total_weight = 0.0
        for k in range(feature_count):
            store(total, k, 0.0)
        for node in range(node_count):
            if participants[lane, node]:
                row = x[lane, node]
                weight = weights[node] if len(weights) else 1.0
                total_weight += weight
                for k in range(feature_count):
                    store(total, k, fma(weight, load_scalar(row, k), load_scalar(total, k)))
        for k in range(feature_count):
            store(total, k, load_scalar(total, k) / total_weight)
        for node in range(1, node_count):
            row = out[lane, node]
            for k in range(feature_count):
                store(row, k, load_scalar(total, k))


@kernel
def compute_finish_times(
    indptr: Integers,
    senders: Integers,
    link_indices: Integers,
    link_mask: Mask,
    delays: Floats,
    ready_times: Floats,
    out: Floats,
) -> None:
    """Compute the time at which each node has received all messages of a round.

    Args:
        indptr: The row pointers of the mixing matrix's CSR pattern.
        senders: Each entry's column.
        link_indices: Each entry's link, or −1 for a diagonal entry.
        link_mask: The links that deliver, of shape (lanes, links). If it is empty, all links do.
        delays: A message's transmission time on each clock.
        ready_times: The times at which the nodes send, of shape (lanes, nodes, clocks).
        out: The output, with the shape of `ready_times`.
    """
    lane_count, node_count, clock_count = ready_times.shape
    for lane in range(lane_count):
        for node in range(node_count):
            node_times = ready_times[lane, node]
            finish_times = out[lane, node]
            for k in range(clock_count):
                store(finish_times, k, load_scalar(node_times, k))
            for entry in range(indptr[node], indptr[node + 1]):
                if link_indices[entry] >= 0 and (not link_mask.size or link_mask[lane, link_indices[entry]]):
                    send_times = ready_times[lane, senders[entry]]
                    for k in range(clock_count):
                        arrival_time = load_scalar(send_times, k) + load_scalar(delays, k)
                        store(finish_times, k, max(load_scalar(finish_times, k), arrival_time))
