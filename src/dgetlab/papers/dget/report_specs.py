"""The arguments of the jobs that write the paper's figures, its theory notebook and its part of the claims page."""

from dgetlab.cache.hashing import Spec
from dgetlab.cache.jobs import JobArguments
from dgetlab.results.style import Style


class StyleArguments(JobArguments):
    """The arguments of a job that draws figures which belong to no study."""

    style: Style


class ProtocolFigureArguments(JobArguments):
    methods: list[str]
    draws_accuracy: bool  # whether the outputs end with the two charts of cost against 1/ε


class CheckTheoryArguments(JobArguments):
    notebook: str  # its source, in Jupytext's percent format
    claims_page: str | None  # the URL of the claims page, relative to the notebook


class ProtocolFiles(Spec):
    """The studies behind one protocol's figures, and the figures' paths without a suffix."""

    samples_study: str
    rounds_study: str
    stems: list[str]
    accuracy_stems: list[str]  # samples and rounds against 1/ε; empty unless tuned for each target


class PublishedFiles(Spec):
    """The outputs of the `simulate_published` jobs, and the paths of their figures without a suffix."""

    curves: list[str]
    stems: list[str]
    ablation_curves: list[str]
    ablation_stem: str


class PageSpec(Spec):
    """The parts of the claims page that concern this paper."""

    style: Style
    published: PublishedFiles | None
    figure3_stem: str
    methods: list[str]
    protocols: list[ProtocolFiles]
    heterogeneous_study: str | None

    @property
    def curve_files(self) -> list[str]:
        return [*self.published.curves, *self.published.ablation_curves] if self.published else []

    @property
    def study_names(self) -> list[str]:
        names = [name for files in self.protocols for name in (files.samples_study, files.rounds_study)]
        return [*names, self.heterogeneous_study] if self.heterogeneous_study else names
