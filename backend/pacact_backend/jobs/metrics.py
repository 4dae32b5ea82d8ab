"""Curves in the database, as blocks of packed points."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from pacact_backend.db.models import MetricBlock
from pacact_engine.analysis.outputs import Curve, curves_of

_DTYPE = np.dtype("<f8")


def _insert(session: Session, job_id: str, curves: dict[str, Curve]) -> None:
    packed = {name: np.column_stack(curve).astype(_DTYPE).tobytes() for name, curve in curves.items()}
    if packed:
        session.execute(
            insert(MetricBlock), [{"job_id": job_id, "name": n, "points": p} for n, p in packed.items()]
        )


def append(session: Session, job_id: str, rows: Iterable[dict[str, Any]]) -> None:
    _insert(session, job_id, curves_of(rows))


def clear(session: Session, job_id: str) -> None:
    session.execute(delete(MetricBlock).where(MetricBlock.job_id == job_id))


def compact(session: Session, job_id: str) -> None:
    """Join each curve's blocks into one."""
    curves = read(session, job_id)
    clear(session, job_id)
    _insert(session, job_id, curves)


def read(session: Session, job_id: str) -> dict[str, Curve]:
    blocks = defaultdict(list)
    query = (
        select(MetricBlock.name, MetricBlock.points)
        .where(MetricBlock.job_id == job_id)
        .order_by(MetricBlock.id)
    )
    for name, points in session.execute(query):
        blocks[name].append(points)
    return {
        name: Curve(*np.frombuffer(b"".join(parts), _DTYPE).reshape(-1, 2).T)
        for name, parts in blocks.items()
    }
