"""MATLAB, NumPy, LEAF, ARFF and Parquet files give the rows that were written to them."""

import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import dgetlab as dl

FEATURES = np.array([[1.0, 2], [3, 4], [5, 6]])
LABELS = np.array([1, -1, 1])
ARFF_HEADER = (
    "%\n@relation r\n@attribute\ta\tinteger\n@ATTRIBUTE 'b c' REAL\n@attribute y {yes, 'no way'}\n@data\n"
)


def get_rows(data):
    return sp.csr_array(data.features).toarray().tolist()


def make_cells(*values):
    cells = np.empty(len(values), object)
    for index, value in enumerate(values):
        cells[index] = value
    return cells


def read_mat(tmp_path, variables, **options):
    scipy.io.savemat(tmp_path / "data.mat", variables)
    return dl.read_dataset(tmp_path / "data.mat", **options)


def write_leaf(path, rows_by_user):
    user_data = {user: {"x": x, "y": y} for user, (x, y) in sorted(rows_by_user.items())}
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"users": list(rows_by_user), "user_data": user_data}))
    return path


@pytest.mark.parametrize("features", [FEATURES, FEATURES.T, sp.csc_array(FEATURES), sp.csc_array(FEATURES.T)])
@pytest.mark.parametrize("labels", [LABELS[None], LABELS[:, None]])
def test_mat_file_is_read_in_either_orientation(tmp_path, features, labels):
    data = read_mat(tmp_path, {"A": features, "b": labels, "n": 3})
    assert (get_rows(data), data.labels.tolist()) == (FEATURES.tolist(), LABELS.tolist())


def test_square_mat_matrix_needs_the_transpose_option(tmp_path):
    variables = {"A": FEATURES[:2], "b": LABELS[:2]}
    with pytest.raises(dl.InputError, match="Set `transpose`"):
        read_mat(tmp_path, variables)
    assert get_rows(read_mat(tmp_path, variables, transpose=False)) == [[1, 2], [3, 4]]
    assert get_rows(read_mat(tmp_path, variables, transpose=True)) == [[1, 3], [2, 4]]


@pytest.mark.parametrize("transpose", [False, True])
def test_mat_cells_are_nodes(tmp_path, transpose):
    blocks = [block.T if transpose else block for block in (FEATURES[:2], FEATURES[2:])]
    shards = read_mat(tmp_path, {"X": make_cells(*blocks), "y": make_cells(LABELS[:2], LABELS[2:])})
    assert shards.sizes.tolist() == [2, 1]
    assert (get_rows(shards), shards.labels.tolist()) == (FEATURES.tolist(), LABELS.tolist())


def test_mat_images_and_string_labels(tmp_path):
    images = np.arange(1.0, 25).reshape(3, 2, 4)
    data = read_mat(tmp_path, {"X": np.moveaxis(images, 0, -1), "y": make_cells("cat", "dog", "cat")})
    assert get_rows(data) == images.reshape(3, 8).tolist()
    assert data.written_labels.tolist() == ["cat", "dog", "cat"]


def test_mat_file_holds_its_test_set(tmp_path):
    path = tmp_path / "data.mat"
    scipy.io.savemat(
        path, {"x": FEATURES, "y": LABELS, "xt": FEATURES[2:], "yt": LABELS[2:], "w": np.ones(9)}
    )
    options = {"feature_columns": ["x"], "label_column": "y"}
    _, test = dl.read_datasets(path, path, **options, test_feature_columns=["xt"], test_label_column="yt")
    assert get_rows(test) == [[5, 6]]
    with pytest.raises(dl.InputError, match="is the training set"):
        dl.read_datasets(path, path, **options)


