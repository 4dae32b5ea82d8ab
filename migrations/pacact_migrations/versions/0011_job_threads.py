"""Each job's threads, which it keeps when it resumes, and indexes that keep a long queue quick."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("threads", sa.Integer(), nullable=True))
    op.create_index("ix_jobs_in_line", "jobs", ["state", "queue", "position"])
    op.create_index("ix_jobs_input_id", "jobs", ["input_id"])
