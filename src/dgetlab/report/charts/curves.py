"""Panels of a metric against a cost."""

import numpy as np
import pandas as pd

from dgetlab.analysis.aggregate import iter_groups
from dgetlab.analysis.metrics import Direction
from dgetlab.core.arrays import Floats
from dgetlab.core.costs import COSTS
from dgetlab.report.charts.model import Axis, Panel, Series
from dgetlab.report.labels import format_failure_counts, format_parenthetical, format_target
from dgetlab.report.style import GUIDE_LINE_STYLE, assign_line_styles, get_label_formatter
from dgetlab.results.judgement import Average

# A metric whose name contains one of these gets a log axis.
LOG_SCALE_METRICS = (
    "gap",
    "stationarity",
    "consensus",
    "gradient_norm",
    "suboptimality",
    "distance_to_optimum",
)
# A log axis spans at most this many decades below the start, so that one exact method does not flatten the others.
MAX_DECADES = 11
TARGET_MARGIN = 30  # the log axis of a target's panel ends this factor below the target
BAND_CAPTION = "A band spans the 10th to the 90th percentile of the seeds."


class CaseCurves:
    """Builds the panels of one case.

    Args:
        means: The rows of `dgetlab.means` for the case.
        average: The statistic over the seeds that a curve shows.
    """

    def __init__(self, means: pd.DataFrame, average: Average) -> None:
        self._average = average
        self._rows_by_method = {
            str(labels.get("method", "mean")): rows for labels, rows in iter_groups(means, ["method"])
        }
        # Every row of a method repeats its counts of seeds.
        self._first_rows = {
            method: next(rows.head(1).itertuples()) for method, rows in self._rows_by_method.items()
        }
        self._line_styles = assign_line_styles(list(self._rows_by_method))

    def build_target_panel(self, metric: str, cost: str, target: float, direction: Direction | None) -> Panel:
        """Build a panel of the complete curves on a log axis of `cost`, with a guide line at `target`."""
        costs = pd.concat(rows[cost] for rows in self._rows_by_method.values())
        panel = self.build_panel(metric, cost, costs.max() or 1)
        if (costs > 0).any():
            panel.x = panel.x._replace(is_log=True, limits=(costs[costs > 0].min() / 2, costs.max()))
        if panel.y.limits:
            panel.y = panel.y._replace(limits=_include_target(panel.y, target, direction))
        x = np.array(panel.x.limits)
        panel.series.append(Series("Target", GUIDE_LINE_STYLE, x, np.full(2, target), marks_every_point=True))
        panel.title = f"Tuned for {format_target(target)}"
        panel.points["target"] = target
        return panel

    def build_panel(self, metric: str, cost: str, budget: float | None = None) -> Panel:
        """Build a panel of `metric` against `cost` up to `budget`, by default the cost that all methods reach."""
        budget = budget or self._find_shared_budget(cost)
        series = []
        blocks = []
        for method, rows in self._rows_by_method.items():
            x, mean, median, low, high = _truncate_curve(rows, metric, cost, budget)
            y = mean if self._average == "mean" else median
            series.append(Series(self._format_legend(method), self._line_styles[method], x, y, (low, high)))
            blocks.append(np.vstack([x, y, mean, median, low, high]))
        formatter = get_label_formatter()
        is_integer = cost == "iteration" or (cost in COSTS and COSTS[cost].is_counted)
        return Panel(
            title=f"{formatter.format_column(metric)} against {formatter.format_noun(cost)}",
            x=Axis(formatter.format_column(cost), limits=(0, budget), is_integer=is_integer),
            y=_build_metric_axis(metric, series),
            series=series,
            points=self._tabulate_points(metric, cost, blocks),
        )

    def _tabulate_points(self, metric: str, cost: str, blocks: list[Floats]) -> pd.DataFrame:
        """`blocks` holds an array of shape (6, points) for each method."""
        point_counts = [block.shape[1] for block in blocks]
        first_rows = self._first_rows.values()
        return pd.DataFrame(
            {
                "metric": metric,
                "cost": cost,
                "method": np.repeat(list(self._rows_by_method), point_counts),
                **dict(zip(["x", "drawn", "mean", "median", "low", "high"], np.hstack(blocks), strict=True)),
                "seeds": np.repeat([row.seeds for row in first_rows], point_counts),
                "diverged": np.repeat([row.diverged for row in first_rows], point_counts),
            }
        )

    def _format_legend(self, method: str) -> str:
        row = self._first_rows[method]
        server_note = "server" if getattr(row, "uses_server", False) is True else ""
        notes = format_parenthetical(server_note, *format_failure_counts(row))
        return get_label_formatter().format_method(method) + notes

    def _find_shared_budget(self, cost: str) -> float:
        """Return the smallest final cost, ignoring methods that have a cost of 0 or diverged on all seeds."""
        final_costs = {
            method: rows[cost].to_numpy().max(initial=0) for method, rows in self._rows_by_method.items()
        }
        valid_costs = [
            final_costs[method]
            for method, row in self._first_rows.items()
            if final_costs[method] > 0 and row.diverged < row.seeds
        ]
        return float(min(valid_costs, default=max(final_costs.values()) or 1))


