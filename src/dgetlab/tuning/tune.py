"""Tune a method: over lists of values, automatically, or both."""

import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from numbers import Real
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dgetlab.analysis.metrics import DIRECTIONS, Direction, orient_for_minimization
from dgetlab.analysis.targets import infer_direction
from dgetlab.core.clock import Clock
from dgetlab.core.columns import LOCAL_LOSS, LOSS_AT_MEAN, STANDARD_METRICS
from dgetlab.core.costs import COSTS
from dgetlab.core.errors import InputError, RunWarning, get_choice
from dgetlab.core.sampling import DEFAULT_SAMPLING, Sampling, check_sampling
from dgetlab.network.topology import Network
from dgetlab.problem.problem import Problem
from dgetlab.simulation.budget import Budget, check_cost_requirements
from dgetlab.simulation.driver import StartPoint
from dgetlab.simulation.metric_settings import unwrap_metric
from dgetlab.simulation.metrics import NAMED_METRICS, Metric
from dgetlab.simulation.record_schedule import IterationSchedule, generate_record_iterations
from dgetlab.simulation.simulate import parse_seeds
from dgetlab.simulation.stacked import ProblemSource
from dgetlab.tuning.candidates import (
    FIRST_TUNING_SEED,
    Settings,
    build_method,
    expand_grid,
    get_searched_names,
    get_value_lists,
)
from dgetlab.tuning.confirmation import CandidateLister, Confirmation
from dgetlab.tuning.criterion import Score, TuningCriterion
from dgetlab.tuning.history import Trial, TrialHistory
from dgetlab.tuning.runner import TrialRunner
from dgetlab.tuning.search import INITIAL_STEPS, CoordinateSearch
from dgetlab.tuning.search_space import Scale, build_search_space, get_initial_settings
from dgetlab.tuning.step_search import MAX_TRIALS


class TuningWarning(RunWarning):
    """The selected settings may not be the best, or may not reach the target."""


class Tuned(NamedTuple):
    """The result of `tune`: the `method` with the chosen `settings`, and a `table` with one row per candidate.

    The table has the searched settings, and then final_value, cost_to_target, gap, status, chosen and warning.
    """

    method: Any
    settings: Settings
    table: pd.DataFrame

    @property
    def depends_on_budget(self) -> bool:
        """If false, the search gives the same result for any larger value of its budget's only limit."""
        return self.table.attrs.get("depends_on_budget", True)


