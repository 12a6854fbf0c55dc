"""The panel of the fastest method at each ratio of communication time to computation time."""

from itertools import groupby

import numpy as np
import pandas as pd

from dgetlab.report.charts.model import Axis, Panel, Series
from dgetlab.report.labels import format_number
from dgetlab.report.style import GUIDE_LINE_STYLE, assign_line_styles, get_label_formatter


def build_fastest_panel(points: pd.DataFrame, clock_ratio: float | None = None) -> Panel:
    """Build the panel of each method's time to a target, relative to the fastest method's.

    Args:
        points: The result of `compute_seconds_by_ratio`.
        clock_ratio: The ratio of the study's clock, which is marked by a guide line.
    """
    line_styles = assign_line_styles(list(points.method.unique()))
    series = []
    for method, rows in points.groupby("method", sort=False):
        label = get_label_formatter().format_method(method, rows.uses_server.iloc[0])
        if rows.relative.isna().all():
            label += " (missed the target)"
        series.append(Series(label, line_styles[method], rows.ratio.to_numpy(), rows.relative.to_numpy()))
    y_limits = (0.85, 1.3 * np.nanmax([2, *points.relative]))
    if clock_ratio:
        series.append(
            Series("The study's clock", GUIDE_LINE_STYLE, np.full(2, clock_ratio), np.array(y_limits))
        )
    x_axis = Axis("Time of one message ÷ time of one row's gradient", is_log=True)
    y_axis = Axis("Time ÷ the fastest method's", is_log=True, limits=y_limits)
    return Panel("Time to the target", x_axis, y_axis, series, points)


def describe_fastest_methods(points: pd.DataFrame) -> str:
    """Return a sentence that names the fastest method over each range of ratios in `points`."""
    fastest_rows = points[np.isclose(points.relative, 1, rtol=1e-9)]
    if fastest_rows.empty:
        return "No method reached the target on its median seed."
    names_by_ratio = {
        ratio: " tied with ".join(map(get_label_formatter().format_method, rows.method))
        for ratio, rows in fastest_rows.groupby("ratio")
    }
    phrases = []
    for name, ratios in groupby(names_by_ratio, key=names_by_ratio.get):
        first, *others = map(format_number, ratios)
        phrases.append(f"{name} from {first} to {others[-1]}" if others else f"{name} at {first}")
    return f"By this ratio, the fastest is {', then '.join(phrases)}."
