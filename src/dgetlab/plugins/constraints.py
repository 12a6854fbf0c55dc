"""Build the constraint, or other proximal term, that an objective's setting `constraint` describes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dgetlab.core.arrays import Floats
from dgetlab.core.credentials import restore_urls
from dgetlab.core.errors import InputError, error_context
from dgetlab.core.inspection import get_signature
from dgetlab.plugins.instantiation import instantiate_component
from dgetlab.plugins.loader import find_component
from dgetlab.problem.constraints import CONSTRAINTS


class ConstraintDescription(NamedTuple):
    name: str  # a key of CONSTRAINTS, or `file.py:Name`
    settings: dict[str, Any]


@dataclass(frozen=True)
class UserProximalMap:
    """A user-defined function of (x, step), bound to its keyword settings."""

    function: Callable[..., Floats]
    settings: dict[str, Any] = field(hash=False)

    def prox(self, x: Floats, step: float | Floats) -> Floats:
        return self.function(x, step, **self.settings)


def parse_constraint(value: object) -> ConstraintDescription:
    """Parse a name, or a mapping that holds one under `name`."""
    settings = dict(value) if isinstance(value, Mapping) else {"name": value}
    name = settings.pop("name", None)
    if not isinstance(name, str):
        raise InputError(
            f"`constraint` must be one of {', '.join(CONSTRAINTS)}, a file.py:Name, "
            f"or a mapping with one of those as its `name`, not {value!r}"
        )
    return ConstraintDescription(name, settings)


def build_constraint(value: object) -> Any:
    """Return an object with `prox(x, step)`. A user's name may refer to its class, or to a function of (x, step)."""
    name, settings = parse_constraint(value)
    definition = find_component("constraint", name, CONSTRAINTS)
    with error_context("constraint"):
        if isinstance(definition, type):
            return instantiate_component(definition, settings)
        if hasattr(definition, "prox"):
            for setting in settings:
                raise InputError(f"{name} is an instance, so it cannot take the setting {setting!r}")
            return definition
        try:
            get_signature(definition).bind(None, None, **settings)
        except TypeError as error:
            raise InputError(
                f"{name} cannot be called with (x, step) and the settings {settings}: {error}"
            ) from None
        return UserProximalMap(definition, restore_urls(settings))
