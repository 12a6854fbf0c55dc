"""Follow the recipe "A cost" of CONTRIBUTING.md on a copy of the package, and use the new costs as a user would."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dgetlab as dl
from helpers.project import ROOT, make_study, run_snakemake, write_config

# The copy compiles its own kernels, so all tests share one worker.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cost_recipe")]

NEW_ENTRIES = """\
        CostSpec("queries", "Oracle queries"),
        CostSpec("kilobytes", "Kilobytes per link", dtype=float),
"""
CHARGE_QUERY = "self.costs.queries = self.costs.queries + participants.scatter_lanes(1)"
CHARGE_KILOBYTES = (
    "self._costs.kilobytes = self._costs.kilobytes + participants.scatter_lanes(message_bits / 8000)"
)
KILOBYTES_PER_VECTOR = 4 * 8 / 1000  # 4 features of 8 bytes

# In each iteration PSGD makes one query and sends one vector.
API_SCRIPT = """\
import sys

import networkx as nx
import pandas as pd
from matplotlib.figure import Figure

import dgetlab as dl

problem = dl.Problem(dl.partition(dl.synthetic(60, 4), 4), dl.LeastSquares())
network = dl.Network(nx.path_graph(4))
method = dl.PSGD(0.1)
output = {
    "iterations": dl.simulate(method, problem, network, 10),
    "queries": dl.simulate(method, problem, network, queries=7, seeds=2),
    "kilobytes": dl.simulate(method, problem, network, kilobytes=0.79),
}
for cost, limit in [("queries", 200), ("kilobytes", 6.4), ("rounds", 200)]:
    grid = {"step": [0.02, 0.05], "batch": 16}
    output[f"tuned for {cost}"] = dl.tune(dl.PSGD, grid, problem, network, target=0.1, **{cost: limit}).table
axes = Figure().subplots()
dl.plot_curves(output["queries"], axes, cost="queries")
output["axis label"] = axes.get_xlabel()
try:
    dl.simulate(method, problem, network, queries=2.5)
except dl.InputError as error:
    output["error"] = str(error)
output["earlier means"] = dl.means(output["iterations"].drop(columns=["queries", "kilobytes"]))
pd.to_pickle(output, sys.argv[1])
"""


def insert_first_statement(path, function_name, statement):
    source = path.read_text(encoding="utf-8")
    (function,) = (
        node
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.FunctionDef) and node.name == function_name
    )
    first_node = function.body[1 if ast.get_docstring(function) else 0]
    lines = source.splitlines(keepends=True)
    lines.insert(first_node.lineno - 1, " " * first_node.col_offset + statement + "\n")
    path.write_text("".join(lines), encoding="utf-8")


@pytest.fixture(scope="module")
def patched_environment(tmp_path_factory):
    """The environment of a process that imports a copy of the package with two new costs."""
    root = tmp_path_factory.mktemp("patched")
    package = shutil.copytree(Path(dl.__file__).parent, root / "src/dgetlab")
    for name in ("Snakefile", "config", "profiles", "workflow"):
        (root / name).symlink_to(ROOT / name)
    registry = package / "core/costs.py"
    before, anchor, after = registry.read_text(encoding="utf-8").partition('        CostSpec("seconds"')
    assert anchor
    registry.write_text(before + NEW_ENTRIES + anchor + after, encoding="utf-8")
    insert_first_statement(package / "problem/oracle.py", "_charge", CHARGE_QUERY)
    insert_first_statement(package / "network/links.py", "advance_round", CHARGE_KILOBYTES)
    return os.environ | {"PYTHONPATH": str(root / "src"), "NUMBA_CACHE_DIR": str(root / "kernels")}


@pytest.fixture(scope="module")
def api_output(patched_environment, tmp_path_factory):
    path = tmp_path_factory.mktemp("api") / "output.pickle"
    subprocess.run([sys.executable, "-c", API_SCRIPT, path], env=patched_environment, check=True)
    return pd.read_pickle(path)


def test_new_costs_are_trace_columns(api_output):
    trace = api_output["iterations"]
    assert trace.queries.dtype == np.int64
    assert list(trace.queries) == list(trace.iteration)
    np.testing.assert_allclose(trace.kilobytes, KILOBYTES_PER_VECTOR * trace.iteration)


def test_new_costs_are_budgets(api_output):
    assert list(api_output["queries"].groupby("seed").iteration.max()) == [7, 7]
    assert api_output["kilobytes"].iteration.max() == 25
    assert api_output["error"] == "queries must be an integer of at least 0, not 2.5"


def test_new_costs_are_tuning_costs(api_output):
    rounds = api_output["tuned for rounds"].query("chosen").cost_to_target.item()
    assert rounds > 0
    assert api_output["tuned for queries"].query("chosen").cost_to_target.item() == pytest.approx(rounds)
    kilobytes = api_output["tuned for kilobytes"].query("chosen").cost_to_target.item()
    assert kilobytes == pytest.approx(KILOBYTES_PER_VECTOR * rounds)


def test_new_cost_has_its_axis_label(api_output):
    assert api_output["axis label"] == "Oracle queries"


def test_traces_without_the_new_costs_still_aggregate(api_output):
    assert list(api_output["earlier means"].iteration) == list(range(11))


def test_config_accepts_new_costs_as_budgets_and_in_claims(patched_environment, tmp_path):
    methods = [
        {"method": "PSGD", "label": "Fast", "step": [0.05, 0.1], "batch": 16},
        {"method": "PSGD", "label": "Slow", "step": 0.01, "batch": 16},
    ]
    study = make_study(
        objectives=["least_squares"],
        methods=methods,
        seeds=8,
        queries=400,
        kilobytes=99.5,
        cost="queries",
        targets=[0.02],
    )
    del study["iterations"]
    claim = {"study": "s", "subject": "Fast", "baselines": ["Slow"], "relation": "fewer"}
    claims = [claim | {"text": f"Fast needs fewer {cost}", "cost": cost} for cost in ("queries", "kilobytes")]
    write_config(tmp_path, study, claims=claims)
    run_snakemake(tmp_path, env=patched_environment)

    means = pd.read_csv(tmp_path / "results/s/means.csv")
    assert list(means.groupby("method").queries.max()) == [400, 400]
    np.testing.assert_allclose(means.kilobytes, KILOBYTES_PER_VECTOR * means.iteration, rtol=1e-5)
    assert {"queries", "kilobytes"} <= set(pd.read_csv(tmp_path / "results/s/cost_to_target.csv").cost)
    verdicts = pd.read_csv(tmp_path / "results/claims.csv")
    assert list(verdicts.cost) == ["queries", "kilobytes"]
    assert list(verdicts.verdict) == ["holds", "holds"]
    assert "Oracle queries" in (tmp_path / "results/s/report.html").read_text(encoding="utf-8")
