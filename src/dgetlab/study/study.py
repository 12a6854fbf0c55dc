"""`Study`: an expanded study, with its cases and curves."""

import math
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from dgetlab.analysis.metrics import DIRECTIONS, get_metric_name
from dgetlab.analysis.sweeps import Coordinate
from dgetlab.config.entries import (
    DatasetConfig,
    EntryConfig,
    MethodConfig,
    MetricConfig,
    ObjectiveConfig,
    PartitionConfig,
    ProblemConfig,
)
from dgetlab.config.graphs import GraphConfig, WeightsConfig
from dgetlab.config.study import StudyConfig
from dgetlab.core.clock import Clock
from dgetlab.core.errors import InputError
from dgetlab.core.sampling import DEFAULT_SAMPLING
from dgetlab.results.judgement import Judgement
from dgetlab.results.specs import GIVEN_PARTITION, NO_LABEL
from dgetlab.study.labels import (
    assign_metric_columns,
)
from dgetlab.study.method_settings import get_sampling, is_method_tuned
from dgetlab.study.metric_entries import (
    WORST_PREFIX,
    find_judged_metric,
    find_validation_metric,
)
from dgetlab.study.sources import (
    count_given_nodes,
    is_directory,
    is_partitioned_download,
)

# The fields of `Study` that supersede those of its `StudyConfig`.

EXPANDED_KEYS = (
    "datasets",
    "problems",
    "methods",
    "objectives",
    "graphs",
    "nodes",
    "weights",
    "partitions",
    "metrics",
    "clock",
)


class Curve(NamedTuple):
    """A method as the traces label it. With `tune_for: each`, a tuned method has one curve for each target."""

    label: str
    method: MethodConfig
    target: float | None = None


