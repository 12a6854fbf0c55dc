"""Draw the row indices of batches: with replacement, or in epochs that visit each row once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from dgetlab.compiled.rng import RandomStreams
from dgetlab.core.arrays import Integers
from dgetlab.core.sampling import DEFAULT_SAMPLING, Sampling
from dgetlab.core.selection import Selection
lazy from dgetlab.compiled.permutations import fill_epoch_indices

# The limits on the batches that are drawn in advance.
MAX_PREFETCHED_INDICES = 2**14
MIN_PREFETCHED_BATCHES = 8
MAX_PREFETCHED_BATCHES = 256
_ALL_NODES = np.empty((0, 0), bool)


class RowSampler(ABC):
    """Draws row indices for one group of lanes.

    With small batches a call costs more than its indices, so repeated draws of one size are made in advance. Unused
    ones are undone, so the indices are those of separate draws.

    Args:
        sizes: The row count of each lane and node, of shape (lanes, nodes).

    Attributes:
        prefetched: The next draws of `prefetched_batch` rows by all lanes and nodes, in reverse order. Popping one
            is equivalent to `draw_rows`.
    """

    def __init__(self, sizes: Integers) -> None:
        self._sizes = np.array(sizes, order="C")
        self.prefetched: list[Integers] = []
        self.prefetched_batch = 0
        self._prefetch_count = 1  # doubles while the draws are alike

    def draw_rows(self, batch: int, participants: Selection) -> Integers:
        """Return indices of shape (selected lanes, nodes, batch)."""
        if batch != self.prefetched_batch or participants.lanes is not None or participants.nodes is not None:
            self._discard_prefetched()
            self.prefetched_batch = batch
            return self._draw_batch(batch, participants)
        if not self.prefetched:
            max_count = min(MAX_PREFETCHED_BATCHES, MAX_PREFETCHED_INDICES // (self._sizes.size * batch))
            if max_count < MIN_PREFETCHED_BATCHES:
                return self._draw_batch(batch, participants)
            self._prefetch_count = min(2 * self._prefetch_count, max_count)
            batches = self._draw_batches(batch, self._prefetch_count, participants)
            self.prefetched = list(np.ascontiguousarray(batches)[::-1])
        return self.prefetched.pop()

    def draw_node_rows(self, batch: int, node: Integers) -> Integers:
        """Return indices of shape (lanes, 1, batch) for one node of each lane. No other node advances."""
        self._discard_prefetched()
        return self._draw_node_batch(batch, node)

    def _discard_prefetched(self) -> None:
        if self.prefetched:
            self._rewind(len(self.prefetched) * self.prefetched_batch)
            self.prefetched = []
        self._prefetch_count = 1

    @abstractmethod
    def _draw_batch(self, batch: int, participants: Selection) -> Integers:
        """Return the next batch of `participants`."""

    @abstractmethod
    def _draw_node_batch(self, batch: int, node: Integers) -> Integers:
        """Return the next batch of one node in each lane, in a time that does not depend on the other nodes."""

    @abstractmethod
    def _draw_batches(self, batch: int, count: int, participants: Selection) -> Integers:
        """Return the next `count` batches of all lanes and nodes, of shape (count, lanes, nodes, batch)."""

    @abstractmethod
    def _rewind(self, row_count: int) -> None:
        """Undo the last `row_count` draws of every lane and node."""


class ReplacementSampler(RowSampler):
    """Draws rows uniformly and independently. The nodes of a lane share one random stream."""

    def __init__(self, sizes: Integers, seeds: Sequence[int]) -> None:
        super().__init__(sizes)
        self._streams = RandomStreams(seeds, "rows")
        self._all_lanes = np.arange(len(seeds))

    def _draw_node_batch(self, batch: int, node: Integers) -> Integers:
        return self._streams.draw_integers(self._sizes[self._all_lanes, node, None], batch)

    def _draw_batch(self, batch: int, participants: Selection) -> Integers:
        return self._streams.draw_integers(self._sizes, batch, participants.lanes)

    def _draw_batches(self, batch: int, count: int, participants: Selection) -> Integers:
        indices = self._streams.draw_integers(np.tile(self._sizes, count), batch)
        return indices.reshape(len(indices), count, -1, batch).swapaxes(0, 1)

    def _rewind(self, row_count: int) -> None:
        self._streams.rewind(row_count * self._sizes.shape[1])


class EpochSampler(RowSampler):
    """Each node reads the concatenation of its epochs, so the next epoch completes a short last batch."""

    def __init__(self, sizes: Integers, seeds: Sequence[int], sampling: Sampling) -> None:
        super().__init__(sizes)
        self._keys = RandomStreams(seeds, "epochs").draw_uniform(sizes.shape[1]).view(np.uint64)
        self._positions = np.zeros(sizes.shape, np.int64)
        self._all_lanes = np.arange(len(seeds))
        self._shuffles = sampling != "cyclic"
        self._reshuffles = sampling == "reshuffle"

    def _draw_batch(self, batch: int, participants: Selection) -> Integers:
        lanes = self._all_lanes if participants.lanes is None else participants.lanes
        node_mask = _ALL_NODES if participants.nodes is None else participants.nodes
        out = np.empty((len(lanes), self._sizes.shape[1], batch), np.int64)
        fill_epoch_indices(
            self._keys, self._positions, self._sizes, lanes, node_mask, self._shuffles, self._reshuffles, out
        )
        return out

    def _draw_node_batch(self, batch: int, node: Integers) -> Integers:
        lanes = self._all_lanes
        index = (lanes, node, None)
        positions = self._positions[index]
        out = np.empty((len(lanes), 1, batch), np.int64)
        fill_epoch_indices(
            self._keys[index],
            positions,
            self._sizes[index],
            lanes,
            _ALL_NODES,
            self._shuffles,
            self._reshuffles,
            out,
        )
        self._positions[index] = positions
        return out

    def _draw_batches(self, batch: int, count: int, participants: Selection) -> Integers:
        indices = self._draw_batch(count * batch, participants)
        return indices.reshape(*self._sizes.shape, count, batch).transpose(2, 0, 1, 3)

    def _rewind(self, row_count: int) -> None:
        self._positions -= row_count


def create_row_sampler(sampling: Sampling, sizes: Integers, seeds: Sequence[int]) -> RowSampler:
    """Return the sampler of one lane per seed. `sizes` has the shape (nodes,) or (lanes, nodes)."""
    sizes = np.broadcast_to(sizes, (len(seeds), sizes.shape[-1]))
    if sampling == DEFAULT_SAMPLING:
        return ReplacementSampler(sizes, seeds)
    return EpochSampler(sizes, seeds, sampling)
