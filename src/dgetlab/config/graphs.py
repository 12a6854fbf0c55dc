"""The entries of a study's graphs and weights."""

from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from dgetlab.config.entries import EntryConfig
from dgetlab.config.schema import Count, FiniteFloat, OneOrMore, PositiveFloat, Section, Seed
from dgetlab.network.readers.graphs import GraphFormat
from dgetlab.plugins.reference import ComponentRef


def _check_name(value: str | dict[str, Any]) -> str | dict[str, Any]:
    if isinstance(value, dict) and not isinstance(value.get("name"), str):
        raise ValueError(f"expected a name, or a mapping with `name` and its settings, not {value}")
    return value


# A built-in name or `file.py:Name`, alone or in a mapping with its settings.
NamedComponent = Annotated[str | dict[str, Any], AfterValidator(_check_name)]


class ByzantineConfig(Section):
    nodes: Seed | list[Seed]  # their number or their indices
    attack: NamedComponent = "sign_flip"


class GraphConfig(EntryConfig):
    name: OneOrMore[str]  # several names are a periodic sequence of graphs
    p: Annotated[PositiveFloat, Field(le=1)] | None = None
    radius: PositiveFloat | None = None
    seed: Seed | None = None
    degree: Count | None = None
    eta: Annotated[PositiveFloat, Field(le=1)] | None = None
    arguments: dict[str, Any] = {}  # of a user-defined function
    order: Literal["cyclic", "random"] | None = None
    drop: Annotated[float, Field(ge=0, lt=1)] = 0.0
    burst: PositiveFloat | None = None
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    laziness: Annotated[FiniteFloat, Field(ge=0, lt=1)] | Literal["auto"] | None = None
    gossip: bool = False
    delay: Seed | list[Seed] = 0
    noise: Annotated[FiniteFloat, Field(ge=0)] = 0.0
    byzantine: ByzantineConfig | None = None
    aggregator: NamedComponent = "mean"
    weighted: bool = False  # the files hold mixing matrices
    directed: bool | None = None
    format: GraphFormat | None = None
    header: bool | None = None

    @property
    def full_name(self) -> str:
        return " + ".join(self.name)

    @property
    def short_name(self) -> str:
        return " + ".join(self.short_names)

    @property
    def short_names(self) -> list[str]:
        file_names = [PurePath(name).name for name in self.name]
        references = map(ComponentRef.parse, file_names)
        return [reference.name if reference.is_qualified_name else str(reference) for reference in references]

    def get_options(self) -> dict[str, Any]:
        """Return the settings that differ from their defaults. The attack and the aggregator are flattened.

        For example, the keys `byzantine`, `attack` and `attack_scale` hold the nodes, the name and one setting.
        """
        options = super().get_options()
        components = {"aggregator": options.pop("aggregator")} if "aggregator" in options else {}
        if self.byzantine:
            options["byzantine"] = self.byzantine.nodes
            components = {"attack": self.byzantine.attack} | components
        for kind, component in components.items():
            settings = {"name": component} if isinstance(component, str) else component
            options |= {kind if key == "name" else f"{kind}_{key}": value for key, value in settings.items()}
        return options


class WeightsConfig(EntryConfig):
    name: str
