"""A table gives the values that it holds or an error, and every reader option is applied or rejected."""

import io
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dgetlab as dl


@pytest.fixture
def read_csv_text(tmp_path):
    def read_table(content, **options):
        path = tmp_path / "table.csv"
        path.write_text(content)
        data = dl.read_dataset(path, **{"label_column": "y"} | options)
        return data.features.tolist(), data.written_labels.tolist()

    return read_table


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a;b;y\n2.500;0,5;1\n70;1,5;0\n", {"decimal": ","}, "row 2, column 'a': '2.500' has a dot"),
        ("a;y\n7,5;1\n2.500,5;0\n", {"decimal": ","}, "row 3, column 'a': '2.500,5' has a dot"),
        ("a;y\n1;2.500\n2;3.100\n", {"decimal": ","}, "row 2, column 'y': '2.500' has a dot"),
        ("a;y\n70;1\n2.500;0\n", {}, "line 3: the dot in '2.500' may be"),
        ("5,red,tall,old,no\n6,red,low,new,yes\n", {"label_column": -1, "feature_columns": [0]}, "`header`"),
        ("?,red,tall,old,no\n6,red,low,new,yes\n", {"label_column": -1, "feature_columns": [0]}, "`header`"),
        ("ann,5,no\nbob,6,yes\n", {"label_column": -1, "drop_columns": [0]}, "`header`"),
        ("true,false,no\nfalse,true,yes\n", {"label_column": -1}, "`header`"),
        ("a\ty\n70\t1\n2.500\t0\n", {}, "line 3: the dot in '2.500' may be"),
        ("n,a,y\nann,2,1\nbob,3,0\nTotal,5,1\n", {"drop_columns": ["n"]}, "row 4: .* totals"),
        ("a,y\n1,0\nnan,nan\n", {}, "row 3, column 'a': the value is missing"),
        ("a,y\n1,0\n?,?\n", {}, "row 3, column 'a': the value is missing"),
        ("a,y\n1,0\n2,1\n", {"feature_columns": ["a", "y"]}, "'y' is the `label_column`"),
    ],
)
def test_ambiguous_table_is_rejected(read_csv_text, content, options, message):
    with pytest.raises(dl.InputError, match=message):
        read_csv_text(content, **options)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a;y\n70;1\n2.500;0\n", {"decimal": "."}, [[70], [2.5]]),
        ("a;y\n0.125;1\n2.500;0\n", {}, [[0.125], [2.5]]),
        ("day;a;y\n1.2.2020;7,5;1\n2.2.2020;2;0\n", {"decimal": ",", "drop_columns": ["day"]}, [[7.5], [2]]),
        ("ann,5,no\nbob,6,yes\n", {"label_column": -1, "drop_columns": [0], "header": False}, [[5], [6]]),
        ("name,2020,y\nann,5,no\n", {"label_column": -1, "drop_columns": ["name"]}, [[5]]),
        ("n,a,y\nShell,2,1\nTotal,5,1\n", {"drop_columns": ["n"]}, [[2], [5]]),
        ("a,,y\n1,2,0\n", {}, [[1, 2]]),
        ("Unnamed: 0.1,Unnamed: 0,a,y\n0,0,5,1\n", {}, [[5]]),
        ("index,y\n1.5,0\n2,1\n3,0\n", {}, [[1.5], [2], [3]]),
        ("X,y\n4,0\n2,1\n3,0\n", {}, [[4], [2], [3]]),
    ],
)
def test_unambiguous_table_keeps_its_values(read_csv_text, content, options, expected):
    assert read_csv_text(content, **options)[0] == expected


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("column_order", [["note", "a", "y"], ["a", "note", "y"], ["a", "y", "note"]])
@pytest.mark.parametrize("notes", [["x", '"tall', "x", '6"'], ["x", '"tall', 'x"', "x"]])
def test_stray_quote_needs_the_quoted_option(read_csv_text, separator, column_order, notes):
    frame = pd.DataFrame({"note": notes, "a": [5, 6, 7, 9], "y": [0, 1, 0, 1]})[column_order]
    content = "".join(separator.join(map(str, row)) + "\n" for row in [column_order, *frame.to_numpy()])
    with pytest.raises(dl.InputError, match="row 3, column 'note': a quote"):
        read_csv_text(content, drop_columns=["note"])
    assert read_csv_text(content, drop_columns=["note"], quoted=False) == ([[5], [6], [7], [9]], [0, 1, 0, 1])
    expected = pd.read_csv(io.StringIO(content), sep=separator)[["a"]].to_numpy().tolist()
    assert read_csv_text(content, drop_columns=["note"], quoted=True)[0] == expected


