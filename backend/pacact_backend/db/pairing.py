"""Checking that a database and a store belong together.

A worker with the wrong store would lose its results, and a clean-up with the wrong database everyone's.
"""

import secrets

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.models import Installation, Job
from pacact_backend.store.base import MARK
from pacact_engine.core.errors import PacactError


def refuse_other_store(installation: Installation, store_url: str | None) -> None:
    """Raise an error unless the installation keeps its files where the settings say."""
    if installation.store_url == store_url:
        return
    if installation.store_url:
        raise PacactError(
            f"This installation keeps its files in {installation.store_url}. Set PACACT_STORE_URL to that. "
            "`pacact store move` then takes them elsewhere. If they were just moved, restart the server."
        )
    raise PacactError(
        "This installation keeps its files in its home folder. Unset PACACT_STORE_URL. "
        f"`pacact store move {store_url}` then takes them there. If they were just moved, restart the server."
    )


def _another_database(database: Database) -> PacactError:
    choice = "PACACT_STORE_URL" if database.settings.store_url else "--home"
    return PacactError(
        f"{database.store.name} belongs to another database. Set PACACT_DATABASE_URL as the server does, or choose "
        f"another {choice}. To change the database, use `pacact backup` and `pacact restore`."
    )


def found_installation(database: Database, session: Session) -> None:
    """Give the database an id, and the store the same."""
    database.installation = secrets.token_hex(8)
    session.add(Installation(id=database.installation, store_url=database.settings.store_url))
    session.flush()
    database.store.write_mark(database.installation)


def pair_with_store(database: Database, session: Session) -> None:
    """Pair a new database with a new store, or check that the two were paired before."""
    settings, store = database.settings, database.store
    installation = session.scalar(select(Installation))
    if installation is None:
        if settings.store_url and session.scalar(select(Job.id).limit(1)):
            refuse_other_store(Installation(), settings.store_url)
        if store.read_mark():
            raise _another_database(database)
        found_installation(database, session)
        return
    refuse_other_store(installation, settings.store_url)
    database.installation = installation.id
    if settings.store_url:
        return  # The bucket's mark is read when it is first used, so that a server can start while it is away.
    marked = store.read_mark()
    if marked is None:
        raise PacactError(
            f"{settings.home} is not this database's home folder: it has no {MARK}. Give --home or PACACT_HOME the "
            f"folder that the server uses. If that folder is lost for good, write {installation.id} into "
            f"{settings.home / MARK}."
        )
    if marked != installation.id:
        raise _another_database(database)
