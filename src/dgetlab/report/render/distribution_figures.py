"""Lay out the figures of heat maps and of the spread over seeds."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from dgetlab.report.charts.heat_maps import HeatMaps
from dgetlab.report.render.distributions import (
    create_colour_scale,
    draw_colour_bar,
    draw_heat_map,
    draw_spread,
)
from dgetlab.report.render.layout import LINE_HEIGHT, get_font_scale
from dgetlab.report.render.titled_grid import TitledGrid

MAX_TICK_LABEL_LENGTH = 34  # characters that the left margin makes room for
# Lengths in inches at the base font size.
CELL_WIDTH = 0.42
CELL_HEIGHT = 0.3
MAX_MAP_HEIGHT = 4.5
SPREAD_ROW_HEIGHT = 0.2
COLOUR_BAR_HEIGHT = 0.1
COLOUR_BAR_LINE_COUNT = 4  # the height that is reserved for the bar and its labels


def render_heat_maps(heat_maps: HeatMaps) -> Figure:
    """Draw `heat_maps` into a new figure in the current style."""
    values = next(iter(heat_maps.panels.values())).values
    row_count, column_count = values.shape
    grid = TitledGrid(
        list(heat_maps.panels),
        heat_maps.title,
        heat_maps.notes,
        min_column_width=max(2.2, CELL_WIDTH * column_count + 0.5),
        panel_height=min(MAX_MAP_HEIGHT, max(0.9, CELL_HEIGHT * row_count)),
        row_label_length=min(MAX_TICK_LABEL_LENGTH, max(map(len, values.index))) + 4,
        legend_rows=COLOUR_BAR_LINE_COUNT,
        column_labels=list(values.columns),
    )
    scale = create_colour_scale(heat_maps.panels.values(), heat_maps.is_higher_better)
    for ax, cells in zip(grid.axes, heat_maps.panels.values(), strict=True):
        draw_heat_map(cells, scale, ax)
    grid.hide_inner_row_labels()
    line_height = LINE_HEIGHT * get_font_scale() / grid.figure.get_figheight()
    bar_height = COLOUR_BAR_HEIGHT / grid.figure.get_figheight()
    bar_axes = grid.figure.add_axes((0.25, 2.8 * line_height, 0.5, bar_height))
    draw_colour_bar(scale, heat_maps.value_label, bar_axes, is_horizontal=True)
    return grid.figure


def render_spreads(
    points_by_title: Mapping[str, pd.DataFrame],
    row_labels: Mapping[str, str],
    value_label: str,
    title: str,
    note: str,
) -> Figure:
    """Draw a panel for each entry of `points_by_title`, with the other arguments as for `draw_spread`."""
    grid = TitledGrid(
        list(points_by_title),
        title,
        note,
        panel_height=max(0.6, SPREAD_ROW_HEIGHT * len(row_labels)),
        row_label_length=min(2 * MAX_TICK_LABEL_LENGTH, max(map(len, row_labels.values()))),
    )
    for ax, points in zip(grid.axes, points_by_title.values(), strict=True):
        draw_spread(points, row_labels, value_label, ax)
    grid.hide_inner_row_labels()
    return grid.figure
