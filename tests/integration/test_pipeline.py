"""The pipeline end to end: the demo, the command, the wheel, and the content of the results."""

import os
import re
import shutil
import subprocess
import sys

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient

import dgetlab as dl
from helpers.project import (
    LIBSVM_ROWS,
    ROOT,
    TRACES_FILE,
    list_job_rules,
    make_study,
    run_snakemake,
    write_config,
)
from helpers.reference import make_path_network

pytestmark = pytest.mark.slow
DEMO_CONFIG = ROOT / "config/demo.yaml"


def assert_demo_theory_verdicts(results_directory):
    checks = pd.read_csv(results_directory / "theory/checks.csv")
    verdicts = checks[~checks.control].set_index("check").verdict
    assert dict(verdicts[~verdicts.isin(["holds", "consistent"])]) == {
        "Theorem 1 as printed, on the counterexample": "fails"
    }
    assert list(checks[checks.check.str.startswith("Corollary 1")].verdict) == ["holds"]
    assert set(checks[checks.control].verdict) == {"breaks it"}
    assert sum(verdicts == "holds") == 22
    page = (results_directory / "theory/theory_check.html").read_text(encoding="utf-8")
    assert set(re.findall(r'href="#([^"]+)"', page)) <= set(re.findall(r'id="([^"]+)"', page))
    assert "<strong>Yes.</strong>" in page
    assert '<details class="code">' in page


def assert_demo_claim_verdicts(results_directory):
    claims = pd.read_csv(results_directory / "claims.csv")
    verdicts_against_next = claims.query("baseline == 'NEXT'").groupby("cost").verdict.agg(set)
    assert len(claims) == 2 * 6
    assert dict(verdicts_against_next) == {"samples": {"holds"}, "rounds": {"fails"}}


def assert_demo_figure_matches_means(results_directory):
    points = pd.read_csv(results_directory / "_figures/figure1.csv")
    means = pd.read_csv(results_directory / "demo/means.csv")
    last_epochs = points[points.cost == "epochs"].groupby("method").x.max()
    assert list(last_epochs) == pytest.approx([1000 * 10 * 8 / 1797] * 4)
    expected_gaps = means.query("objective == 'logistic' and method == 'NEXT'").gap
    actual_gaps = points.query("panel == 'b' and method == 'NEXT'")["mean"]
    assert list(actual_gaps) == pytest.approx(list(expected_gaps))


def test_demo_builds_every_stage_offline_and_is_idempotent(tmp_path):
    results_directory = tmp_path / "results"
    log = run_snakemake(tmp_path, config=DEMO_CONFIG)
    assert "download" not in list_job_rules(log)
    assert "simulate DGET on digits, seeds0-9" in log
    assert all(f"Open results/{page}" in log for page in ("report.html", "demo/report.html", "theory/"))
    for option in ("--dag", "--rulegraph", "--summary"):
        output = run_snakemake(tmp_path, option, config=DEMO_CONFIG)
        assert all(rule in output for rule in ("partition", "tune", "simulate", "aggregate", "draw", "judge"))
    run_snakemake(tmp_path, "--lint", config=DEMO_CONFIG)
    assert "Nothing to be done" in run_snakemake(tmp_path, config=DEMO_CONFIG)
    assert not (tmp_path / "paper_figures").exists()

    assert_demo_theory_verdicts(results_directory)
    assert_demo_claim_verdicts(results_directory)
    assert_demo_figure_matches_means(results_directory)
    for page in ("report.html", "demo/report.html", "theory/theory_check.html"):
        text = (results_directory / page).read_text(encoding="utf-8")
        assert not re.search(r"""src=["'](?!data:)|<link""", text)

    figure_files = [results_directory / f"_figures/figure4.{suffix}" for suffix in ("png", "pdf")]
    original_contents = [file.read_bytes() for file in figure_files]
    run_snakemake(tmp_path, "draw_figures", "--forcerun", "draw_figures", config=DEMO_CONFIG)
    assert [file.read_bytes() for file in figure_files] == original_contents

    run_snakemake(tmp_path, "--report", "report.html", config=DEMO_CONFIG)
    assert "A computed verdict" in (tmp_path / "report.html").read_text(encoding="utf-8")
    notebook = nbformat.read(results_directory / "explore.ipynb", 4)
    cells = NotebookClient(notebook).execute(cwd=results_directory).cells
    assert any("image/png" in output.get("data", {}) for cell in cells for output in cell.get("outputs", []))


