"""Every use of Snakemake's private interfaces. pyproject.toml caps its version because of these.

tests/integration/test_snakemake_compat.py tests each function against the installed Snakemake.
"""

import logging
from collections.abc import Callable
from pathlib import Path

from snakemake.logging import logger
from snakemake.scheduling.job_scheduler import JobScheduler
from snakemake.workflow import Workflow


def is_main_process(workflow: Workflow) -> bool:
    """Return False in a cluster's job, which parses the Snakefile again."""
    return bool(workflow.is_main_process)


def is_module(workflow: Workflow) -> bool:
    """Return whether the file being parsed was loaded by a `module` statement."""
    return not workflow.modifier.is_main_snakefile()


def get_main_snakefile(workflow: Workflow) -> Path:
    """Return the path of the Snakefile that the command was started with."""
    return Path(workflow.main_snakefile)


def uses_conda(workflow: Workflow) -> bool:
    """Return whether the jobs run in conda environments, as with `--sdm conda`."""
    return any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)


def uses_deployment(workflow: Workflow) -> bool:
    """Return whether the jobs may run in conda environments, containers or environment modules."""
    return bool(workflow.deployment_settings.deployment_method)


def has_remote_executor(workflow: Workflow) -> bool:
    """Return whether the jobs go to a cluster. Snakemake knows this only after it has parsed the Snakefile."""
    return bool(workflow.non_local_exec)


def get_local_core_count(workflow: Workflow) -> int | None:
    """Return the value of `--cores`, or None if the jobs go to a cluster.

    Snakemake sets the executor only after it has parsed the Snakefile. A cluster's executor requires `--jobs`,
    and locally a `--jobs` above `--cores` has no effect, so that combination identifies a cluster.
    """
    core_count = workflow.resource_settings.cores or 1
    max_job_count = workflow.resource_settings.nodes or 0
    return None if max_job_count > core_count else core_count


def get_config_arguments(workflow: Workflow) -> list[str]:
    """Return the unparsed `key=value` arguments of `--config`."""
    return list(workflow.config_settings.config_args or [])


def take_config_files(workflow: Workflow) -> list[Path]:
    """Return the files of `--configfile`, and remove them from the command lines of a cluster's jobs.

    Such a job would otherwise parse a file that is being edited.
    """
    files = list(workflow.config_settings.configfiles)
    workflow.config_settings.configfiles = []
    return files


def call_before_jobs(workflow: Workflow, callback: Callable[[set[str]], None]) -> None:
    """Call `callback` with the outputs of the pending jobs, after `onstart` and before the first job starts.

    It is not called in a dry run, with `--touch`, or if no job is pending. `onstart` cannot serve, because
    Snakemake skips it with `--no-hooks` and in a module.
    """
    original_schedule = JobScheduler.schedule

    def schedule(scheduler: JobScheduler) -> bool:
        if scheduler.workflow is workflow and not (workflow.dryrun or workflow.touch):
            callback({str(file) for job in workflow.dag.needrun_jobs() for file in job.output})
        return original_schedule(scheduler)

    JobScheduler.schedule = schedule


def disable_local_rate_limit(workflow: Workflow) -> None:
    """Remove the limit on jobs per second from a local run. Call this from `onstart`.

    With the limit, each finished job leaves a timer that wakes the scheduler every second until the run ends.
    """
    if not has_remote_executor(workflow):
        workflow.scheduler.job_rate_limiter = None


def add_causes_to_job_errors() -> None:
    """Make Snakemake report a failed job with the last line of its log, in place of "message: None"."""
    logger.addFilter(_add_cause)


def _add_cause(record: logging.LogRecord) -> bool:
    fields = vars(record)
    if record.levelno == logging.ERROR and fields.get("log") and not fields.get("rule_msg"):
        log_file = Path(fields["log"][0])
        lines = log_file.read_text("utf-8", "replace").splitlines() if log_file.exists() else []
        fields["rule_msg"] = lines[-1] if lines else "the job was stopped, perhaps for lack of memory"
    return True
