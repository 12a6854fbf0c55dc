"""The registry of built-in methods, which the decorator `method` fills."""

import math

METHODS: dict[str, type] = {}  # by class name, in the order of the manual and of error messages
DISPLAY_NAMES: dict[str, str] = {}  # by class name, for the methods that reports do not show under that name
_SORT_KEYS: dict[str, float] = {}


def is_builtin_method(cls: type) -> bool:
    """Return whether `cls` is a public class of this package with an `iterate` method, and so not a mere base."""
    is_in_package = cls.__module__.startswith(f"{__package__}.")
    return is_in_package and not cls.__name__.startswith("_") and hasattr(cls, "iterate")


def register_method(cls: type, display_name: str | None, sort_key: int | None) -> None:
    """Add `cls` to the registry. See `method` for `display_name` and `sort_key`."""
    name = cls.__name__
    if name in METHODS and METHODS[name].__module__ != cls.__module__:
        raise TypeError(
            f"{METHODS[name].__module__} and {cls.__module__} both define the method {name}; names must be unique"
        )
    METHODS[name] = cls
    if display_name is not None:
        DISPLAY_NAMES[name] = display_name
    _SORT_KEYS[name] = math.inf if sort_key is None else sort_key
    # Sort in place, because other modules hold references to the dictionary.
    for method_name in sorted(METHODS, key=lambda other: (_SORT_KEYS[other], other)):
        METHODS[method_name] = METHODS.pop(method_name)
