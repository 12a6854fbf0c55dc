"""Columns and classes are matched by name between training sets, test sets and nodes."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dgetlab as dl
from dgetlab.cache.shards import compute_content_checksum, load_shards, save_shards

FRAME = pd.DataFrame(np.random.default_rng(0).standard_normal((20, 3)), columns=["u", "v", "w"])
LABELS = np.sign(FRAME.u.to_numpy())
PERMUTED_FRAME = FRAME[["v", "w", "u"]]


def measure_accuracy(train, test):
    """Return the test accuracy of the classifier sign(first training feature)."""
    problem = dl.Problem(dl.partition(train, 2), dl.Logistic())
    return problem.on_test(test).compute_accuracy(np.eye(problem.features)[0])


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.Table.from_pandas])
@pytest.mark.parametrize("transform", [dl.Dataset.normalized, dl.Dataset.with_intercept])
def test_test_set_is_matched_by_name(convert, transform):
    train, test = (transform(dl.Dataset(convert(frame), LABELS)) for frame in (FRAME, PERMUTED_FRAME))
    assert measure_accuracy(train, test) == 1


def test_default_names_are_matched_by_name_only_among_themselves():
    default_frame = pd.DataFrame(FRAME.to_numpy())
    assert (
        measure_accuracy(dl.Dataset(default_frame, LABELS), dl.Dataset(default_frame[[1, 2, 0]], LABELS)) == 1
    )
    for features in default_frame, FRAME.to_numpy():
        assert measure_accuracy(dl.Dataset(FRAME, LABELS), dl.Dataset(features, LABELS)) == 1


def test_separately_read_tables_are_matched_by_name(tmp_path):
    FRAME.assign(y=LABELS).to_csv(tmp_path / "a.csv")
    PERMUTED_FRAME.assign(y=LABELS).to_parquet(tmp_path / "b.parquet")
    train, test = (dl.read_dataset(tmp_path / name, label_column="y") for name in ("a.csv", "b.parquet"))
    assert measure_accuracy(train, test) == 1


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (FRAME.rename(columns={"w": "z"}), "'w' is missing"),
        (FRAME.assign(z=1), "'z' is unexpected"),
        (FRAME[["v", "u", "w", "u"]], "2 columns are named 'u'"),
        (FRAME.to_numpy()[:, :2], "2 features instead of 3"),
    ],
)
def test_mismatched_columns_are_rejected(features, message):
    with pytest.raises(dl.InputError, match=f"the test set.*{message}"):
        measure_accuracy(dl.Dataset(FRAME, LABELS), dl.Dataset(features, LABELS))
    with pytest.raises(dl.InputError, match=message + "|same number of features"):
        dl.Shards.from_nodes([(FRAME, LABELS), (features, LABELS)])


def test_nodes_are_matched_by_name():
    shards = dl.Shards.from_nodes(
        [(features, LABELS) for features in (FRAME.to_numpy(), FRAME, PERMUTED_FRAME)]
    )
    assert np.array_equal(shards.features, np.tile(FRAME, (3, 1)))
    assert shards.column_names == ("u", "v", "w")


def test_label_index_must_select_the_same_column(tmp_path):
    (tmp_path / "a.csv").write_text("a,z,y\n1,1,0\n2,0,1\n")
    (tmp_path / "b.csv").write_text("a,y,z\n3,0,1\n4,1,0\n")
    with pytest.raises(dl.InputError, match=r"selects 'y' in .* but 'z' in"):
        dl.read_datasets(tmp_path / "a.csv", tmp_path / "b.csv", label_column=-1, feature_columns=["a"])


def test_stored_shards_keep_names_outside_their_checksum(tmp_path):
    path = str(tmp_path / "shards.npz")
    save_shards(path, dl.partition(dl.Dataset(FRAME, LABELS), 2), dl.Dataset(PERMUTED_FRAME, LABELS))
    shards, test = load_shards(path)
    assert (shards.column_names, test.column_names) == (("u", "v", "w"), ("v", "w", "u"))
    assert compute_content_checksum(shards) == compute_content_checksum(
        dl.partition(dl.Dataset(FRAME.to_numpy(), LABELS), 2)
    )


@pytest.mark.parametrize("spelling", ["cat", "CAT", "Cat."])
def test_class_spellings_are_compared_across_nodes(tmp_path, spelling):
    (tmp_path / "n0.csv").write_text("a,y\n1,Cat\n2,Dog\n")
    (tmp_path / "n1.csv").write_text(f"a,y\n3,{spelling}\n")
    with pytest.raises(
        dl.InputError, match=f"n0.csv has the class 'Cat', but .*n1.csv spells it '{spelling}'"
    ):
        dl.read_dataset(tmp_path, label_column="y")
    with pytest.raises(dl.InputError, match="node 0 has the class 'Cat', but node 1"):
        dl.Shards.from_nodes([([[1]], ["Cat"]), ([[3]], [spelling])])


def test_spellings_that_one_node_distinguishes_are_two_classes():
    assert dl.Shards.from_nodes([([[1], [2]], ["A", "a"]), ([[3]], ["a"])]).class_names == ("A", "a")


def test_explicit_class_names_are_applied_or_rejected():
    data = dl.Dataset(FRAME, LABELS > 0, class_names=("low", "high"))
    assert measure_accuracy(data, dl.Dataset(FRAME, np.where(LABELS > 0, "high", "low"))) == 1
    with pytest.raises(dl.InputError, match="indices from 0 to 1"):
        dl.Dataset(FRAME, LABELS, class_names=("low", "high"))
    with pytest.raises(dl.InputError, match="the labels are strings"):
        dl.Dataset(FRAME, data.written_labels, class_names=("low", "high"))
    with pytest.raises(dl.InputError, match="2 names for 3 features"):
        dl.Dataset(FRAME, LABELS, column_names=("u", "v"))
