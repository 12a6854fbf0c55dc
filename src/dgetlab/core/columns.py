"""The column names of a trace and of the tables derived from it."""

import re
from collections.abc import Collection, Iterable

from dgetlab.core.costs import COUNTED_COSTS
from dgetlab.core.errors import InputError

# A case is one combination of these labels. A run is a case and a method.
CASE_COLUMNS = ["dataset", "objective", "graph", "nodes", "weights", "partition"]
STANDARD_METRICS = ("loss", "gap", "stationarity", "consensus")
LOSS_AT_MEAN = "loss_at_mean"
LOCAL_LOSS = "local_loss"  # the name by which `metric=` selects the column `loss`
AT_MEAN_METRICS = (LOSS_AT_MEAN, "gap_at_mean", "gradient_norm_at_mean")
OPTIMUM_METRICS = ("suboptimality", "distance_to_optimum")
RUNNING_MEAN_GAP = "running_mean_gap"
# The metric `node_accuracy` adds a second column, whose name has this prefix.
WORST_NODE_PREFIX = "worst_"
NODE_ACCURACY_METRICS = ("node_accuracy", WORST_NODE_PREFIX + "node_accuracy")
# A summary over seeds has the metric's name with one of these suffixes.
SUMMARY_SUFFIXES = ("_low", "_high", "_median", "_p10", "_p90")
# The columns of a tuning table that follow a candidate's settings. The first three are numeric.
TRIAL_COLUMNS = ("final_value", "cost_to_target", "gap", "status", "chosen", "warning")
# A trace has this column if its method uses a server.
SERVER_ROUNDS = "server_rounds"
# A trace has this column if its method is asynchronous.
STALENESS = "staleness"
# The prefix of the column that holds a run's time at one ratio of communication to computation.
SECONDS_AT_PREFIX = "seconds_at_"
RESERVED_COLUMNS = (
    *CASE_COLUMNS,
    "method",
    "seed",
    "iteration",
    *COUNTED_COSTS,
    SERVER_ROUNDS,
    "uses_server",
    "status",
    "candidate",
    "lane",
    "seeds",
    "diverged",
    "runaway",
)


def validate_metric_names(metrics: Collection[str]) -> None:
    """Raise an `InputError` if a name in `metrics` collides with a column of the trace or of the table of means."""
    summary_columns = {metric + suffix for metric in metrics for suffix in SUMMARY_SUFFIXES}
    for name in metrics:
        if name in RESERVED_COLUMNS or name in summary_columns:
            raise InputError(f"metric {name!r} would replace the column {name!r}; give it another name")


def find_ratio_columns(columns: Iterable[str]) -> dict[str, float]:
    """Return the ratio of each of `columns` that a clock's `ratios` added, by column name."""
    matches = (re.fullmatch(rf"{SECONDS_AT_PREFIX}(\d[\d.]*(e[-+]\d+)?)", str(name)) for name in columns)
    return {match[0]: float(match[1]) for match in matches if match}
