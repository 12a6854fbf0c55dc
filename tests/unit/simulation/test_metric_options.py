"""Per-node accuracy, the running mean of the gap, metrics with settings, and the extras of iteration 0."""

from dataclasses import dataclass
from functools import partial

import networkx as nx
import numpy as np
import pytest

import dgetlab as dl
from dgetlab.simulation.metric_settings import configure_metric
from dgetlab.simulation.node_evaluation import split_test_set
from helpers.reference import make_path_network, make_random_dataset, make_small_problem
from helpers.user_methods import assert_traces_equal

PROBLEM = make_small_problem()
NETWORK = make_path_network()
TEST_SET = make_random_dataset(rows=40, seed=1)


def make_shards(labels_by_node):
    """Each row's only feature is its index."""
    labels = np.concatenate(labels_by_node)
    return dl.Shards(np.arange(len(labels))[:, None], labels, list(map(len, labels_by_node)))


@pytest.mark.parametrize("at", ["local", "mean"])
@pytest.mark.parametrize("node_weights", ["equal", "size"])
def test_node_accuracy_matches_a_loop_over_the_nodes(at, node_weights):
    problem = dl.Problem(PROBLEM.shards, dl.Logistic(), node_weights)
    test = dl.Shards(TEST_SET.features, TEST_SET.labels, [3, 17, 12, 8])
    start = np.random.default_rng(0).standard_normal((4, 7))
    metrics = {"mine": dl.node_accuracy(test, at)}
    trace, iterates = dl.simulate(
        dl.PSGD(0.5), problem, NETWORK, 2, 3, start=start, metrics=metrics, return_final=True
    )
    weights = problem.sizes if node_weights == "size" else None
    for x, row in zip(iterates, trace.query("iteration == 2").itertuples(), strict=True):
        points = x if at == "local" else [np.average(x, axis=0, weights=weights)] * 4
        node_rows = np.split(np.arange(40), [3, 20, 32])
        expected = [
            np.mean(np.sign(test.features[rows] @ point) == test.labels[rows])
            for rows, point in zip(node_rows, points, strict=True)
        ]
        assert row.mine == pytest.approx(np.average(expected, weights=weights))
        assert row.worst_mine == min(expected)


def test_test_rows_follow_each_nodes_label_proportions():
    shards = make_shards([["a"] * 6, ["a"] * 2 + ["b"] * 2, ["b"] * 2 + ["c"] * 5])
    test = dl.Dataset(np.arange(16)[:, None], ["a"] * 4 + ["b"] * 10 + ["c"] * 2)
    node_tests = split_test_set(test, shards)
    assert ["".join(data.written_labels) for data in node_tests] == ["aaa", "abbbbb", "bbbbbcc"]
    assert sum(data.features.sum() for data in node_tests) == test.features.sum()


def test_a_class_without_training_rows_is_split_by_size():
    test = dl.Dataset(np.ones((10, 1)), [0] * 2 + [7] * 8)
    node_tests = split_test_set(test, make_shards([[0], [0, 1, 1]]))
    assert [list(data.labels) for data in node_tests] == [[0] + [7] * 2, [0] + [7] * 6]


def test_every_node_gets_a_test_row():
    test = dl.Dataset(np.ones((3, 1)), [0, 0, 1])
    node_tests = split_test_set(test, make_shards([[1], [0] * 50 + [1] * 50]))
    assert [list(data.labels) for data in node_tests] == [[1], [0, 0, 1]]
    with pytest.raises(dl.InputError, match="node 0 has the labels 2, which no test row has"):
        split_test_set(test, make_shards([[2], [0, 1]]))


def test_replicated_nodes_are_tested_on_all_rows():
    problem = dl.Problem(dl.Shards.replicate(make_random_dataset(), 4), dl.Logistic())
    metrics = {"accuracy": dl.accuracy(TEST_SET), "node_accuracy": dl.node_accuracy(TEST_SET, at="mean")}
    trace = dl.simulate(dl.PSGD(0.5), problem, NETWORK, 5, metrics=metrics)
    assert list(trace.worst_node_accuracy) == list(trace.accuracy)


