"""Stored results of earlier releases, and synthetic traces with known power laws."""

from pathlib import Path

import numpy as np
import pandas as pd

import dgetlab as dl

VERSION_0_1_PATH = Path(__file__).parents[1] / "data" / "format_1.parquet"
VERSION_0_2_PATH = VERSION_0_1_PATH.with_name("format_1_with_style.parquet")
STORED_RESULTS = dl.load_results(VERSION_0_1_PATH)
TARGETS = [1e-2, 1e-3, 1e-4, 1e-5, 1e-6]


def make_power_law_trace(method, scale, exponent, last_gap=1e-7, seed_count=10):
    """Return seeds that reach the gap ε after about scale · ε^−exponent samples."""
    record_count = round(-10 * np.log10(last_gap)) + 1
    gaps = 10.0 ** -(np.arange(record_count) / 10) * 0.999999
    seed_factors = np.random.default_rng(len(method)).lognormal(0, 0.1, seed_count)
    frames = []
    for seed, factor in enumerate(seed_factors):
        samples = np.append(0, factor * scale * gaps[1:] ** -exponent)
        columns = dict.fromkeys(["loss", "gap", "stationarity", "consensus"], gaps)
        columns |= dict.fromkeys(["samples", "gradients", "rounds", "bits"], samples)
        frames.append(
            pd.DataFrame({"seed": seed, "iteration": range(record_count), **columns, "status": "ok"})
        )
    return pd.concat(frames, ignore_index=True).assign(method=method)
