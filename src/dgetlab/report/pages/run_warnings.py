"""The warnings about a study's runs that its page and its settings paragraph state."""

from collections.abc import Iterator

from dgetlab.analysis.aggregate import iter_groups
from dgetlab.analysis.status import get_seed_statuses
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.report.labels import join_with_and
from dgetlab.report.pages.layout import find_varying_columns
from dgetlab.report.style import get_label_formatter
from dgetlab.results.results import Results
from dgetlab.simulation.budget import describe_overshoot

FAILURE_VERBS = {"diverged": "diverged", "runaway": "ran away"}  # by status


def describe_failures(results: Results) -> Iterator[str]:
    """Yield a sentence for each run whose seeds diverged, ran away or overshot the budget."""
    judgement = results.judgement
    formatter = get_label_formatter()
    cases = list(iter_groups(judgement.remove_labels(results.traces), CASE_COLUMNS))
    varying_columns = find_varying_columns(results.traces)
    for case, traces in cases:
        case_note = f" ({formatter.format_case(case, varying_columns)})" if len(cases) > 1 else ""
        budgets = {run.labels.method: run.settings.budget for run in results.study_record.select_runs(case)}
        for method, trace in traces.groupby("method", sort=False):
            statuses = get_seed_statuses(trace, judgement.default_metric)
            name = formatter.format_method(method)
            for status, verb in FAILURE_VERBS.items():
                if failed_count := (statuses == status).sum():
                    seeds = (
                        f"{failed_count} of {len(statuses)} seeds" if len(statuses) > 1 else "its one seed"
                    )
                    yield f"{name} {verb} on {seeds}{case_note}."
            if overshoot := describe_overshoot(budgets[method], trace):
                yield f"{name} {overshoot}{case_note}."


def collect_warnings(results: Results) -> Iterator[str]:
    """Yield the failures, the runs' stored warnings, the targets that are met at the start, and tuning's warnings."""
    formatter = get_label_formatter()
    varying_columns = find_varying_columns(results.traces)
    yield from describe_failures(results)
    yield from dict.fromkeys(warning for run in results.study_record.runs for warning in run.warnings)
    for case, costs in iter_groups(results.costs.query("cost == 'samples' and median == 0"), CASE_COLUMNS):
        title = formatter.format_case(case, varying_columns)
        targets = join_with_and(f"{target:g}" for target in costs.target)
        yield f"{title}: most seeds of some methods meet the target {targets} from the start."
    for _, trial in results.tuning[results.tuning.warning != ""].iterrows():
        title = formatter.format_case(trial[CASE_COLUMNS].to_dict(), varying_columns)
        yield f"Tuning {formatter.format_method(trial.method)} ({title}): {trial.warning}."
