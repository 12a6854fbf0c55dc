"""Look up the results of earlier searches in a study's `pinned`, and write the config file that holds them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from dgetlab.config.study import CaseLabels, PinnedCase, PinnedRun
from dgetlab.config.yaml_format import FlowMapping, format_yaml
from dgetlab.core.errors import InputError
from dgetlab.results.records import RunRecord
from dgetlab.results.search_ranges import summarize_search
from dgetlab.results.specs import BudgetLimits, TrialOutcome
from dgetlab.results.study_record import StudyRecord

HEADER = """\
# The settings that dgetlab's searches chose. A study with the key `pinned` runs with no search.
# Paths are relative to the working directory. Any URL is given without its user, password and query.
"""


def find_pinned_run(
    pinned_cases: Sequence[PinnedCase], case: CaseLabels, method_label: str, target: float | None
) -> PinnedRun:
    """Return the only entry for `method_label` and `target` in `case`, or raise an `InputError`."""
    runs = [run for pinned_case in pinned_cases if pinned_case.case == case for run in pinned_case.runs]
    matches = [run for run in runs if (run.method, run.target) == (method_label, target)]
    if len(matches) == 1:
        return matches[0]
    target_text = "without a target" if target is None else f"with the target {target:g}"
    case_text = ", ".join(f"{column}: {label}" for column, label in case)
    subject = f"{method_label} {target_text} in the case ({case_text})"
    if matches:
        raise InputError(f"`pinned` has {len(matches)} entries for {subject}; keep one")
    raise InputError(
        f"`pinned` has no settings for {subject}. Add them, or remove `pinned` to search for all settings again."
    )


def build_tuning_row(run: PinnedRun) -> dict[str, Any]:
    """Return the chosen row of the tuning table that `run` was pinned from."""
    outcome = TrialOutcome(
        final_value=run.final_value,
        cost_to_target=run.cost_to_target,
        status=run.status,
        chosen=True,
        warning=run.warning,
    )
    return run.settings | outcome.model_dump()


def build_pinned_config(record: StudyRecord) -> dict[str, Any] | None:
    """Return a raw config that repeats the stored study with no search, or None if none of its runs is tuned."""
    judgement = record.judgement
    runs_by_case = defaultdict(list)
    for run in record.runs:
        if not run.tuning:
            continue
        label = run.labels.method
        method_label = judgement.families[label] if label in judgement.tuned_targets else label
        pinned_run = _build_pinned_run(run, method_label, record.study.get_budget(run.labels.dataset))
        runs_by_case[CaseLabels(**run.labels.case)].append(pinned_run.model_dump(exclude_defaults=True))
    if not runs_by_case:
        return None
    pinned_cases = [{"case": case.model_dump(), "runs": runs} for case, runs in runs_by_case.items()]
    raw_config = record.config
    assert raw_config
    raw_study = {key: value for key, value in raw_config["studies"][0].items() if key != "pinned"}
    # The style is part of the study, so that a file without claims can be listed under `include`.
    raw_study |= {"style": raw_config["style"], "pinned": pinned_cases}
    return {"studies": [raw_study]} | ({"claims": raw_config["claims"]} if raw_config["claims"] else {})


def _build_pinned_run(run: RunRecord, method_label: str, study_budget: BudgetLimits) -> PinnedRun:
    spec = run.settings
    trial = run.chosen_trial
    assert spec.goal and run.tuning
    return PinnedRun(
        method=method_label,
        target=spec.goal.target,
        settings=_get_changed_items(run.chosen, spec.method.settings),
        budget=_get_changed_items(run.budget, study_budget),
        cost_to_target=trial.cost_to_target,
        final_value=None if trial.final_value is None else float(f"{trial.final_value:.4g}"),
        status=trial.status,
        warning=trial.warning,
        notes=run.search_warnings,
        searched=spec.pinned.searched if spec.pinned else summarize_search(run.tuning),
        candidates=spec.pinned.candidates if spec.pinned else len(run.tuning),
    )


def _get_changed_items[T](items: Mapping[str, T], original: Mapping[str, T]) -> dict[str, T]:
    return {name: value for name, value in items.items() if name not in original or original[name] != value}


def format_pinned_config(raw_config: Mapping[str, Any]) -> str:
    """Return the YAML of a config of pinned studies, with one line for each run."""
    raw_studies = []
    for raw_study in raw_config["studies"]:
        pinned_cases = [case | {"runs": list(map(FlowMapping, case["runs"]))} for case in raw_study["pinned"]]
        raw_studies.append(raw_study | {"pinned": pinned_cases})
    return HEADER + format_yaml({**raw_config, "studies": raw_studies}, is_compact=True)
