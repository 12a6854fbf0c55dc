"""The base of all models and of their back ends, which reduce every gradient to gradients over blocks of rows."""

from abc import abstractmethod
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dgetlab.core import limits
from dgetlab.core.arrays import Floats, Integers, Mask, make_read_only_view
from dgetlab.core.errors import InputError
from dgetlab.data.dataset import Dataset, Shards
from dgetlab.data.labels import format_distinct_labels, get_class_indices
from dgetlab.problem.backend import (
    ExecutionHints,
    GradientBackend,
    GradientTable,
    compute_full_node_gradient,
    compute_table_offsets,
    mark_first_occurrences,
)
from dgetlab.problem.regularizers import Regularized, add_smooth_gradient

# A block is the input of one call of a model. These limit its number of rows and of feature values.
MAX_BLOCK_ROWS = 2048
MAX_BLOCK_VALUES = 2**22
# From this number of rows × parameters on, an evaluation is expensive.
EXPENSIVE_EVALUATION_SIZE = 5_000_000

type FloatArray = NDArray[np.floating]  # in the model's precision, float32 or float64


@dataclass(frozen=True, kw_only=True)
class ModelBase(Regularized):
    """The base of every model."""

    # The libraries whose version may change a result, in addition to the package's own dependencies.
    libraries: ClassVar[tuple[str, ...]] = ()

    @property
    def is_classifier(self) -> bool:
        return True

    def create_backend(self, shards: Shards) -> ModelBackend:
        """Return a validated back end of this model on `shards`."""
        classes = _find_classes(shards) if self.is_classifier else np.empty(0)
        backend = self._get_backend_class()(self, ModelData(shards, classes))
        backend.check_model()
        return backend

    def _get_backend_class(self) -> type[ModelBackend]:
        raise NotImplementedError


class ModelData(NamedTuple):
    """The rows that a model is bound to."""

    shards: Shards
    classes: NDArray[Any]  # the training set's sorted classes; empty unless the model is a classifier


