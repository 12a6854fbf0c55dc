"""Estimates with Student confidence intervals, and the table of measurements that every experiment writes."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from dgetlab.analysis.aggregate import CONFIDENCE
from dgetlab.core.arrays import Floats

# The setups on real data, as the column `method` names them.
ADMISSIBLE_SETUP = "unit rows, ring of 5"
PAPER_SETUP = "raw rows, path of 10"


class Estimate(NamedTuple):
    """A value with its confidence interval."""

    value: float
    low: float
    high: float

    @staticmethod
    def from_exact(value: float) -> Estimate:
        return Estimate(value, value, value)

    def divide(self, divisor: float) -> Estimate:
        return Estimate(self.value / divisor, self.low / divisor, self.high / divisor)


class EstimateArray(NamedTuple):
    """Values with their confidence intervals, as three arrays of one shape."""

    value: Floats
    low: Floats
    high: Floats


class MeasurementRow(NamedTuple):
    """One row of an experiment's table.

    Attributes:
        topic: The measured quantity, such as "samples against n".
        method: The method, control or setup that was measured.
        estimate: The measured value.
        bound: The paper's upper bound on the value, if it has one.
        x: The value of the swept parameter, if there is one.
        note: Text that distinguishes the rows of one topic and method.
    """

    topic: str
    method: str
    estimate: Estimate
    bound: float = math.nan
    x: float = math.nan
    note: str = ""


def estimate_means(samples: Floats, interval_count: int = 1) -> EstimateArray:
    """Estimate the means over the last axis of `samples`.

    The intervals have Bonferroni's correction, so that `interval_count` of them hold jointly at CONFIDENCE.
    """
    sample_count = samples.shape[-1]
    mean = samples.mean(axis=-1)
    quantile = stdtrit(sample_count - 1, 1 - (1 - CONFIDENCE) / (2 * interval_count))
    half_width = quantile * samples.std(axis=-1, ddof=1) / np.sqrt(sample_count)
    return EstimateArray(mean, mean - half_width, mean + half_width)


def estimate_mean(samples: Floats, interval_count: int = 1) -> Estimate:
    """Return `estimate_means` for one-dimensional `samples`."""
    return Estimate(*map(float, estimate_means(samples, interval_count)))


def estimate_ratio(numerators: Floats, denominators: Floats) -> Estimate:
    """Estimate E numerator / E denominator from paired samples, by the delta method."""
    ratio = numerators.mean() / denominators.mean()
    return estimate_mean(ratio + (numerators - ratio * denominators) / denominators.mean())


def estimate_maximum(measurements: pd.DataFrame) -> Estimate:
    """Estimate the largest value in `measurements`, whose intervals must hold jointly."""
    return Estimate(measurements.value.max(), measurements.low.max(), measurements.high.max())


def estimate_exponent(measurements: pd.DataFrame) -> Estimate:
    """Fit the slope of log `value` against log `x` by least squares, with its extremes within the intervals."""
    if np.isinf(measurements.low).any():
        return Estimate.from_exact(np.inf)
    log_x = np.log(np.asarray(measurements.x, float))
    centered = log_x - log_x.mean()
    weights = centered / (centered @ centered)
    has_positive_weight = centered > 0

    def fit_slope(values: pd.Series | Floats) -> float:
        return float(weights @ np.log(np.asarray(values, float)))

    return Estimate(
        value=fit_slope(measurements.value),
        low=fit_slope(np.where(has_positive_weight, measurements.low, measurements.high)),
        high=fit_slope(np.where(has_positive_weight, measurements.high, measurements.low)),
    )


def tabulate_measurements(measurements: Iterable[MeasurementRow]) -> pd.DataFrame:
    """Return a row for each measurement, with its estimate in the columns `value`, `low` and `high`."""
    table = pd.DataFrame(row._asdict() | row.estimate._asdict() for row in measurements)
    dtypes = dict.fromkeys([*Estimate._fields, "bound", "x"], float)
    return table.drop(columns="estimate").astype(dtypes)


def select_rows(
    measurements: pd.DataFrame, topic: str, method: str | None = None, x: float | None = None
) -> pd.DataFrame:
    """Return the rows of `topic`, for every method and x unless `method` or `x` is given."""
    is_selected = measurements.topic == topic
    if method is not None:
        is_selected &= measurements.method == method
    if x is not None:
        is_selected &= measurements.x == x
    return measurements[is_selected]


def divide_by_bound(measurements: pd.DataFrame) -> pd.DataFrame:
    """Return `measurements` with `value`, `low` and `high` as fractions of `bound`."""
    fractions = {column: measurements[column] / measurements.bound for column in Estimate._fields}
    return measurements.assign(**fractions)
