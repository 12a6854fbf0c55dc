"""Objectives without rows: each node has a function, and a sample is its gradient plus Gaussian noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dgetlab.core import limits
from dgetlab.core.arrays import Floats, Integers, Mask, make_read_only_view
from dgetlab.core.errors import InputError, get_source_location
from dgetlab.data.dataset import Dataset
from dgetlab.problem.backend import ExecutionHints, GradientBackend, GradientTable
from dgetlab.problem.gradient_check import START_PERTURBATION, describe_gradient_mismatch
from dgetlab.problem.noise import add_gradient_noise, offset_keys
from dgetlab.problem.regularizers import Regularized, add_smooth_gradient, check_non_negative


@dataclass(frozen=True, kw_only=True)
class NodeFunction(Regularized):
    """The base of an objective without rows, for `Problem(nodes, function)`.

    A subclass defines `start`, `loss` and `gradient`. x is a vector, and `node` is an index from 0 to
    `node_count` − 1. If the class sets `is_vectorized = True`, x has the shape (lanes, k, parameters) instead, `node`
    is an array of k indices, and `loss` returns the shape (lanes, k).

    Args:
        noise: σ. Each sample adds independent noise from N(0, σ²/d · I) to the gradient, where d is the number of
            parameters. A batch of b samples thus has the total variance σ²/b. A full gradient is exact.
    """

    noise: float = 0.0
    is_vectorized = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_class_attribute("noise")
        check_non_negative(self, "noise")

    def start(self, rng: np.random.Generator) -> Floats:
        """Return the initial vector, which may be drawn with `rng`."""
        raise NotImplementedError

    def loss(self, x: Floats, node: Any, node_count: int) -> float | Floats:
        """Return the function of `node` at x."""
        raise NotImplementedError

    def gradient(self, x: Floats, node: Any, node_count: int) -> Floats:
        """Return the gradient of `loss`, in the shape of x."""
        raise NotImplementedError


class FunctionBackend(GradientBackend):
    """Evaluates a `NodeFunction`. The index of a sample is the key of its noise."""

    def __init__(self, function: NodeFunction, node_count: int) -> None:
        self._function = function
        self._node_count = node_count
        self._nodes = make_read_only_view(np.arange(node_count))
        self._name = type(function).__name__
        for method_name in ("start", "loss", "gradient"):
            if getattr(type(function), method_name) is getattr(NodeFunction, method_name):
                raise self._make_error(f"needs a method `{method_name}`; see help(dgetlab.NodeFunction)")
        self._name = f"{get_source_location(function.loss)}: {self._name}"
        self.targets = np.empty(0)
        self.parameter_count = len(self.draw_start(np.random.default_rng(0)))
        limits.check_limit(
            limits.MAX_ITERATE_ELEMENTS, node_count * self.parameter_count, "nodes × parameters"
        )
        with np.errstate(all="ignore"):
            self._check_function()

    @property
    def hints(self) -> ExecutionHints:
        is_builtin = type(self._function).__module__.startswith("dgetlab.")
        return ExecutionHints(is_thread_safe=is_builtin, uses_library_threads=not is_builtin)

    def draw_start(self, rng: np.random.Generator) -> Floats:
        start = np.array(self._function.start(rng), np.float64, ndmin=1)
        if start.ndim != 1 or not start.size:
            raise self._make_error(f"must return a vector from `start`, not the shape {start.shape}")
        return start

    def compute_full_gradient(self, x: Floats, losses: Floats | None, active: Mask | None = None) -> Floats:
        gradient = self._evaluate(x, self._nodes, losses, active)
        add_smooth_gradient(self._function, x, gradient)
        if active is not None:
            gradient[~active] = 0
        return gradient

    def compute_batch_gradient(
        self,
        points: tuple[Floats, ...],
        weights: tuple[float, ...],
        row_indices: Integers,
        active: Mask | None = None,
    ) -> Floats:
        total = self.compute_full_gradient(points[0], None, active)
        if weights[0] != 1:
            total *= weights[0]
        for x, weight in zip(points[1:], weights[1:], strict=True):
            total += weight * self.compute_full_gradient(x, None, active)
        # All points share the batch's noise, which therefore cancels in a difference.
        self._add_noise(total, row_indices, sum(weights), active)
        return total

    def compute_node_gradient(self, x: Floats, node: Integers, row_indices: Integers | None) -> Floats:
        # The lanes take the place of the nodes, so a vectorized function is called once.
        gradient = self._evaluate(x.reshape(1, len(x), -1), make_read_only_view(node), None, None)
        gradient = add_smooth_gradient(self._function, x, gradient.reshape(x.shape))
        if row_indices is not None:
            self._add_noise(gradient, offset_keys(row_indices, node), 1.0, None)
        return gradient

    def _add_noise(self, gradient: Floats, row_indices: Integers, weight: float, active: Mask | None) -> None:
        if deviation := weight * self._function.noise / math.sqrt(self.parameter_count):
            add_gradient_noise(gradient, row_indices, deviation, active)

    def create_table(self, x: Floats) -> GradientTable:
        if self._function.noise:
            raise InputError(
                f"oracle.table needs finitely many rows, but with noise={self._function.noise:g} every sample is new"
            )
        return ExactGradientTable(self, x)

    def get_table_size(self) -> int:
        return 0

    def bind_test_set(self, test: Dataset) -> GradientBackend:
        raise InputError(
            f"{type(self._function).__name__} has no rows, so it cannot be evaluated on a test set"
        )

    def compute_accuracy(self, x: Floats) -> float:
        raise InputError(f"{type(self._function).__name__} has no rows, so it has no accuracy")

    def _evaluate(self, x: Floats, nodes: Integers, losses: Floats | None, active: Mask | None) -> Floats:
        """Return the gradients of `nodes` without regularizers, at `x` of shape (lanes, len(nodes), parameters)."""
        x = make_read_only_view(x)
        out = np.zeros(x.shape)
        calls: list[tuple[Any, Any]]  # each has an index into `x` and the argument `node`
        if self._function.is_vectorized:
            calls = [(..., nodes)] if len(x) else []
        else:
            indices = np.argwhere(np.ones(x.shape[:2], bool) if active is None else active).tolist()
            calls = [((lane, index), int(nodes[index])) for lane, index in indices]
        for index, node in calls:
            point = x[index]
            gradient = self._function.gradient(point, node, self._node_count)
            out[index] = self._check_shape("gradient", gradient, point.shape)
            if losses is not None:
                loss = self._function.loss(point, node, self._node_count)
                losses[index] = self._check_shape("loss", loss, point.shape[:-1])
        return out

    def _check_shape(self, method_name: str, result: ArrayLike, shape: tuple[int, ...]) -> ArrayLike:
        if result is None or np.shape(result) != shape:
            expected = f"the shape {shape}" if shape else "one number"
            actual = "None" if result is None else f"the shape {np.shape(result)}"
            raise self._make_error(f"must return {expected} from `{method_name}`, not {actual}")
        return result

    def _check_function(self) -> None:
        """Check the start, and the function of the first, the middle and the last node."""
        start = self.draw_start(np.random.default_rng(0))
        if not np.isfinite(start).all() or not np.array_equal(
            start, self.draw_start(np.random.default_rng(0))
        ):
            raise self._make_error("must have a finite start that depends only on the `rng` that it receives")
        nodes = np.unique([0, self._node_count // 2, self._node_count - 1])
        perturbations = np.random.default_rng(0).standard_normal((2, len(nodes), self.parameter_count))
        points = start + START_PERTURBATION * perturbations
        gradients = self._evaluate(points, nodes, None, None)
        for node, x, gradient in zip(nodes.tolist(), points[0], gradients[0], strict=True):
            self._check_node(node, x, gradient)

    def _check_node(self, node: int, x: Floats, group_gradient: Floats) -> None:
        """`group_gradient` is the gradient at `x`, computed together with other lanes and nodes."""

        def evaluate_point(point: Floats) -> tuple[float, Floats]:
            losses = np.empty((1, 1))
            gradients = self._evaluate(point[None, None], np.array([node]), losses, None)
            return losses.item(), gradients[0, 0]

        loss, gradient = evaluate_point(x)
        if not np.isfinite(np.append(gradient, loss)).all():
            raise self._make_error(
                f"has a loss or a gradient at node {node} that is not finite near its start"
            )
        if not np.allclose(gradient, group_gradient, rtol=1e-6, atol=1e-6 * abs(gradient).max()):
            raise self._make_error(
                "must return a gradient that depends only on x and the node. Draw no random numbers in it, and "
                "use the setting `noise` instead. If it is vectorized, reduce only along axis=-1."
            )
        if mismatch := describe_gradient_mismatch(lambda point: evaluate_point(point)[0], x, gradient):
            raise self._make_error(f"at node {node} {mismatch}")

    def _make_error(self, predicate: str) -> InputError:
        return InputError(f"{self._name} {predicate}")


class ExactGradientTable(GradientTable):
    """The table of a function without noise. Its only entry is replaced in every update, so nothing is stored."""

    def __init__(self, backend: FunctionBackend, x: Floats) -> None:
        self._backend = backend
        self.gradient = backend.compute_full_gradient(x, None)

    def update(self, x: Floats, row_indices: Integers) -> Floats:
        return self._backend.compute_full_gradient(x, None)