class ModelBackend[ModelType: ModelBase](GradientBackend):
    """A subclass defines `parameter_count`, `draw_start`, `write_block_gradients` and `compute_block_scores`.

    In this class and its subclasses, `rows` holds indices among all nodes' rows.
    """

    def __init__(self, model: ModelType, data: ModelData) -> None:
        shards = data.shards
        self.model = model
        self.data = data
        self.sizes = shards.sizes
        self.feature_count = shards.features.shape[1]
        self.targets = shards.labels
        if len(data.classes):
            self.targets = make_read_only_view(get_class_indices(data.classes, shards.written_labels))
        self.node_offsets = shards.offsets[:, None]
        self.max_block_rows = max(1, min(MAX_BLOCK_ROWS, MAX_BLOCK_VALUES // self.feature_count))

    @property
    def hints(self) -> ExecutionHints:
        evaluation_size = len(self.targets) * self.parameter_count
        return ExecutionHints(is_evaluation_expensive=evaluation_size >= EXPENSIVE_EVALUATION_SIZE)

    @abstractmethod
    def write_block_gradients(self, x: Floats, rows: Integers, out: Floats, losses: Floats | None) -> None:
        """Write each point's mean gradient over its own rows, without the regularizers.

        Args:
            x: The points, of shape (points, parameters).
            rows: Each point's rows, of shape (points, rows).
            out: The output array for the gradients, with the shape of `x`.
            losses: An output array of shape (points,) for the mean losses, or None to skip them.
        """

    @abstractmethod
    def compute_block_scores(self, x: Floats, rows: Integers) -> FloatArray:
        """Return a classifier's scores at one point `x`, of shape (len(rows), outputs) or (len(rows),)."""

    def check_model(self) -> None:
        """Raise an `InputError` if the model would give incorrect results."""

    def compute_full_gradient(self, x: Floats, losses: Floats | None, active: Mask | None = None) -> Floats:
        out = np.zeros(x.shape)
        for size, lane in product(np.unique(self.sizes), range(len(x))):
            nodes = np.flatnonzero((self.sizes == size) & (True if active is None else active[lane]))
            points = x[lane, nodes]
            rows = self.node_offsets[nodes] + np.arange(size)
            gradients = np.empty(points.shape)
            node_losses = None if losses is None else np.empty(len(nodes))
            self._write_mean_gradients(points, rows, self.split_rows(int(size)), gradients, node_losses)
            out[lane, nodes] = add_smooth_gradient(self.model, points, gradients)
            if losses is not None:
                losses[lane, nodes] = node_losses
        return out

    def compute_batch_gradient(
        self,
        points: tuple[Floats, ...],
        weights: tuple[float, ...],
        row_indices: Integers,
        active: Mask | None = None,
    ) -> Floats:
        rows = self.node_offsets + row_indices
        if active is None:
            return self._sum_weighted_gradients(points, weights, rows)
        out = np.zeros(points[0].shape)
        out[active] = self._sum_weighted_gradients(tuple(x[active] for x in points), weights, rows[active])
        return out

    def compute_node_gradient(self, x: Floats, node: Integers, row_indices: Integers | None) -> Floats:
        if row_indices is None:
            return compute_full_node_gradient(self, x, node, self.sizes)
        return self._sum_weighted_gradients((x,), (1.0,), self.node_offsets[node, None] + row_indices)

    def _sum_weighted_gradients(
        self, points: tuple[Floats, ...], weights: tuple[float, ...], rows: Integers
    ) -> Floats:
        total, *gradients = (
            add_smooth_gradient(self.model, x, self.compute_loss_gradient(x, rows)) for x in points
        )
        if weights[0] != 1:
            total *= weights[0]
        for gradient, weight in zip(gradients, weights[1:], strict=True):
            total += np.multiply(gradient, weight, out=gradient)
        return total

    def compute_loss_gradient(self, x: Floats, rows: Integers) -> Floats:
        """Return the mean gradients without the regularizers. `x` and `rows` differ only in their last axis."""
        row_count = rows.shape[-1]
        out = np.empty(
            x.shape
        )  # not a view, so that NumPy can reuse it as a temporary in a method's arithmetic
        points = x.reshape(-1, self.parameter_count)
        gradients = out.reshape(-1, self.parameter_count)
        row_slices = _split_range(row_count, self.max_block_rows)
        self._write_mean_gradients(points, rows.reshape(-1, row_count), row_slices, gradients, None)
        return out

    def _write_mean_gradients(
        self, x: Floats, rows: Integers, row_slices: list[slice], out: Floats, losses: Floats | None
    ) -> None:
        """As `write_block_gradients`, for any size. `row_slices` splits the rows, and starts with the longest slice."""
        for group in _split_range(len(x), self.max_block_rows // row_slices[0].stop):
            group_losses = None if losses is None else losses[group]
            if len(row_slices) == 1:
                self.write_block_gradients(x[group], rows[group], out[group], group_losses)
            else:
                blocks = [rows[group, row_slice] for row_slice in row_slices]
                self._average_blocks(x[group], blocks, out[group], group_losses)

    def _average_blocks(self, x: Floats, blocks: list[Integers], out: Floats, losses: Floats | None) -> None:
        row_count = sum(rows.shape[1] for rows in blocks)
        block_gradients = np.empty(x.shape)
        block_losses = np.zeros(len(x))
        mean_losses = np.zeros(len(x))
        out[:] = 0
        for rows in blocks:
            self.write_block_gradients(x, rows, block_gradients, None if losses is None else block_losses)
            fraction = rows.shape[1] / row_count
            out += fraction * block_gradients
            mean_losses += fraction * block_losses
        if losses is not None:
            losses[:] = mean_losses

    def split_rows(self, row_count: int) -> list[slice]:
        """Split all rows of a node into blocks, of which the first is the longest."""
        return _split_range(row_count, self.max_block_rows)

    def create_table(self, x: Floats) -> GradientTable:
        return RowGradientTable(self, x)

    def get_table_size(self) -> int:
        return len(self.targets) * self.parameter_count

    def bind_test_set(self, test: Dataset) -> Self:
        shards = Shards(
            test.features, test.labels, np.array([len(test.labels)]), class_names=test.class_names
        )
        return type(self)(self.model, ModelData(shards, self.data.classes))

    def predict_targets(self, x: Floats, rows: Integers) -> Integers | Mask:
        """Return each row's predicted target: the first class with the highest score."""
        return self.compute_block_scores(x, rows).argmax(axis=1)

    def compute_accuracy(self, x: Floats) -> float:
        if not len(self.data.classes):
            raise InputError(
                f"accuracy needs a classifier, and {type(self.model).__name__} has no class scores"
            )
        rows = np.arange(len(self.targets))
        predictions = [self.predict_targets(x, rows[row_slice]) for row_slice in self.split_rows(len(rows))]
        return float(np.mean(np.concatenate(predictions) == self.targets))


class RowGradientTable(GradientTable):
    """The table of a model, which stores one gradient vector per row."""

    def __init__(self, backend: ModelBackend, x: Floats) -> None:
        lane_count = len(x)
        self._backend = backend
        self._offsets = compute_table_offsets(lane_count, backend.sizes)
        self._gradients = np.zeros((lane_count * backend.sizes.sum(), backend.parameter_count))
        self._mean_gradient = np.zeros(x.shape)
        for row_index in range(backend.sizes.max()):
            row_indices = np.minimum(row_index, backend.sizes - 1)
            self.update(x, np.tile(row_indices[:, None], (lane_count, 1, 1)))
        self.gradient = add_smooth_gradient(backend.model, x, self._mean_gradient.copy())

    def update(self, x: Floats, row_indices: Integers) -> Floats:
        backend = self._backend
        batch_size = row_indices.shape[2]
        is_first = mark_first_occurrences(row_indices)
        estimate = self._mean_gradient.copy()
        change = np.zeros(x.shape)
        for k in range(batch_size):
            sample = row_indices[:, :, [k]]
            table_indices = (self._offsets + sample)[:, :, 0]
            gradients = backend.compute_loss_gradient(x, backend.node_offsets + sample)
            # The previous iteration has overwritten a repeated row's entry, so that row reuses its change.
            change = np.where(is_first[:, :, [k]], gradients - self._gradients[table_indices], change)
            estimate += change / batch_size
            self._mean_gradient += change * (is_first[:, :, [k]] / backend.sizes[:, None])
            self._gradients[table_indices] = gradients
        return add_smooth_gradient(backend.model, x, estimate)


def _split_range(count: int, max_length: int) -> list[slice]:
    return [slice(start, min(count, start + max_length)) for start in range(0, count, max_length)]


def _find_classes(shards: Shards) -> NDArray[Any]:
    classes = np.unique(shards.written_labels)
    if not shards.class_names and (classes != classes.round()).any():
        raise InputError(
            f"a classifier needs strings or integers as labels, not {format_distinct_labels(classes)}"
        )
    if len(classes) < 2:
        raise InputError(
            f"a classifier needs two or more classes, but every label is {format_distinct_labels(classes)}"
        )
    limits.check_limit(limits.MAX_CLASSES, len(classes), "classes")
    return classes
