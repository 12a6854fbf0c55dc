"""Parse and format a config's YAML. As in YAML 1.2, 1e-3 is a float and 010 is ten; a quoted scalar is a string."""

import re
import sys
from typing import Any

import yaml

FLOAT_TAG = "tag:yaml.org,2002:float"
INTEGER_TAG = "tag:yaml.org,2002:int"
DECIMAL_INTEGER = re.compile(r"[-+]?[0-9]+\Z")
DECIMAL_FLOAT = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\Z")


class FlowMapping(dict[str, Any]):
    """A mapping that `format_yaml` writes in braces, with all that it contains."""


class _ConfigLoader(yaml.CSafeLoader):
    def construct_integer(self, node: yaml.ScalarNode) -> int:
        """PyYAML follows YAML 1.1, in which a leading zero marks an octal number."""
        return int(node.value) if DECIMAL_INTEGER.match(node.value) else self.construct_yaml_int(node)


class _ConfigDumper(yaml.SafeDumper):
    """Quotes every string that `_ConfigLoader` would otherwise read as a number."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_flow_mapping(self, mapping: FlowMapping) -> yaml.MappingNode:
        return self.represent_mapping("tag:yaml.org,2002:map", mapping, flow_style=True)


_ConfigDumper.add_representer(FlowMapping, _ConfigDumper.represent_flow_mapping)
_ConfigLoader.add_constructor(INTEGER_TAG, _ConfigLoader.construct_integer)
for _resolver in (_ConfigLoader, _ConfigDumper):
    _resolver.add_implicit_resolver(INTEGER_TAG, DECIMAL_INTEGER, list("-+0123456789"))
    _resolver.add_implicit_resolver(FLOAT_TAG, DECIMAL_FLOAT, list("-+.0123456789"))


def parse_yaml(text: str | bytes) -> Any:
    """Return the value of one YAML document."""
    return yaml.load(text, _ConfigLoader)


def format_yaml(value: object, is_compact: bool = False) -> str:
    """Return `value` as YAML. With `is_compact`, a collection of scalars takes one line, and no line is wrapped."""
    options: dict[str, Any] = {"default_flow_style": None, "width": sys.maxsize} if is_compact else {}
    return yaml.dump(value, Dumper=_ConfigDumper, allow_unicode=True, sort_keys=False, **options)
