"""Graphs by name, on the nodes 0 … m − 1. A directed edge u → v carries u's messages to v."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx

from dgetlab.core import limits
from dgetlab.core.errors import InputError, get_choice
from dgetlab.network import sequences
from dgetlab.network.finite_time import build_base_graph, build_hyper_cuboid
from dgetlab.network.sequences import GraphSequence
from dgetlab.network.weights import MatrixLike

MAX_DRAW_ATTEMPTS = 200


@dataclass(frozen=True)
class Gossip:
    """In each round one edge of the graph, drawn uniformly, averages its two nodes."""

    graph: nx.Graph


type Topology = nx.Graph | Sequence[nx.Graph | MatrixLike] | GraphSequence | Gossip


def named_graph(name: str, nodes: int, **options: Any) -> Topology:
    """Build a graph by name. A random graph is redrawn until it is connected.

    Args:
        name: A name such as "ring" or "torus". docs/networks.md lists them all.
        nodes: The number of nodes.
        options: The graph's own, such as `p` and `seed` for "erdos_renyi", or `degree` for "base".

    Returns:
        A graph, a list of graphs, a `GraphSequence` or a `Gossip`, as `Network` accepts them.
    """
    build_graph = get_choice("graph", name, GRAPHS)
    option_names = list(inspect.signature(build_graph).parameters)[1:]
    if unknown_names := sorted(set(options) - set(option_names)):
        raise InputError(
            f"the graph {name} has no option {unknown_names[0]!r}; it takes {', '.join(option_names) or 'none'}"
        )
    limits.check_limit(limits.MAX_NODES, nodes, "nodes")
    return build_graph(nodes, **options)


def _build_circulant(node_count: int, offsets: list[int], graph_class: type[nx.Graph]) -> nx.Graph:
    graph = nx.empty_graph(node_count, create_using=graph_class)
    graph.add_edges_from(
        (node, (node + offset) % node_count)
        for node in range(node_count)
        for offset in offsets
        if offset % node_count
    )
    return graph


def _list_exponential_offsets(node_count: int) -> list[int]:
    """Return the powers of two below `node_count`, and at least [1]."""
    return [2**exponent for exponent in range(max(1, (node_count - 1).bit_length()))]


def _build_exponential(node_count: int, graph_class: type[nx.Graph]) -> nx.Graph:
    return _build_circulant(node_count, _list_exponential_offsets(node_count), graph_class)


def _build_one_peer_exponential(node_count: int) -> list[nx.Graph]:
    offsets = _list_exponential_offsets(node_count)
    return [_build_circulant(node_count, [offset], nx.DiGraph) for offset in offsets]


def _build_lattice(node_count: int, periodic: bool) -> nx.Graph:
    """Use the factorization of `node_count` that is closest to a square. A prime gives a path or a ring."""
    row_count = max(divisor for divisor in range(1, math.isqrt(node_count) + 1) if node_count % divisor == 0)
    lattice = nx.grid_2d_graph(row_count, node_count // row_count, periodic=periodic)
    return nx.convert_node_labels_to_integers(lattice)


def _check_edge_count(node_count: int, density: float) -> None:
    edge_count = round(min(1, density) * node_count * (node_count - 1) / 2)
    limits.check_limit(limits.MAX_EDGES, edge_count, "edges")


def _build_complete(node_count: int) -> nx.Graph:
    _check_edge_count(node_count, 1)
    return nx.complete_graph(node_count)


def _draw_connected(draw_graph: Callable[[int], nx.Graph], seed: int, density_option: str) -> nx.Graph:
    for attempt in range(MAX_DRAW_ATTEMPTS):
        graph = draw_graph(seed * MAX_DRAW_ATTEMPTS + attempt)
        if nx.is_connected(graph):
            return graph
    raise InputError(
        f"the graph was disconnected in all of {MAX_DRAW_ATTEMPTS} draws; raise {density_option}"
    )


def _draw_erdos_renyi(node_count: int, p: float = 0.4, seed: int = 0) -> nx.Graph:
    if not 0 < p <= 1:
        raise InputError(f"p must be above 0 and at most 1, not {p}")
    _check_edge_count(node_count, p)
    return _draw_connected(
        lambda draw_seed: nx.fast_gnp_random_graph(node_count, p, seed=draw_seed), seed, "p"
    )


def _draw_geometric(node_count: int, radius: float | None = None, seed: int = 0) -> nx.Graph:
    """Connect random points of the unit square within `radius`. The default gives about 2 ln m neighbours."""
    if radius is None:
        radius = math.sqrt(2 * math.log(node_count + 1) / (math.pi * node_count))
    if not radius > 0:
        raise InputError(f"radius must be positive, not {radius}")
    _check_edge_count(node_count, math.pi * radius**2)
    return _draw_connected(
        lambda draw_seed: nx.random_geometric_graph(node_count, radius, seed=draw_seed), seed, "radius"
    )


# Each function takes the node count. Its other parameters are the options of `named_graph`.
GRAPHS: dict[str, Callable[..., Topology]] = {
    "path": lambda node_count: nx.path_graph(node_count),
    "ring": lambda node_count: _build_circulant(node_count, [1], nx.Graph),
    "erdos_renyi": _draw_erdos_renyi,
    "star": lambda node_count: nx.star_graph(node_count - 1),
    "grid": lambda node_count: _build_lattice(node_count, periodic=False),
    "torus": lambda node_count: _build_lattice(node_count, periodic=True),
    "complete": _build_complete,
    "exponential": lambda node_count: _build_exponential(node_count, nx.Graph),
    "geometric": _draw_geometric,
    "directed_ring": lambda node_count: _build_circulant(node_count, [1], nx.DiGraph),
    "directed_exponential": lambda node_count: _build_exponential(node_count, nx.DiGraph),
    "one_peer_exponential": _build_one_peer_exponential,
    "hyper_cuboid": build_hyper_cuboid,
    "base": build_base_graph,
    "d_equistatic": sequences.build_d_equistatic,
    "u_equistatic": sequences.build_u_equistatic,
    "od_equidyn": sequences.build_od_equidyn,
    "ou_equidyn": sequences.build_ou_equidyn,
    "gossip": lambda node_count: Gossip(_build_complete(node_count)),
}
