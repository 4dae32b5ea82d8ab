"""Submitting, cancelling and resuming experiments."""

import hashlib
import secrets

from fastapi import HTTPException
from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database, now
from pacact_backend.db.models import ACTIVE, Experiment, Job, State
from pacact_backend.jobs import lifecycle
from pacact_engine.spec.experiment import Spec
from pacact_engine.spec.plan import Plan, StageJob, make_plan
from pacact_engine.spec.resolve import resolve


def find(session: Session, experiment_id: int) -> Experiment:
    if experiment := session.get(Experiment, experiment_id):
        return experiment
    raise HTTPException(404, f"There is no experiment {experiment_id}.")


def _plan(database: Database, spec: Spec, salt: str) -> Plan:
    def stored(job_id: str) -> StageJob | None:
        with database.read() as session:
            job = session.get(Job, job_id)
            return StageJob.model_validate(job.description) if job and job.state == State.SUCCEEDED else None

    return make_plan(spec, stored, salt)


def submit(database: Database, spec: Spec, user_id: int, once_key: str | None = None) -> int:
    """The same spec with the same `once_key` gives the experiment that it gave before."""
    salt = "" if spec.reuse else secrets.token_hex(8)
    plan = _plan(database, spec, salt)
    submission = once_key and hashlib.sha256(f"{once_key}{spec.model_dump_json()}".encode()).hexdigest()
    with database.write() as session:
        if submission and (
            same := session.scalar(select(Experiment.id).where(Experiment.submission == submission))
        ):
            return same
        experiment = Experiment(
            name=spec.name,
            task=spec.task,
            preset=spec.preset,
            spec=spec.dump(),
            salt=salt,
            headline=[],
            submission=submission or None,
            user_id=user_id,
            created_at=now(session),
        )
        lifecycle.start(session, experiment, plan)
        return experiment.id


def cancel(database: Database, experiment_id: int) -> None:
    """Cancelling an experiment that has ended changes nothing."""
    with database.write() as session:
        experiment = find(session, experiment_id)
        if experiment.state in ACTIVE:
            lifecycle.cancel(session, experiment)


def resume(database: Database, experiment_id: int) -> None:
    """Planned again, so that stages whose code has changed are redone. All others carry on where they were."""
    with database.read() as session:
        experiment = find(session, experiment_id)
        plan = _plan(database, resolve(experiment.spec), experiment.salt)
    with database.write() as session:
        experiment = find(session, experiment_id)
        if experiment.state in (State.FAILED, State.CANCELLED):
            lifecycle.start(session, experiment, plan)
