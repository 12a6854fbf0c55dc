"""Describe the settings of a study in a paragraph for a paper."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from dgetlab.analysis.aggregate import uses_server
from dgetlab.report.caveats import list_asynchronous_methods
from dgetlab.report.labels import (
    format_count,
    format_parenthetical,
    format_setting_name,
    format_target,
    join_with_and,
)
from dgetlab.report.pages.layout import find_varying_columns
from dgetlab.report.pages.option_text import (
    describe_clock,
    describe_metrics,
    describe_network_options,
    describe_sampling,
)
from dgetlab.report.pages.run_warnings import describe_failures
from dgetlab.report.pages.settings import (
    describe_search,
    format_budget,
    format_resolved_settings,
    is_tuned_on_test_set,
    is_tuned_on_validation_set,
    list_fixed_settings,
)
from dgetlab.report.pages.setup_text import describe_setup, describe_start
from dgetlab.report.pages.tables import explain_settings
from dgetlab.report.style import get_label_formatter
from dgetlab.results.judgement import Judgement
from dgetlab.results.records import LabelledRunRecord
from dgetlab.results.results import Results


def describe_study(results: Results) -> str:
    """Return the paragraph. It states only what the record and the traces of `results` show."""
    record = results.study_record
    runs = record.runs
    sentences = [
        *describe_setup(runs),
        *describe_network_options(runs),
        f"We compare {join_with_and(_describe_methods(results))}.",
        *dict.fromkeys(description for run in runs for description in run.descriptions),
        *describe_sampling(record),
        *_describe_server(results),
        *_describe_asynchrony(results),
        f"Each run ends at its first iterate that reaches {_describe_budgets(runs)}.",
        *(describe_clock(record.study.clock) if record.study.clock else ()),
        _describe_curves(results),
        *describe_failures(results),
        describe_start(record.study.start, runs),
        *describe_metrics(record),
        *(_describe_tuning(results) if any(run.tuning for run in runs) else ()),
        *explain_settings(runs),
    ]
    if caveat := record.study.caveat:
        sentences.append(caveat if caveat.endswith((".", "!", "?")) else f"{caveat}.")
    sentences.append(f"Costs were counted as they were spent, by dgetlab {record.package_version}.")
    return " ".join(sentences)


def describe_target_settings(results: Results) -> Iterator[str]:
    """Yield a paragraph for each case of a study that is tuned for each target, with the settings at each target."""
    judgement = results.judgement
    formatter = get_label_formatter()
    varying_columns = find_varying_columns(results.traces)
    phrases_by_case: dict[str, dict[float, list[str]]] = defaultdict(lambda: defaultdict(list))
    for run in results.study_record.runs:
        label = run.labels.method
        if label in judgement.tuned_targets:
            title = formatter.format_case(run.labels.case, varying_columns)
            method = formatter.format_method(judgement.families[label])
            settings = format_resolved_settings(run) or "no settings"
            search_note = f" [{describe_search(run)}]" if run.tuning else ""
            sentence = f"{method} has {settings}, and runs for {format_budget(run.budget)}{search_note}."
            phrases_by_case[title][judgement.tuned_targets[label]].append(sentence)
    for title, phrases_by_target in phrases_by_case.items():
        sentences = (
            f"For the target {format_target(target)}, {' '.join(phrases)}"
            for target, phrases in phrases_by_target.items()
        )
        yield f"{title}. {' '.join(sentences)}"


def _describe_methods(results: Results) -> Iterator[str]:
    """Yield each method with its settings. Settings that differ between cases are followed by their cases."""
    formatter = get_label_formatter()
    varying_columns = find_varying_columns(results.traces)
    runs_by_label: dict[str, dict[str, list[LabelledRunRecord]]] = defaultdict(lambda: defaultdict(list))
    for run in results.study_record.runs:
        runs_by_label[run.labels.method][_describe_method(run, results.judgement)].append(run)
    for runs_by_text in runs_by_label.values():
        datasets = [name for runs in runs_by_text.values() for name in {run.labels.dataset for run in runs}]
        for text, runs in runs_by_text.items():
            if len(runs_by_text) == 1:
                yield text
            elif len(datasets) == len(set(datasets)):  # the data set determines the settings
                yield f"{text} on {join_with_and(formatter.format_component(run.labels.dataset) for run in runs)}"
            else:
                titles = (formatter.format_case(run.labels.case, varying_columns) for run in runs)
                yield f"{text} [{'; '.join(titles)}]"


def _describe_method(run: LabelledRunRecord, judgement: Judgement) -> str:
    formatter = get_label_formatter()
    label = run.labels.method
    if label in judgement.tuned_targets:
        return f"{formatter.format_method(judgement.families[label])} (with settings for each target)"
    searched_names = [name for name in run.tuning_columns if name in run.settings.method.settings]
    tuned_note = f"{join_with_and(map(format_setting_name, searched_names))} tuned" if searched_names else ""
    fixed_settings = format_resolved_settings(run, list_fixed_settings(run))
    # The options of a generated label are among the settings, so they are not repeated.
    name = formatter.format_method(label if formatter.has_custom_name(label) else formatter.get_base(label))
    return name + format_parenthetical(tuned_note, fixed_settings)


def _describe_budgets(runs: Sequence[LabelledRunRecord]) -> str:
    limits_by_dataset: dict[str, dict[str, set[float]]] = defaultdict(lambda: defaultdict(set))
    for run in runs:
        dataset = get_label_formatter().format_component(run.labels.dataset)
        for cost, limit in run.budget.items():
            limits_by_dataset[dataset][cost].add(limit)
    budgets = {
        dataset: " or ".join(_describe_limits(cost, limits) for cost, limits in limits_by_cost.items())
        for dataset, limits_by_cost in limits_by_dataset.items()
    }
    if len(set(budgets.values())) == 1:
        return next(iter(budgets.values()))
    return join_with_and(f"{budget} on {dataset}" for dataset, budget in budgets.items())


def _describe_limits(cost: str, limits: set[float]) -> str:
    largest = f"{max(limits):,.15g} {cost}"
    return f"its own budget of {min(limits):,.15g} to {largest}" if len(limits) > 1 else largest


def _describe_server(results: Results) -> Iterator[str]:
    server_methods = [
        get_label_formatter().format_method(method)
        for method, trace in results.traces.groupby("method", sort=False)
        if uses_server(trace)
    ]
    if server_methods:
        verb = "uses" if len(server_methods) == 1 else "use"
        yield (
            f"{join_with_and(server_methods)} {verb} a server. Each node that takes part in such a "
            "round is charged for one message up and one down."
        )
    if any(run.effective_settings.get("participation", 1) != 1 for run in results.study_record.runs):
        yield "The fraction that takes part is rounded to a whole number of nodes."


def _describe_asynchrony(results: Results) -> Iterator[str]:
    if labels := list_asynchronous_methods(results.traces):
        methods = join_with_and(map(get_label_formatter().format_method, labels))
        yield (
            f"Under {methods}, no node waits for another: an iteration is the arrival of one node's result, "
            "and costs one round and two messages. Its staleness is the number of other arrivals since that node "
            "read its point."
        )
        if any(run.settings.method.name == "ADPSGD" for run in results.study_record.runs):
            yield "AD-PSGD averages with one uniformly drawn neighbour, and does not use the graph's weights."
        if not results.study_record.study.clock:
            yield "The arrivals are ordered as if every row's gradient took the same time."


def _describe_curves(results: Results) -> str:
    seed_count = results.traces.seed.nunique()
    if seed_count == 1:
        return "Each curve is the run of one seed, without a band."
    averages = f"{results.judgement.average}s"
    bands = "with bands from the 10th to the 90th percentile"
    if not (results.traces.status == "diverged").any():
        return f"Curves are {averages} over {seed_count} seeds, {bands}."
    return (
        f"Of {seed_count} seeds, curves are {averages} over those that did not diverge, {bands}. "
        "If all diverged, the curve ends at the first overflow."
    )


def _describe_tuning(results: Results) -> Iterator[str]:
    judgement = results.judgement
    formatter = get_label_formatter()
    tuned_runs = [run for run in results.study_record.runs if run.tuning]
    origin = "are pinned from a search" if any(run.is_pinned for run in tuned_runs) else "were searched"
    seeds = format_count(results.study_record.study.tuning_seeds or 0, "other seed")
    criteria = join_with_and(_describe_criterion(run, judgement) for run in tuned_runs)
    yield f"Tuned settings {origin} on {seeds}, for {criteria}."
    yield from dict.fromkeys(filter(None, map(_describe_tuning_rows, tuned_runs)))
    yield "Candidates that diverged or ran away were rejected, and if all did, the smallest step was run."
    varying_columns = find_varying_columns(results.traces)
    choices_by_case = defaultdict(list)
    for run in tuned_runs:
        if run.labels.method in judgement.tuned_targets:  # see `describe_target_settings`
            continue
        chosen = format_resolved_settings(run, run.tuning_columns)
        choices_by_case[formatter.format_case(run.labels.case, varying_columns)].append(
            f"{formatter.format_method(run.labels.method)}: {chosen} [{describe_search(run)}]."
        )
    for title, choices in choices_by_case.items():
        case_note = f" ({title})" if len(choices_by_case) > 1 else ""
        yield f"The search chose these values{case_note}. {' '.join(choices)}"


def _describe_tuning_rows(run: LabelledRunRecord) -> str:
    """Return a sentence on the held-out rows that the search saw, or an empty string if it saw none."""
    if is_tuned_on_validation_set(run):
        return "The search saw only the validation set, and never the test set."
    if is_tuned_on_test_set(run):
        return "The search saw the test set, so the reported test metrics are optimistic."
    return ""


def _describe_criterion(run: LabelledRunRecord, judgement: Judgement) -> str:
    goal = run.settings.goal
    column = goal.metric if goal and is_tuned_on_validation_set(run) else judgement.metric
    metric = get_label_formatter().format_noun(column)
    if goal is None or goal.target is None:
        return f"the best mean {metric} over the last tenth of the budget"
    cost = goal.cost or next((name for name in run.settings.budget if name != "iterations"), "iterations")
    target = "each target in turn" if judgement.tuned_targets else f"{goal.target:g}"
    return f"the fewest {cost} until the typical level of the {metric} reaches {target}"
