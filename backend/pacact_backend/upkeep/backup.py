"""Backups: one zip of every table, as JSON lines, and of the jobs' files. Either database can restore it."""

import base64
import json
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, LargeBinary, MetaData, Table, create_engine, inspect, select, text

from pacact_backend.db.database import Database
from pacact_backend.db.migrate import MARK, pair_with_home, setting_up, upgrade
from pacact_backend.db.models import Base, State
from pacact_backend.jobs import files
from pacact_backend.settings import Settings
from pacact_engine.analysis.outputs import JOBS
from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import atomic
from pacact_engine.core.layout import METRICS, RESULT, RESUME

FORMAT = 1
_MANIFEST = "backup.json"
_LEFT_OUT = ("installation", "workers", "sign_in_attempts", "alembic_version")
_BATCH = 200


@contextmanager
def _snapshot(database: Database, scratch: Path) -> Iterator[Connection]:
    """The database at one moment, without holding up its writers."""
    if database.engine.dialect.name == "postgresql":
        with database.engine.execution_options(isolation_level="REPEATABLE READ").connect() as connection:
            connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            yield connection
        return
    with (
        closing(database.engine.raw_connection()) as live,
        closing(sqlite3.connect(scratch / "copy.db")) as copy,
    ):
        live.backup(copy)
    engine = create_engine(URL.create("sqlite", database=str(scratch / "copy.db")))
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
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=_BATCH)
    rows: Any = map(dict, connection.execute(query).mappings())
    entry = zipfile.ZipInfo(f"tables/{table.name}.jsonl")
    entry.compress_type = zipfile.ZIP_DEFLATED
    with archive.open(entry, "w", force_zip64=True) as file:
        for row in _parents_first(list(rows)) if table.name == "jobs" else rows:
            file.write(json.dumps(row, default=lambda blob: base64.b64encode(blob).decode()).encode() + b"\n")


def _pack_job(archive: zipfile.ZipFile, home: Path, job_id: str, attempt: int, finished: bool) -> None:
    """A running job's saved state is copied first: its other files may be ahead of that, but never behind."""
    folder = files.attempt_folder(home, job_id, attempt)
    if finished and not (folder / RESULT).exists():
        raise PacactError(f"The output of job {job_id} is missing from {folder}. No backup was written.")
    first = [folder / name for name in (*RESUME, METRICS)]
    with suppress(() if finished else FileNotFoundError):  # type: ignore[arg-type]
        for path in first:
            with suppress(FileNotFoundError):
                archive.write(path, path.relative_to(home))
        for path in (files.log_file(home, job_id), *sorted(folder.rglob("[!.]*"))):
            if path.is_file() and path not in first:
                archive.write(path, path.relative_to(home))


def backup(settings: Settings, database: Database, target: Path) -> int:
    """Returns the number of experiments. It is safe while the server and its jobs run."""
    if target.exists():
        raise PacactError(f"{target} exists. Choose another name.")
    with atomic(target) as scratch, tempfile.TemporaryDirectory(dir=target.parent) as folder:
        scratch.touch(0o600)
        with zipfile.ZipFile(scratch, "w", strict_timestamps=False) as archive:
            with _snapshot(database, Path(folder)) as connection:
                revision = connection.scalar(text("SELECT version_num FROM alembic_version"))
                archive.writestr(_MANIFEST, json.dumps({"format": FORMAT, "revision": revision}))
                for table in Base.metadata.sorted_tables:
                    if table.name not in _LEFT_OUT:
                        _dump(archive, connection, table)
                jobs = connection.execute(text("SELECT id, attempt, state FROM jobs")).all()
                count = connection.scalar(text("SELECT count(*) FROM experiments"))
            for job_id, attempt, state in jobs:
                _pack_job(archive, settings.home, job_id, attempt, state == State.SUCCEEDED)
    return count


def _load(archive: zipfile.ZipFile, connection: Connection, table: Table) -> None:
    blobs = [column.name for column in table.columns if isinstance(column.type, LargeBinary)]
    connection.execute(table.delete())  # The first migration makes the owner's account.
    with archive.open(f"tables/{table.name}.jsonl") as file:
        while rows := [json.loads(line) for line in islice(file, _BATCH)]:
            connection.execute(
                table.insert(), [row | {key: base64.b64decode(row[key]) for key in blobs} for row in rows]
            )
    if connection.dialect.name == "postgresql" and "id" in table.c and table.c.id.autoincrement is True:
        connection.execute(
            text(f"SELECT setval(pg_get_serial_sequence('{table.name}', 'id'), max(id)) FROM {table.name}")
        )


def _has_data(connection: Connection) -> bool:
    names = set(inspect(connection).get_table_names())
    counts = {
        name: connection.scalar(text(f"SELECT count(*) FROM {name}"))
        for name in names & set(Base.metadata.tables)
    }
    return any(counts.get(name) for name in ("experiments", "jobs", "reports")) or counts.get("users", 0) > 1


def restore(settings: Settings, source: Path) -> None:
    """Into a home and a database that hold nothing yet. If it fails, they still hold nothing."""
    try:
        with zipfile.ZipFile(source) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] != FORMAT:
                raise PacactError(f"{source} is from a newer release of pacact.")
            _restore(settings, archive, manifest["revision"])
    except (zipfile.BadZipFile, zlib.error, KeyError) as error:
        raise PacactError(f"{source} is not a whole pacact backup: {error}") from None


def _restore(settings: Settings, archive: zipfile.ZipFile, revision: str) -> None:
    home = settings.home

    def refuse_if_used(connection: Connection) -> None:
        if _has_data(connection) or (home / JOBS).exists():
            raise PacactError(
                f"{home} or its database holds work already. Restore into a new home and database."
            )

    with setting_up(settings) as (_, session):
        refuse_if_used(session.connection())
        if (home / MARK).exists():
            upgrade(session)
            pair_with_home(session, settings)
    with tempfile.TemporaryDirectory(dir=home, prefix=".restore-") as unpacked:
        names = [name for name in archive.namelist() if name.startswith(f"{JOBS}/")]
        if escaping := [name for name in names if ".." in Path(name).parts]:
            raise PacactError(f"The backup holds a name that leaves its folder: {escaping[0]}")
        archive.extractall(unpacked, names)
        with setting_up(settings) as (_, session):
            connection, tables = session.connection(), MetaData()
            refuse_if_used(connection)
            # The backup's own schema is built, filled, and then migrated like any other old database.
            tables.reflect(connection, only=lambda name, _: name in Base.metadata.tables or name in _LEFT_OUT)
            tables.drop_all(connection)
            upgrade(session, revision)
            (tables := MetaData()).reflect(connection)
            for table in tables.sorted_tables:
                if table.name in Base.metadata.tables and table.name not in _LEFT_OUT:
                    _load(archive, connection, table)
            upgrade(session)
            (home / MARK).unlink(missing_ok=True)
            pair_with_home(session, settings)
            if names:
                shutil.move(Path(unpacked, JOBS), home / JOBS)
