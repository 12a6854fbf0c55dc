"""Draw the paper's experiments as they were published."""

from dgetlab.cache.jobs import Job
from dgetlab.papers.dget.figure_files import publish_charts, read_curves
from dgetlab.papers.dget.published.charts import build_charts
from dgetlab.papers.dget.report_specs import StyleArguments
from dgetlab.report.style import styled


def run_stage(job: Job[StyleArguments]) -> None:
    with styled(job.arguments.style):
        publish_charts(job, build_charts(read_curves(job.inputs["traces"])))
