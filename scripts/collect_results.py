"""Write docs/figures/ and docs/measured/ from the results of the shipped configs in the working directory.

Usage: python scripts/collect_results.py [GROUP ...], where each GROUP is a key of COLLECTORS. The default is all.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import dgetlab as dl
from dgetlab.analysis.time_to_target import compute_seconds_by_ratio
from dgetlab.cache.provenance import Provenance
from dgetlab.config.claims import ClaimConfig
from dgetlab.papers.dget.accuracy import describe_tuned_verdict
from dgetlab.papers.dget.definitions import add_verdicts_by_definition
from dgetlab.papers.dget.figure_files import read_curves
from dgetlab.papers.dget.published.ablation import compute_baseline_ratios
from dgetlab.papers.dget.theory.checks import compute_sample_fractions, fit_sample_exponents
from dgetlab.papers.dget.theory.figures import build_corollary_chart
from dgetlab.pipeline.config_file import read_config_file
from dgetlab.report.charts.curves import CaseCurves
from dgetlab.report.charts.fastest import build_fastest_panel
from dgetlab.report.charts.frontier import build_frontier_panel
from dgetlab.report.charts.model import Chart, Panel
from dgetlab.report.claims import judge_claims
from dgetlab.report.labels import format_settings
from dgetlab.report.render.canvas import save_figure
from dgetlab.report.render.figures import render_chart
from dgetlab.report.style import use_coordinates
from dgetlab.results.parquet import read_result

ROOT = Path(__file__).parents[1]
FIGURE_DIRECTORY = ROOT / "docs/figures"
MEASURED_DIRECTORY = ROOT / "docs/measured"
FASTEST_TARGET = 1e-3
BEER_ITERATION_RANGE = (1520, 2000)
BEER_METRICS = ["gradient_norm_at_mean", "accuracy"]
RESHUFFLING_EPOCH_RANGES = ((25, 50), (225, 250))
QUADRATICS_EARLY_ITERATION = 100
QUADRATICS_ITERATION_RANGE = (300, 600)
ASYNCHRONOUS_TITLES = {"asynchronous": "Exponential times", "asynchronous_equal_times": "Equal times"}
ROBUSTNESS_TITLES = {  # by study and graph
    "delays": {"ring (delay=1)": "Ring, delay 1", "ring (delay=4)": "Ring, delay 4"},
    "attacks": {
        "complete (attack=sign_flip, aggregator=median)": "Sign flip against the median",
        "complete (attack=alie, aggregator=median)": "ALIE against the median",
    },
}
COST_STUDIES = (
    "field_samples",
    "field_rounds",
    "federated",
    "federated_work",
    "compression",
    "lossy",
    "frontier",
    "loss_samples",
)
COST_COLUMNS = ["dataset", "objective", "cost", "target", "method", "seeds", "reached", "median"]
TUNED_STUDIES = ("tuned_samples", "tuned_rounds")
CLAIM_COLUMNS = [
    *("protocol", "study", "claim", "dataset", "objective", "baseline", "metric", "cost", "target"),
    *("ratio", "low", "high", "verdict", "ratio_by_definition", "verdict_by_definition"),
]

type Tables = dict[str, pd.DataFrame]  # by the stem of their file in MEASURED_DIRECTORY


@cache
def load_study(name: str) -> dl.Results:
    return dl.load_results(f"results/{name}")


@contextmanager
def open_study(name: str) -> Iterator[dl.Results]:
    """Yield the study's results, and format labels with its sweep coordinates meanwhile."""
    results = load_study(name)
    with use_coordinates(results.study_record.coordinates):
        yield results


def build_median_panel(means: pd.DataFrame, metric: str, cost: str, title: str | None = None) -> Panel:
    panel = CaseCurves(means, "median").build_panel(metric, cost)
    return replace(panel, title=title or panel.title)


def build_field_chart() -> Chart:
    panels = []
    for dataset in ("a9a", "w8a"):
        for cost in ("samples", "rounds"):
            with open_study(f"field_{cost}") as results:
                means = results.means[results.means.dataset == dataset]
                panels.append(build_median_panel(means, "gap", cost, f"{dataset}, tuned for {cost}"))
    return Chart("Logistic regression on a path of ten nodes", panels)


