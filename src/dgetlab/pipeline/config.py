"""The top level of a config. It includes the paper's sections, so it belongs to a layer above `papers`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pydantic
from pydantic_core import to_jsonable_python
lazy from snakemake.utils import update_config

from dgetlab.config.claims import ClaimConfig
from dgetlab.config.schema import Count, Section
from dgetlab.config.study import StudyConfig
from dgetlab.core import limits
from dgetlab.core.credentials import export_urls, redact_config
from dgetlab.core.errors import InputError, error_context, get_choice
from dgetlab.core.validation import format_validation_error
from dgetlab.papers.dget.config import FiguresConfig, TheoryConfig
from dgetlab.pipeline.config_file import (
    IncludedStudy,
    read_config_file,
    read_included_studies,
    resolve_include_paths,
)
from dgetlab.report.labels import LabelFormatter
from dgetlab.report.palette import assign_palette_indices
from dgetlab.results.style import Style
from dgetlab.study.expansion import expand_datasets, expand_study
from dgetlab.study.study import Study, list_labels
from dgetlab.study.validation import validate_claim, validate_start, validate_study
lazy from dgetlab.report.style import serialize_rc_params


class Config(Section):
    """The schema of a config file, after its includes are merged."""

    studies: list[StudyConfig]
    mirrors: list[str] = ["../shared/data"]
    runs_per_job: Count = 8
    style: Style = Style()
    theory: TheoryConfig | None = None
    claims: list[ClaimConfig] = []
    dget: FiguresConfig | None = None

    @pydantic.model_validator(mode="after")
    def _validate_study_names(self) -> Self:
        first_indices: dict[str, int] = {}  # by lower-case name, because a file system may ignore case
        for index, study in enumerate(self.studies):
            first_index = first_indices.setdefault(study.name.lower(), index)
            if first_index != index:
                raise ValueError(
                    f"studies[{first_index}] and studies[{index}] have the same name, {study.name!r}, "
                    "apart from case; each study needs its own output directory"
                )
        return self


@dataclass(frozen=True)
class ResolvedConfig:
    """A `Config` whose studies are expanded, and whose references to files and labels are validated."""

    studies: list[Study]
    mirrors: list[str]
    runs_per_job: int
    style: Style
    theory: TheoryConfig | None
    claims: list[ClaimConfig]
    dget: FiguresConfig | None

    @property
    def studies_by_name(self) -> dict[str, Study]:
        return {study.name: study for study in self.studies}

    def resolve_style(self, study: Study | None = None) -> Style:
        """Return a self-contained style, with the palette indices of `study` and the content of any style sheet."""
        style = self.style.merge(study.config.style) if study else self.style
        labels = list_labels(study.methods) if study else []
        palette_indices = {label: self._palette_indices[label] for label in labels}
        rc_params = {}
        if style.matplotlib or style.font or style.colours or style.markers or Path("matplotlibrc").is_file():
            rc_params = serialize_rc_params(style)
        method_names = _list_method_names([study] if study else self.studies)
        return style.model_copy(
            update={
                "colours": {name: colour for name, colour in style.colours.items() if name in method_names},
                "markers": {name: marker for name, marker in style.markers.items() if name in method_names},
                "places": palette_indices | style.places,
                "matplotlib": rc_params,
            }
        )

    def build_curve_style(self, study: Study) -> Style:
        """Return the study's style, in which each curve has the colour and the marker of its method."""
        style = self.resolve_style(study)
        keys = ("colours", "markers", "places")
        return style.model_copy(update={key: _extend_to_curves(getattr(style, key), study) for key in keys})

    def build_standalone_config(self, study: Study) -> dict[str, Any]:
        """Return a raw config of `study` and of the claims that read no other study."""
        claims = [
            claim.model_dump(exclude_unset=True)
            for claim in self.claims
            if set(claim.studies) == {study.name}
        ]
        style = self.resolve_style(study).model_dump(exclude_defaults=True)
        raw_study = {key: value for key, value in study.raw_config.items() if key != "style"}
        return {"studies": [to_jsonable_python(raw_study)], "claims": claims, "style": style}

    @cached_property
    def _palette_indices(self) -> dict[str, int]:
        return assign_palette_indices(list_labels(study.methods) for study in self.studies)