def test_one_hot_labels_become_class_indices(tmp_path):
    np.savez(tmp_path / "data.npz", x=FEATURES, y=np.eye(3)[[2, 0, 1]])
    assert dl.read_dataset(tmp_path / "data.npz", label_column="y").labels.tolist() == [2, 0, 1]
    np.savez(tmp_path / "data.npz", x=FEATURES, y=np.tri(3))
    with pytest.raises(dl.InputError, match="one label, which may be one-hot"):
        dl.read_dataset(tmp_path / "data.npz", label_column="y")


def test_npz_array_names_each_rows_node(tmp_path):
    np.savez(tmp_path / "data.npz", x=FEATURES, y=LABELS, client=[10, 2, 10])
    shards = dl.read_dataset(tmp_path / "data.npz", label_column="y", node_column="client")
    assert (shards.sizes.tolist(), get_rows(shards)) == ([1, 2], [[3, 4], [1, 2], [5, 6]])


@pytest.mark.parametrize("is_structured", [False, True])
def test_npy_table(tmp_path, is_structured):
    table = np.column_stack([FEATURES, LABELS])
    np.save(tmp_path / "data.npy", np.rec.fromarrays(table.T) if is_structured else table.astype(">f4"))
    data = dl.read_dataset(tmp_path / "data.npy", label_column=-1)
    assert (get_rows(data), data.labels.tolist()) == (FEATURES.tolist(), LABELS.tolist())


def test_leaf_users_are_nodes_and_test_users_are_matched_by_name(tmp_path):
    write_leaf(tmp_path / "train/0.json", {"q": ([[1, 2], [3, 4]], [0, 2]), "none": ([], [])})
    write_leaf(tmp_path / "train/1.json", {"p": ([[5, 6]], [1])})
    test_path = write_leaf(tmp_path / "test.json", {"p": ([[7, 8], [9, 9]], [1, 1]), "q": ([[2, 2]], [0])})
    train, test = dl.read_datasets(tmp_path / "train", test_path)
    assert (train.sizes.tolist(), get_rows(train), train.labels.tolist()) == (
        [2, 1],
        FEATURES.tolist(),
        [0, 2, 1],
    )
    assert (test.sizes.tolist(), get_rows(test)) == ([1, 2], [[2, 2], [7, 8], [9, 9]])
    assert train.notes == ("Users of 0.json that have no rows are not nodes: 'none'.",)
    other_path = write_leaf(tmp_path / "other.json", {"r": ([[7, 8]], [1]), "q": ([[2, 2]], [0])})
    assert not isinstance(dl.read_datasets(tmp_path / "train", other_path)[1], dl.Shards)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ((["to be"], ["x"]), "holds text"),
        (([[1], [2, 3]], [0, 1]), "equal length"),
        (([[1], [2]], [0]), "each row needs one label"),
        (([[None]], [0]), "real numbers"),
    ],
)
def test_invalid_leaf_user_is_named(tmp_path, rows, expected):
    with pytest.raises(dl.InputError, match=f"user 'p'.*{expected}"):
        dl.read_dataset(write_leaf(tmp_path / "data.json", {"p": rows}))


@pytest.mark.parametrize("rows", ["1.5, 2,yes\n0,4,'no way'\n", "{0 1.5, 1 2}\r\n{1 4, 2 'no way'}"])
def test_dense_and_sparse_arff(tmp_path, rows):
    (tmp_path / "data.arff").write_text(ARFF_HEADER + rows)
    data = dl.read_dataset(tmp_path / "data.arff", label_column="y")
    assert (get_rows(data), data.written_labels.tolist()) == ([[1.5, 2], [0, 4]], ["yes", "no way"])
    assert data.column_names == ("a", "b c")


def test_nominal_arff_attribute_is_not_read_as_a_number(tmp_path):
    (tmp_path / "data.arff").write_text(ARFF_HEADER.replace("integer", "{1,2,3}") + "3,7,yes\n1,8,yes\n")
    with pytest.raises(dl.InputError, match="'a' is nominal"):
        dl.read_dataset(tmp_path / "data.arff", label_column="y")
    data = dl.read_dataset(tmp_path / "data.arff", label_column="y", categorical="one_hot")
    assert get_rows(data) == [[0, 1, 7], [1, 0, 8]]


