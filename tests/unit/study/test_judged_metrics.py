"""Which quantity a metric's name selects, and what a label leaves unchanged."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import dgetlab as dl
from helpers.project import ROOT
from helpers.reference import make_path_network
from helpers.studies import load_study, resolve_runs

pytestmark = pytest.mark.filterwarnings("ignore::dgetlab.RunWarning")
SKEWED_PROBLEM = dl.Problem(
    dl.partition(dl.synthetic(200, 4).with_intercept(), 4, "sorted"), dl.LeastSquares()
)


def get_run_keys(**settings):
    return [resolved.run.key for resolved in resolve_runs(load_study(**settings))]


def test_no_method_reaches_a_loss_below_the_optimum():
    trace = dl.simulate(
        dl.DGD(0.3), SKEWED_PROBLEM, make_path_network(), 200, metrics={"loss_at_mean": dl.loss_at_mean}
    )
    target = 0.95 * SKEWED_PROBLEM.optimum.value
    for frame, metric, expected in (
        (trace, "loss", ["loss_at_mean", 0, "Loss at x̄"]),
        (trace, "local_loss", ["local_loss", 1, "Mean local loss"]),
        (trace.drop(columns="loss_at_mean"), "loss", ["local_loss", 1, "Mean local loss"]),
    ):
        row = dl.cost_to_target(frame, [target], metric).iloc[0]
        axes = Figure().subplots()
        points = dl.plot_curves(frame, axes, metric)
        assert [row.metric, row.reached, axes.get_ylabel()] == expected
        assert (points.drawn.iloc[-1] < target) == row.reached


def test_tuning_for_loss_does_not_reward_disagreement():
    def tune_step(metric):
        return dl.tune(
            dl.DGD, {"step": [0.03, 0.3]}, SKEWED_PROBLEM, make_path_network(), iterations=1000, metric=metric
        )

    result_at_mean = tune_step("loss")
    local_result = tune_step("local_loss")
    assert (
        result_at_mean.method.step == 0.03
        and result_at_mean.table.final_value.min() >= SKEWED_PROBLEM.optimum.value
    )
    assert (
        local_result.method.step == 0.3
        and local_result.table.final_value.min() < SKEWED_PROBLEM.optimum.value
    )


@pytest.mark.parametrize("step", [[0.01, 0.1], "auto"])
@pytest.mark.parametrize(
    "options", [{"direction": "down"}, {"direction": "up", "target": 1}, {"target": 1}, {}]
)
def test_tuning_rejects_an_all_nan_metric(step, options):
    with pytest.raises(dl.InputError, match="no candidate has a finite value"):
        dl.tune(
            dl.DGD,
            {"step": step},
            SKEWED_PROBLEM,
            make_path_network(),
            iterations=3,
            metric=lambda state: state.gap * np.nan,
            **options,
        )


def test_cost_table_rejects_an_all_nan_metric():
    trace = dl.simulate(dl.DGD(0.1), SKEWED_PROBLEM, make_path_network(), 3).assign(score=np.nan)
    with pytest.raises(dl.InputError, match="score is NaN in every row"):
        dl.cost_to_target(trace, [1], "score", direction="up")


def test_metric_label_changes_no_run_key():
    methods = [{"method": "DGD", "step": 0.1}, {"method": "NEXT", "step": "auto"}]
    labelled_metrics = [{"name": "gap_at_mean", "label": "mine"}]
    expected = get_run_keys(methods=methods, metric="gap_at_mean")
    assert get_run_keys(methods=methods, metrics=labelled_metrics, metric="mine") == expected
    assert get_run_keys(methods=methods, metrics=labelled_metrics, metric="gap_at_mean") == expected
    with pytest.raises(dl.InputError, match="'gap' would replace"):
        get_run_keys(metrics=[{"name": "gap_at_mean", "label": "gap"}])


def test_redraw_without_loss_at_mean_uses_local_loss(tmp_path):
    page = dl.redraw(ROOT / "tests/data/format_1.parquet", tmp_path / "redrawn").read_text("utf-8")
    assert "Mean local loss against samples" in page and "Loss at x̄ against" not in page
