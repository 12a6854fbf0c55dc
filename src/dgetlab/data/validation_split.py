"""Hold out a validation set, on which settings are tuned so that the test set stays unseen."""

from dataclasses import fields, replace
from numbers import Real
from typing import Any

import numpy as np

from dgetlab.core.arrays import Integers, Mask
from dgetlab.core.errors import InputError
from dgetlab.data.dataset import Dataset, Shards

DEFAULT_VALIDATION_FRACTION = 0.1


def split_validation[T: Dataset](
    data: T, fraction: float = DEFAULT_VALIDATION_FRACTION, seed: int = 0
) -> tuple[T, Dataset]:
    """Hold out a random `fraction` of the rows. Both parts keep the order of the rows.

    Args:
        data: A data set, or `Shards`. Each node then contributes the same fraction, and keeps at least one row.
        fraction: The fraction of the rows to hold out, above 0 and below 1.
        seed: The seed that selects the rows.

    Returns:
        The remaining rows, and the validation set. That is `Shards` if each of several nodes has a row in it.
    """
    if isinstance(fraction, bool) or not (isinstance(fraction, Real) and 0 < fraction < 1):
        raise InputError(f"the validation fraction must be above 0 and below 1, not {fraction!r}")
    if isinstance(data, Shards) and data.sizes.sum() > len(data.labels):
        raise InputError("the shards are replicated; hold out the validation set before `partition`")
    sizes = data.sizes if isinstance(data, Shards) else np.array([len(data.labels)])
    # Rounding the cumulative counts keeps the total accurate even if each node has only a few rows.
    cumulative_counts = np.rint(sizes.cumsum() * fraction).astype(np.int64)
    validation_sizes = np.minimum(np.diff(cumulative_counts, prepend=0), sizes - 1)
    if not validation_sizes.any():
        raise InputError(
            f"the validation fraction {fraction:g} selects none of the {sizes.sum():,} rows, "
            "of which each node keeps at least one"
        )
    is_held_out = _draw_row_mask(sizes, validation_sizes, np.random.default_rng(seed))
    is_partitioned = len(sizes) > 1 and validation_sizes.all()
    training_set = _select_rows(data, ~is_held_out, sizes - validation_sizes)
    validation_set = _select_rows(
        data if is_partitioned else merge_shards(data), is_held_out, validation_sizes
    )
    return training_set, validation_set


def _draw_row_mask(sizes: Integers, counts: Integers, rng: np.random.Generator) -> Mask:
    """Return a mask that selects `counts[i]` random rows among the `sizes[i]` consecutive rows of node i."""
    return np.concatenate([rng.permutation(size) < count for size, count in zip(sizes, counts, strict=True)])


def _select_rows[T: Dataset](data: T, row_mask: Mask, sizes: Integers) -> T:
    row_indices = np.flatnonzero(row_mask)
    changes: dict[str, Any] = {"features": data.features[row_indices], "labels": data.labels[row_indices]}
    if isinstance(data, Shards):
        changes["sizes"] = sizes
    return replace(data, **changes)


def merge_shards(data: Dataset) -> Dataset:
    """Return the rows of `data` as a `Dataset` that assigns them to no nodes."""
    if not isinstance(data, Shards):
        return data
    return Dataset(**{field.name: getattr(data, field.name) for field in fields(Dataset)})
