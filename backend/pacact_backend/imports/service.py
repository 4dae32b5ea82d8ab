"""From an uploaded zip to an import's job, or to an experiment."""

from contextlib import ExitStack
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from pacact_backend.db.database import now
from pacact_backend.db.locks import arriving
from pacact_backend.db.models import ACTIVE, Import, Job, State, User
from pacact_backend.imports import runs
from pacact_backend.imports.schemas import ImportItem, Uploaded
from pacact_backend.jobs import damage, lifecycle, manifests
from pacact_backend.web.dependencies import Parts
from pacact_engine.data.renaming import Renaming
from pacact_engine.interop.importing.archives import unpack
from pacact_engine.interop.importing.finding import Found, find, import_job
from pacact_engine.planning.fitting import fits
from pacact_engine.planning.plan import StageJob


def _awaits_upload(job: Job | None, is_damaged: bool) -> bool:
    if job and job.state == State.SUCCEEDED:
        return is_damaged
    return not job or job.state not in ACTIVE


def queue(parts: Parts, found: Found, planned: StageJob, user_id: int) -> Uploaded:
    """Hand the files of an import to a worker, unless the same import is whole or under way."""
    database, store = parts.database, parts.database.store
    is_damaged = bool(manifests.check(database, [planned.id]))
    with arriving(database, planned.id), ExitStack() as stack:
        with database.read() as session:
            is_awaited = _awaits_upload(session.get(Job, planned.id), is_damaged)
        if is_awaited:
            store.put(found.root, store.upload_folder(planned.id))
        session = stack.enter_context(database.write())
        job = session.get(Job, planned.id)
        if is_awaited and job and job.state == State.SUCCEEDED:
            lifecycle.reopen(session, job)
        elif is_awaited:
            lifecycle.queue_on_demand(session, planned)
            session.flush()
        if not session.get(Import, planned.id):
            session.add(Import(job_id=planned.id, user_id=user_id, created_at=now(session)))
    url = f"/cells/{planned.id}" if found.kind == "cell" else f"/imports#import-{planned.id}"
    return Uploaded(kind=found.kind, id=planned.id, url=url)


def receive(parts: Parts, archive: Path, name: str, renaming: Renaming, user_id: int) -> Uploaded:
    """Import an uploaded zip. `archive` lies in a folder of its own, which the caller removes."""
    (folder := archive.with_name("unpacked")).mkdir()
    unpack(archive, folder, 1e9 * parts.settings.upload_limit_gb)
    archive.unlink()
    return receive_folder(parts, folder, name, renaming, user_id)


def receive_folder(parts: Parts, folder: Path, name: str, renaming: Renaming, user_id: int) -> Uploaded:
    """Import what a scratch folder holds. Its files may be moved away."""
    found = find(folder, renaming)
    if found.kind == "run":
        return runs.adopt(parts.database, found, user_id)
    return queue(parts, found, import_job(found, name, renaming), user_id)


def items(session: Session, job_id: str | None = None) -> list[ImportItem]:
    """Return one import, or all of them, newest first. A finished import's error is the damage known in it."""
    query = select(Import, Job, User.name).join_from(Import, Job).join(User).options(undefer(Job.description))
    query = query.where(Job.id == job_id) if job_id else query.order_by(Import.created_at.desc())
    rows = session.execute(query).all()
    damaged = manifests.known_damage(session, {job.id for _, job, _ in rows if job.state == State.SUCCEEDED})
    errors = {key: damage.explain(session, key, found) for key, found in damaged.items()}
    return [
        ImportItem.model_validate(
            (facts := job.description["arguments"])
            | {name: getattr(job, name) for name in ("id", "state", "done", "total")}
            | {"kind": job.stage, "owner": owner, "created_at": row.created_at}
            | {"fits": {} if job.stage == "cell" else fits(facts)}
            | {"error": errors.get(job.id, job.error)}
            | {"runs_in_lerobot": StageJob.model_validate(job.description).is_foreign_checkpoint}
        )
        for row, job, owner in rows
    ]
