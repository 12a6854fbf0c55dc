"""Each method's time to a target, at each ratio of communication time to computation time."""

import pandas as pd

from dgetlab.analysis.aggregate import check_single_case, split_by_method, uses_server
from dgetlab.analysis.cost_to_target import compute_median_cost, extract_seed_curves
from dgetlab.analysis.metrics import Direction, get_metric_column
from dgetlab.analysis.targets import infer_direction
from dgetlab.core.columns import find_ratio_columns
from dgetlab.core.errors import InputError, get_choice


def compute_seconds_by_ratio(
    traces: pd.DataFrame, target: float, metric: str = "gap", direction: Direction | None = None
) -> pd.DataFrame:
    """Compute the median time to `target` from the traces of one case, whose clock has `ratios`.

    Returns:
        One row for each method and ratio. `seconds` is NaN if the median seed missed the target, and `relative` is
        `seconds` divided by that of the fastest method.
    """
    check_single_case(traces)
    metric = get_metric_column(metric, traces)
    get_choice("metric", metric, dict.fromkeys(traces))
    ratios_by_column = find_ratio_columns(traces)
    if not ratios_by_column:
        raise InputError(
            "these runs were timed at one ratio only; give their clock `ratios`, such as [10, 100, 1000]"
        )
    traces_by_method = split_by_method(traces)
    direction = infer_direction(metric, list(traces_by_method.values()), [target], direction)
    rows = []
    for method, trace in traces_by_method.items():
        for column, ratio in sorted(ratios_by_column.items(), key=lambda item: item[1]):
            curves = extract_seed_curves(trace, metric, column)
            costs = [curve.compute_cost(target, direction) for curve in curves.values()]
            rows.append((method, uses_server(trace), ratio, compute_median_cost(costs)))
    table = pd.DataFrame(rows, columns=["method", "uses_server", "ratio", "seconds"])
    return table.assign(relative=table.seconds / table.groupby("ratio").seconds.transform("min"))
