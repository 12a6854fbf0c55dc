"""The caveats that go into a figure or a table, so that every copy of it includes them."""

from collections import defaultdict
from collections.abc import Container, Iterable

import pandas as pd

from dgetlab.core.columns import STALENESS
from dgetlab.report.labels import join_with_limit
from dgetlab.report.pages.settings import describe_automatic_edges
from dgetlab.report.style import get_label_formatter
from dgetlab.results.records import LabelledRunRecord
from dgetlab.results.study_record import StudyRecord

MAX_WARNING_COUNT = 3  # with more distinct warnings, a caveat names only the methods
ROUND_CAVEAT = (
    "Rounds are not comparable in this study: an asynchronous method's round is one node's arrival, "
    "and a synchronous round serves all nodes at once."
)


def list_asynchronous_methods(traces: pd.DataFrame) -> list[str]:
    """Return the labels of the methods that recorded a staleness."""
    return list(traces.method[traces[STALENESS].notna()].unique()) if STALENESS in traces else []


def describe_round_caveat(traces: pd.DataFrame, costs: Container[str]) -> str:
    """Return `ROUND_CAVEAT` if `costs` has the rounds and a method is asynchronous, or else an empty string."""
    return ROUND_CAVEAT if "rounds" in costs and list_asynchronous_methods(traces) else ""


def describe_caveats(record: StudyRecord, runs: Iterable[LabelledRunRecord]) -> str:
    """Return the study's caveat and the tuning warnings of `runs`, or an empty string if there are none."""
    runs = list(runs)
    sentences = [record.study.caveat, describe_tuning_warnings(runs), describe_automatic_edges(runs)]
    return " ".join(filter(None, sentences))


def describe_tuning_warnings(runs: Iterable[LabelledRunRecord]) -> str:
    """Return sentences on those of `runs` whose search ended with a warning, or an empty string."""
    formatter = get_label_formatter()
    runs = list(runs)
    methods_by_warning = defaultdict(list)
    for run in runs:
        if run.tuning and (warning := run.chosen_trial.warning):
            methods_by_warning[warning].append(formatter.format_method(run.labels.method))
    case_count = len({tuple(run.labels.case.values()) for run in runs})
    scope = ", in at least one case" if case_count > 1 else ""
    if len(methods_by_warning) > MAX_WARNING_COUNT:
        methods = join_with_limit(method for methods in methods_by_warning.values() for method in methods)
        return (
            f"The tuning of {methods} ended with warnings{scope}; the study's page and tuning.csv list them."
        )
    return " ".join(
        f"Tuning {join_with_limit(methods)}{scope}: {warning}."
        for warning, methods in methods_by_warning.items()
    )
