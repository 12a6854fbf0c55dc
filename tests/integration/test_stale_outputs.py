"""The workflow reruns the jobs whose published files are stale, and archives the files that no job makes."""

import os
import time

import pytest

import dgetlab as dl
from helpers.project import (
    RUN_FILES_GLOB,
    TRACES_FILE,
    list_job_rules,
    make_study,
    run_snakemake,
    write_config,
)

pytestmark = pytest.mark.slow
CLAIMS_FILE = "results/claims.csv"
# The data come through a subprocess, so only the loader's output shows a change.
LOADER_SOURCE = """\
import subprocess
import numpy as np

def load():
    row_count = int(subprocess.check_output(["cat", "row_count.txt"]))
    return np.random.rand(row_count, 2), np.arange(row_count) % 2
"""


def test_pipeline_reruns_changed_loader_and_failed_job_and_archives_removed_claims(tmp_path):
    (tmp_path / "data.py").write_text(LOADER_SOURCE)
    (tmp_path / "row_count.txt").write_text("40")
    methods = [{"method": "DGD", "step": 0.1}, {"method": "NEXT", "step": 0.1}]
    study = make_study(datasets=["data.py:load"], methods=methods, targets=0.1, iterations=3)
    claim = {
        "text": "t",
        "study": "s",
        "subject": "NEXT",
        "baselines": "DGD",
        "cost": "samples",
        "relation": "fewer",
    }

    def get_row_count():
        return dl.load_results(tmp_path / TRACES_FILE).record["runs"][0]["data"]["rows"]

    write_config(tmp_path, study, claims=[claim])
    run_snakemake(tmp_path, CLAIMS_FILE)
    assert get_row_count() == 40

    # With `--no-hooks`, as after `kill -9`, the tables that Snakemake restores are not archived.
    blocking_file = tmp_path / "results/s/.aggregate.partial"
    blocking_file.touch()
    log = run_snakemake(tmp_path, TRACES_FILE, "--no-hooks", "--forcerun", "partition", succeeds=False)
    assert "Restored previous version" in log
    blocking_file.unlink()
    for run_file in tmp_path.glob(RUN_FILES_GLOB):
        run_file.unlink()
    assert list_job_rules(run_snakemake(tmp_path, TRACES_FILE, "--dry-run")) == [
        "aggregate",
        "simulate",
        "simulate",
    ]

    (tmp_path / "row_count.txt").write_text("400")
    write_config(tmp_path, study)
    assert "archive" in list_job_rules(run_snakemake(tmp_path))
    assert get_row_count() == 400
    assert not (tmp_path / CLAIMS_FILE).exists()
    assert (tmp_path / "results/outdated/report.html").exists()
    assert "Nothing to be done" in run_snakemake(tmp_path)


def test_only_targeted_outputs_are_replaced_even_if_future_dated(tmp_path):
    other_traces_file = "results/t/traces.parquet"
    write_config(tmp_path, make_study(), make_study(name="t"))
    run_snakemake(tmp_path, TRACES_FILE, other_traces_file)
    future_time = time.time() + 3600
    for file in tmp_path.glob("results/s/*"):
        os.utime(file, (future_time, future_time))

    write_config(tmp_path, make_study(seeds=1), make_study(name="t", seeds=1))
    assert list_job_rules(run_snakemake(tmp_path, TRACES_FILE)) == ["aggregate"]
    assert dl.load_results(tmp_path / TRACES_FILE).traces.seed.nunique() == 1
    assert dl.load_results(tmp_path / other_traces_file).traces.seed.nunique() == 2
