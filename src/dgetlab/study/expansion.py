"""Expand a study's config: assign its labels, and make its defaults and its `each` settings explicit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from dgetlab.analysis.sweeps import Coordinate
from dgetlab.config.entries import (
    DatasetConfig,
    MethodConfig,
)
from dgetlab.config.study import StudyConfig
from dgetlab.core import limits
from dgetlab.core.clock import DEFAULT_RATIOS, Clock, is_asynchronous
from dgetlab.core.errors import InputError, error_context
from dgetlab.methods.needs import check_clock
from dgetlab.study.components import VALIDATION_NAMES
from dgetlab.study.labels import (
    apply_labels,
    assign_coordinates,
    list_variants,
)
from dgetlab.study.method_settings import find_method_class, is_method_tuned
from dgetlab.study.metric_entries import (
    add_implicit_metrics,
    add_validation_metrics,
    assign_validation_fractions,
    find_judged_metric,
)
from dgetlab.study.network_files import count_graph_nodes
from dgetlab.study.sources import (
    get_short_name,
    validate_datasets,
)
from dgetlab.study.study import Study, count_cases, list_labels


# The fields of `Study` that supersede those of its `StudyConfig`.
def expand_study(config: StudyConfig, raw_config: Mapping[str, Any], key: str) -> Study:
    """Expand `config`, reading the files that determine its labels and its node counts.

    Args:
        config: The validated study.
        raw_config: The mapping that it was validated from.
        key: The study's key path, such as "studies[0]", for error messages.
    """
    validate_datasets(config.datasets, f"{key}.datasets")
    with error_context(f"{key}.graphs"):
        is_inferred = "nodes" not in config.model_fields_set
        file_node_counts = [
            count_graph_nodes(graph.name, graph.get_options()) if is_inferred else None
            for graph in config.graphs
        ]
    nodes = list(dict.fromkeys(filter(None, file_node_counts))) or config.nodes
    with error_context(key):
        methods, variants = _expand_methods(config.methods)
        # Assigning labels takes quadratic time, so this limit comes first. `tune_for: each` can only add runs.
        limits.check_limit(limits.MAX_RUNS, count_cases(config, nodes) * len(methods), "runs")
        coordinates = {
            "dataset": assign_coordinates("datasets", config.datasets, get_short_name),
            "problem": assign_coordinates("problems", config.problems),
            "method": [
                variants.get(coordinate.label, coordinate)
                for coordinate in assign_coordinates("methods", methods)
            ],
            "objective": assign_coordinates("objectives", config.objectives),
            "graph": assign_coordinates("graphs", config.graphs),
            "weights": assign_coordinates("weights", config.weights),
            "partition": assign_coordinates("partitions", config.partitions),
        }
        graphs = apply_labels(config.graphs, coordinates["graph"])
        methods = apply_labels(methods, coordinates["method"])
        metrics = add_implicit_metrics(config)
        judged_metric = find_judged_metric(
            config, apply_labels(metrics, assign_coordinates("metrics", metrics))
        )
        tunes_on_test_metric = bool(judged_metric and judged_metric.name in VALIDATION_NAMES) and any(
            is_method_tuned(config, method, graphs) for method in methods
        )
        datasets = apply_labels(config.datasets, coordinates["dataset"])
        datasets = assign_validation_fractions(datasets, metrics, tunes_on_test_metric)
        if any(dataset.validation for dataset in datasets):
            metrics = add_validation_metrics(metrics)
        metrics = apply_labels(metrics, assign_coordinates("metrics", metrics))
    return Study(
        config=config,
        raw_config=dict(raw_config),
        datasets=datasets,
        problems=apply_labels(config.problems, coordinates["problem"]),
        methods=methods,
        objectives=apply_labels(config.objectives, coordinates["objective"]) if datasets else [],
        graphs=graphs,
        nodes=nodes,
        weights=apply_labels(config.weights, coordinates["weights"]),
        partitions=apply_labels(config.partitions, coordinates["partition"]) if datasets else [],
        metrics=metrics,
        clock=_resolve_clock(config),
        graph_node_counts={
            label: count for label, count in zip(list_labels(graphs), file_node_counts, strict=True) if count
        },
        method_families={label: variant.base for label, variant in variants.items()},
        entry_coordinates=list(chain.from_iterable(coordinates.values())),
    )


def expand_datasets(datasets: Sequence[DatasetConfig], key: str) -> list[DatasetConfig]:
    """Validate and label data sets that belong to no study. `key` is their key path, for error messages."""
    validate_datasets(datasets, key)
    if any(dataset.validation for dataset in datasets):
        raise InputError(f"{key}: `validation` is an option of a study's data sets only")
    return apply_labels(datasets, assign_coordinates(key, datasets, get_short_name))


def _expand_methods(methods: Sequence[MethodConfig]) -> tuple[list[MethodConfig], dict[str, Coordinate]]:
    """Return one method for each combination of `{each: [...]}` values, and those variants' coordinates by label."""
    expanded_methods = []
    variants_by_label = {}
    for method in methods:
        if not (variants := list_variants(method)):
            expanded_methods.append(method)
        for variant in variants:
            variants_by_label[variant.label] = variant
            expanded_methods.append(method.model_copy(update=variant.options | {"label": variant.label}))
    return expanded_methods, variants_by_label


def _resolve_clock(config: StudyConfig) -> Clock | None:
    """Add the default ratios, unless a method's iterates depend on the clock."""
    clock = config.clock
    if not clock:
        return None
    method_classes = list(map(find_method_class, config.methods))
    for method_class in method_classes:
        check_clock(method_class, clock)
    if clock.ratios is None and clock.has_ratio and not any(map(is_asynchronous, method_classes)):
        return replace(clock, ratios=DEFAULT_RATIOS)
    return clock