@pytest.mark.parametrize("cells", [FEATURES.tolist(), FEATURES[:, :, None].tolist()], ids=["flat", "nested"])
def test_parquet_list_column_is_expanded(tmp_path, cells):
    pd.DataFrame({"x": cells, "z": [7, 8, 9], "y": LABELS}).to_parquet(tmp_path / "data.parquet")
    data = dl.read_dataset(tmp_path / "data.parquet", label_column="y")
    assert get_rows(data) == [[1, 2, 7], [3, 4, 8], [5, 6, 9]]
    assert data.column_names == ("x[0]", "x[1]", "z")


def test_parquet_lists_of_unequal_length_are_rejected(tmp_path):
    pd.DataFrame({"x": [[1, 2], [3]], "y": [0, 1]}).to_parquet(tmp_path / "data.parquet")
    with pytest.raises(dl.InputError, match="row 2, column 'x': the list has 1 values"):
        dl.read_dataset(tmp_path / "data.parquet", label_column="y")


@pytest.mark.parametrize("partition_columns", [["client"], ["y", "client"]])
def test_partitioned_parquet_has_one_node_per_client(tmp_path, partition_columns):
    frame = pd.DataFrame({"a": [1, 3, 5], "b": [2, 4, 6], "y": LABELS, "client": ["c 10", "c 2", "c 10"]})
    frame.to_parquet(tmp_path / "data", partition_cols=partition_columns)
    shards = dl.read_dataset(tmp_path / "data", label_column="y")
    assert (shards.sizes.tolist(), shards.labels.tolist()) == ([1, 2], [-1, 1, 1])
    assert get_rows(shards) == [[3, 4], [1, 2], [5, 6]]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("data.pkl", pickle.dumps({"x": [1]}), "pickle"),
        ("batch_1", pickle.dumps({"x": [1]}, protocol=0), "pickle"),
        ("data.csv", pickle.dumps([1], protocol=2), "pickle"),
        ("data.mat", b"MATLAB 7.3 MAT-file".ljust(600), r"MATLAB v7\.3"),
        ("data.h5", b"\x89HDF\r\n\x1a\n\0", "HDF5"),
        ("data.json", b'[{"a": 1}]', "not LEAF"),
    ],
)
def test_unsupported_file_is_named_with_the_way_to_a_loader(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(dl.InputError, match=f"{expected}.*Your own loader"):
        dl.read_dataset(tmp_path / name)


def test_pytorch_file_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.pt", "w") as archive:
        archive.writestr("data/data.pkl", b"")
    with pytest.raises(dl.InputError, match="PyTorch file"):
        dl.read_dataset(tmp_path / "data.pt")


def test_binary_file_with_another_suffix_is_named(tmp_path):
    scipy.io.savemat(tmp_path / "data.txt", {"A": FEATURES}, appendmat=False)
    with pytest.raises(dl.InputError, match="format of this file is mat"):
        dl.read_dataset(tmp_path / "data.txt")


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".mtx"])
@settings(max_examples=40, derandomize=True, deadline=None)
@given(fraction=st.floats(0, 0.99), is_truncated=st.booleans())
def test_damaged_file_is_read_correctly_or_rejected(tmp_path_factory, suffix, fraction, is_truncated):
    path = tmp_path_factory.mktemp("damaged") / f"data{suffix}"
    weights = np.full((2, 2), 0.5)
    if suffix == ".npz":
        np.savez_compressed(path, W=weights)
    elif suffix == ".mat":
        scipy.io.savemat(path, {"W": weights}, do_compression=True)
    else:
        scipy.io.mmwrite(path, weights)
    content = path.read_bytes()
    offset = int(fraction * len(content))
    path.write_bytes(content[:offset] + (b"" if is_truncated else b"\xff" + content[offset + 1 :]))
    for read_rows in dl.read_weights, lambda path: dl.read_dataset(path, labelled=False).features:
        try:
            rows = read_rows(path)
        except dl.InputError as error:
            assert str(path) in str(error)
        else:
            assert is_truncated or np.array_equal(rows, weights)


