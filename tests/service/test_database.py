import os
import signal
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import make_url, text

from pacact_backend.db.migrate import open_database
from pacact_backend.db.models import Base, Job
from pacact_backend.jobs import metrics
from pacact_backend.settings import Settings
from pacact_backend.upkeep.backup import backup
from pacact_engine.core.errors import PacactError
from tests.samples import pacact
from tests.servers import Process, free_port, program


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


def test_the_database_stays_inside_a_home_whose_path_looks_like_a_url(tmp_path):
    home = tmp_path / "lab?mode=ro#1 %41"
    database = open_database(Settings(home=home))
    backup(database, tmp_path / "backups?x=1" / "lab.zip")
    database.engine.dispose()
    assert (home / "pacact.db").exists()
    assert {path.name for path in tmp_path.iterdir()} == {home.name, "backups?x=1"}


@contextmanager
def pgbouncer(url, mode):
    """Yields the URL of the same database behind a PgBouncer with two connections to share."""
    server, port = make_url(url), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\nlab = host=127.0.0.1 port={server.port} dbname={server.database} user=pacact\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = {mode}\nserver_round_robin = 1\n"
            f"default_pool_size = {2 if mode == 'transaction' else 20}\n"
        )
        pooled = f"postgresql://pacact@127.0.0.1:{port}/lab"

        def ready():
            with psycopg.connect(pooled):
                return True

        # Like Postgres, it refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        command = [program("pgbouncer", "/usr/sbin/pgbouncer"), "--quiet", "pgbouncer.ini"]
        with Process(command, ready, signal.SIGKILL, cwd=folder, user=user):
            yield pooled


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_writers_take_turns_behind_pgbouncer_and_leave_no_setting_behind(postgres_url, tmp_path, mode):
    timeout = text("SHOW idle_in_transaction_session_timeout")
    with pgbouncer(postgres_url, mode) as url:
        database = open_database(Settings(home=tmp_path / "home", database_url=url))
        with database.write() as session:
            assert session.scalar(timeout) == "15s"
            session.add(Job(id="a", position=0, stage="collect", description={}, state="queued", nominal_s=1))

        def count(_):
            with database.write() as session:
                session.get_one(Job, "a").position += 1
            with database.read() as session:
                return session.scalar(timeout)

        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(count, range(60))) == {"0"}
        with database.read() as session:
            assert session.get_one(Job, "a").position == 60
        backup(database, tmp_path / "lab.zip")
        database.engine.dispose()
