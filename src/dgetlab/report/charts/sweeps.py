"""Charts of a study's results against each swept quantity."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dgetlab.analysis.sweeps import SPECTRAL_GAP, Sweep, find_sweeps
from dgetlab.report.caveats import describe_caveats, describe_round_caveat
from dgetlab.report.charts.model import Axis, Chart, Panel, Series, fit_axis
from dgetlab.report.charts.sweep_axes import SweepAxis, build_sweep_axis, format_swept_value
from dgetlab.report.charts.sweep_text import (
    format_dimension,
    format_sweep_case,
    list_failures,
    select_sweep_runs,
)
from dgetlab.report.labels import capitalize_first, format_setting_name, join_with_limit
from dgetlab.report.style import GUIDE_LINE_STYLE, assign_line_styles, get_label_formatter, use_coordinates
from dgetlab.results.outcomes import RunOutcomes
from dgetlab.results.properties import collect_entries, tabulate_properties
from dgetlab.results.results import Results

MAX_CHART_COUNT = 24
MAX_NARROW_LABEL_LENGTH = 16  # characters; with longer tick labels, a row has two panels and not three
# These are mostly proportional to the samples or the rounds, so they get a panel only as the study's own cost.
SECONDARY_COSTS = ("gradients", "bits", "epochs")
SPECTRAL_GAP_CAPTION = (
    "The spectral gap is 1 − η, where η is the factor by which one round of mixing contracts the nodes' disagreement "
    "at worst. For a random network, such as one with failures or gossip, it is the expected gap, with η² the factor "
    "for the expected squared disagreement."
)


def build_sweep_charts(results: Results) -> Iterator[Chart]:
    """Yield a chart for each sweep of the study. After `MAX_CHART_COUNT`, the last one counts the others."""
    results = results.hardest_view
    record = results.study_record
    sweeps = list(find_sweeps(tabulate_properties(record), collect_entries(record)))
    if not sweeps:
        return
    outcomes = RunOutcomes(results)
    costs = [cost for cost in outcomes.costs if cost not in SECONDARY_COSTS or cost == results.tuned_cost]
    costs.sort(key=lambda cost: cost != "rounds")
    for number, sweep in enumerate(sweeps[:MAX_CHART_COUNT], start=1):
        with use_coordinates(record.coordinates | sweep.line_coordinates):
            chart = _build_chart(sweep, outcomes.tabulate_runs(sweep.runs), results, costs)
        if number == MAX_CHART_COUNT < len(sweeps):
            chart.caption += (
                f" This study has {len(sweeps) - number} more sweeps, which are not drawn; "
                "dl.summarize_runs and dl.plot_sweep draw any of them."
            )
        yield chart


def _build_chart(sweep: Sweep, points: pd.DataFrame, results: Results, costs: list[str]) -> Chart:
    formatter = get_label_formatter()
    (dimension,) = sweep.dimensions
    metric = results.judgement.metric
    metric_noun = formatter.format_noun(metric)
    target = points.target.iloc[0]
    is_categorical = dimension.name == dimension.column != "nodes"
    record = results.study_record
    x_label = format_dimension(dimension, sweep)
    if dimension.is_spectral_gap and any(
        run.network and run.network.is_gap_expected for run in select_sweep_runs(sweep, record)
    ):
        x_label = "Expected spectral gap"
    x_axis = build_sweep_axis(x_label, dimension.name, points.x, is_categorical)
    points = points.assign(entry=points[dimension.column])
    panels = [
        build_sweep_panel(f"Final {metric_noun}", formatter.format_column(metric), points, "final", x_axis)
    ]
    for cost in costs:
        title = f"{capitalize_first(format_setting_name(cost))} to reach {target:g}"
        panels.append(build_sweep_panel(title, formatter.format_column(cost), points, cost, x_axis))
    caption = (
        "Each point is the median over the seeds, and a band or a bar spans their 10th to their 90th percentile. "
        f"A cost is counted until the typical level of the {metric_noun} reaches {target:g}."
    )
    if dimension.column == "nodes":
        panels.append(_build_speedup_panel(points, x_axis))
        caption += f" The speed-up is the {'time' if 'seconds' in points else 'number of samples per node'} "
        caption += "with the fewest nodes, divided by that with more."
    if dimension.is_spectral_gap:
        caption += f" {SPECTRAL_GAP_CAPTION}"
    caveat = describe_caveats(record, select_sweep_runs(sweep, record))
    return Chart(
        title=f"{format_sweep_case(sweep, record)}: results by {formatter.format_noun(x_label)}",
        panels=panels,
        columns=3 if len(panels) == 3 and _fits_narrow_panel(x_axis) else 2,
        caption=caption,
        caveat=f"{caveat} {describe_round_caveat(results.traces, costs)}".strip(),
        subtitle=" ".join(_describe_points(sweep, points, costs)),
    )


def _fits_narrow_panel(x_axis: SweepAxis) -> bool:
    label_length = sum(len(text) + 2 for text in (x_axis.axis.ticks or {}).values())
    return all(x_axis.is_joined) and label_length <= MAX_NARROW_LABEL_LENGTH


def _describe_points(sweep: Sweep, points: pd.DataFrame, costs: list[str]) -> Iterator[str]:
    """Yield sentences on the networks' gaps, and on everything that has no point or has failed seeds."""
    formatter = get_label_formatter()
    (dimension,) = sweep.dimensions
    format_label = formatter.format_method if dimension.column == "method" else formatter.format_component
    if dimension.is_spectral_gap:
        gaps = [
            f"{format_label(point.entry)} {'unknown' if pd.isna(point.x) else format(point.x, '.3g')}"
            for point in points.sort_values(SPECTRAL_GAP).itertuples()
        ]
        yield f"Spectral gaps: {join_with_limit(gaps, 12)}."
    if sweep.omitted_labels:
        yield f"Not part of this sweep: {join_with_limit(map(format_label, sweep.omitted_labels))}."
    if dimension.is_spectral_gap:
        positions = list(map(format_label, points.entry))
    else:
        positions = [format_swept_value(dimension.name, value) for value in points.x]
    if failures := list(list_failures(points, positions)):
        yield f"Failed seeds: {join_with_limit(failures, 4)}."
    if points[costs].isna().any(axis=None):
        yield "A cost has no point where the median seed missed the target."


