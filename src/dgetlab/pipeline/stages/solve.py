"""Find a convex objective's optimum on one set of shards."""

from pathlib import Path

from dgetlab.cache import paths
from dgetlab.cache.jobs import Job
from dgetlab.pipeline.arguments import SolveArguments
from dgetlab.study.executor import RunExecutor


def run_stage(job: Job[SolveArguments]) -> None:
    executor = RunExecutor(job.inputs["shards"][0], Path(paths.DEPENDENCIES))
    executor.solve(job.arguments.problem, job.arguments.revision, job.outputs[0])
