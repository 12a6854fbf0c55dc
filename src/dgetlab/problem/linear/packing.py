"""Convert a problem's rows to the kernels' formats. The format depends on the values, not on the input's type."""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from dgetlab.core.arrays import Floats, Integers
from dgetlab.problem.downcast import downcast_values
from dgetlab.problem.linear import direct
from dgetlab.problem.linear.formats import (
    BLOCK_ROWS,
    CHUNK_ENTRIES,
    PADDING_COLUMN_COUNT,
    ChunkedEllMatrix,
    CsrMatrix,
    DenseMatrix,
    PackedData,
    SlicedEllMatrix,
    compute_offsets,
    create_padding,
    select_index_dtype,
)
from dgetlab.problem.linear.pairs import pair_features
from dgetlab.problem.linear.slices import PassRows, pack_slices

# From these fractions of non-zeros on, the dense kernels are faster.
MIN_DENSE_BATCH_DENSITY = 0.2
MIN_DENSE_PASS_DENSITY = 0.4
# A batch amortizes a tile if it has this many rows and this many entries per feature, and the rows are this short.
MIN_TILED_BATCH = 16
MIN_TILED_ENTRIES_PER_FEATURE = 1.0
MAX_TILED_ROW_LENGTH = 3 * CHUNK_ENTRIES
DUPLICATE_SAMPLE_SIZE = 2**14  # the values of a dense matrix that are searched for equal rows
_EMPTY = np.empty(0)
_NO_PAIRS = np.empty((0, 2), np.int64)


class _FactoredMatrix(NamedTuple):
    """The features as diag(row_scales) · matrix."""

    matrix: sp.csr_array
    row_scales: Floats  # empty if all are 1
    is_binary: bool  # whether all stored entries of `matrix` are 1


class Packings(Protocol):
    """A problem's rows in the format of each kernel. Batches of at least `min_tiled_batch` rows use a tile."""

    is_sparse: bool
    min_tiled_batch: float

    @property
    def direct_batch_data(self) -> PackedData[DenseMatrix | CsrMatrix]: ...

    @property
    def tiled_batch_data(self) -> PackedData[ChunkedEllMatrix]: ...

    @property
    def full_pass_data(self) -> PackedData: ...


