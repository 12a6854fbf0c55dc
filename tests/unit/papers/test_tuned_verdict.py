"""The text of the tuned verdict, from curves with known power laws."""

from typing import NamedTuple

import pandas as pd

import dgetlab as dl
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.papers.dget.accuracy import describe_tuned_verdict
from helpers.results import STORED_RESULTS, TARGETS, make_power_law_trace


class PowerLaw(NamedTuple):
    """A cost of scale / ε^exponent, for ε down to `final_gap`."""

    scale: float
    exponent: float
    final_gap: float = 1e-7


def build_results(cost, power_laws):
    """Return a study that is tuned for `cost`, with a method for each label in `power_laws`."""
    template_run = STORED_RESULTS.record["runs"][0]
    case = {column: template_run["labels"][column] for column in CASE_COLUMNS}
    traces = [
        make_power_law_trace("same seeds", *law).assign(**case, method=label)
        for label, law in power_laws.items()
    ]
    runs = [template_run | {"labels": case | {"method": label}} for label in power_laws]
    judgement = {"direction": "down", "targets": [(case["dataset"], case["objective"], TARGETS)]}
    record = {"study": {"name": "s", "cost": cost}, "runs": runs, "judgement": judgement}
    return dl.Results(pd.concat(traces, ignore_index=True), record)


def make_power_laws(dget, psgd, gnsd):
    return {"D-GET": dget, "NEXT": PowerLaw(3000, 0.5), "PSGD": psgd, "GNSD": gnsd}


def test_verdict_states_the_ratios_and_the_exponents():
    laws = make_power_laws(dget=PowerLaw(100, 0.5), psgd=PowerLaw(1, 1), gnsd=PowerLaw(1, 1))
    verdict = describe_tuned_verdict(build_results("samples", laws), build_results("rounds", laws))
    for phrase in (
        "At a gap of 0.01, D-GET needs 10 to 10 times",
        "At 0.000001, that method needs 10 to 10 times",
        "exponent 0.5 to 0.5 in 1/ε, against their 1.0 to 1.0",
        "NEXT needs 30 to 30 times",
    ):
        assert phrase in verdict["Samples"]
    assert "D-GET needs 0.033 to 0.033 times the rounds of NEXT" in verdict["Rounds"]


def test_censored_cost_gives_a_lower_bound():
    laws = make_power_laws(dget=PowerLaw(10, 0.5), psgd=PowerLaw(1, 1, 1e-5), gnsd=PowerLaw(2, 1, 1e-5))
    results = build_results("samples", laws)
    assert "that method needs 10 to 10 or more times" in describe_tuned_verdict(results, results)["Samples"]


def test_crossover_is_the_largest_target_where_dget_stays_cheaper():
    laws = make_power_laws(dget=PowerLaw(200, 0.5), psgd=PowerLaw(1, 1), gnsd=PowerLaw(9, 1))
    results = build_results("samples", laws)  # 200/√ε < 1/ε below 0.000025
    assert "the cheaper from 0.00001 on 1 of" in describe_tuned_verdict(results, results)["Samples"]


def test_study_without_the_papers_methods_has_no_verdict():
    results = build_results("samples", {"D-GET": PowerLaw(10, 0.5), "Other": PowerLaw(1, 1)})
    assert describe_tuned_verdict(results, results) == {}
