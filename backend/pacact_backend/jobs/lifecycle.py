"""The one module that changes the state of jobs and experiments. Every function needs a write transaction."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session, aliased, undefer

from pacact_backend.db.database import now
from pacact_backend.db.models import ACTIVE, ON_DEMAND, Experiment, ExperimentJob, Job, State
from pacact_backend.experiments.plans import plan_of
from pacact_backend.jobs import fair_share
from pacact_backend.jobs.broker import GPU
from pacact_backend.jobs.compatibility import code_id
from pacact_backend.jobs.credit import credit_claim
from pacact_backend.team.notices import notify_of_end
from pacact_engine.analysis.headline import headline, sort_keys
from pacact_engine.planning.cost import nominal_seconds
from pacact_engine.planning.plan import IMPORTS, Plan, StageJob
from pacact_engine.spec.catalog import STAGES

MAX_LOSSES = 3
"""A job whose process or worker is lost more often than this fails, instead of being tried for ever."""
_OUTDATED = "This job was planned with other code than is installed now, as happens after an upgrade."


@dataclass(frozen=True)
class Claim:
    """A worker's right to run one attempt of a job."""

    job_id: str
    attempt: int
    description: dict[str, Any]
    inputs: tuple[tuple[str, int], ...]
    """The id and attempt of the job's cell, if it has one, and then of all that it is made from, oldest first."""


@dataclass(frozen=True)
class Outcome:
    """How an attempt ended."""

    kind: Literal["succeeded", "failed", "stopped", "lost"]
    """`stopped` was asked for, and costs no retry. `lost` was a kill or a crash, and is tried again."""
    result: dict[str, Any] | None = None
    error: str | None = None


def chain(session: Session, job: Job) -> list[Job]:
    """The job after all that it was made from."""
    return [*chain(session, session.get_one(Job, job.input_id)), job] if job.input_id else [job]


def _job_ids(session: Session, experiment: Experiment) -> set[str]:
    return set(
        session.scalars(select(ExperimentJob.job_id).where(ExperimentJob.experiment_id == experiment.id))
    )


def _follow_demand(session: Session, job_ids: Collection[str]) -> None:
    """A shared job goes on for as long as one active experiment needs it, as urgently as any of them does."""
    links = select(ExperimentJob.job_id, Experiment.priority, Experiment.needs_gpu).join(Experiment)
    wanted = defaultdict(list)
    for link in session.execute(links.where(Experiment.state.in_(ACTIVE), ExperimentJob.job_id.in_(job_ids))):
        wanted[link.job_id].append(link)
    for job in session.scalars(select(Job).where(Job.id.in_(job_ids), Job.queue != ON_DEMAND)):
        if job.id in wanted:
            job.priority = max(link.priority for link in wanted[job.id])
            job.needs_gpu = STAGES[job.stage].uses_gpu and all(link.needs_gpu for link in wanted[job.id])
        job.stop_requested = job.state == State.RUNNING and job.id not in wanted
        if job.state in (State.WAITING, State.QUEUED) and job.id not in wanted:
            job.state = State.CANCELLED


def _store_headline(session: Session, experiment: Experiment, plan: Plan) -> None:
    tests = select(Job.id, Job.result).join(ExperimentJob)
    tests = tests.where(ExperimentJob.experiment_id == experiment.id, Job.stage == "evaluate")
    results = {job_id: result for job_id, result in session.execute(tests) if result}
    experiment.headline = lines = headline(plan, results)
    experiment.best_success, experiment.best_steps, experiment.best_peak_n = sort_keys(lines)


def _advance(session: Session, experiment: Experiment) -> None:
    """Queue the jobs whose input is ready, and let the experiment's state follow from its jobs'.

    An experiment may have a thousand jobs, and every claim waits for this, so only those that change are read.
    """
    own = ExperimentJob.experiment_id == experiment.id
    source = aliased(Job)
    ready = (
        select(Job)
        .join(ExperimentJob)
        .outerjoin(source, source.id == Job.input_id)
        .where(own, Job.state == State.WAITING, Job.input_id.is_(None) | (source.state == State.SUCCEEDED))
    )
    for job in session.scalars(ready).all():
        job.state, job.published_at = State.QUEUED, None
    states = set(session.scalars(select(Job.state).join(ExperimentJob).where(own).distinct()))
    if State.RUNNING in states:
        experiment.state = State.RUNNING
    elif State.QUEUED not in states:
        errors = select(Job.error).join(ExperimentJob).where(own, Job.state == State.FAILED)
        experiment.state = State.SUCCEEDED if states == {State.SUCCEEDED} else State.FAILED
        experiment.error = session.scalar(errors.order_by(Job.position).limit(1))
        experiment.finished_at = now(session)
        notify_of_end(session, experiment)


def _holders(job_ids: Collection[str]) -> list[ColumnElement[bool]]:
    """Return the conditions on the active experiments that have one of these jobs."""
    linked = select(ExperimentJob.experiment_id).where(ExperimentJob.job_id.in_(job_ids))
    return [Experiment.id.in_(linked), Experiment.state.in_(ACTIVE)]


