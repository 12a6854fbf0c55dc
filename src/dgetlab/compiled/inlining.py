"""A Numba compiler for functions that are always inlined. It uses private interfaces of Numba.

Numba optimizes every function and emits its machine code, and repeats both in each caller. For the helpers of a
kernel that takes about half of the compile time, although only the kernel's own machine code ever runs.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite.binding import ModuleRef
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):
    """Holds unoptimized LLVM IR that callers link, and no machine code."""

    @property
    def codegen(self) -> SimpleNamespace:
        """Without machine code there is no global variable to receive the function's environment."""
        return SimpleNamespace(set_env=lambda name, environment: None)

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def _optimize_functions(self, module: ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class InlineCompiler(Compiler):
    """The `pipeline_class` of a function that only compiled code calls, and that uses no Python object."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), "inline helper")
