"""docs/reproductions.md states what its configs measure."""

import collect_results
import numpy as np
import pandas as pd
import pytest
import update_docs
from blocks import ROOT
from scipy.linalg import solve_discrete_lyapunov
from update_docs import read_measured

import dgetlab as dl
from dgetlab.pipeline.config_file import read_config_file

PAGE = " ".join((ROOT / "docs/reproductions.md").read_text("utf-8").split())


def read_study(config_name):
    return read_config_file(ROOT / f"config/{config_name}.yaml")["studies"][0]


def test_reshuffling_is_close_to_the_published_values():
    measured = read_measured("reshuffling").set_index(["epochs", "method"])["mean"]
    ratios = measured / pd.DataFrame(update_docs.RESHUFFLING_REFERENCE_VALUES).unstack().rename_axis(
        measured.index.names
    )
    assert ratios.between(1 / 1.3, 1.3).all()
    assert f"differs by {ratios[:, 'Cyclic'].mean() - 1:.0%}" in PAGE


def test_reshuffling_config_has_the_authors_steps(real_file):
    features = dl.read_dataset(real_file("w8a")).features
    row_count = features.shape[0]
    smoothness = np.linalg.eigvalsh((features.T @ features).toarray())[-1] / (4 * row_count)
    l2 = smoothness / np.sqrt(row_count)
    max_smoothness = (features * features).sum(axis=1).max() / 4
    batch_smoothness = l2 + (row_count * 511 * smoothness + (row_count - 512) * max_smoothness) / (
        512 * (row_count - 1)
    )
    study = read_study("reshuffling")
    assert study["objectives"][0]["l2"] == pytest.approx(l2, rel=1e-5)
    iterations = np.arange(0, 250 * row_count // 512, 50)
    for method in study["methods"]:
        slope = l2 / 3 if "sampling" in method else l2 / 2
        expected = 1 / np.maximum(batch_smoothness, l2 + slope * np.maximum(0, iterations - 607))
        settings = method.get("schedule", study["schedule"])
        schedule = dl.Decaying(method["step"], settings["decay"], hold=settings["hold"])
        assert list(map(schedule, iterations)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.slow
def test_pipeline_reproduces_the_first_epochs_of_reshuffling(tmp_path, monkeypatch, real_file):
    study = read_study("reshuffling")
    study |= {
        "epochs": 50,
        "seeds": 1,
        "methods": [method for method in study["methods"] if "sampling" in method],
    }
    monkeypatch.chdir(tmp_path)
    traces = dl.run_study({"studies": [study], "mirrors": [str(real_file("w8a").parent)]}).traces
    actual = collect_results.summarize_reshuffling(traces).merge(
        read_measured("reshuffling"), on=["method", "epochs"]
    )
    assert len(actual) == 3
    assert actual.mean_x.between(0.999 * actual.min_y, 1.001 * actual.max_y).all()


def test_pipeline_reproduces_the_fixed_step_values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    actual = collect_results.summarize_fixed_step(dl.run_study({"studies": [read_study("quadratics")]}))
    pd.testing.assert_frame_equal(actual, read_measured("quadratics_fixed_step"), rtol=1e-5, atol=0)


def test_noise_level_is_the_exact_stationary_error():
    identity = np.eye(25)
    weights = (identity + np.roll(identity, 1, axis=0) + np.roll(identity, -1, axis=0)) / 3
    transition = weights @ np.diag(1 - 0.01 * np.arange(1, 26) ** 2 / 25)
    expected = np.trace(solve_discrete_lyapunov(transition, 0.01**2 * weights @ weights)) / 25
    levels = read_measured("quadratics_fixed_step").query("heterogeneity == 0").set_index("noise").final_error
    assert [levels[1], levels[10] / 100] == pytest.approx([expected] * 2, rel=0.05)
    low, high = (levels[noise] / update_docs.FIXED_STEP_REFERENCE_VALUES[0, noise][1] for noise in (1, 10))
    assert f"{low:.1f} to {high:.1f} of the published one" in PAGE


def test_page_quotes_the_measured_iterations():
    iterations = read_measured("quadratics_no_noise").query("method == 'D-SGD'")
    iterations = iterations.pivot(index="target", columns="graph", values="median")
    fractions = (iterations / pd.DataFrame(update_docs.NO_NOISE_REFERENCE_VALUES)).to_numpy()
    growth = iterations.loc[0.001] / iterations.loc[0.01]
    ring_gap, torus_gap = (dl.Network(dl.named_graph(name, 25)).spectral_gap for name in ("ring", "torus"))
    ring, server = read_measured("quadratics_high_noise")["median"]
    claim = read_measured("quadratics_claims").iloc[-1]
    for phrase in (
        f"{fractions.min():.2f} to {fractions.max():.2f} of the published iterations",
        f"{growth.min():.1f} to {growth.max():.1f} times the iterations",
        f"spectral gaps, which is {torus_gap / ring_gap:.1f}",
        f"the ring needs {ring:,.0f} iterations and the server {server:,.0f}",
        f"six seeds, {claim.low:.2f} to {claim.high:.2f}",
    ):
        assert phrase in PAGE


def test_asynchrony_page_states_the_measured_ratios():
    page = " ".join((ROOT / "docs/asynchrony.md").read_text("utf-8").split())
    gradients, equal_gradients, seconds, equal_seconds = read_measured("asynchronous_claims").ratio
    assert f"{gradients:.2f} of minibatch SGD's gradients and {seconds:.2f} of its time" in page
    for ratio in equal_gradients, equal_seconds:
        assert f"{ratio:.2f} times the gradients and the time" in page
    assert read_measured("asynchronous").set_index("method").diverged["At the authors' step"] == 6
