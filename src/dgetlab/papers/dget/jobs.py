"""Plan the jobs that concern this paper: its figures and its theory."""

from collections.abc import Callable, Mapping
from pathlib import Path

from dgetlab.cache import paths
from dgetlab.cache.jobs import AnyJob, JobGraph
from dgetlab.config.entries import DatasetConfig, PartitionConfig
from dgetlab.papers.dget.config import FiguresConfig, ProtocolConfig, TheoryConfig
from dgetlab.papers.dget.layout import PROBLEMS, list_figures
from dgetlab.papers.dget.report_specs import (
    CheckTheoryArguments,
    PageSpec,
    ProtocolFigureArguments,
    ProtocolFiles,
    PublishedFiles,
    StyleArguments,
)
from dgetlab.papers.dget.run_specs import ExperimentArguments, PublishedExperiment, PublishedRunArguments
from dgetlab.results.specs import SplitSpec
from dgetlab.results.style import Style
from dgetlab.study.sources import resolve_split
from dgetlab.study.study import Study

STAGE_PACKAGE = "dgetlab.papers.dget.stages"
FIGURE_SUFFIXES = ("png", "pdf", "csv")
SYNTHETIC_EXPERIMENTS = ("corollary", "theorem_1", "search", "online", "lemmas")
THEORY_FILES = ("theory_check.html", "theory_check.ipynb", "checks.csv", "runs.parquet")
PRIORITIZED_FIGURE_JOB_COUNT = 2  # Figure 3, and the published figures or else the first protocol's

# Plans the job that writes a split's shards, and returns its output path.
type ShardPlanner = Callable[[SplitSpec], str]


def add_theory_jobs(
    jobs: JobGraph, theory: TheoryConfig, notebook: Path, plan_shards: ShardPlanner, claims_page: str | None
) -> AnyJob:
    """Plan the theory's experiments, and the job that checks their measurements.

    Args:
        jobs: The graph to add them to.
        theory: The config's section `theory`, with labelled data sets.
        notebook: The source file of the notebook that explains the verdicts.
        plan_shards: Returns the path of a split's shards.
        claims_page: The relative URL of the claims page, if there is one.

    Returns:
        The `check_theory` job.
    """
    experiment_files = [_add_experiment_job(jobs, name) for name in SYNTHETIC_EXPERIMENTS]
    for dataset in theory.datasets:
        shards_file = plan_shards(_build_single_shard_split(dataset))
        experiment_files.append(_add_experiment_job(jobs, "real_data", dataset.effective_label, shards_file))
    return jobs.add_job(
        f"{STAGE_PACKAGE}.check_theory",
        "the theory",
        [f"{paths.RESULTS}/theory/{name}" for name in THEORY_FILES],
        inputs={"experiments": experiment_files},
        arguments=CheckTheoryArguments(notebook=notebook.read_text("utf-8"), claims_page=claims_page),
    )


