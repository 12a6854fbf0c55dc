"""Assign a unique label to each entry of a study, and a trace column to each metric."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product
from operator import attrgetter

from dgetlab.analysis.sweeps import Coordinate
from dgetlab.config.entries import EntryConfig, MethodConfig, MetricConfig
from dgetlab.config.graphs import GraphConfig
from dgetlab.core import limits
from dgetlab.core.columns import LOCAL_LOSS, RESERVED_COLUMNS, STANDARD_METRICS, validate_metric_names
from dgetlab.core.errors import InputError


def list_variants(method: MethodConfig) -> list[Coordinate]:
    """Return each combination of the settings that are given as `{each: [...]}`, or [] if there are none."""
    swept_settings = method.swept_settings
    if not swept_settings:
        return []
    limits.check_limit(limits.MAX_RUNS, math.prod(map(len, swept_settings.values())), "runs")
    return [
        Coordinate(base=method.effective_label, options=dict(zip(swept_settings, values, strict=True)))
        for values in product(*swept_settings.values())
    ]


def assign_coordinates[Entry: EntryConfig](
    key: str, entries: Sequence[Entry], get_short_name: Callable[[Entry], str] = attrgetter("short_name")
) -> list[Coordinate]:
    """Return for each entry the shortest coordinate whose label distinguishes it from the other entries.

    Args:
        key: The config key of `entries`, for the error message.
        entries: An entry that has a `label` keeps it.
        get_short_name: Returns the label of an entry whose name is unique.
    """

    def use_short_name(entry: Entry) -> Coordinate:
        sequence = entry.short_names if isinstance(entry, GraphConfig) and len(entry.name) > 1 else []
        return Coordinate(base=get_short_name(entry), sequence=sequence)

    def add_differing_options(entry: Entry) -> Coordinate:
        peers = [other.get_options() for other in entries if other.full_name == entry.full_name]
        options = {
            name: value
            for name, value in entry.get_options().items()
            if any(name not in peer or peer[name] != value for peer in peers)
        }
        return replace(use_short_name(entry), options=options)

    def use_full_name(entry: Entry) -> Coordinate:
        return Coordinate(base=f"{entry.full_name} {entry.get_options() or ''}".strip())

    coordinates = [
        Coordinate(base=entry.label) if entry.label else use_short_name(entry) for entry in entries
    ]
    for disambiguate in (add_differing_options, use_full_name):
        label_counts = Counter(coordinate.label for coordinate in coordinates)
        for index, entry in enumerate(entries):
            if not entry.label and label_counts[coordinates[index].label] > 1:
                coordinates[index] = disambiguate(entry)
    for label, count in Counter(coordinate.label for coordinate in coordinates).items():
        if count > 1:
            raise InputError(f"{key} has {label!r} twice; give each entry its own `label`")
    return coordinates


def apply_labels[Entry: EntryConfig](
    entries: Iterable[Entry], coordinates: Iterable[Coordinate]
) -> list[Entry]:
    """Return copies of `entries` with the labels of their `coordinates`."""
    return [
        entry.model_copy(update={"label": coordinate.label})
        for entry, coordinate in zip(entries, coordinates, strict=True)
    ]


def assign_metric_columns(metrics: Sequence[MetricConfig]) -> dict[str, str]:
    """Map each metric's label to the column that it is simulated under, so that relabelling reruns nothing.

    The column is the metric's short name, or its full name if the short name is in use.
    """
    labels = [metric.effective_label for metric in metrics]
    validate_metric_names(labels)
    columns: dict[str, str] = {}
    for label, metric in zip(labels, metrics, strict=True):
        if label in (*STANDARD_METRICS, LOCAL_LOSS):
            raise InputError(f"metric {label!r} would replace the built-in metric; give it another `label`")
        other_names = [other.name for other in metrics if other is not metric]
        used_names = {*RESERVED_COLUMNS, *STANDARD_METRICS, LOCAL_LOSS, *other_names, *columns.values()}
        columns[label] = next(
            (name for name in (metric.short_name, metric.name) if name not in used_names), label
        )
    return columns
