"""The settings that a grid makes automatic, and their scales."""

import pytest

import dgetlab as dl
from dgetlab.tuning.search_space import build_search_space


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        ({"step": "auto"}, {"step", "decay", "schedule"}),
        ({"step": "auto", "decay": None}, {"step"}),
        ({"step": "auto", "decay": "auto"}, {"step", "decay"}),
        ({"step": "auto", "schedule": None}, {"step", "decay"}),
        ({"step": "auto", "schedule": "cosine"}, {"step"}),
        ({"step": 0.1, "schedule": "auto"}, {"decay", "schedule"}),
    ],
)
def test_search_space_includes_only_unspecified_schedules(grid, expected):
    assert build_search_space(dl.PSGD, grid).keys() == expected


def test_method_that_drifts_is_annealed_only_on_request():
    assert build_search_space(dl.FedDyn, {"step": "auto"}).keys() == {"step", "decay"}
    assert "schedule" in build_search_space(dl.FedDyn, {"step": "auto", "schedule": "auto"})


def test_only_momenta_scale_by_odds_and_stay_below_one():
    assert build_search_space(dl.FedDyn, {"mu": "auto"})["mu"].multiply(0.5, 4) == 2
    assert build_search_space(dl.GTHSGD, {"beta": "auto"})["beta"].multiply(0.5, 4) == 1
    scale = build_search_space(dl.FedAdam, {"beta2": "auto"})["beta2"]
    assert scale.multiply(0.5, 4) == 0.8
    assert max(*scale.list_scan_values(), scale.multiply(0.9999, 1e6)) < 1
