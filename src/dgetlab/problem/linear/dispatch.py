"""Bind a kernel to its constant arguments, so that a call needs no type dispatch and no allocation."""

import threading
from collections.abc import Callable, Hashable
from functools import partial

from numba.core.dispatcher import Dispatcher

from dgetlab.compiled.jit import specialize_kernel
from dgetlab.compiled.simd import Width
from dgetlab.compiled.threads import run_over_nodes, should_parallelize
from dgetlab.problem.linear.formats import PackedData
from dgetlab.problem.linear.workspace import CompiledObjective, allocate_workspace

type BoundKernel = Callable[..., None]


class KernelLauncher(threading.local):
    """One kernel on one packing of the data. Each thread gets its own workspace, for `point_count` points per node."""

    def __init__(
        self,
        kernel: Dispatcher,
        data: PackedData,
        objective: CompiledObjective,
        simd_width: Width,
        point_count: int,
    ) -> None:
        self._kernel = kernel
        self._node_count = len(data.sizes)
        self._constant_args = (allocate_workspace(data, point_count), data, objective, simd_width)
        self._entry_point: BoundKernel | None = None

    def bind_kernel(self, work: int, *example_args: object) -> BoundKernel:
        """Return a function that runs the kernel on all nodes. Only the calling thread may use it.

        Args:
            work: The number of stored values that one call processes.
            example_args: The kernel's remaining arguments. Those of every call must have the same types.
        """
        if should_parallelize(work):
            return partial(run_over_nodes, self._run_on_nodes, self._node_count, work)
        # With small batches the interpreter's overhead dominates, so this call has no Python frame.
        return partial(self._get_entry_point(example_args), 0, self._node_count, *self._constant_args)

    def _run_on_nodes(self, start_node: int, stop_node: int, *args: object) -> None:
        self._get_entry_point(args)(start_node, stop_node, *self._constant_args, *args)

    def _get_entry_point(self, example_args: tuple[object, ...]) -> BoundKernel:
        if self._entry_point is None:
            self._entry_point = specialize_kernel(self._kernel, 0, 0, *self._constant_args, *example_args)
        return self._entry_point


class BoundKernelCache(threading.local):
    """The current thread's results of `KernelLauncher.bind_kernel`, by the shapes of the arguments."""

    def __init__(self) -> None:
        self.kernels: dict[Hashable, BoundKernel] = {}
