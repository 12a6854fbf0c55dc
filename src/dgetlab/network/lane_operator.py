"""The links of one round, where each lane may have its own senders and weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgetlab.compiled import links
from dgetlab.core import limits
from dgetlab.core.arrays import Floats, Integers, Mask

NO_SENDER = -1


class Inbox(NamedTuple):
    """What each node receives from its neighbours in one round, padded to the largest in-degree.

    Attributes:
        messages: Of shape (lanes, nodes, max_degree, width), and 0 where `is_received` is false.
        is_received: False for padding and for links that do not deliver, of shape (lanes, nodes, max_degree).
        weights: The matrix entry of each message, with the shape of `is_received`, and 0 where that is false.
        self_weights: The diagonal, which includes the weights of masked links, of shape (lanes, nodes).
    """

    messages: Floats
    is_received: Mask
    weights: Floats
    self_weights: Floats


@dataclass(frozen=True, eq=False)
class LinkLayout:
    """The properties of a `LaneOperator` that all lanes and rounds share.

    Args:
        indptr: The index of each receiver's first link, followed by the number of links.
        is_directed: If false, the two directions of an edge fail together.
        preserves_column_sums: Move a masked weight to the sender's diagonal entry instead of the receiver's.
        laziness: The laziness of the network's weights, or None for a matrix that a method has supplied.
    """

    indptr: Integers
    is_directed: bool = True
    preserves_column_sums: bool = False
    laziness: float | None = 0.0

    @property
    def receiver_count(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def receivers(self) -> Integers:
        """The receiver of each link."""
        return np.repeat(np.arange(self.receiver_count), np.diff(self.indptr))

    @cached_property
    def max_degree(self) -> int:
        return int(np.diff(self.indptr).max(initial=1))

    @cached_property
    def _padded_indices(self) -> Integers:
        """The link at each position of each receiver, or the number of links for padding."""
        limits.check_limit(
            limits.MAX_ITERATE_ELEMENTS, self.receiver_count * self.max_degree, "nodes × largest degree"
        )
        indices = self.indptr[:-1, None] + np.arange(self.max_degree)
        return np.where(indices < self.indptr[1:, None], indices, self.indptr[-1])

    def pad[T: np.generic](self, values: NDArray[T], fill_value: float) -> NDArray[T]:
        """Convert `values` from the shape (lanes, links) to (lanes, receivers, max_degree)."""
        padding = np.full((len(values), 1), fill_value, values.dtype)
        return np.concatenate([values, padding], axis=1).take(self._padded_indices, axis=1)

    def sum_by_node(self, values: Floats | Mask, nodes: Integers | None = None) -> Floats:
        """Sum `values`, of shape (lanes, links), by each link's entry of `nodes`, which by default is its receiver."""
        size = len(values) * self.receiver_count
        lane_offsets = np.arange(0, size, self.receiver_count)[:, None]
        indices = lane_offsets + (self.receivers if nodes is None else nodes)
        totals = np.bincount(indices.ravel(), values.ravel(), size)
        return totals.astype(float, copy=False).reshape(-1, self.receiver_count)


