"""A seed's extras, metric state, masks and steps do not depend on the number of seeds."""

import functools
import itertools
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
import pytest

import dgetlab as dl
from dgetlab import released
from dgetlab.core.costs import CostCounter
from dgetlab.methods import METHODS
from dgetlab.simulation import metric_isolation
from dgetlab.simulation.contract.checks import run_checks
from dgetlab.simulation.contract.probes import ProbeSetup
from dgetlab.simulation.extras import BUILTIN_LAYOUT
from dgetlab.simulation.iterates import Lane, start_lanes
from helpers.reference import make_path_network, make_small_problem
from helpers.user_methods import assert_traces_equal

PROBLEM = make_small_problem()
NETWORK = make_path_network()
NODE_COUNT = PROBLEM.nodes


def make_method(compute_extra=lambda x: 0, first_iteration=1, compute_mask=lambda x, oracle: None):
    @dataclass(frozen=True)
    class Descent:
        step: float = 0.1

        def iterate(self, x, oracle, network):
            for iteration in itertools.count(1):
                x = network.mix(x) - self.step * oracle.full(x, where=compute_mask(x, oracle))
                yield x, {"extra": compute_extra(x)} if iteration >= first_iteration else {}

    return Descent()


def simulate(method, seeds, metric=dl.loss_at_mean, iterations=5, **options):
    return dl.simulate(method, PROBLEM, NETWORK, iterations, seeds, metrics={"value": metric}, **options)


def sum_extra(state):
    return np.array([np.sum(state.extras.get("extra", 0))])


@pytest.mark.parametrize("first_iteration", [1, 140])  # the probes end at iteration 130
@pytest.mark.parametrize(
    "compute_extra",
    [
        lambda x: np.arange(float(NODE_COUNT)),
        lambda x: np.ones((NODE_COUNT, NODE_COUNT, 2)),
        lambda x: x,
        lambda x: x[:, 0, 0],
        lambda x: x.transpose(1, 0, 2),
        lambda x: np.linalg.norm(x),
        lambda x: [x, 2 * x],
    ],
    ids=[
        "per node",
        "per edge",
        "per lane and node",
        "per lane",
        "lane axis second",
        "over all lanes",
        "nested",
    ],
)
def test_extras_equal_those_of_a_single_seed(compute_extra, first_iteration):
    method = make_method(compute_extra, first_iteration)
    trace, final_iterates = simulate(
        method, NODE_COUNT, sum_extra, first_iteration, record=[first_iteration], return_final=True
    )
    np.testing.assert_allclose(trace.value, [np.sum(compute_extra(x[None])) for x in final_iterates])


@pytest.mark.parametrize("compute_extra", [lambda x: x, lambda x: np.arange(float(NODE_COUNT))])
def test_extras_with_a_known_layout_keep_seeds_grouped(compute_extra):
    method = make_method(lambda x: (lane_counts.append(len(x)), compute_extra(x))[1])
    lane_counts = []
    simulate(method, NODE_COUNT, sum_extra)
    assert lane_counts[-1] == NODE_COUNT


@pytest.mark.parametrize("method_class", [*METHODS.values(), released.DGET, released.NEXT])
def test_builtin_layout_matches_the_probes(method_class):
    setup = ProbeSetup(NETWORK, PROBLEM.sizes, PROBLEM.features, iterations=3)
    layout = run_checks(method_class(0.1), setup, [None]).extras_layout
    iterates = start_lanes(
        method_class(0.1), PROBLEM, NETWORK, [Lane(0, 0)], np.ones((1, 4, 7)), CostCounter()
    )
    _, (_, first_extras) = islice(iterates, 2)
    assert layout.per_lane_names | layout.shared_names == set(first_extras)
    assert layout.per_lane_names <= BUILTIN_LAYOUT.per_lane_names
    assert layout.shared_names <= BUILTIN_LAYOUT.shared_names


