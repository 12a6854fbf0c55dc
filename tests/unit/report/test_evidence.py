"""Every verdict links to its own numbers. The traces are synthetic, so that each cost is known in closed form."""

import json

import numpy as np
import pandas as pd
import pytest

from dgetlab.config.claims import ClaimConfig
from dgetlab.report.caveats import ROUND_CAVEAT
from dgetlab.report.claims import judge_claims
from dgetlab.report.pages.claims import write_claims_page
from dgetlab.results.results import Results
from helpers.verdict_links import check_verdict_links, get_table_rows, parse_page

CASE = {"dataset": "a9a", "objective": "logistic", "graph": "path", "nodes": 4}
CASE |= {"weights": "metropolis", "partition": "shuffled"}
TARGET = 1e-3  # 0.5**10 is the first power below it
CLAIM = {"text": "A is cheaper", "study": "s", "subject": "A", "baselines": "B", "target": TARGET}
CLAIM |= {"cost": "samples", "relation": "fewer"}


def make_trace(method, samples, rounds=1, stalled_seeds=(), diverged_seeds=()):
    """The gap halves in each of 40 iterations, and `own_gap` in every second. The costs are per iteration."""
    t = np.arange(41)
    frames = []
    for seed in range(7):
        gap = np.maximum(0.5**t, 0.1 if seed in stalled_seeds else 0)
        columns = {"iteration": t, "samples": samples * t, "gradients": t, "rounds": rounds * t, "bits": t}
        columns |= {"loss": gap, "gap": gap, "own_gap": gap[t // 2], "own_samples": 3.0 * samples * t}
        status = np.where((t == t[-1]) & (seed in diverged_seeds), "diverged", "ok")
        frames.append(pd.DataFrame(CASE | {"method": method, "seed": seed} | columns | {"status": status}))
    return pd.concat(frames)


def make_results(*traces, judgement=None, **study):
    record = {"study": {"name": "s"} | study, "runs": [], "judgement": judgement or {}}
    return Results(pd.concat(traces, ignore_index=True), record)


@pytest.fixture
def write_pages(tmp_path):
    """A function that judges claims, writes the pages, and checks every verdict's link."""

    def write_checked_pages(studies, *claims):
        verdicts = judge_claims([ClaimConfig(**CLAIM | claim) for claim in claims], studies)
        write_claims_page(tmp_path / "report.html", verdicts, studies)
        articles = check_verdict_links(tmp_path / "report.html", verdicts)
        return verdicts, parse_page(tmp_path / "report.html"), articles

    return write_checked_pages


def get_chart_panel(article):
    return json.loads(article.find_parent("section").select_one("script").string)["panels"][0]


def test_evidence_has_both_costs_and_the_seeds_that_missed(write_pages):
    results = make_results(
        make_trace("A", 10, stalled_seeds=[2], diverged_seeds=[5]),
        make_trace("B", 400),
        make_trace("C", 50, stalled_seeds=range(1, 7)),
        make_trace("D", 50, diverged_seeds=range(7)),
    )
    verdicts, page, articles = write_pages({"s": results}, {"baselines": ["B", "C", "D"]})
    assert list(verdicts.subject_cost) == [100] * 3
    assert list(verdicts.baseline_cost) == pytest.approx([4000, np.nan, np.nan], nan_ok=True)
    assert list(verdicts.baseline_cost_lower_bound) == [4000, 2000, np.inf]
    assert get_table_rows(articles[0]) == [
        ["A", "100", "5/7", "seeds 2, 5 (diverged)"],
        ["B", "4k", "7/7", "none"],
    ]
    assert get_table_rows(articles[1])[1] == ["C", "≥\u00a02k", "1/7", "seeds 1, 2, 3, 4, 5, 6"]
    assert "A missed on 2 seeds; C missed on 6 seeds" in page.find(id="verdict2").get_text()
    assert len({id(article.find_parent("section")) for article in articles}) == 1


def test_evidence_uses_the_replaced_columns(write_pages):
    columns = {"gap": "own_gap", "samples": "own_samples"}
    results = make_results(make_trace("A", 10), make_trace("B", 20), columns=columns)
    _, _, (article,) = write_pages({"s": results}, {})
    assert [row[1] for row in get_table_rows(article)] == ["600", "1.2k"]
    panel = get_chart_panel(article)
    assert (panel["x"]["label"], panel["y"]["label"]) == ("Own samples", "Own gap")
    x, y = (np.array(panel["series"][0][axis].split(), float) for axis in "xy")
    assert x[y <= TARGET][0] == 600


def test_each_target_has_the_curves_that_were_tuned_for_it(write_pages):
    judgement = {"direction": "down", "targets": [("a9a", "logistic", [0.1, TARGET])]}
    judgement |= {"families": {"A1": "A", "A2": "A"}, "tuned_targets": {"A1": 0.1, "A2": TARGET}}
    results = make_results(
        make_trace("A1", 100), make_trace("A2", 5), make_trace("B", 20), judgement=judgement
    )
    verdicts, _, articles = write_pages({"s": results}, {"target": None}, {"target": 0.01})
    assert verdicts[["tuned_target", "subject_cost", "verdict"]].to_numpy().tolist() == [
        [0.1, 400, "fails"],
        [TARGET, 50, "holds"],
        [TARGET, 35, "holds"],
    ]
    assert [get_chart_panel(article)["series"][0]["x"].split()[1] for article in articles] == [
        "100",
        "5",
        "5",
    ]
    assert "tuned for the target 0.001" in articles[2].get_text()


@pytest.mark.parametrize(
    "difference",
    [{"cost": "rounds"}, {"relation": "same"}, {"subject": "C"}, {"study": "other"}, {"repeats": "other"}],
)
def test_entries_with_one_text_each_get_a_cell(write_pages, difference):
    traces = [make_trace("A", 40, 1), make_trace("B", 10, 2), make_trace("C", 1)]
    studies = {name: make_results(*traces, label="shared") for name in ("s", "other")}
    _, page, _ = write_pages(studies, {}, difference)
    first_row, second_row = get_table_rows(page.select_one("table.verdicts:not(.summary)"))
    assert first_row[:-1] != second_row[:-1] or "repeats" in difference


def test_each_verdict_stands_under_its_own_caveat(write_pages):
    traces = [make_trace("A", 1), make_trace("B", 2)]
    studies = {name: make_results(*traces, label="tuned", caveat=f"<b>Caveat {name}") for name in "ab"}
    _, page, articles = write_pages(studies, *({"text": f"On {name}", "study": name} for name in "ab"))
    assert [caveat.get_text() for caveat in page.select(".summary .caveat")] == [
        "In a: <b>Caveat a",
        "In b: <b>Caveat b",
    ]
    assert [caveat.get_text() for caveat in page.select("h3 + .caveat")] == ["<b>Caveat a", "<b>Caveat b"]
    for name, article in zip("ab", articles, strict=True):
        caveats = article.find_parent("section").select(".caveat")
        assert [caveat.get_text() for caveat in caveats] == [f"<b>Caveat {name}"] * 2  # text and chart


def test_judged_quantities_are_defined_on_both_pages(write_pages, tmp_path):
    write_pages({"s": make_results(make_trace("A", 1), make_trace("B", 2))}, {"metric": "local_loss"})
    for name in ("report.html", "evidence.html"):
        terms = [term.get_text() for term in parse_page(tmp_path / name)("dt")]
        assert terms == ["Mean local loss", "Samples, all nodes"]


@pytest.mark.parametrize(("cost", "expects_caveat"), [("rounds", True), ("samples", False)])
def test_claim_on_asynchronous_rounds_has_a_caveat(write_pages, cost, expects_caveat):
    results = make_results(make_trace("A", 10).assign(staleness=3), make_trace("B", 400))
    _, page, (article,) = write_pages({"s": results}, {"cost": cost})
    assert (ROUND_CAVEAT in page.get_text()) == expects_caveat
    assert (ROUND_CAVEAT in article.get_text()) == expects_caveat
