"""Which bucket, if any, keeps the installation's files."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("installation", sa.Column("store_url", sa.Text(), nullable=True))
