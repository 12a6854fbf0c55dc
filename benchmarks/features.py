"""Time each feature through Python and through Snakemake, at a typical size and with one size ten times as large."""

import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import chdir
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp
import yaml
from sklearn.datasets import dump_svmlight_file
from timing import print_table, run_sections

import dgetlab as dl
from dgetlab.methods import METHODS
from dgetlab.plugins.reference import ComponentRef
from dgetlab.study.components import BUILTIN_COMPONENTS

SNAKEFILE = Path(__file__).parents[1] / "Snakefile"
ENTRIES_PER_ROW = 15
CLASS_COUNT = 5
DEGREE = 4
USER_METHOD_SOURCE = """
from dataclasses import dataclass

@dataclass
class UserMethod:
    step: float

    def iterate(self, x, oracle, network):
        while True:
            x = network.mix(x - self.step * oracle.sampled(x, 16))
            yield x
"""
USER_MODULE_SOURCE = """
import torch

def Net():
    return torch.nn.Sequential(torch.nn.Linear(40, 16), torch.nn.Tanh(), torch.nn.Linear(16, 5))
"""


@dataclass(frozen=True)
class BenchmarkStudy:
    """One method on a generated data file, over a regular graph that is read from an edge list."""

    method: str = "DGET"
    settings: dict[str, Any] = field(default_factory=lambda: {"step": 0.05})
    objective: str = "logistic"
    rows: int = 20_000
    features: int = 200
    nodes: int = 10
    seeds: int = 10
    iterations: int = 1000
    is_csv: bool = False  # a CSV file with several classes, instead of a LIBSVM file
    drop: float = 0.0
    scheme: str = "shuffled"
    clock: dict[str, float] | None = None
    penalties: dict[str, float] = field(default_factory=dict)
    metrics: tuple[str, ...] = ()

    def write_files(self) -> None:
        rng = np.random.default_rng(0)
        if self.is_csv:
            values = rng.standard_normal((self.rows, self.features)).round(4)
            classes = (values @ rng.standard_normal((self.features, CLASS_COUNT))).argmax(axis=1)
            pd.DataFrame(values).add_prefix("x").assign(kind=classes).to_csv("rows.csv", index=False)
        else:
            density = ENTRIES_PER_ROW / self.features
            matrix = round(sp.random_array((self.rows, self.features), density=density, rng=rng).tocsr(), 4)
            labels = np.sign(matrix @ rng.standard_normal(self.features) + rng.standard_normal(self.rows))
            dump_svmlight_file(matrix, labels, "rows.svm", zero_based=False)
        nx.write_edgelist(nx.random_regular_graph(DEGREE, self.nodes, seed=1), "graph.edges", data=False)
        Path("user_method.py").write_text(USER_METHOD_SOURCE)
        Path("module.py").write_text(USER_MODULE_SOURCE)

    def build_config(self) -> dict[str, Any]:
        study = {
            "name": "timed",
            "datasets": [{"name": "rows.csv", "label_column": "kind"} if self.is_csv else "rows.svm"],
            "objectives": [{"name": self.objective, **self.penalties}],
            "graphs": [{"name": "graph.edges", "drop": self.drop}],
            "partitions": [self.scheme],
            "methods": [{"method": self.method, **self.settings}],
            "metrics": list(self.metrics),
        }
        return {"studies": [study | {name: getattr(self, name) for name in ("seeds", "iterations", "clock")}]}

    def run_in_python(self) -> None:
        if self.is_csv:
            dataset = dl.read_dataset("rows.csv", label_column="kind")
        else:
            dataset = dl.read_dataset("rows.svm")
        objective = _find_component(self.objective, BUILTIN_COMPONENTS["objective"])(**self.penalties)
        if not ComponentRef.parse(self.objective).is_builtin:
            objective = dl.TorchModel(objective)

        def make_problem(seed: int) -> dl.Problem:
            return dl.Problem(dl.partition(dataset, self.nodes, self.scheme, seed), objective)

        problem = make_problem if self.scheme == "dirichlet" else make_problem(0)
        network = dl.Network(dl.read_edges("graph.edges"), drop=self.drop)
        cls = _find_component(self.method, METHODS)
        options = {"iterations": self.iterations, "clock": self.clock and dl.Clock(**self.clock)}
        if "auto" in self.settings.values():
            method = dl.tune(cls, self.settings, problem, network, **options).method
        else:
            method = cls(**self.settings)
        metrics = {name: getattr(dl, name) for name in self.metrics}
        dl.simulate(method, problem, network, seeds=self.seeds, metrics=metrics, **options)

    def run_in_pipeline(self) -> None:
        Path("timed.yaml").write_text(yaml.safe_dump(self.build_config()))
        command = [sys.executable, "-m", "snakemake", "--snakefile", SNAKEFILE, "--cores", "all"]
        process = subprocess.run([*command, "--configfile", "timed.yaml"], capture_output=True, text=True)
        if process.returncode:
            sys.exit(process.stderr)