def build_networks_chart() -> Chart:
    with open_study("compression") as results:
        panels = [build_median_panel(results.means, "gap", "bits", "Top-12 compression")]
    with open_study("lossy") as results:
        for method, means in results.means.groupby("method"):
            means_by_graph = means.assign(method=means.graph, graph="path")
            panels.append(build_median_panel(means_by_graph, "gap", "bits", str(method)))
    return Chart("Logistic regression on a9a, over a path of ten nodes", panels)


def collect_robustness() -> Tables:
    """Collect the results of robustness.yaml."""
    panels = []
    for name, titles in ROBUSTNESS_TITLES.items():
        with open_study(name) as results, dl.styled():
            for graph, title in titles.items():
                means = results.means[results.means.graph == graph]
                panels.append(build_median_panel(means, "gap", "rounds", title))
    save_charts({"robustness": Chart("Logistic regression on a9a, over ten nodes", panels)})
    return {}


def build_frontier_chart() -> Chart:
    with open_study("frontier") as results:
        panel = build_frontier_panel(results.costs, results.judgement.families)
    return Chart("Logistic regression on a9a over the path, to a gap of 0.001", [panel], columns=1)


def build_beer_chart() -> Chart:
    with open_study("beer") as results:
        panels = [
            build_median_panel(results.means, metric, cost)
            for metric in BEER_METRICS
            for cost in ("rounds", "bits")
        ]
    return Chart("BEER's experiment: logistic regression on a9a, over a ring", panels)


def build_federated_charts() -> dict[str, Chart]:
    title = "Logistic regression on label-skewed a9a"
    charts = {}
    with open_study("federated") as results, dl.styled(results.style):
        for name, topology, uses_server in (
            ("local", "on a ring", False),
            ("federated", "with a server", True),
        ):
            means = results.means[
                (results.means.uses_server == uses_server) | (results.means.method == "D-GET")
            ]
            panels = [
                build_median_panel(means, "gap", cost) for cost in ("rounds", "bits", "seconds", "samples")
            ]
            charts[name] = Chart(f"{title}: D-GET and the methods {topology}", panels)
    with open_study("federated_work") as results, dl.styled(results.style):
        seconds = compute_seconds_by_ratio(results.traces, FASTEST_TARGET)
        panel = build_fastest_panel(seconds, results.study_record.runs[0].clock_ratio)
    charts["fastest"] = Chart(f"{title}: which method is fastest?", [panel], columns=1)
    return charts


def save_charts(charts: dict[str, Chart]) -> None:
    with dl.styled():
        for name, chart in charts.items():
            save_figure(render_chart(chart), FIGURE_DIRECTORY / name, ["png"])


def load_claims(config_name: str) -> tuple[list[ClaimConfig], dict[str, dl.Results]]:
    """Return the claims of a shipped config, and the results of their studies by name."""
    claims = [
        ClaimConfig(**claim) for claim in read_config_file(ROOT / f"config/{config_name}.yaml")["claims"]
    ]
    return claims, {name: load_study(name) for claim in claims for name in claim.studies}


def judge_reproduction_claims(config_name: str) -> pd.DataFrame:
    return judge_claims(*load_claims(config_name))[
        ["claim", "graph", "target", "ratio", "low", "high", "verdict"]
    ]


def judge_paper_claims() -> pd.DataFrame:
    claims, studies = load_claims("config")
    return add_verdicts_by_definition(judge_claims(claims, studies), claims, studies)[CLAIM_COLUMNS]


def tabulate_hardest_target_costs(study_name: str) -> pd.DataFrame:
    results = load_study(study_name)
    is_hardest = [
        row.target == results.judgement.get_hardest_target(row.dataset, row.objective)
        for row in results.costs.itertuples()
    ]
    table = results.costs[is_hardest].query("cost != 'gradients'").assign(study=study_name)
    return table[["study", "dataset", "objective", "graph", "method", "cost", "median", "ratio"]]


def concatenate_tuned_tables(attribute: str) -> pd.DataFrame:
    """Concatenate the table `attribute` of the TUNED_STUDIES, each for the cost that it is tuned for."""
    tables = []
    for results in map(load_study, TUNED_STUDIES):
        table = getattr(results, attribute)
        tables.append(table[table.cost == results.tuned_cost])
    return pd.concat(tables).drop(columns=["graph", "nodes", "weights", "partition", "metric"])