def test_command_prints_version_and_ignores_default_profile_directories(tmp_path):
    def run_dgetlab(*arguments):
        command = [sys.executable, "-c", "from dgetlab.pipeline.cli import main; main()", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True, stderr=subprocess.STDOUT)

    assert run_dgetlab("--version") == f"dgetlab {dl.__version__}\n"
    for directory in ("default", "profiles/default"):
        (tmp_path / directory).mkdir(parents=True)
    config_options = ["--configfile", ROOT / "config/config.yaml"]
    default_rules = list_job_rules(run_dgetlab("--dry-run"))
    assert default_rules == list_job_rules(run_dgetlab("--dry-run", *config_options))
    assert "paper_figures/figure4.pdf" in run_dgetlab("-n", "paper_figures", *config_options)
    assert not (tmp_path / "results").exists()


def test_labels_are_escaped_and_divergence_is_reported(tmp_path):
    directory = tmp_path / "my paper (v2) é"
    label = r"<b>50% of $x_1$ & co/.. \bad{ η"
    methods = [
        {"method": "NEXT", "step": [0.1, 0.3], "label": label},
        {"method": "DGD", "step": 1e9, "label": "=1+1"},
    ]
    dataset = {"name": "it's {a} $(file).svm", "label": "../../$up^^$"}
    graphs = ["path", {"name": "ring", "label": "_" + label}]
    study = make_study(
        name="é 1", datasets=[dataset], methods=methods, objectives="least_squares", graphs=graphs
    )
    write_config(directory, study)
    (directory / dataset["name"]).write_text(LIBSVM_ROWS)
    run_snakemake(directory)
    study_directory = directory / "results/é 1"
    expected_names = [".snakemake", "config.yaml", dataset["name"], "logs", "results"]
    assert sorted(path.name for path in directory.iterdir()) == expected_names
    assert list(dl.load_results(study_directory).traces.method.unique()) == [label, "=1+1"]
    page = (study_directory / "report.html").read_text(encoding="utf-8")
    assert "<b>50%" not in page
    assert "&lt;b&gt;50% of $x_1$ &amp; co/.." in page
    assert "diverged on 2 of 2 seeds" in page
    assert "at the edge of the grid" in page
    for name in ("means.csv", "cost_to_target.csv"):
        assert set(pd.read_csv(study_directory / name).query("diverged == 2").method) == {"'=1+1"}
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed, so the LaTeX table was not compiled")
    document = r"\documentclass{article}\begin{document}\input{settings}\input{cost_to_target}\end{document}"
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", document]
    subprocess.run(command, cwd=study_directory, check=True)


def test_tutorial_runs_from_a_built_wheel(tmp_path):
    site_directory = tmp_path / "site-packages"
    tutorial_directory = tmp_path / "tutorial"
    example_directory = tmp_path / "example"
    build_command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build_command, cwd=ROOT, check=True)
    install_command = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index"]
    subprocess.run([*install_command, "--target", site_directory, *tmp_path.glob("*.whl")], check=True)
    environment = os.environ | {
        "PYTHONPATH": str(site_directory),
        "PATH": f"{site_directory / 'bin'}:{os.environ['PATH']}",
        "MPLBACKEND": "agg",
    }

    def run_command(*command, directory=tutorial_directory):
        directory.mkdir(exist_ok=True)
        return subprocess.check_output(command, cwd=directory, env=environment, text=True)

    assert str(site_directory) in run_command(sys.executable, "-c", "import dgetlab; print(dgetlab.__file__)")
    tutorial = (ROOT / "docs/tutorial.md").read_text("utf-8")
    for language, code in re.findall(r"```(\w+)\n(.*?)```", tutorial, re.DOTALL):
        if file_header := re.match(r"# file: (\S+)", code):
            (tutorial_directory / file_header[1]).write_text(code)
        elif language != "console":
            run_command({"python": sys.executable, "sh": "sh"}[language], "-c", code)
    results = dl.load_results(tutorial_directory / "results/mine")
    assert results.tuning.chosen.sum() == 6
    assert (tutorial_directory / "gap.pdf").exists()
    assert results.traces.groupby(["objective", "method", "seed"]).accuracy.last().min() > 0.6
    wine_traces = dl.load_results(tutorial_directory / "results/wine").traces
    assert wine_traces.query("objective == 'Centres' and iteration == 100").accuracy.min() > 0.9

    run_command("dgetlab", "init", directory=example_directory)
    run_command("dgetlab", "--cores", "all", "--configfile", "study.yaml", directory=example_directory)
    example_traces = dl.load_results(example_directory / "results/example").traces
    assert list(example_traces.method.unique()) == ["Mine", "D-GET", "PSGD"]
    with pytest.raises(subprocess.CalledProcessError):
        run_command("dgetlab", "init", directory=example_directory)


