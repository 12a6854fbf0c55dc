"""Link failures, which are independent between rounds or come in bursts."""

import math
from collections.abc import Sequence
from functools import cached_property
from numbers import Real

import numpy as np
import scipy.sparse as sp

from dgetlab.compiled.links import advance_link_states
from dgetlab.compiled.rng import RandomStreams
from dgetlab.core.arrays import Integers, Mask
from dgetlab.core.errors import InputError
from dgetlab.network.lane_operator import compute_link_keys
from dgetlab.network.operator import MixingOperator, Operator


def check_burst(burst: object, drop: float) -> None:
    """Raise an `InputError` unless a link can be down for the fraction `drop` of rounds, in bursts of `burst`."""
    if burst is None:
        return
    if not drop:
        raise InputError(f"burst={burst!r} needs drop > 0, the fraction of rounds in which a link is down")
    min_burst = max(1, round(drop / (1 - drop), 9))
    if isinstance(burst, bool) or not (isinstance(burst, Real) and min_burst <= float(burst) < math.inf):
        raise InputError(f"with drop={drop}, burst must be finite and at least {min_burst:g}, not {burst!r}")


class LinkFailures:
    """Draws the links that deliver. With `burst`, each link is a two-state Markov chain, in its stationary state.

    Args:
        adjacency: The links of all rounds.
        is_directed: If false, both directions of an edge fail together.
        drop: The probability that a link is down in a round.
        burst: The mean number of consecutive rounds in which it is down, or None for independent rounds.
        seeds: One seed per lane.
    """

    def __init__(
        self, adjacency: sp.sparray, is_directed: bool, drop: float, burst: float | None, seeds: Sequence[int]
    ) -> None:
        self._adjacency = adjacency
        self._is_directed = is_directed
        self._drop = drop
        self._burst = burst
        self._streams = RandomStreams(seeds, "links")
        self._all_lanes = np.arange(len(seeds))
        self._link_count = adjacency.nnz // (1 if is_directed else 2)
        # The probability that each link is down in the next round.
        self._probabilities = np.full((len(seeds), self._link_count if burst else 0), drop)

    def draw_link_mask(self, operator: Operator, lanes: Integers | None) -> Mask:
        """Advance `lanes` by one round, and return the mask of the links of `operator` that deliver."""
        is_shared = isinstance(operator, MixingOperator)
        if is_shared and not self._burst:
            return self._streams.draw_uniform(operator.link_count, lanes) >= self._drop
        is_up = self._advance_links(lanes)
        if is_shared and operator.link_count == self._link_count:
            return is_up
        link_indices = np.searchsorted(self._link_keys, operator.link_keys)
        # A link without a sender has no key, and its entry of the mask is ignored.
        return is_up[np.arange(len(is_up))[:, None], np.minimum(link_indices, self._link_count - 1)]

    def _advance_links(self, lanes: Integers | None) -> Mask:
        uniform = self._streams.draw_uniform(self._link_count, lanes)
        if not self._burst:
            return uniform >= self._drop
        recovery_probability = 1 / self._burst
        failure_probability = recovery_probability * self._drop / (1 - self._drop)
        lanes = self._all_lanes if lanes is None else lanes
        is_up = np.empty(uniform.shape, bool)
        advance_link_states(
            uniform, lanes, failure_probability, 1 - recovery_probability, self._probabilities, is_up
        )
        return is_up

    @cached_property
    def _link_keys(self) -> Integers:
        receivers, senders = (indices.astype(np.int64) for indices in self._adjacency.tocoo().coords)
        keys = compute_link_keys(receivers, senders, self._adjacency.shape[0], self._is_directed)
        return np.sort(keys if self._is_directed else keys[receivers < senders])
