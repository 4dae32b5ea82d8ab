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

CARRY_ON, STOP = b".", b"s"
SIGNAL_BASE = 128


def main(silence_s: float, command: list[str]) -> int:
    """Run the command until it ends or the worker falls silent, and return its exit status as a shell would."""
    # The job inherits the pipe for its events.
    job = subprocess.Popen(command, stdin=subprocess.DEVNULL, close_fds=False)
    # A service manager signals every process at once. The job stops itself, and needs its guard until then.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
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


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]), sys.argv[2:]))
