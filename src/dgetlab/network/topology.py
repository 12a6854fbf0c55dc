"""The links and mixing weights of each round, and the faults of their messages."""

import copy
import math
from functools import cached_property
from numbers import Real

import networkx as nx
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from dgetlab.core import limits
from dgetlab.core.arrays import Integers, make_read_only_view
from dgetlab.core.errors import InputError
from dgetlab.network.aggregation import Aggregator, WeightedMean
from dgetlab.network.byzantine import Byzantine
from dgetlab.network.delays import Delay, parse_delay
from dgetlab.network.failures import check_burst
from dgetlab.network.graphs import Gossip, Topology
from dgetlab.network.phases import GraphSnapshot, average_phases, build_phases, parse_topology
from dgetlab.network.robust import AggregatorChoice, UnweightedRule, parse_aggregator
from dgetlab.network.rounds import RoundSource, create_round_source
from dgetlab.network.spectral_gap import compute_drawn_rate, compute_link_probabilities, compute_periodic_rate
from dgetlab.network.weights import (
    MAX_DENSE_NODES,
    TOLERANCE,
    MatrixLike,
    compute_contraction,
    compute_lowest_eigenvalue,
    compute_second_modulus,
    copy_read_only,
    describe_imbalance,
    is_symmetric,
    round_eigenvalue,
)


