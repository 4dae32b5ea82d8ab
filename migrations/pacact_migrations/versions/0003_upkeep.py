"""The id that ties a database to its home folder, and each worker's memory."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table("installation", sa.Column("id", sa.Text(), primary_key=True))
    op.add_column("workers", sa.Column("memory_bytes", sa.Double(), nullable=False, server_default="0"))
