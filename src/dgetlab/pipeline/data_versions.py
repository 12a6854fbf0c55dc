"""Detect that a user's loader returns other data, wherever it reads them from, by running it again."""

import json
import subprocess
import sys
import tempfile
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from dgetlab.cache import paths
from dgetlab.cache.hashing import compute_digest
from dgetlab.core.errors import InputError
from dgetlab.core.files import compute_file_checksum
from dgetlab.results.specs import SplitSpec
lazy from dgetlab.cache.user_code import call_as_job
lazy from dgetlab.pipeline.stages.partition import write_shards
lazy from dgetlab.plugins.loader import isolate_user_modules

runs_loaders_in_process = ContextVar("runs_loaders_in_process", default=False)


class DataVersion(NamedTuple):
    key: str
    has_changed: bool  # the loader has run before, and no stored shards hold what it returns now


def find_data_version(split: SplitSpec, revision: str) -> DataVersion:
    """Return the version whose stored shards equal those that the loader yields now, or else an unused one."""
    key = compute_digest([split, revision])
    if not _get_record_path(key).exists():
        return DataVersion(key, has_changed=False)
    current_checksum = _compute_shards_checksum(split, revision)
    while (record_path := _get_record_path(key)).exists():
        if record_path.read_text("utf-8") == current_checksum:
            return DataVersion(key, has_changed=False)
        key = compute_digest([key, current_checksum])
    return DataVersion(key, has_changed=True)


def _get_record_path(key: str) -> Path:
    return Path(paths.SHARDS_CHECKSUM.format(key=key))


def _compute_shards_checksum(split: SplitSpec, revision: str) -> str:
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "shards.npz")
        if runs_loaders_in_process.get():
            with isolate_user_modules():
                call_as_job(write_shards, str(output), split, [], output.parent, revision)
        else:
            _run_loader_process(split, revision, output)
        return compute_file_checksum(output)


def _run_loader_process(split: SplitSpec, revision: str, output: Path) -> None:
    """Run the loader in a subprocess, as its job does, so that it leaves no state or memory in this process."""
    modules = ["dgetlab.pipeline.launcher", "dgetlab.pipeline.stages.partition"]
    command = [sys.executable, "-P", "-m", *modules, str(output), revision]
    result = subprocess.run(
        command, input=json.dumps(split.model_dump()).encode(), capture_output=True, check=False
    )
    if result.returncode:
        cause = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(
            f"the loader {split.data.name} was run to check its stored data, "
            f"and failed with exit status {result.returncode}: {cause}"
        )
