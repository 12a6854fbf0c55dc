"""Run candidates as trials. Those that differ only in their step and its schedule run together, as lanes."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from dgetlab.core.arrays import Mask
from dgetlab.core.clock import Clock
from dgetlab.core.inspection import get_attributes
from dgetlab.core.sampling import DEFAULT_SAMPLING, Sampling
from dgetlab.methods.base import Method
from dgetlab.network.topology import Network
from dgetlab.problem.problem import Problem
from dgetlab.simulation.budget import Budget, UsedFraction
from dgetlab.simulation.contract.checks import MethodChecker
from dgetlab.simulation.driver import Driver, StartPoint
from dgetlab.simulation.horizon import count_iterations
from dgetlab.simulation.metrics import Metric
from dgetlab.simulation.record_schedule import (
    RECORD_JITTER,
    IterationSchedule,
    RecordSchedule,
    generate_record_iterations,
)
from dgetlab.simulation.records import TraceCollector
from dgetlab.simulation.scheduler import LaneScheduler
from dgetlab.simulation.schedules import PolynomialDecay
from dgetlab.simulation.stacked import ProblemSource, group_seeds_by_problem
from dgetlab.tuning.candidates import Settings, apply_laziness, build_method, get_batching_key
from dgetlab.tuning.criterion import FINAL_WINDOW_FRACTION, Score, TuningCriterion
from dgetlab.tuning.pruner import Pruner
from dgetlab.tuning.schedules import complete_schedule

# Spacings of records, as fractions of the iteration. With a target, the first fraction of the cutoff is sparser.
TARGET_SPACING = 0.03
EARLY_SPACING = 0.15
EARLY_FRACTION = 0.2
# Without a target, only the final window is dense. Earlier records serve to detect divergence.
FINAL_SPACING = 0.01
DIVERGENCE_CHECK_SPACING = 3.0

type CollectorFactory = Callable[[Sequence[float]], TraceCollector]


@dataclass
class TrialRunner:
    """Run candidates of `method_class`. The other fields are as the arguments of `simulate`.

    `depends_on_budget` becomes true when a larger budget could have changed a result so far.
    """

    method_class: type
    problem: ProblemSource
    network: Network
    budget: Budget
    start: StartPoint
    metrics: Mapping[str, Metric]
    threads: int | None
    clock: Clock | None
    sampling: Sampling = DEFAULT_SAMPLING
    depends_on_budget: bool = False
    checker: MethodChecker = field(default_factory=MethodChecker)
    horizons: dict[Hashable, int] = field(default_factory=dict)  # by batching key

    def complete_settings(self, settings: Settings, seeds: list[int]) -> Settings:
        """Return `settings` with their schedule's horizon. Candidates that differ only in their step share it."""

        def get_horizon(method: Method) -> int:
            key = get_batching_key(self.method_class, settings, method)
            if key not in self.horizons:
                problem = self._get_first_problem(seeds)
                network = apply_laziness(self.network, self.method_class, settings)
                self.horizons[key] = count_iterations(
                    method, problem, network, self.budget, self.clock, self.sampling
                )
                self.depends_on_budget = True
            return self.horizons[key]

        return complete_schedule(self.method_class, settings, get_horizon)

    def score_candidates(
        self,
        criterion: TuningCriterion,
        candidates: Sequence[Settings],
        seeds: list[int],
        cost_cutoff: float = math.inf,
        sustain_factor: float = math.inf,
    ) -> list[list[Score]]:
        """Return a score for each candidate and seed. `Pruner` describes `cost_cutoff` and `sustain_factor`."""
        is_loss_free = self._get_first_problem(seeds).backend.hints.is_loss_free
        needs_loss = criterion.metric == "loss" or bool(self.metrics) or is_loss_free
        make_record_schedule = partial(self._make_record_schedule, criterion, cost_cutoff)
        make_pruner = partial(Pruner, criterion, cost_cutoff, sustain_factor, needs_loss)
        traces = self.run_candidates(candidates, seeds, make_record_schedule, make_pruner)
        return [criterion.score_trace(trace) for trace in traces]

    def run_candidates(
        self,
        candidates: Sequence[Settings],
        seeds: list[int],
        make_record_schedule: Callable[[], RecordSchedule],
        make_collector: CollectorFactory = lambda horizons: TraceCollector(),
    ) -> Iterator[pd.DataFrame]:
        """Yield each candidate's trace. `make_collector` receives the horizon of each lane of a group."""
        methods = [
            build_method(self.method_class, self.complete_settings(settings, seeds))
            for settings in candidates
        ]
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for index, (settings, method) in enumerate(zip(candidates, methods, strict=True)):
            groups[get_batching_key(self.method_class, settings, method)].append(index)
        trace_parts = defaultdict(list)
        for problems in group_seeds_by_problem(self.problem, seeds):
            for indices in groups.values():
                horizons = [_get_horizon(methods[index]) for index in indices for _ in problems]
                driver = Driver(
                    method=methods[indices[0]],
                    problems=problems,
                    network=apply_laziness(self.network, self.method_class, candidates[indices[0]]),
                    start=self.start,
                    make_record_schedule=make_record_schedule,
                    record_last=True,
                    allows_sparse_records=True,
                    metrics=self.metrics,
                    checker=self.checker,
                    clock=self.clock,
                    sampling=self.sampling,
                    make_collector=partial(make_collector, horizons),
                )
                steps = (
                    [get_attributes(methods[index])["step"] for index in indices]
                    if len(indices) > 1
                    else [None]
                )
                trace = LaneScheduler(driver, steps, self.threads).run(self.budget, return_final=False)[0]
                trace["used_fraction"] = self.budget.compute_used_fraction(trace.iteration, trace)
                self.depends_on_budget |= bool(trace.used_fraction.max() >= 1 - FINAL_WINDOW_FRACTION)
                for group_index, rows in trace.groupby("candidate"):
                    trace_parts[indices[group_index]].append(rows)
        return (pd.concat(trace_parts[index]) for index in range(len(candidates)))

    def get_total_budget(self, criterion: TuningCriterion) -> float | None:
        """Return the budget's limit on the criterion's cost, or None unless that is its only limit."""
        limits = dict(self.budget.cost_limits)
        if self.budget.iterations:
            limits["iteration"] = self.budget.iterations
        return limits[criterion.cost] if list(limits) == [criterion.cost] else None

    def _get_first_problem(self, seeds: list[int]) -> Problem:
        return self.problem if isinstance(self.problem, Problem) else self.problem(seeds[0])

    def _make_record_schedule(self, criterion: TuningCriterion, cost_cutoff: float) -> RecordSchedule:
        """Record densely where the score is decided, and sparsely before that."""
        if criterion.target is None:
            dense_spacing = FINAL_SPACING
            sparse_spacing = DIVERGENCE_CHECK_SPACING
            dense_from = 1 - FINAL_WINDOW_FRACTION
        else:
            dense_spacing = TARGET_SPACING
            sparse_spacing = EARLY_SPACING
            total_budget = self.get_total_budget(criterion)
            dense_from = 0
            if total_budget and cost_cutoff < math.inf:
                dense_from = EARLY_FRACTION * min(1, cost_cutoff / total_budget)
                self.depends_on_budget |= cost_cutoff > total_budget
        return TwoDensitySchedule(sparse_spacing, dense_spacing, dense_from)