@pytest.mark.parametrize(
    ("compute_mask", "message"),
    [
        (lambda x, oracle: np.arange(NODE_COUNT) < 2, "must hold booleans"),
        (lambda x, oracle: np.array([0]), "must hold booleans"),
        (lambda x, oracle: oracle.uniform((NODE_COUNT,)) < 0.5, "number of lanes"),
    ],
)
def test_per_node_mask_is_not_read_as_per_lane(compute_mask, message):
    with pytest.raises(dl.InputError, match=message):
        simulate(make_method(compute_mask=compute_mask), NODE_COUNT)


@pytest.mark.parametrize(
    "step", [np.full(7, 0.1), np.full((NODE_COUNT, 1, 1), 0.1), lambda iteration: np.full(NODE_COUNT, 0.1)]
)
def test_step_array_with_an_ambiguous_axis_is_rejected(step):
    with pytest.raises(dl.InputError, match="the shape"):
        simulate(dl.DGD(step), NODE_COUNT)


def test_step_column_and_start_matrix_are_per_node():
    steps = np.linspace(0.1, 0.4, NODE_COUNT)[:, None]
    start = np.random.default_rng(0).standard_normal((NODE_COUNT, 7))
    _, actual = simulate(dl.DGD(steps), NODE_COUNT, iterations=1, start=start, return_final=True)
    expected = NETWORK.weights @ start - steps * PROBLEM.gradient(start[None])[0]
    np.testing.assert_allclose(actual, [expected] * NODE_COUNT)


class RunningMean:
    def __init__(self):
        self.values = []
        self.library = np
        self.problem = PROBLEM

    def __call__(self, state):
        assert self.problem is state.problem
        return update_running_mean(self.values, state)


def update_running_mean(values, state):
    values.append(state.stationarity[0])
    return np.array([np.mean(values)])


@pytest.mark.filterwarnings("ignore::dgetlab.RunWarning")
@pytest.mark.parametrize(
    "metric", [RunningMean(), RunningMean().__call__, functools.partial(update_running_mean, [])]
)
def test_each_seed_has_its_own_metric_state(metric):
    # With a budget of samples, these seeds end at different iterations, between two scheduled records.
    method = dl.DEAREST(0.1, 2, probability=0.3)
    trace = simulate(method, 4, metric, iterations=None, samples=600, record_every=4)
    assert trace.groupby("seed").iteration.max().nunique() > 1
    np.testing.assert_allclose(trace.value, trace.groupby("seed").stationarity.expanding().mean())


def test_each_tuning_candidate_has_its_own_metric_state():
    def compute_final_values(steps):
        options = {"iterations": 20, "metric": RunningMean(), "direction": "down"}
        return list(dl.tune(dl.NEXT, {"step": steps}, PROBLEM, NETWORK, **options).table.final_value)

    assert compute_final_values([0.1, 0.3, 0.9])[:2] == compute_final_values([0.1, 0.3])
    assert compute_final_values([0.1, 0.3, 0.9])[1:] == compute_final_values([0.3, 0.9])


HISTORY = []
CALL_COUNT = 0


def use_global_list(state):
    return update_running_mean(HISTORY, state)


def use_global_counter(state):
    global CALL_COUNT
    CALL_COUNT += 1
    return np.array([CALL_COUNT])


def use_default_argument(state, history=[]):  # noqa: B006
    return update_running_mean(history, state)


class UsesClassAttribute:
    history = []  # noqa: RUF012

    def __call__(self, state):
        return update_running_mean(self.history, state)


def make_stateful_closures():
    best = np.inf
    total = np.zeros(1)
    counter = itertools.count()
    rng = np.random.default_rng(0)
    history = []

    def track_best(state):
        nonlocal best
        best = min(best, state.loss[0])
        return np.array([best])

    def append_and_read(state):
        history.append(state.loss)
        return np.mean(history, axis=0)

    return [
        (track_best, "best"),
        (append_and_read, "history"),
        (lambda state: np.add(total, state.loss, out=total), "total"),
        (lambda state: np.array([next(counter)]), "counter"),
        (lambda state: rng.random(1), "rng"),
    ]


