"""Both sides of the identities (32)–(36), Lemmas 1 to 5 and (63), from a method's simulated x, y and v."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import networkx as nx
import numpy as np

from dgetlab.core.arrays import Floats
from dgetlab.core.costs import CostCounter
from dgetlab.data.builtin import synthetic
from dgetlab.data.partition import partition
from dgetlab.methods.base import Method
from dgetlab.methods.dget import DGET, OnlineDGET
from dgetlab.methods.tracking import GNSD
from dgetlab.network.topology import Network
from dgetlab.papers.dget.theory.averages import ExperimentSetup
from dgetlab.papers.dget.theory.constants import L, TheoremConstants, find_best_constants, get_constants
from dgetlab.papers.dget.theory.controls import Fault, FaultyDGET
from dgetlab.papers.dget.theory.instances import (
    make_complete_graph_setup,
    make_least_squares,
    make_signed_quadratic,
)
from dgetlab.papers.dget.theory.measurements import Estimate, MeasurementRow, estimate_mean, estimate_ratio
from dgetlab.papers.dget.theory.models import ArrayLogistic
from dgetlab.papers.dget.theory.real_data import compute_smoothness
from dgetlab.problem.objectives import Logistic
from dgetlab.problem.oracle import Oracle
from dgetlab.problem.problem import Problem

BATCH = 16  # b, and also q
ITERATIONS = 96
SEED_COUNT = 4000
ROUNDING_TOLERANCE = 1e-12
# These hold for every seed, and the other statements in expectation.
PATHWISE_STATEMENTS = ("Lemma 3 (18)", "Lemma 3 (19)", "Inequality (63)")


class Trajectory(NamedTuple):
    """x^r for r ≤ T, and y^r, v^r and ∇f(x^r) for r < T, each of shape (iterations, seeds, nodes, features)."""

    setup: ExperimentSetup
    x: Floats
    y: Floats
    v: Floats
    gradient: Floats


class Inequality(NamedTuple):
    """The statement `left` ≤ `right`. Both have the shape (iterations, seeds)."""

    left: Floats
    right: Floats


class RunCase(NamedTuple):
    """A method, and the statements that are measured on it."""

    name: str
    method: Method
    statements: list[str]


def run_experiment() -> Iterator[MeasurementRow]:
    yield from _measure_identities_and_inequality_63()
    yield from _measure_lemmas_1_to_4()
    yield from _measure_lemma_5()


def record_trajectory(method: Method, setup: ExperimentSetup, iterations: int = ITERATIONS) -> Trajectory:
    """Run `method`, which must yield y and v as extras."""
    xs = []
    ys = []
    vs = []
    for r, (x, extras) in enumerate(islice(setup.run_method(method, CostCounter()), iterations + 1)):
        xs.append(x.copy())
        if r > 0:
            ys.append(extras["y"].copy())
            vs.append(extras["v"].copy())
    gradients = [setup.problem.gradient(x) for x in xs[:-1]]
    return Trajectory(setup, np.array(xs), np.array(ys), np.array(vs), np.array(gradients))


def compute_identity_errors(trajectory: Trajectory, alpha: float, b: int) -> dict[str, float]:
    """Return the largest absolute error of each identity, by its equation number, for q = b."""
    x = trajectory.x.mean(axis=2)
    y = trajectory.y.mean(axis=2)
    v = trajectory.v.mean(axis=2)
    gradient = trajectory.gradient.mean(axis=2)
    inner_iterations = np.array([r for r in range(len(y)) if r % b])
    oracle = Oracle(trajectory.setup.problem, trajectory.setup.seeds)  # the same seeds repeat the run's draws
    corrections = []
    for r in inner_iterations:
        rows = oracle.draw(b)
        difference = oracle.sampled(trajectory.x[r], rows=rows) - oracle.sampled(
            trajectory.x[r - 1], rows=rows
        )
        corrections.append(difference.mean(axis=1))
    v_changes = v[inner_iterations] - v[inner_iterations - 1]
    errors = {
        "(32)": x[1:] - (x[:-1] - alpha * y),
        "(33)": (v - gradient)[::b],
        "(34)": (y - v)[::b],
        "(35)": v_changes - corrections,
        "(36)": y[inner_iterations] - y[inner_iterations - 1] - v_changes,
    }
    return {equation: abs(error).max() for equation, error in errors.items()}


def evaluate_inequalities(
    trajectory: Trajectory, constants: TheoremConstants, b: int
) -> dict[str, Inequality]:
    """Evaluate Lemmas 1 to 4 and (63) at every r, for q = b and exact refreshes.

    Terms are moved so that neither side is negative, given that 0 is a lower bound of f.
    """
    setup, x, y, v, gradient = trajectory
    alpha = constants.alpha
    m = constants.m
    L2 = constants.L**2
    contraction = (1 + constants.beta) * constants.eta**2
    c1, c2, c3 = constants.descent_coefficients

    mean_x = x.mean(axis=2, keepdims=True)
    evaluations = [setup.problem.evaluate(np.broadcast_to(point, x.shape[1:])) for point in mean_x]
    f = np.array([losses for losses, _ in evaluations]).mean(axis=2)
    gradient_at_mean = np.array([gradients for _, gradients in evaluations]).mean(axis=2)
    mean_gradient = gradient.mean(axis=2)

    # Squared norms: of x − 1x̄ and y − 1ȳ, of ȳ, and of the changes in x and v.
    all_x_errors = _sum_squares(x - mean_x)
    x_error = all_x_errors[:-1]
    y_error = _sum_squares(y - y.mean(axis=2, keepdims=True))
    mean_y_norm = _sum_squares(y.mean(axis=2))
    x_change = _sum_squares(np.diff(x, axis=0))
    v_change = _sum_squares(np.diff(v, axis=0))
    x_change_bound = 8 * x_error + 4 * alpha**2 * y_error + 4 * alpha**2 * m * mean_y_norm  # (46)
    potential = f[:-1] + (x_error + alpha * y_error) / m

    def accumulate_within_epochs(terms: Floats) -> Floats:
        return terms.reshape(-1, b, terms.shape[1]).cumsum(axis=1).reshape(terms.shape)

    def accumulate(terms: Floats) -> Floats:
        return terms.cumsum(axis=0)

    return {
        "Lemma 1 (14)": Inequality(
            _sum_squares(y.mean(axis=2) - mean_gradient),
            L2 / (m * b) * accumulate_within_epochs(x_change_bound),
        ),
        "Lemma 1 (15)": Inequality(_sum_squares(v - gradient), L2 / b * accumulate_within_epochs(x_change)),
        "Lemma 2": Inequality(
            (alpha / 2 - alpha**2 * constants.L / 2 - 4 * alpha**3 * L2) * accumulate(mean_y_norm) + f[1:],
            f[0] + accumulate(9 * alpha * L2 * x_error + 4 * alpha**3 * L2 * y_error) / m,
        ),
        "Lemma 3 (18)": Inequality(
            all_x_errors[1:], contraction * x_error + constants.k * alpha**2 * y_error
        ),
        "Lemma 3 (19)": Inequality(y_error[1:], contraction * y_error[:-1] + constants.k * v_change),
        "Lemma 3 (21)": Inequality(accumulate(v_change), 6 * L2 * accumulate(x_change_bound[:-1])),
        "Lemma 4": Inequality(
            accumulate(c1 * mean_y_norm + (c2 * x_error + c3 * y_error) / m)[:-1] + potential[1:],
            np.broadcast_to(potential[0], v_change.shape),
        ),
        "Inequality (63)": Inequality(
            _sum_squares(gradient_at_mean[:-1]), 2 * L2 / m * x_error + 2 * _sum_squares(mean_gradient)
        ),
    }


def _measure_identities_and_inequality_63() -> Iterator[MeasurementRow]:
    problem = Problem(partition(synthetic(400, 5), 4), ArrayLogistic(penalty=Logistic.penalty))
    network = Network(nx.path_graph(4))
    setup = ExperimentSetup(problem, network, np.random.default_rng(0).standard_normal((4, 5)), range(8))
    step = 0.1
    dget = DGET(step, BATCH, BATCH)

    def make_control(fault: Fault, equations: list[str]) -> RunCase:
        return RunCase(fault, FaultyDGET(step, BATCH, BATCH, fault), equations)

    cases = [
        RunCase("D-GET", dget, ["(32)", "(33)", "(34)", "(35)", "(36)"]),
        RunCase("a sampled refresh", OnlineDGET(step, BATCH, BATCH**2, BATCH), ["(33)"]),
        make_control("weights that lose the mean", ["(32)", "(36)"]),
        make_control("y⁰ = 0", ["(34)"]),
        make_control("a difference of two separate batches", ["(35)"]),
    ]
    for case in cases:
        errors = compute_identity_errors(record_trajectory(case.method, setup), step, BATCH)
        for equation in case.statements:
            error = Estimate.from_exact(errors[equation])
            yield MeasurementRow("lemma", case.name, error, ROUNDING_TOLERANCE, note=f"Identity {equation}")
    constants = find_best_constants(compute_smoothness(problem), network.eta, 4)
    inequalities = evaluate_inequalities(record_trajectory(dget, setup), constants, BATCH)
    yield _measure_ratio("Inequality (63)", "D-GET", inequalities)


def _measure_lemmas_1_to_4() -> Iterator[MeasurementRow]:
    constants = get_constants()
    step = constants.alpha
    setup = make_complete_graph_setup(make_signed_quadratic(2, BATCH**2, L / 100), range(SEED_COUNT))
    controls = [
        RunCase("a batch of one row", DGET(step, 1, BATCH), ["Lemma 1 (14)"]),
        RunCase("half the batch", DGET(step, BATCH // 2, BATCH), ["Lemma 1 (15)"]),
        RunCase("GNSD's fresh batch of one row", GNSD(step, 1), ["Lemma 2", "Lemma 3 (21)", "Lemma 4"]),
        RunCase("no mixing", FaultyDGET(step, BATCH, BATCH, "no mixing"), ["Lemma 3 (18)", "Lemma 3 (19)"]),
    ]
    dget_trajectory = record_trajectory(DGET(step, BATCH, BATCH), setup)
    dget_inequalities = evaluate_inequalities(dget_trajectory, constants, BATCH)
    for control in controls:
        control_inequalities = evaluate_inequalities(
            record_trajectory(control.method, setup), constants, BATCH
        )
        for statement in control.statements:
            yield _measure_ratio(statement, "D-GET", dget_inequalities)
            yield _measure_ratio(statement, control.name, control_inequalities)


def _measure_lemma_5() -> Iterator[MeasurementRow]:
    # The nodes have the variances σ² = L and σ²/4. With equal variances, the bound on v would be an equality.
    setup = make_complete_graph_setup(make_least_squares(np.array([[1, -1], [0.5, -0.5]])), range(SEED_COUNT))
    for name, refresh_batch in ("D-GET", BATCH**2), ("a quarter of the refresh batch", BATCH**2 // 4):
        method = OnlineDGET(get_constants().alpha, BATCH, refresh_batch, BATCH)
        trajectory = record_trajectory(method, setup, iterations=1)
        errors = {
            "ȳ": _sum_squares((trajectory.y - trajectory.gradient).mean(axis=2)),
            "v": _sum_squares(trajectory.v - trajectory.gradient) / 2,
        }
        for symbol, error in errors.items():
            ratio = estimate_mean(error[0]).divide(L / BATCH**2)
            yield MeasurementRow("lemma", name, ratio, bound=1, note=f"Lemma 5 for {symbol}")


def _measure_ratio(statement: str, method_name: str, inequalities: dict[str, Inequality]) -> MeasurementRow:
    """Measure left / right: its maximum for a pathwise statement, and else that of the means at one iteration."""
    left, right = inequalities[statement]
    if statement in PATHWISE_STATEMENTS:
        is_above_rounding = right > ROUNDING_TOLERANCE * right.max()
        ratio = Estimate.from_exact((left[is_above_rounding] / right[is_above_rounding]).max())
    else:
        r = (
            BATCH - 1 if statement.startswith("Lemma 1") else -1
        )  # the error is largest at the end of an epoch
        ratio = estimate_ratio(left[r], right[r])
    return MeasurementRow("lemma", method_name, ratio, bound=1, note=statement)


def _sum_squares(array: Floats) -> Floats:
    """Return the squared norm over all axes after the first two."""
    return np.square(array).reshape(*array.shape[:2], -1).sum(axis=2)
