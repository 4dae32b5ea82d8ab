"""Every version of a report; ids of comments and notices that never return; a key for each user's drafts."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def _keep_report_versions() -> None:
    op.create_table(
        "report_versions",
        sa.Column("report_id", sa.Integer(), sa.ForeignKey("reports.id"), primary_key=True),
        sa.Column("version", sa.Integer(), primary_key=True),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("blocks", sa.JSON(), nullable=False),
        sa.Column("editor_id", sa.Integer(), sa.ForeignKey("users.id"), nullable=False),
        sa.Column("saved_at", sa.Double(), nullable=False),
        sa.Column("restored_from", sa.Integer()),
    )
    op.execute(
        "INSERT INTO report_versions (report_id, version, title, blocks, editor_id, saved_at) "
        "SELECT id, version, title, blocks, editor_id, updated_at FROM reports"
    )


def _last_comment_id() -> int:
    """The newest comments may have been deleted, and then only their notices tell of their ids."""
    connection = op.get_bind()
    urls = connection.scalars(sa.text("SELECT url FROM notices WHERE url LIKE '%#comment-%'"))
    noticed = [int(url.rpartition("-")[2]) for url in urls]
    return max([connection.scalar(sa.text("SELECT coalesce(max(id), 0) FROM comments")), *noticed])


def _never_reuse_ids() -> None:
    last = _last_comment_id()
    if op.get_bind().dialect.name == "postgresql":
        if last:
            op.execute(f"SELECT setval('comments_id_seq', greatest({last}, last_value)) FROM comments_id_seq")
        return
    for table in ("comments", "notices"):
        with op.batch_alter_table(table, recreate="always", table_kwargs={"sqlite_autoincrement": True}):
            pass
    op.execute("DELETE FROM sqlite_sequence WHERE name = 'comments'")
    op.execute(f"INSERT INTO sqlite_sequence (name, seq) VALUES ('comments', {last})")


def _give_drafts_keys() -> None:
    op.add_column("users", sa.Column("drafts_key", sa.Text(), nullable=False, server_default=""))
    users = sa.table("users", sa.column("id"), sa.column("drafts_key"))
    for user_id in op.get_bind().scalars(sa.select(users.c.id)).all():
        op.execute(users.update().where(users.c.id == user_id).values(drafts_key=secrets.token_hex(8)))


def upgrade() -> None:
    _keep_report_versions()
    _never_reuse_ids()
    _give_drafts_keys()
