"""The expected spectral gap per round of a sequence of mixing matrices, which may be random."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgetlab.core.arrays import Floats
from dgetlab.network.sequences import average_rotations
from dgetlab.network.weights import build_laplacian

type Matrix = Floats | sp.sparray

# A round that multiplies the squared consensus error by less than this factor reaches exact consensus.
EXACT_CONSENSUS_FACTOR = 1e-13
MAX_SPARSE_DENSITY = 0.05  # above this, dense products are faster


class LinkProbabilities(NamedTuple):
    """The probabilities that links deliver in one round."""

    single: float  # of one link
    adjacent_pair: float  # of two links that share a node
    disjoint_pair: float  # of two links that share none


def compute_link_probabilities(drop: float, dropout: float, gossip_link_count: int = 0) -> LinkProbabilities:
    """Return the probabilities under failures. If `gossip_link_count` > 0, one of so many links is drawn."""
    link_up = 1 - drop
    node_up = 1 - dropout
    if gossip_link_count:
        return LinkProbabilities(link_up * node_up**2 / gossip_link_count, 0.0, 0.0)
    return LinkProbabilities(link_up * node_up**2, link_up**2 * node_up**3, link_up**2 * node_up**4)


def compute_periodic_rate(matrices: Sequence[sp.sparray], probabilities: LinkProbabilities) -> float:
    """Return λ_max(E[PᵀP] − 11ᵀ/m)^(1/2τ), where P applies the τ doubly stochastic `matrices` in order."""
    node_count = matrices[0].shape[0]
    form = np.eye(node_count) - 1 / node_count
    log_scale = 0.0
    for matrix in reversed(matrices):
        if matrix.nnz > MAX_SPARSE_DENSITY * node_count**2:
            matrix = matrix.toarray()
        form = _center(_compute_expected_form(matrix, form, probabilities))
        # Normalizing in each round prevents an underflow, and tells rounding errors from a long product.
        scale = form.diagonal().max()
        if scale < EXACT_CONSENSUS_FACTOR:
            return 0.0
        form /= scale
        log_scale += math.log(scale)
    return math.exp((log_scale + math.log(np.linalg.eigvalsh(form)[-1])) / (2 * len(matrices)))


def compute_drawn_rate(
    matrices: Sequence[sp.sparray], probabilities: LinkProbabilities, rotate: bool
) -> float:
    """Return λ_max(E[WᵀW] − 11ᵀ/m)^(1/2), where W is drawn from the doubly stochastic `matrices`."""
    identity = sp.eye_array(matrices[0].shape[0], format="csr")
    total = np.zeros(identity.shape)
    for matrix in matrices:
        entries = sp.coo_array(_compute_expected_form(matrix, identity, probabilities))
        np.add.at(total, entries.coords, entries.data)
    if rotate:
        total = average_rotations(sp.coo_array(total)).toarray()
    squared_rate = np.linalg.eigvalsh(_center(total / len(matrices)))[-1]
    return math.sqrt(squared_rate) if squared_rate >= EXACT_CONSENSUS_FACTOR else 0.0


def _center(form: Floats) -> Floats:
    """Restrict a quadratic form to the vectors that sum to 0."""
    form = form - form.mean(axis=0)
    return form - form.mean(axis=1, keepdims=True)


def _compute_expected_form(matrix: Matrix, form: Matrix, probabilities: LinkProbabilities) -> Matrix:
    """Return E[WᵀMW] for the symmetric M = `form`, where W is `matrix` without the links that do not deliver.

    If links can fail, `matrix` is symmetric. Then W = I − Σ L_e, where L_e is the weighted Laplacian of the link e
    and the sum is over the links that deliver. The expectation of L_e M L_f depends only on whether e and f are
    equal, adjacent or disjoint.
    """
    single, adjacent_pair, disjoint_pair = probabilities
    if single == 1:
        return matrix.T @ form @ matrix
    link_weights = matrix - sp.diags_array(matrix.diagonal())
    laplacian = build_laplacian(link_weights)
    product = laplacian @ form
    expected_form = form - single * (product + product.T) + disjoint_pair * (product @ laplacian)
    equal_pair_weight = single - 2 * adjacent_pair + disjoint_pair
    expected_form = expected_form + equal_pair_weight * _sum_over_links(link_weights, form)
    if adjacent_pair != disjoint_pair:
        expected_form = expected_form + (adjacent_pair - disjoint_pair) * _sum_over_nodes(link_weights, form)
    return expected_form


def _sum_over_links(link_weights: Matrix, form: Matrix) -> Matrix:
    """Return Σ L_e M L_e over all links e."""
    squared_weights = link_weights * link_weights
    one_sided = sp.diags_array(form.diagonal()) @ squared_weights - squared_weights * form
    return build_laplacian(one_sided + one_sided.T)


def _sum_over_nodes(link_weights: Matrix, form: Matrix) -> Matrix:
    """Return Σ L_v M L_v over all nodes v, where L_v is the sum of L_e over the links e of v."""
    diagonal = form.diagonal()
    degrees = link_weights.sum(axis=1)
    weighted_form = link_weights * form
    # The entries (v, k) for a neighbour k of v, and the entries (j, k) for two neighbours of v.
    node_to_neighbor = (
        sp.diags_array(degrees * diagonal - weighted_form.sum(axis=1)) @ link_weights
        - sp.diags_array(degrees) @ weighted_form
        + link_weights * (link_weights @ form)
    )
    cross_terms = link_weights @ weighted_form
    neighbor_to_neighbor = (
        link_weights @ (sp.diags_array(diagonal) @ link_weights)
        - (cross_terms + cross_terms.T)
        + (link_weights @ link_weights) * form
    )
    return neighbor_to_neighbor - node_to_neighbor.T + build_laplacian(node_to_neighbor)
