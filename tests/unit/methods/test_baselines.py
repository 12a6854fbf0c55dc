"""The baseline methods, tested by identities between them and by their limits on a heterogeneous problem."""

import networkx as nx
import numpy as np
import pytest

import dgetlab as dl
from dgetlab.methods import METHODS
from dgetlab.methods.accelerated import apply_polynomial, compute_chebyshev_momenta
from helpers.method_cases import (
    COMPLETE_NETWORK,
    HETEROGENEOUS_PROBLEM,
    MESSAGE_BITS,
    OPTIMUM,
    PATH_NETWORK,
    PROBLEM,
    SEED,
    START,
    STEP,
    J,
    T,
    W,
    assert_close,
    compute_full_gradient,
    make_batch_gradient,
    run_method,
)
from helpers.reference import (
    compute_reference_gradient,
    make_path_network,
    make_small_problem,
    simulate_final_iterates,
)

IDENTITY = np.eye(4)
ADJACENCY = nx.to_numpy_array(nx.path_graph(4))
LAPLACIAN = np.diag(ADJACENCY.sum(axis=1)) - ADJACENCY


def run_reference_extra(w, v, step):
    previous = START
    x = w @ START - step * compute_full_gradient(START)
    for _ in range(T - 1):
        gradient_change = compute_full_gradient(x) - compute_full_gradient(previous)
        previous, x = x, (IDENTITY + w) @ x - v @ previous - step * gradient_change
    return x


def run_reference_d2(w, estimate_gradient=compute_full_gradient):
    g = estimate_gradient(START)
    previous = START
    x = w @ (START - STEP * g)
    for _ in range(T - 1):
        previous_g = g
        g = estimate_gradient(x)
        previous, x = x, w @ (2 * x - previous - STEP * (g - previous_g))
    return x


def run_reference_tracking(w, estimate_gradient, x=START):
    v = estimate_gradient(x)
    y = w @ v
    for _ in range(T):
        x = w @ (x - STEP * y)
        previous_v = v
        v = estimate_gradient(x)
        y = w @ (y + v - previous_v)
    return x


def run_reference_descent(estimate_gradient):
    x = np.tile(START[0], (4, 1))
    for _ in range(T):
        x = x - STEP * estimate_gradient(x).mean(axis=0)
    return x


def test_dgd_equals_extra_with_v_equal_to_w():
    assert_close(run_method(dl.DGD(STEP)), run_reference_extra(W, W, STEP))


def test_extra_matches_reference_recursion():
    assert_close(run_method(dl.EXTRA(STEP)), run_reference_extra(W, (IDENTITY + W) / 2, STEP))


def test_diging_equals_dget_with_epoch_one_and_extra():
    assert_close(run_method(dl.DIGing(STEP)), run_method(dl.DGET(STEP, epoch=1)))
    consensus_start = np.tile(START[0], (4, 1))
    previous = consensus_start
    x = consensus_start - STEP * compute_full_gradient(consensus_start)
    for _ in range(T - 1):
        gradient_change = compute_full_gradient(x) - compute_full_gradient(previous)
        previous, x = x, 2 * W @ x - W @ W @ previous - STEP * gradient_change
    assert_close(run_method(dl.DIGing(STEP), start=consensus_start), x)


def test_exact_diffusion_equals_d2_with_lazy_weights():
    assert_close(run_method(dl.ExactDiffusion(STEP)), run_reference_d2((IDENTITY + W) / 2))


def test_nids_skips_mixing_in_first_step():
    previous = START
    x = START - STEP * compute_full_gradient(START)
    for _ in range(T - 1):
        gradient_change = compute_full_gradient(x) - compute_full_gradient(previous)
        previous, x = x, (IDENTITY + W) / 2 @ (2 * x - previous - STEP * gradient_change)
    assert_close(run_method(dl.NIDS(STEP)), x)


def test_prox_gpda_equals_extra_with_random_walk_matrix():
    degrees = ADJACENCY.sum(axis=1)[:, None]
    random_walk_matrix = ADJACENCY / degrees
    steps = STEP * degrees.mean() / degrees
    # Their first steps agree only from consensus, so compare the two-step recursions.
    x = [
        simulate_final_iterates(dl.ProxGPDA(STEP), PROBLEM, PATH_NETWORK, t, start=START)[0]
        for t in (0, 1, 5, 6, 7)
    ]
    lazy_matrix = (IDENTITY + random_walk_matrix) / 2
    assert_close(x[1], lazy_matrix @ x[0] - steps * compute_full_gradient(x[0]))
    gradient_change = compute_full_gradient(x[3]) - compute_full_gradient(x[2])
    assert_close(x[4], 2 * lazy_matrix @ x[3] - lazy_matrix @ x[2] - steps * gradient_change)


