"""The metric, targets and curves by which the runs of a study are compared."""

from collections.abc import Iterable
from typing import Literal

import pandas as pd

from dgetlab.analysis.metrics import Direction, orient_for_minimization
from dgetlab.cache.hashing import Spec
from dgetlab.core.columns import LOCAL_LOSS, LOSS_AT_MEAN
from dgetlab.core.errors import InputError

Average = Literal["median", "mean"]


class Judgement(Spec):
    """How the runs of a study are compared."""

    metric: str = "gap"  # a column of the stored traces, so "loss" is the mean local loss
    direction: Direction | None = None
    targets: list[tuple[str, str, list[float]]] = []  # (data set, objective, targets)
    average: Average = "median"
    families: dict[str, str] = {}  # for each curve that `each` generated, the label of its method
    tuned_targets: dict[str, float] = {}  # under `tune_for: each`, the target of each tuned curve
    default_columns: dict[str, str] = {}  # for each metric's label, the column name used in the simulation

    @property
    def default_metric(self) -> str:
        """The name of the column `metric` in traces without labels."""
        return self.get_default_column(self.metric)

    def get_default_column(self, column: str) -> str:
        """Return the name that `column` has without its label. The analysis recognizes metrics by that name."""
        return self.default_columns.get(column, column)

    def get_column(self, metric: str) -> str:
        """Return the stored column for `metric`, a name from a config."""
        column = {"loss": LOSS_AT_MEAN, LOCAL_LOSS: "loss"}.get(metric, metric)
        return column if column in self.default_columns else self._labels_by_column.get(column, column)

    def add_labels(self, traces: pd.DataFrame) -> pd.DataFrame:
        """Rename the metric columns of simulated `traces` to the metrics' labels."""
        labelled_traces = traces.rename(columns=self._labels_by_column)
        for column in labelled_traces.columns[labelled_traces.columns.duplicated()]:
            raise InputError(f"metric {column!r} would replace the column {column!r}; give it another label")
        return labelled_traces

    def remove_labels(self, traces: pd.DataFrame) -> pd.DataFrame:
        """Invert `add_labels`."""
        return traces.rename(columns=self.default_columns)

    @property
    def _labels_by_column(self) -> dict[str, str]:
        return {column: label for label, column in self.default_columns.items()}

    def map_curve_labels(self, curve_labels: Iterable[str], target: float | None) -> dict[str, str]:
        """Select the curves of one case that apply to `target`: those tuned for it, and those without a target.

        Returns:
            For each selected curve the label of its method, in the order of the methods.
        """
        method_labels = {
            label: self.families[label] if label in self.tuned_targets else label for label in curve_labels
        }
        method_order = list(method_labels.values())
        selected = [label for label in method_labels if self.tuned_targets.get(label, target) == target]
        selected.sort(key=lambda label: method_order.index(method_labels[label]))
        return {label: method_labels[label] for label in selected}

    def select_curves(self, rows: pd.DataFrame, target: float | None) -> pd.DataFrame:
        """Return those `rows` of one case that apply to `target`, relabelled by `map_curve_labels`."""
        if not self.tuned_targets:
            return rows
        method_labels = self.map_curve_labels(rows.method.unique(), target)
        return pd.concat(
            rows[rows.method == curve_label].assign(method=method_label)
            for curve_label, method_label in method_labels.items()
        )

    def get_targets(self, dataset: str | None, objective: str | None) -> list[float]:
        """Return the configured targets for these labels, or an empty list."""
        return next((targets for *problem, targets in self.targets if problem == [dataset, objective]), [])

    def get_hardest_target(self, dataset: str | None, objective: str | None) -> float | None:
        """Return the target that a search optimizes for. If `direction` is None, that is the last target."""
        targets = self.get_targets(dataset, objective)
        direction = self.direction
        if not targets:
            return None
        if direction is None:
            return targets[-1]
        return min(targets, key=lambda target: orient_for_minimization(target, direction))
