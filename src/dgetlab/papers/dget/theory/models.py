"""The linear models of the synthetic experiments, computed without the general gradient kernels.

As `Objective`s they would need ten variants of those kernels, whose compilation takes longer than
the experiments. The methods, the oracle, its random streams and the channel are those of any other run.
"""

import numpy as np
from scipy.special import expit

from dgetlab.core.arrays import Floats
from dgetlab.problem.models.array_model import ArrayObjective, ScalarQuadratic


class ArrayLogistic(ArrayObjective):
    """The loss of `Logistic`, for the labels ±1."""

    @staticmethod
    def loss(score: Floats, label: Floats) -> Floats:
        return np.logaddexp(0, -label * score)

    @staticmethod
    def slope(score: Floats, label: Floats) -> Floats:
        return -label * expit(-label * score)


class SignedQuadratic(ScalarQuadratic):
    """A row's loss is label · (x − 1)²/2. The labels cancel, which leaves the term `l2`."""

    @staticmethod
    def loss(score: Floats, label: Floats) -> Floats:
        return label * (score - 1) ** 2 / 2

    @staticmethod
    def slope(score: Floats, label: Floats) -> Floats:
        return label * (score - 1)


class ScalarLeastSquares(ScalarQuadratic):
    """The loss of `LeastSquares`."""

    @staticmethod
    def loss(score: Floats, label: Floats) -> Floats:
        return (score - label) ** 2 / 2

    @staticmethod
    def slope(score: Floats, label: Floats) -> Floats:
        return score - label
