"""Group traces by case and method, and aggregate them over seeds."""

from collections.abc import Iterator, Sequence
from itertools import compress, pairwise
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.special import stdtrit

from dgetlab.analysis.status import get_seed_statuses, group_row_indices_by_seed
from dgetlab.core.arrays import Floats
from dgetlab.core.columns import CASE_COLUMNS, SERVER_ROUNDS, find_ratio_columns, validate_metric_names
from dgetlab.core.costs import COUNTED_COSTS, find_cost_columns
from dgetlab.core.errors import InputError

CONFIDENCE = 0.95
PERCENTILES = {"median": 50, "p10": 10, "p90": 90}  # by column suffix


def iter_groups(frame: pd.DataFrame, keys: Sequence[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield (values by key, rows) in order of first appearance. Keys that are not columns of `frame` are ignored."""
    present_keys = [key for key in keys if key in frame]
    if not present_keys:
        yield {}, frame
        return
    groups = _slice_contiguous_groups(frame, present_keys) or frame.groupby(present_keys, sort=False)
    for values, rows in groups:
        yield dict(zip(present_keys, values, strict=True)), rows


def _slice_contiguous_groups(
    frame: pd.DataFrame, keys: list[str]
) -> list[tuple[tuple[Any, ...], pd.DataFrame]]:
    """Return the groups as slices, which `groupby` would copy. Return [] unless each group's rows are adjacent."""
    columns = [frame[key] for key in keys]
    if frame.empty or any(column.hasnans for column in columns):
        return []
    is_boundary = np.zeros(len(frame) - 1, bool)
    for column in columns:
        is_boundary |= np.asarray(column.array[1:] != column.array[:-1], bool)
    starts = np.append(0, np.flatnonzero(is_boundary) + 1)
    labels = list(zip(*(column.array.take(starts).tolist() for column in columns), strict=True))
    if len(set(labels)) < len(labels):
        return []
    bounds = pairwise([*starts, len(frame)])
    return [(values, frame.iloc[start:end]) for values, (start, end) in zip(labels, bounds, strict=True)]


def split_by_method(traces: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the rows of each method. A frame without the column `method` has one method, named ""."""
    return {labels.get("method", ""): trace for labels, trace in iter_groups(traces, ["method"])}


def check_distinct_runs(traces: pd.DataFrame) -> None:
    """Reject traces that were concatenated without labels, whose seeds would be treated as those of one run."""
    keys = [key for key in (*CASE_COLUMNS, "method", "seed", "iteration") if key in traces]
    if traces.duplicated(keys).any():
        raise InputError(
            "the frame holds one seed and iteration twice; distinguish its runs with a column named "
            f"method, or one of {', '.join(CASE_COLUMNS)}"
        )


def check_single_case(frame: pd.DataFrame) -> None:
    """Raise an `InputError` if `frame` has more than one combination of the case columns."""
    cases = [labels for labels, _ in iter_groups(frame, CASE_COLUMNS)]
    if len(cases) > 1:
        raise InputError(f"the frame holds {len(cases)} cases, such as {cases[0]}; select one")


def list_metric_columns(traces: pd.DataFrame) -> list[str]:
    """Return the columns that are summarised over seeds. They include `seconds`, which stragglers make random."""
    excluded_columns = (
        *CASE_COLUMNS,
        *COUNTED_COSTS,
        "iteration",
        SERVER_ROUNDS,
        *find_ratio_columns(traces),
    )
    return [name for name in traces.select_dtypes("float") if name not in excluded_columns]


def uses_server(trace: pd.DataFrame) -> bool:
    """Return whether any row of `trace` has counted a server round."""
    return SERVER_ROUNDS in trace and bool((trace[SERVER_ROUNDS].to_numpy() > 0).any())


def means(traces: pd.DataFrame, judged_by: str = "gap") -> pd.DataFrame:
    """Aggregate traces over their seeds.

    A metric's own column is its mean. `_low` and `_high` are a Student interval of that mean, on the log scale
    for a metric that is never negative. `_median`, `_p10` and `_p90` are percentiles of the seeds.

    Diverged seeds are excluded and counted in `diverged`; if all diverged, the summaries end at the first
    overflow. Runaway seeds are included, and counted in `runaway`.

    Args:
        traces: What `simulate` returns, or several such frames with a column `method`.
        judged_by: The metric that determines which seeds are runaways.

    Returns:
        One row for each case, method and iteration, with the mean costs and the summaries of each metric.
    """
    metrics = list_metric_columns(traces)
    validate_metric_names(metrics)
    check_distinct_runs(traces)
    label_columns = [key for key in (*CASE_COLUMNS, "method") if key in traces]
    run_tables = [
        pd.DataFrame(labels | _aggregate_run(trace, metrics, judged_by))
        for labels, trace in iter_groups(traces, label_columns)
    ]
    return pd.concat(run_tables, ignore_index=True)


def _aggregate_run(trace: pd.DataFrame, metrics: list[str], judged_by: str) -> dict[str, Any]:
    """Return the columns of one run's rows of `means`."""
    statuses = get_seed_statuses(trace, judged_by)
    # A stored trace lacks any cost that was registered after it was written.
    costs = [name for name in find_cost_columns(trace) if name not in metrics]
    names = ["iteration", *costs, *metrics]
    values = _stack_seeds(trace, names, statuses)
    with np.errstate(all="ignore"):
        mean = values.mean(axis=0)
        low, high = _compute_mean_interval(values, mean)
        percentiles = np.percentile(values, list(PERCENTILES.values()), axis=0)
    mean_columns = {}
    percentile_columns = {}
    for index, name in enumerate(names):
        mean_columns[name] = mean[:, index]
        if name in metrics:
            mean_columns[f"{name}_low"] = low[:, index]
            mean_columns[f"{name}_high"] = high[:, index]
            for suffix, percentile in zip(PERCENTILES, percentiles, strict=True):
                percentile_columns[f"{name}_{suffix}"] = percentile[:, index]
    count_columns = {
        "seeds": len(statuses),
        "diverged": list(statuses).count("diverged"),
        "runaway": list(statuses).count("runaway"),
    }
    server_column = {"uses_server": uses_server(trace)} if SERVER_ROUNDS in trace else {}
    return mean_columns | count_columns | percentile_columns | server_column


def _compute_mean_interval(values: Floats, mean: Floats) -> tuple[Floats, Floats]:
    """Return the Student interval of `mean`, on the log scale for each column of `values` that is never negative."""
    seed_count = len(values)
    standard_error = np.sqrt(np.square(values - mean).sum(axis=0) / (seed_count - 1) / seed_count)
    half_width = stdtrit(seed_count - 1, (1 + CONFIDENCE) / 2) * standard_error
    factor = np.exp(half_width / np.where(mean > 0, mean, 1))
    has_negative_values = (values < 0).any(axis=(0, 1))
    low = np.where(has_negative_values, mean - half_width, mean / factor)
    high = np.where(has_negative_values, mean + half_width, mean * factor)
    return low, high


def _stack_seeds(trace: pd.DataFrame, names: list[str], statuses: pd.Series) -> Floats:
    """Return the columns `names` at the iterations that all included seeds recorded: (seeds, iterations, columns)."""
    is_diverged = statuses.to_numpy() == "diverged"
    all_diverged = is_diverged.all()
    seed_indices = list(group_row_indices_by_seed(trace).values())
    if all_diverged:
        is_ok = (trace.status == "ok").to_numpy()
        seed_indices = [indices[is_ok[indices]] for indices in seed_indices if is_ok[indices].any()]
    else:
        seed_indices = list(compress(seed_indices, ~is_diverged))
    records = np.column_stack([trace[name].to_numpy(float) for name in names])
    seed_arrays = [records[indices] for indices in seed_indices] or [records[:0]]
    iterations, seed_counts = np.unique(
        np.concatenate([rows[:, 0] for rows in seed_arrays]), return_counts=True
    )
    is_common = seed_counts == len(seed_arrays)
    values = np.array([rows[is_common[iterations.searchsorted(rows[:, 0])]] for rows in seed_arrays])
    if not all_diverged and len({rows[-1, 0] for rows in seed_arrays}) > 1:
        # Under a cost budget, seeds can stop at different iterations. Their final rows form the last point.
        values = np.concatenate([values, [rows[-1:] for rows in seed_arrays]], axis=1)
    return values
