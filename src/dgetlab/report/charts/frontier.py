"""The frontier: the samples against the rounds that each method needs to reach one target."""

from collections.abc import Mapping

import pandas as pd

from dgetlab.core.errors import InputError
from dgetlab.report.charts.model import Axis, Panel, Series
from dgetlab.report.style import assign_line_styles, get_label_formatter


def build_frontier_panel(costs: pd.DataFrame, families: Mapping[str, str]) -> Panel:
    """Build the panel of each method's median samples against its median rounds.

    Args:
        costs: The rows of `cost_to_target` for one case and one target.
        families: For each method that is one point of a line, the label of that line.
    """
    if duplicate_count := costs.duplicated(["method", "cost"]).sum():
        raise InputError(
            f"`costs` has {duplicate_count} rows that repeat a method and a cost, but a frontier needs the costs "
            "of one case and one target; select them first"
        )
    medians = costs.pivot(index="method", columns="cost", values="median")
    points = medians.loc[costs.method.unique(), ["rounds", "samples"]].reset_index()
    points["family"] = points.method.replace(dict(families))
    server_methods = set(costs.method[costs.uses_server]) if "uses_server" in costs else set()
    formatter = get_label_formatter()
    line_styles = assign_line_styles(list(points.family.unique()))
    series: list[Series] = []
    for family, rows in points.groupby("family", sort=False):
        reached = rows[(rows.rounds > 0) & (rows.samples > 0)]
        label = formatter.format_method(family, rows.method.iloc[0] in server_methods)
        if len(reached) < len(rows):
            label += f" ({len(rows) - len(reached)} of {len(rows)} not drawn)"
        notes = []
        if (
            not series and len(rows) > 1
        ):  # only the first line is annotated; the others would repeat its notes
            notes = list(map(formatter.format_options, reached.method))
        x = reached.rounds.to_numpy()
        y = reached.samples.to_numpy()
        series.append(Series(label, line_styles[family], x, y, marks_every_point=True, notes=notes))
    is_log = any(len(curve.x) for curve in series)
    x_axis = Axis(formatter.format_column("rounds"), is_log)
    y_axis = Axis(formatter.format_column("samples"), is_log)
    return Panel("Samples against rounds", x_axis, y_axis, series, points)
