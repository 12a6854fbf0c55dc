"""Run one of the experiments behind the theory checks."""

from dgetlab.cache.jobs import Job
from dgetlab.cache.shards import load_shards
from dgetlab.papers.dget.run_specs import ExperimentArguments
from dgetlab.papers.dget.theory import corollary, lemmas, real_data, search, theorem_1, theorem_2
from dgetlab.papers.dget.theory.measurements import tabulate_measurements
from dgetlab.results.parquet import write_result

SYNTHETIC_EXPERIMENTS = {
    "corollary": corollary.run_experiment,
    "theorem_1": theorem_1.run_experiment,
    "search": search.run_experiment,
    "online": theorem_2.run_experiment,
    "lemmas": lemmas.run_experiment,
}


def run_stage(job: Job[ExperimentArguments]) -> None:
    if job.arguments.name == "real_data":
        dataset, _ = load_shards(job.inputs["shards"][0])
        measurements = real_data.run_experiment(dataset, job.arguments.label)
    else:
        measurements = SYNTHETIC_EXPERIMENTS[job.arguments.name]()
    write_result(job.outputs[0], tabulate_measurements(measurements), {})
