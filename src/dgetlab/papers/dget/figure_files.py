"""Read the inputs of a job that draws the paper's figures, and write its outputs."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from dgetlab.cache.jobs import AnyJob
from dgetlab.cache.output_directory import OutputDirectory
from dgetlab.report.charts.model import Chart
from dgetlab.report.render.figures import FigureOutput, save_charts
from dgetlab.results.parquet import read_result


def read_curves(files: Iterable[str]) -> pd.DataFrame:
    """Concatenate the outputs of `simulate_published` jobs."""
    return pd.concat([read_result(file)[0] for file in files], ignore_index=True)


def publish_charts(job: AnyJob, charts: Iterable[Chart]) -> None:
    """Save each chart as PNG, PDF and CSV in the current style. `charts` are in the order of `job.outputs`."""
    stems = dict.fromkeys(Path(output).stem for output in job.outputs)
    with OutputDirectory(Path(job.outputs[0]).parent, job.stage).publish_files() as staging_directory:
        outputs = [
            FigureOutput(chart, staging_directory / stem, ("png", "pdf"))
            for chart, stem in zip(charts, stems, strict=True)
        ]
        save_charts(outputs)
