"""Tuning over lists, and the automatic search."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import dgetlab as dl
from dgetlab.core.columns import TRIAL_COLUMNS
from dgetlab.simulation import scheduler
from dgetlab.tuning import search
from dgetlab.tuning.search_space import Scale, build_search_space
from helpers.reference import make_path_network, make_small_problem

DATA = dl.synthetic(600, 5)
PROBLEM = dl.Problem(dl.partition(DATA, 4), dl.Logistic())


def test_candidate_score_equals_separate_run_on_tuning_seeds():
    problem = make_small_problem()
    grid = {"step": [0.01, 0.1, 1], "decay": [None, 5], "batch": [1, 4]}
    tuned = dl.tune(dl.PSGD, grid, problem, make_path_network(), seeds=2, iterations=50)
    for row in tuned.table.itertuples():
        method = dl.PSGD(row.step if np.isnan(row.decay) else dl.Decaying(row.step, row.decay), row.batch)
        separate = dl.simulate(
            method, problem, make_path_network(), 50, [1_000_000, 1_000_001], record=range(45, 51)
        )
        assert row.gap == pytest.approx(separate.gap.mean(), rel=1e-12)
    assert tuned.table[tuned.table.chosen].gap.item() == tuned.table.gap.min()


def test_failed_candidates_are_not_selected_and_grid_boundary_warns():
    single_node_problem = make_small_problem(objective=dl.Robust(), nodes=1)
    robust = dl.tune(
        dl.NEXT, {"step": [1e-3, 0.3, 1e6]}, single_node_problem, make_path_network(1), rounds=40
    )
    assert list(robust.table.status) == ["ok", "ok", "runaway"] and robust.table.gap.idxmin() == 2
    assert (robust.method.step, set(robust.table.warning)) == (0.3, {""})
    least_squares_problem = make_small_problem(objective=dl.LeastSquares())
    for steps, step, warning in ([1e9, 0.1], 0.1, "step at the edge"), ([1e9, 1e8], 1e8, "every candidate"):
        with pytest.warns(dl.RunWarning, match=f"Tuning NEXT: {warning}"):
            tuned = dl.tune(dl.NEXT, {"step": steps}, least_squares_problem, make_path_network(), rounds=40)
        assert (tuned.table.status[0], tuned.method.step) == ("diverged", step)
        assert tuned.table.warning[1].startswith(warning)


def test_attribute_derived_from_step_is_recomputed_per_candidate():
    class DerivedRate:
        def __init__(self, step):
            self.step = step
            self.rate = 2 * step

        def iterate(self, x, oracle, network):
            return dl.DGD(self.rate).iterate(x, oracle, network)

    actual, expected = (
        dl.tune(method, {"step": steps}, make_small_problem(), make_path_network(), iterations=30).table.gap
        for method, steps in ((DerivedRate, [0.05, 0.2]), (dl.DGD, [0.1, 0.4]))
    )
    assert list(actual) == list(expected)


def measure_median_cost(method, target, metric="gap", **options):
    trace = dl.simulate(method, PROBLEM, make_path_network(), seeds=9, **options)
    cost = "samples" if "samples" in options else "rounds"
    return np.nan_to_num(
        dl.cost_to_target(trace, [target], metric).set_index("cost")["median"][cost], nan=np.inf
    )


def test_arrays_and_tuples_count_as_lists():
    grids = {"step": [0.1, 1.0], "batch": [2, 4]}, {"step": np.array([0.1, 1]), "batch": (2, 4)}
    pd.testing.assert_frame_equal(
        *(dl.tune(dl.PSGD, grid, PROBLEM, make_path_network(), iterations=20).table for grid in grids)
    )


def test_target_takes_precedence_over_final_value():
    grid = {"step": [0.05, 0.2], "batch": 32}
    assert dl.tune(dl.PSGD, grid, PROBLEM, make_path_network(), iterations=2000).method.step == 0.05
    assert (
        dl.tune(dl.PSGD, grid, PROBLEM, make_path_network(), iterations=2000, target=0.005).method.step == 0.2
    )


def test_automatic_step_matches_dense_grid_search():
    tuned = dl.tune(
        dl.NEXT, {"step": "auto", "decay": None}, PROBLEM, make_path_network(), rounds=200, target=1e-6
    )
    best = min(measure_median_cost(dl.NEXT(step), 1e-6, rounds=200) for step in 2 ** np.arange(-2, 5, 0.25))
    assert measure_median_cost(tuned.method, 1e-6, rounds=200) <= 1.15 * best < np.inf


@pytest.mark.parametrize("feature_scale", [1e-3, 1e3])
def test_search_extends_initial_step_range(feature_scale):
    problem = dl.Problem(dl.partition(DATA.scaled(feature_scale), 4), dl.LeastSquares())
    options = {
        "rounds": 100,
        "metric": "stationarity",
        "target": 1e-8 * feature_scale**2,
        "start": np.zeros(5),
    }
    tuned = dl.tune(dl.NEXT, {"step": "auto", "decay": None}, problem, make_path_network(), **options)
    assert 0.5 < tuned.method.step * feature_scale**2 < 10 and tuned.table.warning.max() == ""


def test_search_is_deterministic_interior_and_improves_on_default_batch(monkeypatch):
    def run_search(threads):
        grid = {"step": "auto", "batch": "auto"}
        return dl.tune(
            dl.GNSD, grid, PROBLEM, make_path_network(), samples=20_000, target=3e-3, threads=threads
        )

    tuned = run_search(threads=1)
    monkeypatch.setattr(scheduler, "CACHE_BUDGET", 40)
    pd.testing.assert_frame_equal(tuned.table, run_search(threads=2).table)
    for name in ("step", "batch"):
        value = tuned.settings[name]
        assert value in (None, 1) or tuned.table[name].min() < value < tuned.table[name].max()
    assert "stopped" in set(tuned.table.status) and tuned.table.decay.notna().any()
    default_batch_cost = min(
        measure_median_cost(dl.GNSD(step), 3e-3, samples=20_000) for step in (0.25, 0.5, 1, 2, 4)
    )
    assert measure_median_cost(tuned.method, 3e-3, samples=20_000) < 0.7 * default_batch_cost


def test_annealing_costs_less_than_decay_for_noisy_method():
    options = {"samples": 200_000, "target": 1e-4}
    annealed = dl.tune(dl.PSGD, {"step": "auto", "batch": 8}, PROBLEM, make_path_network(), **options)
    decayed = dl.tune(
        dl.PSGD, {"step": "auto", "batch": 8, "decay": "auto"}, PROBLEM, make_path_network(), **options
    )
    assert isinstance(annealed.method.step, dl.PolynomialDecay) and isinstance(
        decayed.method.step, dl.Decaying
    )
    costs = [measure_median_cost(tuned.method, 1e-4, samples=200_000) for tuned in (annealed, decayed)]
    assert costs[0] < 0.8 * costs[1]
    assert not annealed.table.drop(columns=list(TRIAL_COLUMNS)).astype(str).duplicated().any()


def test_unreachable_target_bounds_batch_reduction(monkeypatch):
    monkeypatch.setattr(search, "MAX_ITERATIONS", 200)
    monkeypatch.setattr(search, "MAX_RESTART_ITERATIONS", 100)
    grid = {"step": "auto", "batch": "auto", "decay": "auto"}
    with pytest.warns(dl.RunWarning, match="missed the target"):
        tuned = dl.tune(dl.PSGD, grid, PROBLEM, make_path_network(), samples=300 * 4 * 64, target=1e-12)
    assert tuned.table.batch.min() >= 4


def test_tuned_laziness_saves_rounds_where_the_lowest_eigenvalue_limits_the_step():
    network = dl.Network(dl.named_graph("ring", 4))
    options = {"rounds": 500, "target": 1e-8}
    costs = []
    for laziness in (0.0, "auto"):
        tuned = dl.tune(
            dl.DIGing, {"step": "auto", "decay": None, "laziness": laziness}, PROBLEM, network, **options
        )
        trace = dl.simulate(tuned.method, PROBLEM, network.with_laziness(tuned.settings["laziness"]), 500, 9)
        costs.append(dl.cost_to_target(trace, 1e-8).set_index("cost")["median"]["rounds"])
    assert tuned.settings["laziness"] > 0 and costs[1] < 0.7 * costs[0]


def test_scan_finds_value_that_needs_different_step():
    @dataclass(frozen=True)
    class Coupled:
        """With `damping` above 0.5 it converges fastest, but only at a quarter of the step that is best otherwise."""

        step: float
        damping: float = 0.01

        def iterate(self, x, oracle, network):
            is_fast = self.damping > 0.5
            while True:
                for _ in range(8 if is_fast else 1):
                    x = x - (4 if is_fast else 1) * self.step * oracle.full(x)
                x = network.average(x)
                yield x

    problem = dl.Problem(dl.partition(DATA, 1), dl.LeastSquares())
    grid = {"step": "auto", "decay": None, "damping": "auto"}
    tuned = dl.tune(Coupled, grid, problem, make_path_network(1), rounds=200, target=1e-20)
    assert tuned.method.damping > 0.5


@dataclass(frozen=True)
class HeavyBall:
    step: float
    momentum: float = 0.9
    local_steps: int = 1
    name: str = "heavy"

    def iterate(self, x, oracle, network):
        u = 0
        half_step = self.step / 2  # it would ignore a decay
        while True:
            for _ in range(self.local_steps):
                u = self.momentum * u + oracle.full(x)
                x = x - half_step * u
            x = network.average(x)
            yield x


def test_user_settings_are_searched_on_inferred_scales():
    grid = dict.fromkeys(["step", "momentum", "local_steps"], "auto")
    tuned = dl.tune(HeavyBall, grid, PROBLEM, make_path_network(), samples=60_000, target=1e-8)
    assert 0 < tuned.method.momentum < 1 and tuned.table.local_steps.dtype == int
    assert set(tuned.table.status[tuned.table.decay.notna()]) == {"refused"}
    assert (tuned.table.status == "refused").sum() < 100  # the steps of a rejected schedule are not searched
    assert measure_median_cost(tuned.method, 1e-8, samples=60_000) < 20_000
    with pytest.raises(dl.InputError, match="name of HeavyBall is not a number"):
        build_search_space(HeavyBall, {"name": "auto"})
    assert build_search_space(dl.DGET, {"epoch": "auto"}) == {"epoch": Scale(None, is_integer=True)}


@pytest.mark.parametrize("default", [0.0, 0.5])
def test_tuned_momentum_is_independent_of_default(default):
    @dataclass(frozen=True)
    class WithDefault(HeavyBall):
        momentum: float = default

    assert (
        0.8
        < dl.tune(
            WithDefault, {"step": 0.1, "momentum": "auto"}, PROBLEM, make_path_network(), rounds=200
        ).method.momentum
        < 1
    )


def test_accuracy_is_maximized():
    grid = {"step": [1e-3, 1.0]}
    options = {"rounds": 50, "metric": dl.accuracy(DATA)}
    for target in (None, 0.8):
        assert (
            dl.tune(dl.NEXT, grid, PROBLEM, make_path_network(), target=target, **options).method.step == 1.0
        )


def test_proximal_method_is_tuned_on_user_metric():
    def soft_threshold(x, step):
        return np.sign(x) * np.maximum(abs(x) - 0.08 * step, 0)

    @dataclass(frozen=True)
    class Proximal:
        step: float

        def iterate(self, x, oracle, network):
            while True:
                x = soft_threshold(network.average(x - self.step * oracle.full(x)), self.step)
                yield x

    def compute_residual(state):
        return np.square(state.mean - soft_threshold(state.mean - state.gradient.mean(axis=1), 1)).sum(axis=1)

    tuned = dl.tune(
        Proximal, {"step": [0.03, 0.3, 3]}, PROBLEM, make_path_network(), rounds=60, metric=compute_residual
    )
    assert tuned.method.step == 3 and tuned.table.gap.idxmin() != 2


def test_normalized_pca_is_not_runaway():
    class Variance(dl.Objective):
        @staticmethod
        def loss(score, label):
            return -(score**2) / 2

        @staticmethod
        def slope(score, label):
            return -score

    @dataclass(frozen=True)
    class Oja:
        step: float

        def iterate(self, x, oracle, network):
            while True:
                x = network.mix(x - self.step * oracle.full(x))
                x = x / np.linalg.norm(x, axis=2, keepdims=True)
                yield x

    data = dl.Dataset(DATA.features * [1.5, 1, 1, 1, 1], DATA.labels)
    top_eigenvector = np.linalg.eigh(data.features.T @ data.features)[1][:, -1]
    metrics = {
        "alignment": lambda state: (state.mean @ top_eigenvector) ** 2 / np.square(state.mean).sum(axis=1)
    }
    problem = dl.Problem(dl.partition(data, 4), Variance())
    tuned = dl.tune(
        Oja,
        {"step": [0.01, 0.1, 1]},
        problem,
        make_path_network(),
        rounds=60,
        metric="alignment",
        metrics=metrics,
    )
    assert set(tuned.table.status) == {"ok"} and tuned.method.step == 1 and tuned.table.final_value[2] > 0.99


def test_problem_factory_is_called_per_seed():
    def build_problem(seed):
        return dl.Problem(dl.partition(DATA, 4, "dirichlet", seed=seed), dl.Logistic())

    grouped = dl.simulate(dl.NEXT(0.5), build_problem, make_path_network(), 10, [4, 2])
    separate = [
        dl.simulate(dl.NEXT(0.5), build_problem(seed), make_path_network(), 10, [seed]) for seed in (4, 2)
    ]
    pd.testing.assert_frame_equal(grouped, pd.concat(separate, ignore_index=True))
    tuned = dl.tune(
        dl.NEXT, {"step": [0.5, 1]}, build_problem, make_path_network(), iterations=10, seeds=[4, 2]
    )
    assert tuned.table.gap[0] == pytest.approx(grouped.query("iteration >= 9").gap.mean())


def test_search_result_is_independent_of_loss_measurement():
    def get_gap(state):
        return state.gap

    problem = make_small_problem(objective=dl.Robust())
    grid = {"step": [1e-3, 0.03, 0.3, 30, 1e6]}
    without_loss, with_loss = (
        dl.tune(
            dl.PSGD,
            grid,
            problem,
            make_path_network(),
            metric=metric,
            direction="down",
            target=0.05,
            rounds=400,
        ).table
        for metric in ("gap", get_gap)
    )
    assert {"ok", "stopped", "runaway"} & set(without_loss.status) >= {"ok", "runaway"}
    pd.testing.assert_frame_equal(without_loss, with_loss)
