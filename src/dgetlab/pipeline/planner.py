"""Plan the jobs that a config asks for."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from dgetlab.cache import paths
from dgetlab.cache.jobs import AnyJob, Job, JobGraph
from dgetlab.core.errors import error_context
from dgetlab.core.files import compute_file_checksum
from dgetlab.papers.dget.jobs import add_figure_jobs, add_theory_jobs
from dgetlab.papers.dget.report_specs import PageSpec
from dgetlab.pipeline.batching import BatchPlanner, RunRequest
from dgetlab.pipeline.config import ResolvedConfig
from dgetlab.pipeline.data_planner import DataPlanner
from dgetlab.pipeline.judge_arguments import JudgeArguments
from dgetlab.pipeline.report_arguments import DrawArguments
from dgetlab.results.aggregation import AggregateArguments
from dgetlab.results.final_iterates import FINAL_ITERATES_FILE
from dgetlab.results.study_record import StudySettings
from dgetlab.study.resolution import ResolvedRun, resolve_study
from dgetlab.study.study import Study

MAX_THREADS = 16
MAX_DRAWING_PROCESSES_PER_CASE = 2  # a case has about five figures
MULTITHREADED_STAGES = ("tune", "simulate", "experiment")


class Plan:
    """The jobs of one config. Building it reads the cache, and writes no file.

    Args:
        config: The config.
        theory_notebook: The source of the notebook that `check_theory` executes.
        figures_directory: The directory of the paper's figures.
        core_count: The number of local cores that the jobs may use, or None on a cluster.

    Attributes:
        is_paper: Whether the config's studies are the paper's.
        jobs: All jobs, but for finished `tune` and `simulate` jobs.
        publishing_jobs: The jobs whose outputs are for users.
        aggregate_jobs: The `aggregate` jobs, by study name.
        figure_jobs: The jobs that draw the paper's figures, by rule name.
        user_files: By revision, the files that the user's code is known to read.
        notes: Distinct messages about what was read from users' files.
        thread_count: The threads of each job that simulates.
    """

    def __init__(
        self,
        config: ResolvedConfig,
        theory_notebook: Path,
        figures_directory: str,
        core_count: int | None = None,
    ) -> None:
        self.config = config
        self.is_paper = figures_directory == paths.PAPER_FIGURES
        self.jobs = JobGraph("dgetlab.pipeline.stages")
        self.publishing_jobs: list[AnyJob] = []
        self.aggregate_jobs: dict[str, Job[AggregateArguments]] = {}
        self.figure_jobs: dict[str, AnyJob] = {}
        self._data_planner = DataPlanner(self.jobs, config.mirrors)
        self._claims_page = "../report.html" if config.claims else None

        run_notes = self._add_study_jobs(core_count)
        page = self._add_paper_jobs(theory_notebook, figures_directory)
        if config.claims:
            self._add_judge_job(page)
        self.user_files = self._data_planner.user_files
        self.notes = list(dict.fromkeys([*self._data_planner.notes, *run_notes]))

        # The pending jobs share the cores. They are counted now, before any job has written a file.
        pending_simulation_count = sum(
            job.stage in MULTITHREADED_STAGES and not Path(output).exists()
            for output, job in self.jobs.items()
        )
        pending_drawing_count = sum(job.stage == "draw" and job.is_outdated for job in self.publishing_jobs)
        self.thread_count = _divide_cores(core_count, pending_simulation_count)
        self._cores_per_drawing = _divide_cores(core_count, pending_drawing_count)

    def count_drawing_processes(self, study_name: str) -> int:
        """Return the processes that draw the study's figures. Several pending studies are drawn concurrently."""
        runs = self.aggregate_jobs[study_name].arguments.runs
        case_count = len({str(labels | {"method": ""}) for labels, _ in runs})
        return max(1, min(self._cores_per_drawing, case_count * MAX_DRAWING_PROCESSES_PER_CASE))

    def list_outdated_jobs(self) -> list[AnyJob]:
        """Return the publishing jobs that must run even if their declared outputs exist."""
        return [job for job in self.publishing_jobs if job.is_outdated or self._lacks_undeclared_file(job)]

    def prepare_jobs(self, jobs: Iterable[AnyJob], config_id: str) -> None:
        """Write the specifications of the pending `jobs`, and archive the outdated files that they will replace."""
        outdated_outputs = {job.outputs[0] for job in self.list_outdated_jobs()}
        for job in jobs:
            job.save()
            if job.outputs[0] in outdated_outputs:
                job.archive_previous_outputs(config_id)

    def _lacks_undeclared_file(self, job: AnyJob) -> bool:
        """Return whether `job` aggregated a study, and one of its files that no rule declares is absent."""
        traces_file = Path(job.outputs[0])
        if job.stage != "aggregate" or not traces_file.exists():
            return False
        study = self.config.studies_by_name[job.title]
        is_expected = {
            paths.PINNED: study.is_tuned,
            FINAL_ITERATES_FILE: getattr(study.config, "save", None) == "final",
        }
        return any(is_expected[name] and not traces_file.with_name(name).exists() for name in is_expected)

    def _add_study_jobs(self, core_count: int | None) -> list[str]:
        """Add the jobs of all studies, and return their runs' notes."""
        studies = self.config.studies
        runs_by_study = {study.name: self._resolve_runs(study) for study in studies}
        requests_by_study = {
            study.name: [RunRequest(resolved.run, study.seed_list) for resolved in runs_by_study[study.name]]
            for study in studies
        }
        all_requests = [request for requests in requests_by_study.values() for request in requests]
        batch_planner = BatchPlanner(self.jobs, all_requests, self.config.runs_per_job, core_count)
        for study in studies:
            run_files = batch_planner.plan_outputs("simulate", requests_by_study[study.name])
            aggregate_job = self._add_aggregate_job(study, runs_by_study[study.name], run_files)
            self.aggregate_jobs[study.name] = aggregate_job
            self.publishing_jobs += [aggregate_job, self._add_draw_job(study, aggregate_job)]
        return [note for runs in runs_by_study.values() for resolved in runs for note in resolved.notes]

    def _resolve_runs(self, study: Study) -> list[ResolvedRun]:
        with error_context(f"study {study.name}"):
            declared_inputs = {
                path: compute_file_checksum(Path(path).expanduser()) for path in study.config.inputs
            }
            plan_shards = partial(self._data_planner.plan_shards, declared_inputs=declared_inputs)
            return [
                resolved._replace(run=self._data_planner.complete_run(resolved.run, declared_inputs))
                for resolved in resolve_study(study, plan_shards)
            ]

    def _add_aggregate_job(
        self, study: Study, runs: list[ResolvedRun], run_files: list[str]
    ) -> Job[AggregateArguments]:
        run_revisions = {resolved.run.revision for resolved in runs}
        partition_revisions = {
            self.jobs[resolved.run.shards].arguments.revision for resolved in runs if resolved.run.shards
        }
        labelled_run_keys = [(resolved.labels, resolved.run.key) for resolved in runs]
        arguments = AggregateArguments(
            study=StudySettings.model_validate(study.dump_settings()),
            judgement=study.judgement,
            coordinates=study.coordinates,
            style=self.config.build_curve_style(study),
            standalone_config=self.config.build_standalone_config(study),
            runs=labelled_run_keys,
            seeds=study.seed_list,
            revisions=sorted(filter(None, run_revisions | partition_revisions)),
        )
        return self.jobs.add_job(
            "aggregate",
            study.name,
            [f"{paths.RESULTS}/{study.name}/{name}" for name in paths.TABLES],
            inputs={"runs": run_files},
            arguments=arguments,
            content=[arguments.study, arguments.judgement, labelled_run_keys],
        )

    def _add_draw_job(self, study: Study, aggregate_job: AnyJob) -> Job[DrawArguments]:
        return self.jobs.add_job(
            "draw",
            study.name,
            [f"{paths.RESULTS}/{study.name}/{name}" for name in paths.PAGES],
            after=[aggregate_job],
            inputs={"traces": aggregate_job.outputs[:1]},
            arguments=DrawArguments(claims_page=self._claims_page),
        )

    def _add_paper_jobs(self, theory_notebook: Path, figures_directory: str) -> PageSpec | None:
        """Add the jobs of the sections `theory` and `dget`, and return what the claims page shows of the latter."""
        config = self.config
        plan_shards = self._data_planner.plan_shards
        if config.theory:
            theory_job = add_theory_jobs(
                self.jobs, config.theory, theory_notebook, plan_shards, self._claims_page
            )
            self.publishing_jobs.append(theory_job)
        if not config.dget:
            return None
        self.figure_jobs, page = add_figure_jobs(
            self.jobs,
            config.dget,
            figures_directory,
            config.studies_by_name,
            self.aggregate_jobs,
            config.resolve_style(),
            plan_shards,
        )
        self.publishing_jobs += self.figure_jobs.values()
        return page

    def _add_judge_job(self, page: PageSpec | None) -> None:
        study_names = [name for claim in self.config.claims for name in claim.studies]
        theory_jobs = []
        if page:
            study_names += page.study_names
            theory_jobs = [job for job in self.publishing_jobs if job.stage == "check_theory"]
        aggregate_jobs = [self.aggregate_jobs[name] for name in dict.fromkeys(study_names)]
        judge_job = self.jobs.add_job(
            "judge",
            "the claims",
            [paths.CLAIMS_REPORT, paths.CLAIMS_TABLE],
            after=[*aggregate_jobs, *theory_jobs],
            inputs={
                "traces": [job.outputs[0] for job in aggregate_jobs],
                "checks": [file for job in theory_jobs for file in job.outputs if file.endswith(".csv")],
                "curves": page.curve_files if page else [],
            },
            arguments=JudgeArguments(claims=self.config.claims, dget=page),
        )
        self.publishing_jobs.append(judge_job)


def _divide_cores(core_count: int | None, job_count: int) -> int:
    """Return the cores of each of `job_count` concurrent jobs."""
    cores_per_job = (core_count or 1) // max(1, job_count)
    return max(1, min(cores_per_job, os.cpu_count() or 1, MAX_THREADS))
