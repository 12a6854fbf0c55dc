"""The final values, their tables and their spread."""

import statistics
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import dgetlab as dl
from dgetlab.analysis.aggregate import iter_groups
from dgetlab.core.costs import COSTS, CostSpec
from dgetlab.report.pages.final_values import format_mean_and_deviation
from dgetlab.report.pages.study import write_report
from helpers.swept_results import SEED_FACTORS, make_swept_results, make_trace


def make_mixed_traces():
    """Return shuffled rows of the method A, and of B, whose seed 0 diverges and whose seed 1 stops early."""
    second = make_trace(0.01).query("seed == 2 or (seed == 1 and iteration <= 5)")
    traces = [make_trace(1e-3).assign(method="A"), pd.concat([make_trace(np.nan).query("seed == 0"), second])]
    return pd.concat([traces[0], traces[1].assign(method="B")]).sample(frac=1, random_state=0)


def test_summary_has_the_mean_and_the_sample_deviation_of_the_last_records():
    summary = dl.summarize_final_values(make_mixed_traces()).set_index(["method", "quantity"])
    expected_values = {
        ("A", "gap"): [1e-3 * factor for factor in SEED_FACTORS],
        ("B", "gap"): [0.1, 0.02],
        ("B", "rounds"): [5, 10],
    }
    for key, values in expected_values.items():
        expected = [statistics.mean(values), statistics.stdev(values), statistics.median(values)]
        assert list(summary.loc[key, ["mean", "std", "median"]]) == pytest.approx(expected)
    assert list(summary.loc[("B", "gap"), ["seeds", "diverged"]]) == [3, 1]
    assert summary.loc[("A", "rounds"), "std"] == 0


@pytest.mark.parametrize(
    ("mean", "deviation", "expected"),
    [
        (0.32412, 0.00123, "0.3241 ± 0.0012"),
        (4.5e-5, 8.2e-6, "(4.50 ± 0.82)×10⁻⁵"),
        (-12.34, 40, "-12.3 ± 40.0"),
        (0.5, 0, "0.5000 ± 0"),
        (0, 0, "0.000 ± 0"),
        (2e7, np.nan, "2.000×10⁷"),
        (np.inf, np.nan, "∞"),
        (np.nan, np.nan, "–"),
    ],
)
def test_mean_and_deviation_are_formatted(mean, deviation, expected):
    assert format_mean_and_deviation(mean, deviation).replace("\u00a0", " ") == expected


@given(st.floats(1e-300, 1e300), st.floats(1e-3, 10))
def test_formatted_numbers_read_back_closely(mean, relative_deviation):
    numbers, _, power = format_mean_and_deviation(mean, mean * relative_deviation).partition("×10")
    scale = 10.0 ** int(power.translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")) or 0)
    read_mean, read_deviation = (float(text) * scale for text in numbers.strip("()").split("±"))
    assert read_mean == pytest.approx(mean, rel=0.0051, abs=0)
    assert read_deviation == pytest.approx(mean * relative_deviation, rel=0.051, abs=0)


def test_spread_has_a_point_for_each_seed_that_did_not_diverge():
    ax = Figure().subplots()
    dl.plot_spread(make_mixed_traces().sort_values("method"), ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["A", "B (1 of 3 diverged)"]
    x, y = ax.collections[-1].get_offsets().T
    np.testing.assert_allclose(x, [5e-4, 1e-3, 2e-3, 0.1, 0.02])
    assert list(y.round()) == [0, 0, 0, 1, 1]


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from([1, 2, None])), max_size=6))
def test_groups_equal_those_of_pandas(rows):
    frame = pd.DataFrame(rows, columns=["method", "nodes"])
    actual = [
        (tuple(labels.values()), list(group.index)) for labels, group in iter_groups(frame, list(frame))
    ]
    assert actual == [(key, list(group.index)) for key, group in frame.groupby(list(frame), sort=False)]


@pytest.mark.slow
def test_report_has_final_values_with_a_new_cost_in_every_format(monkeypatch, tmp_path, tool):
    monkeypatch.setitem(COSTS, "messages", CostSpec("messages", "Messages sent"))
    graph = {"name": ["ring"], "label": "ring"}
    results = make_swept_results("graph", [graph], [1e-4, np.nan], ["Łącze", "Метод"], caveat="A toy study.")
    results.traces["messages"] = 777 * results.traces.rounds
    warnings = write_report(results, tmp_path)
    assert any("pdfLaTeX lacks the characters М д е о т," in warning for warning in warnings)
    table = pd.read_csv(tmp_path / "final_values.csv").set_index(["method", "quantity"])
    assert table.loc[("Łącze", "messages"), "mean"] == 7770
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(text in page for text in ("(1.17\u00a0±\u00a00.76)×10⁻⁴", ">Messages sent</th>", ">7.77k<"))
    inputs = r"\input{final_values}\input{cost_to_target}\input{settings}"
    document = rf"\documentclass{{article}}\begin{{document}}{inputs}\end{{document}}"
    command = [tool("pdflatex"), "-halt-on-error", "-jobname=out", document]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    text = subprocess.check_output([tool("pdftotext"), tmp_path / "out.pdf", "-"], text=True)
    assert all(part in text for part in ("1.17 ± 0.76", "Messages sent", "7.77k", "3, 3 diverged"))
    assert " ".join(text.split()).count("A toy study.") == 3
