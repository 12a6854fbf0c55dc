"""The public functions that draw one panel into the caller's Matplotlib axes."""

from collections.abc import Mapping
from contextlib import AbstractContextManager

import pandas as pd
from matplotlib.axes import Axes

from dgetlab.analysis.aggregate import check_single_case, means
from dgetlab.analysis.final_values import get_final_values
from dgetlab.analysis.metrics import Direction, get_metric_column
from dgetlab.analysis.summaries import count_labels, extract_links
from dgetlab.analysis.sweeps import NETWORK_COLUMNS, SPECTRAL_GAP
from dgetlab.analysis.time_to_target import compute_seconds_by_ratio
from dgetlab.core.errors import InputError, get_choice
from dgetlab.report.charts.curves import CaseCurves
from dgetlab.report.charts.fastest import build_fastest_panel
from dgetlab.report.charts.frontier import build_frontier_panel
from dgetlab.report.charts.heat_maps import tabulate_cells
from dgetlab.report.charts.sweep_axes import build_sweep_axis
from dgetlab.report.charts.sweeps import build_sweep_panel
from dgetlab.report.charts.tuning import build_tuning_panel
from dgetlab.report.labels import capitalize_first, format_parenthetical, format_setting_name, join_with_and
from dgetlab.report.render.distributions import (
    create_colour_scale,
    draw_colour_bar,
    draw_heat_map,
    draw_spread,
)
from dgetlab.report.render.panels import draw_panel
from dgetlab.report.render.summaries import draw_label_counts, draw_links
from dgetlab.report.style import get_label_formatter, use_coordinates
from dgetlab.results.judgement import Average
from dgetlab.results.migrations import derive_coordinates
lazy from dgetlab.data.dataset import Shards
lazy from dgetlab.network.topology import Network

# A means.csv of version 0.1 has only means and their intervals. These suffixes substitute for the missing ones.
LEGACY_SUFFIXES = {"_median": "", "_p10": "_low", "_p90": "_high"}


def plot_curves(
    frame: pd.DataFrame, ax: Axes, metric: str = "gap", cost: str = "samples", average: Average = "median"
) -> pd.DataFrame:
    """Draw each method's curve, over the budget that all of them reach, with a band for the seeds' spread.

    Args:
        frame: The traces of one case, or their means. A column `method` distinguishes the curves.
        ax: The Matplotlib axes to draw into.
        metric: The column on the vertical axis. "loss" is f(x̄), from the column `loss_at_mean`, and
            "local_loss" is the column `loss`. A frame without f(x̄) has only the latter, and the axis says so.
        cost: The column on the horizontal axis, or "iterations".
        average: "median" or "mean" over the seeds. The band spans their 10th to their 90th percentile.

    Returns:
        The points that were drawn.
    """
    check_single_case(frame)
    table = means(frame) if "seed" in frame else frame
    metric = get_metric_column(metric, table)
    cost = "iteration" if cost == "iterations" else cost
    for column in (metric, cost):
        get_choice("column", column, dict.fromkeys(table))
    get_choice("average", average, dict.fromkeys(["median", "mean"]))
    if "runaway" not in table:
        substitutes = {metric + suffix: table[metric + legacy] for suffix, legacy in LEGACY_SUFFIXES.items()}
        table = table.assign(runaway=0, **substitutes)
    with _use_derived_coordinates(table):
        panel = CaseCurves(table, average).build_panel(metric, cost)
    draw_panel(panel, ax)
    return panel.points


def plot_fastest(
    traces: pd.DataFrame, ax: Axes, target: float, metric: str = "gap", direction: Direction | None = None
) -> pd.DataFrame:
    """Draw each method's median time to a target, over the fastest method's, against the ratio of a `Clock`.

    Args:
        traces: The runs of one case, with a column `method`, timed by a clock that has `ratios`.
        ax: The Matplotlib axes to draw into.
        target: The value that the metric must reach and stay at or beyond.
        metric: The column that must reach the target, as for `cost_to_target`.
        direction: "down" or "up", if it cannot be inferred for a custom metric.

    Returns:
        A row for each method and ratio, with the `seconds` and their multiple `relative` to the fastest method's.
    """
    points = compute_seconds_by_ratio(traces, target, metric, direction)
    with _use_derived_coordinates(points):
        panel = build_fastest_panel(points)
    draw_panel(panel, ax)
    return panel.points


