"""The data model of a chart. Both renderers, Matplotlib and templates/charts.js, draw from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dgetlab.core.arrays import Floats
from dgetlab.report.style import LineStyle

MIN_LOG_AXIS_RATIO = 4


class Axis(NamedTuple):
    """The label, scale and ticks of one axis."""

    label: str
    is_log: bool = False
    limits: tuple[float, float] | None = None  # None: fitted to the points
    ticks: dict[float, str] | None = None  # the text by position; None: chosen by the renderer
    is_integer: bool = False


class Series(NamedTuple):
    """One curve. `x`, `y` and both arrays of `band` have the shape (points,)."""

    label: str  # the legend text; empty for a series without a legend entry
    line_style: LineStyle
    x: Floats
    y: Floats
    band: tuple[Floats, Floats] | None = None  # the lower and the upper edge
    marks_every_point: bool = False  # False: only a few markers along the line
    is_joined: bool = True
    notes: Sequence[str] = ()  # an annotation for each point
    # The x and y of points from another source. They get the markers, and the line then has none.
    reference: tuple[Floats, Floats] | None = None
    marker_size: float | None = None  # in points, for a figure that only Matplotlib draws


class Inset(NamedTuple):
    """An enlargement of part of a panel, drawn inside it. Both axes must have `limits` and `ticks`."""

    x: Axis
    y: Axis
    bounds: tuple[float, float, float, float]  # left, bottom, width and height, as fractions of the panel


@dataclass
class Panel:
    """One pair of axes with its curves."""

    title: str
    x: Axis
    y: Axis
    series: list[Series]
    points: pd.DataFrame = field(default_factory=pd.DataFrame)  # the rows for the chart's CSV file
    inset: Inset | None = None
    has_legend: bool = False  # its own legend inside the axes, for a figure that only Matplotlib draws


@dataclass
class Chart:
    """A grid of panels with a shared legend."""

    title: str
    panels: list[Panel]
    columns: int = 2
    caption: str = ""
    caveat: str = ""  # drawn inside the figure, so that every copy of the file includes it
    subtitle: str = ""  # also drawn inside the figure, but not styled as a warning

    @property
    def panel_titles(self) -> list[str]:
        if len(self.panels) == 1:
            return [self.panels[0].title]
        return [f"({get_panel_letter(index)}) {panel.title}" for index, panel in enumerate(self.panels)]

    @property
    def legend(self) -> dict[str, LineStyle]:
        return {
            series.label: series.line_style
            for panel in self.panels
            for series in panel.series
            if series.label
        }

    @property
    def points(self) -> pd.DataFrame:
        """The points of all panels, after a column with the panel's letter."""
        tables = [
            panel.points.assign(panel=get_panel_letter(index)) for index, panel in enumerate(self.panels)
        ]
        points = pd.concat(tables, ignore_index=True)
        return points[["panel", *points.columns.drop("panel")]]


def get_panel_letter(index: int) -> str:
    """Return "a" for the index 0, "b" for 1, and so on cyclically."""
    return ascii_lowercase[index % len(ascii_lowercase)]


def fit_axis(label: str, values: ArrayLike) -> Axis:
    """Return a log axis if the finite `values` are positive and span more than `MIN_LOG_AXIS_RATIO`, else linear."""
    array = np.asarray(values, float)
    finite = array[np.isfinite(array)]
    is_log = finite.size and finite.min() > 0 and finite.max() > MIN_LOG_AXIS_RATIO * finite.min()
    return Axis(label, is_log=bool(is_log))
