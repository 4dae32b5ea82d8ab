"""Locks for work on the store that takes too long for a transaction. They hold across machines."""

import fcntl
import hashlib
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import func, select, text

from pacact_backend.db.database import Database
from pacact_backend.db.models import Installation
from pacact_backend.db.pairing import refuse_other_store
from pacact_engine.core.errors import PacactError

_UPLOAD_LOCKS = 16
_RETRY_S = 0.2


@contextmanager
def _postgres_lock(database: Database, name: str, wait: bool) -> Iterator[bool]:
    """The lock lasts as long as a transaction that does nothing else, so PgBouncer may pool it.

    Whoever waits holds no connection meanwhile, since the holder needs more of them to finish.
    """
    key = int(hashlib.sha256(name.encode()).hexdigest()[:15], 16)
    while True:
        with database.engine.connect() as connection:
            connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            is_held = bool(connection.scalar(select(func.pg_try_advisory_xact_lock(key))))
            if is_held or not wait:
                yield is_held
                return
        time.sleep(_RETRY_S)


@contextmanager
def _file_lock(database: Database, name: str, wait: bool) -> Iterator[bool]:
    with (database.settings.home / f".{name}.lock").open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_held = True
        except BlockingIOError:
            is_held = False
        yield is_held


def _lock(database: Database, name: str, wait: bool) -> AbstractContextManager[bool]:
    """Yield whether the lock is held. It is freed if the process is killed."""
    shares_no_disk = database.settings.store_url and database.engine.dialect.name == "postgresql"
    return _postgres_lock(database, name, wait) if shares_no_disk else _file_lock(database, name, wait)


@contextmanager
def upkeep_lock(database: Database, wait: bool) -> Iterator[None]:
    """Keep a clean-up, a backup and a move apart, since one removes files that another has listed."""
    with _lock(database, "upkeep", wait) as is_held:
        if not is_held:
            raise PacactError("A backup or another clean-up is under way. Try again when it has ended.")
        yield


@contextmanager
def arriving(database: Database, import_id: str | None = None) -> Iterator[None]:
    """Hold this from before files are put into the store until the rows that refer to them are committed.

    Uploaded runs share one lock with `clean`, which would take their files for leftovers. It spares a fresh
    upload of an import anyway, so that locks out only a second upload with the same id, and a few others.
    """
    name = f"upload-{int(import_id, 16) % _UPLOAD_LOCKS}" if import_id else "runs"
    with _lock(database, name, wait=True):
        with database.read() as session:
            # The installation may have been moved under a server that was left running.
            refuse_other_store(session.scalars(select(Installation)).one(), database.settings.store_url)
        yield
