"""Draws are uniform, and the same in every release. Changing a stream's salt would change every result."""

import numpy as np
import pytest

import dgetlab as dl
from dgetlab.compiled.rng import RandomStreams

PROBLEM = dl.Problem(dl.partition(dl.synthetic(40, 3), 4), dl.Logistic())
RING = dl.named_graph("ring", 4)


class RandomWalk:
    def iterate(self, x, oracle, network):
        while True:
            x = network.mix(x) + 0.01 * oracle.normal()
            yield x


# The expected values are those of version 0.2.0.
@pytest.mark.parametrize(
    ("method", "network", "expected_gap"),
    [
        pytest.param(dl.PSGD(0.1, 2), dl.Network(RING), 0.015427445134326829, id="rows"),
        pytest.param(
            dl.ProxSkip(0.1, probability=0.5, batch=None), dl.Network(RING), 0.015423702792013052, id="coins"
        ),
        pytest.param(RandomWalk(), dl.Network(RING), 0.025224876756915985, id="method's noise"),
        pytest.param(
            dl.ChocoSGD(0.1, compressor=dl.RandomK(2), batch=2),
            dl.Network(RING),
            0.014670847978578648,
            id="noise",
        ),
        pytest.param(dl.DGD(0.1), dl.Network(RING, drop=0.5), 0.015646401665070902, id="links"),
        pytest.param(dl.DGD(0.1), dl.Network(dl.Gossip(RING)), 0.015590556438657862, id="gossip"),
        pytest.param(dl.DGD(0.1), dl.Network(RING, dropout=0.5), 0.015672517195205304, id="dropout"),
        pytest.param(
            dl.FedAvg(0.1, batch=2, participation=0.5), dl.Network(RING), 0.004621910971778409, id="clients"
        ),
    ],
)
def test_stream_reproduces_released_draws(method, network, expected_gap):
    trace = dl.simulate(method, PROBLEM, network, 20, [7], record=[20])
    assert trace.gap.item() == pytest.approx(expected_gap, rel=1e-10)


def test_straggler_stream_reproduces_released_draws():
    clock = dl.Clock(gradient=1.0, stragglers=0.2)
    trace = dl.simulate(dl.DGD(0.1), PROBLEM, dl.Network(RING), 20, [7], record=[20], clock=clock)
    assert trace.seconds.item() == 1190.0


def test_draws_are_uniform_and_independent():
    streams = RandomStreams([0, 1], "rows")
    bounds = np.array([7, 7, 3])
    draws = streams.draw_integers(bounds, 21_000)
    next_draws = streams.draw_integers(bounds, 21_000)
    for node, bound in enumerate(bounds):
        np.testing.assert_allclose(np.bincount(draws[0, node]), np.full(bound, 21_000 / bound), rtol=0.06)
    # Compare with another node, another lane, the next call and the previous draw.
    for other_draws in (draws[0, 1], draws[1, 0], next_draws[0, 0], np.roll(draws[0, 0], 1)):
        assert np.mean(draws[0, 0] == other_draws) == pytest.approx(1 / 7, abs=0.01)
