"""Backups: one zip of every table, as JSON lines, and of the jobs' files. Either database can restore it."""

import base64
import hashlib
import json
import sqlite3
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from sqlalchemy import URL, Connection, Table, create_engine, func, select, text

from pacact_backend.db.database import Database
from pacact_backend.db.locks import upkeep_lock
from pacact_backend.db.models import ACTIVE, Base, Experiment, Job, State
from pacact_backend.jobs import damage, files, manifests
from pacact_backend.store.base import Store
from pacact_backend.upkeep import staging
from pacact_backend.upkeep.counters import read_counters
from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import atomic, visible_files
from pacact_engine.planning.plan import IMPORTS
from pacact_engine.runtime.manifest import CHANGED, MISSING, Damage

FORMAT = 1
HEADER = "backup.json"
LEFT_OUT = ("installation", "workers", "sign_in_attempts", "alembic_version")
BATCH = 200


@dataclass(frozen=True)
class Saved:
    """What a backup holds."""

    experiments: int
    problems: list[str]
    """What it could not save whole, in words."""


class _JobRow(NamedTuple):
    id: str
    stage: str
    state: str
    attempt: int


class _Moment(NamedTuple):
    header: str
    jobs: list[_JobRow]
    experiments: int


@contextmanager
def _snapshot(database: Database, scratch: Path) -> Iterator[Connection]:
    """Yield the database at one moment, without holding up its writers."""
    if database.engine.dialect.name == "postgresql":
        with database.engine.execution_options(isolation_level="REPEATABLE READ").connect() as connection:
            connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            yield connection
        return
    path = scratch / "copy.db"
    with closing(database.engine.raw_connection()) as live, closing(sqlite3.connect(path)) as copy:
        live.backup(copy)
    engine = create_engine(URL.create("sqlite", database=str(path)))
    try:
        with engine.connect() as connection:
            yield connection
    finally:
        engine.dispose()


def _parents_first(jobs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    inputs = {job["id"]: job["input_id"] for job in jobs}

    def depth(job_id: str | None) -> int:
        return 0 if job_id is None else 1 + depth(inputs[job_id])

    return sorted(jobs, key=lambda job: depth(job["id"]))


def _dump(archive: zipfile.ZipFile, connection: Connection, table: Table) -> None:
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=BATCH)
    rows: Any = map(dict, connection.execute(query).mappings())
    entry = zipfile.ZipInfo(f"tables/{table.name}.jsonl")
    entry.compress_type = zipfile.ZIP_DEFLATED
    with archive.open(entry, "w", force_zip64=True) as file:
        for row in _parents_first(list(rows)) if table.name == "jobs" else rows:
            file.write(json.dumps(row, default=lambda blob: base64.b64encode(blob).decode()).encode() + b"\n")


def _header(connection: Connection) -> str:
    header = {
        "format": FORMAT,
        "revision": connection.scalar(text("SELECT version_num FROM alembic_version")),
        "counters": read_counters(connection),
    }
    return json.dumps(header)


def _stage_unfinished(database: Database, jobs: list[_JobRow], stage: Path) -> bool:
    """Copy what may change. Return False if an import ended meanwhile, and so took its upload away."""
    store = database.store
    for job in jobs:
        if job.state != State.SUCCEEDED and job.attempt:
            staging.stage_attempt(store, stage, job.id, job.attempt)
    imports = [job.id for job in jobs if job.stage in IMPORTS and job.state in ACTIVE]
    for job_id in imports:
        staging.stage_upload(store, stage, job_id)
    with database.read() as session:
        return not session.scalar(
            select(Job.id).where(Job.id.in_(imports), Job.state.not_in(ACTIVE)).limit(1)
        )


