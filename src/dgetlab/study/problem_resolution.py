"""Resolve the part of each case that does not depend on its network: its rows, or its nodes' functions."""

from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import NamedTuple

from dgetlab.config.entries import EntryConfig
from dgetlab.core.columns import OPTIMUM_METRICS
from dgetlab.core.errors import InputError, error_context
from dgetlab.plugins.constraints import parse_constraint
from dgetlab.problem.functions import NodeFunction
from dgetlab.problem.nonsmooth import NonsmoothTerm
from dgetlab.problem.optimum import check_convexity
from dgetlab.problem.problem import Problem, check_node_weights
from dgetlab.problem.regularizers import Regularized
from dgetlab.results.specs import (
    NO_LABEL,
    ComponentSpec,
    DataSpec,
    PartitionSpec,
    SplitSpec,
)
from dgetlab.study.components import build_objective, resolve_component
from dgetlab.study.sizes import (
    count_parameters,
    validate_dataset_size,
)
from dgetlab.study.sources import resolve_split, validate_reader_options
from dgetlab.study.study import Study


class ResolvedObjective(NamedTuple):
    spec: ComponentSpec
    constraint: ComponentSpec | None
    instance: Regularized


class ResolvedProblem(NamedTuple):
    """The part of a case that does not depend on its network."""

    labels: dict[str, str]  # of the data set, the objective and the partition
    split: SplitSpec
    objective: ResolvedObjective
    parameter_count: int | None  # None if it is known only once the rows are read
    shards_path: str | None = None
    validation: float = 0.0


def resolve_problems(study: Study, get_shards_path: Callable[[SplitSpec], str]) -> Iterator[ResolvedProblem]:
    """Yield the problem of each data set, split and objective, or else of each of `problems` and node count."""
    return _resolve_functions(study) if study.problems else _resolve_datasets(study, get_shards_path)


def _resolve_datasets(study: Study, get_shards_path: Callable[[SplitSpec], str]) -> Iterator[ResolvedProblem]:
    objectives = {entry.effective_label: _resolve_objective(entry, study) for entry in study.objectives}
    for dataset in study.datasets:
        for node_count, partition in study.list_splits(dataset):
            split = resolve_split(dataset, node_count, partition)
            shards_path = get_shards_path(split)
            with error_context(dataset.effective_label):
                validate_reader_options(dataset)
                validate_dataset_size(
                    dataset, node_count, [objective.instance for objective in objectives.values()]
                )
            validation = dataset.validation or 0.0
            for label, objective in objectives.items():
                labels = {
                    "dataset": dataset.effective_label,
                    "objective": label,
                    "partition": partition.effective_label,
                }
                if parameter_count := count_parameters(objective.instance, dataset):
                    with error_context(f"objectives: {label} on {dataset.label}"):
                        # This validates the constraint for vectors of that length.
                        NonsmoothTerm.from_objective(objective.instance, parameter_count)
                yield ResolvedProblem(labels, split, objective, parameter_count, shards_path, validation)


def _resolve_functions(study: Study) -> Iterator[ResolvedProblem]:
    for entry in study.problems:
        objective = _resolve_objective(entry, study)
        labels = {"dataset": entry.effective_label, "objective": NO_LABEL, "partition": NO_LABEL}
        data = DataSpec(name=entry.name, sources=[], generator={}, normalize=False, intercept=False)
        for node_count in study.nodes:
            split = SplitSpec(data=data, nodes=node_count, scheme=PartitionSpec(scheme=NO_LABEL))
            with error_context(f"problems: {entry.label}"):
                problem = Problem(node_count, objective.instance)  # validates a user's function
            yield ResolvedProblem(labels, split, objective, problem.features)


def _resolve_objective(entry: EntryConfig, study: Study) -> ResolvedObjective:
    """Resolve an entry of `objectives` or of `problems`."""
    settings = entry.get_options()
    constraint = None
    with error_context("problems" if study.problems else "objectives"):
        if settings.get("constraint") is not None:
            description = parse_constraint(settings["constraint"])
            constraint = resolve_component("constraint", description.name, settings=description.settings)
        spec = resolve_component("objective", entry.full_name, settings=settings)
        objective = build_objective(spec)
        if isinstance(objective, NodeFunction) != bool(study.problems):
            property_name, key = ("rows", "objectives") if study.problems else ("no rows", "problems")
            raise InputError(f"{entry.full_name} has {property_name}, so list it under `{key}`")
        if any(metric.name in OPTIMUM_METRICS for metric in study.metrics):
            check_convexity(objective)
    check_node_weights(study.config.node_weights, objective)
    libraries = {name: version(name) for name in getattr(objective, "libraries", ())}
    return ResolvedObjective(spec.replace(libraries=libraries), constraint, objective)