@dataclass(frozen=True)
class Study:
    """A study whose entries all have unique labels, and in which each method is one variant."""

    config: StudyConfig
    raw_config: dict[str, Any]  # the mapping that `config` was validated from
    datasets: list[DatasetConfig]  # empty if the study has `problems`, as are `objectives` and `partitions`
    problems: list[ProblemConfig]
    methods: list[MethodConfig]
    objectives: list[ObjectiveConfig]
    graphs: list[GraphConfig]
    nodes: list[int]
    weights: list[WeightsConfig]
    partitions: list[PartitionConfig]
    metrics: list[MetricConfig]
    clock: Clock | None
    graph_node_counts: dict[str, int]  # by label, if graph files determine `nodes`
    method_families: dict[str, str]  # from the label of each `each` variant to that of its method
    entry_coordinates: list[Coordinate]  # of the entries of all swept lists

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def seed_list(self) -> list[int]:
        return self.config.seed_list

    @property
    def is_tuned(self) -> bool:
        return any(map(self._has_searched_settings, self.methods))

    @property
    def run_count(self) -> int:
        return count_cases(self.config, self.nodes) * len(self.curves)

    @property
    def dataset_labels(self) -> list[str]:
        """The labels in the column `dataset`, which also holds those of problems without rows."""
        return list_labels([*self.datasets, *self.problems])

    @property
    def objective_labels(self) -> list[str]:
        return list_labels(self.objectives) or [NO_LABEL]

    @cached_property
    def records_epochs(self) -> bool:
        """Whether the traces have the column `epochs`."""
        samples_by_epochs = any(
            get_sampling(self.config, method) != DEFAULT_SAMPLING for method in self.methods
        )
        return samples_by_epochs or "epochs" in (*self.config.budgets, self.config.cost)

    @cached_property
    def tuned_metric(self) -> str:
        """The metric that searches optimize: the study's, but on the validation set if it is a test metric."""
        metric = get_metric_name(self.judgement.default_metric)
        judged_entry = find_judged_metric(self.config, self.metrics)
        if not (judged_entry and (validation_entry := find_validation_metric(judged_entry, self.metrics))):
            return metric
        is_worst = metric == WORST_PREFIX + self.metric_columns[judged_entry.effective_label]
        return (WORST_PREFIX if is_worst else "") + self.metric_columns[validation_entry.effective_label]

    @cached_property
    def targets_by_case(self) -> dict[tuple[str, str], list[float]]:
        """The targets, by the labels of the data set and the objective."""
        cases = product(self.dataset_labels, self.objective_labels)
        return {case: self.config.get_targets(*case) for case in cases}

    @cached_property
    def curves(self) -> list[Curve]:
        """The curves of all cases. A case has those whose target is None or one of its own."""
        targets = dict.fromkeys(
            target for case_targets in self.targets_by_case.values() for target in case_targets
        )
        curves = []
        for method in self.methods:
            if self.config.tune_for == "each" and self._has_searched_settings(method):
                curves += [Curve(_add_target(method, target).label, method, target) for target in targets]
            else:
                curves.append(Curve(method.effective_label, method))
        return curves

    @property
    def coordinates(self) -> dict[str, Coordinate]:
        """The parts of each generated label of an entry or a curve, so that no reader has to parse the label."""
        target_coordinates = [
            _add_target(curve.method, curve.target) for curve in self.curves if curve.target is not None
        ]
        return {
            coordinate.label: coordinate
            for coordinate in (*self.entry_coordinates, *target_coordinates)
            if coordinate.options or coordinate.sequence
        }

    @cached_property
    def metric_columns(self) -> dict[str, str]:
        """The column that each metric is simulated under, by its label."""
        return assign_metric_columns(self.metrics)

    @cached_property
    def judgement(self) -> Judgement:
        metric_names = {metric.label: metric.name for metric in self.metrics}
        column = Judgement(default_columns=self.metric_columns).get_column(self.config.metric)
        target_families = {
            curve.label: curve.method.effective_label for curve in self.curves if curve.target is not None
        }
        return Judgement(
            metric=column,
            direction=self.config.direction or DIRECTIONS.get(metric_names.get(column, column)),
            targets=[(*case, targets) for case, targets in self.targets_by_case.items()],
            average=self.config.average,
            families=self.method_families | target_families,
            tuned_targets={curve.label: curve.target for curve in self.curves if curve.target is not None},
            default_columns=self.metric_columns,
        )

    def list_graphs(self, node_count: int) -> list[GraphConfig]:
        """Return the graphs to use with `node_count`. A file that determines `nodes` is used with its own only."""
        return [
            graph
            for graph in self.graphs
            if self.graph_node_counts.get(graph.effective_label, node_count) == node_count
        ]

    def list_splits(self, dataset: DatasetConfig) -> list[tuple[int, PartitionConfig]]:
        """Return each pair of node count and partition. By default, rows keep the nodes that their files give."""
        explicit_keys = self.config.model_fields_set
        if is_partitioned_download(dataset) and "partitions" not in explicit_keys:
            raise InputError(
                f"{dataset.short_name} names each row's node, so set `partitions: {GIVEN_PARTITION}` and their "
                "number of `nodes`, or another partition to pool the rows"
            )
        if (given_count := self._given_node_counts[dataset.effective_label]) is None:
            return list(product(self.nodes, self.partitions))
        node_counts = self.nodes if "nodes" in explicit_keys or self.graph_node_counts else [given_count]
        partitions = (
            self.partitions
            if "partitions" in explicit_keys
            else [PartitionConfig(name=GIVEN_PARTITION, label=GIVEN_PARTITION)]
        )
        splits = list(product(node_counts, partitions))
        for node_count, partition in splits:
            if partition.name == GIVEN_PARTITION and node_count != given_count:
                origin = "the graph has" if self.graph_node_counts else "`nodes` is"
                content = "files for" if is_directory(dataset) else "the rows of"
                raise InputError(
                    f"{dataset.name} has {content} {given_count} nodes, but {origin} {node_count}. "
                    f"Make them equal, or set `partitions` to a scheme other than {GIVEN_PARTITION}."
                )
        return splits

    def dump_settings(self) -> dict[str, Any]:
        """Return the expanded settings as JSON values, without `style`, as a result stores them."""
        expanded_fields = {key: getattr(self, key) for key in EXPANDED_KEYS}
        return self.config.model_copy(update=expanded_fields).model_dump(mode="json", exclude={"style"})

    @cached_property
    def _given_node_counts(self) -> dict[str, int | None]:
        """By label. Counting may read a whole file."""
        return {dataset.effective_label: count_given_nodes(dataset) for dataset in self.datasets}

    def _has_searched_settings(self, method: MethodConfig) -> bool:
        return is_method_tuned(self.config, method, self.graphs)


def list_labels(entries: Sequence[EntryConfig]) -> list[str]:
    return [entry.effective_label for entry in entries]


def _add_target(method: MethodConfig, target: float) -> Coordinate:
    return Coordinate(base=method.effective_label, options={"target": target})


def count_cases(config: StudyConfig, nodes: Sized) -> int:
    entry_lists: list[Sized] = [
        config.datasets or config.problems,
        config.objectives,
        config.graphs,
        config.weights,
        config.partitions,
    ]
    return math.prod(map(len, entry_lists)) * len(nodes)
