"""The values that methods report for their automatic settings."""

from dataclasses import replace

import numpy as np
import pytest

from dgetlab.methods import METHODS
from helpers.method_cases import PATH_NETWORK, run_method
from helpers.reference import make_small_problem

PROBLEM = make_small_problem(rows=800)


@pytest.mark.parametrize("name", [name for name, cls in METHODS.items() if hasattr(cls, "resolve_settings")])
def test_resolved_settings_reproduce_the_default_run(name):
    method = METHODS[name](0.05)
    settings = method.resolve_settings(PROBLEM.sizes, PROBLEM.features, PATH_NETWORK)
    automatic_names = {key for key, value in vars(method).items() if value is None} - {"compressor"}
    assert automatic_names <= settings.keys()
    explicit_method = replace(method, **{key: value for key, value in settings.items() if value != "full"})
    np.testing.assert_allclose(
        run_method(explicit_method, problem=PROBLEM), run_method(method, problem=PROBLEM)
    )
