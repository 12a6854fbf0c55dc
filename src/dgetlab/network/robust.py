"""Aggregators that limit the influence of Byzantine nodes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Annotated

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from dgetlab.compiled import links
from dgetlab.core import limits
from dgetlab.core.arrays import Floats, Mask
from dgetlab.core.errors import InputError, get_choice, get_source_location
from dgetlab.network.aggregation import Aggregator, WeightedMean
from dgetlab.network.lane_operator import NO_SENDER, LaneOperator, LinkLayout
from dgetlab.network.operator import Operator

type VectorRule = Callable[[Floats], ArrayLike]  # from the shape (messages, width) to (width,)
type AggregatorChoice = str | Aggregator | VectorRule


class UnweightedRule(ABC):
    """An `Aggregator` that treats a node's own vector and its received messages as one unweighted set."""

    @abstractmethod
    def compute_centers(self, operator: LaneOperator, sources: Floats, local: Floats) -> Floats:
        """Return each receiver's result, of shape (lanes, receivers, width).

        Args:
            operator: The links that deliver, whose senders are rows of `sources`.
            sources: Of shape (lanes, rows, width).
            local: The receivers' own vectors. It has no rows if the receiver is a server.
        """

    def aggregate_neighbors(self, messages: Floats, operator: Operator, link_mask: Mask | None) -> Floats:
        operator = operator.resolve(link_mask)
        centers = self.compute_centers(operator, _get_sources(operator, messages), messages)
        laziness = operator.layout.laziness
        if laziness is None:
            return _scale_to_matrix(operator, messages, centers)
        return laziness * messages + (1 - laziness) * centers if laziness else centers

    def aggregate_participants(self, messages: Floats, node_mask: Mask) -> Floats:
        no_rows = np.empty((len(messages), 0, messages.shape[2]))
        centers = self.compute_centers(_connect_server(messages, node_mask), messages, no_rows)
        return np.repeat(centers, messages.shape[1], axis=1)


@pydantic.dataclasses.dataclass(frozen=True)
class Median(UnweightedRule):
    """The coordinate-wise median. NaN counts as the largest value."""

    def compute_centers(self, operator: LaneOperator, sources: Floats, local: Floats) -> Floats:
        return _compute_trimmed_means(operator, sources, local, limits.MAX_NODES)


@pydantic.dataclasses.dataclass(frozen=True)
class TrimmedMean(UnweightedRule):
    """The coordinate-wise mean without the `trim` smallest and the `trim` largest values.

    `trim` defaults to the number of Byzantine nodes, and at least 1. If no value would remain, it is the median.
    """

    trim: pydantic.NonNegativeInt | None = None

    def compute_centers(self, operator: LaneOperator, sources: Floats, local: Floats) -> Floats:
        trim = 1 if self.trim is None else min(self.trim, limits.MAX_NODES)
        return _compute_trimmed_means(operator, sources, local, trim)


@pydantic.dataclasses.dataclass(frozen=True)
class GeometricMedian(UnweightedRule):
    """The smoothed Weiszfeld algorithm: from z = 0, take the mean with the weights 1/max(‖u − z‖, `smoothing`).

    It equals the mean if all messages are within `smoothing` of z. A message that is not finite gets no weight.
    """

    iterations: pydantic.PositiveInt = 8
    smoothing: Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)] = 1e-6

    def compute_centers(self, operator: LaneOperator, sources: Floats, local: Floats) -> Floats:
        layout = operator.layout
        lane_count, _, width = sources.shape
        scratch = np.empty(width + 1)
        centers = np.empty((lane_count, layout.receiver_count, width))
        links.compute_geometric_medians(
            layout.indptr, operator.senders, sources, local, self.iterations, self.smoothing, scratch, centers
        )
        return centers


@pydantic.dataclasses.dataclass(frozen=True)
class ClippedGossip:
    """x_i + Σ w_ij clip(x_j − x_i), where clip shortens a vector to the length `radius`.

    By default the radius is the lower median of a node's distances from its received messages. A server has no vector
    of its own, and clips around the coordinate-wise median. A message that is not finite gets no weight.
    """

    radius: pydantic.PositiveFloat | None = None

    def aggregate_neighbors(self, messages: Floats, operator: Operator, link_mask: Mask | None) -> Floats:
        operator = operator.resolve(link_mask)
        layout = operator.layout
        sources = _get_sources(operator, messages)
        distances = np.empty((len(messages), operator.link_count))
        links.measure_distances(layout.indptr, operator.senders, sources, messages, distances)
        is_finite = distances < np.inf
        radii = self.radius or _compute_median_distances(operator, distances)
        factors = np.divide(
            radii, distances, out=is_finite.astype(float), where=is_finite & (distances > radii)
        )
        weights = np.where(operator.senders < 0, 0.0, operator.weights)
        self_weights = operator.self_weights + layout.sum_by_node(weights * (1 - factors))
        senders = np.where(is_finite, operator.senders, NO_SENDER)
        return LaneOperator(layout, senders, weights * factors, self_weights, sources).apply(messages, None)

    def aggregate_participants(self, messages: Floats, node_mask: Mask) -> Floats:
        server = _connect_server(messages, node_mask)
        medians = Median().compute_centers(server, messages, np.empty((len(messages), 0, messages.shape[2])))
        return np.repeat(self.aggregate_neighbors(medians, server, None), messages.shape[1], axis=1)


