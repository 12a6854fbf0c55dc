"""Draw Figure 3."""

from dgetlab.cache.jobs import Job
from dgetlab.papers.dget import rates
from dgetlab.papers.dget.figure_files import publish_charts
from dgetlab.papers.dget.report_specs import StyleArguments
from dgetlab.report.style import styled


def run_stage(job: Job[StyleArguments]) -> None:
    with styled(job.arguments.style):
        publish_charts(job, [rates.build_chart()])