def summarize_beer(traces: pd.DataFrame) -> pd.DataFrame:
    """Return the mean and the range over the seeds of each metric's mean over BEER_ITERATION_RANGE."""
    final_rows = traces[traces.iteration.between(*BEER_ITERATION_RANGE)]
    seed_means = final_rows.groupby(["method", "seed"], sort=False)[BEER_METRICS].mean()
    table = seed_means.groupby("method", sort=False).agg(["mean", "min", "max"])
    return table.set_axis(["_".join(levels) for levels in table], axis=1).reset_index()


def summarize_reshuffling(traces: pd.DataFrame) -> pd.DataFrame:
    """Return the geometric mean and the range over the seeds of f − f*'s geometric mean in each range of epochs."""
    tables = []
    for first_epoch, last_epoch in RESHUFFLING_EPOCH_RANGES:
        rows = traces[traces.epochs.between(first_epoch, last_epoch)]
        seed_means = np.log(rows.suboptimality).groupby([rows.method, rows.seed], sort=False).mean()
        table = np.exp(seed_means.groupby("method", sort=False).agg(["mean", "min", "max"]))
        tables.append(table.assign(epochs=f"{first_epoch} to {last_epoch}"))
    return pd.concat(tables).reset_index()


def summarize_fixed_step(results: dl.Results) -> pd.DataFrame:
    """Return each problem's mean error at QUADRATICS_EARLY_ITERATION and over QUADRATICS_ITERATION_RANGE."""
    rows = []
    for run in results.study_record.runs:
        trace = results.traces[results.traces.dataset == run.labels.dataset]
        errors = trace.groupby("iteration").distance_to_optimum.mean()
        rows.append(
            {
                "heterogeneity": run.objective["heterogeneity"],
                "noise": run.objective["noise"],
                "early_error": errors[QUADRATICS_EARLY_ITERATION],
                "final_error": errors.loc[slice(*QUADRATICS_ITERATION_RANGE)].mean(),
            }
        )
    return pd.DataFrame(rows)


def tabulate_rounds(results: dl.Results) -> pd.DataFrame:
    return results.costs.query("cost == 'rounds'")[["graph", "method", "target", "median"]]


def summarize_corollary(measurements: pd.DataFrame) -> pd.DataFrame:
    """Return one row with the exponents of D-GET's samples, and their range as fractions of the bound."""
    fractions = compute_sample_fractions(measurements).value
    return pd.DataFrame(
        [fit_sample_exponents(measurements) | {"least": fractions.min(), "most": fractions.max()}]
    )


def collect_paper() -> Tables:
    """Collect the results of the default run."""
    measurements, _ = read_result("results/theory/runs.parquet")
    with dl.styled():
        save_figure(
            render_chart(build_corollary_chart(measurements)), FIGURE_DIRECTORY / "corollary", ["png"]
        )
    ablation_inputs = Provenance.load("paper_figures", "draw_ablation").input_checksums
    ablation_curves = read_curves(file for file in ablation_inputs if file.endswith(".parquet"))
    tuned_verdict = describe_tuned_verdict(*map(load_study, TUNED_STUDIES))
    return {
        "claims": judge_paper_claims(),
        "corollary": summarize_corollary(measurements),
        "ablation": compute_baseline_ratios(ablation_curves),
        "tuned_costs": concatenate_tuned_tables("costs")[COST_COLUMNS],
        "tuned_verdict": pd.DataFrame(tuned_verdict.items(), columns=["cost", "text"]),
        "decay_costs": load_study("tuned_decay").costs.query("cost == 'samples'")[COST_COLUMNS],
        "tuned_rates": concatenate_tuned_tables("rates"),
        "tuned_crossovers": concatenate_tuned_tables("crossovers"),
    }


