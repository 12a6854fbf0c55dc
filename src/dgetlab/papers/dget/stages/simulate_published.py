"""Simulate one of the paper's problems on the published start and row order."""

from dgetlab.cache.jobs import Job
from dgetlab.cache.shards import load_shards
from dgetlab.papers.dget.published.instances import build_instance
from dgetlab.papers.dget.published.runs import simulate_ablation, simulate_published
from dgetlab.papers.dget.run_specs import PublishedRunArguments
from dgetlab.results.parquet import write_result

EXPERIMENTS = {"figures": simulate_published, "ablation": simulate_ablation}


def run_stage(job: Job[PublishedRunArguments]) -> None:
    arguments = job.arguments
    dataset, _ = load_shards(job.inputs["shards"][0])
    instance = build_instance(arguments.dataset, dataset)
    curves = EXPERIMENTS[arguments.experiment](instance, arguments.objective)
    write_result(job.outputs[0], curves.assign(dataset=arguments.dataset, objective=arguments.objective), {})
