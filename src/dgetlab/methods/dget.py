"""D-GET: gradient tracking on a recursive estimate (Sun, Lu and Hong, ICML 2020)."""

from collections.abc import Callable
from typing import SupportsInt

from dgetlab.core.arrays import Floats, Integers
from dgetlab.methods.base import AnyNetwork, Count, Iterates, ResolvedSettings, Step, method
from dgetlab.methods.proximal import bind_prox
from dgetlab.methods.tracking import Estimator, iterate_tracking
lazy from dgetlab.network.channel import Channel
lazy from dgetlab.problem.oracle import Oracle


def make_recursive_estimator(
    oracle: Oracle, refresh: Callable[[Floats], Floats], batch: int, epoch: int
) -> Estimator:
    """Return the estimator v^r = refresh(x^r) if `epoch` divides r, else v^{r−1} + g(x^r) − g(x^{r−1}) on one batch."""

    def estimate_gradient(r: int, x: Floats, previous: Floats, v: Floats) -> Floats:
        return refresh(x) if r % epoch == 0 else v + oracle.difference(x, previous, batch)

    return estimate_gradient


def compute_default_epoch(refresh_row_count: SupportsInt, batch: int) -> int:
    """Return the epoch length whose batches cost as many samples as its refresh."""
    return max(1, round(int(refresh_row_count) / batch))


@method(display_name="D-GET", sort_key=10)
class DGET:
    """Algorithm 1: x⁺ = W x − α y, where y tracks an estimate refreshed by a full gradient.

    The epoch q defaults to n/b, with n the row count of the largest node. GT-SARAH (Xin, Khan and Kar, 2022)
    with inner length q is this recursion with `epoch` = q + 1. With an l1 term or a constraint, which the paper
    does not cover, x⁺ = prox(W x − α y).
    """

    step: Step
    batch: Count = 64
    epoch: Count | None = None
    is_proximal = True

    def resolve_settings(self, sizes: Integers, feature_count: int, network: AnyNetwork) -> ResolvedSettings:
        return {"epoch": self._get_epoch(sizes)}

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        estimator = make_recursive_estimator(oracle, oracle.full, self.batch, self._get_epoch(oracle.sizes))
        return iterate_tracking(x, estimator, self.step, network, prox=bind_prox(oracle, self.step))

    def _get_epoch(self, sizes: Integers) -> int:
        return self.epoch or compute_default_epoch(sizes.max(), self.batch)


@method(display_name="Online D-GET", sort_key=20)
class OnlineDGET:
    """Algorithm 2: D-GET refreshed by a batch of S₁ = `refresh_batch` rows. The epoch defaults to S₁/b."""

    step: Step
    batch: Count = 64
    refresh_batch: Count = 1024
    epoch: Count | None = None
    is_proximal = True

    def resolve_settings(self, sizes: Integers, feature_count: int, network: AnyNetwork) -> ResolvedSettings:
        return {"epoch": self._get_epoch()}

    def make_estimator(self, oracle: Oracle) -> Estimator:
        return make_recursive_estimator(
            oracle, lambda x: oracle.sampled(x, self.refresh_batch), self.batch, self._get_epoch()
        )

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        prox = bind_prox(oracle, self.step)
        return iterate_tracking(x, self.make_estimator(oracle), self.step, network, prox=prox)

    def _get_epoch(self) -> int:
        return self.epoch or compute_default_epoch(self.refresh_batch, self.batch)
