"""Heat maps of a study's results over each pair of settings that it varies."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dgetlab.analysis.metrics import DIRECTIONS
from dgetlab.analysis.sweeps import Sweep, find_grids, parse_number
from dgetlab.report.caveats import describe_caveats, describe_round_caveat
from dgetlab.report.charts.sweep_axes import format_swept_value
from dgetlab.report.charts.sweep_text import format_dimension, format_sweep_case, select_sweep_runs
from dgetlab.report.labels import capitalize_first, format_number, join_with_limit
from dgetlab.report.style import get_label_formatter, use_coordinates
from dgetlab.results.outcomes import RunOutcomes
from dgetlab.results.properties import collect_entries, tabulate_properties
from dgetlab.results.results import Results

MAX_GRID_COUNT = 6
MAX_PANEL_COUNT = 12
FAILURE_MARK = "*"
DERIVED_TARGET_NOTE = (
    "The target is derived from the runs. A cell can reach it first and then stall, "
    "so compare the final values too."
)
NO_TARGET_NOTE = (
    "There is no heat map of the costs, because each cell misses the derived target or meets it at the start. "
    "Set the study's targets to get one."
)


class Cells(NamedTuple):
    """One heat map. In both frames, the index and the columns hold the tick labels and are named by the axes."""

    values: pd.DataFrame  # NaN for a cell without a value
    texts: pd.DataFrame

    def rename_axes(self, x_label: str, y_label: str) -> Cells:
        return Cells(*(frame.rename_axis(index=y_label, columns=x_label) for frame in self))


@dataclass
class HeatMaps:
    """A figure of heat maps with one colour scale."""

    title: str
    panels: dict[str, Cells]  # by title
    value_label: str
    is_higher_better: bool
    points: pd.DataFrame  # the rows for its CSV file
    caption: str
    notes: str  # drawn inside the figure


def build_heat_maps(results: Results) -> Iterator[HeatMaps]:
    """Yield for each grid of the study a figure of the final values, and one of the costs if any is known."""
    results = results.hardest_view
    record = results.study_record
    grids = list(find_grids(tabulate_properties(record), collect_entries(record)))
    if not grids:
        return
    outcomes = RunOutcomes(results)
    for number, grid in enumerate(grids[:MAX_GRID_COUNT], start=1):
        points = outcomes.tabulate_runs(grid.runs)
        costs = points[results.tuned_cost]
        is_target_derived = not outcomes.has_configured_target(points)
        has_cost_map = (costs > 0 if is_target_derived else costs.notna()).any()
        columns = ["final", results.tuned_cost] if has_cost_map else ["final"]
        with use_coordinates(record.coordinates | grid.line_coordinates):
            figures = [_build_figure(grid, points, column, results) for column in columns]
        if is_target_derived:
            figures[-1].caption += f" {DERIVED_TARGET_NOTE if has_cost_map else NO_TARGET_NOTE}"
        if number == MAX_GRID_COUNT < len(grids):
            figures[-1].caption += (
                f" This study has {len(grids) - number} more grids, which are not drawn; "
                "dl.summarize_runs and dl.plot_heat_map draw any of them."
            )
        yield from figures


def _build_figure(grid: Sweep, points: pd.DataFrame, column: str, results: Results) -> HeatMaps:
    formatter = get_label_formatter()
    judgement = results.judgement
    record = results.study_record
    metric_noun = formatter.format_noun(judgement.metric)
    x_label, y_label = (format_dimension(dimension, grid) for dimension in grid.dimensions)
    x_name, y_name = (dimension.name for dimension in grid.dimensions)
    notes = [describe_round_caveat(results.traces, [column])]
    if column == "final":
        value_label = f"Final {metric_noun}"
        caption = f"Each cell is the median over the seeds of the {metric_noun} at the last iterate."
    else:
        value_label = f"{capitalize_first(formatter.format_noun(column))} to reach {points.target.iloc[0]:g}"
        caption = (
            f"Each cell is the median cost over the seeds until the typical level of the {metric_noun} reaches "
            f"{points.target.iloc[0]:g}. In a cell that reads “missed”, the median seed did not reach it."
        )
    if ((points.diverged + points.runaway > 0) & np.isfinite(points[column])).any():
        notes.append(f"{FAILURE_MARK} Some seeds diverged or ran away; the CSV file counts them.")
    panels = {}
    for line, rows in points.groupby("line", sort=False):
        cells = tabulate_cells(rows, (x_name, y_name), column, points)
        title = formatter.format_method(line, rows.uses_server.iloc[0])
        panels[title] = cells.rename_axes(x_label, y_label)
    if omitted_titles := list(panels)[MAX_PANEL_COUNT:]:
        notes.append(f"Only in the CSV file: {join_with_limit(omitted_titles)}.")
    table = pd.DataFrame({"method": points.line, "x": points.x, "y": points.y, "quantity": column})
    direction = judgement.direction or DIRECTIONS.get(judgement.default_metric)
    axes_text = f"{formatter.format_noun(x_label)} and {formatter.format_noun(y_label)}"
    return HeatMaps(
        title=f"{format_sweep_case(grid, record)}: results by {axes_text}",
        panels=dict(list(panels.items())[:MAX_PANEL_COUNT]),
        value_label=value_label,
        is_higher_better=column == "final" and direction == "up",
        points=table.assign(drawn=points[column]).join(points[["target", "seeds", "diverged", "runaway"]]),
        caption=caption,
        notes=" ".join(filter(None, [*notes, describe_caveats(record, select_sweep_runs(grid, record))])),
    )


def tabulate_cells(rows: pd.DataFrame, names: tuple[str, str], column: str, all_rows: pd.DataFrame) -> Cells:
    """Pivot `rows[column]` by the columns `x` and `y`.

    Args:
        rows: Rows of `summarize_runs` with the columns `x` and `y`, and at most one row for each cell.
        names: The names of the quantities in `x` and `y`.
        column: The column that colours the cells.
        all_rows: The rows whose values of `x` and `y` get a tick.
    """
    x_name, y_name = names
    x_ticks = _list_ticks(x_name, all_rows.x)
    y_ticks = _list_ticks(y_name, all_rows.y)
    values = np.full((len(y_ticks), len(x_ticks)), np.nan)
    texts = np.full(values.shape, "", dtype=object)
    for row in rows.to_dict("records"):
        cell = (
            y_ticks.index(format_swept_value(y_name, row["y"])),
            x_ticks.index(format_swept_value(x_name, row["x"])),
        )
        if np.isfinite(row[column]):
            values[cell] = row[column]
            texts[cell] = _format_cell(row[column]) + (
                FAILURE_MARK if row["diverged"] or row["runaway"] else ""
            )
        elif row["diverged"] == row["seeds"]:
            texts[cell] = "diverged"
        else:
            texts[cell] = "ran away" if 2 * row["runaway"] >= row["seeds"] else "missed"
    return Cells(pd.DataFrame(values, y_ticks, x_ticks), pd.DataFrame(texts, y_ticks, x_ticks))


def _list_ticks(name: str, values: pd.Series) -> list[str]:
    """Return the texts of the numbers in increasing order, and then those of the other values as they occur."""
    ordered = sorted(values, key=lambda value: (parse_number(value) is None, parse_number(value) or 0))
    return list(dict.fromkeys(format_swept_value(name, value) for value in ordered))


def _format_cell(value: float) -> str:
    if value == 0 or 1e-2 <= abs(value) < 1e15:
        return format_number(value)
    mantissa, _, exponent = f"{value:.1e}".partition("e")
    return f"{mantissa}e{int(exponent)}"
