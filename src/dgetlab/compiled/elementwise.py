"""Compile a scalar function of two floats into an elementwise loop that kernels call by address."""

from collections.abc import Callable

import numba
import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, register_jitable

from dgetlab.compiled.jit import INLINE_OPTIONS, can_cache, lock_compilation, use_cache_directory
from dgetlab.compiled.vector_type import Intrinsic, Values
from dgetlab.core.arrays import Floats

# Elements per loop iteration. With LLVM's default of 4, the loop stalls on the dependency chain of an exponential.
INTERLEAVED_ELEMENT_COUNT = 16
_FLOAT_POINTER = types.CPointer(types.float64)


class ElementwiseLoop:
    """The compiled loop out[k] = function(first[k], second[k]). Kernels pass its `address` to `call_loop`.

    Args:
        function: A scalar function that Numba can compile.
        cache_on_disk: Whether to store the compiled code in the kernel cache.
    """

    def __init__(self, function: Callable[[float, float], float], cache_on_disk: bool = False) -> None:
        register_jitable(**INLINE_OPTIONS)(function)

        def run_loop(first: types.CPointer, second: types.CPointer, out: types.CPointer, count: int) -> None:
            _run_interleaved_loop(function, first, second, out, count)

        signature = types.void(_FLOAT_POINTER, _FLOAT_POINTER, _FLOAT_POINTER, types.intp)
        with lock_compilation("elementwise"), use_cache_directory():
            compile_cfunc = numba.cfunc(signature, cache=cache_on_disk and can_cache(), error_model="numpy")
            self._cfunc = compile_cfunc(run_loop)
        self.address: int = self._cfunc.address

    def __call__(self, first: Floats, second: Floats) -> Floats:
        first, second = np.array([first, second], np.float64)
        out = np.empty(len(first))
        c_function = self._cfunc.ctypes
        pointers = [array.ctypes.data_as(c_function.argtypes[0]) for array in (first, second, out)]
        c_function(*pointers, len(out))
        return out


@intrinsic
def call_loop(
    _: Context,
    address: types.Integer,
    first: types.Array,
    second: types.Array,
    out: types.Array,
    count: types.Integer,
) -> Intrinsic:
    """Call an `ElementwiseLoop` by its address, so that one cached kernel serves every objective."""

    def codegen(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> None:
        values = [context.make_array(signature.args[k])(context, builder, args[k]).data for k in (1, 2, 3)]
        values.append(args[4])
        function_type = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(args[0], function_type.as_pointer()), values)

    return types.void(types.intp, first, second, out, types.intp), codegen


@intrinsic
def _run_interleaved_loop(
    typing_context: Context,
    function: types.Callable,
    first: types.CPointer,
    second: types.CPointer,
    out: types.CPointer,
    count: types.Integer,
) -> Intrinsic:
    call_signature = function.get_call_type(typing_context, (types.float64, types.float64), {})

    def codegen(context: BaseContext, builder: IRBuilder, signature: Signature, args: Values) -> None:
        with cgutils.for_range(builder, args[4]) as loop:
            addresses = [builder.gep(pointer, [loop.index], inbounds=True) for pointer in args[1:4]]
            operands = [builder.load(address) for address in addresses[:2]]
            result = context.get_function(function, call_signature)(builder, operands)
            builder.store(
                context.cast(builder, result, call_signature.return_type, types.float64), addresses[2]
            )
            last_block = builder.block
        interleave_count = ir.IntType(32)(INTERLEAVED_ELEMENT_COUNT // 4)
        hint = builder.module.add_metadata(["llvm.loop.interleave.count", interleave_count])
        loop_metadata = builder.module.add_metadata([hint, hint])
        loop_metadata.operands = (loop_metadata, hint)  # LLVM requires a self-reference as the first operand
        last_block.terminator.set_metadata("llvm.loop", loop_metadata)

    return types.void(function, first, second, out, count), codegen
