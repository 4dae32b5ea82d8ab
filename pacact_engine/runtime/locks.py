"""Locks on files, by which the shards of a run share one folder. The system frees those of a killed process."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_LOCKS = ".locks"


def _open(path: Path) -> BinaryIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    # NFS wants a file open for reading to share its lock, and for writing to hold it alone.
    return path.open("a+b")


class Locks:
    """The named locks of one folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / _LOCKS

    def try_take(self, name: str, shared: bool = False) -> BinaryIO | None:
        """Return an open file that holds the lock until it is closed, or None if another process is in the way."""
        file = _open(self._folder / name)
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        return file

    @contextmanager
    def waiting_for(self, name: str) -> Iterator[None]:
        """Wait for a lock, and hold it alone within the block."""
        with _open(self._folder / name) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
