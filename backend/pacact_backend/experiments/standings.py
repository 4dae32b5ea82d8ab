"""The results by which the list shows an experiment, where the headline stored with it does not hold them all.

A headline is stored only while its experiment is active, and holds only tests. But a cancelled experiment's last
test may still finish, or finish for another experiment; and an offline one has no tests.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from pacact_backend.db.models import Experiment, ExperimentJob, Job, State
from pacact_backend.experiments.plans import memory_key, plan_of
from pacact_backend.experiments.recent import Recent
from pacact_engine.analysis.headline import Headline, OfflineLine, headline, offline_lines
from pacact_engine.spec.task_info import OFFLINE

_KEPT_EXPERIMENTS = 2000


class Standing(NamedTuple):
    """A line for each variant that has a result."""

    headline: list[Headline]
    offline: list[OfflineLine]


_kept: Recent[Standing] = Recent(_KEPT_EXPERIMENTS)


def _from_results(session: Session, experiment: Experiment, finished: int) -> Standing:
    """It is worked out again only when the number of `finished` jobs has changed."""
    key = memory_key(session, experiment), experiment.finished_at, finished
    standing = _kept.get(key)
    if standing is None:
        plan = plan_of(session, experiment)
        last_jobs = {run.last_job for run in plan.runs}
        query = select(Job.id, Job.result).where(Job.id.in_(last_jobs), Job.state == State.SUCCEEDED)
        results = {job_id: result for job_id, result in session.execute(query) if result}
        standing = Standing(headline(plan, results), offline_lines(plan, results))
        _kept.put(key, standing, 1)
    return standing


def standings(session: Session, experiments: Sequence[Experiment]) -> dict[int, Standing]:
    """Return each experiment's results so far, by its id."""
    by_id = {experiment.id: Standing(experiment.headline, []) for experiment in experiments}
    doubtful = {
        experiment.id: experiment
        for experiment in experiments
        if experiment.task == OFFLINE or experiment.state in (State.CANCELLED, State.FAILED)
    }
    if not doubtful:
        return by_id
    query = (
        select(ExperimentJob.experiment_id, func.count())
        .join(Job)
        .join(Experiment, Experiment.id == ExperimentJob.experiment_id)
        .where(ExperimentJob.experiment_id.in_(doubtful), Job.state == State.SUCCEEDED)
        .where(or_(Job.stage == "evaluate", Experiment.task == OFFLINE))
        .group_by(ExperimentJob.experiment_id)
    )
    for number, finished in session.execute(query).all():
        experiment = doubtful[number]
        if finished > sum(line["seeds"] for line in experiment.headline):
            by_id[number] = _from_results(session, experiment, finished)
    return by_id
