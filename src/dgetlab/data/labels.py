"""Encode labels, and match classes between the parts of a data set."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dgetlab.core.arrays import Floats, Integers
from dgetlab.core.errors import InputError

type Labels = NDArray[Any]  # numbers or strings, of shape (rows,)
MAX_FORMATTED_LABELS = 5


def encode_labels(labels: ArrayLike) -> tuple[Floats, tuple[str, ...]]:
    """Return `labels` as float64, and the class names. Strings become indices into their sorted distinct values."""
    try:
        return np.ascontiguousarray(labels, dtype=np.float64), ()
    except TypeError, ValueError:
        strings = np.asarray(labels, object)
    if not all(isinstance(label, str | bytes) for label in strings.flat):
        raise InputError("labels must be all numbers or all strings, with no missing value")
    class_names, class_indices = np.unique(strings.astype(str), return_inverse=True)
    return class_indices.astype(np.float64), tuple(class_names.tolist())


def find_binary_classes(labels: Floats) -> list[float]:
    """Return [negative class, positive class] if `labels` take exactly two integer values, and otherwise []."""
    values = np.unique(labels)
    return values.tolist() if len(values) == 2 and (values == values.round()).all() else []


def encode_signed_labels(labels: Floats) -> Floats:
    """Map two integer classes to −1 and +1, the larger to +1. Any other `labels` are returned unchanged."""
    classes = find_binary_classes(labels)
    return np.where(labels == classes[1], 1.0, -1.0) if classes else labels


def get_class_indices(classes: Labels, labels: Labels) -> Integers:
    """Return the index in `classes` of each label, and raise an `InputError` for an unknown label.

    Args:
        classes: The distinct labels of the training set, in any order.
        labels: The labels of a test set, of shape (rows,).
    """
    is_known = np.isin(labels, classes)
    if not is_known.all():
        raise InputError(
            f"the test set has labels that the training set lacks: {format_distinct_labels(labels[~is_known])}. "
            f"The training set has {format_distinct_labels(classes)}. Write the same labels in both."
        )
    order = np.argsort(classes)
    return order[np.searchsorted(classes, labels, sorter=order)]


def format_distinct_labels(labels: ArrayLike) -> str:
    """Return the first MAX_FORMATTED_LABELS distinct labels in sorted order, for an error message."""
    values = np.unique(labels).tolist()
    texts = [
        repr(value) if isinstance(value, str) else f"{value:g}" for value in values[:MAX_FORMATTED_LABELS]
    ]
    return ", ".join([*texts, "…"] if len(values) > MAX_FORMATTED_LABELS else texts)


def normalize_class_name(name: str) -> str:
    """Return the key that is equal for spellings of one class, such as 'Yes', 'yes' and 'yes.'."""
    return unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".")


def check_class_spellings(classes_by_node: Mapping[str, Iterable[str]]) -> None:
    """Reject a class that nodes spell differently. A node that uses both spellings shows that they are two classes."""
    spellings: dict[str, dict[str, list[str]]] = {}  # normalized name -> spelling -> nodes
    for node, class_names in classes_by_node.items():
        for name in class_names:
            spellings.setdefault(normalize_class_name(name), {}).setdefault(name, []).append(node)
    for nodes_by_spelling in spellings.values():
        (first_name, first_nodes), *other_spellings = nodes_by_spelling.items()
        for name, nodes in other_spellings:
            if set(nodes).isdisjoint(first_nodes):
                raise InputError(
                    f"{first_nodes[0]} has the class {first_name!r}, but {nodes[0]} spells it {name!r}. "
                    "Use one spelling, or number the classes if these differ."
                )
