"""Reading experiments, with their progress and time left."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session, defer

from pacact_backend.db.models import PRIORITIES, Experiment, ExperimentJob, Job, State, Tag, User
from pacact_backend.experiments import sources
from pacact_backend.experiments.plans import plan_of
from pacact_backend.experiments.resuming import earlier_releases
from pacact_backend.experiments.schemas import ExperimentDetail, ExperimentItem, JobItem
from pacact_backend.jobs import damage, files, workers
from pacact_engine.core.layout import DATASET, POLICY
from pacact_engine.planning.plan import Plan

STAGES_PER_PAGE = 50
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
_STORED_OF_JOB = ("id", "stage", "state", "attempt", "done", "total", "spent_s", "error")
_PRIORITY_NAMES = {level: name for name, level in PRIORITIES.items()}


@dataclass(frozen=True)
class StagePage:
    """Which of an experiment's jobs its page lists, and what it needs to know of all of them."""

    page: int
    pages: int
    total: int
    finished: int
    stopping: bool
    post_trains: bool


def _progress_of(session: Session, experiment_ids: Collection[int]) -> dict[int, list[Any]]:
    """Return, for each experiment, the few columns of its jobs that `estimate` reads."""
    progress: dict[int, list[Any]] = defaultdict(list)
    query = (
        select(ExperimentJob.experiment_id, Job.state, Job.done, Job.total, Job.nominal_s, Job.spent_s)
        .join(Job)
        .where(ExperimentJob.experiment_id.in_(experiment_ids))
    )
    for row in session.execute(query) if experiment_ids else ():
        progress[row.experiment_id].append(row)
    return progress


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


def _item(experiment: Experiment, jobs: Sequence[Job]) -> dict[str, Any]:
    progress, left_s = (1.0, 0.0) if experiment.state == State.SUCCEEDED else estimate(jobs)
    return {name: getattr(experiment, name) for name in _STORED} | {
        "priority": _PRIORITY_NAMES[experiment.priority],
        "progress": progress,
        "time_left_s": left_s if experiment.state == State.RUNNING else None,
    }


def _items(
    session: Session, experiments: Sequence[Experiment], jobs: dict[int, list[Any]]
) -> list[ExperimentItem]:
    names = dict(session.execute(select(User.id, User.name)).all())
    tags = defaultdict(list)
    numbers = [experiment.id for experiment in experiments]
    query = select(Tag.experiment_id, Tag.name).where(Tag.experiment_id.in_(numbers))
    for number, tag in session.execute(query.order_by(Tag.name)):
        tags[number].append(tag)
    return [
        ExperimentItem(
            **_item(experiment, jobs[experiment.id]),
            owner=names[experiment.user_id],
            tags=tags[experiment.id],
        )
        for experiment in experiments
    ]


def items(session: Session, experiments: Sequence[Experiment]) -> list[ExperimentItem]:
    """Return experiments as a list shows them."""
    unfinished = [experiment.id for experiment in experiments if experiment.state != State.SUCCEEDED]
    return _items(session, experiments, _progress_of(session, unfinished))


def plan_and_jobs(session: Session, experiment: Experiment) -> tuple[Plan, list[Job]]:
    """Return an experiment's plan, and its jobs in the plan's order, with their results."""
    plan = plan_of(session, experiment)
    jobs = {job.id: job for job in session.scalars(select(Job).where(Job.id.in_(plan.jobs)))}
    return plan, [jobs[job_id] for job_id in plan.jobs]


def _plan_and_states(session: Session, experiment: Experiment) -> tuple[Plan, list[Job]]:
    """As `plan_and_jobs`, but without reading the results, which can be large."""
    plan = plan_of(session, experiment)
    query = select(Job).where(Job.id.in_(plan.jobs)).options(defer(Job.result))
    jobs = {job.id: job for job in session.scalars(query)}
    return plan, [jobs[job_id] for job_id in plan.jobs]


def _job_items(
    session: Session, experiment: Experiment, home: Path, plan: Plan, jobs: list[Job]
) -> list[JobItem]:
    earlier = select(ExperimentJob.job_id).where(
        ExperimentJob.experiment_id < experiment.id, ExperimentJob.job_id.in_([job.id for job in jobs])
    )
    shared = set(session.scalars(earlier.distinct()))
    listed = []
    for job in jobs:
        folder = files.attempt_folder(home, job.id, job.attempt)
        listed.append(
            JobItem(
                **{name: getattr(job, name) for name in _STORED_OF_JOB},
                title=plan.describe(job.id),
                stopping=job.stop_requested,
                shared=job.id in shared,
                has_checkpoint=(folder / POLICY).is_dir(),
                has_dataset=job.state == State.SUCCEEDED and (folder / DATASET).is_dir(),
            )
        )
    return listed


def _detail(
    session: Session, experiment: Experiment, plan: Plan, jobs: list[Job], listed: list[JobItem]
) -> ExperimentDetail:
    (item,) = _items(session, [experiment], {experiment.id: jobs})
    alive = workers.alive(session)
    return ExperimentDetail(
        **vars(item),
        sources=sources.shown(session, experiment),
        spec=experiment.spec,
        jobs=listed,
        damage=damage.in_experiment(session, experiment, plan),
        earlier_releases=earlier_releases(session, plan),
        workers=sum(worker.has_gpu or not experiment.needs_gpu for worker in alive),
        workers_lack_code=any(workers.all_refuse(alive, job) for job in jobs if job.state == State.QUEUED),
    )


def detail(session: Session, experiment: Experiment, home: Path) -> ExperimentDetail:
    """Return an experiment with all of its jobs."""
    plan, jobs = _plan_and_states(session, experiment)
    return _detail(session, experiment, plan, jobs, _job_items(session, experiment, home, plan, jobs))


def paged_detail(
    session: Session, experiment: Experiment, home: Path, page: int
) -> tuple[ExperimentDetail, StagePage]:
    """Return an experiment with one page of its jobs. Of several pages, running and failed jobs lead the first."""
    plan, jobs = _plan_and_states(session, experiment)
    pages = math.ceil(len(jobs) / STAGES_PER_PAGE)
    page = min(page, pages)
    if pages > 1:
        jobs.sort(key=lambda job: job.state not in (State.RUNNING, State.FAILED))
    shown = jobs[(page - 1) * STAGES_PER_PAGE : page * STAGES_PER_PAGE]
    stages = StagePage(
        page=page,
        pages=pages,
        total=len(jobs),
        finished=sum(job.state == State.SUCCEEDED for job in jobs),
        stopping=any(job.stop_requested for job in jobs),
        post_trains=any(job.stage == "posttrain" for job in jobs),
    )
    return _detail(
        session, experiment, plan, jobs, _job_items(session, experiment, home, plan, shown)
    ), stages
