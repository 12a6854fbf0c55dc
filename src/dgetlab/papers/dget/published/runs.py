"""Simulate settings on the published start and row order."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import pandas as pd

from dgetlab import released
from dgetlab.analysis.aggregate import means
from dgetlab.methods.base import Method
from dgetlab.network.graphs import named_graph
from dgetlab.network.topology import Network
from dgetlab.papers.dget.layout import EPOCH_LIMIT
from dgetlab.papers.dget.published.instances import NODE_COUNT, PublishedInstance
from dgetlab.papers.dget.published.settings import ABLATION, BATCH, PUBLISHED, AblationSetting
from dgetlab.problem.objectives import Objective
from dgetlab.problem.problem import Problem
from dgetlab.simulation.simulate import simulate

SEED_COUNT = 10
# The ablation records every iteration up to DENSE_ITERATIONS, where NEXT ends, and then at RECORD_INTERVAL.
DENSE_ITERATIONS = 20
RECORD_INTERVAL = 5


def simulate_published(instance: PublishedInstance, objective_name: str) -> pd.DataFrame:
    """Return `simulate_settings` for the published setting, recorded at every iteration."""
    return simulate_settings(instance, objective_name, [PUBLISHED], range(instance.iterations + 1))


def simulate_ablation(instance: PublishedInstance, objective_name: str) -> pd.DataFrame:
    """Return `simulate_settings` for every setting of the ablation."""
    last_batch_iteration = EPOCH_LIMIT * int(instance.shards.sizes[0]) // BATCH
    record_iterations = [
        *range(DENSE_ITERATIONS),
        *range(DENSE_ITERATIONS, instance.iterations, RECORD_INTERVAL),
        last_batch_iteration,
        instance.iterations,
    ]
    return simulate_settings(instance, objective_name, ABLATION, record_iterations)


def simulate_settings(
    instance: PublishedInstance,
    objective_name: str,
    settings: Sequence[AblationSetting],
    record_iterations: Sequence[int],
) -> pd.DataFrame:
    """Return the means over the seeds, with a row for each setting, method and recorded iteration.

    `gap` and `epochs` follow each setting's definitions. `rounds` is 1 at the start, as on the paper's axes.
    """
    network = Network(named_graph("path", NODE_COUNT))
    row_count = len(instance.shards.labels)

    @cache
    def build_problem(objective: Objective) -> Problem:
        return Problem(instance.shards, objective)

    @cache  # consecutive settings share most of their runs
    def simulate_run(method: Method, objective: Objective) -> pd.DataFrame:
        is_deterministic = isinstance(method, released.NEXT)  # from one start, its realizations are equal
        trace = simulate(
            method,
            build_problem(objective),
            network,
            iterations=instance.iterations,
            seeds=1 if is_deterministic else SEED_COUNT,
            start=instance.start,
            record=record_iterations,
            metrics={"released": released.measures},
        )
        if is_deterministic:
            return pd.concat([trace.assign(seed=seed) for seed in range(SEED_COUNT)], ignore_index=True)
        return trace

    tables = []
    for setting in settings:
        gap_column = "gap" if setting.has_printed_gap else "released_gap"
        samples_column = "samples" if setting.counts_all_samples else "released_samples"
        methods: dict[str, Any] = setting.build_methods(row_count // NODE_COUNT)
        for label, method in methods.items():
            trace = simulate_run(method, setting.build_objective(objective_name))
            table = means(trace.assign(gap=trace[gap_column]))
            epochs = table[samples_column] / row_count
            tables.append(
                table.assign(setting=setting.title, method=label, epochs=epochs, rounds=table.rounds + 1)
            )
    return pd.concat(tables, ignore_index=True)
