"""Assign the uncached (run, seed) pairs to jobs. A job takes a second to start, so several runs share one."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import batched, groupby
from pathlib import Path
from typing import Literal, NamedTuple

from dgetlab.cache import paths
from dgetlab.cache.hashing import compute_digest
from dgetlab.cache.jobs import Job, JobGraph, get_specification_path, load_job
from dgetlab.pipeline.arguments import BatchArguments
from dgetlab.plugins.reference import ComponentRef
from dgetlab.results.specs import RunSpec, TuningChoice

type Stage = Literal["tune", "simulate"]
type BatchJob = Job[BatchArguments]

MAX_SEEDS_PER_JOB = 120
MIN_JOBS_PER_CORE = 4  # with fewer, cores would be idle while the last jobs end
OUTPUT_PATTERNS: dict[Stage, str] = {"tune": paths.TUNED, "simulate": paths.RUNS}


class RunRequest(NamedTuple):
    run: RunSpec
    seeds: Sequence[int]


class BatchPlanner:
    """Adds `tune` and `simulate` jobs to a job graph.

    Args:
        jobs: The graph.
        requests: The runs of all studies.
        runs_per_job: The maximum number of runs in a job.
        core_count: The number of local cores, or None on a cluster, where any number of jobs may run at once.
    """

    def __init__(
        self, jobs: JobGraph, requests: Sequence[RunRequest], runs_per_job: int, core_count: int | None
    ) -> None:
        self._jobs = jobs
        self._runs_per_job = runs_per_job
        self._jobs_by_glob: dict[
            str, dict[str, list[BatchJob]]
        ] = {}  # by their outputs' glob, then by run key
        pending_runs = {
            request.run.key: request.run
            for request in requests
            if self._list_missing_seeds("simulate", request)
        }
        pending_searches = {run.search_spec.key for run in pending_runs.values() if run.needs_search}
        # By stage, the maximum number of runs in a job that holds several methods.
        self._max_merged_size = {
            stage: min(runs_per_job, len(pending) // (MIN_JOBS_PER_CORE * core_count)) if core_count else 0
            for stage, pending in (("simulate", pending_runs), ("tune", pending_searches))
        }

    def plan_outputs(self, stage: Stage, requests: Sequence[RunRequest]) -> list[str]:
        """Add jobs for the requested seeds that no finished or planned job holds.

        Returns:
            The sorted outputs of the finished and planned jobs that hold a requested seed.
        """
        groups: dict[tuple[str, tuple[int, ...]], dict[str, RunSpec]] = defaultdict(dict)
        for request in requests:
            if missing_seeds := self._list_missing_seeds(stage, request):
                groups[_compute_group_key(request.run), missing_seeds][request.run.key] = request.run
        for (_, missing_seeds), runs in groups.items():
            for run_batch in self._batch_runs(runs.values(), self._max_merged_size[stage]):
                for seed_batch in batched(missing_seeds, MAX_SEEDS_PER_JOB, strict=False):
                    self._add_job(stage, run_batch, seed_batch)
        outputs = {
            job.outputs[0]
            for run, seeds in requests
            for job in self._get_jobs(stage, run)
            if not set(job.arguments.seeds).isdisjoint(seeds)
        }
        return sorted(outputs)

    def _list_missing_seeds(self, stage: Stage, request: RunRequest) -> tuple[int, ...]:
        assigned_seeds = {seed for job in self._get_jobs(stage, request.run) for seed in job.arguments.seeds}
        return tuple(sorted(set(request.seeds) - assigned_seeds))

    def _batch_runs(self, runs: Iterable[RunSpec], max_merged_size: int) -> list[list[RunSpec]]:
        """Split each method's runs into as few batches as allowed, and merge batches up to `max_merged_size` runs."""
        batches: list[list[RunSpec]] = []
        sorted_runs = sorted(
            runs, key=lambda run: (run.method.name, run.method.key, run.objective.key, run.key)
        )
        for _, method_runs in groupby(sorted_runs, key=lambda run: run.method.key):
            for batch in batched(method_runs, self._runs_per_job, strict=False):
                if batches and len(batches[-1]) + len(batch) <= max_merged_size:
                    batches[-1] += batch
                else:
                    batches.append(list(batch))
        # A job keeps the packed rows of only its latest objective.
        return [sorted(batch, key=lambda run: run.objective.key) for batch in batches]

    def _add_job(self, stage: Stage, runs: list[RunSpec], seeds: Sequence[int]) -> None:
        inputs = {
            "shards": sorted({run.shards for run in runs if run.shards}),
            "optima": sorted({run.optimum for run in runs if run.optimum}),
        }
        searches = {}
        if stage == "simulate":
            requested_searches = (run.search_spec for run in runs if run.needs_search)
            searches = {search.key: self._select_search(search) for search in requested_searches}
            inputs["settings"] = self.plan_outputs(
                "tune", [RunRequest(run, [0]) for run in searches.values()]
            )
        methods = sorted({paths.slugify(run.method.name) for run in runs})
        output = _format_output(
            stage,
            runs[0],
            method=paths.slugify(" ".join(methods)),
            key="{key}",
            seeds=f"seeds{seeds[0]}-{seeds[-1]}",
        )
        title = f"{', '.join(methods)} on {paths.slugify(runs[0].data.name)}"
        reused_searches = {key: search.key for key, search in searches.items() if search.key != key}
        arguments = BatchArguments(runs=runs, seeds=list(seeds), reused_searches=reused_searches)
        job = self._jobs.add_job(stage, title, [output], inputs=inputs, arguments=arguments)
        for run in runs:
            self._get_jobs(stage, run).append(job)

    def _select_search(self, search: RunSpec) -> RunSpec:
        """Return a finished search with a smaller budget and the same result as `search`, or else `search`."""
        if self._get_jobs("tune", search):
            return search
        jobs = [job for jobs in self._get_jobs_by_run("tune", search).values() for job in jobs]
        budgets = {repr(run.budget): run.budget for job in jobs for run in job.arguments.runs}
        for budget in budgets.values():
            finished_search = search.replace(budget=budget)
            outputs = (Path(job.outputs[0]) for job in self._get_jobs("tune", finished_search))
            for output in filter(Path.exists, outputs):
                choice = TuningChoice.model_validate(json.loads(output.read_bytes())[finished_search.key])
                if search.can_reuse_search(finished_search, choice):
                    return finished_search
        return search

    def _get_jobs(self, stage: Stage, run: RunSpec) -> list[BatchJob]:
        """Return the mutable list of the finished and planned jobs that hold some seeds of `run`."""
        return self._get_jobs_by_run(stage, run)[run.key]

    def _get_jobs_by_run(self, stage: Stage, run: RunSpec) -> dict[str, list[BatchJob]]:
        """Return the finished and planned jobs on the shards of `run`, by the key of each run that they hold."""
        glob = _format_output(stage, run, method="*", key="*", seeds="*")
        if glob not in self._jobs_by_glob:
            self._jobs_by_glob[glob] = _load_finished_jobs(glob)
        return self._jobs_by_glob[glob]


