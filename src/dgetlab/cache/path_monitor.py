"""Report the paths that users' code passes to compiled libraries, which open files without an audit event.

Two kinds of call reveal a path. Libraries such as Arrow, pandas and h5py pass every path through one of
PATH_FUNCTIONS. For other libraries, the first argument of a call in a user's code may name a file.
Call sites that are given no file are disabled after their first call, so loops run at full speed.
"""

import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from types import CodeType, FrameType
from typing import TypeGuard

from dgetlab.cache.user_code import Origin, find_user_frame, get_origin

TOOL_ID = 4  # debuggers, coverage tools, profilers and optimizers have 0, 1, 2 and 5
PATH_FUNCTIONS = (os.path.expanduser, os.fsencode)
EXISTENCE_TESTS = ("exists", "isfile", "is_file", "_path_exists", "_path_isfile")
EVENTS = sys.monitoring.events
# Called with the path, the user's frame, and the name of the package that received the path.
type PathCallback = Callable[[str, FrameType, str], None]


class PathMonitor:
    """Calls `on_path` for each path that a user's code passes to a library inside `activate`."""

    def __init__(self, on_path: PathCallback) -> None:
        self._on_path = on_path
        self._deferred: dict[CodeType, dict[int, list[Callable[[], None]]]] = defaultdict(dict)  # by thread

    @contextmanager
    def activate(self) -> Iterator[None]:
        monitoring = sys.monitoring
        monitoring.use_tool_id(TOOL_ID, "dgetlab")
        try:
            monitoring.register_callback(TOOL_ID, EVENTS.CALL, self._handle_call)
            monitoring.register_callback(TOOL_ID, EVENTS.PY_START, self._handle_path_function)
            monitoring.register_callback(TOOL_ID, EVENTS.INSTRUCTION, self._handle_instruction)
            for function in PATH_FUNCTIONS:
                monitoring.set_local_events(TOOL_ID, function.__code__, EVENTS.PY_START)
            monitoring.set_events(TOOL_ID, EVENTS.CALL)
            monitoring.restart_events()
            yield
        finally:
            monitoring.free_tool_id(TOOL_ID)

    def defer_until_return(self, frame: FrameType, callback: Callable[[], None]) -> None:
        """Call `callback` in this thread when the call that `frame` is executing has ended."""
        self._deferred[frame.f_code].setdefault(threading.get_ident(), []).append(callback)
        sys.monitoring.set_local_events(TOOL_ID, frame.f_code, EVENTS.INSTRUCTION)

    def _handle_instruction(self, code: CodeType, _: int) -> None:
        for callback in self._deferred[code].pop(threading.get_ident(), []):
            callback()
        if not self._deferred[code]:
            sys.monitoring.set_local_events(TOOL_ID, code, EVENTS.NO_EVENTS)

    def _handle_call(self, code: CodeType, _: int, function: object, argument: object) -> object:
        if get_origin(code.co_filename) is not Origin.USER or not _is_path(argument):
            return sys.monitoring.DISABLE
        is_existence_test = getattr(function, "__name__", None) in EXISTENCE_TESTS
        if _is_user_defined(function) or not (is_existence_test or os.path.isfile(argument)):  # noqa: PTH113
            return sys.monitoring.DISABLE
        self._on_path(os.fspath(argument), sys._getframe(1), "")
        return None

    def _handle_path_function(self, code: CodeType, _: int) -> None:
        frame = sys._getframe(1)
        argument = frame.f_locals[code.co_varnames[0]]
        caller = frame.f_back
        if not caller or get_origin(caller.f_code.co_filename) in (Origin.PYTHON, Origin.DGETLAB):
            return
        if _is_path(argument) and (user_frame := find_user_frame(caller)):
            package = caller.f_globals.get("__name__", "").partition(".")[0]
            self._on_path(os.fspath(argument), user_frame, package)


def _is_path(value: object) -> TypeGuard[str | PurePath]:
    # isinstance would evaluate a proxy object's `__class__`.
    return issubclass(type(value), (str, PurePath)) and "://" not in str(value)


def _is_user_defined(function: object) -> bool:
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    source_file = getattr(module, "__file__", None)
    return source_file is not None and get_origin(source_file) is Origin.USER
