"""Projections, users' proximal maps, the constrained optimum and gap, and the proximal forms of the methods."""

from dataclasses import dataclass
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import brentq, lsq_linear

import dgetlab as dl
from dgetlab import released
from dgetlab.methods import METHODS
from dgetlab.methods.needs import check_objective_support
from dgetlab.simulation.contract.problem_support import check_problem_support
from helpers.reference import compute_reference_gradient, make_path_network, simulate_final_iterates

RNG = np.random.default_rng(0)
ROWS = RNG.standard_normal((40, 5))
LABELS = ROWS @ [2, -1, 0.5, 0.4, 0] + 0.3 * RNG.standard_normal(40)
HESSIAN = ROWS.T @ ROWS / 40
LINEAR_TERM = ROWS.T @ LABELS / 40
SHARDS = dl.partition(dl.Dataset(ROWS, LABELS), 4, "sorted")
NETWORK = make_path_network()
W = NETWORK.weights.toarray()
START = RNG.standard_normal(5)
METRICS = {"excess": dl.suboptimality, "distance": dl.distance_to_optimum}
PROXIMAL_METHODS = [name for name, cls in METHODS.items() if getattr(cls, "is_proximal", False)]
BIASED_METHODS = ["PSGD", "DGD", "DADAM", "FedMiD"]


def make_problem(constraint, **options):
    return dl.Problem(SHARDS, dl.LeastSquares(constraint=constraint, **options))


def project_onto_simplex(x, total):
    """The sorting algorithm, which the kernel does not use."""
    thresholds = (np.sort(x)[::-1].cumsum() - total) / np.arange(1, len(x) + 1)
    return np.maximum(x - thresholds.max(), 0)


def apply_l1_box_prox(x, step):
    """The proximal map of 0.2 · ‖x‖₁ on the box [−0.5, 1]."""
    return np.clip(np.sign(x) * np.maximum(abs(x) - 0.2 * step, 0), -0.5, 1)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    arrays(float, st.tuples(st.just(3), st.integers(1, 30)), elements=st.floats(-50, 50)), st.floats(0.1, 20)
)
def test_projections_match_plain_formulas(x, size):
    norms = np.linalg.norm(x, axis=1, keepdims=True)
    upper = np.linspace(0, size, x.shape[1])
    for constraint, expected in (
        (dl.L2Ball(size), x * size / np.maximum(norms, size)),
        (dl.Box(-size, upper), np.clip(x, -size, upper)),
        (dl.Box(lower=0), np.maximum(x, 0)),
        (dl.Simplex(size), [project_onto_simplex(row, size) for row in x]),
    ):
        np.testing.assert_allclose(constraint.prox(x, 0.3), expected, atol=1e-11)


@pytest.mark.parametrize("constraint", [dl.L2Ball(), dl.Box(0, 1), dl.Simplex()])
def test_projection_preserves_nan(constraint):
    assert np.isnan(constraint.prox([np.nan, 0.5])).any()


def test_box_optimum_matches_scipy():
    expected = lsq_linear(ROWS, LABELS, (-0.5, 1), method="bvls").x
    optimum = make_problem(dl.Box(-0.5, 1)).optimum
    np.testing.assert_allclose(optimum.x, expected, atol=1e-11)
    assert optimum.value == pytest.approx(np.mean((ROWS @ expected - LABELS) ** 2) / 2, rel=1e-12)
    assert optimum.is_unique


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_ball_optimum_matches_ridge_path_at_any_scale(scale):
    def solve_ridge(multiplier):
        return np.linalg.solve(HESSIAN + multiplier * np.eye(5), LINEAR_TERM)

    multiplier = brentq(lambda value: np.linalg.norm(solve_ridge(value)) - 1, 0, 100, xtol=1e-15)
    shards = dl.partition(dl.Dataset(scale * ROWS, scale * LABELS), 4)
    optimum = dl.Problem(shards, dl.LeastSquares(constraint=dl.L2Ball(1.0))).optimum
    np.testing.assert_allclose(optimum.x, solve_ridge(multiplier), atol=1e-10)