def _load_finished_jobs(output_glob: str) -> defaultdict[str, list[BatchJob]]:
    """Return the jobs whose outputs exist and match `output_glob`, and that could run again, by run key."""
    jobs = defaultdict(list)
    for output in sorted(Path().glob(output_glob)):
        job = load_job(output.as_posix(), is_current_only=True)
        if job and _has_specified_inputs(job):
            for run_key in job.arguments.run_keys:
                jobs[run_key].append(job)
    return jobs


def _has_specified_inputs(job: BatchJob) -> bool:
    generated_inputs = [file for name in ("settings", "optima") for file in job.inputs.get(name, [])]
    return all(get_specification_path(file).exists() for file in generated_inputs)


def _compute_group_key(run: RunSpec) -> str:
    """Only runs with one group key share a job, so that an edit to code or files outdates all its runs or none."""
    # A built-in objective is part of every job's code.
    components = (run.method, run.objective)
    referenced_code = sorted(
        {spec.code for spec in components if not ComponentRef.parse(spec.name).is_builtin}
    )
    # If a user's method crashes, the other methods' runs must still finish.
    user_method = run.method if run.method.is_user_defined else None
    directory = _get_cache_directory(run)
    return compute_digest(
        [directory, user_method, referenced_code, run.objective.libraries, run.revision, run.network.files]
    )


def _format_output(stage: Stage, run: RunSpec, **wildcards: str) -> str:
    dataset, split = _get_cache_directory(run)
    return OUTPUT_PATTERNS[stage].format(dataset=dataset, split=split, **wildcards)


def _get_cache_directory(run: RunSpec) -> tuple[str, str]:
    """Return the wildcards `dataset` and `split` of the run's outputs."""
    if not run.shards:
        return paths.slugify(run.data.name), f"nodes-{run.nodes}"
    shards = Path(run.shards)
    return shards.parent.name, shards.stem
