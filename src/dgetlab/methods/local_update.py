"""The settings of methods with local steps, and the local update that a node computes between two rounds."""

from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.methods.base import AnyNetwork, Count, ResolvedSettings, Step, get_divisor, method
from dgetlab.methods.proximal import ArrayMap, identity
lazy from dgetlab.problem.oracle import Oracle


def compute_gradient(oracle: Oracle, x: Floats, batch: int | None, where: Mask | None = None) -> Floats:
    """Return a batch gradient at `x`, or the full gradient if `batch` is None."""
    return oracle.full(x, where=where) if batch is None else oracle.sampled(x, batch, where=where)


class OptionalBatchMethod:
    """The base of a method that takes full gradients if its `batch` is None."""

    batch: int | None

    def resolve_settings(self, sizes: Integers, feature_count: int, network: AnyNetwork) -> ResolvedSettings:
        return {"batch": self.batch or "full"}


@method
class LocalUpdateMethod(OptionalBatchMethod):
    step: Step
    batch: Count | None = 64
    local_steps: Count = 5

    def run_local_steps(
        self,
        x: Floats,
        oracle: Oracle,
        e: Floats | None = None,
        mu: float = 0.0,
        where: Mask | None = None,
        prox: ArrayMap = identity,
    ) -> Floats:
        """From u = x, take τ steps u ← prox(u − α(g(u) + e + μ(u − x))), each with a new batch, and return u."""
        u = x
        for _ in range(self.local_steps):
            update = compute_gradient(oracle, u, self.batch, where)
            if e is not None:
                update += e
            if mu:
                update += mu * (u - x)
            update *= -self.step
            update += u
            u = prox(update)
        return u

    def compute_mean_direction(self, x: Floats, u: Floats) -> Floats:
        """Return (x − u)/(τα), the mean direction of the local steps from x to u."""
        return (x - u) * (1 / (self.local_steps * get_divisor(self.step)))
