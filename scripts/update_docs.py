"""Write the manual's tables of results from docs/measured/, and its API reference from the docstrings."""

import math
import re
from typing import NamedTuple

import pandas as pd
from api_reference import format_api_reference
from blocks import ROOT, format_markdown_table, write_blocks

from dgetlab.methods import METHODS
from dgetlab.papers.dget.definitions import tabulate_changed_verdicts
from dgetlab.papers.dget.published.ablation import tabulate_psgd_ratios
from dgetlab.report.labels import format_number, format_target

# The means of the authors' code over the same iterations, by metric and method.
BEER_REFERENCE_VALUES = {
    "gradient_norm_at_mean": {"BEER": 0.0026, "CHOCO-SGD": 0.0504, "DSGD": 0.0441, "D²": 0.0030},
    "accuracy": {"BEER": 0.7903, "CHOCO-SGD": 0.7696, "DSGD": 0.7710, "D²": 0.7903},
}
# The next three were read from the paths of the authors' vector graphics.
# The geometric mean of f − f* in plots/w8a_func.pdf of konstmish/random_reshuffling, by epochs and method.
RESHUFFLING_REFERENCE_VALUES = {
    "25 to 50": {"Reshuffling": 1.96e-6, "Shuffle-once": 1.28e-6, "Cyclic": 2.27e-4, "SGD": 2.16e-5},
    "225 to 250": {"Reshuffling": 3.64e-8, "Shuffle-once": 2.25e-8, "Cyclic": 3.78e-6, "SGD": 3.64e-6},
}
# Figure 2 of Koloskova et al. (2020), by ζ and σ: the error at iteration 100, and its mean from 300 to 600.
FIXED_STEP_REFERENCE_VALUES = {
    (0, 0): (1.46e-2, math.nan),
    (0, 1): (1.58e-2, 2.90e-4),
    (0, 10): (4.12e-2, 2.42e-2),
    (1, 0): (1.31e-2, 9.19e-4),
    (1, 1): (1.62e-2, 1.22e-3),
    (1, 10): (4.48e-2, 2.66e-2),
}
# Their Figure 3: the iterations, by graph and target.
NO_NOISE_REFERENCE_VALUES = {
    "ring": {0.01: 246, 0.005: 367, 0.002: 614, 0.001: 901},
    "torus": {0.01: 20, 0.005: 29, 0.002: 48, 0.001: 70},
}
# The final f − f* in the notebook of konstmish/asynchronous_sgd, read by eye.
ASYNCHRONOUS_REFERENCE_VALUES = {"Minibatch SGD": 3.3e-3, "Asynchronous SGD": 2e-4, "Delay-adaptive": 3e-4}
CITATION_PATTERN = re.compile(r"\((?P<authors>[^\W\d][^()]*?), (?P<year>\d{4})[;)]")


class CostColumn(NamedTuple):
    """The rows of docs/measured/costs.csv that fill one column of a table."""

    study: str
    dataset: str
    cost: str


def read_measured(name: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / f"docs/measured/{name}.csv")


def format_frame(frame: pd.DataFrame) -> str:
    return format_markdown_table(list(frame), frame.astype(str).to_numpy().tolist())


def format_cost(cost: float) -> str:
    return "–" if pd.isna(cost) else format_number(cost)


def format_verdict_counts(claims: pd.DataFrame, group_column: str) -> list[str]:
    """Return a cell of verdicts and their counts for each value of `group_column`."""
    return [
        ", ".join(f"{verdict} in {count}" for verdict, count in group.verdict.value_counts().items())
        for _, group in claims.groupby(group_column, sort=False)
    ]


def tabulate_untuned_verdicts() -> str:
    claims = read_measured("claims").query("protocol != 'tuned'")
    rows = (
        [str(claim).removeprefix("D-GET needs "), *format_verdict_counts(group, "protocol")]
        for claim, group in claims.groupby("claim", sort=False)
    )
    return format_markdown_table(["D-GET needs", "As described", "As released"], rows)


def tabulate_tuned_verdicts() -> str:
    claims = read_measured("claims").query("protocol == 'tuned'")
    rows = (
        [format_target(target), *format_verdict_counts(group, "claim")]
        for target, group in claims.groupby("target", sort=False)
    )
    headings = [claim.removeprefix("D-GET needs ").capitalize() for claim in claims.claim.unique()]
    return format_markdown_table(["Gap", *headings], rows)


