"""Colours, display names, fonts and LaTeX output."""

import re
import subprocess
import unicodedata
import warnings

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

import dgetlab as dl
from dgetlab.analysis.claims import decide_verdict
from dgetlab.analysis.summaries import Links
from dgetlab.report.charts.curves import CaseCurves
from dgetlab.report.charts.fastest import describe_fastest_methods
from dgetlab.report.charts.model import Chart
from dgetlab.report.charts.ratios import build_ratio_panels
from dgetlab.report.pages.tables import format_ratio
from dgetlab.report.palette import assign_palette_indices
from dgetlab.report.render.canvas import save_figure
from dgetlab.report.render.latex import (
    SUPPORTED_CLASS,
    describe_latex_characters,
    escape_latex,
    format_table,
    write_latex,
)
from dgetlab.report.render.summaries import draw_links
from dgetlab.report.style import assign_line_styles
from helpers.reference import make_path_network, make_small_problem
from helpers.results import VERSION_0_1_PATH

TRACE = dl.simulate(
    dl.NEXT(0.5), make_small_problem(), make_path_network(), 150, 2, metrics={"loss_at_mean": dl.loss_at_mean}
)
SPECIAL_CHARACTER_LABELS = ["D2", "50% of a_b & $c$ <{|}> é ε", "DGET"]


def plot_lines(*labels, metric="gap"):
    """Plot `TRACE` once for each label, and return the lines by label."""
    ax = Figure().subplots()
    dl.plot_curves(pd.concat(TRACE.assign(method=label) for label in labels), ax, metric)
    return dict(zip(labels, ax.lines, strict=True))


@pytest.fixture
def compile_table(tmp_path, tool):
    """A function that compiles a LaTeX table in a plain article, and returns the log and the text of the PDF."""

    def compile_source(source):
        write_latex(tmp_path / "table.tex", source)
        document = r"\documentclass{article}\begin{document}\input{table}\end{document}"
        command = [tool("pdflatex"), "-halt-on-error", "-jobname=out", document]
        log = subprocess.check_output(command, cwd=tmp_path, text=True)
        return log, subprocess.check_output([tool("pdftotext"), tmp_path / "out.pdf", "-"], text=True)

    return compile_source


def test_line_style_is_independent_of_other_methods():
    first = plot_lines("D-GET", "PSGD", "Mine")
    second = plot_lines("Mine", "NEXT", "DGET", "PSGD")
    for first_label, second_label in ("D-GET", "DGET"), ("PSGD", "PSGD"), ("Mine", "Mine"):
        assert first[first_label].get_color() == second[second_label].get_color()
        assert first[first_label].get_marker() == second[second_label].get_marker()


@given(st.lists(st.text(max_size=4), max_size=16, unique=True), st.randoms())
def test_sixteen_methods_get_distinct_colours_in_any_order(labels, random):
    indices = assign_palette_indices([labels])
    assert len({index % 16 for index in indices.values()}) == len(labels)
    assert assign_palette_indices([random.sample(labels, len(labels))]) == indices


def test_user_rc_params_override_the_style_sheet():
    rc_params = {"lines.linewidth": 4, "axes.prop_cycle": "cycler(color='kg')", "axes.grid": True}
    with mpl.rc_context(rc_params), dl.styled():
        lines = plot_lines("PSGD", "D-GET").values()
        assert {line.get_color() for line in lines} == {"#000000", "#008000"}
        assert {line.get_linewidth() for line in lines} == {4}


def test_style_sets_colours_markers_and_names():
    style = dl.Style(colors={"PSGD": "red"}, markers={"PSGD": "x"}, names={"PSGD": "SGD", "gap": "Error"})
    with dl.styled(style):
        line = plot_lines("PSGD")["PSGD"]
    assert (line.get_color(), line.get_marker()) == ("#ff0000", "x")
    assert (line.get_label(), line.axes.get_ylabel()) == ("SGD", "Error")


@pytest.mark.parametrize(
    "style", [{"colours": {"a": "reddish"}}, {"matplotlib": "ggplott"}, {"matplotlib": {"font.sise": 9}}]
)
def test_style_unknown_to_matplotlib_is_rejected(style):
    with (
        pytest.raises(dl.InputError, match=r"style: .*(reddish|ggplott|font.sise)"),
        dl.styled(dl.Style(**style)),
    ):
        pass


@pytest.mark.slow
@pytest.mark.parametrize(
    "rc_params", [{"font.family": "cmr10", "axes.formatter.use_mathtext": True}, {"text.usetex": True}]
)
def test_tex_fonts_render_labels_without_missing_glyphs(tmp_path, tool, rc_params):
    if "text.usetex" in rc_params:
        tool("dvipng")
    with mpl.rc_context(rc_params), warnings.catch_warnings():
        warnings.simplefilter("error")
        for metric in ("gap", "loss_at_mean"):
            ax = plot_lines(*SPECIAL_CHARACTER_LABELS, metric=metric)["D2"].axes
            ax.legend()
            assert save_figure(ax.figure, tmp_path / metric, ["pdf"]) == set()
    text = subprocess.check_output([tool("pdftotext"), tmp_path / "gap.pdf", "-"], text=True)
    assert "50% of a" in text
    assert "$c$" in text


@pytest.mark.slow
def test_stored_result_is_redrawn_with_custom_size_and_font(tmp_path):
    style = dl.Style(width=3.5, font="cmr10", font_size=9, matplotlib="ggplot")
    page = dl.redraw(VERSION_0_1_PATH, tmp_path, style)
    assert "font lacks" not in page.read_text("utf-8")
    assert {Image.open(path).width for path in tmp_path.glob("figures/*.png")} == {round(3.5 * 170)}


