"""Graphs and weight matrices, as common libraries and editors write them."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import dgetlab as dl
from helpers.input_files import TEXT_VARIANTS, write_input
from helpers.reference import make_small_problem, simulate_final_iterates

GRAPH = nx.Graph([(3, 0), (3, 10), (3, 1), *((k, k + 1) for k in range(1, 11) if k != 3), (0, 4)])
nx.set_edge_attributes(GRAPH, {edge: {"weight": 1.5, "colour": "#f00, dark"} for edge in GRAPH.edges})
SORTED_NODES = sorted(GRAPH)
ADJACENCY = nx.to_numpy_array(GRAPH, SORTED_NODES, weight=None)
EDGE_FRAME = nx.to_pandas_edgelist(GRAPH)
EDGE_LINES = "".join(f"{u} {v}\n" for u, v in GRAPH.edges)


@pytest.fixture
def write_file(tmp_path):
    return lambda name, content: write_input(tmp_path / name, content)


def list_edges(graph):
    return sorted(map(sorted, graph.edges))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("g.txt", lambda path: nx.write_edgelist(GRAPH, path), {}),
        ("g.csv", lambda path: nx.write_edgelist(GRAPH, path, delimiter=","), {}),
        ("g.edges.gz", lambda path: nx.write_weighted_edgelist(GRAPH, path), {}),
        ("g.csv", lambda path: EDGE_FRAME.to_csv(path), {}),
        ("g.csv", lambda path: EDGE_FRAME.to_csv(path, index=False, sep=";", decimal=","), {}),
        (
            "g.tsv",
            lambda path: EDGE_FRAME[["weight", "target", "source"]].to_csv(path, index=False, sep="\t"),
            {},
        ),
        ("g.csv", lambda path: pd.DataFrame(list(GRAPH.edges)).to_csv(path), {}),
        ("g.csv", lambda path: pd.DataFrame(list(GRAPH.edges)).to_csv(path, index=False), {"header": True}),
        ("g.txt", lambda path: np.savetxt(path, list(GRAPH.edges)), {}),
        (
            "snap.txt",
            "# Nodes: 12\n# From\tTo\n"
            + "".join(f"{7 * u + 5}\t{7 * v + 5}\n" for u, v in GRAPH.to_directed().edges),
            {},
        ),
        (
            "out.konect",
            "% sym positive\n% 13 12 12\n" + "".join(f"{u + 1} {v + 1}\t1 99\n" for u, v in GRAPH.edges),
            {},
        ),
        (
            "r.txt",
            '"from" "to"\n'
            + "".join(f'"{number}" {u} {v}\n' for number, (u, v) in enumerate(GRAPH.edges, 1)),
            {},
        ),
        ("g.txt", f"12\n{EDGE_LINES}", {}),
        ("g.txt", f"12\n13\n{EDGE_LINES}", {}),
        ("g.txt", f"12 12 13\n{EDGE_LINES}", {}),
        ("g.txt", f"12 13\n{EDGE_LINES}", {"header": True}),
        ("g.graphml", lambda path: nx.write_graphml(GRAPH, path), {}),
        ("g.graphml.gz", lambda path: nx.write_graphml(GRAPH.to_directed(), path), {}),
        ("g.gml", lambda path: nx.write_gml(GRAPH, path), {}),
        ("g.adjlist", lambda path: nx.write_adjlist(GRAPH, path), {}),
        (
            "g.txt",
            "".join(f"{u}: {', '.join(map(str, GRAPH[u]))}\n" for u in GRAPH),
            {"format": "adjacency_list"},
        ),
        ("g.mtx", lambda path: scipy.io.mmwrite(path, sp.coo_array(ADJACENCY)), {}),
        ("g.npy", lambda path: np.save(path, np.triu(ADJACENCY)), {}),
        ("g.mat", lambda path: scipy.io.savemat(path, {"A": sp.csc_array(ADJACENCY), "n": 12}), {}),
        ("g.txt", lambda path: np.savetxt(path, ADJACENCY), {"format": "adjacency_matrix"}),
        ("g.csv", lambda path: nx.to_pandas_adjacency(GRAPH).to_csv(path), {"format": "adjacency_matrix"}),
    ],
)
def test_every_writer_gives_the_same_graph(write_file, name, content, options):
    graph = dl.read_edges(write_file(name, content), **options)
    assert (list(graph), list_edges(graph), graph.is_directed()) == (SORTED_NODES, list_edges(GRAPH), False)


@pytest.mark.parametrize(
    "content",
    [
        "north east {}\neast south {}\nsouth west {}\n",
        'From,To\nNew York,San José\nSan José,Rome\nRome,"Bonn, Germany"\n',
        "one other\na b\nb c\nc d\n",
        "(0, 0) (1, 0) {}\n(1, 0) (1, 1) {}\n(1, 1) (0, 1) {}\n",
        "".join(f"{10**19 + k} {10**19 + k + 1}\n" for k in range(3)),
    ],
)
def test_named_nodes_are_ordered_by_first_occurrence(write_file, content):
    assert list_edges(dl.read_edges(write_file("g.txt", content))) == [[0, 1], [1, 2], [2, 3]]


def test_first_line_is_an_edge_unless_it_matches_the_counts(write_file):
    assert len(dl.read_edges(write_file("g.csv", "0,1\n0,2\n2,1\n1,3\n")).edges) == 4
    assert list_edges(dl.read_edges(write_file("g.txt", "3 3\n0 1\n1 2\n2 0\n"))) == [[0, 1], [0, 2], [1, 2]]
    with pytest.warns(dl.RunWarning, match="numbers of nodes and edges, or the edge from 4 to 3"):
        assert len(dl.read_edges(write_file("g.txt", "4 3\n1 2\n1 3\n1 4\n")).edges) == 3
    ambiguous_path = write_file("g.txt", "4 3\n3 2\n2 1\n1 4\n")
    with pytest.raises(dl.InputError, match="numbers of nodes and edges, or the edge from 4 to 3"):
        dl.read_edges(ambiguous_path)
    assert [len(dl.read_edges(ambiguous_path, header=header).edges) for header in (True, False)] == [3, 4]


def test_directedness_follows_the_file_or_the_option(write_file):
    cycle = nx.cycle_graph(3, nx.DiGraph)
    gml_path = write_file("g.gml", lambda path: nx.write_gml(cycle, path))
    matrix_path = write_file("g.npy", lambda path: np.save(path, nx.to_numpy_array(cycle)))
    for graph in (
        dl.read_edges(gml_path),
        dl.read_edges(matrix_path, True),
        dl.read_edges(write_file("g", "0 1\n1 2\n2 0"), True),
    ):
        assert sorted(graph.edges) == [(0, 1), (1, 2), (2, 0)]
    assert not dl.read_edges(gml_path, directed=False).is_directed()
    with pytest.raises(dl.InputError, match="not symmetric"):
        dl.read_edges(matrix_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.txt", lambda path: np.savetxt(path, ADJACENCY), "an adjacency matrix, or an edge list"),
        (
            "g.csv",
            lambda path: nx.to_pandas_adjacency(GRAPH).to_csv(path),
            "an adjacency matrix, or an edge list",
        ),
        (
            "g.csv",
            lambda path: pd.DataFrame(ADJACENCY).to_csv(path, index=False),
            "an adjacency matrix, or an edge list",
        ),
        ("g.txt", "0 1 3\n1 0 2\n2 1 3\n3 2 0\n", "an adjacency list, or an edge list"),
        ("g.txt", lambda path: nx.write_adjlist(GRAPH, path), "adjacency_list"),
        ("g.txt", "0 1 2 3\n1 2\n2 3\n", "adjacency_list"),
        (
            "g.csv",
            lambda path: pd.DataFrame(list(GRAPH.edges)).to_csv(path, header=False),
            "may number the rows",
        ),
        ("g.txt", "New York Rome\nRome Bonn\nBonn Oslo\n", "adjacency list|quotes"),
        ("g.txt", "0 1\n1\n", "line 2 .*expected two nodes"),
        ("g.txt", "0 1\n1 2\nTotal 2\n", "line 3 .*'Total' is not an integer"),
        ("g.txt", f"14\n{EDGE_LINES}", "neither that of the 12 nodes"),
        ("g.txt", "\n", "empty"),
        ("g.csv", "source,target\n", "a header, but no edges"),
        ("g.csv", "Our,network\nsource,target\na,b\n", "line 2 .*a title or another header above it"),
        ("g.csv", "Rome,Bonn\nbonn,Oslo\nOslo,Rome\n", "'bonn' and 'Bonn' may be one node or two"),
        ("g.csv", "0,1\n#DIV/0!,2\n", "line 2: #DIV/0! is a spreadsheet's error"),
        ("g.xml", lambda path: nx.write_graphml(GRAPH, path), "GraphML"),
        ("g.graphml", "<graphml", "cannot be read as GraphML"),
        ("g.gml", "graph [ node", "cannot be read as GML"),
        (
            "g.mtx",
            "%%MatrixMarket matrix coordinate pattern general\n999999 999999 1\n1 2\n",
            "999,999 .*limit",
        ),
        ("g.mtx", "%%MatrixMarket matrix coordinate pattern general\n9 9 99999999999\n1 2\n", "too short"),
        ("g.mtx", EDGE_LINES, "not the format that its suffix implies"),
    ],
)
def test_invalid_graph_file_error_names_the_cause(write_file, name, content, message):
    with pytest.raises(dl.InputError, match=message):
        dl.read_edges(write_file(name, content))


@given(st.permutations([2, 9, 10, 31]), st.sampled_from([int, str, float, np.int64]))
def test_numeric_names_are_sorted_unless_a_matrix_is_passed(names, name_type):
    star = nx.star_graph(list(map(name_type, names)))
    assert dl.Network(star).degrees.argmax() == sorted(names).index(names[0])
    assert dl.Network(star, np.eye(4) - nx.laplacian_matrix(star).toarray() / 4).degrees.argmax() == 0


W = dl.Network(GRAPH).weights.toarray()
W_WITH_BLANKS = pd.DataFrame(W).replace(0, np.nan)
NAMES = [f"n{k}" for k in SORTED_NODES]


def write_with_bom_and_cr(path):
    scipy.io.mmwrite(path, sp.coo_array(W))
    path.write_text(path.read_text(), "utf-8-sig", newline="\r")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("w.npy", lambda path: np.save(path, W.astype(np.float32))),
        ("w.npy", lambda path: np.save(path, W + np.random.default_rng(0).normal(0, 1e-9, W.shape))),
        ("w.npz", lambda path: np.savez(path, W)),
        ("w.npz", lambda path: sp.save_npz(path, sp.csr_array(W))),
        ("w.mat", lambda path: scipy.io.savemat(path, {"W": W + 1e-17, "A": ADJACENCY, "m": 12})),
        ("w.mtx", lambda path: scipy.io.mmwrite(path, sp.coo_array(W))),
        ("w.mtx", write_with_bom_and_cr),
        ("w.csv", lambda path: np.savetxt(path, W, "%.5g", ",")),
        ("w.txt", lambda path: np.savetxt(path, W, "%f", header="weights")),
        ("w.txt", lambda path: np.savetxt(path, W, "%16.7e", "\t", "\t\n")),
        ("w.csv", lambda path: pd.DataFrame(W).to_csv(path)),
        ("w.csv", lambda path: pd.DataFrame(W).to_csv(path, index=False)),
        ("w.csv", lambda path: pd.DataFrame(W).to_csv(path, header=False)),
        ("w.csv", lambda path: pd.DataFrame(W).iloc[::-1, np.roll(SORTED_NODES, 3)].to_csv(path)),
        ("w.csv", lambda path: pd.DataFrame(W, NAMES, NAMES).to_csv(path, index_label="node")),
        ("w.txt", lambda path: path.write_text(pd.DataFrame(W, NAMES, NAMES).to_string())),
        ("w.csv", lambda path: W_WITH_BLANKS.to_csv(path, sep=";")),
        ("w.tsv", lambda path: W_WITH_BLANKS.to_csv(path, sep="\t", header=False, index=False)),
    ],
)
def test_every_writer_gives_exactly_doubly_stochastic_weights(write_file, name, content):
    weights = dl.Network(GRAPH, dl.read_weights(write_file(name, content))).weights.toarray()
    np.testing.assert_allclose(weights, W, atol=3e-5)
    np.testing.assert_allclose([weights.sum(axis=0), weights.sum(axis=1)], 1, rtol=0, atol=2e-14)
    assert np.array_equal(weights != 0, W != 0)
    assert np.array_equal(weights, weights.T)


def test_rounding_is_corrected_and_reported():
    network = dl.Network(GRAPH, W.round(5))
    assert np.array_equal(network.weights.toarray() * ADJACENCY, W.round(5) * ADJACENCY)
    assert "corrected for rounding" in network.notes[0]
    assert dl.Network(GRAPH, W).notes == []
    coefficients = np.random.default_rng(1).dirichlet(np.ones(6))
    asymmetric = sum(
        coefficient * np.eye(5)[np.random.default_rng(seed).permutation(5)]
        for seed, coefficient in enumerate(coefficients)
    )
    weights = dl.Network(nx.complete_graph(5), asymmetric.round(5)).weights
    assert abs(asymmetric.round(5).sum(axis=0) - asymmetric.round(5).sum(axis=1)).max() > 1e-6
    np.testing.assert_allclose([weights.sum(axis=0), weights.sum(axis=1)], 1, rtol=0, atol=1e-13)


ROW_STOCHASTIC = np.array([[1 / 2, 1 / 2, 0], [1 / 5, 1 / 5, 3 / 5], [0, 1 / 3, 2 / 3]])


@pytest.mark.parametrize(
    ("matrix", "compatible", "incompatible", "message"),
    [
        (ROW_STOCHASTIC, [dl.PushPull], [dl.SGP, dl.PushDIGing, dl.DGET], "only row stochastic: column"),
        (ROW_STOCHASTIC.T, [dl.PushPull, dl.PushDIGing], [dl.EXTRA, dl.DGET], "only column stochastic: row"),
    ],
)
def test_singly_stochastic_weights_suit_only_compatible_methods(matrix, compatible, incompatible, message):
    network = dl.Network(nx.path_graph(3), matrix.round(6))
    problem = make_small_problem(objective=dl.LeastSquares(l2=0.1), nodes=3)
    np.testing.assert_allclose(network.weights.toarray(), matrix, atol=2e-6)
    for method_class in compatible:
        x = simulate_final_iterates(method_class(0.05), problem, network, 1500)
        assert abs(x - problem.optimum.x).max() < 1e-9
    for method_class in incompatible:
        with pytest.raises(dl.InputError, match=f"{message}.*PushPull"):
            simulate_final_iterates(method_class(0.05), problem, network)


def test_column_stochastic_rate_is_the_second_eigenvalue():
    expected = sorted(abs(np.linalg.eigvals(ROW_STOCHASTIC)))[1]
    assert dl.Network(nx.path_graph(3), ROW_STOCHASTIC.T).eta == pytest.approx(expected)


@pytest.mark.parametrize(
    ("graph", "matrix", "message"),
    [
        (GRAPH, ADJACENCY, "an adjacency matrix"),
        (GRAPH, np.diag(ADJACENCY.sum(axis=0)) - ADJACENCY, "Laplacian"),
        (GRAPH, 100 * W, "percentages"),
        (GRAPH, W * ADJACENCY, "diagonal is empty"),
        (GRAPH, W.round(2), "at least four decimals"),
        (GRAPH, W * 0.9, r"sums to 0.9\.$"),
        (GRAPH, W[::-1, ::-1], "another order"),
        (GRAPH, np.eye(12), "do not mix"),
        (nx.cycle_graph(3, nx.DiGraph), (np.eye(3) + np.eye(3)[[1, 2, 0]]) / 2, "transpose fits"),
        (nx.complete_bipartite_graph(3, 3), np.kron(1 - np.eye(2), np.full((3, 3), 0.33333)), "do not mix"),
    ],
)
def test_invalid_weights_error_names_the_cause(graph, matrix, message):
    with pytest.raises(dl.InputError, match=message):
        dl.Network(graph, matrix)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("w.csv", "0,5;0,5\n0,5;0,5\n", "line 1: .*decimal comma"),
        ("w.txt", "0.5 0.5\n0.5\n", "line 2: 1 entries"),
        ("w.txt", "0.5 0.5\nnan 0.5\n", "line 2: .*NaN"),
        ("w.txt", "0.5 0.5\nhalf 0.5\n", "line 2: 'half' is not a number"),
        ("w.xlsx", "PK\3\4\0", "save the sheet as CSV"),
        ("w.npy", lambda path: np.save(path, np.ones((2, 3))), "square matrix"),
        ("w.npy", lambda path: np.save(path, np.array([{}])), "not the format"),
        ("w.mat", lambda path: scipy.io.savemat(path, {"A": W, "B": W}), "square matrices A, B"),
        ("w.mat", "0.5 0.5\n" * 40, "not the format"),
    ],
)
def test_invalid_matrix_file_error_names_the_cause(write_file, name, content, message):
    with pytest.raises(dl.InputError, match=message):
        dl.read_weights(write_file(name, content))


@pytest.mark.parametrize("variant", TEXT_VARIANTS.values())
@pytest.mark.parametrize("separator", [" ", ",", "; "])
def test_text_variants_of_edge_lists_and_matrices_are_read(write_file, variant, separator):
    for content in ("0 1\n2 1\n", "1 2\n3 2\n", "0.0e+00 1.0\n1 2\n", "0 1 {}\n1 2 {}\n1 0 {}\n"):
        graph = dl.read_edges(write_file("file", variant(content.replace(" ", separator))))
        assert (list(graph), sorted(graph.edges)) == ([0, 1, 2], [(0, 1), (1, 2)])
    matrix = dl.read_weights(write_file("file", variant("0.75 1/4\n2.5e-1 .75\n".replace(" ", separator))))
    assert matrix.tolist() == [[0.75, 0.25], [0.25, 0.75]]
