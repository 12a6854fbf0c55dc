"""Import a component by reference, and track the code and the files that it depends on."""

import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from dgetlab.cache.dependencies import record_dependencies
from dgetlab.cache.file_access import record_component, suspend_observers
from dgetlab.cache.hashing import PACKAGE_DIRECTORY, compute_code_digest, compute_digest
from dgetlab.cache.source_digest import CodeDigest
from dgetlab.cache.user_code import Origin, get_origin, is_installed
from dgetlab.core.credentials import redact_exceptions
from dgetlab.core.errors import InputError, get_choice, make_input_changed_error
from dgetlab.core.files import compute_file_checksum
from dgetlab.plugins.reference import ComponentRef

# User code may build on any module in these directories of the package.
EXTENSIBLE_DIRECTORIES = ("methods", "problem/models", "data")
PERMANENT_PACKAGES = {PACKAGE_DIRECTORY.name, "__main__", "__mp_main__"}
# The modules imported from each directory of user code. The most recently activated directory is last.
_modules_by_directory: dict[Path, dict[str, ModuleType]] = {}


class HashedComponent(Protocol):
    """A component's reference, with the digest that its code had when the run was planned."""

    @property
    def name(self) -> str: ...

    @property
    def code(self) -> str: ...


def find_component(kind: str, name: str, builtins: Mapping[str, Any]) -> Any:
    """Return the class, function or object that `name` refers to, importing its module if necessary.

    Args:
        kind: The role of the component, such as "method", for error messages.
        name: A key of `builtins`, `file.py:Name` or `module:Name`.
        builtins: The built-in components of this kind.
    """
    reference = ComponentRef.parse(name)
    if reference.is_builtin:
        return get_choice(kind, name, builtins, alternative="your own as file.py:Name")
    components = {
        key: value
        for key, value in vars(_load_module(reference)).items()
        if not key.startswith("_") and (callable(value) or is_dataclass(value))
    }
    return get_choice(f"{kind} in {reference.location}", reference.name, components)


def compute_component_digest(name: str, component: object = None) -> str:
    """Return the digest of a component's code. `track_file_reads` covers the other files that user code imports.

    Args:
        name: As for `find_component`.
        component: The result of `find_component`, which is required for a built-in name.
    """
    reference = ComponentRef.parse(name)
    if not reference.is_user_defined:
        return compute_code_digest(reference.location or component.__module__)
    module = _load_module(reference)
    if not (file := getattr(module, "__file__", None)):
        raise InputError(f"{reference.location} has no source file; move {reference.name} to a .py file")
    # Other code can import a module and use its other names, but it gets its own copy of a file.
    with suspend_observers():
        code_digest = CodeDigest.compute(file, reference.name if reference.is_file else "")
    digests = [code_digest.digest or compute_file_checksum(file)]
    if is_installed(Path(file)) and not reference.is_file:
        package = sys.modules[str(reference.location).partition(".")[0]]
        package_directories = getattr(package, "__path__", [])
        sources = sorted(path for directory in package_directories for path in Path(directory).rglob("*.py"))
        digests += map(compute_file_checksum, sources)
    return compute_digest([*digests, _compute_extensible_digest()])


@cache
def _compute_extensible_digest() -> str:
    extensible_modules = [
        ".".join(path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts)
        for directory in EXTENSIBLE_DIRECTORIES
        for path in (PACKAGE_DIRECTORY / directory).rglob("*.py")
    ]
    return compute_code_digest(*extensible_modules, "dgetlab.released")


@contextmanager
def track_file_reads(
    components: Sequence[HashedComponent], records_directory: Path, revision: str | None, name: str
) -> Iterator[None]:
    """Record the files that user code reads, and raise an `InputError` if that code changed since planning.

    The record is also written if the block raises an `InputError`, because later runs in this process reuse
    the modules and the caches of the rejected run.

    Args:
        components: The components that the block calls.
        records_directory: The root directory of the dependency records.
        revision: The key of the user code and its files. With None, no record is written.
        name: The name of the record, unique within `revision`.
    """
    input_error = None
    recorder = (
        record_dependencies(get_record_path(records_directory, revision, name)) if revision else nullcontext()
    )
    with recorder, redact_exceptions():
        for component in components:
            is_user_defined = ComponentRef.parse(component.name).is_user_defined
            if is_user_defined and compute_component_digest(component.name) != component.code:
                raise make_input_changed_error(component.name)
        try:
            with redact_exceptions():
                yield
        except InputError as error:
            input_error = error
    if input_error:
        raise input_error


def get_record_path(records_directory: Path, revision: str, name: str) -> Path:
    """Return the file that `track_file_reads` writes for these arguments."""
    return records_directory / revision / f"{name}.json"


