"""Exact expectations on the signed quadratic, with no sampling.

Let e = v − μx be the error of a node's gradient estimate. Each iteration is linear in z = (x, y, e, 1), and adds
noise whose variance is a quadratic form of z. So the second moments of z follow a linear recursion. On a
vertex-transitive graph, they separate by the eigenvalues of W: these are the *modes*.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dgetlab.core.arrays import Floats, Integers

# The update of the gradient estimate: by a batch's difference, to the full gradient, or to a new batch's gradient.
EstimateUpdate = Literal["difference", "refresh", "GNSD", "PSGD"]
MAX_ITERATIONS_LOG2 = 40
MAX_MATRIX_ENTRY = 1e15


@dataclass(frozen=True)
class Modes:
    """The eigenvalues of W, with their multiplicities as fractions of the nodes. The first is that of the mean."""

    eigenvalues: tuple[float, ...]
    fractions: tuple[float, ...]

    @classmethod
    def from_complete_graph(cls, m: int) -> Modes:
        return cls((1.0, 0.0), (1 / m, 1 - 1 / m))

    @classmethod
    def from_weights(cls, weights: Floats) -> Modes:
        return cls(tuple(np.linalg.eigvalsh(weights)[::-1]), (1 / len(weights),) * len(weights))


@dataclass(frozen=True)
class MomentRecursion:
    """Matrices that act on a column of all modes' second moments, followed by the running sum of the expected gap.

    `mu`, `step` and `batch` may be arrays. They broadcast to the leading axes of every result.
    `state_size` is the length of z: only PSGD and GNSD need its constant, and so 4.
    """

    modes: Modes
    L: float
    mu: float | Floats
    step: float | Floats
    batch: int | Integers
    state_size: int = 3

    def build_iteration_matrix(self, update: EstimateUpdate) -> Floats:
        mu, step, batch = self._broadcast_parameters()
        x, y, e, one = np.eye(4)[:, : self.state_size]
        block_size = self.state_size**2
        leading_shape = mu.shape[:-1]
        matrix = np.zeros((*leading_shape, self._moment_count + 1, self._moment_count + 1))
        variance_forms = []
        gap_forms = []
        for k, eigenvalue in enumerate(self.modes.eigenvalues):
            x_next = eigenvalue * x - step * y
            e_next = e * (update == "difference") + np.zeros_like(x_next)
            if k == 0 or update == "PSGD":  # tracking keeps ȳ = v̄, and PSGD's y is its v
                y_next = mu * x_next + e_next
            else:
                y_next = eigenvalue * y + mu * (x_next - x) + e_next - e
            z_next = np.stack(np.broadcast_arrays(x_next, y_next, e_next, one)[: self.state_size], axis=-2)
            kronecker_square = np.einsum("...ac,...bd->...abcd", z_next, z_next)
            block = slice(k * block_size, (k + 1) * block_size)
            matrix[..., block, block] = kronecker_square.reshape(*leading_shape, block_size, block_size)
            variance_forms.append(_flatten_outer(x_next - x if update == "difference" else x_next - one))
            gap_forms.append(_flatten_outer(x * (mu if k == 0 else np.ones_like(mu))))
        if update != "refresh":
            noise_gains = np.concatenate(
                [fraction * _flatten_outer(y + e) for fraction in self.modes.fractions]
            )
            noise_variance = np.concatenate(variance_forms, axis=-1) * (self.L - mu) ** 2 / batch
            matrix[..., :-1, :-1] += noise_gains[:, None] * noise_variance[..., None, :]
        matrix[..., -1, :-1] = np.concatenate(gap_forms, axis=-1)
        matrix[..., -1, -1] = 1
        return matrix

    def build_epoch_matrix(self, epoch_length: int) -> Floats:
        with np.errstate(all="ignore"):
            differences = np.linalg.matrix_power(self.build_iteration_matrix("difference"), epoch_length - 1)
            return self.build_iteration_matrix("refresh") @ differences

    def build_initial_moments(self) -> Floats:
        """Return the column of moments with every node at x = 1, where all rows have the same gradient."""
        mu, _, _ = self._broadcast_parameters()
        x, y, _, one = np.eye(4)[:, : self.state_size]
        moments = np.zeros((*mu.shape[:-1], self._moment_count + 1, 1))
        moments[..., : self.state_size**2, 0] = _flatten_outer(x + mu * y + one)
        return moments

    def compute_total_gap(self, epoch_matrix: Floats) -> Floats:
        """Return Σ E gap over infinitely many epochs. It is infinite if the moments do not converge to 0."""
        mode_count = len(self.modes.fractions)
        # The matrices that are not solvable would make the solver raise, and are unstable in any case.
        is_solvable = np.array((abs(epoch_matrix) < MAX_MATRIX_ENTRY).all(axis=(-2, -1)))
        systems = np.eye(self._moment_count) - epoch_matrix[..., :-1, :-1]
        with np.errstate(all="ignore"):
            is_solvable[is_solvable] = np.linalg.det(systems[is_solvable]) > 0
        initial_moments = self.build_initial_moments()[..., :-1, :][is_solvable]
        identity_moments = np.tile(np.eye(self.state_size).ravel(), mode_count)[:, None]
        right_sides = np.concatenate(np.broadcast_arrays(initial_moments, identity_moments), axis=-1)
        sums = np.linalg.solve(systems[is_solvable], right_sides)
        # Lyapunov's test: the moments converge exactly if their sum from the identity is positive definite.
        identity_sums = sums[..., 1].reshape(-1, mode_count, self.state_size, self.state_size)
        is_stable = (np.linalg.eigvalsh(identity_sums) > 0.5).all(axis=(-2, -1))
        gap_forms = epoch_matrix[..., -1, :-1][is_solvable]
        total_gaps = np.full(is_solvable.shape, np.inf)
        total_gaps[is_solvable] = np.where(is_stable, (gap_forms * sums[..., 0]).sum(axis=-1), np.inf)
        return total_gaps

    @property
    def _moment_count(self) -> int:
        return len(self.modes.fractions) * self.state_size**2

    def _broadcast_parameters(self) -> list[Floats]:
        """Return `mu`, `step` and `batch` in their common shape, with a last axis of length 1."""
        return [array[..., None] for array in np.broadcast_arrays(self.mu, self.step, self.batch)]


def compute_dget_gap_sum(
    modes: Modes, L: float, mu: float, step: float, batch: int, epoch: int, iterations: int
) -> float:
    """Return Σ E gap of D-GET over the iterations 0 to `iterations`."""
    recursion = MomentRecursion(modes, L, mu, step, batch)
    epoch_count, remainder = divmod(iterations + 1, epoch)
    full_epochs = np.linalg.matrix_power(recursion.build_epoch_matrix(epoch), epoch_count)
    partial_epoch = np.linalg.matrix_power(recursion.build_iteration_matrix("difference"), remainder)
    moments = partial_epoch @ full_epochs @ recursion.build_initial_moments()
    return moments[-1].item()


def compute_stochastic_gap_sum(
    update: EstimateUpdate, modes: Modes, L: float, mu: float, step: float, batch: int, iterations: int
) -> float:
    """Return Σ E gap of PSGD or GNSD over the iterations 0 to `iterations`."""
    recursion = MomentRecursion(modes, L, mu, step, batch, state_size=4)
    all_iterations = np.linalg.matrix_power(recursion.build_iteration_matrix(update), iterations + 1)
    moments = all_iterations @ recursion.build_initial_moments()
    return moments[-1].item()


def find_iterations_to_target(update: EstimateUpdate, recursion: MomentRecursion, target: float) -> Floats:
    """Bisect for the T at which (1/T) Σ E gap falls to `target`. It is infinite from 2^MAX_ITERATIONS_LOG2."""
    with np.errstate(all="ignore"):
        powers = [recursion.build_iteration_matrix(update)]
        while len(powers) < MAX_ITERATIONS_LOG2:
            powers.append(powers[-1] @ powers[-1])
        moments = powers[0] @ recursion.build_initial_moments()
        lower_bound = np.zeros(moments.shape[:-2])  # the largest T that is known to miss the target
        for bit, power in reversed(list(enumerate(powers))):
            advanced_moments = power @ moments
            misses_target = ~(advanced_moments[..., -1, 0] / (lower_bound + 2**bit) <= target)
            lower_bound = lower_bound + misses_target * 2**bit
            moments = np.where(misses_target[..., None, None], advanced_moments, moments)
    return np.where(lower_bound + 1 < 2**MAX_ITERATIONS_LOG2, lower_bound + 1, np.inf)


def _flatten_outer(vector: Floats) -> Floats:
    """Return the outer product of the last axis of `vector` with itself, flattened."""
    return (vector[..., :, None] * vector[..., None, :]).reshape(*vector.shape[:-1], -1)
