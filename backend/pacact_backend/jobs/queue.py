"""The queue as people see it: who works on what, what comes next, and why it waits."""

from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from pacact_backend.db.database import now
from pacact_backend.db.models import (
    ACTIVE,
    ON_DEMAND,
    PRIORITIES,
    Experiment,
    ExperimentJob,
    Job,
    State,
    Worker,
)
from pacact_backend.jobs.broker import GPU
from pacact_backend.jobs.lifecycle import CLAIM_ORDER
from pacact_engine.planning.plan import Plan
from pacact_engine.spec.catalog import STAGES

SHOWN = 200


class QueuedJob(BaseModel):
    id: str
    title: str
    experiment_id: int | None
    experiment: str | None
    priority: str
    done: int
    total: int
    reason: str | None
    """Why it is not running."""


class WorkerItem(BaseModel):
    name: str
    device: str
    alive: bool
    seen_at: datetime
    jobs: list[QueuedJob]


class Queue(BaseModel):
    workers: list[WorkerItem]
    waiting: list[QueuedJob]
    """In the order in which they are taken once they can run; the first 200."""
    total_waiting: int


def _reason(job: Job, workers: list[Worker], busy: set[str | None], input_title: str, disk_full: bool) -> str:
    able = [worker for worker in workers if worker.has_gpu or not (job.needs_gpu or job.queue == GPU)]
    if disk_full:
        return "The disk is full"
    if not able:
        return "No GPU worker is running" if workers else "No worker is running"
    if job.state == State.WAITING:
        return f"Needs the output of: {input_title}"
    if job.queue != ON_DEMAND and all(worker.name in busy for worker in able):
        return "Every GPU worker is busy" if len(able) < len(workers) else "Every worker is busy"
    return "About to start"


def snapshot(session: Session, disk_full: bool) -> Queue:
    time, workers = now(session), session.scalars(select(Worker).order_by(Worker.name)).all()
    running = session.scalars(select(Job).where(Job.state == State.RUNNING)).all()
    unstarted = Job.state.in_((State.WAITING, State.QUEUED))
    waiting = session.scalars(select(Job).where(unstarted).order_by(*CLAIM_ORDER).limit(SHOWN)).all()
    query = (
        select(ExperimentJob.job_id, Experiment)
        .join(Experiment)
        .order_by(Experiment.priority, Experiment.id.desc())
    )
    query = query.where(
        Experiment.state.in_(ACTIVE), ExperimentJob.job_id.in_([job.id for job in (*running, *waiting)])
    )
    owners = dict(session.execute(query).all())
    plans = {experiment: Plan.model_validate(experiment.plan) for experiment in set(owners.values())}
    alive = [worker for worker in workers if worker.alive_until > time]
    busy = {job.worker for job in running if job.queue != ON_DEMAND}

    def item(job: Job) -> QueuedJob:
        owner = owners.get(job.id)
        input_title = plans[owner].describe(job.input_id) if owner and job.input_id else ""
        return QueuedJob(
            id=job.id,
            title=plans[owner].describe(job.id) if owner else STAGES[job.stage].title,
            experiment_id=owner and owner.id,
            experiment=owner and owner.name,
            priority=next(name for name, level in PRIORITIES.items() if level == job.priority),
            done=job.done,
            total=job.total,
            reason=None if job.state == State.RUNNING else _reason(job, alive, busy, input_title, disk_full),
        )

    return Queue(
        workers=[
            WorkerItem.model_validate(
                vars(one)
                | {"alive": one in alive, "jobs": [item(job) for job in running if job.worker == one.name]}
            )
            for one in workers
        ],
        waiting=list(map(item, waiting)),
        total_waiting=session.scalars(select(func.count()).where(unstarted)).one(),
    )
