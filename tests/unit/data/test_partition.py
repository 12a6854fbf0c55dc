"""The built-in partition schemes and their options."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dgetlab as dl
from dgetlab.data.partition import SCHEMES


@given(
    row_count=st.integers(1, 90),
    node_fraction=st.floats(0, 1),
    scheme=st.sampled_from(list(SCHEMES)),
    alpha=st.sampled_from([1e-3, 0.5, 100]),
)
def test_partition_preserves_labelled_rows_and_fills_every_node(row_count, node_fraction, scheme, alpha):
    node_count = max(1, round(node_fraction * row_count))
    row_ids = np.arange(1, row_count + 1)
    options = {"alpha": alpha} if scheme == "dirichlet" else {}
    shards = dl.partition(dl.Dataset(row_ids[:, None], row_ids % 3), node_count, scheme, **options)
    assert sorted(shards.features[:, 0]) == list(row_ids)
    assert (shards.labels == shards.features[:, 0] % 3).all()
    assert (len(shards.sizes), shards.sizes.sum()) == (node_count, row_count) and shards.sizes.min() > 0
    if scheme != "dirichlet":
        assert list(shards.sizes) == [len(shard) for shard in np.array_split(row_ids, node_count)]


def test_label_skew_depends_on_scheme_and_alpha():
    data = dl.synthetic(rows=4000)

    def measure_skew(scheme, **options):
        shards = dl.partition(data, 10, scheme, **options)
        return np.mean([abs(shard.mean()) for shard in np.split(shards.labels, shards.sizes.cumsum()[:-1])])

    assert max(measure_skew("shuffled"), measure_skew("dirichlet", alpha=1000)) < 0.1
    assert min(measure_skew("sorted"), measure_skew("dirichlet", alpha=0.05)) > 0.8
    assert measure_skew("dirichlet", alpha=1000, equal=True) < 0.1
    assert measure_skew("dirichlet", alpha=0.05, equal=True) > 0.7
    assert measure_skew("shuffled", seed=1) != measure_skew("shuffled")
    with pytest.raises(dl.InputError, match="4,000 rows"):
        dl.partition(data, 4001)


@given(row_count=st.integers(8, 200), node_count=st.integers(1, 8), alpha=st.sampled_from([1e-3, 0.5, 100]))
def test_equal_dirichlet_preserves_rows_in_equal_shards(row_count, node_count, alpha):
    row_ids = np.arange(1, row_count + 1)
    shards = dl.partition(
        dl.Dataset(row_ids[:, None], row_ids % 3), node_count, "dirichlet", alpha=alpha, equal=True
    )
    assert sorted(shards.features[:, 0]) == list(row_ids) and np.ptp(shards.sizes) <= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0.5}, "alpha=0.5 applies only"),
        ({"scheme": "sorted", "equal": True}, "equal=True applies only"),
        ({"scheme": lambda data, node_count, rng: [[0], [1]], "alpha": 2}, "alpha=2 applies only"),
        ({"scheme": "contiguous", "seed": 3}, "seed=3 has no effect"),
    ],
)
def test_partition_rejects_an_option_without_effect(options, message):
    with pytest.raises(dl.InputError, match=message):
        dl.partition(dl.synthetic(10, 2), 2, **options)


def test_default_alpha_is_one_half():
    data = dl.synthetic(200, 2)
    sizes = [dl.partition(data, 5, "dirichlet", alpha=alpha).sizes.tolist() for alpha in (None, 0.5, 5)]
    assert sizes[0] == sizes[1] != sizes[2]


@pytest.mark.parametrize("equal", [False, True])
def test_dirichlet_partition_of_many_classes(equal):
    data = dl.Dataset(np.ones((2000, 1)), np.arange(2000) % 200)
    shards = dl.partition(data, 10, "dirichlet", equal=equal)
    assert len(shards.sizes) == 10 and sorted(shards.labels) == sorted(data.labels)


@pytest.mark.parametrize("mapping", [{1: [3, 4], 0: [0, 1, 2]}, {"b": {2, 0, 1}, "a": {3, 4}}])
def test_partition_function_may_return_a_mapping(mapping):
    shards = dl.partition(dl.Dataset(np.ones((5, 1)), np.arange(5)), 2, lambda data, nodes, rng: mapping)
    assert (shards.sizes.tolist(), shards.labels.tolist()) == ([3, 2], [0, 1, 2, 3, 4])
