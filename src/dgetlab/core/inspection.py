"""Introspection of user code, which may have deferred annotations, lazy imports and slots."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from types import LazyImportType
from typing import Any


def get_signature(function: Callable[..., object]) -> inspect.Signature:
    """Return the signature of `function`. An annotation with an undefined name becomes a `ForwardRef`."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def resolve_lazy_import(value: object) -> Any:
    """Return a value of a module's `__dict__`, importing it first if it is the proxy of a `lazy import`."""
    return value.resolve() if isinstance(value, LazyImportType) else value


def get_attributes(instance: object) -> dict[str, Any]:
    """Return the attributes of `instance` by name, from both its `__dict__` and its slots."""
    state: Any = object.__getstate__(instance)
    dict_attributes, slot_attributes = state if isinstance(state, tuple) else (state, None)
    return (dict_attributes or {}) | (slot_attributes or {})
