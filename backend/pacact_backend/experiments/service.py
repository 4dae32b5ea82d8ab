"""Submitting experiments, and changing them."""

import hashlib
import secrets
from contextlib import suppress
from functools import cache
from typing import Any

from fastapi import HTTPException
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database, now
from pacact_backend.db.models import (
    ACTIVE,
    PRIORITIES,
    Comment,
    Experiment,
    ExperimentJob,
    Job,
    Report,
    State,
    Tag,
)
from pacact_backend.experiments import resuming, sources, timing
from pacact_backend.experiments.schemas import ExperimentChange, PlannedJob, Preview, Source
from pacact_backend.jobs import damage, lifecycle, manifests, workers
from pacact_backend.team.registry import registered
from pacact_backend.web.dependencies import found
from pacact_backend.web.schemas import folded
from pacact_engine.core.errors import PacactError
from pacact_engine.core.hardware import memory_bytes
from pacact_engine.planning import derive
from pacact_engine.planning.cost import nominal_seconds
from pacact_engine.planning.memory import check_memory
from pacact_engine.planning.plan import IMPORTS, Plan, StageJob
from pacact_engine.planning.planner import Servers, make_plan
from pacact_engine.planning.stored import FindStored, Stored, settle
from pacact_engine.spec.catalog import STAGES
from pacact_engine.spec.experiment import Spec
from pacact_engine.spec.resolve import resolve


def stored_finder(database: Database) -> FindStored:
    """Return a look-up of finished jobs, which asks the database once for each."""

    @cache
    def find(job_id: str) -> Stored | None:
        with database.read() as session:
            job = session.get(Job, job_id)
            if job is None or job.result is None:
                return None
            folder = database.store.folder(job.id, job.attempt)
            return Stored(StageJob.model_validate(job.description), folder, database.store.fetch)

    return find


def _plan(database: Database, spec: Spec, salt: str) -> Plan:
    with database.read() as session:
        largest, servers = workers.most_memory(session), registered(session)
    plan = make_plan(spec, stored_finder(database), salt, Servers(servers, secrets.token_hex(8)))
    if limit_gb := database.settings.memory_limit_gb:
        check_memory(plan, 1e9 * limit_gb, "PACACT_MEMORY_LIMIT_GB")
    else:
        check_memory(plan, largest or memory_bytes(), "the largest worker" if largest else "the server")
    return plan


def _salt(spec: Spec) -> str:
    return "" if spec.reuse else secrets.token_hex(8)


def preview(database: Database, spec: Spec) -> Preview:
    plan = _plan(database, spec, _salt(spec))
    with database.read() as session:
        states = dict(session.execute(select(Job.id, Job.state).where(Job.id.in_(plan.jobs))).all())
        for job_id in manifests.known_damage(session, plan.jobs):
            if states[job_id] == State.SUCCEEDED and damage.is_own_work(plan, job_id):
                del states[job_id]
    source_by_state: dict[Any, Any] = {
        State.SUCCEEDED: "stored",
        State.WAITING: "shared",
        State.QUEUED: "shared",
        State.RUNNING: "shared",
    }
    jobs = [
        PlannedJob(
            title=plan.describe(key), stage=job.stage, source=source_by_state.get(states.get(key), "new")
        )
        for key, job in plan.jobs.items()
    ]
    new = [job for job, planned in zip(plan.jobs.values(), jobs, strict=True) if planned.source == "new"]
    with database.read() as session:
        estimate = timing.estimate(session, spec, new)
    return Preview(
        runs=len(plan.runs),
        new=len(new),
        reused=len(jobs) - len(new),
        nominal_s=sum(map(nominal_seconds, new)),
        estimate=estimate,
        jobs=jobs,
    )


def new_experiment(
    session: Session, spec: Spec, user_id: int, salt: str, submission: str | None
) -> Experiment:
    return Experiment(
        name=spec.name,
        folded_name=folded(spec.name or ""),
        task=spec.task,
        preset=spec.preset,
        needs_gpu=spec.device == "gpu",
        spec=spec.dump(),
        salt=salt,
        headline=[],
        submission=submission,
        user_id=user_id,
        created_at=now(session),
    )


