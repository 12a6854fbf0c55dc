"""An objective over the nodes. Evaluating it here counts no cost; methods use the oracle, which does."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dgetlab.core import limits
from dgetlab.core.arrays import Floats, Integers, Mask, check_iterate_array, make_read_only_view
from dgetlab.core.errors import InputError, error_context, get_choice
from dgetlab.data.dataset import Dataset, Shards, align_columns, parse_node_count
from dgetlab.problem.backend import GradientBackend
from dgetlab.problem.functions import FunctionBackend, NodeFunction
from dgetlab.problem.linear.backend import LinearBackend
from dgetlab.problem.linear.shared_rows import share_rows
from dgetlab.problem.models.base import ModelBase
from dgetlab.problem.noise import KEY_COUNT
from dgetlab.problem.nonsmooth import NonsmoothTerm
from dgetlab.problem.objectives import Objective
from dgetlab.problem.optimum import Optimum, find_optimum
from dgetlab.problem.regularizers import Regularized, compute_smooth_penalty
from dgetlab.problem.wrappers import ReplicatedBackend, ScaledBackend

NODE_WEIGHTS = ("equal", "size")


class Problem:
    """f(x) = Σ w_i f_i(x_i), where f_i is an objective or a model over node i's rows, or a function without rows.

    `features` is the length of a node's iterate: for a model, its number of parameters. `weights` holds the w_i, or
    is None if all are 1/m. Without rows, `shards` is None and each of `sizes` is 1.

    Args:
        shards: The rows of each node, from `partition`. For a `NodeFunction`, the number of nodes instead.
        objective: An objective, such as `Logistic()`, a model, such as `MLP()`, or a `NodeFunction`.
        node_weights: "equal" for w_i = 1/m, or "size" for node i's fraction of all rows.
    """

    def __init__(self, shards: Shards | int, objective: Regularized, node_weights: str = "equal") -> None:
        self.backend = _create_backend(shards, objective, node_weights)
        self.objective = objective
        self.node_weights = node_weights
        self.shards = shards if isinstance(shards, Shards) else None
        self.has_rows = self.shards is not None
        if isinstance(shards, Shards):
            self.sizes: Integers = shards.sizes
            self.sample_bounds = self.sizes  # a sample's index is below its node's bound
            self.stored_value_count: int = shards.features.size  # the non-zeros of a sparse matrix
        else:
            self.sizes = make_read_only_view(np.ones(shards, np.int64))
            self.sample_bounds = make_read_only_view(self.sizes * KEY_COUNT)
            self.stored_value_count = 0
        self.noise = objective.noise if isinstance(objective, NodeFunction) else 0.0
        self.nodes = len(self.sizes)
        self.rows = int(self.sizes.sum())
        self.weights = _normalize_weights(self.sizes) if node_weights == "size" else None
        self.features = self.backend.parameter_count
        self.targets = self.backend.targets
        self.l1 = objective.l1
        limits.check_limit(limits.MAX_ITERATE_ELEMENTS, self.nodes * self.features, "nodes × features")
        self.nonsmooth = NonsmoothTerm.from_objective(objective, self.features)
        self._test_backends: dict[Dataset, GradientBackend] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # The back end holds addresses of compiled code, which are invalid in another process.
        return (
            Problem,
            (self.shards or self.nodes, self.objective, self.node_weights),
            {"weights": self.weights},
        )

    def start(self, seed: int) -> Floats:
        """Return the default start of `seed`, of shape (features,), projected onto the constraint set.

        It is drawn from N(0, I) for an objective. A model or a function has its own.
        """
        return self.nonsmooth.project(self.backend.draw_start(np.random.default_rng(seed)))

    def gradient(self, x: Floats) -> Floats:
        """Return ∇f_i(x_i) without the non-smooth term. `x` and the result have the shape (lanes, nodes, features)."""
        return self.backend.compute_full_gradient(self._check_points(x), None)

    def evaluate(self, x: Floats) -> tuple[Floats, Floats]:
        """Return f_i(x_i) with all its terms, of shape (lanes, nodes), and `gradient(x)`, from one pass."""
        x = self._check_points(x)
        losses = np.empty(x.shape[:2])
        gradient = self.backend.compute_full_gradient(x, losses)
        losses += compute_smooth_penalty(self.objective, x)
        if self.nonsmooth:
            losses += self.nonsmooth.compute_value(x)
        return losses, gradient

    def average_nodes(self, values: Floats) -> Floats:
        """Return Σ w_i values[:, i] for an array of shape (lanes, nodes, ...). Nodes of weight 0 are not read."""
        if self.weights is None:
            return values.mean(axis=1)
        (nodes,) = self.weights.nonzero()
        weights = self.weights[nodes].reshape(-1, *[1] * (values.ndim - 2))
        return (values.take(nodes, axis=1) * weights).sum(axis=1)

    def restrict(self, node_mask: Mask) -> Self:
        """Return a copy in which the nodes outside `node_mask`, of shape (nodes,), have the weight 0.

        Its arrays still have a row for every node, but `average_nodes` and `optimum` cover only the selected ones.
        """
        node_mask = np.asarray(node_mask)
        if node_mask.dtype != bool or node_mask.shape != (self.nodes,):
            raise InputError(
                f"node_mask must hold {self.nodes} booleans, not {node_mask.dtype} of shape {node_mask.shape}"
            )
        weights = np.where(node_mask, 1.0 if self.weights is None else self.weights, 0.0)
        if not weights.any():
            raise InputError("node_mask must select at least one node")
        return self._replace_attributes(weights=_normalize_weights(weights))

    def scale_gradients(self) -> Self:
        """Return a copy with node i's gradients times m·w_i, for the oracle of a method that takes plain means."""
        if self.weights is None:
            return self
        backend = ScaledBackend(self.backend, self.nodes * self.weights)
        return self._replace_attributes(backend=backend, weights=None)

    def share_rows(self) -> Problem:
        """Return this problem in the form in which the partitions of one data set run fastest together.

        Its sums may have another order, so its results are equal up to rounding.
        """
        return self._shared_form or self

    @cached_property
    def _shared_form(self) -> Problem | None:
        if (backend := share_rows(self.backend)) is None:
            return None
        problem = self._replace_attributes(backend=backend)
        if "optimum" in vars(self):
            problem.optimum = self.optimum
        return problem

    def on_test(self, test: Dataset) -> GradientBackend:
        """Return the objective on the data set `test`. The result is cached. Named columns are matched by name."""
        if test not in self._test_backends:
            with error_context("the test set, compared with the training set"):
                aligned_test = align_columns(test, self.shards) if self.shards else test
            self._test_backends[test] = self.backend.bind_test_set(aligned_test)
        return self._test_backends[test]

    @cached_property
    def optimum(self) -> Optimum:
        """The minimizer of a convex problem, from a centralized solve on first use."""

        def evaluate_at_consensus(x: Floats) -> tuple[float, Floats]:
            losses, gradient = self.evaluate(np.tile(x, (1, self.nodes, 1)))
            return self.average_nodes(losses)[0], self.average_nodes(gradient)[0]

        return find_optimum(evaluate_at_consensus, self.objective, self.nonsmooth, self.features)

    def _replace_attributes(self, **attributes: Any) -> Self:
        """Return a shallow copy without the cached properties. `copy.copy` would build a new back end."""
        problem = object.__new__(type(self))
        vars(problem).update(vars(self) | attributes)
        vars(problem).pop("optimum", None)
        vars(problem).pop("_shared_form", None)
        return problem

    def _check_points(self, x: ArrayLike) -> Floats:
        return check_iterate_array(x, (*np.shape(x)[:1], self.nodes, self.features))


