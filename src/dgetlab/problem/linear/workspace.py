"""The arguments and helpers that the kernels of `full_gradient` and `batch_gradient` share.

Each kernel writes its output for the nodes from `start_node` to `stop_node`. No result may depend on what an earlier
call left in the workspace. A node that is not `active` gets zeros, and an empty `active` selects all nodes.
"""

from typing import NamedTuple

import numpy as np

from dgetlab.compiled.jit import inline_kernel
from dgetlab.compiled.simd import load_scalar, store
from dgetlab.core.arrays import Floats, Integers, Mask, allocate_aligned
from dgetlab.problem.linear.formats import BLOCK_ROWS, PackedData

# The rows of Workspace.tiles, Workspace.blocks and Workspace.indices.
POINTS, SUMS = range(2)
SCORES, LABELS, VALUES, TOTALS = range(4)
ROW_INDICES, POINT_OFFSETS, CHUNK_LIST, NEXT_ROWS, NEXT_OFFSETS = range(5)


class CompiledObjective(NamedTuple):
    """An objective as a kernel argument: the addresses of its two `ElementwiseLoop`s, and its smooth regularizers."""

    loss_address: int
    slope_address: int
    penalty: float
    l2: float


class Workspace(NamedTuple):
    """One thread's scratch memory. The buffers are rows of three arrays, because each array adds call overhead."""

    tiles: Floats
    blocks: Floats  # buffers for one block of rows
    indices: Integers


def allocate_workspace(data: PackedData, point_count: int) -> Workspace:
    """Return a workspace for kernel calls on `data` with `point_count` points per node."""
    tile_length = -(-data.tile_size // 8) * 8 * point_count
    block_length = BLOCK_ROWS * point_count
    return Workspace(
        tiles=allocate_aligned(2 * tile_length).reshape(2, tile_length),
        blocks=allocate_aligned(4 * block_length).reshape(4, block_length),
        indices=np.zeros((5, max(BLOCK_ROWS, data.chunk_list_size)), np.int64),
    )


@inline_kernel
def fill_zeros(array: Floats, count: int) -> None:
    for k in range(count):
        store(array, k, 0.0)


@inline_kernel
def is_active(active: Mask, lane: int, node: int) -> bool:
    return not active.size or active[lane, node]


@inline_kernel
def scale_rows(values: Floats, factors: Floats, row_indices: Integers, stride: int) -> None:
    """Multiply each selected row's `stride` values by that row's factor, unless `factors` is empty."""
    if factors.size:
        for index in range(len(row_indices)):
            factor = load_scalar(factors, load_scalar(row_indices, index))
            for k in range(index * stride, (index + 1) * stride):
                store(values, k, load_scalar(values, k) * factor)
