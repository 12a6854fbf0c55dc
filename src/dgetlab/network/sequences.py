"""Sequences of weighted graphs, and the EquiTopo graphs (Song et al., NeurIPS 2022)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

import networkx as nx
import numpy as np
import scipy.sparse as sp

from dgetlab.core import limits
from dgetlab.core.arrays import Floats, Integers
from dgetlab.core.errors import InputError, get_choice
from dgetlab.network.weights import MatrixLike

type Order = Literal["cyclic", "random"]


@dataclass(frozen=True, eq=False)
class GraphSequence:
    """A graph for each round.

    Args:
        graphs: NetworkX graphs, which take their weights from the network's rule, or mixing matrices, whose non-zero
            entries are the links. Entry (i, j) is the weight that node i gives to the message from node j.
        order: "cyclic" repeats the list. With "random", each seed draws one entry uniformly in each round.
        rotate: With a random order, also add one random offset to all node numbers, modulo the number of nodes.
    """

    graphs: Sequence[nx.Graph | MatrixLike]
    order: Order = "cyclic"
    rotate: bool = False

    def __post_init__(self) -> None:
        get_choice("order", self.order, dict.fromkeys(["cyclic", "random"]))
        if self.rotate and self.order != "random":
            raise InputError(f"rotate needs order='random', not {self.order!r}")


def average_rotations(matrix: sp.sparray) -> sp.csr_array:
    """Return the mean of `matrix` over all cyclic shifts of the node numbers, which is a circulant matrix."""
    entries = matrix.tocoo()
    node_count = matrix.shape[0]
    totals = np.bincount((entries.col - entries.row) % node_count, entries.data, node_count)
    (offsets,) = totals.nonzero()
    return _build_circulant_matrix(node_count, offsets, totals[offsets] / node_count)


def check_degree(degree: object) -> None:
    """Raise an `InputError` unless the option `degree` is a positive integer."""
    if isinstance(degree, bool) or not (isinstance(degree, Integral) and int(degree) >= 1):
        raise InputError(f"degree must be an integer of at least 1, not {degree!r}")


def build_d_equistatic(node_count: int, degree: int | None = None, seed: int = 0) -> GraphSequence:
    """The mean of `degree` basis matrices, each with 1/m on the diagonal and the rest at one random offset."""
    offsets = _draw_offsets(node_count, _get_static_degree(node_count, degree), seed)
    return GraphSequence([_build_mean_of_basis(node_count, offsets)])


def build_u_equistatic(node_count: int, degree: int | None = None, seed: int = 0) -> GraphSequence:
    """(W + Wᵀ)/2 for the W of D-EquiStatic."""
    offsets = _draw_offsets(node_count, _get_static_degree(node_count, degree), seed)
    matrix = _build_mean_of_basis(node_count, offsets)
    return GraphSequence([(matrix + matrix.T) / 2])


def build_od_equidyn(
    node_count: int, degree: int | None = None, eta: float = 0.5, seed: int | None = None
) -> GraphSequence:
    """Each round draws one offset v, and node i gives the weight `eta` · (m − 1)/m to node i + v."""
    weight = _compute_peer_weight(node_count, eta)
    matrices = [
        _build_circulant_matrix(node_count, np.array([0, offset]), np.array([1 - weight, weight]))
        for offset in _list_dynamic_offsets(node_count, degree, seed)
    ]
    return GraphSequence(matrices, "random")


def build_ou_equidyn(
    node_count: int, degree: int | None = None, eta: float = 0.5, seed: int | None = None
) -> GraphSequence:
    """Each round draws an offset v and a first node. From there on, node i pairs with i + v if both are free."""
    weight = _compute_peer_weight(node_count, eta)
    identity = sp.eye_array(node_count, format="csr")
    matrices = [
        (1 - weight) * identity + weight * identity[_match_nodes(node_count, offset)]
        for offset in _list_dynamic_offsets(node_count, degree, seed).tolist()
    ]
    return GraphSequence(matrices, "random", rotate=True)


def _match_nodes(node_count: int, offset: int) -> list[int]:
    """Return each node's partner, or the node itself if it has none."""
    partners = list(range(node_count))
    for node in range(node_count):
        peer = (node + offset) % node_count
        if partners[node] == node and partners[peer] == peer:
            partners[node] = peer
            partners[peer] = node
    return partners


def _compute_peer_weight(node_count: int, eta: float) -> float:
    if not 0 < eta <= 1:
        raise InputError(f"eta must be above 0 and at most 1, not {eta}")
    return eta * (node_count - 1) / node_count


def _get_static_degree(node_count: int, degree: int | None) -> int:
    return max(1, (node_count - 1).bit_length()) if degree is None else degree


def _list_dynamic_offsets(node_count: int, degree: int | None, seed: int | None) -> Integers:
    if degree is not None:
        return _draw_offsets(node_count, degree, seed or 0)
    if seed is not None:
        raise InputError(
            "seed draws the `degree` offsets, so it needs `degree`; without it all offsets are used"
        )
    limits.check_limit(limits.MAX_EDGES, node_count * (node_count - 1) // 2, "edges")
    return np.arange(1, max(2, node_count))


def _draw_offsets(node_count: int, degree: int, seed: int) -> Integers:
    """Draw `degree` offsets with replacement, until their graph is connected."""
    check_degree(degree)
    limits.check_limit(limits.MAX_EDGES, node_count * degree, "edges")
    rng = np.random.default_rng(seed)
    while True:
        offsets = rng.integers(1, max(2, node_count), degree)
        if math.gcd(node_count, *offsets) == 1:
            return offsets


def _build_mean_of_basis(node_count: int, offsets: Integers) -> sp.csr_array:
    weights = np.full(len(offsets), (node_count - 1) / node_count / len(offsets))
    return _build_circulant_matrix(node_count, np.append(0, offsets), np.append(1 / node_count, weights))


def _build_circulant_matrix(node_count: int, offsets: Integers, weights: Floats) -> sp.csr_array:
    """Return the matrix with `weights[k]` at (i, i + offsets[k]). The weights of equal offsets are added."""
    rows = np.repeat(np.arange(node_count), len(offsets))
    columns = (rows + np.tile(offsets, node_count)) % node_count
    return sp.csr_array((np.tile(weights, node_count), (rows, columns)), shape=(node_count, node_count))
