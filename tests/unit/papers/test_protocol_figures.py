"""The paper's figures say which studies they show, and carry those studies' caveats."""

import pytest

from dgetlab.papers.dget.protocol_figures import build_figures
from helpers.swept_results import make_swept_results


def make_study(name, warning=""):
    graph = {"name": ["ring"], "label": "ring"}
    results = make_swept_results("graph", [graph], [1e-3], name=name, caveat="A toy.")
    results.record["runs"][0]["tuning"] = [{"step": 0.1, "status": "ok", "chosen": True, "warning": warning}]
    return results


@pytest.fixture(scope="module")
def samples_results():
    return make_study("by_samples")


def test_figure_of_one_study_has_its_caveat_once(samples_results):
    chart = build_figures(samples_results, samples_results, ["A"])[0].chart
    assert (chart.subtitle, chart.caveat) == ("", "A toy.")


def test_figure_of_two_studies_names_both_and_attributes_each_warning(samples_results):
    rounds_results = make_study("by_rounds", "step at the edge of the grid")
    chart = build_figures(samples_results, rounds_results, ["A"])[0].chart
    assert "joins two studies" in chart.subtitle
    assert "by_samples against epochs, and by_rounds against rounds" in chart.subtitle
    assert (
        chart.caveat
        == "Against epochs: A toy. Against rounds: A toy. Tuning A: step at the edge of the grid."
    )
