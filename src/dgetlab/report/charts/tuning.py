"""The panel of the scores of a search's candidates against their settings."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dgetlab.analysis.aggregate import iter_groups
from dgetlab.core.arrays import Floats
from dgetlab.core.columns import CASE_COLUMNS, TRIAL_COLUMNS
from dgetlab.report.charts.model import Axis, Panel, Series
from dgetlab.report.labels import capitalize_first, format_setting_name, format_setting_value
from dgetlab.report.style import LineStyle, assign_line_styles, get_line_style

MAX_LINE_COUNT = 6  # with more combinations of the other settings, the candidates are drawn as a scatter plot
CHOSEN_STYLE = LineStyle("#000000", (), "o")


def build_tuning_panel(trials: pd.DataFrame) -> Panel:
    """Build the panel for the tuning table of one run, as `plot_tuning` describes."""
    settings = _find_searched_settings(trials) or ["method"]
    x_setting = "step" if "step" in settings else settings[0]
    line_settings = [name for name in settings if name != x_setting]
    score_column = _choose_score_column(trials)
    x_axis, x = _build_setting_axis(x_setting, trials[x_setting])
    y = np.where(trials.status == "ok", trials[score_column].to_numpy(float), np.nan)
    y[np.isinf(y)] = np.nan
    if (
        (y == 0).any() and (y > 0).any() and not (y < 0).any()
    ):  # a score that was rounded to 0 allows a log axis
        y = np.maximum(y, y[y > 0].min())
    is_log = bool((y > 0).any() and not (y <= 0).any())
    y_label = "Cost to the target" if score_column == "cost_to_target" else "Final value"
    y_axis = Axis(y_label, is_log, _pad_limits(y, is_log, 0.15 if is_log else 0.05))
    points = pd.DataFrame(
        {name: list(map(format_setting_value, trials[name])) for name in line_settings} | {"x": x, "y": y}
    )
    method = str(trials.method.iloc[0]) if "method" in trials else ""
    series = list(
        _build_series(points.sort_values("x") if x_axis.is_log else points, line_settings, method, y_axis)
    )
    is_chosen = trials.chosen.to_numpy(bool)
    chosen = (x[is_chosen], y[is_chosen])
    series.append(Series("", CHOSEN_STYLE, *chosen, is_joined=False, reference=chosen, marker_size=9))
    return Panel("", x_axis, y_axis, series, has_legend=any(curve.label for curve in series))


def _build_setting_axis(name: str, values: pd.Series) -> tuple[Axis, Floats]:
    """Return a log axis for positive numbers and else one of categories, with the position of each value."""
    texts = pd.Series(list(map(format_setting_value, values)))
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float)
    label = capitalize_first(format_setting_name(name))
    if (numbers > 0).all() and np.isfinite(numbers).all():
        return Axis(label, True, _pad_limits(numbers, True, 0.05)), numbers
    indices, categories = texts.factorize()
    positions = indices.astype(float)
    return Axis(label, False, _pad_limits(positions, False, 0.05), dict(enumerate(categories))), positions


def _pad_limits(values: Floats, is_log: bool, margin: float) -> tuple[float, float]:
    """Return the range of the finite `values`, extended at each end by the fraction `margin`."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return 0.0, 1.0
    low, high = np.log([finite.min(), finite.max()]) if is_log else (finite.min(), finite.max())
    padding = margin * (high - low) or (1 if is_log else 0.05 * (abs(high) or 1))
    limits = np.array([low - padding, high + padding])
    return tuple(np.exp(limits.clip(-700, 700)) if is_log else limits)


def _find_searched_settings(trials: pd.DataFrame) -> list[str]:
    other_columns = (*CASE_COLUMNS, "method", *TRIAL_COLUMNS)
    return [name for name in trials if name not in other_columns and trials[name].notna().any()]


def _choose_score_column(trials: pd.DataFrame) -> str:
    for column in ("cost_to_target", "final_value"):
        if column in trials and trials[column].notna().any():
            return column
    return "gap"  # the only score in results of version 0.1


def _build_series(
    points: pd.DataFrame, line_settings: list[str], method: str, y_axis: Axis
) -> Iterator[Series]:
    """Yield a line for each combination of `line_settings`, or a scatter plot, and crosses for missing scores."""
    assert y_axis.limits
    lines = list(iter_groups(points, line_settings))
    is_scatter = len(lines) > MAX_LINE_COUNT
    if is_scatter:
        lines = [({}, points)]
    # The crosses of each line have their own height, in steps of 5% of the axis from the top.
    heights = (np.geomspace if y_axis.is_log else np.linspace)(*y_axis.limits, 101)[97::-5]
    for line_index, (settings, rows) in enumerate(lines):
        line_style = assign_line_styles([method])[method] if len(lines) == 1 else get_line_style(line_index)
        if is_scatter:
            line_style = line_style._replace(is_filled=False)
        label = ", ".join(f"{format_setting_name(name)} {value}" for name, value in settings.items())
        x = rows.x.to_numpy()
        y = rows.y.to_numpy()
        yield Series(label, line_style, x, y, marks_every_point=True, is_joined=not is_scatter, marker_size=3)
        if len(failed_x := x[np.isnan(y)]):
            failed_y = np.full(len(failed_x), heights[line_index])
            cross_style = LineStyle(line_style.colour, (), "x")
            yield Series(
                "", cross_style, failed_x, failed_y, marks_every_point=True, is_joined=False, marker_size=3.5
            )
