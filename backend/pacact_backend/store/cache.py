"""This machine's copies of files in the bucket, which any number of processes share.

An entry is one attempt's folder, whole or in part. Whoever fills or reads an entry holds a shared lock on its
marker, and it is evicted only under an exclusive one. Each copy has a stamp, which names the object that it was
checked against, so a copy that has been written to, or whose job was made again, is fetched anew.
"""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pacact_engine.analysis.outputs import JOBS
from pacact_engine.runtime.manifest import FileRecord

_STAMPS = "stamps"
_MARKERS = "markers"
_LEFT_FREE_BYTES = 2e9


def _size_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total


def _is_at(descriptor: int, path: Path) -> bool:
    """Return whether a marker is still in place. It may have been evicted while its lock was awaited."""
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


class Cache:
    """Holds at most `budget_bytes`, unless the entries that are in use alone are larger."""

    def __init__(self, root: Path, budget_bytes: float) -> None:
        self.root = root
        self.budget_bytes = budget_bytes

    def _stamp(self, path: Path) -> Path:
        return self.root / _STAMPS / path.relative_to(self.root / JOBS)

    def _folder(self, marker: Path) -> Path:
        job_id, _, attempt = marker.name.rpartition("-")
        return self.root / JOBS / job_id / attempt

    @contextmanager
    def holding(self, folder: Path, linger_s: float = 0) -> Iterator[None]:
        """Keep an entry from being evicted within the block, and for `linger_s` after it."""
        marker = self.root / _MARKERS / f"{folder.parent.name}-{folder.name}"
        marker.parent.mkdir(parents=True, exist_ok=True)
        while True:
            with marker.open("ab") as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                if not _is_at(file.fileno(), marker):
                    continue
                try:
                    yield
                finally:
                    kept_until = max(os.fstat(file.fileno()).st_mtime, time.time() + linger_s)
                    os.utime(file.fileno(), (kept_until, kept_until))
                return

    @staticmethod
    def _stamp_text(path: Path, record: FileRecord) -> str:
        status = path.stat()
        return f"{record.sha256 or record.changed_ns} {status.st_size} {status.st_ctime_ns}"

    def has(self, path: Path, record: FileRecord) -> bool:
        """Return whether `path` is an untouched copy of the object."""
        try:
            return self._stamp(path).read_text() == self._stamp_text(path, record)
        except FileNotFoundError:
            return False

    def vouch(self, path: Path, record: FileRecord) -> None:
        """Note that `path` has just been found equal to the object."""
        stamp = self._stamp(path)
        stamp.parent.mkdir(parents=True, exist_ok=True)
        stamp.write_text(self._stamp_text(path, record))

    def _evict(self, marker: Path) -> bool:
        with suppress(BlockingIOError, FileNotFoundError), marker.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _is_at(file.fileno(), marker) and marker.stat().st_mtime <= time.time():
                folder = self._folder(marker)
                shutil.rmtree(self._stamp(folder), ignore_errors=True)
                shutil.rmtree(folder, ignore_errors=True)
                marker.unlink()
                return True
        return False

    def _sizes(self) -> dict[Path, int]:
        """Return each entry's size by its marker, the least recently used first."""
        used_at = {}
        for marker in (self.root / _MARKERS).glob("*"):
            with suppress(FileNotFoundError):
                used_at[marker] = marker.stat().st_mtime
        return {
            marker: _size_bytes(self._folder(marker)) for marker in sorted(used_at, key=used_at.__getitem__)
        }

    def size_bytes(self) -> int:
        """Return how much it holds."""
        return sum(self._sizes().values())

    def make_room(self, incoming_bytes: int) -> None:
        """Evict the least recently used entries, until so much more fits both the budget and the disk."""
        self.root.mkdir(parents=True, exist_ok=True)
        sizes = self._sizes()
        held_bytes = sum(sizes.values())
        disk_bytes = held_bytes + shutil.disk_usage(self.root).free - _LEFT_FREE_BYTES
        excess_bytes = held_bytes + incoming_bytes - min(self.budget_bytes, disk_bytes)
        for marker, size_bytes in sizes.items():
            if excess_bytes > 0 and self._evict(marker):
                excess_bytes -= size_bytes
