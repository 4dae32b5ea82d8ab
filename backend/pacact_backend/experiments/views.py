"""Reading experiments, with their progress and time left."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.models import PRIORITIES, Experiment, ExperimentJob, Job, State, Tag, User
from pacact_backend.experiments.resuming import earlier_releases
from pacact_backend.experiments.schemas import ExperimentDetail, ExperimentItem, JobItem
from pacact_backend.jobs import damage, files, workers
from pacact_engine.core.layout import DATASET, POLICY
from pacact_engine.planning.plan import Plan

_PRIOR_S = 20.0
"""Until about this much work is done, the time left leans on the nominal speed."""
_TRUSTED_SHARE = 0.2
_STORED = (
    "id",
    "name",
    "task",
    "preset",
    "state",
    "review",
    "archived",
    "error",
    "headline",
    "created_at",
    "finished_at",
)
_PRIORITY_NAMES = {level: name for name, level in PRIORITIES.items()}


def _jobs_of(session: Session, experiment_ids: Collection[int]) -> dict[int, dict[str, Job]]:
    found: dict[int, dict[str, Job]] = defaultdict(dict)
    query = (
        select(ExperimentJob.experiment_id, Job)
        .join(Job)
        .where(ExperimentJob.experiment_id.in_(experiment_ids))
    )
    for experiment_id, job in session.execute(query) if experiment_ids else ():
        found[experiment_id][job.id] = job
    return found


def estimate(jobs: Sequence[Job]) -> tuple[float, float]:
    """The share of the work that is done, and the seconds left on one worker at the speed seen so far."""
    shares = [1.0 if job.state == State.SUCCEEDED else job.done / (job.total or 1) for job in jobs]
    done_s = sum(share * job.nominal_s for share, job in zip(shares, jobs, strict=True))
    slowness = (sum(job.spent_s for job in jobs) + _PRIOR_S) / (done_s + _PRIOR_S)
    left_s = sum(
        (1 - share) * (job.spent_s / share if share >= _TRUSTED_SHARE else job.nominal_s * slowness)
        for share, job in zip(shares, jobs, strict=True)
    )
    return done_s / sum(job.nominal_s for job in jobs), left_s


def _item(experiment: Experiment, jobs: dict[str, Job]) -> dict[str, Any]:
    progress, left_s = (1.0, 0.0) if experiment.state == State.SUCCEEDED else estimate(list(jobs.values()))
    return {name: getattr(experiment, name) for name in _STORED} | {
        "priority": _PRIORITY_NAMES[experiment.priority],
        "progress": progress,
        "time_left_s": left_s if experiment.state == State.RUNNING else None,
    }


def items(session: Session, experiments: Sequence[Experiment]) -> list[ExperimentItem]:
    jobs = _jobs_of(session, [one.id for one in experiments if one.state != State.SUCCEEDED])
    names, tags = (
        dict(session.execute(select(User.id, User.name)).all()),
        defaultdict(list),
    )
    query = select(Tag.experiment_id, Tag.name).where(Tag.experiment_id.in_([one.id for one in experiments]))
    for number, tag in session.execute(query.order_by(Tag.name)):
        tags[number].append(tag)
    return [
        ExperimentItem(**_item(one, jobs[one.id]), owner=names[one.user_id], tags=tags[one.id])
        for one in experiments
    ]


def plan_and_jobs(session: Session, experiment: Experiment) -> tuple[Plan, list[Job]]:
    plan = Plan.model_validate(experiment.plan)
    jobs = {job.id: job for job in session.scalars(select(Job).where(Job.id.in_(plan.jobs)))}
    return plan, [jobs[job_id] for job_id in plan.jobs]


def detail(session: Session, experiment: Experiment, home: Path) -> ExperimentDetail:
    plan, jobs = plan_and_jobs(session, experiment)
    earlier = select(ExperimentJob.job_id).where(ExperimentJob.experiment_id < experiment.id)
    shared = set(session.scalars(earlier.where(ExperimentJob.job_id.in_(plan.jobs)).distinct()))
    listed = [
        JobItem(
            **{
                name: getattr(job, name)
                for name in ("id", "stage", "state", "attempt", "done", "total", "spent_s", "error")
            },
            title=plan.describe(job.id),
            stopping=job.stop_requested,
            shared=job.id in shared,
            has_checkpoint=(files.attempt_folder(home, job.id, job.attempt) / POLICY).is_dir(),
            has_dataset=bool(job.result)
            and (files.attempt_folder(home, job.id, job.attempt) / DATASET).is_dir(),
        )
        for job in jobs
    ]
    fields = vars(items(session, [experiment])[0])
    alive = workers.alive(session)
    return ExperimentDetail(
        **fields,
        spec=experiment.spec,
        jobs=listed,
        damage=damage.in_experiment(session, experiment, plan),
        earlier_releases=earlier_releases(session, plan),
        workers=sum(one.has_gpu or not experiment.needs_gpu for one in alive),
        workers_lack_code=any(workers.all_refuse(alive, job) for job in jobs if job.state == State.QUEUED),
    )
