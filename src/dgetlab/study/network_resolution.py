"""Resolve a study's graph and weights into a network and its specification."""

from typing import NamedTuple

from dgetlab.config.graphs import GraphConfig, WeightsConfig
from dgetlab.network.topology import Network
from dgetlab.results.specs import NetworkSpec
from dgetlab.study.components import resolve_component
from dgetlab.study.network_components import list_user_components
from dgetlab.study.network_files import READER_NAME
from dgetlab.study.networks import DEFAULT_WEIGHTS, build_network, compute_file_checksums
from dgetlab.tuning.candidates import AUTO


class ResolvedNetwork(NamedTuple):
    graph_label: str
    weights_label: str
    spec: NetworkSpec
    notes: list[str]
    network: Network


def resolve_network(graph: GraphConfig, weights: WeightsConfig, node_count: int) -> ResolvedNetwork:
    """Build the network on `node_count` nodes, which validates its options and reads its files."""
    checksums = compute_file_checksums(graph.name, weights.name)
    options = {name: value for name, value in graph.get_options().items() if value != AUTO}
    spec = NetworkSpec(
        graph=graph.name,
        options=options,
        weights=weights.name,
        files=checksums,
        reader=resolve_component("reader", READER_NAME) if checksums else None,
        components=[resolve_component(*component) for component in list_user_components(graph.name, options)],
    )
    built_network = build_network(spec, node_count)
    network, notes = built_network
    default_rule = network.default_weights_name
    if weights.name == default_rule:  # both spellings must have the same cache key
        spec = spec.replace(weights=DEFAULT_WEIGHTS)
    if any(name in checksums for name in graph.name):
        edge_type = "directed edges" if network.directed else "edges"
        notes = [
            f"Read {graph.full_name}: {node_count:,} nodes and {built_network.edge_count:,} {edge_type}.",
            *notes,
        ]
    weights_label = default_rule if weights.label == DEFAULT_WEIGHTS else weights.effective_label
    return ResolvedNetwork(graph.effective_label, weights_label, spec, notes, network)
