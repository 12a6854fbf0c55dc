"""The channel's aggregation stage: from the messages that a node receives to its result."""

from typing import Protocol, runtime_checkable

import numpy as np

from dgetlab.compiled.mixing import average_participants
from dgetlab.core.arrays import Floats, Mask
from dgetlab.network.operator import Operator


@runtime_checkable
class Aggregator(Protocol):
    """The interface of the aggregation stage. `Network.aggregator` applies to every round of every method.

    Each function receives only the lanes that participate in the round, which may be none, and must keep them
    independent. It must not modify `messages`, and must return a new float64 array of the same shape, because
    methods update the result in place. Threads share an aggregator, so it must be stateless.
    """

    def aggregate_neighbors(self, messages: Floats, operator: Operator, link_mask: Mask | None) -> Floats:
        """Aggregate a round on the graph, for `Channel.mix` and `Channel.send`.

        Args:
            messages: Each node's message, of shape (lanes, nodes, width).
            operator: The round's matrix. `operator.gather(messages, link_mask)` lists what each node receives.
                It need not be stochastic: ADMM mixes with the adjacency matrix, and xFILTER with the Laplacian.
            link_mask: The links that deliver, of shape (lanes, links), or None for all.

        Returns:
            Each node's result, of shape (lanes, nodes, width).
        """

    def aggregate_participants(self, messages: Floats, node_mask: Mask) -> Floats:
        """Aggregate a round through the server, for `Channel.average` and `Channel.upload`.

        Args:
            messages: Each node's message, of shape (lanes, nodes, width).
            node_mask: The nodes whose messages the server receives, of shape (lanes, nodes). Each lane has at
                least one.

        Returns:
            The server's result in every node's row, of shape (lanes, nodes, width).
        """


class WeightedMean:
    """The default `Aggregator`: W x on the graph, and the participants' mean at the server.

    Args:
        node_weights: Each node's weight at the server, of shape (nodes,). By default they are equal.
    """

    def __init__(self, node_weights: Floats | None = None) -> None:
        self._node_weights = np.array([] if node_weights is None else node_weights, np.float64)

    def aggregate_neighbors(self, messages: Floats, operator: Operator, link_mask: Mask | None) -> Floats:
        return operator.apply(messages, link_mask)

    def aggregate_participants(self, messages: Floats, node_mask: Mask) -> Floats:
        means = np.empty(messages.shape)
        average_participants(messages, node_mask, self._node_weights, means)
        return means
