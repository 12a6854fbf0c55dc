"""Publish a job's files in a directory that users work in, without deleting or overwriting a user's file.

A hidden manifest in the directory holds the checksums of the files that the stage wrote last. Any other file is the
user's, unless it is an unmodified file of dgetlab's own Git checkout. Several stages may share a directory.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from dgetlab.core.errors import InputError
from dgetlab.core.files import compute_file_checksum, write_text

KEPT = "kept"
OUTDATED = "outdated"
CHECKOUT = Path(__file__).resolve().parents[3]


class OutputDirectory:
    """The files that one stage owns in one directory.

    Args:
        path: The directory.
        stage: The stage's name, which names the manifest.
    """

    def __init__(self, path: str | Path, stage: str) -> None:
        self.path = Path(path)
        self._manifest_path = self.path / f".{stage}.json"
        self._checksums: dict[str, str] = {}  # by path relative to the directory
        if self._manifest_path.exists():
            self._checksums = json.loads(self._manifest_path.read_bytes())

    def clear_outputs(self, outputs: Sequence[str]) -> None:
        """Move the last run's files to outdated/, and a user's files at their paths or at `outputs` to kept/."""
        self.archive_generated_files()
        output_names = [Path(output).relative_to(self.path).as_posix() for output in outputs]
        for name in {*self._checksums, *output_names}:
            self._keep_user_file(name)

    def archive_generated_files(self) -> list[Path]:
        """Move the last run's unedited files to outdated/, and return their previous paths.

        Committed files stay, so that an interrupted run does not leave tracked files deleted.
        """
        names = [
            name
            for name in self._checksums
            if self._is_generated(self.path, name) and not _is_committed(self.path / name)
        ]
        for name in names:
            _move_file(self.path / name, self.path / OUTDATED / name)
        return [self.path / name for name in names]

    @contextmanager
    def publish_files(self) -> Iterator[Path]:
        """Yield an empty staging directory. If the block succeeds, its files replace those of the last run."""
        staging_directory = self._manifest_path.with_suffix(".partial")
        shutil.rmtree(staging_directory, ignore_errors=True)
        staging_directory.mkdir(parents=True)
        try:
            yield staging_directory
            self._replace_files(staging_directory)
        finally:
            shutil.rmtree(staging_directory)

    def _replace_files(self, staging_directory: Path) -> None:
        files = sorted(path for path in staging_directory.rglob("*") if path.is_file())
        new_checksums = {
            path.relative_to(staging_directory).as_posix(): compute_file_checksum(path) for path in files
        }
        for name in self._checksums:
            for directory in (self.path, self.path / OUTDATED):
                if self._is_generated(directory, name):
                    (directory / name).unlink()
        for name in new_checksums:
            self._keep_user_file(name)
        # The manifest is written first, so that it lists every generated file whenever the job is killed.
        write_text(self._manifest_path, json.dumps(new_checksums))
        for name in new_checksums:
            _move_file(staging_directory / name, self.path / name)
        for directory in sorted((self.path / OUTDATED).glob("**/"), reverse=True):
            with suppress(OSError):  # it is not empty, or a concurrent job has removed it
                directory.rmdir()

    def _is_generated(self, directory: Path, name: str) -> bool:
        try:
            return compute_file_checksum(directory / name) == self._checksums.get(name)
        except InputError:  # the file is absent, perhaps because a concurrent job archived it
            return False

    def _keep_user_file(self, name: str) -> None:
        """Move the file `name`, if it exists and is not committed, to an unused path in kept/."""
        path = self.path / name
        if not path.is_file() or _is_committed(path):
            return
        base_path = self.path / KEPT / name
        candidates = (
            base_path.with_stem(f"{base_path.stem}.{number}") if number else base_path for number in count()
        )
        destination = next(candidate for candidate in candidates if not candidate.exists())
        _move_file(path, destination)
        print(
            f"warning: {path} was edited or is not from this version, so it is now {destination}.",
            file=sys.stderr,
        )


def _move_file(source: Path, destination: Path) -> None:
    while source.exists():
        with suppress(FileNotFoundError):  # a concurrent job removed the empty parent directory
            destination.parent.mkdir(parents=True, exist_ok=True)
            source.replace(destination)
            return


def _is_committed(path: Path) -> bool:
    """Return whether `path` is a file of dgetlab's checkout whose content equals that in HEAD."""
    path = path.resolve()
    if not (path.is_file() and path.is_relative_to(CHECKOUT) and shutil.which("git")):
        return False
    blob = f"HEAD:{path.relative_to(CHECKOUT).as_posix()}"
    command = ["git", f"--git-dir={CHECKOUT / '.git'}", "cat-file", "blob", blob]
    result = subprocess.run(command, capture_output=True, check=False)
    return result.returncode == 0 and result.stdout == path.read_bytes()
