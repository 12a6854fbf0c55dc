"""Exponents, crossovers, pages and claims of a study tuned for each target, from curves with known power laws."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import dgetlab as dl
from dgetlab.analysis.cost_to_target import CostBounds
from dgetlab.analysis.crossovers import find_crossovers
from dgetlab.config.claims import ClaimConfig
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.report.charts.rates import build_rate_panel, describe_crossover
from dgetlab.report.claims import judge_claims
from dgetlab.report.pages.claims import write_claims_page
from dgetlab.report.pages.study import write_report
from dgetlab.report.render.figures import draw_panel
from helpers.results import STORED_RESULTS, TARGETS, make_power_law_trace

SCHEDULE = {"name": "polynomial", "iterations": 500, "power": 4}
CLAIM = {"text": "Ours is cheaper", "study": "s", "subject": "Ours", "baselines": "Annealed"}
CLAIM |= {"cost": "samples", "relation": "fewer"}


def make_results(datasets=("a9a",)):
    """Ours and Annealed cross at 10^−4.5. Each tuned curve is the cheapest of its family at its own target alone."""
    template = STORED_RESULTS.record["runs"][0]
    frames = []
    runs = []
    families = {}
    tuned_targets = {}
    for dataset in datasets:
        case = {key: template["labels"][key] for key in CASE_COLUMNS} | {"dataset": dataset}
        curves = {}
        for family, scale, exponent in ("Ours", 10**3.375, 0.25), ("Annealed", 1, 1):
            for index, target in enumerate(TARGETS):
                label = f"{family} #{index}"
                families[label] = family
                tuned_targets[label] = target
                curves[label] = make_power_law_trace(family, scale, exponent, target / 2)
        curves["Plain"] = make_power_law_trace("Plain", 500, 1, 1e-5)
        for label, trace in curves.items():
            frames.append(trace.assign(**case, method=label))
            chosen = {"step": 0.5} | ({"schedule": SCHEDULE} if "Annealed" in label else {"laziness": 0.2})
            settings = template["settings"] | {"budget": {"samples": int(trace.samples.max())}}
            labels = case | {"method": label}
            runs.append(template | {"labels": labels, "chosen": chosen, "tuning": None, "settings": settings})
    judgement = {"direction": "down", "families": families, "tuned_targets": tuned_targets}
    judgement["targets"] = [(dataset, case["objective"], TARGETS) for dataset in datasets]
    return dl.Results(
        pd.concat(frames, ignore_index=True), STORED_RESULTS.record | {"runs": runs, "judgement": judgement}
    )


@pytest.fixture(scope="module")
def results():
    return make_results()


@pytest.mark.parametrize("exponent", [0.5, 1, 2])
def test_power_law_exponent_is_recovered(exponent):
    traces = make_power_law_trace("A", 10, exponent)
    sparse_traces = traces[traces.iteration % 3 == 0]
    exact = dl.fit_rate(traces, TARGETS).iloc[0]
    coarse = dl.fit_rate(sparse_traces, TARGETS).iloc[0]
    assert [exact.low, exact.exponent, exact.high] == pytest.approx([exponent] * 3)
    assert 0.85 * exponent < coarse.low < exponent < coarse.high < 1.15 * exponent


def test_interval_covers_the_exponent_of_noisy_costs():
    generator = np.random.default_rng(0)
    template = make_power_law_trace("A", 10, 1)
    covered_count = 0
    for _ in range(40):
        traces = {}
        for target in TARGETS[:3]:
            traces[target] = template.assign(
                samples=template.samples * generator.lognormal(0, 0.5, 10)[template.seed]
            )
        rate = dl.fit_rate(traces).iloc[0]
        assert rate.high - rate.low < 0.7
        covered_count += rate.low <= 1 <= rate.high
    assert covered_count >= 36


def test_missed_target_gives_a_lower_bound_on_exponent():
    rate = dl.fit_rate(make_power_law_trace("A", 10, 1, last_gap=1e-5), TARGETS).iloc[0]
    assert np.isnan(rate.exponent)
    assert rate.high == np.inf
    assert rate.low == pytest.approx(np.polyfit([2, 3, 4, 5, 6], [2, 3, 4, 5, 5], 1)[0])
    assert (rate.reached_targets, rate.censored, rate.reached_exponent) == (4, 10, pytest.approx(1))


def test_rate_omits_zero_cost_targets_and_five_seed_intervals():
    rate = dl.fit_rate(make_power_law_trace("A", 10, 1, seed_count=5), [5, *TARGETS]).iloc[0]
    assert (rate.exponent, rate.low, rate.high, rate.targets) == (pytest.approx(1), -np.inf, np.inf, 5)


@pytest.mark.parametrize("targets", [None, [0.1], [0.1, 0.1], [0.1, 0], [0.1, np.nan]])
def test_rate_requires_two_positive_targets(targets):
    with pytest.raises(dl.InputError, match="two different positive"):
        dl.fit_rate(make_power_law_trace("A", 10, 1), targets)


def find_synthetic_crossovers(ratios, spread=1.0):
    """Return the crossovers of six seeds with these median ratios. None means that the second method missed."""
    factors = [1 / spread, 1, 1, 1, 1, spread]
    first = {}
    second = {}
    for target, ratio in zip(TARGETS, ratios, strict=False):
        first[target] = {
            seed: CostBounds(*[(ratio or 0.5) * factor] * 3) for seed, factor in enumerate(factors)
        }
        second[target] = dict.fromkeys(range(6), CostBounds(1, 1 if ratio else np.inf, 1))
    return list(find_crossovers({"A": first, "B": second}))


@pytest.mark.parametrize(
    ("ratios", "spread", "expected", "text"),
    [
        ([100, 10, 0.1], 10**0.5, [10**-3.5, 10**-3.75, 10**-3.25], "B is cheaper at larger"),
        ([0.01, 0.1, 10], 10**0.5, [10**-3.5, 10**-3.75, 10**-3.25], "A is cheaper at larger"),
        ([10, 1, 0.1], 1, [1e-3, 1e-3, 1e-3], "at ε = 0.001"),
        (
            [100, 0.5],
            10,
            [10 ** (-2 - 2 / np.log10(200)), 0, 10 ** (-2 - 1 / np.log10(200))],
            "open towards smaller",
        ),
        ([2, None], 1, [np.nan, 10**-2.5, 1e-2], "missed runs leave open"),
        ([4, 2], 1, [np.nan] * 3, "no crossover in this range: in the median, B is cheaper"),
    ],
)
def test_crossover_is_interpolated_on_log_axes(ratios, spread, expected, text):
    (crossover,) = find_synthetic_crossovers(ratios, spread)
    assert [crossover.target, crossover.low, crossover.high] == pytest.approx(expected, nan_ok=True)
    assert text in describe_crossover(crossover)


def test_every_crossover_is_reported():
    assert [row.target for row in find_synthetic_crossovers([2, 0.5, 2])] == pytest.approx(
        [10**-2.5, 10**-3.5]
    )


def test_target_view_relabels_curves_by_method(results):
    view = results.for_target(1e-3)
    assert list(view.traces.method.unique()) == ["Ours", "Annealed", "Plain"]
    assert [run["labels"]["method"] for run in view.record["runs"]] == ["Ours", "Annealed", "Plain"]
    assert view.traces.query("method == 'Ours'").gap.min() == pytest.approx(5e-4, rel=0.01)
    pd.testing.assert_frame_equal(view.costs, results.costs.query("target == 1e-3").reset_index(drop=True))
    with pytest.raises(dl.InputError, match="one of the study's targets"):
        results.for_target(0.5)


def test_results_provide_exponents_crossovers_and_lower_bounds(results):
    rates = results.rates.query("cost == 'samples'")
    assert list(rates.exponent) == pytest.approx([0.25, 1, np.nan], nan_ok=True)
    crossovers = results.crossovers.query("cost == 'samples'").set_index("method")
    assert (
        crossovers.low["Annealed"] < 10**-4.5 < crossovers.high["Annealed"] < 2 * crossovers.low["Annealed"]
    )
    assert np.isnan(crossovers.low["Plain"])
    assert crossovers.cheaper_below["Plain"] == "Ours"
    points = build_rate_panel(results, results.cases[0]).points
    assert points[points["median"].isna()].lower_bound.tolist() == pytest.approx([500 / 1e-5], rel=0.1)


def test_censored_crossover_is_an_interval_in_its_case_only():
    uncensored = make_results(("a9a", "w8a"))
    traces = uncensored.traces.query("not (dataset == 'w8a' and method == 'Annealed #3' and gap < 1.2e-5)")
    censored = dl.Results(traces, uncensored.record)
    crossovers = censored.crossovers.query("cost == 'samples' and method == 'Annealed'")
    assert crossovers.target.isna().tolist() == [False, True]
    assert (crossovers.low > 1e-5).all()
    figure = Figure()
    assert "Crossover" in draw_panel(build_rate_panel(censored, censored.cases[1]), figure.subplots())
    assert len(censored.hardest_view.record["runs"]) == 2 * 3


def test_claim_is_judged_and_reported_at_every_target(results, tmp_path):
    judged = judge_claims([ClaimConfig(**CLAIM)], {"s": results})
    assert dict(zip(judged.target, judged.verdict, strict=True)) == dict(
        zip(TARGETS, ["fails"] * 3 + ["holds"] * 2, strict=True)
    )
    write_claims_page(tmp_path / "page.html", judged, {"s": results})
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("it fails at 0.01 to 0.0001, holds at 0.00001 to 0.000001") == 2


def test_explicit_target_claim_reports_halfway_verdict_change(results, tmp_path):
    studies = {"s": results, "repeat": results}
    judged = judge_claims([ClaimConfig(**CLAIM, target=2e-6, repeats="repeat")], studies)
    assert judged[["verdict", "censored"]].to_numpy().tolist() == [["holds", 0]]
    write_claims_page(tmp_path / "page.html", judged, studies)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("at the halfway target, it fails instead") == 2
    assert "fails at the halfway target 0.00141" in page


@pytest.mark.slow
def test_rate_chart_states_when_not_tuned_per_target(results, tmp_path):
    view = results.for_target(1e-6)
    judgement = {"targets": results.judgement.targets}
    write_report(dl.Results(view.traces, view.record | {"judgement": judgement}), tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index('id="case1-curves"') < page.index("Not tuned per target") < page.index("Annealed 1.00")


@pytest.mark.slow
def test_page_shows_rates_first_and_describes_the_schedule(results, tmp_path):
    results.write_tables(tmp_path)
    write_report(results, tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index('id="case1-rates"') < page.index("Ours 0.25") < page.index('id="case1-curves"')
    assert "Ours #" not in page
    assert len(pd.read_csv(tmp_path / "crossovers.csv")) == 2 * 4
    for text in page, (tmp_path / "settings.tex").read_text("utf-8"):
        assert "polynomial schedule over 500 iterations with power 4" in text
        assert "needs its horizon T in advance" in text
        assert "laziness 0.2" in text