def add_figure_jobs(
    jobs: JobGraph,
    config: FiguresConfig,
    output_directory: str,
    studies: Mapping[str, Study],
    aggregate_jobs: Mapping[str, AnyJob],
    style: Style,
    plan_shards: ShardPlanner,
) -> tuple[dict[str, AnyJob], PageSpec]:
    """Plan the jobs that draw the paper's figures, and the simulations of the published ones.

    Args:
        jobs: The graph to add them to.
        config: The config's section `dget`.
        output_directory: The root of the figures' paths.
        studies: The studies by name.
        aggregate_jobs: The job that writes each study's traces, by the study's name.
        style: The style of the figures that belong to no study.
        plan_shards: Returns the path of a split's shards.

    Returns:
        The drawing jobs by the name of their rule, and the paper's parts of the claims page.
    """
    style_arguments = StyleArguments(style=style)
    figure3_stem = f"{output_directory}/figure3"
    figure_jobs: dict[str, AnyJob] = {}
    figure_jobs["draw_rates"] = jobs.add_job(
        f"{STAGE_PACKAGE}.draw_rates",
        "Figure 3",
        _list_figure_files([figure3_stem]),
        arguments=style_arguments,
    )

    published = None
    if config.published:
        published = PublishedFiles(
            curves=_add_published_run_jobs(jobs, "figures", plan_shards),
            stems=[f"{output_directory}/figure{figure.number}" for figure in list_figures()],
            ablation_curves=_add_published_run_jobs(jobs, "ablation", plan_shards),
            ablation_stem=f"{output_directory}/ablation",
        )
        figure_jobs["draw_figures"] = jobs.add_job(
            f"{STAGE_PACKAGE}.draw_published",
            "the published figures",
            _list_figure_files(published.stems),
            inputs={"traces": published.curves},
            arguments=style_arguments,
        )
        figure_jobs["draw_ablation"] = jobs.add_job(
            f"{STAGE_PACKAGE}.draw_ablation",
            "the ablation",
            _list_figure_files([published.ablation_stem, f"{output_directory}/overview"]),
            inputs={"traces": published.ablation_curves},
            arguments=style_arguments,
        )

    protocol_files = []
    for protocol in config.protocols:
        directory = Path(output_directory, protocol.folder)
        files = _build_protocol_files(protocol, directory, studies)
        protocol_files.append(files)
        input_jobs = [aggregate_jobs[protocol.samples], aggregate_jobs[protocol.rounds]]
        figure_jobs[f"draw_figures_{protocol.folder}".strip("_")] = jobs.add_job(
            f"{STAGE_PACKAGE}.draw_figures",
            f"the figures in {directory.as_posix()}",
            _list_figure_files([*files.stems, *files.accuracy_stems]),
            inputs={"traces": [job.outputs[0] for job in input_jobs]},
            arguments=ProtocolFigureArguments(
                methods=config.methods, draws_accuracy=bool(files.accuracy_stems)
            ),
            after=input_jobs,
        )

    for job in list(figure_jobs.values())[:PRIORITIZED_FIGURE_JOB_COUNT]:
        jobs.prioritize_job(job)
    page = PageSpec(
        style=style,
        published=published,
        figure3_stem=figure3_stem,
        methods=config.methods,
        protocols=protocol_files,
        heterogeneous_study=config.heterogeneous,
    )
    return figure_jobs, page


def _add_experiment_job(jobs: JobGraph, name: str, label: str = "", shards_file: str | None = None) -> str:
    """Plan one of the theory's experiments, and return its output path."""
    job = jobs.add_job(
        f"{STAGE_PACKAGE}.experiment",
        name,
        [paths.EXPERIMENT.format(experiment=name, key="{key}")],
        inputs={"shards": [shards_file] if shards_file else []},
        arguments=ExperimentArguments(name=name, label=label),
    )
    return job.outputs[0]


def _add_published_run_jobs(
    jobs: JobGraph, experiment: PublishedExperiment, plan_shards: ShardPlanner
) -> list[str]:
    """Plan one job for each of the paper's problems, and return their output paths."""
    outputs = []
    for dataset, objective in PROBLEMS:
        job = jobs.add_job(
            f"{STAGE_PACKAGE}.simulate_published",
            f"{dataset}, {objective}",
            [
                paths.PUBLISHED.format(
                    experiment=experiment, dataset=dataset, objective=objective, key="{key}"
                )
            ],
            inputs={"shards": [plan_shards(_build_single_shard_split(DatasetConfig(name=dataset)))]},
            arguments=PublishedRunArguments(experiment=experiment, dataset=dataset, objective=objective),
        )
        outputs += job.outputs
    return outputs


def _build_protocol_files(
    protocol: ProtocolConfig, directory: Path, studies: Mapping[str, Study]
) -> ProtocolFiles:
    samples_study = studies[protocol.samples]
    rounds_study = studies[protocol.rounds]
    figures = list_figures(len(samples_study.datasets) * len(samples_study.objectives))
    is_tuned_for_each_target = samples_study.config.tune_for == rounds_study.config.tune_for == "each"
    has_accuracy_charts = is_tuned_for_each_target and protocol.samples != protocol.rounds
    accuracy_costs = ("samples", "rounds") if has_accuracy_charts else ()
    return ProtocolFiles(
        samples_study=protocol.samples,
        rounds_study=protocol.rounds,
        stems=[(directory / f"figure{figure.number}").as_posix() for figure in figures],
        accuracy_stems=[(directory / cost).as_posix() for cost in accuracy_costs],
    )


def _build_single_shard_split(dataset: DatasetConfig) -> SplitSpec:
    """Return the split that holds all rows of `dataset` in file order."""
    return resolve_split(dataset, 1, PartitionConfig(name="contiguous"))


def _list_figure_files(stems: list[str]) -> list[str]:
    return [f"{stem}.{suffix}" for stem in stems for suffix in FIGURE_SUFFIXES]