class TwoDensitySchedule:
    """Records each lane sparsely until it has used the fraction `dense_from` of its budget, and then densely."""

    def __init__(self, sparse_spacing: float, dense_spacing: float, dense_from: float) -> None:
        self._sparse_schedule = IterationSchedule(generate_record_iterations(sparse_spacing))
        self._dense_schedule = IterationSchedule(
            generate_record_iterations(dense_spacing, jitter=RECORD_JITTER)
        )
        self._dense_from = dense_from

    @property
    def next_iteration(self) -> float:
        return min(self._sparse_schedule.next_iteration, self._dense_schedule.next_iteration)

    def select_lanes(self, iteration: int, used_fraction: UsedFraction) -> Mask | None:
        is_dense_record = self._dense_schedule.select_lanes(iteration, used_fraction) is not None
        is_sparse_record = self._sparse_schedule.select_lanes(iteration, used_fraction) is not None
        if not (is_dense_record or is_sparse_record):
            return None
        return np.where(np.atleast_1d(used_fraction >= self._dense_from), is_dense_record, is_sparse_record)


def _get_horizon(method: Method) -> float:
    """Return the first iteration at which the step of `method` is 0, or infinity."""
    schedule = getattr(method, "step", None)
    return schedule.iterations if isinstance(schedule, PolynomialDecay) else math.inf
