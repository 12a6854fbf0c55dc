"""`split_validation` holds out rows without losing, repeating or moving any."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import dgetlab as dl
from dgetlab.data.validation_split import split_validation


def make_numbered_shards(sizes):
    """Return shards in which a row's label is its index, and its feature is its node plus 1."""
    nodes = np.repeat(np.arange(len(sizes)), sizes)
    return dl.Shards(nodes[:, None] + 1.0, np.arange(len(nodes)), np.array(sizes), notes=("A note.",))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 30), min_size=1, max_size=6), st.floats(0.05, 0.5), st.integers(0, 5))
def test_each_row_is_in_one_part_and_stays_on_its_node(sizes, fraction, seed):
    assume(max(sizes) * fraction >= 1)
    training, validation = split_validation(make_numbered_shards(sizes), fraction, seed)
    assert sorted([*training.labels, *validation.labels]) == list(range(sum(sizes)))
    assert (np.diff(training.labels) > 0).all()
    assert (abs(sizes - training.sizes - fraction * np.array(sizes)) <= 1).all()
    for part in (training, validation):
        assert part.notes == ("A note.",)
        if isinstance(part, dl.Shards):
            assert (part.features[:, 0] - 1 == np.repeat(np.arange(len(sizes)), part.sizes)).all()


def test_small_nodes_together_hold_out_the_fraction():
    training, validation = split_validation(make_numbered_shards([3] * 100), 0.1)
    assert len(validation.labels) == 30
    assert type(validation) is dl.Dataset
    assert set(training.sizes) == {2, 3}


def test_seed_selects_the_rows_of_a_dataset():
    data = dl.Dataset(np.ones((50, 1)), np.arange(50))
    first, repeated, other = (split_validation(data, seed=seed)[1].labels.tolist() for seed in (0, 0, 1))
    assert len(first) == 5
    assert first == repeated != other


@pytest.mark.parametrize(
    ("data", "fraction", "message"),
    [
        *[(make_numbered_shards([9]), fraction, "above 0 and below 1") for fraction in (0, 1, True, "0.1")],
        (make_numbered_shards([1, 1]), 0.5, "selects none of the 2 rows"),
        (dl.Shards.replicate(dl.synthetic(20), 3), 0.1, "before `partition`"),
    ],
)
def test_invalid_split_is_rejected(data, fraction, message):
    with pytest.raises(dl.InputError, match=message):
        split_validation(data, fraction)
