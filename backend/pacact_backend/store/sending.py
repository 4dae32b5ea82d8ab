"""Bringing a folder in the bucket up to date with one on this machine, in which a job may still be working."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from pacact_backend.jobs import files
from pacact_backend.store.base import Answer, Item
from pacact_backend.store.bucket import PART_BYTES, Bucket, Tick
from pacact_backend.store.errors import DamagedFileError
from pacact_engine.core.files import write_json
from pacact_engine.core.layout import MANIFEST, METRICS, RESULT, RESUME
from pacact_engine.runtime.manifest import CHANGED, Manifest, manifest_to_json, read_manifest

SAVED_STATE = RESUME[0]
"""An object is replaced whole or not at all, so the bucket needs no second, earlier state."""
_AT_ONCE = 8


def in_parallel(action: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """Do several transfers at a time, since each mostly waits. After an error, no more are started."""
    items = list(items)
    if len(items) < 2:
        return list(map(action, items))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(action, items))


def _identity(file: BinaryIO) -> tuple[int, int, int]:
    status = os.fstat(file.fileno())
    return status.st_ino, status.st_size, status.st_mtime_ns


class Sender:
    """Uploads those of a folder's files that have changed since it last did."""

    def __init__(self, bucket: Bucket, folder: Path, prefix: str, tick: Tick = lambda: None) -> None:
        self._bucket = bucket
        self._folder = folder
        self._prefix = prefix
        self.tick = tick
        self._identities: dict[str, tuple[int, int, int]] = {}
        self.sent: Manifest = {}
        """What the bucket holds of each file."""

    def _is_new(self, name: str, file: BinaryIO) -> bool:
        return self._identities.get(name) != _identity(file)

    def _send_open(self, name: str, file: BinaryIO) -> None:
        identity = _identity(file)
        if self._identities.get(name) != identity:
            self.sent[name] = self._bucket.upload(file, f"{self._prefix}/{name}", self.tick)
            self._identities[name] = identity

    def _send_one(self, name: str) -> None:
        with suppress(FileNotFoundError), (self._folder / name).open("rb") as file:
            self._send_open(name, file)

    def _send(self, names: Iterable[str]) -> None:
        """Large files go one at a time, each in several parts at once, so that a slow link is not swamped."""
        small = []
        for name in names:
            with suppress(FileNotFoundError):
                if (self._folder / name).stat().st_size > PART_BYTES:
                    self._send_one(name)
                else:
                    small.append(name)
        in_parallel(self._send_one, small)

    def send_progress(self, is_last: bool = False) -> None:
        """Upload an unfinished job's work, so that it can resume wherever this is cut off.

        The saved state is opened first and sent last. So the other files may be ahead of it, but never behind.
        """
        with ExitStack() as stack:
            state = None
            for name in RESUME:
                with suppress(FileNotFoundError):
                    state = state or stack.enter_context((self._folder / name).open("rb"))
            names = [name for name in files.names_in(self._folder) if name not in (*RESUME, RESULT, MANIFEST)]
            # The curves' file grows all the time, and only a saved state needs it: pages read the database.
            if not is_last and not (state and self._is_new(SAVED_STATE, state)):
                names = [name for name in names if name != METRICS]
            # A reader who finds the table of a validation's episodes must find its other tables.
            last = [name for name in names if name.endswith("-episodes.parquet")]
            self._send(name for name in names if name not in last)
            self._send(last)
            # A job that has its result is removing the scratch files that its saved state refers to.
            if state and not (self._folder / RESULT).exists():
                self._send_open(SAVED_STATE, state)

    def _send_manifest(self) -> None:
        """Give the manifest the objects' versions, so that no check has to download them to know them again."""
        manifest = read_manifest(self._folder)
        for name, made in manifest.items():
            if name not in self.sent or self.sent[name].sha256 != made.sha256:
                raise DamagedFileError(self._folder / name, CHANGED)
        write_json(self._folder / MANIFEST, manifest_to_json({name: self.sent[name] for name in manifest}))
        self._send_one(MANIFEST)

    def send_all(self, has_manifest: bool) -> None:
        """Make the folder in the bucket equal to this one, which no longer changes."""
        names = set(files.names_in(self._folder))
        self._send(sorted(names - {MANIFEST} if has_manifest else names))
        if has_manifest:
            self._send_manifest()
        surplus = self._bucket.listing(self._prefix).keys() - names
        # The saved state goes before the scratch files that it refers to.
        self._bucket.delete([f"{self._prefix}/{name}" for name in surplus.intersection(RESUME)])
        self._bucket.delete([f"{self._prefix}/{name}" for name in surplus.difference(RESUME)])
        self.sent = {name: self.sent[name] for name in names}
