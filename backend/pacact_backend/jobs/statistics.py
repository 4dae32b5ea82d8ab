"""Keeping Postgres's statistics of the queue fresh."""

from sqlalchemy import func, select, text

from pacact_backend.db.database import Database
from pacact_backend.db.models import UNSTARTED, Job

_SHORT_QUEUE = 200


class QueueStatistics:
    """Has Postgres sample the jobs whenever the queue has doubled.

    By itself it does so a minute later at best. Until then it takes a long queue for a few rows, and plans claims
    that take ten times as long.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._sampled_length = 0

    def refresh(self) -> None:
        """Sample the tables if need be. That holds up no reader and no writer."""
        if self._database.engine.dialect.name != "postgresql":
            return
        with self._database.read() as session:
            length = session.scalars(select(func.count()).where(Job.state.in_(UNSTARTED))).one()
            self._sampled_length = min(self._sampled_length, length)
            if length > 2 * self._sampled_length + _SHORT_QUEUE:
                session.execute(text("ANALYZE jobs, experiment_jobs, experiments"))
                self._sampled_length = length
