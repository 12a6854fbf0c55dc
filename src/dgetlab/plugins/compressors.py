"""Build the compressors that a method's settings describe."""

import re
from collections.abc import Mapping
from typing import Any

import pydantic

from dgetlab.core.errors import InputError
from dgetlab.core.inspection import get_signature
from dgetlab.network.compressors import COMPRESSORS, Compressor, parse_compressor
from dgetlab.plugins.instantiation import instantiate_component
from dgetlab.plugins.loader import find_component
from dgetlab.plugins.reference import ComponentRef


def build_compressors(method_class: type, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return `settings` with each description of a compressor replaced by an instance."""
    built_settings = dict(settings)
    for name, value in settings.items():
        if reference := _get_reference(method_class, name, value):
            options = {key: value[key] for key in value if key != "name"} if isinstance(value, dict) else {}
            built_settings[name] = instantiate_component(find_component("compressor", reference, {}), options)
        elif isinstance(value, dict | str) and _expects_compressor(method_class, name):
            built_settings[name] = _build_builtin_compressor(name, value)
    return built_settings


def find_compressor_references(method_class: type, settings: Mapping[str, Any]) -> set[str]:
    """Return the `file.py:Class` of each user-defined compressor in one candidate's `settings`."""
    references = (_get_reference(method_class, name, value) for name, value in settings.items())
    return {reference for reference in references if reference}


def _get_reference(method_class: type, name: str, value: object) -> str | None:
    reference = value.get("name") if isinstance(value, dict) else value
    if not isinstance(reference, str) or ComponentRef.parse(reference).is_builtin:
        return None
    return reference if name == "compressor" or _expects_compressor(method_class, name) else None


def _expects_compressor(method_class: type, name: str) -> bool:
    """Return whether the setting is annotated as a `Compressor`, or is `compressor` and not annotated as data."""
    parameter = get_signature(method_class).parameters.get(name)
    annotation = str(parameter.annotation) if parameter else ""  # a string, because it may be postponed
    if re.search(r"\b(dict|Mapping|str|Literal)\b", annotation):
        return False
    return name == "compressor" or bool(re.search(r"Compressor\b", annotation))


def _build_builtin_compressor(name: str, description: dict[str, Any] | str) -> Compressor:
    if isinstance(description, str) or len(description) != 1:
        raise InputError(
            f"{name} must be file.py:Class, or one of {', '.join(COMPRESSORS)} with its size, such as "
            f"{{top_k: 12}}, not {description!r}"
        )
    try:
        return parse_compressor(description)
    except pydantic.ValidationError:
        raise InputError(f"the size in {name}: {description} must be a positive integer") from None
