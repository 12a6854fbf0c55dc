"""The config models are frozen, do no I/O, and follow the registry of costs."""

import copy
import os
import sys
from pathlib import Path

import pydantic
import pytest

from dgetlab.config.study import StudyConfig
from dgetlab.pipeline.config import Config
from dgetlab.simulation.budget import BUDGET_NAMES
from helpers.project import METHOD_SOURCE, make_study

# Each of these values names a file, a directory or user code.
STUDY_WITH_FILES = make_study(
    datasets=["clients/", {"name": "train.svm", "test": "test.svm"}, "user_code.py:load"],
    graphs=["edges.txt", {"name": "ring", "laziness": "auto"}],
    weights="weights.csv",
    partitions={"name": "user_code.py:split", "alpha": "any"},
    objectives="user_code:Objective",
    metrics=["user_code.py:measure"],
    methods={"method": "user_code.py:Mine", "step": "auto", "batch": {"each": [1, 2]}},
    schedule="user_code.py:compute_step",
    inputs=["table.h5"],
    style={"matplotlib": "style.mplstyle"},
)
del STUDY_WITH_FILES["nodes"]  # so that the files would determine it
CLAIM = {"text": "t", "study": "s", "subject": "A", "baselines": "B", "cost": "bits", "relation": "fewer"}
RAW_CONFIG = {"studies": [STUDY_WITH_FILES], "claims": [CLAIM], "theory": {"datasets": ["clients/"]}}
FILE_SYSTEM_MODULES = ("posix", "nt", "_io", "io")


def record_file_system_calls(function):
    """Return the names of the C functions of `os` and `io` that `function` calls, such as `open` and `stat`."""
    calls = []

    def profile(frame, event, callee):
        if event == "c_call" and callee.__module__ in FILE_SYSTEM_MODULES and callee is not os.fspath:
            calls.append(callee.__name__)

    sys.setprofile(profile)
    try:
        function()
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize("access", [Path.is_dir, Path.exists, Path.resolve, Path.read_bytes, open])
def test_recorder_detects_each_kind_of_file_access(access):
    assert record_file_system_calls(lambda: getattr(access(Path(__file__)), "close", int)())


def test_validation_opens_no_file_and_imports_no_user_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Config.model_validate({"studies": [make_study()]})  # pydantic builds deferred schemas on first use
    Path("user_code.py").write_text(METHOD_SOURCE)
    Path("edges.txt").write_text("0 1\n")
    Path("clients").mkdir()
    modules_before = set(sys.modules)
    assert record_file_system_calls(lambda: Config.model_validate(RAW_CONFIG)) == []
    assert set(sys.modules) == modules_before


def test_validation_changes_neither_its_input_nor_the_entries():
    raw_study = copy.deepcopy(STUDY_WITH_FILES)
    config = StudyConfig.model_validate(raw_study)
    assert raw_study == STUDY_WITH_FILES
    assert [method.label for method in config.methods] == [None]
    assert len(config.metrics) == 1


def test_study_and_its_entries_are_frozen():
    config = StudyConfig.model_validate(STUDY_WITH_FILES)
    lists = (
        config.datasets,
        config.graphs,
        config.weights,
        config.partitions,
        config.objectives,
        config.methods,
    )
    for model in (config, config.metrics[0], *(entries[0] for entries in lists)):
        with pytest.raises(pydantic.ValidationError, match="frozen"):
            model.label = "other"


@pytest.mark.parametrize("name", BUDGET_NAMES)
def test_each_registered_cost_is_a_budget_key(name):
    raw_study = make_study(iterations=None, clock={"gradient": 1}) | {name: {"first": 5}}
    config = StudyConfig.model_validate(raw_study)
    assert config.get_budget("first") == {name: 5}
    assert config.get_budget("second") == {}
    assert StudyConfig.model_validate(config.model_dump(exclude_unset=True)) == config
