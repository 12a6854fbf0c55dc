"""The mean of the gap over all iterations so far, which does not depend on the iterations that a run records."""

import math
from collections.abc import Callable
from numbers import Real

import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.core.errors import InputError
from dgetlab.simulation.record_schedule import RECORD_JITTER, generate_record_iterations

MAX_PENDING_ELEMENTS = 2**16


def check_spacing(spacing: object) -> None:
    """Raise an `InputError` unless `spacing` is a valid setting of `running_mean_gap`."""
    if isinstance(spacing, bool) or not (isinstance(spacing, Real) and 0 <= float(spacing) <= 1):
        raise InputError(f"spacing of running_mean_gap must be a number from 0 to 1, not {spacing!r}")


class GapAccumulator:
    """Sums the gap of a group of lanes over its iterations. Call `add_iterate` at each `next_iteration`.

    Args:
        compute_gap: Returns the gap of any number of lanes.
        spacing: The distance between two evaluations, as a fraction of the iteration. The gap between them is
            interpolated linearly. With 0, every iteration is evaluated.
        lanes_per_pass: Up to this many iterates are evaluated together, as lanes that share one pass over the rows.
    """

    def __init__(self, compute_gap: Callable[[Floats], Floats], spacing: float, lanes_per_pass: int) -> None:
        check_spacing(spacing)
        self._compute_gap = compute_gap
        self._lanes_per_pass = lanes_per_pass
        self._iterations = generate_record_iterations(spacing, math.inf, RECORD_JITTER)
        self.next_iteration = next(self._iterations)
        self._pending: dict[int, Floats] = {}  # iterates by iteration
        self._latest_iteration = -1  # the last one that `_total` includes
        self._latest_gap: Floats | float = 0.0
        self._total: Floats | float = 0.0

    def add_iterate(self, x: Floats) -> None:
        """Add the iterate of `next_iteration`, and advance that."""
        self._pending[self.next_iteration] = x.copy()
        self.next_iteration = next(self._iterations)
        count = len(self._pending) + 1
        if count * len(x) > self._lanes_per_pass or count * x.size > MAX_PENDING_ELEMENTS:
            self._evaluate_pending()

    def compute_mean(self, iteration: int, gap: Floats) -> Floats:
        """Return the mean over the iterations from 0 to the current `iteration`, whose gap is `gap`."""
        self._evaluate_pending()
        return self._extend_total(iteration, gap) / (iteration + 1)

    def _evaluate_pending(self) -> None:
        if not self._pending:
            return
        gaps = self._compute_gap(np.concatenate(list(self._pending.values())))
        for iteration, gap in zip(self._pending, gaps.reshape(len(self._pending), -1), strict=True):
            self._total = self._extend_total(iteration, gap)
            self._latest_iteration = iteration
            self._latest_gap = gap
        self._pending = {}

    def _extend_total(self, iteration: int, gap: Floats) -> Floats:
        """Return the sum up to `iteration`, with a linear interpolation from the latest evaluation to `gap`."""
        distance = iteration - self._latest_iteration
        if not distance:
            return np.asarray(self._total)
        return self._total + (self._latest_gap * ((distance - 1) / 2) + gap * ((distance + 1) / 2))
