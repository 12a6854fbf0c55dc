"""The last record of each seed, and its statistics over the seeds."""

import numpy as np
import pandas as pd

from dgetlab.analysis.aggregate import (
    PERCENTILES,
    check_distinct_runs,
    iter_groups,
    list_metric_columns,
    uses_server,
)
from dgetlab.analysis.status import get_seed_statuses, group_row_indices_by_seed
from dgetlab.core.arrays import Floats
from dgetlab.core.columns import CASE_COLUMNS, SERVER_ROUNDS, STALENESS
from dgetlab.core.costs import find_cost_columns

RUN_COLUMNS = [*CASE_COLUMNS, "method"]


def get_final_values(traces: pd.DataFrame, judged_by: str = "gap") -> pd.DataFrame:
    """Select the last record of each case, method and seed. Its `status` is "ok", "diverged" or "runaway".

    Args:
        traces: What `simulate` returns, or several such frames with a column `method`.
        judged_by: The metric that determines which seeds are runaways.
    """
    check_distinct_runs(traces)
    traces = traces.reset_index(drop=True)
    row_indices = []
    statuses = []
    for _, trace in iter_groups(traces, RUN_COLUMNS):
        row_indices += [trace.index[indices[-1]] for indices in group_row_indices_by_seed(trace).values()]
        statuses += list(get_seed_statuses(trace, judged_by))
    return traces.iloc[row_indices].assign(status=statuses).reset_index(drop=True)


def summarize_final_values(traces: pd.DataFrame, judged_by: str = "gap") -> pd.DataFrame:
    """Compute the mean and the standard deviation over the seeds of each cost and metric at the last record.

    `std` is the sample standard deviation, which divides by the number of seeds minus 1 and is NaN for one seed.
    Diverged seeds are excluded and counted in `diverged`. Runaway seeds are included, and counted in `runaway`.

    Args:
        traces: What `simulate` returns, or several such frames with a column `method`.
        judged_by: The metric that determines which seeds are runaways.

    Returns:
        One row for each case, method and `quantity`, with `mean`, `std`, `median`, `p10`, `p90` and the seed counts.
    """
    return summarize_seeds(get_final_values(traces, judged_by))


def summarize_seeds(final_values: pd.DataFrame) -> pd.DataFrame:
    """Return the table of `summarize_final_values` for the result of `get_final_values`."""
    # The staleness of the last record describes one arrival, and not the run.
    metrics = [name for name in list_metric_columns(final_values) if name != STALENESS]
    quantities = list(dict.fromkeys([*find_cost_columns(final_values), *metrics]))
    values = final_values[quantities].to_numpy(float)
    statuses = final_values.status.to_numpy()
    rows = []
    for labels, seeds in iter_groups(final_values, RUN_COLUMNS):
        run_statuses = statuses[seeds.index]
        is_diverged = run_statuses == "diverged"
        statistics = _compute_statistics(values[seeds.index][~is_diverged])
        counts = {
            "seeds": len(seeds),
            "diverged": is_diverged.sum(),
            "runaway": (run_statuses == "runaway").sum(),
        }
        server_column = {"uses_server": uses_server(seeds)} if SERVER_ROUNDS in seeds else {}
        for index, quantity in enumerate(quantities):
            cells = {name: statistic[index] for name, statistic in statistics.items()}
            rows.append(labels | {"quantity": quantity} | cells | counts | server_column)
    return pd.DataFrame(rows)


def _compute_statistics(values: Floats) -> dict[str, Floats]:
    """Return each statistic over the first axis of `values`, which has the shape (seeds, quantities)."""
    undefined = np.full(values.shape[1], np.nan)
    if not len(values):
        return dict.fromkeys(["mean", "std", *PERCENTILES], undefined)
    with np.errstate(all="ignore"):
        # Subtracting the first seed makes the deviation of equal values exactly 0.
        deviation = (values - values[0]).std(axis=0, ddof=1) if len(values) > 1 else undefined
        percentiles = np.percentile(values, list(PERCENTILES.values()), axis=0)
        return {"mean": values.mean(axis=0), "std": deviation} | dict(
            zip(PERCENTILES, percentiles, strict=True)
        )
