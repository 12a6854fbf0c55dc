"""Start local jobs as forks of one process that has imported their libraries, which takes seconds.

The server is itself a fork of Snakemake's process, from before any user's code was imported. Each job still has its
own process, so a crash or a leak stays in it. `launcher` is the client.
"""

import atexit
import gc
import io
import multiprocessing
import os
import pickle
import secrets
import signal
import socket
import sys
import warnings
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

lazy import numba
lazy import pyarrow
lazy from threadpoolctl import threadpool_limits

from dgetlab.cache.user_code import call_as_job
from dgetlab.pipeline import launcher
from dgetlab.pipeline.launcher import Command

DISABLE_VARIABLE = "DGETLAB_NO_FORK"
BUFFERED_FILE_TYPES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
SIGNAL_STATUS_OFFSET = 128  # a shell adds this to the number of the signal that ended a process


def can_fork() -> bool:
    """Return whether jobs may be forked. On macOS, the system's libraries are not safe to use after a fork."""
    return sys.platform == "linux" and not os.environ.get(DISABLE_VARIABLE)


class ForkServer:
    """Starts the server, which runs until this process exits.

    Args:
        preload_module: Called in the server with a module's name, to import it for all later jobs.
        list_modules: Returns the modules that the command line of a client needs.
        initial_modules: The server imports these at once, while this process continues.

    Attributes:
        name: The value of `launcher.ADDRESS_VARIABLE` for its clients.
    """

    def __init__(
        self,
        preload_module: Callable[[str], None],
        list_modules: Callable[[list[str]], list[str]],
        initial_modules: Iterable[str] = (),
    ) -> None:
        self.name = f"dgetlab-{secrets.token_hex(16)}"
        self._preload_module = preload_module
        self._list_modules = list_modules
        self._clients: dict[BaseProcess, socket.socket] = {}  # by their job's process
        self._queued_modules: list[str] = []
        self._listener = socket.create_server(launcher.get_socket_address(self.name), family=socket.AF_UNIX)
        self._receiver, self._sender = multiprocessing.Pipe(duplex=False)
        self._process = _fork_process(self._serve, initial_modules)
        self._listener.close()
        self._receiver.close()
        atexit.register(self.stop)

    def queue_modules(self, modules: Iterable[str]) -> None:
        """Have the server import `modules` while the first jobs run."""
        with suppress(BrokenPipeError):  # without a server, each client runs its job itself
            self._sender.send(list(modules))

    def stop(self) -> None:
        """End the server and its jobs."""
        with suppress(OSError):
            self._sender.send(None)
        self._process.join()

    def _serve(self, initial_modules: Iterable[str]) -> None:
        _reset_finalizers()
        self._sender.close()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        # A pipe that captures Snakemake's output must close when Snakemake exits.
        _redirect_streams([os.open(os.devnull, os.O_RDWR) for _ in launcher.STANDARD_STREAMS])
        gc.disable()
        self._preload(initial_modules)
        with suppress(EOFError):  # Snakemake was killed
            while self._handle_events():
                pass
        for process in self._clients:
            process.kill()

    def _handle_events(self) -> bool:
        """Wait for the next events and handle them. Return False if the server must stop."""
        sources: list[Any] = [self._receiver, self._listener, *self._clients.values()]
        sources += [process.sentinel for process in self._clients]
        can_preload = self._clients and self._queued_modules
        ready = wait(sources, timeout=0 if can_preload else None)
        if not ready:
            self._preload([self._queued_modules.pop(0)])
        for process, client in list(self._clients.items()):
            if client in ready:  # it sends nothing more, so it was killed
                process.kill()
            if client in ready or process.sentinel in ready:
                self._finish_job(process)
        if self._receiver in ready:
            if (modules := self._receiver.recv()) is None:
                return False
            self._queued_modules += modules
        if self._listener in ready:
            self._start_job(self._listener.accept()[0])
        return True

    def _preload(self, modules: Iterable[str]) -> None:
        for module in modules:
            with suppress(Exception):  # the job repeats the import, and reports its error
                self._preload_module(module)

    def _start_job(self, client: socket.socket) -> None:
        descriptors: list[int] = []
        try:
            if not launcher.is_same_user(client):
                raise PermissionError
            _, descriptors, _, _ = socket.recv_fds(client, 1, len(launcher.STANDARD_STREAMS))
            with client.makefile("rb") as file:
                command = Command(*pickle.load(file))
            self._preload(self._list_modules(command.arguments))
            gc.freeze()
            self._clients[_fork_process(self._run_job, command, descriptors)] = client
        except OSError, EOFError, pickle.UnpicklingError:
            client.close()
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def _finish_job(self, process: BaseProcess) -> None:
        process.join()
        exit_code = process.exitcode or 0
        status = exit_code if exit_code >= 0 else SIGNAL_STATUS_OFFSET - exit_code
        with self._clients.pop(process) as client, suppress(OSError):
            client.sendall(bytes([status]))
        process.close()

    def _run_job(self, command: Command, descriptors: list[int]) -> None:
        inherited: list[Connection | socket.socket] = [
            self._receiver,
            self._listener,
            *self._clients.values(),
        ]
        for connection in inherited:
            connection.close()
        _reset_finalizers()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _redirect_streams(descriptors)
        sys.stdin = open(0, closefd=False)  # noqa: SIM115
        os.chdir(command.working_directory)
        os.environ.clear()
        os.environ.update(command.environment)
        sys.path[:] = command.module_paths
        _configure_libraries()
        gc.enable()
        try:
            call_as_job(launcher.run_module, command.arguments)
        except Exception:
            sys.excepthook(*sys.exc_info())
            sys.exit(1)
        finally:
            _flush_open_files()


def _fork_process(target: Callable[..., None], *arguments: object) -> BaseProcess:
    process = multiprocessing.get_context("fork").Process(target=target, args=arguments)
    # The only other threads are the idle pools of numerical libraries, which handle a fork.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        process.start()
    return process


def _reset_finalizers() -> None:
    """Run this fork's finalizers at its exit, such as those of its temporary directories, and not its parent's.

    multiprocessing clears a fork's exit handlers, but `weakref` registers its own only once.
    """
    finalize: Any = weakref.finalize
    finalize._registry.clear()
    finalize._registered_with_atexit = False


def _redirect_streams(descriptors: list[int]) -> None:
    for stream, descriptor in zip(launcher.STANDARD_STREAMS, descriptors, strict=True):
        os.dup2(descriptor, stream)
        os.close(descriptor)


def _configure_libraries() -> None:
    """Apply the job's environment to the libraries that read it when they were imported."""
    multiprocessing.set_start_method(None, force=True)  # restores the default of a new process
    numba.config.reload_config()
    if os.environ.get("ARROW_DEFAULT_MEMORY_POOL") == "system":
        pyarrow.set_memory_pool(pyarrow.system_memory_pool())
    if thread_count := os.environ.get("OMP_NUM_THREADS"):
        threadpool_limits(int(thread_count))
        pyarrow.set_cpu_count(int(thread_count))


def _flush_open_files() -> None:
    """A fork exits without finalizing its objects, so a file that a user's code left open would lose its buffer."""
    for value in gc.get_objects():
        if type(value) in BUFFERED_FILE_TYPES:
            with suppress(OSError, ValueError):
                value.flush()