def _settle(session: Session, job_ids: Collection[str], has_news: bool = False) -> None:
    """Carry a change to these jobs through every active experiment that has one of them."""
    affected = set(job_ids)
    for experiment in session.scalars(select(Experiment).where(*_holders(job_ids))).all():
        if has_news:
            _store_headline(session, experiment, plan_of(session, experiment))
        _advance(session, experiment)
        if experiment.state == State.FAILED:
            affected |= _job_ids(session, experiment)
    _follow_demand(session, affected)


def _new_job(job_id: str, planned: StageJob) -> Job:
    return Job(
        id=job_id,
        stage=planned.stage,
        description=planned.model_dump(mode="json"),
        code_id=code_id(planned),
        input_id=planned.input,
        nominal_s=nominal_seconds(planned),
    )


def _last_position(session: Session) -> int:
    return session.scalar(select(func.max(Job.position))) or 0


def _replace_plan(session: Session, experiment: Experiment, plan: Plan) -> None:
    """Give the experiment a plan, and none of its jobs yet."""
    experiment.plan = plan.model_dump(mode="json")
    experiment.state, experiment.error, experiment.finished_at = State.QUEUED, None, None
    session.add(experiment)
    session.flush()
    session.execute(delete(ExperimentJob).where(ExperimentJob.experiment_id == experiment.id))


def start(session: Session, experiment: Experiment, plan: Plan) -> None:
    """Give a new, failed or cancelled experiment its jobs. Those that exist are shared, and revived if need be."""
    _replace_plan(session, experiment, plan)
    position = _last_position(session)
    jobs = {job.id: job for job in session.scalars(select(Job).where(Job.id.in_(plan.jobs)))}
    for job_id, planned in plan.jobs.items():
        job = jobs[job_id] = jobs.get(job_id) or _new_job(job_id, planned)
        if job.state in (None, State.FAILED, State.CANCELLED):
            position += 1
            job.state, job.position, job.losses, job.error = State.WAITING, position, 0, None
            session.add(job)
            session.flush()
    session.add_all(ExperimentJob(experiment_id=experiment.id, job_id=job_id) for job_id in plan.jobs)
    _store_headline(session, experiment, plan)
    _advance(session, experiment)
    _follow_demand(session, plan.jobs)


def await_upload(session: Session, job_id: str, planned: StageJob, error: str | None = None) -> Job:
    """Add or update a job that is unfinished, or has failed, elsewhere. No worker takes it."""
    job = session.get(Job, job_id)
    if job is None:
        job = _new_job(job_id, planned)
        job.position = _last_position(session) + 1
    job.state = State.FAILED if error else State.CANCELLED
    job.error = _storable(error) if error else None
    session.add(job)
    session.flush()
    return job


def adopt(session: Session, job_id: str, planned: StageJob, result: dict[str, Any]) -> Job:
    """Record a job that has finished elsewhere, as its first attempt."""
    job = await_upload(session, job_id, planned)
    job.state, job.attempt = State.SUCCEEDED, 1
    job.result, job.spent_s, job.worker = result, result["seconds"], "uploaded"
    session.flush()
    return job


def follow_upload(session: Session, experiment: Experiment, plan: Plan) -> None:
    """Let an uploaded experiment's state follow from its jobs', all of which exist. Nothing is queued."""
    unfinished = select(Job).where(Job.id.in_(plan.jobs), Job.attempt == 0).order_by(Job.position)
    missing = session.scalars(unfinished).all()
    if not missing:
        start(session, experiment, plan)
        return
    _replace_plan(session, experiment, plan)
    session.add_all(ExperimentJob(experiment_id=experiment.id, job_id=job_id) for job_id in plan.jobs)
    _store_headline(session, experiment, plan)
    experiment.state, experiment.finished_at = State.CANCELLED, now(session)
    experiment.error = (
        f"The uploads so far lack {len(missing)} of its {len(plan.jobs)} stages. "
        "Upload the rest when it has run, or resume the experiment to run it here."
    )
    if failed := next((job for job in missing if job.state == State.FAILED), None):
        experiment.state = State.FAILED
        experiment.error += f" {plan.describe(failed.id)} failed: {failed.error}"


def queue_on_demand(session: Session, planned: StageJob) -> None:
    """Queue it, unless it is under way or done."""
    job = session.get(Job, planned.id) or _new_job(planned.id, planned)
    if job.state in (None, State.FAILED, State.CANCELLED):
        job.position = _last_position(session) + 1
        job.state, job.queue, job.losses, job.error = State.QUEUED, ON_DEMAND, 0, None
        session.add(job)


def reopen(session: Session, job: Job) -> None:
    """Let a job whose output is damaged run again. The jobs that were to read that output wait for it."""
    if job.state != State.SUCCEEDED:
        return
    job.state = State.QUEUED if job.queue == ON_DEMAND else State.WAITING
    job.done = job.losses = 0
    readers = select(Job).where(Job.input_id == job.id, Job.state == State.QUEUED, Job.queue != ON_DEMAND)
    for reader in session.scalars(readers):
        reader.state = State.WAITING


