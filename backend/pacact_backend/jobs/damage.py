"""Naming damaged output and its remedy, and having it made again."""

from collections.abc import Collection
from enum import Enum
from pathlib import Path

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.models import ACTIVE, ON_DEMAND, Experiment, ExperimentJob, Import, Job, State, Trial
from pacact_backend.experiments.plans import plan_of
from pacact_backend.jobs import lifecycle, manifests
from pacact_engine.analysis.outputs import JOBS
from pacact_engine.core.errors import PacactError
from pacact_engine.planning.plan import Plan
from pacact_engine.runtime.manifest import Damage, describe, reaches_next_stage
from pacact_engine.spec.catalog import STAGES


class Remedy(Enum):
    """What makes a job's output whole again, beside putting its folder back from a backup."""

    UNDER_WAY = "It is being made again."
    RESUME = "Resume experiment #{experiment} to make it again."
    UPLOAD = "Upload it again. If that gives it a new id, remove the old import."
    ON_REQUEST = "It is made again when it is next asked for."
    CLEAN = "Nothing needs it, and `pacact clean` removes it."
    BACKUP = "It cannot be made again. Put its folder back from a backup."


class DamagedJob(BaseModel):
    """A job whose files are not as it left them."""

    job: str
    title: str
    problem: str
    remedy: str
    can_resume: bool
    """Whether resuming this experiment makes it again."""
    is_for_good: bool
    """Whether this experiment will never make it again. Its archive then says what is missing."""
    is_usable: bool
    """Whether its dataset or checkpoint is whole."""


def is_own_work(plan: Plan, job_id: str) -> bool:
    """Return whether resuming the plan's experiment makes the damaged job again, replaces it or drops it."""
    if job_id in plan.retired:
        return any(run.last_job == job_id for run in plan.runs)
    return job_id not in plan.stored


def _has_trials(session: Session, job_id: str) -> bool:
    of_job = (Trial.checkpoint_id == job_id) | (Trial.files_id == job_id)
    return session.scalar(select(Trial.id).where(of_job).limit(1)) is not None


def remedy_for(session: Session, job: Job) -> tuple[Remedy, str]:
    """Return the remedy for a damaged job, and the same in words."""
    if job.state in (State.WAITING, *ACTIVE):
        return Remedy.UNDER_WAY, Remedy.UNDER_WAY.value
    users = select(Experiment).join(ExperimentJob).where(ExperimentJob.job_id == job.id)
    experiments = session.scalars(users.order_by(Experiment.id)).all()
    for experiment in experiments:
        if is_own_work(plan_of(session, experiment), job.id):
            return Remedy.RESUME, Remedy.RESUME.value.format(experiment=experiment.id)
    if session.get(Import, job.id):
        remedy = Remedy.UPLOAD
    elif experiments or _has_trials(session, job.id):
        remedy = Remedy.BACKUP
    elif job.queue == ON_DEMAND and job.input_id:
        remedy = Remedy.ON_REQUEST
    else:
        remedy = Remedy.CLEAN
    return remedy, remedy.value


def explain(session: Session, job_id: str, damage: Damage) -> str:
    """Name the job, its damage and the remedy."""
    job = session.get_one(Job, job_id)
    _, advice = remedy_for(session, job)
    return f"The output of job {job_id} ({STAGES[job.stage].title}) is damaged: {describe(damage)}. {advice}"


def explain_all(database: Database, damaged: dict[str, Damage]) -> list[str]:
    """Explain each job of a check's answer."""
    with database.read() as session:
        return [explain(session, job_id, damage) for job_id, damage in damaged.items()]


def refuse(database: Database, job_id: str, damage: Damage) -> None:
    """Raise an error that names the damage, if there is any."""
    if damage:
        with database.read() as session:
            raise PacactError(explain(session, job_id, damage))


def explain_unreadable(database: Database, path: Path) -> str | None:
    """Check the job that a file belongs to, after that file could not be read. Name its damage, if it has any."""
    jobs = database.store.root / JOBS
    if not path.is_relative_to(jobs):
        return None
    job_id = path.relative_to(jobs).parts[0]
    damage = manifests.check(database, [job_id], thorough=True).get(job_id)
    if not damage:
        return None
    with database.read() as session:
        return explain(session, job_id, damage)


def damaged_tests(session: Session, plan: Plan, refuse: bool) -> set[str]:
    """Return the plan's tests that are known to be damaged. With `refuse`, raise an error that names the first."""
    damaged = manifests.known_damage(session, plan.jobs)
    tests = [job_id for job_id in damaged if plan.jobs[job_id].stage == "evaluate"]
    if tests and refuse:
        raise PacactError(explain(session, tests[0], damaged[tests[0]]))
    return set(tests)


def in_experiment(session: Session, experiment: Experiment, plan: Plan) -> list[DamagedJob]:
    """Return the damage that is known in an experiment. It reads no file, so a page may poll it."""
    damaged = manifests.known_damage(session, plan.jobs)
    if not damaged:
        return []
    listed = []
    for job in session.scalars(select(Job).where(Job.id.in_(damaged)).order_by(Job.position)).all():
        damage = damaged[job.id]
        can_resume = is_own_work(plan, job.id) and job.state not in (State.WAITING, *ACTIVE)
        if not can_resume:
            _, advice = remedy_for(session, job)
        elif experiment.state in ACTIVE:
            advice = "Once the experiment has ended, Resume makes it again."
        else:
            advice = "Resume makes it again."
        listed.append(
            DamagedJob(
                job=job.id,
                title=plan.describe(job.id),
                problem=describe(damage),
                remedy=advice,
                can_resume=can_resume,
                is_for_good=not is_own_work(plan, job.id),
                is_usable=not reaches_next_stage(damage),
            )
        )
    return listed


def _refuse_unusable_inputs(session: Session, plan: Plan, readers: Collection[str]) -> None:
    """A spec names a stored job for the very output that it has, so this experiment never makes it again."""
    inputs = {plan.jobs[job_id].input for job_id in readers}
    used = [job_id for job_id in plan.stored if job_id in inputs]
    for job_id in used:
        if session.get(Job, job_id) is None:
            raise PacactError(f"The stored job {job_id} has just been removed by `pacact clean`.")
    for job_id, damage in manifests.known_damage(session, used).items():
        if reaches_next_stage(damage):
            raise PacactError(explain(session, job_id, damage))


def reopen(session: Session, plan: Plan, is_new: bool) -> None:
    """Before an experiment starts or resumes, let its damaged jobs run again. Check them first."""
    own = {job_id for job_id in plan.jobs if is_own_work(plan, job_id)}
    for job_id in manifests.known_damage(session, own):
        lifecycle.reopen(session, session.get_one(Job, job_id))
    if not is_new:
        own -= set(session.scalars(select(Job.id).where(Job.id.in_(own), Job.state == State.SUCCEEDED)))
    _refuse_unusable_inputs(session, plan, own)