def list_tuned_verdict() -> str:
    return "\n".join(f"- **{row.cost}.** {row.text}" for row in read_measured("tuned_verdict").itertuples())


def tabulate_costs_by_target(costs: pd.DataFrame) -> str:
    rows = (
        [f"{dataset}, {objective}", method, *map(format_cost, group["median"])]
        for (dataset, objective, method), group in costs.groupby(
            ["dataset", "objective", "method"], sort=False
        )
    )
    return format_markdown_table(["Problem", "Method", *map(format_target, costs.target.unique())], rows)


def format_crossover(crossover: pd.Series) -> str:
    def format_limit(target: float) -> str:
        return "open" if target in (0, math.inf) else format_target(target, 1)

    if pd.isna(crossover.low):
        return f"none; {crossover.cheaper_above} is cheaper"
    interval = f"({format_limit(crossover.high)} to {format_limit(crossover.low)})"
    return interval if pd.isna(crossover.target) else f"{format_target(crossover.target, 1)} {interval}"


def tabulate_crossovers() -> str:
    crossovers = read_measured("tuned_crossovers").query("method != 'NEXT'")
    rows = []
    for (dataset, objective), problem_crossovers in crossovers.groupby(["dataset", "objective"], sort=False):
        cells = [
            "; ".join(format_crossover(crossover) for _, crossover in group.iterrows())
            for _, group in problem_crossovers.groupby(["cost", "method"], sort=False)
        ]
        rows.append([f"{dataset}, {objective}", *cells])
    header = ["Problem", "Samples, PSGD", "Samples, GNSD", "Rounds, PSGD", "Rounds, GNSD"]
    return format_markdown_table(header, rows)


def tabulate_median_costs(columns: dict[str, CostColumn]) -> str:
    """`columns` maps each heading to its source. The methods are those of the first."""
    medians = read_measured("costs").set_index([*CostColumn._fields, "method"])["median"].to_dict()
    first_column = next(iter(columns.values()))
    methods = [method for *column, method in medians if tuple(column) == first_column]
    rows = (
        [method, *(format_cost(medians[*column, method]) for column in columns.values())]
        for method in methods
    )
    return format_markdown_table(["Method", *columns], rows)


def tabulate_mnist() -> str:
    rows = (
        [
            row.method,
            row.chosen,
            format_number(row.samples),
            f"{row.loss_at_mean_median:.2f}",
            f"{row.accuracy_median:.1%}",
            f"{row.gap_median:.2g}",
        ]
        for row in read_measured("mnist").sort_values("loss_at_mean_median").itertuples()
    )
    return format_markdown_table(["Method", "Chosen", "Samples", "Loss at x̄", "Test accuracy", "Gap"], rows)


def tabulate_beer() -> str:
    rows = []
    for _, row in read_measured("beer").iterrows():
        cells = [row.method]
        for metric, reference_values in BEER_REFERENCE_VALUES.items():
            seed_range = f"{row[f'{metric}_min']:.4f} to {row[f'{metric}_max']:.4f}"
            cells += [f"{reference_values[row.method]:.4f}", f"{row[f'{metric}_mean']:.4f} ({seed_range})"]
        rows.append(cells)
    header = ["Method", "Gradient norm: the authors' code", "Ours", "Accuracy: the authors' code", "Ours"]
    return format_markdown_table(header, rows)


def format_error(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:.1e}".replace("e-0", "e-")


def tabulate_reshuffling() -> str:
    rows = []
    for method, method_rows in read_measured("reshuffling").groupby("method", sort=False):
        cells = [method]
        for _, row in method_rows.iterrows():
            mean, low, high = map(format_error, row[["mean", "min", "max"]])
            cells += [
                format_error(RESHUFFLING_REFERENCE_VALUES[row.epochs][row.method]),
                f"{mean} ({low} to {high})",
            ]
        rows.append(cells)
    headings = (
        heading
        for epochs in RESHUFFLING_REFERENCE_VALUES
        for heading in (f"Epochs {epochs}: published", "Ours")
    )
    return format_markdown_table(["Method", *headings], rows)


def tabulate_fixed_step() -> str:
    rows = []
    for row in read_measured("quadratics_fixed_step").itertuples():
        early_error, final_error = FIXED_STEP_REFERENCE_VALUES[row.heterogeneity, row.noise]
        errors = (early_error, row.early_error, final_error, row.final_error)
        rows.append([row.heterogeneity**2, row.noise**2, *map(format_error, errors)])
    header = ["ζ²", "σ²", "Iteration 100: published", "Ours", "Iterations 300 to 600: published", "Ours"]
    return format_markdown_table(header, rows)


