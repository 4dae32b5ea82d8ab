"""The imports that need no zip: from the Hugging Face Hub, and of an earlier import under other keys."""

import shutil
from pathlib import Path, PurePath
from typing import Annotated

from fastapi import APIRouter, HTTPException
from pydantic import BeforeValidator, Field
from starlette.concurrency import run_in_threadpool

from pacact_backend.auth.access import Me
from pacact_backend.db.models import Import, Job
from pacact_backend.imports import service
from pacact_backend.imports.schemas import Uploaded
from pacact_backend.jobs.downloads import output_folder
from pacact_backend.web import uploads
from pacact_backend.web.dependencies import JobId, Parts, Services, found
from pacact_backend.web.schemas import Body, Line
from pacact_engine.core.layout import DATASET, POLICY
from pacact_engine.data.renaming import Renaming, parse_renaming
from pacact_engine.interop.importing import hub
from pacact_engine.interop.importing.archives import check_room
from pacact_engine.planning.plan import StageJob

router = APIRouter(prefix="/imports", tags=["imports"])


def _lines(value: object) -> object:
    return value.splitlines() if isinstance(value, str) else value


Pairs = Annotated[list[Line], Field(max_length=64), BeforeValidator(_lines, list[Line] | str)]
"""Each is `OLD=NEW`. A form sends them as the lines of one text."""


class FromHub(Body):
    """A dataset or a checkpoint on the Hugging Face Hub."""

    id: Line = Field(
        description="OWNER/NAME, with datasets/ or models/ before it and @REVISION after it if need be."
    )
    rename: Pairs = Field(default_factory=list)


class NewKeys(Body):
    """Other names for some of an import's keys, each from the name that it has now."""

    rename: Pairs


def _download(parts: Parts, given: FromHub, user_id: int, scratch: Path) -> Uploaded:
    wanted, renaming = hub.parse_hub_id(given.id), parse_renaming(given.rename)
    folder = scratch / "downloaded"
    folder.mkdir()
    hub.download(wanted, folder, 1e9 * parts.settings.upload_limit_gb)
    return service.receive_folder(parts, folder, wanted.name, renaming, user_id)


@router.post("/hub", status_code=201)
async def import_from_hub(services: Services, user: Me, given: FromHub) -> Uploaded:
    """Import a dataset or a checkpoint by its Hugging Face id. The answer comes once the server has its files."""
    async with uploads.scratch_folder(services) as scratch:
        return await run_in_threadpool(_download, services, given, user.id, scratch)


def _from_stored_names(imported: StageJob, changes: Renaming) -> Renaming:
    """Return the renaming that leads from the names in an import's files to the changed ones."""
    # A checkpoint that our networks run is stored under its new names. All else keeps the files that it came with.
    earlier: Renaming = {} if imported.policy else imported.arguments.get("renaming", {})
    stored_names = {ours: theirs for theirs, ours in earlier.items()}
    return earlier | {stored_names.get(old, old): new for old, new in changes.items()}


def _copy_renamed(parts: Parts, job_id: str, given: NewKeys, user_id: int, scratch: Path) -> Uploaded:
    with parts.database.read() as session:
        job = session.get_one(Job, found(session, Import, job_id).job_id)
        imported = StageJob.model_validate(job.description)
    changes = {old: new for old, new in parse_renaming(given.rename).items() if old != new}
    if not changes:
        raise HTTPException(409, "No key has a new name. Change what stands after an = sign.")
    store = parts.database.store
    stored = output_folder(parts, job, DATASET if job.stage == "dataset" else POLICY)
    sizes_bytes = {PurePath(name): stat.size_bytes for name, stat in store.listing(stored).items()}
    check_room(sizes_bytes, scratch, 1e9 * parts.settings.upload_limit_gb, "The import")
    copy = shutil.copytree(store.fetch(stored), scratch / "copy")
    name = f"{imported.arguments['name'].removesuffix(', renamed')}, renamed"
    return service.receive_folder(parts, copy, name, _from_stored_names(imported, changes), user_id)


@router.post("/{job_id}/rename", status_code=201)
async def rename_keys(services: Services, user: Me, job_id: JobId, given: NewKeys) -> Uploaded:
    """Import a finished dataset or checkpoint again, with other keys. The old import stays as it is."""
    async with uploads.scratch_folder(services) as scratch:
        return await run_in_threadpool(_copy_renamed, services, job_id, given, user.id, scratch)
