"""CONTRIBUTING.md's recipe for shipping a model: once it is in `BUILTIN_OBJECTIVES`, a config can name it."""

from dataclasses import dataclass

import numpy as np
import pytest

import dgetlab as dl
from dgetlab.cache.shards import save_shards
from dgetlab.study.components import BUILTIN_OBJECTIVES
from dgetlab.study.datasets import prepare_dataset
from dgetlab.study.executor import RunExecutor
from dgetlab.study.resolution import resolve_study
from helpers.studies import load_study


@dataclass(frozen=True)
class PCA(dl.Model):
    """The model of docs/models.md."""

    rank: int = 2

    def start(self, rng, features, classes):
        return rng.standard_normal((features, self.rank)) / np.sqrt(features)

    def loss(self, x, rows, labels):
        return np.square(rows @ x @ x.T - rows).sum() / (2 * len(rows))

    def gradient(self, x, rows, labels):
        errors = rows @ x @ x.T - rows
        return (rows.T @ (errors @ x) + errors.T @ (rows @ x)) / len(rows)


def write_shards(split):
    save_shards("shards.npz", *prepare_dataset(split, []))
    return "shards.npz"


def test_registered_model_runs_from_a_study_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"objectives": {"name": "pca", "rank": 3}, "methods": {"method": "NEXT", "step": 0.05}}
    with pytest.raises(dl.InputError, match="unknown objective: 'pca'"):
        resolve_study(load_study(**settings), write_shards)

    monkeypatch.setitem(BUILTIN_OBJECTIVES, "pca", PCA)
    study = load_study(**settings)
    (resolved,) = resolve_study(study, write_shards)
    trace, record = RunExecutor(resolved.run.shards, tmp_path).simulate(resolved.run, {}, study.seed_list)

    assert resolved.labels["objective"] == "pca"
    assert record.objective["rank"] == 3
    problem = dl.Problem(dl.partition(dl.synthetic(60, 4), 4), PCA(rank=3))
    expected = dl.simulate(
        dl.NEXT(0.05),
        problem,
        dl.Network(dl.named_graph("path", 4)),
        iterations=20,
        seeds=2,
        start=lambda seed: PCA(rank=3).start(np.random.default_rng(seed), 4, 0).ravel(),
    )
    np.testing.assert_array_equal(trace.loss, expected.loss)
    losses_by_seed = trace.groupby("seed").loss
    assert (losses_by_seed.last() < losses_by_seed.first()).all()
