"""Distinguish users' files and stack frames from those of dgetlab, Python and installed packages."""

import os
import sysconfig
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType

from dgetlab.cache import paths
from dgetlab.cache.hashing import DIGEST_DIRECTORY, PACKAGE_DIRECTORY

STANDARD_LIBRARY = sysconfig.get_path("stdlib")
SYSTEM_DIRECTORIES = (STANDARD_LIBRARY, "/dev", "/proc", "/sys")
NUMBA_CACHE_SUFFIXES = (".nbi", ".nbc")


class Origin(Enum):
    """The owner of a source file."""

    USER = auto()
    INSTALLED = auto()
    PYTHON = auto()
    DGETLAB = auto()


def is_installed(path: Path) -> bool:
    """Return whether `path` belongs to an installed package."""
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


@cache
def get_origin(source_file: str) -> Origin:
    """Classify a code object's `co_filename`."""
    path = Path(source_file)
    if path.is_relative_to(PACKAGE_DIRECTORY):
        return Origin.DGETLAB
    if is_installed(path):
        return Origin.INSTALLED
    if source_file.startswith("<") or path.is_relative_to(STANDARD_LIBRARY):
        return Origin.PYTHON
    return Origin.USER


def call_as_job(function: Callable[..., None], *arguments: object) -> None:
    """Call `function`. The frames that led here, such as a notebook's or a Snakefile's, are not part of its job."""
    function(*arguments)


def iter_job_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield `frame` and its callers, up to `call_as_job`."""
    while frame and frame.f_code is not call_as_job.__code__:
        yield frame
        frame = frame.f_back


def find_user_frame(frame: FrameType | None) -> FrameType | None:
    """Return the innermost frame of a user's code, or None if `frame` is part of a library's import.

    A plug-in may be an installed package. Then the result is the outermost frame that dgetlab called.
    """
    installed_frame = None
    for caller in iter_job_frames(frame):
        if caller.f_globals.get("__name__", "").startswith("importlib"):
            return None
        origin = get_origin(caller.f_code.co_filename)
        if origin is Origin.USER:
            return caller
        if origin is Origin.INSTALLED:
            installed_frame = caller
        elif origin is Origin.DGETLAB and installed_frame:
            break
    return installed_frame


def is_called_by_user(frame: FrameType | None) -> bool:
    """Return whether a user's code led to `frame` without passing through dgetlab."""
    while frame and get_origin(frame.f_code.co_filename) in (Origin.INSTALLED, Origin.PYTHON):
        frame = frame.f_back
    return frame is not None and get_origin(frame.f_code.co_filename) is Origin.USER


def is_reading_code(frame: FrameType) -> bool:
    """Return whether the file that `frame` opens is read as Python code, and not as data.

    That holds for an import, and for the source lines that a traceback, a warning or a compiler looks up.
    """
    is_source_lookup = False
    for caller in iter_job_frames(frame):
        origin = get_origin(caller.f_code.co_filename)
        if origin is not Origin.PYTHON:
            return is_source_lookup and origin is not Origin.USER
        if caller.f_code.co_qualname == "SourceLoader.get_code":
            return True
        is_source_lookup |= caller.f_globals.get("__name__") == "linecache"
    return is_source_lookup


def normalize_user_path(name: str | bytes | os.PathLike[str]) -> str | None:
    """Return the path, relative if it is in the working directory, or None if it cannot be a user's input."""
    name = os.fsdecode(name)
    if name.endswith(".pyc") and "__pycache__" in name:
        name = source_from_cache(name)
    path = Path(name).absolute()  # not resolved, so that pointing a link elsewhere is a change
    normalized = Path(os.path.normpath(path))
    ignored: tuple[str | Path, ...] = (
        PACKAGE_DIRECTORY,
        DIGEST_DIRECTORY,
        Path(paths.CACHE).absolute(),
        *SYSTEM_DIRECTORIES,
    )
    if (
        is_installed(path)
        or path.suffix in NUMBA_CACHE_SUFFIXES
        or any(map(normalized.is_relative_to, ignored))
    ):
        return None
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