def test_user_objective_settings_get_separate_problems(tmp_path):
    (tmp_path / "objective.py").write_text(
        "import dgetlab as dl\n"
        "class Scaled(dl.LeastSquares):\n"
        "    def __init__(self, scale): self.scale = scale\n"
        "    def targets(self, labels): return self.scale * labels\n"
    )
    objectives = [{"name": "objective.py:Scaled", "scale": scale} for scale in (1, 3)]
    metrics = [{"name": "loss_at_mean", "label": "run"}]
    write_config(tmp_path, make_study(objectives=objectives, start="zero", metrics=metrics))
    run_snakemake(tmp_path, TRACES_FILE)
    initial_rows = dl.load_results(tmp_path / TRACES_FILE).traces.query("iteration == 0 and seed == 0")
    assert list(initial_rows.loss) == list(initial_rows.run) == pytest.approx([0.5, 4.5])


def test_study_combines_variants_user_compressor_and_per_seed_split(tmp_path):
    (tmp_path / "compressor.py").write_text(
        "import dgetlab as dl\nclass Expensive(dl.TopK):\n    def bits(self, features): return 1000 * self.k\n"
    )
    compressor = {"name": "compressor.py:Expensive", "k": 2}
    study = make_study(
        methods=[
            {"method": "BEER", "step": "auto", "batch": {"each": [1, 4]}, "compressor": compressor},
            {"method": "NEXT", "step": 0.5},
        ],
        metric="gradient_norm_at_mean",
        targets=0.1,
        partitions=[{"name": "dirichlet", "equal": True}],
        start={"distribution": "uniform", "scale": 2},
    )
    write_config(tmp_path, study)
    run_snakemake(tmp_path)
    results = dl.load_results(tmp_path / TRACES_FILE)
    final_rows = results.traces.query("iteration == 20 and seed == 1").set_index("method")
    assert dict(final_rows.bits[:2]) == dict.fromkeys(["BEER (batch=1)", "BEER (batch=4)"], 19 * 6 * 2 * 2000)
    assert results.tuning.chosen.sum() == 2
    assert set(results.costs.metric) == {"gradient_norm_at_mean"}
    assert (tmp_path / "results/s/figures/synthetic_logistic_path.frontier.pdf").exists()
    problem = dl.Problem(dl.partition(dl.synthetic(60, 4), 4, "dirichlet", seed=1, equal=True), dl.Logistic())
    start = 2 * np.random.default_rng(1).random(4)
    expected = dl.simulate(dl.NEXT(0.5), problem, dl.Network(dl.named_graph("path", 4)), 20, [1], start=start)
    assert final_rows.gap["NEXT"] == expected.gap.iloc[-1]


def test_results_are_independent_of_job_sharing(tmp_path):
    # On two cores, sixteen runs allow two in a job. Only FedAvg's traces count a server's rounds.
    steps = {"FedAvg": [0.1, 0.2, 0.3], "GNSD": [number / 100 for number in range(1, 14)]}
    methods = [
        {"method": name, "step": step, "label": f"{name} {step}"} for name in steps for step in steps[name]
    ]
    write_config(tmp_path, make_study(methods=methods, partitions="contiguous"))
    log = run_snakemake(tmp_path, TRACES_FILE)
    assert list_job_rules(log).count("simulate") == 8
    assert "simulate FedAvg_GNSD on synthetic" in log
    traces = dl.load_results(tmp_path / TRACES_FILE).traces
    problem = dl.Problem(dl.partition(dl.synthetic(60, 4), 4, "contiguous"), dl.Logistic())
    for entry in methods:
        method = getattr(dl, entry["method"])(entry["step"])
        expected = dl.simulate(method, problem, make_path_network(), 20, seeds=2)
        actual = traces[traces.method == entry["label"]].reset_index()[list(expected)]
        pd.testing.assert_frame_equal(actual, expected, check_exact=True, check_dtype=False)
    write_config(tmp_path, make_study(methods=methods[3:], partitions="contiguous"), runs_per_job=1)
    assert list_job_rules(run_snakemake(tmp_path, TRACES_FILE, "--dry-run")) == ["aggregate"]
