"""Solve, tune and simulate runs from their specifications.

This module's import closure is part of every run's cache key, so it must import no config model and no file reader.
"""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from dgetlab.analysis.summaries import count_labels, extract_links
from dgetlab.cache.optima import save_optimum
from dgetlab.core.errors import RunWarning, error_context
from dgetlab.methods.base import Method
from dgetlab.network.timeline import compute_latency_ratio
from dgetlab.network.topology import Network
from dgetlab.plugins.instantiation import get_scalar_defaults
from dgetlab.plugins.loader import track_file_reads
from dgetlab.problem.objectives import Objective
from dgetlab.problem.problem import Problem
from dgetlab.results.final_iterates import attach_final_iterates
from dgetlab.results.parquet import get_versions
from dgetlab.results.records import RunRecord
from dgetlab.results.specs import ProblemSpec, ResolvedStart, RunSpec, TuningChoice
from dgetlab.simulation.budget import Budget, OvershootWarning
from dgetlab.simulation.horizon import PILOT_SEED, count_iterations
from dgetlab.simulation.simulate import simulate
from dgetlab.study.budgets import shorten_budget
from dgetlab.study.components import build_start, load_component
from dgetlab.study.descriptions import collect_definitions, resolve_method_settings
from dgetlab.study.networks import BuiltNetwork, build_network
from dgetlab.study.problems import ProblemBuilder
from dgetlab.study.stored_start import load_start
from dgetlab.tuning.candidates import apply_laziness, build_method
from dgetlab.tuning.schedules import complete_schedule
from dgetlab.tuning.tune import TuningWarning, tune

MAX_SUMMARY_SIZE = (
    10_000  # a record omits the links above this edge count, and the label counts above this node count
)


