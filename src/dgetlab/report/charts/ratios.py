"""Panels of the ratios of curves that coincide."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from dgetlab.core.arrays import Floats
from dgetlab.report.charts.model import Axis, Panel, Series
from dgetlab.report.palette import MARKERS
from dgetlab.report.style import GUIDE_LINE_STYLE, LineStyle, get_label_formatter, get_line_style

# Two curves coincide if their distance is below this fraction of the axis at COINCIDENCE_QUANTILE of the samples.
COINCIDENCE_TOLERANCE = 0.01
COINCIDENCE_QUANTILE = 0.8
COINCIDENCE_SAMPLE_COUNT = 40


class _Ratio(NamedTuple):
    methods: tuple[str, str]  # the numerator and the denominator
    denominator_style: LineStyle
    x: Floats
    y: Floats


def build_ratio_panels(panels: Iterable[Panel]) -> list[Panel]:
    """For each of `panels` in which curves coincide, divide the first of each such group by each other.

    A pair of methods has one line style in all returned panels, and no other pair has it.
    """
    line_styles: dict[tuple[str, str], LineStyle] = {}
    ratio_panels = []
    for panel in panels:
        ratios = list(_find_ratios(panel))
        for ratio in ratios:
            if ratio.methods not in line_styles:
                line_styles[ratio.methods] = _choose_unused_style(
                    ratio.denominator_style, line_styles.values()
                )
        if ratios:
            ratio_panels.append(_build_panel(panel, ratios, line_styles))
    return ratio_panels


def _build_panel(panel: Panel, ratios: list[_Ratio], line_styles: dict[tuple[str, str], LineStyle]) -> Panel:
    series = [Series("", GUIDE_LINE_STYLE, np.array(panel.x.limits), np.ones(2))]
    for ratio in ratios:
        label = " ÷ ".join(map(get_label_formatter().format_method, ratio.methods))
        series.append(Series(label, line_styles[ratio.methods], ratio.x, ratio.y))
    point_counts = [len(ratio.x) for ratio in ratios]
    points = pd.DataFrame(
        {
            "numerator": np.repeat([ratio.methods[0] for ratio in ratios], point_counts),
            "method": np.repeat([ratio.methods[1] for ratio in ratios], point_counts),
            "x": np.concatenate([ratio.x for ratio in ratios]),
            "ratio": np.concatenate([ratio.y for ratio in ratios]),
            "metric": panel.points.metric.iloc[0],
            "cost": panel.points.cost.iloc[0],
        }
    )
    return Panel(panel.title, panel.x, Axis("Ratio"), series, points)


def _choose_unused_style(preferred: LineStyle, used_styles: Iterable[LineStyle]) -> LineStyle:
    """Return `preferred`, or else a style of the palette. Its colour and its marker are both new while any are left."""
    used_symbols = {(line_style.colour, line_style.marker) for line_style in used_styles}
    candidates = [preferred, *map(get_line_style, range(len(used_symbols) + len(MARKERS) * 4))]
    used_colours = {colour for colour, _ in used_symbols}
    used_markers = {marker for _, marker in used_symbols}
    return min(
        candidates,
        key=lambda candidate: (
            (candidate.colour, candidate.marker) in used_symbols,
            candidate.marker in used_markers,
            candidate.colour in used_colours,
        ),
    )


def _find_ratios(panel: Panel) -> Iterator[_Ratio]:
    remaining = {
        method: curve
        for method, curve in zip(panel.points.method.unique(), panel.series, strict=False)
        if len(curve.x) > 2 and (curve.y[1:] > 0).all() and np.isfinite(curve.y).all()
    }
    if len(remaining) < 2:
        return
    values = np.concatenate([curve.y for curve in panel.series])
    limits = np.array(panel.y.limits or values[np.isfinite(values)])
    tolerance = COINCIDENCE_TOLERANCE * np.ptp(np.log(limits) if panel.y.is_log else limits)
    while len(remaining) > 1:
        first_method = next(iter(remaining))
        numerator = remaining.pop(first_method)
        distances = _compute_distances(numerator, remaining.values(), panel.y.is_log)
        for method, distance in zip(list(remaining), distances, strict=True):
            if distance < tolerance:
                denominator = remaining.pop(method)
                x = numerator.x[1:]
                ratios = numerator.y[1:] / np.interp(x, denominator.x, denominator.y)
                yield _Ratio((first_method, method), denominator.line_style, x, ratios)


def _compute_distances(first: Series, others: Iterable[Series], is_log: bool) -> Floats:
    """Return the `COINCIDENCE_QUANTILE` of the vertical distance from `first` to each of `others`."""
    fractions = np.linspace(0, 1, COINCIDENCE_SAMPLE_COUNT + 1)[1:]
    distances = []
    for other in others:
        x = fractions * (min(first.x[-1], other.x[-1]) or np.nan)
        y = np.array([np.interp(x, curve.x, curve.y) for curve in (first, other)])
        first_y, other_y = np.log(y) if is_log else y
        distances.append(abs(first_y - other_y))
    return np.quantile(distances, COINCIDENCE_QUANTILE, axis=1)
