"""The keys `schedule`, `laziness`, `tune_for` and `pinned`, from the config to the run specifications."""

import pytest

import dgetlab as dl
from dgetlab.config.yaml_format import parse_yaml
from dgetlab.results.specs import TuningChoice
from dgetlab.study.budgets import shorten_budget
from dgetlab.study.pinning import format_pinned_config
from helpers.planning import list_jobs
from helpers.project import make_study
from helpers.studies import build_uncached_plan, load_study, load_uncached_config, resolve_runs

FIXED_METHOD = {"method": "NEXT", "step": 0.1}
TUNED_METHOD = {"method": "PSGD", "step": [0.1, 0.2], "batch": 2}
POLYNOMIAL = {"name": "polynomial", "iterations": 10}
CASE = {
    "dataset": "synthetic",
    "objective": "logistic",
    "graph": "path",
    "nodes": 4,
    "weights": "metropolis",
    "partition": "shuffled",
}
PINNED_RUN = {"method": "PSGD", "target": 0.1, "settings": {"step": 0.2}}


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build_pinned_study(*runs, **keys):
    return make_study(methods=[TUNED_METHOD], targets=0.1, pinned=[{"case": CASE, "runs": list(runs)}]) | keys


def test_methods_without_schedule_or_decay_inherit_the_schedule():
    methods = [
        FIXED_METHOD | {"label": "inherits"},
        FIXED_METHOD | {"label": "decay", "decay": 5},
        FIXED_METHOD | {"label": "none", "schedule": None},
    ]
    runs = resolve_runs(load_study(methods=methods, schedule=POLYNOMIAL))
    schedules = {labels["method"]: run.method.settings.get("schedule") for labels, run, _ in runs}
    assert schedules == {"inherits": POLYNOMIAL, "decay": None, "none": None}


def test_automatic_laziness_is_searched_on_its_graph_only():
    graphs = [{"name": "path", "laziness": "auto"}, {"name": "ring", "laziness": 0.5}]
    path_run, ring_run = (resolved.run for resolved in resolve_runs(load_study(graphs=graphs)))
    assert path_run.goal
    assert path_run.method.settings["laziness"] == "auto"
    assert path_run.network.options == {}
    assert ring_run.goal is None
    assert ring_run.network.options == {"laziness": 0.5}


def test_each_target_gets_a_search_and_its_methods_colour():
    targets = {"synthetic": {"logistic": [0.1, 0.01], "robust": [0.01]}}
    keys = {"objectives": ["logistic", "robust"], "targets": targets, "tune_for": "each"}
    claim = {"text": "t", "study": "s", "subject": "PSGD", "baselines": "NEXT"}
    claim |= {"cost": "rounds", "relation": "fewer"}
    raw_study = make_study(methods=[TUNED_METHOD, FIXED_METHOD], **keys)
    config = load_uncached_config(
        {"studies": [raw_study], "claims": [claim], "style": {"colours": {"PSGD": "red"}}}
    )
    (study,) = config.studies
    families = study.judgement.families
    tuned_targets = study.judgement.tuned_targets
    curves = []
    for labels, run, _ in resolve_runs(study):
        label = labels["method"]
        assert tuned_targets.get(label) == (run.goal and run.goal.target)
        curves.append((labels["objective"], families.get(label, label), tuned_targets.get(label)))
    assert curves == [
        ("logistic", "PSGD", 0.1),
        ("logistic", "PSGD", 0.01),
        ("logistic", "NEXT", None),
        ("robust", "PSGD", 0.01),
        ("robust", "NEXT", None),
    ]
    style = config.build_curve_style(study)
    assert {(style.colours[label], style.places[label]) for label in families} == {
        ("red", style.places["PSGD"])
    }


def test_both_tune_for_values_share_the_hardest_search():
    raw_study = make_study(methods=[TUNED_METHOD], targets=[0.1, 0.01])
    plan = build_uncached_plan(raw_study, raw_study | {"name": "each", "tune_for": "each"})
    assert sum(len(job.arguments.run_keys) for job in list_jobs(plan, "tune")) == 2


