"""Order the rows of files that assign them to nodes."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from dgetlab.core import limits
from dgetlab.core.errors import InputError
from dgetlab.data.dataset import stack_rows
from dgetlab.data.readers.base import ParsedFile, get_natural_sort_key


def group_rows_by_node(
    file: ParsedFile, row_nodes: pd.Series, node_names: list[str] | None = None
) -> ParsedFile:
    """Return `file` with its rows ordered by node, and in their original order within a node.

    Args:
        file: The rows.
        row_nodes: The name of each row's node.
        node_names: The distinct values of `row_nodes` in the order of the nodes; by default sorted.
    """
    node_names = node_names or _sort_node_names(row_nodes.unique().tolist())
    limits.check_limit(limits.MAX_NODES, len(node_names), "nodes")
    node_indices = pd.Index(node_names).get_indexer(row_nodes)
    order = np.argsort(node_indices, kind="stable")
    return file._replace(
        matrix=None if file.matrix is None else file.matrix[order],
        cells=None if file.cells is None else file.cells.iloc[order],
        labels=file.labels[order],
        sizes=np.bincount(node_indices).tolist(),
        node_names=node_names,
    )


def merge_nodes(path: str | Path, parts: list[ParsedFile]) -> ParsedFile:
    """Concatenate `parts`. Each is one node, unless it has nodes itself; nodes of one name are then merged."""
    check_one_hot_widths(parts)
    for part in parts:
        if (part.matrix.shape[1], part.has_string_labels) != (
            parts[0].matrix.shape[1],
            parts[0].has_string_labels,
        ):
            raise InputError(
                f"{parts[0].path} and {part.path} differ in their number of features, {parts[0].matrix.shape[1]:,} "
                f"and {part.matrix.shape[1]:,}, or in whether their labels are strings"
            )
    merged = parts[0]._replace(
        path=path,
        matrix=stack_rows([part.matrix for part in parts]),
        labels=np.concatenate([part.labels for part in parts]),
        sizes=[size for part in parts for size in part.sizes or [len(part.labels)]],
        node_names=[name for part in parts for name in part.node_names or ()] or None,
        notes=tuple(note for part in parts for note in part.notes),
    )
    if not merged.node_names:
        return merged
    return group_rows_by_node(merged, _list_row_nodes(merged), list(dict.fromkeys(merged.node_names)))


def check_one_hot_widths(files: list[ParsedFile]) -> None:
    """Reject one-hot labels of different widths, whose columns may stand for different classes."""
    paths = {file.one_hot_width: file.path for file in files if file.one_hot_width}
    if len(paths) > 1:
        widths = " and ".join(f"{width} in {path}" for width, path in paths.items())
        raise InputError(f"one-hot labels need the same columns in all files, but their widths are {widths}")


def align_nodes(test: ParsedFile, train: ParsedFile) -> ParsedFile:
    """Return `test` with its named nodes in the order of `train`, or as one pooled set if it has other nodes."""
    if not (test.node_names and train.node_names):
        return test
    if set(test.node_names) != set(train.node_names):
        return test._replace(sizes=None, node_names=None)
    return group_rows_by_node(test, _list_row_nodes(test), train.node_names)


def _sort_node_names(names: list[str]) -> list[str]:
    is_numeric = pd.to_numeric(pd.Series(names), errors="coerce").notna().all()
    return sorted(names, key=Decimal) if is_numeric else sorted(names, key=get_natural_sort_key)


def _list_row_nodes(file: ParsedFile) -> pd.Series:
    return pd.Series(file.node_names).repeat(file.sizes)
