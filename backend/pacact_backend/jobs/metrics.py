"""Curves in the database, as blocks of packed points."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from pacact_backend.db.models import MetricBlock
from pacact_engine.analysis.outputs import Curve
from pacact_engine.analysis.timed_curves import TimedCurve, timed_curves_of

_DTYPE = np.dtype("<f8")


def _insert(session: Session, job_id: str, curves: dict[str, TimedCurve]) -> None:
    blocks = [
        {
            "job_id": job_id,
            "name": name,
            "points": np.column_stack([curve.steps, curve.values]).astype(_DTYPE).tobytes(),
            "wall_times": curve.wall_times.astype(_DTYPE).tobytes(),
        }
        for name, curve in curves.items()
    ]
    if blocks:
        session.execute(insert(MetricBlock), blocks)


def append(session: Session, job_id: str, rows: Iterable[dict[str, Any]]) -> None:
    """Store rows that a job has logged."""
    _insert(session, job_id, timed_curves_of(rows))


def clear(session: Session, job_id: str) -> None:
    """Delete a job's curves."""
    session.execute(delete(MetricBlock).where(MetricBlock.job_id == job_id))


def compact(session: Session, job_id: str) -> None:
    """Join each curve's blocks into one."""
    curves = read_timed(session, job_id)
    clear(session, job_id)
    _insert(session, job_id, curves)


def read(session: Session, job_id: str) -> dict[str, Curve]:
    """Return a job's curves by name. Figures need no wall times, so those are not fetched."""
    blocks = defaultdict(list)
    query = select(MetricBlock.name, MetricBlock.points).filter_by(job_id=job_id).order_by(MetricBlock.id)
    for name, points in session.execute(query):
        blocks[name].append(points)
    return {
        name: Curve(*np.frombuffer(b"".join(parts), _DTYPE).reshape(-1, 2).T)
        for name, parts in blocks.items()
    }


def read_timed(session: Session, job_id: str) -> dict[str, TimedCurve]:
    """Return a job's curves by name, with the wall time of each point."""
    blocks = defaultdict(list)
    columns = select(MetricBlock.name, MetricBlock.points, MetricBlock.wall_times)
    for name, points, packed_times in session.execute(
        columns.filter_by(job_id=job_id).order_by(MetricBlock.id)
    ):
        pairs = np.frombuffer(points, _DTYPE).reshape(-1, 2)
        wall_times = np.frombuffer(packed_times, _DTYPE) if packed_times else np.full(len(pairs), np.nan)
        blocks[name].append(np.column_stack([pairs, wall_times]))
    return {name: TimedCurve(*np.concatenate(parts).T) for name, parts in blocks.items()}
