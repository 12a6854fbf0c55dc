"""The titles and notes that the figures of sweeps and grids share."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePath

import pandas as pd

from dgetlab.analysis.sweeps import BASE, Coordinate, Dimension, Sweep
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.plugins.reference import ComponentRef
from dgetlab.report.labels import (
    capitalize_first,
    format_failure_counts,
    format_setting_name,
    join_with_limit,
)
from dgetlab.report.style import get_label_formatter, use_coordinates
from dgetlab.results.records import LabelledRunRecord
from dgetlab.results.study_record import StudyRecord


def format_dimension(dimension: Dimension, sweep: Sweep) -> str:
    """Return the axis label, such as "Link failure rate" or "Dirichlet alpha"."""
    formatter = get_label_formatter()
    column, name = dimension
    if formatter.has_custom_name(name):
        return formatter.format_column(name)
    label = format_setting_name(column if name == BASE else name)
    if column == "partition" and (scheme := sweep.remainders[column].base):
        label = f"{formatter.format_component(scheme)} {label}"
    return capitalize_first(label)


def format_sweep_case(sweep: Sweep, record: StudyRecord) -> str:
    """Return the title of what `sweep` holds fixed."""
    varying_columns = [
        column for column in CASE_COLUMNS[2:] if len({getattr(run.labels, column) for run in record.runs}) > 1
    ]
    fixed_entries = {
        column: _shorten_entry(remainder) for column, remainder in sweep.remainders.items() if remainder.base
    }
    labels = sweep.case | {
        column: entry.label
        for column, entry in fixed_entries.items()
        if column != "partition" or entry.options  # the axis names a partition
    }
    case = {column: labels[column] for column in CASE_COLUMNS if column in labels}
    with use_coordinates({entry.label: entry for entry in fixed_entries.values() if entry.options}):
        return get_label_formatter().format_case(case, varying_columns)


def _shorten_entry(entry: Coordinate) -> Coordinate:
    """Return `entry` without the file or directory of its name, and without the options that are unset."""
    options = {
        name: value for name, value in entry.options.items() if value is not None and value is not False
    }
    return Coordinate(PurePath(ComponentRef.parse(entry.base).name).name, options, entry.sequence)


def select_sweep_runs(sweep: Sweep, record: StudyRecord) -> list[LabelledRunRecord]:
    """Return the records of the runs in `sweep`."""
    keys = set(zip(*(sweep.runs[column] for column in (*CASE_COLUMNS, "method")), strict=True))
    return [run for run in record.runs if (*run.labels.case.values(), run.labels.method) in keys]


def list_failures(points: pd.DataFrame, positions: list[str]) -> Iterator[str]:
    """Yield phrases on the rows of `points` with failed seeds. `positions` has the text of each row's position."""
    positions_by_failure = defaultdict(list)
    for point, position in zip(points.itertuples(), positions, strict=True):
        for counts in format_failure_counts(point):
            positions_by_failure[get_label_formatter().format_method(point.line), counts].append(position)
    for (method, counts), failed_positions in positions_by_failure.items():
        yield f"{method} at {join_with_limit(failed_positions)} ({counts})"