def tune(
    method: type,
    grid: Mapping[str, Any],
    problem: ProblemSource,
    network: Network,
    *,
    metric: str | Metric = "gap",
    target: float | None = None,
    cost: str | None = None,
    direction: Direction | None = None,
    metrics: Mapping[str, Metric] | None = None,
    seeds: Iterable[int] | int = 3,
    start: StartPoint = None,
    sampling: Sampling = DEFAULT_SAMPLING,
    threads: int | None = None,
    clock: Clock | None = None,
    **budget: float,
) -> Tuned:
    """Find the settings that reach a target most cheaply, or else those with the best final value.

    Args:
        method: The method's class.
        grid: Its settings. Each is one value, several values to try, or "auto". An automatic step may
            also get a `decay` or a polynomial `schedule`, unless one of those is given. If `laziness` is
            searched, run the result on `network.with_laziness(tuned.settings["laziness"])`.
        metric: The quantity to optimize: a built-in metric's name, a column of `metrics`, or a function of a `State`.
            "loss" is f(x̄), and "local_loss" is the mean local loss.
        target: A value of the metric. Without one, the mean over the budget's last tenth is optimized.
        cost: The cost to minimize until the target is reached. By default it is the unit of the budget.
        direction: "down" or "up". For your own metric it is by default inferred from a run with a small step.
        seeds: The seeds that score each candidate. A count gives seeds from 1,000,000, which no study reports.
        sampling: The order in which each node draws its rows, as for `simulate`.
        budget: `iterations` or any cost, as for `simulate`.
        clock: A model of time, which the cost `seconds` needs.

    Returns:
        The method with the selected settings, those settings, and the table of all candidates.
    """
    seeds = parse_seeds(
        range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + seeds) if isinstance(seeds, int) else seeds
    )
    if target is not None and not (isinstance(target, Real) and math.isfinite(target)):
        raise InputError(f"target must be one number that is finite, not {target!r}")
    problem = problem if isinstance(problem, Problem) else cache(problem)
    first_problem = problem if isinstance(problem, Problem) else problem(seeds[0])
    search_space = build_search_space(method, grid, int(first_problem.sizes.max()))
    candidates = [get_initial_settings(settings, search_space) for settings in expand_grid(grid)]
    for settings in candidates:
        build_method(method, settings)
    metric_column, metrics = _resolve_metric(metric, metrics or {})
    check_cost_requirements(cost, clock)
    check_sampling(sampling, first_problem.has_rows, uses_epochs=cost == "epochs")
    clock = clock and replace(clock, ratios=None)  # no score depends on the ratios
    runner = TrialRunner(
        method, problem, network, Budget(budget, clock), start, metrics, threads, clock, sampling
    )
    pilot_settings = min(candidates, key=_get_initial_step)
    if "step" in search_space:
        pilot_settings = pilot_settings | {"step": INITIAL_STEPS[1]}
    direction = _resolve_direction(metric_column, direction, target, runner, pilot_settings, seeds[:1])
    criterion = TuningCriterion(metric_column, direction, target, _resolve_cost_column(cost, runner.budget))
    history = TrialHistory(runner, criterion, seeds)

    selected, messages = _search_and_select(history, grid, search_space, candidates)
    setting_names = list(dict.fromkeys([*get_searched_names(grid), *search_space]))
    table = pd.DataFrame(
        _make_table_row(trial, setting_names, direction) | {"chosen": trial is selected}
        for trial in history.trials.values()
    )
    warning = "; ".join(messages)
    table["warning"] = np.where(table.chosen, warning, "")
    if warning:
        warnings.warn(f"Tuning {method.__name__}: {warning}.", TuningWarning, stacklevel=2)
    settings = runner.complete_settings(selected.settings, seeds)
    table.attrs["depends_on_budget"] = (
        runner.depends_on_budget or target is None or len(runner.budget.limits) > 1
    )
    return Tuned(build_method(method, settings), settings, table)


def _search_and_select(
    history: TrialHistory,
    grid: Mapping[str, object],
    search_space: Mapping[str, Scale],
    candidates: list[Settings],
) -> tuple[Trial, list[str]]:
    """Fill `history`, and return the selected trial with the warnings about it."""
    criterion = history.criterion
    messages = []
    list_conservative_settings: CandidateLister | None = None
    if search_space:
        search = CoordinateSearch(history, search_space, get_value_lists(grid))
        search.run(candidates[0])
        list_conservative_settings = search.neighborhood.list_conservative_settings
        if search.is_exhausted:
            messages.append(f"the search stopped after {MAX_TRIALS} candidates")
    elif criterion.target is not None:
        history.evaluate_candidates(candidates)
    else:
        for index, scores in enumerate(history.runner.score_candidates(criterion, candidates, history.seeds)):
            history.trials[str(index)] = Trial(candidates[index], _average_scores(scores), is_complete=True)

    selected = history.best_trial
    if selected.score.failed:
        # The candidate with the smallest step is run, so that the failure shows in the results.
        selected = min(history.trials.values(), key=lambda trial: _get_initial_step(trial.settings))
        return selected, [*messages, "every candidate diverged or ran away"]
    if selected.score.cost == selected.score.signed_value == math.inf:
        raise _make_undefined_metric_error(criterion.metric)
    if search_space or criterion.target is not None:
        selected, confirmation_messages = Confirmation(history).select_trial(list_conservative_settings)
        messages += confirmation_messages
    if boundary_names := _find_boundary_settings(grid, selected.settings):
        messages.append(f"{' and '.join(boundary_names)} at the edge of the grid")
    return selected, messages


