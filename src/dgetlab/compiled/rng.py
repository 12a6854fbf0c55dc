"""Counter-based random streams: value k of a lane is a hash of its seed, the stream's salt and k."""

import zlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros
from numpy.typing import NDArray

from dgetlab.compiled.jit import inline_kernel, kernel
from dgetlab.compiled.simd import store
from dgetlab.core.arrays import Floats, Integers

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
COUNTER_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


class RandomStreams:
    """One random stream per lane. A draw advances only the streams of the lanes that it selects.

    Args:
        seeds: Each lane's seed.
        salt: The name that separates these streams from others with the same seeds. Changing it changes every value.
    """

    def __init__(self, seeds: Sequence[int], salt: str) -> None:
        self._seeds = seeds
        self._salt_hash = zlib.crc32(salt.encode())
        self._all_lanes = np.arange(len(seeds))

    @cached_property
    def _counters(self) -> NDArray[np.uint64]:
        """Seeded on first use, because a run uses few of its streams, and seeding thousands of lanes is slow."""
        sequences = (np.random.SeedSequence(seed, spawn_key=[self._salt_hash]) for seed in self._seeds)
        return np.concatenate([sequence.generate_state(1, np.uint64) for sequence in sequences])

    def draw_uniform(self, count: int, lanes: Integers | None = None) -> Floats:
        """Return floats in [0, 1), of shape (len(lanes), count). `lanes` holds lane indices, by default all."""
        lanes = self._all_lanes if lanes is None else lanes
        out = np.empty((len(lanes), count))
        _fill_uniform(self._counters, lanes, out)
        return out

    def draw_integers(self, bounds: Integers, count: int, lanes: Integers | None = None) -> Integers:
        """Return integers in [0, bound) for each of `bounds`, of shape (len(lanes), bounds.shape[-1], count).

        `bounds` is a vector that all lanes share, or has one row per lane, including those that are not selected.
        """
        lanes = self._all_lanes if lanes is None else lanes
        out = np.empty((len(lanes), bounds.shape[-1], count), np.int64)
        _fill_integers(self._counters, lanes, bounds if bounds.ndim == 2 else bounds[None], out)
        return out

    def rewind(self, count: int) -> None:
        """Undo the last `count` values of every lane, so that they are drawn again."""
        self._counters[:] -= np.uint64(count * int(COUNTER_INCREMENT) % 2**64)


@inline_kernel
def hash_counter(counter: np.uint64) -> np.uint64:
    """Return 64 pseudorandom bits."""
    bits = (counter ^ (counter >> np.uint64(30))) * FIRST_MULTIPLIER
    bits = (bits ^ (bits >> np.uint64(27))) * SECOND_MULTIPLIER
    return bits ^ (bits >> np.uint64(31))


@kernel
def _fill_uniform(counters: NDArray[np.uint64], lanes: Integers, out: Floats) -> None:
    count = out.shape[1]
    for out_index, lane in enumerate(lanes):
        counter = counters[lane]
        for k in range(count):
            counter += COUNTER_INCREMENT
            store(out, out_index * count + k, np.int64(hash_counter(counter) >> np.uint64(11)) * 2.0**-53)
        counters[lane] = counter


@kernel
def _fill_integers(counters: NDArray[np.uint64], lanes: Integers, bounds: Integers, out: Integers) -> None:
    _, bound_count, count = out.shape
    for out_index, lane in enumerate(lanes):
        counter = counters[lane]
        for bound_index, bound in enumerate(bounds[lane if len(bounds) > 1 else 0]):
            # Keep 64 − bound_bits random bits, so that their product with `bound` does not overflow.
            bound_bits = np.uint64(64 - leading_zeros(bound))
            for k in range(count):
                counter += COUNTER_INCREMENT
                random_bits = hash_counter(counter) >> bound_bits
                value = (random_bits * np.uint64(bound)) >> (np.uint64(64) - bound_bits)
                store(out, (out_index * bound_count + bound_index) * count + k, value)
        counters[lane] = counter
