"""The store that needs no shared disk: an S3 bucket, laid out like a home, and a cache on each machine."""

import hashlib
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Generator, Iterable
from contextlib import suppress
from pathlib import Path

from pacact_backend.jobs import files
from pacact_backend.store.base import LOG_TAIL_BYTES, MARK, Answer, Item, Stat, Store
from pacact_backend.store.bucket import Bucket, Tick
from pacact_backend.store.cache import Cache
from pacact_backend.store.errors import StoreError
from pacact_backend.store.memo import Memo
from pacact_backend.store.sending import SAVED_STATE, Sender, in_parallel
from pacact_engine.analysis.outputs import JOBS
from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import is_litter
from pacact_engine.core.layout import MANIFEST, RESULT, RESUME, SCRATCH
from pacact_engine.runtime.manifest import (
    Damage,
    FileRecord,
    Manifest,
    compare_records,
    read_manifest,
)

FindManifest = Callable[[str, int], Manifest | None]
"""Returns the manifest of a job's attempt, if that attempt has finished."""

CACHE = "store-cache"
"""The folder in the home that holds the cache, and the work of the jobs that run on this machine."""
_PROBE = "write-check"
_LINGER_S = 120.0
_PROBE_HOLDS_S = 5.0
_LISTING_HOLDS_S = 2.0
_MANIFEST_HOLDS_S = 60.0
_EVICTIONS_PER_BUDGET = 50
_MOST_MEMOS = 20_000


def _top_names(names: Collection[str]) -> frozenset[str]:
    return frozenset(name.partition("/")[0] for name in names)


def _is_within(name: str, part: str) -> bool:
    return not part or name == part or name.startswith(f"{part}/")


