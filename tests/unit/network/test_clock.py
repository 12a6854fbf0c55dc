"""Simulated time, tested against closed-form cases and a discrete-event simulation."""

import heapq
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import dgetlab as dl
from dgetlab.compiled.rng import RandomStreams
from helpers.reference import make_path_network, make_small_problem

PATH_NETWORK = make_path_network()
PROBLEM = make_small_problem(rows=60)  # 15 rows per node, and messages of 448 bits
CLOCK = dl.Clock(gradient=0.01, latency=2, bandwidth=448)


def simulate_seconds(method, clock=CLOCK, network=None, iterations=4, seed=0):
    trace = dl.simulate(
        method, PROBLEM, network or PATH_NETWORK, iterations, [seed], clock=clock, record_every=1
    )
    return trace.seconds.tolist()[1:]


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (dl.PSGD(0.1, 10), [3.1, 6.2, 9.3, 12.4]),
        (dl.NEXT(0.1), [4.15, 8.3, 12.45, 16.6]),
        (dl.DGET(0.1, 5, epoch=2), [4.15, 8.25, 12.4, 16.5]),
        (dl.FedAvg(0.1, 10, 3), [6.3, 12.6, 18.9, 25.2]),
        (dl.FedAvg(0.1, 10, 3, participation=0.25), [6.3, 12.6, 18.9, 25.2]),
        (dl.EF21(0.1, compressor=dl.TopK(1)), [6.15 + k * (5.15 + 67 / 448) for k in range(4)]),
    ],
    ids=repr,
)
def test_homogeneous_node_times_match_closed_form(method, expected):
    assert simulate_seconds(method) == pytest.approx(expected)


def test_slow_node_masks_graph_latency_but_not_server_latency():
    clock = dl.Clock(gradient=1, latency=2, slowness=[10, 1, 1, 1])
    assert simulate_seconds(dl.LocalSGD(0.1, 1, 1), clock) == [12, 22, 32, 42]
    assert simulate_seconds(dl.FedAvg(0.1, 1, 1), clock) == [14, 28, 42, 56]
    channel = dl.Channel(PATH_NETWORK, [1])
    round_seconds = [14 if channel.sample(0.5)[0, 0] else 5 for _ in range(8)]
    assert len(set(round_seconds)) == 2
    assert simulate_seconds(dl.FedAvg(0.1, 1, 1, 0.5), clock, iterations=8, seed=1) == list(
        np.cumsum(round_seconds)
    )


def test_skipped_round_takes_no_time():
    trace = dl.simulate(dl.ProxSkip(0.1, 10, 0.3), PROBLEM, PATH_NETWORK, 30, 4, clock=CLOCK)
    np.testing.assert_allclose(trace.seconds, 0.1 * trace.iteration + 3 * trace.rounds)


def simulate_events(senders, compute_seconds, delay):
    """Return the end time of each round. senders[r][i] holds the nodes whose message i receives in round r."""
    round_count = len(senders)
    nodes = range(len(senders[0]))
    pending_event_counts = {(r, i): len(senders[r][i]) + 1 for r in range(round_count) for i in nodes}
    events = sorted((compute_seconds[0][i], 0, i, True) for i in nodes)
    end_times = np.zeros(round_count)
    while events:
        now, r, node, is_compute_event = heapq.heappop(events)
        for receiver in nodes:
            if is_compute_event and node in senders[r][receiver]:
                heapq.heappush(events, (now + delay, r, receiver, False))
        pending_event_counts[r, node] -= 1
        if not pending_event_counts[r, node]:
            end_times[r] = now
            if r + 1 < round_count:
                heapq.heappush(events, (now + compute_seconds[r + 1][node], r + 1, node, True))
    return end_times


