"""User-defined loaders, partitions and models, run through the pipeline."""

from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

import dgetlab as dl
from helpers.frameworks import import_framework
from helpers.project import list_job_rules, make_study, run_snakemake, write_config

pytestmark = pytest.mark.slow
LOADER_SOURCE = """\
import numpy as np

def load(scale):
    table = np.loadtxt("numbers.txt")
    return (scale * table[:30, 1:], table[:30, 0]), (scale * table[30:, 1:], table[30:, 0])

def by_class(data, nodes, rng, first):
    return [np.flatnonzero(data.labels == (first + node) % 3) for node in range(nodes)]
"""
MODELS_SOURCE = """\
import jax
import torch
import dgetlab as dl

class Net(torch.nn.Sequential):
    def __init__(self, width: int = 2):
        super().__init__(torch.nn.Linear(4, width), torch.nn.Tanh(), torch.nn.Linear(width, 2))

line = dl.JaxModel(lambda x, rows, labels: ((rows @ x - labels) ** 2).mean() / 2, lambda key: jax.numpy.zeros(4))
"""


def make_table(seed):
    return np.column_stack([np.arange(40) % 3, np.random.default_rng(seed).standard_normal((40, 2))])


def test_loader_and_partition_rerun_when_their_input_changes(tmp_path):
    raw_study = make_study(
        datasets=[{"name": "mine.py:load", "arguments": {"scale": 2}}],
        partitions=[{"name": "mine.py:by_class", "first": 1}],
        objectives=[{"name": "softmax", "l2": 0.1, "l1": 0.01}],
        metrics=["accuracy", "test_loss", "suboptimality"],
        metric="distance_to_optimum",
        methods=[{"method": "NIDS", "step": [0.1, 0.3]}, {"method": "EXTRA", "step": 0.1}],
        nodes=3,
    )
    write_config(tmp_path, raw_study)
    (tmp_path / "mine.py").write_text(LOADER_SOURCE)
    for seed in (0, 1):
        table = make_table(seed)
        np.savetxt(tmp_path / "numbers.txt", table)
        assert list_job_rules(run_snakemake(tmp_path)) == [
            "aggregate",
            "draw",
            "partition",
            "simulate",
            "simulate",
            "solve",
            "tune",
        ]
        node_tables = [table[:30][table[:30, 0] == label] for label in (1, 2, 0)]
        shards = dl.Shards.from_nodes((2 * rows[:, 1:], rows[:, 0]) for rows in node_tables)
        metrics = {
            "test_loss": dl.test_loss(dl.Dataset(2 * table[30:, 1:], table[30:, 0])),
            "suboptimality": dl.suboptimality,
        }
        problem = dl.Problem(shards, dl.Softmax(l2=0.1, l1=0.01))
        network = dl.Network(dl.named_graph("path", 3))
        expected = dl.simulate(dl.EXTRA(0.1), problem, network, 20, 2, metrics=metrics)
        actual = dl.load_results(tmp_path / "results/s").traces.query("method == 'EXTRA'")
        np.testing.assert_allclose(
            actual[["loss", "gap", *metrics]], expected[["loss", "gap", *metrics]], rtol=1e-9
        )
    assert "Nothing to be done" in run_snakemake(tmp_path)


def test_directory_determines_nodes_and_keeps_class_names(tmp_path):
    raw_study = make_study(
        datasets=[{"name": "clients/", "label_column": "y"}], objectives=[{"name": "mlp", "hidden": [3]}]
    )
    del raw_study["nodes"]
    write_config(tmp_path, raw_study | {"record_every": 8})
    (tmp_path / "clients").mkdir()
    for node, class_names in enumerate([["$\\oops$", "b"], ["<b>"], ["b", "c", "c"]]):
        pd.DataFrame({"x": np.arange(1, 1 + len(class_names)), "y": class_names}).to_csv(
            tmp_path / f"clients/{node}.csv"
        )
    run_snakemake(tmp_path)
    trace = dl.load_results(tmp_path / "results/s").traces.query("seed == 0")
    assert trace[["dataset", "nodes", "partition"]].iloc[0].tolist() == ["clients", 3, "given"]
    assert trace.iteration.tolist() == [0, 8, 16, 20]
    assert "model's own start" in (tmp_path / "results/s/settings.txt").read_text()
    write_config(tmp_path, raw_study | {"nodes": 4})
    assert "has files for 3 nodes, but `nodes` is 4" in run_snakemake(tmp_path, succeeds=False)


def test_pytorch_class_and_jax_model_run_from_a_config(tmp_path):
    for name in ("torch", "jax"):
        import_framework(name)
    objectives = [{"name": "nets.py:Net", "width": 3, "l2": 0.1}, {"name": "nets.py:line", "l2": 0.1}]
    write_config(
        tmp_path, make_study(objectives=[*objectives, {"name": "least_squares", "l2": 0.1}], start="zero")
    )
    (tmp_path / "nets.py").write_text(MODELS_SOURCE)
    run_snakemake(tmp_path)
    results = dl.load_results(tmp_path / "results/s")
    traces_by_objective = dict(list(results.traces.groupby("objective")))
    np.testing.assert_allclose(
        traces_by_objective["line"].loss, traces_by_objective["least_squares"].loss, rtol=1e-5
    )
    assert traces_by_objective["Net"].bits.iloc[1] == (4 * 3 + 3 + 3 * 2 + 2) * 64 * 6
    assert results.record["runs"][0]["settings"]["objective"]["libraries"]["torch"] == version("torch")
    assert "Nothing to be done" in run_snakemake(tmp_path)
