"""The labels and coordinates of a study's runs, and what their cache keys depend on."""

from pathlib import Path

import pytest

from dgetlab.analysis.sweeps import Coordinate
from dgetlab.pipeline.config import load_config
from dgetlab.pipeline.planner import Plan
from dgetlab.study.networks import build_network
from helpers.planning import list_jobs
from helpers.project import LIBSVM_ROWS, METHOD_SOURCE, ROOT, make_study
from helpers.studies import (
    DEFAULT_CONFIG,
    build_uncached_plan,
    load_study,
    load_uncached_config,
    resolve_runs,
)

NOTEBOOK = ROOT / "workflow/notebooks/theory_check.py"
PSGD = {"method": "PSGD", "step": 0.1}
NEXT = {"method": "NEXT", "step": 0.1}


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(METHOD_SOURCE)
    (tmp_path / "own.svm").write_text(LIBSVM_ROWS)


def get_run_keys(stage="simulate", **settings):
    jobs = list_jobs(build_uncached_plan(make_study(**settings)), stage)
    return {key for job in jobs for key in job.arguments.run_keys}


def get_search_keys(**settings):
    return get_run_keys("tune", **{"methods": [PSGD | {"step": "auto"}], "targets": [0.1, 0.01]} | settings)


@pytest.mark.parametrize("file", sorted((ROOT / "config").glob("*.yaml")), ids=lambda file: file.name)
def test_shipped_config_plans_and_only_the_default_is_the_papers(file):
    Path("config").symlink_to(ROOT / "config")  # a config names its own methods from the project's root
    config, is_paper = load_config({}, [file], DEFAULT_CONFIG)
    assert is_paper == (file.name == "config.yaml")
    assert list_jobs(Plan(config, NOTEBOOK, "figures"), "simulate")


def test_default_plan_prioritizes_the_papers_figures():
    plan = build_uncached_plan(mirrors=["elsewhere"])
    assert plan.config.studies_by_name["paper"].run_count == 60
    expected_paths = {
        f"figures/{directory}figure{number}.pdf"
        for directory in ("", "described/", "released/", "tuned/")
        for number in (1, 2, 4, 5, 6, 7)
    }
    actual_paths = {path for job in plan.figure_jobs.values() for path in job.outputs}
    assert expected_paths | {"figures/figure3.png"} < actual_paths
    prioritized_jobs = [plan.jobs[output] for output in plan.jobs.prioritized_outputs]
    experiments = [job.arguments.experiment for job in prioritized_jobs if job.stage.startswith("simulate")]
    assert experiments == ["figures"] * 4


def test_run_key_ignores_other_methods_order_labels_and_spelling():
    assert (
        get_run_keys(methods=[PSGD])
        < get_run_keys(methods=[NEXT, PSGD])
        == get_run_keys(methods=[PSGD, NEXT])
    )
    assert get_run_keys(graphs=["path", "star"]) == get_run_keys(graphs=["star", "path"])
    relabelled_method = PSGD | {"step": 1e-1, "label": "x"}
    assert get_run_keys() == get_run_keys(name="other", methods=[relabelled_method], iterations=2e1)
    assert get_run_keys() == get_run_keys(weights="metropolis", targets=[0.1])


@pytest.mark.parametrize(
    "change",
    [
        {"methods": [PSGD | {"batch": 3}]},
        {"methods": [PSGD | {"decay": 3}]},
        {"objectives": [{"name": "logistic", "l2": 0.1}]},
        {"graphs": [{"name": "path", "drop": 0.1}]},
        {"partitions": [{"name": "shuffled", "seed": 1}]},
        {"datasets": [{"name": "synthetic", "rows": 60, "features": 4, "intercept": True}]},
        {"datasets": [{"name": "synthetic", "rows": 60, "features": 4, "scale": 2}]},
        {"nodes": 5},
        {"weights": "laplacian"},
        {"rounds": 3},
        {"metrics": ["gap_at_mean"]},
        {"start": "zero"},
        {"start": {"distribution": "uniform"}},
    ],
)
def test_each_setting_changes_the_run_key(change):
    assert get_run_keys().isdisjoint(get_run_keys(**change))


