"""Resolve a study into run specifications. Any input that can be rejected before a job starts is rejected by now."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain, product
from typing import Any, NamedTuple

from dgetlab.cache.hashing import compute_code_digest
from dgetlab.config.study import CaseLabels
from dgetlab.core.errors import InputError, error_context
from dgetlab.methods.base import Method
from dgetlab.results.specs import (
    ComponentSpec,
    ResolvedStart,
    RunSpec,
    SplitSpec,
    StartOr,
    StoredStart,
    TuningSpec,
)
from dgetlab.simulation.contract.problem_support import check_problem_support
from dgetlab.simulation.metric_settings import validate_metric_settings
from dgetlab.study.components import load_component, resolve_component
from dgetlab.study.method_resolution import (
    MethodsByLabel,
    ResolvedMethod,
    pin_run,
    resolve_methods,
    validate_methods_on_network,
)
from dgetlab.study.method_settings import get_sampling
from dgetlab.study.network_resolution import ResolvedNetwork, resolve_network
from dgetlab.study.pinning import find_pinned_run
from dgetlab.study.problem_resolution import ResolvedProblem, resolve_problems
from dgetlab.study.sizes import (
    validate_batch_sizes,
    validate_parameter_count,
)
from dgetlab.study.stored_start import StartResolver
from dgetlab.study.study import Curve, Study
from dgetlab.study.validation import validate_sampling
from dgetlab.tuning.candidates import FIRST_TUNING_SEED, get_searched_names

EXECUTOR_MODULE = "dgetlab.study.executor"
SEEDS_PER_SEARCH = 10_000  # more than any search uses


class ResolvedRun(NamedTuple):
    labels: dict[str, Any]  # by trace column: those of the case, and "method"
    run: RunSpec
    notes: list[str]  # on how its network's files were interpreted


class ResolvedCase(NamedTuple):
    labels: CaseLabels
    problem: ResolvedProblem
    network: ResolvedNetwork


def resolve_study(study: Study, get_shards_path: Callable[[SplitSpec], str]) -> list[ResolvedRun]:
    """Return one run for each case and curve. This imports the user's code and reads the user's files.

    Args:
        study: The result of `expand_study`.
        get_shards_path: Returns the file that holds, or will hold, the shards of a split.
    """
    methods_by_graph = resolve_methods(study)
    # A graph changes only a method's `laziness`, so the instances of any graph serve the other checks.
    candidates = {
        label: method.instances for label, method in methods_by_graph[study.graphs[0].effective_label].items()
    }
    validate_sampling(study, candidates)
    metrics = _resolve_metrics(study)
    get_start = _make_start_getter(study)
    runs = []
    for case in _resolve_cases(study, methods_by_graph, list(chain(*candidates.values())), get_shards_path):
        targets = study.targets_by_case[case.labels.dataset, case.labels.objective]
        for curve in study.curves:
            if curve.target is None or curve.target in targets:
                labels = case.labels.model_dump() | {"method": curve.label}
                method = methods_by_graph[case.labels.graph][curve.method.effective_label]
                start = get_start(labels, case.problem.parameter_count)
                run = _resolve_run(study, case, curve, method, metrics, start)
                runs.append(ResolvedRun(labels, run, case.network.notes))
    return runs


def _resolve_cases(
    study: Study,
    methods_by_graph: Mapping[str, MethodsByLabel],
    methods: Sequence[Method],
    get_shards_path: Callable[[SplitSpec], str],
) -> Iterator[ResolvedCase]:
    get_networks = cache(partial(_resolve_networks, study, methods_by_graph=methods_by_graph))
    checked_objectives = set()
    for problem in resolve_problems(study, get_shards_path):
        node_count = problem.split.nodes
        if study.clock:
            study.clock.validate_node_count(node_count)
        with error_context(problem.labels["dataset"]):
            validate_batch_sizes(methods, node_count)
            validate_parameter_count(problem.parameter_count, node_count, methods)
        for network in get_networks(node_count):
            if problem.objective.spec.key not in checked_objectives:  # the result is the same on any network
                checked_objectives.add(problem.objective.spec.key)
                for method in methods:
                    check_problem_support(
                        method, problem.objective.instance, study.config.node_weights, network.network
                    )
            labels = CaseLabels(
                **problem.labels, graph=network.graph_label, nodes=node_count, weights=network.weights_label
            )
            yield ResolvedCase(labels, problem, network)


def _resolve_metrics(study: Study) -> list[ComponentSpec]:
    specs = []
    for entry in study.metrics:
        column = study.metric_columns[entry.effective_label]
        with error_context("metrics"):
            spec = resolve_component("metric", entry.name, settings=entry.get_options(), column=column)
            validate_metric_settings(load_component("metric", spec), spec.settings)
        specs.append(spec)
    return specs


def _make_start_getter(study: Study) -> Callable[[Mapping[str, Any], int | None], StartOr[ResolvedStart]]:
    """Return a function from a run's labels and parameter count to its start."""
    start = study.config.start
    if isinstance(start, StoredStart):
        return StartResolver(start, study.seed_list).resolve
    return lambda labels, parameter_count: start


