"""Local, federated and momentum methods, tested by identities, reference loops and limits on heterogeneous nodes."""

import networkx as nx
import numpy as np
import pytest

import dgetlab as dl
from helpers.method_cases import (
    COMPLETE_NETWORK,
    HESSIANS,
    HETEROGENEOUS_PROBLEM,
    LINEAR_TERMS,
    MESSAGE_BITS,
    OPTIMUM,
    PATH_NETWORK,
    PROBLEM,
    SEED,
    J,
    T,
    W,
    assert_close,
    compute_full_gradient,
)
from helpers.reference import compute_reference_gradient, simulate_final_iterates

STEP = 0.1
TAU = 3
X0 = np.tile(np.random.default_rng(SEED).standard_normal(7), (4, 1))  # the default start of SEED
LOCAL_SETTINGS = {"batch": None, "local_steps": TAU}


def run_method(method, network=None):
    return simulate_final_iterates(method, PROBLEM, network or PATH_NETWORK, T, [SEED])[0]


def iterate_update(update, x=X0):
    for _ in range(T):
        x = update(x)
    return x


def run_local_steps(x, correction=lambda u: 0):
    for _ in range(TAU):
        x = x - STEP * (compute_full_gradient(x) + correction(x))
    return x


@pytest.mark.parametrize(
    ("method", "network", "equivalent_method"),
    [
        (dl.FedAvg(STEP, 2, TAU), COMPLETE_NETWORK, dl.LocalSGD(STEP, 2, TAU)),
        (dl.FedAvg(STEP, 2, 1), None, dl.CentralizedSGD(STEP, 2)),
        (dl.FedProx(STEP, 2, TAU, 0.5, mu=0), None, dl.FedAvg(STEP, 2, TAU, 0.5)),
        (dl.FedProx(STEP, 2, 1, mu=3), None, dl.CentralizedSGD(STEP, 2)),
        (dl.SCAFFOLD(STEP, 2, TAU, outer_step=0.7), COMPLETE_NETWORK, dl.KGT(STEP, 2, TAU, outer_step=0.7)),
        (dl.SCAFFOLD(STEP, 2, 1, outer_step=0.5), None, dl.CentralizedSGD(STEP / 2, 2)),
        (
            dl.FedAdam(STEP, 2, TAU, outer_step=0.2, beta1=0, beta2=1, epsilon=0.2),
            None,
            dl.FedAvg(STEP, 2, TAU),
        ),
        (dl.EF21(STEP), None, dl.CentralizedSGD(STEP, None)),
        (dl.Scaffnew(STEP, 2, probability=1), None, dl.CentralizedSGD(STEP, 2)),
        (dl.ProxSkip(STEP, None, probability=1), None, dl.ExactDiffusion(STEP)),
        (dl.KGT(STEP, None, 1), None, dl.NEXT(STEP)),
        (dl.LED(STEP, None, 1), None, dl.ExactDiffusion(STEP)),
        (dl.ADMM(1e13, None, 1, coupling=1 / (3 * STEP)), None, dl.ProxGPDA(STEP)),
        (dl.QuasiGlobalMomentum(STEP, 2, beta=0), None, dl.LocalSGD(STEP, 2, 1)),
        (dl.MomentumTracking(STEP, 2, beta=0), None, dl.GNSD(STEP, 2)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_method_reduces_to_equivalent_method(method, network, equivalent_method):
    assert_close(run_method(method, network), run_method(equivalent_method, network))


def test_local_updates_match_reference_loops():
    actual = run_method(dl.LocalSGD(STEP, **LOCAL_SETTINGS))
    expected = iterate_update(lambda x: W @ run_local_steps(x))
    assert_close(actual, expected)
    actual = run_method(dl.FedProx(STEP, **LOCAL_SETTINGS, mu=2))
    expected = iterate_update(lambda x: J @ run_local_steps(x, lambda u: 2 * (u - x)))
    assert_close(actual, expected)
    actual = run_method(dl.CentralizedSGD(STEP, None))
    expected = iterate_update(lambda x: x - STEP * J @ compute_full_gradient(x))
    assert_close(actual, expected)


def test_led_and_scaffold_match_shared_recursion():
    x = X0
    e = 0
    for _ in range(T):
        u = run_local_steps(x, lambda _, e=e: e)
        x = J @ u
        e = e + (u - J @ u) / (TAU * STEP)
    assert_close(run_method(dl.SCAFFOLD(STEP, **LOCAL_SETTINGS)), x)
    x = X0
    e = 0
    for _ in range(T):
        u = run_local_steps(x, lambda _, e=e: e)
        x = (u + W @ u) / 2
        e = e + (u - x) / (TAU * STEP)
    assert_close(run_method(dl.LED(STEP, **LOCAL_SETTINGS)), x)


def test_fedadam_matches_reference_loop():
    x = X0
    p = 0
    s = 0
    for _ in range(T):
        z = J @ run_local_steps(x) - x
        p = 0.9 * p + 0.1 * z
        s = 0.99 * s + 0.01 * z**2
        x = x + 0.01 * p / (np.sqrt(s) + 1e-3)
    assert_close(run_method(dl.FedAdam(STEP, **LOCAL_SETTINGS)), x)


def test_momentum_methods_match_reference_loops():
    x = X0
    previous = X0
    for _ in range(T):  # the heavy ball
        x, previous = x - STEP * J @ compute_full_gradient(x) + 0.9 * (x - previous), x
    assert_close(run_method(dl.MomentumSGD(STEP, None), COMPLETE_NETWORK), x)
    x = X0
    u = 0
    for _ in range(T):
        previous = x
        x = W @ (x - STEP * (compute_full_gradient(x) + 0.9 * u))
        u = 0.9 * u + 0.1 * (previous - x) / STEP
    assert_close(run_method(dl.QuasiGlobalMomentum(STEP, None)), x)
    x = X0
    u = 0
    e = 0
    for _ in range(T):
        u = 0.9 * u + compute_full_gradient(x)
        x = W @ x - STEP * (u - e)
        e = W @ (e - u) + u
    assert_close(run_method(dl.MomentumTracking(STEP, None)), x)


def test_proxskip_matches_reference_loop_and_round_count():
    oracle = dl.Oracle(PROBLEM, [SEED])
    x = X0
    e = 0
    round_count = 0
    for _ in range(T):
        u = x - STEP * (compute_full_gradient(x) + e)
        is_round = oracle.coin(0.4)[0]
        x = (u + W @ u) / 2 if is_round else u
        round_count += is_round
        e = e + 0.4 * (u - x) / STEP
    trace, final_x = dl.simulate(
        dl.ProxSkip(STEP, None, 0.4), PROBLEM, PATH_NETWORK, T, [5, SEED], return_final=True
    )
    assert_close(final_x[1], x)
    assert 0 < round_count < T
    assert trace[["rounds", "bits"]].iloc[-1].tolist() == [round_count, round_count * 6 * MESSAGE_BITS]


def test_scaffold_with_client_sampling_matches_per_node_loop():
    channel = dl.Channel(PATH_NETWORK, [SEED])
    x = X0[0]
    c = np.zeros(7)
    h = np.zeros((4, 7))
    for _ in range(T):
        updates = []
        h_changes = []
        for node in np.flatnonzero(channel.sample(0.5)[0]):
            u = x
            for _ in range(TAU):
                u = u - STEP * (compute_full_gradient(np.tile(u, (4, 1)))[node] + c - h[node])
            updates.append(u - x)
            h_changes.append((x - u) / (TAU * STEP) - c)
            h[node] += h_changes[-1]
        x = x + np.mean(updates, axis=0)
        c = c + np.sum(h_changes, axis=0) / 4
    assert_close(run_method(dl.SCAFFOLD(STEP, **LOCAL_SETTINGS, participation=0.5)), np.tile(x, (4, 1)))


def simulate_limit(method):
    return simulate_final_iterates(method, HETEROGENEOUS_PROBLEM, PATH_NETWORK, 2500, record=[0])[0]


@pytest.mark.parametrize(
    "method",
    [
        *(cls(0.03, None) for cls in (dl.KGT, dl.LED, dl.ProxSkip, dl.Scaffnew, dl.ADMM, dl.CentralizedSGD)),
        *(
            cls(0.03, None, participation=fraction)
            for cls in (dl.SCAFFOLD, dl.FedDyn)
            for fraction in (1, 0.5)
        ),
        *(dl.EF21(0.03, compressor=dl.TopK(1), participation=fraction) for fraction in (1, 0.5)),
        dl.MomentumTracking(0.005, None),
    ],
    ids=repr,
)
def test_exact_method_converges_on_heterogeneous_problem(method):
    assert abs(simulate_limit(method) - OPTIMUM).max() < 1e-9


@pytest.mark.parametrize(("method", "mu"), [(dl.FedAvg, 0), (dl.FedAdam, 0), (dl.FedProx, 0.1)])
def test_biased_server_method_converges_to_known_fixed_point(method, mu):
    damped_hessians = HESSIANS + mu * np.eye(3)
    contractions = np.linalg.matrix_power(np.eye(3) - 0.03 * damped_hessians, 5)
    preconditioners = (np.eye(3) - contractions) @ np.linalg.inv(damped_hessians)
    right_side = np.matvec(preconditioners, LINEAR_TERMS).sum(axis=0)
    expected = np.linalg.solve((preconditioners @ HESSIANS).sum(axis=0), right_side)
    assert_close(simulate_limit(method(0.03, None)) - expected, 0, 1e-9)
    assert abs(expected - OPTIMUM).max() > 1e-3


def test_biased_graph_methods_converge_to_fixed_points():
    fixed_point = simulate_limit(dl.LocalSGD(0.03, None, 1))
    expected = W @ (fixed_point - 0.03 * compute_reference_gradient(HETEROGENEOUS_PROBLEM, fixed_point))
    assert_close(fixed_point, expected)
    assert_close(simulate_limit(dl.QuasiGlobalMomentum(0.03, None)), fixed_point)
    assert_close(simulate_limit(dl.MomentumSGD(0.003, None)), fixed_point)
    five_step_bias = abs(simulate_limit(dl.LocalSGD(0.03, None)) - OPTIMUM).max()
    assert 1e-2 < abs(fixed_point - OPTIMUM).max() < five_step_bias


def test_converged_local_solves_give_exact_feddyn_and_admm():
    def solve_local_problems(shift, right_side):
        matrices = HESSIANS + np.multiply.outer(shift, np.eye(3))
        return np.linalg.solve(matrices, (LINEAR_TERMS + right_side)[..., None])[..., 0]

    def simulate_five_iterations(method):
        return simulate_final_iterates(method, HETEROGENEOUS_PROBLEM, PATH_NETWORK, 5, start=np.ones(3))[0]

    z = np.ones((4, 3))
    multiplier = 0
    for _ in range(5):  # consensus ADMM
        u = solve_local_problems(np.full(4, 2.0), 2 * z - multiplier)
        multiplier = multiplier + 2 * (u - z)
        z = J @ (u + multiplier / 2)
    assert_close(simulate_five_iterations(dl.FedDyn(0.2, None, 150, mu=2)), z)
    adjacency = nx.to_numpy_array(nx.path_graph(4))
    degrees = adjacency.sum(axis=1)
    x = np.ones((4, 3))
    p = 0
    for _ in range(5):
        x = solve_local_problems(2 * degrees, (np.diag(degrees) + adjacency) @ x - p)
        p = p + (np.diag(degrees) - adjacency) @ x
    assert_close(simulate_five_iterations(dl.ADMM(0.5, None, 150, coupling=1)), x)


@pytest.mark.parametrize(
    ("method", "samples", "rounds", "vector_count"),
    [
        (dl.LocalSGD(STEP, 2, 3), 24, 1, 6),
        (dl.KGT(STEP, 2, 3), 24, 1, 12),
        (dl.LED(STEP, 2, 3), 24, 1, 6),
        (dl.ADMM(STEP, 2, 3), 24, 1, 6),
        (dl.MomentumTracking(STEP, 2), 8, 1, 12),
        (dl.FedAvg(STEP, 2, 3), 24, 1, 8),
        (dl.FedAvg(STEP, 2, 3, participation=0.25), 6, 1, 2),
        (dl.SCAFFOLD(STEP, 2, 3, participation=0.5), 12, 1, 8),
        (dl.FedDyn(STEP, 2, 3, participation=0.5), 12, 1, 4),
    ],
    ids=repr,
)
def test_iteration_costs_match_closed_form_counts(method, samples, rounds, vector_count):
    last_record = dl.simulate(method, PROBLEM, PATH_NETWORK, 10).iloc[-1]
    actual = last_record[["samples", "rounds", "bits"]].tolist()
    assert actual == [10 * samples, 10 * rounds, 10 * vector_count * MESSAGE_BITS]


def test_ef21_charges_compressed_uploads_and_uncompressed_downloads():
    last_record = dl.simulate(dl.EF21(STEP, compressor=dl.TopK(2)), PROBLEM, PATH_NETWORK, 10).iloc[-1]
    assert last_record.bits == 4 * 2 * MESSAGE_BITS + 9 * 4 * (2 * 67 + MESSAGE_BITS)


@pytest.mark.parametrize("cls", [dl.FedAdam, dl.SCAFFOLD, dl.EF21, dl.CentralizedSGD])
def test_distinct_node_starts_cost_one_extra_round(cls):
    distinct_starts = np.random.default_rng(0).standard_normal((4, 7))
    last_records = [
        dl.simulate(cls(STEP), PROBLEM, PATH_NETWORK, 5, start=start).iloc[-1]
        for start in (distinct_starts, J @ distinct_starts)
    ]
    assert last_records[0].rounds == last_records[1].rounds + 1
    assert last_records[0].loss == pytest.approx(last_records[1].loss, rel=1e-12)
