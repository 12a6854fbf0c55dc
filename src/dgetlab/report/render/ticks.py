"""Choose the ticks of an axis."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axis import Axis as MatplotlibAxis
from matplotlib.ticker import MaxNLocator, NullLocator, ScalarFormatter

from dgetlab.report.charts.model import Axis
from dgetlab.report.labels import format_number
from dgetlab.report.render.layout import POINTS_PER_INCH, count_characters, count_lines, wrap_text
from dgetlab.report.render.text import escape_text, format_power_of_ten

MAX_LOG_TICK_COUNT = 7
MAX_LINEAR_INTERVAL_COUNT = 9
SLANT_DEGREES = 40
CHARACTERS_PER_SLANTED_LINE = 4  # at that slant, they rise by the height of a line

type Limits = tuple[float, float]


class Ticks(NamedTuple):
    labels: dict[float, str]  # the unescaped text by position
    is_automatic: bool = False  # whether Matplotlib's default locator and formatter give the same


def choose_ticks(spec: Axis, limits: Limits, is_horizontal: bool, panel_size: tuple[float, float]) -> Ticks:
    """Return the ticks of an axis with these `limits`. `panel_size` is the width and the height in inches."""
    low, high = limits
    width, height = panel_size
    if spec.ticks:
        return Ticks(wrap_tick_labels(spec.ticks, width))
    if spec.is_log:
        return Ticks(_choose_log_ticks(low, high))
    if low == 0 and is_horizontal:
        candidates = MaxNLocator(5, steps=[1, 2, 5, 10], integer=spec.is_integer).tick_values(low, high)
        return Ticks({tick: format_number(tick) for tick in candidates if 0 <= tick <= high * (1 + 1e-9)})
    # Matplotlib's default locator allows a label three font sizes across, or two upwards.
    label_count = (width / 3 if is_horizontal else height / 2) * POINTS_PER_INCH / mpl.rcParams["font.size"]
    locator = MaxNLocator(int(np.clip(label_count, 1, MAX_LINEAR_INTERVAL_COUNT)), steps=[1, 2, 2.5, 5, 10])
    candidates = locator.tick_values(low, high)
    formatter = ScalarFormatter(useOffset=False, useMathText=False, usetex=False)
    formatter.create_dummy_axis()
    formatter.axis.set_view_interval(low, high)
    texts = formatter.format_ticks(candidates)
    # Matplotlib would put a common factor such as 1e6 where the title is.
    has_factor = bool(formatter.get_offset())
    tolerance = 1e-10 * (high - low)
    labels = {
        tick: format_number(tick, 6) if has_factor else text
        for tick, text in zip(candidates, texts, strict=True)
        if low - tolerance <= tick <= high + tolerance
    }
    return Ticks(labels, is_automatic=not has_factor)


def wrap_tick_labels(labels: dict[float, str], panel_width: float) -> dict[float, str]:
    """Insert line breaks so that `labels` fit side by side into `panel_width` inches."""
    return {tick: wrap_text(text, panel_width / len(labels)) for tick, text in labels.items()}


class ColumnLabels(NamedTuple):
    texts: list[str]
    is_slanted: bool
    line_count: int  # their height


def fit_column_labels(labels: Sequence[str], panel_width: float) -> ColumnLabels:
    """Wrap the labels of equal columns, or slant them if a word is wider than its column."""
    max_length = 0.9 * count_characters(panel_width / max(1, len(labels)))
    if any(len(word) > max_length for label in labels for word in label.split()):
        return ColumnLabels(
            list(labels), True, 1 + math.ceil(max(map(len, labels)) / CHARACTERS_PER_SLANTED_LINE)
        )
    texts = [textwrap.fill(label, math.ceil(max_length)) for label in labels]
    return ColumnLabels(texts, False, count_lines(texts))


def _choose_log_ticks(low: float, high: float) -> dict[float, str]:
    """Return a few ticks as plain text. Typesetting them as mathtext would take half of the render time."""
    exponents = np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1).clip(-300, 300).astype(int)
    if high < 100 * low:
        candidates = [mantissa * 10.0**exponent for exponent in exponents for mantissa in (1, 2, 5)]
        if sum(low <= tick <= high for tick in candidates) < 3:
            candidates = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
        return {tick: format_number(tick) for tick in candidates if low <= tick <= high}
    exponents = exponents[(low <= 10.0**exponents) & (10.0**exponents <= high)]
    stride = math.ceil(len(exponents) / MAX_LOG_TICK_COUNT) or 1
    return {10.0**exponent: format_power_of_ten(exponent) for exponent in exponents[exponents % stride == 0]}


def set_ticks(axis: MatplotlibAxis, labels: dict[float, str]) -> None:
    """Give `axis` these ticks, and no minor ones."""
    axis.set_minor_locator(NullLocator())
    axis.set_ticks(list(labels), list(map(escape_text, labels.values())))


def set_log_ticks(axis: MatplotlibAxis, max_count: int | None = None) -> None:
    """Give a log axis a few ticks within its current limits. Beyond `max_count`, they are thinned evenly."""
    labels = list(_choose_log_ticks(*axis.get_view_interval()).items())
    stride = math.ceil(len(labels) / max_count) if max_count and labels else 1
    set_ticks(axis, dict(labels[::stride]))
