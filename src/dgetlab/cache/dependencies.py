"""Track the files that a user's code reads, imports or lists, so that a change to one reruns it.

They are known only after a job has run. So each job records their checksums under the *revision* of the code
that it ran, and the next plan uses another revision if one of them differs.
"""

import atexit
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path
from typing import NamedTuple

lazy import numba

from dgetlab.cache.file_access import FileAccess, get_file_checksum, list_matches
from dgetlab.cache.hashing import NUMERICAL_LIBRARIES, PACKAGE_DIRECTORY, compute_digest
from dgetlab.cache.source_digest import CodeDigest, list_imported_packages
from dgetlab.cache.user_code import is_installed
from dgetlab.core.errors import make_input_changed_error
from dgetlab.core.files import write_text
lazy from dgetlab.compiled.jit import KERNEL_CACHE_DIRECTORY

type Checksums = dict[str, str | None]  # None stands for a file that was accessed and absent


class Revision(NamedTuple):
    """A version of a user's code together with the files that it reads."""

    key: str
    files: list[str]  # those known to be read


class Dependencies(NamedTuple):
    """What one job accessed."""

    files: Checksums  # by path
    listings: Checksums  # the digests of the matching paths, by glob pattern
    written: list[str]  # paths and patterns that the job itself changes, which are not inputs
    versions: dict[str, str | None]  # of the installed distributions that the user's code imported
    code: Sequence[CodeDigest] = ()  # what it executed; a Python file is in `files` only if read as data


def find_current_revision(records_directory: Path, initial_key: str) -> Revision:
    """Return the first revision, starting from `initial_key`, whose records all match the current files.

    Args:
        records_directory: The directory that holds one subdirectory of records per revision.
        initial_key: The digest of the user's code. Each later key is derived from the changes since the previous one.
    """
    key = initial_key
    files: set[str] = set()
    while True:
        records = _load_dependencies(records_directory / key)
        files.update(path for record in records for path in record.files)
        files.update(entry.path for record in records for entry in record.code)
        if not (changes := _find_changes(records)):
            return Revision(key, sorted(path for path in files if Path(path).is_file()))
        key = compute_digest([key, changes])


def load_file_checksums(records_directory: Path, revisions: list[str]) -> dict[str, str]:
    """Return the checksums of the files that the user's code read under `revisions`, sorted by path."""
    records = [record for key in revisions for record in _load_dependencies(records_directory / key)]
    checksums = {entry.path: get_file_checksum(entry.path) for record in records for entry in record.code}
    checksums |= {path: checksum for record in records for path, checksum in record.files.items() if checksum}
    return {path: checksum for path, checksum in sorted(checksums.items()) if checksum}


def load_code_digests(records_directory: Path, revisions: list[str]) -> list[CodeDigest]:
    """Return the digests of the code that ran under `revisions`, in the files that it did not also read as data."""
    records = [record for key in revisions for record in _load_dependencies(records_directory / key)]
    data_files = {path for record in records for path, checksum in record.files.items() if checksum}
    return sorted({entry for record in records for entry in record.code if entry.path not in data_files})


@contextmanager
def record_dependencies(record_path: Path) -> Iterator[None]:
    """Record the user's files that the enclosed block accesses.

    Args:
        record_path: The file to write, in its revision's directory.

    Raises:
        InputError: A dependency of this revision changed while the block ran, or since another job recorded it.
    """
    access = FileAccess([KERNEL_CACHE_DIRECTORY])
    with _isolate_numba_cache(), access.observe():
        yield
    dependencies = _collect_dependencies(access)
    # A file that appeared and was never read did not affect this job. The next plan detects it.
    read_files: Checksums = {path: checksum for path, checksum in dependencies.files.items() if checksum}
    records = [*_load_dependencies(record_path.parent), dependencies._replace(files=read_files)]
    # Otherwise one run could join seeds from two versions of a file.
    if changes := _find_changes(records):
        raise make_input_changed_error(" and ".join(changes))
    write_text(record_path, json.dumps(dependencies._asdict()))


@contextmanager
def _isolate_numba_cache() -> Iterator[None]:
    """Make users' `cache=True` functions compile anew, also if an earlier job ran in this process.

    Numba's cache checks only a function's own file, so it would return code with an imported file's old values.
    """
    previous_directory = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = tempfile.mkdtemp(dir=_get_process_directory().name)
    try:
        yield
    finally:
        numba.config.CACHE_DIR = previous_directory


@cache
def _get_process_directory() -> tempfile.TemporaryDirectory[str]:
    """Return a directory that is removed when the process exits."""
    directory = tempfile.TemporaryDirectory(prefix="dgetlab-")
    atexit.register(directory.cleanup)
    return directory


def _collect_dependencies(access: FileAccess) -> Dependencies:
    written = access.written | {
        path for path in access.touched if get_file_checksum(path) != access.files[path]
    }
    listings: Checksums = {}
    for pattern, matches in access.listings.items():
        changed_paths = set(matches).symmetric_difference(list_matches(pattern))
        if any(Path(file).is_relative_to(path) for path in changed_paths for file in written):
            written.add(pattern)
        else:
            listings[pattern] = compute_digest(matches)
    files = {path: checksum for path, checksum in access.files.items() if path not in written}
    code = [entry for entry in access.code.values() if entry.path not in written]
    # A package that this process had already loaded causes no audit event.
    packages = access.imported_packages.union(*(list_imported_packages(entry.path) for entry in code))
    return Dependencies(files, listings, sorted(written), _find_versions(packages), code)


def _find_versions(packages: set[str]) -> dict[str, str | None]:
    """Return the versions of the distributions that provide `packages`, unless every key holds them already."""
    modules = [sys.modules.get(name) for name in packages - {*NUMERICAL_LIBRARIES, PACKAGE_DIRECTORY.name}]
    installed = [
        module.__name__
        for module in modules
        if module and is_installed(Path(getattr(module, "__file__", None) or ""))
    ]
    # Listing all distributions is slow, and most have the name of their package.
    distributions = {} if all(map(_get_version, installed)) else packages_distributions()
    names = {name for package in installed for name in distributions.get(package, [package])}
    return {name: installed_version for name in sorted(names) if (installed_version := _get_version(name))}


def _get_version(distribution: str) -> str | None:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None


def _load_dependencies(directory: Path) -> list[Dependencies]:
    records = [Dependencies(**json.loads(path.read_bytes())) for path in directory.glob("*.json")]
    return [record._replace(code=list(map(CodeDigest._make, record.code))) for record in records]


def _find_changes(records: list[Dependencies]) -> Checksums:
    """Return the current checksum or version of each dependency that differs from a recorded one."""
    written = {path for record in records for path in record.written}
    files = {entry for record in records for entry in record.files.items()}
    listings = {entry for record in records for entry in record.listings.items()}
    versions = {entry for record in records for entry in record.versions.items()}
    comparisons = [
        (path, recorded, get_file_checksum(path)) for path, recorded in files if path not in written
    ]
    comparisons += [
        (pattern, recorded, compute_digest(list_matches(pattern)))
        for pattern, recorded in listings
        if pattern not in written
    ]
    comparisons += [(f"the package {name}", recorded, _get_version(name)) for name, recorded in versions]
    changes = {name: current for name, recorded, current in comparisons if current != recorded}
    code = {entry for record in records for entry in record.code if entry.path not in written}
    return changes | {str(entry): entry.recompute().digest for entry in code if not entry.is_current()}