@pytest.mark.parametrize(("cells", "expected"), [(np.eye(3), [0, 1, 2]), ([[0.4], [-1], [2]], [0.4, -1, 2])])
def test_parquet_label_lists(tmp_path, cells, expected):
    pd.DataFrame({"a": [1, 2, 3], "y": list(cells)}).to_parquet(tmp_path / "data.parquet")
    assert dl.read_dataset(tmp_path / "data.parquet", label_column="y").labels.tolist() == expected


def test_parquet_rows_with_incomplete_lists_are_dropped(tmp_path):
    pd.DataFrame({"x": [[1, 2], [3, None], None], "y": LABELS}).to_parquet(tmp_path / "data.parquet")
    assert get_rows(dl.read_dataset(tmp_path / "data.parquet", label_column="y", missing="drop")) == [[1, 2]]


def test_parquet_struct_column_is_named(tmp_path):
    pd.DataFrame({"image": [{"path": "a"}], "y": [1]}).to_parquet(tmp_path / "data.parquet")
    with pytest.raises(dl.InputError, match="the cells are structs"):
        dl.read_dataset(tmp_path / "data.parquet", label_column="y", categorical="one_hot")


def test_padded_matlab_strings_are_one_class(tmp_path):
    labels = make_cells(np.array(["cat  ", "horse"]), np.array(["cat", "dog"]))
    shards = read_mat(tmp_path, {"X": make_cells(FEATURES.T, FEATURES.T), "y": labels, "about": "text"})
    assert shards.written_labels.tolist() == ["cat", "horse", "cat", "dog"]


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({"data": {"X": FEATURES, "y": LABELS}}, {}),
        ({"data": np.column_stack([FEATURES, LABELS])}, {"label_column": -1}),
        (
            {"a": FEATURES[:, :1], "b": FEATURES[:, 1], "y": LABELS},
            {"label_column": "y", "feature_columns": ["a", "b"]},
        ),
    ],
    ids=["struct", "table", "vectors"],
)
def test_other_mat_layouts(tmp_path, variables, options):
    data = read_mat(tmp_path, variables, **options)
    assert (get_rows(data), data.labels.tolist()) == (FEATURES.tolist(), LABELS.tolist())


def test_pair_of_npy_files(tmp_path):
    paths = (tmp_path / "X.npy", tmp_path / "y.npy")
    np.save(paths[0], FEATURES)
    np.save(paths[1], LABELS)
    data = dl.read_dataset(paths)
    assert (get_rows(data), data.labels.tolist()) == (FEATURES.tolist(), LABELS.tolist())


def test_one_hot_labels_of_different_widths_are_rejected(tmp_path):
    np.savez(tmp_path / "train.npz", x=FEATURES, y=np.eye(3))
    np.savez(tmp_path / "test.npz", x=FEATURES[:2], y=np.eye(2))
    with pytest.raises(dl.InputError, match="their widths are 3"):
        dl.read_datasets(tmp_path / "train.npz", tmp_path / "test.npz", label_column="y")


def test_arff_category_named_na_is_not_missing(tmp_path):
    header = "@relation r\n@attribute day date 'yyyy'\n@attribute c {EU,NA}\n@attribute y numeric\n@data\n"
    (tmp_path / "data.arff").write_text(header + "2020,NA,1\n2021,EU,0\n2022,?,1\n")
    options = {"label_column": "y", "drop_columns": ["day"], "categorical": "one_hot", "missing": "drop"}
    assert get_rows(dl.read_dataset(tmp_path / "data.arff", **options)) == [[0, 1], [1, 0]]
