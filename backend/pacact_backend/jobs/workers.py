"""Which workers are alive."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from pacact_backend.db.database import now
from pacact_backend.db.models import Worker


def announce(session: Session, name: str, has_gpu: bool, lease_s: float) -> None:
    """A lease of zero takes the worker off the list."""
    time = now(session)
    session.execute(delete(Worker).where(Worker.alive_until < time))
    session.merge(Worker(name=name, has_gpu=has_gpu, alive_until=time + lease_s))


def alive(session: Session) -> list[Worker]:
    return list(session.scalars(select(Worker).where(Worker.alive_until > now(session))))
