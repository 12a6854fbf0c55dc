"""Compute a verdict on each of the paper's statements from the experiments' measurements."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import pandas as pd

from dgetlab.papers.dget.theory.measurements import (
    Estimate,
    divide_by_bound,
    estimate_exponent,
    estimate_maximum,
    select_rows,
)

PREDICTED_EXPONENTS = {"m": 1.0, "n": 0.5, "Δ/ε": 1.0}
PREDICTED_ONLINE_EXPONENTS = {"rounds": 1.0, "samples": 1.5}
# The exponent in m has no control: it follows by counting once the rounds do not grow with m.
EXPONENT_CONTROLS = {"m": [], "n": ["q = 1"], "Δ/ε": ["PSGD", "GNSD"]}
# A fitted exponent may exceed the predicted one by this much, because the bound has terms of lower order.
EXPONENT_MARGIN = 0.1
# The maximum distance between an exact and a simulated value, in half-widths of the 95% interval.
MAX_SIMULATION_DISTANCE = 2.0
COROLLARY_STATEMENT = "Corollary 1: counted samples over the bound"
THEOREM_1_STATEMENT = "Theorem 1 repaired: summed gap over the bound"
THEOREM_2_STATEMENT = "Theorem 2 repaired: average gap over the bound"
PASSING_VERDICTS = ("holds", "consistent")
CSV_COLUMNS = [
    "check",
    "measured",
    "bound",
    "verdict",
    "holds",
    "control",
    "low",
    "high",
    "bound_over_measured",
]


class BoundCheck(NamedTuple):
    """The statement `measured` ≤ `bound`. With a `fault`, it is measured on that control and not on D-GET."""

    statement: str
    measured: Estimate
    bound: float = 1.0
    fault: str = ""


class TheorySummary(NamedTuple):
    verdict: Literal["holds", "fails", "undecided"]  # on the sample bound
    passed_count: int
    unpassed_verdicts: dict[str, str]  # by check


def list_checks(measurements: pd.DataFrame) -> list[BoundCheck]:
    return [
        *_check_corollary(measurements),
        *_check_theorem_1(measurements),
        *_check_theorem_2(measurements),
        *_check_real_data(measurements),
        *_check_lemmas(measurements),
    ]


def tabulate_verdicts(checks: list[BoundCheck]) -> pd.DataFrame:
    """Return a row for each check, with CSV_COLUMNS, `statement` and `fault`. Controls follow their statement.

    A statement holds, or a control breaks it, only if the whole interval is on that side of the bound.
    """
    statements = list(dict.fromkeys(check.statement for check in checks))
    rows = []
    for check in sorted(checks, key=lambda check: (statements.index(check.statement), bool(check.fault))):
        controls = [other for other in checks if other.fault and other.statement == check.statement]
        title = f"Control for {check.statement}, with {check.fault}" if check.fault else check.statement
        rows.append(
            {
                "check": title,
                "measured": check.measured.value,
                "bound": check.bound,
                "verdict": _decide_verdict(check, controls),
                "holds": bool(check.measured.high <= check.bound),
                "control": bool(check.fault),
                "low": check.measured.low,
                "high": check.measured.high,
                "statement": check.statement,
                "fault": check.fault,
            }
        )
    return pd.DataFrame(rows).assign(bound_over_measured=lambda table: table.bound / table.measured)


def summarize_verdicts(verdict_table: pd.DataFrame) -> TheorySummary:
    """Summarize the result of `tabulate_verdicts`, of which CSV_COLUMNS suffice."""
    verdicts = verdict_table[~verdict_table.control].set_index("check").verdict
    has_passed = verdicts.isin(PASSING_VERDICTS)
    is_about_sample_bound = verdicts.index.str.match("Corollary 1|Exponent of the samples")
    verdict: Literal["holds", "fails", "undecided"] = "undecided"
    if has_passed[is_about_sample_bound].all():
        verdict = "holds"
    elif (verdicts[is_about_sample_bound] == "fails").any():
        verdict = "fails"
    return TheorySummary(verdict, int(has_passed.sum()), verdicts[~has_passed].to_dict())


def fit_exponent(measurements: pd.DataFrame, topic: str, method: str) -> Estimate:
    return estimate_exponent(select_rows(measurements, topic, method))


def fit_sample_exponents(measurements: pd.DataFrame) -> dict[str, float]:
    """Return the exponent of D-GET's samples in each parameter of PREDICTED_EXPONENTS."""
    return {
        axis: fit_exponent(measurements, f"samples against {axis}", "D-GET").value
        for axis in PREDICTED_EXPONENTS
    }


