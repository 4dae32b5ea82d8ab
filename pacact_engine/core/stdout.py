"""Keeping standard output clear of what other packages print, whether from Python or from C."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

_STDOUT_FD = 1
_STDERR_FD = 2


def flush_stdout() -> None:
    """Write out both Python's buffer and the C library's."""
    sys.stdout.flush()
    ctypes.CDLL(None).fflush(None)


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Send all that the process prints within the block to standard error.

    Programs read our commands' standard output, and some packages, such as pygame, print as they are imported.
    """
    flush_stdout()
    original_fd = os.dup(_STDOUT_FD)
    os.dup2(_STDERR_FD, _STDOUT_FD)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        flush_stdout()
        os.dup2(original_fd, _STDOUT_FD)
        os.close(original_fd)
