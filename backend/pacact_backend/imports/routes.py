"""The HTTP API of imports."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from starlette.concurrency import run_in_threadpool

from pacact_backend.auth.access import Me, require_author
from pacact_backend.db.models import ACTIVE, Import, Job
from pacact_backend.imports import service
from pacact_backend.imports.schemas import ImportItem, Uploaded
from pacact_backend.jobs import lifecycle
from pacact_backend.web import uploads
from pacact_backend.web.dependencies import JobId, Services, found
from pacact_backend.web.schemas import Line
from pacact_engine.data.renaming import parse_renaming

router = APIRouter(prefix="/imports", tags=["imports"])


@router.post("", status_code=201, openapi_extra=uploads.ZIP_BODY)
async def upload(
    request: Request,
    services: Services,
    user: Me,
    rename: Annotated[list[Line], Query(default_factory=list, max_length=64)],
    name: Line = "",
) -> Uploaded:
    """Import a zip of a LeRobot dataset, a checkpoint, a cell or a run. A worker checks all but a run.

    Each `rename` is `THEIRS=OURS`, and gives pacact's name for one of a dataset's keys.
    """
    renaming = parse_renaming(rename)
    async with uploads.scratch_folder(services) as scratch:
        archive = await uploads.save_zip(request, services, scratch)
        return await run_in_threadpool(service.receive, services, archive, name, renaming, user.id)


@router.get("")
def list_imports(services: Services) -> list[ImportItem]:
    with services.database.read() as session:
        return service.items(session)


@router.get("/{job_id}")
def show_import(services: Services, job_id: JobId) -> ImportItem:
    with services.database.read() as session:
        return service.items(session, found(session, Import, job_id).job_id)[0]


@router.post("/{job_id}/cancel")
def cancel_import(services: Services, user: Me, job_id: JobId) -> ImportItem:
    """Stop an import that is queued or being checked, and drop its upload. Any other is left as it is."""
    with services.database.write() as session:
        require_author(user, found(session, Import, job_id).user_id)
        job = session.get_one(Job, job_id)
        was_active = job.state in ACTIVE
        if was_active:
            lifecycle.cancel_on_demand(
                job, f"Cancelled by {user.name}. To import it after all, upload it again."
            )
    if was_active:
        services.database.store.remove(services.database.store.upload_folder(job_id))
    return show_import(services, job_id)


@router.delete("/{job_id}", status_code=204)
def remove_import(services: Services, user: Me, job_id: JobId) -> None:
    """Experiments that use it keep it. Otherwise `pacact clean` frees its files."""
    with services.database.write() as session:
        row = found(session, Import, job_id)
        require_author(user, row.user_id)
        if session.get_one(Job, job_id).state in ACTIVE:
            raise HTTPException(409, "It is still being checked. Cancel it first, or wait.")
        session.delete(row)
