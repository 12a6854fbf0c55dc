"""MATLAB's default random stream, `rng('default')`: MT19937 with the seed 5489, and a ziggurat for normal numbers."""

import math

import numpy as np

from dgetlab.core.arrays import Floats, Integers

SEED = 5489
LAYER_COUNT = 256
TAIL_START = 3.6541528853610088
LAYER_AREA = 0.00492867323399


def compute_density(x: float) -> float:
    """Return the standard normal density, without its normalizing constant."""
    return math.exp(-x * x / 2)


def compute_layer_edges() -> list[float]:
    """Return the right edges of the ziggurat's layers, from 0 at the top to that of the base layer at index 256."""
    edges = [LAYER_AREA / compute_density(TAIL_START), TAIL_START]
    while len(edges) < LAYER_COUNT:
        upper_density = LAYER_AREA / edges[-1] + compute_density(edges[-1])
        edges.append(math.sqrt(-2 * math.log(upper_density)))
    return [0.0, *reversed(edges)]


class MatlabStream:
    """The numbers that MATLAB returns after `rng('default')`."""

    def __init__(self) -> None:
        # NumPy guarantees this legacy generator's stream, and its `random_sample` is MATLAB's `rand`.
        self._generator = np.random.RandomState(SEED)
        self._edges = compute_layer_edges()

    def draw_permutation(self, count: int) -> Integers:
        """Return `randperm(count)`, with indices from 0."""
        return np.argsort(self._generator.random_sample(count))

    def draw_normals(self, count: int) -> Floats:
        """Return `randn(count, 1)`."""
        return np.array([self._draw_normal() for _ in range(count)])

    def _draw_normal(self) -> float:
        while True:
            first_word, second_word = self._generator.randint(2**32, size=2, dtype=np.uint32).tolist()
            layer = (second_word >> 24) + 1
            mantissa = (first_word >> 3) * 2**24 + (second_word & 0xFFFFFF)
            inner_edge = self._edges[layer - 1]
            outer_edge = self._edges[layer]
            candidate = (mantissa * 2.0**-52 - 1) * outer_edge
            if abs(candidate) <= inner_edge:
                return candidate
            if layer == LAYER_COUNT:
                return math.copysign(self._draw_tail(), candidate)
            lower_density = compute_density(outer_edge)
            layer_height = compute_density(inner_edge) - lower_density
            if lower_density + self._generator.random_sample() * layer_height < compute_density(candidate):
                return candidate

    def _draw_tail(self) -> float:
        """Draw a magnitude beyond TAIL_START, by Marsaglia's rejection method."""
        while True:
            excess = -math.log(self._generator.random_sample()) / TAIL_START
            if -2 * math.log(self._generator.random_sample()) > excess**2:
                return TAIL_START + excess
