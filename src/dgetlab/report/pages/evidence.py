"""Write the page of evidence: for each verdict its target, both methods' costs, their missed seeds and a chart.

Verdicts that share a study, case, metric, cost and target share a chart. The charts have no files, because
rendering one for each target would take longer than judging the claims.
"""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import pandas as pd

from dgetlab.analysis.aggregate import iter_groups, means
from dgetlab.analysis.claims import TIE_MARGIN, MethodCost
from dgetlab.analysis.metrics import get_metric_column
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.report.caveats import describe_caveats, describe_round_caveat
from dgetlab.report.charts.curves import BAND_CAPTION, CaseCurves
from dgetlab.report.charts.model import Chart
from dgetlab.report.claims import JudgedCase, split_cases
from dgetlab.report.labels import capitalize_first, format_parenthetical, format_target
from dgetlab.report.pages.definitions import Definition
from dgetlab.report.pages.html import TEMPLATE_DIRECTORY, EmbeddedChart, write_page
from dgetlab.report.pages.layout import PAGE_FILE, find_varying_columns, get_case_anchor
from dgetlab.report.pages.settings import format_resolved_settings, select_target_runs
from dgetlab.report.pages.tables import format_ratio
from dgetlab.report.pages.verdict_text import (
    RELATION_PHRASES,
    conjugate_verdict,
    format_method_cost,
    get_displayed_columns,
    get_method_cost,
)
from dgetlab.report.style import get_label_formatter, styled, use_coordinates
from dgetlab.results.results import Results

EVIDENCE_FILE = "evidence.html"
CONDITIONS = {  # under which each relation holds
    "fewer": f"below {1 / TIE_MARGIN:g}",
    "as_few": f"at or below {TIE_MARGIN:g}",
    "same": f"between {1 / TIE_MARGIN:g} and {TIE_MARGIN:g}",
}


class Comparison(NamedTuple):
    """The evidence for one verdict."""

    anchor: str
    claim: str
    verdict: str
    statement: str
    costs: pd.DataFrame  # a row for the subject and one for the baseline
    settings: list[str]
    caveat: str


class TargetSection(NamedTuple):
    """The verdicts that share a chart."""

    title: str
    comparisons: list[Comparison]
    chart: EmbeddedChart
    case_url: str


class StudyEvidence(NamedTuple):
    title: str
    sections: list[TargetSection]


def write_evidence_page(
    path: Path,
    judged: pd.DataFrame,
    studies: Mapping[str, Results],
    claims_page: str,
    definitions: Sequence[Definition],
) -> None:
    """Write the page.

    Args:
        path: The HTML file.
        judged: The result of `judge_claims`, with the HTML id of each verdict in the column `anchor`.
        studies: The results by the name of the study.
        claims_page: The relative URL of the page whose cells have the same ids.
        definitions: Those of the judged metrics and costs.
    """
    evidence = []
    for name, rows in judged.groupby("study", sort=False):
        results = studies[name]
        with styled(results.style), use_coordinates(results.study_record.coordinates):
            evidence.append(_build_study_evidence(name, results, rows))
    template = TEMPLATE_DIRECTORY / EVIDENCE_FILE
    write_page(path, template, claims_page=claims_page, studies=evidence, definitions=definitions)


def _build_study_evidence(name: str, results: Results, judged: pd.DataFrame) -> StudyEvidence:
    cases = split_cases(results)
    varying_columns = find_varying_columns(results.traces)
    sections = []
    for case, case_rows in iter_groups(judged, CASE_COLUMNS):
        labels = tuple(case.values())
        case_title = get_label_formatter().format_case(case, varying_columns)
        case_url = f"{quote(name)}/{PAGE_FILE}#{get_case_anchor(list(cases).index(labels))}"
        for _, tuned_rows in case_rows.groupby("tuned_target", sort=False, dropna=False):
            tuned_target = tuned_rows.tuned_target.iloc[0]
            curves = _JudgedCurves(results, cases[labels], None if pd.isna(tuned_target) else tuned_target)
            groups = tuned_rows.groupby(["metric", "cost", "target", "direction"], sort=False, dropna=False)
            sections += [curves.build_section(rows, case_title, case_url) for _, rows in groups]
    label = results.study_record.study.label or ""
    return StudyEvidence(f"Study: {name.replace('_', ' ')}{format_parenthetical(label)}", sections)


