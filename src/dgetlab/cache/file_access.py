"""Observe which of a user's files and directories this process reads, lists and writes."""

import glob
import os
import sqlite3
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from types import CodeType, FrameType
from typing import Any
from urllib.parse import unquote, urlsplit

from dgetlab.cache import paths
from dgetlab.cache.path_monitor import PathMonitor
from dgetlab.cache.source_digest import CodeDigest
from dgetlab.cache.user_code import find_user_frame, is_called_by_user, is_reading_code, normalize_user_path
from dgetlab.core.files import compute_file_checksum

type PathArgument = str | bytes | os.PathLike[str] | int  # an int is a file descriptor
type FileStates = set[tuple[str, tuple[int, ...]]]

# Their entries change during every run, so no listing includes them.
PIPELINE_DIRECTORIES = (paths.RESULTS, paths.PAPER_FIGURES, "logs", ".snakemake")
EVENT_PREFIXES = ("open", "import", "os.", "glob.", "pathlib.", "sqlite3.", "tempfile.")
# By audit event, the indices of the paths that it modifies.
MODIFIED_ARGUMENTS = {"os.rename": (0, 1), "os.remove": (0,), "os.link": (1,), "os.symlink": (1,)}
SQLITE_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
WAL_SUFFIX = "-wal"  # SQLite keeps committed rows in this file until a checkpoint
_thread_state = threading.local()
_observers: list[FileAccess] = []  # those that are inside `observe`


@cache
def _install_audit_hook() -> None:
    """Add one hook for the process, because Python offers no way to remove it."""

    def handle_event(event: str, arguments: tuple[Any, ...]) -> None:
        if _observers and event.startswith(EVENT_PREFIXES):
            for access in _observers:
                access._run_unobserved(access._dispatch_event, event, arguments, sys._getframe(1))

    sys.addaudithook(handle_event)


def record_component(path: Path, name: str) -> None:
    """Record that the running job uses the top-level `name` of the Python file `path`."""
    for access in _observers:
        access._run_unobserved(access._add_code, path, name)


@contextmanager
def suspend_observers() -> Iterator[None]:
    """Ignore the accesses of this thread in the enclosed block."""
    was_suspended = getattr(_thread_state, "is_suspended", False)
    _thread_state.is_suspended = True
    try:
        yield
    finally:
        _thread_state.is_suspended = was_suspended


def get_file_checksum(path: str) -> str | None:
    """Return the SHA-256 of the file, or None if it is absent or unreadable."""
    file = Path(path)
    if not (file.is_file() and os.access(file, os.R_OK)):
        return None
    if path.endswith(WAL_SUFFIX) and not file.stat().st_size:  # any reader creates an empty one
        return None
    return compute_file_checksum(file)


def list_matches(pattern: str) -> list[str]:
    """Return the paths that match the glob `pattern`, without those that the pipeline or Python generates."""
    matches = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
    return sorted(
        str(path)
        for path in matches
        if "__pycache__" not in path.parts and not any(map(path.is_relative_to, PIPELINE_DIRECTORIES))
    )


