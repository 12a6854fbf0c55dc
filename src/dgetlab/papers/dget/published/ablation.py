"""From the published setting to the one that the text describes, one change at a time."""

import numpy as np
import pandas as pd

from dgetlab.papers.dget.layout import EPOCH_LIMIT, PROBLEMS, find_figure_number
from dgetlab.papers.dget.published.charts import (
    RELEASED_EPOCH_LABEL,
    RELEASED_GAP_LABEL,
    build_gap_axis,
    build_panel,
    format_problem,
)
from dgetlab.papers.dget.published.settings import ABLATION, EQUAL_STEPS, PUBLISHED, AblationSetting
from dgetlab.report.charts.model import Axis, Chart, Panel, Series, get_panel_letter
from dgetlab.report.style import GUIDE_LINE_STYLE, LineStyle

# The curves are those of the problem with the largest published ratio of gaps. The last panel has all problems.
DRAWN_PROBLEM = ("a9a", "robust")
PUBLISHED_PANEL = f"{find_figure_number(PROBLEMS.index(DRAWN_PROBLEM), 'gap')}a"
RELEASED_GAP_LIMITS = (1e-4, 1e3)
PRINTED_GAP_LIMITS = (1e-3, 1e4)
PROBLEM_LINE_STYLES = (
    LineStyle("#222222", (), "o"),
    LineStyle("#222222", (4, 2), "^", is_filled=False),
    LineStyle("#8a8a8a", (), "D"),
    LineStyle("#8a8a8a", (4, 2), "v", is_filled=False),
)


def compute_baseline_ratios(curves: pd.DataFrame) -> pd.DataFrame:
    """Divide each stochastic baseline's metrics by D-GET's, at the last record within EPOCH_LIMIT epochs.

    Returns:
        A row for each setting, data set, objective and baseline. A `gap` or `loss` above 1 favours D-GET.
    """
    key_columns = ["setting", "dataset", "objective"]
    final_rows = curves[curves.epochs <= EPOCH_LIMIT].groupby([*key_columns, "method"], sort=False).tail(1)
    dget = final_rows[final_rows.method == "D-GET"].set_index(key_columns)
    baselines = final_rows[final_rows.method.isin(["PSGD", "GNSD"])].set_index(key_columns)
    metrics = ["gap", "loss"]
    ratios = baselines[metrics] / dget.loc[baselines.index, metrics]
    return ratios.assign(baseline=baselines.method).reset_index()[[*key_columns, "baseline", *metrics]]


def tabulate_psgd_ratios(ratios: pd.DataFrame) -> pd.DataFrame:
    """Format PSGD's rows of `compute_baseline_ratios`, with a row for each setting and a column for each problem."""
    rows = ratios[ratios.baseline == "PSGD"]
    cells = rows.assign(
        problem=rows.dataset + ", " + rows.objective,
        text=[f"{gap:.2f} ({loss:.2f})" for gap, loss in zip(rows.gap, rows.loss, strict=True)],
    )
    table = cells.pivot_table("text", "setting", "problem", aggfunc="first", sort=False)
    table.index = [f"({get_panel_letter(index)}) {title}" for index, title in enumerate(table.index)]
    return table.reset_index(names="Setting")


def format_gap_ratio_ranges(ratios: pd.DataFrame) -> list[str]:
    """Format each setting's range of the ratio of gaps, over both baselines and all problems."""
    return [f"{gaps.min():.1f} to {gaps.max():.1f}" for _, gaps in ratios.groupby("setting", sort=False).gap]


def build_ablation_chart(curves: pd.DataFrame) -> Chart:
    """Build a panel for each setting in `curves`, the outputs of `simulate_ablation`, and one of the ratios."""
    panels = [_build_setting_panel(curves, setting) for setting in ABLATION]
    return Chart(
        "From the published setting to the text's, one change at a time",
        [*panels, _build_ratio_panel(curves)],
        subtitle=f"Each of (a) to ({get_panel_letter(len(panels) - 1)}) keeps the changes before it. "
        f"{format_problem(*DRAWN_PROBLEM)}, on the published start. The markers in (a) are the paper's values.",
        caption="Each curve is the mean of ten realizations. In the last panel, D-GET leads above the dotted line.",
    )


def build_overview_chart(curves: pd.DataFrame) -> Chart:
    """Build the first two panels of the ablation, for a reader who has not seen the paper."""
    published = _build_setting_panel(curves, PUBLISHED)
    published.title = f"The paper's Figure {PUBLISHED_PANEL}, reproduced"
    equal_steps = _build_setting_panel(curves, EQUAL_STEPS)
    equal_steps.title = "PSGD and GNSD at D-GET's step"
    subtitle = "Lines: our simulation. Markers in (a): the values in the paper."
    return Chart(format_problem(*DRAWN_PROBLEM), [published, equal_steps], subtitle=subtitle)


def _build_setting_panel(curves: pd.DataFrame, setting: AblationSetting) -> Panel:
    dataset, objective = DRAWN_PROBLEM
    is_drawn = (curves.dataset == dataset) & (curves.objective == objective)
    rows = curves[is_drawn & (curves.setting == setting.title)]
    x_axis = Axis("Epoch" if setting.counts_all_samples else RELEASED_EPOCH_LABEL, limits=(0, EPOCH_LIMIT))
    panel = build_panel(rows, "gap", "epochs", x_axis, PUBLISHED_PANEL if setting == PUBLISHED else None)
    panel.title = setting.title
    panel.points = panel.points.assign(setting=setting.title, dataset=dataset, objective=objective)
    if setting.has_printed_gap:
        panel.y = build_gap_axis("Optimality gap (4)", PRINTED_GAP_LIMITS)
    else:
        panel.y = build_gap_axis(RELEASED_GAP_LABEL, RELEASED_GAP_LIMITS)
    return panel


def _build_ratio_panel(curves: pd.DataFrame) -> Panel:
    ratios = compute_baseline_ratios(curves).query("baseline == 'PSGD'")
    positions = np.arange(len(ABLATION), dtype=float)
    limits = (-0.4, len(ABLATION) - 0.6)
    series = [Series("", GUIDE_LINE_STYLE, np.array(limits), np.ones(2))]
    by_problem = ratios.groupby(["dataset", "objective"], sort=False)
    for ((dataset, objective), rows), line_style in zip(by_problem, PROBLEM_LINE_STYLES, strict=True):
        series.append(
            Series(
                f"{dataset}, {objective}", line_style, positions, rows.gap.to_numpy(), marks_every_point=True
            )
        )
    ticks = {position: f"({get_panel_letter(index)})" for index, position in enumerate(positions)}
    points = ratios.assign(metric="gap_ratio", method=ratios.baseline, drawn=ratios.gap)
    return Panel(
        f"All problems, after {EPOCH_LIMIT} epochs",
        Axis("Setting", limits=limits, ticks=ticks),
        Axis("PSGD's gap ÷ D-GET's", is_log=True),
        series,
        points[["metric", "method", "drawn", "setting", "dataset", "objective"]],
    )
