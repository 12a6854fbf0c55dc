"""The constants of Lemma 4 and Theorems 1 and 2, for q = b."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

# A float, an array for the grid search over α and β, or a SymPy expression in the tests' derivations.
type Expression = Any

# The smoothness of the synthetic problems. The theorem limits αL², so only a small L admits a step at which the
# noise matters.
L = 0.1


@dataclass(frozen=True)
class TheoremConstants:
    """The parameters of the proof, and the constants that follow from them.

    Attributes:
        L: The smoothness constant of every row's loss.
        eta: The second largest magnitude of an eigenvalue of W.
        m: The number of nodes.
        alpha: The step.
        beta: The free parameter of Young's inequality in Lemma 3.
    """

    L: Expression
    eta: Expression
    m: Expression
    alpha: Expression
    beta: Expression

    @property
    def k(self) -> Expression:
        return 1 + 1 / self.beta

    @property
    def descent_coefficients(self) -> tuple[Expression, Expression, Expression]:
        """C1, C2 and C3."""
        alpha = self.alpha
        cubic_term = (24 * self.k + 4) * alpha**3 * self.L**2
        return (
            alpha / 2 - alpha**2 * self.L / 2 - cubic_term,
            self._contraction_slack - (48 * self.k + 9) * alpha * self.L**2,
            alpha * self._contraction_slack - self.k * alpha**2 - cubic_term,
        )

    @property
    def step_limits(self) -> tuple[Expression, Expression, Expression]:
        """K1, K2 and K3: the positive steps at which C1, C2 and C3 are zero. They do not depend on `alpha`."""
        cubic_coefficient = (24 * self.k + 4) * self.L**2
        return (
            (-self.L / 2 + (self.L**2 / 4 + 2 * cubic_coefficient) ** 0.5) / (2 * cubic_coefficient),
            self._contraction_slack / ((48 * self.k + 9) * self.L**2),
            self._compute_k3(cubic_coefficient),
        )

    @property
    def printed_k3(self) -> Expression:
        """K3 as Theorem 1 prints it. The term 24(1 + 1/β) under its root lacks the factor L²."""
        return self._compute_k3(24 * self.k + 4 * self.L**2)

    @property
    def is_admissible(self) -> Expression:
        """Whether C1, C2 and C3 are all positive."""
        c1, c2, c3 = self.descent_coefficients
        return (c1 > 0) & (c2 > 0) & (c3 > 0)

    @property
    def printed_c0(self) -> Expression:
        """C0 as the paper prints it."""
        first_term, second_term, third_term = self._c0_terms
        return first_term + (second_term + third_term) / self.m

    @property
    def repaired_c0(self) -> Expression:
        """C0′, which the proof gives: the sums in (58) already include their 1/m."""
        return np.max(self._c0_terms, axis=0)

    @property
    def noise_weight(self) -> float:
        """The factor of σ²/S₁ in Theorem 2."""
        return float(self.repaired_c0 * self.alpha * (7 + 6 / self.beta) + 2)

    def compute_sample_bound(self, n: int, difficulty: float) -> float:
        """Return Corollary 1's bound on the samples with C0′, for `n` rows per node and `difficulty` = Δ/ε."""
        return float(self.m * (n + 2 * np.sqrt(n) * (self.repaired_c0 * difficulty + 1)))

    @property
    def _contraction_slack(self) -> Expression:
        return 1 - (1 + self.beta) * self.eta**2

    @property
    def _c0_terms(self) -> tuple[Expression, Expression, Expression]:
        c1, c2, c3 = self.descent_coefficients
        quadratic_term = 8 * self.alpha**2 * self.L**2
        return (quadratic_term + 2) / c1, (16 * self.L**2 + 1) / c2, quadratic_term / c3

    def _compute_k3(self, coefficient_under_root: Expression) -> Expression:
        root = (self.k**2 + 4 * self._contraction_slack * coefficient_under_root) ** 0.5
        return (root - self.k) / ((48 * self.k + 8) * self.L**2)


def find_best_constants(L: float, eta: float, m: int) -> TheoremConstants:
    """Search a grid for the admissible α and β with the smallest printed C0."""
    alphas = np.geomspace(1e-14, 10, 3001)
    betas = (1 / max(eta, 0.1) ** 2 - 1) * np.linspace(0.0025, 0.9975, 399)
    grid = TheoremConstants(L, eta, m, alphas, betas[:, None])
    constants = np.where(grid.is_admissible, grid.printed_c0, np.inf)
    beta_index, alpha_index = np.unravel_index(constants.argmin(), constants.shape)
    return TheoremConstants(L, eta, m, float(alphas[alpha_index]), float(betas[beta_index]))


@cache
def get_constants(m: int = 2) -> TheoremConstants:
    """Return the constants at the best step on the complete graph of two nodes. It is admissible for any `m`."""
    return find_best_constants(L, 0.0, 2) if m == 2 else replace(get_constants(), m=m)
