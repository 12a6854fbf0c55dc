"""Build the problems and the metrics of the runs that share one file of shards."""

from functools import cache, lru_cache
from typing import NamedTuple

from dgetlab.cache.optima import load_optimum
from dgetlab.cache.shards import compute_content_checksum, load_shards
from dgetlab.core.credentials import restore_urls
from dgetlab.data.dataset import Dataset, Shards
from dgetlab.data.validation_split import split_validation
from dgetlab.problem.problem import Problem
from dgetlab.problem.regularizers import Regularized
from dgetlab.results.records import DataSummary
from dgetlab.results.specs import ComponentSpec, ProblemSpec, RunSpec
from dgetlab.simulation.metric_settings import configure_metric
from dgetlab.simulation.metrics import TEST_SET_METRICS, Metric
from dgetlab.simulation.simulate import ProblemSource
from dgetlab.study.components import VALIDATION_METRICS, build_objective, load_component
from dgetlab.study.datasets import partition_dataset

# The problems of a job's seeds together keep at most this many values of features, unless one alone has more.
MAX_CACHED_VALUES = 10_000_000


class DataParts(NamedTuple):
    """The stored shards without their validation rows, and the sets on which metrics are evaluated."""

    training: Shards
    validation: Dataset | None
    test: Dataset | None
    checksum: str  # of `training`


class ProblemBuilder:
    """Reuses the runs' objectives and their latest problem.

    Args:
        shards_file: The output of the runs' partition job, or None for problems without rows.
    """

    def __init__(self, shards_file: str | None) -> None:
        self._shards_file = shards_file
        self._get_data = cache(self._load_data)
        # Objectives are cached by their specification's key, because user-defined ones may differ and compare equal.
        self._objectives: dict[str, Regularized] = {}
        self._latest_source: dict[
            tuple[object, ...], ProblemSource
        ] = {}  # at most one entry, to limit memory

    def build_stored_problem(self, spec: ProblemSpec) -> Problem:
        """Return the problem on the shards as they are stored."""
        return Problem(self._get_data(spec.validation).training, self._get_objective(spec), spec.node_weights)

    def get_problem_source(self, run: RunSpec) -> ProblemSource:
        """Return the argument `problem` of `simulate`."""
        key = (run.problem_spec.key, run.scheme.key, run.nodes)
        if key not in self._latest_source:
            self._latest_source = {key: self._build_problem_source(run)}
        source = self._latest_source[key]
        if run.optimum and isinstance(source, Problem):
            source.optimum = load_optimum(run.optimum)
        return source

    def get_problem(self, run: RunSpec, seed: int) -> Problem:
        source = self.get_problem_source(run)
        return source if isinstance(source, Problem) else source(seed)

    def build_metrics(self, run: RunSpec) -> dict[str, Metric]:
        """Return the argument `metrics` of `simulate`."""
        return {
            str(spec.column): configure_metric(
                load_component("metric", spec),
                restore_urls(spec.settings),
                self._get_evaluation_set(run, spec),
            )
            for spec in run.metrics
        }

    def summarize_data(self, run: RunSpec, problem: Problem) -> DataSummary:
        if not run.has_rows:
            return DataSummary(shards_sha256="", rows=0, features=problem.features)
        data = self._get_data(run.validation)
        row_count, feature_count = data.training.features.shape
        return DataSummary(
            shards_sha256=data.checksum,
            rows=row_count,
            features=feature_count,
            validation_rows=len(data.validation.labels) if data.validation else 0,
            notes=list(data.training.notes),
        )

    def _load_data(self, validation_fraction: float) -> DataParts:
        assert self._shards_file
        shards, test_set = load_shards(self._shards_file)
        validation_set = None
        if validation_fraction:
            shards, validation_set = split_validation(shards, validation_fraction)
        return DataParts(shards, validation_set, test_set, compute_content_checksum(shards))

    def _get_objective(self, spec: ProblemSpec) -> Regularized:
        if (key := spec.objective.key) not in self._objectives:
            self._objectives[key] = build_objective(spec.objective)
        return self._objectives[key]

    def _build_problem_source(self, run: RunSpec) -> ProblemSource:
        objective = self._get_objective(run.problem_spec)
        if not run.has_rows:
            return Problem(run.nodes, objective)
        if not run.scheme.is_applied_by_run:
            return self.build_stored_problem(run.problem_spec)
        training_set = self._get_data(run.validation).training

        def build_problem(seed: int) -> Problem:
            return Problem(partition_dataset(training_set, run, seed), objective, run.node_weights)

        if run.scheme.seed is not None:
            return build_problem(run.scheme.seed)
        # Packing a split's rows can take longer than a run, so later runs reuse each seed's problem.
        return lru_cache(max(1, MAX_CACHED_VALUES // max(1, training_set.features.size)))(build_problem)

    def _get_evaluation_set(self, run: RunSpec, metric: ComponentSpec) -> Dataset | None:
        if metric.name in VALIDATION_METRICS:
            return self._get_data(run.validation).validation
        return self._get_data(run.validation).test if metric.name in TEST_SET_METRICS else None
