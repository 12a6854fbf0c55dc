"""The orders in which the oracle draws rows, and the cost `epochs`."""

import tracemalloc
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dgetlab as dl
from dgetlab.compiled.rng import RandomStreams
from dgetlab.core.sampling import SAMPLING_SCHEMES
from dgetlab.core.selection import ALL_PARTICIPANTS
from dgetlab.methods import METHODS
from dgetlab.problem.row_samplers import create_row_sampler
from helpers.reference import (
    compute_reference_gradient,
    make_path_network,
    make_random_dataset,
    simulate_final_iterates,
)
from helpers.user_methods import assert_traces_equal, make_method

EPOCH_SCHEMES = SAMPLING_SCHEMES[1:]
NETWORK = make_path_network()


def make_problem(sizes):
    data = make_random_dataset(rows=sum(sizes))
    return dl.Problem(dl.Shards(data.features, data.labels, sizes), dl.Logistic())


UNEQUAL_PROBLEM = make_problem([1, 6, 23, 30])


class FullGradientTracking:
    """GT-SAGA's recursion, with exact gradients in place of its estimates."""

    def iterate(self, x, oracle, network):
        gradient = oracle.full(x)
        y = network.mix(gradient)
        while True:
            x = network.mix(x - 0.3 * y)
            yield x
            previous_gradient = gradient
            gradient = oracle.full(x)
            y = network.mix(y + gradient - previous_gradient)


def draw_rows(sampling, sizes, count, seeds=(0,)):
    return create_row_sampler(sampling, np.array(sizes), seeds).draw_rows(count, ALL_PARTICIPANTS)


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=3), st.sampled_from(EPOCH_SCHEMES))
def test_each_epoch_visits_each_row_once(sizes, sampling):
    (indices,) = draw_rows(sampling, sizes, 3 * max(sizes))
    for node_indices, size in zip(indices, sizes, strict=True):
        epochs = node_indices[: 3 * size].reshape(3, size)
        assert (np.sort(epochs) == np.arange(size)).all()
        if size > 12:
            assert (epochs == epochs[0]).all() == (sampling != "reshuffle")
            assert (epochs == np.arange(size)).all() == (sampling == "cyclic")


@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_all_orders_of_a_small_shard_are_equally_likely(size):
    epochs = draw_rows("reshuffle", [size], 20_000 * size).reshape(-1, size)
    counts = Counter(map(tuple, epochs.tolist()))
    assert stats.chisquare([counts[order] for order in permutations(range(size))]).pvalue > 1e-3