class RowPacker:
    """Creates each packing of the rows on first use.

    Args:
        features: The matrix of all nodes' rows, of shape (rows, features).
        labels: One target per row.
        sizes: Each node's number of rows. If each is the number of all rows, a batch may hold any of them.
    """

    def __init__(self, features: Floats | sp.csr_array, labels: Floats, sizes: Integers) -> None:
        self._features = features
        self._labels = labels
        self._sizes = sizes
        self._row_count, self._feature_count = features.shape
        nonzero_count = int(np.count_nonzero(features) if isinstance(features, np.ndarray) else features.nnz)
        # With one feature, each row is a scaled 1, for which the sparse kernels are fastest.
        self._density = (
            nonzero_count / (self._row_count * self._feature_count) if self._feature_count > 1 else 0
        )
        self.is_sparse = self._density < MIN_DENSE_PASS_DENSITY
        mean_row_length = nonzero_count / self._row_count
        self.min_tiled_batch = np.inf
        if 0 < self._density < MIN_DENSE_BATCH_DENSITY and mean_row_length <= MAX_TILED_ROW_LENGTH:
            amortizing_batch = MIN_TILED_ENTRIES_PER_FEATURE * self._feature_count / mean_row_length
            self.min_tiled_batch = max(MIN_TILED_BATCH, amortizing_batch)

    @cached_property
    def direct_batch_data(self) -> PackedData[DenseMatrix | CsrMatrix]:
        if self._density >= MIN_DENSE_BATCH_DENSITY:
            values, divisor = downcast_values(self._dense_features)
            packed_data = self._pack_in_order(DenseMatrix(values, 1 / divisor))
            return packed_data._replace(block_rows=direct.select_block_rows(values))
        matrix, row_scales, is_binary = self._factored_features
        columns = matrix.indices.astype(select_index_dtype(self._feature_count + PADDING_COLUMN_COUNT))
        csr_matrix = CsrMatrix(matrix.indptr.astype(np.int64), columns, None if is_binary else matrix.data)
        return self._pack_in_order(csr_matrix, row_scales)

    @cached_property
    def tiled_batch_data(self) -> PackedData[ChunkedEllMatrix]:
        matrix, row_scales, is_binary = self._factored_features
        pairs = _NO_PAIRS
        if is_binary:
            matrix, pairs = pair_features(matrix, BLOCK_ROWS)
        overflow_counts = np.maximum(0, -(-np.diff(matrix.indptr) // CHUNK_ENTRIES) - 1)
        indptr = self._row_count + compute_offsets(overflow_counts)
        rows, ranks = _locate_entries(matrix)
        base_chunks = np.where(ranks < CHUNK_ENTRIES, rows, indptr[rows] - 1)
        entry_offsets = base_chunks * CHUNK_ENTRIES + ranks
        columns, values = create_padding(matrix.shape[1], indptr[-1] * CHUNK_ENTRIES, is_binary, np.uint8)
        columns[entry_offsets] = matrix.indices
        if values is not None:
            values[entry_offsets] = matrix.data
        has_overflow = (overflow_counts > 0).astype(np.uint8)
        chunked_matrix = ChunkedEllMatrix(has_overflow, indptr.astype(np.uint32), columns, values)
        return self._pack_in_order(chunked_matrix, row_scales)._replace(
            pairs=pairs,
            tile_size=matrix.shape[1] + PADDING_COLUMN_COUNT,
            # The two extra blocks hold the excess of the last vector store, and the indices of the long rows.
            chunk_list_size=BLOCK_ROWS * (int(overflow_counts.max()) + 2),
        )

    @cached_property
    def full_pass_data(self) -> PackedData[DenseMatrix | SlicedEllMatrix]:
        """The sliced format stores each node's distinct rows with their multiplicities, sorted by length."""
        if (
            not self.is_sparse
            and self._density * self._estimate_distinct_fraction() >= MIN_DENSE_PASS_DENSITY
        ):
            return self._pack_in_order(DenseMatrix(self._dense_features))._replace(
                tile_size=self._feature_count
            )
        node_count = len(self._sizes)
        row_nodes = np.repeat(np.arange(node_count), self._sizes)
        distinct_rows, multiplicities = _find_distinct_rows(
            sp.csr_array(self._features), self._labels, row_nodes
        )
        rows = self.select_pass_rows(distinct_rows, len(distinct_rows) // node_count)
        row_indices = np.arange(len(distinct_rows))
        return pack_slices(rows, row_indices, multiplicities, row_nodes[distinct_rows], self._sizes)

    def select_pass_rows(self, row_indices: Integers, rows_per_node: int) -> PassRows:
        """Return these rows, with the pairs that suit a pass over `rows_per_node` of them."""
        matrix, row_scales, is_binary = self._factored_features
        matrix = matrix[row_indices]
        pairs = _NO_PAIRS
        if is_binary:
            matrix, pairs = pair_features(matrix, rows_per_node)
        row_scales = row_scales[row_indices] if row_scales.size else row_scales
        return PassRows(matrix, row_scales, is_binary, pairs, self._labels[row_indices])

    def _estimate_distinct_fraction(self) -> float:
        """Return the fraction of rows that remain after merging equal ones, among the first node's first rows."""
        row_count = min(self._sizes[0], max(1, DUPLICATE_SAMPLE_SIZE // self._feature_count))
        sample = sp.csr_array(self._features[:row_count])
        distinct_rows, _ = _find_distinct_rows(
            sample, self._labels[:row_count], np.zeros(row_count, np.int64)
        )
        return len(distinct_rows) / row_count

    def _pack_in_order(
        self, matrix: DenseMatrix | CsrMatrix | ChunkedEllMatrix, row_scales: Floats = _EMPTY
    ) -> PackedData:
        node_bounds = compute_offsets(self._sizes)
        if node_bounds[-1] > self._row_count:  # every node reads all rows, from the first
            node_bounds[:] = 0
        return PackedData(
            matrix=matrix,
            # The copy is writable, like the labels of every other packing, so no kernel is compiled twice.
            labels=self._labels.copy(),
            row_scales=row_scales,
            multiplicities=_EMPTY,
            sizes=self._sizes,
            node_bounds=node_bounds,
            pairs=_NO_PAIRS,
            tile_size=0,
            chunk_list_size=0,
        )

    @cached_property
    def _dense_features(self) -> Floats:
        return self._features if isinstance(self._features, np.ndarray) else self._features.toarray()

    @cached_property
    def _factored_features(self) -> _FactoredMatrix:
        """If in every row all non-zeros are equal, they become ones, and their value becomes the row's scale."""
        matrix = sp.csr_array(self._features)
        row_lengths = np.diff(matrix.indptr)
        is_nonempty = row_lengths > 0
        row_scales = np.ones(self._row_count)
        row_scales[is_nonempty] = matrix.data[matrix.indptr[:-1][is_nonempty]]
        if not np.array_equal(matrix.data, row_scales.repeat(row_lengths)):
            return _FactoredMatrix(matrix, _EMPTY, is_binary=False)
        binary_matrix = sp.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
        return _FactoredMatrix(
            binary_matrix, _EMPTY if (row_scales == 1).all() else row_scales, is_binary=True
        )


def _locate_entries(matrix: sp.csr_array) -> tuple[Integers, Integers]:
    """Return each stored entry's row, and its index within that row."""
    rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
    return rows, np.arange(matrix.nnz) - matrix.indptr[rows]


def _find_distinct_rows(
    matrix: sp.csr_array, labels: Floats, row_nodes: Integers
) -> tuple[Integers, Integers]:
    """Return one row index for each distinct (node, label, features), and its multiplicity."""
    fingerprints = matrix @ np.random.default_rng(0).random(matrix.shape[1])
    order = np.lexsort((fingerprints, labels, row_nodes))
    # Equal fingerprints only select candidates, whose entries are then compared exactly.
    keys = np.column_stack([row_nodes, labels, fingerprints])[order]
    candidates = 1 + np.flatnonzero((keys[1:] == keys[:-1]).all(axis=1))
    differences = matrix[order[candidates]] != matrix[order[candidates - 1]]
    duplicates = candidates[np.diff(differences.indptr) == 0]
    first_occurrences = np.delete(np.arange(len(order)), duplicates)
    return order[first_occurrences], np.diff(first_occurrences, append=len(order))
