"""Expand an entry whose options are given as `{each: [...]}` into one entry for each combination of values."""

import math
from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import reduce
from itertools import product
from operator import getitem
from typing import Any, TypeIs

from dgetlab.analysis.sweeps import Coordinate
from dgetlab.core import limits

type KeyPath = tuple[str, ...]


def is_swept(value: object) -> TypeIs[dict[str, Any]]:
    """Return whether `value` has the form `{each: ...}`."""
    return isinstance(value, dict) and list(value) == ["each"]


def check_swept_values(name: str, values: object) -> None:
    """Raise a `ValueError` unless `values`, which the option `name` has under `each`, is a non-empty list."""
    if not (isinstance(values, list) and values):
        raise ValueError(f"{name}: `each` needs a list of one or more values, not {values!r}")


def expand_swept_entries(raw_entries: object) -> object:
    """Return `raw_entries`, which may be a single entry, with each swept entry replaced by its variants."""
    entries = raw_entries if isinstance(raw_entries, list) else [raw_entries]
    variants = [variant for entry in entries for variant in _list_variants(entry)]
    return raw_entries if variants == entries else variants


def _list_variants(entry: object) -> Iterator[object]:
    if not (isinstance(entry, dict) and (values_by_path := dict(_find_swept_options(entry)))):
        yield entry
        return
    limits.check_limit(limits.MAX_RUNS, math.prod(map(len, values_by_path.values())), "runs")
    for values in product(*values_by_path.values()):
        variant = deepcopy(entry)
        options = {}
        for (*parent_keys, key), value in zip(values_by_path, values, strict=True):
            reduce(getitem, parent_keys, variant)[key] = value
            options["_".join([*parent_keys, key]) if key in options else key] = value
        if entry.get("label"):
            variant["label"] = Coordinate(entry["label"], options).label
        yield variant


def _find_swept_options(
    options: Mapping[str, Any], path: KeyPath = ()
) -> Iterator[tuple[KeyPath, list[Any]]]:
    """Yield the path and the values of each swept option, also within nested mappings such as `arguments`."""
    for name, value in options.items():
        if is_swept(value):
            check_swept_values(name, value["each"])
            yield (*path, name), value["each"]
        elif isinstance(value, dict):
            yield from _find_swept_options(value, (*path, name))
