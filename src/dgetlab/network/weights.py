"""Mixing matrices and their spectra.

Every matrix has the shape (nodes, nodes). Entry (i, j) refers to the message that node i receives from node j.
"""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
lazy from scipy.sparse.linalg import LinearOperator, eigs

from dgetlab.core.arrays import Floats
from dgetlab.core.errors import InputError
from dgetlab.network.eigensolvers import find_narrow_band, make_start_vector, run_lanczos

type MatrixLike = ArrayLike | sp.sparray | sp.spmatrix

TOLERANCE = 1e-10
MAX_DENSE_NODES = (
    2000  # larger matrices get their eigenvalues from banded factorizations or Krylov iterations
)
KRYLOV_DIMENSION = 100


def build_metropolis_weights(adjacency: sp.sparray) -> sp.sparray:
    """Equation (29): 1/(1 + max(d_i, d_j)) on each edge."""
    degrees = adjacency.sum(axis=1)
    edges = adjacency.tocoo()
    edge_weights = 1 / (1 + np.maximum(degrees[edges.row], degrees[edges.col]))
    return fill_diagonal(sp.csr_array((edge_weights, edges.coords), shape=edges.shape))


def build_max_degree_weights(adjacency: sp.sparray) -> sp.sparray:
    """Equation (30): 1/d_max on each edge."""
    return fill_diagonal(adjacency / max(1, adjacency.sum(axis=1).max()))


def build_laplacian_weights(adjacency: sp.sparray) -> sp.sparray:
    """Equation (31): 2/(λ_max + λ_2) of the Laplacian on each edge."""
    return fill_diagonal(adjacency * 2 / (sum(compute_laplacian_range(adjacency)) or 1))


WEIGHT_RULES: dict[str, Callable[[sp.sparray], sp.sparray]] = {
    "metropolis": build_metropolis_weights,
    "max_degree": build_max_degree_weights,
    "laplacian": build_laplacian_weights,
}


def build_uniform_weights(adjacency: sp.sparray) -> tuple[sp.sparray, sp.sparray]:
    """Return the row- and the column-stochastic matrix, with equal entries within each row and each column."""
    pattern = adjacency + sp.eye_array(adjacency.shape[0])
    row_stochastic = sp.diags_array(1 / pattern.sum(axis=1)) @ pattern
    column_stochastic = pattern @ sp.diags_array(1 / pattern.sum(axis=0))
    return row_stochastic, column_stochastic


def fill_diagonal(edge_weights: sp.sparray) -> sp.sparray:
    """Add the diagonal that makes each row sum to 1."""
    return edge_weights + sp.diags_array(1 - edge_weights.sum(axis=1))


def build_laplacian(adjacency: sp.sparray) -> sp.sparray:
    """Return the degree matrix minus `adjacency`."""
    return sp.diags_array(adjacency.sum(axis=1)) - adjacency


def validate_matrix(matrix: MatrixLike, adjacency: sp.sparray) -> sp.csr_array:
    """Return a CSR copy of a user's `matrix`, which must be finite and have the shape of `adjacency`."""
    array: sp.sparray | Floats = matrix if sp.issparse(matrix) else np.asarray(matrix, np.float64)
    if array.shape != adjacency.shape:
        raise InputError(f"the graph needs a matrix of shape {adjacency.shape}, not {array.shape}")
    csr_matrix = sp.csr_array(array, dtype=np.float64, copy=True)
    if not np.isfinite(csr_matrix.data).all():
        raise InputError("the matrix holds NaN or infinity; every entry must be finite")
    return csr_matrix


def get_off_edge_entries(matrix: sp.sparray, adjacency: sp.sparray) -> sp.csr_array:
    """Return the entries of `matrix` that lie neither on an edge nor on the diagonal."""
    return sp.csr_array(matrix - matrix * (adjacency + sp.eye_array(matrix.shape[0])))


def validate_edge_matrix(matrix: MatrixLike, adjacency: sp.sparray) -> sp.csr_array:
    """Return a CSR copy of a user's `matrix`, which must be zero off the graph's edges and the diagonal."""
    csr_matrix = validate_matrix(matrix, adjacency)
    rows, columns = get_off_edge_entries(csr_matrix, adjacency).nonzero()
    if rows.size:
        raise InputError(f"the matrix has an entry at ({rows[0]}, {columns[0]}), where the graph has no edge")
    return csr_matrix


def copy_read_only(matrix: sp.sparray) -> sp.csr_array:
    """Return a CSR copy with read-only values, so that a write raises an error instead of having no effect."""
    copy = sp.csr_array(matrix, copy=True)
    copy.sum_duplicates()  # SciPy would otherwise sort it in place later
    copy.data.flags.writeable = False
    return copy


