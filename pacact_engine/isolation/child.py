"""An object that lives in a child process, in another Python environment."""

import os
import signal
import socket
import subprocess
import sys
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any, Self

from pacact_engine.core.errors import PacactError
from pacact_engine.isolation import serving
from pacact_engine.isolation.channel import Channel
from pacact_engine.isolation.environment import PythonEnvironment, current_home

START_TIMEOUT_S = 600.0
_EXIT_TIMEOUT_S = 2.0
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LP_NUM_THREADS")
"""The last is that of Mesa's software renderer."""
_KEEPER = ("sh", "-c", "trap '' HUP INT TERM; read line; kill -s KILL 0")
"""Leads the child's process group, and kills the group when its input closes: when we die, however we die."""


class ChildError(PacactError):
    """The child's code raised an exception. The child lives on, and has printed the traceback."""


class ChildLostError(PacactError):
    """The child crashed or hung. It has been ended, with every process that it started."""


def _lent(modules: Iterable[str]) -> Iterator[str]:
    """Yield `PACKAGE=FILE` for each module's top-level package that is installed here."""
    for package in sorted({module.partition(":")[0].partition(".")[0] for module in modules}):
        spec = find_spec(package)
        if spec and spec.origin:
            yield f"{package}={spec.origin}"


def _end(channel: Channel, keeper: subprocess.Popen[bytes], process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(keeper.pid, signal.SIGKILL)
    process.wait()
    keeper.communicate()
    channel.close()


class Child:
    """Builds `implementation(**arguments)` in a new process, and calls its methods.

    Arguments and results are plain values and NumPy arrays. The process ends on `close`, when this object is
    collected, or when our own process ends. What it prints goes to our standard error.

    The child borrows pacact_engine, the package of `implementation` and those of the modules in `lend` from our
    installation. Whatever it imports of them, with each `__init__.py` on the way, must run in its environment.
    """

    def __init__(
        self,
        environment: PythonEnvironment,
        implementation: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        threads: int = 1,
        lend: Iterable[str] = (),
    ) -> None:
        """`implementation` is a `module:Class`. This does not wait for it, so several children start at once."""
        home = current_home()
        environment.require(home)
        self._name = environment.name
        packages = list(_lent(["pacact_engine", implementation, *lend]))
        variables = {**environment.variables, **os.environ, **dict.fromkeys(_THREAD_VARIABLES, str(threads))}
        ours, theirs = socket.socketpair()
        keeper = subprocess.Popen(_KEEPER, stdin=subprocess.PIPE, process_group=0)
        with theirs:
            self._process = subprocess.Popen(
                [
                    environment.interpreter(home),
                    "-I",
                    "-u",
                    serving.__file__,
                    str(theirs.fileno()),
                    *packages,
                ],
                stdin=subprocess.DEVNULL,
                stdout=sys.__stderr__,
                env=variables,
                pass_fds=[theirs.fileno()],
                process_group=keeper.pid,
            )
        self._channel = Channel(ours)
        self._finalizer = weakref.finalize(self, _end, self._channel, keeper, self._process)
        _STARTED.add(self)
        self._is_built = False
        with self._ending_if_lost(START_TIMEOUT_S):
            self._channel.send([implementation, dict(arguments or {})])

    @property
    def pid(self) -> int:
        """The id of its process."""
        return self._process.pid

    def call(self, method: str, arguments: Mapping[str, Any] | None = None, *, timeout_s: float) -> Any:
        """Call a method of the object, and return its result. Only one thread may do so at a time."""
        self.begin(method, arguments, timeout_s=timeout_s)
        return self.result(timeout_s=timeout_s)

    def begin(self, method: str, arguments: Mapping[str, Any] | None = None, *, timeout_s: float) -> None:
        """Start a call without waiting for it, so that several children work at once. `result` must follow."""
        self.wait_until_built()
        with self._ending_if_lost(timeout_s):
            self._channel.send([method, dict(arguments or {})])

    def result(self, *, timeout_s: float) -> Any:
        """Wait for the call that was begun, and return its result."""
        with self._ending_if_lost(timeout_s):
            reply = self._channel.receive()
        if "error" in reply:
            raise ChildError(f"In the Python environment {self._name}: {reply['error']}")
        return reply["value"]

    def wait_until_built(self) -> None:
        """Wait for the object's constructor. If that raises, the child is ended."""
        if self._is_built:
            return
        try:
            self.result(timeout_s=START_TIMEOUT_S)
        except ChildError:
            self.close()
            raise
        self._is_built = True

    @contextmanager
    def _ending_if_lost(self, timeout_s: float) -> Iterator[None]:
        if not self._finalizer.alive:
            raise ChildLostError(f"The process of {self._name} has been ended.")
        self._channel.connection.settimeout(timeout_s)
        try:
            yield
        except TimeoutError:
            self.close()
            raise ChildLostError(f"The process of {self._name} gave no answer in {timeout_s:g} s.") from None
        except (EOFError, ConnectionError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_TIMEOUT_S)
            self.close()
            status = self._process.returncode
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise ChildLostError(f"The process of {self._name} crashed ({cause}).") from None

    def close(self) -> None:
        """End the child, and every process that it started."""
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


_STARTED: weakref.WeakSet[Child] = weakref.WeakSet()


@contextmanager
def ending_children() -> Iterator[None]:
    """End the children that were started within the block, without waiting for the garbage collector."""
    earlier = set(_STARTED)
    try:
        yield
    finally:
        for child in set(_STARTED) - earlier:
            child.close()
