"""Build a study's results from its cached runs, when all of them or only some have finished."""

import json
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dgetlab.analysis.sweeps import Coordinate
from dgetlab.cache import paths
from dgetlab.cache.dependencies import load_code_digests, load_file_checksums
from dgetlab.cache.jobs import JobArguments, get_specification_path
from dgetlab.core.errors import InputError, RunWarning
from dgetlab.results.final_iterates import FINAL_ITERATES_COLUMN, publish_final_iterates
from dgetlab.results.joining import KEY_COLUMN, join_run_files
from dgetlab.results.judgement import Judgement
from dgetlab.results.parquet import read_result
from dgetlab.results.records import RunLabels
from dgetlab.results.results import TRACES_FILE, Results, build_results
from dgetlab.results.study_record import StudyRecord, StudySettings
from dgetlab.results.style import Style


class AggregateArguments(JobArguments):
    study: StudySettings
    judgement: Judgement
    coordinates: dict[str, Coordinate]  # by label
    style: Style
    standalone_config: dict[str, Any]  # a raw config that runs this study alone
    runs: list[tuple[dict[str, Any], str]]  # each run's labels and key
    seeds: list[int]
    revisions: list[str]  # of the user's code in the runs and partitions


def aggregate_runs(
    arguments: AggregateArguments, run_files: Sequence[str], root: Path, output_directory: Path | None = None
) -> Results:
    """Return the results of the runs in `arguments`.

    Args:
        arguments: The study and its runs.
        run_files: The outputs of the `simulate` jobs that hold those runs.
        root: The working directory of the pipeline.
        output_directory: The directory to write the runs' final iterates to, if they have any.
    """
    traces, run_records = join_run_files(run_files, arguments.runs, arguments.seeds)
    if output_directory:
        traces = publish_final_iterates(traces, output_directory)
    traces = traces.drop(columns=FINAL_ITERATES_COLUMN, errors="ignore")
    record = StudyRecord(
        study=arguments.study,
        judgement=arguments.judgement,
        style=arguments.style,
        config=arguments.standalone_config,
        coordinates=arguments.coordinates,
        runs=run_records,
        files=load_file_checksums(root / paths.DEPENDENCIES, arguments.revisions),
        code_digests=load_code_digests(root / paths.DEPENDENCIES, arguments.revisions),
    )
    return build_results(arguments.judgement.add_labels(traces), record)


def load_finished_runs(study_directory: Path) -> Results:
    """Return the runs whose seeds have all finished, of the study that was last started for `study_directory`."""
    directory = study_directory.resolve()
    root = directory.parent.parent
    specification_file = root / get_specification_path(paths.TRACES.format(study=directory.name))
    if not specification_file.is_file():
        raise InputError(
            f"{study_directory} has no {TRACES_FILE} and no run in progress; has the study been started?"
        )
    specification = json.loads(specification_file.read_bytes())
    arguments = AggregateArguments.model_validate(specification["arguments"])
    run_files = [str(root / file) for file in specification["inputs"]["runs"] if (root / file).is_file()]
    finished_keys = _find_finished_keys(run_files, arguments.seeds)
    finished_runs = [(labels, key) for labels, key in arguments.runs if key in finished_keys]
    missing_runs = [RunLabels(**labels) for labels, key in arguments.runs if key not in finished_keys]
    if not finished_runs:
        raise InputError(f"none of the {len(missing_runs)} runs of {study_directory} has finished yet")
    results = aggregate_runs(arguments.replace(runs=finished_runs), run_files, root)
    if not missing_runs:
        return results
    message = f"Partial results: {len(finished_runs)} of {len(arguments.runs)} runs have finished."
    warnings.warn(message, RunWarning, stacklevel=3)
    # Reports and their figures show the caveat.
    study = arguments.study.model_copy(update={"caveat": f"{message} {arguments.study.caveat or ''}".strip()})
    return build_results(results.traces, results.study_record.replace(study=study, missing_runs=missing_runs))


def _find_finished_keys(run_files: Sequence[str], seeds: Sequence[int]) -> set[str]:
    """Return the keys of the runs for which `run_files` hold all of `seeds`."""
    seeds_by_key = defaultdict(set)
    for traces, _ in map(read_result, run_files):
        for key, run_seeds in traces.groupby(KEY_COLUMN).seed:
            seeds_by_key[key].update(run_seeds)
    return {key for key, stored_seeds in seeds_by_key.items() if stored_seeds.issuperset(seeds)}
