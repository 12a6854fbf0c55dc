"""Digests of a user's Python file that change only if its behaviour may change.

Comments, docstrings and formatting never count. The digest of one name also leaves out the file's *inert* statements
that this name cannot reach. An inert statement does nothing but bind names. Any statement that is not known to be
inert counts, and so does the whole file if its code can look up names dynamically.
"""

import ast
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from dgetlab.cache.hashing import NUMERICAL_LIBRARIES, PACKAGE_DIRECTORY, compute_digest, remove_docstrings

DOCSTRING_READERS = {"__doc__", "getdoc"}
REFLECTION_NAMES = {
    *("globals", "locals", "vars", "dir", "eval", "exec", "inspect", "gc", "modules", "import_module", "__import__"),
    *("__dict__", "__globals__", "__subclasses__", "__getattribute__", "_getframe", "f_globals", "resolve_name"),
}  # fmt: skip
# Importing one of these, or deriving a class from one of their classes, does not affect other code.
INERT_PACKAGES = {*sys.stdlib_module_names, *NUMERICAL_LIBRARIES, PACKAGE_DIRECTORY.name} - {"__future__"}
INERT_FUNCTIONS = {
    *("dataclasses.dataclass", "dataclasses.field", "functools.cache", "functools.cached_property"),
    *("functools.lru_cache", "functools.partial", "numba.jit", "numba.njit"),
    *("builtins.classmethod", "builtins.float", "builtins.property", "builtins.staticmethod"),
    *(f"dgetlab.{name}" for name in ("Needs", "Quantize", "RandomK", "TopK")),
}
INERT_EXPRESSIONS = (
    *(ast.Constant, ast.Name, ast.Attribute, ast.Tuple, ast.List, ast.Set, ast.Dict, ast.UnaryOp, ast.BinOp),
    *(ast.keyword, ast.operator, ast.unaryop, ast.expr_context),
)
MAIN_GUARD = ast.dump(ast.parse("__name__ == '__main__'", mode="eval").body)


class CodeDigest(NamedTuple):
    """The digest of the code in the file `path` that the top-level `name` depends on, or of all if `name` is ""."""

    path: str
    name: str
    digest: str | None  # None if the file cannot be read or parsed

    @classmethod
    def compute(cls, path: str, name: str = "") -> Self:
        """Return the digest of the file as it is now."""
        try:
            return cls(path, name, _compute_digest(Path(path).read_bytes(), name))
        except OSError, SyntaxError:
            return cls(path, name, None)

    def __str__(self) -> str:
        return f"{self.path}:{self.name}" if self.name else self.path

    def recompute(self) -> Self:
        """Return the digest of the same code as it is now."""
        return self.compute(self.path, self.name)

    def is_current(self) -> bool:
        """Return whether the file still holds the same code."""
        return self.recompute() == self


def list_imported_packages(path: str) -> set[str]:
    """Return the top-level packages that the import statements anywhere in the file `path` name."""
    modules = []
    with suppress(OSError, SyntaxError):
        for node in ast.walk(ast.parse(Path(path).read_bytes())):
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                modules.append(node.module)
    return {module.partition(".")[0] for module in modules}


@lru_cache(maxsize=256)
def _compute_digest(source: bytes, name: str) -> str:
    tree = ast.parse(source)
    if DOCSTRING_READERS.isdisjoint(_list_identifiers([tree])):
        remove_docstrings(tree)
    statements = _select_statements(tree.body, name) if name else tree.body
    return compute_digest(list(map(ast.dump, statements)))


def _select_statements(body: list[ast.stmt], name: str) -> list[ast.stmt]:
    """Return the statements of a module that may affect its attribute `name`."""
    body = [statement for statement in body if not _is_main_block(statement)]
    scope = _ModuleScope(body)
    selected = {statement for statement in body if not scope.is_inert(statement)}
    identifiers = {name, *_list_identifiers(selected)}
    while reached := [
        statement
        for statement in body
        if statement not in selected and not identifiers.isdisjoint(_list_bound_names(statement))
    ]:
        selected.update(reached)
        identifiers.update(_list_identifiers(reached))
    if not identifiers.isdisjoint(REFLECTION_NAMES):
        return body
    return [statement for statement in body if statement in selected]


