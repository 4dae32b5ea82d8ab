"""Giving each queued job its queue, and waking workers for it, after the commit that queued it."""

import logging
from collections import defaultdict

from sqlalchemy import select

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


def dispatch(database: Database, broker: Broker) -> None:
    """Route the queued jobs, and wake workers for those that are new to their queue.

    A woken worker carries on until no job is left, so a queue never needs more messages than there are workers.
    Idle workers also poll the database, so a message that cannot be sent, or is lost, is not sent again.
    """
    new_jobs: dict[str, list[str]] = defaultdict(list)
    with database.write() as session:
        time = now(session)
        alive = workers.alive(session)
        queued = select(Job).where(Job.state == State.QUEUED, Job.queue != ON_DEMAND)
        for job in session.scalars(queued.order_by(Job.position)):
            queue = _queue_for(job, alive)
            if job.published_at is None or job.queue != queue:
                job.queue = queue
                job.published_at = time
                new_jobs[queue].append(job.id)
    most_messages = max(1, len(alive))
    try:
        for queue, job_ids in new_jobs.items():
            room = max(0, most_messages - broker.waiting(queue))
            for job_id in job_ids[:room]:
                broker.wake(queue, job_id)
    except Exception as error:
        log.warning("The broker did not answer, so jobs may start a few seconds late: %s", error)
