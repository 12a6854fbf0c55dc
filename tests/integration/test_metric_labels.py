"""A study judges the quantity that its `metric` names, in its tables, its claims and its pages."""

import numpy as np
import pandas as pd
import pytest

import dgetlab as dl
from dgetlab.report.pages.layout import PageLayout
from helpers.project import make_study, run_snakemake, write_config

pytestmark = pytest.mark.filterwarnings("ignore::dgetlab.RunWarning")
SKEWED_PROBLEM = dl.Problem(
    dl.partition(dl.synthetic(200, 4).with_intercept(), 4, "sorted"), dl.LeastSquares()
)
LOADER_SOURCE = """\
import dgetlab as dl

def load():
    data = dl.synthetic(300, 5, 1)
    return (data.features[:200], data.labels[:200]), (data.features[200:], data.labels[200:])
"""


@pytest.mark.slow
def test_judged_quantity_is_independent_of_its_label(tmp_path):
    (tmp_path / "loader.py").write_text(LOADER_SOURCE)
    noisy_study = make_study(datasets="loader.py:load", seeds=6, iterations=60, start="zero", targets=0.55)
    noisy_study["methods"] = [
        {"method": "CentralizedSGD", "step": step, "batch": 4} for step in (64, 128, 256)
    ]
    skewed_study = make_study(objectives="least_squares", partitions="sorted", iterations=200, seeds=6)
    skewed_study["datasets"] = [{"name": "synthetic", "rows": 200, "features": 4, "intercept": True}]
    skewed_study["methods"] = [{"method": "DGD", "step": 0.3}, {"method": "NEXT", "step": 0.1}]
    skewed_study["targets"] = float(0.95 * SKEWED_PROBLEM.optimum.value)
    claim = {"text": "t", "study": "at_mean", "subject": "DGD", "baselines": "NEXT", "cost": "rounds"}
    claim |= {"relation": "fewer", "target": skewed_study["targets"], "metric": "loss"}
    write_config(
        tmp_path,
        noisy_study | {"name": "plain", "metric": "accuracy"},
        noisy_study
        | {"name": "labelled", "metric": "acc", "metrics": [{"name": "accuracy", "label": "acc"}]},
        skewed_study | {"name": "default", "targets": None},
        skewed_study | {"name": "at_mean", "metric": "loss"},
        skewed_study | {"name": "local", "metric": "local_loss"},
        claims=[claim, claim | {"metric": "local_loss"}],
    )
    names = ["plain", "labelled", "default", "at_mean", "local"]
    run_snakemake(tmp_path, "results/claims.csv", *(f"results/{name}/traces.parquet" for name in names))
    results = {name: dl.load_results(tmp_path / "results" / name) for name in names}

    plain_results = results["plain"]
    labelled_results = results["labelled"]
    final_losses = plain_results.traces.groupby(["method", "seed"]).loss.last()
    assert (final_losses / np.log(2)).between(1.02, 2).any()  # a user-defined metric would allow this rise
    pd.testing.assert_frame_equal(labelled_results.costs, plain_results.costs.assign(metric="acc"))
    pd.testing.assert_frame_equal(
        labelled_results.means,
        plain_results.means.rename(columns=lambda column: column.replace("accuracy", "acc")),
    )

    assert (
        PageLayout(results["default"]).metrics
        == PageLayout(results["at_mean"]).metrics
        == ["loss_at_mean", "gap"]
    )
    assert results["default"].traces.loss_at_mean.min() > SKEWED_PROBLEM.optimum.value - 1e-9
    assert results["at_mean"].costs.iloc[0][["metric", "reached"]].tolist() == ["loss_at_mean", 0]
    assert results["local"].costs.iloc[0][["metric", "reached"]].tolist() == ["local_loss", 6]
    verdicts = pd.read_csv(tmp_path / "results/claims.csv").set_index("metric").verdict
    assert verdicts.to_dict() == {"loss_at_mean": "undecided", "local_loss": "holds"}
    page = (tmp_path / "results/report.html").read_text("utf-8")
    assert "Loss at x̄" in page and "Mean local loss" in page
