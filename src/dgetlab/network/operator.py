"""A matrix on a graph's links, in the layout of the mixing kernels."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp

from dgetlab.compiled import mixing
from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.network.lane_operator import Inbox, LaneOperator, LinkLayout, compute_link_keys

_ALL_LINKS = np.empty((0, 0), bool)  # the kernels read an empty mask as all true
_NO_LINK = -1  # the link index of a diagonal entry


class MixingOperator:
    """A sparse matrix with an entry for each link and for the diagonal.

    A `link_mask` has the shape (lanes, link_count) and is true where a link delivers. None selects all links.
    The weight of a masked link moves to the diagonal.

    Args:
        matrix: The weights, of shape (nodes, nodes). Entry (i, j) weights the message from node j to node i.
        adjacency: The graph's adjacency matrix, with the same shape and convention.
        is_directed: If false, both directions of an edge are one link, and fail together.
        preserves_column_sums: Move a masked weight to the sender's diagonal entry instead of the receiver's.
        laziness: The laziness of the network's weights, or None for a matrix that a method has supplied.
    """

    def __init__(
        self,
        matrix: sp.sparray,
        adjacency: sp.sparray,
        is_directed: bool,
        preserves_column_sums: bool = False,
        laziness: float | None = None,
    ) -> None:
        node_count = adjacency.shape[0]
        pattern = sp.csr_array(adjacency + sp.eye_array(node_count))
        pattern.sort_indices()
        receivers, senders = (indices.astype(np.int64) for indices in pattern.tocoo().coords)
        self._row_starts = pattern.indptr.astype(np.int64)
        self._senders = senders

        # The kernel reads BSR blocks of MIX_BLOCK_ROWS × 1 entries, padded with zeros.
        row_groups, rows_in_block = np.divmod(receivers, mixing.MIX_BLOCK_ROWS)
        block_keys, block_indices = np.unique(row_groups * node_count + senders, return_inverse=True)
        block_row_groups, self._block_senders = np.divmod(block_keys, node_count)
        self._block_starts = np.append(0, np.bincount(block_row_groups).cumsum())
        self._entry_offsets = block_indices * mixing.MIX_BLOCK_ROWS + rows_in_block
        self._block_values = np.zeros((1, len(block_keys) * mixing.MIX_BLOCK_ROWS))
        self._block_values[0, self._entry_offsets] = sp.csr_array(matrix)[receivers, senders]

        is_link = receivers != senders
        entry_keys = compute_link_keys(receivers, senders, node_count, is_directed)
        link_keys, link_indices = np.unique(entry_keys[is_link], return_inverse=True)
        self._entry_links = np.full(len(receivers), _NO_LINK)
        self._entry_links[is_link] = link_indices
        self._link_endpoints = np.divmod(link_keys, node_count)
        diagonal_offsets = self._entry_offsets[~is_link]
        self._fallback_offsets = diagonal_offsets[senders if preserves_column_sums else receivers]
        link_starts = self._row_starts - np.arange(node_count + 1)
        self._layout = LinkLayout(link_starts, is_directed, preserves_column_sums, laziness)
        self.link_keys = link_keys[None]  # identifies each link among those of other operators
        self.link_count = len(link_keys)
        self.directed_link_count = int(is_link.sum())

    def apply(self, x: Floats, link_mask: Mask | None) -> Floats:
        """Return the product of the matrix with each lane of `x`, of shape (lanes, nodes, width)."""
        block_values = self._block_values if link_mask is None else self._mask_block_values(link_mask)
        product = np.empty(x.shape)
        mixing.mix(self._block_starts, self._block_senders, block_values, x, product)
        return product

    def bind_kernel(self) -> Callable[[Floats, Floats], None]:
        """Return a function of (x, out) that is `apply` over all links, for contiguous float64 arrays only."""
        return partial(mixing.get_mix_kernel(), self._block_starts, self._block_senders, self._block_values)

    def gather(self, messages: Floats, link_mask: Mask | None) -> Inbox:
        """Return what each node receives of `messages`, of shape (lanes, nodes, width), ordered by sender."""
        return self.resolve(link_mask).gather(messages, None)

    def resolve(self, link_mask: Mask | None) -> LaneOperator:
        """Return the matrix of each lane as a list of the messages that it delivers."""
        operator, link_indices = self._lane_form
        return operator if link_mask is None else operator.resolve(link_mask.take(link_indices, axis=1))

    def count_messages(self, link_mask: Mask | None) -> int | Integers:
        """Return the number of messages that each lane sends."""
        if link_mask is None:
            return self.directed_link_count
        return link_mask.sum(axis=1) * (1 if self._layout.is_directed else 2)

    def select_links(self, node_mask: Mask) -> Mask:
        """Return the link mask of the links with both endpoints in `node_mask`, of shape (lanes, nodes)."""
        first_nodes, second_nodes = self._link_endpoints
        return node_mask.take(first_nodes, axis=1) & node_mask.take(second_nodes, axis=1)

    def compute_finish_times(self, ready_times: Floats, delays: Floats, link_mask: Mask | None) -> Floats:
        """Return the time at which each node has received all of its messages.

        Args:
            ready_times: The time at which each node sends, of shape (lanes, nodes, clocks).
            delays: The duration of one message, of shape (clocks,).
            link_mask: The links that deliver.
        """
        finish_times = np.empty(ready_times.shape)
        if link_mask is None:
            link_mask = _ALL_LINKS
        mixing.compute_finish_times(
            self._row_starts, self._senders, self._entry_links, link_mask, delays, ready_times, finish_times
        )
        return finish_times

    @cached_property
    def _lane_form(self) -> tuple[LaneOperator, Integers]:
        """This matrix as a `LaneOperator`, and the index in a `link_mask` of each of its directed links."""
        is_link = self._entry_links != _NO_LINK
        values = self._block_values[0, self._entry_offsets]
        operator = LaneOperator(
            self._layout, self._senders[is_link][None], values[is_link][None], values[~is_link][None]
        )
        return operator, self._entry_links[is_link]

    def _mask_block_values(self, link_mask: Mask) -> Floats:
        values = self._block_values[0]
        masked_values = np.empty((len(link_mask), len(values)))
        mixing.mask_link_weights(
            values, self._entry_offsets, self._entry_links, self._fallback_offsets, link_mask, masked_values
        )
        return masked_values


type Operator = MixingOperator | LaneOperator
