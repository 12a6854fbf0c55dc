"""A pack holds the files that a study needs besides its data."""

import zipfile

import numpy as np

import dgetlab as dl
from dgetlab.core.files import compute_file_checksum
from dgetlab.results.parquet import read_result, write_result
from helpers.results import VERSION_0_2_PATH


def test_pack_includes_a_stored_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("start.npy", np.ones(3))
    traces, record = read_result(VERSION_0_2_PATH)
    start = {"file": "start.npy", "sha256": compute_file_checksum("start.npy"), "run_index": None}
    for run in record["runs"]:
        run["settings"]["start"] = start
    write_result("study/traces.parquet", traces, record | {"files": {}})
    with zipfile.ZipFile(dl.pack("study")) as archive:
        assert archive.read("start.npy") == (tmp_path / "start.npy").read_bytes()
