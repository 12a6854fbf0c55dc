"""The paper's Figures 1, 2 and 4 to 7 under one protocol: the paper's panels, over the protocol's whole budget."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from dgetlab.analysis.aggregate import iter_groups, means
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.papers.dget.layout import format_panel_title, list_figures
from dgetlab.report.caveats import describe_caveats
from dgetlab.report.charts.curves import BAND_CAPTION, CaseCurves
from dgetlab.report.charts.model import Chart, Panel
from dgetlab.report.labels import format_target
from dgetlab.report.style import get_label_formatter, use_coordinates
from dgetlab.results.results import Results

LOG_AXIS_MARGIN = 1.03

type ProblemKey = tuple[str, str]  # the labels of a data set and an objective


class ProtocolFigure(NamedTuple):
    chart: Chart
    case_index: int  # in the study behind its epoch panels


class ProblemCurves(NamedTuple):
    labels: dict[str, str]  # by case column
    curves: CaseCurves
    caveat: str


def build_figures(
    samples_results: Results, rounds_results: Results, methods: list[str]
) -> list[ProtocolFigure]:
    """Build the figures in the order of `list_figures`, on the studies' first graph and for their hardest target.

    Args:
        samples_results: The study behind the panels against epochs.
        rounds_results: The study behind the panels against rounds.
        methods: The labels of the methods to draw, in the order of the legend.
    """
    with (
        use_coordinates(samples_results.study_record.coordinates),
        use_coordinates(rounds_results.study_record.coordinates),
    ):
        return _build_figures(samples_results.hardest_view, rounds_results.hardest_view, methods)


def _build_figures(
    samples_results: Results, rounds_results: Results, methods: list[str]
) -> list[ProtocolFigure]:
    study = samples_results.study_record.study
    judgement = samples_results.judgement
    epoch_problems = _collect_problems(samples_results, methods)
    is_one_study = rounds_results.study_record == samples_results.study_record
    round_problems = epoch_problems if is_one_study else _collect_problems(rounds_results, methods)
    figures = []
    for layout in list_figures(len(epoch_problems)):
        problem = list(epoch_problems)[layout.problem_index]
        labels = epoch_problems[problem].labels
        panels = []
        for metric in layout.metrics:
            panels.append(_build_panel(epoch_problems[problem].curves, metric, "epochs", study.columns))
            panels.append(_build_panel(round_problems[problem].curves, metric, "rounds", study.columns))
        case_title = get_label_formatter().format_case(labels)
        target = judgement.get_hardest_target(*problem) if len(samples_results.tuning) else None
        target_note = "" if target is None else f" for a target of {format_target(target)}"
        chart = Chart(
            f"Figure {layout.number}. {case_title}, {samples_results.label}{target_note}",
            panels,
            caption=f"Each curve is the {judgement.average} over the seeds. {BAND_CAPTION} "
            "An epoch is as many samples as the data set has rows.",
            caveat=_join_caveats(epoch_problems[problem].caveat, round_problems[problem].caveat),
            subtitle="" if is_one_study else _describe_sources(samples_results, rounds_results),
        )
        figures.append(ProtocolFigure(chart, samples_results.cases.index(tuple(labels.values()))))
    return figures


def _describe_sources(samples_results: Results, rounds_results: Results) -> str:
    samples_name = samples_results.study_record.study.name
    rounds_name = rounds_results.study_record.study.name
    return (
        f"This figure joins two studies, each with its own runs and settings: {samples_name} against epochs, "
        f"and {rounds_name} against rounds."
    )


def _join_caveats(epoch_caveat: str, round_caveat: str) -> str:
    """Return one caveat for both kinds of panel. If theirs differ, each says which panels it concerns."""
    if epoch_caveat == round_caveat:
        return epoch_caveat
    caveats = {"epochs": epoch_caveat, "rounds": round_caveat}
    return " ".join(f"Against {cost}: {caveat}" for cost, caveat in caveats.items() if caveat)


def _collect_problems(results: Results, methods: list[str]) -> dict[ProblemKey, ProblemCurves]:
    """Return the curves of the first case of each data set and objective."""
    record = results.study_record
    samples_column = record.study.columns.get("samples", "samples")
    row_counts = {run.labels.dataset: run.data.rows for run in record.runs}
    problems = {}
    for labels, traces in iter_groups(results.traces, CASE_COLUMNS):
        problem = (labels["dataset"], labels["objective"])
        if problem not in problems:
            table = means(pd.concat(traces[traces.method == method] for method in methods))
            table["epochs"] = table[samples_column] / row_counts[labels["dataset"]]
            runs = [run for run in record.select_runs(labels) if run.labels.method in methods]
            problems[problem] = ProblemCurves(
                labels, CaseCurves(table, results.judgement.average), describe_caveats(record, runs)
            )
    return problems


def _build_panel(curves: CaseCurves, metric: str, cost: str, replaced_columns: Mapping[str, str]) -> Panel:
    panel = curves.build_panel(replaced_columns.get(metric, metric), replaced_columns.get(cost, cost))
    panel.title = format_panel_title(metric, cost)
    if cost == "epochs" and "samples" in replaced_columns:
        samples_noun = get_label_formatter().format_noun(replaced_columns["samples"])
        panel.x = panel.x._replace(label=f"Epochs, by the {samples_noun}")
    values = panel.points[["drawn", "low", "high"]].to_numpy()
    if not panel.y.is_log and (values > 0).all():  # every y axis of the paper is logarithmic
        upper_limit = panel.y.limits[1] if panel.y.limits else np.max(values) * LOG_AXIS_MARGIN
        panel.y = panel.y._replace(is_log=True, limits=(np.min(values) / LOG_AXIS_MARGIN, upper_limit))
    return panel
