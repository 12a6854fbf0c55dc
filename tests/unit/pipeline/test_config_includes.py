"""The top-level key `include`."""

from pathlib import Path

import pytest
import yaml

import dgetlab as dl
from dgetlab.pipeline.config import load_config
from helpers.project import make_study

DEFAULT_CONFIG = Path("package/config.yaml")


def write_config(path, *study_names, **top_level_keys):
    Path(path).parent.mkdir(exist_ok=True)
    studies = {"studies": [make_study(name=name) for name in study_names]} if study_names else {}
    Path(path).write_text(yaml.safe_dump(studies | top_level_keys))


def load_study_names(*files, **overrides):
    config, is_paper = load_config(overrides, list(map(Path, files)), DEFAULT_CONFIG)
    return list(config.studies_by_name), is_paper


@pytest.fixture(autouse=True)
def write_default_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_config(DEFAULT_CONFIG, "paper", include=["pinned.yaml"])
    write_config("package/pinned.yaml", "tuned")


def test_default_config_with_includes_is_the_papers():
    write_config("mirrors.yaml", mirrors=["data"])
    for files in ([], [DEFAULT_CONFIG], [DEFAULT_CONFIG.resolve()], ["mirrors.yaml"]):
        assert load_study_names(*files) == (["paper", "tuned"], True)
    assert load_study_names(DEFAULT_CONFIG, include=[]) == (["paper"], False)


def test_paths_are_relative_to_the_including_file():
    write_config("main.yaml", include="nested/first.yaml")
    write_config("nested/first.yaml", "first", include=["second.yaml"])
    write_config("nested/second.yaml", "second")
    Path("package/pinned.yaml").unlink()  # another config does not depend on it
    assert load_study_names("main.yaml") == (["first", "second"], False)
    assert load_study_names("nested/second.yaml") == (["second"], False)


def test_included_studies_are_redacted():
    write_config("main.yaml", include=["other.yaml"])
    dataset = {"name": "https://user:secret@example.org/a.svm", "sha256": "0" * 64}
    write_config("other.yaml", studies=[make_study(datasets=[dataset])])
    config, _ = load_config({}, [Path("main.yaml")], DEFAULT_CONFIG)
    assert config.studies[0].datasets[0].name == "https://example.org/a.svm"


@pytest.mark.parametrize(
    ("included", "message"),
    [
        ({"include": ["absent.yaml"]}, "`include` of other.yaml: the config file absent.yaml cannot be read"),
        ({"include": ["main.yaml"]}, "cycle: main.yaml includes other.yaml includes main.yaml"),
        ({"include": [3]}, "include must be a list of paths"),
        ({"studies": [make_study(name="Main")]}, "the study Main of other.yaml has the same name"),
        ({"studies": [], "claims": [], "style": {}}, "move claims, style to the including config"),
        ({"studies": [make_study(nodes=0)]}, r"other.yaml: studies\[0\].nodes must be"),
    ],
)
def test_invalid_include_is_rejected(included, message):
    write_config("main.yaml", "main", include=["other.yaml"])
    write_config("other.yaml", **included)
    with pytest.raises(dl.InputError, match=message):
        load_study_names("main.yaml")
