"""A command reruns only the jobs that a change affects, and keeps users' files."""

import hashlib
import re
import shutil

import pandas as pd
import pytest

import dgetlab as dl
from helpers.project import (
    LIBSVM_ROWS,
    METHOD_SOURCE,
    RUN_FILES_GLOB,
    TRACES_FILE,
    get_modification_times,
    list_job_rules,
    make_study,
    run_snakemake,
    write_config,
)

pytestmark = pytest.mark.slow
USER_METHOD = {"method": "mine.py:Mine", "step": 0.1}
PSGD = {"method": "PSGD", "step": 0.1}
NEXT = {"method": "NEXT", "step": 0.1}


def load_traces(directory):
    return dl.load_results(directory / TRACES_FILE).traces


def test_only_changed_jobs_rerun_and_no_stale_output_remains(tmp_path):
    directory = tmp_path / "original"
    write_config(directory, make_study(datasets=["rows.svm"], methods=[USER_METHOD | {"step": "1e-1"}, PSGD]))
    (directory / "mine.py").write_text(METHOD_SOURCE)
    (directory / "rows.svm").write_text(LIBSVM_ROWS)
    run_snakemake(directory)
    original_traces = load_traces(directory)
    problem = dl.Problem(dl.partition(dl.read_dataset(directory / "rows.svm"), 4), dl.Logistic())
    expected = dl.simulate(dl.PSGD(0.1), problem, dl.Network(dl.named_graph("path", 4)), 20, 2)
    actual = original_traces[original_traces.method == "PSGD"][list(expected)].reset_index(drop=True)
    pd.testing.assert_frame_equal(actual, expected)

    # A copy has none of Snakemake's metadata.
    directory = shutil.copytree(directory, tmp_path / "copy", ignore=lambda *_: [".snakemake"])
    method_file = directory / "mine.py"
    data_file = directory / "rows.svm"
    assert list_job_rules(run_snakemake(directory)) == []
    for file in [*directory.glob("results/_cache/shards/*/*"), data_file, method_file]:
        file.touch()
    run_snakemake(directory, "--touch")
    assert list_job_rules(run_snakemake(directory)) == []

    shutil.rmtree(directory / ".snakemake")
    method_file.write_text(METHOD_SOURCE.replace("x, 2", "x, 3"))
    assert list_job_rules(run_snakemake(directory, TRACES_FILE)) == ["aggregate", "simulate"]
    assert load_traces(directory).query("method == 'Mine'").samples.max() == 20 * 4 * 3
    method_file.write_text(METHOD_SOURCE)
    assert list_job_rules(run_snakemake(directory, TRACES_FILE, "--no-hooks")) == ["aggregate"]
    pd.testing.assert_frame_equal(load_traces(directory), original_traces)

    data_file.write_text(LIBSVM_ROWS.replace("1:5", "1:6"))
    times_before = get_modification_times(directory)
    expected_rules = ["aggregate", "draw", "parse", "partition", "simulate", "simulate"]
    assert list_job_rules(run_snakemake(directory, "--dry-run")) == expected_rules
    assert get_modification_times(directory) == times_before
    assert not list(directory.glob(".snakemake/outdated-*"))
    data_file.write_text(LIBSVM_ROWS)

    times_before = get_modification_times(directory, RUN_FILES_GLOB)
    study = make_study(datasets=["rows.svm"], methods=[PSGD], seeds=[2, 0], graphs=["path", "star"])
    write_config(directory, study)
    run_snakemake(directory)
    new_files = get_modification_times(directory, RUN_FILES_GLOB).items() - times_before.items()
    assert sorted(list(pd.read_parquet(file).seed.unique()) for file, _ in new_files) == [[0, 2], [2]]
    assert list(load_traces(directory).seed.unique()) == [2, 0]
    assert list_job_rules(run_snakemake(directory)) == []
    for name in ("means.csv", "cost_to_target.csv", "cost_to_target.tex", "report.html"):
        assert not re.search(r"\bMine\b", (directory / "results/s" / name).read_text(encoding="utf-8"))


def test_forced_jobs_recompute_and_new_partition_reuses_cache(tmp_path):
    checksum = hashlib.sha256(LIBSVM_ROWS.encode()).hexdigest()
    (tmp_path / "mirror").mkdir()
    (tmp_path / "mirror/rows.svm").write_text(LIBSVM_ROWS)
    method_source = METHOD_SOURCE.replace("        while", "        print('computing')\n        while")
    (tmp_path / "mine.py").write_text(method_source)
    study = make_study(
        datasets=[{"name": "http://127.0.0.1:1/rows.svm", "sha256": checksum}],
        methods=[USER_METHOD | {"step": [0.1, 0.2]}],
    )
    write_config(tmp_path, study, mirrors=["mirror"])
    first_log = run_snakemake(tmp_path, TRACES_FILE)
    assert list_job_rules(first_log) == ["aggregate", "download", "parse", "partition", "simulate", "tune"]

    forced_log = run_snakemake(tmp_path, TRACES_FILE, "--forceall")
    assert list_job_rules(forced_log) == list_job_rules(first_log)
    assert forced_log.count("computing") == first_log.count("computing")
    forced_log = run_snakemake(tmp_path, TRACES_FILE, "--forcerun", "simulate")
    assert list_job_rules(forced_log) == ["aggregate", "simulate"]
    assert "computing" in forced_log

    write_config(tmp_path, study | {"nodes": [4, 5]}, mirrors=["elsewhere"])
    log = run_snakemake(tmp_path, TRACES_FILE, "--dry-run")
    assert list_job_rules(log) == ["aggregate", "partition", "simulate", "tune"]
    run_snakemake(tmp_path, TRACES_FILE, "--delete-all-output")
    assert not get_modification_times(tmp_path, RUN_FILES_GLOB)
    assert (tmp_path / "resources" / checksum[:12] / "rows.svm").read_text() == LIBSVM_ROWS


