"""Judge the claims of a config on the results of its studies."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from dgetlab.analysis.aggregate import iter_groups, split_by_method
from dgetlab.analysis.claims import CostComparison, compare_curves, decide_verdict
from dgetlab.analysis.cost_to_target import SeedCurve, extract_seed_curves
from dgetlab.analysis.metrics import Direction, get_metric_name, orient_for_minimization
from dgetlab.analysis.targets import compute_default_targets, infer_direction
from dgetlab.config.claims import ClaimConfig
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.core.errors import error_context, get_choice
from dgetlab.results.judgement import Judgement
from dgetlab.results.results import Results


class _Criterion(NamedTuple):
    """The value that a metric must reach."""

    metric: str  # a column of traces without labels
    target: float
    direction: Direction


class JudgedCase:
    """The traces of one case as claims read them: with the study's `columns` substituted, and no metric labels.

    Attributes:
        labels: The labels of the case, by column.
    """

    def __init__(self, judgement: Judgement, labels: dict[str, Any], traces: pd.DataFrame) -> None:
        self.labels = labels
        self._judgement = judgement
        self._problem = (labels["dataset"], labels["objective"])
        self._traces_by_curve = split_by_method(traces.drop(columns=CASE_COLUMNS))
        # Many comparisons read the same curves and default targets.
        self._extract_curves = cache(self._extract_uncached_curves)
        self._get_criterion = cache(self._choose_criterion)

    def select_traces(self, tuned_target: float | None) -> dict[str, pd.DataFrame]:
        """Return the traces that apply to `tuned_target`, by the label of their method."""
        method_labels = self._judgement.map_curve_labels(self._traces_by_curve, tuned_target)
        return {method: self._traces_by_curve[curve_label] for curve_label, method in method_labels.items()}

    def list_criteria(self, claim: ClaimConfig, metric: str) -> list[_Criterion]:
        """Return a criterion for each target at which `claim` is judged, from the easiest to the hardest."""
        judgement = self._judgement
        criterion = self._get_criterion(metric, claim.target, claim.direction)
        targets = {criterion.target}
        if judgement.tuned_targets and metric == judgement.default_metric and claim.target is None:
            targets.update(judgement.get_targets(*self._problem))
        sorted_targets = sorted(targets, reverse=criterion.direction == "down")
        return [criterion._replace(target=target) for target in sorted_targets]

    def find_tuned_target(self, criterion: _Criterion) -> float | None:
        """Return the study's easiest target that implies `criterion.target`, or else its hardest."""

        def orient(target: float) -> float:
            return orient_for_minimization(target, criterion.direction)

        judgement = self._judgement
        targets = (
            judgement.get_targets(*self._problem) if criterion.metric == judgement.default_metric else []
        )
        sufficient_targets = [target for target in targets if orient(target) <= orient(criterion.target)]
        return max(sufficient_targets, key=orient, default=judgement.get_hardest_target(*self._problem))

    def compute_halfway_target(self, criterion: _Criterion, cost: str) -> float:
        """Return the mean of the median start and the target. It is geometric for a positive, falling metric."""
        curves_by_method = self._select_curves(criterion, cost)
        start = np.nanmedian(
            [_get_first_value(curve) for curves in curves_by_method.values() for curve in curves.values()]
        )
        if min(start, criterion.target) > 0 and criterion.direction == "down":
            return np.sqrt(start * criterion.target)
        return (start + criterion.target) / 2

    def compare_methods(
        self, claim: ClaimConfig, baseline: str, criterion: _Criterion, target: float
    ) -> CostComparison:
        """Compare the costs of reaching `target`, on the curves that apply to `criterion`."""
        curves = self._select_curves(criterion, claim.cost)
        return compare_curves(
            curves.get(claim.subject, {}), curves.get(baseline, {}), target, criterion.direction
        )

    def _select_curves(self, criterion: _Criterion, cost: str) -> dict[str, dict[int, SeedCurve]]:
        method_labels = self._judgement.map_curve_labels(
            self._traces_by_curve, self.find_tuned_target(criterion)
        )
        return {
            method: self._extract_curves(curve_label, criterion.metric, cost)
            for curve_label, method in method_labels.items()
        }

    def _extract_uncached_curves(self, curve_label: str, metric: str, cost: str) -> dict[int, SeedCurve]:
        return extract_seed_curves(self._traces_by_curve[curve_label], metric, cost)

    def _choose_criterion(self, metric: str, target: float | None, direction: Direction | None) -> _Criterion:
        """Without a `target`, use the study's hardest target, or else the typical default target."""
        judgement = self._judgement
        hardest_target = judgement.get_hardest_target(*self._problem)
        method_traces = list(self.select_traces(hardest_target).values())
        if metric == judgement.default_metric:
            direction = direction or judgement.direction
            target = hardest_target if target is None else target
        direction = infer_direction(metric, method_traces, [] if target is None else [target], direction)
        if target is None:
            target = compute_default_targets(method_traces, metric, direction).typical
        return _Criterion(metric, target, direction)


