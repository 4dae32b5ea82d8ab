"""The HTTP API of imports."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, HTTPException, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from pacact_backend.auth.access import Me, require_author
from pacact_backend.db.models import ACTIVE, Import, Job
from pacact_backend.imports import service
from pacact_backend.imports.schemas import ImportItem, Uploaded
from pacact_backend.jobs import files, lifecycle
from pacact_backend.web.dependencies import JobId, Services, found
from pacact_backend.web.schemas import Line
from pacact_engine.data.renaming import parse_renaming

router = APIRouter(prefix="/imports", tags=["imports"])

_ZIP_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


async def _save(request: Request, services: Services, path: Path) -> None:
    limit_gb, size = services.settings.upload_limit_gb, 0
    declared = int(request.headers.get("content-length", 0))
    async with await anyio.open_file(path, "wb") as file:
        async for block in request.stream():
            if max(declared, size := size + len(block)) > 1e9 * limit_gb:
                raise HTTPException(
                    413, f"The zip is past the limit of {limit_gb:g} GB (PACACT_UPLOAD_LIMIT_GB)."
                )
            if files.disk_is_full(path.parent):
                raise HTTPException(409, "The server's disk is full.")
            await file.write(block)


@router.post("", status_code=201, openapi_extra=_ZIP_BODY)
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
    (uploads := services.settings.home / files.UPLOADS).mkdir(exist_ok=True)
    scratch = tempfile.TemporaryDirectory(prefix=".", dir=uploads)
    try:
        await _save(request, services, archive := Path(scratch.name, "upload.zip"))
        return await run_in_threadpool(service.receive, services, archive, name, renaming, user.id)
    except ClientDisconnect:
        raise HTTPException(400, "The upload was cut off.") from None
    finally:
        await run_in_threadpool(scratch.cleanup)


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
