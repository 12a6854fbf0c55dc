"""A study saves its last iterates, another starts from them, and a larger budget reuses what it cannot change."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dgetlab as dl
from helpers.execution import execute_study
from helpers.planning import list_jobs
from helpers.project import make_study
from helpers.studies import build_uncached_plan, clear_caches, load_study, resolve_runs

METHODS = [{"method": "DGD", "label": "slow", "step": 0.1}, {"method": "DGD", "label": "fast", "step": 0.3}]
SAVED_FILE = "results/first/final_iterates.npz"


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_study(**settings):
    clear_caches()
    return dl.run_study({"studies": [make_study(**settings)]})


def test_continued_study_equals_an_uninterrupted_one():
    keys = {"methods": METHODS, "graphs": ["path", "ring"], "seeds": [5, 2], "save": "final"}
    first = run_study(name="first", iterations=8, **keys)
    second = run_study(name="second", iterations=12, start=SAVED_FILE, **keys)
    problem = dl.Problem(dl.partition(dl.synthetic(60, 4), 4), dl.Logistic())
    network = dl.Network(dl.named_graph("ring", 4))
    _, expected = dl.simulate(dl.DGD(0.3), problem, network, 20, [5, 2], return_final=True)
    np.testing.assert_array_equal(second.load_final_iterates("fast", graph="ring"), expected)
    assert first.traces.select_dtypes("object", exclude="str").empty
    with pytest.raises(dl.InputError, match="select the graph: 'path' or 'ring'"):
        first.load_final_iterates("fast")
    with pytest.raises(dl.InputError, match="'Fast'; choose from slow, fast"):
        first.load_final_iterates("Fast")

    start = {"file": SAVED_FILE, "method": "fast"}
    ((trace, _),) = execute_study(start=start, seeds=[2], methods={"method": "PSGD", "step": [0.1, 0.2]})
    assert (
        trace.gap[0] == first.traces.query("method == 'fast' and graph == 'path' and seed == 2").gap.iloc[-1]
    )
    for settings, message in (
        ({"start": start, "seeds": [3]}, "none for the seed 3"),
        ({"start": SAVED_FILE}, "unknown method .*'PSGD'; choose from slow, fast"),
        ({"start": start, "name": "first"}, "which this study would replace"),
    ):
        with pytest.raises(dl.InputError, match=message):
            build_uncached_plan(make_study(**settings))
    with pytest.raises(dl.InputError, match="the study first of the same config would replace"):
        build_uncached_plan(make_study(name="first"), make_study(start=start))


@pytest.mark.parametrize("shape", [(4,), (4, 4), (2, 4, 4)])
def test_array_file_is_the_start(shape):
    points = np.random.default_rng(0).standard_normal(shape)
    np.save("start.npy", points)
    ((trace, _),) = execute_study(start="start.npy")
    problem = dl.Problem(dl.partition(dl.synthetic(60, 4), 4), dl.Logistic())
    losses, _ = problem.evaluate(np.broadcast_to(points, (2, 4, 4)).copy())
    assert trace.query("iteration == 0").loss.tolist() == pytest.approx(losses.mean(axis=1))


def test_edited_start_file_changes_the_run():
    keys = set()
    for value in (0, 1):
        np.save("start.npy", np.full(4, value))
        keys |= {resolved.run.key for resolved in resolve_runs(load_study(start="start.npy"))}
    assert len(keys) == 2


@pytest.mark.parametrize(
    ("points", "start", "message"),
    [
        (np.ones(5), "start.npy", r"shape \(5,\), expected \(4,\) or \(4, 4\)"),
        (np.ones((1, 4, 4)), "start.npy", "none for the seed 1"),
        (np.full(4, np.nan), "start.npy", "NaN or infinity for the seed 0"),
        (np.array(["a"]), "start.npy", "must hold real numbers"),
        (np.array([{}]), "start.npy", "is not a NumPy array of numbers"),
        (np.ones(4), {"file": "start.npy", "method": "PSGD"}, "holds one array"),
        (np.ones(4), "absent.npy", "there is no file absent.npy"),
        (np.ones(4), SAVED_FILE, "run its study with `save: final`"),
        (np.ones(4), "other.npz", "is not the final_iterates.npz of a study"),
    ],
)
def test_invalid_start_is_rejected_during_planning(points, start, message):
    np.save("start.npy", points)
    np.savez("other.npz", x=points)
    with pytest.raises(dl.InputError, match=message):
        build_uncached_plan(make_study(start=start))


def test_larger_budget_reuses_a_search_that_it_cannot_change():
    keys = {"methods": {"method": "NEXT", "step": [0.2, 0.3]}, "targets": 0.01}
    run_study(iterations=400, **keys)
    assert not list_jobs(build_uncached_plan(make_study(iterations=600, **keys)), "tune")
    assert list_jobs(build_uncached_plan(make_study(iterations=300, **keys)), "tune")
    reused = run_study(iterations=600, **keys)
    ((trace, record),) = execute_study(iterations=600, **keys)
    assert reused.study_record.runs[0].tuning == record.tuning
    pd.testing.assert_series_equal(reused.traces.gap, trace.gap)


def test_larger_budget_repeats_a_search_without_a_target():
    methods = {"method": "NEXT", "step": [0.2, 0.3]}
    run_study(methods=methods)
    assert list_jobs(build_uncached_plan(make_study(methods=methods, iterations=40)), "tune")


def test_larger_budget_reuses_a_pinned_run_that_ends_before_it():
    keys = {"methods": {"method": "NEXT", "step": [0.2, 0.3]}, "targets": 0.01, "tune_for": "each"}
    searched = run_study(iterations=400, **keys)
    pinned = dl.run_study("results/s/pinned.yaml")
    pinned_cases = pinned.study_record.study.pinned
    assert pinned_cases[0]["runs"][0]["searched"] == {"step": [0.2, 0.3]}
    assert pinned.study_record.runs[0].budget == searched.study_record.runs[0].budget != {"iterations": 400}
    assert "budget: {iterations" in Path("results/s/pinned.yaml").read_text("utf-8")
    assert not list_jobs(
        build_uncached_plan(make_study(iterations=600, pinned=pinned_cases, **keys)), "simulate"
    )