def cancel_on_demand(job: Job, reason: str) -> None:
    """Cancel it at once. It has no state worth saving, and its worker kills it on finding the claim gone."""
    job.state = State.CANCELLED
    job.error = reason
    job.lease_until = None


def prioritise(session: Session, experiment: Experiment, priority: int) -> None:
    """A job that is running is never interrupted for another."""
    experiment.priority = priority
    _follow_demand(session, _job_ids(session, experiment))


def cancel(session: Session, experiment: Experiment) -> None:
    experiment.state, experiment.finished_at = State.CANCELLED, now(session)
    _follow_demand(session, _job_ids(session, experiment))


def claimable(queues: Collection[str]) -> list[ColumnElement[bool]]:
    """Return the conditions on the jobs that a worker on these queues may take."""
    conditions = [Job.state == State.QUEUED, Job.queue.in_(queues)]
    if GPU not in queues:
        conditions.append(~Job.needs_gpu)
    return conditions


def claim(
    session: Session,
    worker: str,
    queues: Collection[str],
    lease_s: float,
    code_ids: Collection[str] | None = None,
    admit: Callable[[Job], bool] = lambda _: True,
) -> Claim | None:
    """Take the next job on these queues: the oldest on-demand job, or else the one whose turn it is.

    With `code_ids`, only jobs that were planned with that code are taken. If `admit` refuses the job, none is
    taken: a job that needs a whole machine would never start if smaller ones could pass it.
    """
    conditions = claimable(queues)
    if code_ids is not None:
        conditions.append(Job.code_id.in_(code_ids))
    job, turn = None, None
    if ON_DEMAND in queues:
        job = session.scalar(
            select(Job).where(*conditions, Job.queue == ON_DEMAND).order_by(Job.position).limit(1)
        )
    if job is None and (turn := fair_share.next_turn(session, set(queues) - {ON_DEMAND}, *conditions)):
        job = session.get_one(Job, turn.job_id, options=[undefer(Job.description)])
    if job is None or not admit(job):
        return None
    if turn:
        fair_share.take_turn(session, turn)
    job.state, job.worker, job.lease_until = State.RUNNING, worker, now(session) + lease_s
    job.attempt += 1
    credit_claim(session, job)
    starting = update(Experiment).where(*_holders([job.id]), Experiment.state == State.QUEUED)
    session.execute(starting.values(state=State.RUNNING))
    sources = chain(session, job)[:-1]
    if cell := job.description.get("cell"):
        sources.insert(0, session.get_one(Job, cell["job"]))
    inputs = tuple((source.id, source.attempt) for source in sources)
    return Claim(job.id, job.attempt, job.description, inputs)


def held(session: Session, claim: Claim) -> Job | None:
    """The job, if the claim is still good. This fences all of a worker's writes."""
    job = session.get_one(Job, claim.job_id)
    return job if job.state == State.RUNNING and job.attempt == claim.attempt else None


def renew(session: Session, claim: Claim, lease_s: float) -> Job | None:
    if job := held(session, claim):
        job.lease_until = now(session) + lease_s
    return job


def _storable(text: str) -> str:
    """Spell out lone surrogates and NUL. An error may quote them from a file, and a database refuses them."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def finish(session: Session, job: Job, outcome: Outcome) -> None:
    """End the job's attempt, and carry that through to its experiments."""
    job.lease_until = None
    job.losses += outcome.kind == "lost"
    if outcome.kind == "succeeded":
        job.state, job.result, job.done = State.SUCCEEDED, outcome.result, job.total
    elif outcome.kind == "failed":
        job.state, job.error = State.FAILED, _storable(outcome.error or "")
    elif job.losses > MAX_LOSSES:
        job.state, job.error = (
            State.FAILED,
            f"{outcome.error} The job was lost {job.losses} times, so it is not tried again.",
        )
    else:
        job.state = State.QUEUED if job.queue == ON_DEMAND else State.WAITING
    _settle(session, [job.id], has_news=job.state == State.SUCCEEDED and job.stage == "evaluate")


def fail_outdated(session: Session, job_ids: Collection[str]) -> list[Job]:
    """Fail those of the jobs that are still queued, for want of their code, and return them."""
    jobs = list(session.scalars(select(Job).where(Job.id.in_(job_ids), Job.state == State.QUEUED)))
    for job in jobs:
        if job.stage in IMPORTS:
            remedy = "Upload it again."
        elif job.queue == ON_DEMAND:
            remedy = "Ask for it again."
        else:
            remedy = "Resume the experiment to plan it again."
        job.state = State.FAILED
        job.error = f"{_OUTDATED} {remedy}"
    _settle(session, [job.id for job in jobs])
    return jobs


def expire_leases(session: Session) -> None:
    """Count as lost each running job whose worker has stopped renewing its lease."""
    for job in session.scalars(
        select(Job).where(Job.state == State.RUNNING, Job.lease_until < now(session))
    ).all():
        finish(session, job, Outcome("lost", error=f"The worker {job.worker} stopped answering."))
