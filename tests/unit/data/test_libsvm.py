"""Read LIBSVM files, alone and with a test file."""

import gzip
import shutil

import pytest

import dgetlab as dl
from helpers.input_files import TEXT_VARIANTS, write_input

CLEAN_TEXT = "-1 1:0.5 3:2\n+1 2:1\n-1\n+1 1:-1e-2 2:4 3:1\n"
MATRIX = [[0.5, 0, 2], [0, 1, 0], [0, 0, 0], [-0.01, 4, 1]]
ZERO_BASED = "1 0:1 2:1\n-1 0:1 1:1 3:1\n"
ONE_BASED = "1 1:1 3:1\n-1 1:1 2:1 4:1\n"


@pytest.fixture
def write_file(tmp_path):
    return lambda content, name="file": write_input(tmp_path / name, content)


def replace_labels(negative, positive):
    return f"{negative} 1:0.5 3:2\n{positive} 2:1\n{negative}\n{positive} 1:-1e-2 2:4 3:1\n"


@pytest.mark.parametrize(
    "content",
    [
        *(variant(CLEAN_TEXT) for variant in TEXT_VARIANTS.values()),
        CLEAN_TEXT.replace("-1 ", "-1 qid:7 ").replace("+1 ", "+1 qid:8 "),
        CLEAN_TEXT.replace("1:", "0:").replace("2:", "1:").replace("3:", "2:"),
        replace_labels(0, 1),
        replace_labels(1, 2),
        replace_labels(2, 4),
    ],
)
def test_text_variants_equal_the_clean_file(write_file, content):
    data = dl.read_dataset(write_file(content))
    assert data.features.toarray().tolist() == MATRIX
    assert data.labels.tolist() == [-1, 1, -1, 1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 2:", "truncated"),
        ("1 2:1 3", "truncated or malformed"),
        ("1 x:1", "not a number"),
        ("1 3:1 2:1", "sorted and unique"),
        ("1 2:1 2:1", "sorted and unique"),
        ("1 2:nan", "NaN or infinity"),
        ("inf 2:1", "NaN or infinity"),
        ("1 2:0,5", "decimal comma"),
        ("1,0.5,2", "CSV"),
        ("2:1 3:1", "label is missing"),
        ("<!DOCTYPE html>", "HTML"),
        ("1 2000000000:1", "exceeds the limit"),
        ("1 20000000000000:1", "exceeds the limit"),
    ],
)
def test_invalid_line_error_names_file_line_and_cause(write_file, line, cause):
    with pytest.raises(dl.InputError, match=f"bad.svm, line 4: .*{cause}"):
        dl.read_dataset(write_file(f"# header\n1 1:1\n\n{line}\n-1 1:1\n", "bad.svm"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("# nothing\n\n", "empty"),
        ("1\n2\n", "no index:value"),
        (CLEAN_TEXT.encode("utf-16"), "UTF-16"),
        (gzip.compress(CLEAN_TEXT.encode(), mtime=0)[:-12], "cannot be read"),
    ],
)
def test_invalid_file_error_names_the_cause(write_file, content, cause):
    with pytest.raises(dl.InputError, match=f"bad.svm.*{cause}"):
        dl.read_dataset(write_file(content, "bad.svm"))


def test_nonbinary_labels_are_preserved_and_rejected_by_logistic(write_file):
    assert dl.read_dataset(write_file("0.5 1:1\n2 1:2\n")).labels.tolist() == [0.5, 2]
    shards = dl.partition(dl.read_dataset(write_file("1 1:1\n2 1:2\n3 1:1\n")), 1, "contiguous")
    assert dl.Problem(shards, dl.Robust()).targets.tolist() == [1, 2, 3]
    with pytest.raises(dl.InputError, match=r"two classes.*3 values: 1, 2, 3"):
        dl.Problem(shards, dl.Logistic())


