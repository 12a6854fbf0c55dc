"""Draw the paper's experiments under one protocol."""

from dgetlab.cache.jobs import Job
from dgetlab.papers.dget.accuracy import build_accuracy_chart
from dgetlab.papers.dget.figure_files import publish_charts
from dgetlab.papers.dget.protocol_figures import build_figures
from dgetlab.papers.dget.report_specs import ProtocolFigureArguments
from dgetlab.report.style import styled
from dgetlab.results.results import load_results


def run_stage(job: Job[ProtocolFigureArguments]) -> None:
    samples_results, rounds_results = map(load_results, job.inputs["traces"])
    with styled(samples_results.style):
        figures = build_figures(samples_results, rounds_results, job.arguments.methods)
        charts = [figure.chart for figure in figures]
        if job.arguments.draws_accuracy:
            charts += [build_accuracy_chart(samples_results), build_accuracy_chart(rounds_results)]
        publish_charts(job, charts)
