"""Reading experiments, with their progress and time left."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session, defer

from pacact_backend.db.models import PRIORITIES, Experiment, ExperimentJob, Job, State, Tag, User, Worker
from pacact_backend.experiments import offers, sources
from pacact_backend.experiments.plans import plan_of
from pacact_backend.experiments.resuming import earlier_releases
from pacact_backend.experiments.schemas import ExperimentDetail, ExperimentItem, JobItem
from pacact_backend.experiments.standings import Standing, standings
from pacact_backend.jobs import damage, manifests, workers
from pacact_backend.store.base import Store
from pacact_engine.analysis.headline import grade, leader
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


def _progress_of(session: Session, experiment_ids: Collection[int]) -> dict[int, list[Any]]:
    """Return what `estimate` reads of each experiment's jobs. Those that are equally far count as one."""
    progress: dict[int, list[Any]] = defaultdict(list)
    alike = ExperimentJob.experiment_id, Job.state, Job.done, Job.total
    query = (
        select(*alike, func.sum(Job.nominal_s).label("nominal_s"), func.sum(Job.spent_s).label("spent_s"))
        .join(Job)
        .where(ExperimentJob.experiment_id.in_(experiment_ids))
        .group_by(*alike)
    )
    for row in session.execute(query) if experiment_ids else ():
        progress[row.experiment_id].append(row)
    return progress


def estimate(jobs: Sequence[Job]) -> tuple[float, float]:
    """The share of the work that is done, and the seconds left at the speed, and the jobs at once, seen now."""
    shares = [1.0 if job.state == State.SUCCEEDED else job.done / (job.total or 1) for job in jobs]
    done_s = sum(share * job.nominal_s for share, job in zip(shares, jobs, strict=True))
    slowness = (sum(job.spent_s for job in jobs) + _PRIOR_S) / (done_s + _PRIOR_S)
    left_s = sum(
        (1 - share) * (job.spent_s / share if share >= _TRUSTED_SHARE else job.nominal_s * slowness)
        for share, job in zip(shares, jobs, strict=True)
    )
    # Rows of jobs that are equally far count as one, so this errs towards a later end.
    running = sum(job.state == State.RUNNING for job in jobs)
    return done_s / sum(job.nominal_s for job in jobs), left_s / max(1, running)


def _able_workers(experiment: Experiment, alive: list[Worker]) -> int:
    return sum(worker.has_gpu or not experiment.needs_gpu for worker in alive)


def _item(
    experiment: Experiment, jobs: Sequence[Job], standing: Standing, alive: list[Worker]
) -> dict[str, Any]:
    is_worked_on = experiment.state == State.RUNNING and _able_workers(experiment, alive) > 0
    progress, left_s = (1.0, 0.0) if experiment.state == State.SUCCEEDED else estimate(jobs)
    return {name: getattr(experiment, name) for name in _STORED} | {
        "priority": _PRIORITY_NAMES[experiment.priority],
        "progress": progress,
        "time_left_s": left_s if is_worked_on else None,
        "headline": standing.headline,
        "offline": standing.offline,
        "grade": grade(leader(standing.headline)) if standing.headline else None,
    }


def items(session: Session, experiments: Sequence[Experiment]) -> list[ExperimentItem]:
    """Return experiments as a list shows them."""
    unfinished = [experiment.id for experiment in experiments if experiment.state != State.SUCCEEDED]
    jobs = _progress_of(session, unfinished)
    results = standings(session, experiments)
    is_any_running = any(experiment.state == State.RUNNING for experiment in experiments)
    alive = workers.alive(session) if is_any_running else []
    names = dict(session.execute(select(User.id, User.name)).all())
    tags = defaultdict(list)
    numbers = [experiment.id for experiment in experiments]
    query = select(Tag.experiment_id, Tag.name).where(Tag.experiment_id.in_(numbers))
    for number, tag in session.execute(query.order_by(Tag.name)):
        tags[number].append(tag)
    damaged = manifests.damaged_experiments(session, numbers)
    return [
        ExperimentItem(
            **_item(experiment, jobs[experiment.id], results[experiment.id], alive),
            owner=names[experiment.user_id],
            tags=tags[experiment.id],
            damaged=experiment.id in damaged,
        )
        for experiment in experiments
    ]


