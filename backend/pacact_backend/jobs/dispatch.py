"""Giving each queued job its queue, and waking workers for it, after the commit that queued it."""

import logging
from collections import defaultdict

from sqlalchemy import select, update

from pacact_backend.db.database import Database, now
from pacact_backend.db.models import ON_DEMAND, Job, State, Worker
from pacact_backend.jobs import workers
from pacact_backend.jobs.broker import CPU, GPU, Broker
from pacact_engine.spec.catalog import STAGES

log = logging.getLogger(__name__)


def _queue_for(job: Job, alive: list[Worker]) -> str:
    gpu_is_on_offer = any(worker.has_gpu and workers.can_take(worker, job) for worker in alive)
    if STAGES[job.stage].uses_gpu and (gpu_is_on_offer or job.needs_gpu):
        return GPU
    return CPU


def _route(database: Database, alive: list[Worker], only_new: bool) -> dict[str, list[str]]:
    """Move the queued jobs to their queues, and return those that are new to each.

    Jobs of one kind go to one queue, so thousands cost no more than a few. Mostly nothing has to be written.
    """
    queued = [Job.state == State.QUEUED, Job.queue != ON_DEMAND]
    if only_new:
        queued.append(Job.published_at.is_(None))
    kinds = select(
        Job.stage, Job.code_id, Job.needs_gpu, Job.queue, Job.published_at.is_(None).label("is_new")
    )
    with database.read() as session:
        rows = session.execute(kinds.where(*queued).distinct()).all()
    moves = {}
    for row in rows:
        queue = _queue_for(Job(stage=row.stage, code_id=row.code_id, needs_gpu=row.needs_gpu), alive)
        if row.is_new or row.queue != queue:
            moves[row.code_id, row.needs_gpu] = queue
    new_jobs: dict[str, list[str]] = defaultdict(list)
    if not moves:
        return new_jobs
    with database.write() as session:
        time = now(session)
        for (code_id, needs_gpu), queue in moves.items():
            moving = update(Job).where(*queued, Job.code_id == code_id, Job.needs_gpu == needs_gpu)
            moving = moving.where(Job.published_at.is_(None) | (Job.queue != queue))
            new_jobs[queue] += session.scalars(
                moving.values(queue=queue, published_at=time).returning(Job.id)
            )
    return new_jobs


def dispatch(database: Database, broker: Broker, only_new: bool = False) -> None:
    """Route the queued jobs, and wake workers for those that are new to their queue.

    A woken worker carries on until no job is left, so a queue never needs more messages than there are workers.
    Idle workers also poll the database, so a message that cannot be sent, or is lost, is not sent again.
    With `only_new`, jobs that have a queue keep it, even if workers have come or gone.
    """
    with database.read() as session:
        alive = workers.alive(session)
    new_jobs = _route(database, alive, only_new)
    most_messages = max(1, len(alive))
    try:
        for queue, job_ids in new_jobs.items():
            room = max(0, most_messages - broker.waiting(queue))
            for job_id in job_ids[:room]:
                broker.wake(queue, job_id)
    except Exception as error:
        log.warning("The broker did not answer, so jobs may start a few seconds late: %s", error)