def _resolve_run(
    study: Study,
    case: ResolvedCase,
    curve: Curve,
    method: ResolvedMethod,
    metrics: list[ComponentSpec],
    start: StartOr[ResolvedStart],
) -> RunSpec:
    config = study.config
    labels = case.labels
    problem = case.problem
    tuning_spec = (
        _build_tuning_spec(study, labels, curve) if get_searched_names(method.spec.settings) else None
    )
    run = RunSpec(
        data=problem.split.data,
        nodes=problem.split.nodes,
        scheme=problem.split.scheme,
        shards=problem.shards_path,
        objective=problem.objective.spec,
        constraint=problem.objective.constraint,
        node_weights=config.node_weights,
        validation=problem.validation,
        sampling=get_sampling(config, curve.method),
        network=case.network.spec,
        method=method.spec,
        metrics=metrics,
        budget=config.get_budget(labels.dataset),
        clock=study.clock,
        start=start,
        record_every=config.record_every,
        records_epochs=study.records_epochs,
        saves_final=config.save == "final",
        code=compute_code_digest(EXECUTOR_MODULE),
        tuning_seeds=config.tuning_seeds if tuning_spec else None,
        goal=tuning_spec,
        compressors=method.compressors,
        schedules=method.schedules,
        shortens_budget=tuning_spec is not None and curve.target is not None,
    )
    if not (tuning_spec and config.pinned):
        return run
    pinned_run = find_pinned_run(config.pinned, labels, curve.method.effective_label, tuning_spec.target)
    with error_context(f"pinned: {curve.label} on {labels.dataset} with {labels.objective}"):
        return pin_run(run, pinned_run, case.network.network)


def _build_tuning_spec(study: Study, labels: CaseLabels, curve: Curve) -> TuningSpec:
    judgement = study.judgement
    hardest_target = judgement.get_hardest_target(labels.dataset, labels.objective)
    return TuningSpec(
        metric=study.tuned_metric,
        direction=judgement.direction,
        target=hardest_target if curve.target is None else curve.target,
        cost=study.config.cost,
        first_seed=FIRST_TUNING_SEED + (study.config.search - 1) * SEEDS_PER_SEARCH,
    )


def _resolve_networks(
    study: Study, node_count: int, methods_by_graph: Mapping[str, MethodsByLabel]
) -> list[ResolvedNetwork]:
    networks = []
    for graph, weights in product(study.list_graphs(node_count), study.weights):
        with error_context(f"graphs: {graph.label} with {node_count} nodes and {weights.label} weights"):
            network = resolve_network(graph, weights, node_count)
            if study.config.node_weights == "size":
                network.network.check_node_weights()
            validate_methods_on_network(methods_by_graph[graph.effective_label], network.network)
        networks.append(network)
    if len({(network.graph_label, network.weights_label) for network in networks}) < len(networks):
        raise InputError("weights: the default is listed twice, once by its name")
    return networks
