"""The computed sentences, tables and images of the theory notebook."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from IPython.display import HTML, Image, Markdown

from dgetlab.papers.dget.theory import checks
from dgetlab.papers.dget.theory.constants import get_constants
from dgetlab.papers.dget.theory.measurements import ADMISSIBLE_SETUP, select_rows
from dgetlab.papers.dget.theory.search import FIXED_SHARD_SIZE
from dgetlab.report.charts.model import Chart
from dgetlab.report.labels import format_number
from dgetlab.report.pages.html import EmbeddedChart, render_part
from dgetlab.report.render.canvas import DPI, encode_png
from dgetlab.report.render.figures import render_chart
from dgetlab.report.style import styled
from dgetlab.results.parquet import read_result

IMAGE_SCALE = 0.72  # displayed pixels per rendered pixel
MARKUP_CHARACTERS = "\\`*_[]<>&$!#|~"
EMPTY_CELL = "–"


class Table1Row(NamedTuple):
    """A row of the paper's Table 1 with its rates as printed, and the methods that we measure for it."""

    methods: str
    finite_sum_samples: str
    online_samples: str
    rounds: str
    measured_methods: tuple[str, ...] = ()
    measured_online_methods: tuple[str, ...] = ()


TABLE_1 = (
    Table1Row("DGD", "mn/ε²", EMPTY_CELL, "1/ε²"),
    Table1Row("SONATA, Prox-PDA, xFILTER", "mn/ε", EMPTY_CELL, "1/ε", ("NEXT",)),
    Table1Row("PSGD, D², GNSD", "m/ε²", "m/ε²", "1/ε²", ("PSGD", "GNSD")),
    Table1Row("D-GET", "m√n/ε", "m/ε^1.5", "1/ε", ("D-GET",), ("Online D-GET",)),
    Table1Row("Lower bound", "√(mn)/ε", EMPTY_CELL, "1/ε"),
)


