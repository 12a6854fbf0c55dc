"""Read data sets from files and directories of any format."""

from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from dgetlab.core.errors import InputError
from dgetlab.data.dataset import Dataset, Shards
from dgetlab.data.readers import standardization
from dgetlab.data.readers.arrays import read_npy_pair
from dgetlab.data.readers.base import ParsedFile
from dgetlab.data.readers.categories import encode_categories
from dgetlab.data.readers.consistency import align_features, check_node_labels, check_test_file, recode_labels
from dgetlab.data.readers.formats import (
    ARCHIVE_FORMATS,
    FORMATS,
    ReaderOptions,
    adapt_to_test_table,
    check_options_apply,
    infer_format,
    list_node_files,
    resolve_format,
)
from dgetlab.data.readers.idx import read_idx_pair
from dgetlab.data.readers.nodes import align_nodes, check_one_hot_widths, merge_nodes
from dgetlab.data.readers.table_files import read_partitioned_parquet

# A file, a directory, or a file of features with one of labels.
type DatasetPath = str | Path | tuple[str | Path, str | Path]


def read_dataset(path: DatasetPath, **options: Any) -> Dataset:
    """Read a data set. The two classes of a LIBSVM file become −1 and +1.

    Args:
        path: A LIBSVM, CSV, Parquet, ARFF, LEAF, .npy, .npz or .mat file, a pair (features, labels) of IDX or .npy
            files, or a directory with one file per node.
        options: The reader's options, which docs/data.md lists. A table needs `label_column`.

    Returns:
        `Shards` if the files assign the rows to nodes, and otherwise a `Dataset`.
    """
    return read_datasets(path, **options)[0]


def read_datasets(*paths: DatasetPath, **options: Any) -> list[Dataset]:
    """Read a training set and its test sets, with the same features and classes in all.

    Files are rejected if their index bases seem to differ, if their columns or classes conflict, or if a test set
    is the training set.

    Args:
        paths: The training set and then the test sets, each as for `read_dataset`.
        options: As for `read_dataset`. `test_feature_columns` and `test_label_column` select the test arrays of an
            .npz or .mat file, which may also hold the training set.

    Returns:
        One data set per path.
    """
    reader_options = _validate_options(options)
    check_options_apply(reader_options, [_resolve_path_format(path, reader_options) for path in paths])
    groups = [_parse_path(path, reader_options, is_test=index > 0) for index, path in enumerate(paths)]
    if reader_options.encodes_categories:
        groups = encode_categories(groups, reader_options)
    train_file, *test_files = map(_merge_files, paths, groups, strict=True)
    for test_file in test_files:
        check_test_file(train_file, test_file)
    files = [train_file, *(align_nodes(test_file, train_file) for test_file in test_files)]
    notes = tuple(note for file in files for note in file.notes)
    check_one_hot_widths(files)
    matrices = align_features(files, drop_unused_zero=True)
    if reader_options.standardize:
        matrices = standardization.standardize_features(matrices)
        notes += (standardization.NOTE,)
    datasets: list[Dataset] = []
    for file, matrix in zip(files, matrices, strict=True):
        labels = recode_labels(files[0], file)
        column_names = tuple(files[0].feature_names or file.feature_names or ())
        if file.sizes:
            datasets.append(
                Shards(matrix, labels, np.array(file.sizes), column_names=column_names, notes=notes)
            )
        else:
            datasets.append(Dataset(matrix, labels, column_names=column_names, notes=notes))
    return datasets


def _validate_options(options: dict[str, Any]) -> ReaderOptions:
    try:
        return ReaderOptions(**options)
    except pydantic.ValidationError as error:
        details = error.errors()[0]
        name = str(details["loc"][0])
        message = details["msg"].removeprefix("Value error, ")
        raise InputError(f"option {name}={options[name]!r}: {message}") from None


def may_have_nodes(path: Path, options: ReaderOptions) -> bool:
    """Return whether `read_dataset` may return `Shards`, without reading the rows."""
    if path.is_dir() or options.node_column is not None:
        return True
    check_nodes = FORMATS[resolve_format(path, options)].may_have_nodes
    return bool(check_nodes and check_nodes(path))


def count_nodes(path: Path, options: ReaderOptions) -> int | None:
    """Return the number of nodes to which a data set assigns its rows, or None. Rows are read only if necessary."""
    if not may_have_nodes(path, options):
        return None
    if path.is_dir():
        paths = list_node_files(path)
        if paths[0].parent == path and not may_have_nodes(paths[0], options):
            return len(paths)
    files = _parse_path(path, options, is_test=False)
    if not (path.is_dir() or files[0].sizes):
        return None
    node_names = {name for file in files for name in file.node_names or ()}
    return len(node_names) or sum(len(file.sizes) if file.sizes else 1 for file in files)


def _resolve_path_format(path: DatasetPath, options: ReaderOptions) -> str:
    if isinstance(path, tuple):
        return "idx"
    return resolve_format(list_node_files(Path(path))[0] if Path(path).is_dir() else path, options)


def _parse_path(path: DatasetPath, options: ReaderOptions, is_test: bool) -> list[ParsedFile]:
    """Return the content of a file, or that of each file in a directory."""
    if isinstance(path, tuple):
        read_pair = read_npy_pair if infer_format(path[0]) == "npy" else read_idx_pair
        return [read_pair(*path)._replace(format="idx")]
    if not Path(path).is_dir():
        return [_parse_file(path, options, is_test)]
    paths = list_node_files(Path(path))
    if paths[0].parent != Path(path):
        return [read_partitioned_parquet(Path(path), paths, options)._replace(format="parquet")]
    return [_parse_file(file_path, options, is_test) for file_path in paths]


def _parse_file(path: str | Path, options: ReaderOptions, is_test: bool) -> ParsedFile:
    format_name = resolve_format(path, options)
    if is_test and format_name in ARCHIVE_FORMATS:
        options = options.select_test_arrays()
    elif is_test:
        options = adapt_to_test_table(path, options)
    return FORMATS[format_name].read(path, options)._replace(format=format_name)


def _merge_files(path: DatasetPath, files: list[ParsedFile]) -> ParsedFile:
    """Return the files of a directory as one, in which each is a node unless it assigns its rows to nodes itself."""
    if isinstance(path, tuple) or not Path(path).is_dir():
        return files[0]
    check_node_labels(files)
    matrices = align_features(files, drop_unused_zero=False)
    return merge_nodes(
        path, [file._replace(matrix=matrix) for file, matrix in zip(files, matrices, strict=True)]
    )