def describe_imbalance(matrix: sp.sparray) -> str | None:
    """Describe the row, or else the column, whose sum is furthest from 1. Return None if all sum to 1."""
    for axis, axis_name in (1, "row"), (0, "column"):
        sums = matrix.sum(axis=axis)
        errors = abs(sums - 1)
        if errors.max() > TOLERANCE:
            worst_index = errors.argmax()
            return f"{axis_name} {worst_index} (counting from 0) sums to {sums[worst_index]:.12g}"
    return None


def is_symmetric(matrix: sp.sparray) -> bool:
    return bool(abs(matrix - matrix.T).max() <= TOLERANCE)


def compute_contraction(matrices: Sequence[sp.sparray]) -> float:
    """Return η = ‖W − 11ᵀ/m‖₂, where W applies the doubly stochastic `matrices` in order."""
    size = matrices[0].shape[0]
    if size > MAX_DENSE_NODES and len(matrices) == 1 and is_symmetric(matrices[0]):
        gap = _compute_banded_second_eigenvalue(sp.eye_array(size) - matrices[0])
        if gap is not None:
            return max(1 - gap, -compute_lowest_eigenvalue(matrices[0]))

    def apply_gram_matrix(u: Floats) -> Floats:
        for matrix in [*matrices, *(matrix.T for matrix in reversed(matrices))]:
            u = matrix @ (u - u.mean(axis=0))
        return u

    return float(np.sqrt(max(0, _compute_largest_eigenvalue(apply_gram_matrix, size))))


def compute_second_modulus(matrices: Sequence[sp.sparray]) -> float:
    """Return |λ₂| of the product of the column-stochastic `matrices`, which is the convergence rate of mixing."""

    def apply_deflated_product(u: Floats) -> Floats:
        u = u - u.mean(axis=0)  # the vectors that sum to 0 are an invariant subspace
        for matrix in matrices:
            u = matrix @ u
        return u

    size = matrices[0].shape[0]
    if size <= MAX_DENSE_NODES:
        eigenvalues = np.linalg.eigvals(apply_deflated_product(np.eye(size)))
        return round_eigenvalue(abs(eigenvalues).max())
    operator = LinearOperator((size, size), apply_deflated_product, dtype=float)
    start = make_start_vector(size)
    if not apply_deflated_product(start).any():  # ARPACK rejects a zero operator
        return 0.0
    (eigenvalue,) = eigs(
        operator, 1, v0=start, ncv=KRYLOV_DIMENSION, tol=TOLERANCE, return_eigenvectors=False
    )
    return float(abs(eigenvalue))


def compute_lowest_eigenvalue(matrix: sp.sparray) -> float:
    """Return the lowest eigenvalue of the symmetric `matrix`."""
    if matrix.shape[0] > MAX_DENSE_NODES and (banded_matrix := find_narrow_band(matrix)):
        return round_eigenvalue(banded_matrix.compute_lowest_eigenvalue())
    return -_compute_largest_eigenvalue(lambda u: -(matrix @ u), matrix.shape[0])


def compute_laplacian_range(adjacency: sp.sparray) -> tuple[float, float]:
    """Return the second smallest and the largest eigenvalue of the graph's Laplacian."""
    laplacian = build_laplacian(adjacency)
    largest = -compute_lowest_eigenvalue(-laplacian)
    if laplacian.shape[0] > MAX_DENSE_NODES and (second := _compute_banded_second_eigenvalue(laplacian)):
        return second, largest

    def apply_negated_deflated(u: Floats) -> Floats:
        return -(laplacian @ u) - largest * u.mean(axis=0)

    second_smallest = -_compute_largest_eigenvalue(apply_negated_deflated, laplacian.shape[0])
    return second_smallest, largest


def _compute_largest_eigenvalue(apply_symmetric: Callable[[Floats], Floats], size: int) -> float:
    if size <= MAX_DENSE_NODES:
        return round_eigenvalue(np.linalg.eigvalsh(apply_symmetric(np.eye(size)))[-1])
    return round_eigenvalue(run_lanczos(apply_symmetric, size))


def _compute_banded_second_eigenvalue(laplacian: sp.sparray) -> float | None:
    """Return λ₂ of a matrix whose rows sum to 0, if it has a narrow band and is positive semidefinite."""
    banded_matrix = find_narrow_band(laplacian)
    eigenvalue = banded_matrix.compute_second_eigenvalue() if banded_matrix else None
    return None if eigenvalue is None else round_eigenvalue(eigenvalue)


def round_eigenvalue(eigenvalue: float | np.floating) -> float:
    """Drop the last digits, which depend on LAPACK's thread count and would propagate into the weights."""
    return float(f"{eigenvalue:.13g}")
