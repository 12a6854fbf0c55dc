"""The labels that a user's model receives, and the classes that its scores predict."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.problem.binary_labels import RELATIVE_TOLERANCE, LossProbe
from dgetlab.problem.models.base import FloatArray


@dataclass(frozen=True)
class LabelCoding:
    """The model receives the label `codes[k]` for `classes[k]`. `classes` is sorted."""

    classes: NDArray[Any]
    codes: Integers
    has_single_score: bool = False
    is_probability: bool = False  # whether the single score lies in [0, 1]
    threshold: float = 0.0  # a single score above it predicts the code 1

    def predict_codes(self, scores: FloatArray) -> Integers | Mask:
        """Return the predicted code of each row of `scores`, which has the shape (rows, outputs)."""
        return scores[:, 0] > self.threshold if self.has_single_score else scores.argmax(axis=1)


def are_output_indices(classes: NDArray[Any], output_count: int) -> bool:
    """Return whether every class is an integer from 0 to `output_count` − 1."""
    return classes.dtype.kind == "f" and bool(np.isin(classes, np.arange(output_count)).all())


def are_probabilities(scores: Floats) -> bool:
    return not ((scores < 0) | (scores > 1)).any()


def is_squared_error(probe_loss: LossProbe, scores: Floats) -> bool:
    """Return whether loss(0) − loss(1) is proportional to score − 1/2, as for (score − label)²."""
    # For larger scores, the difference of the losses suffers from cancellation in float32.
    is_well_conditioned = (abs(scores) < 100) & (abs(scores - 0.5) > 0.01)
    ratios = ((probe_loss(0.0) - probe_loss(1.0)) / (scores - 0.5))[is_well_conditioned]
    return len(ratios) > 1 and np.allclose(ratios, ratios[0], rtol=RELATIVE_TOLERANCE, atol=0)
