"""The printed figures: their random numbers, their values, and the ablation that starts from them."""

from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import yaml

import dgetlab as dl
from dgetlab.config.claims import ClaimConfig
from dgetlab.papers.dget import rates
from dgetlab.papers.dget.definitions import add_verdicts_by_definition, tabulate_changed_verdicts
from dgetlab.papers.dget.layout import find_figure_number, list_figures
from dgetlab.papers.dget.published import ablation, settings
from dgetlab.papers.dget.published.instances import build_instance
from dgetlab.papers.dget.published.matlab_random import TAIL_START, MatlabStream
from dgetlab.papers.dget.published.runs import simulate_ablation
from dgetlab.papers.dget.published.values import measure_agreement, read_published_values
from dgetlab.report.claims import judge_claims
from helpers.project import ROOT, run_snakemake

RELATIVE_TOLERANCE = 0.005


def test_stream_starts_with_matlabs_default_numbers():
    expected = [0.53766714, 1.83388501, -2.25884686, 0.86217332, 0.31876524]
    assert MatlabStream().draw_normals(5) == pytest.approx(expected, abs=1e-8)
    assert (MatlabStream().draw_permutation(6) + 1).tolist() == [6, 3, 5, 1, 2, 4]  # randperm(6)


def test_stream_is_standard_normal_including_its_tail():
    draws = MatlabStream().draw_normals(100_000)
    assert scipy.stats.kstest(draws, "norm").pvalue > 0.01
    tail_count = int((abs(draws) > TAIL_START).sum())
    assert scipy.stats.binomtest(tail_count, len(draws), 2 * scipy.stats.norm.sf(TAIL_START)).pvalue > 0.01


@pytest.mark.parametrize(
    ("name", "first_rows", "shard_size", "start_sum"),
    [("a9a", [0, 1, 2, 3], 3256, -17.7362733765), ("w8a", [16502, 35804, 9319, 16468], 4974, -27.3624815549)],
)
def test_instance_has_the_published_rows_and_start(real_data, name, first_rows, shard_size, start_sum):
    dataset = real_data(name)
    instance = build_instance(name, dataset)
    assert instance.shards.sizes.tolist() == [shard_size] * 10
    assert (instance.shards.features[:4] != dataset.features[first_rows]).nnz == 0
    assert instance.start.sum() == pytest.approx(start_sum, abs=1e-7)


def test_next_schedule_equals_the_released_recursion():
    schedule = settings.PUBLISHED.build_methods(3256)["NEXT"].step
    step = 0.001
    for iteration in range(900):
        step *= 1 - 0.01 * step
        assert schedule(iteration) == pytest.approx(step, rel=1e-6)


def test_each_ablation_setting_changes_one_field():
    for previous, current in pairwise(settings.ABLATION):
        changed_fields = [name for name, value in asdict(current).items() if getattr(previous, name) != value]
        assert len(changed_fields) == 2
        assert "title" in changed_fields


def test_layout_equals_that_of_the_published_values():
    values = read_published_values()
    expected = values.groupby(values.panel.str[0].astype(int)).metric.unique().map(tuple).to_dict()
    assert {figure.number: figure.metrics for figure in list_figures()} == expected
    for figure in list_figures():
        for metric in figure.metrics:
            assert find_figure_number(figure.problem_index, metric) == figure.number


def test_figure_3_lines_have_the_published_intersections():
    points = rates.build_chart().points
    samples = points[points.panel == "a"].pivot(index="x", columns="family", values="y")
    exponents = np.log(samples / rates.NODE_COUNT) / -np.log(rates.EPSILON)
    families = [family.label for family in rates.FAMILIES]
    # The rows for n = 1, 1/ε and 1/ε².
    assert exponents[families].iloc[[0, 20, 40]].to_numpy() == pytest.approx(
        np.array([[1, 1, 2, 1.5], [2, 1.5, 2, 1.5], [3, 2, 2, 1.5]])
    )
    rounds = points[points.panel == "b"].groupby("family", sort=False).y.unique().map(list)
    assert rounds.tolist() == [[pytest.approx(count)] for count in (1e3, 1e3, 1e6, 1e3)]


def test_agreement_reports_a_wrong_and_a_missing_point():
    key_columns = ["dataset", "objective", "method", "iteration"]
    curves = read_published_values().pivot_table("value", key_columns, "metric").reset_index()
    agreement = measure_agreement(curves)
    assert agreement.point_count == 636
    assert agreement.curve_count == 64
    assert agreement.max_error < 0.001
    curves.loc[0, "gap"] *= 1.02
    assert measure_agreement(curves).max_error == pytest.approx(0.02, abs=0.001)
    assert np.isnan(measure_agreement(curves.iloc[1:]).max_error)


