"""The tables of built-in components, and the conversions from a name to a specification to an object."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.core.credentials import restore_urls
from dgetlab.core.errors import InputError, get_choice
from dgetlab.core.inspection import get_signature
from dgetlab.methods import METHODS
from dgetlab.plugins.constraints import build_constraint
from dgetlab.plugins.instantiation import instantiate_component
from dgetlab.plugins.loader import compute_component_digest, find_component
from dgetlab.problem.constraints import CONSTRAINTS
from dgetlab.problem.models.mlp import MLP, Softmax
from dgetlab.problem.models.torch_model import TorchModel
from dgetlab.problem.objectives import OBJECTIVES
from dgetlab.problem.problem import Problem
from dgetlab.problem.quadratics import Quadratics
from dgetlab.problem.regularizers import Regularized
from dgetlab.results.specs import ComponentSpec, RandomStart, StartKind
from dgetlab.simulation.metrics import NAMED_METRICS, TEST_SET_METRICS

# The objectives and models that a config can name. To ship a model, add its class here.
BUILTIN_OBJECTIVES: dict[str, Any] = OBJECTIVES | {"softmax": Softmax, "mlp": MLP, "quadratics": Quadratics}
# The name under which each metric of a test set is evaluated on the validation set instead.
VALIDATION_NAMES = {name: f"validation_{name.removeprefix('test_')}" for name in TEST_SET_METRICS}
VALIDATION_METRICS = {VALIDATION_NAMES[name]: factory for name, factory in TEST_SET_METRICS.items()}
BUILTIN_COMPONENTS: dict[str, Mapping[str, Any]] = {
    "method": METHODS,
    "objective": BUILTIN_OBJECTIVES,
    "metric": NAMED_METRICS | TEST_SET_METRICS | VALIDATION_METRICS,
    "constraint": CONSTRAINTS,
}


def find_by_name(kind: str, name: str) -> Any:
    """Return the built-in or user-defined component `name` of this `kind`, such as "method"."""
    return find_component(kind, name, BUILTIN_COMPONENTS.get(kind, {}))


def resolve_component(kind: str, name: str, **fields: Any) -> ComponentSpec:
    """Return the specification of a component, with the digest of its code and any other `fields`."""
    return ComponentSpec(name=name, code=compute_component_digest(name, find_by_name(kind, name)), **fields)


def load_component(kind: str, spec: ComponentSpec) -> Any:
    """Return the class, function or object that `spec` names."""
    return find_by_name(kind, spec.name)


def resolve_function(kind: str, name: str, settings: dict[str, Any], positional_count: int) -> ComponentSpec:
    """Return the specification of a user-defined function, after validating its signature.

    The function must accept `positional_count` positional arguments, and `settings` as keywords.
    """
    spec = resolve_component(kind, name, settings=settings)
    try:
        get_signature(load_component(kind, spec)).bind(*[None] * positional_count, **settings)
    except TypeError as error:
        raise InputError(f"{name} cannot be called as a {kind}: {error}") from None
    return spec


def build_objective(spec: ComponentSpec) -> Regularized:
    """Build an objective from a model, a PyTorch module, or a class or function that returns either."""
    component = load_component("objective", spec)
    settings = dict(spec.settings)
    if settings.get("constraint") is not None:
        settings["constraint"] = build_constraint(settings["constraint"])
    if isinstance(component, Regularized):
        for name in settings:
            get_choice(f"setting of {spec.name}", name, vars(component))
        return replace(component, **restore_urls(settings))
    # A setting that the component does not accept, and `TorchModel` does, is for the wrapper of a module.
    parameters = {} if _is_torch_module(component) else get_signature(component).parameters
    wrapper_names = get_signature(TorchModel).parameters.keys() - parameters.keys()
    wrapper_settings = {name: value for name, value in settings.items() if name in wrapper_names}
    factory_settings = {name: value for name, value in settings.items() if name not in wrapper_names}
    if _is_torch_module(component):
        for name in factory_settings:
            raise InputError(f"{spec.name} is a module instance, so it cannot take the setting {name!r}")
        return TorchModel(component, **wrapper_settings)
    instance = instantiate_component(component, factory_settings)
    if _is_torch_module(instance):
        return TorchModel(partial(instantiate_component, component, factory_settings), **wrapper_settings)
    if not isinstance(instance, Regularized):
        raise InputError(
            f"{spec.name} must be a subclass of dgetlab.Objective, dgetlab.Model or dgetlab.NodeFunction, "
            "a PyTorch module, or a function that returns a model such as dgetlab.JaxModel(...)"
        )
    return instantiate_component(component, settings) if wrapper_settings else instance


def _is_torch_module(value: object) -> bool:
    """PyTorch is not imported here: if `value` is one of its modules, the user's file has imported it."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def build_start(start: StartKind | RandomStart, problem: Problem) -> Callable[[int], Floats]:
    """Return a function from the seed to the start, which is projected onto the problem's constraint set.

    A start has the shape (parameters,), or (nodes, parameters) if each node draws its own.
    """
    backend = problem.backend

    def draw_point(rng: np.random.Generator) -> Floats:
        if isinstance(start, RandomStart):
            draw = rng.random if start.distribution == "uniform" else rng.standard_normal
            shape = (problem.nodes, problem.features) if start.separate else problem.features
            return start.scale * draw(shape)
        if start == "separate":
            return np.array([backend.draw_start(rng) for _ in range(problem.nodes)])
        return np.zeros(problem.features) if start == "zero" else backend.draw_start(rng)

    return lambda seed: problem.nonsmooth.project(draw_point(np.random.default_rng(seed)))
