"""Short vectors (SIMD) and unchecked memory access, for kernels only.

LLVM maps a vector onto the processor's registers. Every operation is elementwise, so an element's result does not
depend on the width. A width is passed as a tuple of that length (`simd_width`), because a tuple's length is a
compile-time constant and is part of Numba's cache key.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from llvmlite import ir
from llvmlite.ir import IRBuilder
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from dgetlab.compiled.vector_type import (
    INT32,
    Codegen,
    Intrinsic,
    Values,
    VectorType,
    extract_segments,
    get_element_address,
    get_segment_offsets,
)

type Width = tuple[int, ...]


class Vector:
    """The annotation of a SIMD vector in a kernel. Such values exist only in compiled code."""


def make_width(length: int) -> Width:
    """Return the `simd_width` argument for vectors of `length` elements."""
    return (0,) * length


WIDTH_1 = make_width(1)
WIDTH_8 = make_width(8)


def _map_segments(operation: Callable[..., ir.Value]) -> Codegen:
    """Return a code generator that applies operation(builder, *operands) to each segment, or to scalars."""

    def codegen(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> ir.Value:
        if not isinstance(signature.return_type, VectorType):
            return operation(builder, *args)
        operands = zip(*(extract_segments(builder, arg) for arg in args), strict=True)
        return cgutils.make_anonymous_struct(
            builder, [operation(builder, *segments) for segments in operands]
        )

    return codegen


def _call_llvm(builder: IRBuilder, name: str, return_type: ir.Type, args: Values) -> ir.Value:
    function_type = ir.FunctionType(return_type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)


@intrinsic
def load_scalar(_: Context, array: types.Array, index: types.Integer) -> Intrinsic:
    """Return array.flat[index], without the check for a negative index that prevents vectorization."""

    def codegen(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> ir.Value:
        element_type = context.get_value_type(array.dtype)
        return builder.load(get_element_address(context, builder, signature, args, element_type))

    return array.dtype(array, index), codegen


@intrinsic
def load(_: Context, array: types.Array, index: types.Integer, simd_width: types.Type) -> Intrinsic:
    """Return array.flat[index : index + len(simd_width)]. `simd_width` may also be a vector of that width."""
    width = simd_width.width if isinstance(simd_width, VectorType) else len(simd_width)
    result_type = VectorType(array.dtype, width)

    def codegen(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> ir.Value:
        segment_types = context.get_value_type(result_type).elements
        segments = []
        for segment_type, offset in zip(segment_types, get_segment_offsets(result_type), strict=True):
            address = get_element_address(context, builder, signature, args, segment_type, offset)
            segments.append(builder.load(address, align=array.dtype.bitwidth // 8))
        return cgutils.make_anonymous_struct(builder, segments)

    return result_type(array, index, simd_width), codegen


@intrinsic
def store(_: Context, array: types.Array, index: types.Integer, value: types.Type) -> Intrinsic:
    """Write a scalar or a vector at array.flat[index]."""
    is_vector = isinstance(value, VectorType)

    def codegen(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> None:
        segments = extract_segments(builder, args[2]) if is_vector else [args[2]]
        offsets = get_segment_offsets(value) if is_vector else [0]
        for segment, offset in zip(segments, offsets, strict=True):
            address = get_element_address(context, builder, signature, args, segment.type, offset)
            builder.store(segment, address, align=array.dtype.bitwidth // 8)

    return types.void(array, index, value if is_vector else array.dtype), codegen


@intrinsic
def prefetch(_: Context, array: types.Array, index: types.Integer) -> Intrinsic:
    """Prefetch the cache line of array.flat[index]."""

    def codegen(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> None:
        address = get_element_address(context, builder, signature, args, ir.IntType(8))
        read_access = INT32(0)
        max_locality = INT32(3)
        data_cache = INT32(1)
        _call_llvm(
            builder, "llvm.prefetch.p0", ir.VoidType(), [address, read_access, max_locality, data_cache]
        )

    return types.void(array, index), codegen


def _broadcast_scalar(builder: IRBuilder, value: ir.Value, segment_type: ir.Type) -> ir.Value:
    if not isinstance(segment_type, ir.VectorType):
        return value
    segment = builder.insert_element(segment_type(ir.Undefined), value, INT32(0))
    return builder.shuffle_vector(segment, segment, ir.VectorType(INT32, segment_type.count)(None))


@intrinsic
def splat(_: Context, value: types.Number, simd_width: types.BaseTuple) -> Intrinsic:
    """Return a vector whose elements all equal `value`."""

    def codegen(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> ir.Value:
        segment_types = context.get_value_type(signature.return_type).elements
        segments = [_broadcast_scalar(builder, args[0], segment_type) for segment_type in segment_types]
        return cgutils.make_anonymous_struct(builder, segments)

    return VectorType(value, len(simd_width))(value, simd_width), codegen


def _select_elements(
    context: BaseContext,
    builder: IRBuilder,
    segments: list[ir.Value],
    result_type: VectorType,
    indices: Iterable[int],
) -> ir.Value:
    """Return a vector of the elements of `segments` at `indices`. LLVM combines the moves into shuffles."""
    elements = []
    for segment in segments:
        if isinstance(segment.type, ir.VectorType):
            elements += [builder.extract_element(segment, INT32(k)) for k in range(segment.type.count)]
        else:
            elements.append(segment)
    selected_elements = (elements[index] for index in indices)
    result_segments = []
    for segment_type in context.get_value_type(result_type).elements:
        if isinstance(segment_type, ir.VectorType):
            segment = segment_type(ir.Undefined)
            for k in range(segment_type.count):
                segment = builder.insert_element(segment, next(selected_elements), INT32(k))
        else:
            segment = next(selected_elements)
        result_segments.append(segment)
    return cgutils.make_anonymous_struct(builder, result_segments)


def _make_shuffle(result_type: VectorType, indices: Sequence[int]) -> Codegen:
    def codegen(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> ir.Value:
        return _select_elements(context, builder, extract_segments(builder, args[0]), result_type, indices)

    return codegen


@intrinsic
def repeat_elements(_: Context, vector: VectorType, repeats: types.BaseTuple) -> Intrinsic:
    """Repeat each element len(repeats) times, like numpy.repeat."""
    result_type = VectorType(vector.dtype, vector.width * len(repeats))
    indices = [k // len(repeats) for k in range(result_type.width)]
    return result_type(vector, repeats), _make_shuffle(result_type, indices)


@intrinsic
def repeat_vector(_: Context, vector: VectorType, repeats: types.BaseTuple) -> Intrinsic:
    """Repeat the vector len(repeats) times, like numpy.tile."""
    result_type = VectorType(vector.dtype, vector.width * len(repeats))
    indices = [k % vector.width for k in range(result_type.width)]
    return result_type(vector, repeats), _make_shuffle(result_type, indices)


@intrinsic
def sum_subvectors(_: Context, vector: VectorType, simd_width: types.BaseTuple) -> Intrinsic:
    """Return the sum of the vector's consecutive subvectors of len(simd_width) floats."""
    result_type = VectorType(vector.dtype, len(simd_width))
    emit_addition = _map_segments(IRBuilder.fadd)

    def codegen(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> ir.Value:
        segments = extract_segments(builder, args[0])
        terms = [
            _select_elements(context, builder, segments, result_type, range(start, start + result_type.width))
            for start in range(0, vector.width, result_type.width)
        ]
        while len(terms) > 1:  # a tree reduction, whose additions are independent within each level
            half = len(terms) // 2
            pairs = zip(terms[:half], terms[half : 2 * half], strict=True)
            terms = [emit_addition(context, builder, signature, pair) for pair in pairs] + terms[2 * half :]
        return terms[0]

    return result_type(vector, simd_width), codegen


@intrinsic
def cast_like(_: Context, vector: VectorType, array: types.Array) -> Intrinsic:
    """Convert a vector of floats or integers to the floating-point dtype of `array`."""
    result_type = VectorType(array.dtype, vector.width)

    def codegen(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> ir.Value:
        if isinstance(vector.dtype, types.Integer):
            convert = builder.sitofp if vector.dtype.signed else builder.uitofp
        else:
            convert = builder.fpext if array.dtype > vector.dtype else builder.fptrunc
        segments = []
        for segment in extract_segments(builder, args[0]):
            target_type = context.get_value_type(array.dtype)
            if isinstance(segment.type, ir.VectorType):
                target_type = ir.VectorType(target_type, segment.type.count)
            segments.append(convert(segment, target_type))
        return _select_elements(context, builder, segments, result_type, range(result_type.width))

    return result_type(vector, array), codegen


@intrinsic
def add(_: Context, a: VectorType, b: VectorType) -> Intrinsic:
    operation = IRBuilder.fadd if isinstance(a.dtype, types.Float) else IRBuilder.add
    return a(a, a), _map_segments(operation)


@intrinsic
def multiply(_: Context, a: VectorType, b: VectorType) -> Intrinsic:
    return a(a, a), _map_segments(IRBuilder.fmul)


@intrinsic
def fma(_: Context, a: types.Type, b: types.Type, c: types.Type) -> Intrinsic:
    """Return a·b + c for scalars or vectors, in one instruction if the processor has it."""

    def emit_fmuladd(builder: IRBuilder, *operands: ir.Value) -> ir.Value:
        operand_type = operands[0].type
        length_prefix = f"v{operand_type.count}" if isinstance(operand_type, ir.VectorType) else ""
        bitwidth = getattr(a, "dtype", a).bitwidth
        return _call_llvm(builder, f"llvm.fmuladd.{length_prefix}f{bitwidth}", operand_type, operands)

    return a(a, a, a), _map_segments(emit_fmuladd)


@intrinsic
def count_above(_: Context, vector: VectorType, threshold: types.Integer) -> Intrinsic:
    """Count the integers of `vector` that exceed `threshold`. No segment of the vector may be a scalar."""

    def codegen(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> ir.Value:
        counts = []
        for segment in extract_segments(builder, args[0]):
            is_above = builder.icmp_signed(">", segment, _broadcast_scalar(builder, args[1], segment.type))
            bits = builder.bitcast(is_above, ir.IntType(segment.type.count))
            counts.append(builder.ctpop(builder.zext(bits, args[1].type)))
        return reduce(builder.add, counts)

    return vector.dtype(vector, vector.dtype), codegen


@intrinsic
def bitcast(_: Context, value: types.Number) -> Intrinsic:
    """Reinterpret the bits of a float64 as an int64, or those of an int64 as a float64."""
    result_type = types.int64 if value == types.float64 else types.float64

    def codegen(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> ir.Value:
        return builder.bitcast(args[0], context.get_value_type(result_type))

    return result_type(value), codegen