def test_xfilter_with_exact_solve_equals_d2():
    actual = run_method(dl.XFilter(STEP, coupling=1.5, rounds=60))
    expected = run_reference_d2(np.linalg.inv(IDENTITY + 1.5 * LAPLACIAN))
    assert_close(actual, expected)


def test_d2_matches_reference_and_centralized_sgd():
    assert_close(run_method(dl.D2(STEP, 3)), run_reference_d2(W, make_batch_gradient(3)))
    actual = run_method(dl.D2(STEP, 3), COMPLETE_NETWORK, start=START[0])
    expected = run_reference_descent(make_batch_gradient(3))
    assert_close(actual, expected)


def test_d2_mixes_lazily_at_eigenvalue_minus_one_third():
    ring = dl.Network(nx.cycle_graph(4))
    actual = run_method(dl.D2(STEP, 3), ring)
    expected = run_reference_d2((IDENTITY + ring.weights.toarray()) / 2, make_batch_gradient(3))
    assert_close(actual, expected)


def test_d_spider_reduces_to_d2():
    actual = run_method(dl.DSpiderSFO(STEP, 2, refresh_batch=5, epoch=1))
    expected = run_reference_d2(W, make_batch_gradient(5))
    assert_close(actual, expected)
    single_row_problem = make_small_problem(rows=4)
    actual = run_method(dl.DSpiderSFO(STEP, 2, 5, epoch=4), problem=single_row_problem)
    expected = run_method(dl.D2(STEP, 1), problem=single_row_problem)
    assert_close(actual, expected)


def test_gt_saga_with_single_row_shards_equals_tracking():
    problem = make_small_problem(rows=4)
    actual = run_method(dl.GTSAGA(STEP, 2), problem=problem)
    expected = run_reference_tracking(W, lambda x: compute_reference_gradient(problem, x))
    assert_close(actual, expected)


def test_gt_saga_matches_reference_gradient_table():
    problem = make_small_problem(objective=dl.Robust())
    oracle = dl.Oracle(problem, [SEED])
    table = [
        np.array([compute_reference_gradient(problem, START, [[min(j, 14)]] * 4)[i] for j in range(15)])
        for i in range(4)
    ]
    table[0] = np.vstack([table[0], compute_reference_gradient(problem, START, [[15], [0], [0], [0]])[0]])

    def estimate_gradient(x):
        if x is START:
            return compute_reference_gradient(problem, x)
        rows = oracle.draw(6)[0]
        row_gradients = np.array([compute_reference_gradient(problem, x, rows[:, [k]]) for k in range(6)])
        v = np.array(
            [(row_gradients[:, i] - table[i][rows[i]]).mean(axis=0) + table[i].mean(axis=0) for i in range(4)]
        )
        for i in range(4):
            table[i][rows[i]] = row_gradients[:, i]
        return v

    actual = run_method(dl.GTSAGA(STEP, 6), problem=problem)
    expected = run_reference_tracking(W, estimate_gradient)
    assert_close(actual, expected)


def test_gt_hsgd_reduces_to_gradient_tracking():
    actual = run_method(dl.GTHSGD(STEP, 3, beta=1, first_batch=3))
    expected = run_reference_tracking(W, make_batch_gradient(3))
    assert_close(actual, expected)
    problem = make_small_problem(rows=4)
    actual = run_method(dl.GTHSGD(STEP, 2, beta=0.3), problem=problem)
    expected = run_reference_tracking(W, lambda x: compute_reference_gradient(problem, x))
    assert_close(actual, expected)


def test_destress_with_exact_mixing_equals_gradient_descent():
    problem = make_small_problem(rows=4)
    actual = run_method(dl.DESTRESS(STEP, 1, epoch=5), COMPLETE_NETWORK, problem, START[0])
    assert_close(actual, run_reference_descent(lambda x: compute_reference_gradient(problem, x)))


def test_dearest_with_certain_refresh_equals_heavy_ball_tracking():
    lazy_weights = (IDENTITY + W) / 2
    rho = np.sqrt(1 - np.linalg.norm(lazy_weights - J, 2) ** 2)
    e = (1 - rho) / (1 + rho)
    previous = IDENTITY
    m = IDENTITY
    for _ in range(3):
        previous, m = m, (1 + e) * lazy_weights @ m - e * previous
    actual = run_method(dl.DEAREST(STEP, probability=1, rounds=3))
    expected = run_reference_tracking(m, compute_full_gradient)
    assert_close(actual, expected)


