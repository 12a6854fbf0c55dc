"""`run_study` runs only what changed, leaves the caller's state alone, and supports partial results and `clean`."""

import html
import importlib
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dgetlab as dl
from dgetlab.pipeline import in_process
from dgetlab.pipeline.cleaning import clean_cache
from dgetlab.pipeline.locking import lock_directory
from helpers.project import LIBSVM_ROWS, METHOD_SOURCE, RUN_FILES_GLOB, make_study, write_config
from helpers.reference import make_path_network

MINE = {"method": "mine.py:Mine", "step": 0.1}
PSGD = {"method": "PSGD", "step": 0.1}
SOURCE = f"""\
import scales
{METHOD_SOURCE}
def size(state):
    return scales.SCALE * state.x.sum(axis=(1, 2))
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(SOURCE)
    Path("scales.py").write_text("SCALE = 1")


@pytest.fixture
def run_config(monkeypatch):
    """A function that runs config.yaml, and returns the results and the executed jobs as "stage title"."""
    executed_jobs = []
    execute_job = in_process.execute_job

    def record_job(job):
        executed_jobs.append(f"{job.stage} {job.title.split()[0]}")
        execute_job(job)

    def run(path="config.yaml", **options):
        executed_jobs.clear()
        return dl.run_study(path, **options), sorted(executed_jobs)

    monkeypatch.setattr(in_process, "execute_job", record_job)
    return run


def replace_text(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


def list_run_files():
    return set(Path().glob(RUN_FILES_GLOB))


def test_each_edit_reruns_only_the_runs_that_it_can_affect(run_config):
    write_config(Path(), make_study(methods=[MINE, PSGD], metrics=["mine.py:size"]))
    first_results, _ = run_config()
    problem = dl.Problem(dl.partition(dl.synthetic(60, 4), 4), dl.Logistic())
    expected = dl.simulate(dl.PSGD(0.1, 2), problem, make_path_network(), 20, 2)
    pd.testing.assert_frame_equal(first_results.traces.query("method == 'Mine'")[list(expected)], expected)

    replace_text("mine.py", "import scales", "# A comment.\nimport scales")
    replace_text("scales.py", "1", "1  # another")
    assert run_config()[1] == []
    dl.pack("results/s")

    replace_text("mine.py", "x, 2", "x, 3")
    with pytest.raises(dl.InputError, match=r"mine\.py has changed"):
        dl.pack("results/s", "stale.zip")
    results, jobs = run_config()
    assert jobs == ["aggregate s", "simulate Mine"]
    assert results.traces.query("method == 'Mine'").samples.max() == 20 * 4 * 3

    for path, old, new, factor in (
        ("scales.py", "1", "2", 2),
        ("mine.py", "return scales", "return 4 * scales", 8),
    ):
        replace_text(path, old, new)
        scaled_results, jobs = run_config()
        assert jobs == ["aggregate s", "simulate Mine", "simulate PSGD"]
        assert list(scaled_results.traces["size"]) == list(factor * results.traces["size"])


def test_code_that_reads_its_own_source_depends_on_comments(run_config):
    Path("mine.py").write_text(f"import pathlib\nTEXT = pathlib.Path('mine.py').read_text()\n{METHOD_SOURCE}")
    write_config(Path(), make_study(methods=[MINE]))
    run_config()
    replace_text("mine.py", "import pathlib", "import pathlib  # a comment")
    assert "simulate Mine" in run_config()[1]


def test_caller_keeps_its_modules_and_generator(run_config, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    caller_module = importlib.import_module("scales")
    monkeypatch.setitem(sys.modules, "scales", sys.modules.pop("scales"))
    Path("scales.py").write_text("SCALE = 0.0")
    paths = sys.path.copy()
    position = np.random.get_state()[1].copy()  # noqa: NPY002
    results, _ = run_config({"studies": [make_study(metrics=["mine.py:size"])]})
    assert set(results.traces["size"]) == {0}
    assert sys.modules["scales"] is caller_module
    assert sys.path == paths
    assert (np.random.get_state()[1] == position).all()  # noqa: NPY002


def test_changed_data_is_detected_in_one_session(run_config, monkeypatch):
    Path("rows.svm").write_text(LIBSVM_ROWS)
    Path("loader.py").write_text(
        "import os, dgetlab\ndef load(): return dgetlab.synthetic(int(os.environ['ROWS']))"
    )
    monkeypatch.setenv("ROWS", "40")
    write_config(Path(), make_study(datasets=["rows.svm", "loader.py:load"]))
    run_config()
    assert run_config()[1] == []
    monkeypatch.setenv("ROWS", "48")
    Path("rows.svm").write_text(2 * LIBSVM_ROWS)
    assert [run.data.rows for run in run_config()[0].study_record.runs] == [80, 48]


def test_one_of_several_studies_must_be_named(run_config):
    write_config(Path(), make_study(), make_study(name="t", methods=[MINE]))
    with pytest.raises(dl.InputError, match="pass `name` as one of: s, t"):
        run_config()
    with pytest.raises(dl.InputError, match="unknown study: 'u'"):
        run_config(name="u")
    assert run_config(name="s")[1] == ["aggregate s", "partition synthetic", "simulate PSGD"]


def test_report_is_displayed_and_written_on_request(run_config):
    write_config(Path(), make_study(note='a "quoted" <note>'))
    results, _ = run_config()
    frame = results._repr_html_()
    assert frame.count("<") == 2
    assert "a &#34;quoted&#34; &lt;note&gt;" in html.unescape(frame)
    assert not Path("results/s/report.html").exists()
    assert run_config(report=True)[1] == ["draw s"]
    assert run_config(report=True)[1] == []
    write_config(Path(), make_study(seeds=1))
    run_config()
    assert not Path("results/s/report.html").exists()
    assert Path("results/s/outdated/report.html").exists()


def test_partial_results_hold_the_finished_runs(run_config, monkeypatch, tmp_path):
    with pytest.raises(dl.InputError, match="has the study been started"):
        dl.load_results("results/s", partial=True)
    write_config(Path(), make_study())
    complete_results, _ = run_config()
    assert not dl.load_results("results/s", partial=True).is_partial
    replace_text("mine.py", "self.step", "self.stpe")
    write_config(Path(), make_study(methods=[MINE, PSGD]))
    with pytest.raises(AttributeError, match="stpe"):
        run_config()
    with pytest.raises(dl.InputError, match="does not exist"):
        dl.load_results("results/s")

    monkeypatch.chdir(tmp_path.parent)
    with pytest.warns(dl.RunWarning, match="1 of 2 runs have finished"):
        results = dl.load_results(tmp_path / "results/s", partial=True)
    assert results.is_partial
    assert list(results.missing_runs.method) == ["Mine"]
    assert "Partial results" in results.study_record.study.caveat
    pd.testing.assert_frame_equal(results.traces, complete_results.traces)


def test_clean_removes_only_entries_that_nothing_uses(run_config):
    def write_study(path, step):
        Path(path).write_text(str({"studies": [make_study(methods=[MINE | {"step": step}])]}))

    write_study("a.yaml", [0.3, 0.4])
    run_config("a.yaml")
    unused_files = {*list_run_files(), *Path().glob("results/_cache/tuned/*/*/*")}
    write_study("a.yaml", [0.1, 0.2])
    run_config("a.yaml")
    replace_text("scales.py", "1", "1  # a comment")
    write_study("b.yaml", 0.5)
    run_config("b.yaml")
    published_config = {"studies": [make_study()]}
    run_config(published_config)
    user_file = min(list_run_files()).with_name("notes.parquet")
    user_file.touch()

    assert set(clean_cache(is_dry_run=True).removed_files) == unused_files
    Path("b.yaml").write_text("studies: [")
    with pytest.raises(dl.InputError, match=r"nothing was removed, because b\.yaml is rejected"):
        clean_cache()
    write_study("b.yaml", 0.5)
    with lock_directory(), pytest.raises(dl.InputError, match="another run"):
        clean_cache()
    assert all(map(Path.exists, unused_files))

    clean_cache()
    assert not any(map(Path.exists, unused_files))
    assert user_file.exists()
    for config in ("a.yaml", "b.yaml", published_config):
        assert run_config(config)[1] == ["aggregate s"]
    Path("b.yaml").rename("c.yaml")
    assert clean_cache([Path("c.yaml")]).removed_files == []
    assert len(clean_cache().removed_files) == 1
