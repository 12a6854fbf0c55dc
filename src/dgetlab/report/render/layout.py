"""Lay out a figure's panels. Margins are fixed, which renders in half the time of a constrained layout."""

import math
import textwrap
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

from dgetlab.report.render.text import escape_text
from dgetlab.report.style import get_current_style

POINTS_PER_INCH = 72
BASE_FONT_SIZE = 8  # points
NOTE_FONT_SCALE = 0.85
# Lengths in inches at BASE_FONT_SIZE. They scale with the font size.
LEFT_MARGIN = 0.68
RIGHT_MARGIN = 0.18
COLUMN_GAP = 0.72
TITLE_HEIGHT = 0.3  # above a panel
X_LABEL_HEIGHT = 0.46  # below a panel
X_LABEL_DISTANCE = 0.27
Y_LABEL_WIDTH = 0.2
LINE_HEIGHT = 0.17
CHARACTER_WIDTH = 0.066
# Lengths in characters.
LEGEND_SAMPLE_LENGTH = 6  # the line sample of an entry, with the space after it
LEGEND_COLUMN_GAP = 4
# Lengths in font sizes.
LEGEND_HANDLE_LENGTH = 3.0
LEGEND_BORDER = 0.2


class Margins(NamedTuple):
    """The horizontal spacing of a figure, in inches at BASE_FONT_SIZE."""

    left: float = LEFT_MARGIN
    column_gap: float = COLUMN_GAP


DEFAULT_MARGINS = Margins()


def get_font_scale() -> float:
    """Return the factor by which the current font size scales the lengths of this module."""
    return float(mpl.rcParams["font.size"]) / BASE_FONT_SIZE


def count_characters(width_inches: float) -> float:
    """Return the number of average characters that fit into `width_inches`."""
    return width_inches / (CHARACTER_WIDTH * get_font_scale())


def wrap_text(text: str, width_inches: float, relative_font_size: float = 1.0) -> str:
    """Insert line breaks so that `text` fits into `width_inches`."""
    return "\n".join(textwrap.wrap(text, max(10, int(count_characters(width_inches) / relative_font_size))))


def count_lines(texts: Iterable[str]) -> int:
    """Return the largest number of lines among `texts`, and at least 1."""
    return max((text.count("\n") + 1 for text in texts), default=1)


