"""Execute the runs of a study in the test's process and working directory, with no planner."""

from pathlib import Path

from dgetlab.cache.shards import save_shards
from dgetlab.study.datasets import prepare_dataset
from dgetlab.study.executor import RunExecutor
from dgetlab.study.resolution import resolve_study
from helpers.studies import load_study


def write_shards(split):
    path = f"{split.stored_split.key}.npz"
    save_shards(path, *prepare_dataset(split.stored_split, []))
    return path


def execute_study(**settings):
    """Return the trace and the record of each run of `make_study(**settings)`, whose data set must have no file."""
    study = load_study(**settings)
    results = []
    for _, run, _ in resolve_study(study, write_shards):
        executor = RunExecutor(run.shards, Path())
        choices = {run.search_spec.key: executor.tune(run.search_spec)} if run.needs_search else {}
        results.append(executor.simulate(run, choices, study.seed_list))
    return results
