"""Starting jobs' processes through the fork server."""

import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from pacact_engine.runtime.capacity import Machine
from pacact_engine.runtime.processes.attempt import Order

_SERVER = "pacact_engine.runtime.processes.fork_server"
_SERVER_LOST = 255
"""The exit status of a job whose fork server died before it could report the true one."""


def can_fork(machine: Machine) -> bool:
    """Return whether jobs may be forked here. Neither CUDA nor macOS's libraries are safe across a fork."""
    return sys.platform == "linux" and not machine.gpus


def python_command(module: str) -> list[str]:
    """Return the command that runs a module. It looks in the working directory only if this process does.

    That is how a bare checkout finds the engine.
    """
    if {"", str(Path.cwd())} & set(sys.path):
        return [sys.executable, "-m", module]
    return [sys.executable, "-P", "-m", module]


class Forked:
    """A job's process, which is the fork server's child. It has as much of `subprocess.Popen` as its users need."""

    def __init__(self, channel: socket.socket, stdin: IO[bytes]) -> None:
        self.stdin = stdin
        self.returncode: int | None = None
        self._channel = channel
        self._heard = b""

    def _line(self, index: int, timeout_s: float | None) -> int | None:
        """Return the number on one of the server's lines, or None if the server has died."""
        self._channel.settimeout(timeout_s)
        while self._heard.count(b"\n") <= index:
            try:
                more = self._channel.recv(64)
            except ConnectionResetError:
                return None
            if not more:
                return None
            self._heard += more
        return int(self._heard.split()[index])

    @property
    def pid(self) -> int:
        """The process's id. It waits for the fork, and raises `ProcessLookupError` if none took place."""
        pid = self._line(0, None)
        if pid is None:
            raise ProcessLookupError
        return pid

    def wait(self, timeout: float | None = None) -> int:
        """Wait for the process to end, and return its exit status."""
        if self.returncode is not None:
            return self.returncode
        try:
            status = self._line(1, timeout)
        except (TimeoutError, BlockingIOError):
            raise subprocess.TimeoutExpired(_SERVER, timeout or 0) from None
        self.returncode = _SERVER_LOST if status is None else status
        return self.returncode

    def poll(self) -> int | None:
        """Return the exit status, or None while the process runs."""
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stdin.close()
        with self._channel:
            self.wait()


Process = Forked | subprocess.Popen[bytes]


class ForkServer:
    """The client of one fork server, which is started when it is first needed. Several threads may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def _control_socket(self) -> socket.socket:
        if self._running and self._running[0].poll() is not None:
            self.close()
        if not self._running:
            ours, theirs = socket.socketpair()
            with theirs:
                process = subprocess.Popen(
                    [*python_command(_SERVER), str(theirs.fileno()), "[]"],
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    # With one thread no library starts a pool, which a fork would lose.
                    env=os.environ | {"OMP_NUM_THREADS": "1"},
                )
            self._running = process, ours
        return self._running[1]

    def start(
        self, entry: str, order: Order, variables: Mapping[str, str], stdout_fd: int = 1, stderr_fd: int = 2
    ) -> Forked:
        """Call `entry`, a `module:function`, with the order in a new process. This does not wait for the fork."""
        channel, their_channel = socket.socketpair()
        their_stdin_fd, stdin_fd = os.pipe()
        forked = Forked(channel, os.fdopen(stdin_fd, "wb", buffering=0))
        descriptors = [their_channel.fileno(), their_stdin_fd, stdout_fd, stderr_fd, order["events_fd"]]
        with their_channel, os.fdopen(their_stdin_fd, "rb"), self._lock:
            socket.send_fds(self._control_socket(), [b"."], descriptors)
        request = {"entry": entry, "order": order, "variables": dict(variables)}
        # If the server has just died, the process shows as ended.
        with suppress(ConnectionError):
            channel.sendall(json.dumps(request).encode() + b"\n")
        return forked

    def close(self) -> None:
        """End the server. Call it once its jobs have ended."""
        if self._running:
            process, control = self._running
            self._running = None
            control.close()
            process.wait()
