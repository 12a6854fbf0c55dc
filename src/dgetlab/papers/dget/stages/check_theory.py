"""Compute the verdicts on the theory, and execute the notebook that explains them."""

from pathlib import Path

import pandas as pd

from dgetlab.cache.jobs import Job
from dgetlab.cache.output_directory import OutputDirectory
from dgetlab.core.files import write_csv
from dgetlab.papers.dget.report_specs import CheckTheoryArguments
from dgetlab.papers.dget.theory.checks import CSV_COLUMNS, list_checks, tabulate_verdicts
from dgetlab.report.pages.notebooks import execute_notebook
from dgetlab.results.parquet import read_result, write_result

# Only the notebook runs these modules. The import puts them into this job's cache key.
lazy from dgetlab.papers.dget.theory import figures, presentation  # noqa: F401


def run_stage(job: Job[CheckTheoryArguments]) -> None:
    experiment_files = job.inputs["experiments"]
    measurements = pd.concat([read_result(file)[0] for file in experiment_files], ignore_index=True)
    verdicts = tabulate_verdicts(list_checks(measurements))
    with OutputDirectory(Path(job.outputs[0]).parent, job.stage).publish_files() as staging_directory:
        write_result(staging_directory / "runs.parquet", measurements, {"experiments": experiment_files})
        write_csv(staging_directory / "checks.csv", verdicts[CSV_COLUMNS])
        notebook_file = staging_directory / "theory_check.ipynb"
        execute_notebook(job.arguments.notebook, notebook_file, job.arguments.claims_page)
