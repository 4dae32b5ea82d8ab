"""The queue as people see it: who works on what, what comes next, and why it waits."""

from collections.abc import Collection, Sequence
from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.database import now
from pacact_backend.db.models import (
    ACTIVE,
    ON_DEMAND,
    PRIORITIES,
    UNSTARTED,
    Experiment,
    ExperimentJob,
    Job,
    State,
    User,
    Worker,
)
from pacact_backend.experiments.plans import plan_of
from pacact_backend.jobs import fair_share, workers
from pacact_backend.jobs.broker import GPU
from pacact_engine.planning.plan import IMPORTS
from pacact_engine.spec.catalog import STAGES

SHOWN = 200
_PRIORITY_NAMES = {level: name for name, level in PRIORITIES.items()}


class QueuedJob(BaseModel):
    """A job that is running or waiting."""

    id: str
    title: str
    experiment_id: int | None
    experiment: str | None
    owner: str | None
    """Who submitted the experiment."""
    priority: str
    done: int
    total: int
    reason: str | None
    """Why it is not running."""


class WorkerItem(BaseModel):
    """A worker that is alive, or was within the last hour."""

    name: str
    device: str
    release: str
    alive: bool
    seen_at: datetime
    jobs: list[QueuedJob]
    refused_jobs: int
    """The waiting jobs that it leaves to others, because its code differs from what they were planned with."""


class Queue(BaseModel):
    """All workers, and the jobs that wait for them."""

    workers: list[WorkerItem]
    waiting: list[QueuedJob]
    """In the order in which they are taken once they can run; the first 200."""
    total_waiting: int


def _slot(job: Job) -> str:
    """Name which of a worker's three places the job takes up."""
    if job.queue != ON_DEMAND:
        return "experiments"
    return "imports" if job.stage in IMPORTS else ON_DEMAND


def _reason(
    job: Job, alive: list[Worker], running: Sequence[Job], input_title: str, store_problem: str | None
) -> str:
    if store_problem:
        return store_problem
    if not alive:
        return "No worker is running"
    if workers.all_refuse(alive, job):
        return "No worker has the code that it was planned with"
    able = [worker for worker in alive if workers.can_take(worker, job)]
    if job.queue == GPU:
        able = [worker for worker in able if worker.has_gpu]
    if not able:
        return "No GPU worker is running"
    if job.state == State.WAITING:
        return f"Needs the output of: {input_title}"
    busy = {other.worker for other in running if _slot(other) == _slot(job)}
    if any(worker.name not in busy for worker in able):
        return "About to start"
    if len(able) == len(alive):
        return "Every worker is busy"
    if job.needs_gpu or job.queue == GPU:
        return "Every GPU worker is busy"
    return "Every worker that has its code is busy"


def _waiting_ids(session: Session) -> list[str]:
    """On-demand jobs come first, since they wait for no experiment's job."""
    unstarted = Job.state.in_(UNSTARTED)
    on_demand = session.scalars(
        select(Job.id).where(unstarted, Job.queue == ON_DEMAND).order_by(Job.position)
    )
    return [*on_demand, *(turn.job_id for turn in fair_share.turns(session, unstarted))]


def _experiments_by_job(session: Session, job_ids: Collection[str]) -> dict[str, Experiment]:
    """Of the active experiments that share a job, the most urgent stands for it, and among those the oldest."""
    query = (
        select(ExperimentJob.job_id, Experiment)
        .join(Experiment)
        .where(Experiment.state.in_(ACTIVE), ExperimentJob.job_id.in_(job_ids))
        .order_by(Experiment.priority, Experiment.id.desc())
    )
    return dict(session.execute(query).all())


def snapshot(session: Session, store_problem: str | None) -> Queue:
    """Describe the queue as it stands."""
    time = now(session)
    known = session.scalars(select(Worker).order_by(Worker.name)).all()
    alive = [worker for worker in known if worker.alive_until > time]
    running = session.scalars(select(Job).where(Job.state == State.RUNNING)).all()
    waiting_ids = _waiting_ids(session)
    shown_ids = waiting_ids[:SHOWN]
    shown = {job.id: job for job in session.scalars(select(Job).where(Job.id.in_(shown_ids)))}
    experiments = _experiments_by_job(session, [*shown, *(job.id for job in running)])
    plans = {experiment: plan_of(session, experiment) for experiment in set(experiments.values())}
    user_names = dict(session.execute(select(User.id, User.name)).all())

    def job_item(job: Job) -> QueuedJob:
        experiment = experiments.get(job.id)
        reason = None
        if job.state != State.RUNNING:
            input_title = plans[experiment].describe(job.input_id) if experiment and job.input_id else ""
            reason = _reason(job, alive, running, input_title, store_problem)
        return QueuedJob(
            id=job.id,
            title=plans[experiment].describe(job.id) if experiment else STAGES[job.stage].title,
            experiment_id=experiment.id if experiment else None,
            experiment=experiment.name if experiment else None,
            owner=user_names[experiment.user_id] if experiment else None,
            priority=_PRIORITY_NAMES[job.priority],
            done=job.done,
            total=job.total,
            reason=reason,
        )

    def worker_item(worker: Worker) -> WorkerItem:
        return WorkerItem(
            name=worker.name,
            device=worker.device,
            release=worker.release,
            alive=worker in alive,
            seen_at=worker.seen_at,
            jobs=[job_item(job) for job in running if job.worker == worker.name],
            refused_jobs=workers.count_refused(session, worker),
        )

    return Queue(
        workers=[worker_item(worker) for worker in known],
        waiting=[job_item(shown[job_id]) for job_id in shown_ids if job_id in shown],
        total_waiting=len(waiting_ids),
    )
