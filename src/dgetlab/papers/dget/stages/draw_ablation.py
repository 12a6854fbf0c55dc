"""Draw the changes that lead from the published setting to the text's."""

from dgetlab.cache.jobs import Job
from dgetlab.papers.dget.figure_files import publish_charts, read_curves
from dgetlab.papers.dget.published.ablation import build_ablation_chart, build_overview_chart
from dgetlab.papers.dget.report_specs import StyleArguments
from dgetlab.report.style import styled


def run_stage(job: Job[StyleArguments]) -> None:
    curves = read_curves(job.inputs["traces"])
    with styled(job.arguments.style):
        publish_charts(job, [build_ablation_chart(curves), build_overview_chart(curves)])
