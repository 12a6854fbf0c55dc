"""Complete a study's list of metrics, and decide which rows its data sets hold out for validation."""

from collections.abc import Sequence

from dgetlab.config.entries import DatasetConfig, MetricConfig
from dgetlab.config.study import StudyConfig
from dgetlab.core.columns import LOCAL_LOSS, LOSS_AT_MEAN, STANDARD_METRICS
from dgetlab.core.errors import InputError, get_choice
from dgetlab.data.validation_split import DEFAULT_VALIDATION_FRACTION
from dgetlab.study.components import BUILTIN_COMPONENTS, VALIDATION_METRICS, VALIDATION_NAMES

# A metric with one of these names has a second column, whose name is the first one's after WORST_PREFIX.
PER_NODE_METRICS = ("node_accuracy", VALIDATION_NAMES["node_accuracy"])
WORST_PREFIX = "worst_"


def add_implicit_metrics(config: StudyConfig) -> list[MetricConfig]:
    """Return the study's metrics, with its `metric` and the loss at the mean if it does not list them."""
    metrics = list(config.metrics)
    known_names = [*STANDARD_METRICS, LOCAL_LOSS, *(metric.label or metric.name for metric in metrics)]
    known_names += [metric.name for metric in metrics if metric.is_builtin]
    name = config.metric
    if name.removeprefix(WORST_PREFIX) in PER_NODE_METRICS:
        name = name.removeprefix(WORST_PREFIX)
    if name not in known_names:
        if name in BUILTIN_COMPONENTS["metric"]:
            metrics.append(MetricConfig(name=name))
        elif all(metric.is_builtin for metric in metrics):  # a user-defined metric may return any columns
            get_choice("metric", name, dict.fromkeys([*known_names, *BUILTIN_COMPONENTS["metric"]]))
    # Every study records f(x̄), because the mean local loss rewards disagreement between the nodes.
    if all(LOSS_AT_MEAN not in (metric.label, metric.short_name) for metric in metrics):
        metrics.append(MetricConfig(name=LOSS_AT_MEAN))
    return metrics


def find_judged_metric(config: StudyConfig, metrics: Sequence[MetricConfig]) -> MetricConfig | None:
    """Return the entry of `metrics` that has the column of the study's `metric`, or None."""
    names = (config.metric, config.metric.removeprefix(WORST_PREFIX))
    matches = [metric for metric in metrics if metric.label in names]
    matches += [metric for metric in metrics if metric.name in names]
    return matches[0] if matches else None


def assign_validation_fractions(
    datasets: Sequence[DatasetConfig], metrics: Sequence[MetricConfig], tunes_on_test_metric: bool
) -> list[DatasetConfig]:
    """Return `datasets` with the default `validation`, if tuning or one of `metrics` needs a validation set."""
    has_validation_metric = any(metric.name in VALIDATION_METRICS for metric in metrics)
    if tunes_on_test_metric or has_validation_metric:
        default = {"validation": DEFAULT_VALIDATION_FRACTION}
        datasets = [
            dataset.model_copy(update=default) if dataset.validation is None else dataset
            for dataset in datasets
        ]
    if has_validation_metric or any(dataset.validation for dataset in datasets):
        for dataset in datasets:
            if not dataset.validation:
                raise InputError(
                    f"the study evaluates metrics on a validation set, but {dataset.label} holds out no rows; "
                    "give it a `validation` above 0"
                )
    return list(datasets)


def add_validation_metrics(metrics: Sequence[MetricConfig]) -> list[MetricConfig]:
    """Return `metrics` with each test metric also on the validation set, or else with the validation loss."""
    all_metrics = list(metrics)
    for metric in metrics:
        if metric.name in VALIDATION_NAMES and not find_validation_metric(metric, all_metrics):
            all_metrics.append(MetricConfig(name=VALIDATION_NAMES[metric.name], **metric.get_options()))
    if all(metric.name not in VALIDATION_METRICS for metric in all_metrics):
        all_metrics.append(MetricConfig(name=VALIDATION_NAMES["test_loss"]))
    return all_metrics


def find_validation_metric(test_metric: MetricConfig, metrics: Sequence[MetricConfig]) -> MetricConfig | None:
    """Return the entry of `metrics` that evaluates `test_metric`, with the same settings, on the validation set."""
    expected = (VALIDATION_NAMES.get(test_metric.name), test_metric.get_options())
    return next((metric for metric in metrics if (metric.name, metric.get_options()) == expected), None)
