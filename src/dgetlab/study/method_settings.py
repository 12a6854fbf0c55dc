"""A method's settings, with the `schedule` and `sampling` of its study and the `laziness` of a graph."""

from collections.abc import Callable, Iterable

from dgetlab.config.entries import MethodConfig
from dgetlab.config.graphs import GraphConfig
from dgetlab.config.study import StudyConfig
from dgetlab.core.errors import InputError, error_context, get_choice
from dgetlab.core.inspection import get_signature
from dgetlab.core.sampling import SAMPLING_SCHEMES, Sampling
from dgetlab.study.components import find_by_name
from dgetlab.tuning.candidates import AUTO, Settings, get_searched_names


def get_method_settings(config: StudyConfig, method: MethodConfig, graph: GraphConfig) -> Settings:
    """Return the settings of `method` on `graph`, with the study's `schedule` and the graph's `laziness`."""
    settings = method.get_options()
    if overrides_sampling(method):
        del settings["sampling"]
    if "schedule" in config.model_fields_set and inherits_schedule(method):
        settings["schedule"] = config.schedule
    return _apply_graph_laziness(method, settings, graph)


def overrides_sampling(method: MethodConfig) -> bool:
    """Return whether the method gives `sampling`, and its class has no parameter of that name."""
    return "sampling" in method.get_options() and "sampling" not in _get_parameter_names(method)


def get_sampling(config: StudyConfig, method: MethodConfig) -> Sampling:
    """Return the scheme by which `method` draws its batches."""
    if not overrides_sampling(method):
        return config.sampling
    sampling = method.get_options()["sampling"]
    with error_context(f"methods: {method.label}"):
        if not isinstance(sampling, str) or sampling == AUTO:
            raise InputError(
                f"`sampling` is not tuned, so it cannot be {sampling!r}; "
                "give one scheme, or {each: [...]} for a curve of each"
            )
        return get_choice("sampling", sampling, {scheme: scheme for scheme in SAMPLING_SCHEMES})


def is_method_tuned(config: StudyConfig, method: MethodConfig, graphs: Iterable[GraphConfig]) -> bool:
    """Return whether `method` has a searched setting on any of `graphs`."""
    return any(get_searched_names(get_method_settings(config, method, graph)) for graph in graphs)


def inherits_schedule(method: MethodConfig) -> bool:
    """Return whether the method has a `step`, and neither `schedule` nor `decay` is given for it."""
    parameters = _get_parameter_names(method)
    settings = method.get_options()
    has_step = "step" in parameters or "step" in settings
    return has_step and "schedule" not in parameters and settings.keys().isdisjoint(("schedule", "decay"))


def _apply_graph_laziness(method: MethodConfig, settings: Settings, graph: GraphConfig) -> Settings:
    """A graph's `laziness: auto` is searched for each method, so it becomes one of the method's settings."""
    if graph.laziness is None:
        return settings
    if "laziness" in _get_parameter_names(method):
        if graph.laziness == AUTO:
            raise InputError(
                f"the graph {graph.label} has `laziness: auto`, which cannot be searched for {method.label}, "
                "because its class has a parameter named `laziness`; rename that parameter"
            )
        return settings
    if settings.get("laziness", graph.laziness) != graph.laziness:
        raise InputError(
            f"`laziness` is {graph.laziness} for the graph {graph.label}, but {settings['laziness']} for the "
            f"method {method.label}; give it for one of them only"
        )
    return settings | {"laziness": AUTO} if graph.laziness == AUTO else settings


def find_method_class(method: MethodConfig) -> Callable[..., object]:
    """Return the built-in or user-defined class that `method` names."""
    with error_context(f"methods: {method.effective_label}"):
        return find_by_name("method", method.method)


def _get_parameter_names(method: MethodConfig) -> set[str]:
    return set(get_signature(find_method_class(method)).parameters)