# Shared by repeated judgements of a study and by its evidence, for as long as its results exist.
_cases_by_results: WeakKeyDictionary[Results, dict[tuple[Any, ...], JudgedCase]] = WeakKeyDictionary()


def split_cases(results: Results) -> dict[tuple[Any, ...], JudgedCase]:
    """Return each case of `results` by its labels in the order of `CASE_COLUMNS`."""
    if results not in _cases_by_results:
        traces = results.judgement.remove_labels(results.as_judged)
        _cases_by_results[results] = {
            tuple(labels.values()): JudgedCase(results.judgement, labels, rows)
            for labels, rows in iter_groups(traces, CASE_COLUMNS)
        }
    return _cases_by_results[results]


def judge_claims(claims: Sequence[ClaimConfig], studies: Mapping[str, Results]) -> pd.DataFrame:
    """Compare the subject of each claim with its baselines.

    Args:
        claims: The claims.
        studies: The results of every study that a claim names, by name.

    Returns:
        The table of claims.csv, with one row for each claim, study, metric, case, target and baseline.
    """
    study_names = {name for claim in claims for name in claim.studies}
    cases = {name: list(split_cases(studies[name]).values()) for name in study_names}
    rows: list[dict[str, Any]] = []
    for claim in claims:
        with error_context(f"the claim {claim.text!r}"):
            for name, metric in product(claim.study, claim.metric):
                labels = {"claim": claim.text, "protocol": studies[name].label, "study": name}
                for case in _select_cases(cases[name], claim.only):
                    same_labels = {column: [label] for column, label in case.labels.items()}
                    repeats = [_select_cases(cases[repeat], same_labels)[0] for repeat in claim.repeats or []]
                    rows += [labels | row for row in _judge_case(claim, metric, studies[name], case, repeats)]
    return pd.DataFrame(rows)


def _judge_case(
    claim: ClaimConfig, metric_name: str, results: Results, case: JudgedCase, repeats: list[JudgedCase]
) -> Iterator[dict[str, Any]]:
    """Yield a row for each target and baseline."""
    column = _get_metric_column(metric_name, results)
    replaced_columns = results.study_record.study.columns
    is_tuned = any(run.tuning for run in results.study_record.runs)
    for criterion in case.list_criteria(claim, results.judgement.get_default_column(column)):
        halfway_target = case.compute_halfway_target(criterion, claim.cost)
        for baseline in claim.baselines:
            comparisons = [
                search.compare_methods(claim, baseline, criterion, criterion.target)
                for search in (case, *repeats)
            ]
            # The interval spans those of all searches, so that a verdict holds for each of them.
            low = min(comparison.ratio.low for comparison in comparisons)
            high = max(comparison.ratio.high for comparison in comparisons)
            halfway_ratio = case.compare_methods(claim, baseline, criterion, halfway_target).ratio
            yield {
                **case.labels,
                "subject": claim.subject,
                "baseline": baseline,
                "metric": get_metric_name(column),
                "cost": claim.cost,
                "metric_column": replaced_columns.get(metric_name, column),
                "cost_column": replaced_columns.get(claim.cost, claim.cost),
                "relation": claim.relation,
                "target": criterion.target,
                "direction": criterion.direction,
                "tuned_target": case.find_tuned_target(criterion)
                if results.judgement.tuned_targets
                else None,
                **comparisons[0].to_columns(),
                "low": low,
                "high": high,
                "searches": len(comparisons) if is_tuned else 0,
                "verdict": decide_verdict(claim.relation, low, high),
                "verdict_halfway": decide_verdict(claim.relation, halfway_ratio.low, halfway_ratio.high),
                "target_halfway": halfway_target,
            }


def _get_first_value(curve: SeedCurve) -> float:
    """A user's metric may be NaN at the first records."""
    return next((value for value in curve.values if not np.isnan(value)), np.nan)


def _get_metric_column(metric_name: str, results: Results) -> str:
    """Return the stored column for `metric_name`. The study's `columns` take precedence over its usual meaning."""
    is_replaced = metric_name in results.study_record.study.columns
    column = metric_name if is_replaced else results.judgement.get_column(metric_name)
    get_choice("metric", column, dict.fromkeys(results.traces))
    return column


def _select_cases(
    cases: list[JudgedCase], labels_by_column: Mapping[str, Iterable[object]]
) -> list[JudgedCase]:
    """Return the `cases` that have one of the listed labels in each column."""
    for column, requested_labels in labels_by_column.items():
        labels_by_text = {str(case.labels[column]): case.labels[column] for case in cases}
        labels = [get_choice(column, str(label), labels_by_text) for label in requested_labels]
        cases = [case for case in cases if case.labels[column] in labels]
    return cases
