"""Write the page of a study, with its figures, its LaTeX table and its settings paragraph."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dgetlab.analysis.aggregate import iter_groups
from dgetlab.config.yaml_format import format_yaml
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.core.files import write_text
from dgetlab.report.charts.sweeps import build_sweep_charts
from dgetlab.report.labels import join_with_and
from dgetlab.report.pages.cases import CaseReport, NamedChart
from dgetlab.report.pages.costs import CostTables
from dgetlab.report.pages.definitions import define_quantities
from dgetlab.report.pages.final_values import TABLE_NOTE, FinalValueReport
from dgetlab.report.pages.html import TEMPLATE_DIRECTORY, EmbeddedChart, EmbeddedImage, write_page
from dgetlab.report.pages.images import ImageWriter
from dgetlab.report.pages.layout import PAGE_FILE, PageLayout, find_varying_columns, get_case_anchor
from dgetlab.report.pages.paragraph import describe_study, describe_target_settings
from dgetlab.report.pages.run_warnings import collect_warnings
from dgetlab.report.pages.settings import SettingsRow
from dgetlab.report.pages.setup_text import describe_case
from dgetlab.report.pages.tables import explain_settings
from dgetlab.report.render.canvas import describe_missing_glyphs
from dgetlab.report.render.figures import FigureOutput, save_charts_in_background
from dgetlab.report.render.fonts import use_subset_font
from dgetlab.report.render.latex import describe_latex_characters, escape_latex, write_latex
from dgetlab.report.style import get_label_formatter, styled, use_coordinates
from dgetlab.results.results import Results, select_case_rows
from dgetlab.results.style import Style

CONFIG_FILE = "config.yaml"
FIGURE_DIRECTORY = "figures"
PNG_CHART_SUFFIXES = ("", "frontier", "fastest", "rates")  # the other charts are written as PDF only
MAX_STEM_LENGTH = 100


class CaseSection(NamedTuple):
    """The variables of templates/study.html for one case."""

    anchor: str
    title: str
    setup: str
    caveat: str
    is_tuned_per_target: bool
    rate_charts: list[EmbeddedChart]
    rate_sentences: list[str]
    main_charts: list[EmbeddedChart]
    final_tables: list[pd.DataFrame]
    cost_tables: dict[str, pd.DataFrame]  # by their note
    cost_charts: list[EmbeddedChart]
    settings_rows: list[SettingsRow]
    settings_note: str
    secondary_charts: list[EmbeddedChart]
    tuning_image: EmbeddedImage | None = None


def write_report(
    results: Results,
    output_directory: Path,
    style: Style | None = None,
    claims_page: str | None = None,
    processes: int = 1,
    writes_figures: bool = True,
) -> list[str]:
    """Write the page of a study, its figures, and its text and LaTeX files.

    Args:
        results: The study.
        output_directory: The directory of the page.
        style: The style to use in place of `results.style`.
        claims_page: The relative URL of the claims page, if the page should link to it.
        processes: The number of processes that render the charts.
        writes_figures: If False, the charts get no files, and the page links to no file, so that it can be embedded.

    Returns:
        The warnings that the page shows.
    """
    with styled(style or results.style), use_coordinates(results.study_record.coordinates):
        report = _StudyReport(results, output_directory, writes_figures)
        with save_charts_in_background(report.figure_outputs, processes) as missing_glyphs:
            with use_subset_font():
                report.write_images()
            paragraph = describe_study(results)
            latex_characters = report.write_documents(paragraph)
        warnings = [
            *collect_warnings(results),
            *describe_missing_glyphs(missing_glyphs | report.images.missing_glyphs),
            *describe_latex_characters(latex_characters),
        ]
        report.write_page(paragraph, warnings, claims_page)
    return warnings


class _StudyReport:
    """Builds the page, and collects its charts in `figure_outputs`. `write_images` must precede `write_page`."""

    def __init__(self, results: Results, output_directory: Path, writes_figures: bool) -> None:
        self._results = results
        self._writes_figures = writes_figures
        self._output_directory = output_directory
        self._layout = layout = PageLayout(results)
        self._final_values = FinalValueReport(
            results, [*layout.metrics, *layout.other_metrics], [*layout.costs, *layout.other_costs]
        )
        self._cost_tables = CostTables(results)
        self.figure_outputs: list[FigureOutput] = []
        self.images = ImageWriter(output_directory, FIGURE_DIRECTORY, writes_figures)
        self._cases = [
            CaseReport(results, self._layout, labels, means)
            for labels, means in iter_groups(results.means, CASE_COLUMNS)
        ]
        self._stems = _make_file_stems(
            self._cases, [*CASE_COLUMNS[:3], *find_varying_columns(results.traces)]
        )
        self._sections = [
            self._build_section(case, get_case_anchor(index), self._stems[index])
            for index, case in enumerate(self._cases)
        ]
        sweep_charts = (
            (str(number), chart) for number, chart in enumerate(build_sweep_charts(results), start=1)
        )
        self._sweep_charts = self._embed_charts(sweep_charts, "sweep", "_sweep")

    def write_images(self) -> None:
        """Write the figures that the page includes as images."""
        results = self._results
        self._sections = [
            section._replace(tuning_image=self._write_tuning_image(case, stem))
            for section, case, stem in zip(self._sections, self._cases, self._stems, strict=True)
        ]
        self._heat_maps = self.images.write_heat_maps(results)
        self._spreads = self._final_values.write_spreads(self.images)
        self._summary_image = self.images.write_summaries(results.study_record.runs)

    def write_documents(self, paragraph: str) -> set[str]:
        """Write the text and LaTeX files. Return the characters that `write_latex` reports."""
        directory = self._output_directory
        settings_text = "\n\n".join([paragraph, *describe_target_settings(self._results)])
        write_text(directory / "settings.txt", settings_text + "\n")
        if config := self._results.study_record.config:
            write_text(directory / CONFIG_FILE, format_yaml(config, is_compact=True))
        return (
            write_latex(directory / "settings.tex", escape_latex(settings_text) + "\n")
            | self._cost_tables.write_files(directory, self._cases)
            | self._final_values.write_files(directory)
        )

    def write_page(self, paragraph: str, warnings: list[str], claims_page: str | None) -> None:
        """Write the HTML file."""
        results = self._results
        record = results.study_record
        study = record.study
        write_page(
            self._output_directory / PAGE_FILE,
            TEMPLATE_DIRECTORY / "study.html",
            name=study.name.replace("_", " ") + (f" ({study.label})" if study.label else ""),
            note=study.note,
            caveat=study.caveat,
            claims_page=claims_page,
            links_files=self._writes_figures,
            warnings=warnings,
            methods=join_with_and(map(get_label_formatter().format_method, results.costs.method.unique())),
            sweep_charts=self._sweep_charts,
            heat_maps=self._heat_maps,
            spreads=self._spreads,
            final_note=TABLE_NOTE,
            cases=self._sections,
            cost_note=self._cost_tables.describe(),
            has_replaced_columns=self._layout.has_replaced_columns,
            config_file=record.config and CONFIG_FILE,
            definitions=define_quantities(record, self._layout.columns, get_label_formatter()),
            has_rates=len(results.rates) > 0,
            has_crossovers=len(results.crossovers) > 0,
            paragraph=paragraph,
            has_rows=record.runs[0].settings.has_rows,
            summary_image=self._summary_image,
        )

    def _build_section(self, case: CaseReport, anchor: str, stem: str) -> CaseSection:
        rate_sentences = case.describe_rates()
        rate_charts = [("rates", case.build_rate_chart())] if rate_sentences else []
        return CaseSection(
            anchor=anchor,
            title=case.title,
            setup=describe_case(case.runs[0]),
            caveat=case.caveat,
            is_tuned_per_target=case.is_tuned_per_target,
            rate_charts=self._embed_charts(rate_charts, anchor, stem),
            rate_sentences=rate_sentences,
            main_charts=self._embed_charts(case.build_main_charts(), anchor, stem),
            final_tables=self._final_values.get_tables(case.labels),
            cost_tables=self._cost_tables.build_tables(case),
            cost_charts=self._embed_charts(case.build_cost_charts(), anchor, stem),
            settings_rows=case.build_settings_rows(),
            settings_note=" ".join(explain_settings(case.runs)),
            secondary_charts=self._embed_charts(case.build_secondary_charts(), f"{anchor}-other", stem),
        )

    def _write_tuning_image(self, case: CaseReport, stem: str) -> EmbeddedImage | None:
        if self._results.study_record.study.pinned or any(run.is_pinned for run in case.runs):
            return None  # a pinned run stores only its chosen candidate
        tuning = select_case_rows(self._results.hardest_view.tuning, case.labels)
        title = f"{case.title}, target {case.target:g}" if case.is_tuned_per_target else case.title
        return self.images.write_tuning(tuning, title, f"{stem}.tuning")

    def _embed_charts(self, charts: Iterable[NamedChart], anchor: str, stem: str) -> list[EmbeddedChart]:
        """Add `charts` to `figure_outputs`, and return them with their anchors and paths."""
        embedded_charts = []
        for suffix, chart in charts:
            relative_stem = f"{FIGURE_DIRECTORY}/{stem}.{suffix}" if suffix else f"{FIGURE_DIRECTORY}/{stem}"
            formats = ("png", "pdf") if suffix in PNG_CHART_SUFFIXES else ("pdf",)
            if self._writes_figures:
                self.figure_outputs.append(
                    FigureOutput(chart, self._output_directory / relative_stem, formats)
                )
            linked_stem = relative_stem if self._writes_figures else ""
            embedded_charts.append(EmbeddedChart(f"{anchor}-{suffix or 'curves'}", linked_stem, chart))
        return embedded_charts


def _make_file_stems(cases: list[CaseReport], columns: list[str]) -> list[str]:
    """Return an ASCII file name for each case from its labels in `columns`. If any collide, all are numbered."""
    templates = {"nodes": "{} nodes", "weights": "{} weights"}
    stems = []
    for case in cases:
        name = " ".join(templates.get(column, "{}").format(case.labels[column]) for column in columns)
        stems.append(re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:MAX_STEM_LENGTH])
    are_unique = len({stem.lower() for stem in stems if stem}) == len(stems)
    return stems if are_unique else [f"{number}_{stem}" for number, stem in enumerate(stems, start=1)]
