"""Display text comes from coordinates, and the layout of a page from the cost registry."""

import pytest
from matplotlib.figure import Figure

import dgetlab as dl
from dgetlab.analysis.sweeps import Coordinate
from dgetlab.core.costs import COSTS, CostSpec
from dgetlab.report.charts.sweep_axes import format_swept_value
from dgetlab.report.charts.sweeps import build_sweep_charts
from dgetlab.report.labels import LabelFormatter, format_settings
from dgetlab.report.pages.layout import PageLayout
from dgetlab.results.parquet import read_result
from helpers.results import VERSION_0_2_PATH

COORDINATES = {
    coordinate.label: coordinate
    for coordinate in [
        Coordinate("DGET", {"local_steps": 4}),
        Coordinate("DGET (local_steps=4)", {"target": 0.1}),
        Coordinate("ChocoSGD", {"compressor": {"top_k": 2}}),
        Coordinate("dirichlet", {"alpha": 0.1, "equal": True}),
        Coordinate("ring + erdos_renyi", {"drop": 0.1}, ["ring", "erdos_renyi"]),
    ]
}


@pytest.mark.parametrize(
    ("label", "uses_server", "expected"),
    [
        ("DGET (local_steps=4)", False, "D-GET (local steps 4)"),
        ("DGET (local_steps=4)", True, "D-GET (local steps 4, server)"),
        ("DGET (local_steps=4) (target=0.1)", False, "D-GET (local steps 4) (target 0.1)"),
        ("ChocoSGD (compressor={'top_k': 2})", False, "CHOCO-SGD (compressor top 2)"),
        ("DGET (user_text=1)", True, "DGET (user_text=1) (server)"),
    ],
)
def test_method_label_is_formatted_from_its_coordinate(label, uses_server, expected):
    assert LabelFormatter(coordinates=COORDINATES).format_method(label, uses_server) == expected


@pytest.mark.parametrize(
    ("column", "label", "expected"),
    [
        ("partition", "dirichlet (alpha=0.1, equal=True)", "Skewed partition (alpha 0.1, equal)"),
        ("graph", "ring + erdos_renyi (drop=0.1)", "ring + Erdős–Rényi (link failure rate 0.1)"),
        ("graph", "ring", "ring graph"),
        ("graph", "20% fail", "20% fail"),
    ],
)
def test_phrase_puts_the_column_before_the_options(column, label, expected):
    assert LabelFormatter({"dirichlet": "Skewed"}, COORDINATES).format_phrase(column, label) == expected


def test_frame_without_a_record_gets_formatted_labels():
    ax = Figure().subplots()
    dl.plot_curves(dl.load_results(VERSION_0_2_PATH).means, ax)
    assert ax.get_legend_handles_labels()[1] == ["Tracking", "PSGD (batch 2)", "PSGD (batch 4)"]


def test_registered_cost_appears_in_sweeps_and_main_figure(monkeypatch):
    monkeypatch.setitem(COSTS, "messages", CostSpec("messages", "Messages sent"))
    traces, record = read_result(VERSION_0_2_PATH)
    record["study"]["messages"] = 100
    results = dl.Results(traces.assign(messages=6 * traces.rounds), record)
    (chart,) = build_sweep_charts(results)
    cost_labels = [panel.y.label for panel in chart.panels[1:]]
    assert cost_labels == ["Communication rounds", "Samples, all nodes", "Messages sent"]
    assert PageLayout(results).costs == ["rounds", "messages"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"byzantine": 2}, "2 Byzantine nodes"),
        ({"byzantine": [2]}, "Byzantine node index 2"),
        ({"delay": [0, 2]}, "delay 0 to 2"),
        (
            {"attack": "my_code.py:add_noise", "attack_scale": 5},
            "attack my_code.py:add_noise, attack scale 5",
        ),
    ],
)
def test_network_options_are_unambiguous_in_labels_and_settings(options, expected):
    coordinate = Coordinate("ring", options)
    assert (
        LabelFormatter(coordinates={coordinate.label: coordinate}).format_options(coordinate.label)
        == expected
    )
    assert format_settings(options) == expected


def test_tick_of_a_node_index_differs_from_that_of_a_count():
    assert [format_swept_value("byzantine_nodes", value) for value in (2, [2])] == ["2", "index 2"]
