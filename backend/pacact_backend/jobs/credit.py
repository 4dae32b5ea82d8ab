"""Who ran a job. It is recorded when the job runs, so that nothing done later changes it."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.models import ACTIVE, Experiment, ExperimentJob, Import, Job


def credit(job: Job, experiment: Experiment) -> None:
    """Record that the job ran for this experiment."""
    job.run_for = experiment.id
    job.run_by = experiment.user_id


def credit_claim(session: Session, job: Job) -> None:
    """Credit the oldest experiment that is waiting for the job, or else whoever imported it."""
    waiting = select(Experiment).join(ExperimentJob).where(ExperimentJob.job_id == job.id)
    experiment = session.scalar(waiting.where(Experiment.state.in_(ACTIVE)).order_by(Experiment.id).limit(1))
    if imported := session.get(Import, job.id):
        job.run_by = imported.user_id
    elif experiment:
        credit(job, experiment)
