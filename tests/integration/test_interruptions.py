"""After any interruption, the same command finishes the run with the same numbers."""

import os
import random
import shutil
import signal
import subprocess
import time

import pandas as pd
import pytest

import dgetlab as dl
from dgetlab.results.parquet import read_result
from helpers.project import (
    METHOD_SOURCE,
    ROOT,
    RUN_FILES_GLOB,
    build_snakemake_command,
    get_modification_times,
    make_study,
    run_snakemake,
    write_config,
)

# The group makes one worker run the fixture `reference_directory`.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("interruptions")]
STUDY = make_study(
    methods=[{"method": "DGET", "step": [0.1, 0.3], "batch": 2}, {"method": "PSGD", "step": 0.1}],
    iterations=2000,
)


def start_snakemake(directory):
    return subprocess.Popen(
        build_snakemake_command(),
        cwd=directory,
        start_new_session=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


@pytest.fixture(scope="module")
def reference_directory(tmp_path_factory):
    """The study's directory after an uninterrupted run."""
    directory = tmp_path_factory.mktemp("reference")
    write_config(directory, STUDY)
    run_snakemake(directory)
    return directory / "results/s"


def assert_resumed_run_matches(reference_directory, directory):
    finished_times = get_modification_times(directory, RUN_FILES_GLOB)
    log = run_snakemake(directory)
    # Only a job that was killed between writing its file and reporting its success runs again. Snakemake forces it.
    rewritten_files = finished_times.items() - get_modification_times(directory).items()
    assert len(rewritten_files) <= log.count("Reason: Forced execution")
    expected = dl.load_results(reference_directory).traces
    actual = dl.load_results(directory / "results/s").traces
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    for name in ("means.csv", "report.html"):
        assert (directory / "results/s" / name).read_bytes() == (reference_directory / name).read_bytes()


@pytest.mark.parametrize(
    "output_glob",
    ["_cache/specs/*", "_cache/shards/*/*", "_cache/tuned/*/*/*", "_cache/runs/*/*/*", "s/.aggregate*"],
)
def test_run_resumes_after_random_kills(reference_directory, tmp_path, output_glob):
    """Send four signals, each at a random delay after a file first matches `output_glob`."""
    write_config(tmp_path, STUDY)
    generator = random.Random(output_glob)

    def list_logs():
        return set(tmp_path.glob(".snakemake/log/*"))

    def has_reached_stage(earlier_logs):
        has_output = any(tmp_path.glob(f"results/{output_glob}"))
        return has_output and any(b"Select jobs" in log.read_bytes() for log in list_logs() - earlier_logs)

    for signal_number in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGKILL):
        earlier_logs = list_logs()
        process = start_snakemake(tmp_path)
        while process.poll() is None and not has_reached_stage(earlier_logs):
            time.sleep(0.005)
        time.sleep(generator.uniform(0, 1.5) ** 2)
        if process.poll() is None:
            os.killpg(process.pid, signal_number)
        process.wait()
        for path in tmp_path.glob("results/**/*.parquet"):
            read_result(path)
    assert_resumed_run_matches(reference_directory, tmp_path)


def test_failed_write_is_reported_and_leaves_no_partial_file(reference_directory, tmp_path):
    write_config(tmp_path, STUDY)
    file_size_limit = ["bash", "-c", 'ulimit -f 39; exec "$@"', "-"]
    log = run_snakemake(tmp_path, succeeds=False, command_prefix=file_size_limit)
    assert "Finished runs are kept" in log
    assert not list(tmp_path.glob("results/**/*.partial"))
    assert_resumed_run_matches(reference_directory, tmp_path)


def test_concurrent_run_is_rejected_and_first_run_finishes(tmp_path):
    wait_source = "        import os, time\n        while not os.path.exists('go'): time.sleep(0.01)\n"
    study = make_study(methods=[{"method": "mine.py:Mine", "step": 0.1}])
    write_config(tmp_path, study)
    (tmp_path / "mine.py").write_text(METHOD_SOURCE.replace("        while", f"{wait_source}        while"))
    first_process = start_snakemake(tmp_path)
    try:
        while first_process.poll() is None and not any(tmp_path.glob("results/_cache/shards/*/*.npz")):
            time.sleep(0.01)
        write_config(tmp_path, study | {"seeds": 3})
        assert "another run is using the directory" in run_snakemake(tmp_path, succeeds=False)
    finally:
        (tmp_path / "go").touch()
    assert first_process.wait() == 0
    assert dl.load_results(tmp_path / "results/s").traces.seed.nunique() == 2


@pytest.mark.skipif(
    not shutil.which("slurmctld") or os.geteuid() != 0, reason="needs root and Debian's slurm-wlm"
)
def test_slurm_results_equal_local_results(reference_directory, tmp_path):
    write_config(tmp_path, STUDY)
    options = ["--profile", ROOT / "profiles/slurm", "--slurm-status-command", "squeue", "--slurm-no-account"]
    options += ["--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1"]
    command = [ROOT / "scripts/local-slurm.sh", *build_snakemake_command(*options)]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        log = ""
        for line in process.stderr:
            log += line
            if "submitted with SLURM jobid" in line:  # the queued jobs must not need the config any more
                (tmp_path / "config.yaml").write_text("studies: [half an edit")
    assert process.returncode == 0, log
    assert log.count("submitted with SLURM jobid") == 5, log
    write_config(tmp_path, STUDY)
    assert_resumed_run_matches(reference_directory, tmp_path)
    assert "Nothing to be done" in run_snakemake(tmp_path)
