"""Where each result came from."""

from typing import Any

from pydantic import BaseModel
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from pacact_backend.db.models import Experiment, ExperimentJob, User
from pacact_backend.experiments.views import plan_and_jobs


class Link(BaseModel):
    job: str
    stage: str
    settings: dict[str, Any]
    code: str
    """A hash of the source that shapes the stage's output."""
    experiment: int
    run_by: str
    """The first experiment that needed the job, and who submitted that."""
    worker: str | None
    device: str | None
    software: dict[str, str | None]
    """Versions, and the git commit."""


class Lineage(BaseModel):
    variant: str
    seed: int
    dataset: str | None
    checkpoint: str
    jobs: list[Link]


def lineages(session: Session, experiment: Experiment) -> list[Lineage]:
    """Of each run that has finished."""
    plan, jobs = plan_and_jobs(session, experiment)
    first = (
        select(ExperimentJob.job_id, func.min(ExperimentJob.experiment_id).label("id"))
        .where(ExperimentJob.job_id.in_(plan.jobs))
        .group_by(ExperimentJob.job_id)
        .subquery()
    )
    query = (
        select(first.c.job_id, first.c.id, User.name).join(Experiment, Experiment.id == first.c.id).join(User)
    )
    origins = {
        job_id: {"experiment": number, "run_by": name} for job_id, number, name in session.execute(query)
    }
    links = {
        job.id: Link(
            job=job.id,
            stage=job.stage,
            settings=plan.jobs[job.id].settings,
            code=plan.jobs[job.id].made_with["source"],
            worker=job.worker,
            device=job.result.get("device", "cpu"),
            software=job.result.get("software", {}),
            **origins[job.id],
        )
        for job in jobs
        if job.result
    }
    return [
        Lineage(
            variant=run.variant,
            seed=run.seed,
            dataset=chain[0].job if chain[0].stage in ("collect", "dataset") else None,
            checkpoint=run.checkpoint_job,
            jobs=chain,
        )
        for run in plan.runs
        if run.last_job in links and (chain := [links[job.id] for job in plan.chain(run.last_job)])
    ]
