"""Cost tables, means and the settings paragraph agree with the traces."""

import re
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import dgetlab as dl
from dgetlab.report.pages.paragraph import describe_study
from dgetlab.report.pages.settings import build_settings_row
from dgetlab.results.specs import PinnedChoice
from helpers.reference import make_path_network, make_small_problem
from helpers.results import VERSION_0_1_PATH

DATA = dl.synthetic(400, 5)
SHARDS = dl.partition(DATA, 4)


def compute_median_first_passage(trace, is_met):
    """Return the median over the seeds of the rounds at the first record for which `is_met` is true."""
    return sorted(trace[is_met].groupby("seed").rounds.first())[trace.seed.nunique() // 2]


@pytest.mark.parametrize("name", ["accuracy", "score"])
def test_increasing_metric_reaches_its_target_from_below(name):
    problem = dl.Problem(SHARDS, dl.Logistic())
    trace = dl.simulate(dl.NEXT(0.5), problem, make_path_network(), 200, 6, metrics={name: dl.accuracy(DATA)})
    row = dl.cost_to_target(trace, np.array([0.8]), metric=name).query("cost == 'rounds'").iloc[0]
    assert row["median"] == compute_median_first_passage(trace, trace[name] >= 0.8) > 0
    assert dl.cost_to_target(trace, [0.999], metric=name).reached.max() == 0
    assert dl.cost_to_target(trace, metric=name).target.between(0.5, trace[name].max()).all()


def test_ambiguous_direction_must_be_specified():
    metrics = {"custom": lambda state: state.loss}
    trace = dl.simulate(dl.NEXT(0.5), make_small_problem(), make_path_network(), 20, metrics=metrics)
    with pytest.raises(dl.InputError, match="direction='up' or direction='down'"):
        dl.cost_to_target(trace, [9], metric="custom")
    assert dl.cost_to_target(trace, [9], "custom", direction="down").reached[0] == 1
    assert dl.cost_to_target(trace, [9], "custom", direction="up").reached[0] == 0


@pytest.mark.parametrize(
    ("objective", "step", "target"), [(dl.Robust(), 1000, 1e-3), (dl.LeastSquares(), 30, 1e9)]
)
def test_runaway_reaches_no_target_and_appears_in_legend(objective, step, target):
    problem = dl.Problem(dl.partition(DATA, 1), objective)
    trace = dl.simulate(dl.NEXT(step), problem, make_path_network(1), 60, 3)
    assert set(trace.status) == {"ok"}
    assert trace.groupby("seed").gap.min().max() < target
    table = dl.cost_to_target(trace, [target])
    assert (set(table.reached), set(table.runaway), table["median"].count()) == ({0}, {3}, 0)
    ax = Figure().subplots()
    dl.plot_curves(trace.assign(method="NEXT"), ax)
    assert ax.get_legend_handles_labels()[1] == ["NEXT (3 of 3 ran away)"]


def test_cost_covers_a_complete_iterate_and_overshoot_warns():
    problem = dl.Problem(SHARDS, dl.Logistic())
    with pytest.warns(dl.RunWarning, match="NEXT overshot its budget of 100 samples.*400"):
        trace = dl.simulate(dl.NEXT(1), problem, make_path_network(), samples=100, start=np.zeros(5))
    medians = dl.cost_to_target(trace, [trace.gap.mean()]).set_index("cost")["median"]
    assert (medians.samples, medians.rounds) == (400, 1)


@pytest.mark.parametrize("name", ["gap_high", "custom_low", "seeds", "diverged", "method", "nodes", "status"])
def test_metric_with_a_reserved_column_name_is_rejected(name):
    metrics = dict.fromkeys(["custom", name], dl.loss_at_mean)
    with pytest.raises(dl.InputError, match=f"'{name}' would replace"):
        dl.simulate(dl.NEXT(1), make_small_problem(), make_path_network(), 1, metrics=metrics)


@pytest.mark.parametrize("name", ["duality_gap", "excess_loss"])
def test_axis_of_signed_metric_includes_negative_values(name):
    metrics = {name: lambda state: np.full(len(state.x), [0.1, 1.0, -2.0][state.iteration])}
    trace = dl.simulate(dl.NEXT(1), make_small_problem(), make_path_network(), 2, 2, metrics=metrics)
    ax = Figure().subplots()
    dl.plot_curves(trace, ax, metric=name)
    assert ax.get_yscale() == "linear"
    assert ax.get_ylim()[0] <= -2


@pytest.mark.parametrize("summarize", [dl.means, dl.cost_to_target])
def test_runs_concatenated_without_labels_are_rejected(summarize):
    traces = [dl.simulate(dl.NEXT(step), make_small_problem(), make_path_network(), 3) for step in (0.1, 1)]
    with pytest.raises(dl.InputError, match="column named method"):
        summarize(pd.concat(traces))


def test_regression_accuracy_thresholds_midway_between_the_labels():
    data = dl.Dataset(DATA.features, DATA.labels > 0).with_intercept()
    problem = dl.Problem(dl.partition(data, 1), dl.LeastSquares())
    predictions = data.features @ np.linalg.lstsq(data.features, data.labels)[0]
    trace = dl.simulate(
        dl.NEXT(1), problem, make_path_network(1), 300, metrics={"accuracy": dl.accuracy(data)}
    )
    assert trace.accuracy.iloc[-1] == np.mean((predictions > 0.5) == data.labels)


@pytest.mark.filterwarnings("ignore::dgetlab.RunWarning")
@pytest.mark.parametrize(
    ("step", "seeds", "samples", "expected_text", "unexpected_text"),
    [
        (0.1, 3, 4000, "medians over 3 seeds, with bands", "overshot"),
        (0.1, 1, 4000, "the run of one seed, without a band", "percentile"),
        (1e30, 3, 4000, "NEXT diverged on 3 of 3 seeds", "medians over 3 seeds"),
        (30, 3, 4000, "NEXT ran away on 3 of 3 seeds", "diverged"),
        (0.1, 3, 100, "NEXT overshot its budget of 100 samples: its last iterate cost up to 400", "ran away"),
    ],
)
def test_settings_paragraph_matches_the_traces(step, seeds, samples, expected_text, unexpected_text):
    record = dl.load_results(VERSION_0_1_PATH).record
    run = record["runs"][0] | {"tuning": None}
    run["labels"]["method"] = "NEXT"
    run["settings"]["budget"] = {"samples": samples}
    problem = dl.Problem(SHARDS, dl.LeastSquares())
    trace = dl.simulate(dl.NEXT(step), problem, make_path_network(), seeds=seeds, samples=samples)
    paragraph = describe_study(dl.Results(trace.assign(**run["labels"]), record | {"runs": [run]}))
    assert expected_text in paragraph
    assert unexpected_text not in paragraph


@pytest.mark.parametrize(
    ("column", "expected_pattern"),
    [
        ("dataset", r"NEXT \(step 0.1\) on first and NEXT \(step 0.2\) on second\."),
        ("graph", r"NEXT \(step 0.1\) \[[^]]*first[^]]*\] and NEXT \(step 0.2\) \[[^]]*second[^]]*\]\."),
    ],
)
def test_settings_paragraph_names_the_cases_of_differing_settings(column, expected_pattern):
    record = dl.load_results(VERSION_0_1_PATH).record
    problem = dl.Problem(SHARDS, dl.LeastSquares())
    runs = []
    traces = []
    for label, step in ("first", 0.1), ("second", 0.2):
        run = deepcopy(record["runs"][0]) | {"tuning": None, "defaults": {}, "chosen": {"step": step}}
        run["labels"] |= {"method": "NEXT", column: label}
        runs.append(run)
        traces.append(dl.simulate(dl.NEXT(step), problem, make_path_network(), 20).assign(**run["labels"]))
    results = dl.Results(pd.concat(traces, ignore_index=True), record | {"runs": runs})
    assert re.search(expected_pattern, describe_study(results))


def test_chosen_unset_epoch_is_marked_and_is_an_edge_if_it_exceeds_the_range():
    run = dl.load_results(VERSION_0_1_PATH).study_record.runs[0]
    pinned = PinnedChoice(chosen={"epoch": None}, budget={}, searched={"epoch": [1, 4096, None]})
    changes = {
        "chosen": pinned.chosen,
        "resolved_settings": {"epoch": 4975},
        "settings": run.settings.model_copy(update={"pinned": pinned}),
    }
    row = build_settings_row(run.model_copy(update=changes), "", shows_budget=False)
    assert row.settings.startswith("epoch 4975 (unset)")
    assert row.edges == "epoch (unset, which is the largest tried)"
