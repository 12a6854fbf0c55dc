"""The config's sections on this paper: `dget` and `theory`."""

from collections.abc import Mapping

import pydantic

from dgetlab.config.entries import DatasetConfig
from dgetlab.config.schema import OneOrMore, Section
from dgetlab.core.errors import InputError, get_choice
from dgetlab.study.study import Study


class ProtocolConfig(Section):
    """One way to run the paper's experiments: the studies behind its sample and round panels."""

    samples: str
    rounds: str
    folder: str = pydantic.Field("", pattern=r"^\w*$")  # the subdirectory of its figures


class FiguresConfig(Section):
    """The section `dget`: which figures to draw, and from which studies."""

    methods: OneOrMore[str]
    protocols: OneOrMore[ProtocolConfig]
    heterogeneous: str | None = None  # the study whose rows are sorted by label
    published: bool = False  # reproduce the printed figures, on a9a and w8a

    def validate_study_references(self, studies: Mapping[str, Study]) -> None:
        """Raise an InputError if an output directory is shared, or a study or method is not in `studies`."""
        self._validate_directories()
        for name in (name for protocol in self.protocols for name in (protocol.samples, protocol.rounds)):
            study = get_choice("study under dget", name, studies)
            methods = {method.effective_label: method for method in study.methods}
            for label in self.methods:
                get_choice(f"method of the study {name} under dget", label, methods)
        if self.heterogeneous:
            get_choice("study under dget", self.heterogeneous, studies)

    def _validate_directories(self) -> None:
        directories = [protocol.folder for protocol in self.protocols]
        for index, directory in enumerate(directories):
            if (first_index := directories.index(directory)) < index:
                raise InputError(
                    f"dget.protocols[{first_index}].folder and dget.protocols[{index}].folder are both "
                    f"{directory!r}; each of dget.protocols needs its own `folder`"
                )
        if self.published and "" in directories:
            raise InputError(
                f"dget.protocols[{directories.index('')}].folder is empty; dget.published writes figure1 to "
                "figure7 at the top level, so each of dget.protocols needs a `folder`"
            )


class TheoryConfig(Section):
    """The section `theory`: the data sets on which Corollary 1 is checked. The other checks use synthetic rows."""

    datasets: OneOrMore[DatasetConfig]
