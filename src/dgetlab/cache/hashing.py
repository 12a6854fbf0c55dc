"""Cache keys. A result is stored under the digest of all that it depends on."""

import ast
import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib.metadata import version
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple, Self

import platformdirs
import pydantic
from pydantic_core import to_jsonable_python

from dgetlab.core.files import compute_file_checksum, write_text

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
DIGEST_DIRECTORY = Path(
    os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("dgetlab"), "digests"
).absolute()
PARSER_CHECKSUM = compute_file_checksum(__file__)
# A new version of one of these may change a number.
NUMERICAL_LIBRARIES = ("numpy", "scipy", "numba", "llvmlite", "networkx", "scikit-learn", "pandas")
PACKAGE_DATA_PATTERNS = ("templates/*", "*.csv")  # files that belong to the modules in their directory
NODES_WITH_DOCSTRINGS = (ast.Module, ast.ClassDef, ast.FunctionDef)
BLOCK_FIELDS = ("body", "orelse", "finalbody", "handlers", "cases")
# The keys of a data file's runs derive from its reader's digest, so that digest leaves out error messages.
READER_PACKAGE = "readers"


def compute_digest(value: object) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 of `value` as JSON with sorted keys."""
    text = json.dumps(value, sort_keys=True, default=to_jsonable_python)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class Spec(pydantic.BaseModel):
    """A frozen record that is identified by its digest."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @cached_property
    def key(self) -> str:
        return compute_digest(self.model_dump())

    def replace(self, **changes: object) -> Self:
        """Return a validated copy with the fields in `changes` replaced."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return type(self)(**fields | changes)


@cache
def compute_code_digest(*modules: str) -> str:
    """Return the digest of dgetlab's `modules`, of its modules that they import, and of the libraries' versions.

    Comments, docstrings and formatting do not affect it.
    """
    source_files = _index_source_files(PACKAGE_DIRECTORY)
    files = [source_files[module] for module in list_module_dependencies(*modules)]
    module_digests = [_parse_module(file).digest for file in files]
    directories = {file.parent for file in files}
    data_files = [
        path
        for directory in directories
        for pattern in PACKAGE_DATA_PATTERNS
        for path in directory.glob(pattern)
    ]
    data_texts = [path.read_text("utf-8") for path in data_files]
    return compute_digest([sorted(module_digests), sorted(data_texts), get_library_versions()])


def list_module_dependencies(*modules: str) -> list[str]:
    """Return the sorted names of `modules` and of dgetlab's modules that they import, directly or indirectly."""
    source_files = _index_source_files(PACKAGE_DIRECTORY)
    dependencies: set[str] = set()
    pending = source_files.keys() & modules
    while pending:
        dependencies.add(module := pending.pop())
        pending |= (source_files.keys() & _parse_module(source_files[module]).imported_names) - dependencies
    return sorted(dependencies)


@cache
def get_library_versions() -> dict[str, str]:
    """Return the installed version of each of NUMERICAL_LIBRARIES."""
    return {name: version(name) for name in NUMERICAL_LIBRARIES}


@cache
def _index_source_files(package_directory: Path) -> dict[str, Path]:
    """Return the file of each module, but of no package: those only export names, such as those of all methods."""
    prefix_length = len(package_directory.parent.parts)
    return {
        ".".join(path.parts[prefix_length:]).removesuffix(".py"): path
        for path in package_directory.rglob("*.py")
    }


class _ParsedModule(NamedTuple):
    digest: str  # of the syntax tree
    imported_names: list[str]  # those in dgetlab


@cache
def _parse_module(file: Path) -> _ParsedModule:
    """Parsing all modules takes seconds, so the result is stored under the checksum of all that it depends on."""
    source = file.read_bytes()
    context = f"{sys.version} {PARSER_CHECKSUM} {file.relative_to(PACKAGE_DIRECTORY.parent)}"
    stored_file = DIGEST_DIRECTORY / hashlib.sha256(context.encode() + source).hexdigest()
    with suppress(OSError, ValueError):
        return _ParsedModule(*json.loads(stored_file.read_bytes()))
    parsed_module = _parse_source(source, file)
    with suppress(OSError):  # the directory may be read-only
        write_text(stored_file, json.dumps(parsed_module))
    return parsed_module


def _parse_source(source: bytes, file: Path) -> _ParsedModule:
    tree = ast.parse(source, file)
    remove_docstrings(tree)
    imports = [node for node in _iter_statements(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    imported_names = [name for node in imports for name in _list_imported_names(node, file)]
    if file.parent.name == READER_PACKAGE:
        for call in filter(None, map(_get_error_call, ast.walk(tree))):
            call.args = [argument for argument in call.args if not _is_string_literal(argument)]
    internal_names = [name for name in imported_names if name.partition(".")[0] == PACKAGE_DIRECTORY.name]
    return _ParsedModule(compute_digest(ast.dump(tree)), internal_names)


def remove_docstrings(tree: ast.Module) -> None:
    """Delete the docstrings of the module, its classes and its functions."""
    for node in _iter_statements(tree):
        if isinstance(node, NODES_WITH_DOCSTRINGS) and ast.get_docstring(node, clean=False) is not None:
            del node.body[0]


def _iter_statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yield `node` and all statements within it. Unlike `ast.walk`, this skips the far more numerous expressions."""
    yield node
    for field in BLOCK_FIELDS:
        for child in getattr(node, field, ()):
            yield from _iter_statements(child)


def _get_error_call(node: ast.AST) -> ast.Call | None:
    """Return the call that constructs an exception, if `node` is `raise f(...)` or `InputError(...)`."""
    match node:
        case ast.Raise(exc=ast.Call() as call) | (ast.Call(func=ast.Name(id="InputError")) as call):
            return call
    return None


def _is_string_literal(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def _list_imported_names(node: ast.Import | ast.ImportFrom, file: Path) -> list[str]:
    """Return the absolute names of all that an import statement in `file` may load as a module."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    package = ".".join(file.relative_to(PACKAGE_DIRECTORY.parent).parent.parts)
    module = resolve_name("." * node.level + (node.module or ""), package)
    return [module, *(f"{module}.{alias.name}" for alias in node.names)]