@given(
    st.integers(0, 99),
    st.lists(st.floats(0.1, 30), min_size=4, max_size=4),
    st.sampled_from([0, 0.3]),
    st.sampled_from(
        [
            PATH_NETWORK,
            make_path_network(drop=0.4),
            make_path_network(dropout=0.3),
            dl.Network(nx.cycle_graph(4, nx.DiGraph)),
            dl.Network(dl.Gossip(nx.path_graph(4))),
        ]
    ),
)
def test_clock_matches_event_simulation(seed, slowness, stragglers, network):
    channel = dl.Channel(network, [seed])
    streams = RandomStreams([seed], "stragglers")
    matrices = [channel.mix(np.eye(4)[None])[0] * (1 - np.eye(4)) for _ in range(9)]
    senders = [[set(np.flatnonzero(row)) for row in matrix] for matrix in matrices]
    compute_seconds = [
        0.6 * np.array(slowness) * np.where(streams.draw_uniform(4)[0] < stragglers, 7, 1) for _ in range(9)
    ]
    clock = replace(CLOCK, slowness=slowness, stragglers=stragglers, straggler_slowness=7)
    assert simulate_seconds(dl.LocalSGD(0.1, 20, 3), clock, network, 9, seed) == pytest.approx(
        simulate_events(senders, compute_seconds, 3)
    )


@pytest.mark.parametrize(
    "method", [dl.DEAREST(0.1, 3), dl.ProxSkip(0.1, 3), dl.SCAFFOLD(0.1, 3, 2, 0.5)], ids=repr
)
def test_clock_preserves_iterates_lane_independence_and_ratio_times(method):
    def run_with_clock(clock, seeds=range(3)):
        return dl.simulate(method, PROBLEM, PATH_NETWORK, 20, seeds, clock=clock)

    clock = replace(CLOCK, stragglers=0.3, slowness=[1, 2, 3, 1])
    timed_trace = run_with_clock(replace(clock, ratios=[3]))
    pd.testing.assert_frame_equal(
        timed_trace.drop(columns=["seconds", "seconds_at_3"]), run_with_clock(None), check_exact=True
    )
    assert timed_trace[timed_trace.seed == 2].seconds.tolist() == run_with_clock(clock, [2]).seconds.tolist()
    expected = run_with_clock(replace(clock, latency=0.02, bandwidth=44800)).seconds
    np.testing.assert_allclose(timed_trace.seconds_at_3, expected)


def test_seconds_work_as_budget_tuning_cost_and_table_cost():
    trace = dl.simulate(dl.PSGD(0.1, 10), PROBLEM, PATH_NETWORK, seconds=100.5, clock=CLOCK)
    assert trace.iteration.iloc[-1] == 33
    costs = dl.cost_to_target(trace, trace.gap.iloc[-1] * 1.5).set_index("cost")["median"]
    assert costs.seconds == pytest.approx(3.1 * costs.rounds)
    grid = {"step": 0.05, "batch": None, "local_steps": [1, 20]}
    selected_local_steps = []
    for clock in dl.Clock(gradient=1e-3, latency=10), dl.Clock(gradient=1, latency=1e-3):
        options = {"rounds": 2000, "clock": clock, "cost": "seconds", "target": 1e-4}
        selected_local_steps.append(
            dl.tune(dl.LED, grid, PROBLEM, PATH_NETWORK, **options).settings["local_steps"]
        )
    assert selected_local_steps == [20, 1]


def test_fastest_method_depends_on_ratio():
    clock = replace(CLOCK, ratios=[0.01, 1e4])
    traces = pd.concat(
        dl.simulate(dl.LED(0.05, None, steps), PROBLEM, PATH_NETWORK, 2000, clock=clock).assign(
            method=f"{steps} steps"
        )
        for steps in (1, 20)
    )
    points = dl.plot_fastest(traces, Figure().subplots(), 1e-4)
    assert points[points.relative == 1].set_index("ratio").method.to_dict() == {
        0.01: "1 steps",
        1e4: "20 steps",
    }


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dl.Clock(), "nothing takes any time"),
        (lambda: dl.Clock(latency=-1), "greater than or equal to 0"),
        (lambda: dl.Clock(latency=1, stragglers=0.1), "`gradient` must be above 0"),
        (
            lambda: simulate_seconds(dl.PSGD(0.1), replace(CLOCK, slowness=[1, 2])),
            "2 factors, but there are 4 nodes",
        ),
        (lambda: dl.simulate(dl.PSGD(0.1), PROBLEM, PATH_NETWORK, seconds=1), "needs a `clock`"),
        (
            lambda: dl.tune(dl.PSGD, {"step": "auto"}, PROBLEM, PATH_NETWORK, rounds=9, cost="seconds"),
            "needs a `clock`",
        ),
    ],
)
def test_invalid_clock_is_rejected(call, message):
    with pytest.raises(ValueError, match=message):
        call()
