"""Bringing a database to this release's schema."""

from collections.abc import Iterator
from contextlib import contextmanager

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.pairing import pair_with_store
from pacact_backend.settings import Settings
from pacact_backend.store.base import MARK
from pacact_engine.core.errors import PacactError


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", "pacact_migrations:.")
    return config


def earlier_revision(settings: Settings) -> str | None:
    """Return the database's revision if it is that of an earlier release. Nothing is changed."""
    with setting_up(settings) as (_, session):
        revision = MigrationContext.configure(session.connection()).get_current_revision()
    _, *earlier = (script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions())
    return revision if revision in earlier else None


def upgrade(session: Session, revision: str = "head") -> None:
    config = _config()
    config.attributes["connection"] = session.connection()
    command.upgrade(config, revision)


@contextmanager
def setting_up(settings: Settings) -> Iterator[tuple[Database, Session]]:
    """One transaction that may change the schema, with errors that name the database."""
    settings.make_home()
    database = Database(settings)
    where = database.engine.url.render_as_string(hide_password=True)
    try:
        with database.write() as session:
            yield database, session
    except DBAPIError as error:
        raise PacactError(f"Cannot open the database {where}: {error.orig}") from None
    except CommandError as error:
        raise PacactError(f"The data for {where} is from a newer release of pacact. {error}") from None
    finally:
        database.engine.dispose()


def open_database(settings: Settings) -> Database:
    """Create the home folder and the tables if need be. Several processes may do so at once."""
    with setting_up(settings) as (database, session):
        upgrade(session)
        pair_with_store(database, session)
    return database


def open_existing(settings: Settings) -> Database:
    """A mistyped --home must not yield an empty backup."""
    if settings.store_url:
        if not Database(settings).store.read_mark():
            raise PacactError(f"{settings.store_url} holds no pacact installation. Check PACACT_STORE_URL.")
    elif not any((settings.home / name).exists() for name in (MARK, "pacact.db", "jobs")):
        raise PacactError(f"{settings.home} is not a pacact home. Give --home or PACACT_HOME.")
    return open_database(settings)
