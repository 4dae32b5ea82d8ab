"""What a worker does for the store before an attempt starts, and once it has succeeded."""

import tempfile

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.models import ACTIVE, Experiment, ExperimentJob, Job, JobManifest
from pacact_backend.jobs import damage, files, lifecycle, manifests
from pacact_backend.jobs.lifecycle import Claim
from pacact_engine.planning.plan import Plan
from pacact_engine.runtime.manifest import reaches_next_stage, read_manifest


def prepare(database: Database, claim: Claim) -> str | None:
    """Clear the way for an attempt. Return why it must not run, if its input is damaged."""
    home = database.settings.home
    with database.write() as session:
        if not lifecycle.held(session, claim):
            return None
        finished = session.get(JobManifest, claim.job_id)
        for attempt in files.attempts_on_disk(home, claim.job_id):
            # An attempt starts from a copy of the one before, which must be neither the damaged one, nor what an
            # interrupted `clean` left of a forgotten job. Such folders stay until the next `clean`.
            if attempt >= claim.attempt or (finished and attempt <= finished.attempt):
                folder = files.attempt_folder(home, claim.job_id, attempt)
                folder.replace(tempfile.mkdtemp(prefix=f"replaced-{attempt}-", dir=folder.parent))
    if not claim.inputs:
        return None
    input_id, _ = claim.inputs[-1]
    found = manifests.check(database, [input_id]).get(input_id, {})
    if not reaches_next_stage(found):
        return None
    with database.read() as session:
        return damage.explain(session, input_id, found)


def store_output(database: Database, session: Session, job: Job) -> None:
    """Record the manifest that the job's process wrote. Call it in the transaction that finishes the job."""
    folder = files.attempt_folder(database.settings.home, job.id, job.attempt)
    for superseded in manifests.record(session, job, read_manifest(folder)):
        users = select(Experiment).join(ExperimentJob).where(ExperimentJob.job_id == superseded.id)
        active = session.scalars(users.where(Experiment.state.in_(ACTIVE)))
        plans = [Plan.model_validate(experiment.plan) for experiment in active]
        if any(superseded.id not in (*plan.kept, *plan.retired) for plan in plans):
            lifecycle.reopen(session, superseded)
