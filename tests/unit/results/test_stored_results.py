"""Results of every release load, and invalid files are rejected."""

import random
import shutil

import pandas as pd
import pytest

import dgetlab as dl
from dgetlab.results.parquet import FORMAT_VERSION, write_result
from helpers.results import VERSION_0_1_PATH, VERSION_0_2_PATH


def test_version_0_1_result_loads_completely():
    results = dl.load_results(VERSION_0_1_PATH)
    assert results.traces.shape == (24, 18)
    assert list(results.traces.groupby("method", sort=False).samples.max()) == [92, 300]
    assert list(results.tuning.step) == [0.1, 0.3]
    assert len(results.means) == 12
    run = results.record["runs"][0]
    assert results.record["format"] == 1
    assert run["settings"]["method"]["name"] == "DGET"
    assert len(run["data"]["shards_sha256"]) == 64
    assert {"numpy", "numba", "dgetlab"} < run["versions"].keys()


def test_version_0_2_result_loads_with_style_and_judgement(tmp_path):
    results = dl.load_results(shutil.copy(VERSION_0_2_PATH, tmp_path / "traces.parquet"))
    assert results.style.colours == {"Tracking": "black"}
    assert results.style.width == 6
    assert (results.judgement.metric, results.judgement.average) == ("loss", "mean")
    assert results.judgement.families == {"PSGD (batch=2)": "PSGD", "PSGD (batch=4)": "PSGD"}
    assert results.tuning.step[results.tuning.chosen].item() == 0.3
    assert results.means.groupby("method").loss_median.last()["Tracking"] == pytest.approx(0.579851)
    # Version 0.2 judged the mean local loss, and did not record f(x̄).
    assert set(results.costs.metric) == {"local_loss"}
    assert set(results.costs.target) == {0.55}
    page = dl.redraw(tmp_path, tmp_path / "redrawn").read_text("utf-8")
    assert "Stationarity gap" in page
    assert "Mean local loss" in page
    assert "results by batch" in page
    assert "PSGD (batch 2)" in page


def test_invalid_files_are_rejected_with_their_cause(tmp_path):
    frame = pd.DataFrame({"a": [1]})
    write_result(tmp_path / "newer", frame, {"format": FORMAT_VERSION + 1})
    write_result(tmp_path / "without_study", frame, {})
    frame.to_parquet(tmp_path / "foreign")
    (tmp_path / "truncated").write_bytes(VERSION_0_1_PATH.read_bytes()[:-100])
    expected_messages = {
        "newer": "upgrade dgetlab",
        "without_study": "not that of a study",
        "foreign": "not a dgetlab",
        "truncated": "damaged",
        "missing": "exist",
    }
    for name, message in expected_messages.items():
        with pytest.raises(dl.InputError, match=message):
            dl.load_results(tmp_path / name)


def test_bit_flip_is_detected_or_has_no_effect(tmp_path):
    expected = dl.load_results(VERSION_0_1_PATH)
    rng = random.Random(0)
    rejected_count = 0
    for _ in range(300):
        content = bytearray(VERSION_0_1_PATH.read_bytes())
        content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
        (tmp_path / "corrupt").write_bytes(content)
        try:
            actual = dl.load_results(tmp_path / "corrupt")
        except dl.InputError:
            rejected_count += 1
        else:
            pd.testing.assert_frame_equal(actual.traces, expected.traces, check_exact=True)
            assert actual.record == expected.record
    assert rejected_count > 50
