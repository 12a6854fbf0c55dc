"""Tables as UCI and R publish them: aligned columns, row names, categories and missing values."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.preprocessing import OneHotEncoder

import dgetlab as dl


def get_rows(data):
    return sp.csr_array(data.features).toarray().tolist()


def read_texts(directory, *texts, **options):
    paths = [directory / f"table{index}.csv" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text, newline="")
    return dl.read_datasets(*paths, **{"label_column": -1} | options)


@pytest.mark.parametrize("options", [{}, {"separator": r"\s+"}])
@pytest.mark.parametrize("prefix", ["", "\ufeff"])
def test_aligned_columns(tmp_path, options, prefix):
    text = prefix + '  1.5    20  "a  b" \r\n\r\n 12.25 \t3.5  c\r\n  0.75  100  c'
    (data,) = read_texts(tmp_path, text, header=False, **options)
    assert get_rows(data) == [[1.5, 20], [12.25, 3.5], [0.75, 100]]
    assert data.written_labels.tolist() == ["a  b", "c", "c"]


def test_blank_cell_among_aligned_columns_is_rejected(tmp_path):
    with pytest.raises(dl.InputError, match="all rows must have as many fields"):
        read_texts(tmp_path, "1  2  0\n3     1\n", header=False)


@pytest.mark.parametrize("separator", [",", " ", "\t"])
@pytest.mark.parametrize("row_names", [('"1"', '"2"'), ("Mazda", '"Fiat 128"')])
def test_row_names_under_a_short_header_are_dropped(tmp_path, separator, row_names):
    lines = [('"y"', '"a"'), (row_names[0], "0", "2.5"), (row_names[1], "1", "3.5")]
    (data,) = read_texts(tmp_path, "\n".join(map(separator.join, lines)), label_column=0)
    assert (get_rows(data), data.labels.tolist(), data.column_names) == ([[2.5], [3.5]], [0, 1], ("a",))
    assert "dropped as row names" in data.notes[0]


@pytest.mark.parametrize("rows", ["1,5,0\n1,7,1\n", "1.5,2,0\n2.5,3,1\n", "1,0,\n2,1,\n"])
def test_short_header_without_row_names_is_rejected(tmp_path, rows):
    with pytest.raises(dl.InputError, match="first line must name every column"):
        read_texts(tmp_path, "a,y\n" + rows)


def test_short_header_with_trailing_separators(tmp_path):
    assert get_rows(read_texts(tmp_path, "a,y,\nr1,2.5,0,\nr2,3.5,1,\n")[0]) == [[2.5], [3.5]]


def test_row_of_totals_under_a_short_header_is_rejected(tmp_path):
    with pytest.raises(dl.InputError, match="row 4: this row holds the totals"):
        read_texts(tmp_path, "a,y\nr1,2,0\nr2,3,1\nTotal,5,1\n")


def test_wide_table(tmp_path):
    frame = pd.DataFrame(np.ones((2, 1400))).add_prefix("x" * 100).assign(y=[0, 1])
    assert read_texts(tmp_path, frame.to_csv(index=False))[0].features.shape == (2, 1400)


def test_errors_name_the_options(tmp_path):
    with pytest.raises(dl.InputError, match="`categorical: one_hot`"):
        read_texts(tmp_path, "a,y\nred,0\n")
    with pytest.raises(dl.InputError, match="set `missing` to drop"):
        read_texts(tmp_path, "a,y\nred,0\n?,1\n", categorical="one_hot")


@settings(max_examples=15, derandomize=True, deadline=None)
@given(*[st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xyz")), min_size=1, max_size=8)] * 2)
def test_one_hot_encoding_matches_scikit_learn(tmp_path_factory, train_rows, test_rows):
    texts = ["p,q,y\n" + "".join(f"{p},{q},1\n" for p, q in rows) for rows in (train_rows, test_rows)]
    train, test = read_texts(tmp_path_factory.mktemp("tables"), *texts, categorical="one_hot")
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(train_rows)
    assert get_rows(train) == encoder.transform(train_rows).tolist()
    assert get_rows(test) == encoder.transform(test_rows).tolist()


def test_tables_in_the_layout_of_uci_adult(tmp_path):
    train_text = "39, Private, <=50K\n50, ?, >50K\n38, State-gov, >50K\n\n"
    test_text = "|1x3 Cross validator\n25, State-gov, <=50K.\n44, Army, >50K.\n"
    train, test = read_texts(
        tmp_path, train_text, test_text, header=False, categorical="one_hot", missing="drop"
    )
    assert (get_rows(train), get_rows(test)) == ([[39, 1, 0], [38, 0, 1]], [[25, 0, 1], [44, 0, 0]])
    assert train.written_labels.tolist() == test.written_labels.tolist() == ["<=50K", ">50K"]
    assert train.column_names == ("0", "1=Private", "1=State-gov")
    dropped_note, encoded_note, unknown_note = dl.partition(train, 2).notes
    assert (
        dropped_note
        == "Missing values in the column 1 (counted from 0) removed 1 of the 3 rows of table0.csv."
    )
    assert "2 in all" in encoded_note and "('Army')" in unknown_note


def test_categories_are_the_union_over_node_files(tmp_path):
    read_texts(tmp_path, "c,a,y\nred,1,0\n", "a,c,y\n2,blue,1\n", feature_columns=["a"])
    shards = dl.read_dataset(tmp_path, label_column="y", categorical="one_hot")
    assert get_rows(shards) == [[0, 1, 1], [1, 0, 2]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2", "4", "more"], "'more' is text"),
        (['"1,5"', '"2,5"'], "has a comma"),
        (["red", "Red"], "also written"),
        ([f"name{index}" for index in range(20)], "identifier"),
    ],
)
def test_doubtful_column_is_encoded_only_if_listed(tmp_path, cells, expected):
    text = "c,y\n" + "".join(f"{cell},1\n" for cell in cells)
    with pytest.raises(dl.InputError, match=expected):
        read_texts(tmp_path, text, categorical="one_hot")
    assert read_texts(tmp_path, text, categorical_columns=["c"])[0].features.shape == (len(cells), len(cells))


def test_numeric_category_is_equal_in_a_file_with_missing_cells(tmp_path):
    options = {"categorical_columns": ["c"], "missing": "drop"}
    _, test = read_texts(tmp_path, "c,y\n1,0\n,1\n2,1\n", "c,y\n2,1\n", **options)
    assert get_rows(test) == [[0, 1]]


def test_only_used_columns_cause_rows_to_be_dropped(tmp_path):
    text = "a,unused,y\n1,?,0\n?,1,1\n3,1,\n4.5,,1\n"
    (data,) = read_texts(tmp_path, text, missing="drop", drop_columns=["unused"])
    assert (get_rows(data), data.labels.tolist()) == ([[1], [4.5]], [0, 1])


@pytest.mark.parametrize("options", [{}, {"categorical": "one_hot"}])
def test_node_column_assigns_rows_to_nodes(tmp_path, options):
    (shards,) = read_texts(tmp_path, "site,a,y\n10,1,0\n9,2,1\n10,3,1\n", node_column="site", **options)
    assert (shards.sizes.tolist(), get_rows(shards), shards.labels.tolist()) == (
        [1, 2],
        [[2], [1], [3]],
        [1, 0, 1],
    )


def test_table_option_is_rejected_for_an_archive(tmp_path):
    np.savez(tmp_path / "data.npz", x=np.eye(2), y=[0, 1])
    with pytest.raises(dl.InputError, match="`missing` is an option of CSV"):
        dl.read_dataset(tmp_path / "data.npz", missing="drop")


def test_node_column_cannot_be_the_label(tmp_path):
    with pytest.raises(dl.InputError, match="'s' names each row's node"):
        read_texts(tmp_path, "a,y,s\n1,0,0\n2,1,1\n", node_column="s")


def test_first_line_that_repeats_a_cell_needs_the_header_option(tmp_path):
    with pytest.raises(dl.InputError, match="'low' is in the first line"):
        read_texts(tmp_path, "39, State, low\n50, Private, high\n38, Private, low\n", categorical="one_hot")


@pytest.mark.parametrize(("header", "options"), [("k,s,y\n", {}), ("", {"header": False})])
def test_categories_and_nodes_keep_their_spelling(tmp_path, header, options):
    texts = [header + "01,1.1,0\n2A,1.10,1\n1,-2,1\n", header + "01,5,0\n"]
    train, test = read_texts(tmp_path, *texts, categorical_columns=[0], node_column=-2, **options)
    assert (get_rows(train), train.sizes.tolist()) == ([[0, 1, 0], [1, 0, 0], [0, 0, 1]], [1, 1, 1])
    assert get_rows(test) == [[1, 0, 0]]


def test_test_table_without_the_node_column_is_pooled(tmp_path):
    _, test = read_texts(tmp_path, "s,a,y\np,1,0\nq,2,1\n", "a,y\n3,1\n", node_column="s")
    assert type(test) is dl.Dataset and get_rows(test) == [[3]]


def test_node_that_loses_all_rows_is_rejected(tmp_path):
    with pytest.raises(dl.InputError, match="every row of the node 'q' lacks"):
        read_texts(tmp_path, "s,a,y\np,1,0\nq,?,1\n", node_column="s", missing="drop")


@pytest.mark.parametrize("category_count", [2, 15], ids=["dense", "sparse"])
def test_standardize_uses_the_training_set_and_keeps_binary_columns(tmp_path, category_count):
    values = np.arange(16.0) ** 2
    train_text = "a,c,y\n" + "".join(f"{a},c{index % category_count},1\n" for index, a in enumerate(values))
    train, test = read_texts(tmp_path, train_text, "a,c,y\n7,c0,1\n", categorical="one_hot", standardize=True)
    assert np.array(get_rows(train))[:, 0] == pytest.approx((values - values.mean()) / values.std())
    assert get_rows(test)[0] == pytest.approx(
        [(7 - values.mean()) / values.std(), 1] + [0] * (category_count - 1)
    )


def test_directory_of_a_training_and_a_test_file_is_rejected(tmp_path):
    for name in "train.csv", "test.csv":
        (tmp_path / name).write_text("a,y\n1,0\n")
    with pytest.raises(dl.InputError, match="a training and a test set"):
        dl.read_dataset(tmp_path, label_column="y")