def test_node_accuracy_of_a_model_averages_to_the_accuracy():
    problem = make_small_problem(objective=dl.Softmax())
    test = dl.Shards(TEST_SET.features, TEST_SET.labels, [10] * 4)
    metrics = {"accuracy": dl.accuracy(TEST_SET), "node_accuracy": dl.node_accuracy(test, at="mean")}
    trace = dl.simulate(dl.PSGD(0.5), problem, NETWORK, 5, 2, metrics=metrics)
    np.testing.assert_allclose(trace.node_accuracy, trace.accuracy)


def test_test_shards_must_match_the_nodes():
    metric = dl.node_accuracy(dl.partition(TEST_SET, 3))
    with pytest.raises(dl.InputError, match="the test set has 3 shards, but the problem has 4 nodes"):
        dl.simulate(dl.PSGD(0.5), PROBLEM, NETWORK, 1, metrics={"node_accuracy": metric})


@pytest.mark.parametrize("seed_count", [1, 3, 13])
@pytest.mark.parametrize("options", [{}, {"record": [7, 150]}, {"record_every": 40}])
def test_running_mean_covers_every_iteration(options, seed_count):
    arguments = (dl.PSGD(0.3, batch=2), PROBLEM, NETWORK, 150, seed_count)
    dense = dl.simulate(*arguments, record_every=1).set_index(["seed", "iteration"])
    expected = dense.gap.groupby("seed").transform(lambda gaps: gaps.expanding().mean())
    actual = dl.simulate(*arguments, metrics={"average": dl.running_mean_gap}, **options)
    actual = actual.set_index(["seed", "iteration"]).average
    np.testing.assert_allclose(actual, expected[actual.index], rtol=1e-12)


def test_interpolated_running_mean_is_close_and_independent_of_the_records():
    metrics = {"exact": dl.running_mean_gap, "interpolated": partial(dl.running_mean_gap, spacing=0.03)}
    arguments = (dl.DGD(0.01), PROBLEM, NETWORK, 600)
    dense = dl.simulate(*arguments, metrics=metrics, record_every=7)
    assert_traces_equal(dl.simulate(*arguments, metrics=metrics, record=[595, 600]), dense.tail(2))
    np.testing.assert_allclose(dense.interpolated, dense.exact, rtol=1e-3)
    assert not dense.interpolated.equals(dense.exact)


def test_tuning_scores_the_running_mean():
    method = dl.PSGD(0.2, batch=4)
    table = dl.tune(
        dl.PSGD, vars(method), PROBLEM, NETWORK, metric="running_mean_gap", seeds=[0], iterations=20
    ).table
    gaps = dl.simulate(method, PROBLEM, NETWORK, 20, record_every=1).gap
    assert table.final_value.item() == pytest.approx(gaps.expanding().mean()[18:].mean())


def test_running_mean_cannot_be_called_from_another_metric():
    with pytest.raises(dl.InputError, match="pass it in `metrics`"):
        dl.simulate(
            dl.DGD(0.1), PROBLEM, NETWORK, 2, metrics={"twice": lambda state: 2 * dl.running_mean_gap(state)}
        )


