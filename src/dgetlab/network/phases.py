"""Convert graphs and weights to the matrices of each round."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import scipy.sparse as sp

from dgetlab.core import limits
from dgetlab.core.errors import InputError, error_context, get_choice
from dgetlab.network.custom_weights import SOLVER_TOLERANCE, CustomWeights, prepare_custom_weights
from dgetlab.network.graphs import Gossip, Topology
from dgetlab.network.node_names import NAME_ATTRIBUTE, align_matrix, sort_node_names
from dgetlab.network.sequences import GraphSequence, average_rotations
from dgetlab.network.weights import (
    WEIGHT_RULES,
    MatrixLike,
    build_laplacian,
    build_uniform_weights,
    is_symmetric,
)

INVALID_GRAPH = (
    "`graph` must be a NetworkX graph with at least one node, or a list of such graphs or of mixing matrices"
)


class Phase(NamedTuple):
    """The links of one round, with its row- and column-stochastic weights. Both are W if that is doubly stochastic."""

    adjacency: sp.sparray
    row: sp.sparray
    column: sp.sparray

    def make_lazy(self, laziness: float) -> Phase:
        """Return this phase with laziness · I + (1 − laziness) · W for each of its matrices W."""
        if not laziness:
            return self
        identity = sp.eye_array(self.adjacency.shape[0], format="csr")
        row = laziness * identity + (1 - laziness) * self.row
        column = row if self.column is self.row else laziness * identity + (1 - laziness) * self.column
        return Phase(self.adjacency, row, column)


class GraphSnapshot:
    """The contents of a graph at one time. It is an order of magnitude faster to take than `graph.copy()`."""

    def __init__(self, graph: nx.Graph) -> None:
        self._graph = nx.create_empty_copy(graph)
        self._neighbors = {node: dict(neighbors) for node, neighbors in graph.adjacency()}

    def restore(self) -> nx.Graph:
        graph = self._graph.copy()
        is_multigraph = graph.is_multigraph()
        edges = nx.from_dict_of_dicts(self._neighbors, type(graph), multigraph_input=is_multigraph)
        graph.update(edges)
        return graph


class PhaseList(NamedTuple):
    """The phases of a sequence of graphs or matrices."""

    phases: list[Phase]
    is_directed: bool
    custom_weights: CustomWeights | None  # of the least balanced matrix, and then the most corrected one


def parse_topology(topology: Topology) -> GraphSequence:
    """Return the graphs or matrices of `topology` as a sequence that holds a list."""
    if isinstance(topology, Gossip):
        topology = topology.graph
    if isinstance(topology, GraphSequence):
        return GraphSequence(list(topology.graphs), topology.order, topology.rotate)
    is_list = isinstance(topology, Iterable) and not isinstance(topology, nx.Graph)
    return GraphSequence(list(topology) if is_list else [topology])


def build_phases(sequence: GraphSequence, weights: str | MatrixLike | None, is_gossip: bool) -> PhaseList:
    """Return a phase for each entry of `sequence`, with `weights` as for `Network`."""
    graphs = [item for item in sequence.graphs if isinstance(item, nx.Graph)]
    if is_gossip:
        if not graphs or graphs[0].is_directed() or weights is not None or len(sequence.graphs) > 1:
            raise InputError(
                "gossip runs on one undirected graph and takes no `weights`, because each round averages one pair"
            )
        return _build_gossip_phases(graphs[0])
    if graphs and len(graphs) == len(sequence.graphs):
        return _build_graph_phases(graphs, weights)
    phase_list = _build_matrix_phases(sequence.graphs)
    if weights is not None:
        raise InputError("this graph has its own mixing weights; omit `weights`")
    return phase_list


def _build_gossip_phases(graph: nx.Graph) -> PhaseList:
    """Return the matrix that averages one pair if all links but one are masked."""
    adjacency = _build_adjacency(graph, _get_node_order([graph], has_matrix=False))
    matrix = sp.eye_array(adjacency.shape[0]) - build_laplacian(adjacency) / 2
    return PhaseList([Phase(adjacency, matrix, matrix)], False, None)


def _build_graph_phases(graphs: Sequence[nx.Graph], weights: str | MatrixLike | None) -> PhaseList:
    """Return a phase for each of `graphs`, with `weights` as for `Network`."""
    has_matrix = not (weights is None or isinstance(weights, str))
    node_order = _get_node_order(graphs, has_matrix)
    adjacencies = [_build_adjacency(graph, node_order) for graph in graphs]
    is_directed = any(graph.is_directed() for graph in graphs)
    if has_matrix:
        names_in_file = [graphs[0].nodes.get(node, {}).get(NAME_ATTRIBUTE, node) for node in node_order]
        matrix = align_matrix(weights, [node_order, names_in_file])
        custom_weights = [prepare_custom_weights(matrix, adjacency) for adjacency in adjacencies]
        return _build_custom_phases(adjacencies, custom_weights, is_directed)
    if weights is None and is_directed:
        phases = [Phase(adjacency, *build_uniform_weights(adjacency)) for adjacency in adjacencies]
        return PhaseList(phases, is_directed, None)
    build_weights = get_choice("weight rule", "metropolis" if weights is None else str(weights), WEIGHT_RULES)
    if is_directed:
        raise InputError(f"{weights} weights need an undirected graph; omit `weights`")
    phases = [Phase(adjacency, matrix := build_weights(adjacency), matrix) for adjacency in adjacencies]
    return PhaseList(phases, is_directed, None)


def _build_matrix_phases(matrices: Sequence[Any]) -> PhaseList:
    """Return a phase for each mixing matrix, whose links are its non-zero entries."""
    shapes: list[tuple[int, ...]] = [
        () if isinstance(matrix, nx.Graph) else np.shape(matrix) for matrix in matrices
    ]
    if not shapes or any(len(shape) != 2 or 0 in shape for shape in shapes):
        raise InputError(INVALID_GRAPH)
    node_count = shapes[0][0]
    limits.check_limit(limits.MAX_NODES, node_count, "nodes")
    adjacencies = []
    custom_weights = []
    for index, (matrix, shape) in enumerate(zip(matrices, shapes, strict=True)):
        with error_context(f"matrix {index} of the sequence, counting from 0"):
            if shape != (node_count, node_count):
                raise InputError(f"expected the shape {(node_count, node_count)}, not {shape}")
            matrix = sp.csr_array(align_matrix(matrix, [range(node_count)]), dtype=float)
            off_diagonal = matrix - sp.diags_array(matrix.diagonal())
            adjacency = sp.csr_array(abs(off_diagonal) > SOLVER_TOLERANCE, dtype=float)
            adjacencies.append(adjacency)
            custom_weights.append(prepare_custom_weights(matrix, adjacency))
    is_directed = not all(is_symmetric(weights.matrix) for weights in custom_weights)
    return _build_custom_phases(adjacencies, custom_weights, is_directed)


def average_phases(phases: Sequence[Phase], rotate: bool) -> Phase:
    """Return the union of the links of `phases` with their mean weights, over all rotations if `rotate`."""

    def average_matrices(matrices: Sequence[sp.sparray]) -> sp.csr_array:
        entries = [matrix.tocoo() for matrix in matrices]
        coordinates = np.concatenate([matrix.coords for matrix in entries], axis=1)
        values = np.concatenate([matrix.data for matrix in entries]) / len(entries)
        mean = sp.csr_array((values, tuple(coordinates)), shape=entries[0].shape)
        return average_rotations(mean) if rotate else mean

    adjacency, row, column = map(average_matrices, zip(*phases, strict=True))
    return Phase(sp.csr_array(adjacency > 0, dtype=float), row, column)


def _build_custom_phases(
    adjacencies: Sequence[sp.sparray], custom_weights: Sequence[CustomWeights], is_directed: bool
) -> PhaseList:
    if {"row", "column"} <= {weights.stochastic for weights in custom_weights}:
        raise InputError(
            "the sequence mixes matrices that are only row stochastic and only column stochastic"
        )
    phases = []
    for adjacency, (matrix, stochastic, _) in zip(adjacencies, custom_weights, strict=True):
        # Push-Pull needs both kinds, so the missing one gets uniform weights.
        row = build_uniform_weights(adjacency)[0] if stochastic == "column" else matrix
        column = build_uniform_weights(adjacency)[1] if stochastic == "row" else matrix
        phases.append(Phase(adjacency, row, column))
    reported = max(custom_weights, key=lambda weights: (weights.stochastic != "doubly", weights.correction))
    return PhaseList(phases, is_directed, reported)


def _get_node_order(graphs: Sequence[nx.Graph], has_matrix: bool) -> list[Hashable]:
    """Return the node names in the order of the shards."""
    if not all(isinstance(graph, nx.Graph) and len(graph) for graph in graphs):
        raise InputError(INVALID_GRAPH)
    names = list(dict.fromkeys(node for graph in graphs for node in graph))
    limits.check_limit(limits.MAX_NODES, len(names), "nodes")
    if has_matrix and set(names) != set(range(len(names))):
        return names  # NetworkX builds matrices in the graph's own order
    return sort_node_names(names)


def _build_adjacency(graph: nx.Graph, node_order: list[Hashable]) -> sp.csr_array:
    """Return the matrix with a 1 at (receiver, sender) for each link."""
    get_index = {node: index for index, node in enumerate(node_order)}.__getitem__
    nodes, neighbor_lists = zip(*graph.adjacency(), strict=True)
    senders = np.repeat(list(map(get_index, nodes)), list(map(len, neighbor_lists)))
    receivers = np.fromiter(map(get_index, chain.from_iterable(neighbor_lists)), np.int64)
    is_link = receivers != senders
    shape = (len(node_order), len(node_order))
    return sp.csr_array((np.ones(is_link.sum()), (receivers[is_link], senders[is_link])), shape=shape)
