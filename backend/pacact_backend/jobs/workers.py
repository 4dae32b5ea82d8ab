"""Which workers are alive."""

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from pacact_backend.db.database import now
from pacact_backend.db.models import Worker

CPU_DEVICE = "CPU"
_REMEMBERED_S = 3600
"""A worker that died stays on the queue's page for this long."""


def announce(session: Session, name: str, device: str, lease_s: float, memory_bytes: float = 0) -> None:
    time = now(session)
    session.execute(delete(Worker).where(Worker.alive_until < time - _REMEMBERED_S))
    has_gpu = not device.startswith(CPU_DEVICE)
    session.merge(
        Worker(
            name=name,
            device=device,
            has_gpu=has_gpu,
            memory_bytes=memory_bytes,
            seen_at=time,
            alive_until=time + lease_s,
        )
    )


def leave(session: Session, name: str) -> None:
    session.execute(delete(Worker).where(Worker.name == name))


def most_memory(session: Session) -> float | None:
    return session.scalar(select(func.max(Worker.memory_bytes)))


def alive(session: Session) -> list[Worker]:
    return list(session.scalars(select(Worker).where(Worker.alive_until > now(session))))