class FunctionRule(UnweightedRule):
    """Calls a user's `function` for each lane and receiver. A node's own vector is the first row."""

    def __init__(self, function: VectorRule) -> None:
        self._function = function
        self._is_checked = False

    def __repr__(self) -> str:
        return getattr(self._function, "__name__", type(self._function).__name__)

    def compute_centers(self, operator: LaneOperator, sources: Floats, local: Floats) -> Floats:
        indptr = operator.layout.indptr
        centers = np.empty((len(sources), operator.layout.receiver_count, sources.shape[2]))
        senders = np.broadcast_to(operator.senders, (len(sources), operator.link_count))
        for lane, receiver in np.ndindex(centers.shape[:2]):
            rows = senders[lane, indptr[receiver] : indptr[receiver + 1]]
            vectors = np.concatenate([local[lane, receiver : receiver + 1], sources[lane, rows[rows >= 0]]])
            centers[lane, receiver] = self._call_function(vectors)
        return centers

    def _call_function(self, vectors: Floats) -> ArrayLike:
        if not self._is_checked:
            self._check_stateless(vectors.shape)
        center = self._function(vectors)
        if np.shape(center) != vectors.shape[1:]:
            raise InputError(
                f"{get_source_location(self._function)}: an aggregator must return the shape {vectors.shape[1:]} "
                f"for messages of shape {vectors.shape}, not {np.shape(center)}"
            )
        return center

    def _check_stateless(self, shape: tuple[int, ...]) -> None:
        """All nodes and seeds share the function, so its result must depend only on its argument."""
        first, second = np.random.default_rng(0).standard_normal((2, *shape))
        results = [np.array(self._function(vectors.copy())) for vectors in (first, 1e3 * second, first)]
        if not np.array_equal(results[0], results[2], equal_nan=True):
            raise InputError(
                f"{get_source_location(self._function)}: the aggregator returns different results for the same "
                "messages. All nodes and seeds share it, so it must keep no state and draw no random numbers."
            )
        self._is_checked = True


AGGREGATORS: dict[str, type] = {
    "mean": WeightedMean,
    "median": Median,
    "trimmed_mean": TrimmedMean,
    "geometric_median": GeometricMedian,
    "clipped_gossip": ClippedGossip,
}


def parse_aggregator(choice: AggregatorChoice, attacker_count: int) -> Aggregator:
    """Return the aggregator for a name, an instance or a function, on a network with `attacker_count` attackers."""
    if isinstance(choice, str):
        choice = get_choice("aggregator", choice, AGGREGATORS, alternative="a function of your own")()
    if isinstance(choice, TrimmedMean) and choice.trim is None:
        return TrimmedMean(max(1, attacker_count))
    if not isinstance(choice, type):
        if isinstance(choice, Aggregator):
            return choice
        if callable(choice):
            return FunctionRule(choice)
    raise InputError(f"aggregator must be a name, a function or an instance of an aggregator, not {choice!r}")


def _get_sources(operator: LaneOperator, messages: Floats) -> Floats:
    return messages if operator.sources is None else operator.sources


def _connect_server(messages: Floats, node_mask: Mask) -> LaneOperator:
    """Return the operator of one receiver that takes the mean of the nodes in `node_mask`."""
    node_count = messages.shape[1]
    senders = np.where(node_mask, np.arange(node_count), NO_SENDER)
    weights = node_mask / node_mask.sum(axis=1, keepdims=True)
    return LaneOperator(LinkLayout(np.array([0, node_count])), senders, weights, np.zeros((1, 1)), messages)


def _scale_to_matrix(operator: LaneOperator, messages: Floats, centers: Floats) -> Floats:
    """Return the product with a method's own matrix, as if each received message had one robust value.

    That value makes the mean of a node's own vector and its messages equal to its row of `centers`.
    """
    is_received = operator.senders >= 0
    degrees = operator.layout.sum_by_node(is_received)
    neighbor_weights = operator.layout.sum_by_node(np.where(is_received, operator.weights, 0.0))
    gains = neighbor_weights * (degrees + 1) / np.maximum(degrees, 1)
    row_sums = operator.self_weights + neighbor_weights
    return row_sums[:, :, None] * messages + gains[:, :, None] * (centers - messages)


def _compute_trimmed_means(operator: LaneOperator, sources: Floats, local: Floats, trim: int) -> Floats:
    layout = operator.layout
    lane_count, _, width = sources.shape
    scratch = np.empty((layout.max_degree + 1, width))
    means = np.empty((lane_count, layout.receiver_count, width))
    links.compute_trimmed_means(layout.indptr, operator.senders, sources, local, trim, scratch, means)
    return means


def _compute_median_distances(operator: LaneOperator, distances: Floats) -> Floats:
    """Return for each link the lower median of the `distances` of its receiver's messages."""
    layout = operator.layout
    degrees = layout.sum_by_node(operator.senders >= 0).astype(np.int64)
    sorted_distances = np.sort(layout.pad(distances, np.inf), axis=2)
    medians = np.take_along_axis(sorted_distances, (degrees[:, :, None] - 1) // 2, axis=2)
    return medians[:, :, 0].take(layout.receivers, axis=1)
