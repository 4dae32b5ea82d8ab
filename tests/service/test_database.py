import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from pacact_backend.db.migrate import open_database
from pacact_backend.db.models import Base, Job
from pacact_backend.jobs import metrics
from pacact_backend.settings import Settings
from pacact_engine.core.errors import PacactError
from tests.samples import pacact
from tests.servers import free_port


def test_the_migrations_match_the_models(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_database_from_a_newer_release_is_refused(settings, database):
    with database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(PacactError, match="newer release"):
        open_database(settings)


def test_a_database_that_is_down_is_named_without_its_password(tmp_path):
    with pytest.raises(PacactError, match="Cannot open the database") as refusal:
        open_database(
            Settings(home=tmp_path, database_url=f"postgresql://me:secret@127.0.0.1:{free_port()}/x")
        )
    assert "secret" not in str(refusal.value)


def test_a_crowd_of_readers_does_not_keep_another_process_from_writing(settings, database):
    done = threading.Event()

    def keep_reading():
        while not done.is_set():
            with database.read() as session:
                rows = session.execute(
                    text("SELECT a.id FROM users a UNION ALL SELECT id FROM users UNION ALL SELECT 3")
                )
                done.wait(0.01)  # As a busy server's thread waits for the interpreter, with its rows unread.
                rows.all()

    environment = os.environ | {"PACACT_DATABASE_URL": settings.database_url or ""}
    with ThreadPoolExecutor(8) as pool:
        readers = [pool.submit(keep_reading) for _ in range(8)]
        written = pacact("token", "create", "--home", settings.home, env=environment)
        done.set()
    assert (written.stderr, [reader.result() for reader in readers]) == ("", [None] * 8)


def test_curves_keep_nan_and_infinity_in_order(database):
    values = [1.5, np.nan, -np.inf, 1e-300]
    with database.write() as session:
        session.add(Job(id="a", position=1, stage="pretrain", description={}, state="running", nominal_s=1))
        session.flush()
        for step, value in enumerate(values):
            metrics.append(session, "a", [{"step": step, "values": {"loss": value}}])
        metrics.compact(session, "a")
    with database.read() as session:
        np.testing.assert_array_equal(metrics.read(session, "a")["loss"], [range(4), values])
