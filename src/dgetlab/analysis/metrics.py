"""The column and the direction of a metric.

Wherever a metric is named, `loss` means f(x̄) and `local_loss` means the trace's column `loss`.
"""

from typing import Any, Literal

import pandas as pd

from dgetlab.core.columns import AT_MEAN_METRICS, LOCAL_LOSS, LOSS_AT_MEAN, OPTIMUM_METRICS, STANDARD_METRICS

Direction = Literal["down", "up"]
# The direction in which each built-in metric improves.
DIRECTIONS: dict[str, Direction] = dict.fromkeys(
    [
        *STANDARD_METRICS,
        *AT_MEAN_METRICS,
        *OPTIMUM_METRICS,
        "running_mean_gap",
        "test_loss",
        "validation_loss",
    ],
    "down",
)
ACCURACY_METRICS = (
    "accuracy",
    "node_accuracy",
    "worst_node_accuracy",
    "validation_accuracy",
    "validation_node_accuracy",
    "worst_validation_node_accuracy",
)
DIRECTIONS.update(dict.fromkeys(ACCURACY_METRICS, "up"))


def orient_for_minimization(values: Any, direction: Direction) -> Any:
    """Return a number, array or series with the sign for which lower is better."""
    return values if direction == "down" else -values


def get_metric_column(metric: str, frame: pd.DataFrame) -> str:
    """Return the column of `frame` for `metric`. Unless every run recorded f(x̄), `loss` is the mean local loss."""
    if metric == "loss" and LOSS_AT_MEAN in frame:
        is_missing = frame[LOSS_AT_MEAN].isna() & frame.get("loss", frame[LOSS_AT_MEAN]).notna()
        return "loss" if is_missing.any() else LOSS_AT_MEAN
    return "loss" if metric == LOCAL_LOSS and LOCAL_LOSS not in frame else metric


def get_metric_name(column: str) -> str:
    """Return the name that selects `column` unambiguously."""
    return LOCAL_LOSS if column == "loss" else column
