"""Traverse the values that a user's callable can read: attributes, closures, defaults and global variables."""

import dis
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from types import CodeType, FunctionType, GeneratorType, MethodType, ModuleType, SimpleNamespace
from typing import NamedTuple

from dgetlab.compiled.closures import get_referenced_names
from dgetlab.core.inspection import get_attributes, resolve_lazy_import

type Reference = tuple[
    str, object
]  # the name of a variable or attribute, and a value that it holds or contains
VARIABLE_OPCODES = ("LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_DEREF", "STORE_DEREF")


class VariableUses(NamedTuple):
    """The global and closure variables in a function's code."""

    names: frozenset[str]
    append_only_names: frozenset[str]  # those that occur only as `name.append` or `name.extend`


def find_references(root: object) -> Iterator[Reference]:
    """Yield `root` and every value that is reachable from it, without entering libraries' code and objects."""
    root_package = get_package_name(root)
    visited: dict[int, object] = {}
    pending: deque[Reference] = deque([("self", root)])
    while pending:
        name, value = pending.popleft()
        yield name, value
        if id(value) not in visited:
            visited[id(value)] = value
            pending.extend(_list_referents(name, value, root_package))


def get_package_name(value: object) -> str:
    """Return the top-level package that defines a module, function or class, or the class of an instance."""
    return _get_module_name(value).partition(".")[0]


def _get_module_name(value: object) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, FunctionType):
        return value.__globals__.get("__name__", "")
    return (value if isinstance(value, type) else type(value)).__module__


def _is_user_code(value: object, root_package: str) -> bool:
    package = get_package_name(value)
    if package == "dgetlab" or package in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    is_installed = "site-packages" in file or "dist-packages" in file
    return package in (root_package, "__main__") or not is_installed


def _list_referents(name: str, value: object, root_package: str) -> list[Reference]:
    referents: list[Reference] = []
    match value:
        case ModuleType():
            return []
        case dict():
            referents = [(name, item) for pair in list(value.items()) for item in pair]
        case list() | tuple() | set() | deque():
            referents = [(name, item) for item in list(value)]
        case MethodType():
            return [(name, value.__self__), (name, value.__func__)]
        case partial():
            return [(name, value.func), (name, value.args), (name, value.keywords)]
        case staticmethod() | classmethod():
            return [(name, value.__func__)]
        case property():
            return [(name, value.fget)]
        case SimpleNamespace():
            return list(vars(value).items())
        case GeneratorType(gi_frame=frame) if frame:
            return list(frame.f_locals.items())
    if not _is_user_code(value, root_package):
        wrapped = getattr(value, "__wrapped__", None) if callable(value) else None
        return referents if wrapped is None else [(name, wrapped)]
    if isinstance(value, FunctionType):
        return _list_function_referents(value, root_package)
    if isinstance(value, type):
        # Python adds special attributes such as `__slotnames__` to a class on first use.
        members = [(key, item) for key, item in vars(value).items() if callable(item) or key[:2] != "__"]
        return [*members, *((name, base) for base in value.__bases__)]
    return [*referents, (name, type(value)), *_list_instance_attributes(value)]


def _list_instance_attributes(instance: object) -> list[Reference]:
    return [
        (name, value)
        for name, value in get_attributes(instance).items()
        if not isinstance(getattr(type(instance), name, None), cached_property)
    ]


def _list_function_referents(function: FunctionType, root_package: str) -> list[Reference]:
    uses = _find_variable_uses(function.__code__)
    variables = {
        name: _resolve_import(function.__globals__[name])
        for name in sorted(uses.names & function.__globals__.keys())
    }
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable is not yet assigned
            variables[name] = cell.cell_contents
    # A list that is only appended to collects output, and cannot affect a return value.
    referents = [
        (name, value)
        for name, value in variables.items()
        if not (name in uses.append_only_names and type(value) is list)
    ]
    for module in variables.values():
        if isinstance(module, ModuleType) and _is_user_code(module, root_package):
            referents += [
                (name, _resolve_import(vars(module)[name]))
                for name in get_referenced_names(function)
                if name in vars(module)
            ]
    positional_names = function.__code__.co_varnames[: function.__code__.co_argcount]
    referents += zip(reversed(positional_names), reversed(function.__defaults__ or ()), strict=False)
    return [*referents, *(function.__kwdefaults__ or {}).items(), *vars(function).items()]


def _resolve_import(value: object) -> object:
    with suppress(ImportError):  # a `lazy import` that fails may never be used
        return resolve_lazy_import(value)
    return value


@lru_cache(maxsize=1024)
def _find_variable_uses(code: CodeType) -> VariableUses:
    names: set[str] = set()
    read_names: set[str] = set()
    for instruction, next_instruction in pairwise(dis.get_instructions(code)):
        if instruction.opname in VARIABLE_OPCODES:
            names.add(instruction.argval)
            is_append = next_instruction.opname == "LOAD_ATTR" and next_instruction.argval in (
                "append",
                "extend",
            )
            if not is_append:
                read_names.add(instruction.argval)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            nested_uses = _find_variable_uses(constant)
            names |= nested_uses.names
            read_names |= nested_uses.names - nested_uses.append_only_names
    return VariableUses(frozenset(names), frozenset(names - read_names))