def test_unclosed_quote_in_the_last_column_is_rejected(read_csv_text):
    with pytest.raises(dl.InputError, match="row 2, column 'note': a quote"):
        read_csv_text('a,y,note\n1,0,"tall\n2,1,x\n3,0,x\n', drop_columns=["note"])


@pytest.mark.parametrize("name", ["index", "level_0", "Id", "rownames", "X"])
def test_possible_row_numbers_need_an_option(read_csv_text, name):
    content = f"{name},a,y\n1,5,0\n2,5,1\n3,7,0\n"
    with pytest.raises(dl.InputError, match=f"column '{name}'.*row numbers"):
        read_csv_text(content)
    assert read_csv_text(content, drop_columns=[name])[0] == [[5], [5], [7]]
    assert read_csv_text(content, feature_columns=[name, "a"])[0] == [[1, 5], [2, 5], [3, 7]]


def test_parquet_index_without_metadata_is_not_a_feature(tmp_path):
    frame = pd.DataFrame({"a": [0.5, 1.5], "y": [0, 1]}, index=[[7, 3], [1, 2]])
    pq.write_table(pa.Table.from_pandas(frame).replace_schema_metadata(), tmp_path / "a.parquet")
    assert dl.read_dataset(tmp_path / "a.parquet", label_column="y").features.tolist() == [[0.5], [1.5]]


def test_test_options_select_the_test_arrays(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, x=[[1, 2], [3, 4]], y=[0, 1], x_test=[[5, 6], [7, 8]], y_test=[1, 0])
    options = {"label_column": "y", "feature_columns": ["x"]}
    test_options = {"test_label_column": "y_test", "test_feature_columns": ["x_test"]}
    train, test = dl.read_datasets(path, path, **options, **test_options)
    assert (train.features.tolist(), train.labels.tolist()) == ([[1, 2], [3, 4]], [0, 1])
    assert (test.features.tolist(), test.labels.tolist()) == ([[5, 6], [7, 8]], [1, 0])
    for test_path in path, shutil.copy(path, tmp_path / "copy.npz"):
        with pytest.raises(dl.InputError, match=r"is the training set.*test_feature_columns"):
            dl.read_datasets(path, test_path, **options)
    for name, value in test_options.items():
        with pytest.raises(dl.InputError, match="set both"):
            dl.read_datasets(path, path, **options, **{name: value})
    with pytest.raises(dl.InputError, match="but there is none"):
        dl.read_dataset(path, **options, **test_options)


def test_training_file_is_rejected_as_test_set(tmp_path):
    path = tmp_path / "a.svm"
    path.write_text("1 1:2\n-1 1:3\n")
    with pytest.raises(dl.InputError, match="is the training set"):
        dl.read_datasets(path, path)


@pytest.mark.parametrize(
    "option", [{"header": False}, {"separator": ";"}, {"decimal": ","}, {"quoted": True}]
)
def test_csv_option_needs_a_csv_file(tmp_path, option):
    pd.DataFrame({"a": [1], "y": [0]}).to_parquet(tmp_path / "a.parquet")
    np.savez(tmp_path / "a.npz", a=[[1, 2]], y=[0])
    for name in "a.parquet", "a.npz":
        with pytest.raises(dl.InputError, match="is an option of CSV files"):
            dl.read_dataset(tmp_path / name, label_column="y", **option)


def test_idx_pair_rejects_table_options(tmp_path):
    (tmp_path / "images").write_bytes(bytes([0, 0, 8, 2, 0, 0, 0, 1, 0, 0, 0, 2, 9, 9]))
    (tmp_path / "labels").write_bytes(bytes([0, 0, 8, 1, 0, 0, 0, 1, 4]))
    with pytest.raises(dl.InputError, match="`drop_columns` does not apply"):
        dl.read_dataset((tmp_path / "images", tmp_path / "labels"), drop_columns=[0])
