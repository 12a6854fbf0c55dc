"""The adapter of a user's proximal map, which validates the map and infers its properties from a few probes."""

from typing import Any

import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.core.errors import InputError, get_source_location

# The probes are random vectors of about these norms, so that some lie on each side of a set's boundary.
PROBE_NORMS = (1e-3, 0.1, 1.0, 10.0, 1e3, 1e6)
PROBE_STEP = 0.01  # a projection gives the same result at this step as at step 1
TOLERANCE = 1e-6  # relative to a probe's norm; large enough for a map that is computed iteratively


class UserProx:
    """Applies the `prox(x, step)` of a user's object to arrays of shape (..., features).

    Args:
        constraint: The user's object.
        parameter_count: The length of one vector.

    Attributes:
        is_projection: Whether the map ignores its step, so that its term is the indicator of a set.
        is_convex: Whether the map is firmly non-expansive at the probes, as that of a convex term is everywhere.
    """

    def __init__(self, constraint: Any, parameter_count: int) -> None:
        self._constraint = constraint
        self._is_vectorized = getattr(constraint, "is_vectorized", False)
        self.has_value = callable(getattr(constraint, "value", None))
        self.name = f"{get_source_location(constraint.prox)}: {type(constraint).__name__}"
        norms = np.array(PROBE_NORMS)[:, None]
        directions = np.random.default_rng(0).standard_normal((2, len(norms), parameter_count))
        probes = np.concatenate([directions, -directions]) * norms / np.sqrt(parameter_count)
        results = self.prox(probes, 1.0)
        if not np.isfinite(results).all():
            raise InputError(f"{self.name}.prox returns NaN or infinity for a finite x")
        if self._is_vectorized:
            single_results = np.apply_along_axis(self.prox, -1, probes, 1.0)
            if not (abs(single_results - results) <= TOLERANCE * norms).all():
                raise InputError(
                    f"{self.name} declares is_vectorized, but the result of prox for one vector depends on the "
                    "others. Reduce along axis=-1 with keepdims=True."
                )
        self.is_projection = bool((abs(self.prox(probes, PROBE_STEP) - results) <= TOLERANCE * norms).all())
        changes = results - results[:, None]
        slack = np.vecdot(changes, probes - probes[:, None] - changes)
        self.is_convex = bool((slack >= -TOLERANCE * np.square(PROBE_NORMS)).all())

    def prox(self, x: Floats, step: float | Floats) -> Floats:
        """`step` is a scalar, or has a last axis of length 1. The user's map receives a copy of `x`."""
        steps = np.broadcast_to(step, (*x.shape[:-1], 1)).reshape(-1, 1)
        points = x.reshape(-1, x.shape[-1]).copy()
        if self._is_vectorized:
            return self._call_prox(points, steps).reshape(x.shape)
        for point, point_step in zip(points, steps[:, 0].tolist(), strict=True):
            point[:] = self._call_prox(point, point_step)
        return points.reshape(x.shape)

    def compute_value(self, x: Floats) -> Floats:
        """Return the term's value at each vector along the last axis of `x`."""
        values = np.apply_along_axis(self._constraint.value, -1, x.copy())
        if values.shape != x.shape[:-1]:
            raise InputError(
                f"{self.name}.value must return one number, not the shape {values.shape[x.ndim - 1 :]}"
            )
        return values

    def _call_prox(self, x: Floats, step: float | Floats) -> Floats:
        result = self._constraint.prox(x, step)
        if np.shape(result) != x.shape:
            actual = "None" if result is None else f"the shape {np.shape(result)}"
            raise InputError(f"{self.name}.prox must return an array of the shape {x.shape}, not {actual}")
        return np.asarray(result, np.float64)