@pytest.mark.parametrize(
    ("budget", "cost", "cost_to_target", "schedule", "expected"),
    [
        ({"samples": 10_000}, None, 1001, None, {"samples": 2503}),
        ({"samples": 10_000}, None, 5000, None, {"samples": 10_000}),
        ({"samples": 10_000}, None, None, None, {"samples": 10_000}),
        ({"samples": 10_000}, None, 0, None, {"samples": 400}),
        ({"samples": 10_000}, None, 1000, {"name": "polynomial", "iterations": 500}, {"samples": 2500}),
        ({"samples": 10_000}, None, 1000, {"name": "polynomial", "iterations": 126}, {"samples": 1109}),
        ({"samples": 10_000}, "rounds", 100, None, {"samples": 10_000, "rounds": 400}),
        ({"iterations": 5000, "seconds": 900.0}, None, 200.5, None, {"iterations": 5000, "seconds": 501.25}),
    ],
)
def test_budget_is_shortened_after_reaching_the_target(budget, cost, cost_to_target, schedule, expected):
    other_row = {"cost_to_target": 1, "chosen": False, "status": "ok", "warning": ""}
    rows = [other_row, other_row | {"cost_to_target": cost_to_target, "chosen": True}]
    choice = TuningChoice(chosen={"schedule": schedule}, tuning=rows)
    assert shorten_budget(budget, cost, choice, lambda _, iterations: 8 * iterations) == expected


@pytest.mark.parametrize(
    ("raw_study", "message"),
    [
        (
            make_study(methods=[FIXED_METHOD | {"decay": 5}], schedule=POLYNOMIAL),
            "`schedule` applies to no method",
        ),
        (make_study(graphs={"name": "path", "laziness": 1}), "laziness must be less than 1"),
        (
            make_study(methods=[FIXED_METHOD | {"laziness": [0.5, 1]}]),
            "NEXT: laziness must be at least 0 and below 1",
        ),
        (make_study(methods=[FIXED_METHOD | {"laziness": "half"}]), "laziness must be"),
        (
            make_study(
                graphs={"name": "path", "laziness": "auto"}, methods=[FIXED_METHOD | {"laziness": 0.5}]
            ),
            "`laziness` is auto for the graph path, but 0.5 for the method NEXT",
        ),
        (make_study(tune_for="each", targets=0.1), "`tune_for: each` needs a method with a setting"),
        (make_study(methods=[TUNED_METHOD], tune_for="each"), "needs `targets` for synthetic with logistic"),
        (
            make_study(methods=[TUNED_METHOD | {"batch": {"each": [1, 2]}}], tune_for="each", targets=0.1),
            "cannot be combined",
        ),
        (build_pinned_study(PINNED_RUN, graphs=["path", "ring"]), "no settings for PSGD .* graph: ring"),
        (build_pinned_study(PINNED_RUN, targets=0.01), "no settings for PSGD with the target 0.01"),
        (build_pinned_study(PINNED_RUN, PINNED_RUN), "`pinned` has 2 entries for PSGD"),
        (build_pinned_study(PINNED_RUN, methods=[FIXED_METHOD]), "`pinned` needs a method with a setting"),
        (build_pinned_study(PINNED_RUN | {"settings": {}}), "has no value for step"),
        (build_pinned_study(PINNED_RUN | {"settings": {"step": -1}}), "pinned: PSGD .*step must be"),
        (
            build_pinned_study(PINNED_RUN | {"settings": {"step": 0.2, "batch": 4}}),
            "batch is pinned to 4, but the method gives 2",
        ),
        (build_pinned_study(PINNED_RUN | {"budget": {"passes": 3}}), "unknown budget: 'passes'"),
    ],
)
def test_invalid_study_is_rejected(raw_study, message):
    with pytest.raises(dl.InputError, match=message):
        build_uncached_plan(raw_study)


def test_pinned_config_round_trips_with_one_line_per_run():
    settings = {"step": 1e-05, "version": "1e-3", "schedule": POLYNOMIAL}
    run = PINNED_RUN | {"settings": settings, "warning": "step at the edge of the grid; " * 20}
    config = {"studies": [build_pinned_study(run, run | {"target": 1 / 3})]}
    text = format_pinned_config(config)
    assert parse_yaml(text) == config
    assert [line.startswith("  - {method: PSGD", 2) for line in text.splitlines()[-2:]] == [True, True]