def test_chebyshev_mixing_matches_polynomial_and_counts_rounds():
    channel = dl.Channel(PATH_NETWORK, [0])
    eigenvalues, eigenvectors = np.linalg.eigh(W)
    polynomial = np.polynomial.Chebyshev.basis(5)
    eta = PATH_NETWORK.eta
    scaled_eigenvalues = polynomial(eigenvalues / eta) / polynomial(1 / eta)
    expected = eigenvectors * scaled_eigenvalues @ eigenvectors.T @ START
    assert_close(apply_polynomial(channel.mix, START[None], compute_chebyshev_momenta(eta, 5))[0], expected)
    assert channel.costs.rounds == 5


@pytest.mark.parametrize(
    ("method", "samples", "gradients", "rounds", "vector_count"),
    [
        *[
            (method(STEP), 61 * T, 61 * T, T, T)
            for method in (dl.DGD, dl.EXTRA, dl.ExactDiffusion, dl.ProxGPDA)
        ],
        (dl.NIDS(STEP), 61 * T, 61 * T, T - 1, T - 1),
        (dl.XFilter(STEP, rounds=4), 61 * T, 61 * T, 4 * T, 4 * T),
        (dl.D2(STEP, 3), 12 * T, 12 * T, T, T),
        (dl.GTSAGA(STEP, 3), 61 + 12 * (T - 1), 61 + 12 * (T - 1), 2 * T, 2 * T),
        (dl.GTHSGD(STEP, 3, first_batch=5), 20 + 12 * (T - 1), 20 + 24 * (T - 1), 2 * T, 2 * T),
        (dl.DESTRESS(STEP, 3, 4, 2, 5), 3 * 61 + 9 * 12, 3 * 61 + 9 * 24, 15 + 2 * 21, 15 + 2 * 21),
        (dl.DEAREST(STEP, 3, 1e-12, 2), 61 + 12 * (T - 1), 61 + 24 * (T - 1), 4 * T, 4 * T),
        (dl.DEAREST(STEP, 3, 1, 2), 61 * T, 61 * T, 4 * T, 4 * T),
    ],
)
def test_costs_match_closed_form_counts(method, samples, gradients, rounds, vector_count):
    last_record = dl.simulate(method, PROBLEM, PATH_NETWORK, T).iloc[-1]
    actual = last_record[["samples", "gradients", "rounds", "bits"]].tolist()
    assert actual == [samples, gradients, rounds, vector_count * 6 * MESSAGE_BITS]


BIASED_METHODS = ["DGD", "PSGD", "SGP", "ChocoSGD"]
STOCHASTIC_METHODS = ["OnlineDGET", "GNSD", "D2", "DSpiderSFO", "GTHSGD", "BEER"]
LOCAL_METHODS = list(METHODS)[list(METHODS).index("LocalSGD") :]  # tested in test_local_methods.py


@pytest.mark.parametrize("name", [name for name in METHODS if name not in BIASED_METHODS + LOCAL_METHODS])
def test_default_settings_converge_on_heterogeneous_problem(name):
    seeds = range(40 if name in STOCHASTIC_METHODS else 1)
    x = simulate_final_iterates(METHODS[name](0.03), HETEROGENEOUS_PROBLEM, PATH_NETWORK, 1500, seeds)
    assert abs(x.mean(axis=0) - OPTIMUM).max() < (6e-3 if name in STOCHASTIC_METHODS else 1e-9)


def test_dgd_converges_to_biased_fixed_point():
    x = simulate_final_iterates(dl.DGD(0.03), HETEROGENEOUS_PROBLEM, PATH_NETWORK, 1500)[0]
    assert_close((IDENTITY - W) @ x + 0.03 * compute_reference_gradient(HETEROGENEOUS_PROBLEM, x), 0)
    assert abs(x - OPTIMUM).max() > 1e-2


@pytest.mark.parametrize("name", METHODS)
def test_every_method_runs_on_single_node(name):
    trace = dl.simulate(METHODS[name](0.1), make_small_problem(nodes=1), make_path_network(1), 200)
    assert trace.gap.iloc[-1] < trace.gap.iloc[0] / 3
    assert (trace.bits.iloc[-1] > 0) == ("server_rounds" in trace)


def test_violated_requirement_error_lists_compatible_methods():
    asymmetric_network = dl.Network(nx.cycle_graph(4), (IDENTITY + np.roll(IDENTITY, 1, axis=1)) / 2)
    with pytest.raises(dl.InputError, match=r"EXTRA needs symmetric weights: use .*DGET.*PushPull"):
        run_method(dl.EXTRA(STEP), asymmetric_network)


def test_dearest_default_refresh_probability_matches_formula():
    sample_counts = dl.simulate(dl.DEAREST(0.01, 4), PROBLEM, PATH_NETWORK, 201, 40, record=[201]).samples
    refresh_counts = (sample_counts - 61 - 200 * 16) / (61 - 16)
    assert refresh_counts.mean() / 200 == pytest.approx(4 / (16 + 4), abs=0.015)
