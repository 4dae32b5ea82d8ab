"""The default store: the home folder, which the server and its workers share."""

import shutil
import tempfile
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pacact_backend.jobs import files
from pacact_backend.store.base import LOG_TAIL_BYTES, MARK, Stat, Store
from pacact_engine.core.files import atomic
from pacact_engine.runtime.manifest import Damage, Manifest, compare, read_manifest


class _Names(Collection[str]):
    """The names in a folder. A page asks each of its jobs for one or two, which needs no listing."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __contains__(self, name: object) -> bool:
        return (self._folder / str(name)).exists()

    def __iter__(self) -> Iterator[str]:
        with suppress(OSError):
            yield from (path.name for path in self._folder.iterdir())

    def __len__(self) -> int:
        return sum(1 for _ in self)


class HomeStore(Store):
    """Files lie where they are named, so nothing is ever transferred."""

    def __init__(self, home: Path) -> None:
        self.root = home
        self.name = str(home)

    def fetch(self, path: Path, with_videos: bool = True) -> Path:
        return path

    def prefetch(self, paths: Iterable[Path]) -> None:
        """They are all here."""

    def listing(self, folder: Path) -> dict[str, Stat]:
        listed = {}
        for name in files.names_in(folder):
            with suppress(FileNotFoundError):
                status = (folder / name).stat()
                listed[name] = Stat(status.st_size, status.st_ctime_ns, status.st_mtime)
        return listed

    def glance(self, folder: Path) -> Collection[str]:
        return _Names(folder)

    def blocks(self, path: Path) -> Generator[bytes]:
        return files.blocks_of(path)

    def compare(self, folder: Path, manifest: Manifest, reread: Collection[str]) -> tuple[Manifest, Damage]:
        return compare(folder, manifest, reread)

    def manifest(self, folder: Path) -> Manifest:
        return read_manifest(folder)

    def put(self, source: Path, folder: Path) -> None:
        self.remove(folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        source.rename(folder)

    def write(self, path: Path, blocks: Iterable[bytes]) -> None:
        with atomic(path) as scratch, scratch.open("wb") as file:
            file.writelines(blocks)

    def remove(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)

    def latest_attempt(self, job_id: str) -> int:
        return max(files.attempts_on_disk(self.root, job_id), default=0)

    def set_aside(self, job_id: str, first_usable: int, attempt: int) -> None:
        for number in files.attempts_on_disk(self.root, job_id):
            if not first_usable <= number < attempt:
                folder = self.folder(job_id, number)
                folder.replace(tempfile.mkdtemp(prefix=f"replaced-{number}-", dir=folder.parent))

    def log(self, job_id: str) -> Generator[bytes]:
        with suppress(FileNotFoundError):
            yield from files.blocks_of(files.log_file(self.root, job_id))

    def log_tail(self, job_id: str) -> str:
        path = files.log_file(self.root, job_id)
        if not path.exists():
            return ""
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - LOG_TAIL_BYTES))
            return file.read().decode(errors="replace")

    def problem(self) -> str | None:
        return "The disk is full" if files.disk_is_full(self.root) else None

    def read_mark(self) -> str | None:
        path = self.root / MARK
        return path.read_text().strip() if path.exists() else None

    def write_mark(self, installation: str) -> None:
        with atomic(self.root / MARK) as scratch:
            scratch.write_text(installation + "\n")
