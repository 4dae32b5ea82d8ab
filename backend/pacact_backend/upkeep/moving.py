"""Moving an installation's files from its home to a bucket, from a bucket to its home, or between buckets."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from pacact_backend.db.database import Database
from pacact_backend.db.locks import arriving, upkeep_lock
from pacact_backend.db.models import ACTIVE, Installation, Job, JobManifest, State
from pacact_backend.jobs import files, manifests, workers
from pacact_backend.store.base import Store
from pacact_backend.store.opening import open_store
from pacact_engine.analysis.outputs import JOBS
from pacact_engine.core.errors import PacactError
from pacact_engine.planning.plan import IMPORTS
from pacact_engine.runtime.manifest import FileRecord, Manifest, describe, manifest_to_json


@dataclass(frozen=True)
class Moved:
    """What a move has done."""

    jobs: int
    copied_bytes: int
    """Less than the whole if an earlier move was interrupted."""
    damaged: list[str]
    """The jobs whose output was damaged before the move, and so is still."""


class _JobRow(NamedTuple):
    id: str
    stage: str
    state: str
    attempt: int


class _Copy(NamedTuple):
    copied_bytes: int
    manifest: Manifest | None
    """The job's manifest, with the versions that its files have in the new store."""
    is_damaged: bool


def _jobs_at_rest(session: Session) -> list[_JobRow]:
    if alive := workers.alive(session):
        names = ", ".join(worker.name for worker in alive)
        raise PacactError(f"Stop the server and its workers first. These are still running: {names}")
    rows = session.execute(select(Job.id, Job.stage, Job.state, Job.attempt).order_by(Job.id))
    return [_JobRow(*row) for row in rows]


def _copy_file(source: Store, target: Store, name: Path) -> FileRecord:
    digest = hashlib.sha256()
    size_bytes = 0

    def blocks() -> Iterator[bytes]:
        nonlocal size_bytes
        for block in source.blocks(source.root / name):
            digest.update(block)
            size_bytes += len(block)
            yield block

    target.write(target.root / name, blocks())
    return FileRecord(size_bytes, digest.hexdigest(), 0)


def _copy_folder(source: Store, target: Store, folder: Path) -> Manifest:
    """Copy a folder of `source`, read the copy back, and return its files as `target` has them."""
    place = folder.relative_to(source.root)
    copied = {name: _copy_file(source, target, place / name) for name in source.listing(folder)}
    arrived, damage = target.compare(target.root / place, copied, reread=copied)
    if damage:
        raise PacactError(
            f"{place} did not arrive whole in {target.name}: {describe(damage)}. Nothing has moved."
        )
    return arrived


def _empty(target: Store, folder: Path) -> None:
    """Remove what an earlier move left."""
    target.remove(folder)
    if target.listing(folder):
        raise PacactError(
            f"An old copy of {folder.relative_to(target.root)} cannot be removed from {target.name}."
        )


def _copy_job(database: Database, target: Store, job: _JobRow) -> _Copy:
    source = database.store
    is_finished = job.state == State.SUCCEEDED
    attempt = job.attempt if is_finished else source.latest_attempt(job.id)
    manifest = database.manifest(job.id, attempt) if is_finished else None
    log = b"".join(source.log(job.id))
    if manifest:
        there, damage = target.compare(target.folder(job.id, attempt), manifest, reread=manifest)
        if not damage and b"".join(target.log(job.id)) == log:
            return _Copy(0, there, is_damaged=False)

    _empty(target, target.root / JOBS / job.id)
    arrived = _copy_folder(source, target, source.folder(job.id, attempt))
    copied_bytes = sum(record.size_bytes for record in arrived.values())
    if log:
        target.write(files.log_file(target.root, job.id), [log])
    if job.stage in IMPORTS and job.state in ACTIVE:
        _empty(target, target.upload_folder(job.id))
        upload = _copy_folder(source, target, source.upload_folder(job.id))
        copied_bytes += sum(record.size_bytes for record in upload.values())
    if manifest is None:
        return _Copy(copied_bytes, None, is_damaged=False)
    whole = {
        name: arrived[name]
        for name, made in manifest.items()
        if name in arrived and arrived[name].sha256 == made.sha256
    }
    return _Copy(copied_bytes, manifest | whole, is_damaged=len(whole) < len(manifest))


def _open_target(database: Database, store_url: str | None) -> Store:
    if store_url == database.settings.store_url:
        raise PacactError(f"The files are in {database.store.name} already.")
    settings = database.settings.model_copy(update={"store_url": store_url})
    target = open_store(settings, lambda: None, database.manifest)
    if target.read_mark() not in (None, database.installation):
        raise PacactError(f"{target.name} belongs to another installation. Choose another place.")
    return target


def move(database: Database, store_url: str | None) -> Moved:
    """Copy every job's files to a bucket, or with None to the home, and then make that the store.

    Until the last step the old store stands, so this is safe to interrupt. Its files are never removed.
    """
    target = _open_target(database, store_url)
    with upkeep_lock(database, wait=False), arriving(database):
        with database.read() as session:
            jobs = _jobs_at_rest(session)
        manifests.take_missing(database)
        target.write_mark(str(database.installation))
        bucket = target if store_url else database.store
        answers = bucket.for_each(partial(_copy_job, database, target), jobs)
        copies = {job.id: copy for job, copy in zip(jobs, answers, strict=True)}
        with database.write() as session:
            if _jobs_at_rest(session) != jobs:
                raise PacactError("Jobs have changed meanwhile. Stop the server, and run the move again.")
            for job_id, copy in copies.items():
                if copy.manifest:
                    listed = manifest_to_json(copy.manifest)
                    session.execute(
                        update(JobManifest).where(JobManifest.job_id == job_id).values(files=listed)
                    )
            session.execute(update(Installation).values(store_url=store_url))
    return Moved(
        jobs=len(jobs),
        copied_bytes=sum(copy.copied_bytes for copy in copies.values()),
        damaged=[job_id for job_id, copy in copies.items() if copy.is_damaged],
    )
