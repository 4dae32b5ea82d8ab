"""Roles and passwords; review, tags and comments; priorities; notices; reports."""

import unicodedata
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _add(table: str, name: str, kind: Any, default: Any = None) -> None:
    op.add_column(table, sa.Column(name, kind, nullable=default is None, server_default=default))


def _create(table: str, *columns: sa.Column[Any]) -> None:
    op.create_table(table, *columns)
    for column in columns:
        if column.foreign_keys and column.info.get("indexed"):
            op.create_index(f"ix_{table}_{column.name}", table, [column.name])


def _required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _reference(table: str, name: str, target: str, indexed: bool = False, **more: Any) -> sa.Column[Any]:
    key = sa.ForeignKey(f"{target}.id", name=f"fk_{table}_{name}")
    return sa.Column(name, sa.Integer(), key, nullable=False, info={"indexed": indexed}, **more)


def _id() -> sa.Column[Any]:
    return sa.Column("id", sa.Integer(), primary_key=True)


def _fill_experiments() -> None:
    columns: list[Any] = [
        sa.column(name) for name in ("id", "name", "folded_name", "best_success", "best_steps", "best_peak_n")
    ]
    table = sa.table("experiments", *columns, sa.column("headline", sa.JSON()))
    for number, name, lines in (
        op.get_bind().execute(sa.select(table.c.id, table.c.name, table.c.headline)).all()
    ):
        best: Any = max(lines, key=lambda line: (line["success_percent"], -line["mean_steps"]), default={})
        values = {
            "folded_name": unicodedata.normalize("NFKC", name).casefold(),
            "best_success": best.get("success_percent"),
            "best_steps": best.get("mean_steps"),
            "best_peak_n": best.get("max_peak_force_n"),
        }
        op.execute(table.update().where(table.c.id == number).values(values))


def _drop_retired_setting() -> None:
    table = sa.table("experiments", sa.column("id"), sa.column("spec", sa.JSON()))
    for number, spec in op.get_bind().execute(sa.select(table)).all():
        spec["plus"].pop("start_success", None)
        op.execute(table.update().where(table.c.id == number).values(spec=spec))


def upgrade() -> None:
    _add("users", "role", sa.Text(), "viewer")
    _add("users", "password_hash", sa.Text())
    _add("users", "active", sa.Boolean(), sa.true())
    op.execute("UPDATE users SET role = 'admin'")
    _add("credentials", "label", sa.Text(), "")
    _add("experiments", "folded_name", sa.Text(), "")
    _add("experiments", "review", sa.Text(), "needs-review")
    _add("experiments", "archived", sa.Boolean(), sa.false())
    for name in ("best_success", "best_steps", "best_peak_n"):
        _add("experiments", name, sa.Double())
    _fill_experiments()
    _drop_retired_setting()
    op.create_index("ix_experiments_archived", "experiments", ["archived", "id"])
    for table in ("experiments", "jobs"):
        _add(table, "priority", sa.Integer(), "0")
        _add(table, "needs_gpu", sa.Boolean(), sa.false())
    _add("workers", "device", sa.Text(), "")
    _add("workers", "seen_at", sa.Double(), "0")
    _create(
        "sign_in_attempts",
        _id(),
        _required("name", sa.Text()),
        _required("address", sa.Text()),
        _required("at", sa.Double()),
    )
    _create(
        "tags",
        _reference("tags", "experiment_id", "experiments", primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
    )
    _create(
        "comments",
        _id(),
        _reference("comments", "experiment_id", "experiments", indexed=True),
        _reference("comments", "user_id", "users"),
        _required("body", sa.Text()),
        sa.Column("anchor", sa.JSON()),
        _required("created_at", sa.Double()),
        sa.Column("edited_at", sa.Double()),
    )
    _create(
        "notices",
        _id(),
        _reference("notices", "user_id", "users", indexed=True),
        _required("text", sa.Text()),
        _required("url", sa.Text()),
        _required("created_at", sa.Double()),
        _required("read", sa.Boolean()),
    )
    op.create_table(
        "reports",
        _id(),
        _required("title", sa.Text()),
        _required("blocks", sa.JSON()),
        _required("version", sa.Integer()),
        _reference("reports", "user_id", "users"),
        _reference("reports", "editor_id", "users"),
        _required("updated_at", sa.Double()),
        sqlite_autoincrement=True,
    )
