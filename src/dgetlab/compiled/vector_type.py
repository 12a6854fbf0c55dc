"""The Numba type of a SIMD vector, and its representation in LLVM."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.extending import models, register_model

# A vector is a struct of segments. Each has a power-of-two length and at most this many bits, because LLVM splits
# any other vector at every branch.
MAX_SEGMENT_BITS = 512
INT32 = ir.IntType(32)

type Values = Sequence[ir.Value]
type Codegen = Callable[[BaseContext, ir.IRBuilder, Signature, Values], ir.Value | None]
type Intrinsic = tuple[Signature, Codegen]  # the result of a function that is decorated with `intrinsic`


class VectorType(types.Type):
    """The Numba type of `width` elements of `dtype`."""

    def __init__(self, dtype: types.Number, width: int) -> None:
        self.dtype = dtype
        self.width = width
        super().__init__(f"Vector({dtype}, {width})")


def get_segment_lengths(vector_type: VectorType) -> list[int]:
    max_length = MAX_SEGMENT_BITS // vector_type.dtype.bitwidth
    full_count, remainder = divmod(vector_type.width, max_length)
    tail_lengths = [2**bit for bit in reversed(range(remainder.bit_length())) if remainder & 2**bit]
    return [max_length] * full_count + tail_lengths


def get_segment_offsets(vector_type: VectorType) -> list[int]:
    """Return the index of each segment's first element."""
    return [0, *accumulate(get_segment_lengths(vector_type)[:-1])]


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector_type: VectorType) -> None:
        element_type = manager.lookup(vector_type.dtype).get_value_type()
        # A segment of length 1 is a scalar, so that LLVM can still vectorize the enclosing loop.
        segment_types = [
            ir.VectorType(element_type, length) if length > 1 else element_type
            for length in get_segment_lengths(vector_type)
        ]
        super().__init__(manager, vector_type, ir.LiteralStructType(segment_types))


def extract_segments(builder: ir.IRBuilder, vector: ir.Value) -> list[ir.Value]:
    return [builder.extract_value(vector, k) for k in range(len(vector.type.elements))]


def get_element_address(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: Signature,
    args: Values,
    pointee_type: ir.Type,
    offset: int = 0,
) -> ir.Value:
    """Return the address of element args[1] + `offset` of the contiguous array args[0]."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    address = builder.gep(builder.gep(data, [index], inbounds=True), [INT32(offset)], inbounds=True)
    return builder.bitcast(address, pointee_type.as_pointer())
