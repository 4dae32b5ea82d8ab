"""The order in which workers take experiments' jobs: by priority, then by turns among users, then by age."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, distinct, func, select, update
from sqlalchemy.orm import Session

from pacact_backend.db.models import ACTIVE, Experiment, ExperimentJob, Job, State, User
from pacact_backend.jobs.broker import GPU


@dataclass(frozen=True)
class Turn:
    """A job, and the user whose turn it takes up."""

    job_id: str
    user_id: int


def _running_jobs_by_user(session: Session) -> dict[int, int]:
    query = (
        select(Experiment.user_id, func.count(distinct(Job.id)))
        .join_from(Job, ExperimentJob)
        .join(Experiment)
        .where(Job.state == State.RUNNING, Experiment.state.in_(ACTIVE))
        .group_by(Experiment.user_id)
    )
    return dict(session.execute(query).all())


def turns(session: Session, *conditions: ColumnElement[bool]) -> list[Turn]:
    """Return the active experiments' jobs that meet the conditions, in the order in which they are due.

    Within a priority, the next job is that of the user who has the fewest running, and among equals of the one
    who has waited longest for a turn. Of a user's own jobs that are ready, those on the GPU queue go first, since
    fewer workers can run them, and then the oldest. A job that several users need goes in their earliest turn.
    """
    priority = func.max(Experiment.priority).label("priority")
    query = (
        select(Job.id, Experiment.user_id, User.last_turn, priority)
        .join_from(Job, ExperimentJob)
        .join(Experiment)
        .join(User, User.id == Experiment.user_id)
        .where(Experiment.state.in_(ACTIVE), *conditions)
        .group_by(Job.id, Experiment.user_id, User.last_turn)
        .order_by(Job.state != State.QUEUED, Job.queue != GPU, Job.position)
    )
    running = _running_jobs_by_user(session)
    ahead: Counter[tuple[int, int]] = Counter()
    ranked = []
    for job_id, user_id, last_turn, level in session.execute(query):
        workers_held = running.get(user_id, 0) + ahead[user_id, level]
        ahead[user_id, level] += 1
        ranked.append(((-level, workers_held, last_turn), Turn(job_id, user_id)))
    ranked.sort(key=lambda entry: entry[0])
    earliest: dict[str, Turn] = {}
    for _, turn in ranked:
        earliest.setdefault(turn.job_id, turn)
    return list(earliest.values())


def next_turn(session: Session, queues: Collection[str], *conditions: ColumnElement[bool]) -> Turn | None:
    """Return the first of the `turns` of the queued jobs on these queues, without reading the others."""
    owners = (
        select(Experiment.id, Experiment.priority, Experiment.user_id, User.last_turn)
        .join(User, User.id == Experiment.user_id)
        .where(Experiment.state.in_(ACTIVE))
    )
    running = _running_jobs_by_user(session)
    experiments_by_rank: dict[tuple[int, int, int], dict[int, int]] = defaultdict(dict)
    for experiment_id, level, user_id, last_turn in session.execute(owners):
        experiments_by_rank[-level, running.get(user_id, 0), last_turn][experiment_id] = user_id
    oldest = (
        select(Job.id, ExperimentJob.experiment_id)
        .join(ExperimentJob)
        .where(*conditions)
        .order_by(Job.position, ExperimentJob.experiment_id)
        .limit(1)
    )
    for _, users in sorted(experiments_by_rank.items()):
        for queue in sorted(queues, key=lambda queue: queue != GPU):
            row = session.execute(
                oldest.where(Job.queue == queue, ExperimentJob.experiment_id.in_(users))
            ).first()
            if row:
                return Turn(row.id, users[row.experiment_id])
    return None


def take_turn(session: Session, turn: Turn) -> None:
    """Send the turn's user to the back of the line."""
    latest_turn = session.scalars(select(func.max(User.last_turn))).one()
    session.execute(update(User).where(User.id == turn.user_id).values(last_turn=latest_turn + 1))
