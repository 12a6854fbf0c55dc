"""The least-squares data of Mishchenko, Bach, Even and Woodworth (NeurIPS 2022), for config/asynchronous.yaml."""

import numpy as np

from dgetlab.data.dataset import Dataset


def generate_data(rows: int = 10_000, features: int = 400, noise: float = 1e-5, seed: int = 0) -> Dataset:
    """Return rows that are uniform on [0, 1/√features], with the labels A x* + `noise` · N(0, I) for a normal x*."""
    rng = np.random.default_rng(seed)
    matrix = rng.random((rows, features)) / np.sqrt(features)
    labels = matrix @ rng.standard_normal(features) + noise * rng.standard_normal(rows)
    return Dataset(matrix, labels)
