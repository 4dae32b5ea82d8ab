"""Each finished job's manifest in the database, and the damage that checks against it have found."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.models import ON_DEMAND, ExperimentJob, Job, JobManifest, State
from pacact_backend.store.base import Store
from pacact_backend.store.errors import StoreError
from pacact_engine.core.layout import RESULT
from pacact_engine.runtime.inspection import inspect_output
from pacact_engine.runtime.manifest import (
    Damage,
    Manifest,
    checkpoint_hashes,
    manifest_from_json,
    manifest_to_json,
    take_manifest,
)

_BATCH = 500
_SUPERSEDED = {RESULT: "is of weights that were lost, and that came out differently when trained again"}


@dataclass(frozen=True)
class StoredOutput:
    """A job's output as the database knows it."""

    job_id: str
    stage: str
    attempt: int
    manifest: Manifest | None
    damage: Damage
    can_change: bool
    """False while the job is being made again, or has to be. No look at its files clears its damage then."""


def record(session: Session, job: Job, manifest: Manifest) -> list[Job]:
    """Store the manifest of the attempt that has just succeeded.

    If the job was made again and its weights differ from the lost ones, its tests and exports no longer
    describe it. They are marked, and returned.
    """
    row = session.get(JobManifest, job.id) or JobManifest(job_id=job.id)
    is_remade = row.attempt is not None
    hashes_before = checkpoint_hashes(manifest_from_json(row.files or {}))
    row.attempt = job.attempt
    row.files = manifest_to_json(manifest)
    row.damage = {}
    row.is_whole = True
    row.is_superseded = False
    session.add(row)
    if not is_remade or hashes_before == checkpoint_hashes(manifest):
        return []
    describing = (Job.stage == "evaluate") | (Job.queue == ON_DEMAND)
    superseded = []
    for reader, stored in session.execute(
        select(Job, JobManifest).join(JobManifest).where(Job.input_id == job.id, describing)
    ).all():
        stored.damage = _SUPERSEDED
        stored.is_whole = False
        stored.is_superseded = True
        superseded.append(reader)
    return superseded


def load(session: Session, job_ids: Collection[str]) -> list[StoredOutput]:
    """Return what is stored of those jobs that have ever finished."""
    query = select(JobManifest, JobManifest.files, Job.stage, Job.state).join(Job)
    return [
        StoredOutput(
            job_id=row.job_id,
            stage=stage,
            attempt=row.attempt,
            manifest=None if listed is None else manifest_from_json(listed),
            damage=row.damage,
            can_change=state == State.SUCCEEDED and not row.is_superseded,
        )
        for row, listed, stage, state in session.execute(query.where(JobManifest.job_id.in_(job_ids)))
    ]


def known_damage(session: Session, job_ids: Collection[str]) -> dict[str, Damage]:
    """Return what earlier checks found, without a look at any file."""
    damaged = session.execute(select(JobManifest.job_id, JobManifest.damage).where(~JobManifest.is_whole))
    return {job_id: damage for job_id, damage in damaged if job_id in job_ids}


def damaged_experiments(session: Session, experiment_ids: Collection[int]) -> set[int]:
    """Return those of the experiments in whose jobs earlier checks found damage."""
    damaged = select(JobManifest.job_id).where(~JobManifest.is_whole)
    holders = select(ExperimentJob.experiment_id).where(ExperimentJob.job_id.in_(damaged)).distinct()
    return set(session.scalars(holders)).intersection(experiment_ids)


def _examine(store: Store, stored: StoredOutput, thorough: bool) -> tuple[Manifest | None, Damage]:
    if not stored.can_change:
        return stored.manifest, stored.damage
    folder = store.folder(stored.job_id, stored.attempt)
    if stored.manifest is not None:
        return store.compare(folder, stored.manifest, reread=stored.manifest if thorough else stored.damage)
    # The job finished before there were manifests. It gains one if it is whole.
    damage = inspect_output(store.fetch(folder), stored.stage)
    return None if damage else take_manifest(folder), damage


def note(database: Database, stored: StoredOutput, manifest: Manifest | None, damage: Damage) -> None:
    """Store what a check found, unless the job has been made again or superseded since `stored` was read."""
    same = (JobManifest.job_id == stored.job_id, JobManifest.attempt == stored.attempt)
    listed = None if manifest is None else manifest_to_json(manifest)
    with database.write() as session:
        session.execute(
            update(JobManifest)
            .where(*same, ~JobManifest.is_superseded)
            .values(files=listed, damage=damage, is_whole=not damage)
        )


def check(database: Database, job_ids: Collection[str], thorough: bool = False) -> dict[str, Damage]:
    """Compare the jobs' files with their manifests, store what is found, and return the damage by job.

    A file that nothing has written to since it was hashed is read only if `thorough`. No lock is held meanwhile.
    """
    ids = list(job_ids)
    damaged = {}
    for first in range(0, len(ids), _BATCH):
        with database.read() as session:
            batch = load(session, ids[first : first + _BATCH])
        examined = database.store.for_each(partial(_examine, database.store, thorough=thorough), batch)
        for stored, (manifest, damage) in zip(batch, examined, strict=True):
            if (manifest, damage) != (stored.manifest, stored.damage):
                note(database, stored, manifest, damage)
            if damage:
                damaged[stored.job_id] = damage
    return damaged


def check_experiments(database: Database, experiment_ids: Collection[int]) -> None:
    """Check the jobs of experiments whose page is being opened. A poll reads `known_damage` instead."""
    query = select(ExperimentJob.job_id).where(ExperimentJob.experiment_id.in_(experiment_ids)).distinct()
    with database.read() as session:
        job_ids = session.scalars(query).all()
    # The page has much to show without the store.
    with suppress(StoreError):
        check(database, job_ids)


def all_ids(database: Database) -> list[str]:
    """Return every job that has ever finished."""
    with database.read() as session:
        return list(session.scalars(select(JobManifest.job_id).order_by(JobManifest.job_id)))


def take_missing(database: Database) -> dict[str, Damage]:
    """Give their manifests to the jobs that finished before there were any. Return the damage found in them."""
    with database.read() as session:
        lacking = session.scalars(select(JobManifest.job_id).where(JobManifest.files.is_(None))).all()
    return check(database, lacking)
