"""Finished searches are kept if their job fails, and a job's progress is monotone."""

import json
import re
import subprocess
from contextvars import copy_context
from importlib import import_module
from pathlib import Path

import networkx as nx
import pytest

import dgetlab as dl
from dgetlab.core.errors import InputError
from dgetlab.pipeline import progress
from dgetlab.plugins.loader import import_location
from dgetlab.study import executor
from helpers.planning import build_plan, list_jobs
from helpers.project import make_study

METHOD_SOURCE = """\
from dataclasses import dataclass
from pathlib import Path

SCALE = float(Path("scale.txt").read_text())

@dataclass(frozen=True)
class Mine:
    step: float
    batch: int

    def iterate(self, x, oracle, network):
        while True:
            x = network.mix(x) - SCALE * self.step * oracle.sampled(x, self.batch)
            yield x
"""
STUDY = make_study(
    graphs=["path", "ring", "star"], methods=[{"method": "mine.py:Mine", "step": 0.1, "batch": [1, 2]}]
)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(METHOD_SOURCE)
    Path("scale.txt").write_text("1")
    yield
    import_location.cache_clear()


def run_job(job):
    import_location.cache_clear()  # as in a new process
    copy_context().run(import_module(job.module).run_stage, job)


def plan_searches(**top_level_keys):
    """Return the tune jobs, after running the jobs that write their inputs."""
    plan = build_plan(STUDY, **top_level_keys)
    for job in list_jobs(plan, "partition"):
        run_job(job)
    return list_jobs(plan, "tune")


def intercept_searches(monkeypatch, actions):
    """Call `actions[index]` inside the search of that index, and return the list of the searched runs' keys."""
    keys = []
    original_tune_run = executor.RunExecutor.tune
    original_tune = executor.tune

    def tune_run(self, run):
        keys.append(run.key)
        return original_tune_run(self, run)

    def tune(*arguments, **options):
        actions.get(len(keys) - 1, lambda: None)()
        return original_tune(*arguments, **options)

    monkeypatch.setattr(executor.RunExecutor, "tune", tune_run)
    monkeypatch.setattr(executor, "tune", tune)
    return keys


def raise_input_error():
    raise InputError("rejected")


def raise_unexpected_error():
    raise ZeroDivisionError


@pytest.mark.parametrize(
    ("action", "error", "expected_indices"),
    [(raise_input_error, InputError, [1]), (raise_unexpected_error, ZeroDivisionError, [1, 2])],
)
def test_regrouped_rerun_repeats_no_finished_search(monkeypatch, action, error, expected_indices):
    (job,) = plan_searches()
    keys = intercept_searches(monkeypatch, {1: action})
    with pytest.raises(error):
        run_job(job)
    assert not Path(job.outputs[0]).exists()
    attempt_count = len(keys)

    choices = {}
    for single_job in plan_searches(runs_per_job=1):
        run_job(single_job)
        choices |= json.loads(Path(single_job.outputs[0]).read_bytes())
    assert sorted(keys[attempt_count:]) == sorted(job.arguments.run_keys[index] for index in expected_indices)

    run_job(job)
    assert json.loads(Path(job.outputs[0]).read_bytes()) == choices


def test_forced_rerun_of_a_finished_job_searches_again(monkeypatch):
    (job,) = plan_searches()
    keys = intercept_searches(monkeypatch, {})
    run_job(job)
    run_job(job)
    assert keys == 2 * job.arguments.run_keys


def test_file_that_only_a_rejected_search_read_is_tracked(monkeypatch):
    (job,) = plan_searches()
    intercept_searches(monkeypatch, {0: raise_input_error})
    with pytest.raises(InputError, match="rejected"):
        run_job(job)
    Path("scale.txt").write_text("2")
    (next_job,) = plan_searches()
    assert set(next_job.arguments.run_keys).isdisjoint(job.arguments.run_keys)


def test_file_that_changes_during_a_search_stops_the_job(monkeypatch):
    (job,) = plan_searches()

    def edit_file_in_subprocess():
        subprocess.run(["sh", "-c", "echo 2 > scale.txt"], check=True)

    keys = intercept_searches(monkeypatch, {0: edit_file_in_subprocess})
    with pytest.raises(InputError, match="changed while"):
        run_job(job)
    assert len(keys) == 1


def test_progress_of_searches_is_monotone(monkeypatch, capsys):
    monkeypatch.setattr(progress, "PRINT_INTERVAL_SECONDS", 0)
    run_job(*plan_searches())
    matches = re.findall(r"search (\d) of 3, simulation (\d+)", capsys.readouterr().out)
    positions = [(int(search), int(simulation)) for search, simulation in matches]
    assert positions == sorted(positions)
    assert positions[-1] > (3, 1)


def test_progress_is_monotone_with_one_problem_per_seed(monkeypatch, capsys):
    monkeypatch.setattr(progress, "PRINT_INTERVAL_SECONDS", 0)
    # Problems of different shapes cannot be stacked, so the seeds run one after another.
    problems = [
        dl.Problem(dl.partition(dl.synthetic(60, width, 0), 4), dl.LeastSquares()) for width in (4, 5)
    ]

    def simulate_seeds():
        for _ in progress.track_progress([None], "simulate", "PSGD"):
            dl.simulate(dl.PSGD(0.1), problems.__getitem__, dl.Network(nx.path_graph(4)), 5, seeds=2)

    copy_context().run(simulate_seeds)
    percentages = list(map(int, re.findall(r"(\d+)%", capsys.readouterr().out)))
    assert percentages == sorted(percentages)
    assert len(set(percentages)) >= 9
