"""Back ends that adapt another one: to nodes that share all rows, and to nodes of different weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.data.dataset import Dataset
from dgetlab.problem.backend import ExecutionHints, GradientBackend, GradientTable


class BackendWrapper(GradientBackend):
    """Delegates to `backend` everything but the gradients."""

    def __init__(self, backend: GradientBackend) -> None:
        self._backend = backend
        self.parameter_count = backend.parameter_count
        self.targets = backend.targets

    @property
    def hints(self) -> ExecutionHints:
        return self._backend.hints

    def draw_start(self, rng: np.random.Generator) -> Floats:
        return self._backend.draw_start(rng)

    def get_table_size(self) -> int:
        return self._backend.get_table_size()

    def bind_test_set(self, test: Dataset) -> GradientBackend:
        return self._backend.bind_test_set(test)

    def compute_accuracy(self, x: Floats) -> float:
        return self._backend.compute_accuracy(x)


class ReplicatedBackend(BackendWrapper):
    """Gives `node_count` nodes the rows of a back end with one node, which runs each of them as a lane of its own."""

    def __init__(self, backend: GradientBackend, node_count: int) -> None:
        super().__init__(backend)
        self._node_count = node_count

    @property
    def hints(self) -> ExecutionHints:
        return replace(self._backend.hints, lanes_per_pass=1)  # the nodes of one lane already share a pass

    def compute_full_gradient(self, x: Floats, losses: Floats | None, active: Mask | None = None) -> Floats:
        """A lane whose nodes all hold the same point, as after a server's round, takes one pass over the rows."""
        is_consensus = (x == x[:, :1]).all(axis=(1, 2))
        is_computed = np.ones(x.shape[:2], bool) if active is None else active.copy()
        is_computed[is_consensus] = np.arange(self._node_count) == 0
        points = x[is_computed][:, None]
        point_losses = np.zeros((len(points), 1))
        gradients = self._backend.compute_full_gradient(points, None if losses is None else point_losses)
        # Every other node gets the result of the last computed node before it.
        source_indices = is_computed.cumsum().reshape(is_computed.shape) - 1
        out = gradients[source_indices, 0]
        if losses is not None:
            losses[:] = point_losses[source_indices, 0]
        if active is not None:
            out[~active] = 0
        return out

    def compute_batch_gradient(
        self,
        points: tuple[Floats, ...],
        weights: tuple[float, ...],
        row_indices: Integers,
        active: Mask | None = None,
    ) -> Floats:
        gradient = self._backend.compute_batch_gradient(
            tuple(map(_fold_nodes, points)),
            weights,
            _fold_nodes(row_indices),
            None if active is None else active.reshape(-1, 1),
        )
        return gradient.reshape(points[0].shape)

    def compute_node_gradient(self, x: Floats, node: Integers, row_indices: Integers | None) -> Floats:
        if row_indices is None:
            return self._backend.compute_full_gradient(x, None)
        return self._backend.compute_batch_gradient((x,), (1.0,), row_indices)

    def create_table(self, x: Floats) -> GradientTable:
        table = self._backend.create_table(_fold_nodes(x))

        def update_table(point: Floats, row_indices: Integers) -> Floats:
            return table.update(_fold_nodes(point), _fold_nodes(row_indices)).reshape(point.shape)

        return _AdaptedTable(table.gradient.reshape(x.shape), update_table)

    def get_table_size(self) -> int:
        return self._node_count * self._backend.get_table_size()


class ScaledBackend(BackendWrapper):
    """Multiplies each node's gradients by its element of `scales`, of shape (nodes,). Losses are not scaled."""

    def __init__(self, backend: GradientBackend, scales: Floats) -> None:
        super().__init__(backend)
        # NumPy multiplies faster if it need not broadcast along the last axis.
        self._scales = np.repeat(scales[:, None], self.parameter_count, axis=1)

    def compute_full_gradient(self, x: Floats, losses: Floats | None, active: Mask | None = None) -> Floats:
        gradient = self._backend.compute_full_gradient(x, losses, active)
        gradient *= self._scales
        return gradient

    def compute_batch_gradient(
        self,
        points: tuple[Floats, ...],
        weights: tuple[float, ...],
        row_indices: Integers,
        active: Mask | None = None,
    ) -> Floats:
        gradient = self._backend.compute_batch_gradient(points, weights, row_indices, active)
        gradient *= self._scales
        return gradient

    def compute_node_gradient(self, x: Floats, node: Integers, row_indices: Integers | None) -> Floats:
        return self._backend.compute_node_gradient(x, node, row_indices) * self._scales[node, None]

    def create_table(self, x: Floats) -> GradientTable:
        table = self._backend.create_table(x)

        def update_table(point: Floats, row_indices: Integers) -> Floats:
            return table.update(point, row_indices) * self._scales

        return _AdaptedTable(table.gradient * self._scales, update_table)


class _AdaptedTable(GradientTable):
    def __init__(self, gradient: Floats, update_table: Callable[[Floats, Integers], Floats]) -> None:
        self.gradient = gradient
        self._update_table = update_table

    def update(self, x: Floats, row_indices: Integers) -> Floats:
        return self._update_table(x, row_indices)


def _fold_nodes[T: np.generic](array: NDArray[T]) -> NDArray[T]:
    """Reshape (lanes, nodes, width) to (lanes · nodes, 1, width)."""
    return array.reshape(-1, 1, array.shape[2])
