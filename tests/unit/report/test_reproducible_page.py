"""The page and the LaTeX files of a study give all that is needed to repeat it."""

import contextlib
import json

import pytest

import dgetlab as dl
from dgetlab.report.pages.paragraph import describe_study
from dgetlab.report.pages.settings import build_settings_row, describe_automatic_edges
from dgetlab.report.pages.study import write_report
from dgetlab.results.search_ranges import summarize_search
from helpers.project import make_study
from helpers.results import STORED_RESULTS
from helpers.verdict_links import get_table_rows, parse_page

pytestmark = pytest.mark.filterwarnings("ignore::dgetlab.RunWarning")

CAVEAT = "Only a toy"
STORED_RUN = STORED_RESULTS.study_record.runs[0]
METHODS = [
    {"method": "DGET", "label": "D-GET", "step": [0.01, 0.02, 0.04], "batch": 5, "epoch": [None]},
    {"method": "dgetlab.released:PSGD", "step": 0.6, "batch": 2},
    {"method": "dgetlab.released:DGET", "label": "Released", "step": 0.6},
]


def run_in_directory(directory, config):
    with contextlib.chdir(directory):
        return dl.run_study(config)


def write_page(results, directory):
    write_report(results, directory, writes_figures=False)
    return parse_page(directory / "report.html")


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("reproducible")


@pytest.fixture(scope="module")
def results(directory):
    study = make_study(methods=METHODS, caveat=CAVEAT, metrics=["dgetlab.released:measures"])
    study["columns"] = {"gap": "released_gap"}
    return run_in_directory(directory, {"studies": [study]})


@pytest.fixture(scope="module")
def page(results, directory):
    return write_page(results, directory)


def test_page_has_resolved_values_ranges_and_edges(page):
    dget, psgd, released = get_table_rows(page.select_one("table.settings"))
    assert dget[1] == "step 0.04, batch 5, epoch 3 (unset)"  # 15 rows on each node
    assert dget[2].startswith("step 0.01 to 0.04")
    assert page.select_one("td.edge").get_text() == "step (the largest tried)"
    assert "effective step 0.02" in psgd[1]  # 0.6 · 2/60
    assert "effective step 0.15" in released[1]  # 0.6/4


@pytest.mark.usefixtures("page")
def test_latex_files_have_the_caveat_and_the_tuning_warning(directory):
    for name in ("settings.tex", "cost_to_target.tex", "final_values.tex"):
        text = (directory / name).read_text("utf-8")
        assert CAVEAT in text
        assert "step at the edge of the grid" in text
    assert "step 0.04, epoch 3" in (directory / "settings.tex").read_text("utf-8")


def test_every_chart_has_the_caveat_and_defines_its_axes(page):
    terms = {term.get_text(): term.find_next("dd").get_text() for term in page("dt")}
    assert "over the edges" in terms["Released gap"]
    assert not [text for text in terms.values() if "no definition" in text]
    for figure in page.select("figure.chart"):
        assert CAVEAT in figure.select_one(".caveat").get_text()
        for panel in json.loads(figure.script.string)["panels"]:
            assert {panel["x"]["label"], panel["y"]["label"]} <= {*terms, "Ratio"}


def test_cost_tables_name_their_measures(page, results):
    judged_title = page.find(id="case1-costs").find_next(class_="figure-title")
    assert judged_title.get_text().startswith("By the released gap")
    assert judged_title.find_next(class_="figure-title").get_text() == "By the usual optimality gap"
    targets = dl.cost_to_target(results.traces, metric="released_gap").target.unique()
    assert {row[0] for row in get_table_rows(judged_title.find_next("table"))} == {f"{x:g}" for x in targets}


def test_linked_config_and_pinned_config_repeat_the_study(page, results, directory, tmp_path):
    assert run_in_directory(directory, "config.yaml").traces.equals(results.traces)
    pinned_results = run_in_directory(directory, "results/s/pinned.yaml")
    pinned_row = get_table_rows(write_page(pinned_results, tmp_path).select_one("table.settings"))[0]
    searched_row = get_table_rows(page.select_one("table.settings"))[0]
    assert pinned_row == [cell.replace("0 failed", "pinned") for cell in searched_row]


@pytest.mark.parametrize(
    ("name", "values", "chosen", "expected_range", "expected_edge"),
    [
        ("step", [1, 2, 4], 2, "step 1 to 4", "no"),
        ("step", [1, 2, 4], 1, "step 1 to 4", "step (the smallest tried)"),
        ("batch", [1, 2, 4], 1, "batch 1 to 4", "no"),
        ("batch", [2, 4], 2, "batch 2 to 4", "batch (the smallest tried)"),
        ("laziness", [0.0, 0.5], 0.0, "laziness 0 to 0.5", "no"),
        ("laziness", [0.0, 0.5], 0.5, "laziness 0 to 0.5", "laziness (the largest tried)"),
        ("epoch", [None, 4.0, 16.0], None, "epoch 4 to 16 or unset", "no"),
        ("epoch", [None, 4.0], 4, "epoch 4 or unset", "epoch (the only number tried)"),
    ],
)
def test_edge_follows_from_the_values_that_were_tried(name, values, chosen, expected_range, expected_edge):
    rows = [{name: value, "status": "ok", "chosen": value == chosen, "warning": ""} for value in values]
    settings = STORED_RUN.settings.replace(method=STORED_RUN.settings.method.replace(settings={name: "auto"}))
    run = STORED_RUN.replace(chosen={name: chosen}, tuning=rows, settings=settings)
    row = build_settings_row(run, "", False)
    assert (row.searched.split(" (")[0], row.edges) == (expected_range, expected_edge)
    assert (f"{name} (D-GET)" in describe_automatic_edges([run])) == (expected_edge != "no")


def test_ranges_cover_the_options_of_a_schedule():
    schedules = [None, *({"name": "cosine", "iterations": horizon} for horizon in (50, 10, 20))]
    assert summarize_search({"schedule": schedule, "status": "ok"} for schedule in schedules) == {
        "schedule": [None, "cosine"],
        "schedule.iterations": [10, 50],
    }


def test_explicit_none_is_not_replaced_by_the_default():
    run = STORED_RUN.replace(
        chosen={"step": 0.1, "batch": None},
        defaults={"batch": 64},
        resolved_settings={"batch": 64, "momentum": 0.0},
        tuning=None,
    )
    assert build_settings_row(run, "", False).settings == "step 0.1, batch none, momentum 0"


def test_paragraph_states_what_the_readers_changed():
    record = STORED_RESULTS.study_record
    runs = [run.replace(data=run.data.replace(notes=["Two rows were dropped."])) for run in record.runs]
    results = dl.Results(STORED_RESULTS.traces, record.replace(runs=runs).model_dump())
    assert describe_study(results).count("Two rows were dropped.") == 1