def test_crash_reports_cause_archives_report_and_blocks_no_other_run(tmp_path):
    write_config(tmp_path, make_study())
    run_snakemake(tmp_path)
    write_config(tmp_path, make_study(methods=[USER_METHOD, NEXT]))
    (tmp_path / "mine.py").write_text(METHOD_SOURCE.replace("self.step", "self.stpe"))
    log = run_snakemake(tmp_path, succeeds=False)
    assert 'mine.py", line 9' in log[-1500:]
    assert "stpe" in log[-500:]
    assert "message: None" not in log
    assert len(get_modification_times(tmp_path, RUN_FILES_GLOB)) == 2
    assert not get_modification_times(tmp_path, "results/s/[!.]*")
    assert len(dl.load_results(tmp_path / "results/s/outdated").traces)
    (tmp_path / "mine.py").write_text(METHOD_SOURCE)
    assert list_job_rules(run_snakemake(tmp_path)) == ["aggregate", "draw", "simulate"]
    assert not (tmp_path / "results/s/outdated").exists()


def test_user_files_are_never_deleted_or_overwritten(tmp_path):
    write_config(tmp_path, make_study())
    run_snakemake(tmp_path)
    results_directory = tmp_path / "results"
    old_figure = results_directory / "s/figures/synthetic_logistic_path.png"
    assert old_figure.exists()
    for name in ("s/figures/my_plot.pdf", "explore.ipynb", "s/settings.txt"):
        (results_directory / name).write_text("edited")
    write_config(tmp_path, make_study(graphs="ring"))
    assert "warning: results/s/settings.txt was edited" in run_snakemake(tmp_path)
    (results_directory / "s/settings.txt").write_text("edited")
    run_snakemake(tmp_path, "--forcerun", "draw")
    run_snakemake(tmp_path, "--delete-all-output")
    for name in ("s/figures/my_plot.pdf", "explore.ipynb", "s/kept/settings.txt", "s/kept/settings.1.txt"):
        assert (results_directory / name).read_text() == "edited"
    assert not old_figure.exists()


def test_files_read_or_imported_by_user_code_are_inputs(tmp_path):
    batch_expression = (
        "json.loads(Path('params.json').read_text()) + importlib.import_module('late' + 'r').EXTRA"
    )
    method_source = METHOD_SOURCE.replace("x, 2", "x, batch").replace(
        "        while", f"        batch = {batch_expression}\n        while"
    )
    (tmp_path / "mine.py").write_text("import importlib, json\nfrom pathlib import Path\n" + method_source)

    def run_study(file_value, module_value, seeds):
        """Return the number of simulate jobs, and the batch size of each seed."""
        (tmp_path / "params.json").write_text(str(file_value))
        (tmp_path / "later.py").write_text(f"EXTRA = {module_value}")
        write_config(tmp_path, make_study(methods=[USER_METHOD, NEXT], seeds=seeds))
        job_count = list_job_rules(run_snakemake(tmp_path, TRACES_FILE)).count("simulate")
        final_rows = load_traces(tmp_path).query("method == 'Mine' and iteration == 20")
        return job_count, list(final_rows.samples // 80)

    assert run_study(1, 1, seeds=2) == (2, [2, 2])
    assert run_study(1, 1, seeds=2) == (0, [2, 2])
    assert run_study(2, 1, seeds=3) == (2, [3, 3, 3])
    assert run_study(2, 5, seeds=3) == (1, [7, 7, 7])
    assert run_study(1, 1, seeds=2) == (0, [2, 2])


def test_user_files_import_modules_from_their_own_directory(tmp_path):
    for scale in (1, 3):
        (tmp_path / f"v{scale}").mkdir()
        (tmp_path / f"v{scale}/utils.py").write_text(f"SCALE = {scale}")
        (tmp_path / f"v{scale}/obj.py").write_text(
            "import dgetlab as dl, utils\n"
            "class Scaled(dl.LeastSquares):\n"
            "    def targets(self, labels):\n"
            "        import utils as reimported\n"
            "        return (utils.SCALE + reimported.SCALE) / 2 * labels\n"
        )
    write_config(tmp_path, make_study(objectives=["v1/obj.py:Scaled", "v3/obj.py:Scaled"], start="zero"))
    for scale in (3, 5):
        (tmp_path / "v3/utils.py").write_text(f"SCALE = {scale}")
        run_snakemake(tmp_path, TRACES_FILE)
        initial_rows = load_traces(tmp_path).query("iteration == 0 and seed == 0")
        assert list(initial_rows.loss) == pytest.approx([0.5, scale**2 / 2])
