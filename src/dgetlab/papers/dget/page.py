"""The paper's parts of the claims page: its figures, their ablation, its theory and its definitions of cost."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypedDict
from urllib.parse import quote

import pandas as pd

from dgetlab.cache import paths
from dgetlab.core.columns import CASE_COLUMNS, LOSS_AT_MEAN
from dgetlab.papers.dget import rates
from dgetlab.papers.dget.accuracy import build_accuracy_chart, describe_tuned_verdict
from dgetlab.papers.dget.definitions import tabulate_changed_verdicts
from dgetlab.papers.dget.figure_files import read_curves
from dgetlab.papers.dget.layout import find_figure_number
from dgetlab.papers.dget.protocol_figures import build_figures
from dgetlab.papers.dget.published import ablation
from dgetlab.papers.dget.published.charts import build_charts
from dgetlab.papers.dget.published.values import Agreement, measure_agreement
from dgetlab.papers.dget.report_specs import PageSpec, ProtocolFiles, PublishedFiles
from dgetlab.papers.dget.theory.checks import TheorySummary, summarize_verdicts
from dgetlab.report.charts.model import Chart
from dgetlab.report.pages.final_values import FinalValueReport
from dgetlab.report.pages.html import EmbeddedChart
from dgetlab.report.pages.layout import get_case_anchor
from dgetlab.report.style import get_label_formatter, styled, use_coordinates
from dgetlab.results.results import Results

TEMPLATE_FILE = Path(__file__).with_name("templates") / "dget.html"


class LinkedChart(NamedTuple):
    chart: EmbeddedChart
    case_url: str  # of its case in its study's page


class PublishedSection(NamedTuple):
    figures: list[EmbeddedChart]
    agreement: Agreement
    ablation: EmbeddedChart
    ratio_table: pd.DataFrame
    gap_ratio_ranges: list[str]  # for each setting of the ablation


class AccuracySection(NamedTuple):
    protocol: str
    verdict: dict[str, str]  # by cost
    figures: list[EmbeddedChart]


class PaperSections(NamedTuple):
    """The value `paper` of the template."""

    theory: TheorySummary | None
    published: PublishedSection | None
    accuracy: AccuracySection | None
    figure3: EmbeddedChart
    protocol_figures: dict[str, list[LinkedChart]]  # by the protocol's label
    changed_verdicts: pd.DataFrame
    heterogeneous_study: str | None
    heterogeneous_tables: dict[str, pd.DataFrame]  # by the title of the case


class PageAdditions(TypedDict, total=False):
    """Keyword arguments of `write_claims_page`."""

    template: Path
    paper: PaperSections


def build_page_additions(
    page: PageSpec, studies: Mapping[str, Results], check_files: list[str], verdicts: pd.DataFrame
) -> PageAdditions:
    """Build the template and the sections that this paper adds to the claims page.

    Args:
        page: The planned figures and studies.
        studies: The results of at least `page.study_names`, by name.
        check_files: The path of the theory's checks.csv, or no path if the config has no `theory`.
        verdicts: The result of `add_verdicts_by_definition`.
    """
    with styled(page.style):
        figure3 = _embed_chart(page.figure3_stem, rates.build_chart())
        published = _build_published_section(page.published) if page.published else None
    accuracy_files = next((files for files in page.protocols if files.accuracy_stems), None)
    heterogeneous_study = page.heterogeneous_study
    sections = PaperSections(
        theory=summarize_verdicts(pd.read_csv(check_files[0])) if check_files else None,
        published=published,
        accuracy=_build_accuracy_section(accuracy_files, studies) if accuracy_files else None,
        figure3=figure3,
        protocol_figures={
            studies[files.samples_study].label: _build_linked_charts(files, page.methods, studies)
            for files in page.protocols
        },
        changed_verdicts=tabulate_changed_verdicts(verdicts),
        heterogeneous_study=heterogeneous_study,
        heterogeneous_tables=_tabulate_final_values(studies[heterogeneous_study])
        if heterogeneous_study
        else {},
    )
    return PageAdditions(template=TEMPLATE_FILE, paper=sections)


def list_figure_numbers(verdicts: pd.DataFrame) -> list[int]:
    """Return the number of the figure that shows the data set, objective and metric of each row of `verdicts`."""
    problem_indices = verdicts.groupby(["dataset", "objective"], sort=False).ngroup()
    return list(map(find_figure_number, problem_indices, verdicts.metric, strict=True))


def _embed_chart(stem: str, chart: Chart) -> EmbeddedChart:
    """`stem` is the path of the chart's files without a suffix. The anchor is its part below the figures' root."""
    relative_stem = Path(os.path.relpath(stem, paths.RESULTS))
    anchor = "-".join(part for part in relative_stem.parts[-2:] if not part.endswith("_figures"))
    return EmbeddedChart(anchor, relative_stem.as_posix(), chart)


def _build_published_section(files: PublishedFiles) -> PublishedSection:
    curves = read_curves(files.curves)
    ablation_curves = read_curves(files.ablation_curves)
    ratios = ablation.compute_baseline_ratios(ablation_curves)
    return PublishedSection(
        figures=list(map(_embed_chart, files.stems, build_charts(curves), strict=True)),
        agreement=measure_agreement(curves),
        ablation=_embed_chart(files.ablation_stem, ablation.build_ablation_chart(ablation_curves)),
        ratio_table=ablation.tabulate_psgd_ratios(ratios),
        gap_ratio_ranges=ablation.format_gap_ratio_ranges(ratios),
    )


def _build_accuracy_section(files: ProtocolFiles, studies: Mapping[str, Results]) -> AccuracySection:
    samples_results = studies[files.samples_study]
    rounds_results = studies[files.rounds_study]
    with styled(samples_results.style):
        charts = [build_accuracy_chart(samples_results), build_accuracy_chart(rounds_results)]
        return AccuracySection(
            protocol=samples_results.label,
            verdict=describe_tuned_verdict(samples_results, rounds_results),
            figures=list(map(_embed_chart, files.accuracy_stems, charts, strict=True)),
        )


def _build_linked_charts(
    files: ProtocolFiles, methods: list[str], studies: Mapping[str, Results]
) -> list[LinkedChart]:
    samples_results = studies[files.samples_study]
    study_url = f"{quote(files.samples_study)}/report.html"
    with styled(samples_results.style):
        figures = build_figures(samples_results, studies[files.rounds_study], methods)
        return [
            LinkedChart(_embed_chart(stem, figure.chart), f"{study_url}#{get_case_anchor(figure.case_index)}")
            for stem, figure in zip(files.stems, figures, strict=True)
        ]


def _tabulate_final_values(results: Results) -> dict[str, pd.DataFrame]:
    tables = {}
    with styled(results.style), use_coordinates(results.study_record.coordinates):
        final_values = FinalValueReport(results, [LOSS_AT_MEAN, "gap", "consensus"], ["samples", "rounds"])
        for case in results.cases:
            labels = dict(zip(CASE_COLUMNS, case, strict=True))
            title = get_label_formatter().format_case(labels, ["partition"])
            tables[title] = final_values.get_tables(labels)[0]
    return tables
