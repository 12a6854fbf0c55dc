"""Connect a config's plan to the Snakemake rules in workflow/rules/."""

import atexit
import io
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.io import ancient
from snakemake.workflow import Workflow

from dgetlab.cache import paths
from dgetlab.cache.jobs import AnyJob, load_job
from dgetlab.cache.provenance import find_obsolete
from dgetlab.core.errors import InputError
from dgetlab.pipeline import preloading, snakemake_compat, summary
from dgetlab.pipeline.config_file import parse_overrides
from dgetlab.pipeline.fork_server import ForkServer, can_fork
from dgetlab.pipeline.launcher import ADDRESS_VARIABLE
lazy from dgetlab.pipeline.config_source import ConfigSource
lazy from dgetlab.pipeline.locking import acquire_directory_lock
lazy from dgetlab.pipeline.planner import Plan
lazy from dgetlab.pipeline.priorities import compute_priorities

type Wildcards = Mapping[str, str]
type InputFunction = Callable[[Wildcards], list[str]]

SNAKEMAKE_DIRECTORY = Path(".snakemake")


class WorkflowContext:
    """The state of one Snakemake command, and the functions from which the rules get their inputs and parameters.

    A cluster's job parses the Snakefile again. It has no `plan`, and loads its stored specification instead, so
    it does not depend on the config.

    Each `lookup_` method returns a function for Snakemake to call. Its `pattern` is the rule's first output.

    Args:
        workflow: The Snakefile's `workflow`.
        module_config: The Snakefile's `config`. It is used only in a module.
    """

    def __init__(self, workflow: Workflow, module_config: Mapping[str, Any]) -> None:
        self.is_module = snakemake_compat.is_module(workflow)
        self.plan: Plan | None = None
        self.obsolete_provenance_files: list[str] = []
        self._workflow = workflow
        self._start_time = time.time()
        self._config_id = ""
        self._stored_jobs: dict[str, AnyJob | None] = {}
        self._outdated_outputs: set[str] = set()
        self._priorities: dict[str, int] = {}
        self._marker_files: list[str] = []
        self._warnings: list[str] = []
        self._fork_server: ForkServer | None = None
        if not self.is_module:
            snakemake_compat.add_causes_to_job_errors()
        if snakemake_compat.is_main_process(workflow):
            self.plan = self._build_plan(module_config)
            self._priorities = compute_priorities(self.plan.jobs)
            self._find_stale_outputs(self.plan)
            snakemake_compat.call_before_jobs(workflow, self._prepare_jobs)

    @property
    def is_paper(self) -> bool:
        """Whether the config's studies are the paper's."""
        return self.plan is not None and self.plan.is_paper

    @property
    def launcher_command(self) -> str:
        """The equivalent of `python -m` for a rule's `shell`, with braces escaped."""
        interpreter = "python" if snakemake_compat.uses_conda(self._workflow) else sys.executable
        escaped = shlex.quote(interpreter).replace("{", "{{").replace("}", "}}")
        # Arrow's own memory pool would retain 100 MB or more. With -P, a user's random.py cannot shadow Python's.
        return f"ARROW_DEFAULT_MEMORY_POOL=system {escaped} -P -m dgetlab.pipeline.launcher"

    @property
    def thread_count(self) -> int:
        """The threads of each job that simulates."""
        return self.plan.thread_count if self.plan else 1

    @property
    def figure_jobs(self) -> Mapping[str, AnyJob]:
        """The jobs that draw the paper's figures, by rule name."""
        return self.plan.figure_jobs if self.plan else {}

    def list_targets(self) -> list[str]:
        """Return the declared outputs of the jobs that publish files."""
        return [file for job in self.plan.publishing_jobs for file in job.outputs] if self.plan else []

    def count_drawing_processes(self, study_name: str) -> int:
        """Return the number of processes that draw the study's figures."""
        if self.plan and study_name in self.plan.aggregate_jobs:
            return self.plan.count_drawing_processes(study_name)
        return 1

    def lookup_input(self, pattern: str, name: str) -> InputFunction:
        """Look up the files of the job's input `name`."""
        return lambda wildcards: self._get_job(pattern.format_map(wildcards)).inputs[name]

    def lookup_parameter(self, name: str) -> Callable[[Wildcards, Sequence[str]], list[str]]:
        """Look up the attribute `name` of the job's arguments."""
        return lambda wildcards, output: self._get_job(output[0]).arguments.format_parameter(name)

    def lookup_user_files(self, pattern: str) -> InputFunction:
        """Look up the files that the user's code in the job is known to read."""

        def list_user_files(wildcards: Wildcards) -> list[str]:
            revision = self._get_job(pattern.format_map(wildcards)).arguments.revision
            return _ignore_timestamps(self.plan.user_files.get(revision, [])) if self.plan else []

        return list_user_files

    def lookup_data_files(self, pattern: str) -> InputFunction:
        """Look up the downloads and the user's files that a `parse` job reads."""

        def list_data_files(wildcards: Wildcards) -> list[str]:
            files = self._get_job(pattern.format_map(wildcards)).inputs["data"]
            downloads = [file for file in files if file.startswith(paths.CACHE)]
            return downloads + _ignore_timestamps(file for file in files if file not in downloads)

        return list_data_files

    def lookup_outdated_marker(self, pattern: str) -> InputFunction:
        """Look up a file that is newer than the job's published outputs if those are outdated, or else no file."""

        def list_marker_files(wildcards: Wildcards) -> list[str]:
            job = self._get_job(pattern.format_map(wildcards))
            return self._marker_files if job.outputs[0] in self._outdated_outputs else []

        return list_marker_files

    def lookup_priority(self, pattern: str) -> Callable[[Wildcards], int]:
        """Look up the job's priority."""
        return lambda wildcards: self._priorities.get(pattern.format_map(wildcards), 0)

    def handle_start(self) -> None:
        """Lock the working directory. Unlike Snakemake's own lock, this one is released however the process ends."""
        snakemake_compat.disable_local_rate_limit(self._workflow)
        try:
            self._lock = acquire_directory_lock()
        except InputError as error:
            raise WorkflowError(str(error)) from None

    def handle_success(self) -> None:
        """Print the warnings and the pages to open."""
        assert self.plan
        # A study's warnings apply even if its report was drawn by an earlier command.
        draw_logs = [Path(paths.DRAW_LOG.format(study=name)) for name in self.plan.aggregate_jobs]
        logs = [*filter(Path.exists, draw_logs), *summary.list_logs(self._start_time)]
        print(summary.format_summary(self.plan.publishing_jobs, logs, self._warnings), file=sys.stderr)

    def handle_error(self) -> None:
        """Archive the outputs that the failed run made stale, and print the cause of each failure."""
        assert self.plan
        for job in self.plan.publishing_jobs:
            job.archive_stale_outputs()
        print(summary.format_failures(summary.list_logs(self._start_time)), file=sys.stderr)

    def _build_plan(self, module_config: Mapping[str, Any]) -> Plan:
        workflow = self._workflow
        core_count = snakemake_compat.get_local_core_count(workflow)
        preloading.import_planner()
        # The server starts now, because planning imports the user's code, and each job must do that itself.
        if core_count and can_fork() and not snakemake_compat.uses_deployment(workflow):
            self._fork_server = preloading.start_fork_server()
            os.environ[ADDRESS_VARIABLE] = self._fork_server.name
        try:
            if self.is_module:
                self._source = ConfigSource(overrides=module_config)
                self._config_id = ConfigSource([snakemake_compat.get_main_snakefile(workflow)]).config_id
            else:
                overrides = parse_overrides(snakemake_compat.get_config_arguments(workflow))
                self._source = ConfigSource(snakemake_compat.take_config_files(workflow), overrides)
                self._config_id = self._source.config_id
            plan = self._source.build_plan(core_count)
        except InputError as error:
            sys.exit(f"dgetlab rejects the configuration: {error}")
        for note in plan.notes:
            print(note, file=sys.stderr)
        return plan

    def _find_stale_outputs(self, plan: Plan) -> None:
        obsolete = find_obsolete(self._config_id, [job.load_provenance() for job in plan.publishing_jobs])
        self.obsolete_provenance_files = [str(provenance.path) for provenance in obsolete]
        outdated_jobs = plan.list_outdated_jobs()
        self._outdated_outputs = {job.outputs[0] for job in outdated_jobs}
        if existing_outputs := [file for job in outdated_jobs for file in job.outputs if Path(file).exists()]:
            self._create_marker(existing_outputs)

    def _create_marker(self, outputs: Sequence[str]) -> None:
        """Create an empty file that is newer than `outputs`, and is deleted when this process exits.

        It is among Snakemake's own files, so that compute nodes see it and a dry run leaves results/ unchanged.
        Its name is random, because Snakemake ignores a newer input whose checksum it has recorded for the job.
        """
        SNAKEMAKE_DIRECTORY.mkdir(exist_ok=True)
        self._marker = tempfile.NamedTemporaryFile(prefix="outdated-", dir=SNAKEMAKE_DIRECTORY)  # noqa: SIM115
        atexit.register(self._marker.close)  # after `gc.freeze`, its finalizer would not run
        self._marker_files = [os.path.relpath(self._marker.name)]
        marker_time = max(Path(file).stat().st_mtime for file in outputs) + 1
        os.utime(self._marker.name, (marker_time, marker_time))

    def _prepare_jobs(self, pending_outputs: set[str]) -> None:
        """Write the pending jobs' specifications, and archive the outdated files that these jobs will replace."""
        assert self.plan
        for file in self._marker_files:
            Path(file).touch()  # Snakemake fails a job whose input is dated after its new outputs
        pending_jobs = [job for output, job in self.plan.jobs.items() if output in pending_outputs]
        if snakemake_compat.has_remote_executor(self._workflow):
            os.environ.pop(
                ADDRESS_VARIABLE, None
            )  # a fork would escape the resources that the cluster allots
        elif self._fork_server:
            for module in dict.fromkeys(job.module for job in pending_jobs):
                self._fork_server.queue_modules(preloading.list_stage_modules(module))
        with redirect_stderr(io.StringIO()) as messages:
            try:
                self._source.register()
                self.plan.prepare_jobs(pending_jobs, self._config_id)
            except OSError as error:
                raise WorkflowError(f"dgetlab cannot prepare the jobs: {error}") from None
        self._warnings = messages.getvalue().splitlines()
        sys.stderr.write(messages.getvalue())

    def _get_job(self, output: str) -> AnyJob:
        """Return the planned job whose first output is `output`, or else the one that an earlier command stored."""
        if self.plan and output in self.plan.jobs:
            return self.plan.jobs[output]
        if output not in self._stored_jobs:
            self._stored_jobs[output] = load_job(output)
        if job := self._stored_jobs[output]:
            return job
        raise WorkflowError(f"The config does not ask for {output}.")


def _ignore_timestamps(files: Iterable[str]) -> list[str]:
    """Mark a user's files as `ancient`, because the job's key holds their checksums."""
    return [ancient(file) for file in files if "{" not in file]  # Snakemake would parse a brace as a wildcard
