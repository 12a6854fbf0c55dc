"""Load the results of a study, and derive its tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pydantic

from dgetlab.analysis.aggregate import iter_groups, means
from dgetlab.analysis.cost_to_target import cost_to_target
from dgetlab.analysis.crossovers import Crossover, find_crossovers
from dgetlab.analysis.metrics import get_metric_name
from dgetlab.analysis.rates import CostsByTarget, Rate, collect_several_costs, estimate_rate
from dgetlab.analysis.targets import infer_direction
from dgetlab.cache.file_access import get_file_checksum
from dgetlab.core.arrays import Floats
from dgetlab.core.columns import CASE_COLUMNS, SUMMARY_SUFFIXES, TRIAL_COLUMNS
from dgetlab.core.costs import COSTS, find_cost_columns
from dgetlab.core.errors import InputError, get_choice
from dgetlab.core.files import write_csv
from dgetlab.results.final_iterates import FINAL_ITERATES_FILE, FinalIteratesFile
from dgetlab.results.judgement import Judgement
from dgetlab.results.migrations import migrate_record
from dgetlab.results.parquet import read_result
from dgetlab.results.study_record import StudyRecord
from dgetlab.results.style import Style
lazy from dgetlab.results.aggregation import load_finished_runs

TRACES_FILE = "traces.parquet"
NUMERIC_TRIAL_COLUMNS = TRIAL_COLUMNS[:3]


@dataclass(frozen=True, eq=False)
class Results:
    """A study's stored results.

    `traces` holds the frame of `simulate` for every run, after the labels of its case and method. `record` holds the
    study's settings, and for each run its resolved settings, the checksums of its data and the packages' versions.
    """

    traces: pd.DataFrame
    record: dict[str, Any]  # the JSON as stored, for users; the package reads `study_record`
    directory: Path | None = None  # the study's directory, if these are all of its results
    iterates_checksum: str | None = None  # of the final iterates that were in `directory` beside the traces

    @cached_property
    def study_record(self) -> StudyRecord:
        return migrate_record(self.record)

    @property
    def judgement(self) -> Judgement:
        return self.study_record.judgement

    @property
    def label(self) -> str:
        study = self.study_record.study
        return study.label or study.name

    @property
    def is_partial(self) -> bool:
        """Whether some of the study's runs had not finished, as `load_results(..., partial=True)` allows."""
        return bool(self.study_record.missing_runs)

    @property
    def missing_runs(self) -> pd.DataFrame:
        """The case and the method of each run that partial results lack."""
        rows = [labels.model_dump() for labels in self.study_record.missing_runs]
        return pd.DataFrame(rows, columns=[*CASE_COLUMNS, "method"])

    @property
    def style(self) -> Style:
        """The style in which the pipeline drew the study, for `styled`."""
        return self.study_record.style

    @cached_property
    def cases(self) -> list[tuple[Any, ...]]:
        """Each case's data set, objective, graph, nodes, weights and partition."""
        return list(self.traces[CASE_COLUMNS].drop_duplicates().itertuples(index=False, name=None))

    def load_final_iterates(self, method: str, **case: Any) -> Floats:
        """Return the last iterates of a study with `save: final`, of shape (seeds, nodes, parameters).

        Args:
            method: The method's label.
            case: Labels that select one of several cases, such as graph="ring".
        """
        if self.directory is None:
            raise InputError("partial results and views have no final iterates; load the finished study")
        path = self.directory / FINAL_ITERATES_FILE
        if get_file_checksum(str(path)) != self.iterates_checksum:
            raise InputError(f"{path} has changed since these results were loaded; load them again")
        saved_runs = FinalIteratesFile.open(path)
        return saved_runs.read_iterates(saved_runs.find_run(case | {"method": method}))

    def write_tables(self, folder: Path) -> None:
        """Write means.csv, tuning.csv and cost_to_target.csv, and rates.csv and crossovers.csv if they have rows."""
        for name, table in ("means", self.means), ("tuning", self.tuning), ("cost_to_target", self.costs):
            write_csv(folder / f"{name}.csv", table)
        for name, table in ("rates", self.rates), ("crossovers", self.crossovers):
            if len(table):
                write_csv(folder / f"{name}.csv", table)

    @cached_property
    def as_judged(self) -> pd.DataFrame:
        """The traces, in which each column under the study's `columns` is overwritten by its replacement."""
        columns = dict(self.traces.items())
        replacements = {
            name: get_choice("column", replacement, columns)
            for name, replacement in self.study_record.study.columns.items()
        }
        return self.traces.assign(**replacements)

    @cached_property
    def means(self) -> pd.DataFrame:
        """The means, medians and spreads over the seeds."""
        judgement = self.judgement
        labels_by_column = {
            column + suffix: label + suffix
            for label, column in judgement.default_columns.items()
            for suffix in ("", *SUMMARY_SUFFIXES)
        }
        table = means(judgement.remove_labels(self.traces), judgement.default_metric)
        return table.rename(columns=labels_by_column)

    @cached_property
    def costs(self) -> pd.DataFrame:
        """The cost of reaching each target, with the study's metric and targets and the curves tuned for each."""
        judgement = self.judgement
        metric = get_metric_name(judgement.default_metric)
        tables = []
        for case, rows in iter_groups(judgement.remove_labels(self.traces), CASE_COLUMNS):
            targets = judgement.get_targets(case["dataset"], case["objective"])
            if judgement.tuned_targets and targets:
                for target in targets:
                    curves = judgement.select_curves(rows, target)
                    tables.append(cost_to_target(curves, [target], metric, None, judgement.direction))
            else:
                tables.append(cost_to_target(rows, targets, metric, None, judgement.direction))
        return pd.concat(tables, ignore_index=True).assign(metric=get_metric_name(judgement.metric))

    @cached_property
    def rates(self) -> pd.DataFrame:
        """The table of `fit_rate`, for each cost and each case with several positive targets of a falling metric."""
        rows = [
            labels | {"method": method} | estimate_rate(costs_by_target)._asdict()
            for labels, costs in self._iterate_costs()
            for method, costs_by_target in costs.items()
        ]
        return pd.DataFrame(rows, columns=[*CASE_COLUMNS, "metric", "cost", "method", *Rate._fields])

    @cached_property
    def crossovers(self) -> pd.DataFrame:
        """For the same cases: the targets at which the first method's median cost ratio to another passes 1."""
        rows = [
            labels | crossover._asdict()
            for labels, costs in self._iterate_costs()
            for crossover in find_crossovers(costs)
        ]
        return pd.DataFrame(rows, columns=[*CASE_COLUMNS, "metric", "cost", *Crossover._fields])

    @cached_property
    def tuned_cost(self) -> str:
        """The cost that the study's methods are tuned for: its `cost`, or else that of its budget, or else samples."""
        budget_names = (name for run in self.study_record.runs for name in run.settings.budget)
        candidates = (self.study_record.study.cost, *budget_names, "samples")
        return next(name for name in candidates if name in COSTS)

    def for_target(self, target: float) -> Results:
        """The cases that have this target, with the curves tuned for it under their methods' own labels.

        Curves that were not tuned for a target of their own are in every such view.
        """
        targets_by_problem = {
            (dataset, objective): target
            for dataset, objective, targets in self.judgement.targets
            if target in targets
        }
        if not targets_by_problem:
            valid_targets = sorted({value for *_, targets in self.judgement.targets for value in targets})
            raise InputError(f"target must be one of the study's targets {valid_targets}, not {target!r}")
        return self._select_targets(targets_by_problem)

    @cached_property
    def hardest_view(self) -> Results:
        """As `for_target`, with each case's hardest target. A study that is not tuned for each target is unchanged."""
        judgement = self.judgement
        if not judgement.tuned_targets:
            return self
        problems = (case[:2] for case in self.cases)
        return self._select_targets({problem: judgement.get_hardest_target(*problem) for problem in problems})

    def collect_costs(self, case: Mapping[str, Any], cost: str) -> dict[str, CostsByTarget]:
        """Each method's costs by target and seed in one case. It is empty where a rate in 1/ε is undefined."""
        case_key = tuple(case[column] for column in CASE_COLUMNS)
        if case_key not in self._collected_costs:
            curves = self._curves_by_case.get(case_key, {})
            costs = find_cost_columns(self.traces)
            self._collected_costs[case_key] = collect_several_costs(
                curves, self.judgement.default_metric, costs
            )
        return get_choice("cost", cost, self._collected_costs[case_key])

    @cached_property
    def _collected_costs(self) -> dict[tuple[Any, ...], dict[str, dict[str, CostsByTarget]]]:
        return {}

    @cached_property
    def _curves_by_case(self) -> dict[tuple[Any, ...], dict[float, pd.DataFrame]]:
        """The curves for each target, in each case that has several positive targets of a falling metric."""
        judgement = self.judgement
        curves_by_case = {}
        for case, rows in iter_groups(judgement.remove_labels(self.traces), CASE_COLUMNS):
            targets = judgement.get_targets(case["dataset"], case["objective"])
            if len(set(targets)) < 2 or min(targets) <= 0:
                continue
            method_traces = [trace for _, trace in iter_groups(rows, ["method"])]
            if infer_direction(judgement.default_metric, method_traces, targets, judgement.direction) != "up":
                curves = {target: judgement.select_curves(rows, target) for target in targets}
                curves_by_case[tuple(case.values())] = curves
        return curves_by_case

    @cached_property
    def tuning(self) -> pd.DataFrame:
        """One row for each candidate of each tuned run."""
        rows = [dict(run.labels) | row for run in self.study_record.runs for row in run.tuning or []]
        table = pd.DataFrame(rows, columns=None if rows else [*CASE_COLUMNS, "method", *TRIAL_COLUMNS])
        outcome_columns = [name for name in TRIAL_COLUMNS if name in table]
        dtypes = {name: float for name in NUMERIC_TRIAL_COLUMNS if name in table}
        return table[[*table.columns.drop(outcome_columns), *outcome_columns]].astype(dtypes)

    def _iterate_costs(self) -> Iterator[tuple[dict[str, Any], dict[str, CostsByTarget]]]:
        """Yield the label columns and the result of `collect_costs` for each case and cost that has a rate."""
        metric = get_metric_name(self.judgement.metric)
        for case, rows in iter_groups(self.traces, CASE_COLUMNS):
            for cost in find_cost_columns(rows.dropna(axis=1)):
                if costs := self.collect_costs(case, cost):
                    yield case | {"metric": metric, "cost": cost}, costs

    def _select_targets(self, targets_by_problem: Mapping[tuple[str, str], float | None]) -> Results:
        """Return the view with one target for each pair of a data set and an objective."""
        judgement = self.judgement
        frames = []
        runs = []
        families = {}
        for case, rows in iter_groups(self.traces, CASE_COLUMNS):
            problem = (case["dataset"], case["objective"])
            if problem not in targets_by_problem:
                continue
            target = targets_by_problem[problem]
            frames.append(judgement.select_curves(rows, target))
            runs_by_label = {run.labels.method: run for run in self.study_record.select_runs(case)}
            for curve_label, method_label in judgement.map_curve_labels(rows.method.unique(), target).items():
                if curve_label in runs_by_label:
                    runs.append(runs_by_label[curve_label].rename_method(method_label))
                if curve_label == method_label and curve_label in judgement.families:
                    families[curve_label] = judgement.families[curve_label]
        targets = [
            (*problem, [target]) for problem, target in targets_by_problem.items() if target is not None
        ]
        view_judgement = judgement.replace(targets=targets, families=families, tuned_targets={})
        record = self.study_record.replace(judgement=view_judgement, runs=runs)
        return build_results(pd.concat(frames, ignore_index=True), record)