def _find_component(name: str, builtin_components: Mapping[str, Callable[..., Any]]) -> Callable[..., Any]:
    reference = ComponentRef.parse(name)
    if reference.is_builtin:
        return builtin_components[name]
    return runpy.run_path(reference.location)[reference.name]


CSV_STUDY = BenchmarkStudy("PSGD", rows=10_000, features=40, is_csv=True, iterations=300)
CLOCK = {"gradient": 1e-6, "latency": 1e-3, "stragglers": 0.1}
# Each feature's study, and the field that is multiplied by 10. It is also the unit in the table.
FEATURES = {
    "Automatic tuning": (BenchmarkStudy(settings={"step": "auto"}, iterations=300), "rows"),
    "Your own method, with its checks": (BenchmarkStudy("user_method.py:UserMethod"), "nodes"),
    "A graph file, with failing links": (BenchmarkStudy(nodes=100, drop=0.2, iterations=100), "nodes"),
    "Top-k compression": (BenchmarkStudy("BEER", {"step": 0.05, "compressor": {"top_k": 12}}), "features"),
    "A server, sampled clients and a clock": (
        BenchmarkStudy("SCAFFOLD", {"step": 0.05, "participation": 0.3}, iterations=200, clock=CLOCK),
        "nodes",
    ),
    "A SAGA table": (BenchmarkStudy("GTSAGA"), "rows"),
    "A split for each seed": (BenchmarkStudy(scheme="dirichlet"), "seeds"),
    "The optimum of a convex problem": (
        BenchmarkStudy(penalties={"penalty": 0, "l2": 1e-3}, metrics=("suboptimality",)),
        "features",
    ),
    "Softmax on a CSV file": (replace(CSV_STUDY, objective="softmax"), "rows"),
    "A neural network": (replace(CSV_STUDY, objective="mlp"), "features"),
}
if find_spec("torch"):  # it is an optional dependency
    FEATURES["A PyTorch module"] = replace(CSV_STUDY, objective="module.py:Net", seeds=2), "nodes"


def _measure_seconds(function: Callable[[], None]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def _measure_study(study: BenchmarkStudy) -> tuple[float, float]:
    """Return the seconds through Python and through Snakemake."""
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        study.write_files()
        replace(study, iterations=3).run_in_python()  # compiles the kernels
        return _measure_seconds(study.run_in_python), _measure_seconds(study.run_in_pipeline)


def benchmark_features() -> None:
    rows = []
    for title, (study, scaled_field) in FEATURES.items():
        size = getattr(study, scaled_field)
        base_seconds = _measure_study(study)
        scaled_seconds = _measure_study(replace(study, **{scaled_field: 10 * size}))
        cells = [
            f"{base:.1f} → {scaled:.1f}" for base, scaled in zip(base_seconds, scaled_seconds, strict=True)
        ]
        rows.append([title, f"{size:,} {scaled_field}", *cells])
    print_table("features", ["Feature", "What grows tenfold", "Python, s", "Snakemake, s"], rows)


if __name__ == "__main__":
    run_sections({"features": benchmark_features}, __doc__)
