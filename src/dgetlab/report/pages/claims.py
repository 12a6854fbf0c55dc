"""Write the claims page: a summary, a table of the verdicts, and the comparisons of each claim."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote

import pandas as pd

from dgetlab.analysis.claims import TIE_MARGIN
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.report.caveats import describe_round_caveat
from dgetlab.report.labels import (
    LabelFormatter,
    format_count,
    format_failure_counts,
    format_target,
    join_with_and,
)
from dgetlab.report.pages.definitions import Definition, define_quantities
from dgetlab.report.pages.evidence import EVIDENCE_FILE, write_evidence_page
from dgetlab.report.pages.html import TEMPLATE_DIRECTORY, write_page
from dgetlab.report.pages.layout import find_varying_columns
from dgetlab.report.pages.tables import format_ratio
from dgetlab.report.pages.verdict_text import (
    RELATION_PHRASES,
    VerdictSummary,
    add_target_counts,
    conjugate_verdict,
    describe_claims,
    format_method_cost,
    get_displayed_columns,
    get_method_cost,
    summarize_verdicts,
)
from dgetlab.results.results import Results

# Comparisons that are equal in these columns differ in their baseline, and share a row of a section's table.
ROW_COLUMNS = ["study", "metric", "target", *CASE_COLUMNS, "subject", "cost", "relation"]


class ProtocolColumn(NamedTuple):
    """One column of the table of verdicts: the studies that share a label."""

    name: str
    notes: list[str]
    caveats: list[str]


class ComparisonCell(NamedTuple):
    """The comparison with one baseline."""

    anchor: str  # the id of the cell, and of its evidence
    verdict: str
    details: str


class ComparisonRow(NamedTuple):
    """The comparisons of one subject for one case, metric, target and cost."""

    labels: list[str]  # for each of the section's `headings`
    cells: dict[str, ComparisonCell]  # by the display name of the baseline


class ClaimSection(NamedTuple):
    """The comparisons of one claim under one protocol."""

    anchor: str
    protocol: str
    caveats: list[str]
    summary: VerdictSummary
    explanation: str
    headings: list[str]
    baselines: list[str]
    rows: list[ComparisonRow]


def write_claims_page(
    path: Path,
    judged: pd.DataFrame,
    studies: Mapping[str, Results],
    template: Path = TEMPLATE_DIRECTORY / "claims.html",
    **variables: object,
) -> None:
    """Write the claims page, and beside it `EVIDENCE_FILE`, to which each verdict links.

    Args:
        path: The HTML file. Each study's page is expected in a subdirectory beside it.
        judged: The result of `judge_claims`.
        studies: The results by the name of the study.
        template: A Jinja template that is or extends claims.html.
        variables: Further variables for `template`.
    """
    judged = add_target_counts(judged)
    judged["anchor"] = [f"verdict{number}" for number in range(1, len(judged) + 1)]
    protocols = {
        name: ProtocolColumn(
            str(name), _collect_remarks("note", rows, studies), _collect_remarks("caveat", rows, studies)
        )
        for name, rows in judged.groupby("protocol", sort=False)
    }
    claims: dict[str, dict[str, ClaimSection]] = {}
    for claim_number, (text, claim_rows) in enumerate(judged.groupby("claim", sort=False), start=1):
        claims[text] = {}
        for name, rows in claim_rows.groupby("protocol", sort=False):
            anchor = f"claim{claim_number}-{list(protocols).index(name) + 1}"
            claims[text][name] = _build_section(anchor, rows, studies)
    answers = []
    for name in protocols:
        summaries = {text: sections[name].summary for text, sections in claims.items() if name in sections}
        answers.append(describe_claims(summaries, name if len(protocols) > 1 else None))
    definitions = _define_judged_quantities(judged, studies)
    write_evidence_page(path.with_name(EVIDENCE_FILE), judged, studies, quote(path.name), definitions)
    write_page(
        path,
        template,
        claims_page=None,
        evidence_page=EVIDENCE_FILE,
        protocols=list(protocols.values()),
        claims=claims,
        answers=answers,
        definitions=definitions,
        margin=TIE_MARGIN,
        changed=(judged.verdict != judged.verdict_halfway).sum(),
        total=len(judged),
        **variables,
    )


def _create_formatter(results: Results) -> LabelFormatter:
    return LabelFormatter(results.style.names, results.study_record.coordinates)


def _collect_remarks(
    key: Literal["note", "caveat"], judged: pd.DataFrame, studies: Mapping[str, Results]
) -> list[str]:
    """Return the distinct texts of the studies in `judged`. One that only some of them have starts with their names."""
    texts = {name: getattr(studies[name].study_record.study, key) for name in judged.study.unique()}
    remarks = []
    for text in filter(None, dict.fromkeys(texts.values())):
        names = [name for name in texts if texts[name] == text]
        remarks.append(text if len(names) == len(texts) else f"In {join_with_and(names)}: {text}")
    return remarks


def _define_judged_quantities(judged: pd.DataFrame, studies: Mapping[str, Results]) -> list[Definition]:
    definitions = []
    for name, metric, cost in judged[["study", "metric", "cost"]].drop_duplicates().to_numpy():
        results = studies[name]
        columns = get_displayed_columns(results, metric, cost)
        definitions += define_quantities(results.study_record, columns, _create_formatter(results))
    return sorted(set(definitions))


def _build_section(anchor: str, judged: pd.DataFrame, studies: Mapping[str, Results]) -> ClaimSection:
    varying_columns = find_varying_columns(judged)
    headings = ["Case", "Judged on", "Target"]
    if judged.study.nunique() > 1:
        headings.append("Study")
    if len(judged.drop_duplicates(["subject", "cost", "relation"])) > 1:
        headings.append("Comparison")
    # Entries that differ only in `direction` or `repeats` have equal keys, and still get a row each.
    occurrences = judged.groupby([*ROW_COLUMNS, "baseline"], dropna=False).cumcount()
    rows = []
    subjects = []
    costs = []
    for _, comparisons in judged.groupby([*ROW_COLUMNS, occurrences], sort=False, dropna=False):
        first = comparisons.iloc[0]
        formatter = _create_formatter(studies[first.study])
        metric_column, cost_column = get_displayed_columns(studies[first.study], first.metric, first.cost)
        subjects.append(formatter.format_method(first.subject))
        costs.append(formatter.format_noun(cost_column))
        labels = {
            "Case": formatter.format_case(first[CASE_COLUMNS].to_dict(), varying_columns),
            "Judged on": formatter.format_column(metric_column),
            "Target": format_target(first.target),
            "Study": first.study,
            "Comparison": f"{subjects[-1]} needs {RELATION_PHRASES[first.relation]} {costs[-1]}",
        }
        cells = {
            formatter.format_method(row.baseline): _build_cell(row, formatter)
            for _, row in comparisons.iterrows()
        }
        rows.append(ComparisonRow([labels[heading] for heading in headings], cells))
    round_caveats = {
        describe_round_caveat(studies[str(name)].traces, set(study_rows.cost))
        for name, study_rows in judged.groupby("study")
    }
    return ClaimSection(
        anchor=anchor,
        protocol=judged.protocol.iloc[0],
        caveats=[*_collect_remarks("caveat", judged, studies), *filter(None, round_caveats)],
        summary=summarize_verdicts(judged),
        explanation=_explain_ratios(subjects, costs, set(judged.searches)),
        headings=headings,
        baselines=list(dict.fromkeys(name for row in rows for name in row.cells)),
        rows=rows,
    )


def _explain_ratios(subjects: Iterable[str], costs: Iterable[str], search_counts: set[int]) -> str:
    text = (
        f"The cost is the {join_with_and(costs)}. Each ratio is that of {join_with_and(subjects)} divided by the "
        "baseline's, with its 95% interval. The median costs of the two methods follow it."
    )
    if search_counts == {1}:
        text += " The settings come from one search, which another might not repeat."
    elif len(search_counts) > 1:
        text += " The evidence for each verdict says how many searches for the settings it rests on."
    elif search_counts != {0}:
        text += f" The interval spans {max(search_counts)} searches for the settings."
    return text


def _build_cell(row: pd.Series, formatter: LabelFormatter) -> ComparisonCell:
    costs = " against ".join(
        format_method_cost(get_method_cost(row, role)) for role in ("subject", "baseline")
    )
    details = [format_ratio(row.ratio, row.low, row.high), costs]
    for method, missed_count in (row.subject, row.censored), (row.baseline, row.baseline_censored):
        if missed_count:
            details.append(
                f"{formatter.format_method(method)} missed on {format_count(missed_count, 'seed')}"
            )
    details += format_failure_counts(row, include_total=False)
    if row.target_count == 1 and row.verdict != row.verdict_halfway:
        details.append(
            f"{conjugate_verdict(row.verdict_halfway)} at the halfway target {row.target_halfway:.3g}"
        )
    return ComparisonCell(row.anchor, row.verdict, "; ".join(details))