def compute_sample_fractions(measurements: pd.DataFrame, method: str = "D-GET") -> pd.DataFrame:
    """Return the samples of `method` at every point of Corollary 1's sweeps, as fractions of the bound."""
    is_selected = measurements.topic.str.startswith("samples against") & (measurements.method == method)
    return divide_by_bound(measurements[is_selected])


def _decide_verdict(check: BoundCheck, controls: list[BoundCheck]) -> str:
    if check.fault:
        return "breaks it" if check.measured.low > check.bound else "does not break it"
    if not check.measured.high <= check.bound:
        return "fails" if check.measured.low > check.bound else "undecided"
    if not controls:
        return "consistent"
    return "holds" if any(control.measured.low > control.bound for control in controls) else "uninformative"


def _check_corollary(measurements: pd.DataFrame) -> Iterator[BoundCheck]:
    for method in ("D-GET", "q = 1"):
        fraction = estimate_maximum(compute_sample_fractions(measurements, method))
        yield BoundCheck(COROLLARY_STATEMENT, fraction, 1, _get_fault(method))
    for axis, controls in EXPONENT_CONTROLS.items():
        bound = PREDICTED_EXPONENTS[axis] + EXPONENT_MARGIN
        for method in ("D-GET", *controls):
            exponent = fit_exponent(measurements, f"samples against {axis}", method)
            yield BoundCheck(f"Exponent of the samples in {axis}", exponent, bound, _get_fault(method))


def _check_theorem_1(measurements: pd.DataFrame) -> Iterator[BoundCheck]:
    for method, rows in select_rows(measurements, "worst case").groupby("method", sort=False):
        statement = f"{THEOREM_1_STATEMENT}, exact for n up to 10⁸"
        yield BoundCheck(statement, estimate_maximum(rows), 1, _get_fault(method))

    last_iteration = select_rows(measurements, "summed gap").x.max()
    final_sums = select_rows(measurements, "summed gap", x=last_iteration)
    for method, rows in divide_by_bound(final_sums).groupby("method", sort=False):
        yield BoundCheck(f"{THEOREM_1_STATEMENT}, simulated", estimate_maximum(rows), 1, _get_fault(method))
    ring_fraction = estimate_maximum(select_rows(measurements, "ring"))
    yield BoundCheck(f"{THEOREM_1_STATEMENT}, exact on a ring", ring_fraction)

    for exact in select_rows(measurements, "exact sum", x=last_iteration).itertuples():
        simulated = estimate_maximum(final_sums[final_sums.method == exact.method])
        distance = abs(simulated.value - exact.value) / (simulated.high - simulated.value)
        statement = f"The simulator agrees with the exact recursion for {exact.method}"
        yield BoundCheck(statement, Estimate.from_exact(distance), MAX_SIMULATION_DISTANCE)

    for reading, rows in select_rows(measurements, "counterexample").groupby("note", sort=False):
        yield BoundCheck(f"Theorem 1 {reading}", estimate_maximum(rows), rows.bound.item())


def _check_theorem_2(measurements: pd.DataFrame) -> Iterator[BoundCheck]:
    for method, rows in select_rows(measurements, "online average").groupby("method", sort=False):
        fault = _get_fault(method)
        yield BoundCheck(THEOREM_2_STATEMENT, estimate_maximum(divide_by_bound(rows)), 1, fault)
        for cost, predicted_exponent in PREDICTED_ONLINE_EXPONENTS.items():
            exponent = fit_exponent(measurements, f"online {cost}", method)
            bound = predicted_exponent + EXPONENT_MARGIN
            yield BoundCheck(f"Exponent of the online {cost} in Δ/ε", exponent, bound, fault)


def _check_real_data(measurements: pd.DataFrame) -> Iterator[BoundCheck]:
    fractions = divide_by_bound(select_rows(measurements, "real samples"))
    for (dataset, setup_name), rows in fractions.groupby(["note", "method"], sort=False):
        yield BoundCheck(f"Samples over the bound on {dataset} ({setup_name})", estimate_maximum(rows))


def _check_lemmas(measurements: pd.DataFrame) -> Iterator[BoundCheck]:
    for (statement, method), rows in select_rows(measurements, "lemma").groupby(["note", "method"]):
        yield BoundCheck(statement, estimate_maximum(rows), rows.bound.item(), _get_fault(method))


def _get_fault(method: str) -> str:
    """Return the name of a control, or "" for the paper's own methods."""
    return "" if method in ("D-GET", "Online D-GET") else method
