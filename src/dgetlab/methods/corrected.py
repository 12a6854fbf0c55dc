"""Methods that correct the bias of gossip with the previous iterate, and send one vector per round.

Under a step schedule each gradient keeps the step of its own iteration. With an l1 term or a constraint,
z⁺ = z − x + the right side of the recursion, and x⁺ = prox(z⁺).
"""

from itertools import count

from dgetlab.core.arrays import Floats
from dgetlab.methods.accelerated import make_lazy_mix
from dgetlab.methods.base import Count, Iterates, Step, method
from dgetlab.methods.dget import OnlineDGET
from dgetlab.methods.needs import FIXED_SYMMETRIC
from dgetlab.methods.proximal import ArrayMap, make_corrected_prox
from dgetlab.methods.tracking import Estimator
lazy from dgetlab.network.channel import Channel
lazy from dgetlab.network.weights import TOLERANCE
lazy from dgetlab.problem.oracle import Oracle


def iterate_diffusion(
    x: Floats, estimator: Estimator, step: float, mix: ArrayMap, oracle: Oracle, mix_first: bool = True
) -> Iterates:
    """x¹ = W(x⁰ − α v⁰); x⁺ = W(2x − x⁻ − α(v − v⁻)), with v⁻ stored and not resampled.

    `mix` applies W, which the first step skips unless `mix_first`. `oracle` provides the proximal map.
    """
    prox = make_corrected_prox(oracle, step)
    previous = v = None
    adapted = x
    for r in count():
        v = estimator(r, x, previous, v)
        previous = x
        previous_adapted = adapted
        adapted = x - step * v
        x = prox(mix(adapted + x - previous_adapted) if r or mix_first else adapted)
        yield x


def make_d2_mix(network: Channel) -> ArrayMap:
    """Return mixing with W if λ_min > −1/3, as D² requires, and otherwise with (I + W)/2."""
    return network.mix if network.lowest_eigenvalue > -1 / 3 + TOLERANCE else make_lazy_mix(network)


@method(sort_key=80)
class EXTRA:
    """x¹ = W x⁰ − αG⁰; x⁺ = (I + W)x − V x⁻ − α(G − G⁻), V = (I + W)/2 (Shi, Ling, Wu and Yin, 2015).

    With an l1 term or a constraint it is PG-EXTRA: z⁺ = z − x + the right side above, and x⁺ = prox(z⁺).
    """

    step: Step
    needs = FIXED_SYMMETRIC
    is_proximal = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        correction = x  # V x⁻ − αG⁻
        prox = make_corrected_prox(oracle, self.step)
        while True:
            mixed = network.mix(x)
            scaled_gradient = self.step * oracle.full(x)
            u = x + mixed - scaled_gradient - correction
            correction = (x + mixed) / 2 - scaled_gradient
            x = prox(u)
            yield x


@method(sort_key=90)
class NIDS:
    """x¹ = x⁰ − αG⁰; x⁺ = V(2x − x⁻ − α(G − G⁻)), V = (I + W)/2 (Li, Shi and Yan, 2019).

    As in the authors' code, the first step does not mix, so x^T takes T − 1 rounds. With an l1 term or a
    constraint, z⁺ = z − x + the right side above, and x⁺ = prox(z⁺).
    """

    step: Step
    needs = FIXED_SYMMETRIC
    is_proximal = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        return iterate_diffusion(
            x, lambda r, x, *_: oracle.full(x), self.step, make_lazy_mix(network), oracle, mix_first=False
        )


@method(display_name="Exact diffusion", sort_key=100)
class ExactDiffusion:
    """x¹ = V(x⁰ − αG⁰); x⁺ = V(2x − x⁻ − α(G − G⁻)), V = (I + W)/2: NIDS with its first step mixed."""

    step: Step
    needs = FIXED_SYMMETRIC
    is_proximal = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        return iterate_diffusion(
            x, lambda r, x, *_: oracle.full(x), self.step, make_lazy_mix(network), oracle
        )


@method(display_name="D²", sort_key=130)
class D2:
    """x⁺ = W(2x − x⁻ − α(g − g⁻)) (Tang et al., 2018). Unless λ_min > −1/3, it mixes with (I + W)/2."""

    step: Step
    batch: Count = 64
    needs = FIXED_SYMMETRIC
    is_proximal = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        return iterate_diffusion(
            x, lambda r, x, *_: oracle.sampled(x, self.batch), self.step, make_d2_mix(network), oracle
        )


@method(display_name="D-SPIDER-SFO", sort_key=140)
class DSpiderSFO(OnlineDGET):
    """x⁺ = W(2x − x⁻ − α(v − v⁻)), with online D-GET's estimate v (Pan, Liu and Wang, 2020).

    Unless λ_min > −1/3, it mixes with (I + W)/2.
    """

    needs = FIXED_SYMMETRIC

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        return iterate_diffusion(x, self.make_estimator(oracle), self.step, make_d2_mix(network), oracle)