def select_case_rows(table: pd.DataFrame, case: Mapping[str, Any]) -> pd.DataFrame:
    """Return the rows of `table` whose `CASE_COLUMNS` have the labels of `case`."""
    return table[np.all([table[column] == case[column] for column in CASE_COLUMNS], axis=0)]


def build_results(traces: pd.DataFrame, record: StudyRecord) -> Results:
    """Return the results with these labelled `traces`. Their `record` is the form that `write_result` stores."""
    results = Results(traces, record.model_dump())
    vars(results).update(study_record=record)  # fills the cached property, so nothing is validated again
    return results


def load_results(path: str | Path, partial: bool = False) -> Results:
    """Open a study's directory, such as results/paper, or its traces.parquet.

    Args:
        path: The directory or the file.
        partial: If the study is still running or has failed, return the runs whose seeds have all finished. The
            results then have `is_partial` set, and list the other runs in `missing_runs`.
    """
    path = Path(path)
    if not path.is_file() and path.name != TRACES_FILE:
        path /= TRACES_FILE
    if partial and not path.exists():
        return load_finished_runs(path.parent)
    iterates_checksum = get_file_checksum(str(path.with_name(FINAL_ITERATES_FILE)))
    results = Results(*read_result(path), path.parent.absolute(), iterates_checksum)
    try:
        _ = results.study_record
    except (KeyError, TypeError, pydantic.ValidationError) as error:
        raise InputError(
            f"{path} is a dgetlab result, but its metadata is not that of a study "
            f"({type(error).__name__}: {error}); expected a study's {TRACES_FILE}"
        ) from None
    return results
