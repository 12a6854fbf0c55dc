"""Attacks, robust aggregators and `gather`, against per-node loops and hand-computed cases."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import dgetlab as dl
from helpers.reference import compute_reference_gradient, make_small_problem, simulate_final_iterates

GRAPH = nx.Graph([*nx.wheel_graph(6).edges, (5, 6)])
X = np.random.default_rng(0).standard_normal((2, 7, 11))
PROBLEM = make_small_problem()
COMPLETE_GRAPH = nx.complete_graph(4)


def compute_trimmed_mean(vectors, trim):
    trim = min(trim, (len(vectors) - 1) // 2)
    return np.sort(vectors, axis=0)[trim : len(vectors) - trim].mean(axis=0)


def run_weiszfeld(vectors):
    center = np.zeros(vectors.shape[1])
    for _ in range(3):
        center = np.average(vectors, 0, 1 / np.maximum(np.linalg.norm(vectors - center, axis=1), 0.1))
    return center


def clip_around(center, vectors, weights, radius):
    distances = np.linalg.norm(vectors - center, axis=1)
    if radius is None and len(vectors):
        radius = sorted(distances)[(len(distances) - 1) // 2]
    terms = zip(vectors, weights, distances, strict=True)
    return center + sum(w * (v - center) * (radius / d if d > radius else 1) for v, w, d in terms)


RULES = {
    "median": ("median", lambda vectors: np.median(vectors, axis=0)),
    "trim 0": (dl.TrimmedMean(0), lambda vectors: vectors.mean(axis=0)),
    "trim 2": (dl.TrimmedMean(2), lambda vectors: compute_trimmed_mean(vectors, 2)),
    "geometric median": (dl.GeometricMedian(iterations=3, smoothing=0.1), run_weiszfeld),
    "function": (lambda vectors: vectors[0] + vectors.max(axis=0),) * 2,
}


def observe_matrices(**options):
    return dl.Channel(dl.Network(GRAPH, **options), range(2)).mix(np.tile(np.eye(7), (2, 1, 1)))


def list_senders(matrix, node):
    return [sender for sender in np.flatnonzero(matrix[node]) if sender != node]


@pytest.mark.parametrize(
    ("attack", "expected"),
    [
        ("sign_flip", [-3, -2]),
        ("inner_product", [-6, -4]),
        ("alie", [6, 2]),
        ("mimic", [1, 2]),
        (dl.Mimic(2), [5, 2]),
        (dl.ALIE(-1), [1, 2]),
        (lambda honest: honest.sum(axis=0), [9, 6]),
    ],
)
def test_attack_matches_hand_computed_vector(attack, expected):
    x = np.array([[[1.0, 2], [7, 7], [3, 2], [5, 2]]])
    channel = dl.Channel(dl.Network(COMPLETE_GRAPH, byzantine=dl.Byzantine([1], attack)), [0])
    assert_allclose(channel.gather(x).messages[0, 0], [expected, [3, 2], [5, 2]])
    assert_allclose(channel.average(x)[0, 0], np.add(expected, [9, 6]) / 4)
    assert_allclose(channel.mix(x)[0, 1], x[0].mean(axis=0))  # the attacker's own vector is unchanged


def test_attack_sees_only_participating_honest_nodes():
    channel = dl.Channel(dl.Network(COMPLETE_GRAPH, byzantine=dl.Byzantine(1, "inner_product")), range(2))
    among = np.array([[True, False, False, True], [False, False, False, True]])
    assert_allclose(channel.average(X[:, :4], among)[:, 0], [-X[0, 0] / 2, -2 * X[1, 3]])


def test_mimic_copies_the_latest_message_of_its_target():
    channel = dl.Channel(dl.Network(COMPLETE_GRAPH, byzantine=dl.Byzantine([0], dl.Mimic(2))), range(2))
    participants = [([0, 1], [0, 3]), ([0, 1, 2, 3], [0, 1]), ([0], [0]), ([0, 2], [0, 3])]
    means = []
    for iteration, lane_participants in enumerate(participants):
        channel.control.iteration = iteration
        among = np.array([np.isin(range(4), nodes) for nodes in lane_participants])
        messages = np.tile(10.0 * iteration + np.arange(4), (2, 1))[..., None]
        means.append(channel.average(messages, among)[:, 0, 0])
    assert_allclose(means, [[0.5, 3], [49 / 4, 7], [13, 3], [22.5, 33]])


@pytest.mark.parametrize("options", [{}, {"drop": 0.5, "laziness": 0.25}])
@pytest.mark.parametrize("name", RULES)
def test_unweighted_rule_matches_per_node_loop(name, options):
    aggregator, rule = RULES[name]
    network = dl.Network(GRAPH, byzantine=dl.Byzantine([2]), aggregator=aggregator, **options)
    channel = dl.Channel(network, range(2))
    among = np.arange(14).reshape(2, 7) % 3 != 1
    results = channel.mix(X)
    means = channel.average(X, among)
    for lane, (x, matrix) in enumerate(zip(X, observe_matrices(**options), strict=True)):
        sent = x.copy()
        sent[2] = -np.delete(x, 2, axis=0).mean(axis=0)
        centers = np.array([rule(np.vstack([x[i], sent[list_senders(matrix, i)]])) for i in range(7)])
        assert_allclose(results[lane], centers + network.laziness * (x - centers), atol=1e-13)
        sent[2] = -x[among[lane] & (np.arange(7) != 2)].mean(axis=0)
        assert_allclose(means[lane], [rule(sent[among[lane]])] * 7, atol=1e-13)


@pytest.mark.parametrize("radius", [None, 4.0, np.inf])
def test_clipped_gossip_matches_per_node_loop(radius):
    channel = dl.Channel(dl.Network(GRAPH, drop=0.4, aggregator=dl.ClippedGossip(radius)), range(2))
    results = channel.mix(X)
    means = channel.average(X)
    for lane, (x, matrix) in enumerate(zip(X, observe_matrices(drop=0.4), strict=True)):
        for node in range(7):
            senders = list_senders(matrix, node)
            assert_allclose(
                results[lane, node], clip_around(x[node], x[senders], matrix[node, senders], radius)
            )
        assert_allclose(means[lane, 0], clip_around(np.median(x, axis=0), x, [1 / 7] * 7, radius))


def test_median_matches_numpy_for_every_message_count():
    x = np.random.default_rng(1).standard_normal((35, 35, 40))
    channel = dl.Channel(dl.Network(nx.path_graph(35), aggregator="median"), range(35))
    expected = [np.median(x[lane, : lane + 1], axis=0) for lane in range(35)]
    assert_allclose(channel.average(x, np.tri(35, dtype=bool))[:, 0], expected)


def test_geometric_median_converges_to_minimizer_of_distances():
    network = dl.Network(GRAPH, aggregator=dl.GeometricMedian(iterations=60, smoothing=1e-9))
    expected = minimize(lambda z: np.linalg.norm(X[0] - z, axis=1).sum(), np.zeros(11), tol=1e-9).x
    assert_allclose(dl.Channel(network, [0]).average(X[:1])[0, 0], expected, atol=1e-5)


@pytest.mark.parametrize("aggregator", ["median", "trimmed_mean", "geometric_median", "clipped_gossip"])
def test_default_rule_is_as_robust_for_small_messages(aggregator):
    channel = dl.Channel(dl.Network(GRAPH, aggregator=aggregator), range(2))
    assert_allclose(1e3 * channel.mix(1e-3 * X), channel.mix(X), atol=1e-12)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e300])
@pytest.mark.parametrize("aggregator", ["median", "trimmed_mean", "geometric_median", "clipped_gossip"])
def test_robust_rule_withstands_unbounded_messages(aggregator, value):
    byzantine = dl.Byzantine(2, lambda honest: np.full(honest.shape[1], value))
    channel = dl.Channel(
        dl.Network(nx.complete_graph(7), byzantine=byzantine, aggregator=aggregator), range(2)
    )
    assert abs(np.array([channel.mix(X), channel.average(X)])).max() <= abs(X).max()


def test_custom_matrix_under_trimming_nothing_gives_its_product():
    channel = dl.Channel(dl.Network(GRAPH, aggregator=dl.TrimmedMean(0)), range(2))
    laplacian = nx.laplacian_matrix(GRAPH, range(7)).toarray()
    assert_allclose(channel.mix(X, using=laplacian), laplacian @ X, atol=1e-13)


def test_no_attacker_gives_the_plain_method():
    network = dl.Network(COMPLETE_GRAPH, byzantine=dl.Byzantine(0), aggregator="mean")
    expected = dl.simulate(dl.DGET(0.1, 4), PROBLEM, dl.Network(COMPLETE_GRAPH), 9)
    assert dl.simulate(dl.DGET(0.1, 4), PROBLEM, network, 9).equals(expected)


class DriftingAttack:
    def __init__(self):
        self.offset = 0.0

    def __call__(self, honest, rng):
        self.offset += rng.standard_normal()
        return honest[:2] + self.offset


def test_stateful_random_attack_depends_only_on_its_seed():
    network = dl.Network(COMPLETE_GRAPH, byzantine=dl.Byzantine(2, DriftingAttack()))
    x, single_x = (
        dl.simulate(dl.DGD(0.1), PROBLEM, network, 5, seeds, start=np.zeros(7), return_final=True)[1]
        for seeds in ([0, 1], [1])
    )
    assert_array_equal(x[1], single_x[0])
    assert abs(x[0] - x[1]).max() > 0.01


class MedianDescent:
    def iterate(self, x, oracle, network):
        while True:
            inbox = network.gather(x)
            received = np.where(inbox.is_received[..., None], inbox.messages, np.nan)
            x = np.nanmedian(np.concatenate([x[:, :, None], received], axis=2), axis=2) - 0.1 * oracle.full(x)
            yield x


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("graph", ["star", "gossip", "one_peer_exponential"])
def test_own_rule_on_gathered_messages_equals_builtin_median(graph):
    options = {"graph": dl.named_graph(graph, 4), "delay": 1, "byzantine": dl.Byzantine(1)}
    trace = dl.simulate(MedianDescent(), PROBLEM, dl.Network(**options), 6, 2)
    expected = dl.simulate(dl.DGD(0.1), PROBLEM, dl.Network(**options, aggregator="median"), 6, 2)
    assert_allclose(trace[["gap", "rounds", "bits"]], expected[["gap", "rounds", "bits"]])


def test_gather_warns_that_it_ignores_the_aggregator():
    with pytest.warns(dl.RunWarning, match="gather does not apply the aggregator Median"):
        dl.simulate(MedianDescent(), PROBLEM, dl.Network(COMPLETE_GRAPH, aggregator="median"), 2)


def test_metrics_and_optimum_cover_only_honest_nodes():
    problem = dl.Problem(PROBLEM.shards, dl.LeastSquares())
    network = dl.Network(COMPLETE_GRAPH, byzantine=dl.Byzantine([0], "alie"), aggregator="median")
    metrics = {"distance": dl.distance_to_optimum}
    trace, (x,) = dl.simulate(dl.DGD(0.1), problem, network, 5, metrics=metrics, return_final=True)
    gradient = problem.gradient(x[None])[0, 1:].mean(axis=0)
    assert trace.stationarity.iloc[-1] == pytest.approx(gradient @ gradient)
    assert trace.consensus.iloc[-1] == pytest.approx(x[1:].var(axis=0).sum())
    points = np.repeat(np.eye(8, 7)[:, None], 4, axis=1)
    gradients = problem.gradient(points)[:, 1:].mean(axis=1)
    optimum = np.linalg.solve(gradients[:-1] - gradients[-1], -gradients[-1])
    assert trace.distance.iloc[-1] == pytest.approx(np.square(x[1:] - optimum).sum(axis=1).mean(), rel=1e-5)


def test_attacked_descent_matches_per_node_loop():
    x = X[0, :4, :7]
    for _ in range(6):
        sent = np.vstack([x[:3], x[:3].mean(axis=0) + 1.5 * x[:3].std(axis=0, ddof=1)])
        centers = [compute_trimmed_mean(sent if node < 3 else x, 1) for node in range(4)]
        x = centers - 0.1 * compute_reference_gradient(PROBLEM, x)
    network = dl.Network(COMPLETE_GRAPH, byzantine=dl.Byzantine(1, "alie"), aggregator="trimmed_mean")
    assert_allclose(simulate_final_iterates(dl.DGD(0.1), PROBLEM, network, 6, start=X[0, :4, :7])[0], x)


@pytest.mark.parametrize(("aggregator", "status"), [("mean", "diverged"), ("median", "ok")])
def test_status_follows_the_honest_nodes(aggregator, status):
    # On the path, each attacker has the other as a neighbour, and the last one has no honest neighbour.
    byzantine = dl.Byzantine(2, lambda honest: np.full(honest.shape[1], 1e200))
    network = dl.Network(nx.path_graph(4), byzantine=byzantine, aggregator=aggregator)
    assert dl.simulate(dl.DGD(0.1), PROBLEM, network, 5).status.iloc[-1] == status


@pytest.mark.parametrize(
    ("make_options", "message"),
    [
        (lambda: {"byzantine": dl.Byzantine([4])}, "node 4 is not among"),
        (lambda: {"byzantine": dl.Byzantine(4)}, "no honest node"),
        (lambda: {"byzantine": dl.Byzantine([1, 1])}, "distinct"),
        (lambda: {"byzantine": dl.Byzantine(0.2)}, "a count or a list"),
        (lambda: {"byzantine": dl.Byzantine(1, "flip")}, "sign_flip, inner_product, alie, mimic"),
        (lambda: {"byzantine": dl.Byzantine(1, dl.Mimic(3))}, "index below 3"),
        (lambda: {"byzantine": dl.Byzantine(1, lambda honest: honest)}, "must return the shape"),
        (lambda: {"byzantine": dl.Byzantine(1, lambda _: np.random.default_rng().random(7))}, "reproducible"),
        (lambda: {"aggregator": "krum"}, "mean, median, trimmed_mean"),
        (lambda: {"aggregator": dl.Median}, "an instance"),
        (lambda: {"aggregator": "median", "weights": "laplacian"}, "omit `weights`"),
        (lambda: {"aggregator": np.median}, "must return the shape"),
        (lambda: {"aggregator": lambda u: u[0] + np.random.default_rng().random()}, "keep no state"),
    ],
)
def test_invalid_attack_or_aggregator_is_rejected(make_options, message):
    with pytest.raises(dl.InputError, match=message):
        dl.simulate(dl.DGD(0.1), PROBLEM, dl.Network(COMPLETE_GRAPH, **make_options()), 3)
