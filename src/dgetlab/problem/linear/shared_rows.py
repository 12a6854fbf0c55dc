"""Partitions of one sparse data set share one packing of its distinct rows, and so one kernel call per batch.

The packing depends only on the set of rows, and not on their order or on the partition that created it. A seed's
results therefore do not depend on the other seeds.
"""

import hashlib
from functools import cached_property
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dgetlab.compiled.jit import kernel
from dgetlab.compiled.simd import load_scalar, store
from dgetlab.core.arrays import Floats, Integers, Mask, make_read_only_view
from dgetlab.problem.backend import GradientBackend
from dgetlab.problem.linear.backend import NO_TABLE, LinearBackend
from dgetlab.problem.linear.batch_gradient import TableBuffers
from dgetlab.problem.linear.direct import CSR_PREFETCH_ROWS, prefetch_csr_row
from dgetlab.problem.linear.formats import (
    ChunkedEllMatrix,
    CsrMatrix,
    DenseMatrix,
    PackedData,
    SlicedEllMatrix,
    select_index_dtype,
)
from dgetlab.problem.linear.packing import Packings, RowPacker
from dgetlab.problem.linear.slices import PassRows, pack_slices

type RowIds = NDArray[np.unsignedinteger]


class DistinctRows:
    """The distinct pairs of a row and its target, sorted by fingerprint. Each of `node_count` nodes may read all."""

    def __init__(self, features: sp.csr_array, targets: Floats, node_count: int) -> None:
        self.features = features
        self.targets = targets
        self.packer = RowPacker(features, targets, make_read_only_view(np.full(node_count, len(targets))))
        self._node_count = node_count

    @cached_property
    def pass_rows(self) -> PassRows:
        row_count = len(self.targets)
        return self.packer.select_pass_rows(np.arange(row_count), row_count // self._node_count)

    def contains(self, features: sp.csr_array, targets: Floats, row_ids: Integers) -> bool:
        """Return whether the rows at `row_ids` are exactly `features` and `targets`."""
        rows = _get_csr_matrix(self.features)
        return np.array_equal(self.targets[row_ids], targets) and _are_rows_equal(
            rows, row_ids, _get_csr_matrix(features)
        )


def _get_csr_matrix(features: sp.csr_array) -> CsrMatrix:
    return CsrMatrix(features.indptr, features.indices, features.data)


@kernel
def _are_rows_equal(rows: CsrMatrix, row_ids: Integers, other_rows: CsrMatrix) -> bool:
    """Return whether rows[row_ids] equals `other_rows`. Indexing with SciPy would copy them."""
    is_equal = True
    for other_row, row in enumerate(row_ids):
        if other_row + CSR_PREFETCH_ROWS < len(row_ids):
            prefetch_csr_row(rows, rows.values, row_ids[other_row + CSR_PREFETCH_ROWS])
        start = rows.indptr[row]
        other_start = other_rows.indptr[other_row]
        length = rows.indptr[row + 1] - start
        if length != other_rows.indptr[other_row + 1] - other_start:
            return False
        for k in range(length):
            is_equal &= load_scalar(rows.columns, start + k) == load_scalar(
                other_rows.columns, other_start + k
            )
            is_equal &= load_scalar(rows.values, start + k) == load_scalar(other_rows.values, other_start + k)
    return is_equal


class RowLookup(NamedTuple):
    """Maps indices within each node's rows to indices of `DistinctRows`."""

    row_ids: RowIds
    offsets: Integers  # of each node's first row in `row_ids`, of shape (lanes or 1, nodes)

    def locate_rows(self, row_indices: Integers) -> Integers:
        out = np.empty(row_indices.shape, np.int64)
        _gather_row_ids(self.row_ids, self.offsets, row_indices, out)
        return out


@kernel
def _gather_row_ids(row_ids: RowIds, offsets: Integers, row_indices: Integers, out: Integers) -> None:
    lane_count, node_count, batch_size = out.shape
    for lane in range(lane_count):
        for node in range(node_count):
            offset = offsets[lane if len(offsets) > 1 else 0, node]
            start = (lane * node_count + node) * batch_size
            for k in range(start, start + batch_size):
                store(out, k, load_scalar(row_ids, offset + load_scalar(row_indices, k)))


class _SharedRowPacker:
    """The packings of one partition. Only that of the full pass is its own."""

    def __init__(self, rows: DistinctRows, row_ids: RowIds, sizes: Integers) -> None:
        self.is_sparse = True
        self.min_tiled_batch = rows.packer.min_tiled_batch
        self._rows = rows
        self._row_ids = row_ids
        self._sizes = sizes

    @property
    def direct_batch_data(self) -> PackedData[DenseMatrix | CsrMatrix]:
        return self._rows.packer.direct_batch_data

    @property
    def tiled_batch_data(self) -> PackedData[ChunkedEllMatrix]:
        return self._rows.packer.tiled_batch_data

    @cached_property
    def full_pass_data(self) -> PackedData[SlicedEllMatrix]:
        distinct_count = len(self._rows.targets)
        row_nodes = np.repeat(np.arange(len(self._sizes)), self._sizes)
        keys, multiplicities = np.unique(row_nodes * distinct_count + self._row_ids, return_counts=True)
        row_nodes, row_ids = np.divmod(keys, distinct_count)
        return pack_slices(self._rows.pass_rows, row_ids, multiplicities, row_nodes, self._sizes)


class SharedRowsBackend(LinearBackend):
    """Computes the gradients of `backend`, whose row k is rows[row_ids[k]].

    Attributes:
        batch_key: Back ends with equal keys can serve each other's lanes through `compute_located_gradient`.
    """

    def __init__(self, backend: LinearBackend, rows: DistinctRows, row_ids: Integers) -> None:
        super().__init__(backend.shards, backend.objective, backend)
        self.targets = backend.targets
        # In a small dtype, the ids of many lanes stay in the cache.
        id_dtype = select_index_dtype(len(rows.targets))
        self.lookup = RowLookup(row_ids.astype(id_dtype), backend.shards.offsets[None])
        self.batch_key = (rows, self._compiled_objective)
        self._rows = rows

    @cached_property
    def _packer(self) -> Packings:
        return _SharedRowPacker(self._rows, self.lookup.row_ids, self.sizes)

    def compute_batch_gradient(
        self,
        points: tuple[Floats, ...],
        weights: tuple[float, ...],
        row_indices: Integers,
        active: Mask | None = None,
        table: TableBuffers = NO_TABLE,
    ) -> Floats:
        return self.compute_located_gradient(
            points, weights, self.lookup.locate_rows(row_indices), active, table
        )

    # Its `row_indices` are the result of a `RowLookup`.
    compute_located_gradient = LinearBackend.compute_batch_gradient


_distinct_rows: WeakValueDictionary[tuple[bytes, int, int], DistinctRows] = WeakValueDictionary()


def share_rows(backend: GradientBackend) -> SharedRowsBackend | None:
    """Return the form of `backend` that shares its packing, or None unless it is linear and its rows are sparse."""
    if type(backend) is not LinearBackend or not backend.has_sparse_rows:
        return None
    features = sp.csr_array(backend.shards.features)
    targets = backend.targets
    node_count = len(backend.sizes)
    coefficients = np.random.default_rng(0).random(features.shape[1] + 1)
    fingerprints = features @ coefficients[1:] + targets * coefficients[0]
    distinct_fingerprints, row_ids = np.unique(fingerprints, return_inverse=True)
    key = (hashlib.sha256(distinct_fingerprints).digest(), features.shape[1], node_count)
    if (rows := _distinct_rows.get(key)) is None:
        representatives = np.empty(len(distinct_fingerprints), np.int64)
        representatives[row_ids] = np.arange(len(row_ids))
        rows = DistinctRows(features[representatives], targets[representatives], node_count)
    if not rows.contains(features, targets, row_ids):  # two different rows have the same fingerprint
        return None
    _distinct_rows[key] = rows
    return SharedRowsBackend(backend, rows, row_ids)
