"""Connections and transactions, alike on SQLite and Postgres."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url, select, text
from sqlalchemy.orm import Session

from pacact_backend.db.models import JobManifest
from pacact_backend.settings import Settings
from pacact_backend.store.opening import open_store
from pacact_engine.core.errors import PacactError
from pacact_engine.runtime.manifest import Manifest, manifest_from_json

_WRITER_LOCK = 0x70616361
# The timeout keeps a frozen process from holding the lock.
_TAKE_WRITER_LOCK = (
    "SELECT set_config('idle_in_transaction_session_timeout', '15s', true), "
    f"pg_advisory_xact_lock({_WRITER_LOCK})"
)
_NOW = {
    "sqlite": text("SELECT (julianday('now') - 2440587.5) * 86400"),
    "postgresql": text("SELECT extract(epoch FROM clock_timestamp())"),
}


def now(session: Session) -> float:
    """The database's clock, which every machine shares."""
    return float(session.scalar(_NOW[session.get_bind().dialect.name]))


def _sqlite(url: URL) -> Engine:
    engine = create_engine(url, connect_args={"timeout": 30, "isolation_level": None}, max_overflow=-1)
    # Other releases can corrupt a write-ahead log that has several writers.
    version = sqlite3.sqlite_version_info
    journal = "WAL" if version >= (3, 51, 3) or version in ((3, 44, 6), (3, 50, 7)) else "DELETE"

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.execute(f"PRAGMA journal_mode = {journal}")
        connection.execute("PRAGMA foreign_keys = ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # Readers take no transaction: under the rollback journal a slow one would hold up every writer.
        if connection.get_execution_options().get("writes"):
            connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine


def _postgres(url: URL) -> Engine:
    # Nothing outlasts a transaction, neither a setting nor a prepared statement, so PgBouncer may pool them.
    connect = {"connect_timeout": 5, "prepare_threshold": None}
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args=connect,
        pool_pre_ping=True,
        pool_size=10,
        max_overflow=35,
    )

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        if connection.get_execution_options().get("writes"):
            connection.exec_driver_sql(_TAKE_WRITER_LOCK)

    return engine


class Database:
    """An installation's tables, and as `store` the files that they describe."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.installation: str | None = None
        """The id that pairs it with its store, once that has been checked."""
        self.store = open_store(settings, lambda: self.installation, self.manifest)
        try:
            url = make_url(
                settings.database_url or URL.create("sqlite", database=str(settings.home / "pacact.db"))
            )
        except (exc.ArgumentError, ValueError):
            url = URL.create("unreadable")
        if url.get_backend_name() not in ("sqlite", "postgres", "postgresql"):
            raise PacactError("PACACT_DATABASE_URL must look like postgresql://user:password@host/database")
        self.engine = _sqlite(url) if url.get_backend_name() == "sqlite" else _postgres(url)
        self._writer = self.engine.execution_options(writes=True)
        self._reader = self.engine
        # SQLite's writers poll for its lock, so in a crowd some never get it. A process's threads queue here first.
        self._turn: AbstractContextManager[Any] = threading.Lock()
        # A process's readers share one lock on the file. While they overlap it is never free, and no worker can commit.
        self._read_turn: AbstractContextManager[Any] = threading.RLock()
        if self.engine.dialect.name == "postgresql":
            self._reader = self.engine.execution_options(isolation_level="AUTOCOMMIT")
            self._turn = self._read_turn = nullcontext()

    def manifest(self, job_id: str, attempt: int) -> Manifest | None:
        """Return the manifest of a job's attempt, or None if that attempt has not finished."""
        query = select(JobManifest.files).where(JobManifest.job_id == job_id, JobManifest.attempt == attempt)
        with self.read() as session:
            listed = session.scalar(query)
        return None if listed is None else manifest_from_json(listed)

    def close(self) -> None:
        """Close the idle connections."""
        self.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Session]:
        with self._read_turn, Session(self._reader) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction. Writers run one at a time, so what they read holds until they commit."""
        with self._turn, Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session
