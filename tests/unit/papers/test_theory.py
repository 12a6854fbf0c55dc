"""The theory's constants, exact recursions, estimators and verdicts, each against an independent derivation."""

from itertools import islice

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import sympy

import dgetlab as dl
from dgetlab.core.costs import CostCounter
from dgetlab.papers.dget.theory import exact, lemmas, real_data, search, theorem_1
from dgetlab.papers.dget.theory.averages import ExperimentSetup, simulate_gap_sums
from dgetlab.papers.dget.theory.checks import BoundCheck, summarize_verdicts, tabulate_verdicts
from dgetlab.papers.dget.theory.constants import L, TheoremConstants, find_best_constants, get_constants
from dgetlab.papers.dget.theory.instances import (
    make_complete_graph_setup,
    make_least_squares,
    make_signed_quadratic,
)
from dgetlab.papers.dget.theory.measurements import (
    Estimate,
    estimate_exponent,
    estimate_means,
    estimate_ratio,
)
from dgetlab.papers.dget.theory.models import ArrayLogistic
from dgetlab.problem.oracle import Oracle
from helpers.reference import (
    compute_reference_gradient,
    get_node_rows,
    make_node_starts,
    make_path_network,
    make_small_problem,
    simulate_final_iterates,
)

TWO_NODE_MODES = exact.Modes.from_complete_graph(2)


def test_constants_match_lemma_4_and_theorem_1():
    alpha = 0.003
    smoothness = 0.7
    eta = 0.5
    beta = 1.5
    m = 5
    k = 1 + 1 / beta
    L2 = smoothness**2
    c1 = alpha / 2 - alpha**2 * smoothness / 2 - 4 * alpha**3 * L2 - 24 * k * alpha**3 * L2
    c2 = 1 - (1 + beta) * eta**2 - 48 * k * alpha * L2 - 9 * alpha * L2
    c3 = alpha - alpha * (1 + beta) * eta**2 - k * alpha**2 - 24 * k * alpha**3 * L2 - 4 * alpha**3 * L2
    terms = [(8 * alpha**2 * L2 + 2) / c1, (16 * L2 + 1) / c2, 8 * alpha**2 * L2 / c3]
    expected = [c1, c2, c3, terms[0] + terms[1] / m + terms[2] / m, max(terms)]

    constants = TheoremConstants(smoothness, eta, m, alpha, beta)
    actual = [*constants.descent_coefficients, constants.printed_c0, constants.repaired_c0]
    assert actual == pytest.approx(expected, rel=1e-12)
    assert constants.is_admissible
    assert not TheoremConstants(smoothness, eta, m, 0.1, beta).is_admissible


def test_best_steps_match_an_independent_search():
    ring_constants = find_best_constants(0.27, dl.Network(nx.cycle_graph(5)).eta, 5)
    assert 91 < ring_constants.printed_c0 <= 92.5
    # C0 is flat around its minimum, so the step has a wide tolerance.
    assert ring_constants.alpha == pytest.approx(0.049, rel=0.05)
    assert find_best_constants(3.52, make_path_network(10).eta, 10).alpha == pytest.approx(1.8e-6, rel=0.03)


def test_constants_follow_symbolically_from_lemmas_2_and_3():
    alpha, smoothness, eta, beta, m = sympy.symbols("alpha L eta beta m", positive=True)
    # The sums over time of ‖ȳ‖², of ‖x − 1x̄‖²/m and of ‖y − 1ȳ‖²/m.
    sums = sympy.symbols("mean_y_norm x_error y_error")
    mean_y_norm, x_error, y_error = sums
    k = 1 + 1 / beta
    contraction = (1 + beta) * eta**2
    x_change = 8 * x_error + 4 * alpha**2 * y_error + 4 * alpha**2 * mean_y_norm  # (46), over m
    estimate_error = smoothness**2 * x_change  # Lemma 1 (14), summed with q = b
    loss_change = (  # Lemma 2
        -(alpha / 2 - alpha**2 * smoothness / 2) * mean_y_norm
        + alpha * smoothness**2 * x_error
        + alpha * estimate_error
    )
    x_error_change = (contraction - 1) * x_error + k * alpha**2 * y_error  # (18)
    y_error_change = (contraction - 1) * y_error + k * 6 * smoothness**2 * x_change  # (19) with (21)
    potential_decrease = sympy.expand(-(loss_change + x_error_change + alpha * y_error_change))
    gap = sympy.expand(2 * mean_y_norm + 2 * estimate_error + x_error)

    constants = TheoremConstants(smoothness, eta, m, alpha, beta)
    for symbol, coefficient, c0_term in zip(
        sums, constants.descent_coefficients, constants._c0_terms, strict=True
    ):
        assert sympy.simplify(potential_decrease.coeff(symbol) - coefficient) == 0
        expected_term = gap.coeff(symbol) / potential_decrease.coeff(symbol)
        assert sympy.simplify(expected_term - c0_term) == 0
        assert not expected_term.has(m)
    assert sympy.simplify(constants.printed_c0).has(m)


