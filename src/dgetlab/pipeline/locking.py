"""The lock that keeps two commands from changing one working directory's results at once."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

from dgetlab.cache import paths
from dgetlab.core.errors import InputError

UNSUPPORTED_ERRORS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def acquire_directory_lock() -> BaseFileLock:
    """Lock the working directory until the lock is released or the process ends.

    On a mount without file locks, the lock is a file with this process's id. A later process on the same host takes
    it over if this one has ended.

    Raises:
        InputError: Another process holds the lock.
    """
    message = f"another run is using the directory {Path.cwd()}; wait for it to end, or stop it"
    try:
        return _acquire_lock(FileLock(paths.LOCK, fallback_to_soft=False), message)
    except OSError as error:
        if error.errno not in UNSUPPORTED_ERRORS:
            raise
    hint = f". If it was killed on another host, delete {paths.SOFT_LOCK}"
    return _acquire_lock(SoftFileLock(paths.SOFT_LOCK), message + hint)


@contextmanager
def lock_directory() -> Iterator[None]:
    """Hold the lock of `acquire_directory_lock` in the enclosed block."""
    lock = acquire_directory_lock()
    try:
        yield
    finally:
        lock.release()


def _acquire_lock(lock: BaseFileLock, message: str) -> BaseFileLock:
    for _ in range(2):  # the first attempt may only remove the file of a process that has ended
        with suppress(Timeout):
            lock.acquire(timeout=0)
            return lock
    raise InputError(message)
