"""Which workers are alive, and which jobs they can take."""

from collections.abc import Collection, Iterable

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from pacact_backend.db.database import now
from pacact_backend.db.models import UNSTARTED, Job, Worker
from pacact_engine import __version__

CPU_DEVICE = "CPU"
_REMEMBERED_S = 3600
"""A worker that died stays on the queue's page for this long."""


def announce(
    session: Session,
    name: str,
    device: str,
    lease_s: float,
    memory_bytes: float = 0,
    refused: Collection[str] = (),
) -> None:
    """Record that a worker is alive for one more lease. `refused` holds the code ids that it cannot run."""
    time = now(session)
    session.execute(delete(Worker).where(Worker.alive_until < time - _REMEMBERED_S))
    session.merge(
        Worker(
            name=name,
            device=device,
            has_gpu=not device.startswith(CPU_DEVICE),
            memory_bytes=memory_bytes,
            release=__version__,
            refused=sorted(refused),
            seen_at=time,
            alive_until=time + lease_s,
        )
    )


def leave(session: Session, name: str) -> None:
    """Forget a worker that has shut down."""
    session.execute(delete(Worker).where(Worker.name == name))


def most_memory(session: Session) -> float | None:
    """Return the bytes of the largest worker that is remembered, if any is."""
    return session.scalar(select(func.max(Worker.memory_bytes)))


def alive(session: Session) -> list[Worker]:
    """Return the workers that have announced themselves within their lease."""
    return list(session.scalars(select(Worker).where(Worker.alive_until > now(session))))


def has_device(worker: Worker, job: Job) -> bool:
    """Return whether the worker has a GPU, or the job can do without."""
    return worker.has_gpu or not job.needs_gpu


def can_take(worker: Worker, job: Job) -> bool:
    """Return whether the worker has both the device and the code that the job needs."""
    return has_device(worker, job) and job.code_id not in worker.refused


def all_refuse(workers: Iterable[Worker], job: Job) -> bool:
    """Return whether there are workers with the device for the job, and none of them has its code."""
    equipped = [worker for worker in workers if has_device(worker, job)]
    return bool(equipped) and not any(can_take(worker, job) for worker in equipped)


def count_refused(session: Session, worker: Worker) -> int:
    """Count the waiting jobs that the worker leaves to others, because it lacks their code."""
    if not worker.refused:
        return 0
    query = select(func.count()).where(Job.state.in_(UNSTARTED), Job.code_id.in_(worker.refused))
    return session.scalars(query).one()
