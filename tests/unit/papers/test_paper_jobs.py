"""The plan of the paper's jobs, and the modules in their cache keys."""

import ast

import jupytext
import pytest

import dgetlab as dl
from dgetlab.cache.hashing import list_module_dependencies
from dgetlab.papers.dget.jobs import STAGE_PACKAGE, SYNTHETIC_EXPERIMENTS
from dgetlab.papers.dget.stages import experiment
from helpers.planning import build_plan, list_jobs
from helpers.project import ROOT, make_study


@pytest.mark.parametrize("stage", ["experiment", "simulate_published"])
def test_simulation_stage_imports_no_report_or_config_code(stage):
    excluded_prefixes = ("dgetlab.report.", "dgetlab.config.", "dgetlab.results.style")
    modules = list_module_dependencies(f"{STAGE_PACKAGE}.{stage}")
    assert "dgetlab.methods.dget" in modules
    assert [module for module in modules if module.startswith(excluded_prefixes)] == []


def test_theory_cache_key_covers_the_notebook_imports():
    notebook = jupytext.read(ROOT / "workflow/notebooks/theory_check.py")
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    imports = [node for node in ast.parse(code).body if isinstance(node, ast.ImportFrom)]
    modules = list_module_dependencies(f"{STAGE_PACKAGE}.check_theory")
    assert imports
    for node in imports:
        for alias in node.names:
            assert node.module in modules or f"{node.module}.{alias.name}" in modules


def test_every_planned_experiment_has_an_implementation():
    assert experiment.SYNTHETIC_EXPERIMENTS.keys() == set(SYNTHETIC_EXPERIMENTS)


def test_protocol_figures_are_planned_in_their_directory():
    protocols = [{"samples": "s", "rounds": "s", "folder": "first"}]
    plan = build_plan(make_study(), dget={"methods": "PSGD", "protocols": protocols})
    (job,) = list_jobs(plan, "draw_figures")
    assert job.outputs == [
        f"figures/first/figure{number}.{suffix}" for number in (1, 4) for suffix in ("png", "pdf", "csv")
    ]
    assert not job.arguments.draws_accuracy


def test_protocols_with_one_directory_are_rejected():
    protocols = [{"samples": "s", "rounds": "s", "folder": directory} for directory in ("a", "b", "a")]
    with pytest.raises(
        dl.InputError, match=r"protocols\[0\].folder and dget.protocols\[2\].folder are both 'a'"
    ):
        build_plan(make_study(), dget={"methods": "PSGD", "protocols": protocols})
