"""The base of the back ends of users' models: dense blocks, the label coding, and the checks of the model."""

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike, NDArray

from dgetlab.core import limits
from dgetlab.core.arrays import Floats, Integers, Mask, allocate_aligned, make_read_only_view
from dgetlab.core.errors import InputError
from dgetlab.data.dataset import Dataset
from dgetlab.data.labels import find_binary_classes, format_distinct_labels, get_class_indices
from dgetlab.problem.backend import ExecutionHints
from dgetlab.problem.binary_labels import requires_signed_labels, requires_zero_one_labels
from dgetlab.problem.downcast import ScaledArray, downcast_to_bytes
from dgetlab.problem.gradient_check import START_PERTURBATION
from dgetlab.problem.models.base import FloatArray, ModelBackend, ModelBase, ModelData
from dgetlab.problem.models.kernels import gather_rows
from dgetlab.problem.models.label_coding import (
    LabelCoding,
    are_output_indices,
    are_probabilities,
    is_squared_error,
)

# A sparse matrix with at most this many elements is converted to a dense one once, and a larger one per block.
MAX_DENSE_ELEMENTS = 2**26
CHECK_ROW_COUNT = 8
MEAN_TOLERANCE = 1e-4  # large enough for float32
# The label coding is probed at these multiples of a random direction from the start, on this many rows each.
PROBE_STEPS = (-10.0, -1.0, -0.1, 0.1, 1.0, 10.0)
PROBE_ROW_COUNT = 4

type LabelProbes = list[tuple[Floats, Integers]]  # each has a point and the index of one row


class LossAndGradient(NamedTuple):
    loss: float
    gradient: Floats


