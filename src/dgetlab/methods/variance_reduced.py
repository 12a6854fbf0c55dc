"""Later variance-reduced methods, which mix after every local update.

With an l1 term or a constraint, each mixes prox(x − α y) in place of x − α y.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
lazy import scipy.sparse as sp

from dgetlab.core.arrays import Floats, Integers
from dgetlab.methods.accelerated import (
    apply_polynomial,
    compute_chebyshev_momenta,
    compute_default_rounds,
    compute_heavy_ball_momenta,
    make_lazy_mix,
)
from dgetlab.methods.base import AnyNetwork, Count, Iterates, Proportion, ResolvedSettings, Step, method
from dgetlab.methods.dget import compute_default_epoch
from dgetlab.methods.needs import FIXED_SYMMETRIC, Needs
from dgetlab.methods.proximal import ArrayMap, bind_prox
lazy from dgetlab.network.channel import Channel
lazy from dgetlab.network.weights import TOLERANCE, compute_contraction
lazy from dgetlab.problem.oracle import Oracle


def iterate_two_round_tracking(
    x: Floats,
    v: Floats,
    estimator: Callable[[Floats, Floats, Floats], Floats],
    step: float,
    mix: ArrayMap,
    oracle: Oracle,
) -> Iterates:
    """y⁰ = W v⁰; x⁺ = W prox(x − α y); v⁺ = estimator(x⁺, x, v); y⁺ = W(y + v⁺ − v). Two mixings per iteration."""
    prox = bind_prox(oracle, step)
    y = mix(v)
    while True:
        previous = x
        x = mix(prox(x - step * y))
        yield x
        previous_v = v
        v = estimator(x, previous, v)
        y = mix(y + v - previous_v)


@method(display_name="GT-SAGA", sort_key=150)
class GTSAGA:
    """x⁺ = W(x − α y), y⁺ = W(y + v⁺ − v); v = ∇f_j(x) − table_j + mean(table) (Xin, Khan and Kar, 2020).

    v is averaged over a batch, whose gradients then enter the table. The table excludes the penalties, so
    their gradient is exact. This form takes two rounds per iteration. A form with a single round has the same
    name, and neither converges faster on every problem.
    """

    step: Step
    batch: Count = 64
    needs = Needs(rounds_per_cycle=2)
    is_proximal = True
    uses_table = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        table = oracle.table(x)
        return iterate_two_round_tracking(
            x, table.gradient, lambda x, *_: table.update(x, self.batch), self.step, network.mix, oracle
        )


@method(display_name="GT-HSGD", sort_key=160)
class GTHSGD:
    """x⁺ = W(x − α y), y⁺ = W(y + v⁺ − v); v⁺ = g(x⁺) + (1 − β)(v − g(x)) (Xin, Khan and Kar, 2021).

    Both gradients use one batch. v⁰ comes from `first_batch` rows.
    """

    step: Step
    batch: Count = 64
    beta: Proportion = 0.01
    first_batch: Count = 1024
    needs = Needs(rounds_per_cycle=2)
    is_proximal = True

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        def estimate_gradient(x: Floats, previous: Floats, v: Floats) -> Floats:
            return oracle.difference(x, previous, self.batch, weight=1 - self.beta) + (1 - self.beta) * v

        return iterate_two_round_tracking(
            x, oracle.sampled(x, self.first_batch), estimate_gradient, self.step, network.mix, oracle
        )


@method(sort_key=170)
class DESTRESS:
    """Tracking between epochs, and a mixed recursive estimate within them (Li, Li and Chi, 2022).

    s⁰ = P′G⁰. An epoch sets v = s, takes S steps x⁺ = P(x − α v), v⁺ = P(v + g(x⁺) − g(x)), and ends with
    s⁺ = P′(s + G⁺ − G). P and P′ are Chebyshev polynomials in W of `rounds` and `outer_rounds` rounds, by
    default ⌈1/√(1 − η)⌉. S is `epoch`, by default n/b. Each step is an iteration. An epoch's last v is
    never used, so it is neither computed nor charged. The authors' code defaults to one round for both P and
    P′, which needs far fewer rounds on a path; tune them before you compare rounds.
    """

    step: Step
    batch: Count = 64
    epoch: Count | None = None
    rounds: Count | None = None
    outer_rounds: Count | None = None
    needs = FIXED_SYMMETRIC
    is_proximal = True

    def resolve_settings(self, sizes: Integers, feature_count: int, network: AnyNetwork) -> dict[str, int]:
        return {
            "epoch": self.epoch or compute_default_epoch(sizes.max(), self.batch),
            "rounds": self.rounds or compute_default_rounds(network.eta),
            "outer_rounds": self.outer_rounds or compute_default_rounds(network.eta),
        }

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        def make_polynomial_mix(degree: int) -> ArrayMap:
            momenta = list(compute_chebyshev_momenta(network.eta, degree))
            return partial(apply_polynomial, network.mix, momenta=momenta)

        settings = self.resolve_settings(oracle.sizes, x.shape[2], network)
        inner_mix = make_polynomial_mix(settings["rounds"])
        outer_mix = make_polynomial_mix(settings["outer_rounds"])
        prox = bind_prox(oracle, self.step)
        gradient = oracle.full(x)
        s = outer_mix(gradient)
        while True:
            v = s
            for remaining_steps in reversed(range(settings["epoch"])):
                previous = x
                x = inner_mix(prox(x - self.step * v))
                yield x
                if remaining_steps:
                    v = inner_mix(v + oracle.difference(x, previous, self.batch))
            previous_gradient = gradient
            gradient = oracle.full(x)
            s = outer_mix(s + gradient - previous_gradient)


def _has_negative_eigenvalue(network: AnyNetwork) -> bool:
    return network.lowest_eigenvalue < -TOLERANCE


def _compute_semidefinite_eta(network: AnyNetwork) -> float:
    """Return the η of W, or that of (I + W)/2 if W has a negative eigenvalue."""
    if _has_negative_eigenvalue(network):
        return compute_contraction([(network.weights + sp.eye_array(network.nodes)) / 2])
    return network.eta


@method(sort_key=180)
class DEAREST:
    """x⁺ = M(x − α s), s⁺ = M(s + v⁺ − v); v⁺ = G⁺ with probability p, else v + g(x⁺) − g(x) (Luo and Ye, 2022).

    All nodes share the coin, and p defaults to b/(n + b). M is `rounds` heavy-ball rounds, by default
    ⌈1/√(1 − η)⌉. If W has a negative eigenvalue, they mix with (I + W)/2. The authors' later code has
    p = 2b/(n + 2b).
    """

    step: Step
    batch: Count = 64
    probability: Proportion | None = None
    rounds: Count | None = None
    needs = FIXED_SYMMETRIC
    is_proximal = True

    def resolve_settings(self, sizes: Integers, feature_count: int, network: AnyNetwork) -> ResolvedSettings:
        rounds = self.rounds or compute_default_rounds(_compute_semidefinite_eta(network))
        return {"probability": self._get_probability(sizes), "rounds": rounds}

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        probability = self._get_probability(oracle.sizes)
        mix_once = make_lazy_mix(network) if _has_negative_eigenvalue(network) else network.mix
        eta = _compute_semidefinite_eta(network)
        momenta = compute_heavy_ball_momenta(eta, self.rounds or compute_default_rounds(eta))
        mix = partial(apply_polynomial, mix_once, momenta=momenta)

        def estimate_gradient(x: Floats, previous: Floats, v: Floats) -> Floats:
            is_refresh = oracle.coin(probability)
            corrected = v + oracle.difference(x, previous, self.batch, where=~is_refresh)
            return np.where(is_refresh[:, None, None], oracle.full(x, where=is_refresh), corrected)

        return iterate_two_round_tracking(x, oracle.full(x), estimate_gradient, self.step, mix, oracle)

    def _get_probability(self, sizes: Integers) -> float:
        return self.probability or self.batch / (int(sizes.max()) + self.batch)
