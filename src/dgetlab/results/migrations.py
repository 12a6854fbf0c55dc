"""Convert the stored metadata of any release to a `StudyRecord`.

This module is the only code that knows earlier layouts, and the only code that parses a label.
To add a stored key, give it a field in the record, and supply its value for older files here.
"""

import ast
import re
from collections.abc import Iterable, Mapping
from typing import Any

from dgetlab.analysis.sweeps import Coordinate
from dgetlab.results.study_record import StudyRecord

RawRecord = Mapping[str, Any]

LABEL_WITH_OPTIONS = re.compile(r"(?P<base>.*) \((?P<options>\w+=.*)\)")
OPTION_SEPARATOR = re.compile(r", (?=\w+=)")
SEQUENCE_SEPARATOR = " + "
# The keys of a run that versions 0.2 and 0.3 added, with their values for an earlier run.
ADDED_RUN_KEYS: RawRecord = {
    "network": None,
    "is_linear": True,
    "clock_ratio": None,
    "links": None,
    "label_counts": None,
    "descriptions": [],
    "is_pinned": False,
    "search_warnings": [],
}


def migrate_record(raw_record: RawRecord) -> StudyRecord:
    """Return the typed record for the JSON metadata of a study's results. `raw_record` is not modified.

    Raises:
        KeyError, pydantic.ValidationError: If `raw_record` is not the metadata of a study.
    """
    runs = [_migrate_run(run) for run in raw_record["runs"]]
    record = {**raw_record, "runs": runs}
    if "coordinates" not in record:
        labels = [label for run in runs for label in run["labels"].values()]
        record["coordinates"] = derive_coordinates(labels)
    # Unknown keys are accepted, because a later release may add keys within the same format.
    return StudyRecord.model_validate(record, extra="allow")


def _migrate_run(run: RawRecord) -> dict[str, Any]:
    settings = dict(run["settings"])
    if compressor := settings.pop("compressor", None):  # version 0.2 had at most one
        settings["compressors"] = [compressor]
    if "sources" not in settings["data"]:  # version 0.1 had one training file and at most one test file
        data = dict(settings["data"])
        data["sources"] = [{"files": [file]} for file in data.pop("files")]
        settings["data"] = data
    return {**ADDED_RUN_KEYS, "budget": settings["budget"], **run, "settings": settings}


def derive_coordinates(labels: Iterable[object]) -> dict[str, Coordinate]:
    """Reconstruct coordinates from generated labels, for data that was stored without coordinates.

    Args:
        labels: Labels such as "dirichlet (alpha=0.1)" or "ring + path". Any other value is skipped.

    Returns:
        The coordinate of each label that has options or is a sequence, and of its base if that has options too.
    """
    coordinates = {}
    for label in dict.fromkeys(map(str, labels)):
        coordinate = _parse_label(label)
        if coordinate.options or coordinate.sequence:
            coordinates[label] = coordinate
        if coordinate.options and _parse_label(coordinate.base).options:
            coordinates |= derive_coordinates([coordinate.base])
    return coordinates


def _parse_label(label: str) -> Coordinate:
    base = label
    options = {}
    if match := LABEL_WITH_OPTIONS.fullmatch(label):
        base = match["base"]
        for option in OPTION_SEPARATOR.split(match["options"]):
            name, _, text = option.partition("=")
            options[name] = _parse_value(text)
    names = base.split(SEQUENCE_SEPARATOR)
    return Coordinate(base, options, names if len(names) > 1 else [])


def _parse_value(text: str) -> Any:
    """Return the JSON value that is formatted as `text`, or `text` itself if there is none."""
    try:
        value = ast.literal_eval(text)
    except ValueError, TypeError, SyntaxError, MemoryError, RecursionError:
        return text
    is_json_value = isinstance(value, int | float | list | dict | None)
    return value if is_json_value and str(value) == text else text
