"""Shorten the rows of a binary matrix: two features that often occur together are replaced by one new feature."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dgetlab.compiled.jit import kernel
from dgetlab.compiled.simd import load_scalar, store
from dgetlab.core.arrays import Floats, Integers

MAX_PAIRING_ROUNDS = 12
MAX_SAMPLED_ROWS = 4096
MAX_PAIRED_COLUMNS = 1024
# A pair saves time if it occurs in this number, and this fraction, of the rows that a node reads in one call.
MIN_PAIR_COUNT = 3
MIN_PAIR_FRACTION = 0.003


def pair_features(matrix: sp.csr_array, rows_per_call: int) -> tuple[sp.csr_array, Integers]:
    """Replace frequent pairs of features by new features, which may be paired again.

    A kernel then computes a pair's weight x_a + x_b once per call, not once per row.

    Args:
        matrix: A matrix whose stored entries are all 1.
        rows_per_call: The number of rows that a node reads in one kernel call.

    Returns:
        The matrix with one more column per pair, and the pairs' columns, of shape (pairs, 2).
    """
    row_count, column_count = matrix.shape
    pairs: list[tuple[int, int]] = []
    indptr = matrix.indptr.astype(np.int64)
    columns = matrix.indices.astype(np.int32)
    sampled_rows = np.arange(0, row_count, -(-row_count // MAX_SAMPLED_ROWS))
    for _ in range(MAX_PAIRING_ROUNDS):
        if column_count > MAX_PAIRED_COLUMNS:
            break
        pair_counts = np.zeros((column_count, column_count))
        _count_pairs(indptr, columns, sampled_rows, pair_counts)
        pair_counts *= rows_per_call / len(sampled_rows)
        new_pairs = _select_disjoint_pairs(
            pair_counts, max(MIN_PAIR_COUNT, rows_per_call * MIN_PAIR_FRACTION)
        )
        if not new_pairs:
            break
        # An unpaired column has the index len(new_pairs).
        pair_indices = np.full(column_count, len(new_pairs))
        pair_indices[np.array(new_pairs)] = np.arange(len(new_pairs))[:, None]
        member_counts, complete_pairs = np.zeros((2, len(new_pairs) + 1), np.int64)
        _replace_pairs(indptr, columns, pair_indices, member_counts, complete_pairs)
        pairs += new_pairs
        column_count += len(new_pairs)
    entry_count = indptr[-1]
    paired_matrix = sp.csr_array(
        (np.ones(entry_count), columns[:entry_count], indptr), (row_count, column_count)
    )
    return paired_matrix, np.array(pairs, np.int64).reshape(-1, 2)


@kernel
def _count_pairs(
    indptr: Integers, columns: NDArray[np.int32], sampled_rows: Integers, pair_counts: Floats
) -> None:
    """Add to pair_counts[a, b], for a < b, the number of sampled rows that contain both columns."""
    for row in sampled_rows:
        for second_entry in range(indptr[row], indptr[row + 1]):
            for first_entry in range(indptr[row], second_entry):
                a = load_scalar(columns, first_entry)
                b = load_scalar(columns, second_entry)
                pair_counts[min(a, b), max(a, b)] += 1


def _select_disjoint_pairs(pair_counts: Floats, min_count: float) -> list[tuple[int, int]]:
    """Greedily select the most frequent pairs, such that no column is in two of them."""
    first_columns, second_columns = np.nonzero(pair_counts >= min_count)
    order = np.argsort(-pair_counts[first_columns, second_columns], kind="stable")
    pairs = []
    paired_columns: set[int] = set()
    for pair in zip(first_columns[order].tolist(), second_columns[order].tolist(), strict=True):
        if paired_columns.isdisjoint(pair):
            pairs.append(pair)
            paired_columns.update(pair)
    return pairs


@kernel
def _replace_pairs(
    indptr: Integers,
    columns: NDArray[np.int32],
    pair_indices: Integers,
    member_counts: Integers,
    complete_pairs: Integers,
) -> None:
    """Rewrite the rows in place: both columns of pair k are replaced by the column len(pair_indices) + k.

    `pair_indices` maps each column to its pair. The other two arrays are scratch memory for one row: `member_counts`
    counts its columns in each pair, and `complete_pairs` lists the pairs of which it has both.
    """
    unpaired_index = len(member_counts) - 1
    start = 0
    write_offset = 0
    for row in range(len(indptr) - 1):
        stop = load_scalar(indptr, row + 1)
        complete_count = 0
        for entry in range(start, stop):
            pair = load_scalar(pair_indices, load_scalar(columns, entry))
            store(member_counts, pair, load_scalar(member_counts, pair) + (pair != unpaired_index))
            store(complete_pairs, complete_count, pair)
            complete_count += load_scalar(member_counts, pair) == 2
        for entry in range(start, stop):
            column = load_scalar(columns, entry)
            pair = load_scalar(pair_indices, column)
            store(columns, write_offset, column)
            write_offset += load_scalar(member_counts, pair) < 2
            store(member_counts, pair, load_scalar(member_counts, pair) & 2)  # resets an incomplete pair
        for k in range(complete_count):
            store(columns, write_offset + k, len(pair_indices) + load_scalar(complete_pairs, k))
            store(member_counts, load_scalar(complete_pairs, k), 0)
        start = stop
        write_offset += complete_count
        store(indptr, row + 1, write_offset)
