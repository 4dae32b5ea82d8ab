"""Bringing a database to this release's schema."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.exc import DBAPIError

from pacact_backend.db.database import Database
from pacact_backend.settings import Settings
from pacact_engine.errors import PacactError


def open_database(settings: Settings) -> Database:
    """Create the home folder and the tables if need be. Several processes may do so at once."""
    settings.make_home()
    database = Database(settings)
    config = Config()
    config.set_main_option("script_location", "pacact_migrations:.")
    where = database.engine.url.render_as_string(hide_password=True)
    try:
        with database.write() as session:
            config.attributes["connection"] = session.connection()
            command.upgrade(config, "head")
    except DBAPIError as error:
        raise PacactError(f"Cannot open the database {where}: {error.orig}") from None
    except CommandError as error:
        raise PacactError(f"The database {where} is from a newer release of pacact. {error}") from None
    finally:
        database.engine.dispose()
    return database
