"""The manual quotes the measured results in docs/measured/."""

import math
import re

import collect_results
import pandas as pd
import pytest
import update_docs
import yaml
from blocks import BLOCK_PATTERN, PAGES, ROOT, fill_blocks
from update_docs import read_measured

import dgetlab as dl
from dgetlab.config.study import StudyConfig
from dgetlab.methods import METHODS
from helpers.project import run_snakemake


def read_page(page):
    """Return the text of `page` with its whitespace collapsed."""
    return " ".join((ROOT / page).read_text("utf-8").split())


def read_median_costs(study, cost):
    return read_measured("costs").query("study == @study and cost == @cost").set_index("method")["median"]


def test_generated_blocks_are_up_to_date():
    blocks = update_docs.generate_blocks()
    stale_pages = [page.name for page in PAGES if fill_blocks(page, blocks) != page.read_text("utf-8")]
    assert not stale_pages, "run scripts/update_docs.py"
    page_blocks = {
        match["name"]: match[0] for page in PAGES for match in BLOCK_PATTERN.finditer(page.read_text("utf-8"))
    }
    assert blocks.keys() <= page_blocks.keys()
    assert [name for name, text in page_blocks.items() if len(text.splitlines()) < 5] == []


def test_manual_lists_every_method_and_study_key():
    assert [name for name in METHODS if f"`{name}`" not in read_page("docs/methods.md")] == []
    assert [
        key for key in StudyConfig.list_keys() if f"`{key}`" not in read_page("docs/configuration.md")
    ] == []
    assert f"with {len(METHODS)} others" in read_page("README.md")


def test_readme_quotes_the_measured_theory_and_ratios():
    m, n, accuracy, min_fraction, max_fraction = read_measured("corollary").iloc[0]
    claims = read_measured("claims").query("study == 'paper' and cost == 'samples'")
    next_ratios = 1 / claims.query("baseline == 'NEXT'").ratio
    for phrase in (
        f"exponent {m:.2f} in the number of nodes m, {n:.2f} in the rows per node n, and {accuracy:.2f} in 1/ε",
        f"{min_fraction:.2f} to {max_fraction:.2f} of its bound",
        f"{next_ratios.min():.0f} to {next_ratios.max():.0f} times less data than NEXT",
    ):
        assert phrase in read_page("README.md")
    assert claims.query("baseline != 'NEXT'").ratio.between(1.9, 2.1).all()  # "twice their samples"


def test_readme_tuned_verdict_matches_the_measurements():
    costs = read_measured("tuned_costs").set_index(["cost", "target", "dataset", "objective", "method"])
    costs = costs["median"].fillna(math.inf).unstack("method")
    is_cheaper = costs["D-GET"] < costs[["PSGD", "GNSD"]].min(axis=1)
    assert not is_cheaper["samples", 1e-2].any()
    assert is_cheaper["samples", 1e-6].all()
    assert is_cheaper["rounds", 1e-6].all()
    assert (costs["NEXT"] > 10 * costs["D-GET"])["samples"].all()
    assert (costs["D-GET"] > 1.25 * costs["NEXT"])["rounds"].all()


def test_protocols_page_quotes_the_measured_loss_ratios():
    costs = read_measured("costs").query("study == 'loss_samples' and cost == 'samples'")
    by_method = costs.pivot(index=["dataset", "objective"], columns="method", values="median")
    ratios = by_method["D-GET"] / by_method["PSGD"]
    assert f"{ratios.min():.0f} to {ratios.max():.0f} times the samples of PSGD" in read_page(
        "docs/protocols.md"
    )


