"""The tables of costs to a target on the page of a study, and their LaTeX file."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from dgetlab.core.files import write_csv
from dgetlab.report.caveats import describe_caveats, describe_round_caveat
from dgetlab.report.labels import join_with_and
from dgetlab.report.pages.cases import CaseReport
from dgetlab.report.pages.tables import build_cost_table
from dgetlab.report.render.latex import format_table, write_latex
from dgetlab.report.style import get_label_formatter
from dgetlab.results.results import Results, build_results, select_case_rows


class CostTables:
    """Builds the tables. A study with `columns` has two: by those, as in its verdicts, and by the usual ones."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._costs_by_note = {"": results.costs}
        self._judged_costs = None
        if replaced_columns := results.study_record.study.columns:
            format_noun = get_label_formatter().format_noun
            usual_names = join_with_and(map(format_noun, replaced_columns))
            replacements = join_with_and(map(format_noun, replaced_columns.values()))
            self._judged_costs = build_results(results.as_judged, results.study_record).costs
            self._costs_by_note = {
                f"by the {replacements}, as in the charts and verdicts": self._judged_costs,
                f"by the usual {usual_names}": results.costs,
            }

    def describe(self) -> str:
        """Return the sentences that define the entries."""
        formatter = get_label_formatter()
        metric = formatter.format_noun(self._results.judgement.metric)
        if self._results.judgement.default_metric in self._results.study_record.study.columns:
            metric = "metric that the table's title names"
        reference = formatter.format_method(self._results.costs.reference.iloc[0])
        return (
            f"Each cost is the median over the seeds, until the typical level of the "
            f"{metric} reaches the target; single iterates may still spike past it. "
            "Of two middle seeds, the median is the higher. "
            f"Each ratio is the cost of {reference} divided by that of the row's method, paired "
            f"by seed, with its 95% interval. Below 1, {reference} is the cheaper. "
            f"{describe_round_caveat(self._results.traces, ['rounds'])}"
        ).strip()

    def build_tables(self, case: CaseReport) -> dict[str, pd.DataFrame]:
        """Return the tables of `case` by the phrase that tells them apart, which is empty if there is only one."""
        return {
            note: build_cost_table(select_case_rows(costs, case.labels))
            for note, costs in self._costs_by_note.items()
        }

    def write_files(self, output_directory: Path, cases: Iterable[CaseReport]) -> set[str]:
        """Write cost_to_target.tex, and judged_cost_to_target.csv for a study with `columns`.

        Returns:
            The characters that `write_latex` reports.
        """
        blocks = {}
        for case in cases:
            for note, all_costs in self._costs_by_note.items():
                costs = select_case_rows(all_costs, case.labels)
                for target in (
                    costs.target.unique() if case.is_tuned_per_target else [case.choose_target(costs)]
                ):
                    title = "; ".join(filter(None, [case.title, f"target {target:g}", note]))
                    blocks[title] = build_cost_table(costs[costs.target == target]).drop(columns="Target")
        record = self._results.study_record
        caption = f"{self.describe()} {describe_caveats(record, record.runs)}".strip()
        if self._judged_costs is not None:
            write_csv(output_directory / "judged_cost_to_target.csv", self._judged_costs)
        return write_latex(output_directory / "cost_to_target.tex", format_table(blocks, caption))
