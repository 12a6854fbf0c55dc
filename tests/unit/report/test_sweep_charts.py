"""Sweeps and heat maps show every case, or name those that they omit."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import dgetlab as dl
from dgetlab.analysis.sweeps import Coordinate
from dgetlab.report.charts import sweeps
from dgetlab.report.charts.heat_maps import build_heat_maps
from dgetlab.report.charts.sweep_axes import build_sweep_axis
from dgetlab.report.charts.sweeps import build_sweep_charts
from dgetlab.report.render.distribution_figures import render_heat_maps
from helpers.swept_results import make_swept_results

RING = {"name": ["ring"], "label": "ring", "drop": 0.0, "gossip": False}
GRAPHS = [
    RING | {"network": {"spectral_gap": 0.4}},
    RING | {"label": "lossy", "drop": 0.5, "network": {"spectral_gap": 0.2, "is_gap_expected": True}},
    RING | {"label": "gossip", "gossip": True, "weights": "pairwise", "network": {"spectral_gap": 0.05}},
]
ATTACKS = ["sign_flip", {"name": "alie", "scale": 2}]
AGGREGATORS = ["mean", "median", {"name": "trimmed_mean", "trim": 1}]


def build_charts_by_axis(results):
    return {chart.panels[0].x.label: chart for chart in build_sweep_charts(results)}


def make_attack_results():
    entries = [
        RING
        | {"label": f"graph {index}", "byzantine": {"nodes": 2, "attack": attack}, "aggregator": aggregator}
        for index, (attack, aggregator) in enumerate(product(ATTACKS, AGGREGATORS))
    ]
    return make_swept_results("graph", entries, [np.nan, 0.01, 0.002, 0.4, 0.03, 0.004], caveat="A toy.")


def test_gossip_graph_stays_in_the_sweeps_by_graph_and_by_spectral_gap():
    charts = build_charts_by_axis(make_swept_results("graph", GRAPHS, [1e-4, 1e-3, 1e-2], caveat="A toy."))
    assert list(charts["Graph"].panels[0].x.ticks.values()) == ["ring", "lossy", "gossip"]
    (series,) = charts["Expected spectral gap"].panels[0].series
    np.testing.assert_allclose([series.x, series.y], [[0.05, 0.2, 0.4], [1e-2, 1e-3, 1e-4]])
    assert "Not part of this sweep: gossip." in charts["Link failure rate"].subtitle
    assert {chart.caveat for chart in charts.values()} == {"A toy."}


def test_stored_gap_of_all_links_is_not_used_for_a_graph_with_failures():
    results = make_swept_results("graph", GRAPHS, [1e-4, 1e-3, 1e-2])
    for run in results.record["runs"][:2]:
        run["settings"]["network"]["options"] = {"drop": 0.5}
    np.testing.assert_array_equal(dl.summarize_runs(results).spectral_gap, [np.nan, 0.2, 0.05])


def test_argument_of_a_loader_is_swept_under_custom_labels():
    entries = [
        {"name": "load.py:make", "label": label, "arguments": {"noise": noise, "rows": 10}}
        for label, noise in {"noisy": 10, "clean": 0, "mild": "1e-1"}.items()
    ]
    chart = build_charts_by_axis(make_swept_results("dataset", entries, [0.02, 2e-6, 2e-3]))["Noise"]
    final_panel, rounds_panel, _ = chart.panels
    assert list(final_panel.x.ticks.values()) == ["0", "0.1", "10"]
    np.testing.assert_allclose(final_panel.series[0].y, [2e-6, 2e-3, 0.02])
    expected_rounds = np.ceil(10 * np.log(0.1) / np.log([2e-6, 2e-3, 0.02]))
    np.testing.assert_array_equal(rounds_panel.series[0].y, expected_rounds)


def test_null_batch_gets_a_tick_and_omitted_methods_are_named():
    variants = [Coordinate("A", {"batch": batch}) for batch in (1, 16, None, 64)]
    methods = [*(variant.label for variant in variants), "Baseline"]
    results = make_swept_results("graph", [RING], [1e-2, 1e-3, 1e-4, np.nan, 1e-5], methods, variants)
    (chart,) = build_sweep_charts(results)
    panel = chart.panels[0]
    assert list(panel.x.ticks.values()) == ["1", "16", "64", "all rows"]
    point, line = panel.series
    assert (point.is_joined, panel.x.ticks[point.x[0]], point.y[0]) == (
        False,
        "all rows",
        pytest.approx(1e-4),
    )
    np.testing.assert_allclose(line.y, [1e-2, 1e-3, np.nan])
    assert "Not part of this sweep: Baseline." in chart.subtitle
    assert "A at 64 (3 of 3 diverged)" in chart.subtitle


def test_sweeps_beyond_the_limit_are_counted(monkeypatch):
    monkeypatch.setattr(sweeps, "MAX_CHART_COUNT", 1)
    (chart,) = build_sweep_charts(make_swept_results("graph", GRAPHS, [1e-4, 1e-3, 1e-2]))
    assert "2 more sweeps" in chart.caption


@given(st.lists(st.integers(-5, 10**6) | st.sampled_from([None, "auto", 1e-3]), min_size=1, unique=True))
def test_distinct_values_get_distinct_positions_inside_the_axis(values):
    axis, positions, _ = build_sweep_axis("x", "step", values)
    assert len(set(positions)) == len(values)
    assert all(axis.limits[0] < position < axis.limits[1] for position in positions)


def test_attacks_against_aggregators_give_a_heat_map():
    final_maps, cost_maps = build_heat_maps(make_attack_results())
    values, texts = final_maps.panels["A"]
    assert (values.columns.name, list(values.columns)) == ("Attack", ["sign flip", "ALIE"])
    assert (values.index.name, list(values.index)) == ("Aggregator", ["mean", "median", "trimmed mean"])
    np.testing.assert_allclose(values, [[np.nan, 0.4], [0.01, 0.03], [0.002, 0.004]])
    assert list(texts.loc["mean"]) == ["diverged", "0.4"]
    assert list(cost_maps.panels["A"].texts.loc["mean"]) == ["diverged", "missed"]
    with dl.styled():
        figure = render_heat_maps(final_maps)
    assert "A toy." in [text.get_text() for text in figure.texts]
    assert sorted(text.get_text() for text in figure.axes[0].texts) == sorted(texts.to_numpy().ravel())


def test_sweep_of_one_setting_has_no_heat_map():
    entries = [RING | {"label": f"drop {drop}", "drop": drop} for drop in (0, 0.1, 0.2)]
    assert list(build_heat_maps(make_swept_results("graph", entries, [0.1] * 3))) == []


def test_public_functions_draw_the_table_of_runs():
    runs = dl.summarize_runs(make_attack_results())
    ax = Figure().subplots()
    cells = dl.plot_heat_map(runs, ax, "aggregator", "attack")
    np.testing.assert_allclose(ax.collections[0].get_array().filled(np.nan), cells)
    assert cells.loc["ALIE", "median"] == pytest.approx(0.03)
    points = dl.plot_sweep(runs, Figure().subplots(), "aggregator", line="attack")
    np.testing.assert_array_equal(points.drawn, runs.final)
    with pytest.raises(dl.InputError, match="3 rows of `runs` repeat the method and aggregator"):
        dl.plot_sweep(runs, ax, "aggregator")
    with pytest.raises(dl.InputError, match="atack"):
        dl.plot_heat_map(runs, ax, "aggregator", "atack")


def make_results_without_targets(final_gaps, methods=("A",), options=None):
    grid = product((0, 1), (0.1, 0.2))
    entries = [RING | {"label": f"{delay}, {noise}", "delay": delay, "noise": noise} for delay, noise in grid]
    results = make_swept_results("graph", entries, final_gaps, methods)
    results.record["judgement"] = {"targets": []}
    for run in results.record["runs"]:
        run["settings"]["network"]["options"] = options or {}
    return results


def test_runaway_case_does_not_determine_the_derived_target():
    results = make_results_without_targets([1e-4, 1e-4, 1e-4, 1e4])
    _, cost_maps = build_heat_maps(results)
    assert cost_maps.points.target.iloc[0] < 0.02
    assert list(cost_maps.panels["A"].texts.to_numpy().ravel()) == ["5", "5", "5", "ran away"]
    assert all(chart.panels[1].series[0].y[0] == 5 for chart in build_sweep_charts(results))


@pytest.mark.parametrize(("options", "expected_target"), [({"byzantine": 1}, 0.01), ({}, 0.5)])
def test_one_failed_method_excludes_a_case_only_under_attack(options, expected_target):
    results = make_results_without_targets([1e-4] * 6 + [1e4, 0.25], ("A", "B"), options)
    _, cost_maps = build_heat_maps(results)
    assert cost_maps.points.target.iloc[0] == pytest.approx(expected_target, rel=0.11)


def test_note_replaces_the_cost_map_if_all_cases_ran_away():
    (final_maps,) = build_heat_maps(make_results_without_targets([1e4] * 4))
    assert "no heat map of the costs" in final_maps.caption