class FileAccess:
    """The accesses inside `observe`. Files and listings hold their state at the first access."""

    def __init__(self, ignored_directories: list[Path]) -> None:
        self.files: dict[str, str | None] = {}
        self.code: dict[tuple[str, str], CodeDigest] = {}  # by path and name
        self.listings: dict[str, list[str]] = {}  # by glob pattern
        self.written: set[str] = set()
        # A library's call changed their status, which opening an HDF5 file in mode "a" does without any write.
        self.touched: set[str] = set()
        self.imported_packages: set[str] = set()
        self._ignored_directories = list(ignored_directories)
        self._call_sites: set[tuple[str, CodeType, int, str]] = set()
        self._monitor = PathMonitor(partial(self._run_unobserved, self._handle_library_path))

    @contextmanager
    def observe(self) -> Iterator[None]:
        """Record the accesses of all threads while the enclosed block runs."""
        _install_audit_hook()
        with self._monitor.activate():
            _observers.append(self)
            try:
                yield
            finally:
                _observers.remove(self)

    def _run_unobserved(self, handler: Callable[..., None], *arguments: object) -> None:
        """Call `handler`, and ignore the accesses that it makes itself."""
        if self in _observers and not getattr(_thread_state, "is_suspended", False):
            with suspend_observers():
                handler(*arguments)

    def _dispatch_event(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        match event, arguments:
            case "open", (file, _, flags) if flags & (os.O_WRONLY | os.O_CREAT):
                self._add_written(file)
            case "open", (file, _, _) if is_reading_code(frame):
                if frame.f_code.co_name == "get_data":  # an import
                    _remove_stale_bytecode(Path(os.fsdecode(file)))
                    self._add_code(file, "")
            case "open", (file, _, _):
                self._add_file(file)
            case _ if event in MODIFIED_ARGUMENTS:
                is_relative_to_descriptor = arguments[-1] not in (None, -1)
                for index in () if is_relative_to_descriptor else MODIFIED_ARGUMENTS[event]:
                    self._add_written(arguments[index])
            case "import", (module_name, *_) if is_called_by_user(frame):
                self.imported_packages.add(module_name.partition(".")[0])
            case "tempfile.mkdtemp", (directory,):
                self._ignored_directories.append(Path(os.fsdecode(directory)).absolute())
            # For a glob, the pattern is the more precise dependency.
            case "os.listdir" | "os.scandir", (directory,) if frame.f_globals.get("__name__") != "glob":
                self._add_listing(directory or ".", "*", frame)
            case "glob.glob/2", (pattern, _, directory, None):
                self._add_listing(directory or ".", pattern, frame)
            case "pathlib.Path.glob", (directory, pattern):
                self._add_listing(directory, pattern, frame)
            case "sqlite3.connect", (database,):
                _thread_state.database = _parse_database_path(os.fsdecode(database))
                self._add_database(_thread_state.database)
            case "sqlite3.connect/handle", (connection,) if user_frame := find_user_frame(frame):
                # The connection is not usable until its constructor has returned.
                callback = partial(self._observe_connection, connection, _thread_state.database)
                self._monitor.defer_until_return(user_frame, callback)
                self._handle_library_path(_thread_state.database, user_frame, "sqlite3")

    def _normalize(self, name: PathArgument) -> str | None:
        if isinstance(name, int) or not (path := normalize_user_path(name)):
            return None
        return None if any(map(Path(path).absolute().is_relative_to, self._ignored_directories)) else path

    def _add_file(self, name: PathArgument) -> None:
        # A file that was absent is examined again, because the code may have had it downloaded since.
        if (path := self._normalize(name)) and not self.files.get(path) and path not in self.written:
            self.files[path] = get_file_checksum(path)

    def _add_code(self, file: PathArgument, name: str) -> None:
        if (path := self._normalize(file)) and (path, name) not in self.code:
            self.code[path, name] = CodeDigest.compute(path, name)

    def _add_written(self, name: PathArgument) -> None:
        # A bytecode file is normalized to its source, which remains an input.
        if (path := self._normalize(name)) and "__pycache__" not in str(name):
            self.written.add(path)

    def _add_listing(self, directory: PathArgument, pattern: str | bytes, frame: FrameType) -> None:
        if isinstance(directory, int) or not find_user_frame(frame):
            return
        # The working directory's own name may contain wildcards, so it is removed before escaping.
        root = "" if Path(os.fsdecode(pattern)).is_absolute() else self._normalize(directory)
        if root is not None:
            full_pattern = self._normalize(str(Path(glob.escape(root), os.fsdecode(pattern))))
            if full_pattern and full_pattern not in self.listings:
                self.listings[full_pattern] = list_matches(full_pattern)

    def _handle_library_path(self, name: str, user_frame: FrameType, package: str) -> None:
        """Count a path that a library received as read, unless the library's call modifies it."""
        call_site = (name, user_frame.f_code, user_frame.f_lasti, package)
        if call_site in self._call_sites:
            return
        self._call_sites.add(call_site)
        path = self._normalize(os.path.expanduser(name))  # noqa: PTH111
        if not path or "\0" in path:
            return
        if not Path(path).is_dir():
            self._add_file(path)
            check = partial(self._detect_writes, partial(_stat_files, [path]), _stat_files([path]))
        elif package == "pyarrow":  # it reads a directory as one table
            pattern = str(Path(glob.escape(path), "**"))
            self.listings.setdefault(pattern, list_matches(pattern))
            for file in self.listings[pattern]:
                self._add_file(file)
            check = partial(self._detect_writes, partial(_stat_matches, pattern), _stat_matches(pattern))
        else:
            return
        self._monitor.defer_until_return(user_frame, partial(self._run_unobserved, check))

    def _detect_writes(self, get_states: Callable[[], FileStates], previous_states: FileStates) -> None:
        for path, _ in get_states() ^ previous_states:
            (self.touched if self.files.get(path) else self.written).add(path)

    def _add_database(self, database: str) -> None:
        if database not in ("", ":memory:"):
            self._add_file(database)
            self._add_file(database + WAL_SUFFIX)

    def _observe_connection(self, connection: sqlite3.Connection, database: str) -> None:
        """Observe the databases that the connection attaches, and whether it modifies its main one."""

        def authorize(action: int, name: str | None, _: object, schema: str | None, __: object) -> int:
            if action == sqlite3.SQLITE_ATTACH and name:
                self._run_unobserved(self._add_database, _parse_database_path(name))
            elif action in SQLITE_WRITES and schema == "main":
                self._add_written(database)
                self._add_written(database + WAL_SUFFIX)
            return sqlite3.SQLITE_OK

        with suppress(sqlite3.ProgrammingError):  # a library has opened and closed it within one call
            connection.set_authorizer(authorize)


def _remove_stale_bytecode(path: Path) -> None:
    """Python checks a source's size and its mtime in seconds, so it would run bytecode from before a quick edit."""
    if path.suffix == ".pyc" and (source := normalize_user_path(path)):
        with suppress(OSError):
            if path.stat().st_mtime_ns < Path(source).stat().st_mtime_ns:
                path.unlink()


def _stat_files(files: list[str]) -> FileStates:
    states: FileStates = set()
    for file in files:
        with suppress(OSError):
            status = Path(file).stat()
            states.add((file, (status.st_ino, status.st_size, status.st_mtime_ns)))
    return states


def _stat_matches(pattern: str) -> FileStates:
    return _stat_files(list_matches(pattern))


def _parse_database_path(database: str) -> str:
    return unquote(urlsplit(database).path) if database.startswith("file:") else database
