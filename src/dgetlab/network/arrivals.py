"""The arrivals of an asynchronous method: their order under the clock, and their costs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgetlab.compiled.rng import RandomStreams
from dgetlab.core.arrays import Floats, Integers
from dgetlab.core.clock import Clock
from dgetlab.core.control import RunControl
from dgetlab.core.costs import CostCounter
from dgetlab.core.errors import ContractError
from dgetlab.network.timeline import Timeline
lazy from dgetlab.compiled.events import build_tournament_tree, fill_arrivals

CHUNK_ARRIVALS = 128  # computed by one kernel call
UNIT_CLOCK = Clock(gradient=1.0)  # orders the arrivals of a run without a clock

type NodeIndex = tuple[Integers, Integers]


class Arrival(NamedTuple):
    """The node that has finished its job, in each lane.

    Attributes:
        node: Its number, of shape (lanes,).
        index: Selects it from an array of shape (lanes, nodes, width), as an array of shape (lanes, 1, width).
        staleness: The number of other arrivals since it started the job, of shape (lanes, 1, 1).
        neighbor_index: Like `index`, for a uniformly drawn neighbour. It is `index` unless the run is `pairwise`.
    """

    node: Integers
    index: NodeIndex  # type: ignore[assignment]  # it hides the method of a tuple
    staleness: Integers
    neighbor_index: NodeIndex


class ArrivalQueue:
    """The endless arrivals of one group of lanes. Each is charged one round and two messages.

    Args:
        seeds: One seed per lane.
        gradient_counts: The row gradients of one job, for each node.
        message_bits: The size of one message.
        adjacency: The graph on which a node exchanges with one neighbour, or None for a server.
        costs: The counter to charge. Its timeline, if any, orders the arrivals.
        control: Counts each arrival as one call.
    """

    def __init__(
        self,
        seeds: Sequence[int],
        gradient_counts: Integers,
        message_bits: int,
        adjacency: sp.csr_array | None,
        costs: CostCounter,
        control: RunControl,
    ) -> None:
        self._gradient_counts = gradient_counts
        self._message_bits = message_bits
        self._adjacency = adjacency
        self._costs = costs
        self._control = control
        self._neighbor_streams = RandomStreams(seeds, "neighbors")
        timeline = costs.timeline
        self._timeline = (
            timeline
            if isinstance(timeline, Timeline)
            else Timeline(UNIT_CLOCK, seeds, len(gradient_counts), 1)
        )
        # A server replies after the upload, whereas two neighbours send at the same time.
        trip_count = 2 if adjacency is None else 1
        self._message_seconds = trip_count * self._timeline.clock.compute_message_seconds(message_bits)
        self._compute_seconds = gradient_counts * self._timeline.mean_gradient_seconds
        finish_times = self._timeline.start_jobs(gradient_counts) + self._message_seconds
        self._tree = build_tournament_tree(finish_times)
        self._read_iterations = np.zeros(finish_times.shape, np.int64)
        self._arrival_count = 0

    def __iter__(self) -> Iterator[Arrival]:
        costs = self._costs
        lanes = np.arange(len(self._tree))[:, None]
        is_uniform = (self._gradient_counts == self._gradient_counts[0]).all()
        uniform_count = int(self._gradient_counts[0])
        # A single node has no neighbour to send to.
        arrival_bits = (
            0 if self._adjacency is not None and not self._adjacency.nnz else 2 * self._message_bits
        )
        while True:
            nodes, arrival_seconds, staleness = self._compute_chunk()
            neighbors = self._draw_neighbors(nodes)
            pairs = np.stack([nodes, neighbors], axis=2)
            columns = (nodes[:, :, None], neighbors[:, :, None], staleness[:, :, None, None], pairs)
            for node, seconds, node_column, neighbor_column, staleness_column, pair in zip(
                nodes, arrival_seconds, *columns, strict=True
            ):
                self._control.count_call()
                self._timeline.arrival_seconds = seconds
                costs.staleness = staleness_column
                costs.arrival_index = (lanes, pair)
                costs.rounds = costs.rounds + 1
                costs.bits = costs.bits + arrival_bits
                if self._adjacency is None:
                    costs.server_rounds = costs.server_rounds + 1
                expected_total = costs.gradients + (
                    uniform_count if is_uniform else self._gradient_counts[node]
                )
                yield Arrival(node, (lanes, node_column), staleness_column, (lanes, neighbor_column))
                is_different = costs.gradients != expected_total
                if is_different is not False and np.any(is_different):
                    raise ContractError(
                        "each arrival must compute exactly the `gradients` that were passed to network.arrivals, "
                        "because they determine its time. Call oracle.node_gradient for `arrival.node` only."
                    )

    def _compute_chunk(self) -> tuple[Integers, Floats, Integers]:
        shape = (CHUNK_ARRIVALS, len(self._tree))
        outputs = (np.empty(shape, np.int64), np.empty(shape), np.empty(shape, np.int64))
        fill_arrivals(
            self._tree,
            self._read_iterations,
            self._arrival_count,
            self._compute_seconds,
            self._message_seconds,
            self._timeline.draw_slowdowns(CHUNK_ARRIVALS, None),
            *outputs,
        )
        self._arrival_count += CHUNK_ARRIVALS
        return outputs

    def _draw_neighbors(self, nodes: Integers) -> Integers:
        adjacency = self._adjacency
        if adjacency is None or not adjacency.nnz:
            return nodes
        offsets = adjacency.indptr[nodes]
        degrees = adjacency.indptr[nodes + 1] - offsets
        ranks = (self._neighbor_streams.draw_uniform(CHUNK_ARRIVALS).T * degrees).astype(np.int64)
        return adjacency.indices[offsets + ranks].astype(np.int64)
