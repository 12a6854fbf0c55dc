"""The entries of a study's lists: data sets, partitions, objectives, problems, metrics and methods."""

import re
from typing import Annotated, Any, ClassVar, Self

import pydantic
from pydantic import Field

from dgetlab.config.schema import Count, FiniteFloat, Label, PositiveFloat, Section, Seed
from dgetlab.config.sweeps import check_swept_values, is_swept
from dgetlab.core.errors import get_choice
from dgetlab.data.partition import SCHEMES
from dgetlab.data.readers.formats import ReaderOptions
from dgetlab.plugins.reference import ComponentRef
from dgetlab.results.specs import GIVEN_PARTITION, REPLICATED_PARTITION

SYNTHETIC_OPTIONS = ("rows", "features", "seed")
DIRICHLET_OPTIONS: dict[str, pydantic.TypeAdapter[Any]] = {
    "alpha": pydantic.TypeAdapter(PositiveFloat | None),
    "equal": pydantic.TypeAdapter(bool),
}
DETERMINISTIC_PARTITIONS = ("contiguous", "sorted", GIVEN_PARTITION, REPLICATED_PARTITION)
Checksum = Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$"), pydantic.AfterValidator(str.lower)]


class EntryConfig(Section):
    """One entry of a list that a study sweeps. Its `label` is for display, and is part of no cache key."""

    shorthand_key: ClassVar[str] = "name"
    label: Label | None = None

    @property
    def full_name(self) -> str:
        return str(getattr(self, self.shorthand_key))

    @property
    def short_name(self) -> str:
        """The name without a directory, file or module."""
        return re.split(r"[/\\]", ComponentRef.parse(self.full_name).name)[-1]

    @property
    def effective_label(self) -> str:
        """`label`, which every entry of an expanded study has, or else `short_name`."""
        return self.label or self.short_name

    @property
    def is_builtin(self) -> bool:
        """Whether the name is neither `file.py:Name` nor `module:Name`."""
        return ComponentRef.parse(self.full_name).is_builtin

    def get_options(self) -> dict[str, Any]:
        """Return the settings that differ from their defaults, without the name and the label."""
        return self.model_dump(exclude={"label", self.shorthand_key}, exclude_defaults=True)


class SourceConfig(EntryConfig):
    """A built-in data set, a file, a directory, a URL or a loader. `study.sources` determines which."""

    name: str
    sha256: Checksum | None = None
    labels: SourceConfig | None = None  # the second file of an IDX pair

    @property
    def is_url(self) -> bool:
        return self.name.startswith(("http://", "https://"))

    @pydantic.model_validator(mode="after")
    def _validate_source(self) -> Self:
        if self.is_url and not self.sha256:
            raise ValueError("a data set given by URL needs its `sha256`")
        if self.labels and (self.labels.label or self.labels.labels):
            raise ValueError("`labels` takes only `name` and `sha256`")
        return self


class DatasetConfig(SourceConfig, ReaderOptions):
    model_config = pydantic.ConfigDict(frozen=True)
    test: SourceConfig | None = None
    normalize: bool = False
    intercept: bool = False
    scale: PositiveFloat = 1.0
    validation: Annotated[FiniteFloat, Field(ge=0, lt=1)] | None = None  # the fraction of rows to hold out
    rows: Count | None = None
    features: Count | None = None
    seed: Seed | None = None
    arguments: dict[str, Any] = {}  # of a user-defined loader

    @property
    def reader_options(self) -> dict[str, Any]:
        """The options of the file readers that the config sets."""
        return self.model_dump(include=set(ReaderOptions.model_fields), exclude_unset=True)

    @property
    def synthetic_options(self) -> dict[str, int]:
        return self.model_dump(include=set(SYNTHETIC_OPTIONS), exclude_none=True)

    @pydantic.model_validator(mode="after")
    def _validate_options(self) -> Self:
        if self.name != "synthetic" and self.synthetic_options:
            raise ValueError("rows, features and seed are settings of the synthetic data set only")
        if self.test and self.test.label:
            raise ValueError("`test` takes no `label`; give it to the data set")
        return self


class PartitionConfig(EntryConfig):
    model_config = pydantic.ConfigDict(extra="allow")  # for the settings of a user-defined function
    name: str
    # For a user-defined function, `alpha` and `equal` have neither the types nor the defaults of dirichlet's.
    alpha: Any = None
    seed: Seed | None = None
    equal: Any = False

    def get_options(self) -> dict[str, Any]:
        if self.is_builtin:
            return super().get_options()
        return self.model_dump(include=set(DIRICHLET_OPTIONS), exclude_unset=True) | super().get_options()

    @pydantic.field_validator(*DIRICHLET_OPTIONS)
    @classmethod
    def _validate_dirichlet_option(cls, value: object, info: pydantic.ValidationInfo) -> object:
        if not ComponentRef.parse(info.data.get("name", "")).is_builtin:
            return value
        return DIRICHLET_OPTIONS[str(info.field_name)].validate_python(value)

    @pydantic.model_validator(mode="after")
    def _validate_builtin_options(self) -> Self:
        if not self.is_builtin:
            return self
        get_choice(
            "partition",
            self.name,
            dict.fromkeys([*SCHEMES, REPLICATED_PARTITION, GIVEN_PARTITION]),
            alternative="your own as file.py:function",
        )
        for key in self.model_extra or {}:
            raise ValueError(f"unknown key {key!r}; choose from {', '.join(self.list_keys())}")
        if self.model_fields_set.intersection(DIRICHLET_OPTIONS) and self.name != "dirichlet":
            raise ValueError("alpha and equal are settings of the dirichlet partition only")
        if self.seed is not None and self.name in DETERMINISTIC_PARTITIONS:
            raise ValueError(f"the partition {self.name} is not random, so it takes no `seed`")
        return self


class ObjectiveConfig(EntryConfig):
    model_config = pydantic.ConfigDict(extra="allow")
    name: str


class ProblemConfig(EntryConfig):
    """A function of each node that needs no rows."""

    model_config = pydantic.ConfigDict(extra="allow")
    name: str


class MetricConfig(EntryConfig):
    model_config = pydantic.ConfigDict(extra="allow")
    name: str


class MethodConfig(EntryConfig):
    model_config = pydantic.ConfigDict(extra="allow")
    shorthand_key = "method"
    method: str

    @property
    def swept_settings(self) -> dict[str, list[Any]]:
        """The values of each setting that is given as `{each: [...]}`."""
        return {name: value["each"] for name, value in self.get_options().items() if is_swept(value)}

    @pydantic.model_validator(mode="after")
    def _validate_swept_settings(self) -> Self:
        for name, values in self.swept_settings.items():
            check_swept_values(name, values)
        return self
