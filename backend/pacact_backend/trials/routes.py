"""The HTTP API of real trials."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import Field
from sqlalchemy import delete, select
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData

from pacact_backend.auth.access import Me, require_author
from pacact_backend.db.models import Job, Trial
from pacact_backend.jobs.routes import FoundJob
from pacact_backend.trials import checkpoints, comparing, files, form, reading, service
from pacact_backend.trials.schemas import Added, Checkpoint, Chosen, Comparison, TrialItem, TrialPage
from pacact_backend.web import uploads
from pacact_backend.web.dependencies import Parts, Services, found
from pacact_backend.web.downloads import attachment
from pacact_backend.web.schemas import Id, Line
from pacact_engine.analysis.spreadsheet import csv_bytes
from pacact_engine.data.trials.videos import MEDIA_TYPES

router = APIRouter(tags=["trials"])

PAGE_SIZE = 30
Page = Annotated[int, Query(ge=1, lt=2**31)]
Batch = Annotated[Line, Field(min_length=1)]


def _policy(job: FoundJob) -> Job:
    checkpoints.require_policy(job)
    return job


Policy = Annotated[Job, Depends(_policy)]


def _sender(user: Me, job: Policy) -> service.Sender:
    checkpoints.require_finished(job)
    return service.Sender(user.id, job.id)


def _trial(services: Services, trial_id: Id) -> Trial:
    with services.database.read() as session:
        return found(session, Trial, trial_id)


Sending = Annotated[service.Sender, Depends(_sender)]
FoundTrial = Annotated[Trial, Depends(_trial)]


@router.get("/trials")
def tried_checkpoints(services: Services) -> list[Checkpoint]:
    """The checkpoints that have real trials, the most recently tried first."""
    with services.database.read() as session:
        return checkpoints.with_trials(session)


@router.post("/trials/comparison")
def compare_checkpoints(services: Services, user: Me, chosen: Chosen) -> Comparison:
    """The experiments that show these checkpoints. One that is in none gets an experiment that runs nothing."""
    numbers = comparing.experiments_of(services.database, chosen.checkpoints, user.id)
    url = f"/compare?experiments={','.join(map(str, numbers))}#table-trials"
    return Comparison(experiments=numbers, url=url)


@router.get("/jobs/{job_id}/trials")
def list_trials(
    services: Services, job: Policy, page: Page = 1, size: Annotated[int, Query(ge=1, le=1000)] = PAGE_SIZE
) -> TrialPage:
    """The real trials of this job's checkpoint, newest first."""
    with services.database.read() as session:
        return reading.page_of(session, job.id, page, size)


@router.get("/jobs/{job_id}/trials.csv")
def download_trials(services: Services, job: Policy) -> Response:
    """Every trial of this job's checkpoint, one to a row."""
    with services.database.read() as session:
        content = csv_bytes(reading.spreadsheet_rows(session, job.id))
    return Response(content, headers=attachment(f"trials-{job.id}", "csv"), media_type="text/csv")


def _store_form(parts: Parts, sender: service.Sender, data: FormData, scratch: Path) -> TrialItem:
    database = parts.database
    trial = form.read_form(data, service.control_hz(database, sender.job_id), scratch)
    service.store(database, sender, "", [trial], scratch)
    same = Trial.checkpoint_id == sender.job_id, Trial.batch == "", Trial.name == trial.name
    with database.read() as session:
        return reading.item(session, session.scalars(select(Trial.id).where(*same)).one())


@router.post("/jobs/{job_id}/trials", status_code=201, openapi_extra=form.OPENAPI_BODY)
async def add_trial(request: Request, services: Services, sender: Sending) -> TrialItem:
    """Record one trial, with its force log and video if it has them."""
    async with (
        uploads.scratch_folder(services) as scratch,
        uploads.limited(request, services, scratch).form(max_files=2, max_fields=20) as data,
    ):
        return await run_in_threadpool(_store_form, services, sender, data, scratch)


@router.post("/jobs/{job_id}/trials/folder", status_code=201, openapi_extra=uploads.ZIP_BODY)
async def add_folder(request: Request, services: Services, sender: Sending, name: Batch) -> Added:
    """Record every trial in a zip of a folder, or of a LeRobot recording. If any cannot be read, none is added.

    Trials that an earlier upload with the same `name` has recorded are not added again.
    """
    async with uploads.scratch_folder(services) as scratch:
        archive = await uploads.save_zip(request, services, scratch)
        return await run_in_threadpool(service.receive_folder, services.database, sender, name, archive)


@router.delete("/jobs/{job_id}/trials", status_code=204)
def remove_folder(services: Services, user: Me, job: Policy, name: Batch) -> None:
    """Delete all trials that came in the folder of this name."""
    in_batch = Trial.checkpoint_id == job.id, Trial.batch == name
    with services.database.write() as session:
        authors = set(session.scalars(select(Trial.user_id).where(*in_batch)))
        if not authors:
            raise HTTPException(404, f"No trials of this checkpoint came in a folder named {name}.")
        for author_id in authors:
            require_author(user, author_id)
        session.execute(delete(Trial).where(*in_batch))


@router.delete("/trials/{trial_id}", status_code=204)
def remove_trial(services: Services, user: Me, trial_id: Id) -> None:
    """Delete a trial that was recorded by mistake. `pacact clean` then frees its files."""
    with services.database.write() as session:
        trial = found(session, Trial, trial_id)
        require_author(user, trial.user_id)
        session.delete(trial)


@router.get("/trials/{trial_id}/force.csv")
def force_log(services: Services, trial: FoundTrial) -> Response:
    """The force log, as it was sent."""
    name = None if trial.peak_n is None else files.FORCE_LOG
    path = files.fetch(services.database, trial, name, "force log")
    return FileResponse(path, media_type="text/csv", headers=attachment(f"trial-{trial.id}-force", "csv"))


@router.get("/trials/{trial_id}/video")
def video(services: Services, trial: FoundTrial) -> Response:
    """The video, as it was sent."""
    path = files.fetch(services.database, trial, trial.video, "video")
    name = f"trial-{trial.id}{path.suffix}"
    return FileResponse(
        path, media_type=MEDIA_TYPES[path.suffix], filename=name, content_disposition_type="inline"
    )