def test_symbolic_step_limits_differ_from_the_printed_k3():
    alpha, smoothness, eta, beta = sympy.symbols("alpha L eta beta", positive=True)
    coefficients = TheoremConstants(smoothness, eta, 2, alpha, beta).descent_coefficients
    k = 1 + 1 / beta
    slack = 1 - (1 + beta) * eta**2
    denominator = 48 * k * smoothness**2 + 8 * smoothness**2
    printed_limits = [
        (-smoothness / 2 + sympy.sqrt((smoothness / 2) ** 2 + denominator)) / denominator,
        slack / (48 * k * smoothness**2 + 9 * smoothness**2),
        (-k + sympy.sqrt(k**2 + 4 * slack * (24 * k + 4 * smoothness**2))) / denominator,
    ]
    residuals = [
        sympy.simplify(coefficient.subs(alpha, limit))
        for coefficient, limit in zip(coefficients, printed_limits, strict=True)
    ]
    assert [residual == 0 for residual in residuals] == [True, True, False]

    for smoothness_value in (0.1, 1, 3):
        point = {smoothness: smoothness_value, eta: 0.5, beta: 1.5}
        roots = [float(max(sympy.solve(coefficient.subs(point), alpha))) for coefficient in coefficients]
        constants = TheoremConstants(smoothness_value, 0.5, 2, 0.0, 1.5)
        assert constants.step_limits == pytest.approx(roots, rel=1e-9)
        assert constants.printed_k3 == pytest.approx(float(printed_limits[2].subs(point)), rel=1e-9)
        assert np.sign(round(constants.printed_k3 - roots[2], 12)) == np.sign(1 - smoothness_value)


def test_smoothness_follows_from_the_largest_row_norm():
    problem = make_small_problem()
    max_squared_norm = max(row @ row for node in range(4) for row in get_node_rows(problem, node)[0])
    assert real_data.compute_smoothness(problem) == pytest.approx(max_squared_norm / 4 + 0.02)


def test_lemma_sides_match_the_formulas_at_one_iteration():
    problem = make_small_problem()
    network = make_path_network()
    b = 3
    r = 4
    m = 4
    constants = TheoremConstants(L=2.0, eta=0.8, m=m, alpha=0.01, beta=0.3)
    alpha = constants.alpha
    method = dl.DGET(alpha, b, b)
    start = make_node_starts(problem)(3)
    trajectory = lemmas.record_trajectory(method, ExperimentSetup(problem, network, start, [3]), 2 * b)
    x = trajectory.x[:, 0]
    y = trajectory.y[:, 0]
    v = trajectory.v[:, 0]
    np.testing.assert_array_equal(x[r], simulate_final_iterates(method, problem, network, r, start=start)[0])

    x_errors = np.array([np.sum((point - point.mean(axis=0)) ** 2) for point in x])
    y_errors = np.array([np.sum((point - point.mean(axis=0)) ** 2) for point in y])
    mean_y_norms = np.array([np.sum(point.mean(axis=0) ** 2) for point in y])
    v_changes = [np.sum((v[t + 1] - v[t]) ** 2) for t in range(r + 1)]
    f = [problem.evaluate(np.tile(point.mean(axis=0), (1, m, 1)))[0].mean() for point in x]
    potentials = {t: f[t] + (x_errors[t] + alpha * y_errors[t]) / m for t in (0, r + 1)}
    gradient = compute_reference_gradient(problem, x[r])
    gradient_at_mean = compute_reference_gradient(problem, np.tile(x[r].mean(axis=0), (m, 1)))
    epoch = slice(b, r + 1)
    x_error_sum = sum(x_errors[: r + 1])
    y_error_sum = sum(y_errors[: r + 1])
    mean_y_sum = sum(mean_y_norms[: r + 1])
    L2 = constants.L**2
    c1, c2, c3 = constants.descent_coefficients
    expected = {
        "Lemma 1 (14)": (
            np.sum((y[r] - gradient).mean(axis=0) ** 2),
            L2
            / b
            * sum((8 / m * x_errors[:-1] + 4 * alpha**2 / m * y_errors + 4 * alpha**2 * mean_y_norms)[epoch]),
        ),
        "Lemma 1 (15)": (np.sum((v[r] - gradient) ** 2), L2 / b * np.sum((x[4:6] - x[3:5]) ** 2)),
        "Lemma 2": (
            (alpha / 2 - alpha**2 * constants.L / 2 - 4 * alpha**3 * L2) * mean_y_sum + f[r + 1],
            f[0] + 9 * alpha * L2 / m * x_error_sum + 4 * alpha**3 * L2 / m * y_error_sum,
        ),
        "Lemma 3 (18)": (x_errors[r + 1], 1.3 * 0.64 * x_errors[r] + (1 + 1 / 0.3) * alpha**2 * y_errors[r]),
        "Lemma 3 (19)": (y_errors[r + 1], 1.3 * 0.64 * y_errors[r] + (1 + 1 / 0.3) * v_changes[r]),
        "Lemma 3 (21)": (
            sum(v_changes),
            L2 * (48 * x_error_sum + 24 * alpha**2 * (y_error_sum + m * mean_y_sum)),
        ),
        "Lemma 4": (
            c1 * mean_y_sum + c2 * x_error_sum / m + c3 * y_error_sum / m + potentials[r + 1],
            potentials[0],
        ),
        "Inequality (63)": (
            np.sum(gradient_at_mean.mean(axis=0) ** 2),
            2 * L2 / m * x_errors[r] + 2 * np.sum(gradient.mean(axis=0) ** 2),
        ),
    }
    for name, inequality in lemmas.evaluate_inequalities(trajectory, constants, b).items():
        assert [side[r, 0] for side in inequality] == pytest.approx(expected[name], rel=1e-7), name


