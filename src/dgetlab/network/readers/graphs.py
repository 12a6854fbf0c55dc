"""Read graphs from files of any format in `GRAPH_FORMATS`, and number their nodes."""

import io
import re
import warnings
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple
from xml.etree.ElementTree import ParseError, fromstring

import networkx as nx
import pydantic
import scipy.sparse as sp

from dgetlab.core import limits
from dgetlab.core.errors import InputError, RunWarning, error_context, get_choice
from dgetlab.data.readers.files import get_suffix, open_input
from dgetlab.network.node_names import NAME_ATTRIBUTE, sort_node_names
from dgetlab.network.readers.edge_lists import EdgeList, read_fields
from dgetlab.network.readers.matrices import MATRIX_PARSERS, SquareMatrix, read_matrix
from dgetlab.network.readers.text import (
    NodeName,
    parse_node_name,
    parse_number,
    read_text_lines,
    split_tokens,
)

NESTED_GRAPH_HINT = "Move all nodes and edges to the top-level graph."


class GraphFile(NamedTuple):
    """A path with the options of `read_edges`."""

    path: str | Path
    format: str | None = None
    header: bool | None = None
    directed: bool | None = None


class GraphReader(NamedTuple):
    """An entry of `GRAPH_FORMATS`."""

    suffixes: tuple[str, ...]  # in lower case, with the dot
    read: Callable[[GraphFile], nx.Graph]  # returns the graph with the node names of the file


class ParsedGraphs(NamedTuple):
    graphs: list[nx.Graph]
    notes: list[str]  # on how ambiguous lines were interpreted


def read_edges(
    path: str | Path,
    directed: bool | None = None,
    *,
    format: str | None = None,
    header: bool | None = None,
) -> nx.Graph:
    """Read a graph from a file. Edge weights and other attributes are ignored: they are not mixing weights.

    Args:
        path: The file. Its suffix determines the format, and an unknown suffix means an edge list.
        directed: Whether the edge `u v` carries only u's messages to v. By default, only if the file declares that.
        format: "edges", "adjacency_list", "adjacency_matrix", "graphml", "gml" or "matrix_market".
        header: Whether an edge list's first line is not an edge. It is needed only where that is ambiguous.

    Returns:
        A NetworkX graph on the nodes 0 … m − 1. Nodes with numbers as names are in the order of those numbers, and
        others in the order of their first occurrence.
    """
    (graph,), notes = read_graphs([GraphFile(path, format, header, directed)])
    for note in notes:
        warnings.warn(note, RunWarning, stacklevel=2)
    return graph


def read_graphs(files: Sequence[GraphFile]) -> ParsedGraphs:
    """Read a graph sequence. A name denotes the same node in every file, and every graph gets all nodes."""
    graphs = []
    notes = []
    for file in files:
        format_name = _resolve_format(file)
        if format_name == "edges":
            edge_list = EdgeList(file.path, file.header, bool(file.format), _read_external_names(file, files))
            graph = _get_graph_class(file.directed)(edge_list.edges)
            notes += edge_list.notes
        elif file.header is not None:
            raise InputError(f"{file.path}: `header` is an option of edge lists only")
        else:
            graph = GRAPH_FORMATS[format_name].read(file)
        if not len(graph):
            raise InputError(f"{file.path}: the graph has no nodes")
        graphs.append(graph)
    names = sort_node_names(dict.fromkeys(node for graph in graphs for node in graph))
    with error_context(str(files[0].path)):
        limits.check_limit(limits.MAX_NODES, len(names), "nodes")
    return ParsedGraphs([_number_nodes(graph, names) for graph in graphs], notes)


def _validate_format_name(name: str) -> str:
    get_choice("graph format", name, dict.fromkeys(["edges", *GRAPH_FORMATS]))
    return name


def _resolve_format(file: GraphFile) -> str:
    if file.format:
        return _validate_format_name(file.format)
    suffix = get_suffix(file.path)
    default = "adjacency_matrix" if suffix in MATRIX_PARSERS else "edges"
    return next((name for name, reader in GRAPH_FORMATS.items() if suffix in reader.suffixes), default)


def _get_graph_class(directed: bool | None) -> type[nx.Graph]:
    return nx.DiGraph if directed else nx.Graph


def _read_external_names(file: GraphFile, files: Sequence[GraphFile]) -> set[str]:
    """Return the fields of the other edge lists in `files`, except lines that equal the first line of `file`."""
    paths = [other.path for other in files if other.path != file.path and _resolve_format(other) == "edges"]
    first_fields = read_fields(file.path)[0].fields if paths else []
    lines = [line for path in paths for line in read_fields(path)]
    return {name for line in lines if line.fields != first_fields for name in line.fields}


def _number_nodes(graph: nx.Graph, names: list[Hashable]) -> nx.Graph:
    """Return `graph` on the indices of `names`, without self-loops and edge attributes."""
    indices = {name: index for index, name in enumerate(names)}
    numbered_graph = nx.empty_graph(len(names), create_using=_get_graph_class(graph.is_directed()))
    numbered_graph.add_edges_from((indices[u], indices[v]) for u, v in graph.edges() if u != v)
    nx.set_node_attributes(numbered_graph, dict(enumerate(names)), NAME_ATTRIBUTE)
    return numbered_graph


