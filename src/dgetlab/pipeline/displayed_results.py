"""Results that a notebook displays as their report."""

import html
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Self

from dgetlab.results.results import Results
lazy from dgetlab.report.pages.study import PAGE_FILE, write_report

FRAME_STYLE = "width: 100%; height: 80vh; min-height: 600px; border: 0"
# Without it, a link to a section would resolve against the notebook's URL.
BASE_ELEMENT = '<base href="about:srcdoc">'


class DisplayedResults(Results):
    """The page is built when it is first displayed, from these results and not from the study's directory."""

    @classmethod
    def from_results(cls, results: Results) -> Self:
        """Return `results` as an instance of this class, with all that they have computed."""
        displayed = cls(results.traces, results.record)
        vars(displayed).update(vars(results))
        return displayed

    def __repr__(self) -> str:
        return f"<Results of the study {self.study_record.study.name!r}: {len(self.study_record.runs)} runs>"

    def _repr_html_(self) -> str:
        """Return the page in a frame, which keeps its styles and scripts apart from the notebook's."""
        page = self._page.replace("<title>", f"{BASE_ELEMENT}<title>", 1)
        return f'<iframe title="{html.escape(self.label)}" style="{FRAME_STYLE}" srcdoc="{html.escape(page)}"></iframe>'

    @cached_property
    def _page(self) -> str:
        with tempfile.TemporaryDirectory() as directory:
            write_report(self, Path(directory), writes_figures=False)
            return Path(directory, PAGE_FILE).read_text("utf-8")
