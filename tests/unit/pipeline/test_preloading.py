"""The fork server ignores a failed import, so only a test notices a misspelled module."""

from importlib.util import find_spec

import pytest

from dgetlab.pipeline.preloading import list_stage_modules


@pytest.mark.parametrize("stage", ["simulate", "draw"])
def test_preloaded_modules_exist(stage):
    modules = list_stage_modules(f"dgetlab.pipeline.stages.{stage}")
    assert len(modules) > 1
    assert [module for module in modules if not find_spec(module)] == []
