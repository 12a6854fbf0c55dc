"""The mixing and top-k kernels match NumPy at the boundaries of their blocks and SIMD vectors."""

import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import dgetlab as dl


@given(
    st.integers(2, 11), st.sampled_from([1, 7, 8, 13, 31, 32, 33, 70]), st.floats(0, 1), st.integers(0, 999)
)
def test_mixing_equals_product_with_weight_matrix(node_count, feature_count, density, seed):
    graph = nx.compose(nx.path_graph(node_count), nx.gnp_random_graph(node_count, density, seed))
    network = dl.Network(graph)
    x = np.random.default_rng(seed).standard_normal((2, node_count, feature_count))
    np.testing.assert_allclose(dl.Channel(network, [0, 1]).mix(x), network.weights.toarray() @ x, atol=1e-14)


@given(
    arrays(np.float64, (1, 2, 21), elements=st.floats(allow_nan=False) | st.sampled_from([0.0, 1.0, -1.0])),
    st.integers(1, 21),
)
def test_top_k_matches_stable_sort(u, k):
    kept_indices = np.argsort(-abs(u), kind="stable")[..., :k]
    expected = np.zeros(u.shape)
    np.put_along_axis(expected, kept_indices, np.take_along_axis(u, kept_indices, 2), 2)
    assert np.array_equal(dl.TopK(k).compress(u, None), expected)
