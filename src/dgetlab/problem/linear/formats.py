"""The matrix formats of the linear kernels. In a sparse format, `values` is None if all stored entries are 1."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload
from numpy.typing import NDArray

from dgetlab.compiled.jit import HELPER_OPTIONS, inline_kernel
from dgetlab.compiled.simd import Vector, Width, add, fma, load, load_scalar, splat, store
from dgetlab.core.arrays import Floats, Integers

BLOCK_INDEX_BITS = 6
BLOCK_ROWS = 1 << BLOCK_INDEX_BITS  # a kernel computes the scores of this many rows, and then their slopes
SLICE_ROWS = 4
CHUNK_ENTRIES = 8
# Padding entries refer to this many extra columns, whose weights are zero. Updates of a single one would serialize.
PADDING_COLUMN_COUNT = 16

type ColumnIndices = NDArray[np.unsignedinteger]


class DenseMatrix(NamedTuple):
    """The matrix `scale * values`. `values` may be downcast."""

    values: NDArray[Any]
    scale: float = 1.0


class CsrMatrix(NamedTuple):
    """Compressed sparse rows."""

    indptr: Integers
    columns: ColumnIndices
    values: Floats | None


class SlicedEllMatrix(NamedTuple):
    """Slices of SLICE_ROWS rows, which are padded to one length and interleaved. `indptr` has one entry per slice.

    The rows of a slice share one loop, so this is fast for a pass over rows that are sorted by length.
    """

    indptr: Integers
    columns: ColumnIndices
    values: Floats | None


class ChunkedEllMatrix(NamedTuple):
    """Rows padded to chunks of CHUNK_ENTRIES entries, so that no branch depends on the length of a random row.

    Chunk r is the first chunk of row r. The row's overflow chunks are those from `indptr[r]` to `indptr[r + 1]`.
    """

    has_overflow: NDArray[
        np.uint8
    ]  # 1 for a row with overflow chunks; unlike `indptr`, this stays in the cache
    indptr: NDArray[np.uint32]
    columns: ColumnIndices
    values: Floats | None


type EllMatrix = SlicedEllMatrix | ChunkedEllMatrix


class PackedData[Matrix](NamedTuple):
    """All nodes' rows in one of the formats above."""

    matrix: Matrix
    labels: Floats
    row_scales: Floats  # each row's factor; empty if all are 1
    multiplicities: Floats  # the number of original rows that each stored row represents; empty if all are 1
    sizes: Integers  # each node's number of original rows
    node_bounds: Integers  # node i holds the stored rows from node_bounds[i] to node_bounds[i + 1]
    pairs: Integers  # column feature_count + k represents both columns in pairs[k]
    tile_size: int  # the columns, with pairs and padding; 0 if the kernel reads the iterate directly
    chunk_list_size: int  # the capacity of a block's list of overflow chunks
    block_rows: int = BLOCK_ROWS  # the direct batch kernel takes fewer if the rows are dense and long


def create_padding(
    column_count: int, size: int, is_binary: bool, min_index_dtype: type = np.uint16
) -> tuple[ColumnIndices, Floats | None]:
    """Return the columns and values of `size` padding entries, for a matrix with `column_count` columns."""
    index_dtype = select_index_dtype(column_count + PADDING_COLUMN_COUNT, min_index_dtype)
    padding_columns = np.arange(column_count, column_count + PADDING_COLUMN_COUNT, dtype=index_dtype)
    columns = np.tile(padding_columns, -(-size // PADDING_COLUMN_COUNT))[:size]
    return columns, None if is_binary else np.zeros(size)


def select_index_dtype(count: int, min_dtype: type = np.uint16) -> np.dtype:
    """Return the smallest unsigned dtype, from `min_dtype` on, that holds the indices below `count`.

    Each dtype needs its own compiled kernels, so uint8 is requested only where it is faster.
    """
    return np.promote_types(np.min_scalar_type(count - 1), min_dtype)


def compute_offsets(counts: Integers) -> Integers:
    """Return 0, followed by the cumulative sums of `counts`."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


@inline_kernel
def add_entry_product(
    total: Vector, values: NDArray[Any] | None, entry: int, vector: Vector, simd_width: Width
) -> Vector:
    """Return total + values.flat[entry] · vector."""
    if values is None:
        return add(total, vector)
    return fma(splat(load_scalar(values, entry), simd_width), vector, total)


@inline_kernel
def load_four(
    array: Floats, index: int, simd_width: Width, stride: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """Return the vectors at (index + k) · stride, for k from 0 to 3."""
    return (
        load(array, index * stride, simd_width),
        load(array, (index + 1) * stride, simd_width),
        load(array, (index + 2) * stride, simd_width),
        load(array, (index + 3) * stride, simd_width),
    )


@inline_kernel
def store_four(array: Floats, index: int, stride: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
    """Write the vectors that `load_four` reads."""
    store(array, index * stride, a)
    store(array, (index + 1) * stride, b)
    store(array, (index + 2) * stride, c)
    store(array, (index + 3) * stride, d)


def overload_by_format(implementations: dict[type, Callable[..., None]]) -> Callable[..., None]:
    """Return a kernel helper whose implementation is selected at compile time by the class of its first argument."""

    def compute_product(*args: object) -> None:
        raise TypeError("a matrix product of the linear kernels can be called only from compiled code")

    def select_implementation(matrix: types.BaseNamedTuple, *_: types.Type) -> Callable[..., None]:
        return implementations[matrix.instance_class]

    signature = inspect.signature(next(iter(implementations.values())))
    select_implementation.__signature__ = signature  # type: ignore[attr-defined]
    overload(compute_product, jit_options=HELPER_OPTIONS, strict=False)(select_implementation)
    return compute_product
