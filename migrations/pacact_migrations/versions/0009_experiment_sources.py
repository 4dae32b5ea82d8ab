"""What each experiment was cloned from, extends, or starts from."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("experiments", sa.Column("sources", sa.JSON(), nullable=False, server_default="[]"))
