"""Stored trials, as the analysis and the API take them."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.models import ExperimentJob, Trial, User
from pacact_backend.trials import checkpoints
from pacact_backend.trials.schemas import TrialItem, TrialPage
from pacact_engine.analysis import trials as analysis
from pacact_engine.core.features import Array
from pacact_engine.data.trials.outcomes import Outcome
from pacact_engine.planning.plan import StageJob

FORCES_DTYPE = np.dtype("<f4")
_LOGS_PER_QUERY = 200
"""On SQLite a process's readers take turns, so each query stays short."""


def versions(session: Session, experiment_id: int) -> dict[str, tuple[int, int]]:
    """Return, by checkpoint of an experiment, something that changes whenever its trials do."""
    own = select(ExperimentJob.job_id).where(ExperimentJob.experiment_id == experiment_id)
    query = select(Trial.checkpoint_id, func.count(), func.max(Trial.id)).where(Trial.checkpoint_id.in_(own))
    return {
        job_id: (count, last) for job_id, count, last in session.execute(query.group_by(Trial.checkpoint_id))
    }


def _forces(database: Database, trial_ids: list[int]) -> Array:
    logs: list[bytes] = []
    for first in range(0, len(trial_ids), _LOGS_PER_QUERY):
        with database.read() as session:
            batch = trial_ids[first : first + _LOGS_PER_QUERY]
            logs += session.scalars(select(Trial.forces).where(Trial.id.in_(batch)).order_by(Trial.id))
    return np.frombuffer(b"".join(logs), FORCES_DTYPE).reshape(-1, 2)


def real_trials(database: Database, jobs: dict[str, StageJob]) -> tuple[analysis.RealTrials, ...]:
    """Return the trials of these jobs' checkpoints. Those of weights that have been replaced stand apart."""
    if not jobs:
        return ()
    columns = Trial.id, Trial.checkpoint_id, Trial.weights, Trial.outcome, Trial.duration_s, Trial.peak_n
    with database.read() as session:
        rows = session.execute(select(*columns).where(Trial.checkpoint_id.in_(jobs)).order_by(Trial.id)).all()
        weights = checkpoints.weights_of(session, jobs)
    sets = defaultdict[tuple[str, bool], dict[int, analysis.Trial]](dict)
    for trial_id, job_id, tried, outcome, duration_s, peak_n in rows:
        is_earlier = bool(tried) and tried != weights.get(job_id, tried)
        sets[job_id, is_earlier][trial_id] = analysis.Trial(Outcome(outcome), duration_s, peak_n)
    return tuple(
        analysis.RealTrials(
            checkpoint=job_id,
            trials=tuple(trials.values()),
            limits=checkpoints.force_limits(jobs[job_id]),
            read_forces=partial(
                _forces, database, [key for key, trial in trials.items() if trial.peak_n is not None]
            ),
            of_earlier_weights=is_earlier,
        )
        for (job_id, is_earlier), trials in sets.items()
    )


def _with_owners() -> Select[Trial, str]:
    return select(Trial, User.name).join(User)


def _item(trial: Trial, owner: str) -> TrialItem:
    return TrialItem.model_validate(
        vars(trial)
        | {
            "checkpoint": trial.checkpoint_id,
            "peak_force_n": trial.peak_n,
            "has_video": trial.video is not None,
            "owner": owner,
        }
    )


def item(session: Session, trial_id: int) -> TrialItem:
    """Return one trial."""
    return _item(*session.execute(_with_owners().where(Trial.id == trial_id)).one())


def page_of(session: Session, job_id: str, page: int, size: int) -> TrialPage:
    """Return a page of a checkpoint's trials, newest first."""
    total = session.scalar(select(func.count()).where(Trial.checkpoint_id == job_id)) or 0
    pages = max(1, math.ceil(total / size))
    page = min(page, pages)
    query = _with_owners().where(Trial.checkpoint_id == job_id).order_by(Trial.id.desc())
    rows = session.execute(query.offset((page - 1) * size).limit(size))
    return TrialPage(items=[_item(*row) for row in rows], total=total, page=page, pages=pages)


def spreadsheet_rows(session: Session, job_id: str) -> Iterator[list[Any]]:
    """Yield a header, and a row for each of a checkpoint's trials, oldest first."""
    columns = ["id", "batch", "name", "outcome", "duration_s", "peak_force_n", "notes", "owner", "created_at"]
    yield columns
    for row in session.execute(_with_owners().where(Trial.checkpoint_id == job_id).order_by(Trial.id)):
        values = _item(*row).model_dump(mode="json")
        yield [values[column] for column in columns]
