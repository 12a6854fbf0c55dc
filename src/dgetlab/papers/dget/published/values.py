"""Compare our curves with the paper's. values.csv holds points that were read from the vector graphics of its PDF.

They are results of Sun, Lu and Hong (ICML 2020). No simulation reads them.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

VALUES_FILE = Path(__file__).with_name("values.csv")
KEY_COLUMNS = ["dataset", "objective", "method", "iteration"]


class Agreement(NamedTuple):
    """The errors of the simulated curves, relative to the published values."""

    point_count: int
    curve_count: int
    median_error: float
    max_error: float


@cache
def read_published_values() -> pd.DataFrame:
    """Return a row for each published point, with its `panel`, KEY_COLUMNS, `metric`, `cost`, `x` and `value`."""
    return pd.read_csv(VALUES_FILE)


def measure_agreement(curves: pd.DataFrame) -> Agreement:
    """Compare the means of the published setting with every published value. A missing point gives NaN."""
    simulated = curves.melt(KEY_COLUMNS, ["loss", "gap"], var_name="metric", value_name="simulated")
    points = read_published_values().merge(simulated, how="left", validate="many_to_one")
    errors = (points.simulated / points.value - 1).abs()
    return Agreement(
        point_count=len(points),
        curve_count=points.groupby(["panel", "method"]).ngroups,
        median_error=float(errors.median(skipna=False)),
        max_error=float(errors.max(skipna=False)),
    )
