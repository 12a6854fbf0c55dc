"""The decorators that compile kernels, and the kernel cache.

Nothing is compiled with fastmath. Reassociation would make a lane's results depend on the other lanes of its
group, so every fused multiply-add is explicit.
"""

import hashlib
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import platformdirs
from filelock import FileLock
from numba.core.dispatcher import Dispatcher

from dgetlab.compiled.inlining import InlineCompiler

# Without reference counting (_nrt), slices and helper calls have no overhead, but the code cannot allocate.
KERNEL_OPTIONS: dict[str, object] = {"_nrt": False, "error_model": "numpy"}
INLINE_OPTIONS = KERNEL_OPTIONS | {"forceinline": True}
HELPER_OPTIONS = INLINE_OPTIONS | {"pipeline_class": InlineCompiler}


# A module outside this package defines code for kernels only if it imports one of these.
KERNEL_IMPORT = re.compile(rb"dgetlab\.compiled\.(jit|simd|elementary)")


def _hash_kernel_sources() -> str:
    directory = Path(__file__).parent
    digest = hashlib.sha256()
    for path in sorted(directory.parent.rglob("*.py")):
        source = path.read_bytes()
        if path.parent == directory or KERNEL_IMPORT.search(source):
            digest.update(source)
    return digest.hexdigest()[:16]


_CACHE_ROOT = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("dgetlab"))
# Numba invalidates a kernel only when its own file changes, not a callee's, so the name hashes all their sources.
KERNEL_CACHE_DIRECTORY = _CACHE_ROOT / _hash_kernel_sources()


@cache
def can_cache() -> bool:
    """Return whether the cache directory supports writes and locks. If not, each process compiles its own kernels."""
    try:
        KERNEL_CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=KERNEL_CACHE_DIRECTORY).close()
        with FileLock(KERNEL_CACHE_DIRECTORY / "probe.lock"):  # some network mounts have no locks
            pass
    except OSError:
        return False
    return True


@contextmanager
def use_cache_directory() -> Iterator[None]:
    """Cache the functions decorated in this context outside the installation, which may be read-only."""
    previous_directory = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(KERNEL_CACHE_DIRECTORY)
    try:
        yield
    finally:
        numba.config.CACHE_DIR = previous_directory


@contextmanager
def lock_compilation(name: str) -> Iterator[None]:
    """Let one process compile the kernel `name` while the others wait for its cache entry.

    Numba does not lock its cache index: two variants that are compiled concurrently, for example for two
    processor types, can be stored under one file name.
    """
    with FileLock(KERNEL_CACHE_DIRECTORY / f"{name}.lock") if can_cache() else nullcontext():
        yield


def kernel(function: Callable[..., object]) -> Dispatcher:
    """Compile a function that Python calls. It cannot allocate, so the caller passes every array that it writes."""
    with use_cache_directory():
        dispatcher = numba.njit(cache=can_cache(), nogil=True, no_cfunc_wrapper=True, **KERNEL_OPTIONS)(
            function
        )
    # The first call also compiles through this method, so every compilation holds the lock.
    dispatcher.compile = lock_compilation(function.__name__)(dispatcher.compile)
    return dispatcher


def inline_kernel(function: Callable[..., object]) -> Dispatcher:
    """Compile a function that only kernels call, and inline it into them."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **HELPER_OPTIONS)(function)


def specialize_kernel(dispatcher: Dispatcher, *example_args: object) -> Callable[..., Any]:
    """Return a kernel's entry point for the types of `example_args`.

    It skips type dispatch, which takes longer than a small kernel, so the caller must guarantee each array's dtype
    and contiguity.
    """
    argument_types = tuple(map(numba.typeof, example_args))
    if overload := dispatcher.overloads.get(argument_types):  # `compile` would first wait for a file lock
        return overload.entry_point
    return dispatcher.compile(argument_types)


def specialize_lazily(dispatcher: Dispatcher, *example_args: object) -> Callable[[], Callable[..., Any]]:
    """Return a function that returns the result of `specialize_kernel`, and compiles on its first call."""
    return cache(partial(specialize_kernel, dispatcher, *example_args))
