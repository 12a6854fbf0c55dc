"""The checks that need an expanded study: of its combinations of keys, its references to labels and its claims."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from dgetlab.cache import paths
from dgetlab.config.claims import ClaimConfig
from dgetlab.core import limits
from dgetlab.core.columns import LOCAL_LOSS, STANDARD_METRICS
from dgetlab.core.costs import COSTS
from dgetlab.core.errors import InputError, error_context, get_choice
from dgetlab.core.sampling import DEFAULT_SAMPLING, check_sampling
from dgetlab.methods.base import Method
from dgetlab.results.specs import NO_LABEL, StoredStart
from dgetlab.simulation.budget import BUDGET_NAMES, check_cost_requirements
from dgetlab.simulation.metrics import TEST_SET_METRICS
from dgetlab.study.components import VALIDATION_METRICS
from dgetlab.study.method_settings import get_sampling, inherits_schedule, overrides_sampling
from dgetlab.study.metric_entries import PER_NODE_METRICS, WORST_PREFIX
from dgetlab.study.sizes import get_batch_sizes
from dgetlab.study.sources import may_have_test_set
from dgetlab.study.study import Study, list_labels
from dgetlab.tuning.candidates import get_searched_names


def validate_study(study: Study) -> None:
    """Raise an `InputError` if the keys of `study` are inconsistent with its labels or its methods' classes."""
    config = study.config
    for label in study.dataset_labels:
        if not config.get_budget(label):
            raise InputError(f"give {label} a budget: one of {', '.join(BUDGET_NAMES)}")
    if study.problems:
        _validate_study_without_rows(study)
    for dataset in study.datasets:
        for metric in study.metrics:
            if metric.name in TEST_SET_METRICS and not may_have_test_set(dataset):
                raise InputError(f"the metric {metric.name} needs a `test` file for {dataset.label}")
    _validate_label_references(study)
    if config.schedule is not None and not any(map(inherits_schedule, study.methods)):
        raise InputError(
            "`schedule` applies to no method: each has no `step`, or has its own `schedule` or `decay`"
        )
    if (config.pinned or config.tune_for == "each") and not study.is_tuned:
        key = "pinned" if config.pinned else "tune_for: each"
        raise InputError(f"`{key}` needs a method with a setting that is `auto` or a list")
    if config.tune_for == "each":
        _validate_tuning_for_each_target(study)
    limits.check_limit(limits.MAX_RUNS, study.run_count, "runs")
    known_columns = dict.fromkeys([*STANDARD_METRICS, *COSTS, *study.metric_columns])
    for column in config.columns:
        get_choice("key under columns", column, known_columns)


def _validate_study_without_rows(study: Study) -> None:
    for method in study.methods:
        check_sampling(get_sampling(study.config, method), has_rows=False)
    check_sampling(DEFAULT_SAMPLING, has_rows=False, uses_epochs=study.records_epochs)
    for metric in study.metrics:
        if metric.name in TEST_SET_METRICS | VALIDATION_METRICS:
            raise InputError(f"the metric {metric.name} needs rows, which `problems` do not have")


def validate_start(study: Study, study_names: Iterable[str]) -> None:
    """Reject a `start` file that one of the config's studies writes. The run would read its outdated version."""
    start = study.config.start
    if not isinstance(start, StoredStart):
        return
    path = Path(start.file).expanduser().resolve()
    for name in study_names:
        if path.is_relative_to(Path(paths.RESULTS, name).resolve()):
            writer = "this study" if name == study.name else f"the study {name} of the same config"
            raise InputError(
                f"`start` is {start.file}, which {writer} would replace; copy that file, or continue it in a study "
                "of another name in a second config"
            )


