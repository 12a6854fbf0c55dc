"""The channel's encoding stage: from a method's arrays to messages and their size in bits."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

import numpy as np

from dgetlab.compiled.rng import RandomStreams
from dgetlab.core.arrays import Floats, Integers, check_iterate_array
from dgetlab.core.selection import Selection
from dgetlab.network.compressors import BITS_PER_FLOAT, Compressor, UniformSampler


class MessageTransform(Protocol):
    """The interface of the encoding stage."""

    def encode(
        self, arrays: list[Floats], compressor: Compressor | None, participants: Selection
    ) -> tuple[list[Floats], int]:
        """Encode the arrays of one round. The channel calls this exactly once per round.

        Args:
            arrays: Contiguous arrays of shape (lanes, nodes, width), which must not be modified.
            compressor: None for `mix` and `average`. For `send` and `upload` it is the method's compressor, or
                `NO_COMPRESSION`, and the message of a node that does not participate must be zero.
            participants: The lanes and nodes that send.

        Returns:
            One contiguous float64 array of messages for each array, with its shape, and the number of bits that
            one node sends to one receiver.
        """


class IdentityCompressor:
    """The compressor Q(u) = u."""

    def compress(self, u: Floats, uniform: UniformSampler) -> Floats:
        return u

    def bits(self, features: int) -> int:
        return BITS_PER_FLOAT * features

    def omega(self, features: int) -> float:
        return 1.0


NO_COMPRESSION = IdentityCompressor()


class MessageEncoder:
    """The default `MessageTransform`, which only applies the compressor.

    Args:
        seeds: One seed per lane, for randomized compressors. A lane that skips a round draws no random numbers.
    """

    def __init__(self, seeds: Sequence[int]) -> None:
        self._noise_streams = RandomStreams(seeds, "noise")

    def encode(
        self, arrays: list[Floats], compressor: Compressor | None, participants: Selection
    ) -> tuple[list[Floats], int]:
        if compressor is None:
            return arrays, count_uncompressed_bits(arrays)
        lanes = participants.lanes
        messages = []
        message_bits = 0
        for array in arrays:
            message = array if lanes is None else array[lanes]
            if compressor is not NO_COMPRESSION and len(message):
                uniform = partial(self._draw_uniform, message.shape, lanes)
                message = check_iterate_array(compressor.compress(message, uniform), message.shape)
            if participants.nodes is not None:
                message = np.where(participants.nodes[:, :, None], message, 0.0)
            messages.append(message if lanes is None else participants.scatter_lanes(message))
            message_bits += compressor.bits(array.shape[2])
        return messages, message_bits

    def _draw_uniform(self, shape: tuple[int, ...], lanes: Integers | None) -> Floats:
        return self._noise_streams.draw_uniform(shape[1] * shape[2], lanes).reshape(shape)


def count_uncompressed_bits(arrays: list[Floats]) -> int:
    """Return the size in bits of one node's rows of `arrays`, each of shape (lanes, nodes, width)."""
    element_count = 0
    for array in arrays:
        element_count += array.shape[2]
    return BITS_PER_FLOAT * element_count
