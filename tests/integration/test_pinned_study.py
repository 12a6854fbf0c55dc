"""A tuned study writes a pinned config, which reproduces its traces."""

import math

import networkx as nx
import numpy as np
import pandas as pd
import pin_settings
import pytest

import dgetlab as dl
from dgetlab.config.yaml_format import parse_yaml
from helpers.project import METHOD_SOURCE, list_job_rules, make_study, run_snakemake, write_config


@pytest.mark.slow
def test_pinned_config_repeats_a_tuned_study_without_a_search(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    method_source = METHOD_SOURCE.replace("step: float", "step: float\n    url: str = ''")
    schedule_source = "def compute_step(initial, iteration):\n    return initial / (1 + iteration / 100)\n"
    (tmp_path / "mine.py").write_text(method_source + schedule_source)
    methods = [
        {
            "method": "mine.py:Mine",
            "step": [0.1, 0.3],
            "schedule": "mine.py:compute_step",
            "url": "https://user:secret@example.org/a",
        },
        {
            "method": "NEXT",
            "step": [0.3, 1],
            "laziness": [0.25, 0.5],
            "schedule": {"name": "polynomial", "iterations": 99},
        },
        {"method": "GNSD", "step": 0.1, "schedule": "cosine"},
    ]
    settings = {"iterations": None, "rounds": 400, "targets": [0.05, 1e-30], "tuning_seeds": 1}
    tuned_study = make_study(methods=methods, tune_for="each", **settings)
    write_config(tmp_path, tuned_study, make_study(name="fixed", graphs={"name": "path", "laziness": 0.75}))
    output_files = ["results/s/traces.parquet", "results/fixed/traces.parquet"]
    assert "tune" in list_job_rules(run_snakemake(tmp_path, *output_files))
    tuned_results = dl.load_results("results/s")
    pinned_text = (tmp_path / "results/s/pinned.yaml").read_text()
    assert "secret" not in pinned_text
    assert not (tmp_path / "results/fixed/pinned.yaml").exists()

    path_gap = np.linalg.eigvalsh(nx.laplacian_matrix(nx.path_graph(4)).toarray())[1] / 3
    (fixed_run,) = dl.load_results("results/fixed").record["runs"]
    assert fixed_run["network"]["spectral_gap"] == pytest.approx(0.25 * path_gap)
    for run in tuned_results.record["runs"]:
        label = run["labels"]["method"]
        assert run["network"]["spectral_gap"] == pytest.approx(
            (1 - run["chosen"].get("laziness", 0)) * path_gap
        )
        trace = tuned_results.traces[tuned_results.traces.method == label]
        expected_rounds = 400
        if tuned_results.judgement.tuned_targets.get(label) == 0.05:
            cost = next(row["cost_to_target"] for row in run["tuning"] if row["chosen"])
            # Both methods spend one round in an iteration.
            max_rounds = 1.1 * 99 if "laziness" in run["chosen"] else math.inf
            expected_rounds = math.ceil(max(min(2.5 * cost, max_rounds), 50))
            assert expected_rounds < 400
        assert run["budget"] == {"rounds": expected_rounds}
        assert trace.rounds.max() == expected_rounds

    write_config(tmp_path, tuned_study)
    pin_settings.pin_settings(tmp_path / "config.yaml", tmp_path / "collected.yaml")
    (collected_study,) = parse_yaml((tmp_path / "collected.yaml").read_text())["studies"]
    (pinned_study,) = parse_yaml(pinned_text)["studies"]
    del pinned_study["style"]
    assert collected_study == pinned_study
    write_config(tmp_path, tuned_study | {"rounds": 300})
    with pytest.raises(dl.InputError, match="other values of rounds"):
        pin_settings.pin_settings(tmp_path / "config.yaml", tmp_path / "collected.yaml")

    write_config(tmp_path, tuned_study)
    (tmp_path / "results/s/pinned.yaml").unlink()
    assert list_job_rules(run_snakemake(tmp_path, output_files[0])) == ["aggregate"]

    (tmp_path / "results/_cache/tuned").rename(tmp_path / "unused_searches")
    assert "tune" not in list_job_rules(run_snakemake(tmp_path, config="results/s/pinned.yaml"))
    pinned_results = dl.load_results("results/s")
    pd.testing.assert_frame_equal(pinned_results.traces, tuned_results.traces, check_exact=True)
    assert pinned_results.judgement == tuned_results.judgement
    assert [run["is_pinned"] for run in pinned_results.record["runs"]] == [True] * 4 + [False]
    assert parse_yaml((tmp_path / "results/s/pinned.yaml").read_text()) == parse_yaml(pinned_text)
    page = (tmp_path / "results/s/report.html").read_text()
    assert "step at the edge of the grid" in page
    assert "pinned from a search on one other seed" in page
