"""The panel of cost against 1/ε, and the description of its exponents and crossovers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dgetlab.analysis.cost_to_target import CostBounds, compute_median_cost
from dgetlab.analysis.crossovers import Crossover, find_crossovers
from dgetlab.analysis.rates import CostsByTarget, Rate, estimate_rate
from dgetlab.core.arrays import Floats
from dgetlab.core.columns import CASE_COLUMNS, SERVER_ROUNDS
from dgetlab.report.charts.model import Axis, Panel, Series
from dgetlab.report.labels import capitalize_first, format_target, join_with_and
from dgetlab.report.style import LineStyle, assign_line_styles, get_label_formatter
from dgetlab.results.results import Results

CROSSOVER_LINE_STYLE = LineStyle("#000000", (), "o", is_filled=False)
LOWER_BOUND_MARKER = r"$\uparrow$"
AXIS_PADDING_FACTOR = 1.6
RATE_CAPTION = (
    "Each point is the median cost over the seeds, and a band spans their 10th to their 90th percentile, counting a "
    "seed that missed the target with what it spent. An arrow marks a lower bound, where the median seed missed it. "
    "A black ring marks a crossover with the first method, and the bar through it is its 95% interval."
)


def build_rate_panel(
    results: Results, case: Mapping[str, Any] | Sequence[Any], cost: str | None = None
) -> Panel:
    """Build the log-log panel of each method's median cost against 1/ε, with the crossovers.

    Args:
        results: A study with several targets of a falling metric.
        case: An entry of `results.cases`, or a mapping from the columns of a case to its labels.
        cost: By default `results.tuned_cost`.
    """
    labels = dict(case if isinstance(case, Mapping) else zip(CASE_COLUMNS, case, strict=True))
    cost = cost or results.tuned_cost
    costs = results.collect_costs(labels, cost)
    points = pd.DataFrame(
        {"cost": cost, "method": method, "target": target, "x": 1 / target}
        | _summarize_seeds(list(costs_by_seed.values()))
        for method, costs_by_target in costs.items()
        for target, costs_by_seed in costs_by_target.items()
    )
    formatter = get_label_formatter()
    line_styles = assign_line_styles(list(costs))
    server_methods = _find_server_methods(results)
    series: list[Series] = []
    for method, rows in points.groupby("method", sort=False):
        label = formatter.format_method(method, method in server_methods)
        series += _build_method_series(label, line_styles[method], rows)
    for crossover in find_crossovers(costs):
        if not np.isnan(crossover.low):
            series += _build_crossover_series(crossover, points)
    x_label = f"1/ε, for a target ε of the {formatter.format_noun(results.judgement.metric)}"
    y_values = points[["lower_bound", "low", "high"]].to_numpy().ravel()
    return Panel(
        title=f"{capitalize_first(formatter.format_noun(cost))} against 1/ε",
        x=_build_log_axis(x_label, points.x.to_numpy()),
        y=_build_log_axis(formatter.format_column(cost), y_values),
        series=series,
        points=points,
    )


def _find_server_methods(results: Results) -> set[str]:
    """Return the labels of the methods that use a server, without the targets that they were tuned for."""
    traces = results.traces
    labels = traces.method[traces[SERVER_ROUNDS] > 0].unique() if SERVER_ROUNDS in traces else []
    judgement = results.judgement
    return {judgement.families[label] if label in judgement.tuned_targets else label for label in labels}


def _summarize_seeds(costs: list[CostBounds]) -> dict[str, float]:
    lower_bounds = np.sort([cost.lower for cost in costs])
    low, high = np.percentile(lower_bounds, [10, 90], method="nearest")
    statistics = {
        "median": compute_median_cost(costs),
        "lower_bound": lower_bounds[len(lower_bounds) // 2],
        "low": low,
        "high": high,
    }
    counts = {"seeds": len(costs), "reached": sum(cost.upper < np.inf for cost in costs)}
    return {name: value if value < np.inf else np.nan for name, value in statistics.items()} | counts


def _build_method_series(label: str, line_style: LineStyle, rows: pd.DataFrame) -> Iterator[Series]:
    """Yield the curve of the median costs, and then the arrows at targets that the median seed missed."""
    has_median = rows["median"] > 0
    band = (rows.low.where(has_median).to_numpy(), rows.high.where(has_median).to_numpy())
    medians = rows["median"].replace(0, np.nan).to_numpy()
    yield Series(label, line_style, rows.x.to_numpy(), medians, band, marks_every_point=True)
    missed = rows[rows["median"].isna() & (rows.lower_bound > 0)]
    if len(missed):
        yield Series(
            label="",
            line_style=line_style._replace(marker=LOWER_BOUND_MARKER, is_filled=True),
            x=missed.x.to_numpy(),
            y=missed.lower_bound.to_numpy(),
            marks_every_point=True,
            is_joined=False,
            notes=["≥"] * len(missed),
        )


def _build_log_axis(label: str, values: Floats) -> Axis:
    positive = values[values > 0]
    if not len(positive):
        return Axis(label, is_log=True, limits=(1, 10))
    limits = (positive.min() / AXIS_PADDING_FACTOR, positive.max() * AXIS_PADDING_FACTOR)
    return Axis(label, is_log=True, limits=limits)


def _build_crossover_series(crossover: Crossover, points: pd.DataFrame) -> Iterator[Series]:
    """Yield the interval as a bar at the height of the reference's curve. An open end extends to the panel's edge."""
    curve = points[(points.method == crossover.reference) & (points.lower_bound > 0)]
    if curve.empty:
        return
    min_target = points.target.min() / AXIS_PADDING_FACTOR
    max_target = points.target.max() * AXIS_PADDING_FACTOR
    interval = 1 / np.clip([crossover.high, crossover.low], min_target, max_target)
    has_target = not np.isnan(crossover.target)
    x = 1 / crossover.target if has_target else np.sqrt(interval.prod())
    y = np.exp(np.interp(np.log(x), np.log(curve.x), np.log(curve.lower_bound)))
    ring = (np.array([x]), np.array([y])) if has_target else (np.empty(0), np.empty(0))
    yield Series("Crossover", CROSSOVER_LINE_STYLE, interval, np.array([y, y]), reference=ring)


def describe_rates(costs: Mapping[str, CostsByTarget], cost: str) -> Iterator[str]:
    """Yield a sentence on the exponents of one case, and one on each of its crossovers."""
    formatter = get_label_formatter()
    exponents = "; ".join(
        f"{formatter.format_method(method)} {_format_rate(estimate_rate(costs_by_target))}"
        for method, costs_by_target in costs.items()
    )
    yield f"The exponent p in {formatter.format_noun(cost)} ∝ (1/ε)ᵖ, with its 95% interval: {exponents}."
    yield from map(describe_crossover, find_crossovers(costs))


def _format_rate(rate: Rate) -> str:
    interval = _format_rate_interval(rate)
    if not np.isnan(rate.exponent):
        return f"{rate.exponent:.2f} ({interval or 'no interval'})"
    notes = []
    if missed_count := rate.targets - rate.reached_targets:
        notes.append(f"its median seed missed {missed_count} of {rate.targets} targets")
    if not np.isnan(rate.reached_exponent):
        notes.append(f"the others give {rate.reached_exponent:.2f}")
    return (interval or "unknown") + (f" ({join_with_and(notes)})" if notes else "")


def _format_rate_interval(rate: Rate) -> str:
    if np.isfinite(rate.low) and np.isfinite(rate.high):
        return f"{rate.low:.2f} to {rate.high:.2f}"
    if np.isfinite(rate.low):
        return f"at least {rate.low:.2f}"
    return f"at most {rate.high:.2f}" if np.isfinite(rate.high) else ""


def describe_crossover(crossover: Crossover) -> str:
    """Return a sentence on where the two methods of `crossover` change order, or that they do not."""
    format_method = get_label_formatter().format_method
    pair = f"{format_method(crossover.reference)} and {format_method(crossover.method)}"
    cheaper_above = format_method(crossover.cheaper_above)
    cheaper_below = format_method(crossover.cheaper_below)
    if np.isnan(crossover.low):
        if not cheaper_above:
            return f"{pair} tie or cannot be ranked at every target."
        exception = f", apart from {crossover.unranked_targets} where they tie or cannot be ranked"
        return (
            f"{pair} have no crossover in this range: in the median, {cheaper_above} is cheaper at every target"
            f"{exception if crossover.unranked_targets else ''}."
        )
    low = format_target(crossover.low, 2)
    high = format_target(crossover.high, 2)
    interval = {
        (True, True): f"from {high} to {low}",
        (True, False): f"from {high}, and open towards smaller targets",
        (False, True): f"down to {low}, and open towards larger targets",
        (False, False): "open at both ends",
    }[crossover.high < np.inf, crossover.low > 0]
    if np.isnan(crossover.target):
        position = "at a target that missed runs leave open"
    else:
        position = f"at ε = {format_target(crossover.target, 2)}"
    return (
        f"{pair} cross over {position} (95% interval {interval}): {cheaper_above} is cheaper at larger targets, "
        f"and {cheaper_below} at smaller ones."
    )
