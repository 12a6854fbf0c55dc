"""Label a study's runs and join them into tables."""

from pathlib import Path

from dgetlab.cache import paths
from dgetlab.cache.jobs import Job
from dgetlab.cache.output_directory import OutputDirectory
from dgetlab.core.files import write_text
from dgetlab.results.aggregation import AggregateArguments, aggregate_runs
from dgetlab.results.parquet import write_result
from dgetlab.study.pinning import build_pinned_config, format_pinned_config


def run_stage(job: Job[AggregateArguments]) -> None:
    traces_file = Path(job.outputs[0])
    with OutputDirectory(traces_file.parent, job.stage).publish_files() as staging_directory:
        results = aggregate_runs(job.arguments, job.inputs["runs"], Path(), staging_directory)
        write_result(staging_directory / traces_file.name, results.traces, results.record)
        results.write_tables(staging_directory)
        if pinned_config := build_pinned_config(results.study_record):
            write_text(staging_directory / paths.PINNED, format_pinned_config(pinned_config))
