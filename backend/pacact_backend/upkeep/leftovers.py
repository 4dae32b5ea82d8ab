"""Telling which stored folders nothing refers to, and removing them from the home or from the bucket."""

import re
import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from pacact_backend.db.database import Database
from pacact_backend.db.models import ACTIVE, Job, State
from pacact_backend.jobs import files
from pacact_backend.store.base import Stat
from pacact_backend.store.s3 import BucketStore
from pacact_engine.analysis.outputs import JOBS
from pacact_engine.spec.fields import JOB_ID

_TRASH = ".trash-"
_LONGEST_UPLOAD_S = 86_400
_BATCH = 200


@dataclass(frozen=True)
class Leftover:
    """A folder that nothing refers to."""

    path: Path
    reason: str
    size_bytes: int


class Sweeper(ABC):
    """Finds and removes the leftovers among `folders`, which are those of jobs and of uploads."""

    folders: list[Path]

    @abstractmethod
    def _attempts(self, folder: Path) -> list[Path]: ...

    @abstractmethod
    def _modified_at(self, folder: Path) -> float: ...

    @abstractmethod
    def _size_bytes(self, path: Path) -> int: ...

    @abstractmethod
    def remove(self, database: Database) -> list[Leftover]:
        """Remove what no job in the database refers to, and return it."""

    def _reasons(self, folder: Path, job: Job | None) -> dict[Path, str]:
        """Return what can go of one job's folder or upload, with the reason. `job` is None if it is not kept."""
        if folder.parent.name == files.UPLOADS:
            is_waiting = job is not None and job.state in ACTIVE
            is_old = time.time() - self._modified_at(folder) > _LONGEST_UPLOAD_S
            return {folder: "an upload was cut short"} if is_old and not is_waiting else {}
        if job is None:
            return {folder: "no experiment has this job"}
        if job.state != State.SUCCEEDED:
            return {}  # It may yet resume from any of its attempts.
        replaced = (path for path in self._attempts(folder) if path.name != str(job.attempt))
        return dict.fromkeys(replaced, "an attempt that was replaced")

    def find(self, kept: dict[str, Job]) -> list[Leftover]:
        """Return what would go if only these jobs were kept."""
        return [
            Leftover(path, reason, self._size_bytes(path))
            for folder in self.folders
            for path, reason in self._reasons(folder, kept.get(folder.name)).items()
        ]


class HomeSweeper(Sweeper):
    """Sweeps the home. Beside a bucket, that holds only the uploads that the server is receiving."""

    def __init__(self, home: Path, with_jobs: bool) -> None:
        self._home = home
        self.folders = sorted(home.glob(f"{files.UPLOADS}/*"))
        if with_jobs:
            self.folders += sorted(path for path in home.glob(f"{JOBS}/*") if re.fullmatch(JOB_ID, path.name))

    def _attempts(self, folder: Path) -> list[Path]:
        return [path for path in sorted(folder.iterdir()) if path.is_dir()]

    def _modified_at(self, folder: Path) -> float:
        return folder.stat().st_mtime if folder.exists() else time.time()

    def _size_bytes(self, path: Path) -> int:
        return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())

    def _earlier_trash(self) -> list[Leftover]:
        folders = sorted(self._home.glob(f"{_TRASH}*"))
        return [
            Leftover(path, "an earlier clean-up was cut short", self._size_bytes(path)) for path in folders
        ]

    def find(self, kept: dict[str, Job]) -> list[Leftover]:
        return [*self._earlier_trash(), *super().find(kept)]

    def _remove_batch(self, database: Database, folders: list[Path]) -> list[Leftover]:
        """Folders move aside under the writers' lock, so that no new job can be using one."""
        trash = Path(tempfile.mkdtemp(prefix=_TRASH, dir=self._home))
        reasons: dict[Path, str] = {}
        with database.write() as session:
            names = [folder.name for folder in folders]
            jobs = {job.id: job for job in session.scalars(select(Job).where(Job.id.in_(names)))}
            for folder in folders:
                reasons |= self._reasons(folder, jobs.get(folder.name))
            places = {path: path.rename(trash / str(index)) for index, path in enumerate(reasons)}
        removed = [Leftover(path, reasons[path], self._size_bytes(place)) for path, place in places.items()]
        shutil.rmtree(trash)
        return removed

    def remove(self, database: Database) -> list[Leftover]:
        removed = self._earlier_trash()
        for leftover in removed:
            shutil.rmtree(leftover.path)
        for first in range(0, len(self.folders), _BATCH):
            removed += self._remove_batch(database, self.folders[first : first + _BATCH])
        return removed


class BucketSweeper(Sweeper):
    """Sweeps the bucket, as it was when this listed it."""

    def __init__(self, store: BucketStore) -> None:
        self._store = store
        self._objects: dict[Path, dict[Path, Stat]] = defaultdict(dict)
        """Those of each job's folder, of each of its attempts, and of each upload."""
        self._subfolders: dict[Path, set[Path]] = defaultdict(set)
        folders = set()
        for top in (files.UPLOADS, JOBS):
            for name, stat in store.bucket.listing(top).items():
                job_id, *inside = name.split("/")
                if not inside or not re.fullmatch(JOB_ID, job_id):
                    continue
                folder = store.root / top / job_id
                folders.add(folder)
                self._objects[folder][store.root / top / name] = stat
                if len(inside) > 1:
                    self._subfolders[folder].add(folder / inside[0])
                    self._objects[folder / inside[0]][store.root / top / name] = stat
        self.folders = sorted(folders)

    def _attempts(self, folder: Path) -> list[Path]:
        return sorted(self._subfolders[folder])

    def _modified_at(self, folder: Path) -> float:
        return max(stat.modified_at for stat in self._objects[folder].values())

    def _size_bytes(self, path: Path) -> int:
        return sum(stat.size_bytes for stat in self._objects[path].values())

    def _remove_one(self, database: Database, folder: Path, path: Path) -> bool:
        """A few objects go at a time, under the writers' lock, so that no new job with the same id loses any."""
        keys = list(map(self._store.key, self._objects[path]))
        for first in range(0, len(keys), _BATCH):
            with database.write() as session:
                if path not in self._reasons(folder, session.get(Job, folder.name)):
                    return False
                self._store.bucket.delete(keys[first : first + _BATCH])
        return True

    def remove(self, database: Database) -> list[Leftover]:
        with database.read() as session:
            jobs = {job.id: job for job in session.scalars(select(Job))}
        return [
            Leftover(path, reason, self._size_bytes(path))
            for folder in self.folders
            for path, reason in self._reasons(folder, jobs.get(folder.name)).items()
            if self._remove_one(database, folder, path)
        ]


def sweepers(database: Database) -> list[Sweeper]:
    """Return a sweeper for each place where the installation may have leftovers."""
    store, home = database.store, database.settings.home
    if isinstance(store, BucketStore):
        return [HomeSweeper(home, with_jobs=False), BucketSweeper(store)]
    return [HomeSweeper(home, with_jobs=True)]