def tabulate_no_noise() -> str:
    iterations = read_measured("quadratics_no_noise").query("method == 'D-SGD'")
    iterations = iterations.pivot(index="target", columns="graph", values="median").sort_index(
        ascending=False
    )
    rows = []
    for target, row in iterations.iterrows():
        ring, torus = (NO_NOISE_REFERENCE_VALUES[graph][target] for graph in ("ring", "torus"))
        ratios = [f"{ring / torus:.1f}", f"{row.ring / row.torus:.1f}"]
        rows.append([format_target(target), ring, f"{row.ring:.0f}", torus, f"{row.torus:.0f}", *ratios])
    header = ["Target", "Ring: published", "Ours", "Torus: published", "Ours", "Ratio: published", "Ours"]
    return format_markdown_table(header, rows)


def tabulate_asynchronous() -> str:
    measured = read_measured("asynchronous").query("times == 'Exponential times'")
    rows = [
        [row.method, format_error(ASYNCHRONOUS_REFERENCE_VALUES[row.method]), format_error(row.median)]
        for row in measured.itertuples()
    ]
    return format_markdown_table(["Final f − f*", "Published", "Ours"], rows)


def tabulate_reproduction_claims(name: str) -> str:
    """Tabulate each claim's verdicts, and the range of its cost ratios over its cases and targets."""
    claims = read_measured(f"{name}_claims")
    rows = []
    for claim, group in claims.groupby("claim", sort=False):
        ratios = " to ".join(
            dict.fromkeys(f"{ratio:.2g}" for ratio in (group.ratio.min(), group.ratio.max()))
        )
        rows.append([claim, ratios, *format_verdict_counts(group, "claim")])
    return format_markdown_table(["Claim", "Ratio of the costs", "Verdict"], rows)


def tabulate_authors() -> str:
    """Tabulate the first citation in each baseline's docstring."""
    rows = []
    for name, method_class in METHODS.items():
        citation = CITATION_PATTERN.search(" ".join(str(method_class.__doc__).split()))
        if citation and name != "DGET":
            rows.append([f"`{name}`", citation["authors"], citation["year"]])
    return format_markdown_table(["Method", "Authors", "Year"], rows)


def generate_blocks() -> dict[str, str]:
    """Return the content of each generated block by its name."""
    field_columns = {
        f"{dataset}, {cost}": CostColumn(f"field_{cost}", dataset, cost)
        for cost in ("samples", "rounds")
        for dataset in ("a9a", "w8a")
    }
    federated_columns = {
        cost.title(): CostColumn("federated", "a9a", cost)
        for cost in ("rounds", "bits", "seconds", "samples")
    }
    tuned_costs = read_measured("tuned_costs")
    return {
        "verdicts": tabulate_untuned_verdicts(),
        "ablation": format_frame(tabulate_psgd_ratios(read_measured("ablation"))),
        "definitions": format_frame(tabulate_changed_verdicts(read_measured("claims"))),
        "tuned verdict": list_tuned_verdict(),
        "tuned verdicts by gap": tabulate_tuned_verdicts(),
        "tuned samples": tabulate_costs_by_target(tuned_costs.query("cost == 'samples'")),
        "tuned rounds": tabulate_costs_by_target(tuned_costs.query("cost == 'rounds'")),
        "decayed samples": tabulate_costs_by_target(read_measured("decay_costs").query("method == 'PSGD'")),
        "crossovers": tabulate_crossovers(),
        "field": tabulate_median_costs(field_columns),
        "federated": tabulate_median_costs(federated_columns),
        "mnist": tabulate_mnist(),
        "beer": tabulate_beer(),
        "reshuffling": tabulate_reshuffling(),
        "reshuffling claims": tabulate_reproduction_claims("reshuffling"),
        "quadratics fixed step": tabulate_fixed_step(),
        "quadratics no noise": tabulate_no_noise(),
        "quadratics claims": tabulate_reproduction_claims("quadratics"),
        "asynchronous": tabulate_asynchronous(),
        "authors": tabulate_authors(),
        "api": format_api_reference(),
    }


if __name__ == "__main__":
    write_blocks(generate_blocks())
