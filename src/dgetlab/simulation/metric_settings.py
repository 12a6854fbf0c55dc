"""Bind a metric to its settings, and inspect a metric that is bound to them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from dgetlab.core.errors import InputError, get_choice
from dgetlab.core.inspection import get_signature
from dgetlab.data.dataset import Dataset
from dgetlab.simulation.metrics import TEST_SET_METRICS, Metric, node_accuracy, running_mean_gap
from dgetlab.simulation.node_evaluation import check_evaluation_point
from dgetlab.simulation.running_mean import check_spacing


def validate_metric_settings(definition: Callable[..., Any], settings: Mapping[str, Any]) -> None:
    """Raise an `InputError` unless `configure_metric` accepts these arguments. It needs no data."""
    name = getattr(definition, "__name__", type(definition).__name__)
    signature = get_signature(definition)
    leading_arguments = () if isinstance(definition, type) else (None,)  # the state or the test set
    parameters = list(signature.parameters.values())[len(leading_arguments) :]
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        if settings and not parameters:
            raise InputError(f"the metric {name} takes no settings, but is given {', '.join(settings)}")
        for setting in settings:
            get_choice(f"setting of the metric {name}", setting, {item.name: item for item in parameters})
    try:
        signature.bind(*leading_arguments, **settings)
    except TypeError as error:
        raise InputError(f"the metric {name} cannot be called: {error}") from None
    if definition is running_mean_gap and "spacing" in settings:
        check_spacing(settings["spacing"])
    if definition is node_accuracy and "at" in settings:
        check_evaluation_point(settings["at"])


def configure_metric(
    definition: Callable[..., Any], settings: Mapping[str, Any], test_set: Dataset | None = None
) -> Metric:
    """Return the metric that `definition` gives with `settings`.

    Args:
        definition: A function of a state and the settings, a class that is instantiated with the settings, or one
            of `TEST_SET_METRICS`.
        settings: Keyword arguments.
        test_set: The rows for one of `TEST_SET_METRICS`.
    """
    validate_metric_settings(definition, settings)
    if isinstance(definition, type):
        return definition(**settings)
    if definition not in TEST_SET_METRICS.values():
        return partial(definition, **settings) if settings else definition
    if test_set is None:
        raise InputError(f"the metric {definition.__name__} needs a test set, and the loader returned none")
    return definition(test_set, **settings)


def unwrap_metric(metric: Metric) -> Callable[..., Any]:
    """Return `metric` without the settings that `functools.partial` has bound."""
    return metric.func if isinstance(metric, partial) else metric


def get_metric_settings(metric: Metric) -> Mapping[str, Any]:
    """Return the settings that `functools.partial` has bound."""
    return metric.keywords if isinstance(metric, partial) else {}


def depends_only_on_iterates(metric: Metric) -> bool:
    """Return whether `metric` is known to read neither the iteration, the extras nor earlier states."""
    function = unwrap_metric(metric)
    is_standard = is_builtin_metric(metric) and function.__module__ == running_mean_gap.__module__
    return is_standard and function is not running_mean_gap


def is_builtin_metric(metric: Metric) -> bool:
    # `functools.wraps` copies `__module__` to a user's wrapper, but not the globals.
    return getattr(unwrap_metric(metric), "__globals__", {}).get("__name__", "").startswith("dgetlab.")
