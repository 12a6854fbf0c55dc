"""Validate a config's data sets against the file system, and resolve them into files with checksums."""

from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

from dgetlab.config.entries import DatasetConfig, PartitionConfig, SourceConfig
from dgetlab.core.errors import InputError, error_context
from dgetlab.core.files import compute_file_checksum
from dgetlab.data.readers.files import iter_content_lines
from dgetlab.data.readers.formats import (
    ReaderOptions,
    adapt_to_test_table,
    check_file_options,
    infer_format,
    list_node_files,
)
from dgetlab.data.readers.read import count_nodes, may_have_nodes
from dgetlab.data.registry import DATASETS, RemoteFile
from dgetlab.plugins.reference import ComponentRef
from dgetlab.results.specs import GIVEN_PARTITION, DataSpec, FileSpec, PartitionSpec, SourceSpec, SplitSpec
from dgetlab.study.components import resolve_function


def is_directory(source: SourceConfig) -> bool:
    """Return whether `source` is a directory with one file for each node."""
    return source.name not in DATASETS and _get_path(source).is_dir()


def is_loader(source: SourceConfig) -> bool:
    """Return whether `source` is a user-defined function. An existing file of that name takes precedence."""
    return ComponentRef.parse(source.name).is_qualified_name and not _get_path(source).exists()


def may_have_test_set(dataset: DatasetConfig) -> bool:
    """Return False if `dataset` has no test set. Whether a loader returns one is known only once it runs."""
    is_builtin_pair = dataset.name in DATASETS and bool(DATASETS[dataset.name].test_files)
    return bool(dataset.test) or is_builtin_pair or is_loader(dataset)


def get_short_name(source: SourceConfig) -> str:
    """Return the default label, which for a directory such as `.` or `clients/` is its resolved name."""
    return Path(source.name).resolve().name if is_directory(source) else source.short_name


def is_partitioned_download(dataset: DatasetConfig) -> bool:
    """Return whether `dataset` is a URL whose file names each row's node, so that their number is unknown."""
    if not dataset.is_url:
        return False
    format_name = dataset.format or infer_format(urlsplit(dataset.name).path)
    return dataset.node_column is not None or format_name == "leaf"


def count_given_nodes(dataset: DatasetConfig) -> int | None:
    """Return the number of nodes to which local files assign the rows, or None if they assign none."""
    if dataset.name in DATASETS or dataset.is_url or dataset.labels or is_loader(dataset):
        return None
    return count_nodes(_get_path(dataset), ReaderOptions(**dataset.reader_options))


def validate_datasets(datasets: Sequence[DatasetConfig], key: str) -> None:
    """Raise an `InputError` if a data set does not exist, or has an option that its kind of source lacks.

    Args:
        datasets: The entries of a list in the config.
        key: The key path of that list, such as "studies[0].datasets", for error messages.
    """
    for index, dataset in enumerate(datasets):
        dataset_key = f"{key}[{index}]"
        _validate_source(dataset, dataset_key)
        if dataset.test:
            _validate_source(dataset.test, f"{dataset_key}.test")
        with error_context(dataset_key):
            _validate_options(dataset)


def _validate_source(source: SourceConfig, key: str) -> None:
    if source.labels:
        _validate_source(source.labels, f"{key}.labels")
    if not (source.is_url or source.name in DATASETS or is_loader(source) or _get_path(source).exists()):
        raise InputError(
            f"{key}: {source.name!r} is neither a file, a directory, a URL, a function as file.py:name, "
            f"nor one of {', '.join(DATASETS)}"
        )
    if source.name in DATASETS and not _is_self_contained(source):
        _reject_local_namesake(source, key)
    if is_directory(source) or _is_self_contained(source):
        if source.sha256:
            raise InputError(f"{key}: `sha256` is for a single file, which {source.name} is not")
        if source.labels:
            raise InputError(
                f"{key}: `labels` can be set only for a single file of your own, not for {source.name}"
            )


def _reject_local_namesake(source: SourceConfig, key: str) -> None:
    """Reject a public data set's name if it is also the path of other data."""
    path = _get_path(source)
    (file,) = DATASETS[source.name].files
    checksums = (file.official.sha256, file.fallback.sha256)
    if path.is_dir() or (path.exists() and get_cached_checksum(source.name) not in checksums):
        raise InputError(
            f"{key}: {source.name!r} names a public data set, and a local path with other content. Write "
            f"./{source.name} for the local data, or move it to use the public data set."
        )


def _validate_options(dataset: DatasetConfig) -> None:
    if dataset.arguments and not is_loader(dataset):
        raise InputError(f"`arguments` are for a function that loads the data, which {dataset.name} is not")
    if dataset.test and (_is_self_contained(dataset) or _is_self_contained(dataset.test)):
        raise InputError(
            "`test` needs both data sets to be files; mnist, fashion_mnist and a function provide their own test set"
        )
    if (dataset.reader_options or dataset.labels) and (is_loader(dataset) or dataset.name in DATASETS):
        option_names = ", ".join(dataset.reader_options) or "labels"
        raise InputError(f"{option_names} can be set only for files of your own, not for {dataset.name}")


def _is_self_contained(source: SourceConfig) -> bool:
    """Return whether `source` is a loader, a generator or a built-in data set of several files."""
    return len(DATASETS[source.name].files) != 1 if source.name in DATASETS else is_loader(source)


