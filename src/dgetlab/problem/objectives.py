"""The objectives of a linear model: each is a loss of one row's score."""

from dataclasses import dataclass

import numpy as np

from dgetlab.compiled.elementary import log1p, sigmoid, softplus
from dgetlab.core.arrays import Floats
from dgetlab.core.errors import InputError
from dgetlab.data.labels import encode_signed_labels, format_distinct_labels
from dgetlab.problem.regularizers import Regularized


@dataclass(frozen=True, kw_only=True)
class Objective(Regularized):
    """f_i(x) = mean_j loss(v_jᵀx, y_j) + the penalties.

    A subclass defines `loss` and its derivative `slope`, which Numba compiles when a `Problem` is made.
    They are static methods, or instance methods that read the subclass's settings from `self`.
    """

    @staticmethod
    def loss(score: float, label: float) -> float:
        raise NotImplementedError

    @staticmethod
    def slope(score: float, label: float) -> float:
        raise NotImplementedError

    def targets(self, labels: Floats) -> Floats:
        """Return `labels`, of shape (rows,), in the coding that `loss` expects."""
        return labels


@dataclass(frozen=True)
class Logistic(Objective):
    """The paper's logistic regression (69): log(1 + exp(−y · score)) with y = ±1, and the non-convex penalty."""

    penalty: float = 0.01
    convex = True

    @staticmethod
    def loss(score: float, label: float) -> float:
        return softplus(-label * score)

    @staticmethod
    def slope(score: float, label: float) -> float:
        return -label * sigmoid(-label * score)

    def targets(self, labels: Floats) -> Floats:
        targets = encode_signed_labels(labels)
        if (abs(targets) != 1).any():
            raise InputError(
                f"the logistic objective needs two classes with integer labels, "
                f"but the labels take {len(np.unique(labels))} values: {format_distinct_labels(labels)}. "
                "For more classes use softmax."
            )
        return targets


@dataclass(frozen=True)
class Robust(Objective):
    """Robust regression, the paper's equation (71): log(1 + (y − score)²/2). Two classes are coded as ±1."""

    @staticmethod
    def loss(score: float, label: float) -> float:
        return log1p(0.5 * (score - label) ** 2)

    @staticmethod
    def slope(score: float, label: float) -> float:
        return (score - label) / (1.0 + 0.5 * (score - label) ** 2)

    def targets(self, labels: Floats) -> Floats:
        return encode_signed_labels(labels)


@dataclass(frozen=True)
class LeastSquares(Objective):
    """Least squares: the loss (y − score)²/2 of a row with the label y."""

    convex = True

    @staticmethod
    def loss(score: float, label: float) -> float:
        return 0.5 * (score - label) ** 2

    @staticmethod
    def slope(score: float, label: float) -> float:
        return score - label


OBJECTIVES = {"logistic": Logistic, "robust": Robust, "least_squares": LeastSquares}
