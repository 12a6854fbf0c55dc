"""`Dataset` and `Shards`: validated features and labels, unpartitioned and partitioned."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from dgetlab.core import limits
from dgetlab.core.arrays import Floats, Integers, make_read_only_view
from dgetlab.core.errors import InputError, error_context
from dgetlab.data.labels import Labels, check_class_spellings, encode_labels, format_distinct_labels

type FeatureMatrix = Floats | sp.csr_array  # of shape (rows, features)
# Below this fraction of non-zeros, the sparse kernels are faster and use less memory.
SPARSE_DENSITY_THRESHOLD = 0.2
INTERCEPT_NAME = "(intercept)"


@dataclass(frozen=True, eq=False)
class Dataset:
    """A float64 matrix, as CSR or a dense array, and one label per row.

    Args:
        features: An array, sparse matrix, data frame or Arrow table of shape (rows, features).
        labels: Numbers or strings, of shape (rows,). Strings are numbered from 0 in sorted order.
        class_names: The name of each class index. It is set automatically if the labels are strings.
        column_names: By default those of a data frame. Test sets and nodes that have them are matched by name.
        notes: Sentences that state what a reader changed, such as dropped rows.
    """

    # The constructor accepts any array-like value, and stores a FeatureMatrix and Floats.
    features: Any
    labels: Any
    class_names: tuple[str, ...] = field(default=(), kw_only=True)
    column_names: tuple[str, ...] = field(default=(), kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        # The kernels do not validate their input, so they must receive only the layouts that are built here.
        labels, inferred_class_names = encode_labels(self.labels)
        features = self.features
        column_names = tuple(self.column_names) or _get_column_names(features)
        if not sp.issparse(features):
            features = np.ascontiguousarray(features, dtype=np.float64)
        _check_shapes(features, labels, column_names)
        class_names = tuple(self.class_names)
        _check_class_names(class_names, inferred_class_names, labels)
        limits.check_limit(limits.MAX_FEATURES, features.shape[1], "features")
        if sp.issparse(features) or np.count_nonzero(features) < SPARSE_DENSITY_THRESHOLD * features.size:
            features = sp.csr_array(features, dtype=np.float64, copy=True)
            features.sum_duplicates()
            features.eliminate_zeros()
        stored_values = features.data if sp.issparse(features) else features
        for name, values in ("features", stored_values), ("labels", labels):
            if not np.isfinite(values).all():
                raise InputError(f"the {name} contain NaN or infinity; expected finite values")
        vars(self).update(
            features=features,
            labels=labels,
            class_names=inferred_class_names or class_names,
            column_names=column_names,
            notes=tuple(self.notes),
        )

    @property
    def written_labels(self) -> Labels:
        """The labels as they were passed: strings or numbers."""
        return np.array(self.class_names)[self.labels.astype(int)] if self.class_names else self.labels

    def normalized(self) -> Self:
        """Return a copy with every row scaled to the Euclidean norm 1. Zero rows stay zero."""
        norms = np.sqrt(compute_squared_row_norms(self.features))
        return replace(self, features=sp.diags_array(1 / np.where(norms > 0, norms, 1)) @ self.features)

    def scaled(self, factor: float) -> Self:
        """Return a copy with every feature multiplied by `factor`."""
        return replace(self, features=self.features * factor)

    def with_intercept(self) -> Self:
        """Return a copy with a last feature that is 1 in every row. Penalties apply to it as to any other."""
        stack_columns = sp.hstack if sp.issparse(self.features) else np.hstack
        features = stack_columns([self.features, np.ones((len(self.labels), 1))])
        column_names = (*self.column_names, INTERCEPT_NAME) if self.column_names else ()
        return replace(self, features=features, column_names=column_names)


@dataclass(frozen=True, eq=False)
class Shards(Dataset):
    """A data set whose rows are ordered by node: node i holds the next `sizes[i]` of them.

    If instead every size is the number of rows, the shards are replicated: all nodes share the one copy of the rows.

    Args:
        sizes: The row count of each node, of shape (nodes,). The other arguments are those of `Dataset`.
    """

    sizes: Integers

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = np.array(self.sizes, np.int64)
        row_count = len(self.labels)
        covers_rows = sizes.sum() == row_count or (sizes.size and (sizes == row_count).all())
        if sizes.ndim != 1 or not covers_rows or sizes.min() < 1:
            raise InputError(
                f"sizes must be at least 1 and sum to the {row_count:,} rows, "
                f"not {np.array2string(sizes, threshold=10, separator=', ')}"
            )
        vars(self).update(labels=make_read_only_view(self.labels), sizes=make_read_only_view(sizes))

    @property
    def is_replicated(self) -> bool:
        """Whether there are several nodes, and each holds all rows."""
        return bool(self.sizes.sum() > len(self.labels))

    @property
    def offsets(self) -> Integers:
        """The index of each node's first row."""
        return np.zeros_like(self.sizes) if self.is_replicated else self.sizes.cumsum() - self.sizes

    @classmethod
    def replicate(cls, data: Dataset, nodes: int) -> Self:
        """Give each of `nodes` nodes all rows of `data`, which are stored once."""
        sizes = np.full(parse_node_count(nodes), len(data.labels))
        return cls(**{entry.name: getattr(data, entry.name) for entry in fields(Dataset)}, sizes=sizes)

    @classmethod
    def from_nodes(cls, nodes: Iterable[Dataset | tuple[Any, ArrayLike]]) -> Self:
        """Concatenate the rows of `nodes`, each a `Dataset` or a pair of features and labels."""
        datasets = []
        for node, data in enumerate(nodes):
            with error_context(f"node {node}"):
                datasets.append(data if isinstance(data, Dataset) else Dataset(*data))
        if len({(data.features.shape[1], bool(data.class_names)) for data in datasets}) != 1:
            raise InputError(
                "nodes must hold one or more data sets with the same number of features, whose labels are all "
                "strings or all numbers"
            )
        check_class_spellings({f"node {node}": data.class_names for node, data in enumerate(datasets)})
        reference = max(datasets, key=lambda data: (_has_custom_names(data), bool(data.column_names)))
        for node, data in enumerate(datasets):
            with error_context(f"node {node}, compared with node {datasets.index(reference)}"):
                datasets[node] = align_columns(data, reference)
        features = stack_rows([data.features for data in datasets])
        labels = np.concatenate([data.written_labels for data in datasets])
        sizes = np.array([len(data.labels) for data in datasets])
        notes = tuple(dict.fromkeys(note for data in datasets for note in data.notes))
        return cls(features, labels, sizes, column_names=reference.column_names, notes=notes)


