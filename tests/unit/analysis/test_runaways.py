"""A run that converges is not a runaway, even if its loss rises. One that jumps onto a plateau is."""

from dataclasses import dataclass

import numpy as np
import pytest

import dgetlab as dl
from helpers.reference import make_path_network

pytestmark = pytest.mark.filterwarnings("ignore::dgetlab.RunWarning")
# Node 0 has the minimizer −1 and node 1 the minimizer +1. Their mean has f(0) = 1/2.
OPPOSED_MINIMIZERS_PROBLEM = dl.Problem(
    dl.partition(dl.Dataset(np.ones((4, 1)), np.array([-1.0, -1, 1, 1])), 2, "contiguous"), dl.LeastSquares()
)
NEAR_LOCAL_MINIMIZERS = np.array([[-0.8], [0.95]])
WITH_AND_WITHOUT_LOSS_AT_MEAN = pytest.mark.parametrize("metrics", [{}, {"loss_at_mean": dl.loss_at_mean}])


@dataclass(frozen=True)
class Ascent:
    """Converges linearly to the maximum of a concave objective, as a min-max method does in its dual variables."""

    step: float

    def iterate(self, x, oracle, network):
        while True:
            x = network.average(x + self.step * oracle.full(x))
            yield x


class Concave(dl.Objective):
    @staticmethod
    def loss(score, label):
        return -((score - label) ** 2) / 2

    @staticmethod
    def slope(score, label):
        return label - score


@pytest.fixture(scope="module")
def concave_problem():
    return dl.Problem(OPPOSED_MINIMIZERS_PROBLEM.shards, Concave(penalty=0))


def count_runaways(trace):
    return dl.means(trace).runaway.iloc[0]


@WITH_AND_WITHOUT_LOSS_AT_MEAN
@pytest.mark.parametrize("method", [dl.NEXT(0.3), dl.DGD(0.01), dl.FedAvg(0.1)])
def test_loss_may_rise_as_nodes_reach_consensus(method, metrics):
    trace = dl.simulate(
        method,
        OPPOSED_MINIMIZERS_PROBLEM,
        make_path_network(2),
        200,
        start=NEAR_LOCAL_MINIMIZERS,
        metrics=metrics,
    )
    assert trace.loss.iloc[-1] > 10 * trace.loss.iloc[0]
    assert count_runaways(trace) == 0 and dl.cost_to_target(trace, [1e-2]).reached.min() == 1


@pytest.mark.parametrize("target", [None, 1e-2])
def test_tuning_from_local_minimizers_chooses_the_fastest_step(target):
    grid = {"step": [1e-4, 0.01, 0.3]}
    start = np.array([[-0.5], [1.0]])
    tuned = dl.tune(
        dl.NEXT,
        grid,
        OPPOSED_MINIMIZERS_PROBLEM,
        make_path_network(2),
        iterations=60,
        target=target,
        start=start,
    )
    assert tuned.method.step == 0.3 and "runaway" not in set(tuned.table.status)


@pytest.mark.parametrize("iterations", [50, 100, 1000])
def test_convergence_to_higher_stationary_point_is_not_runaway(concave_problem, iterations):
    trace = dl.simulate(Ascent(0.1), concave_problem, make_path_network(2), iterations, start=[2.0])
    assert trace.loss.iloc[-1] == pytest.approx(trace.loss.iloc[0] + 2, rel=1e-3)
    assert count_runaways(trace) == 0


@pytest.mark.parametrize("target", [None, 0.1, 1e-6])
def test_tuning_to_higher_stationary_point_chooses_fastest_step(concave_problem, target):
    grid = {"step": [1e-6, 0.01, 0.2]}
    tuned = dl.tune(
        Ascent, grid, concave_problem, make_path_network(2), iterations=100, target=target, start=[2.0]
    )
    assert tuned.method.step == 0.2 and "ran away" not in tuned.table.warning.max()


@WITH_AND_WITHOUT_LOSS_AT_MEAN
@pytest.mark.parametrize("method_class", [dl.NEXT, dl.FedAvg, dl.MomentumSGD])
@pytest.mark.parametrize("step", [1e3, 1e6, 1e12])
@pytest.mark.parametrize("start_shape", [(5,), (4, 5)])
def test_jump_onto_a_plateau_is_a_runaway(method_class, step, start_shape, metrics):
    problem = dl.Problem(dl.partition(dl.synthetic(400, 5), 4), dl.Robust())
    start = np.random.default_rng(0).standard_normal(start_shape)
    trace = dl.simulate(method_class(step), problem, make_path_network(), 100, start=start, metrics=metrics)
    assert trace.stationarity.iloc[-1] < trace.stationarity.iloc[0]
    assert count_runaways(trace) == 1
