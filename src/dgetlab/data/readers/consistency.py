"""Check that the files of one data set agree on index base, columns and labels, and align them."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

from dgetlab.core.arrays import Floats
from dgetlab.core.errors import InputError, error_context
from dgetlab.data.dataset import FeatureMatrix, match_columns
from dgetlab.data.labels import (
    Labels,
    check_class_spellings,
    find_binary_classes,
    format_distinct_labels,
    get_class_indices,
)
from dgetlab.data.readers.base import ParsedFile
from dgetlab.data.readers.formats import ARCHIVE_FORMATS


def check_test_file(train: ParsedFile, test: ParsedFile) -> None:
    """Reject a test set that is the training set or one of its nodes, or that has another index base."""
    _check_test_differs(train, test)
    if train.sizes and Path(test.path).resolve().parent == Path(train.path).resolve():
        raise InputError(f"the test file {test.path} is among the nodes' files; move it out of {train.path}")
    if train.format == test.format == "libsvm":
        _check_index_base(train, test)


def check_node_labels(files: list[ParsedFile]) -> None:
    """Reject node files that mix string and numeric labels, or that spell one class differently."""
    for file in files:
        if file.has_string_labels != files[0].has_string_labels:
            raise InputError(
                f"of {files[0].path} and {file.path}, one has strings as labels and one has numbers"
            )
    if files[0].has_string_labels:
        check_class_spellings({str(file.path): np.unique(file.labels).tolist() for file in files})


def align_features(files: list[ParsedFile], drop_unused_zero: bool) -> list[FeatureMatrix]:
    """Return the matrices of `files`, with each feature in the same column of all.

    If `drop_unused_zero` is true and no LIBSVM file uses the index 0, column 0 is removed.
    """
    if any(file.format != "libsvm" for file in files):
        return [_reorder_columns(files[0], file) for file in files]
    matrices = [file.matrix for file in files]
    index_base = min(1, *(matrix.indices.min() for matrix in matrices)) if drop_unused_zero else 0
    column_count = max(matrix.shape[1] for matrix in matrices) - index_base
    return [
        sp.csr_array(
            (matrix.data, matrix.indices - index_base, matrix.indptr), (matrix.shape[0], column_count)
        )
        for matrix in matrices
    ]


def recode_labels(train: ParsedFile, file: ParsedFile) -> Labels:
    """Return the labels of `file` in the coding of `train`, which does not depend on any other file."""
    if train.has_string_labels or file.has_string_labels:
        classes = np.unique(train.labels.astype(str))
        labels = file.labels.astype(str)
        if not np.isin(labels, classes).any():  # in C4.5's format, a full stop may end each row
            labels = np.strings.rstrip(labels, ".")
        with error_context(str(file.path)):
            get_class_indices(classes, labels)
        return labels
    train_classes = find_binary_classes(train.labels)
    if not train_classes:
        return file.labels
    # By convention LIBSVM's classes are −1 and +1. Other formats keep their values.
    negative, positive = (-1.0, 1.0) if train.format == "libsvm" else train_classes
    if np.isin(file.labels, train_classes).all():
        return np.where(file.labels == train_classes[1], positive, negative)
    # Another pair of classes, such as −1/+1 with 0/1, is unambiguous unless one value is both negative and positive.
    file_classes = find_binary_classes(file.labels)
    if file_classes and file_classes[0] != train_classes[1] and file_classes[1] != train_classes[0]:
        return np.where(file.labels == file_classes[1], positive, negative)
    raise InputError(
        f"the files differ in their label coding: {train.path} has the classes "
        f"{format_distinct_labels(train.labels)}, but {file.path} has {format_distinct_labels(file.labels)}. "
        "Write the same labels in both."
    )


def _reorder_columns(reference: ParsedFile, file: ParsedFile) -> FeatureMatrix:
    """Return the matrix of `file` with its columns in the order of `reference`."""
    if (reference.format == "libsvm") != (file.format == "libsvm"):
        raise InputError(
            f"of {reference.path} and {file.path}, only one is a LIBSVM file; write both in one format"
        )
    if reference.label_name != file.label_name and reference.label_name in file.header:
        raise InputError(
            f"`label_column` selects {reference.label_name!r} in {reference.path}, but {file.label_name!r} in "
            f"{file.path}. Set it to a column name."
        )
    if reference.feature_names and file.feature_names and reference.feature_names != file.feature_names:
        with error_context(f"{file.path}, compared with {reference.path}"):
            return file.matrix[:, match_columns(reference.feature_names, file.feature_names)]
    if file.matrix.shape[1] != reference.matrix.shape[1]:
        raise InputError(
            f"{reference.path} has {reference.matrix.shape[1]:,} features, but {file.path} has "
            f"{file.matrix.shape[1]:,}"
        )
    return file.matrix


def _check_test_differs(train: ParsedFile, test: ParsedFile) -> None:
    """Reject a test set that is the training set: the same file, or the same arrays of a copied archive."""
    is_archive = train.format == test.format and train.format in ARCHIVE_FORMATS
    if is_archive:
        is_repeated = np.array_equal(train.labels, test.labels) and _are_equal(train.matrix, test.matrix)
    else:
        is_repeated = Path(train.path).samefile(test.path)
    if is_repeated:
        hint = "Select its arrays with `test_feature_columns` and `test_label_column`. " if is_archive else ""
        raise InputError(
            f"the test set {test.path} is the training set. {hint}To measure the accuracy on the training rows, "
            "pass them to dl.accuracy, or return them twice from a loader."
        )


def _are_equal(first: FeatureMatrix, second: FeatureMatrix) -> bool:
    return bool(first.shape == second.shape and (first != second).sum() == 0)


def _check_index_base(first: ParsedFile, second: ParsedFile) -> None:
    """Reject two LIBSVM files if only one uses the index 0 and the other seems to be one-based.

    A zero-based file may also lack the first feature. The frequencies of the indices distinguish the two cases.
    """
    with_zero, without_zero = sorted((first, second), key=lambda file: file.matrix.indices.min())
    if with_zero.matrix.indices.min() > 0 or without_zero.matrix.indices.min() == 0:
        return
    column_count = max(first.matrix.shape[1], second.matrix.shape[1])
    expected = _compute_index_frequencies(with_zero, column_count)
    actual = _compute_index_frequencies(without_zero, column_count)
    distance = abs(expected - actual).sum()
    shifted_distance = abs(expected - np.roll(actual, -1)).sum()
    # One extra column is itself evidence of a shift, so the unshifted frequencies must then fit twice as well.
    has_extra_column = without_zero.matrix.shape[1] == with_zero.matrix.shape[1] + 1
    if distance > shifted_distance * (0.5 if has_extra_column else 1):
        raise InputError(
            f"the files seem to differ in their index base: {with_zero.path} is zero-based, but {without_zero.path} "
            f"has no index 0 and seems to be one-based. Write both with the same base. If {without_zero.path} is "
            "zero-based, add the token 0:0 after its first label."
        )


def _compute_index_frequencies(file: ParsedFile, column_count: int) -> Floats:
    return np.bincount(file.matrix.indices, minlength=column_count) / len(file.labels)
