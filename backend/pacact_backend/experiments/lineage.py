"""Where each result came from."""

from typing import Any

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.models import Experiment, Job, User
from pacact_backend.experiments.views import plan_and_jobs
from pacact_engine.planning.plan import StageJob


class Link(BaseModel):
    """One job behind a result."""

    job: str
    stage: str
    settings: dict[str, Any]
    code: str
    """A hash of the source that shapes the stage's output."""
    experiment: int | None
    """The experiment that the job ran for. An import has none."""
    experiment_exists: bool
    run_by: str | None
    """Who submitted that experiment, or made the import."""
    worker: str | None
    device: str | None
    software: dict[str, str | None]
    """Versions, and the git commit."""


class Lineage(BaseModel):
    """One run's jobs, from its data to its test."""

    variant: str
    seed: int
    dataset: str | None
    checkpoint: str
    jobs: list[Link]


def _link(job: Job, planned: StageJob, names: dict[int, str], existing: set[int]) -> Link:
    result = job.result or {}
    return Link(
        job=job.id,
        stage=job.stage,
        settings=planned.settings,
        code=planned.made_with["source"],
        experiment=job.run_for,
        experiment_exists=job.run_for in existing,
        run_by=names[job.run_by] if job.run_by else None,
        worker=job.worker,
        device=result.get("device", "cpu"),
        software=result.get("software", {}),
    )


def lineages(session: Session, experiment: Experiment) -> list[Lineage]:
    """Return the chain of jobs behind each run that has finished."""
    plan, jobs = plan_and_jobs(session, experiment)
    names = dict(session.execute(select(User.id, User.name)).all())
    credited = {job.run_for for job in jobs if job.run_for}
    existing = set(session.scalars(select(Experiment.id).where(Experiment.id.in_(credited))))
    links = {job.id: _link(job, plan.jobs[job.id], names, existing) for job in jobs if job.result}
    finished = []
    for run in plan.runs:
        if run.last_job not in links:
            continue
        chain = [links[job.id] for job in plan.chain(run.last_job)]
        dataset = chain[0].job if chain[0].stage in ("collect", "dataset") else None
        finished.append(
            Lineage(
                variant=run.variant, seed=run.seed, dataset=dataset, checkpoint=run.checkpoint_job, jobs=chain
            )
        )
    return finished