class UserModelBackend[ModelType: ModelBase](ModelBackend[ModelType]):
    """A subclass also defines the two strings for error messages. `dtype` is the model's precision."""

    model_name: str
    determinism_hint: str

    def __init__(self, model: ModelType, data: ModelData, dtype: DTypeLike) -> None:
        super().__init__(model, data)
        self._dtype = dtype
        self._features, self._divisor = _convert_features(data.shards.features, dtype)
        self._buffers: dict[Hashable, FloatArray] = {}
        self._labels = self.targets if len(data.classes) else self.targets.astype(dtype)
        self.coding: LabelCoding | None = None  # None keeps the targets that `ModelBackend` sets

    @property
    def hints(self) -> ExecutionHints:
        # A user's code may not be thread-safe, and the frameworks have their own thread pools.
        return replace(super().hints, is_thread_safe=False)

    def set_coding(self, coding: LabelCoding) -> None:
        self.coding = coding
        class_indices = get_class_indices(coding.classes, self.data.shards.written_labels)
        self.targets = make_read_only_view(coding.codes[class_indices])
        self._labels = self.targets.astype(self._dtype) if coding.has_single_score else self.targets

    def bind_test_set(self, test: Dataset) -> Self:
        backend = super().bind_test_set(test)
        if self.coding:
            backend.set_coding(self.coding)
        return backend

    def predict_targets(self, x: Floats, rows: Integers) -> Integers | Mask:
        assert self.coding
        return self.coding.predict_codes(self.compute_block_scores(x, rows).reshape(len(rows), -1))

    def load_block(self, rows: Integers) -> tuple[FloatArray, NDArray[Any]]:
        """Return the dense features and the labels of `rows`. The next call overwrites the features."""
        shape = (*rows.shape, self.feature_count)
        if isinstance(self._features, np.ndarray):
            features = self._get_buffer("features", shape)
            gather_rows(self._features, features.dtype.type(self._divisor), rows.ravel(), features)
        else:
            features = self._features[rows.ravel()].toarray().reshape(shape)
        return features, self._labels[rows]

    def unflatten_parameters(self, x: Floats, shapes: Sequence[tuple[int, ...]]) -> list[FloatArray]:
        """Split the last axis of `x` into arrays of `shapes`. The next call overwrites them."""
        arrays = []
        start = 0
        for index, shape in enumerate(shapes):
            values = x[..., start : start + math.prod(shape)]
            array = self._get_buffer(index, values.shape)
            array[:] = values
            arrays.append(array.reshape((*x.shape[:-1], *shape)))
            start += values.shape[-1]
        return arrays

    def _get_buffer(self, key: Hashable, shape: tuple[int, ...]) -> FloatArray:
        """Return memory that is reused between calls. It is aligned, so JAX can use it without a copy."""
        size = math.prod(shape)
        if key not in self._buffers or len(self._buffers[key]) < size:
            self._buffers[key] = allocate_aligned(size, self._dtype)
        return self._buffers[key][:size].reshape(shape)

    def evaluate_point(self, x: Floats, rows: Integers) -> LossAndGradient:
        """Return the mean loss and gradient over `rows` at one point `x`, without the regularizers."""
        losses = np.empty(1)
        gradients = np.empty((1, self.parameter_count))
        self.write_block_gradients(x[None], rows[None], gradients, losses)
        return LossAndGradient(losses[0], gradients[0])

    def make_error(self, description: str) -> InputError:
        return InputError(f"{self.model_name} {description}")

    def check_framework(self, x: Floats, rows: Integers, gradient: Floats) -> None:
        """Raise an `InputError` for faults that are specific to the framework. `gradient` is that at `x` on `rows`."""

    def check_model(self) -> None:
        """Select the label coding, and check that the loss is a deterministic mean over rows."""
        limits.check_limit(
            limits.MAX_ITERATE_ELEMENTS, len(self.sizes) * self.parameter_count, "nodes × parameters"
        )
        start = self.draw_start(np.random.default_rng(0))
        repeated_start = self.draw_start(np.random.default_rng(0))
        if not np.isfinite(start).all() or not np.array_equal(start, repeated_start):
            raise self.make_error("must have a finite start that depends only on the seed that it receives")
        rng = np.random.default_rng(0)
        x = start + START_PERTURBATION * rng.standard_normal(self.parameter_count)
        rows = rng.integers(len(self.targets), size=CHECK_ROW_COUNT)
        direction = rng.standard_normal(self.parameter_count)
        probes = [
            (start + step * direction, row) for step in PROBE_STEPS for row in rows[:PROBE_ROW_COUNT, None]
        ]
        try:
            with np.errstate(all="ignore"):
                if len(self.data.classes):
                    self._select_classifier_coding(self._count_outputs(x, rows), probes)
                else:
                    self._select_regression_coding(probes)
            batch_result = self.evaluate_point(x, rows)
            self._check_determinism(x, rows, batch_result)
            self.check_framework(x, rows, batch_result.gradient)
            self._check_row_mean(x, rows, batch_result)
        except InputError:
            raise
        except Exception as error:
            label_type = "class indices" if len(self.data.classes) else "floats"
            if isinstance(error, IndexError | TypeError) and "integer" in str(error):
                raise self.make_error(
                    f'raised "{error}". Its rows are passed as floats, and its labels as {label_type}. To use floats '
                    "as indices, convert them, as in rows.astype(int)."
                ) from error
            error.add_note(
                f"dgetlab passes a model its rows in the shape (rows, {self.feature_count}), and their labels as "
                f"{label_type} in the shape (rows,)."
            )
            raise

    def _count_outputs(self, x: Floats, rows: Integers) -> int:
        """Return a classifier's number of scores per row."""
        class_count = len(self.data.classes)
        shape = np.shape(self.compute_block_scores(x, rows))
        if class_count == 2 and shape in ((len(rows),), (len(rows), 1)):
            return 1
        if len(shape) != 2 or shape[0] != len(rows) or shape[1] < class_count:
            raise self.make_error(
                f"is treated as a classifier, so it must score each of the {class_count} classes, but for "
                f"{len(rows)} rows its scores have the shape {shape}"
            )
        return shape[1]

    def _select_classifier_coding(self, output_count: int, probes: LabelProbes) -> None:
        classes = self.data.classes
        if output_count == 1:
            self._select_single_score_coding(probes)
        elif are_output_indices(classes, output_count):
            self.set_coding(LabelCoding(classes, classes.astype(np.int64)))
        elif output_count > len(classes) and self._has_pretrained_start():
            raise self.make_error(
                f"starts from fixed weights and has {output_count} outputs, but the {len(classes)} labels "
                f"{format_distinct_labels(classes)} do not identify their outputs. Create a Dataset whose labels are "
                f"output indices from 0 to {output_count - 1}."
            )
        else:
            self.set_coding(LabelCoding(classes, np.arange(len(classes))))

    def _has_pretrained_start(self) -> bool:
        first_start = self.draw_start(np.random.default_rng(0))
        second_start = self.draw_start(np.random.default_rng(1))
        return bool(first_start.any()) and np.array_equal(first_start, second_start)

    def _select_single_score_coding(self, probes: LabelProbes) -> None:
        scores = np.array([self.compute_block_scores(x, row).item() for x, row in probes])
        coding = LabelCoding(
            self.data.classes, np.arange(2), has_single_score=True, is_probability=are_probabilities(scores)
        )
        self.set_coding(coding)
        probe_loss = partial(self._probe_loss, probes)
        if requires_signed_labels(probe_loss):
            raise self.make_error(
                "has a loss that is written for the labels -1 and +1, but a classifier with one score per row "
                "receives 0 and 1. Use 2 * labels - 1 in the loss."
            )
        if coding.is_probability or is_squared_error(probe_loss, scores):
            self.set_coding(replace(coding, threshold=0.5))

    def _select_regression_coding(self, probes: LabelProbes) -> None:
        """Map the labels -1 and +1, which the LIBSVM reader produces, to 0 and 1 for a binary cross-entropy."""
        classes = find_binary_classes(self.targets)
        probe_loss = partial(self._probe_loss, probes)
        if classes and requires_zero_one_labels(probe_loss, classes):
            if classes != [-1, 1]:
                raise self.make_error(
                    "has a loss that is written for the labels 0 and 1, but the data set has "
                    f"{format_distinct_labels(classes)}. Make the model a classifier, or relabel the data set."
                )
            self.set_coding(LabelCoding(np.array(classes), np.arange(2), has_single_score=True))
        elif 0 in classes and requires_signed_labels(probe_loss):
            raise self.make_error(
                "has a loss that is written for the labels -1 and +1, but the data set has "
                f"{format_distinct_labels(classes)}. Convert the labels in the loss, or relabel the data set."
            )

    def _probe_loss(self, probes: LabelProbes, label: float) -> Floats:
        """Return the loss at each probe with `label` instead of the row's label, or NaN where that raises."""
        original_labels = self._labels
        self._labels = np.full_like(original_labels, label)
        losses = np.full(len(probes), np.nan)
        for index, (x, row) in enumerate(probes):
            with suppress(Exception):  # `label` or x may be outside the domain of the user's loss
                losses[index] = self.evaluate_point(x, row).loss
        self._labels = original_labels
        return losses

    def _check_determinism(self, x: Floats, rows: Integers, batch_result: LossAndGradient) -> None:
        values = np.append(*batch_result)
        if not np.isfinite(values).all():
            raise self.make_error("has a loss or a gradient that is not finite near its start")
        repeated_values = np.append(*self.evaluate_point(x, rows))
        if not np.allclose(values, repeated_values, rtol=1e-6, atol=1e-6 * abs(values).max()):
            raise self.make_error(
                "returns other values when it is called again with the same arguments, so no seed would be "
                f"reproducible. {self.determinism_hint}"
            )

    def _check_row_mean(self, x: Floats, rows: Integers, batch_result: LossAndGradient) -> None:
        row_results = [self.evaluate_point(x, row) for row in rows[:, None]]
        row_losses = np.array([[result.loss] for result in row_results])
        row_gradients = np.array([result.gradient for result in row_results])
        # The loss and the gradient are compared separately, because their magnitudes differ.
        for row_values, batch_value in (
            (row_losses, batch_result.loss),
            (row_gradients, batch_result.gradient),
        ):
            error = np.linalg.norm(row_values.mean(axis=0) - batch_value)
            if not error <= MEAN_TOLERANCE * np.linalg.norm(row_values, axis=1).mean():
                raise self.make_error(
                    "must return the mean of its losses on single rows, or a batch would not estimate the full "
                    "gradient. Take a mean and not a sum, and divide by the number of rows and not by class weights. "
                    "Rows must not interact, as they do in batch normalization, or when the shapes (rows, 1) and "
                    "(rows,) broadcast."
                )


def _convert_features(
    features: Floats | sp.csr_array, dtype: DTypeLike
) -> tuple[NDArray[Any] | sp.csr_array, float]:
    """Return a matrix and a divisor whose quotient is `features`. The matrix is dense unless it is too large."""
    if isinstance(features, np.ndarray):
        return downcast_to_bytes(features) or ScaledArray(np.ascontiguousarray(features, dtype))
    if math.prod(features.shape) > MAX_DENSE_ELEMENTS:
        return features.astype(dtype), 1.0
    values, divisor = downcast_to_bytes(features.data) or ScaledArray(features.data.astype(dtype))
    return sp.csr_array((values, features.indices, features.indptr), features.shape).toarray(), divisor