def compute_reference_gap_sum(W, mu, step, batch, epoch, iterations):
    """Return Σ E gap from the second moments of all nodes' (x, y, e) together, with no use of symmetry."""
    m = len(W)
    x, y, e = np.split(np.eye(3 * m), 3)
    x_change = (W - np.eye(m)) @ x - step * y
    mean_x = x.mean(axis=0)
    start = np.concatenate([np.ones(m), np.full(m, mu), np.zeros(m)])
    moments = np.outer(start, start)
    gap_sum = 0
    for r in range(1, iterations + 2):
        gap_sum += mu**2 * mean_x @ moments @ mean_x + np.trace((x - mean_x) @ moments @ (x - mean_x).T) / m
        is_sampled = r % epoch != 0
        e_next = e * is_sampled
        noise = np.diag(np.diag(x_change @ moments @ x_change.T)) * (L - mu) ** 2 / batch * is_sampled
        update = np.vstack([x + x_change, W @ y + mu * x_change + e_next - e, e_next])
        moments = update @ moments @ update.T + (y + e).T @ noise @ (y + e)
    return gap_sum


@pytest.mark.parametrize("graph", [nx.complete_graph(2), nx.complete_graph(5), nx.cycle_graph(6)])
def test_modal_recursion_equals_the_recursion_over_all_nodes(graph):
    W = dl.Network(graph).weights.toarray()
    modes = exact.Modes.from_weights(W) if len(graph) == 6 else exact.Modes.from_complete_graph(len(graph))
    settings = {"mu": 0.03, "step": 1.5, "batch": 2}
    gap_sum = exact.compute_dget_gap_sum(modes, L, **settings, epoch=7, iterations=30)
    assert gap_sum == pytest.approx(compute_reference_gap_sum(W, **settings, epoch=7, iterations=30))
    recursion = exact.MomentRecursion(modes, L, **settings)
    total_gap = recursion.compute_total_gap(recursion.build_epoch_matrix(7))
    assert total_gap == pytest.approx(compute_reference_gap_sum(W, **settings, epoch=7, iterations=2000))


def test_diverging_moments_give_an_infinite_total_gap():
    recursion = exact.MomentRecursion(TWO_NODE_MODES, L, mu=1e-4, step=np.array([0.1, 5.0]), batch=1)
    assert list(np.isinf(recursion.compute_total_gap(recursion.build_epoch_matrix(64)))) == [False, True]
    W = np.full((2, 2), 0.5)
    assert compute_reference_gap_sum(W, mu=1e-4, step=5.0, batch=1, epoch=64, iterations=2000) > 1e30