def collect_studies() -> Tables:
    """Collect the results of field.yaml, federated.yaml, networks.yaml, frontier.yaml and beer.yaml."""
    with dl.styled():
        charts = {
            "field": build_field_chart(),
            "networks": build_networks_chart(),
            "frontier": build_frontier_chart(),
            "beer": build_beer_chart(),
            **build_federated_charts(),
        }
    save_charts(charts)
    return {
        "costs": pd.concat(map(tabulate_hardest_target_costs, COST_STUDIES)),
        "fastest": compute_seconds_by_ratio(load_study("federated_work").traces, FASTEST_TARGET),
        "beer": summarize_beer(load_study("beer").traces),
    }


def collect_reshuffling() -> Tables:
    """Collect the results of reshuffling.yaml."""
    with open_study("reshuffling") as results, dl.styled():
        panel = build_median_panel(results.means, "suboptimality", "epochs")
    save_charts(
        {"reshuffling": Chart("Logistic regression on w8a, in four orders of the rows", [panel], columns=1)}
    )
    return {
        "reshuffling": summarize_reshuffling(results.traces),
        "reshuffling_claims": judge_reproduction_claims("reshuffling"),
    }


def collect_quadratics() -> Tables:
    """Collect the results of quadratics.yaml."""
    return {
        "quadratics_fixed_step": summarize_fixed_step(load_study("quadratics_fixed_step")),
        "quadratics_no_noise": tabulate_rounds(load_study("quadratics_no_noise")),
        "quadratics_high_noise": tabulate_rounds(load_study("quadratics_high_noise")),
        "quadratics_claims": judge_reproduction_claims("quadratics"),
    }


def collect_asynchronous() -> Tables:
    """Collect the results of asynchronous.yaml."""
    panels = []
    tables = []
    for name, title in ASYNCHRONOUS_TITLES.items():
        with open_study(name) as results, dl.styled():
            final_values = dl.summarize_final_values(results.traces).query("quantity == 'suboptimality'")
            tables.append(final_values[["method", "median", "diverged"]].assign(times=title))
            finite_methods = final_values.method[final_values.diverged == 0]
            means = results.means[results.means.method.isin(finite_methods)]
            panels += [
                build_median_panel(means, "suboptimality", cost, title) for cost in ("samples", "seconds")
            ]
    save_charts({"asynchronous": Chart("Least squares on 40 workers", panels)})
    return {
        "asynchronous": pd.concat(tables),
        "asynchronous_claims": judge_reproduction_claims("asynchronous"),
    }


def collect_mnist() -> Tables:
    with open_study("mnist") as results, dl.styled():
        loss_panel = build_median_panel(results.means, "loss_at_mean", "rounds")
        accuracy_panel = build_median_panel(results.means, "accuracy", "rounds")
    accuracy_panel.y = accuracy_panel.y._replace(limits=(0.8, 0.97))
    title = "A 784–64–10 network on MNIST, over a ring of ten label-skewed nodes"
    save_charts({"mnist": Chart(title, [loss_panel, accuracy_panel])})
    final_rows = results.means.groupby("method", sort=False).tail(1)
    table = final_rows[["method", "samples", "loss_at_mean_median", "accuracy_median", "gap_median"]]
    return {"mnist": table.assign(chosen=[format_settings(run.chosen) for run in results.study_record.runs])}


def draw_diagrams() -> Tables:
    """Draw the graphs of the rules and of the concepts. This needs Graphviz."""
    with tempfile.TemporaryDirectory() as empty_directory:
        command = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile"), "--rulegraph"]
        rule_graph = subprocess.check_output(command, cwd=empty_directory)
    subprocess.run(["dot", "-Tpng", "-o", FIGURE_DIRECTORY / "rules.png"], input=rule_graph, check=True)
    concepts_file = FIGURE_DIRECTORY / "concepts.dot"
    subprocess.run(["dot", "-Tpng", "-o", concepts_file.with_suffix(".png"), concepts_file], check=True)
    return {}


COLLECTORS = {
    "paper": collect_paper,
    "studies": collect_studies,
    "robustness": collect_robustness,
    "mnist": collect_mnist,
    "reshuffling": collect_reshuffling,
    "quadratics": collect_quadratics,
    "asynchronous": collect_asynchronous,
    "diagrams": draw_diagrams,
}

if __name__ == "__main__":
    for group in sys.argv[1:] or COLLECTORS:
        for name, table in COLLECTORS[group]().items():
            table.to_csv(MEASURED_DIRECTORY / f"{name}.csv", index=False, float_format="%.7g")
