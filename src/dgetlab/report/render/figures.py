"""Render charts with Matplotlib."""

import math
import multiprocessing
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
lazy from concurrent.futures import ProcessPoolExecutor

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dgetlab.core.files import write_csv
from dgetlab.report.charts.model import Chart, Panel
from dgetlab.report.render.canvas import save_figure
from dgetlab.report.render.fonts import use_subset_font
from dgetlab.report.render.layout import (
    FigureGrid,
    add_legend_below,
    compute_legend_shape,
    compute_panel_width,
    count_lines,
    wrap_text,
)
from dgetlab.report.render.panels import draw_panel
from dgetlab.report.render.series import MAX_SPARSE_SERIES_COUNT
from dgetlab.report.render.ticks import wrap_tick_labels
from dgetlab.report.style import get_current_style, styled
from dgetlab.results.style import Style

MIN_MULTICOLUMN_WIDTH = 4.5  # inches; a narrower figure has one column


class FigureOutput(NamedTuple):
    """A chart with the files to write. Its points are always written as CSV."""

    chart: Chart
    stem: Path  # the path without a suffix
    formats: tuple[str, ...] = ("pdf",)


def draw_panels(grid: FigureGrid, panels: Sequence[Panel], titles: Sequence[str]) -> None:
    """Draw `panels` with their unescaped `titles` into `grid`, and their shared legend below them."""
    lines: dict[str, Line2D] = {}
    for index, (panel, title) in enumerate(zip(panels, titles, strict=True)):
        lines |= draw_panel(panel, grid.create_axes(index, title))
    add_legend_below(grid.figure, lines)


def render_chart(chart: Chart) -> Figure:
    """Draw `chart` into a new figure in the current style."""
    panel_count = len(chart.panels)
    is_narrow = get_current_style().width < MIN_MULTICOLUMN_WIDTH
    column_count = 1 if is_narrow else min(chart.columns, panel_count)
    titles = [wrap_text(title, compute_panel_width(column_count) + 0.15) for title in chart.panel_titles]
    legend_rows, _ = compute_legend_shape(chart.legend)
    tick_labels = [
        text
        for panel in chart.panels
        for text in wrap_tick_labels(panel.x.ticks or {}, compute_panel_width(column_count)).values()
    ]
    grid = FigureGrid(
        row_count=math.ceil(panel_count / column_count),
        column_count=column_count,
        title="\n".join(filter(None, [chart.title, chart.subtitle])),
        note=chart.caveat,
        legend_rows=legend_rows,
        height=2.45 if len(chart.legend) <= MAX_SPARSE_SERIES_COUNT and panel_count > 1 else 3.0,
        title_lines=count_lines(titles),
        tick_lines=count_lines(tick_labels),
    )
    draw_panels(grid, chart.panels, titles)
    return grid.figure


def save_charts(outputs: Iterable[FigureOutput], style: Style | None = None) -> set[str]:
    """Write `outputs` in `style`, by default the current one. Return the characters that the font lacks."""
    missing_glyphs = set()
    with styled(style or get_current_style()), use_subset_font():
        for chart, stem, formats in outputs:
            if formats:
                missing_glyphs |= save_figure(render_chart(chart), stem, formats)
            write_csv(f"{stem}.csv", chart.points)
    return missing_glyphs


@contextmanager
def save_charts_in_background(outputs: Sequence[FigureOutput], processes: int) -> Iterator[set[str]]:
    """Run `save_charts` in `processes` workers during this context. On exit, the yielded set holds its result."""
    if processes == 1:
        yield save_charts(outputs)
        return
    # A forked worker does not import Matplotlib and pandas again. Elsewhere than on Linux, forking is unsafe.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    missing_glyphs: set[str] = set()
    # With the slowest charts first, the workers finish together.
    outputs = sorted(outputs, key=lambda output: len(output.chart.panels) * len(output.formats), reverse=True)
    with ProcessPoolExecutor(processes, context) as pool:
        results = pool.map(partial(save_charts, style=get_current_style()), ([output] for output in outputs))
        yield missing_glyphs
        missing_glyphs.update(*results)
