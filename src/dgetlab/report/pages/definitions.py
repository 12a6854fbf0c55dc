"""The definitions of the metrics and costs that a page plots."""

from collections.abc import Iterable
from itertools import starmap
from typing import NamedTuple

from dgetlab.core.costs import COSTS
from dgetlab.report.labels import LabelFormatter, format_settings
from dgetlab.report.pages.option_text import SAMPLE_WITHOUT_ROWS, describe_metric_conditions
from dgetlab.report.pages.settings import find_metric
from dgetlab.results.study_record import StudyRecord

# By the column's name without a user's label. templates/definitions.html introduces the symbols.
DEFINITIONS = {
    "loss": "(1/m) Σ fᵢ(xᵢ), each node's loss at its own iterate. It can be below the optimum if the nodes disagree.",
    "loss_at_mean": "f(x̄), the objective at the mean of the iterates.",
    "stationarity": "‖(1/m) Σ ∇fᵢ(xᵢ)‖², the squared norm of the nodes' mean gradient.",
    "consensus": "(1/m) Σ ‖xᵢ − x̄‖², the mean squared distance of the iterates from their mean.",
    "gap": "‖(1/m) Σ ∇fᵢ(xᵢ)‖² + (1/m) Σ ‖xᵢ − x̄‖², the stationarity plus the consensus error.",
    "gap_at_mean": "‖∇f(x̄)‖² + (1/m) Σ ‖xᵢ − x̄‖², the optimality gap with every gradient taken at x̄.",
    "gradient_norm_at_mean": "‖∇f(x̄)‖, which is not squared.",
    "running_mean_gap": "The mean of the optimality gap over all iterations so far, including the start.",
    "suboptimality": "f(x̄) − f*, where f* is the minimum that a centralized solver finds.",
    "distance_to_optimum": "(1/m) Σ ‖xᵢ − x*‖², where x* is the minimizer that a centralized solver finds.",
    "staleness": (
        "In an asynchronous method, the number of other arrivals since the latest arriving node read its point."
    ),
    "iteration": "The number of updates of the iterates.",
    "samples": "The number of rows that all nodes have drawn. A full gradient draws every row of its node.",
    "epochs": "The samples, divided by the number of rows that all nodes hold.",
    "gradients": "The number of gradients of single rows on all nodes. A difference of gradients takes two per row.",
    "rounds": "The number of exchanges of messages. Vectors that are ready together share a round.",
    "bits": "The size of all messages, over each link and in each direction.",
    "seconds": "The simulated time of computation and communication, by the study's clock.",
}
# Each metric of held-out rows has a column for the test set and one for the validation set.
for _prefix, _rows, _loss in ("", "test", "test_loss"), ("validation_", "validation", "validation_loss"):
    DEFINITIONS |= {
        _loss: f"The mean loss of the {_rows} rows at x̄, without the regularizers.",
        f"{_prefix}accuracy": f"The fraction of the {_rows} rows that x̄ classifies correctly.",
        f"{_prefix}node_accuracy": (
            f"The mean of the nodes' accuracies on their own {_rows} rows, by default each at its own iterate."
        ),
        f"worst_{_prefix}node_accuracy": f"The lowest of the nodes' accuracies on their own {_rows} rows.",
    }


class Definition(NamedTuple):
    name: str  # as on an axis
    text: str


def define_quantities(
    record: StudyRecord, columns: Iterable[str], formatter: LabelFormatter
) -> list[Definition]:
    """Define each of `columns`, the metrics and costs of the study with this `record`."""
    definitions = [
        Definition(formatter.format_column(column), _define_column(record, column))
        for column in dict.fromkeys(columns)
    ]
    return [*definitions, *starmap(Definition, describe_metric_conditions(record.runs).items())]


def _define_column(record: StudyRecord, column: str) -> str:
    name = record.judgement.get_default_column(column)
    for run in record.runs:
        if name in run.definitions:
            return run.definitions[name]
    if name in ("samples", "gradients") and not all(run.settings.has_rows for run in record.runs):
        return f"The number of {name} on all nodes. {SAMPLE_WITHOUT_ROWS}"
    metric = find_metric(record.runs[0], name) if record.runs else None
    if metric and metric.name in DEFINITIONS:
        builtin_name = metric.name if name == metric.column else f"worst_{metric.name}"
        settings = f" Its settings are: {format_settings(metric.settings)}." if metric.settings else ""
        return DEFINITIONS[builtin_name] + settings
    if name in DEFINITIONS and not metric:
        return DEFINITIONS[name]
    if name in COSTS:
        return f"A counted cost: {COSTS[name].axis_label}."
    return "A metric that the study's own code computes. Its function gives no definition."
