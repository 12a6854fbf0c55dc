"""The final values of a study: its tables as mean ± standard deviation, and the figure of their spread."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dgetlab.analysis.aggregate import iter_groups
from dgetlab.analysis.final_values import get_final_values, summarize_seeds
from dgetlab.core.columns import CASE_COLUMNS, STALENESS
from dgetlab.core.files import write_csv
from dgetlab.report.caveats import describe_caveats
from dgetlab.report.labels import format_count, format_failure_counts, format_number, join_with_limit
from dgetlab.report.pages.images import CaptionedImage, ImageWriter
from dgetlab.report.pages.layout import find_varying_columns
from dgetlab.report.render.distribution_figures import render_spreads
from dgetlab.report.render.latex import format_table, write_latex
from dgetlab.report.render.text import format_power_of_ten
from dgetlab.report.style import get_label_formatter
from dgetlab.results.results import Results

FILE_STEM = "final_values"
MAX_METRICS_PER_TABLE = 3  # more would not fit a printed page
MAX_CASES_PER_FIGURE = 12
MIN_DIGITS = 3  # significant digits of a mean
MAX_DIGITS = 6
TABLE_NOTE = (
    "Each value is the mean over the seeds at the last iterate, ± the sample standard deviation. "
    "Seeds that diverged are excluded, and those that ran away are included."
)
SPREAD_CAPTION = (
    "Each point is one seed at its last iterate. A box spans the middle half of the seeds and marks their median, "
    "and its whiskers span all of them."
)


def format_mean_and_deviation(mean: float, deviation: float) -> str:
    """Return text such as "0.3241 ± 0.0012" or "(4.50 ± 0.82)×10⁻⁵". A `deviation` of NaN is omitted."""
    if not np.isfinite(mean):
        return "–" if np.isnan(mean) else f"{'−' if mean < 0 else ''}∞"
    has_deviation = 0 < deviation < np.inf
    magnitude = math.floor(math.log10(abs(mean) or (deviation if has_deviation else 1)))
    # The mean ends at the second significant digit of the deviation.
    digits = magnitude - math.floor(math.log10(deviation)) + 2 if has_deviation else MIN_DIGITS + 1
    exponent = 0 if -3 < magnitude < 4 else magnitude
    decimals = max(0, min(max(digits, MIN_DIGITS), MAX_DIGITS) - 1 - magnitude + exponent)
    mean_text, deviation_text = (f"{value / 10.0**exponent:.{decimals}f}" for value in (mean, deviation))
    if np.isnan(deviation):
        return f"{mean_text}×{format_power_of_ten(exponent)}" if exponent else mean_text
    text = f"{mean_text}\u00a0±\u00a0{deviation_text if has_deviation else format_number(deviation)}"
    return f"({text})×{format_power_of_ten(exponent)}" if exponent else text


class FinalValueReport:
    """Builds the final-value tables and the figures of the spread.

    In a study that is tuned for each target, only the CSV file covers the targets other than the hardest.

    Args:
        results: The study.
        metrics: The metric columns of the formatted tables.
        costs: Their cost columns.
    """

    def __init__(self, results: Results, metrics: Sequence[str], costs: Sequence[str]) -> None:
        judgement = results.judgement
        self._results = results
        self._formatter = get_label_formatter()
        self._metrics = [name for name in metrics if name != STALENESS]
        self._costs = list(dict.fromkeys(costs))
        self._varying_columns = find_varying_columns(results.traces)
        seeds = get_final_values(judgement.remove_labels(results.traces), judgement.default_metric)
        self._seeds = judgement.add_labels(seeds)
        self._summary = summarize_seeds(self._seeds)
        self._tables_by_case = {
            tuple(case.values()): self._build_tables(rows) for case, rows in self._iter_cases(self._summary)
        }

    def get_tables(self, case: Mapping[str, Any]) -> list[pd.DataFrame]:
        """Return the formatted tables of one case: those of the metrics, and then that of the costs."""
        return self._tables_by_case[tuple(case[column] for column in CASE_COLUMNS)]

    def write_files(self, output_directory: Path) -> set[str]:
        """Write the CSV and the LaTeX file. Return the characters that `write_latex` reports."""
        write_csv(output_directory / f"{FILE_STEM}.csv", self._summary)
        blocks = {}
        for labels, tables in self._tables_by_case.items():
            title = self._format_title(dict(zip(CASE_COLUMNS, labels, strict=True)))
            blocks[title] = pd.concat([tables[0], *(table.iloc[:, 2:] for table in tables[1:])], axis=1)
        caption = f"Final values{self._describe_view()}. {TABLE_NOTE} {self._describe_caveats()}".strip()
        source = format_table(blocks, caption, columns_per_part=MAX_METRICS_PER_TABLE)
        return write_latex(output_directory / f"{FILE_STEM}.tex", source)

    def write_spreads(self, images: ImageWriter) -> list[CaptionedImage]:
        """Write the figures of each seed's final value of the study's metric. One seed has no spread, and gets none."""
        if self._seeds.seed.nunique() == 1:
            return []
        metric = self._results.judgement.metric
        metric_noun = self._formatter.format_noun(metric)
        title = f"The final {metric_noun} of each seed{self._describe_view()}"
        written_images = []
        cases = batched(self._iter_cases(self._seeds), MAX_CASES_PER_FIGURE, strict=False)
        for number, batch in enumerate(cases, start=1):
            points_by_title = {
                self._format_title(case): rows.assign(value=rows[metric].where(rows.status != "diverged"))
                for case, rows in batch
            }
            points = pd.concat(points_by_title.values())
            row_labels = {method: self._formatter.format_method(method) for method in points.method.unique()}
            note = f"{self._describe_missing_points(points)} {self._describe_caveats()}".strip()
            figure = render_spreads(
                points_by_title, row_labels, self._formatter.format_column(metric), title, note
            )
            table = points[[*CASE_COLUMNS, "method", "seed", "status"]].assign(drawn=points.value)
            image = images.write_figure(figure, table, f"_spread.{number}", title)
            written_images.append(CaptionedImage(image, SPREAD_CAPTION))
        return written_images

    def _iter_cases(self, table: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
        """Yield the labels of each case, and its rows of `table` for its hardest target."""
        judgement = self._results.judgement
        for case, rows in iter_groups(table, CASE_COLUMNS):
            target = judgement.get_hardest_target(case["dataset"], case["objective"])
            yield case, judgement.select_curves(rows, target)

    def _build_tables(self, summary: pd.DataFrame) -> list[pd.DataFrame]:
        leading_cells: dict[str, dict[str, str]] = {}
        cells: dict[str, list[str]] = {}
        for row in summary.itertuples():
            seeds = ", ".join([str(row.seeds), *format_failure_counts(row, include_total=False)])
            name = self._formatter.format_method(row.method, getattr(row, "uses_server", False))
            leading_cells[row.method] = {"Method": name, "Seeds": seeds}
            format_cell = _format_cost if row.quantity in self._costs else format_mean_and_deviation
            cells.setdefault(row.quantity, []).append(format_cell(row.mean, row.std))
        leading_columns = pd.DataFrame(leading_cells.values())
        metrics_per_table = math.ceil(
            len(self._metrics) / math.ceil(len(self._metrics) / MAX_METRICS_PER_TABLE)
        )
        return [
            pd.concat([leading_columns, self._label_columns(cells, names)], axis=1)
            for names in (*batched(self._metrics, metrics_per_table, strict=False), self._costs)
        ]

    def _label_columns(self, cells: Mapping[str, list[str]], names: Sequence[str]) -> pd.DataFrame:
        labels = list(map(self._formatter.format_column, names))
        return pd.DataFrame({name: cells[name] for name in names}).set_axis(labels, axis=1)

    def _format_title(self, case: Mapping[str, Any]) -> str:
        return self._formatter.format_case(case, self._varying_columns)

    def _describe_view(self) -> str:
        return ", as tuned for the hardest target" if self._results.judgement.tuned_targets else ""

    def _describe_caveats(self) -> str:
        record = self._results.hardest_view.study_record
        return describe_caveats(record, record.runs)

    def _describe_missing_points(self, points: pd.DataFrame) -> str:
        counts = points.method[~np.isfinite(points.value)].value_counts(sort=False)
        phrases = [
            f"{format_count(count, 'seed')} of {self._formatter.format_method(method)}"
            for method, count in counts.items()
        ]
        return (
            f"Not drawn, since they diverged or have no value: {join_with_limit(phrases)}." if phrases else ""
        )


def _format_cost(mean: float, deviation: float) -> str:
    """Format a cost as the cost table does, with a deviation only if the seeds differ."""
    if np.isnan(mean):
        return "–"
    return format_number(mean) + (f"\u00a0±\u00a0{format_number(deviation, 2)}" if deviation > 0 else "")