def check_node_weights(node_weights: str, objective: Regularized) -> None:
    """Raise an `InputError` unless `node_weights` is a known name that applies to `objective`."""
    get_choice("node_weights", str(node_weights), dict.fromkeys(NODE_WEIGHTS))
    if node_weights == "size" and isinstance(objective, NodeFunction):
        raise InputError(
            f"node_weights='size' weights the nodes by their rows, but {type(objective).__name__} has no rows"
        )


def _create_backend(shards: Shards | int, objective: Regularized, node_weights: str) -> GradientBackend:
    check_node_weights(node_weights, objective)
    if isinstance(objective, NodeFunction):
        if not isinstance(shards, int | np.integer):
            raise InputError(
                f"{type(objective).__name__} has no rows, so its Problem needs the number of nodes as `shards`, "
                f"not {type(shards).__name__}"
            )
        return FunctionBackend(objective, parse_node_count(shards))
    if not isinstance(shards, Shards):
        raise InputError(
            f"a Problem needs `shards` of type Shards, not {type(shards).__name__}; use partition(data, nodes)"
        )
    if not isinstance(objective, Objective | ModelBase):
        raise InputError(
            f"a Problem needs an objective or a model, such as Logistic() or TorchModel(module), not {objective!r}"
        )
    if shards.is_replicated:
        single_node_backend = _create_backend(
            replace(shards, sizes=shards.sizes[:1]), objective, node_weights
        )
        return ReplicatedBackend(single_node_backend, len(shards.sizes))
    return (
        LinearBackend(shards, objective)
        if isinstance(objective, Objective)
        else objective.create_backend(shards)
    )


def _normalize_weights(weights: Floats | Integers) -> Floats | None:
    """Return `weights` divided by their sum, or None if all are equal."""
    return None if (weights == weights[0]).all() else make_read_only_view(weights / weights.sum())
