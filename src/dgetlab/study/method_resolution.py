"""Resolve a study's methods: validate their settings, find the user's code in them, and apply pinned settings."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from dgetlab.config.study import PinnedRun
from dgetlab.core.errors import InputError, error_context
from dgetlab.methods.base import Method
from dgetlab.methods.needs import check_needs
from dgetlab.network.topology import Network
from dgetlab.plugins.compressors import find_compressor_references
from dgetlab.results.specs import ComponentSpec, PinnedChoice, RunSpec
from dgetlab.simulation.budget import Budget
from dgetlab.study.budgets import merge_limits
from dgetlab.study.components import load_component, resolve_component
from dgetlab.study.method_settings import get_method_settings
from dgetlab.study.pinning import build_tuning_row
from dgetlab.study.study import Study
from dgetlab.tuning.candidates import (
    AUTO,
    Settings,
    apply_laziness,
    build_method,
    expand_grid,
    get_searched_names,
)
from dgetlab.tuning.schedules import find_schedule_references
from dgetlab.tuning.search_space import build_search_space, get_initial_settings


class ResolvedMethod(NamedTuple):
    """A method with the settings that it has on one graph."""

    spec: ComponentSpec
    compressors: list[ComponentSpec]
    schedules: list[ComponentSpec]
    initial_candidates: list[Settings]
    instances: list[Method]  # one for each of those candidates


type MethodsByLabel = dict[str, ResolvedMethod]


def resolve_methods(study: Study) -> dict[str, MethodsByLabel]:
    """Return the methods by graph label. Graphs that give a method the same settings share its resolution."""
    methods_by_graph: dict[str, MethodsByLabel] = {graph.effective_label: {} for graph in study.graphs}
    cache: dict[str, ResolvedMethod] = {}
    for entry, graph in product(study.methods, study.graphs):
        settings = get_method_settings(study.config, entry, graph)
        if (key := repr((entry.method, settings))) not in cache:
            with error_context(f"methods: {entry.label}"):
                cache[key] = _resolve_method(entry.method, settings)
        methods_by_graph[graph.effective_label][entry.effective_label] = cache[key]
    return methods_by_graph


def _resolve_method(name: str, grid: Settings) -> ResolvedMethod:
    """Validate every combination of the lists in `grid`, with the initial values of its automatic settings."""
    spec = resolve_component("method", name, settings=grid)
    method_class = load_component("method", spec)
    scales = build_search_space(method_class, grid)
    initial_candidates = [get_initial_settings(settings, scales) for settings in expand_grid(grid)]
    instances = [build_method(method_class, settings) for settings in initial_candidates]
    compressors = _resolve_compressors(method_class, initial_candidates)
    schedules = _resolve_schedules(method_class, grid)
    return ResolvedMethod(spec, compressors, schedules, initial_candidates, instances)


def _resolve_compressors(method_class: type, all_settings: Sequence[Settings]) -> list[ComponentSpec]:
    references: set[str] = set()
    for settings in all_settings:
        references |= find_compressor_references(method_class, settings)
    return [resolve_component("compressor", reference) for reference in sorted(references)]


def _resolve_schedules(method_class: type, settings: Settings) -> list[ComponentSpec]:
    references = find_schedule_references(method_class, settings)
    return [resolve_component("schedule", reference) for reference in sorted(references)]


def pin_run(run: RunSpec, pinned_run: PinnedRun, network: Network) -> RunSpec:
    """Return `run` with the validated settings and budget of `pinned_run` instead of a search."""
    grid = run.method.settings
    pinned_settings = pinned_run.settings
    searched_names = get_searched_names(grid)
    if missing_names := [name for name in searched_names if pinned_settings.get(name, AUTO) == AUTO]:
        raise InputError(f"`settings` has no value for {', '.join(missing_names)}")
    # A fixed `schedule` may also be pinned, because the search adds its horizon.
    fixed_names = grid.keys() - {*searched_names, "schedule"}
    for name in pinned_settings.keys() & fixed_names:
        raise InputError(f"{name} is pinned to {pinned_settings[name]}, but the method gives {grid[name]}")
    settings = grid | pinned_settings
    method_class = load_component("method", run.method)
    check_needs(build_method(method_class, settings), apply_laziness(network, method_class, settings))
    budget = merge_limits(run.budget, pinned_run.budget)
    Budget(budget, run.clock)  # validates the limits
    choice = PinnedChoice(
        chosen=settings,
        tuning=[build_tuning_row(pinned_run)],
        warnings=pinned_run.notes,
        budget=budget,
        searched=pinned_run.searched,
        candidates=pinned_run.candidates,
    )
    return run.replace(
        budget=budget,  # a change of the study's limits then reruns only the runs that they end
        pinned=choice,
        compressors=_resolve_compressors(method_class, [settings]),
        schedules=_resolve_schedules(method_class, settings),
    )


def validate_methods_on_network(methods: MethodsByLabel, network: Network) -> None:
    """Raise an `InputError` if one of `methods` cannot run on `network`."""
    for label, method in methods.items():
        check_needs(method.instances[0], network)
        method_class = load_component("method", method.spec)
        settings_by_laziness = {
            repr(settings.get("laziness")): settings for settings in method.initial_candidates
        }
        with error_context(f"methods: {label}"):
            for settings in settings_by_laziness.values():
                apply_laziness(network, method_class, settings)
