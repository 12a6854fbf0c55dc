"""The state that a metric receives, and the built-in metrics. Evaluating a metric is not charged."""

import copy
from collections.abc import Callable, Mapping
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from dgetlab.core.arrays import Floats
from dgetlab.core.columns import NODE_ACCURACY_METRICS
from dgetlab.core.errors import InputError
from dgetlab.data.dataset import Dataset
from dgetlab.network.topology import Network
from dgetlab.problem.backend import GradientBackend
from dgetlab.problem.problem import Problem
from dgetlab.simulation.extras import Extras
from dgetlab.simulation.node_evaluation import EvaluationPoint, check_evaluation_point, split_test_set
from dgetlab.simulation.running_mean import GapAccumulator

LOSS_TOLERANCE = 1e-9  # covers rounding and the error of the centralized solver


class State:
    """The argument of a metric: the state of a run at one iteration.

    `x` and `gradient` have the shape (lanes, nodes, features), and `mean` holds each lane's x̄. `loss`, `gap`,
    `stationarity` and `consensus` have one number per lane. `extras` holds the values that the method yielded with
    x, and `at_mean` is the state with every node at x̄. It also has `iteration`, `problem` and `network`.
    Every mean over the nodes has the problem's node weights, and omits Byzantine nodes.
    """

    def __init__(
        self,
        iteration: int,
        x: Floats,
        extras: Extras,
        problem: Problem,
        network: Network,
        with_loss: bool = True,
        gap_accumulators: Mapping[float, GapAccumulator] | None = None,
    ) -> None:
        self.iteration = iteration
        self.x = x
        self.extras = extras
        self.problem = problem
        self.network = network
        if with_loss:
            node_losses, self.gradient = problem.evaluate(x)
        else:
            node_losses = np.full(x.shape[:2], np.nan)
            self.gradient = problem.gradient(x)
        self.mean = problem.average_nodes(x)
        self.loss = problem.average_nodes(node_losses)
        residual = problem.nonsmooth.compute_residual(self.mean, problem.average_nodes(self.gradient))
        self.stationarity = np.square(residual).sum(axis=1)
        self.consensus = problem.average_nodes(_compute_squared_distances(x, self.mean[:, None]))
        self.gap = self.stationarity + self.consensus
        self._gap_accumulators = gap_accumulators or {}  # by their spacing
        self._source: tuple[State, int] | None = None  # the state and the lane that `copy_lane` copied

    def copy_lane(self, lane: int, extras: Extras) -> State:
        """Return a copy of one lane, with these `extras`. A metric may modify it without changing the run."""
        lane_state = copy.copy(self)
        attributes = vars(lane_state)
        attributes.pop("at_mean", None)
        attributes |= {
            name: value[[lane]] for name, value in attributes.items() if isinstance(value, np.ndarray)
        }
        lane_state.extras = extras
        lane_state._source = (self, lane)
        return lane_state

    @cached_property
    def at_mean(self) -> State:
        """The state with every node at x̄."""
        if self._source:  # all lanes and metrics share one pass over the data
            group_state, lane = self._source
            return group_state.at_mean.copy_lane(lane, {})
        return self._evaluate_at(self.mean)

    def _evaluate_at(self, points: Floats) -> State:
        """Return the state with every node of each lane at that lane's row of `points`."""
        x = np.repeat(points[:, None], self.problem.nodes, axis=1)
        return State(self.iteration, x, {}, self.problem, self.network)


def compute_consensus_error(x: Floats) -> Floats:
    """Return (1/m) Σ ‖x_i − x̄‖² for each lane of `x`, which has the shape (lanes, nodes, features)."""
    return _compute_squared_distances(x, x.mean(axis=1, keepdims=True)).mean(axis=1)


def _compute_squared_distances(x: Floats, center: Floats) -> Floats:
    deviation = x - center
    return np.square(deviation, out=deviation).sum(axis=2)


# One number per lane, or a mapping from column names to such values.
type MetricResult = ArrayLike | Mapping[str, ArrayLike]
Metric = Callable[[State], MetricResult]


def loss_at_mean(state: State) -> Floats:
    """Return f(x̄), the loss with every node at the mean x̄ of the iterates."""
    return state.at_mean.loss


def gap_at_mean(state: State) -> Floats:
    """Return ‖∇f(x̄)‖² plus the consensus error: the measure of the paper's Corollary 2."""
    return state.at_mean.stationarity + state.consensus


def gradient_norm_at_mean(state: State) -> Floats:
    """Return ‖∇f(x̄)‖, the norm of the gradient at the mean of the iterates."""
    return np.sqrt(state.at_mean.stationarity)


