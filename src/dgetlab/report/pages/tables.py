"""The formatted tables of one case: its costs to a target, and the notes on its settings."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from dgetlab.analysis.claims import TIE_MARGIN
from dgetlab.report.labels import (
    format_failure_counts,
    format_near_thresholds,
    format_number,
)
from dgetlab.report.style import get_label_formatter
from dgetlab.results.records import RunRecord

VERDICT_THRESHOLDS = (1 / TIE_MARGIN, 1.0, TIE_MARGIN)
OMITTED_COSTS = ("gradients",)
SCHEDULE_NOTES = {
    "polynomial": "A polynomial schedule over T iterations with power p multiplies the step by (1 − t/T)ᵖ.",
    "cosine": "A cosine schedule over T iterations lowers the step along half a cosine period.",
    "step": "A step schedule multiplies the step by its factor at each milestone.",
}


def format_ratio(ratio: float, low: float, high: float) -> str:
    """Format `ratio` and its interval from `low` to `high`, with enough digits to imply the same verdict."""
    ratio_text, low_text, high_text = (
        "" if np.isnan(value) else format_near_thresholds(value, VERDICT_THRESHOLDS)
        for value in (ratio, low, high)
    )
    has_lower_bound = low != 0
    has_upper_bound = not np.isinf(high)
    if not (has_lower_bound or has_upper_bound):
        return ratio_text or "unknown"
    if ratio_text or (has_lower_bound and has_upper_bound):
        return f"{ratio_text} [{low_text},\u00a0{high_text}]".strip()
    return f"≥\u00a0{low_text}" if has_lower_bound else f"≤\u00a0{high_text}"


def build_cost_table(costs: pd.DataFrame) -> pd.DataFrame:
    """Format one case's rows of `cost_to_target` as a row per target and method, with two columns per cost."""
    formatter = get_label_formatter()
    rows: dict[tuple[float, str], dict[str, str]] = {}
    for entry in costs[~costs.cost.isin(OMITTED_COSTS)].itertuples():
        failures = format_failure_counts(entry, include_total=False)
        leading_cells = {
            "Target": f"{entry.target:g}",
            "Method": formatter.format_method(entry.method, getattr(entry, "uses_server", False)),
            "Reached": ", ".join([f"{entry.reached}/{entry.seeds}", *failures]),
        }
        row = rows.setdefault((entry.target, entry.method), leading_cells)
        with np.errstate(divide="ignore"):
            ratio = format_ratio(entry.reference_ratio, np.divide(1, entry.high), np.divide(1, entry.low))
        header = entry.cost.replace("_", " ").capitalize()
        row[header] = "–" if np.isnan(entry.median) else format_number(entry.median)
        row[f"{header} ratio"] = "" if entry.method == entry.reference else ratio
    return pd.DataFrame(rows.values())


def explain_settings(runs: Sequence[RunRecord]) -> Iterator[str]:
    """Yield a sentence for each kind of decay, schedule and laziness that `runs` use."""
    all_settings = [run.effective_settings for run in runs]
    schedules = [settings["schedule"] for settings in all_settings if settings.get("schedule")]
    schedule_names = {schedule if isinstance(schedule, str) else schedule["name"] for schedule in schedules}
    if any(settings.get("decay") for settings in all_settings):
        yield "A decay of d divides the step by 1 + t/d at iteration t."
    yield from (note for name, note in SCHEDULE_NOTES.items() if name in schedule_names)
    if schedule_names & {"polynomial", "cosine"}:
        yield "Such an annealed schedule needs its horizon T in advance, which a constant step or a decay does not."
    if any(settings.get("laziness") for settings in all_settings):
        yield "With a laziness of s, a method mixes with the weights sI + (1 − s)W in place of W."
