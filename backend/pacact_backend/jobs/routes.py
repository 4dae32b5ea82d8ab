"""A job's log, curves and files, served by the job's id."""

from pathlib import Path as FilePath
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Path, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from pacact_backend.db.models import Job, State
from pacact_backend.jobs import files, metrics
from pacact_backend.web.dependencies import Services
from pacact_backend.web.downloads import folder_entries, zip_response
from pacact_engine.analysis.figures.description import json_numbers
from pacact_engine.layout import DATASET, POLICY

router = APIRouter(prefix="/jobs/{job_id}", tags=["jobs"])


def _job(services: Services, job_id: Annotated[str, Path(pattern=r"^[0-9a-f]{20}$")]) -> Job:
    with services.database.read() as session:
        if job := session.get(Job, job_id):
            return job
    raise HTTPException(404, f"There is no job {job_id}.")


FoundJob = Annotated[Job, Depends(_job)]


@router.get("/log", response_class=PlainTextResponse)
def log(services: Services, job: FoundJob) -> str:
    """The end of the job's log."""
    return files.log_tail(services.settings.home, job.id)


@router.get("/metrics")
def curves(services: Services, job: FoundJob) -> Response:
    """Every point of every curve, as `{name: {steps, values}}`. A value that is not finite is null."""
    with services.database.read() as session:
        found = metrics.read(session, job.id)
    return JSONResponse(
        {
            name: {"steps": steps.astype(np.int64).tolist(), "values": json_numbers(values)}
            for name, (steps, values) in found.items()
        }
    )


def _zipped(folder: FilePath, name: str) -> Response:
    if not folder.is_dir():
        raise HTTPException(404, f"This job has no {folder.name}.")
    return zip_response(name, folder_entries(folder, name))


@router.get("/checkpoint.zip")
def checkpoint(services: Services, job: FoundJob) -> Response:
    """The chosen checkpoint. For a job that has not succeeded, the last good one."""
    return _zipped(
        files.attempt_folder(services.settings.home, job.id, job.attempt) / POLICY, f"checkpoint-{job.id}"
    )


@router.get("/dataset.zip")
def dataset(services: Services, job: FoundJob) -> Response:
    """The demonstrations, as a LeRobot v3.0 dataset."""
    if job.state != State.SUCCEEDED:
        raise HTTPException(409, "This job has not finished.")
    return _zipped(
        files.attempt_folder(services.settings.home, job.id, job.attempt) / DATASET, f"dataset-{job.id}"
    )
