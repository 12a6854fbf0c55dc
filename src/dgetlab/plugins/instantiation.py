"""Instantiate a component from the settings that a config gives it."""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any

import pydantic
from pydantic.dataclasses import is_pydantic_dataclass

from dgetlab.core.credentials import restore_urls
from dgetlab.core.errors import InputError, get_choice
from dgetlab.core.inspection import get_signature
from dgetlab.core.validation import format_validation_error

# The annotations that are enforced. The keys are strings, because annotations may be postponed.
SCALAR_TYPES = {inspect.formatannotation(hint): hint for hint in (int, float, bool, int | None, float | None)}
NUMERIC_SETTINGS = ("step", "batch", "decay")


def instantiate_component(factory: Any, settings: Mapping[str, Any]) -> Any:
    """Return `factory(**settings)`, after validating the settings' names and their annotated scalar types.

    Args:
        factory: A class, or a function that returns the component.
        settings: Keyword arguments. Redacted URLs in them are restored.
    """
    try:
        arguments = _validate_arguments(factory, restore_urls(dict(settings)))
        instance = factory(**arguments)
    except pydantic.ValidationError as error:
        first_message = format_validation_error(error, dict(settings)).splitlines()[0]
        raise InputError(f"{factory.__name__}: {first_message}") from None
    for name, value in settings.items():
        # pydantic parses a numeric string, but tuning and the stored settings would keep the string.
        validated_value = getattr(instance, name, None) if is_pydantic_dataclass(factory) else arguments[name]
        if isinstance(value, str) and isinstance(validated_value, int | float):
            raise InputError(
                f"{name} of {factory.__name__} cannot be the string {value!r}; remove the quotes"
            )
    return instance


def get_scalar_defaults(component: Any) -> dict[str, Any]:
    """Return a factory's default settings, or an instance's attributes, that are nonzero numbers or strings."""
    return {name: value for name, value in get_all_scalar_defaults(component).items() if value}


def get_all_scalar_defaults(component: Any) -> dict[str, Any]:
    """As `get_scalar_defaults`, but including the values 0, False and None."""
    if callable(component):
        defaults = {
            name: parameter.default for name, parameter in get_signature(component).parameters.items()
        }
    else:
        defaults = vars(component)
    return {name: value for name, value in defaults.items() if value is None or _is_scalar_or_tuple(value)}


def _validate_arguments(factory: Any, settings: dict[str, Any]) -> dict[str, Any]:
    signature = get_signature(factory)
    parameters = signature.parameters
    accepts_any_keyword = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    arguments = {}
    for name, value in settings.items():
        if not accepts_any_keyword:
            get_choice(f"setting of {factory.__name__}", name, parameters)
        if isinstance(value, bool) and name in NUMERIC_SETTINGS:
            raise InputError(f"{name} must be a number, not {value}")
        hint = parameters[name].annotation if name in parameters else None
        scalar_type = SCALAR_TYPES.get(hint if isinstance(hint, str) else inspect.formatannotation(hint))
        arguments[name] = (
            _get_adapter(scalar_type).validate_python({name: value})[name] if scalar_type else value
        )
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(f"{factory.__name__} is {error}") from None
    return arguments


@cache
def _get_adapter(value_type: Any) -> pydantic.TypeAdapter[dict[str, Any]]:
    """Validate a value inside a mapping, so that the error names its key."""
    return pydantic.TypeAdapter(dict[str, value_type])


def _is_scalar_or_tuple(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_scalar_or_tuple, value))
    return isinstance(value, int | float | str)
