"""Read the files of a data set's specification. Only the parse jobs depend on this module and the readers."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from dgetlab.core.errors import make_input_changed_error
from dgetlab.core.files import compute_file_checksum
from dgetlab.data.dataset import Dataset, Shards
from dgetlab.data.readers.formats import infer_format, list_node_files
from dgetlab.data.readers.read import DatasetPath, read_datasets
from dgetlab.results.specs import DataSpec, SourceSpec


def parse_dataset_files(spec: DataSpec, paths: list[str]) -> tuple[Shards, Dataset | None]:
    """Return the training set, as one shard unless its files have nodes, and the test set if there is one.

    Args:
        spec: The data set.
        paths: The local path of each of `spec.files`, which differs from its `path` for a download.
    """
    local_paths = {file.path: path for file, path in zip(spec.files, paths, strict=True)}
    sources = [_locate_source(source, local_paths) for source in spec.sources]
    options = spec.layout
    # The cached copy of a download has no suffix to infer the format from. An IDX pair needs none.
    if any(file.url for file in spec.files) and not isinstance(sources[0], tuple):
        options = {"format": infer_format(spec.files[0].path)} | options
    train_set, *test_sets = read_datasets(*sources, **options)
    _check_files_unchanged(spec, local_paths)
    if not isinstance(train_set, Shards):
        train_set = Shards(
            train_set.features,
            train_set.labels,
            np.array([len(train_set.labels)]),
            class_names=train_set.class_names,
            column_names=train_set.column_names,
            notes=train_set.notes,
        )
    return train_set, test_sets[0] if test_sets else None


def _locate_source(source: SourceSpec, local_paths: Mapping[str, str]) -> DatasetPath:
    if source.folder:
        return Path(source.folder).expanduser()
    features_path, *label_paths = (local_paths[file.path] for file in source.files)
    return (features_path, label_paths[0]) if label_paths else features_path


def _check_files_unchanged(spec: DataSpec, local_paths: Mapping[str, str]) -> None:
    for source in spec.sources:
        if source.folder and len(list_node_files(Path(source.folder).expanduser())) != len(source.files):
            raise make_input_changed_error(source.folder)
    for file in spec.files:
        if not file.url and compute_file_checksum(local_paths[file.path]) != file.sha256:
            raise make_input_changed_error(file.path)
