"""Experiments' plans, which are read once: a large one holds megabytes, and live pages ask every two seconds."""

from collections.abc import Hashable

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.models import Experiment, ExperimentJob
from pacact_backend.experiments.recent import Recent
from pacact_engine.planning.plan import Plan

_KEPT_JOBS = 4000
_plans: Recent[Plan] = Recent(_KEPT_JOBS)


def memory_key(session: Session, experiment: Experiment) -> Hashable:
    """Return what tells an experiment from every other that this process may see."""
    return session.get_bind().engine.url, experiment.id, experiment.created_at


def plan_of(session: Session, experiment: Experiment) -> Plan:
    """Return the experiment's plan. Resuming may replace it, and its jobs with it."""
    job_ids = set(
        session.scalars(select(ExperimentJob.job_id).where(ExperimentJob.experiment_id == experiment.id))
    )
    key = memory_key(session, experiment), experiment.finished_at
    plan = _plans.get(key)
    if plan is None or plan.jobs.keys() != job_ids:
        plan = Plan.model_validate(experiment.plan)
        _plans.put(key, plan, len(plan.jobs))
    return plan
