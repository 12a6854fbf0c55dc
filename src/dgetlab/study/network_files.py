"""Read the graph and weights files of a network.

The executor does not import this module. It loads the function that `NetworkSpec.reader` names, so that the
readers' code is in the cache key of only those runs that have network files.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import networkx as nx

from dgetlab.core.errors import InputError
from dgetlab.network.readers.graphs import GraphFile, read_graphs
from dgetlab.network.readers.matrices import SquareMatrix, read_weights
from dgetlab.results.specs import NetworkSpec
from dgetlab.study.networks import FILE_OPTIONS, NetworkFileContents, list_file_names

READER_NAME = f"{__name__}:read_network_files"


def read_network_files(spec: NetworkSpec, node_count: int) -> NetworkFileContents:
    """Read all files of `spec`, whose graphs must have `node_count` nodes."""
    contents = _read_graph_files(spec.graph, spec.options)
    for graph in contents.graphs.values():
        if (file_node_count := _count_nodes(graph)) != node_count:
            raise InputError(
                f"the file has {file_node_count} nodes, but `nodes` is {node_count}; omit `nodes`"
            )
    if spec.weights in spec.files:
        return contents._replace(weights=read_weights(Path(spec.weights).expanduser()))
    return contents


def count_graph_nodes(names: Sequence[str], options: Mapping[str, Any]) -> int | None:
    """Return the node count of the graph files among `names`, or None if there is none or one is missing."""
    paths = [Path(name).expanduser() for name in list_file_names(names)]
    if not paths or not all(path.is_file() for path in paths):
        return None
    return _count_nodes(next(iter(_read_graph_files(names, options).graphs.values())))


def _count_nodes(graph: nx.Graph | SquareMatrix) -> int:
    return len(graph) if isinstance(graph, nx.Graph) else graph.shape[0]


def _read_graph_files(names: Sequence[str], options: Mapping[str, Any]) -> NetworkFileContents:
    file_names = list_file_names(names)
    if not file_names:
        return NetworkFileContents(graphs={}, notes=[])
    if options.get("weighted"):
        return NetworkFileContents({name: read_weights(Path(name).expanduser()) for name in file_names}, [])
    file_options = {key: options.get(key) for key in FILE_OPTIONS}
    graphs, notes = read_graphs([GraphFile(Path(name).expanduser(), **file_options) for name in file_names])
    return NetworkFileContents(dict(zip(file_names, graphs, strict=True)), notes)