def plot_frontier(costs: pd.DataFrame, ax: Axes, families: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Draw each method's median samples against its median rounds. One that missed the target is not drawn.

    Args:
        costs: The rows of `cost_to_target` for one case and one target.
        ax: The Matplotlib axes to draw into.
        families: For each method that is one point of a line, the name of that line.

    Returns:
        The points, including those that were not drawn.
    """
    with _use_derived_coordinates(costs):
        panel = build_frontier_panel(costs, families or {})
    draw_panel(panel, ax)
    return panel.points


def plot_sweep(runs: pd.DataFrame, ax: Axes, x: str, y: str = "final", line: str = "method") -> pd.DataFrame:
    """Draw a result against a property of the runs. A value that is not a number gets its own tick on the right.

    Args:
        runs: Rows of `summarize_runs` that differ only in `x` and `line`.
        ax: The Matplotlib axes to draw into.
        x: The column on the horizontal axis, such as "spectral_gap", "nodes" or an option.
        y: "final", which gets a band for the seeds' spread, or a cost such as "rounds".
        line: The column that distinguishes the lines. If `x` is a setting of the methods, give "family".

    Returns:
        The points that were drawn.
    """
    # Different networks can have the same spectral gap.
    _check_distinct_points(runs, [line, x, *(NETWORK_COLUMNS if x == SPECTRAL_GAP else ())], y)
    points = runs.assign(line=runs[line].map(str), x=runs[x], entry=runs[x])
    with _use_derived_coordinates(runs):
        x_axis = build_sweep_axis(capitalize_first(format_setting_name(x)), x, points.x)
        panel = build_sweep_panel("", _format_outcome(y), points, y, x_axis)
    draw_panel(panel, ax)
    return panel.points


def plot_heat_map(
    runs: pd.DataFrame, ax: Axes, x: str, y: str, value: str = "final", direction: Direction = "down"
) -> pd.DataFrame:
    """Draw a result over two settings, numeric or categorical, as a heat map with a colour bar.

    Args:
        runs: Rows of `summarize_runs` that differ only in `x` and `y`, such as those of one method.
        ax: The Matplotlib axes to draw into.
        x: The column on the horizontal axis.
        y: The column on the vertical axis.
        value: "final", or a cost such as "rounds".
        direction: "down" if lower values are better, or "up". The best cell is yellow.

    Returns:
        The values of the cells, with a row for each value of `y`.
    """
    _check_distinct_points(runs, [x, y], value)
    get_choice("direction", direction, dict.fromkeys(["down", "up"]))
    points = runs.assign(x=runs[x], y=runs[y])
    labels = [capitalize_first(format_setting_name(name)) for name in (x, y)]
    with use_coordinates(derive_coordinates([*points.x, *points.y])):
        cells = tabulate_cells(points, (x, y), value, points).rename_axes(*labels)
    scale = create_colour_scale([cells], direction == "up")
    draw_heat_map(cells, scale, ax)
    draw_colour_bar(scale, _format_outcome(value), ax.inset_axes((1.03, 0, 0.04, 1)))
    return cells.values


def plot_spread(traces: pd.DataFrame, ax: Axes, metric: str = "gap") -> pd.DataFrame:
    """Draw each seed's final value as a point on a box plot, with a row for each method.

    Args:
        traces: The traces of one case. A column `method` distinguishes the rows.
        ax: The Matplotlib axes to draw into.
        metric: The column on the horizontal axis, as for `plot_curves`.

    Returns:
        The `method`, `seed`, `status` and `value` of each seed. One that diverged has no value, and its row says so.
    """
    check_single_case(traces)
    metric = get_metric_column(metric, traces)
    get_choice("column", metric, dict.fromkeys(traces))
    seeds = get_final_values(traces, metric)
    values = seeds[metric].where(seeds.status != "diverged")
    points = seeds.assign(method=seeds.get("method", ""), value=values)[["method", "seed", "status", "value"]]
    with _use_derived_coordinates(points):
        formatter = get_label_formatter()
        row_labels = {}
        for method, statuses in points.groupby("method", sort=False).status:
            diverged_count = (statuses == "diverged").sum()
            note = f"{diverged_count} of {len(statuses)} diverged" if diverged_count else ""
            row_labels[method] = formatter.format_method(method) + format_parenthetical(note)
        draw_spread(points, row_labels, formatter.format_column(metric), ax)
    return points


def _check_distinct_points(runs: pd.DataFrame, columns: list[str], value_column: str) -> None:
    """Raise an `InputError` unless `runs` has these columns, and one row for each combination of `columns`."""
    for column in (*columns, value_column, "seeds", "diverged", "runaway"):
        get_choice("column", column, dict.fromkeys(runs))
    if runs.empty:
        raise InputError("`runs` has no rows; expected rows of summarize_runs")
    if duplicate_count := runs[columns].map(str).duplicated().sum():
        raise InputError(
            f"{duplicate_count} rows of `runs` repeat the {join_with_and(columns)} of another; "
            "select rows that differ in nothing else"
        )


def _format_outcome(column: str) -> str:
    return "Final value" if column == "final" else get_label_formatter().format_column(column)


def plot_tuning(frame: pd.DataFrame, ax: Axes) -> None:
    """Draw one method's score against its step, or its first searched setting, with a line for each other choice.

    The score is the cost of reaching the target, or else the final value. A ring marks the chosen candidate. Crosses
    along the top mark candidates that failed or missed the target. Many choices are drawn as dots.

    Args:
        frame: The table of candidates that `tune` gives, or one run's rows of a study's `tuning`.
        ax: The Matplotlib axes to draw into.
    """
    with _use_derived_coordinates(frame):
        draw_panel(build_tuning_panel(frame), ax)


def plot_graph(network: Network, ax: Axes) -> None:
    """Draw a network's links; of a sequence of graphs, those of a whole period. A large one is drawn as its matrix.

    Args:
        network: The network.
        ax: The Matplotlib axes to draw into.
    """
    draw_links(extract_links(network), ax)


def plot_split(shards: Shards, ax: Axes) -> None:
    """Draw how many rows of each label each node holds. Labels with many values are binned by quantile.

    Args:
        shards: The rows, partitioned over nodes.
        ax: The Matplotlib axes to draw into.
    """
    draw_label_counts(count_labels(shards), ax)


def _use_derived_coordinates(frame: pd.DataFrame) -> AbstractContextManager[None]:
    """A frame comes without a record, as from a CSV file, so its labels are migrated like those of an old result."""
    return use_coordinates(derive_coordinates(frame.method.unique() if "method" in frame else []))