def test_editing_a_file_changes_only_dependent_run_keys(tmp_path):
    (tmp_path / "edges.txt").write_text("0 1\n1 2\n2 3\n")
    (tmp_path / "table.h5").write_text("1")
    methods = [PSGD, {"method": "mine.py:Mine", "step": 0.1}]
    settings = {"methods": methods, "graphs": ["edges.txt"], "inputs": ["table.h5"]}
    for name, text, unchanged_count in (
        ("mine.py", METHOD_SOURCE.replace("x, 2", "x, 3"), 1),
        ("table.h5", "2", 1),
        ("edges.txt", "0 1\n1 2\n1 3", 0),
    ):
        keys_before = get_run_keys(**settings)
        (tmp_path / name).write_text(text)
        assert len(keys_before & get_run_keys(**settings)) == unchanged_count


def test_search_key_depends_on_its_criterion_and_no_other_method():
    assert get_search_keys() == get_search_keys(targets=0.01, metrics=["gap_at_mean"], seeds=5)
    assert get_search_keys() < get_search_keys(methods=[NEXT | {"step": "auto"}, PSGD | {"step": "auto"}])
    for change in ({"targets": 0.1}, {"metric": "loss"}, {"search": 2}, {"cost": "bits"}):
        assert get_search_keys().isdisjoint(get_search_keys(**change))


def test_edge_lists_of_a_sequence_share_node_indices(tmp_path):
    (tmp_path / "first.txt").write_text("1 2\n3 4\n")
    (tmp_path / "second.txt").write_text("2 3\n")
    (resolved,) = resolve_runs(load_study(graphs=[{"name": ["first.txt", "second.txt"]}]))
    second_phase = build_network(resolved.run.network, 4).network.phases[1]
    assert [list(indices) for indices in second_phase.adjacency.nonzero()] == [[1, 2], [2, 1]]


def test_graph_files_determine_node_counts_and_add_notes(tmp_path):
    (tmp_path / "three.csv").write_text("0,1\n0,2\n2,1\n1,3\n")
    (tmp_path / "five.txt").write_text("a b\nb c\nc d\nd e\n")
    raw_study = make_study(graphs=[{"name": "three.csv", "header": True}, "five.txt", "ring"])
    del raw_study["nodes"]
    plan = build_uncached_plan(raw_study)
    cases = [(run.labels["graph"], run.labels["nodes"]) for run in resolve_runs(plan.config.studies[0])]
    assert cases == [("three.csv", 4), ("ring", 4), ("five.txt", 5), ("ring", 5)]
    assert plan.notes == ["Read three.csv: 4 nodes and 3 edges.", "Read five.txt: 5 nodes and 4 edges."]


def test_entries_with_equal_names_get_distinct_labels_and_runs(tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/own.svm").write_text(LIBSVM_ROWS + "1 1:1\n")
    settings = {"datasets": ["own.svm", "other/own.svm"], "methods": [PSGD, PSGD | {"step": 0.2}]}
    study = load_study(**settings)
    labels = [entry.label for entry in study.datasets + study.methods]
    assert labels == ["own.svm", "other/own.svm", "PSGD (step=0.1)", "PSGD (step=0.2)"]
    assert len(get_run_keys(**settings)) == 4


def test_only_generated_labels_get_coordinates():
    study = load_study(
        partitions=[{"name": "dirichlet", "alpha": 0.1}, {"name": "dirichlet", "alpha": 1}],
        graphs=["path", {"name": ["ring", "star"]}],
        methods=[PSGD | {"label": "A (b)", "batch": {"each": [2]}}, NEXT | {"label": "Mine (step=3)"}],
    )
    assert study.coordinates == {
        "dirichlet (alpha=0.1)": Coordinate("dirichlet", {"alpha": 0.1}),
        "dirichlet (alpha=1.0)": Coordinate("dirichlet", {"alpha": 1.0}),
        "ring + star": Coordinate("ring + star", sequence=["ring", "star"]),
        "A (b) (batch=2)": Coordinate("A (b)", {"batch": 2}),
    }


def test_style_accepts_the_display_name_of_a_generated_label():
    methods = [{"method": "DGET", "step": step} for step in (0.1, 0.2)]
    study = make_study(methods=methods, style={"colours": {"D-GET (step 0.1)": "red"}})
    config = load_uncached_config({"studies": [study]})
    assert config.resolve_style(config.studies[0]).colours == {"D-GET (step 0.1)": "red"}


def test_each_tuned_target_gets_a_coordinate():
    study = load_study(methods=[PSGD | {"step": "auto"}, NEXT], tune_for="each", targets=[0.1, 1e-5])
    assert study.coordinates == {
        "PSGD (target=0.1)": Coordinate("PSGD", {"target": 0.1}),
        "PSGD (target=1e-05)": Coordinate("PSGD", {"target": 1e-5}),
    }
