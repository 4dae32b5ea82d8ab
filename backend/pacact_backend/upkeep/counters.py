"""The highest id that each table has given out. A link to something deleted must never open something else."""

import re

from sqlalchemy import Connection, text

from pacact_backend.db.models import Base

Counters = dict[str, int]
"""By table."""


def _counted_tables() -> list[str]:
    return [table.name for table in Base.metadata.sorted_tables if table.autoincrement_column is not None]


def read_counters(connection: Connection) -> Counters:
    """Return each table's counter, which may be above its highest row."""
    if connection.dialect.name == "sqlite":
        return dict(connection.execute(text("SELECT name, seq FROM sqlite_sequence")).all())
    last_id = text("SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, 'id'))")
    return {table: connection.scalar(last_id, {"table": table}) or 0 for table in _counted_tables()}


def counters_from_notices(connection: Connection) -> Counters:
    """Return what can be told for a backup without counters: notices outlive the experiments they link to."""
    links = (
        re.match(r"/experiments/(\d+)", url) for url in connection.scalars(text("SELECT url FROM notices"))
    )
    return {"experiments": max((int(link[1]) for link in links if link), default=0)}


def raise_counters(connection: Connection, *known: Counters) -> None:
    """Make each table's next id higher than each of its known counters, and than all its rows."""
    for table in _counted_tables():
        highest_row = connection.scalar(text(f"SELECT max(id) FROM {table}")) or 0
        last = max(highest_row, *(counters.get(table, 0) for counters in known))
        if not last:
            continue
        values = {"table": table, "last": last}
        if connection.dialect.name == "postgresql":
            connection.execute(text("SELECT setval(pg_get_serial_sequence(:table, 'id'), :last)"), values)
        else:
            connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), values)
            connection.execute(text("INSERT INTO sqlite_sequence (name, seq) VALUES (:table, :last)"), values)