def test_simplex_optimum_satisfies_kkt_conditions():
    x = make_problem(dl.Simplex(3)).optimum.x
    gradient = HESSIAN @ x - LINEAR_TERM
    assert x.min() == 0 and x.sum() == pytest.approx(3) and np.count_nonzero(x) > 1
    np.testing.assert_allclose(gradient[x > 0], gradient.min(), atol=1e-11)


@pytest.mark.parametrize("constraint", [dl.L2Ball(1.0), dl.Box(-0.5, 1), dl.Simplex(3)])
def test_solved_problem_has_zero_gap_and_feasible_start(constraint):
    problem = make_problem(constraint)
    last_record = dl.simulate(dl.NIDS(0.2), problem, NETWORK, 600, metrics=METRICS, record=[600]).iloc[-1]
    assert last_record.gap < 1e-20 and last_record.distance < 1e-20 and last_record.excess < 1e-14
    np.testing.assert_allclose(constraint.prox(problem.start(0)), problem.start(0), atol=1e-15)


def test_infeasible_start_has_suboptimality_of_its_projection():
    problem = make_problem(dl.Box(-0.5, 1))
    start = np.linalg.solve(HESSIAN, LINEAR_TERM)
    first_record = dl.simulate(dl.DGD(0.1), problem, NETWORK, 1, start=start, metrics=METRICS).iloc[0]
    projected_loss = np.mean((ROWS @ start.clip(-0.5, 1) - LABELS) ** 2) / 2
    assert first_record.excess == pytest.approx(projected_loss - problem.optimum.value)
    assert first_record.gap == pytest.approx(np.square(start - start.clip(-0.5, 1)).sum())


@pytest.fixture(scope="module")
def l1_box_problem():
    return make_problem(dl.Box(-0.5, 1), l1=0.2)


@pytest.mark.parametrize("name", [name for name in PROXIMAL_METHODS if name not in BIASED_METHODS])
def test_exact_method_reaches_closed_form_optimum(name):
    problem = dl.make_quadratics(4, 6, heterogeneity=8, l1=0.2, constraint=dl.Box(-0.5, 1))
    gradient_at_origin = problem.gradient(np.zeros((1, 4, 6))).mean(axis=(0, 1))
    curvature = np.mean(np.arange(1, 5) ** 2 / 4)
    expected = apply_l1_box_prox(-gradient_at_origin / curvature, 1 / curvature)
    assert np.isin(expected, [-0.5, 1]).any() and not np.isin(expected, [-0.5, 0, 1]).all()
    x = simulate_final_iterates(METHODS[name](0.03), problem, NETWORK, 700, record=[700])
    np.testing.assert_allclose([*x[0], problem.optimum.x], [expected] * 5, atol=1e-8)


@pytest.mark.parametrize("name", PROXIMAL_METHODS)
def test_inactive_constraint_changes_neither_iterates_nor_costs(name):
    method = METHODS[name](dl.Decaying(0.05, 10))
    expected = dl.simulate(method, make_problem(None), NETWORK, 8, 2, record=[8])
    actual = dl.simulate(method, make_problem(dl.L2Ball(1e3)), NETWORK, 8, 2, record=[8])
    columns = ["samples", "gradients", "rounds", "bits", "loss", "gap"]
    np.testing.assert_allclose(actual[columns], expected[columns], rtol=1e-11)


def test_proximal_sgd_matches_plain_loop(l1_box_problem):
    oracle = dl.Oracle(l1_box_problem, [3])
    schedule = dl.Decaying(0.1, 3)
    x = np.tile(START, (4, 1))
    for iteration in range(12):
        step = schedule(iteration)
        gradient = compute_reference_gradient(l1_box_problem, x, oracle.draw(2)[0])
        x = apply_l1_box_prox(W @ x - step * gradient, step)
    actual = simulate_final_iterates(dl.PSGD(schedule, 2), l1_box_problem, NETWORK, start=START)
    np.testing.assert_allclose(actual[0], x, atol=1e-12)


