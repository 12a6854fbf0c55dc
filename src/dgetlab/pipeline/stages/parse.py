"""Read a data set's files, once for all its partitions."""

from dgetlab.cache.jobs import Job
from dgetlab.cache.shards import save_shards
from dgetlab.pipeline.arguments import ParseArguments
from dgetlab.study.parsing import parse_dataset_files


def run_stage(job: Job[ParseArguments]) -> None:
    train, test = parse_dataset_files(job.arguments.data, job.inputs["data"])
    save_shards(job.outputs[0], train, test)
