"""Resuming an experiment: what has finished stays, and what is damaged is made again."""

from collections import defaultdict
from collections.abc import Callable, Collection

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.models import ACTIVE, Experiment, Job, State
from pacact_backend.jobs import damage, lifecycle, manifests
from pacact_backend.web.dependencies import found
from pacact_engine.core.provenance import release_of
from pacact_engine.planning.carrying import carry_over
from pacact_engine.planning.plan import Plan


def _releases(session: Session, job_ids: Collection[str]) -> dict[str, str]:
    """Return the release that made each of those jobs that have succeeded."""
    query = select(Job.id, Job.result["software"]).where(Job.id.in_(job_ids), Job.state == State.SUCCEEDED)
    return {job_id: release_of({"software": software or {}}) for job_id, software in session.execute(query)}


def earlier_releases(session: Session, plan: Plan) -> dict[str, list[str]]:
    """Return the titles of the jobs that Resume kept although their code had changed, by their release."""
    job_ids = [job_id for job_id in (*plan.kept, *plan.retired) if job_id not in plan.stored]
    releases = _releases(session, job_ids) if job_ids else {}
    titles = defaultdict(list)
    for job_id in job_ids:
        if job_id in releases:
            titles[releases[job_id]].append(plan.describe(job_id))
    return titles


def resume(database: Database, experiment_id: int, plan_anew: Callable[[Experiment], Plan]) -> None:
    """Carry on with a failed, cancelled or damaged experiment. Any other is left as it is."""
    with database.read() as session:
        experiment = found(session, Experiment, experiment_id)
        session.refresh(experiment, ["spec", "plan"])
    if experiment.state in ACTIVE:
        return
    old = Plan.model_validate(experiment.plan)
    damaged = manifests.check(database, old.jobs)
    if experiment.state == State.SUCCEEDED and not any(damage.is_own_work(old, job_id) for job_id in damaged):
        return
    with database.read() as session:
        releases = _releases(session, set(old.jobs) - set(damaged))
    plan = carry_over(old, plan_anew(experiment), releases)
    manifests.check(database, set(plan.jobs) - set(old.jobs))
    with database.write() as session:
        current = found(session, Experiment, experiment_id)
        # Someone else may have resumed it meanwhile.
        if current.finished_at == experiment.finished_at:
            current.archived = False
            damage.reopen(session, plan, is_new=False)
            lifecycle.start(session, current, plan)
