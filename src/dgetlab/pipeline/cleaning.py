"""Remove the cache entries that no current config uses."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dgetlab.cache import paths
from dgetlab.cache.jobs import get_specification_path
from dgetlab.cache.provenance import iter_records
from dgetlab.core.errors import error_context
from dgetlab.pipeline.config_source import ConfigSource, list_registered_sources
from dgetlab.pipeline.locking import lock_directory
from dgetlab.pipeline.stages.tune import get_search_paths

# The records of users' files are not among these. They are small, and every later revision is derived from them.
ENTRY_PATTERNS = (
    *(paths.DOWNLOAD, paths.PARSED, paths.SHARDS, paths.OPTIMUM, paths.TUNED, paths.SEARCH, paths.RUNS),
    *(paths.EXPERIMENT, paths.PUBLISHED),
)
KEY = "[0-9a-f]{16}"
WILDCARD_PATTERNS = {"key": KEY, "split": rf"[\w-]+-{KEY}", "seeds": r"seeds\d+-\d+"}
TEMPORARY_NAME = re.compile(r"\.[0-9a-f]{32}\.partial")  # left by a job that was killed in `atomic_write`


class CleaningResult(NamedTuple):
    removed_files: list[Path]
    byte_count: int
    sources: list[ConfigSource]  # the configs whose entries were kept


def clean_cache(config_files: Sequence[Path] = (), is_dry_run: bool = False) -> CleaningResult:
    """Remove the entries of the working directory's cache that no config and no published result needs.

    Args:
        config_files: Configs to keep the entries of, besides those that have run in this directory.
        is_dry_run: Whether to only list the entries.

    Raises:
        InputError: A config is invalid, so its entries are unknown, or a run is using the directory.
    """
    sources = [*(ConfigSource([file]) for file in config_files), *list_registered_sources()]
    sources = list({source.config_id: source for source in sources}.values())
    if not Path(paths.CACHE).is_dir():
        return CleaningResult([], 0, sources)
    with lock_directory():
        used_files = _find_used_files(sources)
        unused_files = [file for file in _list_entries() if file.as_posix() not in used_files]
        byte_count = sum(file.lstat().st_size for file in unused_files)
        for file in () if is_dry_run else unused_files:
            _remove_entry(file)
    return CleaningResult(unused_files, byte_count, sources)


def _find_used_files(sources: Iterable[ConfigSource]) -> set[str]:
    # Published results may come from `--config`, a module or a file that was renamed, which cannot be planned again.
    pending = [output for provenance in iter_records() for output in provenance.outputs]
    for source in sources:
        with error_context(f"nothing was removed, because {source} is rejected"):
            plan = source.build_plan(core_count=None)
        for job in plan.jobs.values():
            pending += [*job.outputs, *job.input_files]
            if job.stage == "tune":
                pending += [path.as_posix() for path in get_search_paths(job).values()]
    used_files = set()
    while pending:
        if (file := pending.pop()) not in used_files:
            used_files.add(file)
            pending += _list_stored_job_files(file)
    return used_files


def _list_stored_job_files(output: str) -> list[str]:
    """Return the inputs and outputs of the job that wrote `output`. Its arguments may be those of other code."""
    path = get_specification_path(output)
    if not path.is_file():
        return []
    fields = json.loads(path.read_bytes())
    return [*fields["outputs"], *(file for files in fields["inputs"].values() for file in files)]


def _list_entries() -> Iterator[Path]:
    """Yield the files in the cache whose paths the pipeline generates. Any other file is a user's."""
    entry_pattern = re.compile("|".join(map(_convert_to_regex, ENTRY_PATTERNS)))
    for path in sorted(Path(paths.CACHE).rglob("*")):
        if path.is_file() and (
            entry_pattern.fullmatch(path.as_posix()) or TEMPORARY_NAME.fullmatch(path.name)
        ):
            yield path


def _convert_to_regex(pattern: str) -> str:
    return re.sub(r"\\{(\w+)\\}", lambda match: WILDCARD_PATTERNS.get(match[1], r"\w+"), re.escape(pattern))


def _remove_entry(file: Path) -> None:
    specification_file = get_specification_path(file.as_posix())
    file.unlink()
    specification_file.unlink(missing_ok=True)
    for directory in (file.parent, specification_file.parent):
        with suppress(OSError):  # it is not empty
            directory.rmdir()
