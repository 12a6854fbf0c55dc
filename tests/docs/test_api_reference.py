"""The list of public names in docs/api.md."""

import pytest
from api_reference import find_heading


def test_most_specific_heading_applies():
    assert find_heading("dgetlab.results.results") == "Stored results"
    assert find_heading("dgetlab.results.style") == "Figures and packs"


def test_module_without_a_heading_is_rejected():
    with pytest.raises(KeyError, match="HEADINGS has no entry"):
        find_heading("dgetlab.unlisted.module")
