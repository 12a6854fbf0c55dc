"""A forked job behaves as a new process does, and `run_study` and Snakemake continue each other's work."""

import subprocess
import sys

import pandas as pd
import pytest

import dgetlab as dl
from helpers.project import (
    METHOD_SOURCE,
    TRACES_FILE,
    list_job_rules,
    make_study,
    run_snakemake,
    write_config,
)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked only on Linux"),
]
JOB_SOURCE = """\
import os, signal, sys, tempfile, time
log = open("unclosed.txt", "w")
log.write("buffered")
sys.directory = tempfile.TemporaryDirectory(prefix="job-", dir=".")
print(os.getppid(), os.environ["VALUE"], sys.stdin.read(), flush=True)
exec(sys.argv[1])
"""
DRIVER_SOURCE = """\
import os, subprocess, sys, tempfile
from pathlib import Path
from dgetlab.pipeline import fork_server, launcher

directory = tempfile.TemporaryDirectory(dir=".")
server = fork_server.ForkServer(print, lambda arguments: [])

def start_job(code):
    command = [sys.executable, "-m", launcher.__name__, "job", code]
    variables = os.environ | {launcher.ADDRESS_VARIABLE: server.name, "VALUE": "value"}
    job = subprocess.Popen(command, env=variables, stdin=-1, stdout=-1, stderr=-1, text=True)
    job.stdin.write("input")
    job.stdin.close()
    parent_id, *values = job.stdout.readline().split()
    assert values == ["value", "input"]
    return job, int(parent_id) != os.getpid()

for code, status, message in [
    ("pass", 0, ""),
    ("sys.exit('cause')", 1, "cause"),
    ("1 / 0", 1, "ZeroDivisionError"),
    ("os.kill(os.getpid(), signal.SIGKILL)", 137, ""),
]:
    job, is_forked = start_job(code)
    assert is_forked and message in job.stderr.read() and job.wait() == status, code
    assert status == 137 or Path("unclosed.txt").read_text() == "buffered"
    assert status == 137 or not list(Path().glob("job-*"))

job, _ = start_job("time.sleep(60); print('survived')")
job.kill()
assert job.stdout.read() == ""

server.stop()
assert Path(directory.name).exists()
job, is_forked = start_job("pass")
assert not is_forked and job.wait() == 0
"""


def test_fork_has_the_streams_environment_status_and_lifetime_of_its_launcher(tmp_path):
    (tmp_path / "job.py").write_text(JOB_SOURCE)
    subprocess.run([sys.executable, "-c", DRIVER_SOURCE], cwd=tmp_path, check=True)


def test_snakemake_and_run_study_share_the_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(METHOD_SOURCE)
    write_config(tmp_path, make_study(methods=[{"method": "mine.py:Mine", "step": 0.1}]))
    expected = dl.run_study("config.yaml").traces
    assert list_job_rules(run_snakemake(tmp_path, "--dry-run")) == ["draw"]
    run_snakemake(tmp_path, TRACES_FILE, "--forcerun", "simulate")
    modification_time = (tmp_path / TRACES_FILE).stat().st_mtime_ns
    pd.testing.assert_frame_equal(dl.run_study("config.yaml").traces, expected, check_exact=True)
    assert (tmp_path / TRACES_FILE).stat().st_mtime_ns == modification_time
    (benchmark_file,) = tmp_path.glob("logs/simulate/*/*/*.tsv")
    assert pd.read_csv(benchmark_file, sep="\t").max_rss[0] > 50
