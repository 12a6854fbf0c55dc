"""Import the optional frameworks, JAX and PyTorch."""

import importlib
import os

import pytest


def import_framework(name):
    """Return the module `name`. If it is not installed, skip the test, unless DGETLAB_REQUIRE_EXTRAS is set."""
    if os.environ.get("DGETLAB_REQUIRE_EXTRAS"):
        return importlib.import_module(name)
    return pytest.importorskip(name)
