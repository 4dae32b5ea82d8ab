"""What a worker does for the store before an attempt starts, and once it has succeeded."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.locks import arriving
from pacact_backend.db.models import ACTIVE, Experiment, ExperimentJob, Job, JobManifest, State
from pacact_backend.jobs import damage, lifecycle, manifests
from pacact_backend.jobs.lifecycle import Claim
from pacact_engine.planning.plan import Plan
from pacact_engine.runtime.manifest import reaches_next_stage


def first_usable(session: Session, job_id: str) -> int:
    """Return the earliest attempt that a new one may inherit from. A job that has finished before was damaged."""
    finished = session.get(JobManifest, job_id)
    return finished.attempt + 1 if finished else 0


def prepare(database: Database, claim: Claim) -> str | None:
    """Clear the way for an attempt. Return why it must not run, if its input is damaged."""
    with database.write() as session:
        if not lifecycle.held(session, claim):
            return None
        # An attempt starts from a copy of the one before, which must be neither the damaged one, nor what an
        # interrupted `clean` left of a forgotten job. Such folders stay until the next `clean`.
        database.store.set_aside(claim.job_id, first_usable(session, claim.job_id), claim.attempt)
    if not claim.inputs:
        return None
    input_id, _ = claim.inputs[-1]
    found = manifests.check(database, [input_id]).get(input_id, {})
    if not reaches_next_stage(found):
        return None
    with database.read() as session:
        return damage.explain(session, input_id, found)


def put_adopted(database: Database, folders: Mapping[str, Path], damaged: Collection[str] = ()) -> None:
    """Move the output of jobs that finished elsewhere into the store. Hold `arriving` until they are recorded.

    The folder of a job that has had no attempt here becomes its first, and a `damaged` job's takes the place of
    its output. The other folders stay where they are.
    """
    with database.read() as session:
        attempted = select(Job.id, Job.state, Job.attempt).where(Job.id.in_(folders), Job.attempt > 0)
        rows = session.execute(attempted).all()
    attempts = dict.fromkeys(folders.keys() - {row.id for row in rows}, 1)
    attempts |= {row.id: row.attempt for row in rows if row.id in damaged and row.state == State.SUCCEEDED}
    for job_id, attempt in attempts.items():
        database.store.put(folders[job_id], database.store.folder(job_id, attempt))


@contextmanager
def adopting(
    database: Database, folders: Mapping[str, Path], damaged: Collection[str] = ()
) -> Iterator[Session]:
    """Put these jobs' output into the store, and then yield the transaction that records them."""
    with arriving(database):
        put_adopted(database, folders, damaged)
        with database.write() as session:
            yield session


def store_output(database: Database, session: Session, job: Job) -> None:
    """Record the manifest that the job's process wrote. Call it in the transaction that finishes the job."""
    folder = database.store.folder(job.id, job.attempt)
    for superseded in manifests.record(session, job, database.store.manifest(folder)):
        users = select(Experiment).join(ExperimentJob).where(ExperimentJob.job_id == superseded.id)
        active = session.scalars(users.where(Experiment.state.in_(ACTIVE)))
        plans = [Plan.model_validate(experiment.plan) for experiment in active]
        if any(superseded.id not in (*plan.kept, *plan.retired) for plan in plans):
            lifecycle.reopen(session, superseded)
