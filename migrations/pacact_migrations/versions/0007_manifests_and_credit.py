"""Each finished job's manifest, and who ran each job."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_USES = sa.text(
    """
    SELECT jobs.id AS job_id, jobs.worker, jobs.published_at AS queued_at, jobs.spent_s,
        experiments.id, experiments.user_id, experiments.state, experiments.created_at, experiments.finished_at
    FROM jobs
    JOIN experiment_jobs ON experiment_jobs.job_id = jobs.id
    JOIN experiments ON experiments.id = experiment_jobs.experiment_id
    WHERE jobs.attempt > 0 AND jobs.run_by IS NULL
    """
)


def _could_have_run(use: sa.Row[Any]) -> bool:
    """An experiment that ended before the job was last queued, or sooner than the job took, did not run it."""
    if use.finished_at is None or use.worker == "uploaded":
        return True
    # A job's own time is counted on the worker's clock, and rounded.
    lasted = use.finished_at - use.created_at >= 0.9 * use.spent_s
    return lasted and use.finished_at >= (use.queued_at or 0)


def _unlikelihood(use: sa.Row[Any]) -> tuple[bool, bool, int]:
    came_later = use.queued_at is not None and use.created_at > use.queued_at
    return came_later, use.state == "cancelled", use.id


def _credit_past_jobs(connection: sa.Connection) -> None:
    """Nothing recorded who ran a job, so it is told from the times. Where no experiment fits, it stays unknown."""
    connection.execute(
        sa.text("UPDATE jobs SET run_by = (SELECT user_id FROM imports WHERE job_id = jobs.id)")
    )
    candidates = defaultdict(list)
    for use in connection.execute(_USES).all():
        if _could_have_run(use):
            candidates[use.job_id].append(use)
    credit = sa.text("UPDATE jobs SET run_for = :experiment, run_by = :user WHERE id = :job")
    for job_id, uses in candidates.items():
        likeliest = min(uses, key=_unlikelihood)
        connection.execute(credit, {"experiment": likeliest.id, "user": likeliest.user_id, "job": job_id})


def upgrade() -> None:
    op.create_table(
        "job_manifests",
        sa.Column("job_id", sa.Text(), sa.ForeignKey("jobs.id"), primary_key=True),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("files", sa.JSON()),
        sa.Column("damage", sa.JSON(), nullable=False),
        sa.Column("is_whole", sa.Boolean(), nullable=False),
        sa.Column("is_superseded", sa.Boolean(), nullable=False),
    )
    op.create_index("ix_job_manifests_is_whole", "job_manifests", ["is_whole"])
    # Their files are listed when they are first checked. Hashing them here would hold up every writer.
    op.execute(
        "INSERT INTO job_manifests (job_id, attempt, damage, is_whole, is_superseded) "
        "SELECT id, attempt, '{}', true, false FROM jobs WHERE state = 'succeeded'"
    )
    op.add_column("jobs", sa.Column("run_for", sa.Integer()))
    op.add_column("jobs", sa.Column("run_by", sa.Integer()))
    _credit_past_jobs(op.get_bind())