def test_networks_page_quotes_the_measured_costs():
    bits = read_median_costs("compression", "bits")
    bit_ratios = bits / bits["D-GET"]
    rounds = read_median_costs("compression", "rounds")
    round_ratios = rounds / rounds["D-GET"]
    lossy = (
        read_measured("costs").query("study == 'lossy' and cost == 'rounds'").set_index(["method", "graph"])
    )
    (fixed_step_rounds,) = set(lossy["median"]["D-GET at step 0.1"])
    tuned_rounds = lossy["median"]["D-GET with a tuned step"]
    (lossy_rounds,) = set(tuned_rounds.drop("no link fails"))
    lazy_rounds = lossy["median"]["D-GET with tuned step and laziness"]
    for phrase in (
        f"{bit_ratios['CHOCO-SGD']:.2f} of D-GET's bits, and BEER with {bit_ratios['BEER']:.2f}",
        f"{round_ratios['CHOCO-SGD']:.1f} and {round_ratios['BEER']:.1f} times as many rounds",
        f"the same {fixed_step_rounds:,.0f} rounds",
        f"{tuned_rounds['no link fails']:.0f} rounds on the reliable path, and {lossy_rounds:.0f} on either lossy one",
        f"With tuned laziness it needs {lazy_rounds['no link fails']:.0f} rounds",
    ):
        assert phrase in read_page("docs/networks.md")


@pytest.mark.parametrize(("dataset", "row_count"), [("a9a", 32_561), ("w8a", 49_749)])
def test_field_findings_match_the_measurements(dataset, row_count):
    costs = (
        read_measured("costs")
        .query("dataset == @dataset")
        .set_index(["study", "cost", "method"])
        .sort_index()
    )
    samples = costs["median"]["field_samples", "samples"]
    cheapest_samples = samples[["GT-HSGD", "PSGD", "GNSD", "D²"]]
    assert cheapest_samples.max() < min(row_count, 1.6 * cheapest_samples.min(), samples["D-GET"] / 6)
    rounds = costs["median"]["field_rounds", "rounds"]
    assert (rounds[["NIDS", "EXTRA", "xFILTER"]] < 0.4 * rounds["D-GET"]).all()
    assert set(rounds.index[rounds > rounds["D-GET"]]) == {"DESTRESS", "DEAREST"}


def test_federated_findings_match_the_measurements():
    rounds = read_median_costs("federated", "rounds")
    assert (rounds[["LED", "ProxSkip", "ADMM"]] < rounds["D-GET"] / 5).all()
    assert rounds["K-GT"] == pytest.approx(rounds["D-GET"] / 3, rel=0.05)
    assert (rounds[["Local SGD", "Momentum SGD"]] > rounds["D-GET"]).all()
    assert (rounds[["SCAFFOLD", "FedDyn", "FedAdam"]] < 20).all()
    for cost in ("rounds", "bits", "seconds", "samples"):
        costs = read_median_costs("federated", cost)
        assert (costs[["Momentum tracking", "Quasi-global momentum"]] < costs["D-GET"]).all()


def test_fastest_methods_match_the_measurements():
    seconds = read_measured("fastest").pivot(index="ratio", columns="method", values="seconds")
    fastest = seconds.idxmin(axis=1)
    assert set(fastest.loc[:100]) == {"FedDyn (local_steps=1)"}
    assert set(fastest.loc[300:10_000]) == {"FedDyn (local_steps=8)"}
    led = seconds.filter(like="LED")
    assert set(led.loc[:300].idxmin(axis=1)) == {"LED (local_steps=1)"}
    assert (seconds.filter(like="D-GET").min(axis=1) > 2 * led.min(axis=1)).all()


def test_fedavg_example_equals_the_builtin_method():
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/federated.md").read_text("utf-8"), re.DOTALL)[1]
    namespace = {}
    exec(compile(code, "federated.md", "exec"), namespace)
    problem = dl.Problem(dl.partition(dl.synthetic(), 10), dl.Logistic())
    network = dl.Network(dl.named_graph("ring", 10))
    actual = dl.simulate(namespace["MyFedAvg"](0.1), problem, network, iterations=10, seeds=2)
    expected = dl.simulate(dl.FedAvg(0.1, participation=0.3), problem, network, iterations=10, seeds=2)
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-9)


@pytest.mark.slow
def test_pipeline_reproduces_the_measured_beer_values(tmp_path, real_file):
    config = yaml.safe_load((ROOT / "config/beer.yaml").read_bytes())
    config["mirrors"] = [str(real_file(name).parent) for name in ("a9a", "a9a.t")]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    run_snakemake(tmp_path, "results/beer/traces.parquet")
    actual = collect_results.summarize_beer(dl.load_results(tmp_path / "results/beer").traces)
    # Quantising amplifies rounding, which differs between processors.
    pd.testing.assert_frame_equal(actual, read_measured("beer"), rtol=0.02)
