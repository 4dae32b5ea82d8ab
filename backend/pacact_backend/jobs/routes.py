"""A job's log, curves and files, served by the job's id."""

from pathlib import Path
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from pacact_backend.db.models import Job, State
from pacact_backend.jobs import files, metrics
from pacact_backend.jobs.queue import Queue, snapshot
from pacact_backend.web.dependencies import JobId, Services, found
from pacact_backend.web.downloads import folder_entries, zip_response
from pacact_engine.analysis.figures.description import json_numbers
from pacact_engine.layout import DATASET, POLICY

router = APIRouter(tags=["jobs"])


@router.get("/queue")
def queue(services: Services) -> Queue:
    """The workers with their jobs, and the waiting jobs with the reason why they wait."""
    with services.database.read() as session:
        return snapshot(session, files.disk_is_full(services.settings.home))


def _job(services: Services, job_id: JobId) -> Job:
    with services.database.read() as session:
        return found(session, Job, job_id)


FoundJob = Annotated[Job, Depends(_job)]


@router.get("/jobs/{job_id}/log", response_class=PlainTextResponse)
def log(services: Services, job: FoundJob) -> str:
    """The end of the job's log."""
    return files.log_tail(services.settings.home, job.id)


@router.get("/jobs/{job_id}/metrics")
def curves(services: Services, job: FoundJob) -> Response:
    """Every point of every curve, as `{name: {steps, values}}`. A value that is not finite is null."""
    with services.database.read() as session:
        stored = metrics.read(session, job.id)
    return JSONResponse(
        {
            name: {"steps": steps.astype(np.int64).tolist(), "values": json_numbers(values)}
            for name, (steps, values) in stored.items()
        }
    )


def _zipped(folder: Path, name: str) -> Response:
    if not folder.is_dir():
        raise HTTPException(404, f"This job has no {folder.name}.")
    return zip_response(name, folder_entries(folder, name))


@router.get("/jobs/{job_id}/checkpoint.zip")
def checkpoint(services: Services, job: FoundJob) -> Response:
    """The chosen checkpoint. For a job that has not succeeded, the last good one."""
    return _zipped(
        files.attempt_folder(services.settings.home, job.id, job.attempt) / POLICY, f"checkpoint-{job.id}"
    )


@router.get("/jobs/{job_id}/dataset.zip")
def dataset(services: Services, job: FoundJob) -> Response:
    """The demonstrations, as a LeRobot v3.0 dataset."""
    if job.state != State.SUCCEEDED:
        raise HTTPException(409, "This job has not finished.")
    return _zipped(
        files.attempt_folder(services.settings.home, job.id, job.attempt) / DATASET, f"dataset-{job.id}"
    )
