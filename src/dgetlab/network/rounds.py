"""The operators of each round: a repeating sequence, a drawn graph, or one drawn edge."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dgetlab.compiled.rng import RandomStreams
from dgetlab.core import limits
from dgetlab.core.arrays import Integers
from dgetlab.network.lane_operator import NO_SENDER, LaneOperator, LinkLayout
from dgetlab.network.operator import MixingOperator, Operator
from dgetlab.network.phases import Phase

# A round's operators, by the names that `Channel.mix` accepts as `using`: "row" and "column".
type RoundOperators = Mapping[str, Operator]
# The `senders` of a `LaneOperator`, followed by its `weights` and `self_weights` for each of a source's `layouts`.
type Tables = list[NDArray[Any]]

MAX_BLOCK_ROUNDS = 64
MAX_BLOCK_LINKS = 2**14  # over all lanes and rounds of a block, so that it stays in the cache


class PeriodicRounds:
    """The operators of a repeating sequence of graphs."""

    def __init__(self, phases: Sequence[Phase], is_directed: bool, laziness: float) -> None:
        self.operators = [
            {
                "row": MixingOperator(phase.row, phase.adjacency, is_directed, False, laziness),
                "column": MixingOperator(phase.column, phase.adjacency, is_directed, True, laziness),
            }
            for phase in phases
        ]
        self.max_degree = max(1, *(int(phase.adjacency.sum(axis=1).max()) for phase in phases))


class GossipRounds:
    """The outcomes are the edges, so that the time of a round does not depend on their number."""

    salt = "gossip"
    max_degree = 1

    def __init__(self, adjacency: sp.sparray, laziness: float) -> None:
        edges = sp.triu(adjacency, format="csr").sorted_indices().tocoo()
        self._endpoints = np.stack(edges.coords, axis=1).astype(np.int64)
        self._weight = (1 - laziness) / 2
        self.outcome_count = len(self._endpoints)
        self.layouts = [LinkLayout(np.arange(adjacency.shape[0] + 1), is_directed=False, laziness=laziness)]

    def build_tables(self, outcomes: Integers) -> Tables:
        """Return the tables with one row for each of `outcomes`."""
        pairs = self._endpoints[outcomes]
        senders = np.full((len(pairs), self.layouts[0].receiver_count), NO_SENDER)
        senders[np.arange(len(pairs))[:, None], pairs] = pairs[:, ::-1]
        weights = self._weight * (senders >= 0)
        return [senders, weights, 1 - weights]


class DrawnRounds:
    """The outcomes are the `phases`, each with every cyclic shift of the node numbers if `rotate`."""

    salt = "graphs"

    def __init__(self, phases: Sequence[Phase], is_directed: bool, laziness: float, rotate: bool) -> None:
        node_count = phases[0].adjacency.shape[0]
        capacities = np.max([phase.adjacency.count_nonzero(axis=1) for phase in phases], axis=0)
        if rotate:
            capacities[:] = capacities.max()
        indptr = np.append(0, capacities.cumsum())
        limits.check_limit(limits.MAX_ITERATE_ELEMENTS, len(phases) * indptr[-1], "links of all drawn graphs")
        self.max_degree = int(capacities.max())
        self._shift_count = node_count if rotate else 1
        self.outcome_count = len(phases) * self._shift_count
        has_one_matrix = not is_directed and all(phase.row is phase.column for phase in phases)
        names = ["column"] if has_one_matrix else ["column", "row"]
        self.layouts = [LinkLayout(indptr, is_directed, name == "column", laziness) for name in names]
        rows = [_tabulate_phase(phase, names, indptr) for phase in phases]
        self._tables = [np.array(table) for table in zip(*rows, strict=True)]

    def build_tables(self, outcomes: Integers) -> Tables:
        """Return the tables with one row for each of `outcomes`."""
        shift_count = self._shift_count
        if shift_count == 1:
            return [table[outcomes] for table in self._tables]
        phase_indices, shifts = np.divmod(outcomes[:, None], shift_count)
        node_rows = phase_indices * shift_count + (np.arange(shift_count) - shifts) % shift_count
        senders, *weights = (
            table.reshape(self.outcome_count, -1).take(node_rows, axis=0).reshape(len(outcomes), -1)
            for table in self._tables
        )
        return [np.where(senders < 0, NO_SENDER, (senders + shifts) % shift_count), *weights]


def _tabulate_phase(phase: Phase, names: Sequence[str], indptr: Integers) -> Tables:
    """Return one row of each table, for the matrices of `phase` with these `names`."""
    receivers, senders = phase.adjacency.sorted_indices().tocoo().coords
    link_indices = indptr[receivers] + np.arange(len(receivers)) - np.searchsorted(receivers, receivers)
    rows: Tables = [np.full(indptr[-1], NO_SENDER)]
    rows[0][link_indices] = senders
    for name in names:
        matrix = sp.csr_array(getattr(phase, name))
        weights = np.zeros(indptr[-1])
        if len(senders):
            weights[link_indices] = matrix[receivers, senders]
        rows += [weights, matrix.diagonal()]
    return rows


class RoundSampler:
    """Draws each lane's rounds from `source`, a block at a time, which shares the interpreter's overhead.

    A lane's sequence of outcomes depends neither on the size of a block nor on the rounds that it skips.
    """

    def __init__(self, source: GossipRounds | DrawnRounds, seeds: Sequence[int]) -> None:
        self._source = source
        self._streams = RandomStreams(seeds, source.salt)
        self._all_lanes = np.arange(len(seeds))
        round_size = len(seeds) * len(source.layouts[0].receivers)
        self._block_size = min(MAX_BLOCK_ROUNDS, max(1, MAX_BLOCK_LINKS // round_size))
        self._block = self._draw_block(self._all_lanes)
        self._position: int | Integers = 0  # the next round of the block; an array once the lanes differ

    def draw_operators(self, lanes: Integers | None) -> RoundOperators:
        """Return the next round's operators for `lanes`, which holds lane indices or is None for all."""
        position = self._position
        if lanes is None and isinstance(position, int):
            if position == self._block_size:
                self._block = self._draw_block(self._all_lanes)
                position = 0
            self._position = position + 1
            counts, senders, *weights = [table[position] for table in self._block]
        else:
            counts, senders, *weights = self._advance_lanes(self._all_lanes if lanes is None else lanes)
        layouts = self._source.layouts
        column = LaneOperator(layouts[0], senders, weights[0], weights[1], None, counts)
        row = (
            column
            if len(layouts) == 1
            else LaneOperator(layouts[1], senders, weights[2], weights[3], None, counts)
        )
        return {"row": row, "column": column}

    def _advance_lanes(self, lanes: Integers) -> Tables:
        positions = np.broadcast_to(self._position, len(self._all_lanes)).copy()
        exhausted_lanes = lanes[positions[lanes] == self._block_size]
        if len(exhausted_lanes):
            for table, new_rows in zip(self._block, self._draw_block(exhausted_lanes), strict=True):
                table[:, exhausted_lanes] = new_rows
            positions[exhausted_lanes] = 0
        rows = [table[positions[lanes], lanes] for table in self._block]
        positions[lanes] += 1
        self._position = positions
        return rows

    def _draw_block(self, lanes: Integers) -> Tables:
        """Return the message counts and the source's tables, with the leading axes (rounds, lanes)."""
        bounds = np.array([self._source.outcome_count])
        outcomes = self._streams.draw_integers(bounds, self._block_size, lanes)[:, 0]
        tables = self._source.build_tables(outcomes.T.ravel())
        message_counts = (tables[0] >= 0).sum(axis=1)
        return [
            table.reshape(self._block_size, len(lanes), *table.shape[1:])
            for table in (message_counts, *tables)
        ]


type RoundSource = PeriodicRounds | GossipRounds | DrawnRounds


def create_round_source(
    phases: Sequence[Phase],
    is_directed: bool,
    laziness: float,
    *,
    is_gossip: bool,
    is_drawn: bool,
    rotate: bool,
) -> RoundSource:
    """Return the source of the rounds of a network with these `phases`, to which `laziness` has been applied."""
    if any(phase.adjacency.nnz for phase in phases):  # a single node has nothing to draw
        if is_gossip:
            return GossipRounds(phases[0].adjacency, laziness)
        if is_drawn:
            return DrawnRounds(phases, is_directed, laziness, rotate)
    return PeriodicRounds(phases, is_directed, laziness)
