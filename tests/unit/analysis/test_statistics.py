"""Means, costs to a target and ratios."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

import dgetlab as dl
from dgetlab.analysis.cost_to_target import CostBounds, SeedCurve, compute_paired_ratio, extract_seed_curves

INF = np.inf


def make_trace(method, gaps, cost=10, diverged=()):
    """Return a trace from each seed's gaps, one per iteration."""
    rows = [
        {"method": method, "seed": seed, "iteration": iteration, "loss": gap, "gap": gap}
        | dict.fromkeys(["samples", "gradients", "rounds", "bits"], cost * iteration)
        | {"status": "diverged" if seed in diverged and iteration == len(seed_gaps) - 1 else "ok"}
        for seed, seed_gaps in enumerate(gaps)
        for iteration, gap in enumerate(map(float, seed_gaps))
    ]
    return pd.DataFrame(rows).assign(dataset="d", objective="o")


def test_mean_interval_is_student_interval_on_log_scale():
    gaps = np.array([1e-9, 1e-8, 2e-9, 1.0])
    row = dl.means(make_trace("A", gaps[:, None])).iloc[0]
    half_width = stats.t.ppf(0.975, 3) * stats.sem(gaps) / gaps.mean()
    assert [row.gap_low, row.gap, row.gap_high] == pytest.approx(
        gaps.mean() * np.exp([-half_width, 0, half_width])
    )


def test_diverged_seeds_are_counted_in_table_and_legend():
    traces = pd.concat(
        [
            make_trace("A", [[4, 2, 1], [4, 9, np.nan], [2, 2, 2]], diverged=[1]),
            make_trace("B", [[4, 8, np.nan]], diverged=[0]),
        ]
    )
    means = dl.means(traces)
    assert means[["gap", "seeds", "diverged"]].to_numpy().tolist() == [
        [3, 3, 1],
        [2, 3, 1],
        [1.5, 3, 1],
        [4, 1, 1],
        [8, 1, 1],
    ]
    dl.plot_curves(traces, ax := Figure().subplots())
    assert ax.get_legend_handles_labels()[1] == ["A (1 of 3 diverged)", "B (1 of 1 diverged)"]
    assert ax.get_xlim() == (0, 20)


def test_seeds_of_different_length_share_their_last_point():
    means = dl.means(make_trace("A", [[8, 4, 2], [8, 6, 5, 4]]))
    assert means[["samples", "gap"]].to_numpy().tolist() == [[0, 8], [10, 5], [20, 3.5], [25, 3]]


def make_exact_costs(costs):
    return [CostBounds(cost, cost, cost) for cost in costs]


def test_cost_is_exact_censored_or_infinite():
    curve = SeedCurve(np.array([0, 1, 5]), np.array([0.0, 10, 50]), np.array([1, 1e-1, 1e-2]))
    assert [curve.compute_cost(target) for target in (2, 0.5, 0.05, 1e-3)] == [
        (0, 0, 0),
        (10, 10, 10),
        (50, 50, 10),
        (50, INF, 50),
    ]
    assert curve._replace(status="diverged").compute_cost(0.5) == (INF, INF, INF)


@given(st.lists(st.floats(0.1, 10), min_size=6, max_size=40))
def test_paired_interval_matches_scipy_quantile_test(ratios):
    reference = np.arange(1.0, len(ratios) + 1)
    actual = compute_paired_ratio(make_exact_costs(reference * ratios), make_exact_costs(reference))
    expected = stats.quantile_test(ratios).confidence_interval(0.95)
    assert list(actual) == pytest.approx([np.median(ratios), *expected])


def test_interval_covers_unrecorded_iterates():
    ratio = compute_paired_ratio([CostBounds(50, 50, 40)] * 6, [CostBounds(100, 100, 80)] * 6)
    assert ratio == (0.5, 0.4, 0.625)


def test_seed_that_misses_the_target_is_censored():
    fast = [1, 0.1, 0.01]
    stalled = [1, 0.9, 0.8]
    traces = pd.concat([make_trace("A", [fast] * 10), make_trace("B", [fast] * 7 + [stalled] * 3, cost=20)])
    row = dl.cost_to_target(traces, [0.1]).query("method == 'B' and cost == 'samples'").iloc[0]
    assert list(row[["seeds", "reached", "median", "ratio", "low", "high"]]) == [10, 7, 20, 2, 2, INF]


def test_five_seeds_give_an_unbounded_interval():
    assert compute_paired_ratio(make_exact_costs([1] * 5), make_exact_costs([9] * 5)) == (1 / 9, 0, INF)


def test_single_outlier_does_not_determine_the_cost():
    traces = make_trace(
        "A", [[1, 0.05, 0.5, 0.05, 0.01], [1, 0.01, 0.5, 0.5, 0.5], [1, 0.01, 0.01, 0.5, 0.01]]
    )
    curves = extract_seed_curves(traces, "gap", "samples")
    assert [curve.compute_cost(0.1)[:2] for curve in curves.values()] == [(30, 30), (40, INF), (10, 10)]


def test_default_targets_follow_median_and_best_method():
    rates = {"slow": 0.99, "medium": 0.9, "fast": 0.8}
    traces = pd.concat(make_trace(name, [rate ** np.arange(101)] * 3) for name, rate in rates.items())
    table = dl.cost_to_target(traces).query("cost == 'rounds'")
    assert list(table.target.unique()) == [0.072, 5.2e-3, 1.9e-9]  # 0.9⁵⁰ and 0.8⁹⁰, rounded up
    assert list(table.reached) == [0, 3, 3, 0, 3, 3, 0, 0, 3]


def test_curves_show_median_or_mean_with_percentile_band():
    gaps = np.append(np.linspace(1e-9, 2e-9, 10), 1)
    traces = make_trace("A", np.column_stack([np.ones(11), gaps]))
    for average, expected in ("median", 1.5555e-9), ("mean", 1 / 11):
        last_row = dl.plot_curves(traces, ax := Figure().subplots(), average=average).iloc[-1]
        assert ax.lines[0].get_ydata()[-1] == last_row.drawn == pytest.approx(expected, rel=1e-3)
        assert (last_row.low, last_row.high) == pytest.approx((gaps[1], gaps[9]))


def test_frontier_connects_the_points_of_each_family():
    costs = {"A (batch=1)": (1, 8), "A (batch=4)": (2, 4), "B": (9, 1)}
    traces = pd.concat(
        make_trace(name, [[1, 0.1]]).assign(samples=[0, samples], rounds=[0, rounds])
        for name, (samples, rounds) in costs.items()
    )
    dl.plot_frontier(
        dl.cost_to_target(traces, [0.5]), ax := Figure().subplots(), dict.fromkeys(list(costs)[:2], "A")
    )
    assert {line.get_label(): line.get_xydata().tolist() for line in ax.lines} == {
        "A": [[8, 1], [4, 2]],
        "B": [[1, 9]],
    }


def test_metric_missing_for_one_method_is_drawn_for_others():
    figure = Figure()
    traces = pd.concat([make_trace("A", [[2, 1]]).assign(custom=0.5), make_trace("B", [[2, 1]])])
    drawn = dl.plot_curves(traces, figure.subplots(), metric="custom")
    figure.draw_without_rendering()
    assert drawn.groupby("method")["mean"].count().to_dict() == {"A": 2, "B": 0}


def test_means_accepts_a_trace_without_a_registered_cost():
    table = dl.means(make_trace("A", [[2, 1]]).drop(columns="bits"))
    assert "bits" not in table
    assert table[["samples", "gap"]].to_numpy().tolist() == [[0, 2], [10, 1]]
