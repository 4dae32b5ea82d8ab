"""Finding and removing the files that nothing refers to."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.locks import arriving, upkeep_lock
from pacact_backend.db.models import (
    ON_DEMAND,
    ExperimentJob,
    Import,
    Job,
    JobManifest,
    MetricBlock,
    State,
    Trial,
)
from pacact_backend.jobs import manifests
from pacact_backend.upkeep.leftovers import Leftover, sweepers

_BATCH = 200


def _with_inputs(job_ids: set[str], jobs: dict[str, Job]) -> set[str]:
    inputs = {input_id for job_id in job_ids if (input_id := jobs[job_id].input_id)}
    return job_ids | _with_inputs(inputs - job_ids, jobs) if inputs else job_ids


def _kept(session: Session, jobs: dict[str, Job]) -> set[str]:
    """Return every job of an experiment, archived or not, every import and real trial, and their inputs.

    Their finished tests stay too, since a checkpoint's card lists them, and so do their on-demand jobs.
    """
    needed = {
        *session.scalars(select(ExperimentJob.job_id).distinct()),
        *session.scalars(select(Import.job_id)),
        *session.scalars(select(Trial.checkpoint_id).distinct()),
        *filter(None, session.scalars(select(Trial.files_id))),
        *(job.id for job in jobs.values() if job.state == State.RUNNING),
    }
    kept = _with_inputs(needed, jobs)
    damaged = manifests.known_damage(session, jobs)
    whole = [job for job in jobs.values() if job.id not in damaged]
    tests = [job for job in whole if job.stage == "evaluate" and job.state == State.SUCCEEDED]
    kept |= {job.id for job in tests if job.input_id in kept}
    kept |= {job.id for job in whole if job.queue == ON_DEMAND and job.input_id in kept}
    return kept


def _forget(session: Session, jobs: dict[str, Job], unwanted: set[str]) -> None:
    """Delete jobs, each before its input."""
    while leaves := sorted(unwanted - {jobs[job_id].input_id for job_id in unwanted}):
        for first in range(0, len(leaves), _BATCH):
            batch = leaves[first : first + _BATCH]
            session.execute(delete(MetricBlock).where(MetricBlock.job_id.in_(batch)))
            session.execute(delete(JobManifest).where(JobManifest.job_id.in_(batch)))
            session.execute(delete(Job).where(Job.id.in_(batch)))
        unwanted = unwanted - set(leaves)


def list_leftovers(database: Database) -> list[Leftover]:
    """Return what `clean` would remove."""
    with database.write() as session:
        jobs = {job.id: job for job in session.scalars(select(Job))}
        kept = {job_id: jobs[job_id] for job_id in _kept(session, jobs)}
    return [leftover for sweeper in sweepers(database) for leftover in sweeper.find(kept)]


def clean(database: Database) -> list[Leftover]:
    """Remove the jobs and files that nothing refers to, and return the folders.

    The jobs are forgotten for good before any file goes. So if this is interrupted, no job lacks its files,
    and the next clean-up finds what is left.
    """
    with upkeep_lock(database, wait=False), arriving(database):
        places = sweepers(database)
        with database.write() as session:
            jobs = {job.id: job for job in session.scalars(select(Job))}
            _forget(session, jobs, set(jobs) - _kept(session, jobs))
        return [leftover for sweeper in places for leftover in sweeper.remove(database)]
