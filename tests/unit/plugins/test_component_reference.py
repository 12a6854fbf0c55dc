"""The syntax of a component's name."""

import pytest

from dgetlab.plugins.reference import ComponentRef


@pytest.mark.parametrize(
    ("text", "location", "name", "is_user_defined", "is_file"),
    [
        ("PSGD", None, "PSGD", False, False),
        ("mine.py:Mine", "mine.py", "Mine", True, True),
        (r"C:\code\mine.py:Mine", r"C:\code\mine.py", "Mine", True, True),
        ("package.module:Mine", "package.module", "Mine", True, False),
        ("dgetlab.released:DGET", "dgetlab.released", "DGET", False, False),
    ],
)
def test_reference_splits_at_the_last_colon(text, location, name, is_user_defined, is_file):
    reference = ComponentRef.parse(text)
    assert reference == (location, name)
    assert reference.is_builtin == (location is None)
    assert reference.is_qualified_name == (location is not None)
    assert reference.is_user_defined == is_user_defined
    assert reference.is_file == is_file
    assert str(reference) == text


@pytest.mark.parametrize("text", ["https://example.org/a.svm", r"C:\data\a.svm", "data/run:1", "mine.py:"])
def test_urls_and_paths_are_not_qualified_names(text):
    assert not ComponentRef.parse(text).is_qualified_name
