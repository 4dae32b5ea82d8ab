"""What the unfinished jobs ask of one worker: how to divide its cores, and whether it is still needed."""

import math
from collections import Counter
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from pacact_backend.db.database import now
from pacact_backend.db.models import ON_DEMAND, UNSTARTED, Job, State, Worker
from pacact_engine.runtime.capacity import Pending, count_side_by_side
from pacact_engine.spec.catalog import STAGES

_JOBS_READ_PER_PLACE = 8
"""Of a long queue only the front is read: about two runs' jobs for each job that the workers could run at once."""


@dataclass(frozen=True)
class Backlog:
    """The front of the work that a worker shares with those of its kind."""

    pending: dict[str, Pending]
    worker_count: int

    @classmethod
    def read(cls, session: Session, has_gpu: bool, most_jobs: int) -> "Backlog":
        """Read it for a worker that can run `most_jobs` at once."""
        alive = select(Worker.has_gpu, func.count()).where(Worker.alive_until > now(session))
        counts_by_gpu = dict(session.execute(alive.group_by(Worker.has_gpu)).all())
        worker_count = counts_by_gpu.get(has_gpu, 1)
        query = select(Job.id, Job.input_id, Job.nominal_s)
        query = query.where(Job.state.in_([*UNSTARTED, State.RUNNING]), Job.queue != ON_DEMAND)
        if not has_gpu:
            query = query.where(~Job.needs_gpu)
        if not has_gpu and counts_by_gpu.get(True):
            query = query.where(Job.stage.not_in([name for name, stage in STAGES.items() if stage.uses_gpu]))
        rows = session.execute(
            query.order_by(Job.position).limit(_JOBS_READ_PER_PLACE * most_jobs * worker_count)
        )
        return cls(
            {job_id: Pending(input_id, nominal_s) for job_id, input_id, nominal_s in rows}, worker_count
        )

    def side_by_side(self, job: Job) -> int:
        """Count the job and its rivals, as far as they fall to this worker."""
        pending = self.pending | {job.id: Pending(job.input_id, job.nominal_s)}
        return math.ceil(count_side_by_side(job.id, pending) / self.worker_count)


def more_is_coming(session: Session, *conditions: ColumnElement[bool]) -> bool:
    """Return whether a running job holds up several lines of work that meet the conditions.

    With only one, the worker that runs the job carries on with it, and no other has to wait for that.
    """
    running = set(
        session.scalars(select(Job.id).where(Job.state == State.RUNNING, Job.lease_until > now(session)))
    )
    waiting = select(Job.id, Job.input_id).where(Job.state == State.WAITING)
    inputs = dict(session.execute(waiting).all())
    suitable = dict(session.execute(waiting.where(*conditions)).all())
    lines_by_holder: Counter[str | None] = Counter()
    for last_id in suitable.keys() - suitable.values():
        holder = inputs.get(last_id)
        while holder in inputs:
            holder = inputs[str(holder)]
        lines_by_holder[holder] += 1
    return any(lines > 1 for holder, lines in lines_by_holder.items() if holder in running)
