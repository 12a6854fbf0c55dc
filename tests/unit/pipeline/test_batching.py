"""How runs are assigned to jobs, and cores to those jobs."""

from collections import Counter
from pathlib import Path

import pytest

from dgetlab.papers.dget.jobs import SYNTHETIC_EXPERIMENTS
from dgetlab.pipeline import priorities
from helpers.planning import build_plan, list_jobs
from helpers.project import METHOD_SOURCE, make_study

PSGD = {"method": "PSGD", "step": 0.1}
NEXT = {"method": "NEXT", "step": 0.1}
FOUR_CASES = {"objectives": ["logistic", "robust"], "graphs": ["path", "ring"]}


@pytest.fixture(autouse=True)
def four_core_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.cpu_count", lambda: 4)


def list_methods_by_job(plan, stage="simulate"):
    return [[run.method.name for run in job.arguments.runs] for job in list_jobs(plan, stage)]


@pytest.mark.parametrize("stage", ["tune", "simulate"])
def test_fewer_cores_get_fewer_jobs_with_each_run_once(stage):
    def count_run_keys(plan):
        return Counter(key for job in list_jobs(plan, stage) for key in job.arguments.run_keys)

    methods = [{"method": name, "step": "auto"} for name in ("DGET", "NEXT", "PSGD", "GNSD")]
    study = make_study(methods=methods, objectives=["logistic", "robust"], nodes=[3, 4, 5, 6])
    cluster_plan = build_plan(study, core_count=None)
    many_core_plan = build_plan(study, core_count=64)
    two_core_plan = build_plan(study, core_count=2)
    assert count_run_keys(cluster_plan) == count_run_keys(many_core_plan) == count_run_keys(two_core_plan)
    assert set(count_run_keys(two_core_plan).values()) == {1}
    for plan in (cluster_plan, many_core_plan):
        assert all(len(job.arguments.methods) == 1 for job in list_jobs(plan, stage))
    assert 4 * 2 <= len(list_jobs(two_core_plan, stage)) <= len(list_jobs(many_core_plan, stage)) / 2
    assert max(map(len, list_methods_by_job(two_core_plan, stage))) <= two_core_plan.config.runs_per_job


def test_runs_per_job_limits_jobs_on_one_core():
    plan = build_plan(core_count=1, runs_per_job=1)
    assert {len(methods) for methods in list_methods_by_job(plan)} == {1}


def test_user_method_shares_no_job_with_another_method():
    Path("mine.py").write_text(METHOD_SOURCE)
    user_methods = [{"method": "mine.py:Mine", "step": step, "label": str(step)} for step in (0.1, 0.2)]
    study = make_study(methods=[*user_methods, PSGD, NEXT], nodes=list(range(3, 11)), **FOUR_CASES)
    jobs = list_jobs(build_plan(study, core_count=1), "simulate")
    job_counts = Counter((tuple(job.arguments.methods), len(job.arguments.runs)) for job in jobs)
    assert job_counts == {(("mine.py:Mine",), 4): 16, (("NEXT", "PSGD"), 8): 8}


@pytest.mark.parametrize(
    ("methods", "core_count", "expected_thread_count"),
    [([PSGD], 4, 4), ([PSGD, NEXT], 4, 2), ([PSGD], None, 1)],
)
def test_pending_jobs_divide_the_cores(methods, core_count, expected_thread_count):
    assert (
        build_plan(make_study(methods=methods), core_count=core_count).thread_count == expected_thread_count
    )


def test_studies_with_saved_jobs_are_drawn_concurrently():
    assert build_plan(make_study(**FOUR_CASES), core_count=2).count_drawing_processes("s") == 2
    studies = [make_study(**FOUR_CASES), make_study(name="t", **FOUR_CASES)]
    for job in build_plan(*studies, core_count=2).publishing_jobs:
        job.save()
    assert build_plan(*studies, core_count=2).count_drawing_processes("s") == 1


def test_cold_kernel_cache_starts_one_compiling_job_beside_kernel_free_jobs(tmp_path, monkeypatch):
    def list_leading_titles(count):
        ranks = priorities.compute_priorities(plan.jobs)
        return {plan.jobs[output].title for output in sorted(ranks, key=ranks.get)[-count:]}

    monkeypatch.setattr(priorities, "KERNEL_CACHE_DIRECTORY", tmp_path)
    plan = build_plan(make_study(methods=[PSGD, NEXT]), theory={"datasets": ["digits"]})
    assert list_leading_titles(2) == {"digits", "real_data"}
    assert list_leading_titles(7) == {"digits", "real_data", *SYNTHETIC_EXPERIMENTS}
    (tmp_path / "kernel.nbi").touch()
    assert set(priorities.compute_priorities(plan.jobs).values()) == {0, priorities.DEFAULT_PRIORITY}
