"""Which of the package's modules are in the cache key of each stage and each run."""

import shutil
import subprocess
import sys

import pytest

from dgetlab.cache.hashing import compute_code_digest, list_module_dependencies
from dgetlab.study.resolution import EXECUTOR_MODULE
from helpers.project import ROOT
from helpers.studies import load_study, resolve_runs

# Edits a copy of the package, and prints for each edit the names of the digests that it changed.
EDIT_SCRIPT = """
from pathlib import Path
from dgetlab.cache import hashing
from dgetlab.study.components import resolve_component

def compute_digests():
    hashing.compute_code_digest.cache_clear()
    hashing._parse_module.cache_clear()
    stages = ("parse", "partition", "simulate", "draw")
    digests = {name: hashing.compute_code_digest(f"dgetlab.pipeline.stages.{name}") for name in stages}
    return digests | {name: resolve_component("method", name).code for name in ("PSGD", "DGET")}

def print_changed_digests(apply_change):
    digests_before = compute_digests()
    apply_change()
    print(*(name for name, digest in compute_digests().items() if digest != digests_before[name]))

def edit_file(name, transform):
    path = Path("dgetlab", name)
    print_changed_digests(lambda: path.write_text(transform(path.read_text("utf-8")), "utf-8"))

for name in (
    "report/style.py",
    "report/templates/page.html",
    "methods/tracking.py",
    "data/readers/read.py",
    "compiled/simd.py",
):
    edit_file(name, lambda text: text + "EDITED = 1\\n")
edit_file("compiled/simd.py", lambda text: "# A comment.\\n" + text.replace('\"\"\"', '\"\"\"Edited. ', 1))
print_changed_digests(lambda: hashing.get_library_versions().update(numpy="99"))
"""


def test_executor_imports_no_config_model_and_no_reader():
    modules = list_module_dependencies(EXECUTOR_MODULE)
    assert "dgetlab.simulation.simulate" in modules
    excluded_packages = ("dgetlab.config.", "dgetlab.data.readers.", "dgetlab.network.readers.")
    assert [module for module in modules if module.startswith(excluded_packages)] == []


def test_only_runs_with_network_files_depend_on_readers(tmp_path):
    edge_list = tmp_path / "edges.txt"
    edge_list.write_text("0 1\n1 2\n2 3\n")
    from_name, from_file = resolve_runs(load_study(graphs=["ring", str(edge_list)]))
    assert from_name.run.network.reader is None
    assert from_file.run.network.reader.code == compute_code_digest("dgetlab.study.network_files")
    assert "dgetlab.network.readers.edge_lists" in list_module_dependencies("dgetlab.study.network_files")


@pytest.mark.slow
def test_editing_the_package_changes_only_dependent_digests(tmp_path):
    shutil.copytree(ROOT / "src/dgetlab", tmp_path / "dgetlab")
    output = subprocess.check_output([sys.executable, "-c", EDIT_SCRIPT], cwd=tmp_path, text=True)
    assert output.splitlines() == [
        "draw",
        "draw",
        "DGET",
        "parse",
        "simulate draw PSGD DGET",  # a page depends on `Network`, and is redrawn after a simulation anyway
        "",
        "parse partition simulate draw PSGD DGET",
    ]


@pytest.mark.slow
def test_each_package_imports_only_lower_layers():
    script = "from importlinter.cli import lint_imports_command as lint; lint()"
    result = subprocess.run(
        [sys.executable, "-c", script, "--no-cache"], cwd=ROOT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
    assert "1 kept" in result.stdout
