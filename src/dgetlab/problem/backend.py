"""The interface of an objective or a model that is bound to rows, and its hints for the simulator."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.data.dataset import Dataset


@dataclass(frozen=True, kw_only=True)
class ExecutionHints:
    """The properties of a back end that determine how to run it. Callers read these and never test its class.

    Attributes:
        is_thread_safe: Whether several groups of lanes may call the back end concurrently.
        uses_library_threads: Whether it calls BLAS or OpenMP, whose thread pools the caller must then limit.
        lanes_per_pass: The maximum number of lanes whose full gradients share one pass over the rows.
        is_loss_free: Whether computing the loss adds a negligible time to that of a full gradient.
        is_evaluation_expensive: Whether default records must be spaced by the work that the method has done.
        overhead_row_count: The rest of an iteration takes at least as long as the gradients of this many rows
            per node.
    """

    is_thread_safe: bool = True
    uses_library_threads: bool = True
    lanes_per_pass: int = 1
    is_loss_free: bool = True
    is_evaluation_expensive: bool = False
    overhead_row_count: int = 0


class GradientBackend(ABC):
    """Computes losses and gradients on sharded rows. It does not validate its arguments and counts no costs.

    Points and gradients are contiguous float64 arrays of shape (lanes, nodes, parameters). Gradients include the
    smooth regularizers, and losses do not.

    `active` is a mask of shape (lanes, nodes), or None for all. An inactive node's gradient is zero.
    """

    parameter_count: int
    targets: NDArray[Any]  # the labels in the coding of the loss

    @property
    def hints(self) -> ExecutionHints:
        return ExecutionHints()

    @abstractmethod
    def draw_start(self, rng: np.random.Generator) -> Floats:
        """Return an initial point, of shape (parameters,)."""

    @abstractmethod
    def compute_full_gradient(self, x: Floats, losses: Floats | None, active: Mask | None = None) -> Floats:
        """Return each node's mean gradient over all its rows.

        Args:
            x: The points.
            losses: An output array of shape (lanes, nodes) for the mean losses, or None to skip them.
            active: The nodes to compute.
        """

    @abstractmethod
    def compute_batch_gradient(
        self,
        points: tuple[Floats, ...],
        weights: tuple[float, ...],
        row_indices: Integers,
        active: Mask | None = None,
    ) -> Floats:
        """Return Σ_p weights[p] · (the mean gradient at points[p] over the batch).

        Args:
            points: One or two arrays of points.
            weights: One factor per array of `points`.
            row_indices: Indices within each node's rows, of shape (lanes, nodes, batch).
            active: The nodes to compute.
        """

    @abstractmethod
    def compute_node_gradient(self, x: Floats, node: Integers, row_indices: Integers | None) -> Floats:
        """Return the gradient of one node in each lane, in a time that does not depend on the other nodes.

        Args:
            x: The points, of shape (lanes, 1, parameters), like the result.
            node: The node of each lane, of shape (lanes,).
            row_indices: Indices within its rows, of shape (lanes, 1, batch), or None for all its rows.
        """

    @abstractmethod
    def create_table(self, x: Floats) -> GradientTable:
        """Return a table of every row's gradient at `x`."""

    @abstractmethod
    def get_table_size(self) -> int:
        """Return the number of elements in one lane's table."""

    @abstractmethod
    def bind_test_set(self, test: Dataset) -> GradientBackend:
        """Return a back end of the same objective and classes, with one node that holds all rows of `test`."""

    @abstractmethod
    def compute_accuracy(self, x: Floats) -> float:
        """Return the fraction of all rows that `x`, of shape (parameters,), classifies correctly."""

    def compute_accuracies(self, points: Floats) -> Floats:
        """Return `compute_accuracy` for each row of `points`, of shape (lanes, parameters)."""
        return np.array([self.compute_accuracy(x) for x in points])


class GradientTable(ABC):
    """The stored gradients of a SAGA-type method. The regularizers' gradient is never stored, so it is exact."""

    gradient: Floats  # the full gradient at the point at which the table was created

    @abstractmethod
    def update(self, x: Floats, row_indices: Integers) -> Floats:
        """Return mean_j(∇f_j(x) − table_j) + mean(table) over a batch, and store the batch's gradients.

        Args:
            x: The points, of shape (lanes, nodes, parameters).
            row_indices: Indices within each node's rows, of shape (lanes, nodes, batch), sorted along the last axis.
        """


def compute_full_node_gradient(
    backend: GradientBackend, x: Floats, node: Integers, sizes: Integers
) -> Floats:
    """Return `compute_node_gradient` over all rows, as batches. `sizes` holds the row counts of all nodes."""
    out = np.empty(x.shape)
    lane_sizes = sizes[node]
    for size in set(lane_sizes.tolist()):
        (lanes,) = (lane_sizes == size).nonzero()
        row_indices = np.tile(np.arange(size), (len(lanes), 1, 1))
        out[lanes] = backend.compute_node_gradient(x[lanes], node[lanes], row_indices)
    return out


def compute_table_offsets(lane_count: int, sizes: Integers) -> Integers:
    """Return the table index of the first row of each lane and node, of shape (lanes, nodes, 1)."""
    lane_offsets = np.arange(lane_count) * sizes.sum()
    node_offsets = sizes.cumsum() - sizes
    return (lane_offsets[:, None] + node_offsets)[:, :, None]


def mark_first_occurrences(sorted_indices: Integers) -> Mask:
    """Return true for each index that differs from its predecessor. A repeated row updates a table only once."""
    return np.diff(sorted_indices, prepend=-1) != 0
