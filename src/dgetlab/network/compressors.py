"""Compressors Q with E‖Q(u) − u‖² ≤ (1 − ω)‖u‖², applied to each node's vector, and their message sizes."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Protocol, runtime_checkable

import numpy as np
import pydantic

from dgetlab.core.arrays import Floats
from dgetlab.core.errors import InputError, get_choice
lazy from dgetlab.compiled.top_k import keep_top_k

BITS_PER_FLOAT = 64
UniformSampler = Callable[[], Floats]  # draws numbers in [0, 1) with the shape of u


@runtime_checkable
class Compressor(Protocol):
    """The interface of a compressor Q. `omega(features)` returns the ω for which E‖Q(u) − u‖² ≤ (1 − ω)‖u‖².

    `compress(u, uniform)` returns Q(u) for u of shape (lanes, nodes, features), and may call `uniform()` for seeded
    numbers in [0, 1) of that shape. `bits(features)` returns the size of one message.
    """

    def compress(self, u: Floats, uniform: UniformSampler) -> Floats: ...

    def bits(self, features: int) -> int: ...

    def omega(self, features: int) -> float: ...


@pydantic.dataclasses.dataclass(frozen=True)
class TopK:
    """Keep the k entries of largest magnitude. A message holds k floats and k indices of ⌈log₂ d⌉ bits."""

    k: pydantic.PositiveInt

    def compress(self, u: Floats, uniform: UniformSampler) -> Floats:
        return self._sparsify(u, priorities=u)

    def bits(self, features: int) -> int:
        return self.k * (BITS_PER_FLOAT + (features - 1).bit_length())

    def omega(self, features: int) -> float:
        return self.k / features

    def validate_feature_count(self, feature_count: int) -> None:
        if self.k > feature_count:
            raise InputError(
                f"{self} keeps more entries than the {feature_count} features; k must be at most {feature_count}"
            )

    def _sparsify(self, u: Floats, priorities: Floats) -> Floats:
        self.validate_feature_count(u.shape[2])
        values = np.ascontiguousarray(u, np.float64)
        return keep_top_k(values, np.ascontiguousarray(priorities, np.float64), self.k)


@pydantic.dataclasses.dataclass(frozen=True)
class RandomK(TopK):
    """Keep k entries, drawn without replacement and not rescaled. The message is as large as top-k's."""

    def compress(self, u: Floats, uniform: UniformSampler) -> Floats:
        return self._sparsify(u, priorities=uniform())


@pydantic.dataclasses.dataclass(frozen=True)
class Quantize:
    """Round each |u_k|/‖u‖ at random to a multiple of 1/levels, and scale all by ω so that the error contracts.

    With `unbiased` they are not scaled. The mean of Q(u) is then u, and E‖Q(u) − u‖² ≤ (1/ω − 1)‖u‖².

    A message holds one scale, and for each entry a sign bit and ⌈log₂(levels + 1)⌉ bits.
    """

    levels: pydantic.PositiveInt
    unbiased: bool = False

    def compress(self, u: Floats, uniform: UniformSampler) -> Floats:
        level_size = np.sqrt(np.square(u).sum(axis=2, keepdims=True)) / self.levels
        rounded = np.floor(u / np.where(level_size > 0, level_size, 1) + uniform())
        return rounded * (level_size if self.unbiased else level_size * self.omega(u.shape[2]))

    def bits(self, features: int) -> int:
        return BITS_PER_FLOAT + features * (1 + self.levels.bit_length())

    def omega(self, features: int) -> float:
        return 1 / (1 + min(features / self.levels**2, math.sqrt(features) / self.levels))


COMPRESSORS: dict[str, Callable[[int], Compressor]] = {
    "top_k": TopK,
    "random_k": RandomK,
    "quantize": Quantize,
    "unbiased_quantize": partial(Quantize, unbiased=True),
}


def parse_compressor(value: Any) -> Any:
    """Return the compressor for a config value such as `{top_k: 12}`, and any other value unchanged."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    ((name, size),) = value.items()
    return get_choice("compressor", name, COMPRESSORS)(size)


# The annotation of a method's `compressor` field, which also accepts the config syntax.
CompressorSetting = Annotated[Compressor | None, pydantic.BeforeValidator(parse_compressor)]
