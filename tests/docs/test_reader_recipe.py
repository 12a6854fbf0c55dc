"""The recipes in CONTRIBUTING.md for a new file format: one function and one table entry."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import dgetlab as dl
from dgetlab.data.readers.files import open_input
from dgetlab.data.readers.formats import FORMATS, FileFormat
from dgetlab.data.readers.tables import parse_frame
from dgetlab.network.readers.graphs import GRAPH_FORMATS, GraphReader
from dgetlab.network.readers.matrices import MATRIX_PARSERS
from dgetlab.pipeline.config import load_config
from helpers.project import ROOT, make_study

FRAME = pd.DataFrame({"a": [1.5, 2.5], "b": [3.0, 4.0], "y": ["yes", "no"]})


def read_json_lines(path, options):
    with open_input(path, "rt") as file:
        frame = pd.DataFrame(map(json.loads, file))
    return parse_frame(path, frame, options)


def write_json_lines(path, frame):
    frame.to_json(path, orient="records", lines=True)
    return path


@pytest.fixture
def json_lines_format(monkeypatch):
    monkeypatch.setitem(FORMATS, "jsonl", FileFormat((".jsonl",), read_json_lines))


@pytest.mark.usefixtures("json_lines_format")
@pytest.mark.parametrize(
    ("name", "options"), [("rows.jsonl", {}), ("rows.jsonl.gz", {}), ("rows.txt", {"format": "jsonl"})]
)
def test_new_format_is_selected_by_suffix_or_option(tmp_path, name, options):
    data = dl.read_dataset(write_json_lines(tmp_path / name, FRAME), label_column="y", **options)
    assert data.features.tolist() == [[1.5, 3], [2.5, 4]]
    assert data.written_labels.tolist() == ["yes", "no"]
    assert data.column_names == ("a", "b")


@pytest.mark.usefixtures("json_lines_format")
def test_new_format_supports_node_directories_and_test_sets(tmp_path):
    (tmp_path / "nodes").mkdir()
    for name in "nodes/0.jsonl", "nodes/1.jsonl":
        write_json_lines(tmp_path / name, FRAME)
    test_path = write_json_lines(tmp_path / "test.jsonl", FRAME[["y", "b", "a"]])
    shards, test = dl.read_datasets(tmp_path / "nodes", test_path, label_column="y")
    assert shards.sizes.tolist() == [2, 2]
    assert test.features.tolist() == [[1.5, 3], [2.5, 4]]


@pytest.mark.usefixtures("json_lines_format")
def test_new_format_reports_invalid_cells(tmp_path):
    path = write_json_lines(tmp_path / "rows.jsonl", FRAME.assign(b=[3, None]))
    with pytest.raises(dl.InputError, match="row 2, column 'b': the value is missing"):
        dl.read_dataset(path, label_column="y")


def test_config_accepts_a_format_once_it_is_registered(tmp_path, request):
    path = write_json_lines(tmp_path / "rows.txt", FRAME)
    dataset = {"name": str(path), "format": "jsonl", "label_column": "y"}
    raw_config = {"studies": [make_study(datasets=[dataset], nodes=2)]}
    with pytest.raises(dl.InputError, match="unknown format"):
        load_config(raw_config, [], ROOT / "config/config.yaml")
    request.getfixturevalue("json_lines_format")
    load_config(raw_config, [], ROOT / "config/config.yaml")


def test_new_graph_format_is_read_by_read_edges(tmp_path, monkeypatch):
    monkeypatch.setitem(
        GRAPH_FORMATS, "graph6", GraphReader((".g6",), lambda file: nx.read_graph6(file.path))
    )
    nx.write_graph6(nx.path_graph(3), tmp_path / "graph.g6")
    assert sorted(dl.read_edges(tmp_path / "graph.g6").edges) == [(0, 1), (1, 2)]


def test_new_matrix_format_serves_weights_and_graphs(tmp_path, monkeypatch):
    monkeypatch.setitem(MATRIX_PARSERS, ".json", lambda content, variable_name: np.array(json.load(content)))
    path = tmp_path / "matrix.json"
    path.write_text("[[0.75, 0.25], [0.25, 0.75]]")
    assert dl.read_weights(path).tolist() == [[0.75, 0.25], [0.25, 0.75]]
    assert list(dl.read_edges(path).edges) == [(0, 1)]
