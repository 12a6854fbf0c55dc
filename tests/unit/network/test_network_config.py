"""A graph's config gives the same network as the Python interface."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dgetlab as dl
from dgetlab.config.graphs import GraphConfig, WeightsConfig
from dgetlab.study.network_resolution import resolve_network
from helpers.studies import load_study, resolve_runs

USER_CODE = """
import numpy as np

def make_shifts(nodes, weight):
    return [(1 - weight) * np.eye(nodes) + weight * np.roll(np.eye(nodes), shift, 1) for shift in (1, 2)]

def add_noise(honest, rng, scale):
    return honest[0] + scale * rng.standard_normal(honest.shape[1])

def take_midrange(vectors):
    return (vectors.min(axis=0) + vectors.max(axis=0)) / 2
"""
USER = {}
exec(USER_CODE, USER)
RING = nx.cycle_graph(4)
SHIFTS = USER["make_shifts"](4, 0.25)


@pytest.fixture(autouse=True)
def write_user_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "network_parts.py").write_text(USER_CODE)
    for index, matrix in enumerate(SHIFTS):
        np.savetxt(f"w{index}.txt", matrix)


def resolve_graph(**options):
    return resolve_network(GraphConfig(**options), WeightsConfig(name="default"), 4)


def run_rounds(network):
    channel = dl.Channel(network, range(2))
    x = np.random.default_rng(0).standard_normal((2, 4, 3))
    for iteration in range(6):
        channel.control.iteration = iteration
        x = channel.mix(x)
    return x


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ({"name": "ring", "drop": 0.3, "burst": 4}, {"drop": 0.3, "burst": 4}),
        ({"name": "ring", "delay": [1, 2], "noise": 0.1}, {"delay": (1, 2), "noise": 0.1}),
        ({"name": "base", "degree": 3}, {"graph": dl.named_graph("base", 4, degree=3)}),
        ({"name": "ou_equidyn", "eta": 0.3}, {"graph": dl.named_graph("ou_equidyn", 4, eta=0.3)}),
        ({"name": ["w0.txt", "w1.txt"], "weighted": True}, {"graph": SHIFTS}),
        (
            {"name": "network_parts.py:make_shifts", "arguments": {"weight": 0.25}, "order": "random"},
            {"graph": dl.GraphSequence(SHIFTS, "random")},
        ),
        (
            {
                "name": "ring",
                "byzantine": {"nodes": [1], "attack": {"name": "alie", "scale": 3}},
                "aggregator": {"name": "clipped_gossip", "radius": 0.5},
            },
            {"byzantine": dl.Byzantine([1], dl.ALIE(3)), "aggregator": dl.ClippedGossip(0.5)},
        ),
        (
            {
                "name": "ring",
                "byzantine": {"nodes": 1, "attack": {"name": "network_parts.py:add_noise", "scale": 2}},
                "aggregator": "network_parts.py:take_midrange",
            },
            {
                "byzantine": dl.Byzantine([3], lambda honest, rng: USER["add_noise"](honest, rng, 2)),
                "aggregator": USER["take_midrange"],
            },
        ),
    ],
)
def test_config_gives_the_same_rounds_as_python(options, arguments):
    expected = run_rounds(dl.Network(**{"graph": RING} | arguments))
    assert_array_equal(run_rounds(resolve_graph(**options).network), expected)
    assert not np.array_equal(expected, run_rounds(dl.Network(RING)))


def test_run_depends_on_the_code_of_its_network():
    graph = {"name": "network_parts.py:make_shifts", "arguments": {"weight": 0.5}}
    (resolved,) = resolve_runs(load_study(graphs=[graph | {"aggregator": "network_parts.py:take_midrange"}]))
    names = {component.name for component in resolved.run.components}
    assert names >= {"network_parts.py:make_shifts", "network_parts.py:take_midrange"}
    assert (resolved.labels["graph"], resolved.labels["weights"]) == ("make_shifts", "given")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "ring", "order": "random"}, "two or more graphs"),
        ({"name": "ring", "degree": 2}, "no option 'degree'"),
        ({"name": "ring", "arguments": {"weight": 1}}, "graph of your own"),
        ({"name": "ring", "weighted": True}, "mixing matrix as each name"),
        ({"name": ["base", "ring"]}, "list of such graphs"),
        ({"name": "od_equidyn", "seed": 1}, "needs `degree`"),
        ({"name": "network_parts.py:make_shifts"}, "cannot be called as the graph.*weight"),
        ({"name": "ring", "aggregator": {"name": "median", "trim": 1}}, "unknown setting of Median"),
        ({"name": "ring", "aggregator": {"name": "trimmed_mean", "trim": -1}}, "trim"),
        ({"name": "ring", "byzantine": {"nodes": 1, "attack": "network_parts.py:add_noise"}}, "scale"),
    ],
)
def test_invalid_graph_config_is_rejected(options, message):
    with pytest.raises(dl.InputError, match=message):
        resolve_graph(**options)
