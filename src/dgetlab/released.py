"""The settings of the authors' MATLAB code (github.com/Haoran-S/DGET, commit e56041f), re-implemented.

The config names these as it would a user's own methods, objective and metric. That code scales every
gradient by 1/(nm) whatever the batch, so its step s is s/m for a full gradient and s/m · b/n for a batch
mean. All its nodes use the same row indices. That code also drops the remainder rows of
an even partition, and decays NEXT's step before each use; `papers.dget.published` adds those two details.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dgetlab.core.arrays import Floats, Integers
from dgetlab.methods.base import Count, Iterates, Step, method
from dgetlab.methods.tracking import iterate_tracking
from dgetlab.network.channel import Channel
from dgetlab.problem.objectives import Robust
from dgetlab.problem.oracle import Oracle
from dgetlab.simulation.metrics import State


def _draw_shared_rows(oracle: Oracle, batch: int) -> Integers:
    return oracle.draw(batch)[:, [oracle.sizes.argmin()]]


def _get_initial_step(step: Step | Callable[[int], float]) -> float:
    return step(0) if callable(step) else step


def _add_released_sample_count(iterates: Iterates, samples_per_iteration: float) -> Iterates:
    """Replace the extras by "charged", the value on the sample axis of the released plots."""
    for r, item in enumerate(iterates, start=1):
        x = item[0] if isinstance(item, tuple) else item
        yield x, {"charged": r * samples_per_iteration}


@method
class PSGD:
    step: Step
    batch: Count = 64
    description = (
        "PSGD is the variant in the authors' code: it scales each batch gradient by b/(nm), for the batch b, n rows "
        "per node and m nodes, and all nodes draw the same positions."
    )

    def resolve_settings(self, sizes: Integers, feature_count: int, network: object) -> dict[str, float]:
        """Return `effective_step`, the factor of the batch's mean gradient in the first update."""
        return {"effective_step": _get_initial_step(self.step) * self.batch / sizes.sum()}

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        iterates = self._generate_iterates(x, oracle, network)
        return _add_released_sample_count(iterates, self.batch * len(oracle.sizes))

    def _generate_iterates(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        while True:
            x = network.mix(x) - self._compute_update(x, oracle)
            yield x

    def _compute_update(self, x: Floats, oracle: Oracle) -> Floats:
        scale = self.step * self.batch / oracle.sizes.sum()
        return scale * oracle.sampled(x, rows=_draw_shared_rows(oracle, self.batch))


@method
class GNSD(PSGD):
    """x⁺ = 2W x − W² x⁻ − α(g − g⁻), whose first step does not mix."""

    description = (
        "GNSD is the variant in the authors' code: it scales its gradients by b/(nm), "
        "and its first step does not mix."
    )

    def _generate_iterates(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        update = self._compute_update(x, oracle)
        mixed = network.mix(x)
        x = x - update
        while True:
            yield x
            mixed, twice_mixed = network.mix(x, mixed)
            previous_update = update
            update = self._compute_update(x, oracle)
            x = 2 * mixed - twice_mixed - (update - previous_update)


@method
class DGET(PSGD):
    """Refreshes at r = 0, 1 and then every n iterations, and scales the correction by b/n."""

    description = (
        "D-GET is the variant in the authors' code: it scales full gradients by 1/m and corrections by b/(nm), and "
        "takes a full gradient only at the iterations 0 and 1 and then every n. The authors' count charges it for none."
    )

    def resolve_settings(self, sizes: Integers, feature_count: int, network: object) -> dict[str, float]:
        """Return `effective_step`, the factor of the tracked full gradient, and the iterations between refreshes."""
        return {"effective_step": _get_initial_step(self.step) / len(sizes), "epoch": int(sizes.min())}

    def _generate_iterates(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        n = oracle.sizes.min()
        m = len(oracle.sizes)

        def estimate_gradient(r: int, x: Floats, previous: Floats, v: Floats) -> Floats:
            if r == 0 or (r - 1) % n == 0:
                return oracle.full(x) / m
            correction = oracle.difference(x, previous, rows=_draw_shared_rows(oracle, self.batch))
            return v + self.batch / oracle.sizes.sum() * correction

        return iterate_tracking(x, estimate_gradient, self.step, network)


@method
class NEXT:
    """Has a separate, unscaled step. The released plots charge it half an epoch per iteration."""

    step: Step
    description = (
        "NEXT has its own unscaled step, as in the authors' code, "
        "whose count charges it half of the rows per iteration."
    )

    def resolve_settings(self, sizes: Integers, feature_count: int, network: object) -> dict[str, float]:
        """Return `effective_step`, which equals the step."""
        return {"effective_step": _get_initial_step(self.step)}

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        iterates = iterate_tracking(x, lambda r, x, *_: oracle.full(x), self.step, network, adapt_first=True)
        return _add_released_sample_count(iterates, oracle.sizes.sum() / 2)


@dataclass(frozen=True)
class RobustOnZeroOne(Robust):
    """The robust loss with labels 0 and 1. For the logistic loss that is the same as ±1."""

    description = "The robust loss has the labels 0 and 1, as in the authors' code."

    def targets(self, labels: Floats) -> Floats:
        return (super().targets(labels) + 1) / 2


def measures(state: State) -> dict[str, Floats]:
    """Return the released gap, stationarity/m² + (1/m) Σ_edges ‖x_i − x_j‖², and the released sample axis."""
    m = state.problem.nodes
    i, j = np.transpose(state.network.graph.edges)
    disagreement = np.array([np.square(x[i] - x[j]).sum() for x in state.x])
    return {
        "released_gap": state.stationarity / m**2 + disagreement / m,
        "released_samples": np.full(len(state.x), state.extras.get("charged", 0)),
    }


measures.definitions = {  # type: ignore[attr-defined]
    "released_gap": (
        "‖(1/m) Σ ∇fᵢ(xᵢ)‖²/m² + (1/m) Σ ‖xᵢ − xⱼ‖², where the last sum is over the edges, as in the authors' code."
    ),
    "released_samples": (
        "The samples as the authors' code counts them: one batch for each node and iteration, with nothing for "
        "D-GET's full gradients, and half of all rows for each iteration of NEXT."
    ),
}
