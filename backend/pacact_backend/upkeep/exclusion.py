"""Keeping `clean` and `backup` apart, since one removes files that the other has listed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pacact_engine.core.errors import PacactError


@contextmanager
def upkeep_lock(home: Path, wait: bool) -> Iterator[None]:
    """Hold the home's lock. The system frees it if the process is killed."""
    lock = FileLock(home / ".upkeep.lock", blocking=wait)
    try:
        lock.acquire()
    except Timeout:
        raise PacactError("A backup or another clean-up is under way. Try again when it has ended.") from None
    try:
        yield
    finally:
        lock.release()
