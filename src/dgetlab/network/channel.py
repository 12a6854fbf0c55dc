"""A method's only access to other nodes. Each round is encoded, transmitted and aggregated."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import overload

import networkx as nx
import numpy as np
import scipy.sparse as sp

from dgetlab.core.arrays import FLOAT64, Floats, Integers, Mask, check_iterate_array, make_read_only_view
from dgetlab.core.control import RunControl
from dgetlab.core.costs import CostCounter
from dgetlab.core.errors import ContractError, InputError, RunWarning
from dgetlab.core.selection import ALL_PARTICIPANTS, Selection, parse_mask
from dgetlab.network.aggregation import Aggregator, WeightedMean
from dgetlab.network.arrivals import Arrival, ArrivalQueue
from dgetlab.network.compressors import BITS_PER_FLOAT, Compressor
from dgetlab.network.delivery import Delivery, MatrixChoice
from dgetlab.network.lane_operator import Inbox
from dgetlab.network.links import LinkSchedule, RoundState
from dgetlab.network.messages import NO_COMPRESSION, MessageEncoder, MessageTransform, count_uncompressed_bits
from dgetlab.network.operator import MixingOperator
from dgetlab.network.sampling import NodeSampler
from dgetlab.network.topology import Network
from dgetlab.network.weights import MatrixLike, copy_read_only, validate_edge_matrix

type Arrays = tuple[Floats, ...]
type Pair = tuple[Floats, Floats]
type Using = MatrixChoice | MatrixLike | tuple[MatrixChoice | MatrixLike, ...]


class Channel:
    """The `network` argument of a method. It also exposes the properties of the `Network`, read-only.

    Every array has the shape (lanes, nodes, width), for any width. `where` and `among` hold one boolean per lane, or
    per lane and node. Only those that are true participate in the round and are charged for it.
    """

    def __init__(
        self,
        network: Network,
        seeds: Sequence[int],
        costs: CostCounter | None = None,
        control: RunControl | None = None,
        *,
        transform: MessageTransform | None = None,
        aggregator: Aggregator | None = None,
        node_weights: Floats | None = None,
        isolated: bool = False,
    ) -> None:
        """Create the channel of one group of lanes.

        Args:
            network: The graphs, weights and failure rates.
            seeds: One seed per lane.
            costs: The counter to charge. By default, a new one.
            control: Limits and cancels the calls. By default, a new one.
            transform: The encoding stage. By default, `MessageEncoder(seeds)`.
            aggregator: The aggregation stage. By default, `network.aggregator`.
            node_weights: Each node's weight in the server's mean, of shape (nodes,). The channel then has no rounds
                on the graph. By default the weights are equal.
            isolated: Charge every round, but deliver no message.
        """
        self.costs = costs or CostCounter()
        self.control = control or RunControl()
        self._network = network
        self._seeds = seeds
        self._shape = (len(seeds), network.nodes)
        self._sampler = NodeSampler(network.nodes, seeds)
        self._transform = transform or MessageEncoder(seeds)
        self._links = LinkSchedule(network, seeds, self.costs, self.control)
        self.node_weights = None if node_weights is None else make_read_only_view(node_weights)
        if node_weights is not None:
            network.check_node_weights()
            aggregator = aggregator or WeightedMean(node_weights)
        self._delivery = Delivery(network, seeds, self.control, aggregator or network.aggregator, isolated)
        self._should_warn_in_gather = type(network.aggregator) is not WeightedMean
        self._has_plain_delivery = network.has_plain_messages and not (transform or aggregator or isolated)
        self._has_fast_path = self._has_plain_delivery and self._links.static_operator is not None
        self._message_shape: tuple[int, ...] = ()  # the latest valid one

    @property
    def nodes(self) -> int:
        return self._network.nodes

    @cached_property
    def graph(self) -> nx.Graph:
        return nx.freeze(self._network.graph.copy())

    @cached_property
    def adjacency(self) -> sp.csr_array:
        return copy_read_only(self._network.adjacency)

    @cached_property
    def weights(self) -> sp.csr_array:
        return self._network.weights

    @property
    def degrees(self) -> Floats:
        return self._network.degrees

    @property
    def eta(self) -> float:
        return self._network.eta

    @property
    def lowest_eigenvalue(self) -> float:
        return self._network.lowest_eigenvalue

    @overload
    def mix(self, x: Floats, /, *, using: Using = None, where: Mask | None = None) -> Floats: ...
    @overload
    def mix(self, x: Floats, y: Floats, /, *, using: Using = None, where: Mask | None = None) -> Pair: ...
    @overload
    def mix(self, *arrays: Floats, using: Using = None, where: Mask | None = None) -> Arrays: ...
    def mix(self, *arrays: Floats, using: Using = None, where: Mask | None = None) -> Floats | Arrays:
        """Run one round on the graph, in which all `arrays` are sent together.

        Args:
            using: Replaces W by the "row"- or "column"-stochastic weights, or by a matrix on the graph's edges,
                preferably prepared once with `operator`. A tuple gives one for each array.
            where: An excluded lane keeps x. An excluded node loses its links for this round, and their weights
                move to the diagonal.

        Returns:
            The product W x for one array x, and a tuple of such products for several.
        """
        if using is None and where is None and self._has_fast_path:
            # The default stages are fused here, because interpreter overhead dominates with small batches.
            results = []
            element_count = 0
            for x in arrays:
                x = np.ascontiguousarray(x, FLOAT64)
                if x.shape != self._message_shape:
                    self._prepare_fast_path(x)
                product = np.empty(self._message_shape)
                self._mix_kernel(x, product)
                results.append(product)
                element_count += self._message_shape[2]
            self._links.advance_round(BITS_PER_FLOAT * element_count, ALL_PARTICIPANTS)
            return results[0] if len(results) == 1 else tuple(results)
        choices: list[MatrixChoice]
        if isinstance(using, tuple):
            choices = [self._prepare_matrix(choice) for choice, _ in zip(using, arrays, strict=True)]
        else:
            choices = [None if using is None else self._prepare_matrix(using)] * len(arrays)
        participants = ALL_PARTICIPANTS if where is None else self._parse_graph_mask(where)
        messages, states = self._transmit([self._check_array(x) for x in arrays], None, participants)
        results = self._delivery.aggregate_on_graph(messages, states, participants, choices)
        return tuple(results) if len(results) > 1 else results[0]

    def gather(self, x: Floats, where: Mask | None = None) -> Inbox:
        """Run one round on the graph, and return the messages that each node receives instead of their aggregate.

        The round has the cost, the failures, the delays, the noise and the attacks of `mix`.

        Args:
            where: As for `mix`. An excluded lane or node receives nothing.

        Returns:
            A named tuple. `messages` has the shape (lanes, nodes, max_degree, width), and is 0 where `is_received`,
            of shape (lanes, nodes, max_degree), is false. `weights` has each message's entry of W in that shape,
            and `self_weights` the diagonal of W, of shape (lanes, nodes).
        """
        if self._should_warn_in_gather:
            self._should_warn_in_gather = False
            message = (
                f"network.gather does not apply the aggregator {self._network.aggregator!r}, so the option has no "
                "effect on those rounds; use network.mix, or the aggregator 'mean'"
            )
            warnings.warn(message, RunWarning, stacklevel=1)
        participants = ALL_PARTICIPANTS if where is None else self._parse_graph_mask(where)
        (messages,), states = self._transmit([self._check_array(x)], None, participants)
        return self._delivery.gather_on_graph(messages, states, participants)

    @overload
    def send(
        self, u: Floats, compressor: Compressor | None, where: Mask | None = None, *, increments: bool = False
    ) -> Pair: ...
    @overload
    def send(
        self, u: Arrays, compressor: Compressor | None, where: Mask | None = None, *, increments: bool = False
    ) -> tuple[Pair, ...]: ...
    def send(
        self,
        u: Floats | Arrays,
        compressor: Compressor | None,
        where: Mask | None = None,
        *,
        increments: bool = False,
    ) -> Pair | tuple[Pair, ...]:
        """Run one round of compressed messages on the graph.

        Args:
            compressor: Q, or None for no compression.
            where: One boolean per lane. An excluded lane sends nothing, so its results are zero.
            increments: The receivers accumulate the messages, so a delay must deliver each one exactly once.

        Returns:
            The pair (Q(u), W Q(u)), or one such pair for each array if `u` is a tuple.
        """
        self._check_static("compression")
        participants = parse_mask(where, *self._shape)
        if participants.nodes is not None:
            raise ContractError(
                "send takes one boolean per lane as `where`, not one per lane and node, "
                "because all neighbours need every message"
            )
        compressor = NO_COMPRESSION if compressor is None else compressor
        messages, states = self._transmit(self._check_arrays(u), compressor, participants)
        results = self._delivery.aggregate_on_graph(
            messages, states, participants, [None] * len(messages), increments
        )
        pairs = list(zip(messages, results, strict=True))
        return tuple(pairs) if isinstance(u, tuple) else pairs[0]

    @overload
    def average(self, x: Floats, among: Mask | None = None, *, increments: bool = False) -> Floats: ...
    @overload
    def average(self, x: Arrays, among: Mask | None = None, *, increments: bool = False) -> Arrays: ...
    def average(
        self, x: Floats | Arrays, among: Mask | None = None, *, increments: bool = False
    ) -> Floats | Arrays:
        """Run one round through a server.

        Args:
            among: The nodes that are averaged. Each is charged one upload and one download. A lane in which no
                node participates keeps x and is not charged.
            increments: As for `send`.

        Returns:
            The mean over those nodes in every node's row, or one such array for each array if `x` is a tuple.
        """
        participants = parse_mask(among, *self._shape, "among")
        arrays = self._check_arrays(x)
        messages, message_bits = self._transform.encode(arrays, None, participants)
        self._links.advance_server_round(message_bits, message_bits, participants)
        means = self._delivery.aggregate_at_server(messages, participants, messages, increments)
        return tuple(means) if isinstance(x, tuple) else means[0]

    @overload
    def upload(
        self, u: Floats, compressor: Compressor | None, among: Mask | None = None, *, increments: bool = False
    ) -> Pair: ...
    @overload
    def upload(
        self, u: Arrays, compressor: Compressor | None, among: Mask | None = None, *, increments: bool = False
    ) -> tuple[Pair, ...]: ...
    def upload(
        self,
        u: Floats | Arrays,
        compressor: Compressor | None,
        among: Mask | None = None,
        *,
        increments: bool = False,
    ) -> Pair | tuple[Pair, ...]:
        """Run one round through a server, with compressed uploads and an uncompressed download.

        Args:
            compressor: Q, or None for no compression.
            among: The nodes that upload and are averaged. For the others Q(u) is zero.
            increments: As for `send`.

        Returns:
            The pair of Q(u) and its mean, or one such pair for each array if `u` is a tuple.
        """
        participants = parse_mask(among, *self._shape, "among")
        compressor = NO_COMPRESSION if compressor is None else compressor
        messages, upload_bits = self._transform.encode(self._check_arrays(u), compressor, participants)
        self._links.advance_server_round(upload_bits, count_uncompressed_bits(messages), participants)
        means = self._delivery.aggregate_at_server(messages, participants, [0] * len(messages), increments)
        pairs = list(zip(messages, means, strict=True))
        return tuple(pairs) if isinstance(u, tuple) else pairs[0]

    def arrivals(self, x: Floats, gradients: int | Integers, *, pairwise: bool = False) -> Iterator[Arrival]:
        """Start a job on every node, and yield each node when it finishes. It then starts its next job.

        The method must declare `needs = Needs(asynchronous=True)`, and can run no other round afterwards. Each
        arrival is one round, with one message in each direction. Without a clock, every row gradient takes the same
        time and messages take none.

        Args:
            x: An array whose last axis has the length of a message.
            gradients: The row gradients of one job, as one integer or one per node. The method must compute exactly
                these in the body of its loop, with `oracle.node_gradient`.
            pairwise: A node exchanges with a random neighbour, and not with a server.
        """
        if self.costs.staleness is None:
            raise ContractError(
                "a method that calls network.arrivals must declare `needs = Needs(asynchronous=True)`"
            )
        if not self._has_plain_delivery:
            raise InputError("network.arrivals cannot apply delays, noise, attacks or an aggregator")
        is_integer = np.issubdtype(np.asarray(gradients).dtype, np.integer)
        if not is_integer or np.shape(gradients) not in ((), (self.nodes,)) or np.min(gradients) < 1:
            raise ContractError(f"gradients must be one positive integer, or one per node, not {gradients!r}")
        if pairwise and not (self._network.fixed and not self._network.directed):
            raise InputError("pairwise arrivals need a static undirected graph with reliable links")
        self._links.close()
        gradient_counts = np.broadcast_to(gradients, self.nodes).astype(np.int64, casting="same_kind")
        adjacency = self._network.adjacency if pairwise else None
        message_bits = BITS_PER_FLOAT * x.shape[-1]
        return iter(
            ArrivalQueue(self._seeds, gradient_counts, message_bits, adjacency, self.costs, self.control)
        )

    def sample(self, share: float) -> Mask:
        """Draw the fraction `share` of the nodes in each lane, at no cost.

        The node count is rounded to the nearest integer, with halves rounded up, and is at least 1.

        Returns:
            Booleans of shape (lanes, nodes).
        """
        self.control.count_call()
        return self._sampler.draw_mask(share)

    def operator(self, matrix: MatrixLike) -> MixingOperator:
        """Validate a matrix of shape (nodes, nodes) on the graph's edges, and prepare it for `mix(..., using=)`."""
        self._check_static("mixing with a custom matrix")
        matrix = validate_edge_matrix(matrix, self.adjacency)
        return MixingOperator(matrix, self.adjacency, self._network.directed)

    def _prepare_fast_path(self, x: Floats) -> None:
        """Validate a new shape of messages. The kernel is bound only now, because binding may compile it."""
        assert self._links.static_operator
        self._message_shape = self._check_array(x).shape
        self._mix_kernel = self._links.static_operator.bind_kernel()

    def _transmit(
        self, arrays: list[Floats], compressor: Compressor | None, participants: Selection
    ) -> tuple[list[Floats], list[RoundState]]:
        """Encode and charge one round on the graph."""
        if self.node_weights is not None:
            raise ContractError(
                "the method mixes on the graph, but was run as a server method, whose mean has the node weights; "
                "declare `uses_server = False`"
            )
        messages, message_bits = self._transform.encode(arrays, compressor, participants)
        return messages, self._links.advance_round(message_bits, participants)

    def _prepare_matrix(self, using: MatrixChoice | MatrixLike) -> MatrixChoice:
        return using if using is None or isinstance(using, str | MixingOperator) else self.operator(using)

    def _parse_graph_mask(self, where: Mask) -> Selection:
        participants = parse_mask(where, *self._shape)
        network = self._network
        if participants.nodes is not None and network.balanced and not network.is_balanced_under_masking:
            raise ContractError(
                "`where` can exclude single nodes only on an undirected graph with symmetric weights; "
                f"pass one boolean per lane, not an array of shape {np.shape(where)}"
            )
        return participants

    def _check_arrays(self, arrays: Floats | Arrays) -> list[Floats]:
        if isinstance(arrays, tuple):
            return [self._check_array(x) for x in arrays]
        return [self._check_array(arrays)]

    def _check_array(self, x: Floats) -> Floats:
        array = np.ascontiguousarray(x, np.float64)
        if array.shape[:-1] == self._shape:
            return array
        return check_iterate_array(array, self._shape + array.shape[-1:])

    def _check_static(self, operation: str) -> None:
        if not self._network.fixed:
            raise InputError(
                f"{operation} needs a static network with reliable links: "
                "use one graph, without drop, dropout or gossip"
            )