class RunExecutor:
    """Executes runs on one set of shards, and reuses their objectives, networks and latest problem.

    Args:
        shards_file: The output of the runs' partition job, or None for problems without rows.
        records_directory: The directory in which `track_file_reads` writes its records.
    """

    def __init__(self, shards_file: str | None, records_directory: Path) -> None:
        self._problems = ProblemBuilder(shards_file)
        self._records_directory = records_directory
        self._networks: dict[tuple[str, int], BuiltNetwork] = {}

    def solve(self, problem: ProblemSpec, revision: str | None, output_file: str) -> None:
        """Write the optimum of `problem` on the shards to `output_file`."""
        record_name = Path(output_file).stem
        with (
            error_context(problem.objective.name),
            track_file_reads(problem.components, self._records_directory, revision, record_name),
        ):
            save_optimum(output_file, self._problems.build_stored_problem(problem).optimum)

    def tune(self, run: RunSpec) -> TuningChoice:
        """Search the settings of `run` on its tuning seeds."""
        assert run.goal and run.tuning_seeds
        criterion = run.goal.model_dump(exclude={"first_seed"})
        seeds = range(run.goal.first_seed, run.goal.first_seed + run.tuning_seeds)
        with self._enter_run(run, run.key) as (network, run_warnings):
            method_class = load_component("method", run.method)
            arguments = self._build_arguments(run, seeds[0])
            # The tuning table contains the same warning, and the report reads it from there.
            with warnings.catch_warnings(action="ignore", category=TuningWarning):
                result = tune(
                    method_class, run.method.settings, network=network, seeds=seeds, **criterion, **arguments
                )
        # Strict JSON has null, but no NaN.
        rows = result.table.astype(object).where(result.table.notna(), None).to_dict("records")
        return TuningChoice(
            chosen=result.settings,
            tuning=rows,
            warnings=run_warnings,
            depends_on_budget=result.depends_on_budget,
        )

    def simulate(
        self, run: RunSpec, choices: Mapping[str, Any], seeds: list[int]
    ) -> tuple[pd.DataFrame, RunRecord]:
        """Return the trace of `run` for `seeds`, and its record.

        Args:
            run: The run.
            choices: The results of `tune`, as objects or as JSON, by the key of each run's `search_spec`.
            seeds: The realizations to simulate.
        """
        choice = run.pinned or TuningChoice(chosen=run.method.settings)
        if run.needs_search:
            choice = TuningChoice.model_validate(choices[run.search_spec.key])
        with self._enter_run(run, f"{run.key}.{seeds[0]}") as (network, run_warnings):
            method_class = load_component("method", run.method)
            arguments = self._build_arguments(run, seeds[0])
            problem = self._problems.get_problem(run, seeds[0])
            network = apply_laziness(network, method_class, choice.chosen)
            count_horizon = partial(self._count_iterations, run, network)
            choice = choice.replace(chosen=complete_schedule(method_class, choice.chosen, count_horizon))
            method = build_method(method_class, choice.chosen)
            budget = self._choose_budget(run, choice, network)
            if (
                budget != run.budget
            ):  # runs are not compared at a shortened budget, so an overshoot is harmless
                warnings.simplefilter("ignore", OvershootWarning)
            arguments |= budget | {"record_every": run.record_every, "record_epochs": run.records_epochs}
            result = simulate(method, network=network, seeds=seeds, return_final=run.saves_final, **arguments)
        trace = attach_final_iterates(*result) if run.saves_final else result
        return trace, self._build_record(run, choice, budget, method, problem, network, run_warnings)

    def _build_record(
        self,
        run: RunSpec,
        choice: TuningChoice,
        budget: dict[str, int | float],
        method: Method,
        problem: Problem,
        network: Network,
        run_warnings: list[str],
    ) -> RunRecord:
        method_class = load_component("method", run.method)
        objective = load_component("objective", run.objective)
        built_network = self._get_network(run)._replace(network=network)
        descriptions = [getattr(component, "description", None) for component in (method_class, objective)]
        clock_ratio = None
        if run.clock and run.clock.has_ratio:
            clock_ratio = compute_latency_ratio(run.clock, problem.features)
        return RunRecord(
            chosen=choice.chosen,
            tuning=choice.tuning,
            warnings=list(dict.fromkeys([*choice.warnings, *run_warnings])),
            depends_on_budget=choice.depends_on_budget,
            settings=run,
            budget=budget,
            is_pinned=bool(run.pinned),
            search_warnings=choice.warnings,
            data=self._problems.summarize_data(run, problem),
            network=built_network.summarize(),
            is_linear=isinstance(problem.objective, Objective),
            clock_ratio=clock_ratio,
            links=extract_links(network) if 0 < built_network.edge_count <= MAX_SUMMARY_SIZE else None,
            label_counts=count_labels(problem.shards)
            if problem.shards and run.nodes <= MAX_SUMMARY_SIZE
            else None,
            descriptions=[description for description in descriptions if isinstance(description, str)],
            versions=get_versions(),
            defaults=get_scalar_defaults(method_class),
            objective=get_scalar_defaults(objective) | run.objective.settings,
            resolved_settings=resolve_method_settings(method_class, method, problem, network),
            definitions=collect_definitions(run.metrics),
        )

    def _count_iterations(self, run: RunSpec, network: Network, method: Method) -> int:
        problem = self._problems.get_problem(run, PILOT_SEED)
        budget = Budget(run.budget, run.clock)
        return count_iterations(method, problem, network, budget, run.clock, sampling=run.sampling)

    def _choose_budget(self, run: RunSpec, choice: TuningChoice, network: Network) -> dict[str, int | float]:
        if run.pinned:
            return run.pinned.budget
        if not (run.goal and run.shortens_budget):
            return run.budget
        measure_cost = partial(self._measure_cost, run, choice, network)
        return shorten_budget(run.budget, run.goal.cost, choice, measure_cost)

    def _measure_cost(
        self, run: RunSpec, choice: TuningChoice, network: Network, cost: str, iterations: int
    ) -> float:
        """Return `cost` after `iterations` on the first tuning seed, so that all blocks of seeds get one budget."""
        if cost == "iterations":
            return iterations
        assert run.goal
        seed = run.goal.first_seed
        method = build_method(load_component("method", run.method), choice.chosen)
        arguments = self._build_arguments(run, seed)
        arguments["metrics"] = {}
        arguments["record_epochs"] = run.records_epochs
        arguments["iterations"] = min(iterations, run.budget.get("iterations", iterations))
        with warnings.catch_warnings(action="ignore", category=RunWarning):
            trace = simulate(method, network=network, seeds=[seed], record_every=iterations, **arguments)
        return float(trace[cost].max())

    @contextmanager
    def _enter_run(self, run: RunSpec, record_name: str) -> Iterator[tuple[Network, list[str]]]:
        """Track the files that user code reads. Yield the network, and a list that gets each `RunWarning` on exit."""
        run_warnings: list[str] = []
        with (
            error_context(f"{run.method.name} on {run.data.name}"),
            track_file_reads(run.components, self._records_directory, run.revision, record_name),
        ):
            network = self._get_network(run).network
            with warnings.catch_warnings(record=True) as caught_warnings:
                warnings.simplefilter("always", RunWarning)
                yield network, run_warnings
        for warning in caught_warnings:
            if warning.category is RunWarning:
                run_warnings.append(str(warning.message))
            else:
                warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)

    def _get_network(self, run: RunSpec) -> BuiltNetwork:
        if (key := (run.network.key, run.nodes)) not in self._networks:
            self._networks[key] = build_network(run.network, run.nodes)
        return self._networks[key]

    def _build_arguments(self, run: RunSpec, first_seed: int) -> dict[str, Any]:
        """Return the keyword arguments that `tune` and `simulate` share."""
        if isinstance(run.start, ResolvedStart):
            start = load_start(run.start)
        else:
            start = build_start(run.start, self._problems.get_problem(run, first_seed))
        return {
            "problem": self._problems.get_problem_source(run),
            "start": start,
            "metrics": self._problems.build_metrics(run),
            "clock": run.clock,
            "sampling": run.sampling,
            **run.budget,
        }