def _pack_one_moment(archive: zipfile.ZipFile, database: Database, scratch: Path) -> _Moment:
    """Pack the tables and the unfinished jobs' files."""
    while True:
        with tempfile.TemporaryDirectory(dir=scratch) as name, _snapshot(database, Path(name)) as connection:
            stage = Path(name, "home")
            jobs = [
                _JobRow(*row) for row in connection.execute(select(Job.id, Job.stage, Job.state, Job.attempt))
            ]
            if not _stage_unfinished(database, jobs, stage):
                continue
            for table in Base.metadata.sorted_tables:
                if table.name not in LEFT_OUT:
                    _dump(archive, connection, table)
            for path in visible_files(stage):
                archive.write(path, path.relative_to(stage))
            experiments = connection.scalar(select(func.count(Experiment.id))) or 0
            return _Moment(_header(connection), jobs, experiments)


class _UnreadableError(Exception):
    """A stored file cannot be read. Unlike an error in writing the backup, it does not stop the backup."""


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise _UnreadableError(MISSING) from None
    except OSError as error:
        raise _UnreadableError(f"cannot be read ({error.strerror})") from None


def _entry(name: Path, size_bytes: int) -> zipfile.ZipInfo:
    info = zipfile.ZipInfo(name.as_posix(), time.localtime()[:6])
    info.external_attr = 0o644 << 16
    # From this, zipfile knows whether the entry needs 64-bit sizes.
    info.file_size = size_bytes
    return info


def _pack_log(archive: zipfile.ZipFile, store: Store, job_id: str) -> None:
    with closing(store.log(job_id)) as blocks:
        if first := next(blocks, b""):
            with archive.open(_entry(files.log_file(Path(), job_id), 0), "w", force_zip64=True) as entry:
                entry.write(first)
                entry.writelines(blocks)


def _pack_file(archive: zipfile.ZipFile, store: Store, path: Path, size_bytes: int) -> str:
    """Pack one file, and return the hash of what was packed."""
    digest = hashlib.sha256()
    with closing(store.blocks(path)) as blocks:
        with _reading():
            block = next(blocks, b"")
        with archive.open(_entry(path.relative_to(store.root), size_bytes), "w") as entry:
            while block:
                entry.write(block)
                digest.update(block)
                with _reading():
                    block = next(blocks, b"")
    return digest.hexdigest()


def _pack_finished(archive: zipfile.ZipFile, database: Database, job: _JobRow) -> Damage:
    """Pack whatever is there of a finished job, and return how that differs from its manifest."""
    store = database.store
    folder = store.folder(job.id, job.attempt)
    manifest = database.manifest(job.id, job.attempt)
    hashes = {name: made.sha256 for name, made in (manifest or {}).items()}
    listed = store.listing(folder)
    found = {name: MISSING for name in hashes if name not in listed}
    for name, stat in listed.items():
        try:
            packed = _pack_file(archive, store, folder / name, stat.size_bytes)
        except _UnreadableError as error:
            found[name] = str(error)
        else:
            if packed != hashes.get(name, packed):
                found[name] = CHANGED
    if found or manifest is None:
        found |= manifests.check(database, [job.id], thorough=True).get(job.id, {})
    return found


def write_backup(database: Database, file: IO[bytes], scratch: Path) -> Saved:
    """Write a backup to a file, which need not be seekable. It is safe while the server and its jobs run.

    `scratch` is a folder for copies of the database and of unfinished jobs.
    """
    problems = []
    with upkeep_lock(database, wait=True), zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        manifests.take_missing(database)
        header, jobs, experiments = _pack_one_moment(archive, database, scratch)
        for job in jobs:
            _pack_log(archive, database.store, job.id)
            if job.state == State.SUCCEEDED and (found := _pack_finished(archive, database, job)):
                with database.read() as session:
                    problems.append(damage.explain(session, job.id, found))
        # It comes last, so a backup that was interrupted on its way down a pipe is never restored.
        archive.writestr(HEADER, header)
    return Saved(experiments, problems)


def backup(database: Database, target: Path) -> Saved:
    """Write a backup to a new file, which only its owner may read."""
    if target.exists():
        raise PacactError(f"{target} exists. Choose another name.")
    with (
        atomic(target) as partial,
        tempfile.TemporaryDirectory(prefix=".backup-", dir=target.parent) as scratch,
    ):
        partial.touch(0o600)
        with partial.open("wb") as file:
            return write_backup(database, file, Path(scratch))
