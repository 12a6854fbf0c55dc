"""Collect what a run's components state about themselves, for its record."""

import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np

from dgetlab.methods.base import Method
from dgetlab.network.topology import Network
from dgetlab.plugins.instantiation import get_all_scalar_defaults
from dgetlab.problem.problem import Problem
from dgetlab.results.specs import ComponentSpec
from dgetlab.study.components import BUILTIN_COMPONENTS, load_component


def resolve_method_settings(
    method_class: type, method: Method, problem: Problem, network: Network
) -> dict[str, Any]:
    """Return the scalar defaults of `method_class`, overridden by the result of `method.resolve_settings`."""
    settings = get_all_scalar_defaults(method_class)
    if resolve_settings := getattr(method, "resolve_settings", None):
        settings |= resolve_settings(problem.sizes, problem.features, network)
    return {
        name: value.item() if isinstance(value, np.generic) else value for name, value in settings.items()
    }


def collect_definitions(metrics: Iterable[ComponentSpec]) -> dict[str, str]:
    """Return a sentence for each column of the user-defined `metrics`.

    It comes from the metric's attribute `definitions`, or else from the first paragraph of its docstring.
    """
    definitions: dict[str, str] = {}
    for spec in metrics:
        if spec.name in BUILTIN_COMPONENTS["metric"]:
            continue
        metric = load_component("metric", spec)
        if isinstance(declared_definitions := getattr(metric, "definitions", None), dict):
            definitions |= declared_definitions
        elif inspect.isfunction(metric) and metric.__doc__:
            first_paragraph = inspect.cleandoc(metric.__doc__).split("\n\n")[0]
            definitions[str(spec.column)] = " ".join(first_paragraph.split())
    return definitions
