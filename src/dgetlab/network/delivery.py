"""The last two stages of a round: its faults, and the aggregation of what each node or the server receives."""

from collections.abc import Sequence

import numpy as np

from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.core.control import RunControl
from dgetlab.core.errors import get_choice
from dgetlab.core.selection import Selection
from dgetlab.network.aggregation import Aggregator, WeightedMean
from dgetlab.network.faults import MessageFaults
from dgetlab.network.lane_operator import Inbox
from dgetlab.network.links import RoundState
from dgetlab.network.operator import MixingOperator, Operator
from dgetlab.network.topology import Network

type MatrixChoice = str | MixingOperator | None
# For each array of a round, the operator and the link mask through which the lanes of one `RoundState` receive it.
type Connections = list[tuple[Operator, Mask | None]]


class Delivery:
    """Delivers the encoded messages of one group of lanes. Each array has the shape (lanes, nodes, width).

    Args:
        network: Provides the faults.
        seeds: One seed per lane.
        control: Provides the iteration, and limits the memory of delayed messages.
        aggregator: The aggregation stage.
        is_isolated: Deliver nothing, so that each node keeps only its own vector.
    """

    def __init__(
        self,
        network: Network,
        seeds: Sequence[int],
        control: RunControl,
        aggregator: Aggregator,
        is_isolated: bool,
    ) -> None:
        self._network = network
        self._aggregator = WeightedMean() if is_isolated else aggregator
        self._is_isolated = is_isolated
        self._faults = (
            MessageFaults(network, seeds, control) if network.has_faults and not is_isolated else None
        )
        # Whether a round on the graph is the product with its matrix.
        self._is_product = type(aggregator) is WeightedMean and not (is_isolated or self._faults)
        self._all_nodes = np.ones((len(seeds), network.nodes), bool)

    def aggregate_on_graph(
        self,
        arrays: list[Floats],
        states: list[RoundState],
        participants: Selection,
        choices: list[MatrixChoice],
        increments: bool = False,
    ) -> list[Floats]:
        """Aggregate each lane in its phase, with one of `choices` per array. A lane in no phase keeps its messages."""
        if self._is_product and len(states) == 1 and states[0].lanes is None and not any(choices):
            operators, _, link_mask = states[0]
            return [operators["column"].apply(messages, link_mask) for messages in arrays]
        aggregate = self._aggregator.aggregate_neighbors
        all_connections = self._connect(arrays, states, participants, choices, increments)
        if states and states[0].lanes is None:
            return [
                aggregate(messages, *connection)
                for messages, connection in zip(arrays, all_connections[0], strict=True)
            ]
        results = [messages.copy() for messages in arrays]
        for state, connections in zip(states, all_connections, strict=True):
            for messages, result, connection in zip(arrays, results, connections, strict=True):
                result[state.lanes] = aggregate(messages[state.lanes], *connection)
        return results

    def gather_on_graph(self, messages: Floats, states: list[RoundState], participants: Selection) -> Inbox:
        """Return what each node receives. Its shape is the same in every round."""
        lane_count, node_count, width = messages.shape
        shape = (lane_count, node_count, self._network.round_source.max_degree)
        inbox = Inbox(np.zeros((*shape, width)), np.zeros(shape, bool), np.zeros(shape), np.ones(shape[:2]))
        all_connections = self._connect([messages], states, participants, [None])
        for state, ((operator, link_mask),) in zip(states, all_connections, strict=True):
            lanes = slice(None) if state.lanes is None else state.lanes
            *link_values, inbox.self_weights[lanes] = operator.gather(messages[lanes], link_mask)
            for target, values in zip(inbox, link_values, strict=False):
                target[lanes, :, : values.shape[2]] = values
        return inbox

    def aggregate_at_server(
        self,
        arrays: list[Floats],
        participants: Selection,
        defaults: Sequence[Floats | int],
        increments: bool,
    ) -> list[Floats]:
        """Aggregate the participating lanes of each array, and fill the others with its entry of `defaults`."""
        lanes = participants.lanes
        node_mask = participants.nodes
        if node_mask is None:
            node_mask = self._all_nodes if lanes is None else self._all_nodes[: len(lanes)]
        if self._faults:
            delays = self._faults.draw_delays(self._network.nodes, lanes)
            sent_arrays = self._faults.send(arrays, participants, self._network.nodes if increments else None)
            arrays = [sent.receive_at_server(lanes, delays, node_mask) for sent in sent_arrays]
        elif lanes is not None:
            arrays = [messages[lanes] for messages in arrays]
        results = []
        for messages, default in zip(arrays, defaults, strict=True):
            if self._is_isolated:
                result = messages.copy()
            else:
                result = self._aggregator.aggregate_participants(messages, node_mask)
            results.append(result if lanes is None else participants.scatter_lanes(result, default))
        return results

    def _connect(
        self,
        arrays: list[Floats],
        states: list[RoundState],
        participants: Selection,
        choices: list[MatrixChoice],
        increments: bool = False,
    ) -> list[Connections]:
        link_count = states[0].operators["row"].directed_link_count if increments else None
        sent_arrays = self._faults.send(arrays, participants, link_count) if self._faults else []
        all_connections = []
        for operators, lanes, link_mask in states:
            if self._is_isolated:
                link_mask = self._mask_all_links(operators["row"], lanes)
            chosen_operators = [
                choice
                if isinstance(choice, MixingOperator)
                else get_choice("weights", choice or "column", operators)
                for choice in choices
            ]
            connections: Connections = [(operator, link_mask) for operator in chosen_operators]
            if self._faults:
                delays = self._faults.draw_delays(operators["row"].directed_link_count, lanes)
                connections = [
                    (sent.connect(operator.resolve(link_mask), lanes, delays), None)
                    for sent, operator in zip(sent_arrays, chosen_operators, strict=True)
                ]
            all_connections.append(connections)
        return all_connections

    def _mask_all_links(self, operator: Operator, lanes: Integers | None) -> Mask:
        lane_count = len(self._all_nodes if lanes is None else lanes)
        return np.zeros((lane_count, operator.link_count), bool)
