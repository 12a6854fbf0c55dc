"""Sweeps are found from coordinates, and never from the text of labels."""

import pandas as pd
import pytest

from dgetlab.analysis.sweeps import Coordinate, find_sweeps
from dgetlab.core.columns import CASE_COLUMNS


def make_traces(column, labels):
    return pd.DataFrame(dict.fromkeys([*CASE_COLUMNS, "method"], "constant") | {column: list(labels)})


@pytest.mark.parametrize(
    ("column", "entries", "expected"),
    [
        ("partition", [("dirichlet", {"alpha": 0.1}), ("dirichlet", {"alpha": 10})], [("alpha", [0.1, 10])]),
        (
            "partition",
            [("sorted", {}), ("dirichlet", {"alpha": 10})],
            [("partition", ["sorted", "dirichlet (alpha=10)"])],
        ),
        ("graph", [("path", {"drop": 0.1}), ("path", {"drop": 0.5})], [("drop", [0.1, 0.5])]),
        ("objective", [("logistic", {"l2": 1e-5}), ("logistic", {"l2": 0.1})], [("l2", [1e-5, 0.1])]),
        ("objective", [("logistic", {}), ("robust", {})], []),
        ("objective", [("custom", {"bias": True}), ("custom", {"bias": False})], []),
        ("dataset", [("a9a", {}), ("w8a", {})], []),
    ],
)
def test_swept_quantity_is_found_from_coordinates(column, entries, expected):
    coordinates = {Coordinate(*entry).label: Coordinate(*entry) for entry in entries}
    sweeps = find_sweeps(make_traces(column, coordinates), {column: coordinates})
    assert [(sweep.dimensions[0].name, list(sweep.runs.x)) for sweep in sweeps] == expected


def test_label_without_a_coordinate_is_a_category():
    labels = ["path (drop=0.1)", "path (drop=0.5)"]
    (sweep,) = find_sweeps(make_traces("graph", labels), {})
    assert (sweep.dimensions[0].name, list(sweep.runs.x)) == ("graph", labels)


def test_method_sweep_has_a_line_per_remaining_option():
    coordinates = {
        f"variant {step} {batch}": Coordinate("PSGD", {"step": step, "batch": batch})
        for step in (0.1, 1)
        for batch in (2, 4)
    }
    step_sweep, batch_sweep = find_sweeps(make_traces("method", coordinates), {"method": coordinates})
    assert list(step_sweep.runs.x) == [0.1, 0.1, 1, 1]
    assert list(step_sweep.runs.line) == ["PSGD (batch=2)", "PSGD (batch=4)"] * 2
    assert batch_sweep.line_coordinates["PSGD (step=1)"] == Coordinate("PSGD", {"step": 1})
