"""The settings of a run as text: their resolved values, the ranges that were searched, and the choices at an edge."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from dgetlab.report.labels import (
    format_count,
    format_parenthetical,
    format_setting_name,
    format_setting_value,
    format_settings,
    join_with_and,
    join_with_limit,
)
from dgetlab.report.style import get_label_formatter
from dgetlab.results.records import LabelledRunRecord, RunRecord
from dgetlab.results.search_ranges import SearchRanges, flatten_schedule, is_number, summarize_search
from dgetlab.results.specs import ComponentSpec
from dgetlab.results.study_record import StudyRecord

TEST_SET_METRIC_NAMES = ("accuracy", "test_loss", "node_accuracy")
STEP_RULES = ("decay", "schedule")  # the step is constant if both are None


class SettingsRow(NamedTuple):
    """A row of the table of settings. A column is shown only if some row has text in it."""

    target: str
    method: str
    settings: str
    budget: str
    searched: str
    edges: str
    warning: str
    is_at_edge: bool


def select_target_runs(
    record: StudyRecord, case: Mapping[str, Any], target: float | None
) -> list[LabelledRunRecord]:
    """Return the runs of `case` that apply to `target`, under the labels of their methods."""
    runs_by_label = {run.labels.method: run for run in record.select_runs(case)}
    method_labels = record.judgement.map_curve_labels(runs_by_label, target)
    return [runs_by_label[curve_label].rename_method(label) for curve_label, label in method_labels.items()]


def format_resolved_settings(run: RunRecord, names: Sequence[str] | None = None) -> str:
    """Return text such as "step 0.1, batch 64, epoch 51" for the settings `names`, by default for all."""
    settings = _resolve_settings(run)
    phrases = [
        _format_setting(run, name, value)
        for name, value in settings.items()
        if (names is None or name in names) and not (name in STEP_RULES and value is None)
    ]
    searched_rules = [
        name for name in STEP_RULES if name in run.tuning_columns and name in (names or settings)
    ]
    if searched_rules and not any(settings.get(name) for name in STEP_RULES):
        phrases.append("a constant step")
    return ", ".join(phrases)


def list_fixed_settings(run: RunRecord) -> list[str]:
    """Return the names of the settings that no search chose."""
    return [name for name in _resolve_settings(run) if name not in run.tuning_columns]


def _resolve_settings(run: RunRecord) -> dict[str, Any]:
    """Return the chosen settings and then the others. A value that the method derived replaces a chosen None."""
    chosen = run.chosen or run.settings.method.settings
    derived = {
        name: value for name, value in run.resolved_settings.items() if value != run.defaults.get(name)
    }
    settings = chosen | run.defaults | run.resolved_settings
    return settings | {name: derived.get(name) if value is None else value for name, value in chosen.items()}


def _format_setting(run: RunRecord, name: str, value: object) -> str:
    if value is None and name not in run.resolved_settings:  # results before version 0.4 do not store it
        return f"the default {format_setting_name(name)}"
    is_derived = value is not None and name in run.chosen and run.chosen[name] is None
    return format_settings({name: value}) + (" (unset)" if is_derived else "")


def format_budget(budget: Mapping[str, float]) -> str:
    """Return text such as "5,000 iterations or 200 rounds"."""
    return " or ".join(f"{limit:,.15g} {cost}" for cost, limit in budget.items())


def _get_tuned_metric_name(run: RunRecord) -> str:
    """Return the name of the study's metric whose column the search optimized, or an empty string."""
    goal = run.settings.goal
    metric = goal and find_metric(run, goal.metric)
    return metric.name if metric else ""


def find_metric(run: RunRecord, column: str) -> ComponentSpec | None:
    """Return the entry of the study's `metrics` that has `column`, a name without a user's label."""
    metrics = (
        metric for metric in run.settings.metrics if column in (metric.column, f"worst_{metric.column}")
    )
    return next(metrics, None)


def is_tuned_on_validation_set(run: RunRecord) -> bool:
    return _get_tuned_metric_name(run).startswith("validation_")


def is_tuned_on_test_set(run: RunRecord) -> bool:
    return _get_tuned_metric_name(run) in TEST_SET_METRIC_NAMES


def _get_search_ranges(run: RunRecord) -> SearchRanges:
    """The result is empty if the run is not tuned, or is pinned by an entry without `searched`."""
    pinned = run.settings.pinned
    return pinned.searched if pinned else summarize_search(run.tuning or [])


