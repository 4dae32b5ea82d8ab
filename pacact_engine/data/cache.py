"""A folder of files that many jobs, on many machines, map into memory.

On NFS a process dies if a file that it has mapped is removed or replaced from another machine. So whoever
writes or maps a file holds a shared lock on it, a file is removed only under an exclusive lock, and none is ever
replaced. The system frees the locks of a killed job, which tells its leftovers from work in progress.
"""

import fcntl
import os
import re
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pacact_engine.core.features import Array
from pacact_engine.core.files import scratch_path

SUFFIX = ".frames"
_OLD_DRAFT = re.compile(r"\.[a-z0-9_]{8}")
"""The temporary folders in which release 0.1.0 kept its drafts."""
_LOCKED_WITHIN_S = 3600


class Draft:
    """An entry that is being written, under a hidden name."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path = path
        self._file = file

    def append(self, frames: Array) -> None:
        """Add one frame, or several."""
        self._file.write(frames.tobytes())

    def publish(self, entry: Path) -> None:
        """Give it its name. If another job has made the same entry meanwhile, that one stays."""
        self._file.flush()
        os.fsync(self._file.fileno())
        with suppress(FileExistsError):
            entry.hardlink_to(self._path)


@contextmanager
def draft(folder: Path) -> Iterator[Draft]:
    """Start an entry. Unless it is published within the block, nothing is left of it."""
    path = scratch_path(folder / f"draft{SUFFIX}")
    try:
        with path.open("x+b") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield Draft(path, file)
    finally:
        path.unlink(missing_ok=True)


def mapped(entry: Path, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array | None:
    """Map an entry, or return None if there is none. It stays locked for as long as the array is in use."""
    with suppress(FileNotFoundError), entry.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        # It may have been evicted while the lock was awaited.
        if os.path.samestat(os.fstat(file.fileno()), entry.stat()):
            os.utime(entry)
            # The mapping keeps a duplicate of the descriptor, and with it the lock.
            return np.asarray(np.memmap(file, dtype, "r", shape=shape))
    return None


def _remove_unless_in_use(path: Path) -> bool:
    try:
        with path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                path.unlink()
    except (BlockingIOError, PermissionError):
        return False
    except FileNotFoundError:
        pass
    return True


def _statuses(folder: Path, pattern: str) -> dict[Path, os.stat_result]:
    statuses = {}
    for path in folder.glob(pattern):
        with suppress(FileNotFoundError):
            statuses[path] = path.stat()
    return statuses


def sweep(folder: Path) -> None:
    """Make the folder if need be, and remove what killed jobs have left in it."""
    folder.mkdir(parents=True, exist_ok=True)
    for path, status in _statuses(folder, ".*").items():
        # An empty draft may be so new that it is not locked yet.
        is_started = status.st_size > 0 or time.time() - status.st_mtime > _LOCKED_WITHIN_S
        if path.is_dir():
            if _OLD_DRAFT.fullmatch(path.name):
                shutil.rmtree(path, ignore_errors=True)
        elif path.suffix == SUFFIX and is_started:
            _remove_unless_in_use(path)


def evict(folder: Path, keep: Collection[Path], spare_bytes: int) -> None:
    """Remove the least recently used entries, until those outside `keep` fit `spare_bytes` or are all in use."""
    others = {
        path: status for path, status in _statuses(folder, f"[!.]*{SUFFIX}").items() if path not in keep
    }
    excess_bytes = sum(status.st_size for status in others.values()) - spare_bytes
    for path in sorted(others, key=lambda path: others[path].st_mtime):
        if excess_bytes > 0 and _remove_unless_in_use(path):
            excess_bytes -= others[path].st_size
