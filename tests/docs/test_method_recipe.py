"""The recipe for a new built-in method in CONTRIBUTING.md: one decorated class and one export."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import dgetlab as dl

METHOD_SOURCE = '''
from dgetlab.core.arrays import Floats
from dgetlab.methods.base import Count, Iterates, Step, method
from dgetlab.methods.needs import FIXED_SYMMETRIC
lazy from dgetlab.network.channel import Channel
lazy from dgetlab.problem.oracle import Oracle


@method(display_name="ATC-SGD")
class AdaptThenCombine:
    """x⁺ = W(x − α g)."""

    step: Step
    batch: Count = 64
    needs = FIXED_SYMMETRIC

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        while True:
            x = network.mix(x - self.step * oracle.sampled(x, self.batch))
            yield x
'''
EXPORT = "lazy from .methods.adapt_then_combine import AdaptThenCombine as AdaptThenCombine\n"
CHECK_SCRIPT = """
import networkx as nx
import pandas as pd
import pytest

import dgetlab as dl
from dgetlab.methods import METHODS
from dgetlab.study.components import BUILTIN_COMPONENTS
from dgetlab.report.labels import LabelFormatter

# The registry, configs and reports know the method before anything uses its export.
assert list(METHODS)[-1] == "AdaptThenCombine"
assert LabelFormatter().format_method("AdaptThenCombine") == "ATC-SGD"
assert BUILTIN_COMPONENTS["method"]["AdaptThenCombine"] is dl.AdaptThenCombine
assert "AdaptThenCombine" in dl.__all__

problem = dl.Problem(dl.partition(dl.synthetic(60, 7), 4), dl.Logistic())
network = dl.Network(nx.path_graph(4))
trace = dl.simulate(dl.AdaptThenCombine(0.1, 4), problem, network, 10)
pd.testing.assert_frame_equal(trace, dl.simulate(dl.LocalSGD(0.1, 4, local_steps=1), problem, network, 10))
with pytest.raises(dl.InputError, match="AdaptThenCombine needs a static network"):
    dl.simulate(dl.AdaptThenCombine(0.1), problem, dl.Network(nx.path_graph(4), drop=0.1), 10)
"""


def test_decorated_class_and_export_define_builtin_method(tmp_path):
    package = shutil.copytree(Path(dl.__file__).parent, tmp_path / "dgetlab")
    (package / "methods/adapt_then_combine.py").write_text(METHOD_SOURCE)
    init_file = package / "__init__.py"
    init_file.write_text(init_file.read_text().replace("lazy from", EXPORT + "lazy from", 1))
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", CHECK_SCRIPT], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