def submit(
    database: Database, spec: Spec, user_id: int, once_key: str | None = None, source: Source | None = None
) -> int:
    """The same spec with the same `once_key` gives the experiment that it gave before."""
    spec = settle(spec, stored_finder(database))
    salt = _salt(spec)
    plan = _plan(database, spec, salt)
    manifests.check(database, plan.jobs)
    submission = (
        once_key and hashlib.sha256(f"{user_id} {once_key}{spec.model_dump_json()}".encode()).hexdigest()
    )
    with database.write() as session:
        if submission and (
            same := session.scalar(select(Experiment.id).where(Experiment.submission == submission))
        ):
            return same
        damage.reopen(session, plan, is_new=True)
        experiment = new_experiment(session, spec, user_id, salt, submission or None)
        experiment.sources = [made_from.model_dump() for made_from in sources.recorded(session, spec, source)]
        lifecycle.start(session, experiment, plan)
        return experiment.id


def change(database: Database, experiment_id: int, given: ExperimentChange) -> None:
    with database.write() as session:
        experiment = found(session, Experiment, experiment_id)
        if given.archived and experiment.state in ACTIVE:
            raise HTTPException(409, "This experiment has not ended. Cancel it first, or wait.")
        for name, value in given.model_dump(include={"review", "archived"}, exclude_none=True).items():
            setattr(experiment, name, value)
        if given.tags is not None:
            kept = {tag.name: tag for tag in experiment.tags}
            experiment.tags = [kept.get(name) or Tag(name=name) for name in sorted(set(given.tags))]
        if given.priority:
            lifecycle.prioritise(session, experiment, PRIORITIES[given.priority])


def remove(database: Database, experiment_id: int) -> None:
    """Its jobs and their files stay, for other experiments, until `pacact clean`."""
    with database.write() as session:
        experiment = found(session, Experiment, experiment_id)
        if not experiment.archived:
            raise HTTPException(409, "Only an archived experiment can be deleted.")
        for report in session.scalars(select(Report)):
            if any(experiment_id in block.get("experiments", ()) for block in report.blocks):
                raise HTTPException(409, f"The report {report.title} uses this experiment.")
        for table in (Comment, ExperimentJob):
            session.execute(delete(table).where(table.experiment_id == experiment_id))
        session.delete(experiment)


def cancel(database: Database, experiment_id: int) -> None:
    """Cancelling an experiment that has ended changes nothing."""
    with database.write() as session:
        experiment = found(session, Experiment, experiment_id)
        if experiment.state in ACTIVE:
            lifecycle.cancel(session, experiment)


def resume(database: Database, experiment_id: int) -> None:
    """Plan what is unfinished or damaged again, with today's code. Finished stages stay."""
    resuming.resume(
        database, experiment_id, lambda stored: _plan(database, resolve(stored.spec), stored.salt)
    )


def cloned_spec(database: Database, session: Session, experiment_id: int) -> dict[str, Any]:
    """Return an experiment's spec, without what its preset gives anyway."""
    spec = resolve(found(session, Experiment, experiment_id).spec)
    # A clone is how a user mends a spec whose stored input no longer suits it.
    with suppress(PacactError):
        spec = settle(spec, stored_finder(database))
    return derive.shortest(spec.dump())


def extension(database: Database, session: Session, experiment_id: int, steps: int) -> Spec:
    experiment = found(session, Experiment, experiment_id)
    if experiment.state != State.SUCCEEDED:
        raise HTTPException(409, "Only an experiment that has succeeded can be extended.")
    return derive.extended(
        experiment.spec, Plan.model_validate(experiment.plan), steps, stored_finder(database)
    )


def checkpoint_spec(database: Database, session: Session, job_id: str, method: str) -> dict[str, Any]:
    job = found(session, Job, job_id)
    find_stored = stored_finder(database)
    if job.state == State.SUCCEEDED and job.stage in IMPORTS and (stored := find_stored(job_id)):
        return derive.from_import(stored)
    if job.state != State.SUCCEEDED or not STAGES[job.stage].trains:
        raise HTTPException(409, "This job has no finished checkpoint.")
    first = (
        select(Experiment).join(ExperimentJob).where(ExperimentJob.job_id == job_id).order_by(Experiment.id)
    )
    if not (experiment := session.scalar(first.limit(1))):
        raise HTTPException(409, "No experiment has this job any more.")
    return derive.from_checkpoint(
        experiment.spec, Plan.model_validate(experiment.plan).chain(job_id), method, find_stored
    )
