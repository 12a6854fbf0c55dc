"""Load and store SIMD vectors whose elements are not contiguous in memory, for kernels only."""

from llvmlite import ir
from llvmlite.ir import IRBuilder
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from dgetlab.compiled.vector_type import (
    Intrinsic,
    Values,
    VectorType,
    extract_segments,
    get_segment_lengths,
    get_segment_offsets,
)


def _get_planar_addresses(
    context: BaseContext, builder: IRBuilder, signature: Signature, args: Values, vector_type: VectorType
) -> list[ir.Value]:
    """Return the address of each segment of the vector with the index args[1] in the planar array args[0]."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    vector_index = context.cast(builder, args[1], signature.args[1], types.intp)
    index_type = array.nitems.type
    vector_count = builder.udiv(array.nitems, index_type(vector_type.width))
    segment_types = context.get_value_type(vector_type).elements
    lengths = get_segment_lengths(vector_type)
    offsets = get_segment_offsets(vector_type)
    addresses = []
    for segment_type, length, offset in zip(segment_types, lengths, offsets, strict=True):
        plane = builder.gep(array.data, [builder.mul(vector_count, index_type(offset))], inbounds=True)
        address = builder.gep(plane, [builder.mul(vector_index, index_type(length))], inbounds=True)
        addresses.append(builder.bitcast(address, segment_type.as_pointer()))
    return addresses


@intrinsic
def load_planar(
    _: Context, array: types.Array, index: types.Integer, simd_width: types.BaseTuple
) -> Intrinsic:
    """Return vector `index` of a planar array, which stores all first segments, then all second segments.

    In this layout no segment spans two cache lines. A vector with one segment is
    array.flat[index · len(simd_width):][:len(simd_width)].
    """
    result_type = VectorType(array.dtype, len(simd_width))

    def codegen(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> ir.Value:
        addresses = _get_planar_addresses(context, builder, signature, args, result_type)
        segments = [builder.load(address, align=array.dtype.bitwidth // 8) for address in addresses]
        return cgutils.make_anonymous_struct(builder, segments)

    return result_type(array, index, simd_width), codegen


@intrinsic
def store_planar(_: Context, array: types.Array, index: types.Integer, vector: VectorType) -> Intrinsic:
    """Write vector `index` of a planar array; see `load_planar`."""

    def codegen(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> None:
        addresses = _get_planar_addresses(context, builder, signature, args, vector)
        for segment, address in zip(extract_segments(builder, args[2]), addresses, strict=True):
            builder.store(segment, address, align=array.dtype.bitwidth // 8)

    return types.void(array, index, vector), codegen
