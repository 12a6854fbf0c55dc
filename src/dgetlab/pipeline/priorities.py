"""The order in which Snakemake starts the jobs that are ready."""

from pathlib import Path

from dgetlab.cache.jobs import AnyJob, JobGraph
from dgetlab.pipeline.preloading import KERNEL_STAGES
lazy from dgetlab.compiled.jit import KERNEL_CACHE_DIRECTORY

# A search is long, and its runs wait for it. Any other job is short, and may be all that a result waits for.
STAGE_PRIORITIES = {"simulate": 0, "tune": 1}
DEFAULT_PRIORITY = 2
PRIORITY_BOOST = 4  # for the jobs of `JobGraph.prioritize_job`
KERNEL_FREE_PRIORITY = 7
COMPILING_PRIORITY = 8


def compute_priorities(jobs: JobGraph) -> dict[str, int]:
    """Return each job's priority by its first output."""
    priorities = {
        output: STAGE_PRIORITIES.get(job.stage, DEFAULT_PRIORITY)
        + PRIORITY_BOOST * (output in jobs.prioritized_outputs)
        for output, job in jobs.items()
    }
    if any(KERNEL_CACHE_DIRECTORY.rglob("*.nbi")):
        return priorities
    # With a cold cache, a second job would only wait for the first one's kernels. So the other cores start with the
    # theory's synthetic experiments, which need none.
    pending = [
        job for output, job in jobs.items() if job.stage in KERNEL_STAGES and not Path(output).exists()
    ]
    priorities |= {job.outputs[0]: KERNEL_FREE_PRIORITY for job in pending if _is_kernel_free(job)}
    if compiling_outputs := [job.outputs[0] for job in pending if not _is_kernel_free(job)]:
        first_job = jobs[max(compiling_outputs, key=priorities.__getitem__)]
        priorities |= dict.fromkeys(jobs.list_required_outputs(first_job), COMPILING_PRIORITY)
    return priorities


def _is_kernel_free(job: AnyJob) -> bool:
    return job.stage == "experiment" and not job.input_files
