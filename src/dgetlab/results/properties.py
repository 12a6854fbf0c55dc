"""The properties of a study's runs: the options in which its entries differ, and the sizes of its cases."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import filterfalse
from typing import Any

import pandas as pd

from dgetlab.analysis.sweeps import SPECTRAL_GAP, Coordinate, Entries, parse_number
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.results.records import LabelledRunRecord
from dgetlab.results.study_record import StudyRecord

# The keys of the study's settings that list the entries of each column.
ENTRY_KEYS = {
    "dataset": ("datasets", "problems"),
    "objective": ("objectives",),
    "graph": ("graphs",),
    "weights": ("weights",),
    "partition": ("partitions",),
}
IDENTITY_KEYS = ("label", "name", "sha256")  # they identify an entry, and are not its options

type OptionPath = tuple[str, ...]  # the keys of a nested option, such as ("arguments", "noise")


def collect_entries(record: StudyRecord) -> Entries:
    """Return the name and the varying options of each entry of the study, whether or not it has its own label."""
    entries = {column: _collect_case_entries(record, column) for column in ENTRY_KEYS}
    return entries | {"method": _collect_method_entries(record)}


def tabulate_properties(record: StudyRecord) -> pd.DataFrame:
    """Return a row for each run, with its labels, `rows`, `features`, `edges` and `spectral_gap`."""
    return pd.DataFrame(dict(run.labels) | _get_sizes(run) for run in record.runs)


def add_option_columns(runs: pd.DataFrame, record: StudyRecord) -> pd.DataFrame:
    """Add each run's `family` and a column for each varying option. A name that is in use gets a prefix."""
    entries = collect_entries(record)
    families = {label: entry.base for label, entry in entries["method"].items()}
    runs = runs.assign(family=[families.get(label, label) for label in runs.method])
    for column, column_entries in entries.items():
        for option in dict.fromkeys(name for entry in column_entries.values() for name in entry.options):
            values = {label: _normalize(entry.options.get(option)) for label, entry in column_entries.items()}
            runs[f"{column}_{option}" if option in runs else option] = list(map(values.get, runs[column]))
    return runs


def _normalize(value: Any) -> Any:
    """Convert a string such as "1e-3" to a number, and a mapping or a list to text."""
    if isinstance(value, str) and (number := parse_number(value)) is not None:
        return number
    return str(value) if isinstance(value, dict | list) else value


def _get_sizes(run: LabelledRunRecord) -> dict[str, float | None]:
    return {
        "rows": run.data.rows,
        "features": run.data.features,
        "edges": run.network.edges if run.network else None,
        SPECTRAL_GAP: _get_spectral_gap(run),
    }


def _get_spectral_gap(run: LabelledRunRecord) -> float | None:
    """For a graph with failures, earlier versions stored the gap of all links. That is treated as unknown."""
    if not run.network:
        return None
    has_failures = any(map(run.settings.network.options.get, ("drop", "dropout")))
    return None if has_failures and not run.network.is_gap_expected else run.network.spectral_gap


def _collect_case_entries(record: StudyRecord, column: str) -> dict[str, Coordinate]:
    settings = record.study.model_extra or {}
    configs = {entry["label"]: entry for key in ENTRY_KEYS[column] for entry in settings.get(key) or []}
    options_by_label = {}
    for run in record.runs:
        label = getattr(run.labels, column)
        if label in configs and label not in options_by_label:
            # A run stores the defaults of its objective, or of a problem without rows, in `objective`.
            has_defaults = column == ("objective" if run.data.rows else "dataset")
            options = (run.objective if has_defaults else {}) | configs[label]
            options_by_label[label] = {
                key: value for key, value in options.items() if key not in IDENTITY_KEYS
            }
    paths = _find_independent_paths(list(options_by_label.values()))
    names = _name_paths(paths)
    entries = {}
    for label, options in options_by_label.items():
        name = configs[label]["name"]
        parts = name if isinstance(name, list) else [name]
        varying_options = {name: _get_nested(options, path) for name, path in zip(names, paths, strict=True)}
        entries[label] = Coordinate(" + ".join(parts), varying_options, parts if len(parts) > 1 else [])
    return entries


