"""Build the attack, the aggregator and the user-defined graphs that a network's options name."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgetlab.core.errors import InputError
from dgetlab.core.inspection import get_signature
from dgetlab.network.byzantine import ATTACKS, Byzantine
from dgetlab.network.graphs import Topology
from dgetlab.network.robust import AGGREGATORS
from dgetlab.plugins.instantiation import instantiate_component
from dgetlab.plugins.loader import find_component
from dgetlab.plugins.reference import ComponentRef

BUILTINS: dict[str, Mapping[str, Any]] = {"attack": ATTACKS, "aggregator": AGGREGATORS}


def list_user_components(graph_names: Sequence[str], options: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return the kind and the name of each component that is given as `file.py:Name` or `module:Name`."""
    components = [("graph", name) for name in graph_names]
    components += [(kind, options[kind]) for kind in BUILTINS if kind in options]
    return [(kind, name) for kind, name in components if ComponentRef.parse(name).is_qualified_name]


def pop_fault_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the flattened keys of the attack and the aggregator, and return them as arguments of `Network`."""
    arguments: dict[str, Any] = {}
    if "byzantine" in options:
        arguments["byzantine"] = Byzantine(options.pop("byzantine"), _pop_component("attack", options))
    if "aggregator" in options:
        arguments["aggregator"] = _pop_component("aggregator", options)
    return arguments


def build_user_graph(name: str, node_count: int, arguments: Mapping[str, Any]) -> Topology:
    """Call the function `name` with `node_count` and `arguments`. A single mixing matrix becomes a sequence."""
    function = find_component("graph", name, {})
    topology = _bind_settings(name, "graph", function, arguments)(node_count)
    is_matrix = isinstance(topology, np.ndarray | sp.sparray | sp.spmatrix) and topology.ndim == 2
    return [topology] if is_matrix else topology


def _pop_component(kind: str, options: dict[str, Any]) -> Any:
    name = options.pop(kind)
    prefix = f"{kind}_"
    settings = {key.removeprefix(prefix): options.pop(key) for key in list(options) if key.startswith(prefix)}
    component = find_component(kind, name, BUILTINS[kind])
    if name == "mean" and settings:
        raise InputError(f"the aggregator mean has no settings, but got {', '.join(settings)}")
    if isinstance(component, type):
        return instantiate_component(component, settings)
    bound_function = _bind_settings(name, kind, component, settings)
    return bound_function if settings else component


def _bind_settings(name: str, kind: str, function: Any, settings: Mapping[str, Any]) -> Any:
    """Return `function` with `settings` as keywords, after checking that it takes them after one argument."""
    try:
        signature = get_signature(function)
        supplied = {"rng": None} if kind == "attack" and "rng" in signature.parameters else {}
        signature.bind(None, **supplied, **settings)
    except TypeError as error:
        raise InputError(f"{name} cannot be called as the {kind}: {error}") from None
    return partial(function, **settings)
