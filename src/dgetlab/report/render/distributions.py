"""Draw heat maps, with seaborn, and the spread over seeds."""

from collections.abc import Iterable, Mapping

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm, Normalize
lazy import seaborn as sns

from dgetlab.core.arrays import Floats
from dgetlab.report.charts.heat_maps import Cells
from dgetlab.report.charts.model import fit_axis
from dgetlab.report.render.layout import count_characters
from dgetlab.report.render.text import escape_text
from dgetlab.report.render.ticks import SLANT_DEGREES, fit_column_labels, set_log_ticks
from dgetlab.report.style import assign_line_styles

COLOUR_MAP = "viridis"  # perceptually uniform, also in greyscale
EMPTY_CELL_COLOUR = "#e8e8e8"
CELL_TEXT_LENGTH = 6  # characters; a narrower cell gets smaller text
MIN_CELL_FONT_SCALE = 0.55  # a cell that needs smaller text than this gets none
BOX_HEIGHT = 0.7  # as a fraction of a method's row
SPREAD_TICK_LENGTH = 9  # characters, with the space between two labels
BOX_COLOUR = "#8a8a8a"


def create_colour_scale(panels: Iterable[Cells], is_higher_better: bool) -> ScalarMappable:
    """Return one scale for all `panels`, on which the best value is yellow."""
    values = np.concatenate([cells.values.to_numpy().ravel() for cells in panels])
    values = values[np.isfinite(values)] if np.isfinite(values).any() else np.array([0.0, 1.0])
    norm_class = LogNorm if fit_axis("", values).is_log else Normalize
    colour_map = COLOUR_MAP if is_higher_better else f"{COLOUR_MAP}_r"
    return ScalarMappable(norm_class(values.min(), values.max()), colour_map)


def draw_heat_map(cells: Cells, scale: ScalarMappable, ax: Axes) -> None:
    """Draw `cells` into `ax`, without a colour bar."""
    column_count = cells.values.shape[1]
    cell_width = ax.get_position().width * ax.figure.get_figwidth() / column_count
    font_scale = min(0.9, count_characters(cell_width) / (CELL_TEXT_LENGTH + 1))
    font_size = font_scale * mpl.rcParams["font.size"]
    has_texts = font_scale >= MIN_CELL_FONT_SCALE
    # seaborn renders the whole figure to test its tick labels for overlap. That is skipped for a hidden figure.
    is_visible = ax.figure.get_visible()
    ax.figure.set_visible(False)
    sns.heatmap(
        cells.values.to_numpy(),
        ax=ax,
        cmap=scale.cmap,
        norm=scale.norm,
        vmin=scale.norm.vmin,
        vmax=scale.norm.vmax,
        cbar=False,
        annot=cells.texts.map(escape_text).to_numpy() if has_texts else None,
        fmt="",
        annot_kws={"size": font_size},
        linewidths=0.5,
        xticklabels=False,
        yticklabels=False,
    )
    ax.figure.set_visible(is_visible)
    for row, column in np.argwhere(cells.values.isna().to_numpy() & has_texts):
        text = cells.texts.iat[row, column]
        ax.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=0.85 * font_size)
    x_labels = fit_column_labels(list(cells.values.columns), cell_width * column_count)
    slant = (
        {"rotation": SLANT_DEGREES, "ha": "right", "rotation_mode": "anchor"} if x_labels.is_slanted else {}
    )
    ax.set_xticks(np.arange(column_count) + 0.5, list(map(escape_text, x_labels.texts)), **slant)
    ax.set_yticks(np.arange(len(cells.values)) + 0.5, list(map(escape_text, cells.values.index)))
    ax.set(xlabel=escape_text(cells.values.columns.name), ylabel=escape_text(cells.values.index.name))
    ax.set_facecolor(EMPTY_CELL_COLOUR)
    ax.tick_params(length=0)
    ax.grid(False)


def draw_colour_bar(scale: ScalarMappable, label: str, ax: Axes, is_horizontal: bool = False) -> None:
    """Draw the bar of `scale` into `ax`."""
    colour_bar = ax.figure.colorbar(scale, cax=ax, orientation="horizontal" if is_horizontal else "vertical")
    colour_bar.set_label(escape_text(label))
    colour_bar.outline.set_visible(False)
    if isinstance(scale.norm, LogNorm):
        set_log_ticks(colour_bar.long_axis)


def draw_spread(points: pd.DataFrame, row_labels: Mapping[str, str], value_label: str, ax: Axes) -> None:
    """Draw a row for each method, with a point for each seed on a box plot.

    Args:
        points: The columns `method` and `value`, with a row for each seed. A value that is not finite has no point.
        row_labels: The text for each method, from top to bottom.
        value_label: The label of the horizontal axis.
        ax: The Matplotlib axes to draw into.
    """
    methods = list(row_labels)
    colours = {method: line_style.colour for method, line_style in assign_line_styles(methods).items()}
    points = points[np.isfinite(points.value)]
    seeds = points.groupby("method", sort=False).value
    # seaborn's jitter is random. These offsets follow the order of the seeds, so a figure is reproducible.
    offsets = 0.8 * BOX_HEIGHT * ((seeds.cumcount() + 0.5) / seeds.transform("size") - 0.5)
    rows = points.method.map({method: index for index, method in enumerate(methods)}).to_numpy(float)
    values = points.value.to_numpy()
    is_log = fit_axis("", values).is_log
    if len(points):
        _draw_boxes(values, rows, ax)
        point_colours = points.method.map(colours).tolist()
        # Every report has this figure, and importing seaborn for it would delay each one by half a second.
        ax.scatter(values, rows + offsets.to_numpy(), c=point_colours, s=12, linewidth=0, zorder=3)
    tick_count = max(2, int(count_characters(ax.bbox.width / ax.figure.dpi) / SPREAD_TICK_LENGTH))
    if is_log:
        ax.set_xscale("log")
        ax.autoscale(axis="x")
        set_log_ticks(ax.xaxis, tick_count)
    else:
        ax.locator_params(axis="x", nbins=tick_count)
        ax.ticklabel_format(axis="x", useOffset=False, scilimits=(-3, 4))
    ax.set_yticks(range(len(methods)), list(map(escape_text, row_labels.values())))
    ax.set(xlabel=escape_text(value_label), ylabel="", ylim=(len(methods) - 0.5, -0.5))
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")


def _draw_boxes(values: Floats, rows: Floats, ax: Axes) -> None:
    """Draw the box plot of each row as one artist. seaborn 0.13's own passes an argument that Matplotlib deprecates."""
    lines = []
    for row in np.unique(rows):
        least, low, median, high, greatest = np.percentile(values[rows == row], [0, 25, 50, 75, 100])
        top = row - BOX_HEIGHT / 2
        bottom = row + BOX_HEIGHT / 2
        lines += [
            [(least, row), (low, row)],
            [(high, row), (greatest, row)],
            [(median, top), (median, bottom)],
            [(low, top), (high, top), (high, bottom), (low, bottom), (low, top)],
        ]
    ax.add_collection(LineCollection(lines, colors=BOX_COLOUR, linewidths=0.8))
