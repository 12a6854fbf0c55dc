"""Find the runs of a study that differ in one quantity (a sweep) or in two settings (a grid)."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, NamedTuple

import pandas as pd

from dgetlab.analysis.aggregate import iter_groups
from dgetlab.core.columns import CASE_COLUMNS

SPECTRAL_GAP = "spectral_gap"
BASE = "name"  # the dimension of the entries' names
MIXED = ""  # the label of a column that differs within a sweep only because the graphs determine it
TRUE_PREFIX = "true_"
NETWORK_COLUMNS = ("graph", "weights")  # their sweeps are repeated against the spectral gap
PROBLEM_COLUMNS = ("dataset", "objective")  # only their options are swept, never their names
# The entries of a column form a grid if they have at least this fraction of the combinations of their options.
MIN_GRID_DENSITY = 0.7
MAX_CATEGORY_COUNT = 8  # a grid with more entries gets no sweep by label


@dataclass(frozen=True)
class Coordinate:
    """The position of a config entry in a sweep. Its label is generated from it.

    Args:
        base: The label without the options.
        options: The options that distinguish the entry from the others with this base, in the label's order.
        sequence: For a sequence of graphs, the names that `base` joins with " + ".
    """

    base: str
    options: dict[str, Any] = field(default_factory=dict)
    sequence: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        """The generated label, such as "dirichlet (alpha=0.1)"."""
        options = ", ".join(f"{name}={value}" for name, value in self.options.items())
        return f"{self.base} ({options})" if options else self.base

    def drop_options(self, names: Iterable[str]) -> Coordinate:
        """Return a copy without the options `names`."""
        dropped = set(names)
        return replace(
            self, options={key: value for key, value in self.options.items() if key not in dropped}
        )


# By column and label: an entry's name as `base`, and the options in which the entries of that column differ.
type Entries = Mapping[str, Mapping[str, Coordinate]]


class Dimension(NamedTuple):
    """A quantity in which runs differ."""

    column: str  # the column whose labels vary
    name: str  # an option of its entries, `SPECTRAL_GAP`, `BASE`, or `column` for the labels themselves

    @property
    def is_spectral_gap(self) -> bool:
        return self.column in NETWORK_COLUMNS and self.name == SPECTRAL_GAP


class Sweep(NamedTuple):
    """The runs that differ only in `dimensions` and in their methods."""

    dimensions: tuple[Dimension, ...]  # one, or two for a grid
    case: dict[str, Any]  # for each column of a case that is not swept, its label
    # The labels of each run, with `line` (its method without the swept options), `x` and for a grid `y`.
    runs: pd.DataFrame
    line_coordinates: dict[str, Coordinate]  # for the labels in `line` that are not labels of methods
    remainders: dict[str, Coordinate]  # for each swept column of a case, the name and options that are fixed
    omitted_labels: Sequence[str] = ()  # the entries of the swept column that have no position on this axis


def parse_number(value: object) -> float | None:
    """Return `value` if it is a finite number, or else None. That accepts strings such as "1e-3", and no Booleans."""
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def find_sweeps(runs: pd.DataFrame, entries: Entries) -> Iterator[Sweep]:
    """Yield the sweeps over the columns of a case, and then those over the methods' settings.

    Args:
        runs: One row for each run, with its labels and optionally the column `SPECTRAL_GAP`.
        entries: The entries of each column. A label without an entry has no options.
    """
    for column in ("nodes", "graph", "weights", "partition", "objective", "dataset"):
        aligned_runs = _align_graphs(runs, [column])
        for _, rows in iter_groups(aligned_runs, [name for name in CASE_COLUMNS if name != column]):
            if rows[column].nunique() > 1:
                yield from _find_case_sweeps(rows, column, entries)
    for option in _list_options(entries.get("method", {}).values()):
        for _, rows in iter_groups(runs, CASE_COLUMNS):
            yield from _find_option_sweeps(rows, Dimension("method", option), entries)


def find_grids(runs: pd.DataFrame, entries: Entries) -> Iterator[Sweep]:
    """Yield the groups of `runs` in which two settings, numeric or not, each take several values."""
    dimensions = [
        dimension
        for column in (*CASE_COLUMNS, "method")
        for dimension in _list_grid_dimensions(column, _get_entries(runs, column, entries))
    ]
    for pair in combinations(dimensions, 2):
        for grid in _group_runs(_align_graphs(runs, [column for column, _ in pair]), pair, entries):
            cells = grid.runs[["x", "y"]].map(str).drop_duplicates()
            if 1 < cells.x.nunique() < len(cells) and 1 < cells.y.nunique() < len(cells):
                yield grid


def _align_graphs(runs: pd.DataFrame, swept_columns: Sequence[str]) -> pd.DataFrame:
    """If graphs are swept, make those that determine their own weights or nodes comparable with the others.

    A gossip graph has its own weights, and a graph from a file its own node count. Its runs get each label that
    the other graphs have, or `MIXED` if those have no choice either. Their true label is kept in another column.
    """
    if "graph" not in swept_columns:
        return runs
    for column in ("weights", "nodes"):
        if column in swept_columns or runs[column].nunique() == 1:
            continue
        has_choice = runs.groupby("graph")[column].transform("nunique") > 1
        shared_labels = runs[column][has_choice].unique().tolist() or [MIXED]
        labels = [[label] if label in shared_labels else shared_labels for label in runs[column]]
        runs = runs.assign(**{TRUE_PREFIX + column: runs[column], column: labels}).explode(
            column, ignore_index=True
        )
    return runs


def _get_entries(runs: pd.DataFrame, column: str, entries: Entries) -> dict[Any, Coordinate]:
    """Return the entry of each label in `runs[column]`."""
    column_entries = entries.get(column, {})
    return {label: column_entries.get(label) or Coordinate(str(label)) for label in runs[column].unique()}


def _list_options(entries: Iterable[Coordinate]) -> list[str]:
    return list(dict.fromkeys(name for entry in entries for name in entry.options))


def _count_values(entries: Iterable[Coordinate], name: str) -> int:
    return len({entry.base if name == BASE else str(entry.options.get(name)) for entry in entries})


def _list_grid_dimensions(column: str, entries: Mapping[Any, Coordinate]) -> list[Dimension]:
    """Return the varying options of `entries` if most combinations of them exist, and otherwise their labels."""
    coordinates = list(entries.values())
    options = [name for name in _list_options(coordinates) if _count_values(coordinates, name) > 1]
    if column in ("method", *PROBLEM_COLUMNS):
        return [Dimension(column, name) for name in options]
    names = [BASE, *options] if _count_values(coordinates, BASE) > 1 else options
    combination_count = math.prod(_count_values(coordinates, name) for name in names)
    if options and len(entries) >= MIN_GRID_DENSITY * combination_count:
        return [Dimension(column, name) for name in names]
    return [Dimension(column, column)] if len(entries) > 1 else []


def _find_case_sweeps(runs: pd.DataFrame, column: str, entries: Entries) -> Iterator[Sweep]:
    """Yield the sweeps of `runs`, whose cases differ only in `column`."""
    column_entries = _get_entries(runs, column, entries)
    swept_labels = set()
    for option in _list_options(column_entries.values()):
        for sweep in _find_option_sweeps(runs, Dimension(column, option), entries):
            swept_labels.update(sweep.runs[column])
            yield sweep
    # The values of different objectives, or of different data sets, are not comparable.
    has_one_name = _count_values(column_entries.values(), BASE) == 1
    is_comparable = column not in PROBLEM_COLUMNS or (column == "dataset" and has_one_name)
    is_large_grid = (
        len(column_entries) > MAX_CATEGORY_COUNT and len(_list_grid_dimensions(column, column_entries)) > 1
    )
    if len(swept_labels) < len(column_entries) and is_comparable and not is_large_grid:
        yield from _group_runs(runs, [Dimension(column, column)], entries)
    # Options such as a delay leave the gap unchanged. If most entries share a gap, it does not explain them.
    gap_count = runs[SPECTRAL_GAP].nunique() if column in NETWORK_COLUMNS and SPECTRAL_GAP in runs else 0
    if gap_count > 1 and 2 * (gap_count + runs[column][runs[SPECTRAL_GAP].isna()].nunique()) > len(
        column_entries
    ):
        yield from _group_runs(runs, [Dimension(column, SPECTRAL_GAP)], entries)


def _find_option_sweeps(runs: pd.DataFrame, dimension: Dimension, entries: Entries) -> list[Sweep]:
    """Return the groups of `runs` in which an option takes several values, of which at least one is a number."""
    sweeps = [
        sweep
        for sweep in _group_runs(runs, [dimension], entries)
        if sweep.runs.x.map(str).nunique() > 1
        and any(parse_number(value) is not None for value in sweep.runs.x)
    ]
    swept_labels = {label for sweep in sweeps for label in sweep.runs[dimension.column]}
    omitted_labels = [label for label in runs[dimension.column].unique() if label not in swept_labels]
    return [sweep._replace(omitted_labels=omitted_labels) for sweep in sweeps]


def _group_runs(runs: pd.DataFrame, dimensions: Sequence[Dimension], entries: Entries) -> Iterator[Sweep]:
    """Yield the groups of `runs` whose cases differ only in `dimensions`."""
    columns = dict.fromkeys(dimension.column for dimension in dimensions)
    entries_by_column = {column: _get_entries(runs, column, entries) for column in columns}
    method_options = {name for column, name in dimensions if column == "method"}
    groups = defaultdict(list)
    for run in runs.to_dict("records"):
        run_entries = {column: entries_by_column[column][run[column]] for column in columns}
        if method_options and not method_options <= run_entries["method"].options.keys():
            continue
        remainders = {
            column: _get_remainder(entry, column, dimensions) for column, entry in run_entries.items()
        }
        line = remainders.pop("method", None)
        positions = [_get_position(run, run_entries[dimension.column], dimension) for dimension in dimensions]
        row = run | {"line": line.label if line else run["method"]} | dict(zip("xy", positions, strict=False))
        key = tuple(
            remainders[column].label if column in remainders else run[column] for column in CASE_COLUMNS
        )
        groups[key].append((row, line, remainders))
    for members in groups.values():
        rows, lines, all_remainders = zip(*members, strict=True)
        case = {column: rows[0][column] for column in CASE_COLUMNS if column not in columns}
        table = pd.DataFrame(rows, dtype=object)
        true_labels = {
            column: table.pop(TRUE_PREFIX + column) for column in case if TRUE_PREFIX + column in table
        }
        yield Sweep(
            dimensions=tuple(dimensions),
            case={column: label for column, label in case.items() if label != MIXED},
            runs=table.assign(**true_labels),
            line_coordinates={line.label: line for line in lines if line and line.options},
            remainders=all_remainders[0],
        )


def _get_position(run: Mapping[str, Any], entry: Coordinate, dimension: Dimension) -> Any:
    if dimension.name == dimension.column or dimension.is_spectral_gap:
        return run[dimension.name]
    return entry.base if dimension.name == BASE else entry.options.get(dimension.name)


def _get_remainder(entry: Coordinate, column: str, dimensions: Sequence[Dimension]) -> Coordinate:
    """Return the part of `entry` that `dimensions` do not sweep. Its base is empty if they sweep the names."""
    names = {dimension.name for dimension in dimensions if dimension.column == column}
    if column in names or (column in NETWORK_COLUMNS and SPECTRAL_GAP in names):
        return Coordinate(entry.base if column in PROBLEM_COLUMNS else "")
    remainder = entry.drop_options(names)
    return replace(remainder, base="", sequence=[]) if BASE in names else remainder