def plan_and_jobs(session: Session, experiment: Experiment) -> tuple[Plan, list[Job]]:
    """Return an experiment's plan, and its jobs in the plan's order, with their results."""
    plan = plan_of(session, experiment)
    jobs = {job.id: job for job in session.scalars(select(Job).where(Job.id.in_(plan.jobs)))}
    return plan, [jobs[job_id] for job_id in plan.jobs]


def _job_items(
    session: Session, experiment: Experiment, store: Store, plan: Plan, job_ids: list[str]
) -> list[JobItem]:
    query = select(Job).where(Job.id.in_(job_ids)).options(defer(Job.result))
    jobs = {job.id: job for job in session.scalars(query)}
    earlier = select(ExperimentJob.job_id).where(
        ExperimentJob.experiment_id < experiment.id, ExperimentJob.job_id.in_(job_ids)
    )
    shared = set(session.scalars(earlier.distinct()))
    can_follow = offers.can_follow(experiment.task, plan)
    listed = []
    for job in (jobs[job_id] for job_id in job_ids):
        names = store.glance(store.folder(job.id, job.attempt))
        planned = plan.jobs[job.id]
        can_start = can_follow and job.state == State.SUCCEEDED
        listed.append(
            JobItem(
                **{name: getattr(job, name) for name in _STORED_OF_JOB},
                title=plan.describe(job.id),
                stopping=job.stop_requested,
                shared=job.id in shared,
                can_retest=can_start and offers.can_retest(planned),
                posttrain_method=offers.posttrain_method(experiment.task, planned) if can_start else None,
                has_checkpoint=POLICY in names,
                has_dataset=job.state == State.SUCCEEDED and DATASET in names,
            )
        )
    return listed


def _workers_lack_code(session: Session, experiment: Experiment, alive: list[Worker]) -> bool:
    if not any(worker.refused for worker in alive):
        return False
    queued = (
        select(Job)
        .join(ExperimentJob)
        .where(ExperimentJob.experiment_id == experiment.id, Job.state == State.QUEUED)
    )
    return any(workers.all_refuse(alive, job) for job in session.scalars(queued))


def _detail(
    session: Session, experiment: Experiment, store: Store, plan: Plan, job_ids: list[str]
) -> ExperimentDetail:
    (item,) = items(session, [experiment])
    alive = workers.alive(session)
    return ExperimentDetail(
        **vars(item),
        sources=sources.shown(session, experiment),
        can_extend=experiment.state == State.SUCCEEDED and offers.can_extend(experiment.task, plan),
        spec=experiment.spec,
        jobs=_job_items(session, experiment, store, plan, job_ids),
        damage=damage.in_experiment(session, experiment, plan),
        earlier_releases=earlier_releases(session, plan),
        workers=_able_workers(experiment, alive),
        workers_lack_code=_workers_lack_code(session, experiment, alive),
    )


def detail(session: Session, experiment: Experiment, store: Store) -> ExperimentDetail:
    """Return an experiment with all of its jobs."""
    plan = plan_of(session, experiment)
    return _detail(session, experiment, store, plan, list(plan.jobs))


def paged_detail(
    session: Session, experiment: Experiment, store: Store, page: int
) -> tuple[ExperimentDetail, StagePage]:
    """Return an experiment with one page of its jobs. Of several pages, running and failed jobs lead the first."""
    plan = plan_of(session, experiment)
    unfinished = session.execute(
        select(Job.id, Job.state, Job.stop_requested)
        .join(ExperimentJob)
        .where(ExperimentJob.experiment_id == experiment.id, Job.state != State.SUCCEEDED)
    ).all()
    job_ids = list(plan.jobs)
    pages = math.ceil(len(job_ids) / STAGES_PER_PAGE)
    page = min(page, pages)
    if pages > 1:
        leading = {job.id for job in unfinished if job.state in (State.RUNNING, State.FAILED)}
        job_ids.sort(key=lambda job_id: job_id not in leading)
    stages = StagePage(
        page=page,
        pages=pages,
        total=len(job_ids),
        finished=len(job_ids) - len(unfinished),
        stopping=any(job.stop_requested for job in unfinished),
    )
    shown = job_ids[(page - 1) * STAGES_PER_PAGE : page * STAGES_PER_PAGE]
    return _detail(session, experiment, store, plan, shown), stages
