"""Validate a user's weight matrix against its graph, and correct its rounding errors."""

from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
lazy from scipy.sparse.linalg import lsqr

from dgetlab.core.errors import InputError
from dgetlab.network.weights import describe_imbalance, get_off_edge_entries, validate_matrix

type Stochasticity = Literal["doubly", "row", "column"]
SOLVER_TOLERANCE = 1e-6  # for an entry where there is no edge, and for the difference of W and its transpose
# A sum may differ from 1 by the error of rounding to four decimals per entry, and by MAX_SUM_ERROR at most.
ENTRY_ROUNDING_ERROR = 5.1e-5
MAX_SUM_ERROR = 1e-3
ROUNDING_HINT_THRESHOLD = 0.03  # a rejected sum within this distance of 1 may be due to too few decimals
EXACT_TOLERANCE = 1e-14
MIN_REPORTED_CORRECTION = 1e-12


class CustomWeights(NamedTuple):
    """A user's weight matrix after validation."""

    matrix: sp.csr_array
    stochastic: Stochasticity
    correction: float  # the largest change to any entry

    @property
    def notes(self) -> list[str]:
        if self.correction < MIN_REPORTED_CORRECTION:
            return []
        axes = "rows and columns" if self.stochastic == "doubly" else f"{self.stochastic}s"
        return [
            f"The weights were corrected for rounding, by at most {self.correction:.1g}, so that their {axes} sum to 1."
        ]


def prepare_custom_weights(weights: ArrayLike | sp.sparray, adjacency: sp.csr_array) -> CustomWeights:
    """Validate `weights`, and adjust them so that their rows, their columns or both sum to exactly 1.

    Args:
        weights: A dense or sparse matrix of shape (nodes, nodes), which must be stochastic up to rounding.
        adjacency: The graph, with a 1 at (i, j) if node i receives from node j.
    """
    original = validate_matrix(weights, adjacency)
    off_edge_entries = get_off_edge_entries(original, adjacency)
    if abs(off_edge_entries).max() > SOLVER_TOLERANCE:
        raise InputError(_describe_off_edge_entry(original, off_edge_entries, adjacency))
    matrix = original - off_edge_entries
    stochastic = _classify_stochasticity(matrix)
    if stochastic == "doubly":
        matrix = _balance_sums(matrix)
    elif matrix.min() < -SOLVER_TOLERANCE:
        raise InputError(
            f"weights that are only {stochastic} stochastic must not be negative, but one is {matrix.min():.3g}"
        )
    excess = matrix.sum(axis=1 if stochastic == "row" else 0) - 1
    diagonal_correction = np.where(abs(excess) > EXACT_TOLERANCE, excess, 0.0)
    matrix = sp.csr_array(matrix - sp.diags_array(diagonal_correction))
    return CustomWeights(matrix, stochastic, float(abs(matrix - original).max()))


def _classify_stochasticity(matrix: sp.csr_array) -> Stochasticity:
    is_column_stochastic = _has_unit_sums(matrix, axis=0)
    if _has_unit_sums(matrix, axis=1):
        return "doubly" if is_column_stochastic else "row"
    if is_column_stochastic:
        return "column"
    message = f"the weights are not stochastic: {describe_imbalance(matrix)}. {_get_sum_hint(matrix)}"
    raise InputError(message.strip())


def _has_unit_sums(matrix: sp.csr_array, axis: int) -> bool:
    tolerances = np.minimum(ENTRY_ROUNDING_ERROR * (matrix != 0).sum(axis=axis), MAX_SUM_ERROR)
    return bool((abs(matrix.sum(axis=axis) - 1) <= tolerances).all())


def _balance_sums(matrix: sp.csr_array) -> sp.csr_array:
    """Return the nearest matrix whose row i and column i have equal sums, so that its diagonal can set both to 1."""
    if abs(matrix - matrix.T).max() <= SOLVER_TOLERANCE:
        return (matrix + matrix.T) / 2
    sum_differences = matrix.sum(axis=1) - matrix.sum(axis=0)
    if abs(sum_differences).max() <= EXACT_TOLERANCE:
        return matrix
    entries = matrix.tocoo()
    node_count = len(sum_differences)
    row_incidence, column_incidence = (
        sp.csr_array((np.ones(entries.nnz), (nodes, np.arange(entries.nnz))), (node_count, entries.nnz))
        for nodes in entries.coords
    )
    incidence = row_incidence - column_incidence
    corrections = lsqr(incidence, sum_differences, atol=0, btol=EXACT_TOLERANCE, iter_lim=10 * node_count)[0]
    return sp.csr_array((entries.data - corrections, entries.coords), shape=matrix.shape)


def _describe_off_edge_entry(
    matrix: sp.csr_array, off_edge_entries: sp.csr_array, adjacency: sp.csr_array
) -> str:
    row, column = np.unravel_index(abs(off_edge_entries).argmax(), off_edge_entries.shape)
    message = (
        f"the matrix has the entry {off_edge_entries[row, column]:.3g} at ({row}, {column}), counting from 0, "
        "where the graph has no edge"
    )
    if abs(get_off_edge_entries(matrix.T, adjacency)).max() <= SOLVER_TOLERANCE:
        return (
            f"{message}. Its transpose fits: entry (i, j) is the weight that i gives to the message from j."
        )
    return f"{message}. Is the matrix for another graph, or are its nodes in another order?"


def _get_sum_hint(matrix: sp.csr_array) -> str:
    """Return the probable reason why `matrix` is not stochastic, or an empty string."""
    row_sums = matrix.sum(axis=1)
    if abs(row_sums).max() <= SOLVER_TOLERANCE:
        return "Every row sums to 0, as in a Laplacian L. Mixing weights are I − cL, which `weights: laplacian` builds."
    if set(matrix.data) <= {0, 1}:
        return "This is an adjacency matrix. Pass it as the graph, and set `weights` to a rule."
    if np.allclose(row_sums, 100, rtol=MAX_SUM_ERROR):
        return "These seem to be percentages; divide them by 100."
    if not matrix.diagonal().any() and (row_sums < 1 + SOLVER_TOLERANCE).all():
        return "The diagonal is empty; each diagonal entry must be 1 minus the sum of the rest of its row."
    has_three_decimals = np.array_equal(matrix.data, matrix.data.round(3))
    if abs(row_sums - 1).max() < ROUNDING_HINT_THRESHOLD and has_three_decimals:
        return "If the entries were rounded, write at least four decimals, or fractions such as 1/3."
    return ""