def test_long_latex_table_is_paginated_without_losing_rows(compile_table):
    block = pd.DataFrame({"Method": [f"m{index} 95% a_b ≤ 10⁻³ x̄ 新" for index in range(40)], "Cost": "∞"})
    log, text = compile_table(
        format_table({f"Case {index}": block for index in range(3)}, "Up to 95% & more")
    )
    assert "too large" not in log
    assert text.count("95% a") == 120
    assert text.count("Table 1") == text.count("Continued") + 1 > 2
    assert "& more" in text


def test_every_supported_character_compiles_without_a_package(compile_table):
    characters = re.findall(f"[{SUPPORTED_CLASS}]", "".join(map(chr, range(0x3000))))
    source = escape_latex(" ".join(characters))
    assert source.isascii()
    log, _ = compile_table(source)
    assert "Missing character" not in log


def test_polish_label_is_typeset_and_other_scripts_are_named(compile_table, tmp_path):
    label = "Zażółć gęślą Метод 新"
    source = format_table({label: pd.DataFrame({"Method": [label], label: "1"})}, label)
    _, text = compile_table(source)
    assert text.count("?????") == 4
    assert "gęślą" in unicodedata.normalize("NFC", text)
    (warning,) = describe_latex_characters(write_latex(tmp_path / "table.tex", source))
    assert "М д е о т 新," in warning


def test_latex_table_with_four_costs_fits_the_text_width(compile_table):
    cells = {"Method": ["Quasi-global momentum with a long name (server)"], "Reached": "10/10"}
    for cost in ("Samples", "Rounds", "Bits", "Seconds"):
        cells |= {cost: "0.0537", f"{cost} ratio": "0.138 [0.0751, 0.143]"}
    log, text = compile_table(format_table({"A long title " * 12: pd.DataFrame(cells)}, "Costs"))
    assert "Overfull" not in log
    assert text.count("0.138") == 4


@given(st.sampled_from([0.8, 1.25]), st.floats(-1e-2, 1e-2), st.sampled_from(["fewer", "as_few", "same"]))
def test_formatted_interval_implies_the_same_verdict(threshold, offset, relation):
    low = threshold + round(offset, 9)
    high = threshold + abs(round(offset, 9))
    formatted_bounds = format_ratio(low, low, high).partition("[")[2].rstrip("]").split(",")
    assert decide_verdict(relation, *map(float, formatted_bounds)) == decide_verdict(relation, low, high)


def test_ratio_panel_contains_only_coinciding_curves():
    def build_panels(traces):
        return build_ratio_panels([CaseCurves(dl.means(traces), "median").build_panel("gap", "rounds")])

    factors = {"a": 1, "far": 1e3, "b": 1.01}
    traces = pd.concat(TRACE.assign(method=name, gap=TRACE.gap * factor) for name, factor in factors.items())
    points = build_panels(traces)[0].points
    assert (set(points.numerator), set(points.method)) == ({"a"}, {"b"})
    np.testing.assert_allclose(points.ratio, 1 / 1.01)
    assert build_panels(traces[traces.method != "b"]) == []


def test_ratio_curves_with_one_denominator_have_distinct_symbols():
    def build_panel(*methods):
        traces = pd.concat(TRACE.assign(method=name) for name in methods)
        return CaseCurves(dl.means(traces), "median").build_panel("gap", "rounds")

    panels = build_ratio_panels([build_panel("a", "c"), build_panel("b", "c"), build_panel("a", "b", "c")])
    legend = Chart("", panels).legend
    assert list(legend) == ["a ÷ c", "b ÷ c", "a ÷ b"]
    assert (
        len({style.marker for style in legend.values()})
        == len({style.colour for style in legend.values()})
        == 3
    )
    assert panels[0].series[1].line_style == legend["a ÷ c"]


@pytest.mark.parametrize("target", [1e-30, 1e-3, 1e6])
def test_target_line_lies_inside_the_axis(target):
    panel = CaseCurves(dl.means(TRACE), "median").build_target_panel("gap", "rounds", target, "down")
    assert (panel.series[-1].label, list(panel.series[-1].y)) == ("Target", [target, target])
    assert panel.y.limits[0] < target < panel.y.limits[1]


def test_colour_can_be_keyed_by_display_name():
    with dl.styled(dl.Style(colours={"K-GT": "black"})):
        assert assign_line_styles(["KGT"])["KGT"].colour == "#000000"


def test_missing_font_warns_once_and_is_not_used():
    with pytest.warns(dl.RunWarning, match="Timez") as caught_warnings, dl.styled(dl.Style(font="Timez")):
        assign_line_styles(["KGT"])
        assert "Timez" not in mpl.rcParams["font.family"]
    assert len(caught_warnings) == 1


def test_node_labels_have_the_font_of_the_style():
    with dl.styled(dl.Style(font="STIXGeneral")):
        ax = Figure().add_subplot()
        draw_links(Links(nodes=2, directed=False, pairs=[[0, 1]]), ax)
    assert [text.get_fontname() for text in ax.texts] == ["STIXGeneral"] * 2


def test_all_methods_tied_for_fastest_are_named():
    points = pd.DataFrame({"method": ["A", "B"] * 2, "ratio": [1, 1, 10, 10], "relative": [1, 1, 2, 1]})
    assert "A tied with B at 1, then B at 10" in describe_fastest_methods(points)