def build_sweep_panel(
    title: str, y_label: str, points: pd.DataFrame, column: str, x_axis: SweepAxis
) -> Panel:
    """Build the panel of `points[column]`, with a series for each label in `points.line`.

    Args:
        title: The title of the panel.
        y_label: The label of the vertical axis.
        points: Rows of `summarize_runs` with the columns `line` and `x`, in the order of `x_axis.positions`.
        column: "final" also gets the band from `low` to `high`.
        x_axis: The swept axis.
    """
    lines = points.line.to_numpy()
    line_styles = assign_line_styles(list(dict.fromkeys(lines)))
    positions = np.array(x_axis.positions, float)
    is_joined = np.array(x_axis.is_joined)
    values = points[column].to_numpy(float)
    band = points[["low", "high"]].to_numpy(float).T if column == "final" else None
    series = []
    for line_index, (line, line_style) in enumerate(line_styles.items()):
        is_on_line = lines == line
        label = get_label_formatter().format_method(line, points.uses_server[is_on_line].iloc[0])
        # On an axis of categories, the lines' points are offset so that they do not hide each other.
        offset = 0 if is_joined.any() else 0.5 * ((line_index + 0.5) / len(line_styles) - 0.5)
        for has_line in (False, True):  # the legend shows the last series of a label
            indices = np.flatnonzero(is_on_line & (is_joined == has_line))
            indices = indices[np.argsort(positions[indices], kind="stable")]
            if len(indices):
                series.append(
                    Series(
                        label=label,
                        line_style=line_style,
                        x=positions[indices] + offset,
                        y=values[indices],
                        band=None if band is None else (band[0, indices], band[1, indices]),
                        marks_every_point=True,
                        is_joined=has_line,
                    )
                )
    table = pd.DataFrame({"method": lines, "x": points.x, "quantity": column, "drawn": values})
    extra_columns = ["low", "high"] if column == "final" else ["target"]
    table = table.join(points.filter([*extra_columns, "entry", "seeds", "diverged", "runaway"]))
    y_axis = (
        fit_axis(y_label, values)
        if np.isfinite(values).any()
        else Axis(y_label, False, (0, 1), {0.5: "no value"})
    )
    return Panel(title, x_axis.axis, y_axis, series, table)


def _build_speedup_panel(points: pd.DataFrame, x_axis: SweepAxis) -> Panel:
    node_counts = points.x.astype(float)
    costs = points.seconds if "seconds" in points else points.samples / node_counts
    is_baseline = node_counts == node_counts.min()
    baseline_costs = dict(zip(points.line[is_baseline], costs[is_baseline], strict=True))
    speedups = (points.line.map(baseline_costs).astype(float) / costs).replace(np.inf, np.nan)
    panel = build_sweep_panel("Speed-up", "Speed-up", points.assign(speed_up=speedups), "speed_up", x_axis)
    guide_counts = np.unique(node_counts)
    panel.series.append(
        Series("Linear speed-up", GUIDE_LINE_STYLE, guide_counts, guide_counts / guide_counts[0])
    )
    panel.y = Axis(panel.y.label, x_axis.axis.is_log)
    return panel
