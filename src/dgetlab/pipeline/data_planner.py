"""Plan the jobs that the runs depend on: download, parse, partition and solve."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from dgetlab.cache import paths
from dgetlab.cache.dependencies import find_current_revision
from dgetlab.cache.hashing import compute_digest
from dgetlab.cache.jobs import JobGraph
from dgetlab.core.columns import OPTIMUM_METRICS
from dgetlab.core.errors import error_context
from dgetlab.data.partition import check_node_count
from dgetlab.pipeline.arguments import DownloadArguments, ParseArguments, PartitionArguments, SolveArguments
from dgetlab.pipeline.data_versions import find_data_version
from dgetlab.results.specs import (
    REPLICATED_PARTITION,
    ComponentSpec,
    DataSpec,
    FileSpec,
    ProblemSpec,
    RunSpec,
    SplitSpec,
)
from dgetlab.study.sources import get_known_row_count

type DeclaredInputs = Mapping[str, str]  # the checksums of the files under a study's `inputs`, by path


class DataPlanner:
    """Adds the jobs that prepare shards and optima to a job graph, and finds the revisions of users' code.

    Args:
        jobs: The graph.
        mirrors: The directories and URLs that a download tries first.

    Attributes:
        user_files: By revision, the files that the user's code is known to read.
        notes: Messages for the user.
    """

    def __init__(self, jobs: JobGraph, mirrors: list[str]) -> None:
        self.user_files: dict[str, list[str]] = {}
        self.notes: list[str] = []
        self._jobs = jobs
        self._mirrors = mirrors
        self._revisions: dict[str, str] = {}  # by the digest of the code and the declared inputs
        self._data_versions: dict[tuple[str, str], str] = {}  # by split key and revision

    def plan_shards(self, split: SplitSpec, declared_inputs: DeclaredInputs | None = None) -> str:
        """Add the jobs that write the shards of `split`, and return the path of the shards' file."""
        dataset = paths.slugify(split.data.name)
        stored_split = split.stored_split
        scheme = paths.slugify(stored_split.scheme.scheme)
        output = paths.SHARDS.format(dataset=dataset, split=f"{scheme}-{stored_split.nodes}-{{key}}")
        revision = self._find_revision(stored_split.user_components, declared_inputs or {})
        data_version = None
        # A study that lists its `inputs` has declared what its loader reads.
        if revision and stored_split.data.loader and not declared_inputs:
            data_version = self._find_data_version(stored_split, revision)
        job = self._jobs.add_job(
            "partition",
            dataset,
            [output],
            inputs={"parsed": self._plan_parsing(split.data)},
            arguments=PartitionArguments(split=stored_split, revision=revision, data_version=data_version),
        )
        is_replicated = split.scheme.scheme == REPLICATED_PARTITION  # then the rows do not limit the nodes
        if (
            row_count := split.nodes
            if is_replicated
            else get_known_row_count(split.data, max_count=split.nodes)
        ):
            with error_context(split.data.name):
                check_node_count(split.nodes, row_count)
        return job.outputs[0]

    def complete_run(self, run: RunSpec, declared_inputs: DeclaredInputs) -> RunSpec:
        """Return `run` with the revision of its user-defined code, and the optimum's file if a metric needs it."""
        revision = self._find_revision(run.components, declared_inputs)
        optimum = None
        # A run finds the optimum itself if it has no shards, a split for each realization, or Byzantine nodes.
        needs_optimum = any(metric.name in OPTIMUM_METRICS for metric in run.metrics)
        if (
            needs_optimum
            and run.shards
            and run.scheme.seed is not None
            and "byzantine" not in run.network.options
        ):
            optimum = self._plan_optimum(run.shards, run.problem_spec, declared_inputs)
        return run.replace(revision=revision, optimum=optimum) if revision or optimum else run

    def _plan_optimum(self, shards_file: str, problem: ProblemSpec, declared_inputs: DeclaredInputs) -> str:
        shards = Path(shards_file)
        objective = paths.slugify(problem.objective.name)
        output = paths.OPTIMUM.format(
            dataset=shards.parent.name, split=shards.stem, objective=objective, key="{key}"
        )
        revision = self._find_revision(problem.components, declared_inputs)
        arguments = SolveArguments(problem=problem, revision=revision)
        job = self._jobs.add_job(
            "solve", objective, [output], inputs={"shards": [shards_file]}, arguments=arguments
        )
        return job.outputs[0]

    def _plan_parsing(self, data: DataSpec) -> list[str]:
        if not data.files:
            return []
        files = [
            self._plan_download(file) if file.url else str(Path(file.path).expanduser())
            for file in data.files
        ]
        dataset = paths.slugify(data.name)
        output = paths.PARSED.format(dataset=dataset, key="{key}")
        arguments = ParseArguments(data=data.unprocessed)
        job = self._jobs.add_job("parse", dataset, [output], inputs={"data": files}, arguments=arguments)
        return job.outputs

    def _plan_download(self, file: FileSpec) -> str:
        dataset = paths.slugify(file.path)
        output = paths.DOWNLOAD.format(dataset=dataset, key=file.sha256[:16])
        arguments = DownloadArguments(file=file, mirrors=self._mirrors)
        return self._jobs.add_job("download", dataset, [output], arguments=arguments).outputs[0]

    def _find_data_version(self, split: SplitSpec, revision: str) -> str:
        if (split.key, revision) not in self._data_versions:
            version = find_data_version(split, revision)
            self._data_versions[split.key, revision] = version.key
            if version.has_changed:
                self.notes.append(
                    f"{split.data.name} returns other data than before, so its runs are computed again. "
                    "If it draws random numbers, give it a fixed seed."
                )
        return self._data_versions[split.key, revision]

    def _find_revision(
        self, components: Sequence[ComponentSpec], declared_inputs: DeclaredInputs
    ) -> str | None:
        """Return the revision of the user-defined `components`, or None if all are built in."""
        user_code = [
            [component.name, component.code] for component in components if component.is_user_defined
        ]
        if not user_code:
            return None
        initial_key = compute_digest([user_code, declared_inputs])
        if initial_key not in self._revisions:
            revision = find_current_revision(Path(paths.DEPENDENCIES), initial_key)
            declared_files = [str(Path(path).expanduser()) for path in declared_inputs]
            self._revisions[initial_key] = revision.key
            self.user_files[revision.key] = sorted({*revision.files, *declared_files})
        return self._revisions[initial_key]