def test_metrics_cover_only_the_honest_nodes():
    objective = dl.LeastSquares(l2=0.1)
    problem = make_small_problem(objective=objective)
    network = dl.Network(nx.complete_graph(4), byzantine=dl.Byzantine(nodes=[3], attack="sign_flip"))
    honest_rows = slice(problem.sizes[:3].sum())
    honest_shards = dl.Shards(
        problem.shards.features[honest_rows], problem.shards.labels[honest_rows], problem.sizes[:3]
    )
    test = dl.Shards(TEST_SET.features, TEST_SET.labels, [10] * 4)
    honest_test = dl.Shards(TEST_SET.features[:30], TEST_SET.labels[:30], [10] * 3)
    metrics = {"excess": dl.suboptimality, "distance": dl.distance_to_optimum}
    steps = np.array([[0.1], [0.1], [0.1], [1e40]])  # the attacker's own iterate overflows
    trace, (x,) = dl.simulate(
        dl.DGD(steps),
        problem,
        network,
        12,
        metrics=metrics | {"local": dl.node_accuracy(test)},
        return_final=True,
    )
    expected = dl.simulate(
        dl.DGD(0.1),
        dl.Problem(honest_shards, objective),
        make_path_network(3),
        0,
        start=x[:3],
        metrics=metrics | {"local": dl.node_accuracy(honest_test)},
    )
    assert not np.isfinite(x[3]).all()
    assert set(trace.status) == {"ok"}
    columns = ["loss", "gap", "consensus", "excess", "distance", "local", "worst_local"]
    np.testing.assert_allclose(trace[columns].tail(1), expected[columns], rtol=1e-6)


def scale_gap(state, factor, offset=0):
    return factor * state.gap + offset


@dataclass
class ScaledGap:
    factor: float

    def __call__(self, state):
        return self.factor * state.gap


@pytest.mark.parametrize("definition", [scale_gap, ScaledGap])
def test_metric_receives_its_settings(definition):
    metrics = {"scaled": configure_metric(definition, {"factor": 4})}
    trace = dl.simulate(dl.DGD(0.1), PROBLEM, NETWORK, 3, 2, metrics=metrics)
    assert list(trace.scaled) == list(4 * trace.gap)


@pytest.mark.parametrize(
    ("definition", "settings", "message"),
    [
        (scale_gap, {}, "scale_gap cannot be called: missing a required argument: 'factor'"),
        (
            scale_gap,
            {"scale": 2},
            "unknown setting of the metric scale_gap: 'scale'; choose from factor, offset",
        ),
        (dl.accuracy, {"at": "mean"}, "accuracy takes no settings, but is given at"),
        (dl.node_accuracy, {"at": "server"}, "'server'; choose from local, mean"),
        (dl.node_accuracy, {}, "needs a test set"),
        (dl.running_mean_gap, {"spacing": -1}, "spacing of running_mean_gap must be a number from 0 to 1"),
    ],
)
def test_invalid_settings_are_rejected(definition, settings, message):
    with pytest.raises(dl.InputError, match=message):
        configure_metric(definition, settings)


@dataclass(frozen=True)
class InPlaceTracking:
    step: float
    reports_start: bool = True

    def iterate(self, x, oracle, network):
        y = oracle.sampled(x, 2)
        if self.reports_start:
            yield {"y": y, "first_y": y}
        while True:
            x -= self.step * y
            y += oracle.sampled(x, 2)
            yield x, {"y": y}


def test_extras_of_iteration_0_reach_metrics_at_no_cost():
    metrics = {"tracker": lambda state: state.extras["y"][:, 0, 0]}
    trace = dl.simulate(InPlaceTracking(0.1), PROBLEM, NETWORK, 4, 3, metrics=metrics)
    expected = dl.simulate(InPlaceTracking(0.1, reports_start=False), PROBLEM, NETWORK, 4, 3)
    assert_traces_equal(trace.drop(columns="tracker"), expected)
    x = np.array([np.tile(PROBLEM.start(seed), (4, 1)) for seed in range(3)])
    initial_trackers = dl.Oracle(PROBLEM, range(3)).sampled(x, 2)[:, 0, 0]
    assert list(trace.query("iteration == 0").tracker) == list(initial_trackers)


def test_a_later_mapping_is_rejected():
    class LateExtras:
        def iterate(self, x, oracle, network):
            yield x
            yield {"y": x}

    with pytest.raises(dl.InputError, match="a mapping alone only once, before its first iterate"):
        dl.simulate(LateExtras(), PROBLEM, NETWORK, 3)