class Network:
    """A graph with mixing weights.

    Args:
        graph: A connected `nx.Graph` or `nx.DiGraph`; a list of them or of mixing matrices, used cyclically with one
            per round, whose union is connected; a `GraphSequence`; or `Gossip(graph)`. Edge attributes and self-loops
            are ignored. Nodes with numbers as names hold the shards in the order of those numbers, and other nodes in
            the graph's own order. With a matrix as `weights`, the graph's own order holds unless the nodes are
            0 … m − 1. A matrix whose labels are the nodes' names is matched to them by name.
        weights: "metropolis" (the default), "max_degree", "laplacian", or a matrix that is row stochastic, column
            stochastic or both, up to rounding. By default a directed graph gets uniform weights of each kind.
        drop: The probability that a link fails in a round. Its weight then moves to the diagonal.
        dropout: The probability that a node is offline in a round. It then sends and receives nothing at no cost,
            and its links' weights move to the diagonal. It still computes.
        laziness: Mix with laziness · I + (1 − laziness) · W. This raises W's lowest eigenvalue, which lets many
            methods take a larger step.
        burst: The mean number of rounds for which a failed link stays down. By default failures are independent.
        delay: The age of each received message in iterations, or a pair (low, high) from which it is drawn
            uniformly for each link and round.
        noise: The standard deviation of the Gaussian noise that is added to each entry of a message.
        byzantine: The nodes that send an attack instead of their messages.
        aggregator: How a node or the server combines messages: "mean" (the default), "median", "trimmed_mean",
            "geometric_median", "clipped_gossip", an instance such as `TrimmedMean(2)`, or a function from an array
            of shape (messages, width) to one vector.
    """

    def __init__(
        self,
        graph: Topology,
        weights: str | MatrixLike | None = None,
        drop: float = 0.0,
        dropout: float = 0.0,
        laziness: float = 0.0,
        *,
        burst: float | None = None,
        delay: Delay = 0,
        noise: float = 0.0,
        byzantine: Byzantine | None = None,
        aggregator: AggregatorChoice = "mean",
    ) -> None:
        _check_probability("drop", drop)
        _check_probability("dropout", dropout)
        check_burst(burst, drop)
        _check_noise(noise)
        if not isinstance(byzantine, Byzantine | None):
            raise InputError(f"byzantine must be a Byzantine(nodes, attack), not {byzantine!r}")
        self.drop = float(drop)
        self.dropout = float(dropout)
        self.burst = burst
        self.delay = parse_delay(delay)
        self.noise = float(noise)
        self.byzantine = byzantine

        self.gossip = isinstance(graph, Gossip)
        sequence = parse_topology(graph)
        self._base_phases, self.directed, self.custom_weights = build_phases(sequence, weights, self.gossip)
        self._snapshots = [GraphSnapshot(item) for item in sequence.graphs if isinstance(item, nx.Graph)]
        self._has_explicit_weights = not (
            weights is None or (isinstance(weights, str) and weights == "metropolis")
        )
        self._rotates = sequence.rotate
        self._is_drawn = sequence.order == "random" and (len(self._base_phases) > 1 or sequence.rotate)
        self.is_random = bool(self.drop or self.dropout or self.gossip or self._is_drawn)
        self.fixed = len(self._base_phases) == 1 and not self.is_random

        union = self._base_phases[0]
        if len(self._base_phases) > 1 or self._rotates:
            union = average_phases(self._base_phases, self._rotates)
        self.adjacency = copy_read_only(union.adjacency)
        self.degrees = make_read_only_view(self.adjacency.sum(axis=1))
        self.nodes = len(self.degrees)
        self.honest_nodes: Integers | None = byzantine.list_honest_nodes(self.nodes) if byzantine else None
        self.aggregator = self._parse_aggregator(aggregator)

        self._members = self._base_phases
        self.symmetric = all(map(is_symmetric, self._matrices))
        # Masking one direction of a link changes either the row sums or the column sums.
        self.is_balanced_under_masking = self.symmetric and not self.directed
        if self.drop or self.dropout:
            self.balanced = self.is_balanced_under_masking
        else:
            self.balanced = not any(map(describe_imbalance, self._matrices))
        self._check_connectivity()
        self._set_laziness(laziness)

    def with_laziness(self, laziness: float) -> Network:
        """Return this network with its laziness replaced by `laziness`."""
        if laziness == self.laziness:
            return self
        network = copy.copy(self)
        network._set_laziness(laziness)
        return network

    @property
    def has_faults(self) -> bool:
        """Whether a received message can differ from the one that its sender computed in this iteration."""
        return bool(self.delay.high or self.noise or self.honest_nodes is not None)

    @property
    def has_plain_messages(self) -> bool:
        """Whether messages arrive unchanged, and are combined by their weighted mean."""
        return not self.has_faults and type(self.aggregator) is WeightedMean

    def check_node_weights(self) -> None:
        """Raise an `InputError` unless a server on this network can weight the nodes unequally."""
        if type(self.aggregator) is not WeightedMean:
            raise InputError(
                f"the aggregator {self.aggregator!r} treats all nodes equally at a server, so it would ignore "
                "node_weights; use equal node weights, or the aggregator 'mean'"
            )

    @cached_property
    def graph(self) -> nx.Graph:
        """A frozen copy of the graph. For a sequence it is the directed graph of all links."""
        graphs = [snapshot.restore() for snapshot in self._snapshots]
        if not graphs or self._rotates:
            return nx.freeze(nx.DiGraph(self.adjacency.T))
        if len(graphs) == 1:
            return nx.freeze(graphs[0])
        return nx.freeze(nx.compose_all([graph.to_directed() for graph in graphs]))

    @property
    def default_weights_name(self) -> str:
        """The name of the weights that this network has if `weights` is omitted."""
        if not self._snapshots:
            return "given"
        return "pairwise" if self.gossip else "even" if self.directed else "metropolis"

    @property
    def only_row_stochastic(self) -> bool:
        """Whether `weights` was a matrix whose rows sum to 1 but whose columns do not."""
        return bool(self.custom_weights and self.custom_weights.stochastic == "row")

    @property
    def notes(self) -> list[str]:
        """Descriptions of the corrections to a matrix of weights, and of honest nodes that attackers separate."""
        notes = self.custom_weights.notes if self.custom_weights else []
        honest_nodes = self.honest_nodes
        if honest_nodes is not None and _count_components(self.adjacency[honest_nodes][:, honest_nodes]) > 1:
            notes.append(
                "Without the Byzantine nodes the graph is disconnected, so only a server joins all others."
            )
        return notes

    @property
    def weights(self) -> sp.csr_array:
        """W of the first round, as a SciPy sparse array, or the mean of W if the graph is drawn in each round.

        Of uniform weights, it is the column-stochastic matrix.
        """
        return copy_read_only(self.phases[0].row if self.only_row_stochastic else self.phases[0].column)

    @cached_property
    def eta(self) -> float:
        """η = ‖W − 11ᵀ/m‖₂, over a whole period for a sequence, and without failures.

        Where W is only column stochastic, η is the second largest modulus of its eigenvalues.
        """
        if self.gossip or self._is_drawn:
            subject = "gossip" if self.gossip else "a random order"
            raise InputError(
                f"η is not defined for {subject}, whose weights are drawn at random; use spectral_gap"
            )
        if self.only_row_stochastic:
            raise InputError(f"η needs weights that preserve the mean, but {self.imbalance}")
        return self._compute_mixing_rate(self._matrices)

    @cached_property
    def spectral_gap(self) -> float:
        """The expected spectral gap per round, which is 1 − η for one graph without failures.

        It is 1 − λ_max(E[PᵀP] − 11ᵀ/m)^(1/2τ), where P is the product of the τ rounds of a period, and the
        expectation is over failures, gossip and drawn graphs. If not every round is doubly stochastic, it is
        1 − |λ₂(E[P])|^(1/τ). Rounds count as independent, even with `burst`, and messages as free of faults.
        """
        if self.fixed:
            return 1 - self._compute_mixing_rate(self._matrices)
        limits.check_limit(MAX_DENSE_NODES, self.nodes, "nodes for the spectral gap of a changing network")
        gossip_link_count = self.adjacency.nnz // 2 if self.gossip else 0
        probabilities = compute_link_probabilities(self.drop, self.dropout, gossip_link_count)
        if not self.balanced:
            phases = [phase.make_lazy(1 - probabilities.single) for phase in self.phases]
            matrices = [phase.row if self.only_row_stochastic else phase.column for phase in phases]
            rate = self._compute_second_modulus(matrices) ** (1 / len(matrices))
        elif self._is_drawn:
            rate = compute_drawn_rate(self._matrices, probabilities, self._rotates)
        else:
            rate = compute_periodic_rate(self._matrices, probabilities)
        return 1 - round_eigenvalue(rate)

    @property
    def imbalance(self) -> str | None:
        """A description of how a matrix passed as `weights` fails to be doubly stochastic, or None."""
        custom_weights = self.custom_weights
        if not custom_weights or custom_weights.stochastic == "doubly":
            return None
        details = describe_imbalance(custom_weights.matrix)
        return f"the matrix is only {custom_weights.stochastic} stochastic: {details}"

    @cached_property
    def lowest_eigenvalue(self) -> float:
        """λ_min of a symmetric W."""
        return compute_lowest_eigenvalue(self.weights)

    @cached_property
    def round_source(self) -> RoundSource:
        """The operators of the rounds, which all channels on this network share."""
        return create_round_source(
            self._members,
            self.directed,
            self.laziness,
            is_gossip=self.gossip,
            is_drawn=self._is_drawn,
            rotate=self._rotates,
        )

    @property
    def _matrices(self) -> list[sp.sparray]:
        """W of each graph of the sequence."""
        return [phase.row if self.only_row_stochastic else phase.column for phase in self._members]

    def _parse_aggregator(self, choice: AggregatorChoice) -> Aggregator:
        attacker_count = 0 if self.honest_nodes is None else self.nodes - len(self.honest_nodes)
        aggregator = parse_aggregator(choice, attacker_count)
        if isinstance(aggregator, UnweightedRule) and self._has_explicit_weights:
            raise InputError(f"the aggregator {choice!r} treats all neighbours equally; omit `weights`")
        return aggregator

    def _set_laziness(self, laziness: float) -> None:
        """Laziness preserves symmetry and the sums of rows and columns, but changes the eigenvalues."""
        _check_probability("laziness", laziness)
        self.laziness = float(laziness)
        self._members = [phase.make_lazy(self.laziness) for phase in self._base_phases]
        # The phases of one period. A random order has the period 1, and its phase holds the mean weights.
        self.phases = [average_phases(self._members, self._rotates)] if self._is_drawn else self._members
        for cached_name in "eta", "spectral_gap", "lowest_eigenvalue", "round_source":
            vars(self).pop(cached_name, None)
        self._check_mixing()

    def _compute_mixing_rate(self, matrices: list[sp.sparray]) -> float:
        if any(map(describe_imbalance, matrices)):
            return self._compute_second_modulus(matrices)
        return compute_contraction(matrices)

    def _compute_second_modulus(self, matrices: list[sp.sparray]) -> float:
        if self.only_row_stochastic:
            matrices = [matrix.T for matrix in reversed(matrices)]
        return compute_second_modulus(matrices)

    def _check_connectivity(self) -> None:
        component_count = _count_components(self.adjacency)
        if component_count > 1:
            connectivity = "strongly connected" if self.directed else "connected"
            scope = " over its period" if len(self._base_phases) > 1 else ""
            raise InputError(
                f"the graph is disconnected: it must be {connectivity}{scope}, but has {component_count} components"
            )

    def _check_mixing(self) -> None:
        min_weight = TOLERANCE + (2 * self.custom_weights.correction if self.custom_weights else 0)
        # Positive weights on all links and the diagonal imply η < 1, so a large graph needs no eigenvalues.
        if self.gossip or all(
            (matrix > min_weight).nnz == phase.adjacency.nnz + self.nodes
            for matrix, phase in zip(self._matrices, self._members, strict=True)
        ):
            return
        nonzero_pattern = sum(abs(matrix) > min_weight for matrix in self._matrices)
        if not self._rotates and (component_count := _count_components(nonzero_pattern)) > 1:
            raise InputError(
                f"the weights do not mix: their non-zero entries form {component_count} components instead of 1, "
                "so η = 1"
            )
        eta = 1 - self.spectral_gap if self._is_drawn else self._compute_mixing_rate(self._matrices)
        if eta >= 1 - min_weight:
            raise InputError(
                f"the weights do not mix: η = {eta:.6g}, and it must be below 1. Use metropolis weights."
            )


def _check_probability(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) < 1):
        raise InputError(f"{name} must be at least 0 and below 1, not {value!r}")


def _check_noise(noise: object) -> None:
    if not (isinstance(noise, Real) and 0 <= float(noise) < math.inf):
        raise InputError(f"noise must be a finite standard deviation of at least 0, not {noise!r}")


def _count_components(adjacency: sp.sparray) -> int:
    return connected_components(adjacency, connection="strong", return_labels=False)
