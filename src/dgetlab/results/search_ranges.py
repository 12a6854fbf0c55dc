"""The range of values that a search tried for each setting. It is small enough to be stored with pinned settings."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from dgetlab.core.columns import TRIAL_COLUMNS

# By setting: the minimum and the maximum of its numeric values, if it has any, followed by its other distinct values.
type SearchRanges = dict[str, list[Any]]


def is_number(value: object) -> bool:
    """Return whether `value` is an int or a float, but not a bool."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def flatten_schedule(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Replace a `schedule` mapping by its name, followed by each of its options as "schedule.<option>"."""
    flat_settings = {}
    for name, value in settings.items():
        if name == "schedule" and isinstance(value, Mapping):
            flat_settings[name] = value["name"]
            flat_settings |= {f"{name}.{option}": value[option] for option in value if option != "name"}
        else:
            flat_settings[name] = value
    return flat_settings


def summarize_search(tuning_rows: Iterable[Mapping[str, Any]]) -> SearchRanges:
    """Return the ranges of a tuning table, such as {"step": [0.5, 8], "epoch": [256, 4096, None]}."""
    values_by_name: dict[str, list[Any]] = defaultdict(list)
    for row in tuning_rows:
        for name, value in flatten_schedule(row).items():
            if name not in TRIAL_COLUMNS and value not in values_by_name[name]:
                values_by_name[name].append(value)
    return {name: _summarize_values(values) for name, values in values_by_name.items()}


def _summarize_values(values: list[Any]) -> list[Any]:
    # A table stores an integer setting as a float if some candidate leaves it None.
    numbers = [int(value) if value % 1 == 0 else value for value in values if is_number(value)]
    bounds = [min(numbers), max(numbers)] if numbers else []
    return [*bounds, *(value for value in values if not is_number(value))]
