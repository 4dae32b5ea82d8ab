"""Which code each job needs and each worker lacks, users' turns, and the on-demand queue's name."""

import hashlib
import json

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_JOBS = sa.table(
    "jobs", sa.column("id"), sa.column("queue"), sa.column("code_id"), sa.column("description", sa.JSON())
)


def upgrade() -> None:
    op.add_column("jobs", sa.Column("code_id", sa.Text(), nullable=False, server_default=""))
    op.add_column("users", sa.Column("last_turn", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("workers", sa.Column("release", sa.Text(), nullable=False, server_default=""))
    op.add_column("workers", sa.Column("refused", sa.JSON(), nullable=False, server_default="[]"))
    connection = op.get_bind()
    connection.execute(sa.update(_JOBS).where(_JOBS.c.queue == "errands").values(queue="on-demand"))
    for job_id, description in connection.execute(sa.select(_JOBS.c.id, _JOBS.c.description)).all():
        needs = json.dumps([description[key] for key in ("stage", "task", "made_with")], sort_keys=True)
        code_id = hashlib.sha256(needs.encode()).hexdigest()[:16]
        connection.execute(sa.update(_JOBS).where(_JOBS.c.id == job_id).values(code_id=code_id))