class TheoryReport:
    """The measurements in `file`, the runs.parquet of `check_theory`. Each public method gives one cell's output."""

    def __init__(self, file: str | Path) -> None:
        self._measurements, _ = read_result(file)
        self._verdicts = checks.tabulate_verdicts(checks.list_checks(self._measurements))
        self._statements = self._verdicts[~self._verdicts.control].set_index("check")

    @styled()
    def show_figure(self, build_chart: Callable[[pd.DataFrame], Chart]) -> Image:
        """Return a PNG for the notebook, with the interactive chart for its HTML copy in the metadata.

        Args:
            build_chart: A function of `theory.figures`.
        """
        chart = build_chart(self._measurements)
        figure = render_chart(chart)
        anchor = build_chart.__name__.removeprefix("build_")
        return Image(
            encode_png(figure),
            width=round(figure.get_figwidth() * DPI * IMAGE_SCALE),
            alt=chart.title,
            metadata={"page_html": render_part("chart", EmbeddedChart(anchor, "", chart))},
        )

    def describe_summary(self) -> Markdown:
        fractions = checks.compute_sample_fractions(self._measurements).value
        m_exponent, n_exponent, epsilon_exponent = checks.fit_sample_exponents(self._measurements).values()
        control_fraction = self._get_controls(checks.COROLLARY_STATEMENT).measured.max()
        summary = checks.summarize_verdicts(self._verdicts)
        counts = self._statements.verdict.value_counts()
        answer = {"holds": "Yes", "fails": "No", "undecided": "Undecided"}[summary.verdict]
        unpassed = "; ".join(f"{name} ({verdict})" for name, verdict in summary.unpassed_verdicts.items())
        return Markdown(
            f"**{answer}.** On a problem that is as noisy as the paper's assumptions allow, D-GET's counted samples "
            f"grow with the exponents **{m_exponent:.2f} in m, {n_exponent:.2f} in n and {epsilon_exponent:.2f} in "
            f"1/ε**, where the paper predicts 1, 0.5 and 1. They are {fractions.min():.2f} to {fractions.max():.2f} "
            "times the bound of its Corollary 1. With a full gradient in every iteration, the samples reach "
            f"{control_fraction:.0f} times that bound.\n\n"
            f"In all, {counts.get('holds', 0)} tests hold while a deliberately faulty method breaks each, and "
            f"{counts.get('consistent', 0)} consistency checks pass. "
            + (f"What does not pass: {_escape_markup(unpassed)}. " if unpassed else "")
            + "Section 4 explains the printed constants, and a repair that changes no rate."
        )

    def describe_constants(self) -> Markdown:
        constants = get_constants()
        return Markdown(
            f"With L = {constants.L:g} on the complete graph, the admissible step with the smallest constant is "
            f"α = {constants.alpha:.3g}. The constant is then C0 = {constants.printed_c0:.3g} as printed for two "
            f"nodes, and C0′ = {constants.repaired_c0:.3g} as repaired in section 4."
        )

    def describe_consensus_lower_bound(self) -> Markdown:
        row = select_rows(self._measurements, "consensus lower bound").iloc[0]
        return Markdown(
            f"With the consensus minimum as the lower bound, the printed bound from that common start is "
            f"{row.bound:.3g}, and the summed gap of {row.value:.3g} is {row.value / row.bound:.1f} times that."
        )

    def describe_step_limits(self) -> Markdown:
        constants = get_constants()
        k1, k2, k3 = constants.step_limits
        printed_step = min(k1, k2, constants.printed_k3)
        _, _, c3 = replace(constants, alpha=printed_step).descent_coefficients
        return Markdown(
            f"For our problem, with L = {constants.L:g}, η = {constants.eta:g} and β = {constants.beta:.3g}, "
            f"K₁ = {k1:.3g}, K₂ = {k2:.3g} and K₃ = {k3:.3g}, while the printed K₃ is {constants.printed_k3:.3g}. "
            f"The printed limit on the step is then {printed_step:.3g} in place of {min(k1, k2, k3):.3g}, and "
            f"C₃ = {c3:.2g} there."
        )

    def describe_tightness(self) -> Markdown:
        worst_fraction = select_rows(self._measurements, "worst case", "D-GET").value.max()
        ring_fraction = select_rows(self._measurements, "ring").value.item()
        control = select_rows(self._measurements, "worst case", "b = 1, q = n")
        first_violation = control.x[control.value > 1].min()
        return Markdown(
            f"At the worst curvature, D-GET's gap sums to at most {worst_fraction:.3f} of the bound for all n "
            f"from 10² to 10⁸. On a ring of five nodes with L = 1 it sums to {ring_fraction:.3f} of it, so the "
            f"theorem is tight to a factor of {1 / ring_fraction:.1f}. With b = 1 and q = n, the first n on our "
            f"grid that breaks the bound is {first_violation:,.0f}."
        )

    def describe_search_optimum(self) -> Markdown:
        best_choice = select_rows(self._measurements, "searched samples against m", "the best choice")
        paper_choice = select_rows(self._measurements, "searched samples against m", "b = q = √n")
        sample_ratios = paper_choice.value.to_numpy() / best_choice.value.to_numpy()
        min_m = best_choice.x.min()
        rounds = (
            select_rows(self._measurements, "searched rounds against m", x=min_m).set_index("method").value
        )
        return Markdown(
            f"With n = {FIXED_SHARD_SIZE:,} and m = {min_m:.0f}, the best choice is {best_choice.note.iloc[0]}. "
            f"It needs {sample_ratios[0]:.1f} times fewer samples than b = q = √n, and {sample_ratios[-1]:.0f} "
            f"times fewer at m = {best_choice.x.max():.0f}. At m = {min_m:.0f} it pays with "
            f"{rounds['the best choice'] / rounds['b = q = √n']:.0f} times as many rounds."
        )

    def describe_real_data(self) -> Markdown:
        samples = select_rows(self._measurements, "real samples")
        factors = " and ".join(
            f"{row.bound / row.value:.1f} on {_escape_markup(row.note)}"
            for row in samples[samples.method == ADMISSIBLE_SETUP].itertuples()
        )
        return Markdown(
            f"The counted samples lie under the bound in {(samples.high <= samples.bound).sum()} of these "
            f"{len(samples)} cases. With the admissible step, the bound exceeds them by a factor of {factors}."
        )

    def show_search_exponents(self) -> HTML:
        methods = select_rows(self._measurements, "searched samples against m").method.unique()
        table = pd.DataFrame({"Choice": methods})
        for axis in ("n", "m"):
            topic = f"searched samples against {axis}"
            table[f"Exponent in {axis}"] = [self._format_exponent(topic, method) for method in methods]
        return _render_table(table)

    def show_table_1(self) -> HTML:
        sample_topics = [f"samples against {axis}" for axis in checks.PREDICTED_EXPONENTS]
        rows = [
            {
                "Methods": row.methods,
                "Samples, finite sum": row.finite_sum_samples,
                "Measured in m, n, 1/ε": self._format_exponents(sample_topics, row.measured_methods),
                "Samples, online": row.online_samples,
                "Measured online in 1/ε": self._format_exponents(
                    ["online samples"], row.measured_online_methods
                ),
                "Rounds": row.rounds,
                "Measured rounds in 1/ε": self._format_exponents(
                    ["rounds against Δ/ε"], row.measured_methods
                ),
            }
            for row in TABLE_1
        ]
        return _render_table(pd.DataFrame(rows))

    def show_real_data(self) -> HTML:
        samples = select_rows(self._measurements, "real samples")
        steps = select_rows(self._measurements, "real step")
        horizons = select_rows(self._measurements, "real horizon")
        columns = {
            "Data": samples.note,
            "Set-up": samples.method,
            "Step": steps.value.map("{:.2g}".format),
            "Admissible step": steps.bound.map("{:.2g}".format),
            "Samples": samples.value.map(format_number),
            "Bound": samples.bound.map(format_number),
            "Bound over samples": (samples.bound / samples.value).map(format_number),
            "Horizon": horizons.value.map(format_number),
        }
        return _render_table(pd.DataFrame({name: list(column) for name, column in columns.items()}))

    def show_tests(self, pattern: str) -> HTML:
        """Show the statements that match the regular expression `pattern` and have controls, with those controls."""
        rows = []
        for name, statement in self._match_statements(pattern).iterrows():
            controls = [
                f"{control.fault}: {_format_measurement(control)}, {control.verdict}"
                for _, control in self._get_controls(name).iterrows()
            ]
            if controls:
                rows.append(
                    {"Test": name, **_format_verdict_cells(statement), "Controls": "; ".join(controls)}
                )
        return _render_table(pd.DataFrame(rows))

    def show_consistency_checks(self, pattern: str, heading: str = "Consistency check") -> HTML:
        """Show the statements that match the regular expression `pattern` and have no control."""
        rows = [
            {heading: name, **_format_verdict_cells(statement)}
            for name, statement in self._match_statements(pattern).iterrows()
            if self._get_controls(name).empty
        ]
        return _render_table(pd.DataFrame(rows))

    def _match_statements(self, pattern: str) -> pd.DataFrame:
        return self._statements[self._statements.index.str.match(pattern)]

    def _get_controls(self, statement: str) -> pd.DataFrame:
        return self._verdicts[self._verdicts.control & (self._verdicts.statement == statement)]

    def _format_exponent(self, topic: str, method: str) -> str:
        return f"{checks.fit_exponent(self._measurements, topic, method).value:z.2f}"

    def _format_exponents(self, topics: Sequence[str], methods: Sequence[str]) -> str:
        parts = [
            f"{method}: " + ", ".join(self._format_exponent(topic, method) for topic in topics)
            for method in methods
        ]
        return "; ".join(parts) or EMPTY_CELL


def _format_verdict_cells(check: pd.Series) -> dict[str, str]:
    return {"Measured": _format_measurement(check), "At most": f"{check.bound:.3g}", "Verdict": check.verdict}


def _format_measurement(check: pd.Series) -> str:
    """Format the measured value, with its interval unless both ends round to the same text."""
    if np.isinf(check.measured):
        return "∞"
    value = f"{check.measured:.3g}"
    low = f"{check.low:.3g}"
    high = f"{check.high:.3g}"
    return value if low == high else f"{value} [{low},\u00a0{high}]"


def _render_table(table: pd.DataFrame) -> HTML:
    return HTML(render_part("table", table, class_name="words stacked"))


def _escape_markup(text: str) -> str:
    """Escape `text`, which may hold a data set's label, so that it is not parsed as Markdown, HTML or TeX."""
    return "".join(
        f"&#{ord(character)};" if character in MARKUP_CHARACTERS else character for character in text
    )