def compute_legend_shape(labels: Iterable[str]) -> tuple[int, int]:
    """Return the row count and the column count of a legend that fits the width of the figure."""
    entry_lengths = [len(label) + LEGEND_SAMPLE_LENGTH + LEGEND_COLUMN_GAP for label in labels]
    max_row_length = count_characters(get_current_style().width) + LEGEND_COLUMN_GAP  # none follows the last
    if sum(entry_lengths) <= max_row_length:
        return min(1, len(entry_lengths)), max(1, len(entry_lengths))
    column_count = max(1, int(max_row_length // max(entry_lengths)))
    return math.ceil(len(entry_lengths) / column_count), column_count


def compute_panel_width(column_count: int, margins: Margins = DEFAULT_MARGINS) -> float:
    """Return the width of one panel in inches."""
    spacing = (margins.left + RIGHT_MARGIN + margins.column_gap * (column_count - 1)) * get_font_scale()
    return max(0.3, (get_current_style().width - spacing) / column_count)


class FigureGrid:
    """A figure in the current style, with the positions of its panels.

    Args:
        row_count: The number of rows of panels.
        column_count: The number of columns of panels.
        title: The title of the figure.
        legend_rows: The number of legend rows to reserve below the panels.
        height: The height of one row of panels in inches, at the default width. A style's `height` overrides it.
        title_lines: The number of text lines to reserve above each panel.
        panel_height: The height of a panel in inches, if its content determines it. It overrides `height`.
        margins: The horizontal spacing.
        tick_lines: The number of text lines to reserve for the tick labels below each panel.
        note: Smaller text below the title, such as a caveat.
    """

    def __init__(
        self,
        row_count: int,
        column_count: int,
        title: str = "",
        legend_rows: int = 0,
        height: float = 2.45,
        title_lines: int = 1,
        panel_height: float | None = None,
        margins: Margins = DEFAULT_MARGINS,
        tick_lines: int = 1,
        note: str = "",
    ) -> None:
        style = get_current_style()
        scale = get_font_scale()
        title = "\n".join(wrap_text(line, style.width - 0.2, 1.1) for line in title.split("\n"))
        panel_title_height = (TITLE_HEIGHT + LINE_HEIGHT * 0.8 * (title_lines - 1)) * scale
        figure_title_height = (0.08 + LINE_HEIGHT * len(title.splitlines())) * scale if title else 0
        note = wrap_text(note, style.width - 0.2, NOTE_FONT_SCALE)
        note_height = LINE_HEIGHT * NOTE_FONT_SCALE * 0.85 * len(note.splitlines()) * scale
        top_margin = panel_title_height + figure_title_height + note_height
        tick_height = LINE_HEIGHT * 0.85 * (tick_lines - 1)
        bottom_margin = (X_LABEL_HEIGHT + tick_height + 0.06 + LINE_HEIGHT * legend_rows) * scale
        row_gap = panel_title_height + (X_LABEL_HEIGHT + tick_height - 0.04) * scale
        row_height = style.height or height * min(1, 0.25 + 0.75 * style.width / 7.2)
        panel_height = panel_height * scale if panel_height else max(0.6, row_height - 0.6)
        figure_height = top_margin + bottom_margin + row_count * panel_height + (row_count - 1) * row_gap
        self.figure = Figure((style.width, figure_height), layout="none")
        FigureCanvasAgg(self.figure)
        self.figure.suptitle(
            escape_text(title), y=1 - 0.08 / figure_height, fontsize=1.1 * BASE_FONT_SIZE * scale
        )
        if note:
            note_top = 1 - max(0.08, figure_title_height) / figure_height
            note_size = NOTE_FONT_SCALE * BASE_FONT_SIZE * scale
            self.figure.text(0.5, note_top, escape_text(note), ha="center", va="top", size=note_size)
        # The positions of the axis labels, as fractions of a panel.
        self._x_label_y = -(X_LABEL_DISTANCE + tick_height) * scale / panel_height
        self._y_label_x = -(margins.left - Y_LABEL_WIDTH) * scale / compute_panel_width(column_count, margins)
        self._grid_spec = self.figure.add_gridspec(
            row_count,
            column_count,
            left=margins.left * scale / style.width,
            right=1 - RIGHT_MARGIN * scale / style.width,
            top=1 - top_margin / figure_height,
            bottom=bottom_margin / figure_height,
            wspace=margins.column_gap * scale / compute_panel_width(column_count, margins),
            hspace=row_gap / panel_height,
        )

    def create_axes(self, index: int, title: str = "") -> Axes:
        """Create the axes of the panel with this row-major `index`. `title` is unescaped."""
        ax = self.figure.add_subplot(self._grid_spec[index])
        # With fixed label positions, Matplotlib does not measure the ticks.
        ax.xaxis.set_label_coords(0.5, self._x_label_y)
        ax.yaxis.set_label_coords(self._y_label_x, 0.5)
        ax.set_title(escape_text(title))
        return ax


def create_figure_grid(
    row_count: int,
    column_count: int,
    title: str = "",
    legend_rows: int = 0,
    height: float = 2.45,
    title_lines: int = 1,
) -> tuple[Figure, NDArray[np.object_]]:
    """Return the figure of a `FigureGrid`, and all its axes in an array of shape (row_count, column_count)."""
    grid = FigureGrid(row_count, column_count, title, legend_rows, height, title_lines)
    axes = [grid.create_axes(index) for index in range(row_count * column_count)]
    return grid.figure, np.array(axes, dtype=object).reshape(row_count, column_count)


def add_legend_below(figure: Figure, handles: Mapping[str, Artist]) -> None:
    """Add a legend below the panels. The keys of `handles` are the unescaped labels."""
    if not handles:
        return
    _, column_count = compute_legend_shape(handles)
    figure.legend(
        handles.values(),
        list(map(escape_text, handles)),
        loc="lower center",
        ncols=column_count,
        handlelength=LEGEND_HANDLE_LENGTH,
        borderaxespad=LEGEND_BORDER,
    )