class BucketStore(Store):
    """Every file is checked against its hash when it is fetched into the cache."""

    def __init__(
        self,
        bucket: Bucket,
        cache: Cache,
        installation: Callable[[], str | None],
        find_manifest: FindManifest,
    ) -> None:
        """`installation` gives the id that the bucket's mark must hold, or None if it need hold none."""
        self.root = cache.root
        self.name = bucket.url
        self.cache = cache
        self._bucket = bucket
        self._installation = installation
        self._find_manifest = find_manifest
        self._is_paired = False
        self._unweighed_bytes = cache.budget_bytes
        self._finished_names: dict[Path, tuple[frozenset[str], float]] = {}
        self._last_listed: tuple[Path, Manifest, float] = self.root, {}, 0.0
        self._unfinished_names: Memo[frozenset[str]] = Memo(frozenset())
        self._problem: Memo[str | None] = Memo(f"The store {self.name} has not answered yet")

    @property
    def bucket(self) -> Bucket:
        """The bucket, once it has proved to be this installation's. In another, every job would seem damaged."""
        if not self._is_paired:
            known = self._installation()
            if known and (marked := self.read_mark()) != known:
                cause = "belongs to another database" if marked else f"has no {MARK}"
                raise StoreError(f"The store {self.name} {cause}. Set AWS_ENDPOINT_URL as the server does.")
            self._is_paired = True
        return self._bucket

    def for_each(self, action: Callable[[Item], Answer], items: Iterable[Item]) -> Iterable[Answer]:
        return in_parallel(action, items)

    def key(self, path: Path) -> str:
        """Return the key of the object that a path names."""
        return path.relative_to(self.root).as_posix()

    def records(self, folder: Path) -> Manifest:
        """Return what readers may want of an attempt. The objects of an unfinished one carry their own hashes."""
        if (manifest := self._find_manifest(folder.parent.name, int(folder.name))) is not None:
            return manifest
        listed_folder, records, fresh_until = self._last_listed
        if listed_folder == folder and time.monotonic() < fresh_until:
            return records
        return self._list_unfinished(folder)

    def _list_unfinished(self, folder: Path) -> Manifest:
        """A replay reads many files of one attempt in a row, so the last listing is kept for a moment."""
        records = {
            name: FileRecord(stat.size_bytes, "", stat.version)
            for name, stat in self.listing(folder).items()
            if name.partition("/")[0] not in (SCRATCH, *RESUME)
        }
        self._last_listed = folder, records, time.monotonic() + _LISTING_HOLDS_S
        return records

    def _expect(self, incoming_bytes: int) -> None:
        """Weighing the cache takes a walk through it, so small files share one."""
        self._unweighed_bytes += incoming_bytes
        if self._unweighed_bytes >= self.cache.budget_bytes / _EVICTIONS_PER_BUDGET:
            self._unweighed_bytes = 0
            self.cache.make_room(incoming_bytes)

    def fill(self, folder: Path, wanted: Manifest, tick: Tick = lambda: None) -> None:
        """Download those of an attempt's files that the cache lacks. The caller holds the entry."""
        lacking = [name for name, record in wanted.items() if not self.cache.has(folder / name, record)]
        if lacking:
            self._expect(sum(wanted[name].size_bytes for name in lacking))

        def download(name: str) -> None:
            self.bucket.download(self.key(folder / name), folder / name, wanted[name].sha256, tick)
            self.cache.vouch(folder / name, wanted[name])

        in_parallel(download, lacking)

    def drop_strays(self, folder: Path, records: Manifest, part: str = "") -> None:
        """Remove the copies that an earlier job with the same id left. The caller holds the entry."""
        inside = [Path(part, name).as_posix() for name in files.names_in(folder / part)]
        for name in [part] if (folder / part).is_file() else inside:
            if name not in records and name != MANIFEST:
                (folder / name).unlink(missing_ok=True)

    def fetch(self, path: Path, with_videos: bool = True) -> Path:
        _, job_id, attempt, *inside = path.relative_to(self.root).parts
        folder = self.folder(job_id, int(attempt))
        part = "/".join(inside)
        records = self.records(folder)
        wanted = {name: record for name, record in records.items() if _is_within(name, part)}
        if not with_videos:
            wanted = {name: record for name, record in wanted.items() if not name.endswith(".mp4")}
        with self.cache.holding(folder, _LINGER_S):
            self.drop_strays(folder, records, part)
            self.fill(folder, wanted)
        return path

    def prefetch(self, paths: Iterable[Path]) -> None:
        with suppress(PacactError):
            in_parallel(self.fetch, paths)

    def listing(self, folder: Path) -> dict[str, Stat]:
        listed = self.bucket.listing(self.key(folder))
        return {name: stat for name, stat in listed.items() if not is_litter(name.split("/"))}

    def glance(self, folder: Path) -> Collection[str]:
        names, fresh_until = self._finished_names.get(folder, (frozenset(), 0.0))
        if folder.name == "0" or time.monotonic() < fresh_until:
            return names
        manifest = self._find_manifest(folder.parent.name, int(folder.name))
        if manifest is None:
            return self._unfinished_names.get(
                folder, lambda: (_top_names(self._list_unfinished(folder)), _LISTING_HOLDS_S)
            )
        if len(self._finished_names) > _MOST_MEMOS:
            self._finished_names.clear()
        names = _top_names(manifest)
        self._finished_names[folder] = names, time.monotonic() + _MANIFEST_HOLDS_S
        return names

    def blocks(self, path: Path) -> Generator[bytes]:
        yield from self.bucket.blocks(self.key(path))

    def compare(self, folder: Path, manifest: Manifest, reread: Collection[str]) -> tuple[Manifest, Damage]:
        listed = self.listing(folder)

        def current(name: str, made: FileRecord) -> FileRecord:
            if name not in listed:
                raise FileNotFoundError
            size_bytes, version, _ = listed[name]
            if size_bytes != made.size_bytes:
                return FileRecord(size_bytes, "", version)
            if version == made.changed_ns and name not in reread:
                return made
            digest = hashlib.sha256()
            for block in self.blocks(folder / name):
                digest.update(block)
            return FileRecord(size_bytes, digest.hexdigest(), version)

        return compare_records(manifest, current)

    def keep_copy(self, source: Path, folder: Path, sent: Manifest, linger_s: float) -> None:
        """Move a folder that has just been uploaded into the cache, for whatever reads it next."""
        with self.cache.holding(folder, linger_s):
            for name, record in sent.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (source / name).replace(folder / name)
                self.cache.vouch(folder / name, record)
            self._unweighed_bytes += sum(record.size_bytes for record in sent.values())
            self._expect(0)

    def put(self, source: Path, folder: Path) -> None:
        is_output = folder.is_relative_to(self.root / JOBS)
        sender = Sender(self.bucket, source, self.key(folder))
        sender.send_all(has_manifest=is_output and (source / MANIFEST).exists())
        if is_output:
            self.keep_copy(source, folder, sender.sent, _LINGER_S)
        shutil.rmtree(source)

    def manifest(self, folder: Path) -> Manifest:
        with self.cache.holding(folder):
            if not (folder / MANIFEST).exists():
                self.bucket.download(self.key(folder / MANIFEST), folder / MANIFEST, "", lambda: None)
            return read_manifest(folder)

    def write(self, path: Path, blocks: Iterable[bytes]) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        # An object's hash goes ahead of its content.
        with tempfile.TemporaryFile(dir=self.root) as file:
            file.writelines(blocks)
            file.flush()
            self.bucket.upload(file, self.key(path))

    def remove(self, folder: Path) -> None:
        with suppress(StoreError):
            prefix = self.key(folder)
            self.bucket.delete([f"{prefix}/{name}" for name in self.bucket.listing(prefix)])

    def attempts(self, job_id: str) -> dict[int, dict[str, Stat]]:
        """Return the files of each of a job's attempts, the latest attempt first."""
        attempts: dict[int, dict[str, Stat]] = {}
        for path, stat in self.listing(self.root / JOBS / job_id).items():
            number, _, name = path.partition("/")
            if number.isdecimal() and name:
                attempts.setdefault(int(number), {})[name] = stat
        return dict(sorted(attempts.items(), reverse=True))

    def latest_attempt(self, job_id: str) -> int:
        attempts = self.attempts(job_id)
        # Until an attempt has uploaded a saved state, the one before it is still the one to resume from.
        whole = (number for number, names in attempts.items() if SAVED_STATE in names or RESULT in names)
        return next(whole, max(attempts, default=0))

    def set_aside(self, job_id: str, first_usable: int, attempt: int) -> None:
        """Nothing moves: the job's process is told which attempts it may inherit from."""

    def log_key(self, job_id: str, attempt: int) -> str:
        """Name an attempt's part of the log. An object cannot be appended to, so each attempt has its own."""
        return f"{JOBS}/{job_id}/log-{attempt}.txt"

    def log_parts(self, job_id: str) -> dict[str, int]:
        """Return the sizes of the objects that make up a job's log, in order. A restored one has `log.txt`."""
        prefix = f"{JOBS}/{job_id}"
        listed = self.bucket.listing(prefix, is_shallow=True)
        names = [name for name in listed if name.startswith("log") and listed[name].size_bytes]
        names.sort(key=lambda name: (len(name), name))
        return {f"{prefix}/{name}": listed[name].size_bytes for name in names}

    def log(self, job_id: str) -> Generator[bytes]:
        for key in self.log_parts(job_id):
            yield from self.bucket.blocks(key)

    def log_tail(self, job_id: str) -> str:
        tail = b""
        for key, size_bytes in reversed(self.log_parts(job_id).items()):
            if (room_bytes := LOG_TAIL_BYTES - len(tail)) > 0:
                tail = b"".join(self.bucket.blocks(key, max(0, size_bytes - room_bytes))) + tail
        return tail[-LOG_TAIL_BYTES:].decode(errors="replace")

    def try_writing(self) -> None:
        """Raise a `StoreError` unless the bucket takes a file."""
        self.bucket.write(_PROBE, b"pacact writes this file to see that it can.\n")

    def _probe(self) -> tuple[str | None, float]:
        try:
            self.try_writing()
        except StoreError as error:
            return str(error).removesuffix("."), 1.0
        return None, _PROBE_HOLDS_S

    def problem(self) -> str | None:
        return self._problem.get(None, self._probe)

    def look_for_problem(self) -> str | None:
        """Do what `problem` does, but ask the bucket now, and wait for its answer."""
        return self._problem.renew(None, self._probe)

    def read_mark(self) -> str | None:
        try:
            return b"".join(self._bucket.blocks(MARK)).decode().strip()
        except FileNotFoundError:
            self._bucket.listing(JOBS, is_shallow=True)  # Raises if it is the bucket that does not exist.
            return None

    def write_mark(self, installation: str) -> None:
        self._bucket.write(MARK, f"{installation}\n".encode())