def test_train_and_test_share_width_index_base_and_classes(write_file):
    train, test = dl.read_datasets(write_file("1 0:1 2:1\n2 1:1\n", "train"), write_file("1 1:5\n", "test"))
    assert train.features.shape == (2, 3)
    assert (test.features.toarray().tolist(), test.labels.tolist()) == ([[0, 5, 0]], [-1])


@pytest.mark.parametrize(
    "texts", [(ZERO_BASED, ONE_BASED), (ONE_BASED, ZERO_BASED), (ZERO_BASED, ONE_BASED.replace(" 4:1", ""))]
)
def test_different_index_bases_are_rejected(write_file, texts):
    with pytest.raises(dl.InputError, match=r"differ in their index base.*0:0"):
        dl.read_datasets(write_file(texts[0], "train"), write_file(texts[1], "test"))


def test_zero_token_declares_a_zero_based_file(write_file):
    test_path = write_file(ONE_BASED.replace("1 ", "1 0:0 ", 1), "test")
    _, test = dl.read_datasets(write_file(ZERO_BASED, "train"), test_path)
    assert test.features.toarray()[0].tolist() == [0, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [
        ([0, 1], [1, -1], [[-1, 1], [1, -1]]),
        ([-1, 1], [0, 1], [[-1, 1], [-1, 1]]),
        ([1, 2], [2, 2], [[-1, 1], [1, 1]]),
        ([1, 2, 3], [1, 2], [[1, 2, 3], [1, 2]]),
        ([1, 2], [0, 1], None),
        ([0, 1], [0, 1, 2], None),
        ([0, 1], [-1], None),
    ],
)
def test_test_file_does_not_change_training_labels(write_file, train, test, expected):
    files = [
        write_file("".join(f"{label} 1:1\n" for label in labels), name)
        for name, labels in (("train", train), ("test", test))
    ]
    if expected:
        assert [data.labels.tolist() for data in dl.read_datasets(*files)] == expected
    else:
        with pytest.raises(dl.InputError, match=r"label coding: .*train has the classes .*test has"):
            dl.read_datasets(*files)


def test_real_files_have_their_published_shapes(real_file):
    a9a, test = dl.read_datasets(real_file("a9a"), real_file("a9a.t"))
    w8a = dl.read_dataset(real_file("w8a"))
    assert [data.features.shape for data in (a9a, test, w8a)] == [(32_561, 123), (16_281, 123), (49_749, 300)]
    assert [(data.features.nnz, sum(data.labels > 0)) for data in (a9a, w8a)] == [
        (451_592, 7841),
        (579_586, 1479),
    ]


@pytest.mark.parametrize("comment", ["#CHECK!", "# N/A", "#N/A in the source", "# 2:1, #REF!"])
def test_comments_and_spaces_after_colons_are_ignored(write_file, comment):
    data = dl.read_dataset(write_file(f"{comment}\n1 1:2 3: .5 {comment}\n2 2:  -.25\n"))
    assert data.features.toarray().tolist() == [[2, 0, 0.5], [0, -0.25, 0]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,3 1:0.5", "several labels"),
        ("#N/A 1:0.5", "spreadsheet's error"),
        ("1 1: 2:3", "truncated after its colon"),
    ],
)
def test_ambiguous_row_error_names_the_specific_cause(write_file, line, message):
    with pytest.raises(dl.InputError, match=f"line 2: .*{message}"):
        dl.read_dataset(write_file(f"1 1:1\n{line}\n"))


@pytest.mark.parametrize("archive_format", ["zip", "tar", "gztar", "xztar"])
def test_archive_is_rejected_with_an_unpack_hint(tmp_path, archive_format):
    (tmp_path / "rows").write_text("1 1:1\n")
    with pytest.raises(dl.InputError, match="this is an archive; unpack it"):
        dl.read_dataset(shutil.make_archive(tmp_path / "data", archive_format, tmp_path, "rows"))
