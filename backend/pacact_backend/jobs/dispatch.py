"""Sending wake-up messages for queued jobs, after the commit that queued them."""

import logging

from sqlalchemy import select

from pacact_backend.db.database import Database, now
from pacact_backend.db.models import ON_DEMAND, Job, State
from pacact_backend.jobs import workers
from pacact_backend.jobs.broker import CPU, GPU, Broker
from pacact_engine.spec.catalog import STAGES

RESEND_IF_QUEUE_EMPTY_S = 30
RESEND_ALWAYS_S = 600
"""Resending by age alone would flood a broker whose workers are merely busy."""

log = logging.getLogger(__name__)


def _empty_queues(broker: Broker) -> set[str]:
    try:
        return {queue for queue in (CPU, GPU) if not broker.waiting(queue)}
    except Exception as error:
        log.warning("The broker did not answer: %s", error)
        return set()


def dispatch(database: Database, broker: Broker, resend: bool = False) -> None:
    """Route and publish new jobs, and with `resend` those whose message seems lost. A failure is only logged."""
    empty = _empty_queues(broker) if resend else set()
    due = []
    with database.write() as session:
        time, has_gpu = now(session), any(worker.has_gpu for worker in workers.alive(session))
        queued = select(Job).where(Job.state == State.QUEUED, Job.queue != ON_DEMAND)
        for job in session.scalars(queued.order_by(Job.position)):
            queue = GPU if (has_gpu or job.needs_gpu) and STAGES[job.stage].uses_gpu else CPU
            patience_s = RESEND_IF_QUEUE_EMPTY_S if queue in empty else RESEND_ALWAYS_S
            if job.published_at is None or job.queue != queue or time - job.published_at > patience_s:
                job.queue, job.published_at = queue, time
                due.append((queue, job.id))
    try:
        for queue, job_id in due:
            broker.wake(queue, job_id)
    except Exception as error:
        log.warning("Could not wake a worker; the message will be sent again: %s", error)
