"""The final status of each seed: "ok", "diverged" or "runaway"."""

import numpy as np
import pandas as pd

from dgetlab.analysis.metrics import DIRECTIONS
from dgetlab.analysis.runaways import SeedHistory, has_unexplained_rise
from dgetlab.core.arrays import Floats, Integers

# A seed is a runaway if its final gap exceeds MAX_GAP_GROWTH * max(initial gap, 1).
MAX_GAP_GROWTH = 1000


def get_seed_statuses(trace: pd.DataFrame, metric: str = "gap") -> pd.Series:
    """Classify the seeds of one run.

    Args:
        trace: The rows of one case and method.
        metric: The judged metric. If it is user-defined, the loss may rise, as it does when iterates are projected
            onto a constraint. It must then double, from a positive initial value, to indicate a runaway.

    Returns:
        A series indexed by seed: "diverged" if the iterate overflowed, "runaway" if the gap or the loss grew, and
        otherwise "ok".
    """
    missing_column = np.full(len(trace), np.nan)
    columns = [
        trace[name].to_numpy(float) if name in trace else missing_column for name in SeedHistory._fields
    ]
    row_statuses = trace["status"].array if "status" in trace else ["ok"] * len(trace)
    statuses = {}
    for seed, row_indices in group_row_indices_by_seed(trace).items():
        history = SeedHistory(*(column[row_indices] for column in columns))
        if row_statuses[row_indices[-1]] == "diverged":
            statuses[seed] = "diverged"
        elif "gap" in trace and _has_gap_grown(history.gap):
            statuses[seed] = "runaway"
        else:
            has_loss_grown = has_unexplained_rise(history, must_double=metric not in DIRECTIONS)
            statuses[seed] = "runaway" if has_loss_grown else "ok"
    return pd.Series(statuses, dtype=object)


def group_row_indices_by_seed(trace: pd.DataFrame) -> dict[int, Integers]:
    """Return the positional indices of each seed's rows in `trace`, sorted by iteration."""
    seeds = trace["seed"].to_numpy()
    order = np.lexsort((trace["iteration"].to_numpy(), seeds))
    distinct_seeds, offsets = np.unique(seeds[order], return_index=True)
    return dict(zip(distinct_seeds.tolist(), np.split(order, offsets[1:]), strict=False))


def _has_gap_grown(gap: Floats) -> bool:
    # A model in single precision overflows before its iterate does.
    return bool(not np.isfinite(gap[-1]) or gap[-1] > MAX_GAP_GROWTH * np.maximum(gap[0], 1))
