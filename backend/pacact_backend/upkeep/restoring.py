"""Restoring a backup into a store and a database that hold nothing yet."""

import base64
import json
import tempfile
import zipfile
import zlib
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

from sqlalchemy import JSON, Connection, LargeBinary, MetaData, Table, inspect, text
from sqlalchemy.orm import Session

from pacact_backend.db.migrate import open_database, setting_up, upgrade
from pacact_backend.db.models import Base
from pacact_backend.db.pairing import found_installation, pair_with_store
from pacact_backend.jobs import damage, files, manifests
from pacact_backend.settings import Settings
from pacact_backend.store.base import Store
from pacact_backend.upkeep.backup import BATCH, FORMAT, HEADER, LEFT_OUT
from pacact_backend.upkeep.counters import Counters, counters_from_notices, raise_counters, read_counters
from pacact_engine.analysis.outputs import JOBS
from pacact_engine.core.errors import PacactError

_BLOCK_BYTES = 2**20


def _load(archive: zipfile.ZipFile, connection: Connection, table: Table) -> None:
    blobs = [column.name for column in table.columns if isinstance(column.type, LargeBinary)]
    for column in table.columns:
        if isinstance(column.type, JSON):
            column.type.none_as_null = column.nullable is True
    connection.execute(table.delete())  # The first migration makes the owner's account.
    with archive.open(f"tables/{table.name}.jsonl") as file:
        while rows := [json.loads(line) for line in islice(file, BATCH)]:
            for row in rows:
                row |= {key: base64.b64decode(row[key]) for key in blobs if row[key] is not None}
            connection.execute(table.insert(), rows)


def _has_data(connection: Connection) -> bool:
    names = set(inspect(connection).get_table_names()) & set(Base.metadata.tables)
    counts = {name: connection.scalar(text(f"SELECT count(*) FROM {name}")) for name in names}
    return any(counts.get(name) for name in ("experiments", "jobs", "reports")) or counts.get("users", 0) > 1


def _refuse_if_used(settings: Settings, connection: Connection) -> None:
    home = settings.home
    if _has_data(connection) or (not settings.store_url and (home / JOBS).exists()):
        raise PacactError(f"{home} or its database holds work already. Restore into a new home and database.")


def _fill(session: Session, archive: zipfile.ZipFile, revision: str, counters: Counters) -> None:
    """Build the backup's own schema, fill it, and then migrate it like any other old database."""
    connection = session.connection()
    present = MetaData()
    present.reflect(connection, only=lambda name, _: name in Base.metadata.tables or name in LEFT_OUT)
    present.drop_all(connection)
    upgrade(session, revision)
    schema = MetaData()
    schema.reflect(connection)
    for table in schema.sorted_tables:
        if table.name in Base.metadata.tables and table.name not in LEFT_OUT:
            _load(archive, connection, table)
    upgrade(session)
    # A migration may have raised a counter too.
    raise_counters(connection, counters, counters_from_notices(connection), read_counters(connection))


def _stored_names(archive: zipfile.ZipFile) -> list[str]:
    names = [name for name in archive.namelist() if name.startswith((f"{JOBS}/", f"{files.UPLOADS}/"))]
    if escaping := [name for name in names if ".." in Path(name).parts]:
        raise PacactError(f"The backup holds a name that leaves its folder: {escaping[0]}")
    return [name for name in names if not name.endswith("/")]


def _upload(archive: zipfile.ZipFile, store: Store, name: str) -> None:
    with archive.open(name) as file:
        store.write(store.root / name, iter(partial(file.read, _BLOCK_BYTES), b""))


def _restore(settings: Settings, archive: zipfile.ZipFile, revision: str, counters: Counters) -> None:
    home = settings.home
    with setting_up(settings) as (database, session):
        _refuse_if_used(settings, session.connection())
        if database.store.read_mark():
            upgrade(session)
            pair_with_store(database, session)
    store = database.store
    names = _stored_names(archive)
    with tempfile.TemporaryDirectory(dir=home, prefix=".restore-") as unpacked:
        if settings.store_url:
            # These need no room on the disk. If the restore fails, the next one replaces them.
            list(store.for_each(partial(_upload, archive, store), names))
        else:
            archive.extractall(unpacked, names)
        with setting_up(settings) as (database, session):
            _refuse_if_used(settings, session.connection())
            _fill(session, archive, revision, counters)
            found_installation(database, session)
            for upload in Path(unpacked).glob(f"{files.UPLOADS}/*"):
                store.put(upload, store.upload_folder(upload.name))
            if Path(unpacked, JOBS).exists():
                Path(unpacked, JOBS).rename(home / JOBS)


def restore(settings: Settings, source: Path | IO[bytes]) -> list[str]:
    """Restore a backup, and return its damaged jobs in words. If it fails, nothing has been restored."""
    name = source if isinstance(source, Path) else "The input"
    try:
        with zipfile.ZipFile(source) as archive:
            header = json.loads(archive.read(HEADER))
            if header["format"] != FORMAT:
                raise PacactError(f"{name} is from a newer release of pacact.")
            _restore(settings, archive, header["revision"], header.get("counters", {}))
    except (zipfile.BadZipFile, zlib.error, KeyError) as error:
        raise PacactError(f"{name} is not a whole pacact backup: {error}") from None
    with closing(open_database(settings)) as database:
        return damage.explain_all(database, manifests.check(database, manifests.all_ids(database)))
