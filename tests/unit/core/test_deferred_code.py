"""User code with lazy imports, and with deferred annotations that cannot be evaluated."""

import runpy
import subprocess
import sys

import pandas as pd
import pytest

import dgetlab as dl
from dgetlab.plugins import loader
from dgetlab.plugins.instantiation import instantiate_component
from dgetlab.study import components
from helpers.reference import make_path_network

SHARDS = dl.partition(dl.synthetic(60, 3), 4)
SOURCE = """\
from dataclasses import dataclass
from typing import TYPE_CHECKING
lazy import not_installed
lazy from user_weights import WEIGHT
import dgetlab as dl
if TYPE_CHECKING:
    from not_installed import Number

class SquaredLoss(dl.Objective):
    def loss(self, score: Number, label: Number) -> Number:
        return WEIGHT * (score - label) ** 2 / 2

    def slope(self, score, label):
        return WEIGHT * (score - label)

@dataclass(frozen=True)
class UserMethod:
    step: Number
    batch: int = 4

    def iterate(self, x: Number, oracle, network):
        while True:
            x = network.mix(x) - WEIGHT * self.step * oracle.sampled(x, self.batch)
            yield x
"""


@pytest.fixture(autouse=True)
def isolate_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(loader, "_modules_by_directory", {})
    yield
    sys.modules.pop("user_weights", None)


def write_user_code(directory, weight):
    directory.mkdir(exist_ok=True)
    (directory / "user_weights.py").write_text(f"WEIGHT = {weight}")
    (directory / "user_code.py").write_text(SOURCE)
    return directory / "user_code.py"


def simulate(method, objective=None):
    return dl.simulate(method, dl.Problem(SHARDS, objective or dl.LeastSquares()), make_path_network(), 5)


def test_deferred_code_matches_builtin_results(tmp_path):
    sys.path.append(str(tmp_path))
    namespace = runpy.run_path(str(write_user_code(tmp_path, 1.0)))
    pd.testing.assert_frame_equal(simulate(dl.PSGD(0.1), namespace["SquaredLoss"]()), simulate(dl.PSGD(0.1)))
    grid = {"step": [0.1, 0.2], "batch": [1, 2]}
    problem = dl.Problem(SHARDS, dl.Logistic())
    tables = [
        dl.tune(cls, grid, problem, make_path_network(), rounds=10).table
        for cls in (namespace["UserMethod"], dl.PSGD)
    ]
    pd.testing.assert_frame_equal(*tables)


def test_lazy_import_resolves_in_the_importing_directory(tmp_path):
    files = [write_user_code(tmp_path / name, weight) for name, weight in (("a", 1), ("b", 2))]
    classes = [
        components.load_component("method", components.resolve_component("method", f"{file}:UserMethod"))
        for file in files
    ]
    for cls, step in zip(classes, (0.125, 0.25), strict=True):
        pd.testing.assert_frame_equal(
            simulate(instantiate_component(cls, {"step": 0.125})), simulate(dl.PSGD(step, 4))
        )


def test_public_names_exist_and_load_lazily():
    script = "import sys, dgetlab; print('numpy' in sys.modules, dgetlab.__all__)"
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.startswith("False")
    assert "'simulate'" in output
    assert "'pipeline'" not in output
    assert all(callable(getattr(dl, name)) for name in ("simulate", "DGET", "tune"))
    assert all(hasattr(dl, name) for name in dl.__all__)