class LaneOperator(NamedTuple):
    """A matrix for each lane, with the interface of `MixingOperator`. Each direction of an edge is one link.

    A first axis of length 1 applies to all lanes.

    Attributes:
        senders: Each link's row in `sources`, or NO_SENDER, of shape (lanes, links).
        weights: Each link's weight, of shape (lanes, links). It is ignored where there is no sender.
        self_weights: The diagonal, of shape (lanes, receivers).
        sources: What is received, of shape (lanes, rows, width), if it differs from the nodes' own messages.
        message_counts: The number of senders in each lane, if it is known.
    """

    layout: LinkLayout
    senders: Integers
    weights: Floats
    self_weights: Floats
    sources: Floats | None = None
    message_counts: Integers | None = None

    @property
    def link_count(self) -> int:
        return self.senders.shape[1]

    @property
    def directed_link_count(self) -> int:
        return self.link_count

    @property
    def link_keys(self) -> Integers:
        """The number that identifies each link's edge, of shape (lanes, links)."""
        layout = self.layout
        return compute_link_keys(layout.receivers, self.senders, layout.receiver_count, layout.is_directed)

    def resolve(self, link_mask: Mask | None) -> LaneOperator:
        """Return this operator without the links at which `link_mask` is false, whose weights move to the diagonal."""
        if link_mask is None:
            return self
        layout = self.layout
        lost_weights = np.where(link_mask | (self.senders < 0), 0.0, self.weights)
        nodes = self.senders % layout.receiver_count if layout.preserves_column_sums else None
        self_weights = self.self_weights + layout.sum_by_node(lost_weights, nodes)
        senders = np.where(link_mask, self.senders, NO_SENDER)
        return LaneOperator(layout, senders, self.weights, self_weights, self.sources)

    def with_sources(self, sources: Floats, row_offsets: int | Integers) -> LaneOperator:
        """Return the operator that receives from node j the row j + `row_offsets` of `sources`."""
        senders = np.where(self.senders < 0, NO_SENDER, self.senders + row_offsets)
        return LaneOperator(self.layout, senders, self.weights, self.self_weights, sources)

    def apply(self, x: Floats, link_mask: Mask | None) -> Floats:
        """Return the product of each lane's matrix with `x`, of shape (lanes, receivers, width)."""
        layout, senders, weights, self_weights, sources, _ = self.resolve(link_mask)
        product = np.empty(x.shape)
        sources = x if sources is None else sources
        links.mix_links(layout.indptr, senders, weights, self_weights, sources, x, product)
        return product

    def gather(self, messages: Floats, link_mask: Mask | None) -> Inbox:
        """Return what each node receives of `messages`, of shape (lanes, nodes, width)."""
        layout, senders, weights, self_weights, sources, _ = self.resolve(link_mask)
        lane_count, _, width = messages.shape
        shape = (lane_count, layout.receiver_count, layout.max_degree)
        limits.check_limit(limits.MAX_ITERATE_ELEMENTS, shape[1] * shape[2] * width, "gathered values")
        rows = np.broadcast_to(layout.pad(senders, NO_SENDER), shape)
        is_received = rows >= 0
        received = (messages if sources is None else sources)[np.arange(lane_count)[:, None, None], rows]
        received[~is_received] = 0.0
        padded_weights = np.where(is_received, layout.pad(weights, 0.0), 0.0)
        return Inbox(received, is_received, padded_weights, np.broadcast_to(self_weights, shape[:2]).copy())

    def select_links(self, node_mask: Mask) -> Mask:
        """Return the link mask of the links with both endpoints in `node_mask`, of shape (lanes, nodes)."""
        is_sender = node_mask[np.arange(len(node_mask))[:, None], self.senders]
        return is_sender & node_mask.take(self.layout.receivers, axis=1)

    def count_messages(self, link_mask: Mask | None) -> Integers:
        """Return the number of messages that each lane sends."""
        if link_mask is None and self.message_counts is not None:
            return self.message_counts
        has_sender = self.senders >= 0
        return (has_sender if link_mask is None else has_sender & link_mask).sum(axis=1)

    def compute_finish_times(self, ready_times: Floats, delays: Floats, link_mask: Mask | None) -> Floats:
        """Return the time at which each node has received all of its messages, as `MixingOperator` does."""
        senders = self.layout.pad(self.resolve(link_mask).senders, NO_SENDER)
        arrival_times = ready_times[np.arange(len(ready_times))[:, None, None], senders] + delays
        arrival_times[senders < 0] = 0.0
        return np.maximum(ready_times, arrival_times.max(axis=2))


def compute_link_keys(receivers: Integers, senders: Integers, node_count: int, is_directed: bool) -> Integers:
    """Return a number for each link. Unless `is_directed`, both directions of an edge get the same one."""
    if is_directed:
        return receivers * node_count + senders
    return np.minimum(receivers, senders) * node_count + np.maximum(receivers, senders)
