"""Tables, archives, IDX pairs, directories of nodes, and shards built from arrays."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import dgetlab as dl
from helpers.input_files import write_input

CLEAN_TEXT = "age,height,kind\n31,1.5,cat\n42,-2.25,dog\n7,300,ant\n"
MATRIX = [[31, 1.5], [42, -2.25], [7, 300]]
LABELS = ["cat", "dog", "ant"]


def convert_to_lists(data):
    matrix = data.features if isinstance(data.features, np.ndarray) else data.features.toarray()
    return matrix.tolist(), data.written_labels.tolist()


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN_TEXT, {}),
        ("\ufeff" + CLEAN_TEXT.replace("\n", "\r\n"), {}),
        (CLEAN_TEXT.replace("\n", "\r").strip(), {}),
        (CLEAN_TEXT.replace(",", "\t"), {}),
        (CLEAN_TEXT.replace(",", " , "), {}),
        (CLEAN_TEXT.replace(",", ";").replace(".", ","), {"decimal": ","}),
        ("\n" + CLEAN_TEXT.replace("\n", ",\n\n") + ",,,\n", {}),
        ("# " + CLEAN_TEXT, {"label_column": -1}),
        ('"",age,height,"kind"\n"1",31,1.5,"cat"\n"2",42,-2.25,"dog"\n"3",+7,3e2,"ant"\n', {}),
        (CLEAN_TEXT.partition("\n")[2], {"header": False, "label_column": 2}),
        ('id,age,height,kind\n"a,\nb",31,1.5,cat\n,42,-2.25,dog\nc,7,300,ant\n', {"drop_columns": ["id"]}),
    ],
)
def test_csv_variants_equal_the_clean_file(tmp_path, content, options):
    data = dl.read_dataset(write_input(tmp_path / "table.csv", content), **{"label_column": "kind"} | options)
    assert convert_to_lists(data) == (MATRIX, LABELS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN_TEXT.replace("-2.25", ""), "row 3, column 'height': the value is missing"),
        (
            CLEAN_TEXT.replace("cat\n", "cat\n\n  \n").replace("42", "?"),
            "row 5, column 'age': the value is missing",
        ),
        (CLEAN_TEXT.replace("dog", "NA"), "row 3, column 'kind': the value is missing"),
        (CLEAN_TEXT.replace("300", "tall"), "row 4, column 'height': 'tall' is text"),
        (CLEAN_TEXT.replace("300", "inf"), "row 4, column 'height': the value is infinite"),
        (CLEAN_TEXT.replace(",", ";").replace(".", ","), "row 2, column 'height': '1,5' has a comma"),
        (CLEAN_TEXT.replace("dog", "Cat"), "row 3, column 'kind'.*other capitals"),
        (CLEAN_TEXT.replace("cat", "1").replace("ant", "2"), "row 3, column 'kind': 'dog' is text"),
        (CLEAN_TEXT.replace("dog", "dog,1"), "Row #3.*as many fields"),
        (CLEAN_TEXT.replace("age", "kind"), "2 columns are named 'kind'"),
        (CLEAN_TEXT.replace("kind", "class"), "no column 'kind'; the columns are 'age', 'height', 'class'"),
        (CLEAN_TEXT.partition("\n")[2], "set `header` to false"),
        (
            CLEAN_TEXT.replace("dog", "dög").encode("latin-1"),
            "row 2, column 'kind'.*UTF-8|row 3, column 'kind'.*UTF-8",
        ),
        (CLEAN_TEXT.encode("utf-16"), "UTF-16"),
        ("age,kind\n", "no rows"),
        ("", "empty"),
    ],
)
def test_invalid_csv_error_names_file_cell_and_cause(tmp_path, content, message):
    with pytest.raises(dl.InputError, match=f"table.csv.*({message})"):
        dl.read_dataset(write_input(tmp_path / "table.csv", content), label_column="kind")


@given(matrix=arrays(float, (4, 3), elements=st.floats(-1e300, 1e300)))
def test_every_format_preserves_float64_values_exactly(tmp_path_factory, matrix):
    directory = tmp_path_factory.mktemp("formats")
    labels = [0, 1, 1, 0]
    frame = pd.DataFrame(matrix).assign(y=labels).rename(columns=str).set_axis([9, 5, 6, 2])
    frame.to_csv(directory / "a.csv.gz")
    frame.to_parquet(directory / "a.parquet")
    np.savez(directory / "a.npz", y=labels, x=matrix.reshape(4, 1, 3))
    for name in ("a.csv.gz", "a.parquet", "a.npz"):
        assert convert_to_lists(dl.read_dataset(directory / name, label_column="y")) == (
            matrix.tolist(),
            labels,
        )


def test_table_without_labels_needs_labelled_false(tmp_path):
    path = write_input(tmp_path / "table.csv", "a,b\n1,TRUE\n3,false\n")
    with pytest.raises(dl.InputError, match="`label_column` to one of 'a', 'b'"):
        dl.read_dataset(path)
    assert convert_to_lists(dl.read_dataset(path, labelled=False)) == ([[1, 1], [3, 0]], [0, 0])


def test_test_table_is_matched_by_column_name(tmp_path):
    train = write_input(tmp_path / "table.csv", CLEAN_TEXT)
    test = dl.read_datasets(
        train, write_input(tmp_path / "t.csv", "kind,height,age\ndog,2,5\n"), label_column="kind"
    )[1]
    assert convert_to_lists(test) == ([[5, 2]], ["dog"])
    for content, message in (
        ("kind,height\ndog,2\n", "column 'age'"),
        ("kind,height,age\nDog,2,5\n", "lacks: 'Dog'"),
    ):
        with pytest.raises(dl.InputError, match=message):
            dl.read_datasets(train, write_input(tmp_path / "t.csv", content), label_column="kind")


def test_archive_needs_an_unambiguous_array_selection(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, MATRIX, LABELS)
    assert convert_to_lists(dl.read_dataset(path)) == (MATRIX, LABELS)
    np.savez(path, x_train=MATRIX, y_train=LABELS, x_test=[[1, np.nan]], y_test=[1])
    assert convert_to_lists(dl.read_dataset(path, label_column="y_train", feature_columns=["x_train"])) == (
        MATRIX,
        LABELS,
    )
    for options, message in [
        ({"label_column": "y_train"}, "feature_columns"),
        ({"label_column": "y_test", "feature_columns": ["x_train"]}, "one label"),
        ({"label_column": "y_test", "feature_columns": ["x_test"]}, "'x_test', row 0, column 1"),
    ]:
        with pytest.raises(dl.InputError, match=message):
            dl.read_dataset(path, **options)


def test_idx_pair_is_read_unless_truncated_or_swapped(tmp_path):
    pixels = bytes([0, 0, 8, 3, 0, 0, 0, 3, 0, 0, 0, 1, 0, 0, 0, 2, 0, 255, 51, 102, 255, 255])
    images = write_input(tmp_path / "images-idx3-ubyte.gz", gzip.compress(pixels))
    labels = write_input(tmp_path / "labels", bytes([0, 0, 8, 1, 0, 0, 0, 3, 7, 0, 2]))
    assert convert_to_lists(dl.read_dataset((images, labels))) == ([[0, 1], [0.2, 0.4], [1, 1]], [7, 0, 2])
    truncated = write_input(tmp_path / "truncated", pixels[:-1])
    for source, message in (
        (images, "come in pairs"),
        ((labels, images), "images and then"),
        ((truncated, labels), "header declares"),
    ):
        with pytest.raises(dl.InputError, match=message):
            dl.read_dataset(source)


@pytest.mark.slow
def test_mnist_has_its_published_class_counts(real_file, tmp_path):
    mirror = real_file("train-images-idx3-ubyte.gz").parent
    train, test = dl.fetch_datasets("mnist", folder=tmp_path, mirrors=[str(mirror)])
    assert train.features.shape == (60_000, 784) and train.features.mean() == pytest.approx(0.1307, abs=1e-4)
    expected_counts = [980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009]
    assert np.bincount(test.labels.astype(int)).tolist() == expected_counts


def test_directory_files_become_nodes_in_natural_order(tmp_path):
    for name, content in (
        ("n10", "3 3:1\n"),
        ("n2", "1 1:2\n2 2:3\n"),
        (".DS_Store", "\0"),
        ("README.md", "Hello"),
    ):
        write_input(tmp_path / f"nodes/{name}", content)
    shards = dl.read_dataset(tmp_path / "nodes")
    assert shards.sizes.tolist() == [2, 1] == shards.normalized().sizes.tolist()
    assert convert_to_lists(shards) == ([[2, 0, 0], [0, 3, 0], [0, 0, 1]], [1, 2, 3])
    with pytest.raises(dl.InputError, match="is among the nodes"):
        dl.read_datasets(tmp_path / "nodes", tmp_path / "nodes/n2")
    write_input(tmp_path / "nodes/table.csv", CLEAN_TEXT)
    with pytest.raises(dl.InputError, match="all of one format"):
        dl.read_dataset(tmp_path / "nodes")


def test_from_nodes_and_custom_partition_assign_the_requested_rows():
    concatenated = dl.Shards.from_nodes([([MATRIX[2]], ["ant"]), dl.Dataset(MATRIX[:2], LABELS[:2])])
    partitioned = dl.partition(dl.Dataset(MATRIX, LABELS), 2, lambda data, nodes, rng: [[2], range(2)])
    for shards in (concatenated, partitioned):
        assert shards.sizes.tolist() == [1, 2]
        assert convert_to_lists(shards) == ([MATRIX[2], *MATRIX[:2]], ["ant", "cat", "dog"])
    for indices in ([[0], []], [[0], [3]], [[0], [-1]], [[0], [True, False, True]], [0, 1, 1]):
        with pytest.raises(dl.InputError, match="row numbers"):
            dl.partition(partitioned, 2, lambda *_, indices=indices: indices)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"format": "excel"},
            "option format='excel': unknown format.*libsvm, csv, parquet, arff, npy, npz, mat, leaf, idx",
        ),
        ({"separator": "ab"}, "option separator='ab': "),
        ({"label": "kind"}, "option label='kind': "),
    ],
)
def test_invalid_option_error_names_option_and_value(tmp_path, options, message):
    with pytest.raises(dl.InputError, match=message):
        dl.read_dataset(write_input(tmp_path / "table.csv", CLEAN_TEXT), **options)