@pytest.mark.parametrize(
    ("metric", "variable"),
    [
        (use_global_list, "HISTORY"),
        (lambda state: use_global_counter(state), "CALL_COUNT"),
        (use_default_argument, "history"),
        (UsesClassAttribute(), "history"),
        *make_stateful_closures(),
    ],
)
def test_metric_with_shared_state_is_rejected(metric, variable):
    with pytest.raises(dl.InputError, match=f"uses `{variable}`.*__call__"):
        simulate(dl.NEXT(0.1), 2, metric)


def test_tuning_rejects_a_metric_with_shared_state():
    with pytest.raises(dl.InputError, match="uses `HISTORY`"):
        dl.tune(dl.NEXT, {"step": [0.1, 0.2]}, PROBLEM, NETWORK, iterations=5, metric=use_global_list)


def test_large_attribute_is_shared_and_must_not_change(monkeypatch):
    class Total:
        def __init__(self):
            self.total = np.zeros(1)

        def __call__(self, state):
            self.total += state.loss
            return self.total

    trace = simulate(dl.NEXT(0.1), 2, Total())
    np.testing.assert_allclose(trace.value, trace.groupby("seed").loss.cumsum())
    monkeypatch.setattr(metric_isolation, "MAX_COPIED_ARRAY_BYTES", 0)
    with pytest.raises(dl.InputError, match="uses `total`"):
        simulate(dl.NEXT(0.1), 2, Total())


def test_metric_may_collect_output_and_use_a_cache():
    collected_losses = []
    get_weight = functools.cache(lambda: 2.0)

    @functools.wraps(dl.loss_at_mean)
    def collect_loss(state):
        collected_losses.append(state.loss.item())
        return get_weight() * state.loss

    trace = simulate(dl.NEXT(0.1), 3, collect_loss)
    assert sorted(collected_losses) == sorted(trace.loss) == sorted(trace.value / 2)


def test_metric_may_return_a_column_for_some_seeds_only():
    def report_positive(state):
        return {"positive": state.mean[:, 0]} if state.mean[0, 0] > 0 else {}

    trace = simulate(dl.NEXT(0.1), 3, report_positive, 0, start=lambda seed: np.full(7, seed - 1.0))
    pd.testing.assert_series_equal(trace.positive, pd.Series([np.nan, np.nan, 1.0], name="positive"))


@pytest.mark.parametrize("threads", [0, -1, 1.5])
def test_invalid_thread_count_is_rejected(threads):
    with pytest.raises(dl.InputError, match="threads must be"):
        simulate(dl.NEXT(0.1), 1, threads=threads)


def test_batch_that_contradicts_rows_is_rejected():
    with pytest.raises(dl.InputError, match="batch is 5, but rows has 2"):
        dl.Oracle(PROBLEM, [0]).sampled(np.ones((1, 4, 7)), 5, rows=np.arange(2))


def test_metric_reducing_over_all_axes_is_per_seed():
    def sum_without_axis(state):
        return state.at_mean.loss + abs(state.mean).sum()

    trace = simulate(dl.DGD(0.1), 3, sum_without_axis)
    assert_traces_equal(trace[trace.seed == 1], simulate(dl.DGD(0.1), [1], sum_without_axis))


@pytest.mark.filterwarnings("error")
def test_metric_modifying_its_state_has_no_effect():
    def zero_arrays(state):
        arrays = [state.x, state.gradient, state.gap, state.mean, state.at_mean.loss, *state.extras.values()]
        for array in arrays:
            array *= 0
        return state.loss

    def simulate_with(**metrics):
        return dl.simulate(
            dl.DGET(0.1, 2), PROBLEM, NETWORK, 9, 2, metrics=metrics | {"last": dl.loss_at_mean}
        )

    assert_traces_equal(simulate_with(mutating=zero_arrays).drop(columns="mutating"), simulate_with())
