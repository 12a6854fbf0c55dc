"""The outcome of each run of a study: its final value, and its costs to a target."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dgetlab.analysis.aggregate import iter_groups, uses_server
from dgetlab.analysis.cost_to_target import compute_median_cost, extract_curves_by_cost
from dgetlab.analysis.final_values import RUN_COLUMNS
from dgetlab.analysis.metrics import Direction, orient_for_minimization
from dgetlab.analysis.targets import compute_default_targets, infer_direction
from dgetlab.core.columns import CASE_COLUMNS
from dgetlab.core.costs import find_cost_columns
from dgetlab.results.properties import add_option_columns, tabulate_properties
from dgetlab.results.results import Results

type RunKey = tuple[Any, ...]  # the labels in `RUN_COLUMNS`


class RunOutcomes:
    """Summarizes runs of `results` over their seeds. Each run is summarized once for each target.

    Attributes:
        costs: The cost columns of the traces.
    """

    def __init__(self, results: Results) -> None:
        self._record = results.study_record
        self._judgement = results.judgement
        self._metric = results.judgement.default_metric
        traces = results.judgement.remove_labels(results.traces)
        self.costs = find_cost_columns(traces)
        self._traces = {tuple(labels.values()): trace for labels, trace in iter_groups(traces, RUN_COLUMNS)}
        self._summaries: dict[tuple[RunKey, float], dict[str, Any]] = {}

    def tabulate_runs(self, runs: pd.DataFrame, target: float | None = None) -> pd.DataFrame:
        """Add the columns that `summarize_runs` describes to `runs`, which has one row of labels for each run."""
        outcomes = self._tabulate_at_target(runs, target)
        if target is not None or self.has_configured_target(runs):
            return outcomes
        # A derived target ignores the failed cases, unless all cases failed.
        indices = [
            index
            for case, rows in iter_groups(outcomes, CASE_COLUMNS)
            if not self._has_case_failed(case, rows)
            for index in rows.index
        ]
        if len(indices) in (0, len(outcomes)):
            return outcomes
        return self._tabulate_at_target(
            runs, self._tabulate_at_target(runs.loc[indices], None).target.iloc[0]
        )

    def has_configured_target(self, runs: pd.DataFrame) -> bool:
        """Return whether the study sets a target for any case of `runs`."""
        problems = zip(runs.dataset, runs.objective, strict=True)
        return any(self._judgement.get_targets(*problem) for problem in problems)

    def _has_case_failed(self, case: dict[str, object], outcomes: pd.DataFrame) -> bool:
        """An attack that makes one method fail also raises the others' final level, so then one failed run suffices."""
        is_attacked = any(
            run.settings.network.options.get("byzantine") for run in self._record.select_runs(case)
        )
        has_run_failed = 2 * (outcomes.diverged + outcomes.runaway) >= outcomes.seeds
        return bool(has_run_failed.any() if is_attacked else has_run_failed.all())

    def _tabulate_at_target(self, runs: pd.DataFrame, target: float | None) -> pd.DataFrame:
        cases = [_list_keys(rows) for _, rows in iter_groups(runs, CASE_COLUMNS)]
        if target is None:
            targets = [self._judgement.get_hardest_target(*keys[0][:2]) for keys in cases]
        else:
            targets = [target]
        direction = infer_direction(
            self._metric,
            [self._traces[key] for key in cases[0]],
            [] if targets[0] is None else [targets[0]],
            self._judgement.direction,
        )
        target = max(
            (
                self._find_default_target(keys, direction) if case_target is None else case_target
                for keys, case_target in zip(cases, targets, strict=False)
            ),
            key=lambda value: np.nan_to_num(orient_for_minimization(value, direction), nan=-np.inf),
        )
        for key in _list_keys(runs):
            if (key, target) not in self._summaries:
                self._summaries[key, target] = self._summarize_run(self._traces[key], target, direction)
        summaries = pd.DataFrame([self._summaries[key, target] for key in _list_keys(runs)], runs.index)
        return pd.concat([runs, summaries], axis=1)

    def _find_default_target(self, keys: Sequence[RunKey], direction: Direction) -> float:
        return compute_default_targets([self._traces[key] for key in keys], self._metric, direction).typical

    def _summarize_run(self, trace: pd.DataFrame, target: float, direction: Direction) -> dict[str, Any]:
        curves_by_cost = extract_curves_by_cost(trace, self._metric, self.costs)
        curves = list(curves_by_cost[self.costs[0]].values())
        statuses = [curve.status for curve in curves]
        final_values = [curve.values[-1] for curve in curves if curve.status != "diverged"]
        with np.errstate(all="ignore"):
            low, median, high = np.percentile(final_values or [np.nan], [10, 50, 90])
        median_costs = {
            cost: compute_median_cost(
                [curve.compute_cost(target, direction) for curve in seed_curves.values()]
            )
            for cost, seed_curves in curves_by_cost.items()
        }
        return {
            "uses_server": uses_server(trace),
            "seeds": len(curves),
            "diverged": statuses.count("diverged"),
            "runaway": statuses.count("runaway"),
            "final": median,
            "low": low,
            "high": high,
            "target": target,
            **median_costs,
        }


def _list_keys(runs: pd.DataFrame) -> list[RunKey]:
    return list(zip(*(runs[column] for column in RUN_COLUMNS), strict=True))


def summarize_runs(results: Results, target: float | None = None) -> pd.DataFrame:
    """Tabulate the properties and the outcome of each run, for `plot_sweep`, `plot_heat_map` or seaborn.

    The properties are `rows`, `features`, `edges`, `spectral_gap`, and each option in which the study's entries differ.
    `family` is a method's label without its options. A study with `tune_for: each` contributes the curves of
    its hardest target; pass `results.for_target(...)` for another.

    Args:
        results: The study.
        target: The value that the study's metric must reach. By default it is each case's hardest target, or else
            its typical one. If those differ between the cases, the easiest among those that did not fail is used.

    Returns:
        One row for each case and method. `final`, `low` and `high` are the median and the 10th and 90th percentile
        of the metric's last value, without diverged seeds. Each cost's column has the median cost to `target`, or
        NaN if the median seed missed it.
    """
    results = results.hardest_view
    runs = RunOutcomes(results).tabulate_runs(tabulate_properties(results.study_record), target)
    return add_option_columns(runs, results.study_record)
