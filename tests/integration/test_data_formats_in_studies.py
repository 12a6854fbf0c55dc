"""A study gives the same traces from a file of any format as Python does from the arrays in it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io

import dgetlab as dl
from helpers.studies import load_study

pytestmark = pytest.mark.slow
FEATURES = np.array([[1.5, 0, 1], [2.5, 1, 0], [0.5, 0, 1], [-1.0, 1, 0], [3.0, 1, 0]])
LABELS = np.array([1, 0, 1, 0, 1])
FRAME = pd.DataFrame(FEATURES, columns=list("abc")).assign(y=LABELS)
NODE_SLICES = {"p": slice(0, 2), "q": slice(2, 5)}
ROW_NODES = ["p", "p", "q", "q", "q"]


def write_pooled_files():
    scipy.io.savemat("rows.mat", {"features": FEATURES, "labels": LABELS})
    np.save("rows.npy", FRAME.to_numpy())
    np.savez("rows.npz", x=FEATURES, y=np.eye(2)[LABELS])
    np.savetxt("rows.data", FRAME, fmt="%8.2f")
    pd.DataFrame({"x": FEATURES.tolist(), "y": LABELS}).to_parquet("rows.parquet")
    attributes = "".join(f"@attribute {name} numeric\n" for name in FRAME)
    Path("rows.arff").write_text(f"@relation r\n{attributes}@data\n{FRAME.to_csv(header=False, index=False)}")
    Path("rows.csv").write_text("a,c,y\n1.5,red,1\n2.5,blue,0\n7,?,0\n0.5,red,1\n-1,blue,0\n3,blue,1\n")
    return [
        {"name": "rows.mat"},
        {"name": "rows.data", "format": "csv", "header": False, "label_column": -1},
        {"name": "rows.csv", "label_column": "y", "categorical": "one_hot", "missing": "drop"},
        *({"name": f"rows.{suffix}", "label_column": -1} for suffix in ("npy", "npz", "parquet", "arff")),
    ]


def write_partitioned_files():
    cells = np.empty((2, 2), object)
    for node, rows in enumerate(NODE_SLICES.values()):
        cells[:, node] = FEATURES[rows], LABELS[rows]
    scipy.io.savemat("nodes.mat", {"x": cells[0], "y": cells[1]})
    user_data = {
        user: {"x": FEATURES[rows].tolist(), "y": LABELS[rows].tolist()} for user, rows in NODE_SLICES.items()
    }
    Path("nodes.json").write_text(json.dumps({"users": list(user_data), "user_data": user_data}))
    FRAME.assign(site=ROW_NODES).to_csv("nodes.csv", index=False)
    FRAME.assign(site=ROW_NODES).to_parquet("nodes", partition_cols=["site"])
    return [
        {"name": "nodes.mat"},
        {"name": "nodes.json"},
        {"name": "nodes.csv", "label_column": "y", "node_column": "site"},
        {"name": "nodes", "label_column": "y"},
    ]


@pytest.mark.parametrize(
    ("write_files", "settings", "sizes"),
    [
        (write_pooled_files, {"nodes": 2, "partitions": ["contiguous"]}, [3, 2]),
        (write_partitioned_files, {}, [2, 3]),
    ],
)
def test_every_format_gives_the_traces_of_its_arrays(tmp_path, monkeypatch, write_files, settings, sizes):
    monkeypatch.chdir(tmp_path)
    datasets = write_files()
    study = {"name": "formats", "datasets": datasets, "methods": [{"method": "DGD", "step": 0.1}], "seeds": 1}
    results = dl.run_study({"studies": [study | settings | {"iterations": 3}]})
    problem = dl.Problem(dl.Shards(FEATURES, LABELS, sizes), dl.Logistic())
    expected = dl.simulate(dl.DGD(0.1), problem, dl.Network(dl.named_graph("path", 2)), 3).gap.tolist()
    gaps = results.traces.groupby("dataset", observed=True).gap.agg(list)
    assert gaps.to_dict() == {dataset["name"]: pytest.approx(expected, rel=1e-12) for dataset in datasets}


def test_public_name_with_other_local_data_is_ambiguous(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mushrooms").write_text("+1 1:1\n-1 2:1\n")
    with pytest.raises(dl.InputError, match=r"Write \./mushrooms"):
        load_study(datasets=["mushrooms"], nodes=2)
    assert load_study(datasets=["./mushrooms"], nodes=2).datasets[0].name == "./mushrooms"
