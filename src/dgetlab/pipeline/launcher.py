"""Run a module as `python -m` does: `python -m dgetlab.pipeline.launcher MODULE [ARGUMENT ...]`.

If the environment names a `ForkServer`, the module runs in a fork of that server, with this process's environment
and standard streams. Every job starts this module, so it imports little.
"""

import os
import pickle
import runpy
import signal
import socket
import sys
from typing import NamedTuple

ADDRESS_VARIABLE = "DGETLAB_FORK_SERVER"
STANDARD_STREAMS = (0, 1, 2)


class Command(NamedTuple):
    """A module to run, with the state of the process that requests it."""

    arguments: list[str]  # the module's name and its arguments
    environment: dict[str, str]
    working_directory: str
    module_paths: list[str]


def run_module(arguments: list[str]) -> None:
    """Run the module `arguments[0]` as the main module of this process."""
    sys.argv = arguments
    runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)


def get_socket_address(name: str) -> str:
    """Return the address in Linux's abstract namespace, which leaves no file behind."""
    return f"\0{name}"


def _connect_to_server() -> socket.socket | None:
    if not (name := os.environ.pop(ADDRESS_VARIABLE, None)):
        return None
    connection = socket.socket(socket.AF_UNIX)
    if connection.connect_ex(get_socket_address(name)) or not is_same_user(connection):
        connection.close()
        return None
    return connection


def is_same_user(connection: socket.socket) -> bool:
    """Return whether the peer has this process's user id. An abstract socket has no permissions."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    _, user_id, _ = memoryview(credentials).cast("I")
    return user_id == os.geteuid()


def _run_on_server(connection: socket.socket, arguments: list[str]) -> int:
    """Return the exit status of the fork, as a shell reports it."""
    # Ctrl-C reaches the fork too, and this process must outlive it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    command = Command(arguments, dict(os.environ), os.getcwd(), sys.path)  # noqa: PTH109
    socket.send_fds(connection, [b"\0"], STANDARD_STREAMS)
    connection.sendall(pickle.dumps(tuple(command)))
    reply = connection.recv(1)
    return reply[0] if reply else 1


if __name__ == "__main__":
    if server_connection := _connect_to_server():
        sys.exit(_run_on_server(server_connection, sys.argv[1:]))
    run_module(sys.argv[1:])