def _read_adjacency_list(file: GraphFile) -> nx.Graph:
    lines = [re.sub(r":(?=\s|$)|[\[\]]", " ", text) for _, text in read_text_lines(file.path)]
    rows = [list(map(parse_node_name, split_tokens(line))) for line in lines]
    neighbors_by_node: dict[NodeName, list[NodeName]] = {}
    for node, *neighbors in filter(None, rows):
        neighbors_by_node.setdefault(node, []).extend(neighbors)
    for name in (name for row in rows for name in row if isinstance(name, str)):
        if "{" in name or (name not in neighbors_by_node and parse_number(name) is not None):
            raise InputError(
                f"{file.path}: {name[:40]!r} is an attribute or a weight, but an adjacency list may hold only nodes. "
                "Save the graph with networkx.write_adjlist, or as an edge list."
            )
    return nx.from_dict_of_lists(neighbors_by_node, create_using=_get_graph_class(file.directed))


def _read_adjacency_matrix(file: GraphFile) -> nx.Graph:
    return _convert_matrix(read_matrix(file.path, "A"), file)


def _read_matrix_market(file: GraphFile) -> nx.Graph:
    return _convert_matrix(read_matrix(file.path, "A", suffix=".mtx"), file)


def _convert_matrix(matrix: SquareMatrix, file: GraphFile) -> nx.Graph:
    """Entry (i, j) is the edge from i to j. By default a triangular matrix is an undirected graph."""
    pattern = sp.csr_array(matrix) != 0
    is_triangular = not (sp.triu(pattern, 1).nnz and sp.tril(pattern, -1).nnz)
    if file.directed is None and not is_triangular and (pattern != pattern.T).nnz:
        raise InputError(
            f"{file.path}: the matrix is not symmetric. If entry (i, j) is a link from i to j, set `directed` to true. "
            "If every link is bidirectional, set it to false."
        )
    graph = nx.from_scipy_sparse_array(pattern, create_using=_get_graph_class(file.directed))
    return nx.relabel_nodes(graph, dict(enumerate(getattr(matrix, "node_names", ()))))


def _read_with_networkx(
    file: GraphFile, parse: Callable[[str | Path], nx.Graph], format_label: str
) -> nx.Graph:
    """Read a format that declares whether its graph is directed. `file.directed` overrides the declaration."""
    try:
        graph = parse(file.path)
    except InputError:
        raise
    except (nx.NetworkXError, ParseError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{file.path}: cannot be read as {format_label}: {str(error)[:200]}") from None
    is_asymmetric = graph.is_directed() and not all(graph.has_edge(v, u) for u, v in graph.edges())
    graph = _get_graph_class(is_asymmetric if file.directed is None else file.directed)(graph)
    names = {node: parse_node_name(str(node)) for node in graph}
    # Distinct identifiers such as "1" and "01" must remain distinct nodes.
    return nx.relabel_nodes(graph, names) if len(set(names.values())) == len(graph) else graph


def _parse_graphml(path: str | Path) -> nx.Graph:
    with open_input(path, "rb") as file:
        content = file.read()
    _check_graphml_structure(path, content)
    return nx.read_graphml(io.BytesIO(content))


def _check_graphml_structure(path: str | Path, content: bytes) -> None:
    """Reject what NetworkX would skip or misread: further graphs, and nodes or edges without identifiers."""
    root = fromstring(content)
    if len(graphs := root.findall("{*}graph")) > 1:
        raise InputError(f"{path}: the file holds {len(graphs)} graphs; save each in a separate file")
    for tag, attributes in ("node", ["id"]), ("edge", ["source", "target"]):
        for element in root.iterfind(f"{{*}}graph/{{*}}{tag}"):
            if missing := [name for name in attributes if name not in element.attrib]:
                raise InputError(f"{path}: the {tag} {element.attrib} has no attribute {missing[0]!r}")
            if element.find("{*}graph") is not None:
                raise InputError(
                    f"{path}: the {tag} {element.attrib} holds a nested graph. {NESTED_GRAPH_HINT}"
                )


def _parse_gml(path: str | Path) -> nx.Graph:
    """Name the nodes by their labels if those are unique, and otherwise by their ids. Duplicate edges are allowed."""
    with open_input(path, "rt") as file:
        text = re.sub(r"(?m)^\s*graph\s*\[", r"\g<0> multigraph 1 ", file.read(), count=1)
    graph = nx.parse_gml(text, label=None)
    for attributes in [graph.graph, *graph.nodes.values()]:
        if any(isinstance(attributes.get(key), dict | list) for key in ("graph", "node", "edge")):
            raise InputError(f"{path}: the file holds a nested graph, node or edge. {NESTED_GRAPH_HINT}")
    labels = {node: str(label) for node, label in graph.nodes(data="label") if label is not None}
    return nx.relabel_nodes(graph, labels) if len(set(labels.values())) == len(graph) else graph


# The default format "edges" has no entry, because its reader also needs the other files of a sequence.
GRAPH_FORMATS = {
    "adjacency_list": GraphReader((".adjlist",), _read_adjacency_list),
    "adjacency_matrix": GraphReader((), _read_adjacency_matrix),  # the default for a suffix in MATRIX_PARSERS
    "graphml": GraphReader((".graphml",), lambda file: _read_with_networkx(file, _parse_graphml, "GraphML")),
    "gml": GraphReader((".gml",), lambda file: _read_with_networkx(file, _parse_gml, "GML")),
    "matrix_market": GraphReader((".mtx",), _read_matrix_market),
}
GraphFormat = Annotated[str, pydantic.AfterValidator(_validate_format_name)]  # for the config's key `format`