def test_fedmid_matches_plain_loop(l1_box_problem):
    x = np.tile(START, (4, 1))
    for _ in range(12):
        u = x
        for _ in range(3):
            u = apply_l1_box_prox(u - 0.1 * compute_reference_gradient(l1_box_problem, u), 0.1)
        x = apply_l1_box_prox(x + 1.5 * (u - x).mean(axis=0), 1.5 * 0.1 * 3)
    method = dl.FedMiD(0.1, batch=None, local_steps=3, outer_step=1.5)
    actual = simulate_final_iterates(method, l1_box_problem, NETWORK, start=START)
    np.testing.assert_allclose(actual[0], x, atol=1e-12)


def test_dadam_matches_plain_loop(l1_box_problem):
    x = np.tile(START, (4, 1))
    m = v = v_bar = 0
    for t in range(1, 13):
        gradient = compute_reference_gradient(l1_box_problem, x)
        m = 0.9 * m + 0.1 * gradient
        v = 0.999 * v + 0.001 * gradient**2
        v_bar = 0.9 * v_bar + 0.1 * np.maximum(v_bar, v / (1 - 0.999**t))
        x = apply_l1_box_prox(W @ x - 0.05 * m / (1 - 0.9**t) / (np.sqrt(v_bar) + 1e-4), 0.05)
    actual = simulate_final_iterates(dl.DADAM(0.05, batch=None), l1_box_problem, NETWORK, start=START)
    np.testing.assert_allclose(actual[0], x, atol=1e-11)


def test_fedmid_without_term_is_fedavg():
    problem = make_problem(None)
    actual = simulate_final_iterates(dl.FedMiD(0.1, 2, 3, 0.5), problem, NETWORK)
    np.testing.assert_allclose(actual, simulate_final_iterates(dl.FedAvg(0.1, 2, 3, 0.5), problem, NETWORK))


def test_sgp_with_full_gradients_adapts_then_combines():
    problem = make_problem(None)
    x = np.tile(START, (4, 1))
    for _ in range(12):
        x = W @ (x - 0.1 * compute_reference_gradient(problem, x))
    trace, actual = dl.simulate(dl.SGP(0.1, None), problem, NETWORK, 12, start=START, return_final=True)
    np.testing.assert_allclose(actual[0], x, atol=1e-12)
    assert trace.samples.iloc[-1] == 12 * 40


class L1WithoutValue:
    def prox(self, x, step):
        x -= np.clip(x, -0.2 * step, 0.2 * step)  # modifies its argument
        return x


class UserL1(L1WithoutValue):
    def value(self, x):
        return 0.2 * abs(x).sum()


class VectorizedL1(UserL1):
    is_vectorized = True


class UserBall:
    def prox(self, x, step):
        return x / max(1, np.linalg.norm(x))


class CoupledBall(UserBall):
    is_vectorized = True


class Sphere:
    def prox(self, x, step):
        return x / (np.linalg.norm(x) or 1)


class ScalarMap:
    def prox(self, x, step):
        return x.sum()


@pytest.mark.parametrize(
    ("constraint", "builtin_options"),
    [(UserL1(), {"l1": 0.2}), (VectorizedL1(), {"l1": 0.2}), (UserBall(), {"constraint": dl.L2Ball(1)})],
)
def test_user_map_matches_builtin_term(constraint, builtin_options):
    method = dl.NIDS(dl.Decaying(0.1, 5))
    actual = dl.simulate(method, make_problem(constraint), NETWORK, 10, 2, metrics=METRICS)
    builtin_problem = dl.Problem(SHARDS, dl.LeastSquares(**builtin_options))
    expected = dl.simulate(method, builtin_problem, NETWORK, 10, 2, metrics=METRICS)
    columns = ["loss", "gap", *METRICS]
    np.testing.assert_allclose(actual[columns], expected[columns], atol=1e-10)


