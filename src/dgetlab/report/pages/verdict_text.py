"""Sentences that state and summarize the verdicts on claims."""

import math
from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from typing import NamedTuple

import pandas as pd

from dgetlab.analysis.claims import MethodCost
from dgetlab.analysis.metrics import get_metric_column
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.report.labels import (
    capitalize_first,
    format_number,
    format_parenthetical,
    format_target,
    join_with_and,
)
from dgetlab.results.results import Results

# The singular and the plural verb phrase for each verdict.
VERDICT_PHRASES = {
    "holds": ("holds", "hold"),
    "tie": ("is a tie", "are ties"),
    "fails": ("fails", "fail"),
    "undecided": ("is undecided", "are undecided"),
    "mixed": ("has mixed verdicts", "have mixed verdicts"),
}
NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# Rows that are equal in these columns are one comparison at several targets.
COMPARISON_COLUMNS = ["claim", "study", "metric", *CASE_COLUMNS, "subject", "baseline", "cost", "relation"]
RELATION_PHRASES = {"fewer": "fewer", "as_few": "as few", "same": "the same"}


class VerdictSummary(NamedTuple):
    """The verdicts on one claim under one protocol."""

    verdict: str  # "mixed" unless all comparisons agree
    tally: str  # the number of comparisons with each verdict, or the verdicts by target
    depends_on_target: bool
    halfway_note: str  # empty unless the halfway target changes a verdict that has a single target


def add_target_counts(judged: pd.DataFrame) -> pd.DataFrame:
    """Add the column `target_count`, the number of targets of each row's comparison, to rows of `judge_claims`."""
    return judged.assign(target_count=judged.groupby(COMPARISON_COLUMNS).target.transform("nunique"))


def get_displayed_columns(results: Results, metric: str, cost: str) -> tuple[str, str]:
    """Return the stored columns that a verdict on `metric` and `cost` reads, after the study's `columns`."""
    replaced_columns = results.study_record.study.columns
    column = get_metric_column(metric, results.traces)
    return replaced_columns.get(column, column), replaced_columns.get(cost, cost)


def get_method_cost(row: pd.Series, role: str) -> MethodCost:
    """Return the cost of the "subject" or the "baseline" from a row of `judge_claims`."""
    return MethodCost(*(row[f"{role}_{name}"] for name in MethodCost._fields))


def format_method_cost(method_cost: MethodCost, digits: int = 3) -> str:
    """Return the median cost, such as "37.3k", or its lower bound, such as "≥ 20M"."""
    text = format_number(method_cost.cost_lower_bound, digits)
    is_bound = math.isnan(method_cost.cost) and math.isfinite(method_cost.cost_lower_bound)
    return f"≥\u00a0{text}" if is_bound else text


def conjugate_verdict(verdict: str, subject_count: int = 1) -> str:
    """Return the verb phrase of `verdict` for `subject_count` subjects, such as "is a tie" or "are ties"."""
    singular, plural = VERDICT_PHRASES[verdict]
    return plural if subject_count > 1 else singular


def summarize_verdicts(judged: pd.DataFrame) -> VerdictSummary:
    """Summarize the rows of `add_target_counts` for one claim and one protocol."""
    counts = judged.verdict.value_counts()
    decided = judged[(judged.target_count > 1) & (judged.verdict != "undecided")]
    depends_on_target = bool((decided.groupby(COMPARISON_COLUMNS).verdict.nunique() > 1).any())
    if depends_on_target:
        tally = _describe_verdicts_by_target(judged)
    else:
        tally = ", ".join(
            f"{verdict} in {counts[verdict]}" for verdict in VERDICT_PHRASES if verdict in counts
        )
        if len(counts) == 1:
            tally += f" of {len(judged)}"
        if len(decided) == len(judged):
            tally += ", alike at every target"
    return VerdictSummary(
        verdict=counts.index[0] if len(counts) == 1 else "mixed",
        tally=tally,
        depends_on_target=depends_on_target,
        halfway_note=_describe_halfway_changes(judged),
    )


