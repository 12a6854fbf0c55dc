"""Start a run from the points in a file: a NumPy array, or the last iterates that a study saved."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.core.errors import InputError, make_input_changed_error
from dgetlab.core.files import compute_file_checksum
from dgetlab.results.final_iterates import FinalIteratesFile
from dgetlab.results.specs import ResolvedStart, StoredStart
from dgetlab.tuning.candidates import FIRST_TUNING_SEED

ARRAY_SUFFIX = ".npy"


class StartResolver:
    """Selects and validates the stored start of each run of a study.

    Args:
        start: The study's `start`.
        seeds: The study's seeds.
    """

    def __init__(self, start: StoredStart, seeds: Sequence[int]) -> None:
        self._start = start
        self._seeds = seeds
        self._path = _get_path(start)
        self._saved_runs: FinalIteratesFile | None = None
        if self._path.suffix != ARRAY_SUFFIX:
            self._saved_runs = FinalIteratesFile.open(self._path)
        elif start.method:
            raise InputError(f"`method` selects a run of a study, but {start.file} holds one array")
        elif not self._path.is_file():
            raise InputError(f"there is no file {start.file}; paths are relative to the working directory")
        self._checksum = compute_file_checksum(self._path)

    def resolve(self, labels: Mapping[str, Any], parameter_count: int | None) -> ResolvedStart:
        """Return the start of the run with `labels`. `parameter_count` is None if it is not known yet."""
        resolved_start = ResolvedStart(
            **self._start.model_dump(), sha256=self._checksum, run_index=self._select_run(labels)
        )
        get_point = _load_start_function(resolved_start)
        for seed in self._seeds:
            point = get_point(seed)
            shape = (labels["nodes"], parameter_count or point.shape[-1])
            if point.shape not in (shape, shape[1:]):
                raise InputError(
                    f"{self._start.file} holds a start of shape {point.shape}, expected {shape[1:]} or {shape}"
                )
            if not np.isfinite(point).all():
                raise InputError(f"{self._start.file} holds NaN or infinity for the seed {seed}")
        return resolved_start

    def _select_run(self, labels: Mapping[str, Any]) -> int | None:
        """Select the saved run of the same method. A label of the case matters only if the saved runs differ in it."""
        if not self._saved_runs:
            return None
        saved_labels = self._saved_runs.labels
        selection = {
            column: label
            for column, label in labels.items()
            if len({run_labels[column] for run_labels in saved_labels}) > 1
        }
        return self._saved_runs.find_run(
            selection | ({"method": self._start.method} if self._start.method else {})
        )


def load_start(start: ResolvedStart) -> Callable[[int], Floats]:
    """Return the argument `start` of `simulate`. The file must still have its specified checksum."""
    path = _get_path(start)
    if not path.is_file() or compute_file_checksum(path) != start.sha256:
        raise make_input_changed_error(start.file)
    return _load_start_function(start)


def _load_start_function(start: ResolvedStart) -> Callable[[int], Floats]:
    if start.run_index is None:
        points = _read_array(start)
        if points.ndim < 3:
            return lambda seed: points
        seeds = list(range(len(points)))
    else:
        saved_runs = FinalIteratesFile.open(_get_path(start))
        points = saved_runs.read_iterates(start.run_index)
        seeds = saved_runs.seeds
    points_by_seed = dict(zip(seeds, points, strict=True))

    def get_point(seed: int) -> Floats:
        if seed >= FIRST_TUNING_SEED:  # no study saves these seeds, so they take the stored starts in turn
            return points[seed % len(points)]
        if seed not in points_by_seed:
            raise InputError(f"{start.file} has starts for {len(seeds)} seeds, but none for the seed {seed}")
        return points_by_seed[seed]

    return get_point


def _read_array(start: StoredStart) -> Floats:
    try:
        with _get_path(start).open("rb") as file:
            points = np.lib.format.read_array(file)
    except (ValueError, EOFError) as error:
        raise InputError(f"{start.file} is not a NumPy array of numbers ({error})") from None
    if points.dtype.kind not in "fiu" or not 1 <= points.ndim <= 3 or not points.size:
        raise InputError(
            f"{start.file} must hold real numbers in the shape (parameters,), (nodes, parameters) or "
            f"(seeds, nodes, parameters), not {points.dtype} in the shape {points.shape}"
        )
    return points.astype(np.float64)


def _get_path(start: StoredStart) -> Path:
    return Path(start.file).expanduser()
