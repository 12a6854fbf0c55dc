"""Choose the metrics, costs and label columns that the page of a study shows."""

from collections.abc import Iterable

import pandas as pd

from dgetlab.analysis.aggregate import list_metric_columns
from dgetlab.core.columns import CASE_COLUMNS, STALENESS, STANDARD_METRICS
from dgetlab.core.costs import COSTS, find_cost_columns
from dgetlab.report.caveats import list_asynchronous_methods
from dgetlab.results.results import Results
from dgetlab.results.study_record import StudySettings

PAGE_FILE = "report.html"
DEFAULT_COSTS = ["samples", "rounds"]
OPTIONAL_TITLE_COLUMNS = CASE_COLUMNS[3:]  # nodes, weights and partition


class PageLayout:
    """The metric and cost columns in the figures of a study.

    Attributes:
        metrics, costs: Those of the main figure, with the study's `columns` substituted.
        other_metrics, other_costs: Those of the secondary figures.
        has_clock: Whether the study simulates time.
        has_replaced_columns: Whether the study has `columns`.
    """

    def __init__(self, results: Results) -> None:
        study = results.study_record.study
        self.has_clock = study.clock is not None
        self.has_replaced_columns = bool(study.columns)
        # Without a clock, a column named "seconds" is a user's metric.
        costs = [
            cost
            for cost in find_cost_columns(results.traces)
            if self.has_clock or COSTS[cost].requires != "clock"
        ]
        cost_columns = [*costs, *_replace_columns(costs, study)]
        extra_metrics = [
            name
            for name in list_metric_columns(results.traces)
            if name not in (*STANDARD_METRICS, *cost_columns)
        ]
        self.metrics = _replace_columns(_choose_main_metrics(results, extra_metrics), study)
        self.costs = _replace_columns(_choose_main_costs(results), study)
        self.other_metrics = [
            name for name in dict.fromkeys([*extra_metrics, *STANDARD_METRICS]) if name not in self.metrics
        ]
        self.other_costs = [cost for cost in costs if cost not in self.costs]

    @property
    def columns(self) -> list[str]:
        """The metrics and costs of all figures."""
        return [*self.metrics, *self.other_metrics, *self.costs, *self.other_costs]


def get_case_anchor(case_index: int) -> str:
    """Return the HTML id of the section for `results.cases[case_index]`."""
    return f"case{case_index + 1}"


def find_varying_columns(table: pd.DataFrame) -> list[str]:
    """Return those of `OPTIONAL_TITLE_COLUMNS` that have more than one value in `table`."""
    return [column for column in OPTIONAL_TITLE_COLUMNS if table[column].nunique() > 1]


def _replace_columns(names: Iterable[str], study: StudySettings) -> list[str]:
    return [study.columns.get(name, name) for name in names]


def _choose_main_metrics(results: Results, extra_metrics: list[str]) -> list[str]:
    """Return the loss and the gap, or the judged metric and one other if it is neither of those."""
    judged_metric = results.judgement.metric
    loss = results.judgement.get_column("loss")
    if loss not in results.traces or "loss" in (judged_metric, *results.study_record.study.columns):
        loss = "loss"
    if judged_metric in ("loss", "gap"):
        return [loss, "gap"]
    candidates = [judged_metric, *(name for name in extra_metrics if name not in (loss, STALENESS)), "gap"]
    return list(dict.fromkeys(candidates))[:2]


def _choose_main_costs(results: Results) -> list[str]:
    """Return `DEFAULT_COSTS`, or the rounds and the study's cost or budget if that measures something else.

    With an asynchronous method, the seconds or else the samples replace the rounds.
    """
    study = results.study_record.study
    other_costs = [cost for cost in reversed(COSTS) if cost not in (*DEFAULT_COSTS, "gradients")]
    primary_cost = study.cost or next(filter(study.has_budget, other_costs), None)
    if list_asynchronous_methods(results.traces):
        first_cost = primary_cost if primary_cost in other_costs and primary_cost != "seconds" else "samples"
        return list(dict.fromkeys([first_cost, "seconds" if study.clock else "samples"]))
    return ["rounds", primary_cost] if primary_cost in other_costs else DEFAULT_COSTS
