"""Stale messages: the history of what each node has sent."""

import inspect
from collections import Counter
from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from dgetlab.core import limits
from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.core.control import RunControl
from dgetlab.core.errors import InputError

type Delay = int | Sequence[int]

MAX_DELAY = 10_000


class DelayRange(NamedTuple):
    """The lowest and the highest age of a received message, in iterations."""

    low: int
    high: int


def parse_delay(delay: Delay) -> DelayRange:
    """Validate an integer or a pair (low, high)."""
    bounds: list[Any] = list(delay) if isinstance(delay, list | tuple) else [delay, delay]
    are_integers = all(isinstance(bound, Integral) and not isinstance(bound, bool) for bound in bounds)
    if not (are_integers and len(bounds) == 2 and 0 <= bounds[0] <= bounds[1]):
        raise InputError(
            f"delay must be an integer of at least 0, or a pair (low, high) of them with low <= high, not {delay!r}"
        )
    limits.check_limit(MAX_DELAY, bounds[1], "iterations of delay")
    return DelayRange(*map(int, bounds))


class MessageHistory:
    """A ring buffer with each node's latest message as of each of the last `depth` iterations.

    For the iterations before a node's first message, it holds that message.

    Args:
        shape: The shape (lanes, nodes, width) of the messages.
        depth: The highest delay plus 1.
    """

    def __init__(self, shape: tuple[int, ...], depth: int) -> None:
        lane_count, node_count, width = shape
        self._depth = depth
        self._buffer = np.zeros((lane_count, depth, node_count, width))
        self._has_sent: Mask | None = np.zeros((lane_count, node_count), bool)  # None once all nodes have
        self._iteration = 0
        self.rows = self._buffer.reshape(lane_count, depth * node_count, width)

    def record(self, messages: Floats, is_sender: Mask | None, iteration: int) -> None:
        """Store the `messages` of `iteration` for the nodes in `is_sender`, of shape (lanes, nodes), or for all."""
        buffer = self._buffer
        depth = self._depth
        last_repeated = iteration - 1 if is_sender is None else iteration
        for repeated in range(max(self._iteration, iteration - depth) + 1, last_repeated + 1):
            buffer[:, repeated % depth] = buffer[:, self._iteration % depth]
        self._iteration = iteration
        np.copyto(
            buffer[:, iteration % depth], messages, where=True if is_sender is None else is_sender[:, :, None]
        )
        if self._has_sent is not None:
            is_first = ~self._has_sent if is_sender is None else is_sender & ~self._has_sent
            lanes, nodes = is_first.nonzero()
            buffer[lanes, :, nodes] = messages[lanes, nodes, None]
            self._has_sent |= is_first
            if self._has_sent.all():
                self._has_sent = None

    def get_row_offsets(self, delays: int | Integers) -> int | Integers:
        """Return the index in `rows` of node 0's message of `delays` iterations ago."""
        return (self._iteration - delays) % self._depth * self._buffer.shape[2]

    def get_latest_messages(self, node: int) -> tuple[Floats, Mask]:
        """Return the latest message of `node` in each lane, and the mask of the lanes in which it has sent one."""
        messages = self._buffer[:, self._iteration % self._depth, node]
        return messages, np.ones(len(messages), bool) if self._has_sent is None else self._has_sent[:, node]


class IncrementHistory(MessageHistory):
    """The history of each node's cumulative sum of increments, and the part of it that each link has delivered.

    A link delivers the change in its sender's stale sum, so each increment arrives exactly once.

    Args:
        shape, depth: As for `MessageHistory`.
        link_count: The number of links, which must be the same in every round. A server has one per node.
    """

    def __init__(self, shape: tuple[int, ...], depth: int, link_count: int) -> None:
        super().__init__(shape, depth)
        lane_count, _, width = shape
        self._delivered_sums = np.zeros((lane_count, link_count, width))
        self._delivered_iterations = np.zeros((lane_count, link_count), np.int64)

    def record(self, messages: Floats, is_sender: Mask | None, iteration: int) -> None:
        super().record(self._buffer[:, self._iteration % self._depth] + messages, is_sender, iteration)

    def deliver_increments(
        self, lanes: Integers | None, senders: Integers, delays: int | Integers, is_active: Mask
    ) -> Floats:
        """Return each link's sum of the undelivered increments that are at least `delays` iterations old.

        `senders`, `delays` and `is_active` broadcast to (lanes, links). An inactive link delivers 0.
        """
        lanes = np.arange(len(self.rows)) if lanes is None else lanes
        previous_sums = self._delivered_sums[lanes]
        previous_iterations = self._delivered_iterations[lanes]
        iterations = np.maximum(previous_iterations, self._iteration - delays)
        stale_sums = self.rows[lanes[:, None], senders + self.get_row_offsets(self._iteration - iterations)]
        sums = np.where(is_active[..., None], stale_sums, previous_sums)
        self._delivered_sums[lanes] = sums
        self._delivered_iterations[lanes] = np.where(is_active, iterations, previous_iterations)
        return sums - previous_sums


class DelayBuffers:
    """The histories of all variables that a method sends.

    A stale message must hold the same variable as the current one. The position of a round within its iteration does
    not identify the variable, because initialization and refresh steps add rounds. So a variable is identified by
    its call site in the method, and by the number of earlier calls from there in the same iteration.

    Args:
        max_delay: The highest delay, in iterations.
        control: Provides the iteration, and limits the memory.
    """

    def __init__(self, max_delay: int, control: RunControl) -> None:
        self._depth = max_delay + 1
        self._control = control
        self._histories: dict[Hashable, MessageHistory] = {}
        self._call_counts: Counter[Hashable] = Counter()
        self._iteration = 0
        self._element_count = 0  # per lane

    def record_round(
        self, arrays: list[Floats], is_sender: Mask | None, increment_link_count: int | None = None
    ) -> list[MessageHistory]:
        """Store the messages of one round, and return the history of each array.

        `increment_link_count` is the number of links if the messages are increments, and otherwise None.
        """
        iteration = self._control.iteration
        if iteration != self._iteration:
            self._iteration = iteration
            self._call_counts.clear()
        call_site = _get_call_site()
        call_index = self._call_counts[call_site]
        self._call_counts[call_site] += 1
        histories = []
        for array_index, messages in enumerate(arrays):
            key = (call_site, call_index, array_index, messages.shape, increment_link_count)
            history = self._histories.get(key) or self._add_history(key, messages, increment_link_count)
            history.record(messages, is_sender, iteration)
            histories.append(history)
        return histories

    def _add_history(self, key: Hashable, messages: Floats, link_count: int | None) -> MessageHistory:
        self._element_count += self._depth * messages[0].size + (link_count or 0) * messages.shape[2]
        limits.check_limit(
            limits.MAX_ITERATE_ELEMENTS, self._element_count, "stored values of delayed messages"
        )
        self._control.check_allocation(self._element_count)
        if link_count is None:
            self._histories[key] = MessageHistory(messages.shape, self._depth)
        else:
            self._histories[key] = IncrementHistory(messages.shape, self._depth, link_count)
        return self._histories[key]


def _get_call_site() -> Hashable:
    """Return the position in each function of the call stack, up to the innermost generator, which is the method."""
    positions = []
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        code = frame.f_code
        positions.append((code.co_filename, code.co_firstlineno, frame.f_lasti))
        if code.co_flags & inspect.CO_GENERATOR:
            break
    return tuple(positions)