def test_penalty_without_value_warns_and_has_no_suboptimality():
    with pytest.warns(dl.RunWarning, match="the loss omits a term"):
        problem = make_problem(L1WithoutValue())
    np.testing.assert_allclose(problem.optimum.x, make_problem(None, l1=0.2).optimum.x, atol=1e-10)
    with pytest.raises(dl.InputError, match=r"no method value\(x\)"):
        dl.simulate(dl.DGD(0.1), problem, NETWORK, 1, metrics=METRICS)


def test_nonconvex_set_runs_but_has_no_optimum():
    problem = make_problem(Sphere())
    assert dl.simulate(dl.CentralizedSGD(0.3, None), problem, NETWORK, 100).gap.iloc[-1] < 1e-20
    with pytest.raises(dl.InputError, match="not convex"):
        _ = problem.optimum


@dataclass(frozen=True)
class L1OnlyMethod:
    step: float

    def iterate(self, x, oracle, network):
        while True:
            x = network.mix(x) - self.step * (oracle.full(x) + oracle.l1 * np.sign(x))
            yield x


def test_method_that_ignores_constraint_is_rejected():
    objective = dl.LeastSquares(constraint=dl.L2Ball())
    for method in dl.FedAvg(0.1), dl.SGP(0.1), released.DGET(0.1):
        with pytest.raises(dl.InputError, match=r"would ignore the objective's constraint.*PSGD.*FedMiD"):
            check_objective_support(method, objective)
    with pytest.raises(dl.InputError, match="would ignore the objective's l1 term or constraint"):
        dl.simulate(L1OnlyMethod(0.1), dl.Problem(SHARDS, objective), NETWORK, 3)


@dataclass(frozen=True)
class PeriodicProxMethod:
    step: float

    def iterate(self, x, oracle, network):
        for iteration in count(1):
            x = network.mix(x) - self.step * oracle.full(x)
            x = x if iteration % 50 else oracle.prox(x, 50 * self.step)
            yield x


def test_unsupported_user_method_is_rejected_without_data():
    objective = dl.LeastSquares(constraint=dl.Box([0, 0]))
    check_problem_support(PeriodicProxMethod(0.1), objective, "size", NETWORK)
    check_problem_support(L1OnlyMethod(0.1), dl.LeastSquares(l1=1), "equal", NETWORK)
    with pytest.raises(dl.InputError, match="L1OnlyMethod would ignore"):
        check_problem_support(L1OnlyMethod(0.1), objective, "equal", NETWORK)
    with pytest.raises(dl.InputError, match="DADAM would ignore node_weights"):
        check_problem_support(dl.DADAM(0.1), objective, "size", NETWORK)


class ClassAttributeConstraint(dl.LeastSquares):
    constraint = dl.L2Ball(2.0)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: dl.L2Ball(0), "radius must be a positive"),
        (lambda: dl.Simplex(np.nan), "total must be a positive"),
        (lambda: dl.Box(), "needs `lower`"),
        (lambda: dl.Box(1, [2, 0]), "lower = 1 and upper = 0"),
        (lambda: dl.Box([0, 0], [1, 1, 1]), "same length"),
        (lambda: make_problem(dl.Box([0, 0])), "2 parameters, but x has 5"),
        (lambda: make_problem(dl.Simplex), "must be an instance"),
        (lambda: make_problem(dl.Simplex(), l1=1), "constant there"),
        (lambda: make_problem(UserBall(), l1=1), "their sum is unknown"),
        (lambda: make_problem(ScalarMap()), r"shape \(5,\), not the shape \(\)"),
        (lambda: make_problem(CoupledBall()), "depends on the others"),
        (ClassAttributeConstraint, "would be ignored"),
        (
            lambda: dl.Oracle(make_problem(dl.L2Ball()), [0]).prox(np.ones((1, 4, 5)), np.ones(5)),
            "per feature",
        ),
    ],
)
def test_invalid_constraint_is_rejected(build, message):
    with pytest.raises(dl.InputError, match=message):
        build()
