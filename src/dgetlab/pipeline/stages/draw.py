"""Draw a study's figures and write its report."""

import os
import sys
from pathlib import Path

from dgetlab.cache.jobs import Job
from dgetlab.cache.output_directory import OutputDirectory
from dgetlab.pipeline.report_arguments import DrawArguments
from dgetlab.report.pages.study import write_report
from dgetlab.results.results import load_results


def run_stage(job: Job[DrawArguments]) -> None:
    results = load_results(job.inputs["traces"][0])
    process_count = int(os.environ.get("DGETLAB_PROCESSES", 1))
    with OutputDirectory(Path(job.outputs[0]).parent, job.stage).publish_files() as staging_directory:
        warnings = write_report(
            results, staging_directory, claims_page=job.arguments.claims_page, processes=process_count
        )
    for warning in warnings:
        print(f"warning: {job.title}: {warning}", file=sys.stderr)
