"""Each value of a config reaches its consumer as it was written, or is rejected."""

from dataclasses import dataclass

import pytest

import dgetlab as dl
from dgetlab.config.yaml_format import format_yaml, parse_yaml
from dgetlab.pipeline.config_file import parse_overrides
from dgetlab.study.datasets import partition_dataset
from dgetlab.tuning.candidates import build_method
from helpers.project import LIBSVM_ROWS, make_study
from helpers.studies import load_uncached_config, resolve_runs

PLUGINS_SOURCE = """\
import numpy as np

def load(**arguments): ...

def split(data, nodes, rng, equal=True, alpha=1):
    return np.split(np.arange(len(data.labels)), nodes if equal else [5 + alpha])
"""
COMPRESSOR_SOURCE = """\
class Scaled:
    def __init__(self, factor=1): self.factor = factor
    def compress(self, u, uniform): return u * self.factor
    def bits(self, features): return features
    def omega(self, features): return 0.5
"""


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "plugins.py": PLUGINS_SOURCE,
        "scaled.py": COMPRESSOR_SOURCE,
        "rows.svm": LIBSVM_ROWS,
    }.items():
        (tmp_path / name).write_text(text)


def resolve_first_run(overrides, files=()):
    return resolve_runs(load_uncached_config(overrides, files).studies[0])[0].run


def resolve_study_run(**settings):
    return resolve_first_run({"studies": [make_study(**settings)]})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(text, float(text)) for text in ("1e-3", "-2E5", "1.5e3", "-.5", "1.10")],
        *[(text, int(text)) for text in ("010", "008", "-7", "1_000")],
        *[(f"'{text}'", text) for text in ("1e-3", "1.10", "007", "008", "true")],
        *[(text, text) for text in ("1e", "1.2.3", "e5", ".")],
    ],
)
def test_scalar_keeps_its_type_when_parsed_and_formatted(text, expected):
    for actual in (parse_yaml(text), parse_yaml(format_yaml([expected]))[0]):
        assert actual == expected and type(actual) is type(expected)


def test_files_and_command_line_give_equal_values(tmp_path):
    studies = """[{name: s, iterations: 1e2, nodes: 2, methods: {method: DGD, step: 1e-3},
      datasets: {name: "plugins.py:load", arguments: {version: "1.10", sites: ["007", 7], noise: 1e-2}}}]"""
    (tmp_path / "config.yaml").write_text(f"studies: {studies}")
    run = resolve_first_run({}, ["config.yaml"])
    assert run.data.loader.settings == {"version": "1.10", "sites": ["007", 7], "noise": 0.01}
    assert run.method.settings == {"step": 0.001} and run.budget == {"iterations": 100}
    assert resolve_first_run(parse_overrides([f"studies={studies}"])) == run
    config = load_uncached_config(parse_overrides(["runs_per_job=3"]), ["config.yaml"])
    assert config.runs_per_job == 3 and config.studies[0].name == "s"


@pytest.mark.parametrize(
    ("options", "expected_sizes"),
    [({}, [30, 30]), ({"equal": False}, [6, 54]), ({"equal": None, "alpha": 0}, [5, 55])],
)
def test_user_defined_partition_receives_its_options(options, expected_sizes):
    run = resolve_study_run(nodes=2, partitions={"name": "plugins.py:split"} | options)
    assert list(partition_dataset(dl.synthetic(60, 4), run).sizes) == expected_sizes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": {"method": "DGD", "step": "1e-1"}}, "step of DGD cannot be the string '1e-1'"),
        ({"objectives": {"name": "logistic", "l2": "1"}}, "l2 of Logistic cannot be the string"),
        ({"partitions": {"name": "shuffled", "equal": False}}, "dirichlet partition only"),
        ({"partitions": {"name": "sorted", "seed": 1}}, "takes no `seed`"),
        ({"graphs": {"name": "directed_ring", "directed": False}}, "`directed` is false"),
        ({"graphs": {"name": "ring", "header": False}}, "are for graph files"),
        ({"datasets": {"name": "digits", "sha256": "0" * 64}}, "for a single file"),
        ({"datasets": {"name": "rows.svm", "test": {"name": "rows.svm", "label": "x"}}}, "takes no `label`"),
        ({"columns": {"gpa": "loss"}}, "unknown key under columns: 'gpa'"),
        ({"methods": {"method": "BEER", "step": 1, "compressor": "top_k"}}, "with its size"),
        ({"methods": {"method": "BEER", "step": 1, "compressor": {"top_k": 0}}}, "positive integer"),
    ],
)
def test_inapplicable_option_is_rejected(settings, message):
    with pytest.raises(dl.InputError, match=message):
        resolve_study_run(**settings)


def test_user_defined_method_receives_built_compressors():
    @dataclass(frozen=True)
    class TwoCompressors:
        compressor: dl.Compressor
        downlink: dl.Compressor | None
        weights: dict

        def iterate(self, x, oracle, network):
            yield x

    settings = {"compressor": {"top_k": 2}, "downlink": {"name": "scaled.py:Scaled", "factor": 3}}
    method = build_method(TwoCompressors, settings | {"weights": {"top_k": 2}})
    assert method.compressor == dl.TopK(2) and method.downlink.factor == 3 and method.weights == {"top_k": 2}


def test_editing_a_compressor_changes_run_and_search_keys(tmp_path):
    methods = {"method": "EF21", "step": 0.1, "compressor": [{"top_k": 1}, "scaled.py:Scaled"]}
    run_before = resolve_study_run(methods=methods)
    (tmp_path / "scaled.py").write_text(COMPRESSOR_SOURCE.replace("return features", "return 2 * features"))
    run_after = resolve_study_run(methods=methods)
    assert run_before.key != run_after.key and run_before.search_spec.key != run_after.search_spec.key
