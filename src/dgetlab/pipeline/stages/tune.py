"""Choose the settings of a batch of runs."""

import json
from pathlib import Path

from dgetlab.cache import paths
from dgetlab.cache.hashing import compute_digest
from dgetlab.cache.jobs import Job
from dgetlab.core.errors import InputError
from dgetlab.core.files import write_text
from dgetlab.pipeline.arguments import BatchArguments
from dgetlab.pipeline.progress import track_progress
from dgetlab.plugins.loader import get_record_path
from dgetlab.results.specs import RunSpec
from dgetlab.study.executor import RunExecutor


def run_stage(job: Job[BatchArguments]) -> None:
    executor = RunExecutor(job.arguments.shards_file, Path(paths.DEPENDENCIES))
    search_paths = get_search_paths(job)
    error_messages = []
    for run in track_progress(job.arguments.runs, job.stage, job.title):
        try:
            if not search_paths[run.key].exists():
                write_text(search_paths[run.key], json.dumps(executor.tune(run).model_dump()))
        except InputError as error:
            error_messages.append(str(error))
            if not _has_recorded_dependencies(run):
                break  # this process may hold a stale version of a user's file
    if error_messages:
        raise InputError("\n".join(dict.fromkeys(error_messages)))
    choices = {run_key: json.loads(path.read_bytes()) for run_key, path in search_paths.items()}
    write_text(job.outputs[0], json.dumps(choices))
    # Later plans find the searches in the job's output, and a forced rerun must repeat them.
    for path in search_paths.values():
        path.unlink(missing_ok=True)


def get_search_paths(job: Job[BatchArguments]) -> dict[str, Path]:
    """Return the file of each search by run key. A later job with other runs finds the same file."""
    return {
        run_key: Path(paths.SEARCH.format(key=compute_digest([job.code, run_key])))
        for run_key in job.arguments.run_keys
    }


def _has_recorded_dependencies(run: RunSpec) -> bool:
    return run.revision is None or get_record_path(Path(paths.DEPENDENCIES), run.revision, run.key).exists()