def running_mean_gap(state: State, spacing: float = 0.0) -> Floats:
    """Return the mean of the gap over all iterations from 0 to the current one, whichever of them are recorded.

    Args:
        spacing: With 0, the gap is evaluated in every iteration, which takes a pass over all rows. With 0.03, it is
            evaluated about every 3% of the iterations, and interpolated linearly between them.
    """
    if spacing not in state._gap_accumulators:
        raise InputError(
            f"running_mean_gap with spacing={spacing} must follow the run from its start; pass it in `metrics`"
        )
    group_state, lane = state._source or (state, None)
    means = state._gap_accumulators[spacing].compute_mean(state.iteration, group_state.gap)
    return means if lane is None else means[[lane]]


def suboptimality(state: State) -> Floats:
    """Return f(x̄) − f*, where f* is a convex problem's minimum. A difference within rounding error may be 0."""
    nonsmooth = state.problem.nonsmooth
    nonsmooth.check_value()
    optimal_loss = state.problem.optimum.value
    # The loss of an infeasible x̄ may be below the constrained minimum, so x̄ is projected.
    at_point = (
        state.at_mean if nonsmooth.constraint is None else state._evaluate_at(nonsmooth.project(state.mean))
    )
    excess = at_point.loss - optimal_loss
    if (excess < -LOSS_TOLERANCE * (1 + abs(optimal_loss))).any():
        raise InputError(
            f"the loss fell below the centralized optimum, {optimal_loss:g}, so the problem is not convex"
        )
    return np.maximum(excess, 0)


def distance_to_optimum(state: State) -> Floats:
    """Return the mean of ‖x_i − x*‖² over the nodes, where x* is a convex problem's minimizer."""
    if not state.problem.optimum.is_unique:
        raise InputError(
            "the problem has no single minimizer, so distance_to_optimum is undefined. Add an l2 term, "
            "or use the metric suboptimality."
        )
    return state.problem.average_nodes(_compute_squared_distances(state.x, state.problem.optimum.x))


def accuracy(test: Dataset) -> Metric:
    """Return the metric that gives the fraction of the rows of `test` that x̄ classifies correctly."""

    def accuracy(state: State) -> Floats:  # the metric's direction is looked up by this name
        return state.problem.on_test(test).compute_accuracies(state.mean)

    return accuracy


def node_accuracy(test: Dataset, at: EvaluationPoint = "local") -> Metric:
    """Return the metric that gives each node's accuracy on its own test rows, as the mean and the minimum over nodes.

    Under the name `node_accuracy`, its columns are `node_accuracy` and `worst_node_accuracy`.

    Args:
        test: `Shards` with one shard per node, or a data set. Each class of a data set is split in the proportions
            in which the nodes hold its training rows.
        at: "local" evaluates each node's own iterate, and "mean" evaluates x̄ on every node.
    """
    check_evaluation_point(at)
    backends_by_problem: WeakKeyDictionary[Problem, list[GradientBackend]] = WeakKeyDictionary()

    def node_accuracy(state: State) -> dict[str, Floats]:
        problem = state.problem
        if problem not in backends_by_problem:
            backends_by_problem[problem] = _bind_node_test_sets(problem, test)
        accuracies = np.empty(state.x.shape[:2])
        for node, backend in enumerate(backends_by_problem[problem]):
            points = state.x[:, node] if at == "local" else state.mean
            accuracies[:, node] = backend.compute_accuracies(points)
        included = accuracies if problem.weights is None else accuracies[:, problem.weights > 0]
        values = (problem.average_nodes(accuracies), included.min(axis=1))
        return dict(zip(NODE_ACCURACY_METRICS, values, strict=True))

    return node_accuracy


def _bind_node_test_sets(problem: Problem, test: Dataset) -> list[GradientBackend]:
    if problem.shards is None:
        raise InputError("node_accuracy needs test rows for each node, but the problem has no rows")
    return [problem.on_test(node_test) for node_test in split_test_set(test, problem.shards)]


def test_loss(test: Dataset) -> Metric:
    """Return the metric that gives the mean loss of the rows of `test` at x̄, without the regularizers."""

    def test_loss(state: State) -> Floats:
        losses = np.empty((len(state.x), 1))
        state.problem.on_test(test).compute_full_gradient(state.mean[:, None].copy(), losses)
        return losses[:, 0]

    return test_loss


test_loss.__test__ = False  # type: ignore[attr-defined]  # otherwise pytest collects it wherever it is imported

NAMED_METRICS: dict[str, Metric] = {
    metric.__name__: metric
    for metric in (
        loss_at_mean,
        gap_at_mean,
        gradient_norm_at_mean,
        running_mean_gap,
        suboptimality,
        distance_to_optimum,
    )
}
# Each of these takes a test set and returns a metric.
TEST_SET_METRICS: dict[str, Callable[..., Metric]] = {
    factory.__name__: factory for factory in (accuracy, node_accuracy, test_loss)
}
