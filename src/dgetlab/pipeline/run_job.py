"""Run one job: `python -m dgetlab.pipeline.run_job STAGE [--NAME VALUE ...] --output FILE`.

The job's complete arguments are in the specification that the planner stored for FILE. Each `--NAME` is one of the
rule's inputs or parameters. It must equal the planned value, from which the job's key was computed.
"""

import errno
import gc
import os
import resource
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from dgetlab.cache.hashing import PACKAGE_DIRECTORY, compute_code_digest
from dgetlab.cache.jobs import AnyJob, get_specification_path, load_job
from dgetlab.cache.user_code import call_as_job
from dgetlab.core.errors import InputError, make_input_changed_error
from dgetlab.core.files import write_text

DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
BENCHMARK_VARIABLE = "DGETLAB_BENCHMARK"  # the log file, beside which the job writes its use of resources
MAX_RSS_UNITS_PER_MIB = 2**20 if sys.platform == "darwin" else 2**10


def main(command_line: Sequence[str]) -> None:
    """Run the job, and exit with a message if its input is invalid or the disk is full."""
    try:
        _run_job(command_line)
    except InputError as error:
        sys.exit(f"dgetlab: {error}")
    except OSError as error:
        if error.errno not in DISK_FULL_ERRORS:
            raise
        sys.exit(
            f"dgetlab: {error.strerror}. Finished runs are kept: free some space and run the command again."
        )


def _run_job(command_line: Sequence[str]) -> None:
    if len(command_line) < 3 or command_line[-2] != "--output":
        raise InputError(f"expected STAGE [--NAME VALUE ...] --output FILE, not {' '.join(command_line)!r}")
    stage, *options, _, output = command_line
    # Imported objects live until the process exits, so garbage collection among them only takes time.
    gc.disable()
    try:
        job = load_job(output)
        if job is None or job.stage != stage:
            raise InputError(f"no {stage} job is planned for --output {output}; run it through the workflow")
        import_module(job.module)
        gc.freeze()
    finally:
        gc.enable()
    _check_code_is_unchanged(job)
    check_options(job, options)
    start_time = time.perf_counter()
    execute_job(job)
    if benchmark_file := os.environ.get(BENCHMARK_VARIABLE):
        _write_benchmark(Path(benchmark_file).with_suffix(".tsv"), time.perf_counter() - start_time)


def execute_job(job: AnyJob) -> None:
    """Run the stage of `job` in this process, and record the provenance of the files that it publishes."""
    with job.track_provenance():
        call_as_job(import_module(job.module).run_stage, job)


def _write_benchmark(path: Path, seconds: float) -> None:
    """Write the job's seconds, CPU seconds and peak MiB. Snakemake's `benchmark` would measure only the launcher."""
    usages = [resource.getrusage(scope) for scope in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    cpu_seconds = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    peak_memory = max(usage.ru_maxrss for usage in usages) / MAX_RSS_UNITS_PER_MIB
    write_text(path, f"s\tcpu_time\tmax_rss\n{seconds:.2f}\t{cpu_seconds:.2f}\t{peak_memory:.0f}\n")


def _check_code_is_unchanged(job: AnyJob) -> None:
    last_edit_time = max(source.stat().st_mtime for source in PACKAGE_DIRECTORY.rglob("*.py"))
    save_time = get_specification_path(job.outputs[0]).stat().st_mtime
    # The digest is expensive, so it is computed only if a file was edited since the job was saved.
    if last_edit_time >= save_time and compute_code_digest(job.module) != job.code:
        raise make_input_changed_error("dgetlab's code")


def check_options(job: AnyJob, options: Sequence[str]) -> None:
    """Raise InputError unless each `--NAME VALUE ...` in `options` equals the job's input or parameter NAME."""
    remaining = list(options)
    while remaining:
        option = remaining.pop(0)
        name = option.removeprefix("--")
        if name in job.inputs or not hasattr(job.arguments, name):
            expected = job.inputs.get(name, [])
        else:
            expected = job.arguments.format_parameter(name)
        # A value may itself start with two hyphens, so the next option starts after the expected values.
        rest = range(len(expected), len(remaining))
        end = next((index for index in rest if remaining[index].startswith("--")), len(remaining))
        if remaining[:end] != expected:
            raise InputError(
                f"{option} is {remaining[:end]}, but {job.outputs[0]} was planned with {expected}; "
                "change the config instead of the rule"
            )
        del remaining[:end]


if __name__ == "__main__":
    main(sys.argv[1:])
