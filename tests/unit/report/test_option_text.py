"""The page and the settings paragraph of a study state each of its options."""

import contextlib
import re

import pytest
from matplotlib.colors import to_hex

import dgetlab as dl
from dgetlab.report.caveats import ROUND_CAVEAT
from dgetlab.report.pages import images
from dgetlab.report.pages.study import write_report
from dgetlab.report.render.summaries import ATTACKER_COLOUR
from helpers.project import make_study
from helpers.verdict_links import parse_page

pytestmark = pytest.mark.filterwarnings("ignore::dgetlab.RunWarning")

PSGD = {"method": "PSGD", "step": 0.1, "batch": 2}


def write_study_page(directory, **settings):
    """Run a study, and return its settings paragraph and its page."""
    study = {key: value for key, value in make_study(**settings).items() if value is not None}
    with contextlib.chdir(directory):
        results = dl.run_study({"studies": [study]})
    write_report(results, directory, writes_figures=False)
    page = parse_page(directory / "report.html")
    assert not [text for text in page("dd") if "no definition" in text.get_text()]
    assert not re.findall(r"\w+_\w+", page.blockquote.get_text())
    return page.blockquote.get_text(), page


def write_table(path):
    rows = [f"{index % 7},{'ab'[index % 2]},{index % 3 % 2}" for index in range(40)]
    path.write_text("\n".join(["size,colour,label", *rows, "?,a,1"]))


def test_problem_without_rows_is_described_by_its_function(tmp_path):
    problem = {"name": "quadratics", "dimension": 3, "heterogeneity": 2, "noise": 0.5}
    problem["constraint"] = {"name": "l2_ball", "radius": 4}
    graph = {"name": ["ring", "path"], "drop": 0.2, "burst": 3}
    paragraph, page = write_study_page(tmp_path, datasets=None, problems=[problem], graphs=[graph])
    for text in (
        "On 4 nodes, we minimize",
        "heterogeneity 2",
        "noise 0.5",
        "subject to ‖x‖ ≤ 4",
        "‖Aᵢx − bᵢ‖²/2",
        "total variance σ²",
        "vector of ones",
        "start is projected",
        "used in turn",
        "burst 3",
        "Markov chain",
        "proximal-gradient residual",
    ):
        assert text in paragraph
    assert not re.findall(r"rows|partition|none", paragraph)
    assert "its expected spectral gap is" in page.find(id="case1").find_next("p").get_text()


@pytest.mark.parametrize(
    ("validation", "expected_texts"),
    [
        (0.2, ["A further 8 rows", "mean validation accuracy", "never the test set"]),
        (0, ["mean test accuracy", "The search saw the test set"]),
    ],
)
def test_table_sampling_weights_and_tuning_rows_are_stated(tmp_path, validation, expected_texts):
    write_table(tmp_path / "table.csv")
    (tmp_path / "test.csv").write_text("size,colour,label\n" + "1,a,1\n2,b,0\n" * 8)
    dataset = {"name": "table.csv", "test": "test.csv", "label_column": "label", "validation": validation}
    paragraph, page = write_study_page(
        tmp_path,
        datasets=[dataset | {"categorical": "one_hot", "missing": "drop"}],
        methods=[PSGD | {"step": [0.1, 0.2]}, PSGD | {"label": "Reshuffled", "sampling": "reshuffle"}],
        metric="accuracy",
        metrics=[{"name": "node_accuracy", "at": "mean"}],
        node_weights="size",
        iterations=None,
        epochs=2,
    )
    for text in (
        *expected_texts,
        "colour",
        "Under Reshuffled, each node passes through its rows in a new random order",
        "reaches 2 epochs",
        "weighted by its fraction of the rows",
        "settings: at mean",
    ):
        assert text in paragraph
    assert "41 rows" in page.find(id="case1").find_next("p").get_text()
    assert "Node weights" in [term.get_text() for term in page("dt")]


def test_faults_are_defined(tmp_path):
    graph = {"name": "complete", "delay": [0, 2], "noise": 0.01, "aggregator": "trimmed_mean"}
    graph["byzantine"] = {"nodes": 1, "attack": {"name": "alie", "scale": 3}}
    paragraph, page = write_study_page(tmp_path, graphs=[graph], methods=[PSGD], partitions="replicated")
    for text in (
        "samples from all rows",
        "iterations earlier",
        "scale 3",
        "The ALIE attack",
        "The trimmed mean",
    ):
        assert text in paragraph
    assert "only the honest nodes" in page.dl.get_text()
    assert "m counts only the honest nodes" in page.find(id="quantities").find_next("p").get_text()


@pytest.mark.parametrize(("nodes", "expected_indices"), [(1, [3]), ([1], [1])])
def test_graph_figure_marks_the_attackers(tmp_path, monkeypatch, nodes, expected_indices):
    monkeypatch.chdir(tmp_path)
    study = make_study(graphs=[{"name": "complete", "byzantine": {"nodes": nodes}}], methods=[PSGD])
    runs = dl.run_study({"studies": [study]}).study_record.runs
    monkeypatch.setattr(images.ImageWriter, "write_figure", lambda self, figure, *_: figure)
    figure = images.ImageWriter(tmp_path, "figures", False).write_summaries(runs)
    colours = map(to_hex, figure.axes[0].collections[0].get_facecolors())
    assert [index for index, colour in enumerate(colours) if colour == ATTACKER_COLOUR] == expected_indices


def test_asynchrony_and_random_durations_are_stated(tmp_path):
    clock = {"gradient": 1e-3, "distribution": "half_normal"}
    paragraph, page = write_study_page(tmp_path, methods=[PSGD, PSGD | {"method": "ADPSGD"}], clock=clock)
    assert "Under AD-PSGD, no node waits for another" in paragraph
    assert "from the half-normal distribution" in paragraph
    assert "does not use the graph's weights" in paragraph
    assert "Its staleness is" in paragraph
    assert "Staleness" not in [heading.get_text() for heading in page("th")]
    assert "Simulated seconds" in page.find(id="case1-curves").script.string
    assert "Communication rounds" not in page.find(id="case1-curves").script.string
    assert ROUND_CAVEAT in page.find(id="case1-costs").find_next("p").get_text()
    assert ROUND_CAVEAT in page.find(id="case1-other-costs").get_text()


def test_asynchronous_study_without_a_clock_is_drawn_against_samples(tmp_path):
    _, page = write_study_page(tmp_path, methods=[PSGD, PSGD | {"method": "AsyncSGD"}])
    assert "Samples, all nodes" in page.find(id="case1-curves").script.string
    assert "Communication rounds" not in page.find(id="case1-curves").script.string
