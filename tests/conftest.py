"""Fixtures for the public data sets and the optional programs."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import dgetlab as dl

ROOT = Path(__file__).parents[1]
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_file():
    def find_file(name):
        for directory in (ROOT / "resources", ROOT / "resources/mnist", ROOT.parent / "shared" / "data"):
            if (directory / name).exists():
                return directory / name
        if os.environ.get("DGETLAB_REQUIRE_DATA"):
            pytest.fail(f"{name} is required but absent")
        pytest.skip(f"{name} is not in resources/; a run of the pipeline that uses it downloads it")

    return find_file


@pytest.fixture(scope="session")
def real_data(real_file):
    return lambda name: dl.read_dataset(real_file(name))


@pytest.fixture(scope="session")
def tool():
    """Return a function that finds a program which only some tests need."""

    def find_program(name):
        if path := shutil.which(name):
            return path
        if os.environ.get("DGETLAB_REQUIRE_EXTRAS"):
            pytest.fail(f"{name} is required but not installed")
        pytest.skip(f"{name} is not installed")

    return find_program