@pytest.mark.slow
def test_pipeline_matches_every_published_value(tmp_path, real_file):
    mirrors = [str(real_file(name).parent) for name in ("a9a", "w8a")]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"mirrors": mirrors}))
    run_snakemake(tmp_path, "paper_figures/figure4.pdf")
    tables = []
    for number in (1, 2, 4, 5, 6, 7):
        stem = tmp_path / f"paper_figures/figure{number}"
        assert stem.with_suffix(".png").exists()
        assert stem.with_suffix(".pdf").exists()
        table = pd.read_csv(stem.with_suffix(".csv"))
        tables.append(table.assign(panel=str(number) + table.panel))
    drawn = pd.concat(tables)
    assert drawn.method.unique().tolist() == ["NEXT", "PSGD", "GNSD", "D-GET"]
    assert set(drawn.seeds) == {10}
    for _, curve in drawn.groupby(["panel", "method"]):
        assert curve.iteration.tolist() == list(range(len(curve)))

    expected = read_published_values()
    points = expected.merge(
        drawn, on=["panel", "metric", "cost", "method", "iteration"], suffixes=("", "_drawn")
    )
    assert len(points) == len(expected)
    np.testing.assert_allclose(points.drawn, points.value, rtol=RELATIVE_TOLERANCE)
    np.testing.assert_allclose(points.x_drawn, points.x, atol=1e-4)
    assert points.published.tolist() == points.value.tolist()
    assert f"{(points.drawn / points.value - 1).abs().max():.2%}" in (ROOT / "README.md").read_text("utf-8")


@pytest.mark.slow
def test_ablation_matches_published_next_and_exact_counts(real_data):
    instance = build_instance("a9a", real_data("a9a"))
    curves = simulate_ablation(instance, "robust").assign(dataset="a9a", objective="robust")
    runs = curves.set_index(["setting", "method", "iteration"])
    published_next = read_published_values().query("panel == '5b' and method == 'NEXT' and iteration == 400")
    # At equal steps, every method with an unbiased estimate follows gradient descent.
    for method in ("PSGD", "GNSD", "D-GET"):
        loss = runs.loss[settings.PRINTED_ALGORITHM.title, method, 400]
        assert loss == pytest.approx(published_next.value.item(), rel=0.01)

    batch_epochs = 64 / 3256
    expected_epochs = {
        (settings.EQUAL_STEPS, "D-GET"): 100 * batch_epochs,
        (settings.EQUAL_STEPS, "NEXT"): 50,
        (settings.ALL_SAMPLES, "D-GET"): 2 + 98 * batch_epochs,
        (settings.ALL_SAMPLES, "NEXT"): 100,
        (settings.TEXT, "PSGD"): 100 * batch_epochs,
    }
    for (setting, method), expected in expected_epochs.items():
        assert runs.epochs[setting.title, method, 100] == pytest.approx(expected)

    problem = dl.Problem(instance.shards, dl.Robust())
    network = dl.Network(dl.named_graph("path", 10))
    trace = dl.simulate(dl.DGET(0.01, 64), problem, network, 100, 10, start=instance.start, record=[100])
    assert runs.gap[settings.TEXT.title, "D-GET", 100] == pytest.approx(trace.gap.mean())

    gap_ratios = ablation.compute_baseline_ratios(curves).set_index(["setting", "baseline"]).gap
    text_gaps = runs.gap[settings.TEXT.title]
    expected_ratio = text_gaps["PSGD", 508] / text_gaps["D-GET", 255]  # five refreshes
    assert gap_ratios[settings.TEXT.title, "PSGD"] == pytest.approx(expected_ratio)


def test_definitions_charge_two_rounds_and_two_oracle_calls():
    problem = dl.Problem(dl.partition(dl.synthetic(400, 5), 4), dl.Logistic())
    network = dl.Network(dl.named_graph("ring", 4))
    case = {"dataset": "d", "objective": "o", "graph": "ring", "nodes": 4, "weights": "w", "partition": "p"}
    methods = {"D-GET": dl.DGET(0.02, 50, 1000), "PSGD": dl.PSGD(0.02, 50)}
    traces = [
        dl.simulate(method, problem, network, 200, 8, start=np.ones(5), record_every=1).assign(
            method=label, **case
        )
        for label, method in methods.items()
    ]
    studies = {"s": dl.Results(pd.concat(traces), {"study": {"name": "s"}, "runs": []})}
    claims = [
        ClaimConfig(text=cost, study="s", subject="D-GET", baselines="PSGD", cost=cost, relation="same")
        for cost in ("rounds", "samples")
    ]
    verdicts = add_verdicts_by_definition(judge_claims(claims, studies), claims, studies)
    assert (verdicts.ratio_by_definition / verdicts.ratio).tolist() == pytest.approx([2, 2], rel=0.02)
    changed_verdicts = tabulate_changed_verdicts(verdicts)
    assert changed_verdicts.iloc[:, 3:].to_numpy().tolist() == [["holds", "fails", 1]] * 2
