"""D-GET against its baselines when every method is tuned for each gap: the charts, and the verdict as text."""

import math
from dataclasses import replace
from decimal import ROUND_DOWN, Context

import pandas as pd

from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.report.caveats import describe_caveats
from dgetlab.report.charts.model import Chart
from dgetlab.report.charts.rates import RATE_CAPTION, build_rate_panel
from dgetlab.report.labels import format_number, format_target
from dgetlab.report.style import get_label_formatter, use_coordinates
from dgetlab.results.results import Results

STOCHASTIC_METHODS = ["PSGD", "GNSD"]
PAPER_METHODS = {"D-GET", "NEXT", *STOCHASTIC_METHODS}


def build_accuracy_chart(results: Results) -> Chart:
    """Chart the tuned cost against 1/ε, with a panel for each case of a study with `tune_for: each`."""
    with use_coordinates(results.study_record.coordinates):
        formatter = get_label_formatter()
        panels = []
        for case in results.cases:
            labels = dict(zip(CASE_COLUMNS, case, strict=True))
            panel = build_rate_panel(results, labels)
            problem = {column: labels[column] for column in ("dataset", "objective")}
            points = panel.points.assign(**problem)
            panels.append(replace(panel, title=formatter.format_case(problem), points=points))
        cost_noun = formatter.format_noun(results.tuned_cost)
        caveat = describe_caveats(results.study_record, results.study_record.runs)
    title = f"The {cost_noun} to reach a gap ε, with each method tuned for each ε"
    return Chart(title, panels, caption=RATE_CAPTION, caveat=caveat)


def describe_tuned_verdict(samples_results: Results, rounds_results: Results) -> dict[str, str]:
    """Describe at which targets D-GET costs less than its baselines.

    Args:
        samples_results: The study that is tuned for the fewest samples at each target.
        rounds_results: The study that is tuned for the fewest rounds at each target.

    Returns:
        A paragraph each under "Samples" and "Rounds", or nothing if a study lacks one of PAPER_METHODS.
    """
    samples = _tabulate_median_costs(samples_results)
    rounds = _tabulate_median_costs(rounds_results)
    if not all(PAPER_METHODS.issubset(costs["median"]) for costs in (samples, rounds)):
        return {}
    targets = samples.index.get_level_values("target")
    easiest = targets.max()
    hardest = targets.min()
    exponents = samples_results.rates.query("cost == 'samples'").set_index("method").reached_exponent
    samples_text = (
        f"At a gap of {format_target(easiest)}, D-GET needs "
        f"{_format_ratios(samples.loc[easiest], ['D-GET'], STOCHASTIC_METHODS)} times the samples of the better of "
        f"PSGD and GNSD. At {format_target(hardest)}, that method needs "
        f"{_format_ratios(samples.loc[hardest], STOCHASTIC_METHODS, ['D-GET'])} times D-GET's. "
        f"{_describe_crossovers(samples)}D-GET pays for a full gradient before its first step, but its samples "
        f"grow with the exponent {_format_range(exponents[['D-GET']])} in 1/ε, against their "
        f"{_format_range(exponents[STOCHASTIC_METHODS])}. Over all gaps, NEXT needs "
        f"{_format_ratios(samples, ['NEXT'], ['D-GET'])} times D-GET's samples."
    )
    rounds_text = (
        f"Over all gaps, D-GET needs {_format_ratios(rounds, ['D-GET'], ['NEXT'])} times the rounds of NEXT. "
        f"At {format_target(easiest)} it needs {_format_ratios(rounds.loc[easiest], ['D-GET'], STOCHASTIC_METHODS)} "
        f"times those of the better of PSGD and GNSD, and at {format_target(hardest)} that method needs "
        f"{_format_ratios(rounds.loc[hardest], STOCHASTIC_METHODS, ['D-GET'])} times D-GET's."
    )
    return {"Samples": samples_text, "Rounds": rounds_text}


def _tabulate_median_costs(results: Results) -> pd.DataFrame:
    """Return a row for each target and case, with each method's `lower_bound` and `median` (NaN if censored)."""
    points = pd.concat(
        build_rate_panel(results, case).points.assign(case=index) for index, case in enumerate(results.cases)
    )
    return points.pivot(index=["target", "case"], columns="method", values=["median", "lower_bound"])


def _format_ratios(costs: pd.DataFrame, numerators: list[str], denominators: list[str]) -> str:
    """Format the range, over the rows of `costs`, of the lowest cost of `numerators` over that of `denominators`."""

    def get_cost_bounds(methods: list[str]) -> tuple[pd.Series, pd.Series]:
        lower_bound = costs["lower_bound"][methods].min(axis=1)
        upper_bound = costs["median"][methods].fillna(math.inf).min(axis=1)
        return lower_bound, upper_bound

    numerator_low, numerator_high = get_cost_bounds(numerators)
    denominator_low, denominator_high = get_cost_bounds(denominators)
    lowest_ratios = numerator_low / denominator_high
    highest_ratios = numerator_high / denominator_low
    if (highest_ratios < math.inf).all():
        return f"{format_number(lowest_ratios.min(), 2)} to {format_number(highest_ratios.max(), 2)}"
    lower_bound = float(Context(prec=2, rounding=ROUND_DOWN).create_decimal(f"{lowest_ratios.max():.12g}"))
    smallest = min(lowest_ratios.min(), lower_bound)
    return f"{format_number(smallest, 2)} to {format_number(lower_bound, 2)} or more"


def _describe_crossovers(costs: pd.DataFrame) -> str:
    """Describe each case's largest target from which D-GET's median is below that of both stochastic methods."""
    is_cheaper = costs["median"]["D-GET"] < costs["lower_bound"][STOCHASTIC_METHODS].min(axis=1)
    stays_cheaper = is_cheaper.sort_index().groupby("case").cummin()
    crossover_targets = stays_cheaper[stays_cheaper].index.to_frame(index=False).groupby("case").target.max()
    if crossover_targets.empty:
        return ""
    case_count = costs.index.unique("case").size
    parts = [
        f"from {format_target(target)} on {count}"
        for target, count in crossover_targets.value_counts().sort_index(ascending=False).items()
    ]
    return f"The costs cross: D-GET is the cheaper {' and '.join(parts)} of the {case_count} problems. "


def _format_range(exponents: pd.Series) -> str:
    return f"{exponents.min():.1f} to {exponents.max():.1f}"
