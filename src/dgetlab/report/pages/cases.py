"""The charts, text and tables of one case on the page of a study."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched
from typing import Any

import pandas as pd

from dgetlab.analysis.metrics import get_metric_name
from dgetlab.analysis.time_to_target import compute_seconds_by_ratio
from dgetlab.core.columns import find_ratio_columns
from dgetlab.report.caveats import describe_caveats, describe_round_caveat
from dgetlab.report.charts.curves import BAND_CAPTION, CaseCurves
from dgetlab.report.charts.fastest import build_fastest_panel, describe_fastest_methods
from dgetlab.report.charts.frontier import build_frontier_panel
from dgetlab.report.charts.model import Chart
from dgetlab.report.charts.rates import RATE_CAPTION, build_rate_panel, describe_rates
from dgetlab.report.charts.ratios import build_ratio_panels
from dgetlab.report.labels import format_target, join_with_and
from dgetlab.report.pages.layout import DEFAULT_COSTS, PageLayout, find_varying_columns
from dgetlab.report.pages.settings import SettingsRow, build_settings_row, select_target_runs
from dgetlab.report.style import get_label_formatter
from dgetlab.results.results import Results, select_case_rows

MIN_RATE_TARGET_COUNT = 3  # for a study that is not tuned for each target
METRICS_PER_CHART = 3

NamedChart = tuple[str, Chart]  # the suffix of its file names and anchor, which is empty for the main chart


class CaseReport:
    """Builds the content for one case.

    In a study that is tuned for each target, content with a single set of curves uses those of the hardest target.

    Args:
        results: The study.
        layout: The study's layout.
        labels: The labels of the case, by column.
        means: The case's rows of `results.means`.
    """

    def __init__(
        self, results: Results, layout: PageLayout, labels: dict[str, Any], means: pd.DataFrame
    ) -> None:
        judgement = results.judgement
        self._results = results
        self._layout = layout
        self._formatter = get_label_formatter()
        self._configured_targets = judgement.get_targets(labels["dataset"], labels["objective"])
        self._all_means = means
        self.labels = labels
        self.title = self._formatter.format_case(labels, find_varying_columns(results.traces))
        self.runs = results.study_record.select_runs(labels)
        self._all_targets_caveat = self._add_round_caveat(
            describe_caveats(results.study_record, self.runs), [results.tuned_cost]
        )
        self.is_tuned_per_target = bool(judgement.tuned_targets and self._configured_targets)
        self.means = judgement.select_curves(means, self.target)
        target_runs = select_target_runs(results.study_record, labels, self.target)
        self.caveat = describe_caveats(results.study_record, target_runs)  # on the curves for `target`
        self._curves = CaseCurves(self.means, judgement.average)

    @cached_property
    def costs(self) -> pd.DataFrame:
        """The case's rows of `results.costs`."""
        return select_case_rows(self._results.costs, self.labels)

    @cached_property
    def target(self) -> float:
        """The target of the content that has a single one."""
        return self.choose_target(self.costs)

    def choose_target(self, costs: pd.DataFrame) -> float:
        """Return the hardest configured target, or else the middle one of the default targets in `costs`."""
        hardest = self._results.judgement.get_hardest_target(self.labels["dataset"], self.labels["objective"])
        targets = costs.target.unique()
        return float(targets[len(targets) // 2] if hardest is None else hardest)

    def build_settings_rows(self) -> list[SettingsRow]:
        """Return a row for each method, or for each target and method if the study is tuned for each target."""
        study_budget = self._results.study_record.study.get_budget(self.labels["dataset"])
        shows_budget = any(run.budget != study_budget for run in self.runs)
        if not self.is_tuned_per_target:
            return [build_settings_row(run, "", shows_budget) for run in self.runs]
        return [
            build_settings_row(run, f"{target:g}", shows_budget)
            for target in self._configured_targets
            for run in select_target_runs(self._results.study_record, self.labels, target)
        ]

    def describe_rates(self) -> list[str]:
        """Return sentences on the exponents and crossovers, or none if the case has no chart against 1/ε."""
        if not self.is_tuned_per_target and len(self._configured_targets) < MIN_RATE_TARGET_COUNT:
            return []
        cost = self._results.tuned_cost
        costs = self._results.collect_costs(self.labels, cost)
        return list(describe_rates(costs, cost)) if costs else []

    def build_rate_chart(self) -> Chart:
        if self.is_tuned_per_target:
            subtitle = f"Tuned for the fewest {self._formatter.format_noun(self._results.tuned_cost)} at each target."
        else:
            subtitle = "Not tuned per target: each method has the same settings at all targets."
        panel = build_rate_panel(self._results, self.labels)
        return Chart(
            f"{self.title}: cost against accuracy",
            [panel],
            1,
            RATE_CAPTION,
            self._all_targets_caveat,
            subtitle,
        )

    def build_main_charts(self) -> Iterator[NamedChart]:
        """Yield the charts of curves that are always visible."""
        if self.is_tuned_per_target:
            yield "", self._build_target_chart()
            return
        main_chart = self._build_grid_chart(self.title, self._layout.metrics, self._layout.costs)
        yield "", main_chart
        if ratio_panels := build_ratio_panels(main_chart.panels):
            caption = (
                "Some curves above coincide. Here the first of them is divided by each of the others, "
                "at equal cost."
            )
            yield (
                "ratio",
                Chart(f"{self.title}: where curves coincide", ratio_panels, 2, caption, self.caveat),
            )

    def build_cost_charts(self) -> Iterator[NamedChart]:
        """Yield the charts of the costs to `target` that apply: the fastest method, and the frontier."""
        view = self._results.hardest_view
        judgement = view.judgement
        criterion = (
            f"typical level of the {self._formatter.format_noun(judgement.metric)} reaches {self.target:g}"
        )
        if self._layout.has_clock and find_ratio_columns(self._results.traces):
            traces = judgement.remove_labels(select_case_rows(view.traces, self.labels))
            metric = get_metric_name(judgement.default_metric)
            points = compute_seconds_by_ratio(traces, self.target, metric, judgement.direction)
            caption = (
                f"Each curve is the median simulated time until the {criterion}, with messages made quicker or "
                f"slower. The settings are the same at every ratio. {describe_fastest_methods(points)}"
            )
            panel = build_fastest_panel(points, self.runs[0].clock_ratio)
            yield (
                "fastest",
                Chart(f"{self.title}: which method is fastest?", [panel], 1, caption, self.caveat),
            )
        if judgement.families:
            panel = build_frontier_panel(self.costs[self.costs.target == self.target], judgement.families)
            caption = (
                f"Each point has the median costs until the {criterion}. Lower and further left is better."
            )
            caveat = self._add_round_caveat(self.caveat, ["rounds"])
            yield "frontier", Chart(f"{self.title}: the frontier", [panel], 1, caption, caveat)

    def build_secondary_charts(self) -> Iterator[NamedChart]:
        """Yield the charts of the remaining costs and metrics, which are initially collapsed."""
        layout = self._layout
        if self.is_tuned_per_target:
            yield "hardest", self._build_grid_chart(self.title, layout.metrics, layout.costs)
        yield (
            "costs",
            self._build_grid_chart(f"{self.title}: other costs", layout.metrics, layout.other_costs),
        )
        costs = DEFAULT_COSTS if layout.has_replaced_columns else layout.costs
        for number, metrics in enumerate(
            batched(layout.other_metrics, METRICS_PER_CHART, strict=False), start=1
        ):
            title = f"{self.title}: {join_with_and(map(self._formatter.format_noun, metrics))}"
            yield (
                "metrics" if number == 1 else f"metrics{number}",
                self._build_grid_chart(title, metrics, costs),
            )

    def _build_target_chart(self) -> Chart:
        """Build a panel for each target, with the curves that were tuned for it."""
        judgement = self._results.judgement
        cost = self._results.tuned_cost
        panels = []
        for target in self._configured_targets:
            curves = CaseCurves(judgement.select_curves(self._all_means, target), judgement.average)
            panels.append(curves.build_target_panel(judgement.metric, cost, target, judgement.direction))
        caption = f"{self._describe_curves()} The dotted line is the target."
        return Chart(self.title, panels, 2 if len(panels) == 4 else 3, caption, self._all_targets_caveat)

    def _build_grid_chart(self, title: str, metrics: Sequence[str], costs: Sequence[str]) -> Chart:
        """Build a panel for each metric and cost."""
        panels = [self._curves.build_panel(metric, cost) for metric in metrics for cost in costs]
        subtitle = f"Tuned for the target {format_target(self.target)}." if self.is_tuned_per_target else ""
        caveat = self._add_round_caveat(self.caveat, costs)
        return Chart(title, panels, min(3, len(costs)), self._describe_curves(), caveat, subtitle)

    def _add_round_caveat(self, caveat: str, costs: Sequence[str]) -> str:
        return f"{caveat} {describe_round_caveat(self._results.traces, costs)}".strip()

    def _describe_curves(self) -> str:
        seed_count = self.means.seeds.iloc[0]
        if seed_count == 1:
            return "Each curve is one seed."
        return f"Each curve is the {self._results.judgement.average} over {seed_count} seeds. {BAND_CAPTION}"
