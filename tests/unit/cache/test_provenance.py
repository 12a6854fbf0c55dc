"""No published file outlives the inputs or the config that it was made from."""

import shutil
from pathlib import Path

import pytest

from dgetlab.cache.jobs import JobGraph
from dgetlab.cache.output_directory import OutputDirectory
from dgetlab.cache.provenance import Provenance, find_obsolete
from dgetlab.pipeline.report_arguments import DrawArguments
from dgetlab.pipeline.stages.archive import archive_obsolete_outputs

RUNS = "results/_cache/runs.parquet"
TABLE = "results/s/traces.parquet"
REPORT = "results/s/report.html"
CLAIMS = "results/claims.csv"
FIGURE = "paper_figures/tuned/figure4.pdf"
THEORY = "results/theory/checks.csv"
OUTPUTS = [TABLE, REPORT, CLAIMS, FIGURE, THEORY]


def plan_job(stage, output, input_file, content=None, claims_page=None):
    arguments = DrawArguments(claims_page=claims_page)
    return JobGraph("dgetlab.pipeline.stages").add_job(
        stage, stage, [output], inputs={"files": [input_file]}, arguments=arguments, content=content
    )


def run_job(job):
    """Publish a copy of the job's input."""
    output = Path(job.outputs[0])
    with (
        job.track_provenance(),
        OutputDirectory(output.parent, job.stage).publish_files() as staging_directory,
    ):
        shutil.copy(job.inputs["files"][0], staging_directory / output.name)


def list_current_outputs():
    return {output for output in OUTPUTS if Path(output).exists()}


@pytest.fixture
def finished_jobs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(RUNS).parent.mkdir(parents=True)
    Path(RUNS).write_text("old")
    jobs = {
        TABLE: plan_job("aggregate", TABLE, RUNS, content="numbers"),
        REPORT: plan_job("draw", REPORT, TABLE),
        CLAIMS: plan_job("judge", CLAIMS, TABLE),
        FIGURE: plan_job("draw_figures", FIGURE, TABLE),
        THEORY: plan_job("check_theory", THEORY, RUNS),
    }
    for job in jobs.values():
        job.archive_previous_outputs("first")
        run_job(job)
    return jobs


@pytest.mark.parametrize("output", OUTPUTS)
def test_restored_output_is_outdated_if_its_input_changed(finished_jobs, output):
    job = finished_jobs[output]
    input_file = Path(job.inputs["files"][0])
    input_file.write_text("old")
    assert not job.is_outdated
    input_file.write_text("new")
    Path(output).touch()
    assert job.is_outdated
    run_job(job)
    assert not job.is_outdated
    input_file.unlink()
    assert job.is_outdated


def test_changed_study_archives_outputs_of_every_config(finished_jobs):
    shutil.copytree("results/s", "results/backup")
    plan_job("aggregate", TABLE, RUNS, content="other numbers").archive_previous_outputs("second")
    assert list_current_outputs() == {THEORY}
    assert Path("results/outdated/claims.csv").read_text() == "old"
    assert Path("results/backup/report.html").exists()


def test_changed_presentation_keeps_verdicts_until_runs_change(finished_jobs):
    job = plan_job("aggregate", TABLE, RUNS, content="numbers", claims_page="other")
    assert job.is_outdated
    job.archive_previous_outputs("second")
    run_job(job)
    assert {CLAIMS, FIGURE} < list_current_outputs()
    Path(RUNS).write_text("new")
    run_job(job)
    assert list_current_outputs() == {TABLE, THEORY}


def test_only_the_config_that_made_an_output_archives_it(finished_jobs):
    assert find_obsolete("second", []) == []
    for provenance in find_obsolete("first", [finished_jobs[CLAIMS].load_provenance()]):
        archive_obsolete_outputs(Provenance.load_file(provenance.path))
    assert list_current_outputs() == {TABLE, REPORT, CLAIMS}
    assert finished_jobs[THEORY].is_outdated
