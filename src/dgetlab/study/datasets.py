"""Load or generate the data set of a split, and partition its rows over the nodes."""

from functools import partial, wraps
from typing import Any

import scipy.sparse as sp

from dgetlab.cache.shards import load_shards
from dgetlab.core.credentials import restore_urls
from dgetlab.core.errors import InputError, error_context
from dgetlab.data.dataset import Dataset, Shards, align_columns
from dgetlab.data.partition import partition
from dgetlab.data.registry import DATASETS
from dgetlab.data.validation_split import merge_shards
from dgetlab.plugins.loader import find_component
from dgetlab.results.specs import GIVEN_PARTITION, ComponentSpec, DataSpec, SplitSpec


def prepare_dataset(split: SplitSpec, parsed_files: list[str]) -> tuple[Shards, Dataset | None]:
    """Return the shards of `split`, and its test set if there is one.

    Args:
        split: The data set, its preprocessing and its partition.
        parsed_files: The stored result of `parse_dataset_files`, or [] if the data set has no files.
    """
    spec = split.data
    datasets = _load_datasets(spec, parsed_files)
    if spec.normalize:
        datasets = [dataset.normalized() for dataset in datasets]
    if spec.intercept:
        datasets = [dataset.with_intercept() for dataset in datasets]
    if spec.scale != 1:
        datasets = [dataset.scaled(spec.scale) for dataset in datasets]
    train_set, *test_sets = datasets
    if split.scheme.scheme != GIVEN_PARTITION:  # the nodes of a partitioned test set are not those of the run
        test_sets = list(map(merge_shards, test_sets))
    with error_context(spec.name):
        return _build_shards(train_set, split), test_sets[0] if test_sets else None


def partition_dataset(dataset: Dataset, split: SplitSpec, realization: int = 0) -> Shards:
    """Partition `dataset` by the scheme of `split`. `realization` is the seed of a scheme that has none."""
    options: dict[str, Any] = split.scheme.model_dump(exclude={"dealer"}, exclude_defaults=True)
    options["seed"] = realization if split.scheme.seed is None else split.scheme.seed
    if function_spec := split.scheme.dealer:
        function = find_component("partition", function_spec.name, {})
        options["scheme"] = wraps(function)(partial(function, **restore_urls(function_spec.settings)))
    return partition(dataset, split.nodes, **options)


def _load_datasets(spec: DataSpec, parsed_files: list[str]) -> list[Dataset]:
    """Return the training set, followed by the test set if there is one."""
    if parsed_files:
        return [dataset for dataset in load_shards(parsed_files[0]) if dataset]
    if spec.loader:
        return _call_loader(spec.loader)
    generate = DATASETS[spec.name].generate
    assert generate
    return [generate(**spec.generator)]


def _call_loader(loader: ComponentSpec) -> list[Dataset]:
    result = find_component("loader", loader.name, {})(**restore_urls(loader.settings))
    items = [result] if _is_dataset_like(result) else result
    with error_context(loader.name):
        if not (
            isinstance(items, tuple | list) and len(items) in (1, 2) and all(map(_is_dataset_like, items))
        ):
            raise InputError(
                "a loader must return a data set, or a training and a test set. Each is a dgetlab.Dataset, "
                "dgetlab.Shards, or a pair of features and labels."
            )
        train_set, *test_sets = [item if isinstance(item, Dataset) else Dataset(*item) for item in items]
        with error_context("the test set, compared with the training set"):
            return [train_set, *(align_columns(test_set, train_set) for test_set in test_sets)]


def _is_dataset_like(value: object) -> bool:
    """Return whether `value` is a `Dataset`, or a pair of a feature array and labels."""
    if isinstance(value, tuple | list) and len(value) == 2:
        return sp.issparse(value[0]) or hasattr(value[0], "__array__")
    return isinstance(value, Dataset)


def _build_shards(dataset: Dataset, split: SplitSpec) -> Shards:
    if split.scheme.scheme != GIVEN_PARTITION:
        if isinstance(dataset, Shards) and split.data.loader:
            raise InputError(
                f"the loader returns Shards, so set `partitions: {GIVEN_PARTITION}` and `nodes: {len(dataset.sizes)}`. "
                "To partition the rows again, return a Dataset."
            )
        return partition_dataset(dataset, split)
    if not isinstance(dataset, Shards) or len(dataset.sizes) != split.nodes:
        actual = (
            f"those of {len(dataset.sizes)}" if isinstance(dataset, Shards) else "an unpartitioned Dataset"
        )
        raise InputError(
            f"the partition {GIVEN_PARTITION} needs the shards of {split.nodes} nodes, but got {actual}"
        )
    return dataset