def _include_target(axis: Axis, target: float, direction: Direction | None) -> tuple[float, float]:
    """Return limits for `axis`, which must have some, that show `target` clear of its ends."""
    assert axis.limits
    low, high = axis.limits
    if not axis.is_log:
        margin = 0.05 * (max(high, target) - min(low, target))
        return min(low, target - margin), max(high, target + margin)
    if target <= 0:
        return low, high
    if direction != "up" and 2 * target < high:
        return target / TARGET_MARGIN, high
    return min(low, target / 1.6), max(high, target * 1.6)


def _truncate_curve(rows: pd.DataFrame, metric: str, cost: str, budget: float) -> Floats:
    """Return the records with `cost` <= `budget`, followed by a point that is interpolated at `budget`.

    The result has the shape (5, points): the cost, the mean, the median, and the 10th and 90th percentile.
    """
    columns = [cost, metric, f"{metric}_median", f"{metric}_p10", f"{metric}_p90"]
    records = np.array([rows[column].to_numpy(float) for column in columns]).T
    retained = records[records[:, 0] <= budget]
    if 0 < len(retained) < len(records) and retained[-1, 0] < budget:
        before = records[len(retained) - 1]
        after = records[len(retained)]
        with np.errstate(all="ignore"):
            interpolated = before + (after - before) * (budget - before[0]) / (after[0] - before[0])
        retained = np.vstack([retained, interpolated])
    return retained.T


def _build_metric_axis(metric: str, series: list[Series]) -> Axis:
    """Choose the scale and the limits so that a diverging run does not flatten the other curves."""
    axis = Axis(get_label_formatter().format_column(metric))
    finite_curves = [curve.y[np.isfinite(curve.y)] for curve in series]
    values = np.concatenate(finite_curves)
    lows, highs = np.hstack([curve.band for curve in series if curve.band])
    if not (values > 0).any() or (values < 0).any() or (lows < 0).any():
        return axis  # a signed metric keeps a linear axis that shows all its points
    start = max(curve[0] for curve in finite_curves if curve.size)
    min_positive = values[values > 0].min()
    is_loss = "loss" in metric
    if any(name in metric for name in LOG_SCALE_METRICS) or (is_loss and start > 15 * min_positive):
        if start <= values.max() / 10**MAX_DECADES:  # as for the consensus error of nodes with a shared start
            start = np.quantile(values[values > 0], 0.75)
        bottom = max(min_positive, start / 10**MAX_DECADES)
        top = min(np.nanmax([values.max(), *highs]), 100 * start)
        return axis._replace(is_log=True, limits=(bottom / 1.6, top * 1.2))
    if is_loss and values.max() > 3 * start > 0:
        return axis._replace(limits=(max(0, values.min() - 0.1 * start), 3 * start))
    return axis
