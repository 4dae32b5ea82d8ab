"""A process that imports torch, MuJoCo and the stages once, and then forks itself for each job.

Those imports take seconds, which is longer than a short job. Usage: fork_server CONTROL_FD CHILDREN_JSON.
A request is one byte on the control socket, with five descriptors: a socket of the job's own, its three standard
streams, and its events' pipe. On the job's socket the client writes a line of JSON, and reads two lines back:
the job's process id, and later its exit status.

The server starts itself afresh when the installed code has changed, and when it is idle, to free its memory.
Until the first request it loads only the standard library.
"""

import json
import os
import select
import signal
import socket
import sys
import time
import traceback
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from pacact_engine.core.stdout import flush_stdout, stdout_to_stderr
from pacact_engine.runtime.processes.signals import STOP_SIGNALS

_DESCRIPTORS = 5
_POLL_S = 0.05
_IDLE_S = 60.0
_WARM = "pacact_engine.runtime.processes.warm"


def _changed_ns(path: str) -> int | None:
    try:
        return os.stat(path).st_ctime_ns  # noqa: PTH116 (thousands of files, for each job)
    except OSError:
        return None


def _distributions() -> list[Path]:
    return sorted(path for folder in sys.path for path in Path(folder).glob("*.dist-info"))


class _LoadedCode:
    """Imports what jobs need, and tells whether a fresh interpreter would still find the same."""

    def __init__(self) -> None:
        started_ns = time.time_ns()
        self._distributions = _distributions()
        self._plugins: list[bytes] | None = None
        # The job meets the same error, and reports it where its user will look.
        with stdout_to_stderr(), suppress(Exception):
            import_module(_WARM).warm_up()
            self._plugins = import_module(_WARM).plugins_digest()
        files = {vars(module).get("__file__") for module in list(sys.modules.values()) if module}
        self._times_ns = {file: _changed_ns(file) for file in files if isinstance(file, str)}
        changed_meanwhile = any((time_ns or 0) > started_ns for time_ns in self._times_ns.values())
        self._is_sound = self._plugins is not None and not changed_meanwhile

    def is_stale(self) -> bool:
        """Return whether a package has been installed, or a loaded module or a plugin's data edited."""
        if not self._is_sound or _distributions() != self._distributions:
            return True
        if any(_changed_ns(file) != time_ns for file, time_ns in self._times_ns.items()):
            return True
        return import_module(_WARM).plugins_digest() != self._plugins


def _become_job(channel_fd: int, stream_fds: list[int], events_fd: int) -> NoReturn:
    status = 1
    try:
        for number, stream_fd in enumerate(stream_fds):
            os.dup2(stream_fd, number)
            os.close(stream_fd)
        with os.fdopen(channel_fd, "rb") as channel:
            request = json.loads(channel.readline())
        os.environ.update(request["variables"])
        import_module(_WARM).adopt_fork()
        module, _, function = request["entry"].partition(":")
        status = getattr(import_module(module), function)(request["order"] | {"events_fd": events_fd}) or 0
    except BaseException:
        traceback.print_exc()
    finally:
        flush_stdout()
        os._exit(status)


def _tell(channel_fd: int, number: int) -> None:
    with suppress(OSError):
        os.write(channel_fd, f"{number}\n".encode())


class _Server:
    def __init__(self, control: socket.socket, children: dict[int, int]) -> None:
        self._control = control
        self._children = children
        """Each running job's socket, by its process id."""
        self._code: _LoadedCode | None = None

    def _start_afresh(self) -> NoReturn:
        """Replace this program. Its children, and a request that is waiting, stay."""
        for descriptor in (self._control.fileno(), *self._children.values()):
            os.set_inheritable(descriptor, True)
        os.execv(sys.executable, [*sys.orig_argv[:-1], json.dumps(list(self._children.items()))])

    def _reap(self) -> None:
        for pid in list(self._children):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                channel_fd = self._children.pop(pid)
                _tell(channel_fd, os.waitstatus_to_exitcode(status))
                os.close(channel_fd)

    def _fork(self) -> None:
        _, descriptors, _, _ = socket.recv_fds(self._control, 1, _DESCRIPTORS)
        channel_fd, *stream_fds, events_fd = descriptors
        # Python warns of any other thread. The only one here is that of Arrow's allocator, which allows for forks.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pid = os.fork()
        if pid == 0:
            self._control.close()
            for other_fd in self._children.values():
                os.close(other_fd)
            _become_job(channel_fd, stream_fds, events_fd)
        for descriptor in (*stream_fds, events_fd):
            os.close(descriptor)
        self._children[pid] = channel_fd
        _tell(channel_fd, pid)

    def serve(self) -> None:
        """Serve requests until the client closes the control socket."""
        while True:
            has_request = select.select([self._control], [], [], _POLL_S if self._children else _IDLE_S)[0]
            if not has_request and not self._children and self._code:
                self._start_afresh()
            self._reap()
            if not has_request:
                continue
            if not self._control.recv(1, socket.MSG_PEEK):
                return
            if self._code is None:
                self._code = _LoadedCode()
            elif self._code.is_stale():
                self._start_afresh()
            self._fork()


if __name__ == "__main__":
    # A terminal, Slurm or a service manager signals every process at once. The client decides when this one ends.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    _Server(socket.socket(fileno=int(sys.argv[1])), dict(json.loads(sys.argv[2]))).serve()
    os._exit(0)  # Unloading torch would take half a second.
