"""The parent of one job's process, and the leader of its process group.

Usage: guard SILENCE_S COMMAND... The worker writes a byte to the guard's input each time it has renewed the
lease: `STOP` to ask the job to save and stop, any other to carry on. If the input closes or falls silent,
the guard kills the whole group, so a job never outlives its lease. Only the standard library is loaded.
"""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable

CARRY_ON, STOP = b".", b"s"
SIGNAL_BASE = 128


class _Fork:
    """A child that this process has forked, with as much of `subprocess.Popen` as the guard needs."""

    def __init__(self, pid: int) -> None:
        self._pid = pid

    def poll(self) -> int | None:
        ended, status = os.waitpid(self._pid, os.WNOHANG)
        return os.waitstatus_to_exitcode(status) if ended else None

    def terminate(self) -> None:
        os.kill(self._pid, signal.SIGTERM)


def _watch(job: _Fork | subprocess.Popen[bytes], silence_s: float) -> int:
    """Wait until the job ends or the worker falls silent, and return the job's exit status as a shell would."""
    heard = time.monotonic()
    while (status := job.poll()) is None:
        if select.select([sys.stdin], [], [], 0.05)[0]:
            message = os.read(sys.stdin.fileno(), 4096)
            heard = time.monotonic() if message else -silence_s
            if STOP in message:
                job.terminate()
        if time.monotonic() - heard > silence_s:
            os.killpg(0, signal.SIGKILL)
    return SIGNAL_BASE - status if status < 0 else status


def guard_fork(silence_s: float, job: Callable[[], None], job_fd: int) -> int:
    """Lead a new process group, and run `job` in a fork of this process. Only the job keeps `job_fd` open."""
    os.setsid()
    pid = os.fork()
    if pid == 0:
        os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
        job()
        return 0
    os.close(job_fd)
    return _watch(_Fork(pid), silence_s)


def main(silence_s: float, command: list[str]) -> int:
    """Run the command as the job."""
    # A service manager or Slurm signals every process at once. The job stops itself, and needs its guard until
    # then. It inherits the mask, which it lifts once it is ready to stop, and the pipe for its events.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR1])
    return _watch(subprocess.Popen(command, stdin=subprocess.DEVNULL, close_fds=False), silence_s)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]), sys.argv[2:]))
