"""Small linear models whose losses are NumPy expressions, so that no general gradient kernel is compiled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dgetlab.compiled.jit import kernel
from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.problem.models.base import ModelBackend, ModelBase
from dgetlab.problem.regularizers import add_smooth_gradient


@dataclass(frozen=True, kw_only=True)
class ArrayObjective(ModelBase):
    """Like an `Objective`, but `loss` and `slope` take arrays, and the shards must be dense and of equal size."""

    @staticmethod
    def loss(score: Floats, label: Floats) -> Floats:
        raise NotImplementedError

    @staticmethod
    def slope(score: Floats, label: Floats) -> Floats:
        raise NotImplementedError

    @property
    def is_classifier(self) -> bool:
        return False

    def _get_backend_class(self) -> type[ModelBackend]:
        return ArrayBackend


class ScalarQuadratic(ArrayObjective):
    """An objective for one constant feature, whose `slope` is a combination of score, label and their product."""

    def _get_backend_class(self) -> type[ModelBackend]:
        return ScalarQuadraticBackend


class ArrayBackend(ModelBackend[ArrayObjective]):
    """Evaluates an `ArrayObjective` for all lanes at once."""

    @property
    def parameter_count(self) -> int:  # type: ignore[override]
        return self.feature_count

    def draw_start(self, rng: np.random.Generator) -> Floats:
        return rng.standard_normal(self.parameter_count)

    def compute_full_gradient(self, x: Floats, losses: Floats | None, active: Mask | None = None) -> Floats:
        if active is not None:
            return super().compute_full_gradient(x, losses, active)
        out = np.empty(x.shape)
        self.write_block_gradients(x, self.node_offsets + np.arange(self.sizes[0]), out, losses)
        return add_smooth_gradient(self.model, x, out)

    def write_block_gradients(self, x: Floats, rows: Integers, out: Floats, losses: Floats | None) -> None:
        features = self.data.shards.features[rows]
        scores = np.matvec(features, x)
        labels = self.targets[rows]
        out[:] = np.vecmat(self.model.slope(scores, labels), features) / rows.shape[1]
        if losses is not None:
            losses[:] = self.model.loss(scores, labels).mean(axis=-1)

    def compute_block_scores(self, x: Floats, rows: Integers) -> Floats:
        return self.data.shards.features[rows] @ x


class ScalarQuadraticBackend(ArrayBackend):
    """Its full gradient is that of the mean label, whatever the number of rows. The only regularizer is `l2`."""

    def compute_full_gradient(self, x: Floats, losses: Floats | None, active: Mask | None = None) -> Floats:
        if active is not None:
            return super().compute_full_gradient(x, losses, active)
        if losses is not None:
            labels, fractions = self._label_distribution
            losses[:] = self.model.loss(self._feature_value * x, labels) @ fractions
        slopes = self.model.slope(self._feature_value * x, self._mean_labels)
        return self._feature_value * slopes + self.model.l2 * x

    def compute_batch_gradient(
        self,
        points: tuple[Floats, ...],
        weights: tuple[float, ...],
        row_indices: Integers,
        active: Mask | None = None,
    ) -> Floats:
        if active is not None:
            return super().compute_batch_gradient(points, weights, row_indices, active)
        out = np.empty(points[0].shape)
        second_weight = weights[1] if len(points) == 2 else 0.0
        _write_batch_gradient(
            self._coefficients,
            self._labels,
            points[0],
            points[-1],
            weights[0],
            second_weight,
            row_indices,
            out,
        )
        return out

    @cached_property
    def _coefficients(self) -> tuple[float, float, float, float]:
        """l2, a, b and c, such that a row's gradient is l2 · x + a · x + label · (b · x + c)."""
        feature = self._feature_value
        a, c, total = feature * self.model.slope(np.array([feature, 0, feature]), np.array([0.0, 1.0, 1.0]))
        return float(self.model.l2), a, total - a - c, c

    @cached_property
    def _feature_value(self) -> float:
        return float(self.data.shards.features[0, 0])

    @cached_property
    def _labels(self) -> Floats:
        """The labels, of shape (nodes, rows)."""
        return self.targets.reshape(len(self.sizes), -1).copy()

    @cached_property
    def _mean_labels(self) -> Floats:
        labels, fractions = self._label_distribution
        return (labels * fractions).sum(axis=1, keepdims=True)

    @cached_property
    def _label_distribution(self) -> tuple[Floats, Floats]:
        """The distinct columns of `_labels`, and the fraction of the rows that each stands for."""
        labels, counts = np.unique(self._labels, axis=1, return_counts=True)
        return labels, counts / counts.sum()


@kernel
def _write_batch_gradient(
    coefficients: tuple[float, float, float, float],
    labels: Floats,
    first_point: Floats,
    second_point: Floats,
    first_weight: float,
    second_weight: float,
    row_indices: Integers,
    out: Floats,
) -> None:
    """Write the weighted sum of the batch's mean gradients at two points to `out`, of shape (lanes, nodes, 1).

    The terms are added in the order of `compute_direct_batch`, because the ratios of Lemma 3 amplify rounding errors.
    """
    l2, a, b, c = coefficients
    lane_count, node_count, batch_size = row_indices.shape
    row_weight = 1 / batch_size
    for lane in range(lane_count):
        for node in range(node_count):
            first_x = first_point[lane, node, 0]
            second_x = second_point[lane, node, 0]
            total = l2 * (first_weight * first_x + second_weight * second_x)
            for k in range(batch_size):
                label = labels[node, np.uint64(row_indices[lane, node, k])]
                first_gradient = a * first_x + label * (b * first_x + c)
                second_gradient = a * second_x + label * (b * second_x + c)
                total += (first_weight * first_gradient + second_weight * second_gradient) * row_weight
            out[lane, node, 0] = total
