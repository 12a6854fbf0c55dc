"""Run one study of a config in the calling process, with the planner, the stages and the cache of the workflow."""

import os
import random
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from contextvars import copy_context
from pathlib import Path
from typing import Any

import numpy as np

from dgetlab.cache import paths
from dgetlab.cache.hashing import PACKAGE_DIRECTORY
from dgetlab.cache.jobs import AnyJob
from dgetlab.core import IMPORT_TIME
from dgetlab.core.credentials import export_urls, get_exported_urls
from dgetlab.core.errors import InputError, RunWarning, get_choice
from dgetlab.pipeline.config_source import ConfigSource
from dgetlab.pipeline.data_versions import runs_loaders_in_process
from dgetlab.pipeline.displayed_results import DisplayedResults
from dgetlab.pipeline.locking import lock_directory
from dgetlab.pipeline.planner import Plan
from dgetlab.pipeline.run_job import execute_job
from dgetlab.plugins.loader import isolate_user_modules
from dgetlab.results.results import Results, load_results
from dgetlab.study.sources import get_cached_checksum


def run_study(
    config: str | Path | Mapping[str, Any], name: str | None = None, *, report: bool = False
) -> Results:
    """Run a study in this process, and return its results. In a notebook they display as their report.

    It runs the same stages on the same cache as the command `dgetlab` does in the working directory, so either
    continues the other's work. Each call reads the config and your code again, and runs only what has changed.

    Args:
        config: The path of a config file, or its content as a mapping.
        name: The study to run. It is required if the config has several.
        report: Whether to also write the study's page and figures to its directory, and to judge the config's
            claims if they read no other study. The tables are always written.
    """
    source = ConfigSource(overrides=config) if isinstance(config, Mapping) else ConfigSource([Path(config)])
    _check_package_is_unchanged()
    with _preserve_global_state():
        traces_file = copy_context().run(_run_jobs, source, name, report)
    results = DisplayedResults.from_results(load_results(traces_file))
    for message in dict.fromkeys(warning for run in results.study_record.runs for warning in run.warnings):
        warnings.warn(message, RunWarning, stacklevel=2)
    return results


def _run_jobs(source: ConfigSource, name: str | None, writes_report: bool) -> str:
    """Run the pending jobs of the study `name`, and return the path of its traces."""
    runs_loaders_in_process.set(True)
    get_cached_checksum.cache_clear()
    with isolate_user_modules():
        plan = source.build_plan(core_count=1)
    aggregate_job = _select_study(plan, name)
    for note in plan.notes:
        print(note, file=sys.stderr)
    targets = _list_report_jobs(plan, aggregate_job) if writes_report else [aggregate_job]
    with lock_directory():
        pending_jobs = _list_pending_jobs(plan, targets)
        source.register()
        plan.prepare_jobs(pending_jobs, source.config_id)
        try:
            for job in pending_jobs:
                with isolate_user_modules(), _log_drawing(job):
                    execute_job(job)
        except BaseException:
            for job in targets:
                job.archive_stale_outputs()
            raise
    return aggregate_job.outputs[0]


def _select_study(plan: Plan, name: str | None) -> AnyJob:
    """Return the `aggregate` job of the study `name`, or that of the only study."""
    if name is not None:
        return get_choice("study", name, plan.aggregate_jobs)
    if len(plan.aggregate_jobs) != 1:
        raise InputError(
            f"the config has {len(plan.aggregate_jobs)} studies, and run_study runs one; "
            f"pass `name` as one of: {', '.join(plan.aggregate_jobs)}"
        )
    return next(iter(plan.aggregate_jobs.values()))


def _list_report_jobs(plan: Plan, aggregate_job: AnyJob) -> list[AnyJob]:
    """Return `aggregate_job`, and the `draw` and `judge` jobs whose only input is its traces."""
    return [aggregate_job] + [
        job
        for job in plan.publishing_jobs
        if job.stage in ("draw", "judge") and job.input_files == aggregate_job.outputs[:1]
    ]


def _list_pending_jobs(plan: Plan, targets: Iterable[AnyJob]) -> list[AnyJob]:
    """Return the jobs that must run for `targets` to be current, each after those that it depends on."""
    outdated_outputs = {job.outputs[0] for job in plan.list_outdated_jobs()}
    producers = {output: job for job in plan.jobs.values() for output in job.outputs}
    pending_jobs: dict[str, AnyJob] = {}

    def add_if_pending(job: AnyJob) -> None:
        is_current = job.outputs[0] not in outdated_outputs and all(map(os.path.exists, job.outputs))
        is_input_pending = paths.is_published(job.outputs[0]) and any(map(pending_jobs.get, job.input_files))
        if job.outputs[0] in pending_jobs or (is_current and not is_input_pending):
            return
        for file in filter(producers.__contains__, job.input_files):
            add_if_pending(producers[file])
        pending_jobs[job.outputs[0]] = job

    for target in targets:
        add_if_pending(target)
    return list(pending_jobs.values())


@contextmanager
def _log_drawing(job: AnyJob) -> Iterator[None]:
    """Write the log of a `draw` job, from which later commands repeat the study's warnings."""
    if job.stage != "draw":
        yield
        return
    log_file = Path(paths.DRAW_LOG.format(study=job.title))
    log_file.parent.mkdir(parents=True, exist_ok=True)
    with log_file.open("w", encoding="utf-8") as file, redirect_stderr(file):
        yield
    sys.stderr.write(log_file.read_text("utf-8"))


@contextmanager
def _preserve_global_state() -> Iterator[None]:
    """Restore the global generators, which `partition` seeds, and the URLs that a config exports."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    urls = get_exported_urls()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
        export_urls(urls)


def _check_package_is_unchanged() -> None:
    """Keys are computed from dgetlab's files, so results of the modules in memory would be stored under wrong keys."""
    for file in PACKAGE_DIRECTORY.rglob("*.py"):
        if IMPORT_TIME < file.stat().st_mtime <= time.time():
            raise InputError(
                f"{file} changed after dgetlab was imported; restart Python, or the notebook's kernel"
            )
