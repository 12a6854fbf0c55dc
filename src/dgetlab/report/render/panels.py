"""Draw a panel into Matplotlib axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as MatplotlibAxis
from matplotlib.lines import Line2D

from dgetlab.core.arrays import Floats
from dgetlab.report.charts.model import Axis, Panel
from dgetlab.report.render.series import (
    BAR_ALPHA,
    EDGE_TOLERANCE,
    INNER_LEGEND_FONT_SIZE,
    INNER_LEGEND_HANDLE_LENGTH,
    INSET_LINE_WIDTH,
    INSET_TICK_LENGTH,
    INSET_TICK_PADDING,
    NOTE_OFFSET,
    get_band_alpha,
    get_margin,
    get_plot_options,
)
from dgetlab.report.render.text import escape_text
from dgetlab.report.render.ticks import choose_ticks, set_ticks


def draw_panel(panel: Panel, ax: Axes) -> dict[str, Line2D]:
    """Draw `panel` into `ax`, without its title. Return the lines that have a legend entry, by label."""
    ax.set(xscale="log" if panel.x.is_log else "linear", yscale="log" if panel.y.is_log else "linear")
    if panel.x.limits:
        ax.set_xlim(panel.x.limits)
    if panel.y.limits:
        ax.set_ylim(panel.y.limits)
    lines = {series.label: _draw_series(panel, index, ax) for index, series in enumerate(panel.series)}
    if any(series.marks_every_point for series in panel.series):
        ax.margins(get_margin(panel.series))
    _configure_axis(panel.x, ax.xaxis)
    _configure_axis(panel.y, ax.yaxis)
    if panel.inset:
        inset_axes = ax.inset_axes(panel.inset.bounds)
        draw_panel(Panel("", panel.inset.x, panel.inset.y, panel.series), inset_axes)
        inset_axes.spines[:].set(visible=True, linewidth=INSET_LINE_WIDTH)
        inset_axes.tick_params(
            labelsize="small", length=INSET_TICK_LENGTH, width=INSET_LINE_WIDTH, pad=INSET_TICK_PADDING
        )
    if panel.has_legend:
        ax.legend(fontsize=INNER_LEGEND_FONT_SIZE, handlelength=INNER_LEGEND_HANDLE_LENGTH, loc="best")
        return {}
    return {label: line for label, line in lines.items() if label}


def _draw_series(panel: Panel, index: int, ax: Axes) -> Line2D:
    series = panel.series[index]
    colour = series.line_style.colour
    options = get_plot_options(panel.series, index)
    if series.reference:
        _draw_reference(*series.reference, ax, options)
    if series.band and series.is_joined:
        ax.fill_between(series.x, *series.band, color=colour, alpha=get_band_alpha(panel.series), linewidth=0)
    elif series.band:
        ax.vlines(series.x, *series.band, color=colour, alpha=BAR_ALPHA)
    for note, x, y in zip(series.notes, series.x, series.y, strict=False):
        ax.annotate(
            escape_text(note), (x, y), NOTE_OFFSET, textcoords="offset points", ha="right", size="small"
        )
    # A label that several series share gets one legend entry, from the last of them.
    has_entry = series.label and all(other.label != series.label for other in panel.series[index + 1 :])
    label = escape_text(series.label) if has_entry else "_guide"
    return ax.plot(series.x, series.y, label=label, zorder=3 - index / 1000, **options)[0]


def _draw_reference(x: Floats, y: Floats, ax: Axes, options: dict[str, Any]) -> None:
    """Mark the points within the limits of `ax`. A marker on the edge of the axes is not clipped."""
    positions = (ax.transScale + ax.transLimits).transform(np.column_stack([x, y]))
    is_visible = (abs(positions - 0.5) <= 0.5 + EDGE_TOLERANCE).all(axis=1)
    ax.plot(
        x[is_visible],
        y[is_visible],
        clip_on=False,
        zorder=4,
        **options | {"linestyle": "", "markevery": None},
    )


def _configure_axis(spec: Axis, axis: MatplotlibAxis) -> None:
    """Set the label and the ticks of `axis`."""
    axis.set_label_text(escape_text(spec.label))
    panel_size = axis.axes.bbox.size / axis.axes.figure.dpi
    ticks = choose_ticks(spec, axis.get_view_interval(), axis.axis_name == "x", panel_size)
    if ticks.is_automatic:
        axis.get_major_formatter().set_useOffset(False)
    else:
        set_ticks(axis, ticks.labels)
