"""Kernels compile under a lock, and without a cache if its directory has no writes or no locks."""

import os
import subprocess
import sys

import pytest

from dgetlab.compiled import jit, mixing, rng
from dgetlab.problem.linear import batch_gradient, full_gradient

WITHOUT_LOCKS = """
import errno, fcntl
def fail(*args):
    raise OSError(errno.ENOLCK, "No locks available")
fcntl.flock = fcntl.lockf = fail
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("directory", "setup"), [("file/cache", ""), ("cache", WITHOUT_LOCKS)], ids=["unwritable", "no_locks"]
)
def test_kernels_compile_without_usable_cache_directory(tmp_path, directory, setup):
    (tmp_path / "file").touch()
    script = setup + (
        "import dgetlab as dl, numpy as np; from dgetlab.compiled import mixing;"
        "problem = dl.Problem(dl.partition(dl.Dataset([[2.0]], [1]), 1), dl.LeastSquares());"
        "print(problem.gradient(np.ones((1, 1, 1))).item(), mixing.mix.stats.cache_path)"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / directory)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "2.0 None\n"


def test_every_kernel_acquires_compilation_lock(monkeypatch):
    class LockRequested(Exception):
        pass

    def raise_lock_requested(path):
        raise LockRequested

    monkeypatch.setattr(jit, "FileLock", raise_lock_requested)
    modules = (mixing, rng, full_gradient, batch_gradient)
    members = [member for module in modules for member in vars(module).values()]
    kernels = [member for member in members if getattr(getattr(member, "stats", None), "cache_path", None)]
    assert len(kernels) >= 7
    for kernel in kernels:
        with pytest.raises(LockRequested):
            kernel(*[1j] * kernel.py_func.__code__.co_argcount)
