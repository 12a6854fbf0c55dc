"""A saved job loads with typed arguments, and a rule's options must match it."""

from dataclasses import replace
from pathlib import Path

import pytest

from dgetlab.cache.jobs import load_job
from dgetlab.core.errors import InputError
from dgetlab.pipeline.run_job import check_options, main
from helpers.planning import build_plan, list_jobs
from helpers.project import make_study


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def simulate_job():
    (job,) = list_jobs(build_plan(make_study()), "simulate")
    return job


def test_every_job_of_the_paper_survives_saving_and_loading():
    plan = build_plan()
    assert not list(Path().iterdir())
    for output, job in plan.jobs.items():
        job.save()
        loaded_job = load_job(output)
        assert type(loaded_job.arguments) is type(job.arguments)
        assert loaded_job.arguments.key == job.arguments.key
        assert replace(loaded_job, arguments=job.arguments) == job


def test_job_with_other_code_is_not_current(simulate_job):
    output = simulate_job.outputs[0]
    assert load_job(output) is None
    replace(simulate_job, code="other").save()
    assert load_job(output).code == "other"
    assert load_job(output, is_current_only=True) is None


def test_planned_options_are_accepted(simulate_job):
    shards = simulate_job.inputs["shards"]
    check_options(simulate_job, ["--shards", *shards, "--settings", "--methods", "PSGD", "--seeds", "0", "1"])
    job = replace(simulate_job, inputs={"shards": ["--rows.npz"]})
    check_options(job, ["--shards", "--rows.npz", "--optima"])


@pytest.mark.parametrize(
    "options", ["--seeds 0", "--seeds 0 1 2", "--seeds --methods PSGD", "--shards x.npz"]
)
def test_option_that_differs_from_the_plan_is_rejected(simulate_job, options):
    with pytest.raises(InputError, match=rf"{options.split()[0]} is \[.*was planned with"):
        check_options(simulate_job, options.split())


@pytest.mark.parametrize(
    ("command_line", "message"),
    [("simulate", "expected STAGE"), ("simulate --output x", "no simulate job is planned for --output x")],
)
def test_invalid_command_line_exits_with_a_message(command_line, message):
    with pytest.raises(SystemExit, match=message):
        main(command_line.split())
