"""Check the limits and the mismatches of a problem's size that are known without reading its rows."""

from collections.abc import Sequence
from itertools import pairwise

from dgetlab.config.entries import DatasetConfig
from dgetlab.core import limits
from dgetlab.core.errors import InputError
from dgetlab.core.inspection import get_attributes
from dgetlab.data.registry import DATASETS
from dgetlab.methods.base import Method
from dgetlab.network.compressors import TopK
from dgetlab.problem.models.mlp import MLP, Softmax
from dgetlab.problem.objectives import Logistic, Objective
from dgetlab.problem.regularizers import Regularized

MIN_CLASS_COUNT = 2


def get_batch_sizes(method: Method) -> dict[str, int] | None:
    """Return a built-in method's batch sizes by setting. It is None for a user's method, which declares none."""
    if not type(method).__module__.startswith("dgetlab."):
        return None
    attributes = get_attributes(method)
    return {
        name: size for name, size in attributes.items() if name.endswith("batch") and isinstance(size, int)
    }


def validate_batch_sizes(methods: Sequence[Method], node_count: int) -> None:
    """Raise an `InputError` if `node_count` nodes would together draw more rows in one call than the limit."""
    for method in methods:
        for name, size in (get_batch_sizes(method) or {}).items():
            limits.check_limit(limits.MAX_BATCH_ROWS, size * node_count, f"rows in one {name} of all nodes")


def validate_dataset_size(dataset: DatasetConfig, node_count: int, objectives: Sequence[Regularized]) -> None:
    """Raise an `InputError` if `dataset` exceeds a limit, alone or with one of `objectives`."""
    info = DATASETS.get(dataset.name)
    class_count = info.class_count if info else MIN_CLASS_COUNT
    if class_count > 2 and any(isinstance(objective, Logistic) for objective in objectives):
        raise InputError(
            f"the logistic objective needs 2 classes, but {dataset.name} has {class_count}; use softmax or mlp"
        )
    feature_count = _get_feature_count(dataset)
    if info and feature_count and dataset.name == "synthetic":
        value_count = (dataset.rows or info.row_count) * (feature_count - dataset.intercept)
        limits.check_limit(limits.MAX_GENERATED_VALUES, value_count, "generated values")
        limits.check_limit(limits.MAX_FEATURES, feature_count, "features")
    for objective in objectives:
        if isinstance(objective, MLP | Softmax):  # for a file, this is a lower bound
            parameter_count = _count_layer_parameters(objective, feature_count or 1, class_count)
            limits.check_limit(
                limits.MAX_ITERATE_ELEMENTS, node_count * parameter_count, "nodes × parameters"
            )


def count_parameters(objective: Regularized, dataset: DatasetConfig) -> int | None:
    """Return the length of a node's iterate, or None if that needs the rows or a user's model."""
    if not (feature_count := _get_feature_count(dataset)):
        return None
    if isinstance(objective, MLP | Softmax):
        return _count_layer_parameters(objective, feature_count, DATASETS[dataset.name].class_count)
    return feature_count if isinstance(objective, Objective) else None


def validate_parameter_count(parameter_count: int | None, node_count: int, methods: Sequence[Method]) -> None:
    """Raise an `InputError` if the iterates exceed their limit, or are shorter than a compressor's size."""
    if parameter_count is None:
        return
    limits.check_limit(limits.MAX_ITERATE_ELEMENTS, node_count * parameter_count, "nodes × features")
    for method in methods:
        if isinstance(compressor := getattr(method, "compressor", None), TopK):
            compressor.validate_feature_count(parameter_count)


def _get_feature_count(dataset: DatasetConfig) -> int | None:
    """Return the feature count of a named data set, including its intercept, or None."""
    info = DATASETS.get(dataset.name)
    feature_count = dataset.features or (info.feature_count if info else None)
    return feature_count and feature_count + dataset.intercept


def _count_layer_parameters(model: MLP | Softmax, feature_count: int, class_count: int) -> int:
    hidden_sizes = model.hidden if isinstance(model, MLP) else ()
    layer_shapes = pairwise([feature_count, *hidden_sizes, class_count])
    return sum((input_count + model.bias) * output_count for input_count, output_count in layer_shapes)
