"""Every built-in method under a schedule whose step tends to 0 and then is 0."""

import networkx as nx
import numpy as np
import pytest

import dgetlab as dl
from dgetlab import released
from dgetlab.methods import METHODS

HORIZON = 100
NODE_COUNT = 4
NETWORK = dl.Network(nx.path_graph(NODE_COUNT))
ALL_METHODS = METHODS | {
    f"released.{method_class.__name__}": method_class
    for method_class in (released.PSGD, released.GNSD, released.DGET, released.NEXT)
}
SCHEDULES = {
    "linear": dl.PolynomialDecay(0.05, HORIZON, power=1),
    "quartic": dl.PolynomialDecay(0.05, HORIZON, power=4),
    # The reciprocal of this step overflows.
    "subnormal": dl.StepDecay(0.05, 1e-155, [HORIZON // 2, HORIZON]),
}


def make_problem(l1=0.0):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((240, 5))
    labels = features @ np.arange(5.0) + rng.standard_normal(240)
    return dl.Problem(dl.partition(dl.Dataset(features, labels), NODE_COUNT), dl.LeastSquares(l1=l1))


def assert_loss_becomes_constant(method, problem):
    trace = dl.simulate(
        method,
        problem,
        NETWORK,
        4 * HORIZON,
        record=[0, 3 * HORIZON, 4 * HORIZON],
        metrics={"mean_loss": dl.loss_at_mean},
    )
    initial_loss, late_loss, final_loss = trace.mean_loss
    assert (trace.status == "ok").all()
    assert final_loss == pytest.approx(late_loss, rel=1e-8)
    assert final_loss < initial_loss


@pytest.mark.parametrize("name", ALL_METHODS)
def test_mean_iterate_is_constant_after_the_horizon(name):
    problem = make_problem()
    for schedule in SCHEDULES.values():
        assert_loss_becomes_constant(ALL_METHODS[name](step=schedule), problem)


@pytest.mark.parametrize("method_class", [dl.SCAFFOLD, dl.FedDyn, dl.FedAdam, dl.EF21])
def test_mean_iterate_is_constant_under_partial_participation(method_class):
    assert_loss_becomes_constant(method_class(step=SCHEDULES["quartic"], participation=0.5), make_problem())


@pytest.mark.parametrize("method_class", [dl.EXTRA, dl.NIDS])
def test_proximal_method_is_constant_after_the_horizon(method_class):
    assert_loss_becomes_constant(method_class(step=SCHEDULES["quartic"]), make_problem(l1=0.1))
