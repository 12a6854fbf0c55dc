"""Pseudorandom permutations that are computed index by index, and so need no memory.

A permutation of [0, size) is a Feistel network on a slightly larger range. An index that leaves [0, size) is
permuted again until it returns, which is known as cycle walking (Black and Rogaway, 2002).
"""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros
from numpy.typing import NDArray

from dgetlab.compiled.jit import inline_kernel, kernel
from dgetlab.compiled.rng import COUNTER_INCREMENT, hash_counter
from dgetlab.compiled.simd import load_scalar, store
from dgetlab.core.arrays import Integers, Mask

# All factors have 32 bits, so that the products vectorize on every processor.
FIRST_MULTIPLIER = np.uint64(0x9E3779B1)
SECOND_MULTIPLIER = np.uint64(0x85EBCA6B)
LOW_WORD_MASK = np.uint64(0xFFFFFFFF)
WORD_BITS = np.uint64(32)
# A pass updates both halves of an index. Short halves mix slowly, so passes · bits per half is about MIXED_BITS.
MIN_PASS_COUNT = 3
MIXED_BITS = 18


@inline_kernel
def _hash_half(half: np.uint64, key: np.uint64) -> np.uint64:
    """Return 32 pseudorandom bits."""
    product = ((half ^ key) & LOW_WORD_MASK) * FIRST_MULTIPLIER
    folded = (product ^ ((product ^ key) >> WORD_BITS)) & LOW_WORD_MASK
    return (folded * SECOND_MULTIPLIER) & LOW_WORD_MASK


@inline_kernel
def _apply_feistel_network(indices: Integers, size: int, key: np.uint64) -> None:
    """Permute `indices` in place, within a range that exceeds `size` by about its square root at most."""
    low_bit_count = (64 - leading_zeros(size - 1)) // 2
    shift = np.uint64(low_bit_count)
    low_mask = np.uint64((1 << low_bit_count) - 1)
    high_bound = np.uint64(((size - 1) >> low_bit_count) + 1) & LOW_WORD_MASK
    for _ in range(max(MIN_PASS_COUNT, MIXED_BITS // max(1, low_bit_count))):
        high_key = hash_counter(key + COUNTER_INCREMENT)
        key = hash_counter(high_key)
        for k in range(len(indices)):
            index = np.uint64(load_scalar(indices, k))
            high = (index >> shift) + ((_hash_half(index & low_mask, high_key) * high_bound) >> WORD_BITS)
            high = min(high, high - high_bound)  # modulo high_bound, since the difference is unsigned
            low = (index + (_hash_half(high, key) >> (WORD_BITS - shift))) & low_mask
            store(indices, k, (high << shift) | low)


@inline_kernel
def _permute_indices(indices: Integers, size: int, key: np.uint64) -> None:
    """Replace `indices` by their images under the permutation of [0, size) that `key` selects."""
    _apply_feistel_network(indices, size, key)
    for k in range(len(indices)):
        while load_scalar(indices, k) >= size:
            _apply_feistel_network(indices[k : k + 1], size, key)


@kernel
def fill_epoch_indices(
    keys: NDArray[np.uint64],
    positions: Integers,
    sizes: Integers,
    lanes: Integers,
    node_mask: Mask,
    shuffles: bool,
    reshuffles: bool,
    out: Integers,
) -> None:
    """Write the next row indices of each selected node to `out`, and advance its position.

    Args:
        keys: A random key for each lane and node.
        positions: The number of rows that each lane and node has drawn.
        sizes: The row count of each lane and node.
        lanes: The indices of the selected lanes.
        node_mask: The selected nodes, of shape (len(lanes), nodes). If it is empty, all are selected.
        shuffles: Whether an epoch's order is random.
        reshuffles: Whether each epoch has its own order.
        out: The output, of shape (len(lanes), nodes, count). A node that is not selected gets valid indices too.
    """
    _, node_count, count = out.shape
    for out_index, lane in enumerate(lanes):
        for node in range(node_count):
            is_selected = not node_mask.size or node_mask[out_index, node]
            size = sizes[lane, node]
            epoch, offset = divmod(positions[lane, node], size)
            positions[lane, node] += count * is_selected
            start = 0
            while start < count:
                indices = out[out_index, node, start : start + size - offset]
                for k in range(len(indices)):
                    store(indices, k, offset + k)
                if shuffles and is_selected and size > 1:
                    key = hash_counter(keys[lane, node] + np.uint64(epoch * reshuffles) * COUNTER_INCREMENT)
                    _permute_indices(indices, size, key)
                start += len(indices)
                epoch += 1
                offset = 0
