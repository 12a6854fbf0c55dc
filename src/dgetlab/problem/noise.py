"""Gaussian gradient noise that is a function of the node and a sample's key, as a row's gradient is of its index."""

import math

import numpy as np

from dgetlab.compiled.elementary import log1p
from dgetlab.compiled.jit import inline_kernel, kernel
from dgetlab.compiled.rng import COUNTER_INCREMENT, hash_counter
from dgetlab.compiled.simd import load_scalar, store
from dgetlab.core.arrays import Floats, Integers, Mask

KEY_BITS = 31
KEY_COUNT = 2**KEY_BITS  # the number of different samples of one node
MIN_SQUARED_NORM = 2.0**-52  # a smaller number would vanish when 1 is subtracted from it
_ALL_ACTIVE = np.empty((0, 0), bool)


def add_gradient_noise(gradient: Floats, keys: Integers, deviation: float, active: Mask | None) -> None:
    """Add to `gradient` the mean over a batch of noise vectors from N(0, deviation² · I).

    Args:
        gradient: Of shape (lanes, nodes, parameters).
        keys: The samples, of shape (lanes, nodes, batch), with values below KEY_COUNT.
        deviation: The standard deviation of each element of one sample's noise.
        active: The nodes that get noise, of shape (lanes, nodes), or None for all.
    """
    pair_count = (gradient.shape[2] + 1) // 2
    active = _ALL_ACTIVE if active is None else active
    _add_normal_vectors(keys, deviation / keys.shape[2], active, np.empty((2, pair_count)), gradient)


def offset_keys(keys: Integers, node: Integers) -> Integers:
    """Return the keys that give a gradient of shape (lanes, 1, parameters) the noise of each lane's `node`."""
    return keys + (node[:, None, None].astype(np.int64) << KEY_BITS)


@kernel
def _add_normal_vectors(keys: Integers, scale: float, active: Mask, scratch: Floats, out: Floats) -> None:
    lane_count, node_count, parameter_count = out.shape
    for lane in range(lane_count):
        for node in range(node_count):
            if active.size and not active[lane, node]:
                continue
            vector = out[lane, node]
            for key in keys[lane, node]:
                _write_normal_pairs(hash_counter(np.uint64((node << KEY_BITS) + key)), scratch[0], scratch[1])
                for k in range(parameter_count):
                    store(vector, k, load_scalar(vector, k) + scale * load_scalar(scratch, k))


@inline_kernel
def _write_normal_pairs(counter: np.uint64, first: Floats, second: Floats) -> None:
    """Apply Marsaglia's polar method. The rejection has a loop of its own, so that the other can be vectorized."""
    accepted_count = 0
    while accepted_count < len(first):
        counter += COUNTER_INCREMENT
        bits = np.int64(hash_counter(counter))
        # Each half of the hash is a signed integer, so (u, v) is uniform on the square (−1, 1)².
        u = ((bits >> 32) + 0.5) * 2.0**-31
        v = ((bits << 32 >> 32) + 0.5) * 2.0**-31
        store(first, accepted_count, u)
        store(second, accepted_count, v)
        squared_norm = u * u + v * v
        accepted_count += int((squared_norm >= MIN_SQUARED_NORM) & (squared_norm < 1))
    for k in range(len(first)):
        u = load_scalar(first, k)
        v = load_scalar(second, k)
        squared_norm = u * u + v * v
        factor = math.sqrt(-2 * log1p(squared_norm - 1) / squared_norm)
        store(first, k, factor * u)
        store(second, k, factor * v)