@pytest.mark.parametrize("size", [37, 1000, 3256])
def test_partial_sums_have_the_variance_of_sampling_without_replacement(size):
    """This variance (Mishchenko et al., 2020, Lemma 1) is what the theory of reshuffling uses."""
    epoch_count = 1000
    epochs = draw_rows("reshuffle", [size], epoch_count * size).reshape(-1, size)
    for values in (np.arange(size) / size, np.arange(size) % 2):
        for count in (1, 2, size // 3, size // 2):
            expected = values.var() * (size - count) / (count * (size - 1))
            errors = values[epochs[:, :count]].mean(axis=1) - values.mean()
            assert np.mean(errors**2) == pytest.approx(expected, rel=4 * np.sqrt(2 / epoch_count))


def test_nodes_and_seeds_have_different_orders():
    orders = draw_rows("shuffle_once", [30, 30], 30, seeds=[0, 1]).reshape(4, 30)
    assert len(np.unique(orders, axis=0)) == 4


CALLS = st.lists(
    st.tuples(st.sampled_from([1, 5]), st.integers(1, 9), st.none() | st.integers(0, 2**8 - 1)), max_size=6
)


def make_mask(bits):
    return None if bits is None else (bits >> np.arange(8)).reshape(2, 4) % 2 == 1


@given(CALLS, st.sampled_from(EPOCH_SCHEMES))
def test_a_node_reads_its_own_sequence_whatever_the_batches_and_masks(calls, sampling):
    seeds = [4, 9]
    expected = [draw_rows(sampling, UNEQUAL_PROBLEM.sizes, 300, [seed])[0] for seed in seeds]
    oracle = dl.Oracle(UNEQUAL_PROBLEM, seeds, sampling=sampling)
    positions = np.zeros((2, 4), int)
    for batch, repetition_count, bits in calls:
        mask = make_mask(bits)
        for _ in range(repetition_count):
            indices = oracle.draw(batch, where=mask)
            for lane, node in np.argwhere(np.ones((2, 4)) if mask is None else mask):
                start = positions[lane, node]
                assert list(indices[lane, node]) == list(expected[lane][node, start : start + batch])
                positions[lane, node] += batch


@given(CALLS)
def test_prefetching_does_not_change_draws_with_replacement(calls):
    oracle = dl.Oracle(UNEQUAL_PROBLEM, [4, 9])
    streams = RandomStreams([4, 9], "rows")
    for batch, repetition_count, bits in calls:
        mask = make_mask(bits)
        lanes = np.arange(2) if mask is None else np.flatnonzero(mask.any(axis=1))
        for _ in range(repetition_count):
            expected = streams.draw_integers(UNEQUAL_PROBLEM.sizes, batch, lanes)
            np.testing.assert_array_equal(oracle.draw(batch, where=mask)[lanes], expected)


def test_cyclic_sgd_matches_a_plain_loop():
    x = np.tile(UNEQUAL_PROBLEM.start(3), (4, 1))
    for t in range(12):
        rows = [np.arange(4 * t, 4 * t + 4) % size for size in UNEQUAL_PROBLEM.sizes]
        x = NETWORK.weights @ x - 0.3 * compute_reference_gradient(UNEQUAL_PROBLEM, x, rows)
    (actual,) = simulate_final_iterates(dl.PSGD(0.3, batch=4), UNEQUAL_PROBLEM, NETWORK, sampling="cyclic")
    np.testing.assert_allclose(actual, x, rtol=1e-10)


@pytest.mark.parametrize("sampling", EPOCH_SCHEMES)
@pytest.mark.parametrize(
    ("method", "deterministic_method"),
    [
        (dl.PSGD(0.3, batch=8), dl.DGD(0.3)),
        (dl.DGET(0.3, batch=8, epoch=5), dl.DGET(0.3, epoch=1)),
        (dl.GTSAGA(0.3, batch=8), FullGradientTracking()),
        (dl.FedAvg(0.3, batch=8, participation=0.5), dl.FedAvg(0.3, batch=None, participation=0.5)),
    ],
    ids=lambda method: type(method).__name__,
)
def test_batch_of_all_rows_gives_the_deterministic_method(method, deterministic_method, sampling):
    problem = make_problem([8] * 4)
    actual = simulate_final_iterates(method, problem, NETWORK, sampling=sampling)
    np.testing.assert_allclose(
        actual, simulate_final_iterates(deterministic_method, problem, NETWORK), rtol=1e-9
    )


@pytest.mark.filterwarnings("ignore::dgetlab.RunWarning")
@pytest.mark.parametrize("name", [*METHODS, "user"])
def test_reshuffled_trace_depends_only_on_its_seed(name):
    method = METHODS[name](step=0.05) if name in METHODS else make_method(lambda x, g, *_: x - g)
    clock = dl.Clock(gradient=1e-3)
    options = {"sampling": "reshuffle", "record": [5], "clock": clock}
    grouped = dl.simulate(method, UNEQUAL_PROBLEM, NETWORK, 5, [1, 2, 3], **options)
    assert_traces_equal(
        dl.simulate(method, UNEQUAL_PROBLEM, NETWORK, 5, [2], **options), grouped.query("seed == 2")
    )


def test_thousands_of_nodes_store_no_permutations():
    draw_rows("reshuffle", [5], 1)  # loads the kernel
    tracemalloc.start()
    indices = draw_rows("reshuffle", [10**9] * 5000, 4)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 10**6
    assert stats.kstest(indices.ravel() / 10**9, "uniform").pvalue > 1e-3


def test_epochs_are_a_budget_and_a_column():
    method = dl.PSGD(0.1, batch=3)
    trace = dl.simulate(method, UNEQUAL_PROBLEM, NETWORK, epochs=2.4)
    assert list(trace.epochs) == list(trace.samples / 60)
    assert trace.iteration.max() == 12
    assert "epochs" not in dl.simulate(method, UNEQUAL_PROBLEM, NETWORK, 2)
    assert dl.simulate(method, UNEQUAL_PROBLEM, NETWORK, 5, record_epochs=True).epochs.max() == 1
    assert dl.simulate(method, UNEQUAL_PROBLEM, NETWORK, 5, sampling="cyclic").epochs.max() == 1


def test_tuning_uses_the_sampling_and_counts_epochs():
    arguments = (dl.PSGD, {"step": [0.03, 0.1, 0.3], "batch": 3}, make_problem([15] * 4), NETWORK)
    by_epochs = dl.tune(*arguments, target=0.05, sampling="reshuffle", epochs=40).table
    by_samples = dl.tune(*arguments, target=0.05, sampling="reshuffle", samples=2400).table
    assert by_epochs.cost_to_target.notna().any()
    np.testing.assert_allclose(60 * by_epochs.cost_to_target, by_samples.cost_to_target)
    assert not by_samples.gap.equals(dl.tune(*arguments, target=0.05, samples=2400).table.gap)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"sampling": "shuffle", "iterations": 2},
            "unknown sampling: 'shuffle'; choose from with_replacement",
        ),
        (
            {"sampling": "cyclic", "iterations": 2},
            "sampling='cyclic' orders each node's rows, but .* no rows",
        ),
        ({"epochs": 2}, "`epochs` counts passes over the rows"),
        ({"record_epochs": True, "iterations": 2}, "`epochs` counts passes over the rows"),
    ],
)
def test_unsupported_sampling_is_rejected(options, message):
    with pytest.raises(dl.InputError, match=message):
        dl.simulate(dl.PSGD(0.1), dl.make_quadratics(4, 3, 1.0, 1.0, 0), NETWORK, **options)
