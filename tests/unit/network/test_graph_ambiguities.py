"""Graph and matrix files lose no node, edge or weight, and labelled matrices are matched by name."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io

import dgetlab as dl

GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}</graphml>'
EDGE = '<edge source="a" target="b"/>'
MATRIX_MARKET = "%%MatrixMarket matrix coordinate {} general\n% comment\n2 2 1\n1 2 {}\n"
WEIGHTS = np.array([[0.7, 0.1, 0.2], [0.1, 0.6, 0.3], [0.2, 0.3, 0.5]])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.graphml", GRAPHML.format(f'<graph><node id="a"><graph>{EDGE}</graph></node></graph>'), "nested"),
        (
            "g.graphml",
            '<graphml><graph><edge source="a" target="c"><graph/></edge></graph></graphml>',
            "nested",
        ),
        ("g.graphml", GRAPHML.format(f"<graph>{EDGE}</graph>" * 2), "holds 2 graphs"),
        ("g.graphml", GRAPHML.format('<graph><edge source="a"/></graph>'), "no attribute 'target'"),
        ("g.gml", "graph [ node [ id 0 graph [ node [ id 1 ] ] ] ]", "nested"),
        ("g.gml", "graph [ node [ id 0 ] graph [ node [ id 1 ] ] ]", "nested"),
        ("g.gml", "graph [ node [ id 0 ] ]\ngraph [ node [ id 1 ] ]", "more than one graph"),
        ("g.mtx", MATRIX_MARKET.format("real", "0,5"), "line 4"),
        ("g.mtx", MATRIX_MARKET.format("real", "1/3"), "line 4"),
        ("g.mtx", MATRIX_MARKET.format("real", "1.0D-3"), "line 4"),
        ("g.mtx", MATRIX_MARKET.format("integer", "0.5"), "line 4"),
        ("g.adjlist", "0 1\n1 {}\n1 0\n", "attribute or a weight"),
        ("g.adjlist", "0 1 0.5\n1 2 0.5\n", "attribute or a weight"),
        ("g.csv", "Go,C\nC,C#\n", "line 2: the # in 'C#'"),
        ("g.csv", "1,0,2\n2,2,1\n3,1,3\n", "may number the rows"),
        ("g.csv", "id,u,v\n0,0,2\n1,2,1\n2,1,3\n", "may number the rows"),
        ("g.txt", "source target\n0 1 1\n1 2 1\n", "header omits one column"),
    ],
)
def test_lossy_graph_file_is_rejected(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(dl.InputError, match=message):
        dl.read_edges(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.csv", "Unnamed: 0,u,v\n0,0,1\n1,1,2\n2,2,3\n"),
        ("g.txt", "source target\n1 0 2\n1 2 3\n2 3 1\n"),
        ("g.txt", "1 2 1\n2 3 1\n3 4 1\n"),
        ("g.txt", "% see page#2\na b # first\nb c\nc d\n"),
        (
            "g.graphml",
            '<graphml><graph><edge source="1" target="01"/><edge source="01" target="2"/>'
            '<edge source="2" target="3"/></graph></graphml>',
        ),
    ],
)
def test_path_graph_is_read_completely(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert sorted(dl.read_edges(tmp_path / name).edges) == [(0, 1), (1, 2), (2, 3)]


def test_nan_in_adjacency_matrix_is_rejected(tmp_path):
    np.save(tmp_path / "g.npy", [[0, 1, np.nan], [1, 0, 1], [np.nan, 1, 0]])
    with pytest.raises(dl.InputError, match="NaN"):
        dl.read_edges(tmp_path / "g.npy")


def test_adjacency_and_weights_select_their_own_variables(tmp_path):
    adjacency = np.roll(np.eye(3), 1, axis=1)
    weights = (np.eye(3) + adjacency.T) / 2
    scipy.io.savemat(tmp_path / "g.mat", {"A": adjacency, "W": weights})
    assert sorted(dl.read_edges(tmp_path / "g.mat", directed=True).edges) == [(0, 1), (1, 2), (2, 0)]
    assert np.array_equal(dl.read_weights(tmp_path / "g.mat"), weights)


@pytest.mark.parametrize("names", [["c", "a", "b"], [30, 10, 20]])
def test_labelled_weights_are_matched_by_name(tmp_path, names):
    graph = nx.complete_graph(names)
    frame = pd.DataFrame(WEIGHTS, names, names).iloc[[2, 0, 1], [1, 0, 2]]
    frame.to_csv(tmp_path / "w.csv")
    from_file = dl.read_weights(tmp_path / "w.csv")
    assert isinstance(from_file.sum(), float)
    for weights in frame, from_file:
        np.testing.assert_allclose(dl.Network(graph, weights).weights.toarray(), WEIGHTS)


def test_weights_file_is_matched_to_the_names_in_a_graph_file(tmp_path):
    (tmp_path / "g.txt").write_text("c a\na b\nb c\n")
    pd.DataFrame(WEIGHTS, list("cab"), list("cab")).loc[list("abc"), list("abc")].to_csv(tmp_path / "w.csv")
    network = dl.Network(dl.read_edges(tmp_path / "g.txt"), dl.read_weights(tmp_path / "w.csv"))
    np.testing.assert_allclose(network.weights.toarray(), WEIGHTS)


def test_default_index_with_permuted_columns_is_rejected():
    with pytest.raises(dl.InputError, match="may only number the rows"):
        dl.Network(nx.complete_graph(3), pd.DataFrame(WEIGHTS, columns=["2", "0", "1"]))


def test_graph_options_are_not_replaced_by_defaults():
    with pytest.raises(dl.InputError, match="radius must be positive"):
        dl.named_graph("geometric", 5, radius=0)
    with pytest.raises(dl.InputError, match="at most 1, not 40"):
        dl.named_graph("erdos_renyi", 5, p=40)
    with pytest.raises(dl.InputError, match="unknown weight rule"):
        dl.Network(nx.path_graph(3), weights="")
