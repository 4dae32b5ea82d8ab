"""What trials need to know of the checkpoint that ran."""

import hashlib
from collections.abc import Collection

from fastapi import HTTPException
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from pacact_backend.db.models import Experiment, ExperimentJob, Job, State, Trial
from pacact_backend.experiments.plans import plan_of
from pacact_backend.jobs import lifecycle, manifests
from pacact_backend.trials.schemas import Checkpoint
from pacact_engine.data.trials.outcomes import Outcome
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.manifest import checkpoint_hashes
from pacact_engine.spec.catalog import STAGES
from pacact_engine.spec.labels import short_label
from pacact_engine.spec.task_info import ForceLimits
from pacact_engine.spec.tasks import TASKS

_USUAL_HZ = 30
"""LeRobot's usual rate, for an imported checkpoint that names none."""


def require_policy(job: Job) -> None:
    """Raise an error unless the job's output is a policy: a checkpoint, or a policy server."""
    stage = STAGES[job.stage]
    if not stage.trains and job.stage != "connect":
        hint = f" Its checkpoint is job {job.input_id}." if job.stage == "evaluate" else ""
        raise HTTPException(404, f"Job {job.id} ({stage.title}) makes no checkpoint.{hint}")


def require_finished(job: Job) -> None:
    """Raise an error if the job's weights may still change."""
    if job.state != State.SUCCEEDED:
        raise HTTPException(409, "This job has not finished, so its checkpoint is not final.")


def control_hz(session: Session, job: Job) -> float:
    """Return the rate at which the job's policy acts: its task's, or else that of its dataset."""
    task = job.description["task"]
    if task in TASKS and TASKS[task].control_hz:
        return TASKS[task].control_hz
    return lifecycle.chain(session, job)[0].description.get("arguments", {}).get("fps") or _USUAL_HZ


def force_limits(job: StageJob) -> ForceLimits:
    """Return the limits of the job's task, or else the usual ones."""
    return TASKS[job.task].force_limits if job.task in TASKS else ForceLimits()


def weights_of(session: Session, job_ids: Collection[str]) -> dict[str, str]:
    """Return a digest of each checkpoint's files, where its manifest is known."""
    return {
        stored.job_id: hashlib.sha256(
            repr(sorted(checkpoint_hashes(stored.manifest).items())).encode()
        ).hexdigest()
        for stored in manifests.load(session, job_ids)
        if stored.manifest
    }


def _title(session: Session, job: Job, experiments: list[Experiment]) -> str:
    if name := job.description.get("arguments", {}).get("name"):
        return name
    for experiment in experiments:
        plan = plan_of(session, experiment)
        if run := next((run for run in plan.runs if run.checkpoint_job == job.id), None):
            return f"{short_label(run.variant)}, seed {run.seed}, of {experiment.name}"
        if job.id in plan.jobs:
            return f"{plan.describe(job.id)}, of {experiment.name}"
    return f"{STAGES[job.stage].title} on {job.description['task']}, of a deleted experiment"


def describe(session: Session, job_id: str) -> Checkpoint:
    """Name a checkpoint, and count its trials."""
    job = session.get_one(Job, job_id)
    users = select(Experiment).join(ExperimentJob).where(ExperimentJob.job_id == job_id)
    experiments = list(session.scalars(users.order_by(Experiment.id)))
    by_outcome = (
        select(Trial.outcome, func.count()).where(Trial.checkpoint_id == job_id).group_by(Trial.outcome)
    )
    counts = dict(session.execute(by_outcome).all())
    successes = counts.get(Outcome.SUCCESS, 0)
    return Checkpoint(
        id=job_id,
        title=_title(session, job, experiments),
        experiments=[experiment.id for experiment in experiments],
        trials=sum(counts.values()),
        successes=successes,
        completions=successes + counts.get(Outcome.SUCCESS_WITH_HELP, 0),
    )


def with_trials(session: Session) -> list[Checkpoint]:
    """Return the checkpoints that have trials, the most recently tried first."""
    job_ids = select(Trial.checkpoint_id).group_by(Trial.checkpoint_id).order_by(func.max(Trial.id).desc())
    return [describe(session, job_id) for job_id in session.scalars(job_ids).all()]


def untried(session: Session, count: int) -> list[Checkpoint]:
    """Return the newest checkpoints that have no trial yet."""
    stages = [name for name, stage in STAGES.items() if stage.trains]
    job_ids = (
        select(Job.id)
        .where(
            Job.stage.in_(stages), Job.state == State.SUCCEEDED, Job.id.not_in(select(Trial.checkpoint_id))
        )
        .order_by(Job.position.desc())
        .limit(count)
    )
    return [describe(session, job_id) for job_id in session.scalars(job_ids).all()]