@contextmanager
def isolate_user_modules() -> Iterator[None]:
    """Let the enclosed block import users' code anew, as a new process would, and then restore the caller's modules.

    Without this, a notebook would keep running a file's first version, and the files that it imports would not be
    recorded.
    """
    caller_modules = _unload_user_modules()
    caller_directories = _modules_by_directory.copy()
    caller_paths = sys.path.copy()
    # Bytecode is validated by size and mtime in seconds, so it may be stale after a quick edit.
    previous_setting = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    _modules_by_directory.clear()
    # As under `python -P`, a module in the working directory must not shadow one beside the user's file.
    sys.path[:] = _list_explicit_paths()
    importlib.invalidate_caches()
    try:
        yield
    finally:
        _unload_user_modules()
        sys.modules.update(caller_modules)
        _modules_by_directory.clear()
        _modules_by_directory.update(caller_directories)
        sys.path[:] = caller_paths
        sys.dont_write_bytecode = previous_setting


def _list_explicit_paths() -> list[str]:
    """Return `sys.path` without the entry that Python adds for the working directory or the main script."""
    main_file = getattr(sys.modules.get("__main__"), "__file__", None) or "script.py"
    is_first_implicit = Path(sys.path[0]).resolve() in (Path.cwd(), Path(main_file).resolve().parent)
    return [path for path in sys.path[is_first_implicit:] if path]


def _unload_user_modules() -> dict[str, ModuleType]:
    """Remove users' modules from `sys.modules` and return them. A package with compiled modules cannot be reloaded."""
    import_location.cache_clear()
    user_packages: set[str] = set()
    other_packages = set(PERMANENT_PACKAGES)
    for name, module in list(sys.modules.items()):
        # `getattr` would load a lazy module.
        if isinstance(file := inspect.getattr_static(module, "__file__", None), str):
            is_user_source = file.endswith(".py") and get_origin(file) is Origin.USER
            (user_packages if is_user_source else other_packages).add(name.partition(".")[0])
    packages = user_packages - other_packages
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in packages}


def _load_module(reference: ComponentRef) -> ModuleType:
    """Return the module of `reference`, after making its sibling modules the ones that `import` finds."""
    assert reference.location is not None
    if reference.is_user_defined:
        _activate_directory(Path(reference.location).expanduser().resolve().parent)
    module = import_location(reference.location, reference.is_file)
    if reference.is_file:
        record_component(Path(reference.location).expanduser(), reference.name)
    return module


def _activate_directory(directory: Path) -> None:
    """Swap the previous directory's modules out of `sys.modules`, so that each directory has its own utils.py."""
    if _modules_by_directory:
        previous_directory = next(reversed(_modules_by_directory))
        if previous_directory == directory:
            return
        module_names = _list_modules_in(previous_directory)
        _modules_by_directory[previous_directory] = {name: sys.modules.pop(name) for name in module_names}
    _modules_by_directory[directory] = _modules_by_directory.pop(directory, {})
    sys.modules.update(_modules_by_directory[directory])
    # User directories are last in `sys.path`, so that a user's random.py does not shadow the standard library's.
    user_paths = [str(path) for path in reversed(_modules_by_directory)]
    sys.path[:] = [*(path for path in sys.path if path not in user_paths), *user_paths]


def _list_modules_in(directory: Path) -> list[str]:
    """Return the loaded modules whose top-level package or file is in `directory`, under the module's name."""

    def is_in_directory(name: str) -> bool:
        spec = getattr(sys.modules.get(name), "__spec__", None)
        paths = [spec.origin, *(spec.submodule_search_locations or [])] if spec else []
        return str(directory / f"{name}.py") in paths or str(directory / name) in paths

    top_level_names = {name.partition(".")[0] for name in sys.modules} - PERMANENT_PACKAGES
    local_names = set(filter(is_in_directory, top_level_names))
    return [name for name in sys.modules if name.partition(".")[0] in local_names]


@cache
def import_location(location: str, is_file: bool) -> ModuleType:
    """Import a file or a module once per process. Any exception becomes an `InputError` with its line."""
    # Python reuses bytecode if the source has the same size and mtime in seconds, and would miss a quick edit.
    previous_setting = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        return _import_file(Path(location).expanduser()) if is_file else importlib.import_module(location)
    except InputError:
        raise
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        source_location = f"{frames[0].filename}, line {frames[0].lineno}" if frames else location
        raise InputError(f"{source_location}: {type(error).__name__}: {error}") from None
    finally:
        sys.dont_write_bytecode = previous_setting


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"there is no file {path}; paths are relative to the working directory")
    module_name = f"{path.stem}_{compute_digest(str(path.resolve()))}"
    spec = importlib.util.spec_from_file_location(module_name, path.resolve())
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules[module_name] = module
    with suspend_observers():  # `record_component` records the parts of the file that a job uses
        source = path.read_bytes()
    exec(compile(source, str(path.resolve()), "exec", dont_inherit=True), vars(module))
    # Resolve each `lazy import` now: later, it might find another directory's module of the same name.
    # An import that fails may never be used.
    for name in list(vars(module)):
        with suppress(ImportError):
            getattr(module, name)
    return module
