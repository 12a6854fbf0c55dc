"""Split a large kernel call across threads by node, which does not change any result."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

# The number of stored values from which a thread saves more time than its wake-up takes.
MIN_WORK_PER_THREAD = 150_000


class _KernelThreads(NamedTuple):
    thread_count: int  # includes the calling thread
    pool: ThreadPoolExecutor


_kernel_threads: ContextVar[_KernelThreads | None] = ContextVar("kernel_threads", default=None)


@contextmanager
def use_kernel_threads(thread_count: int) -> Iterator[None]:
    """Let each kernel call in this context use up to `thread_count` threads, including the calling thread."""
    with ThreadPoolExecutor(max(1, thread_count - 1)) as pool:
        token = _kernel_threads.set(_KernelThreads(thread_count, pool))
        try:
            yield
        finally:
            _kernel_threads.reset(token)


def should_parallelize(work: int) -> bool:
    """Return whether a call that processes `work` stored values is large enough for two threads."""
    return work >= 2 * MIN_WORK_PER_THREAD


def run_over_nodes(kernel: Callable[..., None], node_count: int, work: int, *args: object) -> None:
    """Call kernel(start_node, stop_node, *args) in parallel, for ranges that partition the nodes."""
    threads = _kernel_threads.get()
    task_count = min(threads.thread_count, node_count, work // MIN_WORK_PER_THREAD) if threads else 1
    if threads is None or task_count <= 1:
        return kernel(0, node_count, *args)
    bounds = [node_count * task // task_count for task in range(task_count + 1)]
    futures = [
        threads.pool.submit(kernel, bounds[task], bounds[task + 1], *args) for task in range(1, task_count)
    ]
    kernel(0, bounds[1], *args)
    for future in futures:
        future.result()
