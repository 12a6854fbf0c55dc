"""A study that is tuned on a test metric is tuned on held-out training rows, and records both values."""

from pathlib import Path

import pytest

import dgetlab as dl
from dgetlab.data.validation_split import split_validation
from helpers.execution import execute_study
from helpers.project import make_study
from helpers.studies import build_uncached_plan, load_study, resolve_runs

# The test set has the opposite labels, so a search on it prefers the step that learns less.
LOADER_SOURCE = """\
import numpy as np
import dgetlab as dl

def load():
    features = np.random.default_rng(0).standard_normal((200, 4))
    labels = np.sign(features[:, 0])
    return dl.Dataset(features, labels), dl.Dataset(features, -labels)

def load_nodes():
    features = np.ones((20, 1))
    return dl.Shards(features, np.ones(20), [10, 10]), dl.Shards(features[:4], [1, 1, 1, -1], [3, 1])
"""
LOADER = {"name": "loader.py:load"}
TUNED_METHOD = {"method": "DGD", "step": [1e-6, 1.0]}


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("loader.py").write_text(LOADER_SOURCE)


@pytest.mark.parametrize("metric", ["accuracy", "test_loss", "node_accuracy", "worst_node_accuracy"])
def test_search_does_not_see_the_test_set(metric):
    ((trace, record),) = execute_study(datasets=LOADER, methods=TUNED_METHOD, metric=metric)
    assert record.chosen["step"] == 1.0
    assert (record.data.rows, record.data.validation_rows) == (180, 20)
    assert {metric, record.settings.goal.metric} <= set(trace)
    assert "validation" in record.settings.goal.metric


def test_validation_of_zero_tunes_on_the_test_set():
    ((trace, record),) = execute_study(
        datasets=LOADER | {"validation": 0}, methods=TUNED_METHOD, metric="accuracy"
    )
    assert record.chosen["step"] == 1e-6
    assert record.data.rows == 200
    assert "validation_accuracy" not in trace


def test_validation_loss_is_that_of_the_held_out_rows():
    ((trace, _),) = execute_study(
        datasets={"name": "synthetic", "rows": 60, "features": 4, "validation": 0.2}
    )
    training, validation = split_validation(dl.partition(dl.synthetic(60, 4), 4), 0.2)
    problem = dl.Problem(training, dl.Logistic())
    network = dl.Network(dl.named_graph("path", 4))
    expected = dl.simulate(dl.PSGD(0.1), problem, network, 20, 2, metrics={"loss_": dl.test_loss(validation)})
    assert trace.validation_loss.tolist() == expected.loss_.tolist()


def test_untuned_study_keeps_all_rows():
    ((_, run, _),) = resolve_runs(load_study(datasets=LOADER, metric="accuracy"))
    assert run.validation == 0


def test_labelled_metric_is_tuned_with_its_settings():
    metrics = [{"name": "node_accuracy", "at": "mean", "label": "mine"}]
    study = load_study(datasets=LOADER, methods=TUNED_METHOD, metrics=metrics, metric="mine")
    ((_, run, _),) = resolve_runs(study)
    assert [(metric.name, metric.settings) for metric in run.search_spec.metrics] == [
        ("validation_node_accuracy", {"at": "mean"})
    ]
    assert (study.judgement.metric, run.goal.direction) == ("mine", "up")


def test_given_nodes_keep_their_own_test_rows():
    ((trace, _),) = execute_study(
        datasets="loader.py:load_nodes",
        partitions="given",
        nodes=2,
        objectives="least_squares",
        metrics=["node_accuracy"],
        start="zero",
    )
    assert trace[["node_accuracy", "worst_node_accuracy"]].iloc[-1].tolist() == [0.5, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"datasets": LOADER | {"validation": 1}}, "validation must be less than 1"),
        ({"datasets": [LOADER | {"validation": 0.1}, "digits"]}, "digits holds out no rows"),
        ({"datasets": LOADER | {"validation": 0}, "metric": "validation_loss"}, "load holds out no rows"),
    ],
)
def test_invalid_validation_is_rejected(settings, message):
    with pytest.raises(dl.InputError, match=message):
        build_uncached_plan(make_study(**settings))
