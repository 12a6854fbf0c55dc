"""The channel's transmission stage: each round's weights, the links that deliver, and the costs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dgetlab.compiled.rng import RandomStreams
from dgetlab.core.arrays import Integers, Mask
from dgetlab.core.control import RunControl
from dgetlab.core.costs import CostCounter
from dgetlab.core.errors import ContractError
from dgetlab.core.selection import ALL_PARTICIPANTS, Selection
from dgetlab.network.failures import LinkFailures
from dgetlab.network.operator import Operator
from dgetlab.network.rounds import PeriodicRounds, RoundOperators, RoundSampler
from dgetlab.network.topology import Network


class RoundState(NamedTuple):
    """One round on the graph, for the lanes that are in the same phase of a sequence of graphs."""

    operators: RoundOperators
    lanes: Integers | None  # None selects all lanes
    link_mask: Mask | None  # the links that deliver in each of these lanes; None selects all links


class LinkSchedule:
    """Selects the links of each round, and charges its rounds, bits and simulated seconds.

    A lane that skips a round draws no random numbers, and keeps its phase in a sequence of graphs.

    Args:
        network: The graphs, weights and failure rates.
        seeds: One seed per lane.
        costs: The counter to charge.
        control: Counts each round as one call.

    Attributes:
        static_operator: W if every round uses the same matrix, and otherwise None.
    """

    def __init__(
        self, network: Network, seeds: Sequence[int], costs: CostCounter, control: RunControl
    ) -> None:
        self._network = network
        self._costs = costs
        self._count_round = control.count_call
        self._lane_count = len(seeds)
        self._dropout_streams = RandomStreams(seeds, "dropout")
        self._failures = None
        if network.drop:
            self._failures = LinkFailures(
                network.adjacency, network.directed, network.drop, network.burst, seeds
            )
        self._round_index: int | Integers = 0  # an array once the lanes differ
        source = network.round_source
        self._sampler = None if isinstance(source, PeriodicRounds) else RoundSampler(source, seeds)
        self._phases = source.operators if isinstance(source, PeriodicRounds) else []
        self.static_operator = self._phases[0]["column"] if network.fixed else None
        self._static_round = [RoundState(operators, None, None) for operators in self._phases[:1]]

    def advance_round(self, message_bits: int, participants: Selection) -> list[RoundState]:
        """Charge one round on the graph, in which each message has `message_bits` bits.

        Returns:
            One state for each phase that a participating lane is in.
        """
        self._count_round()
        costs = self._costs
        if participants is ALL_PARTICIPANTS and self.static_operator and not costs.timeline:  # the fast path
            costs.rounds = costs.rounds + 1
            costs.bits = costs.bits + message_bits * self.static_operator.directed_link_count
            return self._static_round
        round_index = self._round_index
        if participants is ALL_PARTICIPANTS and isinstance(round_index, int):
            self._round_index = round_index + 1
            costs.rounds = costs.rounds + 1
            if self._sampler:
                return [self._transmit(self._sampler.draw_operators(None), participants, message_bits)]
            return [self._transmit(self._phases[round_index % len(self._phases)], participants, message_bits)]
        states = [
            self._transmit(operators, phase_participants, message_bits)
            for operators, phase_participants in self._group_by_phase(participants)
        ]
        round_increment = participants.scatter_lanes(1)
        costs.rounds = costs.rounds + round_increment
        self._round_index = self._round_index + round_increment
        return states

    def advance_server_round(self, upload_bits: int, download_bits: int, participants: Selection) -> None:
        """Charge one round through the server, in which each participant sends one message and receives one."""
        self._count_round()
        costs = self._costs
        node_mask = participants.nodes
        participant_count = self._network.nodes if node_mask is None else node_mask.sum(axis=1)
        round_increment = participants.scatter_lanes(1)
        costs.rounds = costs.rounds + round_increment
        costs.server_rounds = costs.server_rounds + round_increment
        costs.bits = costs.bits + participants.scatter_lanes(
            participant_count * (upload_bits + download_bits)
        )
        if costs.timeline:
            costs.timeline.complete_server_round(node_mask, upload_bits, download_bits, participants.lanes)

    def close(self) -> None:
        """Reject all later rounds. They would wait for every node, so they cannot occur between arrivals."""
        self._count_round = _reject_round

    def _group_by_phase(self, participants: Selection) -> list[tuple[RoundOperators, Selection]]:
        if self._sampler:
            return [(self._sampler.draw_operators(participants.lanes), participants)]
        phases = self._phases
        phase_indices = self._round_index % len(phases) if len(phases) > 1 else 0
        if isinstance(phase_indices, int):
            return [(phases[phase_indices], participants)]
        lanes = participants.gather_lanes(np.arange(self._lane_count))
        lane_phases = participants.gather_lanes(phase_indices)
        groups = []
        for phase_index in np.unique(lane_phases):
            is_in_phase = lane_phases == phase_index
            node_mask = None if participants.nodes is None else participants.nodes[is_in_phase]
            group = Selection(lanes[is_in_phase], node_mask, self._lane_count)
            groups.append((phases[phase_index], group))
        return groups

    def _transmit(self, operators: RoundOperators, participants: Selection, message_bits: int) -> RoundState:
        costs = self._costs
        operator = operators["row"]  # both operators have the same links
        link_mask = self._select_sending_links(operator, participants)
        costs.bits = costs.bits + participants.scatter_lanes(
            message_bits * operator.count_messages(link_mask)
        )
        if self._failures:  # after the charge, because a dropped message still costs its bits
            is_delivered = self._failures.draw_link_mask(operator, participants.lanes)
            link_mask = is_delivered if link_mask is None else link_mask & is_delivered
        if costs.timeline:
            costs.timeline.complete_graph_round(operator, link_mask, message_bits, participants.lanes)
        return RoundState(operators, participants.lanes, link_mask)

    def _select_sending_links(self, operator: Operator, participants: Selection) -> Mask | None:
        """Return the mask of the links over which messages are sent, or None for all links."""
        network = self._network
        node_mask = participants.nodes
        if network.dropout:
            is_online = (
                self._dropout_streams.draw_uniform(network.nodes, participants.lanes) >= network.dropout
            )
            node_mask = is_online if node_mask is None else node_mask & is_online
        return None if node_mask is None else operator.select_links(node_mask)


def _reject_round() -> None:
    raise ContractError("a method cannot mix or average after it has called network.arrivals")
