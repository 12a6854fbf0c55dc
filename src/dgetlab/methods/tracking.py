"""Gradient tracking: y tracks the network's mean of the local estimates v."""

from collections.abc import Callable
from itertools import count
from typing import Any

from dgetlab.core.arrays import Floats
from dgetlab.methods.base import Count, Iterates, Step, method
from dgetlab.methods.proximal import ArrayMap, bind_prox, identity
lazy from dgetlab.compiled.updates import subtract_scaled
lazy from dgetlab.network.channel import Channel
lazy from dgetlab.problem.oracle import Oracle

# estimator(r, x^r, x^{r−1}, v^{r−1}) returns v^r. The last two are arrays, except at r = 0, where they are None.
Estimator = Callable[[int, Floats, Any, Any], Floats]


def iterate_tracking(
    x: Floats,
    estimator: Estimator,
    step: float,
    network: Channel,
    adapt_first: bool = False,
    prox: ArrayMap = identity,
) -> Iterates:
    """y⁰ = v⁰; x⁺ = prox(W x − α y), or W prox(x − α y) if `adapt_first`; y⁺ = W y + v⁺ − v, in one round.

    Args:
        x: x⁰, of shape (lanes, nodes, features).
        estimator: Computes the local gradient estimate v.
        step: α.
        network: The method's channel.
        adapt_first: Take the step before mixing.
        prox: The proximal map at the step α.

    Yields:
        Each iterate, with the `previous` iterate and the `y` and `v` from which it was computed as extras.
    """
    y = v = estimator(0, x, None, None)
    for r in count(1):
        previous = x
        if adapt_first:
            x, mixed_y = network.mix(prox(x - step * y), y)
        else:
            x, mixed_y = network.mix(x, y)
            x = prox(subtract_scaled(x, step, y))
        yield x, {"previous": previous, "y": y, "v": v}
        y = mixed_y
        y -= v
        v = estimator(r, x, previous, v)
        y += v


@method(sort_key=40)
class GNSD:
    """x⁺ = prox(W x − α y), where y tracks fresh batch gradients (Lu et al., 2019)."""

    step: Step
    batch: Count = 64
    is_proximal = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        prox = bind_prox(oracle, self.step)
        return iterate_tracking(
            x, lambda r, x, *_: oracle.sampled(x, self.batch), self.step, network, prox=prox
        )


@method(sort_key=30)
class NEXT:
    """x⁺ = W prox(x − α y), where y tracks full gradients (Di Lorenzo and Scutari, 2016; linearised surrogate)."""

    step: Step
    is_proximal = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        prox = bind_prox(oracle, self.step)
        return iterate_tracking(
            x, lambda r, x, *_: oracle.full(x), self.step, network, adapt_first=True, prox=prox
        )


@method(sort_key=70)
class DIGing:
    """x⁺ = prox(W x − α y), where y tracks full gradients (Nedić, Olshevsky and Shi, 2017): D-GET with q = 1."""

    step: Step
    is_proximal = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        prox = bind_prox(oracle, self.step)
        return iterate_tracking(x, lambda r, x, *_: oracle.full(x), self.step, network, prox=prox)