@pytest.mark.parametrize("name", ["D-GET", "PSGD", "GNSD"])
def test_simulated_intervals_cover_the_exact_sum_at_nominal_rate(name):
    mu = L / 10
    step = get_constants().alpha
    batch = 16
    methods = {
        "D-GET": dl.DGET(step, batch, batch),
        "PSGD": dl.PSGD(step, batch),
        "GNSD": dl.GNSD(step, batch),
    }
    setup = make_complete_graph_setup(make_signed_quadratic(2, 256, mu), range(32 * 200))
    sums = simulate_gap_sums(methods[name], setup, 150)
    if name == "D-GET":
        exact_sum = exact.compute_dget_gap_sum(TWO_NODE_MODES, L, mu, step, batch, batch, 150)
    else:
        exact_sum = exact.compute_stochastic_gap_sum(name, TWO_NODE_MODES, L, mu, step, batch, 150)
    estimates = estimate_means(sums.gaps[-1].reshape(200, 32))
    assert 0.91 <= np.mean((estimates.low <= exact_sum) & (exact_sum <= estimates.high)) <= 0.99


class CompiledSignedQuadratic(dl.Objective):
    @staticmethod
    def loss(score, label):
        return label * (score - 1) ** 2 / 2

    @staticmethod
    def slope(score, label):
        return label * (score - 1)


