"""The typed record of one run. docs/results.md describes the stored keys."""

from collections.abc import Mapping
from typing import Any

from dgetlab.analysis.summaries import LabelCounts, Links
from dgetlab.cache.hashing import Spec
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.results.specs import BudgetLimits, RunSpec, TuningChoice


class DataSummary(Spec):
    """The checksum and the size of a run's training set."""

    shards_sha256: str
    rows: int  # 0 for a problem without rows
    features: int
    validation_rows: int = 0  # held out, and not counted in `rows`
    notes: list[str] = []  # on what the readers changed, such as dropped rows


class NetworkSummary(Spec):
    """The properties of a run's network that a report states."""

    edges: int
    directed: bool
    spectral_gap: float | None
    notes: list[str]
    is_gap_expected: bool = False  # `spectral_gap` is a mean over failures or drawn graphs


class RunRecord(TuningChoice):
    """The metadata that is stored with the trace of one run."""

    settings: RunSpec
    budget: BudgetLimits  # the simulated budget; `settings.budget` is that of the study
    is_pinned: bool
    search_warnings: list[str]  # the subset of `warnings` that the search emitted
    data: DataSummary
    network: NetworkSummary | None  # None in results of version 0.1
    is_linear: bool
    clock_ratio: float | None
    # A study stores each of the next two with the first run that has it. A large one is not stored.
    links: Links | None
    label_counts: LabelCounts | None
    descriptions: list[str]
    versions: dict[str, str]
    defaults: dict[str, Any]  # the default settings of the method
    objective: dict[str, Any]  # the settings of the objective, including its defaults
    # All scalar defaults of the method, overridden by the values that it derives from the problem.
    resolved_settings: dict[str, Any] = {}
    definitions: dict[str, str] = {}  # a sentence for each column of a user-defined metric that has one

    @property
    def effective_settings(self) -> dict[str, Any]:
        """The method's chosen settings, followed by its other defaults. Settings that are None are omitted."""
        chosen = self.chosen or self.settings.method.settings
        settings = chosen | self.defaults | chosen
        return {name: value for name, value in settings.items() if value is not None}


class RunLabels(Spec):
    """The values that identify a run in the label columns of a study's traces."""

    dataset: str
    objective: str
    graph: str
    nodes: int
    weights: str
    partition: str
    method: str

    @property
    def case(self) -> dict[str, Any]:
        """The labels by column, without `method`."""
        return {column: getattr(self, column) for column in CASE_COLUMNS}

    def matches(self, labels: Mapping[str, Any]) -> bool:
        """Return whether the run has all of `labels`, a mapping from columns to labels."""
        return all(getattr(self, column) == label for column, label in labels.items())


class LabelledRunRecord(RunRecord):
    """The record of a run within a study. Labels are not part of a cached run, so relabelling reruns nothing."""

    labels: RunLabels

    def rename_method(self, label: str) -> LabelledRunRecord:
        """Return a copy whose `labels.method` is `label`."""
        return self.model_copy(update={"labels": self.labels.model_copy(update={"method": label})})
