"""Fingerprint and copy a function together with the globals and closure variables that it reads.

Numba freezes those values at compile time, so a changed value needs a new function object and a new compilation.
"""

import sys
from collections.abc import Callable, Hashable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.ccallback import CFunc
from numba.core.typing.templates import AbstractTemplate, builtin_registry
from numba.extending import is_jitted, overload
from numba.np.ufunc.dufunc import DUFunc

from dgetlab.core.inspection import resolve_lazy_import

# Numba has its own implementations of these packages' functions, which read no global variable of a user.
LIBRARY_PACKAGES = sys.stdlib_module_names | {"dgetlab", "numba", "numpy", "scipy"}


def get_referenced_names(function: Callable[..., object]) -> list[str]:
    """Return the sorted names of all globals and attributes in the code of `function`, including nested code."""

    def iterate_names(code: CodeType) -> Iterator[str]:
        yield from code.co_names
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from iterate_names(constant)

    return sorted(set(iterate_names(function.__code__)))


def compute_fingerprint(
    value: object, attributes: tuple[str, ...] = (), parent_ids: tuple[int, ...] = ()
) -> Hashable:
    """Return a key that changes with `value` and, for a function, with every non-local value that it reads.

    Args:
        value: Any object.
        attributes: The names that may be read from `value` if it is a module.
        parent_ids: The ids of the enclosing values, to detect cycles.
    """
    value = _get_python_function(resolve_lazy_import(value))
    if id(value) in parent_ids:
        return None
    parent_ids = (*parent_ids, id(value))
    if isinstance(value, FunctionType):
        names = tuple(get_referenced_names(value))
        dependencies = [value.__globals__.get(name) for name in names]
        dependencies += [*_get_closure_values(value), value.__defaults__]
        dependencies += [template._overload_func for template in _find_overloads(value)]
        return value.__code__, tuple(compute_fingerprint(item, names, parent_ids) for item in dependencies)
    if isinstance(value, ModuleType):
        return tuple(
            compute_fingerprint(vars(value).get(name), attributes, parent_ids) for name in attributes
        )
    if isinstance(value, tuple):
        return tuple(compute_fingerprint(item, attributes, parent_ids) for item in value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    return repr(value)


def copy_with_helpers(function: Callable[..., object]) -> FunctionType:
    """Return an uncompiled copy of `function` that calls uncompiled copies of the user's helper functions."""
    return _HelperCopier().copy_function(_get_python_function(function))


class _HelperCopier:
    """Copies each helper once, so that a recursive helper calls its own copy."""

    def __init__(self) -> None:
        self._copies: dict[object, object] = {}

    def copy_function(self, function: FunctionType, helper: object = None) -> FunctionType:
        """Copy a Python function. `helper` is that function or its compiled wrapper, as its callers refer to it."""
        namespace = dict(function.__globals__)
        cells = tuple(CellType() for _ in function.__closure__ or ())
        duplicate = FunctionType(
            function.__code__, namespace, function.__name__, function.__defaults__, cells
        )
        if helper is not None:
            is_compiled = helper is not function
            self._copies[helper] = numba.njit(error_model="numpy")(duplicate) if is_compiled else duplicate
        names = get_referenced_names(function)
        for name in namespace.keys() & names:
            namespace[name] = self._copy_value(namespace[name], names)
        for cell, value in zip(cells, _get_closure_values(function), strict=True):
            cell.cell_contents = self._copy_value(value, names)
        return duplicate

    def _copy_value(
        self, value: object, attributes: list[str], parents: tuple[ModuleType, ...] = ()
    ) -> object:
        value = resolve_lazy_import(value)
        if isinstance(value, ModuleType):
            return self._copy_module(value, attributes, parents)
        function = _get_python_function(value)
        if not isinstance(function, FunctionType) or _is_library(function.__module__):
            return value
        if value not in self._copies:
            duplicate = self.copy_function(function, value)
            for template in _find_overloads(value):
                register = overload(duplicate, template._jit_options, strict=template._strict)
                register(self.copy_function(template._overload_func))
        return self._copies[value]

    def _copy_module(
        self, module: ModuleType, attributes: list[str], parents: tuple[ModuleType, ...]
    ) -> ModuleType:
        if _is_library(module.__name__) or module in parents:
            return module
        duplicate = ModuleType(module.__name__)
        vars(duplicate).update(vars(module))
        for name in vars(module).keys() & attributes:
            setattr(duplicate, name, self._copy_value(vars(module)[name], attributes, (*parents, module)))
        return duplicate


def _get_python_function(value: Any) -> Any:
    """Return the function that `njit`, `vectorize` or `cfunc` wraps, and any other value unchanged."""
    if is_jitted(value):
        return value.py_func
    return value.__wrapped__ if isinstance(value, DUFunc | CFunc) else value


def _find_overloads(function: object) -> list[type[AbstractTemplate]]:
    """Return the templates that `overload` or `register_jitable` has registered for a user's function."""
    if _is_library(function.__module__):
        return []
    function_types = [numba_type for key, numba_type in builtin_registry.globals if key is function]
    templates = [template for numba_type in function_types for template in numba_type.templates]
    return [template for template in templates if hasattr(template, "_overload_func")]


def _is_library(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] in LIBRARY_PACKAGES


def _get_closure_values(function: FunctionType) -> list[object]:
    return [cell.cell_contents for cell in function.__closure__ or ()]
