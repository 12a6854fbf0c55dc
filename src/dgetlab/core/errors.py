"""The exceptions and warnings that report invalid input, and helpers that build their messages."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager


class InputError(ValueError):
    """Invalid input. The message names the cause, and the pipeline prints it without a traceback."""


class ContractError(InputError):
    """A method violates its contract on every problem, so a probe on a stub problem may raise this too."""


class RunWarning(UserWarning):
    """A run's results are correct, but the run has a property that its user should check."""


def get_choice[T](kind: str, name: str, choices: Mapping[str, T], alternative: str = "") -> T:
    """Return `choices[name]`, or raise an `InputError` that lists the valid names.

    Args:
        kind: The noun for `name` in the message, such as "graph".
        alternative: A description of other valid input, which is appended to the list.
    """
    if name not in choices:
        valid_names = ", ".join(choices) + (f", or {alternative}" if alternative else "")
        raise InputError(f"unknown {kind}: {name!r}; choose from {valid_names}")
    return choices[name]


def get_source_location(function: Callable[..., object]) -> str:
    """Return the file and line at which `function` is defined, or its `repr` if it has no Python code."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"{code.co_filename}, line {code.co_firstlineno}" if code else repr(function)


@contextmanager
def error_context(subject: str) -> Iterator[None]:
    """Prefix the message of an `InputError` from the enclosed block with `subject`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


def make_input_changed_error(input_name: str) -> InputError:
    """Return the error that prevents a result of modified input from being stored under the planned key."""
    return InputError(f"{input_name} changed while the pipeline was running; run the same command again")
