"""The options of a study give the traces of the same options in Python, and unsupported combinations are rejected."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dgetlab as dl
from dgetlab.study.problems import ProblemBuilder
from dgetlab.study.resolution import resolve_study
from helpers.execution import execute_study, write_shards
from helpers.planning import list_jobs
from helpers.project import METHOD_SOURCE, make_study
from helpers.studies import build_uncached_plan, load_study, resolve_runs

DATA = dl.synthetic(60, 4)
NETWORK = dl.Network(dl.named_graph("path", 4))
PSGD = {"method": "PSGD", "step": 0.1, "batch": 2}
DGD = {"method": "DGD", "step": 0.1}
QUADRATICS = {"name": "quadratics", "dimension": 3}
CONVEX_OBJECTIVE = {"name": "logistic", "penalty": 0, "l2": 0.1}
USER_SOURCE = (
    METHOD_SOURCE
    + '''
import numpy as np
import dgetlab as dl

def clip(x, step, bound):
    return np.clip(x, -bound, bound)

def get_entry(state, index=0):
    """One entry
    of the mean.

    A second paragraph.
    """
    return state.mean[:, index]

@dataclass(frozen=True, kw_only=True)
class Shifted(dl.NodeFunction):
    shift: float = 1.0

    def start(self, rng):
        return np.zeros(2)

    def loss(self, x, node, node_count):
        return np.square(x - self.shift * node).sum() / 2

    def gradient(self, x, node, node_count):
        return x - self.shift * node
'''
)


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(USER_SOURCE)


def simulate_psgd(problem, **options):
    options = {"iterations": 20, "metrics": {"loss_at_mean": dl.loss_at_mean}} | options
    return dl.simulate(dl.PSGD(0.1, 2), problem, NETWORK, seeds=2, **options)


def test_method_overrides_the_sampling_of_its_study():
    methods = [PSGD, PSGD | {"label": "own", "sampling": {"each": ["cyclic", "with_replacement"]}}]
    results = execute_study(methods=methods, sampling="reshuffle", iterations=None, epochs=2)
    problem = dl.Problem(dl.partition(DATA, 4), dl.Logistic())
    for (trace, record), sampling in zip(results, ["reshuffle", "cyclic", "with_replacement"], strict=True):
        pd.testing.assert_frame_equal(
            trace, simulate_psgd(problem, sampling=sampling, iterations=None, epochs=2)
        )
        assert record.settings.sampling == sampling
        assert trace.samples.max() == 120


def test_all_runs_record_epochs_if_one_samples_by_epochs():
    for trace, _ in execute_study(methods=[PSGD | {"sampling": "cyclic"}, DGD]):
        assert trace.epochs.tolist() == pytest.approx((trace.samples / 60).tolist())


def test_node_weights_apply_to_the_split_of_each_seed():
    ((trace, _),) = execute_study(methods=[PSGD], partitions="dirichlet", node_weights="size")
    expected = simulate_psgd(
        lambda seed: dl.Problem(dl.partition(DATA, 4, "dirichlet", seed), dl.Logistic(), "size")
    )
    pd.testing.assert_frame_equal(trace, expected)


def test_runs_share_the_problem_of_each_seed():
    first, second = resolve_study(load_study(methods=[PSGD, DGD], partitions="dirichlet"), write_shards)
    builder = ProblemBuilder(first.run.shards)
    problems = [builder.get_problem(first.run, seed) for seed in range(3)]
    assert [builder.get_problem(second.run, seed) for seed in range(3)] == problems
    assert len({tuple(problem.sizes) for problem in problems}) == 3


def test_edited_method_changes_no_run_of_a_metric_in_its_file():
    settings = {"methods": [PSGD, {"method": "mine.py:Mine", "step": 0.1}], "metrics": ["mine.py:get_entry"]}
    keys_before = [resolved.run.key for resolved in resolve_runs(load_study(**settings))]
    Path("mine.py").write_text(USER_SOURCE.replace("x, 2", "x, 3"))
    keys_after = [resolved.run.key for resolved in resolve_runs(load_study(**settings))]
    assert [key in keys_before for key in keys_after] == [True, False]


def test_replicated_nodes_may_outnumber_the_rows_and_share_one_file():
    plan = build_uncached_plan(make_study(partitions="replicated", nodes=[4, 70]))
    assert len(list_jobs(plan, "partition")) == 1
    ((trace, record),) = execute_study(methods=[PSGD], partitions="replicated")
    pd.testing.assert_frame_equal(
        trace, simulate_psgd(dl.Problem(dl.Shards.replicate(DATA, 4), dl.Logistic()))
    )
    assert np.sum(record.label_counts.counts, axis=0).tolist() == [60] * 4


def test_users_map_equals_the_builtin_constraint():
    constraints = [{"name": "box", "lower": -0.2, "upper": 0.2}, {"name": "mine.py:clip", "bound": 0.2}]
    objective = {"name": "logistic", "constraint": {"each": constraints}}
    expected = simulate_psgd(dl.Problem(dl.partition(DATA, 4), dl.Logistic(constraint=dl.Box(-0.2, 0.2))))
    results = execute_study(methods=[PSGD], objectives=objective)
    assert [record.settings.constraint.name for _, record in results] == ["box", "mine.py:clip"]
    for trace, _ in results:
        pd.testing.assert_frame_equal(trace, expected)


def test_each_condition_has_its_own_optimum():
    studies = [
        make_study(name=f"s{index}", metrics=["suboptimality"], objectives=CONVEX_OBJECTIVE) | keys
        for index, keys in enumerate(
            [
                {},
                {"sampling": "cyclic"},
                {"node_weights": "size"},
                {"objectives": CONVEX_OBJECTIVE | {"constraint": {"name": "mine.py:clip", "bound": 1}}},
                {"datasets": {"name": "synthetic", "rows": 60, "features": 4, "validation": 0.2}},
            ]
        )
    ]
    jobs = list_jobs(build_uncached_plan(*studies), "solve")
    assert [job.arguments.revision is not None for job in jobs] == [False, False, True, False]


def test_quadratics_are_swept_and_need_no_shards():
    problems = QUADRATICS | {"heterogeneity": {"each": [0, 2]}, "noise": 0.5}
    results = execute_study(datasets=None, problems=problems, methods=[PSGD])
    for (trace, record), heterogeneity in zip(results, [0, 2], strict=True):
        pd.testing.assert_frame_equal(trace, simulate_psgd(dl.make_quadratics(4, 3, heterogeneity, 0.5)))
        assert (record.data.rows, record.data.features) == (0, 3)
    plan = build_uncached_plan(make_study(datasets=None, problems=problems, metrics=["suboptimality"]))
    assert {job.stage for job in plan.jobs.values()} == {"simulate", "aggregate", "draw"}


def test_users_function_and_metric_take_settings():
    ((trace, record),) = execute_study(
        datasets=None,
        problems={"name": "mine.py:Shifted", "shift": 2},
        methods=[DGD],
        metrics=[{"name": "mine.py:get_entry", "index": 1}],
    )
    # The mean follows gradient descent towards the mean of the shifts 0, 2, 4 and 6.
    assert trace.get_entry.tolist() == pytest.approx((3 * (1 - 0.9**trace.iteration)).tolist())
    assert record.definitions == {"get_entry": "One entry of the mean."}


def test_each_expands_the_options_of_any_entry():
    study = load_study(
        datasets={"name": "synthetic", "label": "toy", "rows": {"each": [40, 60]}},
        partitions=[{"name": "dirichlet", "alpha": {"each": [0.1, 1]}}, "sorted"],
    )
    cases = [(labels["dataset"], labels["partition"]) for labels, _, _ in resolve_runs(study)]
    partitions = ["dirichlet (alpha=0.1)", "dirichlet (alpha=1.0)", "sorted"]
    assert cases == [
        (f"toy (rows={row_count})", partition) for row_count in (40, 60) for partition in partitions
    ]


def test_record_holds_the_derived_epoch():
    ((_, record),) = execute_study(methods=[{"method": "DGET", "step": 0.1, "batch": 5}])
    assert record.resolved_settings["epoch"] == 15 // 5


WITHOUT_ROWS = {"datasets": None, "problems": QUADRATICS}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sampling": "shuffle"}, "sampling must be 'with_replacement', 'reshuffle'"),
        ({"methods": [PSGD | {"sampling": "shuffle"}]}, "PSGD: unknown sampling: 'shuffle'"),
        ({"methods": [PSGD | {"sampling": ["cyclic", "reshuffle"]}]}, "`sampling` is not tuned"),
        ({"methods": [DGD | {"sampling": "cyclic"}]}, "DGD draws no batch"),
        ({"methods": [DGD], "sampling": "cyclic"}, "`sampling` applies to no method"),
        ({"node_weights": "size", "methods": {"method": "DADAM", "step": 1}}, "DADAM.*weights"),
        (
            {"node_weights": "size", "graphs": {"name": "complete", "aggregator": "median"}},
            "would ignore node_weights",
        ),
        (
            {"objectives": {"name": "logistic", "l1": 1}, "methods": {"method": "mine.py:Mine", "step": 1}},
            "Mine would ignore",
        ),
        ({"node_weights": "rows"}, "node_weights must be 'equal' or 'size'"),
        ({"partitions": {"name": "replicated", "seed": 1}}, "not random"),
        ({"partitions": "replicated", "nodes": 100_001}, "nodes are past the limit"),
        ({"partitions": {"name": "dirichlet", "alpha": {"each": 1}}}, "alpha: `each` needs a list"),
        ({"objectives": {"name": "logistic", "constraint": "ball"}}, "unknown constraint: 'ball'.*l2_ball"),
        ({"objectives": {"name": "logistic", "constraint": 1}}, "`constraint` must be one of"),
        ({"objectives": {"name": "logistic", "constraint": {"name": "l2_ball", "radius": -1}}}, "radius"),
        ({"objectives": {"name": "logistic", "constraint": "mine.py:clip"}}, "cannot be called with .*bound"),
        (
            {
                "objectives": {"name": "logistic", "constraint": "simplex"},
                "methods": {"method": "FedAvg", "step": 1},
            },
            "FedAvg would ignore",
        ),
        ({"metrics": [{"name": "gap_at_mean", "power": 2}]}, "gap_at_mean takes no settings"),
        ({"metrics": [{"name": "mine.py:get_entry", "indx": 1}]}, "'indx'; choose from index"),
        ({"datasets": None}, "`datasets` is missing"),
        ({"problems": QUADRATICS}, "`datasets` cannot be combined with `problems`"),
        ({"objectives": "quadratics"}, "quadratics has no rows, so list it under `problems`"),
        (WITHOUT_ROWS | {"problems": "logistic"}, "logistic has rows, so list it under `objectives`"),
        (WITHOUT_ROWS | {"problems": QUADRATICS | {"sigma": 1}}, "'sigma'; choose from .*noise"),
        (WITHOUT_ROWS | {"partitions": "sorted"}, "`partitions` cannot be combined"),
        (WITHOUT_ROWS | {"sampling": "cyclic"}, "the problem has no rows; remove `sampling`"),
        (WITHOUT_ROWS | {"epochs": 1}, "`epochs` counts passes"),
        (WITHOUT_ROWS | {"node_weights": "size"}, "no rows"),
        (WITHOUT_ROWS | {"metrics": ["accuracy"]}, "accuracy needs rows"),
        (
            {"datasets": {"name": "synthetic", "rows": 4, "features": 60_000_000}},
            "features are past the limit",
        ),
        (
            {"methods": {"method": "OnlineDGET", "step": 1, "refresh_batch": 10**7}},
            "rows in one refresh_batch",
        ),
        ({"methods": PSGD | {"batch": [1, 10**7]}}, "rows in one batch"),
        ({"objectives": {"name": "mlp", "hidden": [10**7]}}, "280,000,008 nodes × parameters"),
    ],
)
def test_unsupported_option_is_rejected_during_planning(settings, message):
    with pytest.raises(dl.InputError, match=message):
        build_uncached_plan(make_study(**settings))


def test_claim_in_epochs_needs_a_study_that_records_them():
    claim = {
        "text": "t",
        "study": "s",
        "subject": "PSGD",
        "baselines": "PSGD",
        "cost": "epochs",
        "relation": "same",
    }
    with pytest.raises(dl.InputError, match="does not record epochs"):
        build_uncached_plan(make_study(), claims=[claim])
