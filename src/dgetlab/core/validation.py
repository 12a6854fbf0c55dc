"""Convert pydantic's validation errors to messages that name the key, the expected value and the actual value."""

import re
from collections import defaultdict

import pydantic
from pydantic_core import ErrorDetails

# By the prefix of pydantic's error type.
EXPECTED_TYPES = {
    "int": "an integer",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string_type": "a string",
    "list": "a list",
    "tuple": "a list",
    "dict": "a mapping of keys to values",
    "model": "a mapping of keys to values",
    "dataclass": "a mapping of keys to values",
}
# By the name of a key whose value must match a regular expression.
EXPECTED_PATTERNS = {"sha256": "64 hexadecimal digits", "separator": "one character"}
MAX_VALUE_LENGTH = 60


def format_validation_error(error: pydantic.ValidationError, raw_value: object) -> str:
    """Return one line for each invalid value in `raw_value`, which is the input whose validation raised `error`."""
    details_by_path: dict[str, list[ErrorDetails]] = defaultdict(list)
    for details in error.errors():
        details_by_path[_format_key_path(details, raw_value)].append(details)
    # A union reports an error for each member type. The deepest error belongs to the type that the user intended.
    return "\n".join(
        _format_message(path, min(all_details, key=_is_type_mismatch))
        for path, all_details in details_by_path.items()
        if not any(other.startswith((f"{path}.", f"{path}[")) for other in details_by_path)
    )


def _format_key_path(details: ErrorDetails, value: object) -> str:
    """Return a path such as `studies[0].nodes`, without the type names that pydantic inserts in `loc`."""
    path = ""
    for key in details["loc"]:
        if isinstance(value, list) and isinstance(key, int) and key < len(value):
            path += f"[{key}]"
            value = value[key]
        elif isinstance(value, dict) and key in value:
            path += f".{key}"
            value = value[key]
    if details["type"].startswith("missing"):
        path += f".{details['loc'][-1]}"
    return path.lstrip(".")


def _is_type_mismatch(details: ErrorDetails) -> bool:
    return details["type"].endswith("_type") or details["type"] == "is_instance_of"


def _format_message(path: str, details: ErrorDetails) -> str:
    error_type = details["type"]
    subject = path or "the config"
    if error_type == "value_error":
        message = details["msg"].removeprefix("Value error, ")
        return f"{path}: {message}" if path else message
    if error_type.startswith("missing"):
        return f"{subject} is missing"
    if error_type in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{subject} is not a known key"
    if error_type in ("too_short", "string_too_short"):
        return f"{subject} must not be empty"
    actual = "empty" if details["input"] is None else repr(str(details["input"])[:MAX_VALUE_LENGTH])
    return f"{subject} {_format_requirement(path, details)}, not {actual}"


def _format_requirement(path: str, details: ErrorDetails) -> str:
    error_type = details["type"]
    if error_type == "string_pattern_mismatch":
        return "must be " + EXPECTED_PATTERNS.get(path.rpartition(".")[2], "text on one line")
    if error_type == "is_instance_of":
        return f"must be a {details['ctx']['class'].lower()}"
    for prefix, expected_type in EXPECTED_TYPES.items():
        if error_type.startswith(prefix):
            return f"must be {expected_type}"
    # pydantic's message has the form "Input should be greater than 0".
    return re.sub(r"^.*? should", "must", details["msg"]).replace(" after validation", "")