def _describe_verdicts_by_target(judged: pd.DataFrame) -> str:
    """Return text such as "fails at 0.01 to 0.0001, holds at 0.000001"."""
    first_targets = judged.target.unique()[:2]
    sorted_rows = judged.sort_values("target", ascending=bool(first_targets[0] < first_targets[-1]))
    phrases_by_target = {}
    for target, rows in sorted_rows.groupby("target", sort=False):
        counts = rows.verdict.value_counts()
        if len(counts) == 1:
            phrases_by_target[target] = conjugate_verdict(counts.index[0])
        else:
            phrases = [
                f"{conjugate_verdict(verdict)} in {counts[verdict]}"
                for verdict in VERDICT_PHRASES
                if verdict in counts
            ]
            phrases_by_target[target] = f"{join_with_and(phrases)} of {len(rows)}"
    clauses = []
    for phrase, consecutive_targets in groupby(phrases_by_target, key=phrases_by_target.__getitem__):
        first, *others = map(format_target, consecutive_targets)
        clauses.append(f"{phrase} at {first} to {others[-1]}" if others else f"{phrase} at {first}")
    separator = "; " if any(" and " in clause for clause in clauses) else ", "
    return separator.join(clauses)


def _describe_halfway_changes(judged: pd.DataFrame) -> str:
    changed = judged[(judged.target_count == 1) & (judged.verdict != judged.verdict_halfway)]
    counts = changed.verdict_halfway.value_counts()
    phrases = []
    for verdict in VERDICT_PHRASES:
        if verdict in counts:
            subject = f"{counts[verdict]} of {len(judged)}" if len(judged) > 1 else "it"
            phrases.append(f"{subject} {conjugate_verdict(verdict, counts[verdict])}")
    return f"at the halfway target, {join_with_and(phrases)} instead" if phrases else ""


def describe_claims(summaries: Mapping[str, VerdictSummary], protocol: str | None) -> str:
    """Describe the verdicts under one protocol. Each claim that depends on the target gets its own sentence.

    Args:
        summaries: The summary for the text of each claim.
        protocol: The name of the protocol, or None to omit it.
    """
    prefix = "" if protocol is None else f"{_format_protocol(protocol)}, "
    sentences = [
        capitalize_first(f"{prefix}the claim “{text}” depends on the target: it {summary.tally}.")
        for text, summary in summaries.items()
        if summary.depends_on_target
    ]
    if others := {text: summary for text, summary in summaries.items() if not summary.depends_on_target}:
        sentences.append(_describe_uniform_claims(others, prefix, "other " if sentences else ""))
    return " ".join(sentences)


def _describe_uniform_claims(summaries: Mapping[str, VerdictSummary], prefix: str, qualifier: str) -> str:
    """Name the claims that hold, and count the others. None of `summaries` depends on the target."""
    if len(summaries) == 1:
        ((text, summary),) = summaries.items()
        note = format_parenthetical(summary.halfway_note)
        return capitalize_first(f"{prefix}the claim “{text}” {conjugate_verdict(summary.verdict)}{note}.")
    holding_claims = [
        f"“{text}”{format_parenthetical(summary.halfway_note)}"
        for text, summary in summaries.items()
        if summary.verdict == "holds"
    ]
    counts = Counter(summary.verdict for summary in summaries.values())
    other_counts = [
        f"{_spell_count(counts[verdict])} {conjugate_verdict(verdict, counts[verdict])}"
        for verdict in VERDICT_PHRASES
        if counts[verdict] and verdict != "holds"
    ]
    if not holding_claims:
        return capitalize_first(
            f"{prefix}no {qualifier}claim holds throughout: {join_with_and(other_counts)}."
        )
    subject = f"{_spell_count(len(holding_claims))} of the {_spell_count(len(summaries))} {qualifier}claims"
    verb = conjugate_verdict("holds", len(holding_claims))
    sentence = capitalize_first(f"{prefix}{subject} {verb}: {join_with_and(holding_claims)}.")
    return f"{sentence} {capitalize_first(join_with_and(other_counts))}." if other_counts else sentence


def _spell_count(count: int) -> str:
    return NUMBER_WORDS[count - 1] if count <= len(NUMBER_WORDS) else str(count)


def _format_protocol(protocol: str) -> str:
    """Return an adverbial phrase such as "as described", "when tuned" or "in the study mine"."""
    if protocol.startswith("as "):
        return protocol
    is_participle = protocol.isalpha() and protocol.endswith("ed")
    return f"when {protocol}" if is_participle else f"in the study {protocol}"
