"""Figure 3: the complexities that the paper compares, drawn from their rates with unit constants."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dgetlab.core.arrays import Floats
from dgetlab.report.charts.model import Axis, Chart, Panel, Series
from dgetlab.report.style import assign_line_styles

# The axes are symbolic, so these values matter only in the CSV file.
NODE_COUNT = 10
EPSILON = 1e-3
# The x axes end at n = 1/ε^MAX_SIZE_EXPONENT. Panel (a) ends at the samples m/ε^MAX_SAMPLE_EXPONENT.
MAX_SIZE_EXPONENT = 3.25
MAX_SAMPLE_EXPONENT = 3


class MethodFamily(NamedTuple):
    """Methods with m · n^size_exponent / ε^sample_exponent samples and 1/ε^round_exponent rounds."""

    label: str
    method: str  # the label whose colour it has
    dashes: tuple[float, ...]
    size_exponent: float
    sample_exponent: float
    round_exponent: float


FAMILIES = (
    MethodFamily("Prox-PDA, SONATA, xFILTER (finite sum)", "NEXT", (), 1, 1, 1),
    MethodFamily("D-GET (finite sum)", "D-GET", (), 0.5, 1, 1),
    MethodFamily("PSGD, D², GNSD (online)", "GNSD", (2, 2), 0, 2, 2),
    MethodFamily("D-GET (online)", "D-GET", (2, 2), 0, 1.5, 1),
)


def build_chart() -> Chart:
    shard_sizes = EPSILON ** -np.linspace(0, MAX_SIZE_EXPONENT, 66)
    samples = [
        NODE_COUNT * shard_sizes**family.size_exponent / EPSILON**family.sample_exponent
        for family in FAMILIES
    ]
    rounds = [np.full(len(shard_sizes), EPSILON**-family.round_exponent) for family in FAMILIES]
    sample_ticks = {1: "m/ε", 1.5: "m/(ε√ε)", 2: "m/ε²"}
    sample_axis = Axis(
        "",
        is_log=True,
        limits=(NODE_COUNT / EPSILON, NODE_COUNT / EPSILON**MAX_SAMPLE_EXPONENT),
        ticks={NODE_COUNT / EPSILON**exponent: text for exponent, text in sample_ticks.items()},
    )
    power_ticks = {1.0: "1", 1 / EPSILON: "1/ε", EPSILON**-2: "1/ε²"}
    size_axis = Axis("Samples per node, n", is_log=True, limits=(1, shard_sizes[-1]), ticks=power_ticks)
    round_axis = Axis("", is_log=True, limits=(1, EPSILON**-2.25), ticks=power_ticks)
    return Chart(
        "Figure 3. Sample and communication complexity",
        [
            _build_panel("Sample complexity", size_axis, sample_axis, shard_sizes, samples),
            _build_panel("Communication complexity", size_axis, round_axis, shard_sizes, rounds),
        ],
        caption="m is the number of nodes, n that of rows per node, and ε the gap that is to be reached. Both axes "
        f"are logarithmic. The CSV file has the rates with unit constants, at m = {NODE_COUNT} and ε = {EPSILON:g}.",
    )


def _build_panel(title: str, x_axis: Axis, y_axis: Axis, shard_sizes: Floats, curves: list[Floats]) -> Panel:
    line_styles = assign_line_styles(list(dict.fromkeys(family.method for family in FAMILIES)))
    series = []
    points = []
    for family, curve in zip(FAMILIES, curves, strict=True):
        line_style = line_styles[family.method]._replace(dashes=family.dashes, is_filled=not family.dashes)
        series.append(Series(family.label, line_style, shard_sizes, curve))
        points.append(pd.DataFrame({"family": family.label, "x": shard_sizes, "y": curve}))
    return Panel(title, x_axis, y_axis, series, pd.concat(points))
