"""Store values in a smaller dtype if that is lossless. A batch of random rows is limited by memory access."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgetlab.core.arrays import Floats

CHUNK_SIZE = 2**14  # values per check, so that most data fails early and no temporary has the full size


class ScaledArray(NamedTuple):
    """Represents exactly `values / divisor`."""

    values: NDArray[Any]
    divisor: float = 1.0


class Encoding(NamedTuple):
    dtype: type[np.number]
    divisor: float


# Integers up to 255, and pixels that are scaled to [0, 1].
BYTE_ENCODINGS = [Encoding(np.uint8, 1.0), Encoding(np.uint8, 255.0)]
# Most text files have a fixed number of decimals.
MULTIBYTE_ENCODINGS = [
    *(Encoding(np.int16, 10.0**k) for k in range(5)),
    Encoding(np.float32, 1.0),
    *(Encoding(np.int32, 10.0**k) for k in range(10)),
]


def downcast_to_bytes(values: Floats) -> ScaledArray | None:
    """Return `values` as uint8, or None if that is lossy."""
    return _encode_first_lossless(values, BYTE_ENCODINGS)


def downcast_values(values: Floats) -> ScaledArray:
    """Return `values` in the smallest lossless encoding, which may be float64."""
    return _encode_first_lossless(values, [*BYTE_ENCODINGS, *MULTIBYTE_ENCODINGS]) or ScaledArray(values)


def _encode_first_lossless(values: Floats, encodings: Sequence[Encoding]) -> ScaledArray | None:
    for encoding in encodings:
        if (encoded := _encode_losslessly(values, encoding)) is not None:
            return ScaledArray(encoded, encoding.divisor)
    return None


def _encode_losslessly(values: Floats, encoding: Encoding) -> NDArray[Any] | None:
    dtype, divisor = encoding
    flat_values = values.reshape(-1)
    encoded = np.empty(values.size, dtype)
    for start in range(0, values.size, CHUNK_SIZE):
        chunk = slice(start, start + CHUNK_SIZE)
        with np.errstate(all="ignore"):  # a value that overflows fails the comparison below
            encoded[chunk] = flat_values[chunk] if divisor == 1 else (flat_values[chunk] * divisor).round()
        if not np.array_equal(encoded[chunk] / np.float64(divisor), flat_values[chunk]):
            return None
    return encoded.reshape(values.shape)
