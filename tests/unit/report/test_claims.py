"""Verdicts on synthetic traces with known cost ratios."""

import numpy as np
import pandas as pd
import pytest
import yaml

from dgetlab.analysis.claims import decide_verdict
from dgetlab.analysis.cost_to_target import CostBounds, compute_paired_ratio
from dgetlab.config.claims import ClaimConfig
from dgetlab.report.claims import judge_claims
from dgetlab.report.pages.claims import write_claims_page
from dgetlab.results.results import Results
from helpers.project import ROOT

PAPER_CONFIG = yaml.safe_load((ROOT / "config/config.yaml").read_text("utf-8"))
# Per iteration: samples, rounds, and the samples that the released plots charge.
ITERATION_COSTS = {"D-GET": (20, 2, 5), "NEXT": (800, 2, 400), "PSGD": (10, 4, 10), "GNSD": (10, 1, 10)}


def make_trace(method, seed):
    """All methods have the same iterates, so each ratio is one of `ITERATION_COSTS`.

    The released gap of PSGD decreases at half the rate.
    """
    t = np.arange(101)
    samples, rounds, released_samples = ITERATION_COSTS[method]
    gap = np.maximum(0.5**t, 0.5**20)
    columns = {"iteration": t, "samples": samples * t, "gradients": t, "rounds": rounds * t, "bits": t}
    columns |= {"loss": gap, "gap": gap, "released_samples": released_samples * t}
    columns["released_gap"] = gap[t // 2] if method == "PSGD" else gap
    labels = {"dataset": "a9a", "objective": "logistic", "graph": "path", "method": method, "seed": seed}
    return pd.DataFrame(labels | columns | {"status": "ok"})


TRACES = pd.concat(make_trace(method, seed) for method in ITERATION_COSTS for seed in range(6))
TRACES = TRACES.assign(nodes=10, weights="metropolis", partition="shuffled")


def make_results(traces=TRACES, **study):
    return Results(traces, {"study": {"name": "s"} | study, "runs": []})


@pytest.fixture(scope="module")
def paper_verdicts():
    studies = {study["name"]: make_results(**study) for study in PAPER_CONFIG["studies"]}
    table = judge_claims([ClaimConfig(**claim) for claim in PAPER_CONFIG["claims"][:4]], studies)
    return table.set_index(["protocol", "metric", "cost", "baseline"]).sort_index()


@pytest.mark.parametrize("metric", ["local_loss", "gap"])
@pytest.mark.parametrize(
    ("cost", "baseline", "ratio", "verdict"),
    [
        ("samples", "NEXT", 1 / 40, "holds"),
        ("samples", "PSGD", 2, "fails"),
        ("rounds", "NEXT", 1, "holds"),
        ("rounds", "PSGD", 0.5, "holds"),
        ("rounds", "GNSD", 2, "fails"),
    ],
)
def test_described_protocol_uses_the_counted_costs(paper_verdicts, metric, cost, baseline, ratio, verdict):
    row = paper_verdicts.loc["as described", metric, cost, baseline]
    assert (row.ratio, row.verdict) == (pytest.approx(ratio), verdict)


@pytest.mark.parametrize(
    ("metric", "cost", "baseline", "ratio"),
    [
        ("local_loss", "samples", "NEXT", 1 / 80),
        ("local_loss", "samples", "PSGD", 0.5),
        ("gap", "samples", "PSGD", 0.25),
        ("gap", "rounds", "PSGD", 0.25),
    ],
)
def test_released_protocol_uses_the_replaced_columns(paper_verdicts, metric, cost, baseline, ratio):
    row = paper_verdicts.loc["as released", metric, cost, baseline]
    assert (row.ratio, row.verdict) == (pytest.approx(ratio, rel=0.03), "holds")


@pytest.mark.parametrize(
    ("interval", "fewer", "as_few", "same"),
    [
        ((0.5, 0.79), "holds", "holds", "fails"),
        ((0.7, 0.9), "undecided", "holds", "undecided"),
        ((0.989, 0.999), "tie", "holds", "holds"),
        ((0.9, 1.3), "fails", "undecided", "undecided"),
        ((1.26, np.inf), "fails", "fails", "fails"),
        ((0, np.inf), "undecided", "undecided", "undecided"),
    ],
)
def test_verdict_follows_from_interval_and_relation(interval, fewer, as_few, same):
    assert [decide_verdict(relation, *interval) for relation in ("fewer", "as_few", "same")] == [
        fewer,
        as_few,
        same,
    ]


CUSTOM_CLAIM = {"text": "<i>Mine</i> is cheap", "study": "s", "subject": "PSGD", "baselines": "D-GET"}
CUSTOM_CLAIM |= {"cost": "samples", "relation": "fewer", "target": 1e-3}


def test_each_case_is_judged_on_a_generic_escaped_page(tmp_path):
    ring_traces = TRACES.assign(graph="ring", samples=TRACES.rounds)
    studies = {"s": make_results(pd.concat([TRACES, ring_traces]))}
    table = judge_claims([ClaimConfig(**CUSTOM_CLAIM)], studies)
    assert dict(zip(table.graph, table.verdict, strict=True)) == {"path": "holds", "ring": "fails"}
    assert list(
        judge_claims([ClaimConfig(**CUSTOM_CLAIM, only={"graph": "ring", "nodes": 10})], studies).graph
    ) == ["ring"]
    write_claims_page(tmp_path / "page.html", table, studies)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "&lt;i&gt;Mine" in page
    assert "<i>Mine" not in page
    assert "Sun" not in page
    assert "Holds in 1, fails in 1" in page


def test_interval_spans_repeated_searches():
    studies = {
        "s": make_results(),
        "same": make_results(),
        "other": make_results(TRACES.assign(samples=TRACES.rounds)),
    }
    rows = [
        judge_claims([ClaimConfig(**CUSTOM_CLAIM, repeats=name)], studies).iloc[0]
        for name in ("same", "other")
    ]
    assert [(row.verdict, row.low, row.high) for row in rows] == [("holds", 0.5, 0.5), ("undecided", 0.5, 2)]


def test_target_met_at_the_start_is_undecided():
    claim = ClaimConfig(
        text="c", study="s", subject="D-GET", baselines="PSGD", cost="rounds", relation="as_few", target=1e9
    )
    assert set(judge_claims([claim], {"s": make_results()}).verdict) == {"undecided"}


def test_zero_cost_seeds_do_not_bias_the_ratio():
    zero = CostBounds(0, 0, 0)
    high = CostBounds(9, 9, 9)
    low = CostBounds(1, 1, 1)
    assert compute_paired_ratio([zero] * 7 + [high] * 6, [zero] * 7 + [low] * 6) == (9, 9, 9)
