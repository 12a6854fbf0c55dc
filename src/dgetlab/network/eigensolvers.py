"""Extreme eigenvalues of large sparse symmetric matrices.

The eigenvalues of a long, thin graph are clustered, so that a Lanczos iteration needs about one step per node. The
matrix of such a graph has a narrow band, whose Cholesky factorization takes linear time.
"""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee
lazy from scipy.linalg import cho_solve_banded, cholesky_banded, eigvalsh_tridiagonal

from dgetlab.core.arrays import Floats

RELATIVE_TOLERANCE = 1e-14
# Factorizations are faster than Lanczos steps if bandwidth³ <= BANDWIDTH_FACTOR * size.
BANDWIDTH_FACTOR = 10
FIRST_CHECK_STEP = (
    20  # the Ritz value is checked at this step, and then at CHECK_GROWTH times the previous one
)
CHECK_GROWTH = 1.25
SINGULARITY_SHIFT = 1e-10  # makes a positive semidefinite matrix definite


class BandedMatrix(NamedTuple):
    """A symmetric matrix with permuted rows and columns. Row k of `diagonals` holds subdiagonal k."""

    diagonals: Floats
    spectral_bound: float  # no eigenvalue has a larger modulus

    def factorize(self, shift: float) -> Floats | None:
        """Return the Cholesky factor of the matrix minus `shift` · I, or None if that is not positive definite."""
        shifted = self.diagonals.copy(order="F")
        shifted[0] -= shift
        try:
            return cholesky_banded(shifted, overwrite_ab=True, lower=True, check_finite=False)
        except np.linalg.LinAlgError:
            return None

    def compute_lowest_eigenvalue(self) -> float:
        """Bisect for the largest shift that leaves the matrix positive definite."""
        low = -self.spectral_bound
        high = self.spectral_bound
        while high - low > RELATIVE_TOLERANCE * self.spectral_bound:
            shift = (low + high) / 2
            if self.factorize(shift) is None:
                high = shift
            else:
                low = shift
        return (low + high) / 2

    def compute_second_eigenvalue(self) -> float | None:
        """Return λ₂ of a matrix whose rows sum to 0, or None if it is not positive semidefinite."""
        factor = self.factorize(-SINGULARITY_SHIFT)
        if factor is None:
            return None

        def apply_deflated_inverse(u: Floats) -> Floats:
            solution = cho_solve_banded((factor, True), u - u.mean(), check_finite=False)
            return solution - solution.mean()

        return 1 / run_lanczos(apply_deflated_inverse, factor.shape[1]) - SINGULARITY_SHIFT


def find_narrow_band(matrix: sp.sparray) -> BandedMatrix | None:
    """Reorder the symmetric `matrix` to reduce its bandwidth. Return None if the band remains wide."""
    matrix = sp.csr_array(matrix)
    size = matrix.shape[0]
    order = reverse_cuthill_mckee(matrix, symmetric_mode=True)
    entries = sp.tril(matrix[order][:, order], format="coo")
    offsets = entries.row - entries.col
    bandwidth = int(offsets.max(initial=0))
    if bandwidth**3 > BANDWIDTH_FACTOR * size:
        return None
    diagonals = np.zeros((bandwidth + 1, size), order="F")
    diagonals[offsets, entries.col] = entries.data
    return BandedMatrix(diagonals, float(abs(matrix).sum(axis=1).max()))


def run_lanczos(apply_symmetric: Callable[[Floats], Floats], size: int) -> float:
    """Return the largest eigenvalue of a symmetric operator on vectors of length `size`.

    The largest Ritz value converges without reorthogonalization, which takes most of ARPACK's time.
    """
    vector = make_start_vector(size)
    previous_vector = np.zeros(size)
    diagonal: list[float] = []
    off_diagonal = [0.0]
    scale = 0.0
    ritz_value = -np.inf
    check_step = FIRST_CHECK_STEP
    for step in count(1):
        residual = apply_symmetric(vector) - off_diagonal[-1] * previous_vector
        diagonal.append(_compute_dot(vector, residual))
        residual -= diagonal[-1] * vector
        norm = _compute_dot(residual, residual) ** 0.5
        scale = max(scale, abs(diagonal[-1]) + norm)
        is_invariant = norm <= RELATIVE_TOLERANCE * scale
        if is_invariant or step >= check_step:
            previous_value = ritz_value
            last_index = (step - 1, step - 1)
            (ritz_value,) = eigvalsh_tridiagonal(diagonal, off_diagonal[1:], "i", last_index)
            if is_invariant or ritz_value - previous_value <= RELATIVE_TOLERANCE * scale:
                break
            check_step = round(CHECK_GROWTH * step)
        off_diagonal.append(norm)
        previous_vector = vector
        vector = residual / norm
    return float(ritz_value)


def make_start_vector(size: int) -> Floats:
    """Return a fixed unit vector that is not related to the structure of any graph."""
    vector = np.sin(np.arange(1, size + 1) ** 2.0)
    return vector / _compute_dot(vector, vector) ** 0.5


def _compute_dot(u: Floats, v: Floats) -> float:
    return float(np.einsum("i,i", u, v))  # the rounding of BLAS would depend on its thread count
