"""A figure with a titled panel for each of several things, such as methods or cases."""

import math
from collections.abc import Sequence
from functools import cached_property

from matplotlib.axes import Axes

from dgetlab.report.render.layout import (
    CHARACTER_WIDTH,
    DEFAULT_MARGINS,
    FigureGrid,
    Margins,
    compute_panel_width,
    count_lines,
    get_font_scale,
    wrap_text,
)
from dgetlab.report.render.ticks import fit_column_labels
from dgetlab.report.style import get_current_style

# Lengths in inches at the base font size.
MIN_COLUMN_WIDTH = 2.2
SHARED_LABEL_GAP = 0.35  # between panels that share their row labels


class TitledGrid(FigureGrid):
    """A figure with one panel for each of `panel_titles`.

    Args:
        panel_titles: The unescaped titles.
        title: The title of the figure.
        note: Smaller text below the title.
        min_column_width: The least width of a panel with its margins, in inches.
        panel_height: The height of a panel in inches, if its content determines it.
        row_label_length: If the panels share their row labels, the number of characters to reserve for them.
        legend_rows: The number of text lines to reserve below the panels.
        column_labels: The tick labels of the horizontal axis, if `fit_column_labels` formats them.
    """

    def __init__(
        self,
        panel_titles: list[str],
        title: str = "",
        note: str = "",
        min_column_width: float = MIN_COLUMN_WIDTH,
        panel_height: float | None = None,
        row_label_length: int = 0,
        legend_rows: int = 0,
        column_labels: Sequence[str] = (),
    ) -> None:
        panel_count = len(panel_titles)
        width = get_current_style().width
        margins = DEFAULT_MARGINS
        max_column_count = 2 if panel_count in (2, 4) else 3
        if row_label_length:
            left_margin = min(0.2 + CHARACTER_WIDTH * row_label_length, 0.6 * width / get_font_scale())
            margins = Margins(left_margin, SHARED_LABEL_GAP)
            width -= max(0, left_margin - 0.6)
            max_column_count = min(max_column_count, panel_count)
        self._column_count = max(1, min(max_column_count, int(width // min_column_width)))
        panel_width = compute_panel_width(self._column_count, margins)
        title_width = panel_width + (0.15 if row_label_length else 0.3)
        self.titles = [wrap_text(text, title_width) for text in panel_titles]
        super().__init__(
            row_count=math.ceil(panel_count / self._column_count),
            column_count=self._column_count,
            title=title,
            note=note,
            legend_rows=legend_rows,
            height=2.0,
            title_lines=count_lines(self.titles),
            tick_lines=fit_column_labels(column_labels, panel_width).line_count,
            panel_height=panel_height,
            margins=margins,
        )

    @cached_property
    def axes(self) -> list[Axes]:
        return [self.create_axes(index, title) for index, title in enumerate(self.titles)]

    def hide_inner_row_labels(self) -> None:
        """Keep the labels of the vertical axis in the first column only."""
        for index, ax in enumerate(self.axes):
            if index % self._column_count:
                ax.set(yticks=[], ylabel="")