class _JudgedCurves:
    """The curves of one case on which verdicts were decided.

    Args:
        results: The study.
        case: One of its cases.
        tuned_target: The target that the curves were tuned for, if the study is tuned for each target.
    """

    def __init__(self, results: Results, case: JudgedCase, tuned_target: float | None) -> None:
        self._results = results
        self._formatter = get_label_formatter()
        self._tuned_target = tuned_target
        traces = [trace.assign(method=method) for method, trace in case.select_traces(tuned_target).items()]
        self._means = means(pd.concat(traces, ignore_index=True), results.judgement.default_metric)
        runs = select_target_runs(results.study_record, case.labels, tuned_target)
        self._runs_by_method = {run.labels.method: run for run in runs}
        self._curves_by_methods: dict[tuple[str, ...], CaseCurves] = {}

    def build_section(self, judged: pd.DataFrame, case_title: str, case_url: str) -> TargetSection:
        """Build the section for rows of `judge_claims` that share a metric, cost, target and direction."""
        first = judged.iloc[0]
        metric, cost = get_displayed_columns(self._results, first.metric, first.cost)
        metric_noun = self._formatter.format_noun(metric)
        criterion = f"{self._formatter.format_noun(cost)} until the {metric_noun} reaches {format_target(first.target)}"
        chart = self._build_chart(
            judged, capitalize_first(criterion), f"{case_title}, {self._results.label}."
        )
        return TargetSection(
            title=f"{case_title}: {criterion}",
            comparisons=[self._build_comparison(row, case_title) for _, row in judged.iterrows()],
            chart=EmbeddedChart(f"{first.anchor}-chart", "", chart),
            case_url=case_url,
        )

    def _build_chart(self, judged: pd.DataFrame, title: str, subtitle: str) -> Chart:
        first = judged.iloc[0]
        methods = tuple(sorted({*judged.subject, *judged.baseline}))
        if methods not in self._curves_by_methods:
            method_means = self._means[self._means.method.isin(methods)]
            self._curves_by_methods[methods] = CaseCurves(method_means, "median")
        curves = self._curves_by_methods[methods]
        column = get_metric_column(first.metric, self._results.traces)
        default_column = self._results.judgement.get_default_column(column)
        panel = curves.build_target_panel(default_column, first.cost, first.target, first.direction)
        metric, cost = get_displayed_columns(self._results, first.metric, first.cost)
        panel.title = ""
        panel.x = panel.x._replace(label=self._formatter.format_column(cost))
        panel.y = panel.y._replace(label=self._formatter.format_column(metric))
        curve_note = (
            f"Each curve is the median over the seeds. {BAND_CAPTION}"
            if first.seeds > 1
            else "Each curve is one seed."
        )
        caption = f"{curve_note} The dotted line is the target."
        return Chart(title, [panel], 1, caption, self._describe_caveats(methods, first.cost), subtitle)

    def _build_comparison(self, row: pd.Series, case_title: str) -> Comparison:
        metric, cost = get_displayed_columns(self._results, row.metric, row.cost)
        subject = self._formatter.format_method(row.subject)
        baseline = self._formatter.format_method(row.baseline)
        sentences = [
            f"{case_title}, {self._results.label}.",
            f"The target for the {self._formatter.format_noun(metric)} is {format_target(row.target)}.",
            f"The ratio {subject} ÷ {baseline} is {format_ratio(row.ratio, row.low, row.high)}, and "
            f"“{RELATION_PHRASES[row.relation]}” needs an interval {CONDITIONS[row.relation]}.",
            *self._describe_limitations(row),
        ]
        method_costs = [get_method_cost(row, role) for role in ("subject", "baseline")]
        costs = {
            "Method": [subject, baseline],
            f"Median {self._formatter.format_noun(cost)}": list(map(format_method_cost, method_costs)),
            "Reached": [
                f"{row.seeds - count}/{row.seeds}" for count in (row.censored, row.baseline_censored)
            ],
            "Missed": list(map(_format_missed_seeds, method_costs)),
        }
        settings = [
            f"{name}: {format_resolved_settings(self._runs_by_method[label])}."
            for label, name in {row.subject: subject, row.baseline: baseline}.items()
            if label in self._runs_by_method
        ]
        return Comparison(
            anchor=row.anchor,
            claim=row.claim,
            verdict=row.verdict,
            statement=" ".join(sentences),
            costs=pd.DataFrame(costs),
            settings=settings,
            caveat=self._describe_caveats([row.subject, row.baseline], row.cost),
        )

    def _describe_limitations(self, row: pd.Series) -> list[str]:
        sentences = []
        if row.low == 0 and math.isinf(row.high) and not (row.censored or row.baseline_censored):
            sentences.append("An interval needs six seeds on which the target is not met from the start.")
        if self._tuned_target not in (None, row.target):
            sentences.append(f"The methods were tuned for the target {format_target(row.tuned_target)}.")
        if row.searches == 1:
            sentences.append("The settings come from one search.")
        elif row.searches > 1:
            sentences.append(
                f"The interval spans {row.searches} searches; the other numbers are the first's."
            )
        if row.verdict_halfway != row.verdict:
            verb = conjugate_verdict(row.verdict_halfway)
            sentences.append(
                f"On the same curves, the claim {verb} at the halfway target {row.target_halfway:.3g}."
            )
        return sentences

    def _describe_caveats(self, methods: Sequence[str], cost: str) -> str:
        runs = [run for label, run in self._runs_by_method.items() if label in methods]
        caveat = describe_caveats(self._results.study_record, runs)
        return f"{caveat} {describe_round_caveat(self._results.traces, [cost])}".strip()


def _format_missed_seeds(method_cost: MethodCost) -> str:
    """Return text such as "seeds 0, 3 (diverged), 4", or "none"."""
    notes = dict.fromkeys(method_cost.diverged_seeds.split(), "diverged")
    notes |= dict.fromkeys(method_cost.runaway_seeds.split(), "ran away")
    seeds = [seed + format_parenthetical(notes.get(seed, "")) for seed in method_cost.missed_seeds.split()]
    noun = "seed" if len(seeds) == 1 else "seeds"
    return f"{noun} {', '.join(seeds)}" if seeds else "none"