def _resolve_metric(metric: str | Metric, metrics: Mapping[str, Metric]) -> tuple[str, Mapping[str, Metric]]:
    """Return the metric's column, and the functions that must be measured for it."""
    if callable(metric):
        name = _get_builtin_name(metric) or "the metric"
        return name, {name: metric}
    if metric == "loss":
        return LOSS_AT_MEAN, {LOSS_AT_MEAN: NAMED_METRICS[LOSS_AT_MEAN]}
    if metric in metrics and (builtin_name := _get_builtin_name(metrics[metric])):
        return builtin_name, {builtin_name: metrics[metric]}
    if metric in STANDARD_METRICS:
        return metric, {}
    if metric == LOCAL_LOSS and metric not in metrics:
        return "loss", {}
    if metric in metrics or not metrics or metric in NAMED_METRICS:
        standard_names = ", ".join([*STANDARD_METRICS, LOCAL_LOSS])
        function = get_choice("metric", metric, {**NAMED_METRICS, **metrics}, alternative=standard_names)
        return metric, {metric: function}
    return metric, metrics  # one of them may return several columns


def _get_builtin_name(metric: Metric) -> str | None:
    name = getattr(unwrap_metric(metric), "__name__", "")
    return name if name in DIRECTIONS and name not in STANDARD_METRICS else None


def _make_undefined_metric_error(name: str) -> InputError:
    return InputError(
        f"no candidate has a finite value of {name}, so none can be chosen; check the metric for NaN"
    )


def _resolve_direction(
    metric_column: str,
    requested: Direction | None,
    target: float | None,
    runner: TrialRunner,
    pilot_settings: Settings,
    seeds: list[int],
) -> Direction:
    if metric_column in DIRECTIONS and metric_column in (*STANDARD_METRICS, *runner.metrics):
        return infer_direction(metric_column, [], [], requested)
    (pilot_trace,) = runner.run_candidates(
        [pilot_settings], seeds, lambda: IterationSchedule(generate_record_iterations(1))
    )
    get_choice("metric", metric_column, dict.fromkeys(pilot_trace))
    values = pilot_trace[metric_column].dropna()
    if not requested and values.empty:
        raise _make_undefined_metric_error(metric_column)
    if not requested and target is not None:
        return "up" if target > values.iloc[0] else "down"
    return infer_direction(metric_column, [pilot_trace], [], requested)


def _resolve_cost_column(requested: str | None, budget: Budget) -> str:
    columns = {name: name for name in COSTS} | {"iterations": "iteration"}
    default = next(name for name in columns if name in (*budget.cost_limits, "iterations"))
    return get_choice("cost", requested or default, columns)


def _average_scores(scores: list[Score]) -> Score:
    """Return the worst of `scores`, with the means of their final values."""
    return max(scores, key=Score.get_sort_key)._replace(
        signed_value=fmean(score.signed_value for score in scores), gap=fmean(score.gap for score in scores)
    )


def _make_table_row(trial: Trial, setting_names: list[str], direction: Direction) -> dict[str, object]:
    score = trial.score
    measured = {
        "final_value": orient_for_minimization(score.signed_value, direction),
        "cost_to_target": score.cost,
        "gap": score.gap,
    }
    finite = {name: value if math.isfinite(value) else math.nan for name, value in measured.items()}
    return {name: trial.settings[name] for name in setting_names} | finite | {"status": score.status}


def _get_initial_step(settings: Settings) -> float:
    step = settings.get("step", 0)
    return step(0) if callable(step) else step


def _find_boundary_settings(grid: Mapping[str, object], settings: Settings) -> list[str]:
    """Return the names of the listed settings whose value in `settings` is the list's minimum or maximum."""
    names = []
    for name, values in get_value_lists(grid).items():
        numbers = {
            float(value) for value in values if isinstance(value, Real) and not isinstance(value, bool)
        }
        if len(numbers) > 1 and settings[name] in (min(numbers), max(numbers)):
            names.append(name)
    return names
