"""Read a raw config from its files, their includes and the command line. Each error is one line."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from dgetlab.config.yaml_format import parse_yaml
from dgetlab.core.errors import InputError, error_context

INCLUDED_KEYS = ("studies", "include")
# The opening delimiter of each construct, by its name in PyYAML's errors.
DELIMITERS = {"flow mapping": "brace {", "flow sequence": "bracket [", "quoted scalar": "quote"}


class IncludedStudy(NamedTuple):
    raw_study: Any
    file: Path
    study_index: int  # in the file's `studies`


def parse_overrides(arguments: Iterable[str]) -> dict[str, Any]:
    """Parse the `key=value` arguments of --config. Snakemake's own parser makes every nested scalar a string."""
    overrides = {}
    for argument in arguments:
        key, _, value = argument.partition("=")
        try:
            overrides[key] = parse_yaml(value)
        except yaml.YAMLError, ValueError:
            raise InputError(f"the value of --config {key} is not valid YAML") from None
    return overrides


def read_config_file(file: Path) -> dict[str, Any]:
    """Return the mapping in `file`, without its includes."""
    check_config_file(file)
    return parse_yaml(file.read_bytes())


def check_config_file(file: Path) -> None:
    """Raise an `InputError` unless `file` is a YAML mapping in UTF-8 with no duplicate key."""
    try:
        text = file.read_text("utf-8")
        root = yaml.compose(text, yaml.CSafeLoader)
        parse_yaml(text)
    except OSError as error:
        raise InputError(f"the config file {file} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line_number = error.object[: error.start].count(b"\n") + 1
        raise InputError(
            f"{file}, line {line_number}: this is not UTF-8 text; save the file as UTF-8"
        ) from None
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{file}, {_format_syntax_error(error, text.splitlines())}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{file}: this is not YAML in UTF-8: {str(error).splitlines()[0]}") from None
    if not isinstance(root, yaml.MappingNode):
        cause = "is empty" if root is None else "is not a mapping of keys to values"
        raise InputError(f"the config file {file} {cause}; it usually starts with the line `studies:`")
    _check_duplicate_keys(file, root, set())


def _format_syntax_error(error: yaml.MarkedYAMLError, lines: list[str]) -> str:
    assert error.problem_mark and error.problem
    line_index = error.problem_mark.line
    line = lines[line_index] if line_index < len(lines) else ""
    context = error.context or ""
    if "\t" in line[: error.problem_mark.column + 1]:
        return f"line {line_index + 1}: YAML does not allow a tab here; indent with spaces"
    for construct, delimiter in DELIMITERS.items():
        if construct in context and "escape" not in error.problem:
            first_line = (error.context_mark or error.problem_mark).line + 1
            last_line = min(line_index + 1, len(lines))
            return f"line {first_line}: the {delimiter} is not closed, or a comma is missing, by line {last_line}"
    if "block" in context or "mapping values" in error.problem:
        return f"line {line_index + 1}: {error.problem}. Check the indentation, and quote any value that holds ': '"
    return f"line {line_index + 1}: {error.problem} {context}".strip()


def _check_duplicate_keys(file: Path, node: yaml.Node, visited_ids: set[int]) -> None:
    """Raise an `InputError` for a duplicate key, of which PyYAML would silently keep the last value."""
    if not isinstance(node, yaml.CollectionNode) or id(node) in visited_ids:
        return
    visited_ids.add(id(node))
    keys = set()
    for child in node.value:
        if isinstance(node, yaml.MappingNode):
            key, child = child
            if str(key.value) in keys:
                raise InputError(
                    f"{file}, line {key.start_mark.line + 1}: the key {key.value!r} is given twice"
                )
            keys.add(str(key.value))
        _check_duplicate_keys(file, child, visited_ids)


def resolve_include_paths(raw_config: Mapping[str, Any], directory: Path) -> dict[str, Any]:
    """Return `raw_config` with the paths under `include`, which are relative to `directory`, joined to it."""
    if "include" not in raw_config:
        return dict(raw_config)
    value = raw_config["include"]
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str) and name for name in names):
        raise InputError(f"include must be a list of paths of config files, not {value!r}")
    return {**raw_config, "include": [directory / Path(name).expanduser() for name in names]}


def read_included_studies(raw_config: Mapping[str, Any], files: Sequence[Path]) -> list[IncludedStudy]:
    """Read the studies under the resolved `include` of `raw_config`, which was itself read from `files`."""
    included = list(_read_studies(raw_config.get("include", []), files))
    direct_studies = raw_config.get("studies")
    direct_names = map(_get_study_name, direct_studies) if isinstance(direct_studies, list) else ()
    sources_by_name = dict.fromkeys(direct_names, "the including config")
    for study in included:
        if (name := _get_study_name(study.raw_study)) and name in sources_by_name:
            raise InputError(
                f"the study {study.raw_study['name']} of {study.file} has the same name as one of "
                f"{sources_by_name[name]}; rename one, or include each file once"
            )
        sources_by_name[name] = str(study.file)
    return included


def _get_study_name(raw_study: object) -> str:
    return str(raw_study.get("name", "")).lower() if isinstance(raw_study, dict) else ""


def _read_studies(files: Sequence[Path], ancestors: Sequence[Path]) -> Iterator[IncludedStudy]:
    for file in files:
        if os.path.realpath(file) in map(os.path.realpath, ancestors):
            raise InputError(f"`include` has a cycle: {' includes '.join(map(str, [*ancestors, file]))}")
        with error_context(f"`include` of {ancestors[-1]}" if ancestors else "`include`"):
            raw_config = resolve_include_paths(read_config_file(file), file.parent)
        if other_keys := [str(key) for key in raw_config if key not in INCLUDED_KEYS]:
            raise InputError(
                f"the included file {file} may hold only `studies` and `include`; "
                f"move {', '.join(other_keys)} to the including config"
            )
        studies = raw_config.get("studies", [])
        if not isinstance(studies, list):
            raise InputError(f"`studies` of the included file {file} must be a list")
        yield from (IncludedStudy(study, file, index) for index, study in enumerate(studies))
        yield from _read_studies(raw_config.get("include", []), [*ancestors, file])