def _is_main_block(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and not statement.orelse and ast.dump(statement.test) == MAIN_GUARD


def _list_identifiers(roots: Iterable[ast.AST]) -> Iterator[str]:
    """Yield every name, attribute, imported name and string in `roots`."""
    for root in roots:
        for node in ast.walk(root):
            for _, value in ast.iter_fields(node):
                items = value if isinstance(value, list) else [value]
                yield from (item for item in items if isinstance(item, str))


def _list_bound_names(statement: ast.stmt) -> list[str]:
    """Return the module-level names that `statement` may bind. For a compound statement, this is a superset."""
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return [alias.asname or alias.name.partition(".")[0] for alias in aliases]
        case ast.Assign() | ast.AnnAssign() | ast.Expr():
            names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
            return [node.id for node in names if isinstance(node.ctx, ast.Store)]
    return list(_list_identifiers([statement]))


class _ModuleScope:
    """Decides which top-level statements of one module are inert."""

    def __init__(self, body: list[ast.stmt]) -> None:
        self._binding_counts = Counter(name for statement in body for name in _list_bound_names(statement))
        self._imported_names: dict[str, str] = {}  # the qualified name, by the name that the import binds
        self._inert_classes: set[str] = set()
        for statement in body:
            self._add_imports(statement)
            if isinstance(statement, ast.ClassDef) and self._is_inert_base(statement):
                self._inert_classes.add(statement.name)

    def is_inert(self, statement: ast.stmt) -> bool:
        """Return whether executing `statement` is known to do nothing but bind names."""
        match statement:
            case ast.Pass() | ast.Expr(value=ast.Constant()):
                return True
            case ast.Import(names=aliases):
                return all(_is_in_inert_package(alias.name) for alias in aliases)
            case ast.ImportFrom(module=str(module), names=aliases, level=0):
                return _is_in_inert_package(module) and aliases[0].name != "*"
            case (
                ast.Assign(targets=[ast.Name()], value=value) | ast.AnnAssign(target=ast.Name(), value=value)
            ):
                return self._is_inert_expression(value)  # annotations are evaluated lazily
            case ast.FunctionDef(args=arguments, decorator_list=decorators):
                has_inert_defaults = all(map(self._is_inert_expression, _list_defaults(arguments)))
                return has_inert_defaults and all(map(self._is_inert_decorator, decorators))
            case ast.ClassDef(bases=bases, keywords=[], body=body, decorator_list=decorators):
                return (
                    all(map(self._is_known_base, bases))
                    and all(map(self._is_inert_decorator, decorators))
                    and all(map(self.is_inert, body))
                )
        return False

    def _add_imports(self, statement: ast.stmt) -> None:
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            return
        for alias, name in zip(statement.names, _list_bound_names(statement), strict=True):
            if isinstance(statement, ast.ImportFrom):
                self._imported_names[name] = f"{'.' * statement.level}{statement.module}.{alias.name}"
            else:
                self._imported_names[name] = alias.name if alias.asname else name

    def _is_inert_base(self, definition: ast.ClassDef) -> bool:
        """Return whether deriving a class from `definition` runs none of its code."""
        has_hook = "__init_subclass__" in _list_identifiers([definition])
        return not has_hook and self._binding_counts[definition.name] == 1 and self.is_inert(definition)

    def _is_known_base(self, base: ast.expr) -> bool:
        is_local = isinstance(base, ast.Name) and base.id in self._inert_classes
        return is_local or _is_in_inert_package(self._qualify_name(base))

    def _is_inert_decorator(self, decorator: ast.expr) -> bool:
        if isinstance(decorator, ast.Call):
            return self._is_inert_expression(decorator)
        return self._qualify_name(decorator) in INERT_FUNCTIONS

    def _is_inert_expression(self, node: ast.AST | None) -> bool:
        match node:
            case None:
                return True
            case ast.Lambda(args=arguments):
                return all(map(self._is_inert_expression, _list_defaults(arguments)))
            case ast.Call(func=function) if self._qualify_name(function) not in INERT_FUNCTIONS:
                return False
        is_inert_type = isinstance(node, (ast.Call, *INERT_EXPRESSIONS))
        return is_inert_type and all(map(self._is_inert_expression, ast.iter_child_nodes(node)))

    def _qualify_name(self, node: ast.expr) -> str:
        """Return the dotted name of the imported or built-in object `node`, or "" if that is not certain."""
        match node:
            case _ if self._binding_counts["*"]:
                return ""
            case ast.Attribute(value=value, attr=attribute) if parent := self._qualify_name(value):
                return f"{parent}.{attribute}"
            case ast.Name(id=name) if self._binding_counts[name] == 0:
                return f"builtins.{name}"
            case ast.Name(id=name) if self._binding_counts[name] == 1:
                return self._imported_names.get(name, "")
        return ""


def _is_in_inert_package(qualified_name: str) -> bool:
    return qualified_name.partition(".")[0] in INERT_PACKAGES


def _list_defaults(arguments: ast.arguments) -> list[ast.expr | None]:
    return [*arguments.defaults, *arguments.kw_defaults]
