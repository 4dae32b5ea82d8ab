"""Looking cells up, and importing an edit of one."""

import tempfile
from pathlib import Path

import yaml
from fastapi import HTTPException
from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.cells.fields import edited
from pacact_backend.cells.schemas import CellDetail, CellEdit
from pacact_backend.db.models import Import, Job, State
from pacact_backend.imports.schemas import Uploaded
from pacact_backend.imports.service import queue
from pacact_backend.jobs import files, packing
from pacact_backend.web.dependencies import Parts, found
from pacact_backend.web.downloads import Streamed
from pacact_engine.cells.report import SOURCE
from pacact_engine.interop.importing.finding import find, import_job
from pacact_engine.spec.cell_file import CELL_FILE

_STAGE = "cell"


def detail(session: Session, job_id: str) -> CellDetail:
    """Return a cell, in whatever state its import is."""
    job = found(session, Job, job_id)
    if job.stage != _STAGE:
        raise HTTPException(404, "This job is no cell.")
    arguments = job.description["arguments"]
    return CellDetail(
        id=job.id,
        name=arguments["name"],
        state=job.state,
        error=job.error,
        file=arguments["file"],
        edited_from=arguments.get("edited_from"),
        report=job.result if job.state == State.SUCCEEDED else None,
    )


def cell_names(session: Session) -> dict[str, str]:
    """Return the name of each imported cell by its id, the newest first."""
    query = select(Job.id, Job.description).join_from(Import, Job).order_by(Import.created_at.desc())
    rows = session.execute(query.where(Job.stage == _STAGE, Job.state == State.SUCCEEDED))
    return {job_id: description["arguments"]["name"] for job_id, description in rows}


def _folder(parts: Parts, job_id: str) -> Path:
    with parts.database.read() as session:
        if detail(session, job_id).report is None:
            raise HTTPException(409, "This cell has not been imported.")
        return parts.database.store.folder(job_id, session.get_one(Job, job_id).attempt)


def preview_file(parts: Parts, job_id: str, name: str) -> Path:
    """Return a picture or the video that a cell's import made."""
    folder = _folder(parts, job_id)
    packing.require_whole(parts.database, [job_id], name.__eq__)
    return parts.database.store.fetch(folder / name)


def source_files(parts: Parts, job_id: str) -> dict[str, Streamed]:
    """Return the files that a cell was built from, by their paths in its folder."""
    listed = packing.job_files(parts.database, job_id, _folder(parts, job_id), packing.inside(SOURCE))
    return {name.removeprefix(f"{SOURCE}/"): content for name, content in listed.items()}


def edit(parts: Parts, cell: CellDetail, given: CellEdit, user_id: int) -> Uploaded:
    """Import a cell's files again with another `cell.yaml`. The cell itself stays, for the results that used it."""
    source = source_files(parts, cell.id)
    file, name = edited(cell.file, given.model_extra or {}), given.name.strip() or cell.name
    if (file, name) == (cell.file, cell.name):
        raise HTTPException(409, "Nothing was changed.")
    (uploads := parts.settings.home / files.UPLOADS).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=uploads) as scratch:
        folder = Path(scratch, "cell")
        for path, content in source.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(b"".join(content.blocks))
        text = yaml.safe_dump(file.model_dump(mode="json"), sort_keys=False, default_flow_style=None)
        (folder / CELL_FILE).write_text(text)
        files_found = find(folder)
        planned = import_job(files_found, name, edited_from=cell.id)
        return queue(parts, files_found, planned, user_id)