def validate_reader_options(dataset: DatasetConfig) -> None:
    """Check the options of `dataset` against the format and the header of its local files."""
    options = ReaderOptions(**dataset.reader_options)
    for source in (dataset, dataset.test):
        if source and not (source.name in DATASETS or source.is_url or is_loader(source) or source.labels):
            path = _get_path(source)
            first_path = list_node_files(path)[0] if is_directory(source) else path
            if path in (first_path, first_path.parent):  # a file of a partitioned data set lacks some columns
                check_file_options(
                    first_path, options if source is dataset else adapt_to_test_table(first_path, options)
                )


def resolve_split(dataset: DatasetConfig, node_count: int, partition: PartitionConfig) -> SplitSpec:
    """Return the specification of `dataset` partitioned over `node_count` nodes, with its files' checksums."""
    if partition.name == GIVEN_PARTITION and not _may_have_nodes(dataset):
        raise InputError(
            f"the partition {GIVEN_PARTITION} needs a directory of nodes or a loader, which {dataset.name} is not, "
            "or a file that names each row's node"
        )
    loader = None
    if is_loader(dataset):
        loader = resolve_function("loader", dataset.name, dataset.arguments, positional_count=0)
    spec = DataSpec(
        name=dataset.name,
        sources=[] if loader else _resolve_sources(dataset),
        layout=dataset.reader_options,
        generator=dataset.synthetic_options,
        loader=loader,
        normalize=dataset.normalize,
        intercept=dataset.intercept,
        scale=dataset.scale,
    )
    return SplitSpec(data=spec, nodes=node_count, scheme=_resolve_partition(partition))


def _may_have_nodes(dataset: DatasetConfig) -> bool:
    """Whether a loader or a download has nodes is known only once it runs."""
    if dataset.name in DATASETS or dataset.labels:
        return False
    options = ReaderOptions(**dataset.reader_options)
    return is_loader(dataset) or dataset.is_url or may_have_nodes(_get_path(dataset), options)


def get_known_row_count(dataset: DataSpec, max_count: int) -> int | None:
    """Return the row count, or None if it needs a download or a parser. A file is counted up to `max_count`."""
    if dataset.name in DATASETS:
        return dataset.generator.get("rows", DATASETS[dataset.name].row_count)
    is_single_file = dataset.sources and [file.path for file in dataset.sources[0].files] == [dataset.name]
    is_libsvm = dataset.layout.get("format", infer_format(dataset.name)) == "libsvm"
    if not (is_single_file and is_libsvm):
        return None
    return sum(1 for _ in islice(iter_content_lines(Path(dataset.name).expanduser()), max_count))


def _resolve_partition(partition: PartitionConfig) -> PartitionSpec:
    if not partition.is_builtin:
        settings = {name: value for name, value in partition.get_options().items() if name != "seed"}
        function = resolve_function("partition", partition.name, settings, positional_count=3)
        return PartitionSpec(scheme=partition.name, seed=partition.seed or 0, dealer=function)
    # A Dirichlet split is a large source of variance, so by default each realization draws its own.
    seed = 0 if partition.seed is None and partition.name != "dirichlet" else partition.seed
    return PartitionSpec(scheme=partition.name, seed=seed, alpha=partition.alpha, equal=partition.equal)


def _resolve_sources(dataset: DatasetConfig) -> list[SourceSpec]:
    if not _is_self_contained(dataset):
        return [_resolve_source(source) for source in (dataset, dataset.test) if source]
    info = DATASETS[dataset.name]
    return [
        SourceSpec(files=list(map(_resolve_remote_file, files)))
        for files in (info.train_files, info.test_files)
        if files
    ]


def _resolve_source(source: SourceConfig) -> SourceSpec:
    if not is_directory(source):
        return SourceSpec(files=[_resolve_file(file) for file in (source, source.labels) if file])
    paths = map(str, list_node_files(_get_path(source)))
    return SourceSpec(
        files=[FileSpec(path=path, sha256=get_cached_checksum(path)) for path in paths], folder=source.name
    )


def _resolve_remote_file(file: RemoteFile) -> FileSpec:
    return FileSpec(path=f"resources/{file.name}", sha256=file.official.sha256, url=file.official.url)


def _resolve_file(source: SourceConfig) -> FileSpec:
    if source.name in DATASETS and not (_is_self_contained(source) or _get_path(source).exists()):
        file = _resolve_remote_file(DATASETS[source.name].files[0])
    elif source.is_url and source.sha256:
        name = Path(urlsplit(source.name).path).name.strip(".") or "data"
        file = FileSpec(path=f"resources/{source.sha256[:12]}/{name}", sha256=source.sha256, url=source.name)
    else:
        file = FileSpec(path=source.name, sha256=get_cached_checksum(source.name))
    if source.sha256 not in (None, file.sha256):
        raise InputError(f"{source.name} has SHA-256 {file.sha256}, but `sha256` is {source.sha256}")
    return file


@cache
def get_cached_checksum(path: str) -> str:
    """Return a file's SHA-256. It is computed once per process, because many splits share a file."""
    return compute_file_checksum(Path(path).expanduser())


def _get_path(source: SourceConfig) -> Path:
    return Path(source.name).expanduser()
