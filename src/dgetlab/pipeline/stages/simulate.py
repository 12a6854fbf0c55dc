"""Simulate a batch of runs for a block of seeds."""

import json
from collections import ChainMap
from pathlib import Path

from dgetlab.cache import paths
from dgetlab.cache.jobs import Job
from dgetlab.pipeline.arguments import BatchArguments
from dgetlab.pipeline.progress import track_progress
from dgetlab.results.joining import write_runs
from dgetlab.study.executor import RunExecutor


def run_stage(job: Job[BatchArguments]) -> None:
    executor = RunExecutor(job.arguments.shards_file, Path(paths.DEPENDENCIES))
    choices_by_file = [json.loads(Path(file).read_bytes()) for file in job.inputs["settings"]]
    choices = dict(ChainMap(*choices_by_file))
    choices |= {key: choices[reused_key] for key, reused_key in job.arguments.reused_searches.items()}
    results = {
        run.key: executor.simulate(run, choices, job.arguments.seeds)
        for run in track_progress(job.arguments.runs, job.stage, job.title)
    }
    write_runs(job.outputs[0], results)