@pytest.mark.parametrize("name", ["signed quadratic", "least squares", "logistic"])
def test_numpy_models_match_the_compiled_objectives(name):
    rng = np.random.default_rng(0)
    if name == "logistic":
        problem = dl.Problem(dl.partition(dl.synthetic(30, 5), 3), ArrayLogistic(penalty=0.01))
        objective = dl.Logistic()
    elif name == "least squares":
        problem = make_least_squares(rng.integers(-2, 3, (3, 6)).astype(float))
        objective = dl.LeastSquares()
    else:
        problem = make_signed_quadratic(3, 6, 0.02)
        objective = CompiledSignedQuadratic(l2=0.02)
    x, previous = rng.standard_normal((2, 2, 3, problem.features))

    def evaluate_problem(problem):
        oracle = Oracle(problem, [4, 7])
        mask = np.array([[True, False, True], [False, True, True]])
        masked_results = [oracle.full(x, where=mask), oracle.difference(x, previous, 5, where=mask)]
        return [*problem.evaluate(x), oracle.difference(x, previous, 5, weight=0.5), *masked_results]

    expected_results = evaluate_problem(dl.Problem(problem.shards, objective))
    for actual, expected in zip(evaluate_problem(problem), expected_results, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("stride", [1, 7])
def test_gap_sums_equal_a_loop_over_single_iterates(stride):
    setup = make_complete_graph_setup(make_signed_quadratic(2, 16, 0.01), range(3))
    method = dl.DGET(0.5, 2, 4)
    iterates = islice(setup.run_method(method, CostCounter()), 231)
    gaps = np.array([setup.compute_gap(x) for x, _ in iterates])
    expected = gaps[np.arange(231) // stride * stride].cumsum(axis=0)
    np.testing.assert_allclose(
        simulate_gap_sums(method, setup, 230, stride=stride).gaps, expected, rtol=1e-13
    )


def test_ratio_interval_has_its_nominal_coverage():
    rng = np.random.default_rng(0)
    covered_count = 0
    for _ in range(400):
        denominators = rng.exponential(size=4000)
        ratio = estimate_ratio(denominators * rng.chisquare(1, 4000), denominators)
        covered_count += ratio.low <= 1 <= ratio.high
    assert 0.92 <= covered_count / 400 <= 0.98


def test_gap_sums_and_samples_match_simulate():
    problem = make_small_problem()
    network = make_path_network()
    method = dl.DGET(0.5, 3, 4)
    trace = dl.simulate(method, problem, network, 300, 3, start=np.ones(7), record=range(301))
    means = trace.groupby("iteration")[["gap", "samples"]].mean()
    expected_averages = means.gap.cumsum() / means.index

    sums = simulate_gap_sums(method, ExperimentSetup(problem, network, np.ones(7), range(3)), 300)
    np.testing.assert_allclose(sums.estimate_averages().value, expected_averages[1:])
    target = expected_averages[50] * 1.0001
    assert sums.estimate_rounds(target).value == 50
    assert sums.estimate_samples(target).value == means.samples[50]
    assert sums.estimate_samples(1e-9).value == np.inf


def test_bisection_finds_the_first_iteration_at_the_target():
    def compute_average_gap(t):
        return exact.compute_stochastic_gap_sum("PSGD", TWO_NODE_MODES, L, 0.01, 0.05, 1, t) / t

    recursion = exact.MomentRecursion(TWO_NODE_MODES, L, 0.01, np.array([0.05, 5.0]), 1, state_size=4)
    small_step_iterations, large_step_iterations = exact.find_iterations_to_target("PSGD", recursion, 3e-5)
    t = int(small_step_iterations)
    assert compute_average_gap(t - 1) > 3e-5 >= compute_average_gap(t)
    assert large_step_iterations == np.inf


def test_search_grid_is_indexed_by_epoch_batch_and_step():
    modes = exact.Modes.from_complete_graph(8)
    recursion = exact.MomentRecursion(modes, L, search.CURVATURES, search.STEPS[9], search.BATCHES[2])
    total_gaps = recursion.compute_total_gap(recursion.build_epoch_matrix(search.EPOCHS[5]))
    expected = (total_gaps * 2 / search.CURVATURES).max()
    assert search._compute_rounds_per_difficulty(8)[5, 2, 9] == pytest.approx(expected, rel=1e-6)


def compute_tracking_gap_sum(x, y, curvature, step):
    """Return Σ gap over 100 iterates of exact gradient tracking on two nodes, for the mean loss curvature · x²/2."""
    gap_sum = 0
    for _ in range(100):
        gap_sum += (curvature * x.mean()) ** 2 + x.var()
        previous_x = x
        x = x.mean() - step * y
        y = y.mean() + curvature * (x - previous_x)
    return gap_sum


def test_common_start_example_matches_a_reference_loop():
    constants = get_constants()
    x = np.full(2, 0.1)
    gradients = L * x - np.sqrt(L) * np.array([1, -1])
    gap_sum = compute_tracking_gap_sum(x, gradients, L, constants.alpha)
    *_, printed, repaired, consensus = theorem_1._measure_counterexamples()
    assert consensus.estimate.value == pytest.approx(gap_sum)
    assert consensus.bound == pytest.approx(constants.printed_c0 * L * 0.1**2 / 2)
    assert printed.bound == pytest.approx(constants.printed_c0 * (L * 0.1**2 + 1) / 2)
    assert repaired.bound == pytest.approx(constants.repaired_c0 * (L * 0.1**2 / 2 + constants.alpha * L))
    assert consensus.bound < gap_sum < min(repaired.bound, printed.bound)


def test_separate_start_counterexample_matches_a_reference_loop():
    constants = get_constants()
    mu = L / 100
    x = np.array([1.0, -1.0])
    gap_sum = compute_tracking_gap_sum(x, mu * x, mu, constants.alpha)
    printed, repaired, *_ = theorem_1._measure_counterexamples()
    assert printed.estimate.value == pytest.approx(gap_sum)
    assert printed.bound == pytest.approx(constants.printed_c0 * mu / 2)
    assert repaired.bound == pytest.approx(constants.repaired_c0 * (1 + constants.alpha * mu**2))
    assert printed.bound < gap_sum < repaired.bound


def test_exponent_interval_spans_the_extreme_slopes():
    x = np.array([1, 10, 100])
    measurements = pd.DataFrame({"x": x, "value": x**0.5, "low": x**0.5 / 10, "high": x**0.5 * 10})
    assert estimate_exponent(measurements) == pytest.approx((0.5, -0.5, 1.5))


def make_check(statement, interval, fault=""):
    return BoundCheck(statement, Estimate(np.mean(interval), *interval), fault=fault)


@pytest.mark.parametrize(
    ("interval", "control_interval", "expected"),
    [
        ((0.5, 0.9), (2, 3), "holds"),
        ((0.5, 0.9), (0.9, 3), "uninformative"),
        ((0.5, 0.9), None, "consistent"),
        ((0.5, 1.1), (2, 3), "undecided"),
        ((1.1, 1.2), (2, 3), "fails"),
    ],
)
def test_verdict_depends_on_both_intervals(interval, control_interval, expected):
    controls = [make_check("statement", control_interval, "a fault")] if control_interval else []
    assert tabulate_verdicts([*controls, make_check("statement", interval)]).verdict[0] == expected


@pytest.mark.parametrize(
    ("interval", "expected"), [((0.5, 0.9), "holds"), ((0.5, 1.1), "undecided"), ((1.1, 1.2), "fails")]
)
def test_summary_verdict_concerns_only_the_sample_bound(interval, expected):
    checks = [
        make_check("Corollary 1", interval),
        make_check("Corollary 1", (2, 3), "a fault"),
        make_check("Exponent of the samples in m", (0.5, 0.9)),
        make_check("Lemma 2", (2, 3)),
    ]
    summary = summarize_verdicts(tabulate_verdicts(checks))
    assert summary.verdict == expected
    assert summary.passed_count == (2 if expected == "holds" else 1)
    assert summary.unpassed_verdicts["Lemma 2"] == "fails"