def describe_search_ranges(run: RunRecord) -> str:
    """Return text such as "step 0.1 to 4; batch 1 to 64 (45 candidates, 3 failed)" for a tuned run."""
    ranges = _get_search_ranges(run)
    if not ranges:
        return "not recorded with the pinned settings"
    text = "; ".join(_format_range(name, values) for name, values in ranges.items())
    if pinned := run.settings.pinned:
        count = format_count(pinned.candidates, "candidate") if pinned.candidates else ""
        return text + format_parenthetical(count, "pinned")
    failed_count = sum(trial.status in ("diverged", "runaway") for trial in run.trials)
    return text + format_parenthetical(format_count(len(run.trials), "candidate"), f"{failed_count} failed")


def _format_name(flat_name: str) -> str:
    return format_setting_name(flat_name.replace(".", "'s "))


def _format_range(name: str, values: list[Any]) -> str:
    bounds = dict.fromkeys(format_setting_value(value) for value in values if is_number(value))
    unset_text = "none" if name in STEP_RULES else "unset"
    others = [
        unset_text if value is None else format_setting_value(value)
        for value in values
        if not is_number(value)
    ]
    alternatives = [" to ".join(bounds), *others] if bounds else others
    return f"{_format_name(name)} {' or '.join(alternatives)}"


def _find_edges(run: RunRecord) -> dict[str, str]:
    """Return a phrase for each setting whose chosen value is the smallest or the largest one that was tried.

    A minimum of 0, and a count of 1, are the smallest valid values, so no search could have passed them.
    """
    chosen = flatten_schedule(run.chosen)
    phrases = {}
    for name, values in _get_search_ranges(run).items():
        value = chosen.get(name)
        bounds = [bound for bound in values if is_number(bound)]
        derived = run.resolved_settings.get(name)
        if value is None and bounds and is_number(derived) and derived >= bounds[-1]:
            phrases[name] = f"{_format_name(name)} (unset, which is the largest tried)"
        if value not in bounds:
            continue
        low, high = bounds
        is_smallest_valid = value == 0 or (value == 1 and isinstance(value, int) and name != "step")
        if low == high:
            phrases[name] = f"{_format_name(name)} (the only number tried)"
        elif value == high:
            phrases[name] = f"{_format_name(name)} (the largest tried)"
        elif not is_smallest_valid:
            phrases[name] = f"{_format_name(name)} (the smallest tried)"
    return phrases


def describe_automatic_edges(runs: Iterable[LabelledRunRecord]) -> str:
    """Return a sentence that names the automatic settings at an edge in any of `runs`, or an empty string.

    A setting with a list of values is omitted, because its search has already warned about an edge.
    """
    formatter = get_label_formatter()
    methods_by_setting = defaultdict(list)
    for run in runs:
        method = formatter.format_method(formatter.get_base(run.labels.method))
        for name in _find_edges(run):
            if not isinstance(run.settings.method.settings.get(name), list):
                methods_by_setting[_format_name(name)].append(method)
    phrases = [f"{name} ({join_with_limit(methods)})" for name, methods in methods_by_setting.items()]
    return f"Some choices lie at an edge of the searched range: {', '.join(phrases)}." if phrases else ""


def describe_search(run: RunRecord) -> str:
    """Return the ranges, the choices at an edge and the search's warning for a tuned run, as one clause."""
    edges = _find_edges(run).values()
    clauses = [f"searched: {describe_search_ranges(run)}"]
    if _get_search_ranges(run):
        clauses.append(f"at an edge: {join_with_and(edges) if edges else 'nothing'}")
    if warning := run.chosen_trial.warning:
        clauses.append(f"warning: {warning}")
    return "; ".join(clauses)


def build_settings_row(run: LabelledRunRecord, target: str, shows_budget: bool) -> SettingsRow:
    """Format one run. `target` is the one that it was tuned for, or an empty string."""
    edges = _find_edges(run).values()
    return SettingsRow(
        target=target,
        method=get_label_formatter().format_method(run.labels.method),
        settings=format_resolved_settings(run) or "none",
        budget=format_budget(run.budget) if shows_budget else "",
        searched=describe_search_ranges(run) if run.tuning else "",
        edges=(", ".join(edges) or "no") if _get_search_ranges(run) else "",
        warning=run.chosen_trial.warning if run.tuning else "",
        is_at_edge=bool(edges),
    )
