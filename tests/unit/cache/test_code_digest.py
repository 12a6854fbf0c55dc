"""A module's code digest follows every form of import, and does not depend on the readers' error messages."""

import pytest

from dgetlab.cache import hashing


@pytest.fixture
def compute_stage_digest(tmp_path, monkeypatch):
    """A function that writes the modules in `sources` to package/`subpackage`, and returns the digest of `stage`."""
    monkeypatch.setattr(hashing, "PACKAGE_DIRECTORY", tmp_path / "package")

    def compute_digest(subpackage, **sources):
        directory = tmp_path / "package" / subpackage
        directory.mkdir(parents=True, exist_ok=True)
        for module, source in sources.items():
            (directory / f"{module}.py").write_text(source)
        hashing._parse_module.cache_clear()
        hashing._index_source_files.cache_clear()
        return hashing.compute_code_digest.__wrapped__(f"package.{subpackage}.stage")

    return compute_digest


@pytest.mark.parametrize(
    "statement",
    [
        "from package.inner.helper import VALUE",
        "from package.inner import helper",
        "import package.inner.helper",
        "import os, package.inner.helper as helper",
        "from . import helper",
        "from .helper import VALUE",
        "from ..inner.helper import VALUE",
        "lazy import package.inner.helper",
        "def load():\n    from .helper import VALUE",
    ],
)
def test_digest_changes_with_an_imported_module_only(compute_stage_digest, statement):
    original = compute_stage_digest("inner", stage=statement, helper="VALUE = 1", unrelated="VALUE = 1")
    assert compute_stage_digest("inner", unrelated="VALUE = 2") == original
    assert compute_stage_digest("inner", helper="VALUE = 2") != original


@pytest.mark.parametrize(
    ("template", "is_ignored"),
    [
        ("raise InputError('TEXT')", True),
        ("raise ValueError(f'{path}: TEXT')", True),
        ("error = InputError(f'{path}: ' 'TEXT')", True),
        ("raise TEXT('message')", False),
        ("if value == 'TEXT': raise InputError('message')", False),
        ("line.split('TEXT')", False),
    ],
)
def test_reader_digest_ignores_only_error_messages(compute_stage_digest, template, is_ignored):
    def count_digests(subpackage):
        sources = [template.replace("TEXT", text) for text in ("old", "new")]
        return len({compute_stage_digest(subpackage, stage=source) for source in sources})

    assert count_digests("readers") == (1 if is_ignored else 2)
    assert count_digests("inner") == 2


@pytest.mark.parametrize("stage", ["simulate", "tune", "solve"])
def test_simulation_stages_do_not_depend_on_readers(stage):
    modules = hashing.list_module_dependencies(f"dgetlab.pipeline.stages.{stage}")
    assert "dgetlab.study.executor" in modules
    assert [module for module in modules if ".readers." in module] == []
