"""Build a run's network from its specification."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dgetlab.core.errors import InputError, get_choice, make_input_changed_error
from dgetlab.core.files import compute_file_checksum
from dgetlab.network.graphs import GRAPHS, Gossip, Topology, named_graph
from dgetlab.network.sequences import GraphSequence
from dgetlab.network.topology import Network
from dgetlab.network.weights import WEIGHT_RULES
from dgetlab.plugins.loader import find_component
from dgetlab.plugins.reference import ComponentRef
from dgetlab.results.records import NetworkSummary
from dgetlab.results.specs import NetworkSpec
from dgetlab.study.network_components import build_user_graph, pop_fault_options

DEFAULT_WEIGHTS = "default"
# A graph's options, by their consumer. The others are those of `named_graph`.
MIXING_OPTIONS = ("drop", "burst", "dropout", "laziness", "delay", "noise")
FILE_OPTIONS = ("format", "header", "directed")
MAX_NODES_FOR_SPECTRAL_GAP = 1000  # above this, computing the eigenvalues takes longer than a short run


class NetworkFileContents(NamedTuple):
    """The result of `NetworkSpec.reader`."""

    graphs: Mapping[str, Any]  # a graph or a mixing matrix, by file name
    notes: list[str]
    weights: Any = None  # the result of `read_weights`


class BuiltNetwork(NamedTuple):
    network: Network
    notes: list[str]  # on how its files were interpreted

    @property
    def edge_count(self) -> int:
        return self.network.adjacency.nnz // (1 if self.network.directed else 2)

    def summarize(self) -> NetworkSummary:
        network = self.network
        return NetworkSummary(
            edges=self.edge_count,
            directed=network.directed,
            spectral_gap=network.spectral_gap if network.nodes <= MAX_NODES_FOR_SPECTRAL_GAP else None,
            is_gap_expected=network.is_random,
            notes=self.notes,
        )


def list_file_names(graph_names: Sequence[str]) -> list[str]:
    """Return the names that are neither built-in graphs nor functions."""
    return [
        name for name in graph_names if name not in GRAPHS and not ComponentRef.parse(name).is_qualified_name
    ]


def compute_file_checksums(graph_names: Sequence[str], weights_name: str) -> dict[str, str]:
    """Return the checksum of each name that is a file. Any other name must be a built-in graph or weight rule."""
    checksums: dict[str, str] = {}
    for name in list_file_names(graph_names):
        checksums |= _get_checksum_by_name("graph", name, GRAPHS, "a graph file")
    return checksums | _get_checksum_by_name(
        "weights", weights_name, [DEFAULT_WEIGHTS, *WEIGHT_RULES], "a matrix"
    )


def _get_checksum_by_name(kind: str, name: str, builtins: Collection[str], file_type: str) -> dict[str, str]:
    path = Path(name).expanduser()
    if name not in builtins and path.is_file():
        return {name: compute_file_checksum(path)}
    get_choice(kind, name, dict.fromkeys(builtins), alternative=f"the path of {file_type}")
    return {}


def build_network(spec: NetworkSpec, node_count: int) -> BuiltNetwork:
    """Build the network of `spec` on `node_count` nodes. Its files must still have their specified checksums."""
    if compute_file_checksums(spec.graph, spec.weights) != spec.files:
        raise make_input_changed_error("a graph or weights file")
    options = dict(spec.options)
    network_options = {key: options.pop(key) for key in MIXING_OPTIONS if key in options}
    network_options |= pop_fault_options(options)
    contents = NetworkFileContents(graphs={}, notes=[])
    _check_graph_options(spec.graph, options)
    if spec.reader:
        contents = find_component("reader", spec.reader.name, {})(spec, node_count)
    topology = _build_topology(spec.graph, options, contents, node_count)
    weight_rule = None if spec.weights == DEFAULT_WEIGHTS else spec.weights
    network = Network(
        topology, weight_rule if contents.weights is None else contents.weights, **network_options
    )
    graph_name = " + ".join(spec.graph)
    if network.nodes != node_count:
        raise InputError(f"{graph_name} has {network.nodes} nodes, but `nodes` is {node_count}")
    if options.get("directed") is False and network.directed:
        raise InputError(f"`directed` is false, but {graph_name} is a directed graph")
    return BuiltNetwork(network, contents.notes + network.notes)


def _get_builtin_options(options: Mapping[str, Any]) -> dict[str, Any]:
    other_keys = (*FILE_OPTIONS, "weighted", "arguments", "order", "gossip")
    return {key: value for key, value in options.items() if key not in other_keys}


def _check_graph_options(names: Sequence[str], options: Mapping[str, Any]) -> None:
    """Reject an option that applies to none of the graphs `names`."""
    file_names = list_file_names(names)
    builtin_count = sum(name in GRAPHS for name in names)
    has_file_options = options.get("format") or "header" in options or options.get("directed")
    if (has_file_options and not file_names) or (_get_builtin_options(options) and not builtin_count):
        raise InputError(
            "format, header and directed are for graph files, and p, radius and seed for random graphs; "
            "degree and eta are for built-in weighted graphs"
        )
    if options.get("weighted") and (file_names != names or has_file_options):
        raise InputError(
            "`weighted` needs a file with a mixing matrix as each name, without format, header or directed"
        )
    if "arguments" in options and len(file_names) + builtin_count == len(names):
        raise InputError("`arguments` is for a graph of your own, given as file.py:function")


def _build_topology(
    names: Sequence[str], options: Mapping[str, Any], contents: NetworkFileContents, node_count: int
) -> Topology:
    graphs = []
    for name in names:
        if name in GRAPHS:
            graphs.append(named_graph(name, node_count, **_get_builtin_options(options)))
        elif name in contents.graphs:
            graphs.append(contents.graphs[name])
        else:
            graphs.append(build_user_graph(name, node_count, options.get("arguments", {})))
    topology: Any = graphs if len(graphs) > 1 or options.get("weighted") else graphs[0]
    if order := options.get("order"):
        sequence = GraphSequence(topology) if isinstance(topology, list | tuple) else topology
        if not isinstance(sequence, GraphSequence) or len(sequence.graphs) < 2:
            raise InputError(
                f"`order` needs a sequence of two or more graphs, which {' + '.join(names)} is not"
            )
        topology = GraphSequence(sequence.graphs, order, sequence.rotate)
    return Gossip(topology) if options.get("gossip") else topology