def _collect_method_entries(record: StudyRecord) -> dict[str, Coordinate]:
    """Return the methods whose generated labels have options. A setting that one omits has its default."""
    variants_by_base: dict[str, dict[str, Coordinate]] = defaultdict(dict)
    defaults = {}
    for run in record.runs:
        label = run.labels.method
        coordinate = record.coordinates.get(label, Coordinate(label))
        variants_by_base[coordinate.base][label] = coordinate
        defaults[label] = run.defaults | run.settings.method.settings
    entries: dict[str, Coordinate] = {}
    for base, variants in variants_by_base.items():
        all_settings = [defaults[label] | variant.options for label, variant in variants.items()]
        for name in dict.fromkeys(name for variant in variants.values() for name in variant.options):
            paths = list(_find_varying_paths([settings.get(name) for settings in all_settings], (name,)))
            path = (
                paths[0] if len(paths) == 1 else (name,)
            )  # a compressor such as {top_k: 4} is swept by its size
            for label, settings in zip(variants, all_settings, strict=True):
                entries.setdefault(label, Coordinate(base)).options["_".join(path)] = _get_nested(
                    settings, path
                )
    return entries


def _find_independent_paths(entries: Sequence[Mapping[str, Any]]) -> list[OptionPath]:
    """Return the varying paths, except a fixed setting of one choice, such as the `trim` of one aggregator."""
    paths = list(_find_varying_paths(entries))
    texts = {path: [str(_get_nested(entry, path)) for entry in entries] for path in paths}
    choice_paths = [path for path in paths if len(set(texts[path]) - {"None"}) > 1]

    def is_determined(path: OptionPath) -> bool:
        sibling_name = (*path[:-1], "name")
        # An option with several values is a setting of a choice only if that choice is the name beside it.
        others = {sibling_name}.intersection(paths) - {path} if path in choice_paths else choice_paths
        return any(
            len(set(zip(texts[other], texts[path], strict=True))) == len(set(texts[other]))
            for other in others
        )

    return list(filterfalse(is_determined, paths))


def _name_paths(paths: Sequence[OptionPath]) -> list[str]:
    """Name each option by its last key, or by all its keys if that is ambiguous, as `nodes` of `byzantine` is."""
    paths = [path[:-1] if path[-1] == "name" else path for path in paths]
    used_names = [*CASE_COLUMNS, *(path[-1] for path in paths)]
    return ["_".join(path) if used_names.count(path[-1]) > 1 else path[-1] for path in paths]


def _find_varying_paths(values: Sequence[Any], path: OptionPath = ()) -> Iterator[OptionPath]:
    """Yield the paths of the innermost options in which `values`, one for each entry, differ."""
    if all(value == values[0] for value in values):
        return
    if any(isinstance(value, dict) and "name" in value for value in values):
        values = list(map(_expand_shorthand, values))
    if not all(isinstance(value, dict | None) for value in values):
        yield path
        return
    # An entry that lacks a nested mapping does not make all of its keys vary.
    mappings = [value for value in values if value or not path]
    keys = list(dict.fromkeys(key for mapping in mappings for key in mapping))
    child_paths = [
        child_path
        for key in keys
        for child_path in _find_varying_paths([mapping.get(key) for mapping in mappings], (*path, key))
    ]
    yield from child_paths or ([(*path, *keys)] if len(keys) == 1 else [path] if path else [])


def _get_nested(options: Mapping[str, Any], path: OptionPath) -> Any:
    """Return the value at `path`, or None if a key is missing."""
    value: Any = options
    for key in path:
        mapping = _expand_shorthand(value)
        value = mapping.get(key) if isinstance(mapping, dict) else None
    return value


def _expand_shorthand(value: Any) -> Any:
    """A component without settings is written as its name alone."""
    return {"name": value} if isinstance(value, str) else value
