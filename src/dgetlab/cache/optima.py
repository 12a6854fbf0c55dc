"""The cache file in which the solve stage passes an optimum to the runs."""

import numpy as np

from dgetlab.core.files import atomic_write
from dgetlab.problem.optimum import Optimum


def save_optimum(path: str, optimum: Optimum) -> None:
    """Write `optimum` atomically to the .npz file `path`."""
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, **optimum._asdict())


def load_optimum(path: str) -> Optimum:
    """Read the file that `save_optimum` wrote."""
    with np.load(path) as arrays:
        return Optimum(arrays["x"], float(arrays["value"]), bool(arrays["is_unique"]))
