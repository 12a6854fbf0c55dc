"""Record what each job's published files were made from, and archive those that become stale.

Published files have no key in their names, and their modification times prove nothing: Snakemake restores
a failed job's previous outputs with a new time. The record is a hidden file beside them that only a
successful job completes.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from dgetlab.cache import paths
from dgetlab.cache.output_directory import OutputDirectory
from dgetlab.core.files import compute_file_checksum, write_text

SUFFIX = ".provenance.json"
DIRECTORY_PATTERNS = (paths.RESULTS, f"{paths.RESULTS}/*", f"{paths.FIGURES}/*", f"{paths.PAPER_FIGURES}/**")


@dataclass
class Provenance:
    """The origin of the files that one stage published in one directory."""

    directory: str
    stage: str
    config_id: str | None = None  # the config that last scheduled the job
    job_key: str | None = None  # None until the scheduled job has succeeded
    content_key: str | None = None
    input_checksums: dict[str, str] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, directory: str | Path, stage: str) -> Self:
        """Return the stored record, or an empty one if `stage` has never been scheduled for `directory`."""
        file = Path(directory, f".{stage}{SUFFIX}")
        fields = json.loads(file.read_bytes()) if file.exists() else {}
        return cls(Path(directory).as_posix(), stage, **fields)

    @classmethod
    def load_file(cls, file: Path) -> Self:
        """Return the record whose `path` is `file`."""
        return cls.load(file.parent, file.name.removeprefix(".").removesuffix(SUFFIX))

    @property
    def path(self) -> Path:
        return Path(self.directory, f".{self.stage}{SUFFIX}")

    def save(self) -> None:
        """Write the record to `path`."""
        # The location is left out, so that a copy of the directory does not refer to the original.
        fields = {name: value for name, value in asdict(self).items() if name not in ("directory", "stage")}
        write_text(self.path, json.dumps(fields))

    def has_changed_inputs(self) -> bool:
        """Return whether an input is missing, or was rewritten with other content after the job succeeded."""
        return any(self._has_changed(Path(file), checksum) for file, checksum in self.input_checksums.items())

    def _has_changed(self, file: Path, recorded_checksum: str) -> bool:
        if not file.is_file():
            return True
        # Unlike mtime, ctime is not preserved when an older file is copied or moved to this path.
        return (
            file.stat().st_ctime_ns >= self.path.stat().st_mtime_ns
            and compute_file_checksum(file) != recorded_checksum
        )

    def archive_outputs(self) -> list[Path]:
        """Move the unedited published files to outdated/, and return their previous paths."""
        return OutputDirectory(self.directory, self.stage).archive_generated_files()

    def archive_dependents(self) -> None:
        """Archive the files that were made from this job's outputs, whichever config asked for them."""
        for dependent in iter_records():
            if not dependent.input_checksums.keys().isdisjoint(self.outputs):
                dependent.archive_outputs()
                dependent.archive_dependents()


def find_obsolete(config_id: str, planned: Iterable[Provenance]) -> list[Provenance]:
    """Return the records that the config `config_id` scheduled earlier and that are not among `planned`.

    A study's directory is exempt. It holds its own config, and no other study's results supersede it.
    """
    planned_paths = {provenance.path for provenance in planned}
    return [
        provenance
        for provenance in iter_records()
        if provenance.config_id == config_id
        and provenance.path not in planned_paths
        and provenance.stage not in ("aggregate", "draw")
    ]


def iter_records() -> Iterator[Provenance]:
    """Yield the records of all published files in the working directory."""
    for pattern in DIRECTORY_PATTERNS:
        for file in sorted(Path().glob(f"{pattern}/.*{SUFFIX}")):
            provenance = Provenance.load_file(file)
            # A user's copy of a published directory must not be archived.
            if all(Path(output).is_relative_to(file.parent) for output in provenance.outputs):
                yield provenance
