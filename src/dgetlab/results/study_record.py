"""The typed record of a study's results. docs/results.md describes the stored keys."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from dgetlab.analysis.sweeps import Coordinate
from dgetlab.cache.hashing import Spec
from dgetlab.cache.source_digest import CodeDigest
from dgetlab.core.clock import Clock
from dgetlab.core.costs import COSTS
from dgetlab.core.files import compute_file_checksum
from dgetlab.results.judgement import Judgement
from dgetlab.results.parquet import FORMAT_VERSION, get_versions
from dgetlab.results.records import LabelledRunRecord, RunLabels
from dgetlab.results.specs import BudgetLimits, StartOr, StoredStart
from dgetlab.results.style import Style


def select_limits(limits: Mapping[str, Any], dataset_label: str) -> BudgetLimits:
    """Return those of a study's `limits` that apply to a data set. Each is None, a number, or numbers by label."""
    budget = {
        name: limit.get(dataset_label) if isinstance(limit, dict) else limit for name, limit in limits.items()
    }
    return {name: limit for name, limit in budget.items() if limit}


class StudySettings(Spec):
    """The validated config of a study. Keys that no report reads are kept as extra fields."""

    model_config = pydantic.ConfigDict(extra="allow")

    name: str
    label: str | None = None
    note: str | None = None
    caveat: str | None = None
    cost: str | None = None
    columns: dict[str, str] = {}  # for a standard column, the column that replaces it
    start: StartOr[StoredStart] = "shared"
    tuning_seeds: int | None = None
    clock: Clock | None = None
    pinned: list[dict[str, Any]] | None = None

    def has_budget(self, cost: str) -> bool:
        """Return whether the study limits `cost`. Each budget is stored under the name of its cost."""
        return bool(self.model_extra and self.model_extra.get(cost))

    def get_budget(self, dataset_label: str) -> BudgetLimits:
        """Return the limits that apply to a data set."""
        limits = {name: getattr(self, name, None) for name in ("iterations", *COSTS)}
        return select_limits(limits, dataset_label)


class StudyRecord(Spec):
    """The metadata that is stored with the traces of a study."""

    format: int = FORMAT_VERSION
    versions: dict[str, str] = pydantic.Field(default_factory=get_versions)
    study: StudySettings
    judgement: Judgement = Judgement()
    style: Style = Style()
    config: dict[str, Any] | None = (
        None  # a config that runs this study alone; None in results of version 0.1
    )
    coordinates: dict[str, Coordinate]  # by label; a label that the user wrote has no entry
    runs: list[LabelledRunRecord] = []
    files: dict[str, str] = {}  # the checksums of the files that the user's code read, by path
    code_digests: list[CodeDigest] = []  # of the parts of the Python files in `files` that the runs depend on
    missing_runs: list[RunLabels] = []  # the unfinished runs of partial results

    @property
    def package_version(self) -> str:
        """The version of dgetlab that stored the results."""
        return self.versions["dgetlab"]

    @property
    def python_version(self) -> str:
        return self.versions["python"]

    def is_file_current(self, path: str, checksum: str) -> bool:
        """Return whether the file `path` would give the same runs as the version with the SHA-256 `checksum`."""
        if code_digests := [entry for entry in self.code_digests if entry.path == path]:
            return all(entry.is_current() for entry in code_digests)
        return compute_file_checksum(Path(path).expanduser()) == checksum

    def select_runs(self, case: Mapping[str, Any]) -> list[LabelledRunRecord]:
        """Return the runs that have the labels of `case`, a mapping from columns to labels."""
        return [run for run in self.runs if run.labels.matches(case)]
