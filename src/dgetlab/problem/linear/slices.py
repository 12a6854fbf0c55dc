"""Pack each node's rows in the sliced format of the full pass."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dgetlab.compiled.jit import kernel
from dgetlab.compiled.simd import load_scalar, store
from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.problem.linear.formats import (
    PADDING_COLUMN_COUNT,
    SLICE_ROWS,
    PackedData,
    SlicedEllMatrix,
    compute_offsets,
    create_padding,
)


class PassRows(NamedTuple):
    """The rows from which `pack_slices` selects. They equal diag(row_scales) · matrix."""

    matrix: sp.csr_array
    row_scales: Floats  # empty if all are 1
    is_binary: bool  # whether all stored entries of `matrix` are 1
    pairs: Integers
    labels: Floats


def pack_slices(
    rows: PassRows, row_indices: Integers, multiplicities: Integers, row_nodes: Integers, sizes: Integers
) -> PackedData:
    """Return the sliced format in which node row_nodes[k] holds multiplicities[k] copies of row row_indices[k]."""
    # Runs of equal length and multiplicity keep the kernel's branches predictable.
    row_lengths = np.diff(rows.matrix.indptr)[row_indices]
    run_keys = (2 * row_nodes + (multiplicities > 1)) * (row_lengths.max() + 1) + row_lengths
    run_keys = run_keys.astype(np.min_scalar_type(run_keys.max()))  # NumPy has a radix sort for small dtypes
    order = run_keys.argsort(stable=True)
    order, is_original, node_bounds = _pad_to_slices(order, np.bincount(row_nodes))
    stored_rows = row_indices[order]
    matrix = rows.matrix
    slice_lengths = row_lengths[order].reshape(-1, SLICE_ROWS).max(axis=1)
    indptr = compute_offsets(SLICE_ROWS * slice_lengths)
    columns, values = create_padding(matrix.shape[1], indptr[-1], rows.is_binary)
    row_bounds = matrix.indptr.astype(np.int64)
    _interleave_rows(row_bounds, matrix.indices.astype(columns.dtype), stored_rows, indptr, columns)
    if values is not None:
        _interleave_rows(row_bounds, matrix.data, stored_rows, indptr, values)
    return PackedData(
        matrix=SlicedEllMatrix(indptr, columns, values),
        labels=rows.labels[stored_rows],
        row_scales=rows.row_scales[stored_rows] if rows.row_scales.size else rows.row_scales,
        multiplicities=np.where(is_original, multiplicities[order], 0.0),
        sizes=sizes,
        node_bounds=node_bounds,
        pairs=rows.pairs,
        tile_size=matrix.shape[1] + PADDING_COLUMN_COUNT,
        chunk_list_size=0,
    )


@kernel
def _interleave_rows(
    row_bounds: Integers,
    entries: NDArray[Any],
    row_indices: Integers,
    slice_bounds: Integers,
    out: NDArray[Any],
) -> None:
    """Copy the `entries` of the selected CSR rows to their slices in `out`, where a row's are SLICE_ROWS apart."""
    for index in range(len(row_indices)):
        row = load_scalar(row_indices, index)
        offset = load_scalar(slice_bounds, index // SLICE_ROWS) + index % SLICE_ROWS
        for entry in range(load_scalar(row_bounds, row), load_scalar(row_bounds, row + 1)):
            store(out, offset, load_scalar(entries, entry))
            offset += SLICE_ROWS


def _pad_to_slices(order: Integers, row_counts: Integers) -> tuple[Integers, Mask, Integers]:
    """Repeat each node's last row in `order` until its number of rows is a multiple of SLICE_ROWS.

    Returns:
        The padded order, a mask that is false for the padding, and the nodes' bounds in the padded order.
    """
    padded_counts = -(-row_counts // SLICE_ROWS) * SLICE_ROWS
    node_bounds = compute_offsets(padded_counts)
    row_nodes = np.arange(len(row_counts)).repeat(padded_counts)
    ranks = np.arange(node_bounds[-1]) - node_bounds[row_nodes]
    source_indices = compute_offsets(row_counts)[row_nodes] + np.minimum(ranks, row_counts[row_nodes] - 1)
    return order[source_indices], ranks < row_counts[row_nodes], node_bounds
