"""The back end of a linear objective: its compiled losses, its packed data and the selection of a kernel."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numba.core.dispatcher import Dispatcher

from dgetlab.compiled.simd import Width, make_width
from dgetlab.core.arrays import Floats, Integers, Mask, make_read_only_view
from dgetlab.core.errors import InputError, get_source_location
from dgetlab.data.dataset import Dataset, Shards
from dgetlab.data.labels import (
    encode_signed_labels,
    find_binary_classes,
    format_distinct_labels,
    get_class_indices,
)
from dgetlab.problem.backend import (
    ExecutionHints,
    GradientBackend,
    GradientTable,
    compute_full_node_gradient,
    compute_table_offsets,
    mark_first_occurrences,
)
from dgetlab.problem.linear import direct
from dgetlab.problem.linear.batch_gradient import TableBuffers, compute_direct_batch, compute_tiled_batch
from dgetlab.problem.linear.dispatch import BoundKernel, BoundKernelCache, KernelLauncher
from dgetlab.problem.linear.formats import PackedData
from dgetlab.problem.linear.full_gradient import compute_full_pass
from dgetlab.problem.linear.losses import compile_losses
from dgetlab.problem.linear.packing import Packings, RowPacker
from dgetlab.problem.linear.workspace import CompiledObjective
from dgetlab.problem.objectives import Objective

# A full pass is compiled for these numbers of lanes. Twelve lanes fill the registers of AVX2.
PASS_WIDTHS = (1, 2, 4, 8, 12)
MAX_PASS_WIDTH = PASS_WIDTHS[-1]
TABLE_FILL_BATCH = 1024  # rows per node and kernel call when a table is created
_NO_LOSSES = np.empty((0, 0))
_ALL_ACTIVE = np.empty((0, 0), bool)
NO_TABLE = TableBuffers()


class LinearBackend(GradientBackend):
    """Computes the gradients of an `Objective` with the compiled kernels.

    Args:
        shards: The rows of each node.
        objective: The objective to compile.
        training_backend: The back end whose compiled objective and label coding are reused, as for a test set.
    """

    def __init__(
        self, shards: Shards, objective: Objective, training_backend: LinearBackend | None = None
    ) -> None:
        self.sizes = shards.sizes
        self.parameter_count = shards.features.shape[1]
        self.shards = shards
        self.objective = objective
        self._training_backend = training_backend
        self._stored_value_count = shards.features.size  # the non-zeros of a sparse matrix
        if training_backend:
            self._compiled_objective: CompiledObjective = training_backend._compiled_objective
        else:
            self._loss, slope = compile_losses(objective, self.targets)
            self._compiled_objective = CompiledObjective(
                self._loss.address, slope.address, float(objective.penalty), float(objective.l2)
            )
        self._launchers: dict[tuple[Dispatcher, int], KernelLauncher] = {}
        self._bound_kernels = BoundKernelCache()

    @property
    def hints(self) -> ExecutionHints:
        # The loss takes about a third of the time of an evaluation.
        return ExecutionHints(uses_library_threads=False, lanes_per_pass=MAX_PASS_WIDTH, is_loss_free=False)

    @property
    def _training(self) -> LinearBackend:
        """The back end of the training rows, which may be this one."""
        return self._training_backend or self

    @cached_property
    def targets(self) -> Floats:  # type: ignore[override]
        """Computed on first use, because a test set that only measures accuracy needs no targets."""
        if self._training is self:
            if len(self.shards.class_names) > 2:
                raise InputError(
                    f"a linear objective needs numbers or two classes, but the labels are "
                    f"{format_distinct_labels(self.shards.class_names)}. For more classes use softmax."
                )
            return self._encode_labels(self.shards.labels.copy())
        # A label's coding may depend on the other labels, so the training labels are encoded with the test labels.
        training_targets = self._training.targets
        all_targets = self._encode_labels(np.append(self._training.shards.labels, self.shards.labels))
        if not np.array_equal(all_targets[: len(training_targets)], training_targets):
            raise InputError(
                f"the test set's labels ({format_distinct_labels(self.shards.labels)}) are coded differently from "
                f"the training set's ({format_distinct_labels(self._training.shards.labels)}); "
                "read both sets with read_datasets"
            )
        return all_targets[len(training_targets) :]

    def _encode_labels(self, labels: Floats) -> Floats:
        targets = np.array(self.objective.targets(labels), np.float64)
        if targets.shape != labels.shape or not np.isfinite(targets).all():
            actual = f"the shape {targets.shape}" if targets.shape != labels.shape else "NaN or infinity"
            raise InputError(
                f"{get_source_location(self.objective.targets)}: targets must return one finite number per label, "
                f"in the shape {labels.shape}, not {actual}"
            )
        return make_read_only_view(targets)

    @cached_property
    def _packer(self) -> Packings:
        return RowPacker(self.shards.features, self.targets, self.sizes)

    @property
    def has_sparse_rows(self) -> bool:
        return self._packer.is_sparse

    def draw_start(self, rng: np.random.Generator) -> Floats:
        return rng.standard_normal(self.parameter_count)

    def compute_full_gradient(self, x: Floats, losses: Floats | None, active: Mask | None = None) -> Floats:
        out = np.empty(x.shape)
        losses = _NO_LOSSES if losses is None else losses
        active = _ALL_ACTIVE if active is None else active
        bound_kernels = self._bound_kernels.kernels
        for start in range(0, len(x), MAX_PASS_WIDTH):
            lanes = slice(start, start + MAX_PASS_WIDTH)
            args = (x[lanes], out[lanes], losses[lanes], active[lanes])
            lane_count = len(args[0])
            if lane_count not in bound_kernels:
                bound_kernels[lane_count] = self._bind_pass_kernel(lane_count, args)
            bound_kernels[lane_count](*args)
        return out

    def compute_batch_gradient(
        self,
        points: tuple[Floats, ...],
        weights: tuple[float, ...],
        row_indices: Integers,
        active: Mask | None = None,
        table: TableBuffers = NO_TABLE,
    ) -> Floats:
        """As in the base class. A `SlopeTable` also passes its buffers as `table`."""
        out = np.empty(points[0].shape)
        args = (weights, points, row_indices, _ALL_ACTIVE if active is None else active, table, out)
        bound_kernels = self._bound_kernels.kernels
        key = (len(points), len(row_indices), row_indices.size)
        if (bound_kernel := bound_kernels.get(key)) is None:
            bound_kernel = self._bind_batch_kernel(len(points), row_indices, args)
            bound_kernels[key] = bound_kernel
        bound_kernel(*args)
        return out

    def compute_node_gradient(self, x: Floats, node: Integers, row_indices: Integers | None) -> Floats:
        if row_indices is None:
            return compute_full_node_gradient(self, x, node, self.sizes)
        pooled_indices = row_indices + self._first_rows[node]
        return self._pooled_backend.compute_batch_gradient((x,), (1.0,), pooled_indices)

    @cached_property
    def _first_rows(self) -> Integers:
        return self.shards.offsets[:, None, None]

    @cached_property
    def _pooled_backend(self) -> LinearBackend:
        """A back end with one node that holds all rows, so that a call touches no other node."""
        return LinearBackend(replace(self.shards, sizes=self.sizes.sum(keepdims=True)), self.objective)

    def _bind_pass_kernel(self, lane_count: int, example_args: tuple[object, ...]) -> BoundKernel:
        width = next(width for width in PASS_WIDTHS if width >= lane_count)
        launcher = self._get_launcher(
            compute_full_pass, self._packer.full_pass_data, make_width(width), width
        )
        work = self._stored_value_count * (1 + width // 4) // 2
        return launcher.bind_kernel(work, *example_args)

    def _bind_batch_kernel(
        self, point_count: int, row_indices: Integers, example_args: tuple[object, ...]
    ) -> BoundKernel:
        lane_count, node_count, batch_size = row_indices.shape
        if batch_size >= self._packer.min_tiled_batch:
            simd_width = make_width(point_count)
            launcher = self._get_launcher(
                compute_tiled_batch, self._packer.tiled_batch_data, simd_width, point_count
            )
        else:
            data = self._packer.direct_batch_data
            simd_width = direct.select_simd_width(data.matrix)
            launcher = self._get_launcher(compute_direct_batch, data, simd_width, point_count)
        entry_count = row_indices.size * self._stored_value_count // len(self.targets)
        output_size = lane_count * node_count * self.parameter_count
        return launcher.bind_kernel(entry_count + output_size, *example_args)

    def _get_launcher(
        self, kernel: Dispatcher, data: PackedData, simd_width: Width, point_count: int
    ) -> KernelLauncher:
        key = (kernel, point_count)
        if key not in self._launchers:
            self._launchers[key] = KernelLauncher(
                kernel, data, self._compiled_objective, simd_width, point_count
            )
        return self._launchers[key]

    def create_table(self, x: Floats) -> GradientTable:
        return SlopeTable(self, x)

    def get_table_size(self) -> int:
        return len(self.targets)

    def bind_test_set(self, test: Dataset) -> GradientBackend:
        labels = test.labels
        if class_names := self.shards.class_names:
            labels = get_class_indices(np.array(class_names), test.written_labels.astype(str))
        return LinearBackend(
            Shards(test.features, labels, np.array([len(labels)])), self.objective, self._training
        )

    def compute_accuracy(self, x: Floats) -> float:
        is_predicted_positive = self.shards.features @ x > self._training._decision_threshold
        return float(np.mean(is_predicted_positive == self._is_positive))

    def compute_accuracies(self, points: Floats) -> Floats:
        features = self.shards.features
        if isinstance(features, np.ndarray):  # BLAS would round differently for each number of lanes
            return super().compute_accuracies(points)
        is_predicted_positive = features @ points.T > self._training._decision_threshold
        is_correct = np.ascontiguousarray(is_predicted_positive.T) == self._is_positive
        return np.count_nonzero(is_correct, axis=1) / features.shape[0]

    @cached_property
    def _decision_threshold(self) -> float:
        """The midpoint of two targets if the loss is equal for both there, as in a regression, and otherwise 0."""
        classes = np.array(find_binary_classes(self.targets) or [-1.0, 1.0])
        midpoint = float(classes.mean())
        negative_loss, positive_loss = self._loss(np.full(2, midpoint), classes)
        return midpoint if np.isclose(negative_loss, positive_loss, atol=0) else 0.0

    @cached_property
    def _is_positive(self) -> Mask:
        labels = self.shards.labels
        training_classes = find_binary_classes(self._training.shards.labels)
        if training_classes and np.isin(labels, training_classes).all():
            return labels == training_classes[1]
        signed_labels = encode_signed_labels(labels)
        if (abs(signed_labels) != 1).any():
            raise InputError(
                f"a linear model's accuracy needs two classes, not {format_distinct_labels(labels)}"
            )
        return signed_labels > 0


class SlopeTable(GradientTable):
    """The table of a linear objective, which stores one scalar per row: the slope of its loss."""

    def __init__(self, backend: LinearBackend, x: Floats) -> None:
        lane_count = len(x)
        self._backend = backend
        self._sizes = backend.sizes[:, None]
        self._slopes = np.zeros(lane_count * self._sizes.sum())
        self._offsets = compute_table_offsets(lane_count, backend.sizes)
        self._mean_gradient = np.zeros(x.shape)
        max_size = int(self._sizes.max())
        for start in range(0, max_size, TABLE_FILL_BATCH):
            stop = min(start + TABLE_FILL_BATCH, max_size)
            row_indices = np.minimum(np.arange(start, stop), self._sizes - 1)
            self.update(x, np.tile(row_indices, (lane_count, 1, 1)))
        self.gradient = backend.compute_full_gradient(x, None)

    def update(self, x: Floats, row_indices: Integers) -> Floats:
        # The layout of `TableBuffers`.
        table_indices = np.ascontiguousarray((self._offsets + row_indices).swapaxes(0, 1))
        old_slopes = self._slopes[table_indices]
        new_slopes = np.empty(table_indices.shape)
        buffers = TableBuffers(new_slopes, -old_slopes)
        estimate = (
            self._backend.compute_batch_gradient((x,), (1.0,), row_indices, table=buffers)
            + self._mean_gradient
        )
        batch_fractions = row_indices.shape[2] / self._sizes[:, None]
        changes = (new_slopes - old_slopes) * batch_fractions * mark_first_occurrences(table_indices)
        # With the weight 0, the kernel sums only the corrections.
        buffers = TableBuffers(corrections=changes)
        self._mean_gradient += self._backend.compute_batch_gradient((x,), (0.0,), row_indices, table=buffers)
        self._slopes[table_indices] = new_slopes
        return estimate