def _validate_label_references(study: Study) -> None:
    """Budgets and targets may be mappings whose keys are the labels of data sets and objectives."""
    dataset_labels = dict.fromkeys(study.dataset_labels)
    objective_labels = dict.fromkeys(list_labels(study.objectives))
    for key, values in (*study.config.budgets.items(), ("targets", study.config.targets)):
        if not isinstance(values, dict):
            continue
        for dataset_label, value in values.items():
            get_choice(f"data set under {key}", dataset_label, dataset_labels)
            for objective_label in value if isinstance(value, dict) else ():
                get_choice("objective under targets", objective_label, objective_labels)


def _validate_tuning_for_each_target(study: Study) -> None:
    if study.method_families:
        raise InputError(
            "`tune_for: each` cannot be combined with a setting given as {each: [...]}; "
            "list the method once for each value, with its own `label`"
        )
    for (dataset_label, objective_label), targets in study.targets_by_case.items():
        if not targets:
            raise InputError(f"`tune_for: each` needs `targets` for {dataset_label} with {objective_label}")
    method_labels = set(list_labels(study.methods))
    for curve in study.curves:
        if curve.target is not None and curve.label in method_labels:
            raise InputError(f"`tune_for: each` needs the label {curve.label!r}; give that method another")


def validate_claim(claim: ClaimConfig, studies: Mapping[str, Study]) -> None:
    """Raise an `InputError` if `claim` names a study, method, metric or case that `studies` do not have."""
    for name in claim.studies:
        study = get_choice("study under claims", name, studies)
        with error_context(f"the claim {claim.text!r}, on the study {name}"):
            check_cost_requirements(claim.cost, study.clock)
            if claim.cost == "epochs" and not study.records_epochs:
                raise InputError("the study does not record epochs; give it `epochs` as its budget or `cost`")
        for label in (claim.subject, *claim.baselines):
            get_choice(f"method of the study {name}", label, dict.fromkeys(list_labels(study.methods)))
        if all(metric.is_builtin for metric in study.metrics):  # a user-defined metric may return any columns
            metric_names = [metric.name for metric in study.metrics]
            metric_names += [
                WORST_PREFIX + study.metric_columns[metric.effective_label]
                for metric in study.metrics
                if metric.name in PER_NODE_METRICS
            ]
            known_metrics = [*STANDARD_METRICS, LOCAL_LOSS, *metric_names, *list_labels(study.metrics)]
            for metric_name in claim.metric:
                get_choice(f"metric of the study {name}", metric_name, dict.fromkeys(known_metrics))
        for column, labels in claim.only.items():
            if column != "weights":  # the label of the default weights is known only once the graph is built
                for label in labels:
                    get_choice(column, label, dict.fromkeys(_list_case_labels(study, column)))


def _list_case_labels(study: Study, column: str) -> list[str]:
    splits = [split for dataset in study.datasets for split in study.list_splits(dataset)]
    return {
        "dataset": study.dataset_labels,
        "objective": study.objective_labels,
        "graph": list_labels(study.graphs),
        "nodes": [str(node_count) for node_count, _ in splits] or list(map(str, study.nodes)),
        "partition": [partition.effective_label for _, partition in splits] or [NO_LABEL],
    }[column]


def validate_sampling(study: Study, candidates_by_label: Mapping[str, Sequence[Method]]) -> None:
    """Raise an `InputError` if `sampling` is given only for methods that draw no batch.

    Args:
        study: The study.
        candidates_by_label: Each method's instances, one for each combination of its listed settings.
    """
    inherits_and_samples = False
    for method in study.methods:
        candidates = candidates_by_label[method.effective_label]
        # `batch: auto` may start from None.
        draws_batches = "batch" in get_searched_names(method.get_options()) or any(
            get_batch_sizes(candidate) != {} for candidate in candidates
        )
        if not overrides_sampling(method):
            inherits_and_samples |= draws_batches
        elif not draws_batches:
            raise InputError(f"methods: {method.label} draws no batch, so it takes no `sampling`")
    if study.config.sampling != DEFAULT_SAMPLING and not inherits_and_samples:
        raise InputError("`sampling` applies to no method: each draws no batch, or has its own `sampling`")
