"""The paper's Figures 1, 2 and 4 to 7, with its axes: our curves under its published values."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from dgetlab.papers.dget.layout import (
    EPOCH_LIMIT,
    PANEL_COSTS,
    PROBLEMS,
    FigureLayout,
    format_panel_title,
    list_figures,
)
from dgetlab.papers.dget.published.values import read_published_values
from dgetlab.report.charts.model import Axis, Chart, Inset, Panel, Series, get_panel_letter
from dgetlab.report.render.text import format_power_of_ten
from dgetlab.report.style import assign_line_styles, get_label_formatter

SUBTITLE = "Lines: our simulation, as the mean of ten realizations. Markers: the values in the paper."
RELEASED_GAP_LABEL = "Optimality gap (authors' code)"
RELEASED_EPOCH_LABEL = "Epoch (authors' count)"
# These limits and ticks were read from the paper's axes. A loss axis spans its curves, unless the paper clips it.
ROUND_LIMITS = {"a9a": 500, "w8a": 900}
GAP_LIMITS = {1: (1e-4, 1e3), 2: (1e-4, 1e3), 6: (1e-3, 1e3), 7: (1e-4, 1e3)}
LOSS_UPPER_LIMITS = {"7a": 1.0, "7b": 0.5}
LOSS_TICKS = {
    "4a": np.arange(8, 19, 2) / 10,
    "4b": np.arange(8, 19, 2) / 10,
    "5a": np.arange(4, 15, 2) / 10,
    "5b": np.arange(4, 15, 2) / 10,
    "6a": np.arange(10, 25, 2) / 10,
    "6b": np.arange(10, 21, 5) / 10,
    "7a": np.arange(3, 11) / 10,
    "7b": np.arange(30, 51, 5) / 100,
}
INSET_Y_AXIS = Axis(
    "",
    is_log=True,
    limits=(1e-4, 5e-4),
    ticks={2e-4: f"2×{format_power_of_ten(-4)}", 4e-4: f"4×{format_power_of_ten(-4)}"},
)
INSET_BOUNDS = (0.48, 0.18, 0.48, 0.3)
INSETS = {
    "7c": Inset(Axis("", limits=(8, 10), ticks={8: "8", 9: "9", 10: "10"}), INSET_Y_AXIS, INSET_BOUNDS),
    "7d": Inset(Axis("", limits=(500, 900), ticks={600: "600", 800: "800"}), INSET_Y_AXIS, INSET_BOUNDS),
}


def build_charts(curves: pd.DataFrame) -> Iterator[Chart]:
    """Yield the charts in the order of `list_figures`. `curves` holds the published setting on all four problems."""
    for figure in list_figures():
        dataset, objective = PROBLEMS[figure.problem_index]
        problem_curves = curves[(curves.dataset == dataset) & (curves.objective == objective)]
        panels = [
            _build_published_panel(problem_curves, figure, panel_index, metric, cost)
            for panel_index, (metric, cost) in enumerate(product(figure.metrics, PANEL_COSTS))
        ]
        title = f"Figure {figure.number}. {format_problem(dataset, objective)}"
        yield Chart(title, panels, subtitle=SUBTITLE)


def format_problem(dataset: str, objective: str) -> str:
    return get_label_formatter().format_case({"dataset": dataset, "objective": objective, "graph": "path"})


def build_gap_axis(label: str, limits: tuple[float, float]) -> Axis:
    """Build a log axis with a tick at every even power of ten."""
    ticks = {10.0**power: format_power_of_ten(power) for power in range(-4, 5, 2)}
    visible_ticks = {tick: text for tick, text in ticks.items() if limits[0] <= tick <= limits[1]}
    return Axis(label, is_log=True, limits=limits, ticks=visible_ticks)


def build_panel(
    curves: pd.DataFrame, metric: str, cost: str, x_axis: Axis, published_panel: str | None = None
) -> Panel:
    """Build a panel of the curves of one problem and setting. The caller sets its title and y axis.

    Args:
        curves: The means over seeds, with a row for each method and recorded iteration.
        metric: The column on the y axis.
        cost: The column on the x axis.
        x_axis: Rows beyond its upper limit are omitted.
        published_panel: The paper's panel whose values are drawn as markers, such as "4a".
    """
    assert x_axis.limits
    rows = curves[curves[cost] <= x_axis.limits[1]]
    points = pd.DataFrame(
        {
            "metric": metric,
            "cost": cost,
            "method": rows.method,
            "x": rows[cost],
            "drawn": rows[metric],
            "mean": rows[metric],
            "median": rows[f"{metric}_median"],
            "low": rows[f"{metric}_p10"],
            "high": rows[f"{metric}_p90"],
            "seeds": rows.seeds,
            "diverged": rows.diverged,
            "iteration": rows.iteration.astype(int),
        }
    )
    published = read_published_values().loc[lambda values: values.panel == published_panel]
    line_styles = assign_line_styles(list(points.method.unique()))
    series = []
    for method, method_points in points.groupby("method", sort=False):
        markers = published[published.method == method]
        reference = (markers.x.to_numpy(), markers.value.to_numpy()) if published_panel else None
        x = method_points.x.to_numpy()
        y = method_points.drawn.to_numpy()
        series.append(Series(method, line_styles[method], x, y, reference=reference))
    values = published[["method", "iteration", "value"]].rename(columns={"value": "published"})
    return Panel("", x_axis, Axis(""), series, points.merge(values, how="left"))


def _build_published_panel(
    curves: pd.DataFrame, figure: FigureLayout, panel_index: int, metric: str, cost: str
) -> Panel:
    dataset, _ = PROBLEMS[figure.problem_index]
    panel_name = f"{figure.number}{get_panel_letter(panel_index)}"
    if cost == "epochs":
        x_axis = Axis(RELEASED_EPOCH_LABEL, limits=(0, EPOCH_LIMIT))
    else:
        x_axis = Axis(get_label_formatter().format_column(cost), limits=(0, ROUND_LIMITS[dataset]))
    panel = build_panel(curves, metric, cost, x_axis, panel_name)
    panel.title = format_panel_title(metric, cost)
    panel.inset = INSETS.get(panel_name)
    if metric == "gap":
        panel.y = build_gap_axis(RELEASED_GAP_LABEL, GAP_LIMITS[figure.number])
    else:
        losses = panel.points.drawn
        limits = (losses.min(), LOSS_UPPER_LIMITS.get(panel_name, losses.max()))
        ticks = {tick: f"{tick:g}" for tick in LOSS_TICKS[panel_name]}
        panel.y = Axis(get_label_formatter().format_column(metric), is_log=True, limits=limits, ticks=ticks)
    return panel