def parse_node_count(nodes: int) -> int:
    """Return `nodes` as an `int`, or raise an `InputError` unless it is a positive integer within the limit."""
    limits.check_limit(limits.MAX_NODES, nodes, "nodes")
    if not nodes >= 1 or nodes != int(nodes):
        raise InputError(f"nodes must be a positive integer, not {nodes}")
    return int(nodes)


def align_columns[T: Dataset](data: T, reference: Dataset) -> T:
    """Return `data` with its columns in the order of `reference`, by name if both have names."""
    expected = reference.column_names
    actual = data.column_names
    is_permutation = set(actual) == set(expected)
    if actual != expected and (is_permutation or (_has_custom_names(data) and _has_custom_names(reference))):
        return replace(
            data, features=data.features[:, match_columns(expected, actual)], column_names=expected
        )
    if data.features.shape[1] != reference.features.shape[1]:
        raise InputError(
            f"there are {data.features.shape[1]} features instead of {reference.features.shape[1]}; "
            "if they come from two files, read those together with read_datasets"
        )
    return data


def match_columns(expected: Sequence[str], actual: Sequence[str]) -> list[int]:
    """Return the index in `actual` of each name in `expected`. Both must hold the same unique names."""
    indices = {name: index for index, name in enumerate(actual)}
    if missing := [name for name in expected if name not in indices]:
        raise InputError(f"the column {missing[0]!r} is missing")
    if unexpected := sorted(set(actual) - set(expected)):
        raise InputError(f"the column {unexpected[0]!r} is unexpected")
    for names in (expected, actual):
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}, so they cannot be matched by name")
    return [indices[name] for name in expected]


def stack_rows(matrices: Sequence[FeatureMatrix]) -> FeatureMatrix:
    """Concatenate `matrices` vertically. The result is CSR if any of them is sparse."""
    if any(map(sp.issparse, matrices)):
        return sp.vstack([sp.csr_array(matrix) for matrix in matrices], format="csr")
    return np.vstack(matrices)


def compute_squared_row_norms(features: FeatureMatrix) -> Floats:
    """Return the squared Euclidean norm of each row, of shape (rows,)."""
    return (features * features).sum(axis=1)


def _get_column_names(table: Any) -> tuple[str, ...]:
    """Return the column names of an Arrow table or a data frame, and an empty tuple for an array."""
    names = table.schema.names if hasattr(table, "num_columns") else getattr(table, "columns", ())
    return tuple(map(str, names))


def _has_custom_names(data: Dataset) -> bool:
    """Return whether the columns have names other than 0, 1, 2, …, which pandas gives to those of an array."""
    return any(name not in (str(index), INTERCEPT_NAME) for index, name in enumerate(data.column_names))


def _check_shapes(features: FeatureMatrix, labels: Floats, column_names: tuple[str, ...]) -> None:
    if features.ndim != 2 or 0 in features.shape or labels.shape != features.shape[:1]:
        raise InputError(
            "a data set needs features of shape (rows, features) and labels of shape (rows,), "
            f"neither empty, not {features.shape} and {labels.shape}"
        )
    if column_names and len(column_names) != features.shape[1]:
        raise InputError(f"column_names has {len(column_names)} names for {features.shape[1]} features")


def _check_class_names(class_names: tuple[str, ...], inferred_names: tuple[str, ...], labels: Floats) -> None:
    if inferred_names and class_names and class_names != inferred_names:
        raise InputError(
            f"class_names is {class_names}, but the labels are strings, which are numbered as {inferred_names}"
        )
    if class_names and not np.isin(labels, np.arange(len(class_names))).all():
        raise InputError(
            f"with class_names, the labels must be indices from 0 to {len(class_names) - 1}, "
            f"not {format_distinct_labels(labels)}"
        )
