"""The appearance of a panel's series."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np

from dgetlab.report.charts.model import Series

MAX_SPARSE_SERIES_COUNT = 8  # with more curves than this, lines are thinner and bands are more transparent
EDGE_TOLERANCE = 0.005  # a reference point is drawn if it is outside the axes by at most this fraction
BAR_ALPHA = 0.5
INNER_LEGEND_FONT_SIZE = "x-small"
INNER_LEGEND_HANDLE_LENGTH = 2.5  # font sizes
# Lengths in points.
NOTE_OFFSET = (-4, -9)
INSET_LINE_WIDTH = 0.6
INSET_TICK_LENGTH = 2
INSET_TICK_PADDING = 1.5


def get_plot_options(all_series: Sequence[Series], index: int) -> dict[str, Any]:
    """Return the keywords of `Axes.plot` for `all_series[index]`."""
    series = all_series[index]
    is_dense = len(all_series) > MAX_SPARSE_SERIES_COUNT
    options = series.line_style.to_plot_options()
    options["linewidth"] = mpl.rcParams["lines.linewidth"] * (0.8 if is_dense else 1)
    options["markersize"] = series.marker_size or mpl.rcParams["lines.markersize"]
    if series.reference:
        options["markerfacecolor"] = "none"
        options["markevery"] = []  # the legend still shows the marker
    elif not series.marks_every_point and np.isfinite(series.y).any():
        # Each series has its own offset, so that the markers of coinciding curves are all visible.
        marker_count = 3 if is_dense else 5
        options["markevery"] = ((index + 0.5) / len(all_series) / marker_count, 1 / marker_count)
    if not series.is_joined:
        options["linestyle"] = ""
    return options


def get_band_alpha(all_series: Sequence[Series]) -> float:
    return 0.05 if len(all_series) > MAX_SPARSE_SERIES_COUNT else 0.13


def get_margin(all_series: Sequence[Series]) -> float:
    """Return the fraction by which an axis without limits extends beyond its points."""
    return 0.08 if any(series.marks_every_point for series in all_series) else mpl.rcParams["axes.ymargin"]