def load_config(
    overrides: Mapping[str, Any], files: Sequence[Path], default: Path
) -> tuple[ResolvedConfig, bool]:
    """Read, merge, validate and resolve a config. One with its own studies inherits nothing from `default`.

    The credentials in its URLs are moved to the environment, from which the jobs read them.

    Args:
        overrides: Keys that take precedence over the files.
        files: Config files, merged in order. They are read again because Snakemake reads 1e-3 as a string.
        default: The paper's config file.

    Returns:
        The config, and whether its studies are the paper's.
    """
    raw_config: dict[str, Any] = {}
    for layer in (*map(_read_layer, files), resolve_include_paths(overrides, Path())):
        update_config(raw_config, layer)
    paper_config = _read_layer(default)
    if raw_config.keys().isdisjoint(("studies", "include")):
        raw_config = paper_config | raw_config
        files = [default]
    included = read_included_studies(raw_config, files)
    included_studies = [study.raw_study for study in included]
    # The paper's included files are read only if needed, so that `make tune` can replace an invalid one.
    is_paper = raw_config.get("studies") == paper_config["studies"] and included_studies == [
        study.raw_study for study in read_included_studies(paper_config, [default])
    ]
    raw_config.pop("include", None)
    if included and isinstance(direct_studies := raw_config.get("studies", []), list):
        raw_config["studies"] = [*direct_studies, *included_studies]
    redacted_config, urls = redact_config(raw_config)
    export_urls(urls)
    try:
        return _resolve_config(Config.model_validate(redacted_config), redacted_config["studies"]), is_paper
    except pydantic.ValidationError as error:
        message = format_validation_error(error, redacted_config)
    except InputError as error:
        message = str(error)
    raise InputError(_name_included_files(message, redacted_config, included))


def _resolve_config(config: Config, raw_studies: Sequence[Mapping[str, Any]]) -> ResolvedConfig:
    studies = []
    for index, (study_config, raw_study) in enumerate(zip(config.studies, raw_studies, strict=True)):
        key = f"studies[{index}]"
        studies.append(expand_study(study_config, raw_study, key))
        with error_context(key):
            validate_study(studies[-1])
            validate_start(studies[-1], [other.name for other in config.studies])
    limits.check_limit(limits.MAX_RUNS, sum(study.run_count for study in studies), "runs")
    theory = config.theory
    if theory:
        theory = theory.model_copy(update={"datasets": expand_datasets(theory.datasets, "theory.datasets")})
    resolved_config = ResolvedConfig(
        studies=studies,
        mirrors=config.mirrors,
        runs_per_job=config.runs_per_job,
        style=config.style,
        theory=theory,
        claims=config.claims,
        dget=config.dget,
    )
    for index, claim in enumerate(config.claims):
        with error_context(f"claims[{index}]"):
            validate_claim(claim, resolved_config.studies_by_name)
    if config.dget:
        config.dget.validate_study_references(resolved_config.studies_by_name)
    _validate_style(config.style, studies)
    for study in studies:
        _validate_style(study.config.style, [study])
    return resolved_config


def _validate_style(style: Style, studies: Sequence[Study]) -> None:
    for name in style.colours | style.markers:
        get_choice("method under style", name, dict.fromkeys(_list_method_names(studies)))


def _list_method_names(studies: Sequence[Study]) -> list[str]:
    """Return the methods' labels, and the display names that figures show for them."""
    labels = [label for study in studies for label in list_labels(study.methods)]
    coordinates = {label: coordinate for study in studies for label, coordinate in study.coordinates.items()}
    return [*labels, *map(LabelFormatter(coordinates=coordinates).format_method, labels)]


def _extend_to_curves[T](values_by_label: dict[str, T], study: Study) -> dict[str, T]:
    """Give each curve that has no entry in `values_by_label` the value of its method."""
    inherited_values = {
        curve.label: values_by_label[curve.method.label]
        for curve in study.curves
        if curve.method.label in values_by_label
    }
    return inherited_values | values_by_label


def _read_layer(file: Path) -> dict[str, Any]:
    return resolve_include_paths(read_config_file(Path(file)), Path(file).parent)


def _name_included_files(
    message: str, raw_config: Mapping[str, Any], included: Sequence[IncludedStudy]
) -> str:
    """Replace each index of an included study in `message` with its file and its index in that file."""

    def locate_study(match: re.Match[str]) -> str:
        index = int(match[1]) - len(raw_config["studies"]) + len(included)
        return match[0] if index < 0 else f"{included[index].file}: studies[{included[index].study_index}]"

    return re.sub(r"^studies\[(\d+)\]", locate_study, message, flags=re.MULTILINE)
