"""The conversion of stored metadata to typed records."""

import copy

import pytest

import dgetlab as dl
from dgetlab.analysis.summaries import Links
from dgetlab.analysis.sweeps import Coordinate
from dgetlab.results.joining import join_run_files, write_runs
from dgetlab.results.migrations import derive_coordinates, migrate_record
from dgetlab.results.parquet import read_result, write_result
from dgetlab.results.records import RunRecord
from dgetlab.results.results import build_results
from helpers.results import VERSION_0_1_PATH, VERSION_0_2_PATH


def test_version_0_1_record_gets_defaults_and_sources():
    _, raw_record = read_result(VERSION_0_1_PATH)
    files = [{"path": "train", "sha256": "0" * 64}, {"path": "test", "sha256": "1" * 64}]
    raw_record["runs"][0]["settings"]["data"]["files"] = files
    record = migrate_record(raw_record)
    run = record.runs[0]
    assert [[file.path for file in source.files] for source in run.settings.data.sources] == [
        ["train"],
        ["test"],
    ]
    assert (run.budget, run.network, run.is_pinned) == ({"iterations": 5}, None, False)
    assert run.chosen_trial.warning == "step at the edge of the grid"
    assert (record.config, record.judgement.metric, record.package_version) == (None, "gap", "0.1.0")


def test_version_0_2_record_gets_compressors_and_coordinates():
    _, raw_record = read_result(VERSION_0_2_PATH)
    raw_record["runs"][0]["settings"]["compressor"] = {"name": "custom.py:Sign", "code": "0"}
    record = migrate_record(raw_record)
    assert [len(run.settings.compressors) for run in record.runs] == [1, 0, 0]
    assert isinstance(record.runs[0].links, Links)
    assert record.coordinates == {
        f"PSGD (batch={batch})": Coordinate("PSGD", {"batch": batch}) for batch in (2, 4)
    }


@pytest.mark.parametrize("path", [VERSION_0_1_PATH, VERSION_0_2_PATH])
def test_migration_does_not_modify_the_raw_record(path):
    _, raw_record = read_result(path)
    expected = copy.deepcopy(raw_record)
    migrate_record(raw_record)
    assert raw_record == expected == dl.load_results(path).record


def test_typed_record_survives_a_write_and_load(tmp_path):
    stored = dl.load_results(VERSION_0_2_PATH)
    results = build_results(stored.traces, stored.study_record)
    write_result(tmp_path / "traces.parquet", results.traces, results.record)
    reloaded = dl.load_results(tmp_path)
    assert reloaded.study_record.model_dump() == stored.study_record.model_dump()
    assert reloaded.record["study"] == stored.record["study"] | {"pinned": None}


def test_stored_coordinates_are_not_derived_again():
    _, raw_record = read_result(VERSION_0_2_PATH)
    assert migrate_record(raw_record | {"coordinates": {}}).coordinates == {}


def test_keys_added_by_a_later_release_are_accepted():
    traces, raw_record = read_result(VERSION_0_2_PATH)
    raw_record["study"]["clock"] = {"gradient": 1.0}
    run = raw_record["runs"][0]
    sections = [raw_record[key] for key in ("judgement", "style", "study")]
    for section in (raw_record, *sections, raw_record["study"]["clock"], run, run["settings"], run["data"]):
        section["added_later"] = 1
    results = dl.Results(traces, raw_record)
    assert results.for_target(0.55).study_record.runs[0].data.rows == 60
    assert results.style.merge(dl.Style(width=4)).colours == {"Tracking": "black"}


@pytest.mark.parametrize(
    "coordinate",
    [
        Coordinate("dirichlet", {"alpha": 1e-05, "equal": True}),
        Coordinate("ChocoSGD", {"compressor": {"top_k": 2, "bits": 4}, "step": [0.1, 1]}),
        Coordinate("Custom (fast)", {"schedule": "cosine", "decay": None}),
        Coordinate("Custom", {"rate": "0.10"}),
        Coordinate("ring + path", {"drop": 0.1}, ["ring", "path"]),
        Coordinate("ring + path", {}, ["ring", "path"]),
    ],
)
def test_coordinate_is_recovered_from_its_label(coordinate):
    assert derive_coordinates([coordinate.label, "plain", "Custom (fast)", 4]) == {
        coordinate.label: coordinate
    }


def test_nested_label_also_yields_its_base_coordinate():
    assert derive_coordinates(["PSGD (batch=2) (target=0.1)"]) == {
        "PSGD (batch=2) (target=0.1)": Coordinate("PSGD (batch=2)", {"target": 0.1}),
        "PSGD (batch=2)": Coordinate("PSGD", {"batch": 2}),
    }


def test_joined_runs_store_each_summary_once(tmp_path):
    stored = dl.load_results(VERSION_0_2_PATH)
    first_run = stored.study_record.runs[0]
    record = RunRecord(**{name: getattr(first_run, name) for name in RunRecord.model_fields})
    expected = stored.traces[stored.traces.method == first_run.labels.method]
    write_runs(str(tmp_path / "runs"), {"key": (expected.drop(columns=list(dict(first_run.labels))), record)})
    labelled_keys = [(first_run.labels.case | {"method": label}, "key") for label in ("A", "B")]
    traces, runs = join_run_files([str(tmp_path / "runs")], labelled_keys, seeds=[0, 1])
    assert list(traces.gap) == 2 * list(expected.gap)
    assert [(run.labels.method, run.links) for run in runs] == [("A", first_run.links), ("B", None)]
    assert [run.label_counts for run in runs] == [first_run.label_counts, None]
